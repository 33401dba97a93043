"""Why a layer's input has the shape that it can't take."""

from __future__ import annotations

from collections.abc import Iterator
from math import isqrt, prod

from cnncalc.core.shape import format_shape, format_sizes
from cnncalc.core.wording import called, formulas, listed, positions
from cnncalc.graph import Graph, Node
from cnncalc.linting.fixes.paths import Side, channel_maker, clashing_axes, main_input, path_to, resizing, sides

_STEPS_SHOWN = 5


def shrinking(node: Node, graph: Graph) -> Iterator[str]:
    if steps := resizing(_path_before(node, graph)):
        yield _trail(steps, "the size goes")


def channels(node: Node, graph: Graph) -> Iterator[str]:
    if node.layer.size_multiple > 1:
        yield from shrinking(node, graph)
    elif maker := channel_maker(_path_before(node, graph)):
        yield from _flattening(maker, graph) or [f"the {_channels(maker.shape)} come from {called(maker.name)}"]


def disagreement(node: Node, graph: Graph) -> Iterator[str]:
    if both := sides(node, graph):
        yield from _why_they_differ(node, both)
    elif maker := channel_maker(_path_before(node, graph)):
        yield from _flattening(maker, graph)


def missing_flatten(node: Node, graph: Graph) -> str | None:
    """The help for a linear layer that runs along one axis of a volume, but has features for all of one."""
    given, shape = node.layer.given(), node.input_shapes[0] if node.sources else ()
    if not (graph.framework and shape[1:] and "in_features" in given):
        return None
    way = "nn.Flatten()" if node.name.isdecimal() else "torch.flatten(x, 1)"  # a bare Sequential has no `x`
    help = f"flatten the {format_shape(shape, graph.layout)} before it, as with `{way}`"
    if given["in_features"] == prod(shape):
        return help
    area, rest = divmod(given["in_features"], shape[0])
    maker = channel_maker(_path_before(node, graph))
    is_image = len(shape) == 3 and given.get("axis") and maker and maker.layer.family == "convolution"
    is_square = not rest and area > 1 and isqrt(area) ** 2 == area
    return f"{help}, and give it `in_features={prod(shape)}`" if is_image and is_square else None


def _path_before(node: Node, graph: Graph) -> list[Node]:
    return path_to(node.sources[0], graph) if node.sources else []


def _flattening(node: Node, graph: Graph) -> list[str]:
    volume = format_shape(node.input_shapes[0], graph.layout)
    flattens = node.layer.family == "rearrange" and len(node.shape) == 1 < len(node.input_shapes[0])
    return [f"the {node.shape[0]} values are the {volume} of {called(node.sources[0])}, flattened"] * flattens


def _why_they_differ(merge: Node, both: list[Side]) -> Iterator[str]:
    first, second = both
    axes = clashing_axes(merge, first.shape, second.shape)
    if spatial := [axis for axis in axes if axis]:
        gap = max(abs(first.shape[axis] - second.shape[axis]) for axis in spatial)
        for side in both:
            steps = resizing(side.path)
            roundings = [] if scale_between(first, second) else list(_roundings(steps, spatial))
            yield from roundings[:2]
            if steps and (gap > 1 or not roundings):
                yield _trail(steps, f"on the way to {called(side.name)}, the size goes")
    if 0 in axes:
        makers = [(side, maker) for side in both if (maker := channel_maker(side.path))]
        if makers:
            yield listed([f"{called(maker.name)} makes the {_channels(side.shape)}" for side, maker in makers])


def scale_between(first: Side, second: Side) -> bool:
    """Is one a multiple of the other in size, rather than a little larger?"""
    sizes = zip(first.shape[1:], second.shape[1:], strict=True)
    return any(max(pair) >= max(2 * min(pair) - 1, min(pair) + 2) for pair in sizes)


def _roundings(steps: list[Node], axes: list[int]) -> Iterator[str]:
    for number, node in enumerate(steps):
        if len(node.sliding_windows) < axes[-1]:
            continue
        windows = {axis: node.sliding_windows[axis - 1] for axis in axes}
        enlarged_later = any(prod(later.shape[1:]) > prod(node.shape[1:]) for later in steps[number:])
        if dropped := {axis: window.dropped for axis, window in windows.items() if window.dropped}:
            working = formulas(windows[axis] for axis in dropped)
            yield f"{called(node.name)} dropped {positions(dropped, len(node.shape))}: {working}"
        elif enlarged_later:
            odd = [each for each in dict.fromkeys(windows.values()) if each.outputs * each.stride > each.size]
            if odd:
                sums = [f"{each.size}/{each.stride} up to {each.outputs}" for each in odd]
                yield f"{called(node.name)} rounded {listed(sums)}"


def _trail(steps: list[Node], opening: str) -> str:
    shown = steps[-_STEPS_SHOWN:]
    start, last = format_sizes(steps[0].input_shapes[main_input(steps[0])][1:]) or "flat", steps[-1]
    if len(steps) == 1 and (windows := last.windows):
        return f"{called(last.name)} turns {start} into {format_sizes(last.shape[1:])}: {formulas(windows)}"
    stations = [f"{format_sizes(node.shape[1:]) or 'flat'} ({called(node.name)})" for node in shown]
    return f"{opening} {' → '.join([start, *['…'] * (len(steps) > len(shown)), *stations])}"


def _channels(shape: tuple[int, ...]) -> str:
    return f"{shape[0]} {'channel' if len(shape) > 1 else 'value'}{'s' * (shape[0] > 1)}"
