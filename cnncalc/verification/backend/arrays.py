"""Layout in memory, and working in blocks.

Tensors are indexed as (batch, channels, *spatial), but stored with the channels last: a window's values then lie in
long runs, and a convolution's matrix product needs no transposing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod

import numpy as np
from numpy.typing import NDArray

from cnncalc.verification.backend.threads import ThreadPool

Floats = NDArray[np.float32]
Index = tuple[slice, ...]

CACHE_VALUES = 2**16  # a few arrays of this size stay in a core's own cache
# NumPy's inner loop is mostly overhead below the first of these lengths, and at full speed from the second.
SHORT_RUN, LONG_RUN = 16, 512
SHARED_VALUES = 2**20  # fewer are done before a second thread has woken
_UNBUFFERED = 8192  # NumPy copies shorter rows through a buffer
_TO_LAST = [(0, *range(2, rank), 1) for rank in range(65)]
_TO_FIRST = [(0, -1, *range(1, rank - 1)) for rank in range(65)]

# Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Otherwise each tensor's pages would be
# handed back to the system and faulted in again. The block is never touched, so it costs nothing.
np.empty(31 * 2**20, np.uint8)


def channels_last(tensor: Floats) -> Floats:
    return tensor.transpose(_TO_LAST[tensor.ndim])


def channels_first(tensor: Floats) -> Floats:
    return tensor.transpose(_TO_FIRST[tensor.ndim])


def empty(shape: Sequence[int]) -> Floats:
    return channels_first(np.empty((shape[0], *shape[2:], shape[1]), np.float32))


def packed(tensor: Floats) -> Floats:
    """The tensor without gaps and with its channels last in memory; a copy only if need be."""
    return channels_first(np.ascontiguousarray(channels_last(tensor)))


def compact(pool: ThreadPool, part: Floats) -> Floats:
    """A copy of part of a tensor, so that the rest can be freed."""
    return in_parts(pool, np.copyto, empty(part.shape), part)


def along(axis: int, part: slice) -> Index:
    return (*[slice(None)] * axis, part)


def spread(values: Floats, axes: Sequence[int], rank: int) -> Floats:
    """`values`, which vary along these axes of a tensor with `rank` axes, shaped to broadcast against it."""
    sizes = dict(zip(axes, values.shape, strict=False))
    return values.reshape([sizes.get(axis, 1) for axis in range(rank)])


def blocks(shape: Sequence[int], limit: int) -> Iterator[Index]:
    """Cut a grid into even blocks of at most `limit` cells, each of which is one run in row-major order."""
    if prod(shape) <= limit:
        return iter([tuple([slice(0, size) for size in shape])])
    cuts = []
    for size in reversed(shape):
        pieces = -(-size // max(limit, 1))
        cuts.append([slice(piece * size // pieces, (piece + 1) * size // pieces) for piece in range(pieces)])
        limit //= size
    return product(*reversed(cuts))


def in_parts(pool: ThreadPool, function: Callable[..., object], out: Floats, *tensors: Floats) -> Floats:
    """Call `function(out, *tensors)`, or share that out by sample and position; tensors may broadcast against `out`."""
    if pool.free == 1 or out.size < SHARED_VALUES:
        function(out, *tensors)
        return out

    def apply(block: Index) -> None:
        index = (block[0], slice(None), *block[1:])
        function(out[index], *[_part(tensor, index) for tensor in tensors])

    pool.share(apply, blocks((len(out), *out.shape[2:]), -(-out.size // out.shape[1] // pool.free)))
    return out


def _part(tensor: Floats, index: Index) -> Floats:
    return tensor[tuple([part if size > 1 else slice(None) for part, size in zip(index, tensor.shape, strict=True)])]


def widened(values: Floats, shape: Sequence[int]) -> Floats:
    """A value for each channel, repeated along the last axis of a large `shape`: long runs broadcast faster."""
    if values.shape[1] == 1 or values.shape[-1] > 1 or values.size * shape[-1] * 8 > prod(shape):
        return values
    return channels_first(channels_last(values).repeat(shape[-1], -2))


def map_blocks(
    pool: ThreadPool, function: Callable[..., object], tensor: Floats, out: Floats, *per_channel: Floats
) -> Floats:
    """Call `function(values, result, *per_channel)` on blocks of two packed tensors, which may be one.

    A function of several passes then works in the cache, and its temporaries are small. A block's rows hold many
    positions, with the vectors repeated to match, since NumPy is slow to broadcast over a few channels.
    """
    if tensor.size <= 2 * CACHE_VALUES and tensor.shape[1] >= 4 * SHORT_RUN:  # too few to repay the cutting
        function(channels_last(tensor), channels_last(out), *per_channel)
        return out
    values, result = channels_last(tensor).reshape(-1), channels_last(out).reshape(-1)
    width = 1
    if per_channel:
        repeats = -(-min(_UNBUFFERED, values.size) // tensor.shape[1])
        width = repeats * tensor.shape[1]
        per_channel = tuple([vector[None].repeat(repeats, 0).reshape(-1) for vector in per_channel])
    whole, length = values.size // width * width, max(CACHE_VALUES // width, 1) * width
    shape = (-1, width) if per_channel else (-1,)

    def apply(start: int) -> None:
        part = slice(start, min(start + length, whole))
        function(values[part].reshape(shape), result[part].reshape(shape), *per_channel)

    pool.share(apply, range(0, whole, length), whole >= SHARED_VALUES)
    if rest := values.size - whole:
        function(values[whole:], result[whole:], *[vector[:rest] for vector in per_channel])
    return out
