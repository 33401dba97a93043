"""Edits that might make the two sides of a merge agree, or a reshape and its input, the likeliest first."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from cnncalc.core.shape import Shape
from cnncalc.formats.per_axis import compact
from cnncalc.graph import Graph, Node
from cnncalc.graph.edits import Edit, Given, Insertion, Setting
from cnncalc.linting.fixes.arguments import centred_padding, keeps_pace, setting, trimming_to
from cnncalc.linting.fixes.causes import scale_between
from cnncalc.linting.fixes.paths import (
    Side,
    branches,
    clashing_axes,
    path_to,
    resizing,
    sides,
    transposed_windows_of,
    width_makers,
)


def make_them_agree(node: Node, graph: Graph) -> Iterator[Edit]:
    if shape := node.layer.given().get("shape"):
        yield from _fit_the_reshape(node, shape, graph)
    if not (both := sides(node, graph)):
        return
    main, shortcut = both
    axes, scaled = clashing_axes(node, main.shape, shortcut.shape), scale_between(*both)
    turns = [(shortcut, main), (main, shortcut)]  # a shortcut is more often the one to follow the other
    if axes[-1] and not scaled:
        if len(node.sources) > 2:
            yield from _centred(_overlapping(branches(node, graph)))
        for side, other in turns:
            yield from _keep_the_size(side, other)
    if (scaled or 0 in axes) and not shortcut.path:
        projection = _projection(node, shortcut, main)
        stride = {"stride": compact(_strides(shortcut, main))} if main.shape[1:] else {}
        follows = {"filters": _makers(main, "filters"), "stride": resizing(main.path)} if stride else {}
        yield [projection._replace(arguments={**projection.arguments, **stride}, follows=follows, is_shortcut=True)]
    for side, other in turns:
        yield from _follow(side, other, 0 in axes, scaled)
    for side, other in sorted(turns, key=lambda turn: prod(turn[0].shape[1:]), reverse=not scaled):
        if axes == [0]:
            yield [_projection(node, side, other)]
        elif 0 not in axes:
            type_name = "crop" if prod(side.shape[1:]) > prod(other.shape[1:]) else "upsample" if scaled else "pad"
            yield [Insertion(node, side.number, type_name, like=other.number)]


def _fit_the_reshape(node: Node, shape: Shape, graph: Graph) -> Iterator[Edit]:
    count, (channels, *sizes) = prod(node.input_shapes[0]), shape
    if not sizes:
        yield setting(node, shape=(count,))
    elif -1 not in shape:
        for maker in [each for each in path_to(node.sources[0], graph) if "units" in each.layer.arguments][-1:]:
            yield setting(maker, units=prod(shape))
        side = round((count / channels) ** (1 / len(sizes))) if count < 2**53 else 1
        for other in (count // prod(sizes), *sizes), (channels, *[side] * len(sizes)):
            yield from [setting(node, shape=other)] * (prod(other) == count and bool(graph.framework))


def _keep_the_size(side: Side, other: Side) -> Iterator[Edit]:
    """Mends a difference of a few positions where it arose."""
    steps = resizing(side.path)
    overlapping = _overlapping(steps)
    for nodes in [*([node] for node in overlapping[-3:]), *[overlapping] * (len(overlapping) > 1)]:
        yield from _centred(nodes)
    for node in [node for node in steps if "ceil_mode" in node.layer.arguments][-2:]:
        if any(each.travel % each.stride for each in node.sliding_windows):
            yield setting(node, ceil_mode=not node.sliding_windows[0].ceil_mode)
    for node in steps[-1:]:
        if windows := transposed_windows_of(node):
            yield setting(node, **trimming_to(windows, other.shape[1:]))


def _overlapping(nodes: list[Node]) -> list[Node]:
    """Those whose windows overlap or are padded, and change the size by more than their stride does."""
    return [
        node
        for node in nodes
        if any(each.span >= each.stride and not keeps_pace(each) for each in node.sliding_windows)
        if not all(each.span == each.stride and not each.before for each in node.sliding_windows)
    ]


def _centred(nodes: list[Node]) -> Iterator[Edit]:
    paddings = [centred_padding(node.sliding_windows) for node in nodes]
    if nodes:
        yield [Setting(node, {"padding": padding}) for node, padding in zip(nodes, paddings, strict=True)]
    if any(padding != "same" for padding in paddings):
        yield [Setting(node, {"padding": "same"}) for node in nodes]  # Keras has no numbers


def _strides(larger: Side, smaller: Side) -> list[int]:
    return [max(round(old / new + 0.25), 1) for old, new in zip(larger.shape[1:], smaller.shape[1:], strict=True)]


def _makers(side: Side, argument: str) -> list[Node]:
    """The last layer whose width is set by this argument, if there is one."""
    return [node for node in side.path if node.layer.width_argument == argument][-1:]


def _projection(merge: Node, side: Side, other: Side) -> Insertion:
    if len(other.shape) == 1:
        return Insertion(merge, side.number, "dense", {"units": other.shape[0]})
    return Insertion(merge, side.number, "conv", {"filters": other.shape[0], "kernel": 1})


def _follow(side: Side, other: Side, channels: bool, scaled: bool) -> Iterator[Edit]:
    """Gives one side the other's channels, its stride, or both."""
    sliding = [node for node in side.path if node.sliding_windows and len(node.shape) == len(side.shape)]
    shrinks = prod(side.shape[1:]) > prod(other.shape[1:])
    striding = (sliding if shrinks else resizing(sliding))[:2] if scaled else []
    for node in width_makers(side.path) if channels else striding:
        arguments: dict[str, Given] = {}
        follows = {}
        if channels and (name := node.layer.width_argument):
            arguments[name], follows[name] = other.shape[0], _makers(other, name)
        if scaled and node in sliding:
            axes = zip(node.sliding_windows, _strides(side, other) if shrinks else _strides(other, side), strict=True)
            steps = [each.stride * ratio if shrinks else max(each.stride // ratio, 1) for each, ratio in axes]
            arguments["stride"], follows["stride"] = compact(steps), resizing(other.path) * shrinks
        yield [Setting(node, arguments, follows)]
