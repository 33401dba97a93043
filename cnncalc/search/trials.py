"""What a build at one size shows: its first error, or the first positions that it drops."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from cnncalc.analysis import Analysis
from cnncalc.analysis.coverage import Unread, unread_positions
from cnncalc.analysis.resizing import Resizer
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.shape import MAX_SIZE, Shape
from cnncalc.graph import Graph


class Trial(NamedTuple):
    error: Diagnostic | None
    drop: Unread | None

    @property
    def exact(self) -> bool:
        return not (self.error or self.drop)


class Examiner:
    def __init__(self, resizer: Resizer) -> None:
        self.resizer = resizer
        self.fixed_sizes: dict[str | None, Diagnostic] = {}  # warnings of sizes that do not follow the input

    def trial(self, size: int | Shape) -> Trial:
        graph = self._build(size)
        if errors := graph.errors:
            return Trial(errors[0], None)
        self.fixed_sizes.update({each.layer: each for each in graph.diagnostics if each.rule == "fixed-size"})
        return Trial(None, next((drop for key, drop in _drops(graph).items() if key not in self.held_drops), None))

    def stored_values(self, size: int | Shape) -> int:
        return sum([cost.params + cost.buffers for cost in Analysis(self._build(size)).costs])

    @cached_property
    def held_drops(self) -> dict[object, Unread]:
        """What is dropped along the axes and inputs that are held still. No size that is tried can mend that."""
        resizer = self.resizer
        if len(resizer.axes) == len(resizer.axis_names) and len(resizer.names) == len(resizer.graph.inputs):
            return {}
        elsewhere = _drops(self._build(min(2 * max(resizer.own_size) + 1, MAX_SIZE)))
        return {key: drop for key, drop in _drops(resizer.graph).items() if key in elsewhere}

    def _build(self, size: int | Shape) -> Graph:
        return self.resizer.build(self.resizer.shapes(size))


def _drops(graph: Graph) -> dict[object, Unread]:
    """By their layer, axis and window alone, so that they compare across builds."""
    return {(each.node.name, each.axis, each.window): each for each in unread_positions(graph) if each.dropped}
