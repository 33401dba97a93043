"""Along one axis: the kernels, strides and paddings that take one size to another.

Every size is asked of the layer itself. It moves one way with each setting, so ranges of settings are ruled out by
their ends, and the rest is found by bisection: the time grows with the number of digits, not with the sizes.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.shape import MAX_SIZE
from cnncalc.core.transposed_window import TransposedWindow
from cnncalc.core.window import Window, span_of
from cnncalc.layers import Layer, LayerError

SETTINGS = ("kernel", "stride", "padding", "output_padding")
AnyWindow = Window | TransposedWindow

_MOST_TRIES = 100_000
# Within the bounds a candidate fails only by parity, which repeats, so a run of failures does not end.
_MOST_MISSES = 6


class Grade(NamedTuple):
    """What a solution must be like."""

    lossless: bool = True  # the last window reaches the input's end
    even: bool = True  # the same padding at both ends
    gapless: bool = True  # the stride is no longer than the window
    snug: bool = True  # no window holds only padding


_GRADES = (
    Grade(),
    Grade(lossless=False),
    Grade(lossless=False, even=False),
    Grade(lossless=False, gapless=False),
    Grade(lossless=False, gapless=False, snug=False),
    Grade(lossless=False, even=False, gapless=False, snug=False),
)


def axis_solutions(layer: Layer, unknown: frozenset[str], size: int, target: int, most: int) -> list[AnyWindow]:
    """Those of the best grade that has any, by kernel, then stride, then padding. `layer` is for one axis."""
    for grade in _GRADES:
        if found := list(islice(_Search(layer, unknown, size, target, grade).solutions(), most)):
            return found
    return []


def _first(values: range, holds: Callable[[int], bool]) -> range:
    """From the first value that it holds for, given that it then holds for all."""
    bound = 1
    while bound <= len(values) and not holds(values[bound - 1]):  # most answers lie near the start
        bound *= 2
    return values[bisect_left(values, True, bound // 2, min(bound - 1, len(values)), key=holds) :]


class _Search:
    def __init__(self, layer: Any, unknown: frozenset[str], size: int, target: int, grade: Grade) -> None:
        self.layer, self.unknown, self.shape, self.target, self.grade = layer, unknown, (1, size), target, grade
        self.given = layer.windows(self.shape)[0]
        self.transposed: bool = layer.transposed
        self.tries = 0

    def solutions(self) -> Iterator[AnyWindow]:
        misses = 0
        for kernel in self._kernels():
            misses += 1
            for window in self._with_kernel(kernel):
                misses = 0
                yield window
            if misses > _MOST_MISSES:
                return

    def _kernels(self) -> Iterator[int]:
        if "kernel" not in self.unknown:
            yield self.given.kernel
            return
        padded_pool = self.layer.pads_at_most_half and not isinstance(self.layer.padding, str)
        least = max(2 * self.given.before, 2 * self.given.after, 1) if padded_pool else 1
        waiting = [range(max(2**power, least), min(2 ** (power + 1), MAX_SIZE + 1)) for power in range(31, -1, -1)]
        while waiting:
            kernels = waiting.pop()
            if kernels and next(self._fitting_strides(kernels[0], kernels[-1]), None):
                half = len(kernels) // 2
                waiting += [kernels[half:], kernels[:half]] if half else []
                yield from () if half else kernels

    def _fitting_strides(self, least: int, most: int) -> Iterator[int]:
        """Those for which the target lies between the sizes that kernels from `least` to `most` give."""
        corners = {(least, self._paddings(most)[-1])}
        if self.layer.pads_at_most_half and self.given.dilation == 1:
            # A pool's padding only just makes up for its kernel, so that corner would rule nothing out.
            kernels = range(least, most + 1)
            corners = {(kernel, self._paddings(kernel)[-1]) for kernel in (*kernels[:2], *kernels[-2:])}
        for stride in _first(self._strides(most), lambda stride: self._far_enough(most, stride, 0)):
            if not any(self._near_enough(kernel, stride, padding) for kernel, padding in corners):
                return
            yield stride

    def _with_kernel(self, kernel: int) -> Iterator[AnyWindow]:
        misses = 0
        for stride in self._fitting_strides(kernel, kernel):
            misses += 1
            for window in self._with_stride(kernel, stride):
                misses = 0
                yield window
                if (self.shape[1] if self.transposed else self.target) == 1:
                    return  # a single window takes no step, so other strides are the same solution
            if misses > _MOST_MISSES:
                return

    def _with_stride(self, kernel: int, stride: int) -> Iterator[AnyWindow]:
        for padding in _first(self._paddings(kernel), lambda padding: self._near_enough(kernel, stride, padding)):
            if not self._far_enough(kernel, stride, padding):
                return
            if window := self._with_padding(kernel, stride, padding):
                yield window
                if self.unknown & {"kernel", "stride"}:
                    return  # more padding for the same size would crowd out the other solutions

    def _with_padding(self, kernel: int, stride: int, padding: int) -> AnyWindow | None:
        extras = self._extras(stride)
        later = _first(extras[1:], lambda extra: self._excess(self._window(kernel, stride, padding, extra)) >= 0)
        for extra in (0, *later[:1]):
            if self._builds(self._layer(kernel, stride, padding, extra)):
                return self._window(kernel, stride, padding, extra)
        return None

    def _strides(self, kernel: int) -> range:
        given = self.given
        most = min(span_of(kernel, given.dilation), MAX_SIZE) if self.grade.gapless else MAX_SIZE
        if "stride" not in self.unknown:
            return range(given.stride, min(given.stride, most) + 1)
        extra = getattr(given, "output_padding", 0)
        return range(extra + 1 if extra >= given.dilation else 1, most + 1)

    def _paddings(self, kernel: int) -> range:
        """Of both ends together."""
        if "padding" not in self.unknown:
            return range(1)
        most = min(span_of(kernel, self.given.dilation) - 1, MAX_SIZE) if self.grade.snug else MAX_SIZE
        most = min(most, kernel // 2) if self.layer.pads_at_most_half else most
        return range(0, 2 * most + 1, 2 if self.grade.even else 1)

    def _extras(self, stride: int) -> range:
        return range(max(stride, self.given.dilation) if "output_padding" in self.unknown else 1)

    def _far_enough(self, *settings: int) -> bool:
        """Stays true for a larger kernel or stride, or less padding."""
        return any(self._excess(each) >= 0 and self._covers(each) for each in self._extremes(*settings))

    def _near_enough(self, *settings: int) -> bool:
        """Stays true for a smaller kernel or stride, or more padding."""
        return any(self._excess(each) <= 0 for each in self._extremes(*settings))

    def _extremes(self, *settings: int) -> Iterator[AnyWindow]:
        # Under `valid`, an output padding of 1 can give less than none does.
        extras = self._extras(settings[1])
        return (self._window(*settings, extra) for extra in {*extras[:2], extras[-1]})

    def _excess(self, window: AnyWindow) -> int:
        return window.outputs - self.target if self.transposed else self.target - window.outputs

    def _covers(self, window: AnyWindow) -> bool:
        return self.transposed or not self.grade.lossless or window.reads(self.target - 1)[-1] >= window.size - 1

    def _layer(self, kernel: int, stride: int, padding: int, extra: int) -> Any:
        self.tries += 1
        if self.tries > _MOST_TRIES:
            raise UsageError("there are too many settings to search; give the kernel or the stride")
        values = ((kernel,), (stride,), ((padding // 2, padding - padding // 2),), (extra,))
        return self.layer.replace(
            **{name: each for name, each in zip(SETTINGS, values, strict=True) if name in self.unknown}
        )

    def _window(self, *settings: int) -> AnyWindow:
        window: AnyWindow = self._layer(*settings).windows(self.shape)[0]
        return window

    def _builds(self, layer: Any) -> bool:
        try:
            return bool(layer.output_shape((self.shape,))[1] == self.target)
        except LayerError:
            return False
