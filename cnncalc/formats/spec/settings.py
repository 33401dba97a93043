"""The top-level values of a document for one build: layout, variables, inputs, batch and expectations."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import yaml

from cnncalc.core.diagnostics import Fault, SourceFile, UsageError, closest, suggest
from cnncalc.core.dtypes import MODEL_DTYPES
from cnncalc.core.shape import LAYOUTS, Shape
from cnncalc.formats.spec.declarations import EXPECT_KEYS
from cnncalc.formats.spec.document import Document
from cnncalc.formats.spec.expressions.scope import FileState, Scope
from cnncalc.formats.spec.expressions.shapes import read_shape
from cnncalc.formats.spec.expressions.typed import read, read_quantity
from cnncalc.formats.spec.expressions.values import evaluate_word
from cnncalc.formats.spec.state import BuildState
from cnncalc.formats.spec.syntax import tree as trees
from cnncalc.formats.spec.syntax.faults import Unknown
from cnncalc.formats.spec.syntax.keys import plain, spellings
from cnncalc.formats.spec.syntax.mappings import all_entries, fields_of
from cnncalc.formats.spec.syntax.tree import Tree
from cnncalc.formats.spellings.table import AXIS_SPELLINGS, FIGURES
from cnncalc.graph import NO_ORIGIN, Expectation, Origin
from cnncalc.layers.arguments import Argument

T = TypeVar("T")

SETTINGS = {
    "layout": Argument("layout", "", None, choices=LAYOUTS),
    "batch": Argument("count", "", 1),
    "dtype": Argument("choice", "", "float32", choices=MODEL_DTYPES),
}
_EXPECT = spellings(EXPECT_KEYS, FIGURES)
_CAUSAL = Argument("flag", "", False)


class Settings:
    """Faults are reported, and what depends on them is Unknown."""

    def __init__(self, document: Document, build: BuildState, origin: Origin = NO_ORIGIN) -> None:
        self.document, self.faults, self.origin = document, build.faults, origin
        self.scope = Scope(FileState(document.given_names), build, local={}, inputs={})
        self.scope.file.layout = self.setting("layout")
        self.scope.file.layout_declared = self.scope.file.layout is not None
        self.changed = False  # whether a variable differs from the file's

    def attempt(self, action: Callable[..., T], *arguments: Any, otherwise: Any = None) -> T | Any:
        try:
            return action(*arguments)
        except Fault as fault:
            self.faults.add(fault, self.origin)
        except Unknown:
            pass
        return otherwise

    def setting(self, name: str) -> Any:
        declared = SETTINGS[name]
        return self.attempt(read, self.document.keys.get(name), name, declared, self.scope, otherwise=declared.default)

    def define_variables(self, changes: Mapping[str, Any]) -> None:
        """In order, so that each sees those before it. A change is a value, or what was typed after `--set`."""
        variables = self.scope.file.variables
        for name, (_, tree) in self.document.variables.items():
            own = self.attempt(evaluate_word, tree, self.scope, otherwise=Unknown)
            value = changes.get(name, own)
            variables[name] = _typed_value(name, value.text, own, self.scope) if isinstance(value, Typed) else value
            self.changed |= variables[name] != own

    def inputs(self) -> dict[str, Shape | None]:
        shapes = self.document.inputs
        return {name: self.attempt(read_shape, tree, self.scope) if tree else None for name, tree in shapes.items()}


def read_expectations(
    tree: Tree, scope: Scope, origin: Origin, subject: str, output: str, nodes: Sequence[str] | None
) -> Iterator[Expectation]:
    """`expect` is a shape, or a mapping of figures."""
    faults, entries = scope.build.faults, {"output": tree}
    if isinstance(tree, trees.Mapping) and not any(plain(key.text) in AXIS_SPELLINGS for key, _ in all_entries(tree)):
        entries = {name: value for name, (_, value) in fields_of(tree, "`expect`", _EXPECT, faults).items()}
    for figure, value in entries.items():
        try:
            if not trees.is_null(value):
                expected = _expected(figure, value, scope)
                yield Expectation(figure, expected, origin._replace(position=value.position), subject, output, nodes)
        except Fault as fault:
            faults.add(fault, origin)
        except Unknown:
            pass


def _expected(figure: str, tree: Tree, scope: Scope) -> int | Shape:
    if figure == "causal":
        return bool(read(tree, figure, _CAUSAL, scope))
    return read_shape(tree, scope) if figure == "output" else read_quantity(tree, scope)


class Typed:
    """A value as typed after `--set`. A fault in it is the caller's, not the file's."""

    def __init__(self, text: str) -> None:
        self.text = text


def typed_changes(document: Document, texts: Mapping[str, str]) -> dict[str, Typed]:
    for name in texts:
        if name not in document.variables:
            help = suggest(name, document.variables, "variables")
            raise UsageError(f"--set: {document.name} has no variable `{name}`; {help}")
    return {name: Typed(text) for name, text in texts.items()}


def _typed_value(name: str, text: str, own: Any, scope: Scope) -> Any:
    data = text.encode(errors="replace")
    try:
        tree, found = trees.parse_tree(SourceFile("--set", data), data)
        if found:
            raise found[0]
        value = evaluate_word(tree, scope) if tree else None
    except Unknown:
        return Unknown
    except yaml.YAMLError:
        raise UsageError(f"--set {name}: `{text}` is not a value; write it as the spec would") from None
    except Fault as fault:
        raise UsageError(f"--set {name}: {fault.message}; {fault.help}") from None
    if isinstance(own, bool) and isinstance(value, str) and (len(value) == 1 or closest(value, ("true", "false"))):
        raise UsageError(f"--set {name}: any word counts as true, `{text}` too; write `true` or `false`")
    return value
