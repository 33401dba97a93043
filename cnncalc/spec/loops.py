"""The rounds that `for` and `repeat` make of an item."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from cnncalc.layers.arguments import Argument
from cnncalc.spec.expressions import show
from cnncalc.spec.faults import Faults
from cnncalc.spec.items import Item, mapping_of
from cnncalc.spec.scope import Scope
from cnncalc.spec.typed import read
from cnncalc.spec.values import evaluate_argument

_REPEAT = Argument("index", "", 1)
_IN_REPEAT = "in repeat"  # no variable can have this name


def rounds(
    item: Item, scope: Scope, faults: Faults, visit: Callable[[int], None]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each round, the suffix of its path and its local variables. `visit` is told of rounds before they run."""
    for suffix, local in _rows(item, scope, faults, visit) if "for" in item.keys else [("", scope.local)]:
        if (tree := item.keys.get("repeat")) is None:
            yield suffix, local
            continue
        count = read(tree, "repeat", _REPEAT, scope._replace(local=local), faults)
        if count < 0:
            raise tree.fault("invalid-value", f"`repeat` must be at least 0, not {count}", "give a count from 0")
        visit(max(count - 1, 0))
        for index in range(count):
            yield f"{suffix}.{index}", local | {"index": index, _IN_REPEAT: True}


def _rows(
    item: Item, scope: Scope, faults: Faults, visit: Callable[[int], None]
) -> Iterator[tuple[str, dict[str, Any]]]:
    columns = {}
    for name, (_, tree) in mapping_of(item.keys["for"], "`for`", "for: {width: [64, 128]}", faults).items():
        column = columns[name] = evaluate_argument(tree, scope)
        if not isinstance(column, tuple):
            if isinstance(column, str):
                raise scope.unknown_variable(column).at(tree.position)
            message = f"`{name}` under `for` must be a list, not `{show(column)}`"
            raise tree.fault("invalid-value", message, "write it like `[64, 128]`")
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        described = ", ".join(f"`{name}` has {len(column)}" for name, column in columns.items())
        raise item.keys["for"].fault(
            "invalid-value", f"the lists under `for` differ in length: {described}", "give each one entry for each row"
        )
    visit(max(sum(lengths) - 1, 0))
    for index, row in enumerate(zip(*columns.values(), strict=True)):
        counter = {} if _IN_REPEAT in scope.local else {"index": index}
        yield f".{index}", scope.local | counter | dict(zip(columns, row, strict=True))
