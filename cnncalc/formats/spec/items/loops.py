"""The rounds that `for` and `repeat` make of an item."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from cnncalc.formats.spec.expressions.literals import show
from cnncalc.formats.spec.expressions.scope import Scope
from cnncalc.formats.spec.expressions.typed import read
from cnncalc.formats.spec.expressions.values import evaluate_argument
from cnncalc.formats.spec.items.item import Item
from cnncalc.formats.spec.syntax.faults import Unknown
from cnncalc.formats.spec.syntax.mappings import mapping_of
from cnncalc.formats.spec.syntax.tree import Mapping, Tree
from cnncalc.graph import Origin
from cnncalc.layers.arguments import Argument

Round = tuple[str, Scope]  # what it adds to the item's path, and its variables

_REPEAT = Argument("index", "", 1)
_FOR_EXAMPLE = "for: {width: [64, 128]}"


def rounds(item: Item, scope: Scope, origin: Origin) -> Iterable[Round]:
    """They count towards the limit before they run. The item has already counted as its first."""
    rows = _rows(item.keys["for"], scope, origin) if "for" in item.keys else [("", scope)]
    return _repeated(rows, item.keys["repeat"], origin) if "repeat" in item.keys else rows


def _repeated(rows: Iterable[Round], tree: Tree, origin: Origin) -> Iterator[Round]:
    for suffix, scope in rows:
        count = read(tree, "repeat", _REPEAT, scope)
        if count < 0:
            raise tree.fault("invalid-value", f"`repeat` must be at least 0, not {count}", "give a count from 0")
        scope.build.visit(max(count - 1, 0), origin)
        for index in range(count):
            yield f"{suffix}.{index}", scope.with_variables({"index": index}, in_repeat=True)


def _rows(tree: Tree, scope: Scope, origin: Origin) -> Iterator[Round]:
    entries = mapping_of(tree, "`for`", _FOR_EXAMPLE, scope.build.faults)
    if isinstance(tree, Mapping) and not tree.entries and not tree.merged:
        raise tree.fault("invalid-value", "`for` has no list to go through", f"write `{_FOR_EXAMPLE}`")
    if not entries:
        raise Unknown
    columns = {name: _column(name, value, scope) for name, (_, value) in entries.items()}
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        described = ", ".join(f"`{name}` has {len(column)}" for name, column in columns.items())
        message = f"the lists under `for` differ in length: {described}"
        raise tree.fault("invalid-value", message, "give each one entry for each row")
    scope.build.visit(max(lengths.pop() - 1, 0), origin)
    for index, row in enumerate(zip(*columns.values(), strict=True)):
        counter = {} if scope.in_repeat else {"index": index}
        yield f".{index}", scope.with_variables(counter | dict(zip(columns, row, strict=True)), scope.in_repeat)


def _column(name: str, tree: Tree, scope: Scope) -> tuple[Any, ...]:
    column = evaluate_argument(tree, scope)
    if isinstance(column, tuple):
        return column
    if isinstance(column, str) and not scope.is_variable(getattr(tree, "text", "")):
        raise scope.unknown_variable(column).at(tree.position)
    message = f"`{name}` under `for` must be a list, not `{show(column)}`"
    raise tree.fault("invalid-value", message, "write it like `[64, 128]`")
