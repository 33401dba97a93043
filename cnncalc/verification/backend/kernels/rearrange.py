"""Layers that only move values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cnncalc import layers
from cnncalc.verification.backend.arrays import Floats, along, channels_first, channels_last, compact
from cnncalc.verification.backend.context import KernelContext, Kernels


def _regroup(tensor: Floats, shape: Sequence[int], layout: str) -> Floats:
    if layout == "channels_first":
        return tensor.reshape(len(tensor), *shape)
    return channels_first(channels_last(tensor).reshape(len(tensor), *shape[1:], shape[0]))


def slice_axis(layer: layers.Slice, context: KernelContext) -> Floats:
    return compact(context.pool, context.input[along(layer.axis + 1, slice(layer.start, layer.stop, layer.step))])


def pixel_shuffle(layer: layers.PixelShuffle, context: KernelContext) -> Floats:
    tensor = channels_last(context.input)
    batch, *sizes, _ = tensor.shape
    rank = len(sizes)
    split = tensor.reshape(batch, *sizes, -1, *[layer.factor] * rank)
    paired = [each for axis in range(1, rank + 1) for each in (axis, axis + rank + 1)]
    moved = split.transpose(0, *paired, rank + 1)
    return channels_first(moved.reshape(batch, *[size * layer.factor for size in sizes], -1))


def pixel_unshuffle(layer: layers.PixelUnshuffle, context: KernelContext) -> Floats:
    tensor = channels_last(context.input)
    batch, *sizes, channels = tensor.shape
    split = tensor.reshape(batch, *[each for size in sizes for each in (size // layer.factor, layer.factor)], channels)
    moved = split.transpose(0, *range(1, split.ndim, 2), *range(2, split.ndim, 2))
    return channels_first(moved.reshape(*moved.shape[: len(sizes) + 1], -1))


def channel_shuffle(layer: layers.ChannelShuffle, context: KernelContext) -> Floats:
    tensor = channels_last(context.input)
    order = np.arange(tensor.shape[-1]).reshape(layer.groups, -1).T.reshape(-1)
    return channels_first(tensor.take(order, -1, mode="wrap"))


KERNELS: Kernels = {
    layers.Flatten: lambda layer, context: _regroup(context.input, [-1], layer.layout),
    layers.Reshape: lambda layer, context: _regroup(context.input, layer.shape, layer.layout),
    layers.Permute: lambda layer, context: context.input.transpose(0, *[axis + 1 for axis in layer.order]),
    layers.Slice: slice_axis,
    layers.PixelShuffle: pixel_shuffle,
    layers.PixelUnshuffle: pixel_unshuffle,
    layers.ChannelShuffle: channel_shuffle,
}
