"""Edits that might make the two sides of a merge agree, the likeliest first."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from cnncalc.graph import Node
from cnncalc.layers import ConvTranspose, Dense
from cnncalc.layers.pooling import Pool
from cnncalc.linting.fixes.candidates import centred_padding, trimming_to, typed
from cnncalc.linting.fixes.causes import scale_between
from cnncalc.linting.fixes.editing import Change, Draft, Fix
from cnncalc.linting.fixes.paths import Side, clashing_axes, resizing, windows_of


def join_candidates(draft: Draft, merge: Node, both: list[Side]) -> Iterator[Fix]:
    axes = clashing_axes(merge, both[0].shape, both[1].shape)
    # A shortcut comes second, and is more often the one to follow the other.
    turns = [(both[1], both[0]), (both[0], both[1])]
    scaled = scale_between(*both)
    if axes[-1] and not scaled:
        for side, other in turns:
            yield from _keep_the_size(draft, side, other)
    yield from _project_the_shortcut(draft, merge, both, scaled or 0 in axes)
    for side, other in turns:
        yield from _follow(draft, merge, side, other, 0 in axes, scaled)
    for side, other in sorted(turns, key=lambda turn: prod(turn[0].shape[1:]), reverse=not scaled):
        yield from _insert(draft, merge, side, other, axes, scaled)


def _keep_the_size(draft: Draft, side: Side, other: Side) -> Iterator[Fix]:
    """Mends a difference of a few positions where it arose."""
    steps = resizing(side.path)
    off_centre = [
        node
        for node in steps
        if any(each.span >= each.stride and each.outputs != -(-each.size // each.stride) for each in windows_of(node))
    ]
    overlapping = [node for node in off_centre if not _tiles(node)]
    for nodes in [*([node] for node in overlapping[-3:]), *[overlapping] * (len(overlapping) > 1)]:
        changes = [draft.own_setting(node, padding=centred_padding(windows_of(node))) for node in nodes]
        if all(changes) and len(places := {change.item: change for (change,) in changes}) <= 4:
            yield list(places.values())
    for node in [node for node in steps if isinstance(node.layer, Pool)][-2:]:
        if any(each.travel % each.stride for each in windows_of(node)):
            yield from draft.settings(node, ceil_mode=str(not windows_of(node)[0].ceil_mode).lower())
    for node in steps[-1:]:
        if isinstance(node.layer, ConvTranspose):
            yield from draft.settings(node, **trimming_to(node.layer.windows(node.input_shapes[0]), other.shape[1:]))


def _tiles(node: Node) -> bool:
    return all(each.span == each.stride and not each.before for each in windows_of(node))


def _strides(larger: Side, smaller: Side) -> list[int]:
    return [max(round(old / new + 0.25), 1) for old, new in zip(larger.shape[1:], smaller.shape[1:], strict=True)]


def _project_the_shortcut(draft: Draft, merge: Node, both: list[Side], wanted: bool) -> Iterator[Fix]:
    main, shortcut = both
    item = draft.item(merge)
    if not (wanted and item and item.spelling.type == "residual" and item.block is None and not item.bodies[1]):
        return
    choices = [(str(main.shape[0]), typed(_strides(shortcut, main) or [1]))]
    filters, strides = _as_written(draft, merge, main)
    if filters:
        choices.insert(0, (filters[0], strides[0] if strides else "1"))
    for count, stride in dict.fromkeys(choices):
        projection = _projection(draft, main, count, stride)
        yield [Change(item, "the residual", {"shortcut": f"[{projection}]"})]


def _as_written(draft: Draft, merge: Node, side: Side) -> tuple[list[str], list[str]]:
    """The expressions, if any, for a side's last filters and first stride. In a block they hold for every call."""
    makers = [node for node in side.path if hasattr(node.layer, "filters")]
    filters = [text for node in makers[-1:] if (text := draft.written(node, "filters", merge))]
    return filters, [text for node in resizing(side.path) if (text := draft.written(node, "stride", merge))][:1]


def _projection(draft: Draft, like: Side, count: str, stride: str = "1", source: str = "") -> str:
    if len(like.shape) == 1:
        return draft.new_item("dense", f"{source}units: {count}")
    return draft.new_item("conv", f"{source}filters: {count}, kernel: 1" + f", stride: {stride}" * (stride != "1"))


def _follow(draft: Draft, merge: Node, side: Side, other: Side, channels: bool, scaled: bool) -> Iterator[Fix]:
    """Gives one side the other's channels, its stride, or both."""
    filters, strides = _as_written(draft, merge, other)
    makers = [node for node in side.path if hasattr(node.layer, "filters") or isinstance(node.layer, Dense)][-1:]
    sliding = [node for node in side.path if windows_of(node) and len(node.shape) == len(side.shape)]
    shrinks = prod(side.shape[1:]) > prod(other.shape[1:])
    for node in makers if channels else (sliding if shrinks else resizing(sliding))[:2] if scaled else []:
        choices: dict[str, list[str]] = {}
        if channels:
            choices["units" if isinstance(node.layer, Dense) else "filters"] = [*filters, str(other.shape[0])]
        if scaled and node in sliding:
            axes = zip(windows_of(node), _strides(side, other) if shrinks else _strides(other, side), strict=True)
            steps = [each.stride * ratio if shrinks else max(each.stride // ratio, 1) for each, ratio in axes]
            choices["stride"] = [*strides * shrinks, typed(steps)]
        for texts in dict.fromkeys(tuple(each[end] for each in choices.values()) for end in (0, -1)):
            yield from draft.settings(node, **dict(zip(choices, texts, strict=True)))


def _insert(draft: Draft, merge: Node, side: Side, other: Side, axes: list[int], scaled: bool) -> Iterator[Fix]:
    """Puts a layer that makes `side` like `other` before a merge that lists its inputs."""
    item, names = draft.item(merge), draft.listed_sources(merge)
    if not item or not names:
        return
    own, model = names[side.number], names[other.number]
    source = f"from: {own}, " * (own != "previous")
    if axes == [0]:
        inserted = _projection(draft, other, str(other.shape[0]), source=source)
    elif 0 in axes:
        return
    elif prod(side.shape[1:]) > prod(other.shape[1:]):
        inserted = draft.new_item("crop", f"{source}like: {model}")
    else:
        inserted = draft.new_item("upsample" if scaled else "pad", f"{source}like: {model}")
    # `previous` now means the new layer, so what it meant before needs its name.
    scope = merge.name[: merge.name.rfind(".") + 1]
    rewired = [
        "previous" if at == side.number else node.removeprefix(scope).split(".")[0] if name == "previous" else name
        for at, (name, node) in enumerate(zip(names, merge.sources, strict=True))
    ]
    yield [Change(item, merge.name, {"from": f"[{', '.join(rewired)}]"} if rewired != names else {}, inserted)]
