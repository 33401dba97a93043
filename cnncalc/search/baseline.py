"""The build that an exploration starts from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.overrides import InputSize, Overrides
from cnncalc.graph import Graph, Source

# Faults in how a model is written, which no input size or value of a variable mends.
_INCURABLE = frozenset(
    (
        *("invalid-yaml", "not-a-spec", "invalid-model", "unsupported-op", "duplicate-key", "duplicate-name"),
        *("unknown-layer", "unknown-key", "missing-key", "ambiguous-layer", "ambiguous-argument"),
    )
)


def errors_of(graph: Graph) -> list[Diagnostic]:
    return [each for each in graph.diagnostics if each.severity == "error"]


class Start(NamedTuple):
    source: Source
    overrides: Overrides  # those that gave `graph`
    graph: Graph
    size_is_open: bool  # whether a stand-in had to be given for an input's size

    @property
    def is_incurable(self) -> bool:
        """Whether every other build would fail as this one did."""
        return any(not self.graph.inputs or each.rule in _INCURABLE for each in errors_of(self.graph))


def starting_point(source: Source, overrides: Overrides, stand_ins: Mapping[str | None, InputSize]) -> Start:
    """The model as it is or, if it leaves its size open, with `stand_ins`."""
    try:
        return Start(source, overrides, source.build(overrides), False)
    except UsageError as refusal:
        filled = overrides._replace(inputs={**stand_ins, **overrides.inputs})
        try:
            graph = source.build(filled)
        except UsageError:
            raise refusal from None
        # Where even the rank is open, a lone size has been taken for a flat vector.
        if not graph.complete and all(len(shape) == 1 for shape in graph.inputs.values()):
            raise
        return Start(source, filled, graph, True)
