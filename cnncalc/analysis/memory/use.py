"""What every target of `cnncalc memory` is asked, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.quantities import format_bytes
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
    at_batch: Callable[[int], Mapping[str, int]] | None = None  # `limited`, for a target that has a batch
    cautious: Mapping[str, int] = {}  # totals with an allowance for what the model does not show

    @property
    def limited(self) -> Mapping[str, int]:
        """The totals that must be within a limit for the model to fit."""
        return {**self.totals, **self.cautious}

    def doubts_within(self, total: str, limit: int) -> list[Diagnostic]:
        """One, if only the allowance takes it over the limit."""
        if not self.totals[total] <= limit < self.limited[total]:
            return []
        low, high = format_bytes(self.totals[total]), format_bytes(self.limited[total])
        message = f"training takes {low} as calculated, but up to {high} with what this kind of model does not show"
        help = "give the PyTorch module or a spec, or accept the figure with `--ignore uncertain-training`"
        return [Diagnostic("uncertain-training", message, help, self.graph.path, severity="warning")]

    @property
    def peak(self) -> Moment | None:
        return max(self.steps, key=lambda step: step.bytes, default=None)
