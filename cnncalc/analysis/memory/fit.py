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
) -> Fit:
    """`use` is of the resizer's graph. `measure` gives the totals of another build, or None to pass it over."""
    own = resizer.graph
    fixed = use.fixed_bytes if all(use.fixed_bytes < limit.usable for limit in limits) else 0

    def fullness(totals: Mapping[str, int]) -> float:
        """It starts from 0 at no size, as the search's first guess assumes."""
        return max([(totals[limit.figure] - fixed) / (limit.usable - fixed) for limit in limits])

    def resized(graph: Graph) -> float | None:
        try:
            totals = use.limited if graph is own else measure(graph)
        except ModelError:
            return None
        return fullness(totals) if totals else None

    def rebatched(graph: Graph) -> float:
        return fullness(use.at_batch(graph.batch) if use.at_batch and graph.batch != own.batch else use.limited)

    batch = largest_batch(own, rebatched, 1) if use.at_batch else None
    graph = largest_input(resizer, resized, 1)
    fits = all(use.limited[limit.figure] <= limit.usable for limit in limits)
    return Fit(limits, fits, False, batch, graph and graph.inputs, not resizer.budget.is_spent)
