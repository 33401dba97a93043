"""Edits, and input sizes, that might give a value the shape that is expected of it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product

from cnncalc.core.shape import MAX_SIZE, Shape
from cnncalc.core.window import ceil_div
from cnncalc.formats.per_axis import compact
from cnncalc.graph import Graph, Node
from cnncalc.graph.edits import Edit, Given, Setting
from cnncalc.layers import Layer
from cnncalc.layers.base import LayerError
from cnncalc.linting.fixes.arguments import centred_padding, keeps_pace, trimming_to
from cnncalc.linting.fixes.graph_editor import with_arguments
from cnncalc.linting.fixes.paths import main_input, path_to, transposed_windows_of, width_makers

_SHAPES_KEPT, _EDITS_KEPT, _MOST_TRIED = 24, 3, 20_000
# How unlikely a change is to be what was meant: a forgotten padding, another stride, a size made to fit by force.
_USUAL, _LIKELY, _RARE, _FORCED = 2, 3, 12, 40
_Option = tuple[int, dict[str, Given]]
_Way = tuple[int, list[Setting]]


def reach_the_shape(name: str, target: Shape, graph: Graph, can_set: Callable[[Setting], bool]) -> Iterator[Edit]:
    """Walks the path to the value `name`, and keeps the likeliest ways to each shape that can arrive at each layer."""
    path = path_to(name, graph, by_size=True)
    makers = width_makers(path)
    ways: dict[Shape, list[_Way]] = {_arriving(path[0]): [(0, [])]} if path else {}
    last = next((node for node in reversed(path) if node.shape[1:] != _arriving(node)[1:]), None)
    tried, is_volume = 0, last and 1 < len(target) == len(last.shape)
    for node in path:
        found: dict[Shape, list[_Way]] = {}
        channels = _channels(node, target[0]) if node in makers else {}
        for shape, earlier in ways.items():
            options = _options(node._replace(input_shapes=(shape,)), target if node is last and is_volume else None)
            for cost, arguments in [(0, {}), *(options if tried < _MOST_TRIED else ())]:
                step, tried = [Setting(node, arguments | channels)] * bool(arguments | channels), tried + 1
                result = _output(node, with_arguments(node.layer, arguments | channels), shape)
                if result and all(map(can_set, step)):
                    found.setdefault(result, []).extend((spent + cost, edit + step) for spent, edit in earlier)
        ranked = {shape: sorted(each, key=lambda way: way[0])[:_EDITS_KEPT] for shape, each in found.items()}
        ways = dict(sorted(ranked.items(), key=lambda each: (each[0] != target, each[1][0][0]))[:_SHAPES_KEPT])
    likeliest = [way for way in ways.get(target, ()) if way[1]]
    # Likelier than two errors that cancel out, and the only way where paths join: layers that keep their sizes.
    together = [Setting(node, arguments) for node in graph.nodes if (arguments := _keeping_the_size(node))]
    enlarging = [step for step in together if transposed_windows_of(step.node)]
    natural = [edit for _, edit in likeliest if all(step in together for step in edit)]
    others = [edit for cost, edit in likeliest if edit not in natural and (cost < _RARE or len(edit) <= 2)]
    yield from filter(None, [*natural, enlarging, together, *others])


def _channels(node: Node, count: int) -> dict[str, Given]:
    return {name: count} if node.shape[0] != count and (name := node.layer.width_argument) else {}


def _keeping_the_size(node: Node) -> dict[str, Given]:
    """What it takes for the stride alone to change the size."""
    if transposed := transposed_windows_of(node):
        is_seed = all(each.size == 1 and not each.before for each in transposed)  # a generator's kernel is its size
        return {} if is_seed else trimming_to(transposed, [each.size * each.stride for each in transposed])
    windows = node.sliding_windows
    if any(each.span > each.stride and not keeps_pace(each) for each in windows):
        return {"padding": "same" if isinstance(node.layer.given().get("padding"), str) else centred_padding(windows)}
    return {}


def _options(node: Node, target: Shape | None) -> Iterator[_Option]:
    """`target` is given for the last layer that changes the size, which may be made to reach it outright."""
    if keeping := _keeping_the_size(node):
        yield _USUAL if len(keeping) == 1 else _LIKELY, keeping
    if transposed := transposed_windows_of(node):
        for extra in product(*(range(min(each.stride, 8 // len(transposed))) for each in transposed)):
            if {"output_padding": compact(extra)} != keeping:
                yield _USUAL, {"output_padding": compact(extra)}
        if target:
            yield _FORCED, trimming_to(transposed, target[1:])
    elif target and (windows := node.sliding_windows):
        axes = zip(windows, target[1:], strict=True)
        needed = [ceil_div((size - 1) * each.stride + each.span - each.size, 2) for each, size in axes]
        yield _FORCED, {"padding": compact(max(each, 0) for each in needed)}
    if strides := [each.stride for each in node.windows]:
        yield _LIKELY, {"padding": "same"}
        yield _USUAL, {"padding": "valid" if isinstance(node.layer.given().get("padding"), str) else 0}
        yield _LIKELY, {"padding": "valid"}
        yield _RARE, {"stride": 2 if max(strides) == 1 else 1}
    if "ceil_mode" in node.layer.arguments:
        yield _USUAL, {"ceil_mode": not node.layer.given().get("ceil_mode")}
    if node.layer.enlarges and "scale" in node.layer.given():
        for scale in (2, 3, 4, 8, 16, 32):
            yield _RARE - 1, {"scale": scale}
    elif node.layer.enlarges and node.layer.stated_sizes and target:
        yield _LIKELY, {"size": compact(target[1:])}


def _arriving(node: Node) -> Shape:
    return node.input_shapes[-1 if node.like else main_input(node)]


def _output(node: Node, layer: Layer, shape: Shape) -> Shape | None:
    """Of one layer, if `shape` arrives along the path and whatever else it reads keeps step."""
    if node.like or node.layer.aligns_inputs:
        return shape if shape[0] != _arriving(node)[0] == node.shape[0] else (node.shape[0], *shape[1:])
    if len(node.sources) > 1:
        return node.shape if shape == _arriving(node) else None
    with suppress(LayerError):
        result = layer.output_shape((shape,))
        # Padding as wide as the window gives any size at all, and is never what was meant.
        return result if layer == node.layer or all(each.before < each.span for each in layer.windows(shape)) else None
    return None


def input_sizes(name: str, target: Shape, graph: Graph) -> Iterator[Shape]:
    """Sizes in proportion to the present ones, and then the least."""
    path, actual = path_to(name, graph, by_size=True), graph.values[name].shape
    start = _arriving(path[0]) if path else ()
    if not 1 < len(start) == len(target) == len(actual) or start[1:] == target[1:] or actual[0] != target[0]:
        return  # an output that is to match the input would only follow it

    def size_for(axis: int, size: int) -> int:
        shape: Shape | None = (*start[:axis], size, *start[axis + 1 :])
        for node in path:
            shape = shape and _output(node, node.layer, shape)
        return shape[axis] if shape else 0

    axes = range(1, len(start))
    if not any(start[axis] % actual[axis] for axis in axes):
        yield tuple(start[axis] // actual[axis] * target[axis] for axis in axes)
    yield tuple(bisect_left(range(MAX_SIZE), target[axis], 1, key=partial(size_for, axis)) for axis in axes)
