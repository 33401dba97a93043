"""TensorFlow Lite Micro's placing of buffers in its arena: the largest first, each at the lowest free offset.

The runtime compares each buffer with all that it has placed. `_Placed` finds the same offsets from a few sorted lists.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import accumulate
from typing import NamedTuple

ALIGNMENT = 16
_BRANCHES = 8  # blocks of steps in a block of the next level
_SAMPLES = 64

_Ranges = list[int]  # bytes that are taken: start, end, start, end, …, with neighbours merged


class Buffer(NamedTuple):
    name: str
    room: int  # its size, aligned
    first: int  # the steps at which it is alive, both included
    last: int
    offset: int | None = None  # if the file fixes it


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def bytes_in_use(buffers: Sequence[Buffer]) -> list[int]:
    """At each step, and at one after the last."""
    changes = [0] * (max([each.last for each in buffers], default=0) + 2)
    for each in buffers:
        changes[each.first] += each.room
        changes[each.last + 1] -= each.room
    return list(accumulate(changes))


def plan(buffers: Sequence[Buffer]) -> list[int]:
    """The offset of each buffer. Of two that take equal room, the later in the list is placed first."""
    placed, offsets = _Placed(buffers), [0] * len(buffers)
    turns = [(each.offset is not None, each.room, index) for index, each in enumerate(buffers) if each.room]
    for _, _, index in sorted(turns, reverse=True):
        offsets[index] = placed.add(buffers[index])
    return offsets


class _Placed:
    """A buffer meets those that are alive at its first step, and those that start during its life.

    Both kinds are kept by blocks of 1, 8, 64, … steps, so a few lists hold them all. With many alive at once, a search
    would hop between those lists at every buffer. So the whole arena is also kept at some sample steps, with the gaps
    that are too small closed, and a search passes a crowded stretch in one hop.
    """

    def __init__(self, buffers: Sequence[Buffer]) -> None:
        longest = max([each.last + 1 - each.first for each in buffers], default=1)
        lengths = [length for power in range(longest.bit_length()) if (length := _BRANCHES**power) <= longest]
        self._levels = [
            (length, defaultdict[int, _Ranges](list), defaultdict[int, _Ranges](list)) for length in lengths
        ]
        in_use = bytes_in_use(buffers)
        steps, stride = range(len(in_use)), len(in_use) // _SAMPLES + 1
        self._sampled = [max(steps[start : start + stride], key=in_use.__getitem__) for start in steps[::stride]]
        self._samples: list[_Ranges] = [[] for _ in self._sampled]
        self._closed: list[tuple[int, int, int]] = []  # a heap of the gaps' negated sizes, starts and samples

    def add(self, buffer: Buffer) -> int:
        """Those with a fixed offset come first, and the others from large to small."""
        _, room, first, last, offset = buffer
        samples = range(bisect_left(self._sampled, first), bisect_right(self._sampled, last))
        met, joined = self._lists(first, last + 1)
        if offset is None:
            self._open_gaps(room)
            offset = _lowest_free([*sorted(self._samples[samples.start : samples.stop], key=len), *met], room)
            for sample in samples:
                self._take_with_gaps(sample, offset, room)
        else:
            joined += self._samples[samples.start : samples.stop]
        for ranges in joined:
            _take(ranges, offset, offset + room)
        return offset

    def _lists(self, first: int, stop: int) -> tuple[list[_Ranges], list[_Ranges]]:
        """Those that a buffer with this life must keep clear of, and those that it goes into."""
        met, joined, start = [], [], first
        for length, alive, starting in self._levels:
            met.append(alive[first // length])
            joined.append(starting[first // length])
            low, high = -(-start // _BRANCHES), stop // _BRANCHES  # the next level's blocks that lie within it
            ends = (
                (*range(start, low * _BRANCHES), *range(high * _BRANCHES, stop)) if low < high else range(start, stop)
            )
            met += [starting[block] for block in ends]
            joined += [alive[block] for block in ends]
            start, stop = low, high
        return list(filter(None, met)), joined

    def _take_with_gaps(self, sample: int, offset: int, room: int) -> None:
        ranges, start, end = self._samples[sample], offset, offset + room
        at = bisect_right(ranges, start)
        if at and 0 < start - ranges[at - 1] < room:
            start = ranges[at - 1]
            heappush(self._closed, (start - offset, start, sample))
        if at < len(ranges) and 0 < ranges[at] - end < room:
            heappush(self._closed, (end - ranges[at], end, sample))
            end = ranges[at]
        _take(ranges, start, end)

    def _open_gaps(self, room: int) -> None:
        while self._closed and -self._closed[0][0] >= room:
            negated, start, sample = heappop(self._closed)
            at = bisect_left(ranges := self._samples[sample], start)
            ranges[at:at] = start, start - negated


def _lowest_free(taken: list[_Ranges], room: int) -> int:
    offset = 0
    while True:
        for position, ranges in enumerate(taken):
            at = bisect_right(ranges, offset) // 2 * 2  # the first range that ends above the offset
            if at < len(ranges) and ranges[at] < offset + room:
                offset = ranges[at + 1]
                taken.insert(0, taken.pop(position))  # it is likely to be in the way again
                break
        else:
            return offset


def _take(ranges: _Ranges, start: int, end: int) -> None:
    low, high = bisect_left(ranges, start), bisect_right(ranges, end)
    ranges[low:high] = (start, end)[low % 2 : 2 - high % 2]
