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

Array = NDArray[np.float32]
Index = tuple[slice, ...]

CACHE_VALUES = 2**16  # a few arrays of this size stay in a core's own cache
_UNBUFFERED = 8192  # NumPy copies shorter rows through a buffer

# Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Otherwise each tensor's pages would be
# handed back to the system and faulted in again. The block is never touched, so it costs nothing.
np.empty(31 * 2**20, np.uint8)


def channels_last(tensor: Array) -> Array:
    return tensor.transpose(0, *range(2, tensor.ndim), 1)


def channels_first(tensor: Array) -> Array:
    return tensor.transpose(0, -1, *range(1, tensor.ndim - 1))


def empty(shape: Sequence[int]) -> Array:
    return channels_first(np.empty((shape[0], *shape[2:], shape[1]), np.float32))


def packed(tensor: Array) -> Array:
    """The tensor without gaps and with its channels last in memory; a copy only if need be."""
    return channels_first(np.ascontiguousarray(channels_last(tensor)))


def compact(part: Array) -> Array:
    """A copy of part of a tensor, so that the rest can be freed."""
    return channels_first(channels_last(part).copy())


def along(axis: int, part: slice) -> Index:
    return (*[slice(None)] * axis, part)


def spread(values: Array, axes: Sequence[int], rank: int) -> Array:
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


def map_blocks(function: Callable[..., object], tensor: Array, out: Array, *per_channel: Array) -> Array:
    """Call `function(values, result, *per_channel)` on blocks of two packed tensors, which may be one.

    A function of several passes then works in the cache, and its temporaries are small. A block's rows hold many
    positions, with the vectors repeated to match, since NumPy is slow to broadcast over a few channels.
    """
    values, result = channels_last(tensor).reshape(-1), channels_last(out).reshape(-1)
    width = 1
    if per_channel:
        repeats = -(-min(_UNBUFFERED, values.size) // tensor.shape[1])
        width = repeats * tensor.shape[1]
        per_channel = tuple([vector[None].repeat(repeats, 0).reshape(-1) for vector in per_channel])
    whole, length = values.size // width * width, max(CACHE_VALUES // width, 1) * width
    shape = (-1, width) if per_channel else (-1,)
    for start in range(0, whole, length):
        part = slice(start, min(start + length, whole))
        function(values[part].reshape(shape), result[part].reshape(shape), *per_channel)
    if rest := values.size - whole:
        function(values[whole:], result[whole:], *[vector[:rest] for vector in per_channel])
    return out
