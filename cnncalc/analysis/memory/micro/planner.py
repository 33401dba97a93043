"""TensorFlow Lite Micro's placing of buffers in its arena: the largest first, each at the lowest free offset."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

ALIGNMENT = 16
# Steps form blocks of these lengths, so that a buffer looks at a few blocks and not at every buffer before it.
_BLOCK_LENGTHS = (4096, 512, 64, 8, 1)

_Ranges = list[int]  # bytes that are taken: start, end, start, end, …, with neighbours merged


class _Level(NamedTuple):
    """The blocks of one length, by their numbers."""

    length: int
    throughout: dict[int, _Ranges]  # taken at every step of the block
    at_times: dict[int, _Ranges]  # taken at some; but for a longer block's `throughout`


class Buffer(NamedTuple):
    name: str
    bytes: int
    first: int  # the steps at which it is alive, both included
    last: int
    offset: int | None = None  # if the file fixes it

    @property
    def room(self) -> int:
        return aligned(self.bytes)


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def plan(buffers: Sequence[Buffer]) -> list[int]:
    """The offset of each buffer. Of two that take equal room, the later in the list is placed first."""
    in_use = bytes_in_use(buffers)
    fullest = in_use.index(max(in_use))
    longest = max([each.last + 1 - each.first for each in buffers], default=1)
    levels = [_Level(length, {}, {}) for length in _BLOCK_LENGTHS if length <= longest]
    at_fullest: _Ranges = []  # in one list, as nested lives would otherwise hop between many
    offsets = [0] * len(buffers)
    turns = [(each.offset is not None, each.room, index) for index, each in enumerate(buffers) if each.bytes]
    for _, room, index in sorted(turns, reverse=True):
        _, _, first, last, offset = buffers[index]
        read, written = ([at_fullest], [at_fullest]) if first <= fullest <= last else ([], [])
        for (length, throughout, at_times), block in _blocks(levels, first, last + 1):
            read.append(ranges := at_times.setdefault(block, []))
            written += (ranges, throughout.setdefault(block, [])) if length > 1 else (ranges,)
        for length, throughout, at_times in levels[:-1]:
            for block in {first // length, last // length}:
                read.append(throughout.get(block, []))
                written.append(at_times.setdefault(block, []))
        if offset is None:
            offset = _lowest_free([ranges for ranges in read if ranges], room)
        offsets[index] = offset
        for ranges in written:
            _take(ranges, offset, offset + room)
    return offsets


def bytes_in_use(buffers: Sequence[Buffer]) -> list[int]:
    """At each step, and at one after the last."""
    changes = [0] * (max([each.last for each in buffers], default=0) + 2)
    for each in buffers:
        room = each.room
        changes[each.first] += room
        changes[each.last + 1] -= room
    return list(accumulate(changes))


def _blocks(levels: Sequence[_Level], start: int, stop: int) -> Iterator[tuple[_Level, int]]:
    """The fewest that make up a run of steps."""
    while start < stop:
        for level in levels:
            if start % level.length == 0 and start + level.length <= stop:
                yield level, start // level.length
                start += level.length
                break


def _lowest_free(taken: Sequence[_Ranges], room: int) -> int:
    offset, tried = 0, -1
    while offset != tried:
        tried = offset
        for ranges in taken:
            at = bisect_right(ranges, offset) // 2 * 2  # the first range that ends above the offset
            if at < len(ranges) and ranges[at] < offset + room:
                offset = ranges[at + 1]
    return offset


def _take(ranges: _Ranges, start: int, end: int) -> None:
    low, high = bisect_left(ranges, start), bisect_right(ranges, end)
    ranges[low:high] = (start, end)[low % 2 : 2 - high % 2]
