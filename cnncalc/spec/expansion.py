"""Expands items (loops, blocks, branches and includes) into plain layers joined by their sources."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from cnncalc.diagnostics import Fault, suggest
from cnncalc.graph import Builder, Expectation, Origin
from cnncalc.layers import LAYER_TYPES, Add, Dense, Flatten, Layer
from cnncalc.layers.arguments import Argument
from cnncalc.limits import MAX_ITEMS, MAX_NAME_LENGTH, MAX_NESTING
from cnncalc.spec import values
from cnncalc.spec.declarations import ACTIVATIONS, ITEM_LAYERS, MERGES, Fc, NamedActivation
from cnncalc.spec.document import Document
from cnncalc.spec.expressions import is_true
from cnncalc.spec.faults import Faults
from cnncalc.spec.includes import Includes
from cnncalc.spec.instantiate import make_layer
from cnncalc.spec.items import Item, mapping_of
from cnncalc.spec.loops import rounds
from cnncalc.spec.scope import Scope, Sources, Unknown
from cnncalc.spec.settings import Settings, read_expectations
from cnncalc.spec.tree import Scalar, Tree, written
from cnncalc.spec.typed import file_layout, read

_SKIP, _INLINE = Argument("flag", "", True), Argument("flag", "", False)
_MERGE = Argument("choice", "", "concat", choices=MERGES)


class Place(NamedTuple):
    """Where in the expansion an item stands."""

    origin: Origin
    depth: int = 0
    within: tuple[object, ...] = ()  # the blocks and files being expanded
    share: tuple[str, str] | None = None  # a path, and the earlier path whose weights everything under it uses
    included: bool = False


class Expansion:
    def __init__(self, builder: Builder, faults: Faults, includes: Includes) -> None:
        self.builder, self.faults, self.includes = builder, faults, includes
        self.dtype = "float32"
        self.outputs: dict[str, Sources] = {}
        self.expectations: list[Expectation] = []
        self.included: list[Document] = []
        self.channels_read: dict[str, int] = {}  # all that expressions have seen of the shapes
        self.by_size = False  # whether anything else depended on a size
        self._visited = 0

    def channels_of(self, sources: Sources) -> int:
        if sources[0] not in self.builder.shapes:
            raise Unknown
        self.channels_read[sources[0]] = channels = self.builder.shapes[sources[0]][0]
        return channels

    def items(self, items: list[Item], scope: Scope, previous: Sources, place: Place) -> Sources:
        for item in items:
            previous = self._item(item, scope._replace(previous=previous, arriving=previous), place)
        return previous

    def _visit(self, count: int, origin: Origin) -> None:
        self._visited += count
        if self._visited > MAX_ITEMS:
            message = f"the spec expands to more than the limit of {MAX_ITEMS:,} items"
            raise self.faults.stop(Fault("limit-exceeded", message, "lower `repeat`, or nest fewer loops"), origin)

    def _item(self, item: Item, scope: Scope, place: Place) -> Sources:
        around = place.origin
        origin = Origin(item.position, around.calls, around.ignore | item.ignore if item.ignore else around.ignore)
        place = Place(origin, place.depth + 1, *place[2:])
        path = scope.prefixes[0] + (item.name or item.merge_name)
        self._visit(1, origin)
        if place.depth > MAX_NESTING or len(path) > MAX_NAME_LENGTH:
            limit = (
                f"{MAX_NESTING} levels of nesting"
                if place.depth > MAX_NESTING
                else f"{MAX_NAME_LENGTH:,} characters in a name"
            )
            raise self.faults.stop(
                Fault("limit-exceeded", f"this is past the limit of {limit}", "nest fewer items"), origin
            )
        first_node, ran = len(self.builder.needs), False
        flowing = scope.previous
        try:
            if "from" in item.keys:
                flowing = values.sources(item.keys["from"], scope) or flowing
                scope = scope._replace(arriving=flowing)
            for suffix, local in rounds(item, scope, self.faults, lambda count: self._visit(count, origin)):
                inner = scope._replace(local=local, arriving=flowing) if suffix else scope
                if "when" not in item.keys or self._holds(item.keys["when"], inner):
                    shared = self._sharing(item, inner, place, path, suffix) if "share" in item.keys else place
                    flowing, ran = self._expander(item)(item, inner, shared, path + suffix), True
                if suffix:
                    self.outputs[path + suffix] = self.outputs[path + suffix.rpartition(".")[0]] = flowing
        except (Fault, Unknown) as fault:
            flowing = (self.builder.add_unknown(self.builder.unique(path), flowing),)
            if isinstance(fault, Fault):
                self.faults.add(fault, origin, flowing[0])
        if not ran and len(flowing) > 1:  # a skipped merge leaves the main path as it was
            flowing = scope.previous if set(scope.previous) <= set(flowing) else flowing[:1]
        if item.name:
            self.outputs[path] = flowing
        if ran and "expect" in item.keys and flowing:
            nodes = self.builder.names_since(first_node)
            found = list(read_expectations(item.keys["expect"], scope, self.faults, origin, path, flowing[0], nodes))
            self.expectations += [] if place.included else found
        return flowing

    def _expander(self, item: Item) -> Callable[[Item, Scope, Place, str], Sources]:
        if item.block is None and item.spelling.type in ITEM_LAYERS:
            return self._layer
        if item.broken:
            raise Unknown
        return self._block if item.block else self._include if item.spelling.type == "include" else self._structure

    def _holds(self, tree: Tree, scope: Scope) -> bool:
        value = values.evaluate(tree, scope)
        if isinstance(tree, Scalar) and value == tree.text.strip() and not scope.is_variable(value):
            raise scope.unknown_variable(value).at(tree.position)
        return is_true(value)

    def _sharing(self, item: Item, scope: Scope, place: Place, path: str, suffix: str) -> Place:
        owners = values.targets(item.keys["share"], scope)
        if len(owners) > 1:
            raise item.keys["share"].fault(
                "invalid-value", "`share` takes one name", "name one earlier layer or block call"
            )
        if not owners:
            return place
        # Rounds pair up with the owner's rounds; if it has none, they all use its weights.
        owner = owners[0].path + suffix if owners[0].path + suffix in self.outputs else owners[0].path
        return place._replace(share=(path + suffix, owner))

    def _layer(self, item: Item, scope: Scope, place: Place, path: str) -> Sources:
        sources = scope.arriving
        shape = self.builder.shapes.get(sources[0], ()) if sources else ()
        made = make_layer(
            item,
            scope,
            shape,
            self.dtype,
            self.faults,
            lambda fault: self.faults.add(fault, place.origin, self.builder.unique(path)),
        )
        self.by_size |= made.by_size
        layer, activation = made.layer, made.activation
        like = values.sources(item.arguments["like"], scope)[:2] if "like" in item.arguments else ()
        if len(like) > 1:
            raise item.arguments["like"].fault("invalid-value", "`like` takes one name", "name one earlier layer")
        if layer.input_count[1] == 0 and "from" not in item.keys:
            sources = ()
        elif not sources:
            help = f"add `from:` with one of {', '.join(scope.inputs)}"
            raise Fault(
                "missing-argument", "the model has several inputs, so its first layer must say which it reads", help
            )
        if isinstance(layer, NamedActivation):
            if layer.function not in ACTIVATIONS:
                return sources
            layer = ACTIVATIONS[layer.function]()
        elif isinstance(layer, Fc):
            if len(shape) != 1:
                sources = self._add(f"{path}.flatten", Flatten(layout=file_layout(scope.file)), sources, place)
            layer = Dense(**layer.given())
        owner = self._owner(layer, place, path) if place.share else None
        sources = self._add(path, layer, sources, place, like[0] if like else None, owner)
        if activation in ACTIVATIONS:
            sources = self._add(f"{path}.{activation}", ACTIVATIONS[activation](), sources, place)
        return sources

    def _owner(self, layer: Layer, place: Place, path: str) -> str | None:
        assert place.share
        own, other = place.share
        if type(layer).weights is Layer.weights and path != own:
            return None
        owner = other + path[len(own) :]
        if owner not in self.builder.needs or owner in self.builder.inputs:
            if other in self.builder.needs and other not in self.builder.shapes:
                raise Unknown
            help = "share with an earlier layer of this type, or an earlier call of this block with the same arguments"
            raise Fault("share-mismatch", f"{path} can't share weights, since there is no layer {owner}", help)
        return owner

    def _add(
        self, name: str, layer: Layer, sources: Sources, place: Place, like: str | None = None, share: str | None = None
    ) -> Sources:
        if name in self.builder.needs:
            raise Fault("duplicate-name", f"two layers come to be named `{name}`", "rename one of them")
        self.outputs[name] = added = (self.builder.add(name, layer, sources, place.origin, like, share),)
        return added

    def _structure(self, item: Item, scope: Scope, place: Place, path: str) -> Sources:
        type_name, arriving = item.spelling.type, scope.arriving
        adds = type_name == "residual" and read(item.arguments.get("skip"), "skip", _SKIP, scope, self.faults)
        merge = (
            LAYER_TYPES[read(item.arguments.get("merge"), "merge", _MERGE, scope, self.faults)]
            if type_name == "parallel"
            else Add
        )
        if item.name:
            scope = scope._replace(prefixes=(f"{path}.", *scope.prefixes))
        ends: list[str] = []
        for body in item.bodies if adds or type_name == "parallel" else item.bodies[:1]:
            self._visit(0 if body or type_name != "parallel" else 1, place.origin)
            ends += self.items(body, scope, arriving, place)
        if not adds and (type_name != "parallel" or len(ends) == 1):
            return tuple(ends)
        return self._add(scope.prefixes[0] + item.merge_name, merge(), tuple(ends), place)

    def _entered(self, place: Place, what: object, name: str) -> Place:
        if what in place.within:
            message = f"`{name}` comes to contain itself, which would go past the limit of {MAX_NESTING} levels"
            help = "use `repeat` or `for` in place of recursion; a block also hides a layer type of the same name"
            raise self.faults.stop(Fault("recursive-definition", message, help), place.origin)
        origin = place.origin
        assert origin.position
        return place._replace(
            origin=origin._replace(calls=(origin.position, *origin.calls)), within=(*place.within, what)
        )

    def _block(self, item: Item, scope: Scope, place: Place, path: str) -> Sources:
        block = item.block
        assert block
        given = {name: values.evaluate_argument(tree, scope) for name, tree in item.arguments.items()}
        place = self._entered(place, block, block.name)
        local: dict[str, Any] = {}
        inner = scope._replace(local=local, inputs={"input": scope.arriving}, prefixes=(f"{path}.", *scope.prefixes))
        if "input" not in scope.inputs:  # a model's named inputs stay visible
            inner.inputs.update(scope.inputs)
        for name, default in block.defaults.items():
            try:
                local[name] = (
                    given[name]
                    if given.get(name) is not None or default is None
                    else values.evaluate_word(default, inner)
                )
            except Fault as fault:
                self.faults.add(fault, place.origin, self.builder.unique(path))
                raise Unknown from None
        return self.items(block.items, inner, scope.arriving, place)

    def _include(self, item: Item, scope: Scope, place: Place, path: str) -> Sources:
        document = self._included_document(item, scope)
        inline = read(item.arguments.get("inline"), "inline", _INLINE, scope, self.faults)
        prefix = scope.prefixes[0] if inline else f"{path}."
        changes = self._changes(item, scope, document)
        if len(scope.arriving) != len(document.inputs):
            message = f"{document.name} has {len(document.inputs)} inputs, but gets {len(scope.arriving)}"
            raise Fault("wrong-input-count", message, f"list under `from` what stands for {', '.join(document.inputs)}")
        place = self._entered(place, document, document.name)._replace(included=True)
        place = place._replace(origin=place.origin._replace(ignore=place.origin.ignore | document.ignore))
        settings = Settings(document, self.faults, self.outputs, self.channels_of, place.origin)
        settings.define_variables(changes)
        settings.inputs()  # they may be what shows its layout
        inputs: dict[str, Sources] = {
            name: (source,) for name, source in zip(document.inputs, scope.arriving, strict=True)
        }
        inner = settings.scope._replace(inputs=inputs, prefixes=(prefix,))
        first_node, first_path = len(self.builder.needs), len(self.outputs)
        ends = self.items(document.items, inner, scope.arriving if len(inputs) == 1 else (), place)
        if "until" not in item.arguments:
            return (
                values.sources(document.keys["outputs"], inner._replace(previous=ends))
                if "outputs" in document.keys
                else ends
            )
        paths = list(islice(reversed(self.outputs), len(self.outputs) - first_path))
        until = self._text(item.arguments["until"], scope)
        if (last := inner.find(until)) is None:
            known = sorted((each.removeprefix(prefix) for each in reversed(paths)), key=lambda each: each.count("."))
            help = suggest(until, known[:500], "layers")
            raise item.arguments["until"].fault("unknown-name", f"{document.name} has no layer `{until}`", help)
        self.builder.cut(last.nodes[0], first_node)
        for each in paths:
            if not all(node in self.builder.needs for node in self.outputs[each]):
                del self.outputs[each]
        return last.nodes

    def _included_document(self, item: Item, scope: Scope) -> Document:
        tree = item.arguments["model"]
        try:
            document = self.includes.document(self._text(tree, scope), tree.file.path)
        except Fault as fault:
            fault.position = tree.position
            raise
        if document not in self.included:
            self.included.append(document)
        if document.diagnostics:
            raise Unknown
        return document

    def _changes(self, item: Item, scope: Scope, document: Document) -> dict[str, Callable[[Scope], Any]]:
        changes: dict[str, Callable[[Scope], Any]] = {}
        entries = (
            mapping_of(item.arguments["set"], "`set`", "set: {classes: 10}", self.faults)
            if "set" in item.arguments
            else {}
        )
        for name, (key, tree) in entries.items():
            if name not in document.variables:
                raise key.fault(
                    "unknown-variable",
                    f"{document.name} has no variable `{written(key)}`",
                    suggest(name, document.variables, "variables"),
                )
            changes[name] = partial(_given, values.evaluate_word(tree, scope))
        return changes

    def _text(self, tree: Tree, scope: Scope) -> str:
        """A name or path as written, unless a variable holds it."""
        if not isinstance(tree, Scalar):
            raise tree.fault("invalid-value", f"`{written(tree)}` is not a name", "write one name")
        return str(scope.variable(tree.text)) if scope.is_variable(tree.text) else tree.text


def _given(value: Any, scope: Scope) -> Any:
    return value
