"""How much activation memory is alive at each step, when the nodes run in the listed order."""

from cnncalc.graph import Graph


def live_bytes(graph: Graph) -> list[int]:
    """Each step's inputs, its outputs, and all that later steps or the model's outputs still need."""
    batch, last_use = graph.batch, graph.last_use
    sizes = {value.name: value.bytes(batch) for value in graph.input_values if value.name in last_use}
    alive = sum(sizes.values())
    steps = []
    for step, node in enumerate(graph.nodes):
        freed = {source: sizes.pop(source) for source in set(node.sources) if last_use[source] == step}
        written = {value.name: value.bytes(batch) for value in node.outputs}
        new = sum(written.values())
        overwrites = (
            node.layer.in_place and node.sources[0] not in graph.inputs and new <= freed.get(node.sources[0], 0)
        )
        steps.append(alive if overwrites else alive + new)
        alive -= sum(freed.values())
        for name, size in written.items():
            if name in last_use:
                sizes[name] = size
                alive += size
    return steps
