"""Along one axis: the first and last input position that each position of a tensor depends on."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import gcd, lcm
from typing import NamedTuple

from cnncalc.layers.dependence import Sampling

MAX_STEPS = 2**20  # for one axis of one layer
MAX_ADVANCE = 2**128

Span = tuple[int, int] | None  # None: the position reads no input, as between a transposed kernel's strides


class Untraceable(Exception):
    """The positions that a value depends on form no pattern that can be followed."""


class Reach(NamedTuple):
    """After upsampling, spans vary by position. They repeat every `len(spans)` positions, `advance` inputs on."""

    input_axis: int
    spans: tuple[Span, ...] = ((0, 0),)
    advance: int = 1

    @property
    def size(self) -> int:
        return max((abs(span[1] - span[0]) + 1 for span in self.spans if span), default=0)

    @property
    def jump(self) -> int | Fraction:
        whole, rest = divmod(abs(self.advance), len(self.spans))
        return Fraction(abs(self.advance), len(self.spans)) if rest else whole

    def at(self, position: int) -> Span:
        repeats, index = divmod(position, len(self.spans))
        span = self.spans[index]
        return span and (span[0] + repeats * self.advance, span[1] + repeats * self.advance)

    def through(self, sampling: Sampling) -> Reach:
        period = len(self.spans)
        repeats = period // gcd(period, sampling.advance)
        new_period, advance = repeats * sampling.period, repeats * sampling.advance // period * self.advance
        if abs(advance) > MAX_ADVANCE or new_period * len(sampling.reads(0)[:period] or [0]) > MAX_STEPS:
            raise Untraceable
        spans = []
        for position in range(new_period):
            reads = sampling.reads(position)
            # One period from each end of a window holds its extremes.
            spans.append(_cover([self.at(read) for read in {*reads[:period], *reads[-period:]}]))
        return Reach(self.input_axis, tuple(spans), advance)


def joined(reaches: Sequence[Reach], size: int) -> Reach:
    """The reach of a value that reads the same position, on an axis of `size`, of several tensors."""
    if len({reach.input_axis for reach in reaches}) > 1:
        raise Untraceable
    rates = {Fraction(reach.advance, len(reach.spans)) for reach in reaches}
    # Paths with different jumps drift apart and never repeat, so each real position gets an entry.
    period = lcm(*(len(reach.spans) for reach in reaches)) if len(rates) == 1 else size
    if period * len(reaches) > MAX_STEPS:
        raise Untraceable
    spans = tuple(_cover([reach.at(position) for reach in reaches]) for position in range(period))
    return Reach(reaches[0].input_axis, spans, round(max(rates) * period))


def _cover(spans: list[Span]) -> Span:
    present = [span for span in spans if span]
    return (min(present)[0], max([span[1] for span in present])) if present else None
