"""The memory of one forward pass that keeps nothing for training."""

from functools import partial

from cnncalc.analysis.figures import Analysis
from cnncalc.analysis.memory.use import MemoryUse, Moment, Part
from cnncalc.core.memory_settings import MemorySettings
from cnncalc.graph import Graph

_NOTES = (
    "One forward pass, in the order listed. A tensor lives until its last reader, and activations, batch norms and "
    "reshapes run in place where they can.",
    "It leaves out the runtime itself and its kernels' scratch space. For training, add --for training.",
)


def measure(graph: Graph, settings: MemorySettings) -> MemoryUse:
    analysis = Analysis(graph)
    weights, peak = analysis.totals.weight_bytes, analysis.totals.peak_bytes
    rows = list(zip(graph.nodes, analysis.costs, analysis.live_bytes, strict=True))
    layers = [
        {"name": node.name, "type": node.layer.type_name, "dtype": node.dtype}
        | {"weight_bytes": cost.weight_bytes, "activation_bytes": cost.activation_bytes, "live_bytes": weights + live}
        for node, cost, live in rows
    ]
    totals = {"weight_bytes": weights, "activation_bytes": analysis.totals.activation_bytes, "peak_bytes": peak}
    parts = [Part("weights", weights, "parameters and buffers"), Part("activations", peak, "the most at one time")]
    steps = [Moment(node.name, weights + live) for node, _, live in rows]
    use = MemoryUse(graph, totals | {"total_bytes": weights + peak}, parts, steps, layers, _NOTES, fixed_bytes=weights)
    return use._replace(at_batch=partial(_at_batch, graph))


def _at_batch(graph: Graph, batch: int) -> dict[str, int]:
    totals = Analysis(graph._replace(batch=batch)).totals
    return {"total_bytes": totals.weight_bytes + totals.peak_bytes}
