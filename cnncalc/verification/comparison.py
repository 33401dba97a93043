"""Calculated and measured figures, side by side."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

from cnncalc.analysis import Analysis
from cnncalc.analysis.resizing import Resizer
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.limits import MAX_RUN_BYTES, MAX_RUN_SECONDS
from cnncalc.core.shape import Shape
from cnncalc.graph import Graph, Node
from cnncalc.verification.backend import ForwardPass, KernelError, Measurement, RandomWeights
from cnncalc.verification.limits import Limits, admitted


class WorkDone(NamedTuple):
    params: int
    buffers: int
    macs: int
    flops: int


class Mismatch(NamedTuple):
    layer: str
    figure: str
    calculated: int | Shape
    measured: int | Shape


class LayerCheck(NamedTuple):
    name: str
    type: str
    calculated: Measurement
    measured: Measurement | None  # None if the pass stopped at or before this layer, or it can't be checked
    checkable: bool = True

    @property
    def ok(self) -> bool:
        """Whether nothing speaks against it."""
        return self.calculated == self.measured or not self.checkable

    @property
    def mismatches(self) -> list[Mismatch]:
        calculated, measured = self.calculated._asdict(), (self.measured or self.calculated)._asdict()
        figures = [figure for figure in calculated if calculated[figure] != measured[figure]]
        return [Mismatch(self.name, figure, calculated[figure], measured[figure]) for figure in figures]


class Outcome(NamedTuple):
    """Of one forward pass."""

    graph: Graph
    seed: int
    layers: list[LayerCheck]
    failure: str | None = None  # why the pass stopped early

    @property
    def ok(self) -> bool:
        return all(layer.ok for layer in self.layers)

    @property
    def mismatches(self) -> list[Mismatch]:
        return [mismatch for layer in self.layers for mismatch in layer.mismatches]

    @property
    def unchecked(self) -> list[str]:
        """The layers that are told their figures, so that there is nothing to measure."""
        return [layer.name for layer in self.layers if not layer.checkable]

    @property
    def calculated(self) -> WorkDone:
        return _total([layer.calculated for layer in self.layers])

    @property
    def measured(self) -> WorkDone:
        return _total([layer.measured for layer in self.layers if layer.measured])


def _total(figures: list[Measurement]) -> WorkDone:
    return WorkDone(*[sum([getattr(each, name) for each in figures]) for name in WorkDone._fields])


def _with_carried(measured: Measurement, graph: Graph, node: Node) -> Measurement:
    """No kernel knows of the arrays that a node only carries, such as quantisation scales; the model lists them."""
    known = node.layer_arrays
    carried = [array for name, array in graph.own_arrays(node).items() if name not in known]
    params, buffers = (sum([array.size for array in carried if array.role == role]) for role in ("param", "buffer"))
    return measured._replace(params=measured.params + params, buffers=measured.buffers + buffers)


def verify_graph(
    graph: Graph,
    seed: int = 0,
    max_memory: int = MAX_RUN_BYTES,
    progress: Callable[[int, int], object] | None = None,
    max_seconds: int = MAX_RUN_SECONDS,
    resizer: Resizer | None = None,
) -> Outcome:
    """Run the graph on random inputs and weights. `progress(done, total)` is called after each layer.

    Raises `ModelError` for a graph that is not complete, and `UsageError` for a run past the limits.
    """
    if not graph.complete:
        raise ModelError(graph.diagnostics)
    measured: dict[str, Measurement] = {}
    failure = None
    with admitted(graph, Limits(max_memory, max_seconds), resizer) as needs:
        work = list(accumulate([need.nanoseconds for need in needs]))
        try:
            # With the nodes first, a graph without any makes no input either.
            for node, done, measurement in zip(
                graph.nodes, work, ForwardPass(graph, RandomWeights(seed)), strict=False
            ):
                if not node.layer.opaque:
                    measured[node.name] = _with_carried(measurement, graph, node)
                if progress:
                    progress(done, work[-1])
        except KernelError as error:
            failure = str(error)
    layers = [
        LayerCheck(
            node.name,
            node.layer.type_name,
            Measurement(node.shape, cost.params, cost.buffers, cost.macs, cost.flops),
            measured.get(node.name),
            not node.layer.opaque,
        )
        for node, cost in zip(graph.nodes, Analysis(graph).costs, strict=True)
    ]
    return Outcome(graph, seed, layers, failure)
