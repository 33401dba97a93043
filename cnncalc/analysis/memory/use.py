"""What every target of `cnncalc memory` is asked, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.graph import Graph


class Moment(NamedTuple):
    """All that is alive during one step."""

    layer: str
    bytes: int
    phase: str = ""


class Part(NamedTuple):
    """One of the things that the memory is made of."""

    title: str
    bytes: int
    remark: str = ""


class MemoryUse(NamedTuple):
    graph: Graph  # the one that was measured
    totals: Mapping[str, int]
    parts: Sequence[Part]
    steps: Sequence[Moment]
    # `name`, `type` and figures. The table shows those in bytes; it folds `live_bytes` by the largest, others by sums.
    layers: Sequence[Mapping[str, Any]]
    notes: Sequence[str] = ()  # what is counted, and what is left out
    diagnostics: Sequence[Diagnostic] = ()
    details: Mapping[str, Any] = {}  # further keys of the JSON
    lists: Mapping[str, Sequence[Part]] = {}  # further small tables, by their titles
    margins: Mapping[str, int] = {}  # by how much a total that is a prediction may be too low
    fixed_bytes: int = 0  # of the limited total, what grows with neither the batch nor the input; it guides a search
    at_batch: Callable[[int], Mapping[str, int]] | None = None  # the limited totals, for a target that has a batch

    @property
    def peak(self) -> Moment | None:
        return max(self.steps, key=lambda step: step.bytes, default=None)
