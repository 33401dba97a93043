"""How many activation values are alive at each step, when the nodes run in the listed order."""

from __future__ import annotations

from math import prod

from cnncalc.graph import Graph


def live_values(graph: Graph) -> list[int]:
    """For a batch of one: each step's inputs, its output, and all that later steps or the outputs still need."""
    last_use = {source: step for step, node in enumerate(graph.nodes) for source in node.sources}
    last_use.update(dict.fromkeys(graph.outputs, len(graph.nodes)))
    sizes = {name: prod(shape) for name, shape in graph.inputs.items() if name in last_use}
    alive = sum(sizes.values())
    steps = []
    for step, node in enumerate(graph.nodes):
        size = prod(node.shape)
        freed = sum([sizes.pop(source, 0) for source in node.sources if last_use[source] == step])
        in_place = freed and node.layer.in_place and node.sources[0] not in graph.inputs
        steps.append(alive if in_place else alive + size)
        alive -= freed
        if node.name in last_use:
            sizes[node.name] = size
            alive += size
    return steps
