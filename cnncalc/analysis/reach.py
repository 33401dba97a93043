"""Along one axis: the first and last input position that each position of a tensor depends on."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, cycle, repeat
from math import gcd, inf, isfinite, lcm
from operator import sub
from typing import NamedTuple

from cnncalc.core.numbers import Number, divide
from cnncalc.layers.dependence import Sampling

MAX_STEPS = 2**20  # for one axis of one layer
MAX_TOTAL_STEPS = 2**24  # for all the layers whose pattern is long
_SHORT = 2**10
MAX_ADVANCE = 2**128

# Input positions. Where nothing is read, as between a transposed kernel's strides, the first is inf and the last -inf.
Edges = tuple[float, ...]


class Untraceable(Exception):
    """The positions that a value depends on form no pattern that can be followed."""


class Effort:
    """Bounds the work on a graph: resampling a long axis by an odd ratio gives a pattern as long as the axis."""

    def __init__(self) -> None:
        self._spent = 0

    def spend(self, steps: int, weight: int = 1) -> None:
        if steps <= _SHORT:
            return
        if steps > MAX_STEPS or self._spent + steps * weight > MAX_TOTAL_STEPS:
            raise Untraceable
        self._spent += steps * weight


class Reach(NamedTuple):
    """After upsampling, the span varies by position. It repeats every `period` positions, `advance` inputs on."""

    input_axis: int  # 0 is the first spatial axis
    firsts: Edges = (0,)
    lasts: Edges = (0,)
    advance: int = 1

    @property
    def period(self) -> int:
        return len(self.firsts)

    @property
    def size(self) -> int:
        widest = max(map(sub, self.lasts, self.firsts))
        return int(widest) + 1 if widest >= 0 else 0

    @property
    def jump(self) -> Number:
        return divide(abs(self.advance), self.period) if self.firsts[1:] else abs(self.advance)

    def extent(self) -> tuple[Number, Number]:
        """The furthest that any position i reads before and after i × jump."""
        period, pace = self.period, abs(self.advance)
        before = max(map(sub, count(0, pace), [period * x for x in self.firsts]))
        after = max(map(sub, [period * x for x in self.lasts], count(0, pace)))
        return (divide(int(before), period), divide(int(after), period)) if isfinite(after) else (0, 0)

    def run(self, edges: Edges, start: int, step: int, length: int) -> list[float]:
        """`edges` at `length` positions, `step` apart."""
        period, advance = len(edges), self.advance
        positions = range(start, start + step * length, step) if step else [start] * length
        return [edges[position % period] + position // period * advance for position in positions]

    def through(self, sampling: Sampling, effort: Effort) -> "Reach":
        period = len(self.firsts)
        if period == sampling.period == 1 and 0 < self.advance <= MAX_ADVANCE and (reads := sampling.reads(0)):
            # The usual case, where every position has the same span.
            first, last = self.firsts[0] + reads[0] * self.advance, self.lasts[0] + reads[-1] * self.advance
            return Reach(self.input_axis, (first,), (last,), self.advance * sampling.advance)
        if sampling.keeps_positions:
            return self
        repeats = period // gcd(period, sampling.advance)
        advance = repeats * sampling.advance // period * self.advance
        # The extremes of a window lie within one period of its ends, and at the very ends if positions are in order.
        ends = 1 if period == 1 or (self._rises(self.firsts) and self._rises(self.lasts)) else period
        if abs(advance) > MAX_ADVANCE:
            raise Untraceable
        effort.spend(repeats * sampling.period * max(len(sampling.reads(0)[:ends]), 1))
        firsts, lasts, lengths = [], [], []
        for reads, length in _runs(sampling, effort):
            reads = reads[:: 1 if self.advance >= 0 else -1]
            lows = [self.run(self.firsts, read, sampling.advance, repeats) for read in reads[:ends]]
            highs = [self.run(self.lasts, read, sampling.advance, repeats) for read in reads[-ends:]]
            firsts.append(_each(min, lows or [[inf] * repeats]))
            lasts.append(_each(max, highs or [[-inf] * repeats]))
            lengths.append(length)
        return Reach(self.input_axis, _interleaved(firsts, lengths), _interleaved(lasts, lengths), advance)

    def _rises(self, edges: Edges) -> bool:
        wrapped = [*edges, edges[0] + self.advance]
        return wrapped == sorted(wrapped)


def _runs(sampling: Sampling, effort: Effort) -> Iterator[tuple[range, int]]:
    """What the outputs of one period read, with the number of them in a row that read it."""
    from bisect import bisect

    has_long_runs = sampling.ordered and sampling.period > 16 * sampling.advance
    effort.spend(sampling.advance if has_long_runs else sampling.period, weight=8)  # each is a turn of a loop
    start, outputs = 0, range(sampling.period)
    while start < sampling.period:
        reads = sampling.reads(start)
        end = bisect(outputs, False, start, key=lambda at: sampling.reads(at) != reads) if has_long_runs else start + 1
        yield reads, end - start
        start = end


def _interleaved(runs: list[list[float]], lengths: list[int]) -> Edges:
    """Each run has an edge for each repeat of the period."""
    edges = chain.from_iterable(zip(*runs, strict=True)) if runs[1:] else runs[0]
    return tuple(edges if max(lengths) == 1 else chain.from_iterable(map(repeat, edges, cycle(lengths))))


def joined(reaches: Sequence[Reach], size: int, effort: Effort) -> Reach:
    """The reach of a value that reads the same position, on an axis of `size`, of several tensors."""
    first = reaches[0]
    input_axes, all_firsts, all_lasts, advances = zip(*reaches, strict=True)
    if len(set(input_axes)) > 1:
        raise Untraceable
    if len(set(advances)) == max(map(len, all_firsts)) == 1:  # the usual case again
        return Reach(first.input_axis, min(all_firsts), max(all_lasts), first.advance)
    if all(reach.advance * first.period == first.advance * reach.period for reach in reaches):
        period = lcm(*[reach.period for reach in reaches])
    else:  # paths with different jumps drift apart and never repeat, so each real position gets an entry
        period = size
    effort.spend(period * len(reaches))
    firsts = _each(min, [reach.run(reach.firsts, 0, 1, period) for reach in reaches])
    lasts = _each(max, [reach.run(reach.lasts, 0, 1, period) for reach in reaches])
    advance = max([reach.advance * period // reach.period for reach in reaches])
    return Reach(first.input_axis, tuple(firsts), tuple(lasts), advance)


def _each(extreme: Callable[..., float], runs: list[list[float]]) -> list[float]:
    return runs[0] if len(runs) == 1 else list(map(extreme, *runs))
