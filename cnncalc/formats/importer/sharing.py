"""A stored array counts once, however many nodes use it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from cnncalc.core.shape import Shape
from cnncalc.graph import Graph, Node


def with_sharing(graph: Graph, arrays: Mapping[str, Mapping[str, str]]) -> Graph:
    """Nodes share all their arrays, or else those in common are tied.

    `arrays` has, for each node, its layer's names for its arrays → the model's.
    """
    keys = [key for named in arrays.values() for key in named.values()]
    if len(set(keys)) == len(keys):
        return graph
    owners: dict[object, str] = {}
    nodes = []
    for node in graph.nodes:
        if named := arrays.get(node.name):
            shapes = stored_arrays(node)
            identity = (type(node.layer), *named.items(), *shapes.items())
            owner = owners.setdefault(identity if shapes.keys() <= named.keys() else node.name, node.name)
            node = node if owner == node.name else node._replace(share=owner)
        nodes.append(node)
    uses = Counter(key for owner in owners.values() for key in arrays[owner].values())
    tied = {owner: {name: key for name, key in arrays[owner].items() if uses[key] > 1} for owner in owners.values()}
    nodes = [node._replace(tied=tied[node.name]) if tied.get(node.name) else node for node in nodes]
    return graph._replace(nodes=nodes)


def stored_arrays(node: Node) -> dict[str, Shape]:
    """Its weights and buffers."""
    return node.layer.weights(node.input_shapes, node.shape) | node.layer.buffers(node.input_shapes, node.shape)
