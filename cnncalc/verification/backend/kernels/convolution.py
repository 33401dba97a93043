"""Convolutions: their weights, windows and bias."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod, sqrt

import numpy as np

from cnncalc.layers import Conv, DepthwiseConv, LocallyConnected, SeparableConv
from cnncalc.verification.backend.arrays import Array, Index, channels_first, channels_last, map_blocks, packed
from cnncalc.verification.backend.filtering import apply_filters, for_window_rows
from cnncalc.verification.backend.products import PANEL
from cnncalc.verification.backend.sliding import Tracks, each_axis, lay_tracks, stops
from cnncalc.verification.backend.step import NEAR_ZERO, Kernels, Step
from cnncalc.verification.backend.weights import Fill

Sliding = Conv | DepthwiseConv | SeparableConv | LocallyConnected


def conv(layer: Conv, step: Step) -> Array:
    step.kind = layer.kind
    result = _convolve(layer, step, "weight", layer.filters, layer.groups)
    return add_bias(step, result) if layer.bias else result


def depthwise_conv(layer: DepthwiseConv, step: Step) -> Array:
    channels = step.input.shape[1]
    result = _convolve(layer, step, "weight", channels * layer.multiplier, channels)
    return add_bias(step, result) if layer.bias else result


def separable_conv(layer: SeparableConv, step: Step) -> Array:
    channels = step.input.shape[1]
    hidden = channels_last(_convolve(layer, step, "depthwise", channels * layer.multiplier, channels))
    ones = (1,) * (hidden.ndim - 2)
    weight = _filters(step, "pointwise", (layer.filters, hidden.shape[-1], *ones), Fill(0, 1 / sqrt(hidden.shape[-1])))
    result = channels_first(
        apply_filters(step, hidden, lay_tracks(hidden.shape[1:-1], ones, ones, ones, "valid"), weight, 1)
    )
    return add_bias(step, result) if layer.bias else result


def locally_connected(layer: LocallyConnected, step: Step) -> Array:
    tensor, tracks = _prepare(layer, step)
    grid, rank = stops(tracks), len(tracks)
    window = (tensor.shape[-1], *each_axis(layer.kernel, rank))
    order = (*range(1, rank + 1), *range(rank + 2, 2 * rank + 2), rank + 1, 0)
    weight = step.param("weight", (layer.filters, *grid, *window), step.restoring(prod(window)), order)
    matrices = weight.transpose(order).reshape(*grid, -1, layer.filters)
    result = np.empty((len(tensor), *grid, layer.filters), np.float32)

    def connect(rows: Array, slab: Index, block: Index) -> None:
        out = result[slab][block][..., None, :]
        step.matmul(rows.reshape(*out.shape[:-1], -1), matrices[slab[1:]][block[1:]][None], out)

    for_window_rows(step, tensor, tracks, 1, connect)
    result = channels_first(result)
    if layer.bias:
        result += step.param("bias", result.shape[1:], NEAR_ZERO, (*range(1, rank + 1), 0))
        step.count_flops(result)
    return result


def add_bias(step: Step, result: Array) -> Array:
    """Add a learned offset to each channel of a packed tensor, in place."""
    bias = step.param("bias", result.shape[1:2], NEAR_ZERO)
    return step.count_flops(
        map_blocks(step.crew, lambda values, out, shift: np.add(values, shift, out), result, result, bias)
    )


def _prepare(layer: Sliding, step: Step) -> tuple[Array, Tracks]:
    tracks = lay_tracks(step.input.shape[2:], layer.kernel, layer.stride, layer.dilation, layer.padding)
    return channels_last(packed(step.input)), tracks


def _filters(step: Step, name: str, shape: Sequence[int], fill: Fill, groups: int = 1) -> Array:
    """Weights of PyTorch's `shape`, as (panels, *kernel, channels, a panel's filters)."""
    if groups > 1 or shape[0] % PANEL:
        order = (*range(2, len(shape)), 1, 0)
        return step.param(name, shape, fill, order).transpose(order)[None]
    order = (0, *range(3, len(shape) + 1), 2, 1)
    return step.param(name, (shape[0] // PANEL, PANEL, *shape[1:]), fill, order).transpose(order)


def _convolve(layer: Sliding, step: Step, name: str, filters: int, groups: int) -> Array:
    tensor, tracks = _prepare(layer, step)
    window = (tensor.shape[-1] // groups, *[len(track.taps) for track in tracks])
    weight = _filters(step, name, (filters, *window), step.restoring(prod(window)), groups)
    return channels_first(apply_filters(step, tensor, tracks, weight, groups))


KERNELS: Kernels = {
    Conv: conv,
    DepthwiseConv: depthwise_conv,
    SeparableConv: separable_conv,
    LocallyConnected: locally_connected,
}
