"""The build that an exploration starts from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import InputSize, Overrides
from cnncalc.graph import Graph, Source


class Start(NamedTuple):
    source: Source
    overrides: Overrides  # those that gave `graph`
    graph: Graph
    size_is_open: bool  # whether a stand-in had to be given for an input's size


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
