"""Whether a model's memory is within limits, and the largest batch and input at which it is."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cnncalc.analysis.memory.use import MemoryUse
from cnncalc.analysis.resizing import Resizer, largest_batch, largest_input
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.shape import Shape
from cnncalc.graph import Graph

_RESERVE_FLOOR = 512 * 2**20


class MemoryLimit(NamedTuple):
    figure: str  # one of the totals
    bytes: int
    reserve: int = 0

    @property
    def usable(self) -> int:
        return self.bytes - self.reserve


class Fit(NamedTuple):
    limits: Sequence[MemoryLimit]
    fits: bool
    is_in_doubt: bool = False  # then nothing is said to fit
    batch: int | None = None  # the largest at the model's own input, if one sample fits and the target has a batch
    inputs: dict[str, Shape] | None = None  # the largest at the model's own batch
    inputs_are_proven: bool = True  # false if the search ran out of builds, so that larger ones may fit too


def default_reserve(limit: int) -> int:
    """An allowance for the CUDA context and cuDNN's workspace, and a share for the allocator's slack."""
    return min(_RESERVE_FLOOR + limit // 10, limit // 2)


def find_fit(
    resizer: Resizer,
    use: MemoryUse,
    measure: Callable[[Graph], Mapping[str, int] | None],
    limits: Sequence[MemoryLimit],
    has_batch: bool,
) -> Fit:
    """`use` is of the resizer's graph. `measure` gives the totals of a build, or None to pass it over."""

    def fullness(graph: Graph) -> float | None:
        is_own = graph.nodes is resizer.graph.nodes and graph.batch == resizer.graph.batch
        try:
            totals = use.totals if is_own else measure(graph)
        except ModelError:
            return None
        return max([totals[limit.figure] / limit.usable for limit in limits]) if totals else None

    batch = largest_batch(resizer.graph, fullness, 1) if has_batch else None
    graph = largest_input(resizer, fullness, 1)
    fits = all(use.totals[limit.figure] <= limit.usable for limit in limits)
    return Fit(limits, fits, False, batch, graph and graph.inputs, not resizer.budget.is_spent)
