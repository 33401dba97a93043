"""Normalisation, by stored statistics or by those of the tensor itself."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cnncalc.layers import BatchNorm, GroupNorm, InstanceNorm, LayerNorm, Lrn
from cnncalc.verification.backend.arrays import (
    CACHE_VALUES,
    Floats,
    blocks,
    channels_last,
    in_parts,
    map_blocks,
    spread,
    widened,
)
from cnncalc.verification.backend.context import NEAR_ONE, NEAR_ZERO, KernelContext, Kernels
from cnncalc.verification.backend.kernels.reduction import Axes, fold, mean, sum_square
from cnncalc.verification.backend.sliding import combine_taps, cut, lay_tracks, windows
from cnncalc.verification.backend.weights import Fill

Normalization = BatchNorm | GroupNorm | InstanceNorm | LayerNorm


def batchnorm(layer: BatchNorm, context: KernelContext) -> Floats:
    if layer.track_running_stats:
        return _by_stored_statistics(layer, context)
    return _by_own_statistics(layer, context, (0, *range(2, context.input.ndim)), (1,))


def instancenorm(layer: InstanceNorm, context: KernelContext) -> Floats:
    if layer.track_running_stats:
        return _by_stored_statistics(layer, context)
    return _by_own_statistics(layer, context, tuple(range(2, context.input.ndim)), (1,))


def layernorm(layer: LayerNorm, context: KernelContext) -> Floats:
    axes = tuple(sorted(axis + 1 for axis in layer.axes))
    return _by_own_statistics(layer, context, axes, axes)


def groupnorm(layer: GroupNorm, context: KernelContext) -> Floats:
    return _by_own_statistics(layer, context, tuple(range(2, context.input.ndim)), (1,), layer.groups)


def _learned(layer: Normalization, context: KernelContext, shape: Sequence[int]) -> tuple[Floats | None, Floats | None]:
    scales, shifts = (layer.affine if own is None else own for own in (layer.scale, layer.center))
    return (
        context.param("weight", shape, NEAR_ONE) if scales else None,
        context.param("bias", shape, NEAR_ZERO) if shifts else None,
    )


def _by_stored_statistics(layer: Normalization, context: KernelContext) -> Floats:
    tensor, out = context.input_and_output()
    channels, magnitude = tensor.shape[1:2], context.magnitude
    weight, bias = _learned(layer, context, channels)
    centre = context.buffer("running_mean", channels, Fill(0.0, 0.1 * magnitude))
    variance = context.buffer("running_var", channels, Fill(magnitude**2, 0.1 * magnitude**2))
    scale = (1 if weight is None else weight) / np.sqrt(variance + layer.eps)
    shift = (0 if bias is None else bias) - centre * scale
    return context.count_flops(map_blocks(context.pool, _scale_and_shift, tensor, out, scale, shift), 2)


def _scale_and_shift(values: Floats, out: Floats, scale: Floats, shift: Floats) -> None:
    np.add(np.multiply(values, scale, out), shift, out)


def _by_own_statistics(
    layer: Normalization, context: KernelContext, axes: Axes, learned_axes: Axes, groups: int = 0
) -> Floats:
    """Normalise over `axes`, and over the channels of each group if there are `groups`."""

    def average(sums: Floats) -> Floats:
        means = sums / np.float32(tensor.size // sums.size)
        if not groups:
            return means
        grouped = means.reshape(len(means), groups, -1)
        return mean(grouped, (2,)).repeat(grouped.shape[2], 2).reshape(means.shape)

    def apply(combine: np.ufunc, source: Floats, values: Floats) -> None:
        in_parts(context.pool, lambda part, *pair: combine(*pair, part), out, source, widened(values, out.shape))

    tensor, out = context.input_and_output()
    apply(np.subtract, tensor, average(fold(np.add, tensor, axes)))
    factor = 1 / np.sqrt(average(sum_square(out, axes)) + layer.eps)
    weight, bias = _learned(layer, context, [out.shape[axis] for axis in learned_axes])
    if weight is not None and learned_axes != axes:  # both are for each channel, so one pass does for both
        apply(np.multiply, out, factor * spread(weight, learned_axes, out.ndim))
    else:
        apply(np.multiply, out, factor)
        if weight is not None:
            apply(np.multiply, out, spread(weight, learned_axes, out.ndim))
    if bias is not None:
        apply(np.add, out, spread(bias, learned_axes, out.ndim))
    return context.count_flops(out, 5 + (weight is not None) + (bias is not None))


def lrn(layer: Lrn, context: KernelContext) -> Floats:
    tensor, out = context.input_and_output()
    channels = tensor.shape[1]
    rows, results = (channels_last(each).reshape(-1, channels, 1) for each in (tensor, out))
    tracks = lay_tracks((channels,), (layer.size,), (1,), (1,), ((layer.size // 2, (layer.size - 1) // 2),))
    padded = [range(tracks[0].starts.start, tracks[0].end)]
    for block in blocks([len(rows)], CACHE_VALUES // len(padded[0])):
        neighbours = windows(cut(np.square(rows[block]), padded, 0.0), tracks)
        divisor = combine_taps(np.add, neighbours)
        divisor *= layer.alpha / layer.size
        divisor += layer.offset
        np.multiply(rows[block], np.power(divisor, -layer.beta, divisor), results[block])
        context.count_flops(divisor, neighbours.shape[-1] + 4)
    return out


KERNELS: Kernels = {
    BatchNorm: batchnorm,
    InstanceNorm: instancenorm,
    LayerNorm: layernorm,
    GroupNorm: groupnorm,
    Lrn: lrn,
}
