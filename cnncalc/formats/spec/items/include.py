"""One use of `include`: the scope that the other file's items are expanded in, and what is kept of them."""

from __future__ import annotations

from functools import partial
from itertools import islice
from typing import Any

from cnncalc.core.diagnostics import Fault, suggest
from cnncalc.formats.spec.document import Document
from cnncalc.formats.spec.expressions import values
from cnncalc.formats.spec.expressions.scope import Scope
from cnncalc.formats.spec.expressions.typed import read
from cnncalc.formats.spec.included_files import Includes
from cnncalc.formats.spec.items.item import Item
from cnncalc.formats.spec.items.place import Place
from cnncalc.formats.spec.settings import Settings
from cnncalc.formats.spec.state import Sources
from cnncalc.formats.spec.syntax.faults import Unknown
from cnncalc.formats.spec.syntax.mappings import mapping_of
from cnncalc.formats.spec.syntax.tree import Scalar, Tree, written
from cnncalc.layers.arguments import Argument

_INLINE = Argument("flag", "", False)


class Inclusion:
    def __init__(self, item: Item, caller: Scope, place: Place, path: str, includes: Includes) -> None:
        self._item, self._caller = item, caller
        build = caller.build
        self.document = document = self._read_document(includes)
        inline = read(item.arguments.get("inline"), "inline", _INLINE, caller)
        changes, inputs = self._changes(), self._inputs()
        self.place = place.calling(document, document.name, build.faults, document.ignore)._replace(included=True)
        settings = Settings(document, build, self.place.origin)
        settings.define_variables(changes)
        settings.inputs()  # they may be what shows its layout
        self.scope = settings.scope._replace(
            inputs=inputs,
            prefixes=(caller.prefixes[0] if inline else f"{path}.",),
            previous=caller.arriving if len(inputs) == 1 else (),
        )
        self._first_node, self._first_path = len(build.builder), len(build.outputs)

    def finish(self, ends: Sources) -> Sources:
        """The include's output, given that of the file's last item."""
        if "until" in self._item.arguments:
            return self._cut(self._item.arguments["until"])
        if "outputs" in self.document.keys:
            return values.sources(self.document.keys["outputs"], self.scope._replace(previous=ends)) or ends
        return ends

    def _read_document(self, includes: Includes) -> Document:
        tree = self._item.arguments["model"]
        model = self._text(tree)
        try:
            document = includes.document(model, tree.file.path)
        except Fault as fault:
            raise fault.at(tree.position) from None
        if document.diagnostics:
            self._caller.build.faulty_files[document.file] = document.diagnostics
            raise Unknown
        return document

    def _changes(self) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        if "set" not in self._item.arguments:
            return changes
        entries = mapping_of(self._item.arguments["set"], "`set`", "set: {classes: 10}", self._caller.build.faults)
        for name, (key, tree) in entries.items():
            if name not in self.document.variables:
                message = f"{self.document.name} has no variable `{written(key)}`"
                raise key.fault(
                    "unknown-variable", message, partial(suggest, name, self.document.variables, "variables")
                )
            changes[name] = values.evaluate_word(tree, self._caller)
        return changes

    def _inputs(self) -> dict[str, Sources]:
        names, arriving = self.document.inputs, self._caller.arriving
        if len(arriving) != len(names):
            message = f"{self.document.name} has {len(names)} input{'s' * (len(names) > 1)}, but gets {len(arriving)}"
            raise Fault("wrong-input-count", message, f"list under `from` what stands for {', '.join(names)}")
        return {name: (source,) for name, source in zip(names, arriving, strict=True)}

    def _cut(self, until: Tree) -> Sources:
        """Drop the nodes that `until` does not need, and the names that led to them."""
        builder, outputs = self.scope.build.builder, self.scope.build.outputs
        paths = list(islice(reversed(outputs), len(outputs) - self._first_path))[::-1]
        name = self._text(until)
        if (last := self.scope.find(name)) is None or not last.nodes:
            known = sorted((path.removeprefix(self.scope.prefixes[0]) for path in paths), key=lambda n: n.count("."))
            help = partial(suggest, name, known[:500], "layers")
            raise until.fault("unknown-name", f"{self.document.name} has no layer `{name}`", help)
        builder.cut(last.nodes[0], self._first_node)
        for path in paths:
            if not all(node in builder for node in outputs[path]):
                del outputs[path]
        return last.nodes[:1]

    def _text(self, tree: Tree) -> str:
        """A name or path as written, unless a variable holds it."""
        if not isinstance(tree, Scalar):
            raise tree.fault("invalid-value", f"`{written(tree)}` is not a name", "write one name")
        return str(self._caller.variable(tree.text)) if self._caller.is_variable(tree.text) else tree.text
