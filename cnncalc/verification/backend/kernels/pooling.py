"""Pooling, one axis after another: a window of 3×3 then takes 2 + 2 passes, not 8."""

from __future__ import annotations

from functools import partial
from math import inf, prod

import numpy as np

from cnncalc.layers import AdaptiveAvgPool, AdaptiveMaxPool, AvgPool, MaxPool
from cnncalc.verification.backend.arrays import Floats, Index, channels_first, channels_last, packed, spread
from cnncalc.verification.backend.context import KernelContext, Kernels
from cnncalc.verification.backend.sliding import (
    Tracks,
    combine_taps,
    each_axis,
    lay_tracks,
    slab_at,
    slabs,
    stops,
    windows,
)


def maxpool(layer: MaxPool, context: KernelContext) -> Floats:
    result, tracks = _pool(layer, context, layer.dilation, np.maximum, -inf)
    return context.count_flops(result, prod([len(track.taps) for track in tracks]) - 1)


def avgpool(layer: AvgPool, context: KernelContext) -> Floats:
    result, tracks = _pool(layer, context, (1,), np.add, 0.0)
    with_padding = not isinstance(layer.padding, str) if layer.count_include_pad is None else layer.count_include_pad
    divisor = np.ones((), np.float32)
    for axis, track in enumerate(tracks, 2):
        first, end = (track.starts.start, track.end) if with_padding else (0, context.input.shape[axis])
        starts = np.arange(track.starts.start, track.starts.stop, track.starts.step)
        counts = (np.minimum(starts + track.reach, end) - np.maximum(starts, first)).astype(np.float32)
        divisor = divisor * (counts[0] if counts.min() == counts.max() else spread(counts, [axis], result.ndim))
    result /= divisor
    return context.count_flops(result, prod([len(track.taps) for track in tracks]))


def _pool(
    layer: MaxPool | AvgPool, context: KernelContext, dilation: tuple[int, ...], combine: np.ufunc, fill: float
) -> tuple[Floats, Tracks]:
    tensor, stride = channels_last(packed(context.input)), layer.stride or layer.kernel
    tracks = lay_tracks(tensor.shape[1:-1], layer.kernel, stride, dilation, layer.padding, layer.ceil_mode)
    result = np.empty((len(tensor), *stops(tracks), tensor.shape[-1]), np.float32)

    def pool_slab(index: Index) -> None:
        slab = slab_at(index, tensor, tracks, fill)
        for axis, track in enumerate(tracks, 1):
            slab = combine_taps(combine, windows(slab, [track], axis), result[index] if axis == len(tracks) else None)

    context.pool.share(pool_slab, slabs(tensor, tracks))
    return channels_first(result), tracks


def adaptive_pool(averages: bool, layer: AdaptiveAvgPool | AdaptiveMaxPool, context: KernelContext) -> Floats:
    tensor = channels_last(context.input)
    values_read = len(tensor) * tensor.shape[-1]
    for axis, size in shrinking_first(tensor, each_axis(layer.size, tensor.ndim - 2)):
        bounds = np.arange(size + 1) * tensor.shape[axis]
        starts, ends = bounds[:-1] // size, -(-bounds[1:] // size)
        lengths = ends - starts
        values_read *= int(lengths.sum())
        longest = int(lengths.max())
        if size * longest == tensor.shape[axis]:
            gathered = tensor.reshape(*tensor.shape[:axis], size, longest, *tensor.shape[axis + 1 :])
        else:
            # A shorter window reads its last position again, which changes no maximum, and is zeroed for a sum.
            gathered = tensor.take(np.minimum(starts[:, None] + np.arange(longest), ends[:, None] - 1), axis)
            if averages:
                gathered[(*[slice(None)] * axis, lengths < longest, -1)] = 0
        tensor = combine_taps(np.add if averages else np.maximum, np.moveaxis(gathered, axis + 1, -1))
        if averages:
            tensor /= spread(lengths.astype(np.float32), [axis], tensor.ndim)
    context.flops += values_read if averages else values_read - tensor.size
    return channels_first(tensor)


def shrinking_first(tensor: Floats, sizes: tuple[int, ...]) -> list[tuple[int, int]]:
    """The spatial axes of a channels-last tensor with their new sizes.

    In this order each stage is small, and the largest stages work on the outer axes, whose runs are long.
    """
    axes = list(enumerate(sizes, 1))
    growing = [(axis, size) for axis, size in axes if size > tensor.shape[axis]]
    return [each for each in axes if each not in growing] + growing[::-1]


KERNELS: Kernels = {
    MaxPool: maxpool,
    AvgPool: avgpool,
    AdaptiveAvgPool: partial(adaptive_pool, True),
    AdaptiveMaxPool: partial(adaptive_pool, False),
}
