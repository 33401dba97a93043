"""Positions of a tensor that no layer reads, because a window stops short of them or steps over them.

Padding is not a position, whether a window adds it or a `pad` layer does. What a `crop` or `slice` leaves out is
meant to go, so it is never reported; nor does it count as read. What they keep is still a position of the
original, so a window on a shifted copy fills the gaps of one on the original.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from math import gcd, lcm
from operator import sub

from cnncalc.core.shape import Shape
from cnncalc.core.window import Window
from cnncalc.graph import Graph, Node
from cnncalc.layers.dependence import SAME_POSITION, Regrouped

_LONGEST_LISTED_PERIOD = 4096
_TRIMMING_FAMILIES = ("resize", "rearrange")


class Unread:
    """What is lost along one axis of one tensor. `dropped`, `skipped` or both are above 0."""

    def __init__(
        self,
        tensor: str,  # the input or node whose positions these are
        axis: int,  # of its shape, so 1 is the first spatial axis
        node: Node,  # the convolution or pool that is responsible
        window: Window,  # of `node` on this axis; its size is after any padding or cropping between `tensor` and `node`
        dropped: int,  # positions after the last window, because the division was not whole
        skipped: int,  # positions between windows, out of every `period`
        period: int,
    ) -> None:
        self.tensor, self.axis, self.node, self.window = tensor, axis, node, window
        self.dropped, self.skipped, self.period = dropped, skipped, period


class _View:
    """A tensor as it is seen through layers that pad or crop it."""

    def __init__(self, tensor: str, offsets: tuple[int, ...], ends: Shape) -> None:
        self.tensor = tensor
        self.offsets = offsets  # where its first position now is on each axis; negative once that is cropped away
        self.ends = ends  # on each axis, the position after the last one that is still there


class _Reader:
    """One way in which one axis of a tensor is read."""

    def __init__(self, node: Node | None, window: Window, offset: int, end: int) -> None:
        self.node = node  # a convolution or pool; None for what takes every position that it is shown
        self.window, self.offset, self.end = window, offset, end
        self.last = min(window.reads(window.outputs - 1)[-1] - offset, end - 1)


def unread_positions(graph: Graph, kept: Collection[str] = ()) -> list[Unread]:
    """Every loss, in execution order.

    The outputs count as fully read, and so do the values `kept` and the inputs of a layer that failed.
    """
    slides = {node.name: windows for node in graph.nodes if (windows := node.sliding_windows)}
    losing = [node for node in graph.nodes if node.name in slides and _loses_positions(slides[node.name])]
    if not losing:
        return []
    views: dict[str, _View] = {}
    for node in graph.nodes:
        may_be_view = node.layer.family in _TRIMMING_FAMILIES or (views and views.keys() & node.sources[:1])
        if may_be_view and node.name not in slides and (view := _passed_on(node, views)):
            views[node.name] = view
    readers: dict[str, list[list[_Reader]]] = {
        _view_of(node.sources[0], node.input_shapes[0], views).tensor: [] for node in losing
    }
    watched = {*readers, *(name for name, view in views.items() if view.tensor in readers)}
    whole = {*kept, *graph.output_names, *(source for node in graph.failed for source in node.sources)}
    uses: list[tuple[str, Shape, Node | None]] = [
        (name, shape, user)
        for user in graph.nodes
        if not watched.isdisjoint(user.sources)
        for name, shape in zip(user.sources, user.input_shapes, strict=False)
        if name in watched
    ]
    for name, shape, user in [*uses, *((name, graph.values[name].shape, None) for name in watched & whole)]:
        if user is None or user.name not in views:
            view = _view_of(name, shape, views)
            sliding = user if user and user.name in slides else None
            reading = slides[sliding.name] if sliding else _windows(user, shape)
            axes = zip(reading, view.offsets[1:], view.ends[1:], strict=True)
            readers[view.tensor].append([_Reader(sliding, *axis) for axis in axes])
    return [loss for tensor, found in readers.items() for loss in _losses(tensor, found)]


@lru_cache(maxsize=4096)
def _loses_positions(windows: tuple[Window, ...]) -> bool:
    return any(each.dropped or _phases(each) < each.stride for each in windows)


def _view_of(name: str, shape: Shape, views: dict[str, _View]) -> _View:
    return views.get(name) or _View(name, (0,) * len(shape), shape)


def _taken(node: Node) -> list[range] | None:
    """On each axis, the input positions that the outputs stand for; None unless each stands for just one."""
    if len(node.sources) != 1:
        return None
    if isinstance(dependence := node.layer.dependence(node.input_shapes, node.shape), Regrouped):
        return None
    if dependence is SAME_POSITION:
        return list(map(range, node.shape))
    taken = [
        range(reads[0], reads[0] + size * each.advance, each.advance)
        for axis, (each, size) in enumerate(zip(dependence, node.shape, strict=True))
        if each and each.advance and each.axis == axis and each.period == 1
        if len((reads := each.reads(0))[:2]) == 1  # the whole may be too long for `len`
    ]
    return taken if len(taken) == len(node.input_shapes[0]) else None


def _passed_on(node: Node, views: dict[str, _View]) -> _View | None:
    """The node's output as a view, if it only shifts or trims its input, or keeps the positions of a view."""
    if not (taken := _taken(node)) or node.shape[0] < node.input_shapes[0][0] or any(each.step != 1 for each in taken):
        return None
    view = _view_of(node.sources[0], node.input_shapes[0], views)
    offsets = tuple(offset - each.start for offset, each in zip(view.offsets, taken, strict=True))
    return _View(view.tensor, offsets, tuple(map(min, view.ends, map(sub, node.shape, offsets))))


def _losses(tensor: str, found: Sequence[Sequence[_Reader]]) -> Iterator[Unread]:
    for axis, readers in enumerate(zip(*found, strict=True), 1):
        for end in {reader.end for reader in readers if reader.node}:  # several, where windows see different crops
            sliding = [reader for reader in readers if reader.node and reader.end == end]
            beside = [reader for reader in readers if -reader.window.before - reader.offset < end] or sliding
            dropped = max(end - 1 - max(-1, *(reader.last for reader in beside)), 0)
            skipped, period = _gaps(beside) if any(reader.window.outputs > 1 for reader in sliding) else (0, 1)
            if dropped or skipped:
                furthest = max(sliding, key=lambda reader: reader.last)
                assert furthest.node
                yield Unread(tensor, axis, furthest.node, furthest.window, dropped, skipped, period)


def _windows(node: Node | None, shape: Shape) -> Sequence[Window]:
    """How a node without windows reads each spatial axis. A slice is a window of 1 with negative padding."""
    taken = (node and _taken(node)) or list(map(range, shape))
    return [
        Window(size, 1, abs(each.step), before=-min(each[0], each[-1]), after=max(each[0], each[-1]) + 1 - size)
        for size, each in zip(shape[1:], taken[1:], strict=True)
    ]


def _phases(window: Window) -> int:
    """How many of every `stride` positions some tap lands on."""
    return min(window.kernel, window.stride // gcd(window.stride, window.dilation))


def _gaps(readers: Sequence[_Reader]) -> tuple[int, int]:
    """How many positions no reader's taps land on, and out of how many."""
    if any(_phases(reader.window) == reader.window.stride for reader in readers):
        return 0, 1
    patterns = {(each.window, each.window.before + each.offset) for each in readers}
    period = lcm(*(window.stride for window, _ in patterns))
    if period > _LONGEST_LISTED_PERIOD:  # exact for one pattern; for several, the least that is skipped
        return max(period - sum(_phases(window) * period // window.stride for window, _ in patterns), 0), period
    read = {
        (start + tap * window.dilation - before) % period
        for window, before in patterns
        for start in range(0, period, window.stride)
        for tap in range(_phases(window))
    }
    return period - len(read), period
