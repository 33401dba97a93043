"""Convolutions: their weights, windows and bias."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod, sqrt

import numpy as np

from cnncalc.layers import Conv, DepthwiseConv, LocallyConnected, SeparableConv
from cnncalc.verification.backend.arrays import Floats, Index, channels_first, channels_last, map_blocks, packed
from cnncalc.verification.backend.context import NEAR_ZERO, KernelContext, Kernels
from cnncalc.verification.backend.filtering import apply_filters, for_window_rows
from cnncalc.verification.backend.sliding import Tracks, each_axis, lay_tracks, stops
from cnncalc.verification.backend.weights import Fill

Sliding = Conv | DepthwiseConv | SeparableConv | LocallyConnected


def conv(layer: Conv, context: KernelContext) -> Floats:
    context.kind = layer.kind
    result = _convolve(layer, context, "weight", layer.filters, layer.groups)
    return add_bias(context, result) if layer.bias else result


def depthwise_conv(layer: DepthwiseConv, context: KernelContext) -> Floats:
    channels = context.input.shape[1]
    result = _convolve(layer, context, "weight", channels * layer.multiplier, channels)
    return add_bias(context, result) if layer.bias else result


def separable_conv(layer: SeparableConv, context: KernelContext) -> Floats:
    channels = context.input.shape[1]
    hidden = channels_last(_convolve(layer, context, "depthwise", channels * layer.multiplier, channels))
    ones = (1,) * (hidden.ndim - 2)
    weight = _filters(
        context, "pointwise", (layer.filters, hidden.shape[-1], *ones), Fill(0, 1 / sqrt(hidden.shape[-1]))
    )
    result = channels_first(
        apply_filters(context, hidden, lay_tracks(hidden.shape[1:-1], ones, ones, ones, "valid"), weight, 1)
    )
    return add_bias(context, result) if layer.bias else result


def locally_connected(layer: LocallyConnected, context: KernelContext) -> Floats:
    tensor, tracks = _prepare(layer, context)
    grid, rank = stops(tracks), len(tracks)
    window = (tensor.shape[-1], *each_axis(layer.kernel, rank))
    order = (*range(1, rank + 1), *range(rank + 2, 2 * rank + 2), rank + 1, 0)
    weight = context.param("weight", (layer.filters, *grid, *window), context.restoring(prod(window)), order)
    matrices = weight.transpose(order).reshape(*grid, -1, layer.filters)
    result = np.empty((len(tensor), *grid, layer.filters), np.float32)

    def connect(rows: Floats, slab: Index, block: Index) -> None:
        out = result[slab][block][..., None, :]
        context.matmul(rows.reshape(*out.shape[:-1], -1), matrices[slab[1:]][block[1:]][None], out)

    for_window_rows(context, tensor, tracks, 1, connect)
    result = channels_first(result)
    if layer.bias:
        result += context.param("bias", result.shape[1:], NEAR_ZERO, (*range(1, rank + 1), 0))
        context.count_flops(result)
    return result


def add_bias(context: KernelContext, result: Floats) -> Floats:
    """Add a learned offset to each channel of a packed tensor, in place."""
    bias = context.param("bias", result.shape[1:2], NEAR_ZERO)
    return context.count_flops(
        map_blocks(context.pool, lambda values, out, shift: np.add(values, shift, out), result, result, bias)
    )


def _prepare(layer: Sliding, context: KernelContext) -> tuple[Floats, Tracks]:
    tracks = lay_tracks(context.input.shape[2:], layer.kernel, layer.stride, layer.dilation, layer.padding)
    return channels_last(packed(context.input)), tracks


def _filters(context: KernelContext, name: str, shape: Sequence[int], fill: Fill) -> Floats:
    """Weights of PyTorch's `shape`, as (*kernel, channels, filters)."""
    order = (*range(2, len(shape)), 1, 0)
    return context.param(name, shape, fill, order).transpose(order)


def _convolve(layer: Sliding, context: KernelContext, name: str, filters: int, groups: int) -> Floats:
    tensor, tracks = _prepare(layer, context)
    window = (tensor.shape[-1] // groups, *[len(track.taps) for track in tracks])
    weight = _filters(context, name, (filters, *window), context.restoring(prod(window)))
    return channels_first(apply_filters(context, tensor, tracks, weight, groups))


KERNELS: Kernels = {
    Conv: conv,
    DepthwiseConv: depthwise_conv,
    SeparableConv: separable_conv,
    LocallyConnected: locally_connected,
}
