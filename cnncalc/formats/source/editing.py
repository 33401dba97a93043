"""Changes to a program's calls, in its framework's words. They are tried on the parsed text, and no file is touched."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.fixes import Change, Fix
from cnncalc.core.shape import to_layout
from cnncalc.core.wording import listed
from cnncalc.formats.source.python.statements import assigned_in
from cnncalc.formats.source.python.values import Function
from cnncalc.formats.source.text.code import Site
from cnncalc.formats.source.written import ARRIVING, Written
from cnncalc.formats.spellings.insertions import new_layer
from cnncalc.formats.spellings.table import ARGUMENTS
from cnncalc.graph import Node
from cnncalc.graph.edits import Edit, Editor, Insertion, Rewrite, Setting

if TYPE_CHECKING:
    from cnncalc.formats.source.reader import CodeSource

_MOST_PLACES = 24
_ALSO_CALLED = {"in_channels": ARRIVING, "in_features": ARRIVING, "scale": ("scale_factor", "size")}


class _Change(NamedTuple):
    """Some arguments of one call, or operands of one operator, and their new text."""

    site: Site
    layer: str
    replaced: dict[ast.expr, str]
    added: dict[str, str]  # keywords
    arguments: tuple[tuple[str, str | None], ...] = ()
    inserted: str | None = None

    @property
    def text(self) -> str:
        """The call as it would then be written."""
        node, code = self.site
        if node.lineno != node.end_lineno or isinstance(node, ast.AugAssign):
            return ast.unparse(self.node())
        line: bytes = code.lines[node.lineno - 1].text.encode()[: node.end_col_offset]
        if self.added:
            more = ", ".join(f"{name}={text}" for name, text in self.added.items())
            line = line[:-1].rstrip(b", ") + f"{', ' * bool(node.args or node.keywords)}{more})".encode()
        for old, text in sorted(self.replaced.items(), key=lambda pair: -pair[0].col_offset):
            line = line[: old.col_offset] + text.encode() + line[old.end_col_offset :]
        return line[node.col_offset :].decode()

    def node(self) -> Any:
        def changed(old: Any) -> Any:
            if isinstance(old, list):
                return [*map(changed, old)]
            if old in self.replaced:
                return _parsed(self.replaced[old], old)
            if not (old is self.site.node or isinstance(old, ast.keyword | ast.List | ast.Tuple)):
                return old
            new = copy(old)
            vars(new).update({name: changed(value) for name, value in ast.iter_fields(old)})
            return new

        new = changed(self.site.node)
        if self.added:
            new.keywords += [ast.keyword(name, _parsed(text, new)) for name, text in self.added.items()]
        return new

    def as_data(self) -> Change:
        (old, text), is_one = next(iter(self.replaced.items()), (None, "")), len(self.replaced) == 1 and not self.added
        node = old if is_one else self.site.node
        assert node
        is_whole = node.lineno == node.end_lineno and not self.site.code.cell
        replacement = (text if is_one else self.text) if is_whole else None
        return Change(self.layer, self.site.code.position(node), self.arguments, self.inserted, replacement)


def _parsed(text: str, like: ast.AST) -> ast.expr:
    tree = ast.parse(text, mode="eval").body
    for node in ast.walk(tree):
        ast.copy_location(node, like)
    return tree


class CodeEditor(Editor):
    def __init__(self, source: CodeSource) -> None:
        self._source, self._is_keras = source, source.framework == "Keras"

    def rewrites(self, edit: Edit, fault: Diagnostic) -> Iterator[Rewrite]:
        for changes in self._ways(edit):
            distinct = [*{each.site.node: each for each in changes}.values()]
            if len(distinct) <= _MOST_PLACES:
                fix = Fix(self._worded(distinct, fault), tuple(each.as_data() for each in distinct))
                yield Rewrite(fix, partial(self._edited, distinct))

    def _ways(self, edit: Edit) -> Iterator[list[_Change]]:
        ways = [[*self._insertions(step)] if isinstance(step, Insertion) else [*self._settings(step)] for step in edit]
        if len(edit) > 1:
            yield from [[each[0] for each in ways]] if all(ways) else []
            return
        for change in ways[0]:
            yield from ([change, other] for other in self._after_view(edit[0].node, change))
            yield [change]

    def _after_view(self, view: Node, change: _Change) -> Iterator[_Change]:
        """The pass has not got as far as the layer that takes the view's rows, which needs the new size too."""
        old, new = view.layer.given().get("shape"), dict(change.arguments).get("shape")
        if old and new and self._source.chosen:
            for written in self._source.chosen.taking(prod(old))[:2]:
                yield _set(written, written.kind, {"in_features": new})

    def _edited(self, changes: Sequence[_Change]) -> CodeSource:
        replaced = {each.site.node: each.node() for each in changes}
        statements = [node for node in replaced if isinstance(node, ast.AugAssign)]
        return self._source.edited(replaced | {node.value: replaced[node].value for node in statements})

    def _worded(self, changes: Sequence[_Change], fault: Diagnostic) -> str:
        def worded(change: _Change) -> str:
            position = change.site.position
            is_here = fault.position and position[:2] == fault.position[:2]
            is_own = position.file is self._source.file
            place = f" on line {position.line}" if is_own else f" in {position.file.path}:{position.line}"
            return f"`{change.text}`{'' if is_here else place}"

        name, code = (changes[0].inserted or "").partition("(")[0], changes[0].site.code
        is_missing = name.isidentifier() and name not in code.text and "layers import *" not in code.text
        return f"write {listed([*map(worded, changes)])}" + f", and import `{name}`" * is_missing

    def _written(self, node: Node) -> Written | None:
        written = self._source.written.get((node.origin.position, node.origin.calls))
        return written if written and written.site.code.file.path else None

    def _settings(self, step: Setting) -> Iterator[_Change]:
        """In the layer's own call, or else where a helper or a block is given the value that it passes on."""
        written = self._written(step.node)
        if not (written and isinstance(written.site.node, ast.Call)) or None in step.arguments.values():
            return
        if "shape" in step.arguments and not self._is_keras:
            yield from self._view(step, written)
            return
        values = {}
        for name, value in step.arguments.items():
            spellings = (name, *_ALSO_CALLED.get(name, ARGUMENTS.get(name, "").split()))
            parameter = next((each for each in spellings if each in written.parameters), None)
            if parameter is None or (self._is_keras and name == "padding" and not isinstance(value, str)):
                return
            value = to_layout(value, "channels_last") if name == "shape" and isinstance(value, tuple) else value
            values[parameter] = f'"{value}"' if isinstance(value, str) else str(value)
        changes = []
        while written:
            changes.append(_set(written, step.node.name, values))
            written, values = _passed_on(written, values)
        yield from changes[::-1]

    def _view(self, step: Setting, written: Written) -> Iterator[_Change]:
        call, shape = written.site.node, step.arguments["shape"]
        sizes = call.args[-1].elts if call.args and isinstance(call.args[-1], ast.Tuple | ast.List) else call.args
        if sizes and isinstance(shape, tuple) and len(shape) == 1 and not isinstance(sizes[-1], ast.Starred):
            size = str(shape[0])
            yield _Change(written.site, step.node.name, {sizes[-1]: size}, {}, (("shape", size),))

    def _insertions(self, step: Insertion) -> Iterator[_Change]:
        written = self._written(step.node)
        site = written and self._join(written)
        operands = _operands(site.node) if site else []
        if not site or len(operands) != len(step.node.sources):
            return
        if isinstance(site.node, ast.AugAssign) and not step.side:  # what is assigned to can't become a call
            return
        old = operands[step.side]
        if self._is_keras:
            layer = _prefix(site) + new_layer(step, "Keras")
            new = f"{layer}({site.code.written(old)})"
        elif step.like is not None and isinstance(like := operands[step.like], ast.Name):
            layer = f"{_functional(site.code.text)}.interpolate"
            new = f"{layer}({site.code.written(old)}, size={like.id}.shape[2:])"
        else:  # a new module takes a change to `__init__` as well
            return
        yield _Change(site, step.node.name, {old: new}, {}, (), layer)

    def _join(self, written: Written) -> Site | None:
        """A Keras layer is written where it is made, and gets its inputs in the call around that."""
        site = written.site
        if not (self._is_keras and isinstance(site.node, ast.Call)) or _operands(site.node):
            return site
        around = (each for each in ast.walk(site.code.tree) if isinstance(each, ast.Call) and each.func is site.node)
        return next((Site(each, site.code) for each in around), None)


def _prefix(site: Site) -> str:
    """What the program writes before the names of Keras's layers."""
    found = re.search(r"([\w.]*?)(?:Conv[123]D|Dense)\(", site.code.text)
    return found[1] if found else "keras.layers."


def _functional(text: str) -> str:
    """The name under which the program has `torch.nn.functional`."""
    if alias := re.search(r"\bfunctional +as +(\w+)", text):
        return alias[1]
    if re.search(r"(?<![\w.])F\.", text):  # a paste has no imports
        return "F"
    return "nn.functional" if re.search(r"(?<![\w.])nn\.", text) else "torch.nn.functional"


def _operands(node: Any) -> list[ast.expr]:
    if isinstance(node, ast.BinOp | ast.AugAssign):
        return [node.left, node.right] if isinstance(node, ast.BinOp) else [node.target, node.value]
    is_listed = isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.List | ast.Tuple)
    return node.args[0].elts if is_listed else []


def _set(written: Written, layer: str, values: dict[str, str]) -> _Change:
    given = {name: written.argument(name) for name in values}
    replaced = {old: values[name] for name, old in given.items() if old}
    added = {name: values[name] for name, old in given.items() if not old}
    return _Change(written.site, layer, replaced, added, tuple(values.items()))


def _passed_on(written: Written, values: dict[str, str]) -> tuple[Written | None, dict[str, str]]:
    """The call of the function around, if all these arguments are plainly parameters of that."""
    frames = [at for at, each in enumerate(written.calls) if isinstance(each.callee, Function)]
    if not frames:
        return None, values
    site, function = written.calls[frames[-1]]
    names = {getattr(written.argument(name), "id", None): text for name, text in values.items()}
    is_passed = len(names) == len(values) and names.keys() <= {*function.parameters} - {*assigned_in(function.node)}
    if not (is_passed and isinstance(site.node, ast.Call) and site.code.file.path):
        return None, values
    positional = function.positional[bool(function.owner) :]
    outer = Written(site, function.name, positional, function.parameters, written.calls[: frames[-1]])
    return outer, {str(name): text for name, text in names.items()}
