"""Positions of a tensor that no layer reads, because a window stops short of them or steps over them.

Padding is not a position, whether a window adds it or a `pad` layer does. What a `crop` or `slice` leaves out is
meant to go, so it is never reported; nor does it count as read.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import gcd, lcm
from typing import NamedTuple

from cnncalc.graph import Graph, Node
from cnncalc.layers.dependence import SAME_POSITION
from cnncalc.layers.rearrange import Slice
from cnncalc.layers.resize import Crop, Pad
from cnncalc.layers.sliding import Sliding
from cnncalc.shape import Shape
from cnncalc.window import Window

_LONGEST_LISTED_PERIOD = 4096


class Unread(NamedTuple):
    """What is lost along one axis of one tensor. `dropped`, `skipped` or both are above 0."""

    tensor: str  # the input or node whose positions these are
    axis: int  # of its shape, so 1 is the first spatial axis
    node: Node  # the convolution or pool that is responsible
    window: Window  # of `node` on this axis; its size includes any `pad` layers between `tensor` and `node`
    dropped: int  # positions after the last window, because the division was not whole
    skipped: int  # positions between windows, out of every `period`
    period: int


class _View(NamedTuple):
    """A tensor as it is seen through `pad` layers."""

    tensor: str
    shape: Shape
    offsets: tuple[int, ...]  # the padding before each axis


class _Reader(NamedTuple):
    node: Node
    window: Window  # how it reads one axis of its own input
    offset: int

    @property
    def last(self) -> int:
        return self.window.reads(self.window.outputs - 1)[-1] - self.offset


def unread_positions(graph: Graph) -> list[Unread]:
    """Every loss, in execution order.

    In a graph that is not complete, a layer that failed counts as reading all of its inputs. The layers after it
    are unknown, so they read nothing.
    """
    views: dict[str, _View] = {}
    suspects: dict[str, Shape] = {}
    for node in graph.nodes:
        layer = node.layer
        if isinstance(layer, Sliding):
            if getattr(layer, "stride", None) != (1,) and _loses_positions(layer, node.input_shapes[0]):
                view = _view_of(node, views)
                suspects[view.tensor] = view.shape
        elif isinstance(layer, Pad):
            view = _view_of(node, views)
            amounts = zip(view.offsets, layer.amounts(node.input_shapes), strict=True)
            views[node.name] = view._replace(offsets=tuple([offset + before for offset, (before, _) in amounts]))
        elif views and len(node.sources) == 1 and node.sources[0] in views and _keeps_positions(node):
            views[node.name] = views[node.sources[0]]
    if not suspects:
        return []

    consumers: dict[str, list[Node]] = {name: [] for name in suspects}
    for node in graph.nodes:
        for source in node.sources:
            if (tensor := views[source].tensor if source in views else source) in consumers and node.name not in views:
                consumers[tensor].append(node)
    for name in (*graph.outputs, *(source for node in graph.failed for source in node.sources)):
        consumers.pop(views[name].tensor if name in views else name, None)
    return [loss for tensor, nodes in consumers.items() for loss in _losses(tensor, suspects[tensor], nodes, views)]


@lru_cache(maxsize=4096)
def _loses_positions(layer: Sliding, shape: Shape) -> bool:
    return any(each.dropped or _phases(each) < each.stride for each in layer.windows(shape))


def _view_of(node: Node, views: dict[str, _View]) -> _View:
    shape = node.input_shapes[0]
    return views.get(node.sources[0]) or _View(node.sources[0], shape, (0,) * len(shape))


def _keeps_positions(node: Node) -> bool:
    return node.layer.dependence(node.input_shapes, node.shape) is SAME_POSITION


def _losses(tensor: str, shape: Shape, nodes: Sequence[Node], views: dict[str, _View]) -> Iterator[Unread]:
    if not all(isinstance(node.layer, Sliding | Crop | Slice) for node in nodes):
        return
    seen = [(node, _windows(node), _view_of(node, views).offsets) for node in nodes]
    for axis in range(1, len(shape)):
        readers = [_Reader(node, windows[axis - 1], offsets[axis]) for node, windows, offsets in seen]
        sliding = [reader for reader in readers if isinstance(reader.node.layer, Sliding)]
        dropped = max(shape[axis] - 1 - max(reader.last for reader in readers), 0)
        skipped, period = _gaps(readers) if any(reader.window.outputs > 1 for reader in sliding) else (0, 1)
        if dropped or skipped:
            node, window, _ = max(sliding, key=lambda reader: reader.last)
            yield Unread(tensor, axis, node, window, dropped, skipped, period)


def _windows(node: Node) -> Sequence[Window]:
    """How a node reads each spatial axis. A crop or slice is a window of 1 with negative padding."""
    layer, shape = node.layer, node.input_shapes[0]
    if isinstance(layer, Sliding):
        return layer.windows(shape)
    windows = []
    for size, outputs, sampling in zip(shape, node.shape, layer.dependence(node.input_shapes, node.shape), strict=True):
        assert sampling
        first, last = sorted((sampling.reads(0)[0], sampling.reads(outputs - 1)[0]))
        windows.append(Window(size, 1, abs(sampling.advance), before=-first, after=last + 1 - size))
    return windows[1:]


def _phases(window: Window) -> int:
    """How many of every `stride` positions some tap lands on."""
    return min(window.kernel, window.stride // gcd(window.stride, window.dilation))


def _gaps(readers: Sequence[_Reader]) -> tuple[int, int]:
    """How many positions no reader's taps land on, and out of how many."""
    if any(_phases(reader.window) == reader.window.stride for reader in readers):
        return 0, 1
    patterns = {(window, window.before + offset) for _, window, offset in readers}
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
