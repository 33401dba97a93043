"""Follows a volume back towards the input, to find where it got its shape."""

from __future__ import annotations

from typing import NamedTuple

from cnncalc.core.shape import Shape
from cnncalc.core.transposed_window import TransposedWindow
from cnncalc.graph import Graph, Node

_LONGEST_PATH, _MOST_BRANCHES = 500, 16


class Side(NamedTuple):
    """One of two volumes that a merge can't join."""

    number: int  # among the merge's sources
    name: str
    shape: Shape
    path: list[Node]  # the layers since the two parted, in execution order


def transposed_windows_of(node: Node) -> list[TransposedWindow]:
    return [each for each in node.windows if isinstance(each, TransposedWindow)]


def main_input(node: Node) -> int:
    """The source that gives a merge its size, which a gate does not."""
    if len(node.sources) == 1:
        return 0
    sizes = [shape[1:] for shape in node.input_shapes[: len(node.sources)]]
    return sizes.index(node.shape[1:]) if node.shape[1:] in sizes else 0


def path_to(name: str, graph: Graph, by_size: bool = False) -> list[Node]:
    """One way from an input to `name`, in execution order. Any will do, since paths that merged agree in size.

    With `by_size`, a layer that takes its size from another is traced back to that one.
    """
    path: list[Node] = []
    while (node := graph.node(name)) and node.sources and len(path) < _LONGEST_PATH:
        path.append(node)
        name = (by_size and node.like) or node.sources[main_input(node)]
    return path[::-1]


def resizing(path: list[Node]) -> list[Node]:
    return [node for node in path if node.shape[1:] != node.input_shapes[main_input(node)][1:]]


def channel_maker(path: list[Node]) -> Node | None:
    return next((node for node in reversed(path) if node.shape[0] != node.input_shapes[0][0]), None)


def width_makers(path: list[Node]) -> list[Node]:
    """The last layer that has an argument for its channels, if any has."""
    return [node for node in path if node.layer.width_argument][-1:]


def clashing_axes(merge: Node, first: Shape, second: Shape) -> list[int]:
    return [axis for axis, sizes in enumerate(zip(first, second, strict=False)) if merge.layer.clashes(axis, *sizes)]


def branches(merge: Node, graph: Graph) -> list[Node]:
    """The layers on the way to some of its inputs, and not to all."""
    paths = [{node.name: node for node in path_to(source, graph)} for source in merge.sources[:_MOST_BRANCHES]]
    shared = set(paths[0]).intersection(*paths)
    return [*{name: node for path in paths for name, node in path.items() if name not in shared}.values()]


def sides(merge: Node, graph: Graph) -> list[Side]:
    """Two of its inputs that disagree, if it is a merge of volumes with the same axes."""
    shapes = merge.input_shapes
    if not merge.layer.aligns_inputs or len(set(map(len, shapes))) != 1:
        return []
    pair = next(((0, at) for at, shape in enumerate(shapes) if clashing_axes(merge, shapes[0], shape)), ())
    paths = [path_to(merge.sources[at], graph) for at in pair]
    found = []
    for at, path, other in zip(pair, paths, paths[::-1], strict=True):
        shared = {node.name for node in other}
        parted = max((step for step, node in enumerate(path, 1) if node.name in shared), default=0)
        found.append(Side(at, merge.sources[at], merge.input_shapes[at], path[parted:]))
    return found
