"""Why a layer's input has the shape that it can't take."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import prod

from cnncalc.core.shape import Layout, format_shape, format_sizes
from cnncalc.core.wording import formulas, listed, positions
from cnncalc.graph import Node
from cnncalc.layers import ConvTranspose, Flatten, PixelUnshuffle
from cnncalc.layers.sliding import Sliding
from cnncalc.linting.fixes.paths import Side, clashing_axes, main_input, path_to, resizing, sides

_STEPS_SHOWN = 5


def root_causes(rule: str, node: Node, nodes: Mapping[str, Node], layout: Layout | None) -> Iterator[str]:
    if rule == "shape-mismatch" and (both := sides(node, nodes)):
        yield from _why_they_differ(node, both)
        return
    path = path_to(node.sources[0], nodes) if node.sources else []
    if rule in ("kernel-too-large", "empty-output") or isinstance(node.layer, PixelUnshuffle):
        if steps := resizing(path):
            yield _trail(steps, "the size goes")
    elif rule in ("wrong-input-size", "not-divisible", "shape-mismatch") and (maker := _channel_maker(path)):
        if isinstance(maker.layer, Flatten):
            volume = format_shape(maker.input_shapes[0], layout)
            yield f"the {maker.shape[0]} values are the {volume} of {maker.sources[0]}, flattened"
        elif rule != "shape-mismatch":
            yield f"the {_channels(maker.shape)} come from {maker.name}"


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
                yield _trail(steps, f"on the way to {side.name}, the size goes")
    if 0 in axes:
        makers = [(side, maker) for side in both if (maker := _channel_maker(side.path))]
        if makers:
            yield listed([f"{maker.name} makes the {_channels(side.shape)}" for side, maker in makers])


def scale_between(first: Side, second: Side) -> bool:
    """Is one a multiple of the other in size, rather than a little larger?"""
    sizes = zip(first.shape[1:], second.shape[1:], strict=True)
    return any(max(pair) >= max(2 * min(pair) - 1, min(pair) + 2) for pair in sizes)


def _roundings(steps: list[Node], axes: list[int]) -> Iterator[str]:
    for number, node in enumerate(steps):
        if not isinstance(node.layer, Sliding) or len(node.shape) <= axes[-1]:
            continue
        windows = {axis: node.layer.windows(node.input_shapes[0])[axis - 1] for axis in axes}
        enlarged_later = any(prod(later.shape[1:]) > prod(node.shape[1:]) for later in steps[number:])
        if dropped := {axis: window.dropped for axis, window in windows.items() if window.dropped}:
            working = formulas(windows[axis] for axis in dropped)
            yield f"{node.name} dropped {positions(dropped, len(node.shape))}: {working}"
        elif enlarged_later:
            odd = [each for each in dict.fromkeys(windows.values()) if each.outputs * each.stride > each.size]
            if odd:
                sums = [f"{each.size}/{each.stride} up to {each.outputs}" for each in odd]
                yield f"{node.name} rounded {listed(sums)}"


def _trail(steps: list[Node], opening: str) -> str:
    shown = steps[-_STEPS_SHOWN:]
    start, last = format_sizes(steps[0].input_shapes[main_input(steps[0])][1:]) or "flat", steps[-1]
    if len(steps) == 1 and isinstance(last.layer, Sliding | ConvTranspose):
        working = formulas(last.layer.windows(last.input_shapes[0]))
        return f"{last.name} turns {start} into {format_sizes(last.shape[1:])}: {working}"
    stations = [f"{format_sizes(node.shape[1:]) or 'flat'} ({node.name})" for node in shown]
    return f"{opening} {' → '.join([start, *['…'] * (len(steps) > len(shown)), *stations])}"


def _channel_maker(path: list[Node]) -> Node | None:
    return next((node for node in reversed(path) if node.shape[0] != node.input_shapes[0][0]), None)


def _channels(shape: tuple[int, ...]) -> str:
    return f"{shape[0]} {'channel' if len(shape) > 1 else 'value'}{'s' * (shape[0] > 1)}"
