"""A stored array counts once, however many nodes use it."""

from collections.abc import Mapping

from cnncalc.core.shape import Shape
from cnncalc.graph import Graph, Node


def with_sharing(graph: Graph, arrays: Mapping[str, Mapping[str, str]]) -> Graph:
    """`arrays` has, for each node, its layer's names for its arrays → the model's."""

    def keyed(node: Node, keys: Mapping[str, str]) -> Node:
        return node._replace(
            arrays={name: each._replace(key=keys.get(name, each.key)) for name, each in node.arrays.items()}
        )

    return graph._replace(nodes=[keyed(node, arrays.get(node.name, {})) for node in graph.nodes])


def stored_arrays(node: Node) -> dict[str, Shape]:
    """Its weights and buffers."""
    return {name: array.shape for name, array in node.arrays.items() if array.role != "fixed"}
