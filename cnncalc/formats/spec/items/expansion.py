"""Expands items (loops, blocks, branches and includes) into plain layers joined by their sources."""

from __future__ import annotations

from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_NAME_LENGTH, MAX_NESTING
from cnncalc.formats.spec.declarations import MERGES, item_layer
from cnncalc.formats.spec.expressions import values
from cnncalc.formats.spec.expressions.scope import Scope
from cnncalc.formats.spec.expressions.typed import read
from cnncalc.formats.spec.included_files import Includes
from cnncalc.formats.spec.items.item import Block, Item
from cnncalc.formats.spec.items.loops import rounds
from cnncalc.formats.spec.items.nodes import add_layer, add_node, read_share
from cnncalc.formats.spec.items.place import Place
from cnncalc.formats.spec.settings import read_expectations
from cnncalc.formats.spec.state import BuildState, Sources
from cnncalc.formats.spec.syntax.faults import Unknown
from cnncalc.formats.spec.syntax.tree import Tree
from cnncalc.layers.arguments import Argument

_FLAG = Argument("flag", "", True)
_MERGE = Argument("choice", "", "concat", choices=MERGES)


class Expansion:
    """Each method adds the layers of what it is given, and returns the nodes that are its output."""

    def __init__(self, build: BuildState, includes: Includes) -> None:
        self.build, self.includes = build, includes

    def items(self, items: list[Item], scope: Scope, previous: Sources, place: Place) -> Sources:
        for item in items:
            previous = self._item(item, scope.reading(previous, previous), place.of(item))
        return previous

    def _item(self, item: Item, scope: Scope, place: Place) -> Sources:
        build, builder = self.build, self.build.builder
        path = scope.prefixes[0] + (item.name or item.merge_name)
        build.visit(1, place.origin)
        if place.depth > MAX_NESTING or len(path) > MAX_NAME_LENGTH:
            raise build.faults.stop(_too_deep(place), place.origin)
        first_node, ran, flowing = len(builder) if "expect" in item.keys else 0, False, scope.previous
        suffix = ""
        try:
            if "from" in item.keys:
                flowing = values.sources(item.keys["from"], scope) or flowing
                scope = scope.reading(scope.previous, flowing)
            for suffix, inner in rounds(item, scope, place.origin):
                inner = inner.reading(inner.previous, flowing) if suffix else inner
                if "when" not in item.keys or values.holds(item.keys["when"], inner):
                    flowing, ran = self._round(item, inner, place, path, suffix), True
                if suffix:  # the round, and the row of `for` that it is in
                    build.outputs[path + suffix] = build.outputs[path + suffix.rpartition(".")[0]] = flowing
        except (Fault, Unknown) as fault:
            if isinstance(fault, Fault):
                build.report(fault, place.origin, path + suffix)
            # Under the name that its faults were reported for, as they only count while that node is kept.
            flowing = (builder.add_unknown(builder.unique(path + suffix), flowing),)
        if not ran and len(flowing) > 1:  # a skipped merge leaves the main path as it was
            flowing = scope.previous if set(scope.previous) <= set(flowing) else flowing[:1]
        build.outputs[path] = flowing
        if ran and flowing and "expect" in item.keys:
            nodes = builder.names_since(first_node)
            expected = list(read_expectations(item.keys["expect"], scope, place.origin, path, flowing[0], nodes))
            if not place.included:  # an included file's figures are for its own input
                build.expectations += expected
        return flowing

    def _round(self, item: Item, scope: Scope, place: Place, path: str, suffix: str) -> Sources:
        if "trainable" in item.keys and not self._is_trainable(item.keys["trainable"], scope, place):
            place = place._replace(trainable=False)
        if "share" in item.keys and (share := read_share(item.keys["share"], scope, path, suffix)):
            place = place._replace(share=share)
        if item.is_layer:  # even if broken, to check its other arguments
            return add_layer(item, scope, place, path + suffix)
        if item.broken:
            raise Unknown
        if item.block:
            return self._call(item.block, item, scope, place, path + suffix)
        add = {"group": self._group, "residual": self._residual, "parallel": self._parallel, "include": self._include}
        return add[item.spelling.type](item, scope, place, path + suffix)

    def _is_trainable(self, tree: Tree, scope: Scope, place: Place) -> bool:
        """Spec format 1 lets any value stand here, so one that makes no sense is only a warning."""
        try:
            return values.evaluate(tree, scope) is None or values.holds(tree, scope)
        except Fault as fault:
            message, origin = f"trainable is taken as true: {fault.message}", place.origin
            self.build.builder.report(fault.rule, message, fault.help, None, origin, "warning")
            return True

    def _group(self, item: Item, scope: Scope, place: Place, path: str) -> Sources:
        return self.items(item.bodies[0], _inside(item, scope, path), scope.arriving, place)

    def _residual(self, item: Item, scope: Scope, place: Place, path: str) -> Sources:
        if not read(item.arguments.get("skip"), "skip", _FLAG, scope):
            return self._group(item, scope, place, path)
        from cnncalc.layers.merge import Add

        scope = _inside(item, scope, path)
        return add_node(scope.prefixes[0] + item.merge_name, Add(), self._branches(item, scope, place), scope, place)

    def _parallel(self, item: Item, scope: Scope, place: Place, path: str) -> Sources:
        merge = item_layer(read(item.arguments.get("merge"), "merge", _MERGE, scope))
        self.build.visit(item.bodies.count([]), place.origin)
        scope = _inside(item, scope, path)
        ends = self._branches(item, scope, place)
        return ends if len(ends) == 1 else add_node(scope.prefixes[0] + item.merge_name, merge(), ends, scope, place)

    def _branches(self, item: Item, scope: Scope, place: Place) -> Sources:
        ends: list[str] = []
        for body in item.bodies:
            ends += self.items(body, scope, scope.arriving, place)
            self.build.spend(len(scope.arriving) // 8)
        return tuple(ends)

    def _call(self, block: Block, item: Item, scope: Scope, place: Place, path: str) -> Sources:
        given = {name: values.evaluate_argument(tree, scope) for name, tree in item.arguments.items()}
        place = place.calling(block, block.name, self.build.faults)
        arguments: dict[str, Any] = {}
        inner = scope.calling(arguments, path)
        for name, default in block.defaults.items():
            value = given.get(name)
            try:
                arguments[name] = values.evaluate_word(default, inner) if value is None and default else value
            except Fault as fault:  # reported here, so that it shows the call
                self.build.report(fault, place.origin, path)
                raise Unknown from None
        return self.items(block.items, inner, scope.arriving, place)

    def _include(self, item: Item, scope: Scope, place: Place, path: str) -> Sources:
        from cnncalc.formats.spec.items.include import Inclusion

        inclusion = Inclusion(item, scope, place, path, self.includes)
        ends = self.items(inclusion.document.items, inclusion.scope, inclusion.scope.previous, inclusion.place)
        return inclusion.finish(ends)


def _too_deep(place: Place) -> Fault:
    limit = (
        f"{MAX_NESTING} levels of nesting" if place.depth > MAX_NESTING else f"{MAX_NAME_LENGTH:,} characters in a name"
    )
    return Fault("limit-exceeded", f"this is past the limit of {limit}", "nest fewer items")


def _inside(structure: Item, scope: Scope, path: str) -> Scope:
    """Only a named structure adds to the paths of its items."""
    return scope._replace(prefixes=(f"{path}.", *scope.prefixes)) if structure.name else scope
