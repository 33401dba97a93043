"""How much activation memory is alive at each step, when the nodes run in the listed order."""

from collections.abc import Mapping

from cnncalc.graph import Graph


def live_bytes(graph: Graph, sizes: Mapping[str, int]) -> list[int]:
    """Each step's inputs, its outputs, and all that later steps or the model's outputs still need.

    `sizes` has the bytes of every value.
    """
    inputs, last_use = graph.inputs, graph.last_use
    freed = [0] * (len(graph.nodes) + 1)
    for name, step in last_use.items():
        freed[step] += sizes[name]
    alive = sum([sizes[name] for name in inputs if name in last_use])
    steps = []
    for step, node in enumerate(graph.nodes):
        written = kept = 0
        for name, _, _ in node.outputs:
            written += sizes[name]
            kept += sizes[name] if name in last_use else 0
        reusable = node.layer.in_place and last_use[first := node.sources[0]] == step and first not in inputs
        steps.append(alive if reusable and written <= sizes[first] else alive + written)
        alive += kept - freed[step]
    return steps
