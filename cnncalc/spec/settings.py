"""The top-level values of a document for one build: layout, variables, inputs, batch, expectations and budgets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import yaml

from cnncalc.diagnostics import Fault, SourceFile, UsageError, suggest
from cnncalc.graph import NO_ORIGIN, Budget, Expectation, Origin
from cnncalc.layers.arguments import Argument
from cnncalc.quantities import BUDGET_FIGURES
from cnncalc.shape import DTYPE_BYTES, LAYOUTS, Shape
from cnncalc.spec import tree as trees
from cnncalc.spec.aliases import AXIS_SPELLINGS, FIGURES
from cnncalc.spec.declarations import EXPECT_KEYS
from cnncalc.spec.document import Document
from cnncalc.spec.faults import Faults
from cnncalc.spec.items import fields_of
from cnncalc.spec.keys import all_entries, plain, spellings
from cnncalc.spec.scope import FileState, Scope, Sources, Unknown
from cnncalc.spec.tree import Tree
from cnncalc.spec.typed import read, read_quantity, read_shape
from cnncalc.spec.values import evaluate_word

T = TypeVar("T")

SETTINGS = {
    "layout": Argument("layout", "", None, choices=LAYOUTS),
    "batch": Argument("count", "", 1),
    "dtype": Argument("choice", "", "float32", choices=tuple(DTYPE_BYTES)),
}
_EXPECT = spellings(EXPECT_KEYS, FIGURES)
_BUDGET = spellings(BUDGET_FIGURES, FIGURES | BUDGET_FIGURES)


class Settings:
    """Faults are reported, and what depends on them is Unknown."""

    def __init__(
        self,
        document: Document,
        faults: Faults,
        outputs: dict[str, Sources],
        channels_of: Callable[[Sources], int],
        origin: Origin = NO_ORIGIN,
    ) -> None:
        self.document, self.faults, self.origin = document, faults, origin
        self.scope = Scope(FileState(None, {}, document.given_names), outputs, channels_of, {}, {})
        self.scope.file.layout = self.setting("layout")
        self.scope.file.layout_declared = self.scope.file.layout is not None
        self.changed = False  # whether a variable differs from the file's

    def attempt(self, action: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return action(*arguments)
        except Fault as fault:
            self.faults.add(fault, self.origin)
        except Unknown:
            pass
        return None

    def setting(self, name: str) -> Any:
        declared = SETTINGS[name]
        return (
            self.attempt(read, self.document.keys.get(name), name, declared, self.scope, self.faults)
            or declared.default
        )

    def define_variables(self, changes: Mapping[str, Callable[[Scope], Any]]) -> None:
        """In order, so that each sees those before it."""
        variables = self.scope.file.variables
        for name, (_, tree) in self.document.variables.items():
            own = self.attempt(lambda value: [evaluate_word(value, self.scope)], tree)
            variables[name] = changes[name](self.scope) if name in changes else own[0] if own else Unknown
            self.changed |= name in changes and own != [variables[name]]

    def inputs(self) -> dict[str, Shape | None]:
        shapes: dict[str, Shape | None] = {}
        for name, tree in self.document.inputs.items():
            shapes[name] = self.attempt(read_shape, tree, self.scope, self.faults) if tree else None
        return shapes

    def budgets(self) -> Iterator[Budget]:
        entries = (
            fields_of(self.document.keys["budget"], "`budget`", _BUDGET, self.faults)
            if "budget" in self.document.keys
            else {}
        )
        for name, (key, tree) in entries.items():
            limit = self.attempt(read_quantity, tree, self.scope, name.endswith("memory"))
            if limit is not None:
                yield Budget(BUDGET_FIGURES[name], limit, Origin(key.position))


def read_expectations(
    tree: Tree, scope: Scope, faults: Faults, origin: Origin, subject: str, output: str, nodes: Sequence[str] | None
) -> Iterator[Expectation]:
    """`expect` is a shape, or a mapping of figures."""
    is_shape = not isinstance(tree, trees.Mapping) or any(
        plain(key.text) in AXIS_SPELLINGS for key, _ in all_entries(tree)
    )
    entries = (
        {"output": tree}
        if is_shape
        else {name: value for name, (_, value) in fields_of(tree, "`expect`", _EXPECT, faults).items()}
    )
    for figure, value in entries.items():
        try:
            if not trees.is_null(value):
                expected = read_shape(value, scope, faults) if figure == "output" else read_quantity(value, scope)
                yield Expectation(figure, expected, origin._replace(position=value.position), subject, output, nodes)
        except Fault as fault:
            faults.add(fault, origin)
        except Unknown:
            pass


def typed_changes(document: Document, texts: Mapping[str, str]) -> dict[str, Callable[[Scope], Any]]:
    """What `--set` asks for. A fault in it is the caller's, not the file's."""

    def change(name: str, text: str) -> Callable[[Scope], Any]:
        if name not in document.variables:
            raise UsageError(
                f"--set: {document.name} has no variable `{name}`; {suggest(name, document.variables, 'variables')}"
            )

        def value(scope: Scope) -> Any:
            data = text.encode(errors="replace")
            try:
                tree, found = trees.parse_tree(SourceFile("--set", data), data)
                if found:
                    raise found[0]
                return tree and evaluate_word(tree, scope)
            except Unknown:
                return Unknown
            except yaml.YAMLError:
                raise UsageError(f"--set {name}: `{text}` is not a value; write it as the spec would") from None
            except Fault as fault:
                raise UsageError(f"--set {name}: {fault.message}; {fault.help}") from None

        return value

    return {name: change(name, text) for name, text in texts.items()}
