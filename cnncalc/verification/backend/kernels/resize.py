"""Padding, cropping and resampling."""

from __future__ import annotations

from fractions import Fraction
from math import ceil, floor
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cnncalc.layers import Crop, Pad, Upsample
from cnncalc.verification.backend.arrays import Floats, channels_first, channels_last, compact, spread
from cnncalc.verification.backend.context import KernelContext, Kernels
from cnncalc.verification.backend.kernels.pooling import shrinking_first
from cnncalc.verification.backend.sliding import each_axis

_PAD_MODES: dict[str, Literal["constant", "reflect", "edge", "wrap"]] = {
    "zeros": "constant",
    "reflect": "reflect",
    "edge": "edge",
    "circular": "wrap",
}
_CUBIC_SLOPE = -0.75  # PyTorch's choice for Keys's kernel


def _borders(layer: Pad | Crop, context: KernelContext) -> list[tuple[int, int]]:
    """The positions before and after each axis of the input."""
    shape = context.input.shape
    borders = [(0, 0)] * len(shape)
    for axis, size in enumerate(context.like or (), 2):
        half, odd = divmod(abs(size - shape[axis]), 2)
        borders[axis] = half, half + odd
    if layer.amount is not None:
        axes = range(1, len(shape) - 1) if layer.axes is None else layer.axes
        for axis, amount in zip(axes, each_axis(layer.amount, len(axes)), strict=True):
            borders[axis + 1] = amount
    return borders


def pad(layer: Pad, context: KernelContext) -> Floats:
    batch, channels, *spatial = _borders(layer, context)
    return channels_first(np.pad(channels_last(context.input), [batch, *spatial, channels], _PAD_MODES[layer.mode]))


def crop(layer: Crop, context: KernelContext) -> Floats:
    return compact(
        context.pool, context.input[tuple(slice(before, -after or None) for before, after in _borders(layer, context))]
    )


def upsample(layer: Upsample, context: KernelContext) -> Floats:
    tensor = channels_last(context.input)
    old = tensor.shape[1:-1]
    if layer.scale is None:
        sizes = each_axis(layer.size or context.like or (), len(old))
        scales = tuple(Fraction(new, size) for new, size in zip(sizes, old, strict=True))
    else:
        scales = each_axis(layer.scale, len(old))
        sizes = tuple(floor(size * float(scale)) for size, scale in zip(old, scales, strict=True))
    terms = 1
    for axis, size in shrinking_first(tensor, sizes):
        scale = scales[axis - 1].limit_denominator(2**31)
        if layer.mode == "nearest":
            tensor = tensor.take(np.arange(size) * scale.denominator // scale.numerator, axis, mode="clip")
            continue
        if layer.align_corners and not layer.antialias:
            positions = np.linspace(0, tensor.shape[axis] - 1, size)
        else:
            positions = (np.arange(size) + 0.5) / float(scale) - 0.5
        stretch = max(1 / scale, Fraction(1))
        taps = (
            _wide_taps(layer.mode, positions, stretch, tensor.shape[axis])
            if layer.antialias
            else _taps(layer.mode, positions)
        )
        tensor = _blend(tensor, axis, taps)
        terms *= len(taps)
    return context.count_flops(channels_first(tensor), 0 if layer.mode == "nearest" else 2 * terms - 1)


def _taps(mode: str, positions: NDArray[np.float64]) -> list[tuple[NDArray[np.int64], Floats]]:
    """For each neighbour of the positions: its index and its weight."""
    left = np.floor(positions).astype(np.int64)
    past = (positions - left).astype(np.float32)
    if mode == "linear":
        return [(left, 1 - past), (left + 1, past)]
    near = [((_CUBIC_SLOPE + 2) * gap - (_CUBIC_SLOPE + 3)) * gap * gap + 1 for gap in (past, 1 - past)]
    far = [_CUBIC_SLOPE * (((gap - 5) * gap + 8) * gap - 4) for gap in (1 + past, 2 - past)]
    return [(left - 1, far[0]), (left, near[0]), (left + 1, near[1]), (left + 2, far[1])]


def _wide_taps(
    mode: str, positions: NDArray[np.float64], stretch: Fraction, size: int
) -> list[tuple[NDArray[np.int64], Floats]]:
    """As in Pillow: the kernel is stretched, Keys's slope is -1/2, and what falls outside the input is left out."""
    radius = stretch * (1 if mode == "linear" else 2)
    indices = np.floor(positions - float(radius) + 1e-9).astype(np.int64) + np.arange(1, ceil(2 * radius) + 1)[:, None]
    gap = np.abs(indices - positions) / float(stretch)
    cubic = np.where(gap < 1, (1.5 * gap - 2.5) * gap * gap + 1, (((5 - gap) * gap - 8) * gap + 4) / 2 * (gap < 2))
    weights = ((1 - gap).clip(0) if mode == "linear" else cubic) * (indices >= 0) * (indices < size)
    return list(zip(indices, (weights / weights.sum(0)).astype(np.float32), strict=True))


def _blend(tensor: Floats, axis: int, taps: list[tuple[NDArray[np.int64], Floats]]) -> Floats:
    def weighted(indices: NDArray[np.int64], weights: Floats) -> Floats:
        values = tensor.take(indices, axis, mode="clip")
        values *= spread(weights, [axis], tensor.ndim)
        return values

    result = weighted(*taps[0])
    for tap in taps[1:]:
        result += weighted(*tap)
    return result


KERNELS: Kernels = {Pad: pad, Crop: crop, Upsample: upsample}
