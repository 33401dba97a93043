"""Normalisation, by stored statistics or by those of the tensor itself."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cnncalc.layers import BatchNorm, GroupNorm, InstanceNorm, LayerNorm, Lrn
from cnncalc.verification.backend.arrays import (
    CACHE_VALUES,
    Array,
    blocks,
    channels_last,
    in_parts,
    map_blocks,
    spread,
    widened,
)
from cnncalc.verification.backend.kernels.reduction import Axes, fold, mean, sum_square
from cnncalc.verification.backend.sliding import combine_taps, cut, lay_tracks, windows
from cnncalc.verification.backend.step import NEAR_ONE, NEAR_ZERO, Kernels, Step
from cnncalc.verification.backend.weights import Fill

Normalization = BatchNorm | GroupNorm | InstanceNorm | LayerNorm


def batchnorm(layer: BatchNorm, step: Step) -> Array:
    if layer.track_running_stats:
        return _by_stored_statistics(layer, step)
    return _by_own_statistics(layer, step, (0, *range(2, step.input.ndim)), (1,))


def instancenorm(layer: InstanceNorm, step: Step) -> Array:
    if layer.track_running_stats:
        return _by_stored_statistics(layer, step)
    return _by_own_statistics(layer, step, tuple(range(2, step.input.ndim)), (1,))


def layernorm(layer: LayerNorm, step: Step) -> Array:
    axes = tuple(sorted(axis + 1 for axis in layer.axes))
    return _by_own_statistics(layer, step, axes, axes)


def groupnorm(layer: GroupNorm, step: Step) -> Array:
    return _by_own_statistics(layer, step, tuple(range(2, step.input.ndim)), (1,), layer.groups)


def _learned(layer: Normalization, step: Step, shape: Sequence[int]) -> tuple[Array | None, Array | None]:
    scales, shifts = (layer.affine if own is None else own for own in (layer.scale, layer.center))
    return (
        step.param("weight", shape, NEAR_ONE) if scales else None,
        step.param("bias", shape, NEAR_ZERO) if shifts else None,
    )


def _by_stored_statistics(layer: Normalization, step: Step) -> Array:
    tensor, out = step.input_and_output()
    channels, level = tensor.shape[1:2], step.level
    weight, bias = _learned(layer, step, channels)
    centre = step.buffer("running_mean", channels, Fill(0.0, 0.1 * level))
    variance = step.buffer("running_var", channels, Fill(level**2, 0.1 * level**2))
    scale = (1 if weight is None else weight) / np.sqrt(variance + layer.eps)
    shift = (0 if bias is None else bias) - centre * scale
    return step.count_flops(map_blocks(step.crew, _scale_and_shift, tensor, out, scale, shift), 2)


def _scale_and_shift(values: Array, out: Array, scale: Array, shift: Array) -> None:
    np.add(np.multiply(values, scale, out), shift, out)


def _by_own_statistics(layer: Normalization, step: Step, axes: Axes, learned_axes: Axes, groups: int = 0) -> Array:
    """Normalise over `axes`, and over the channels of each group if there are `groups`."""

    def average(sums: Array) -> Array:
        means = sums / np.float32(tensor.size // sums.size)
        if not groups:
            return means
        grouped = means.reshape(len(means), groups, -1)
        return mean(grouped, (2,)).repeat(grouped.shape[2], 2).reshape(means.shape)

    def apply(combine: np.ufunc, source: Array, values: Array) -> None:
        in_parts(step.crew, lambda part, *pair: combine(*pair, part), out, source, widened(values, out.shape))

    tensor, out = step.input_and_output()
    apply(np.subtract, tensor, average(fold(np.add, tensor, axes)))
    factor = 1 / np.sqrt(average(sum_square(out, axes)) + layer.eps)
    weight, bias = _learned(layer, step, [out.shape[axis] for axis in learned_axes])
    if weight is not None and learned_axes != axes:  # both are for each channel, so one pass does for both
        apply(np.multiply, out, factor * spread(weight, learned_axes, out.ndim))
    else:
        apply(np.multiply, out, factor)
        if weight is not None:
            apply(np.multiply, out, spread(weight, learned_axes, out.ndim))
    if bias is not None:
        apply(np.add, out, spread(bias, learned_axes, out.ndim))
    return step.count_flops(out, 5 + (weight is not None) + (bias is not None))


def lrn(layer: Lrn, step: Step) -> Array:
    tensor, out = step.input_and_output()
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
        step.count_flops(divisor, neighbours.shape[-1] + 4)
    return out


KERNELS: Kernels = {
    BatchNorm: batchnorm,
    InstanceNorm: instancenorm,
    LayerNorm: layernorm,
    GroupNorm: groupnorm,
    Lrn: lrn,
}
