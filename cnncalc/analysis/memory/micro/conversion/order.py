"""The order in which the converter lists the layers, on which the arena depends."""

from cnncalc.graph import Graph, Node
from cnncalc.graph.keras_details import KerasDetails

_INPUT, _WEIGHTS = "keras_tensor", "\0"  # Keras 3's name for an input; what marks a layer's weights here


def in_converters_order(graph: Graph, keras: KerasDetails) -> list[Node]:
    """Depth first, with a tensor's readers sorted by name.

    A layer also waits for its weights. Keras 3 passes those in beside the inputs, and names them after the model. So
    they may sort after the inputs, and then arrive one by one, in the order of their own names.
    """
    nodes = graph.nodes
    readers = {node.name: [user.name for value in node.outputs for user in graph.users(value.name)] for node in nodes}
    readers |= {name: [user.name for user in graph.users(name)] for name in graph.inputs}
    waiting = {node.name: len(node.sources) for node in nodes}
    starts = [*(name for name, count in waiting.items() if not count), *graph.inputs]
    if keras.version == 3 and f"{keras.name.lower()}_" > _INPUT:
        weighted = [node.name for node in nodes if node.sources and node.arrays]
        for name in sorted(weighted, key=lambda name: f"{name.lower().replace('.', '_')}_c"):
            readers[_WEIGHTS + name] = [name]
            waiting[name] += 1
            starts.append(_WEIGHTS + name)
    for names in readers.values():
        if names[1:]:
            names.sort(key=lambda name: f"{name.replace('.', '/')}/")
    finished = _post_order(starts, readers)
    ready, ordered = starts[::-1], []
    while ready:
        if node := graph.node(name := ready.pop()):
            ordered.append(node)
        for reader in sorted(readers[name], key=finished.__getitem__):
            waiting[reader] -= 1
            if not waiting[reader]:
                ready.append(reader)
    return ordered


def _post_order(starts: list[str], readers: dict[str, list[str]]) -> dict[str, int]:
    """When a walk that always takes the last name first is done with each."""
    stack, seen, finished = [(name, False) for name in starts], set(), dict[str, int]()
    while stack:
        name, is_leaving = stack.pop()
        if is_leaving:
            finished[name] = len(finished)
        elif name not in seen:
            seen.add(name)
            stack.append((name, True))
            stack += [(reader, False) for reader in readers[name]]
    return finished
