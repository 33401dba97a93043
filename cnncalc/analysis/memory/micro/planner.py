"""TensorFlow Lite Micro's placing of buffers in its arena: the largest first, each at the lowest free offset."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

ALIGNMENT = 16
# Steps form blocks of these lengths, so that a buffer looks at a few blocks and not at every buffer before it.
_BLOCK_LENGTHS = (4096, 512, 64, 8, 1)

_Block = tuple[int, int]  # a length, and which block of that length
_Ranges = list[int]  # bytes that are taken: start, end, start, end, …, with neighbours merged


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
    throughout: defaultdict[_Block, _Ranges] = defaultdict(list)  # taken at every step of the block
    at_times: defaultdict[_Block, _Ranges] = defaultdict(list)  # taken at some; but for a longer block's `throughout`
    offsets = [0] * len(buffers)
    turns = [(each.offset is not None, each.room, index) for index, each in enumerate(buffers) if each.bytes]
    for _, room, index in sorted(turns, reverse=True):
        _, _, first, last, offset = buffers[index]
        covered = list(_blocks(first, last + 1))
        touched = {(length, step // length) for length in _BLOCK_LENGTHS for step in (first, last)}
        if offset is None:
            taken = [*map(at_times.get, covered), *map(throughout.get, touched)]
            offset = _lowest_free([ranges for ranges in taken if ranges], room)
        offsets[index] = offset
        for block in covered:
            _take(throughout[block], offset, offset + room)
        for block in touched.union(covered):
            _take(at_times[block], offset, offset + room)
    return offsets


def _blocks(start: int, stop: int) -> Iterator[_Block]:
    """The fewest that make up a run of steps."""
    while start < stop:
        for length in _BLOCK_LENGTHS:
            if start % length == 0 and start + length <= stop:
                yield length, start // length
                start += length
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
