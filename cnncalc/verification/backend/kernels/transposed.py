"""Transposed convolution: each input position stamps a weighted filter onto a canvas, which is then trimmed."""

from __future__ import annotations

from itertools import product
from math import prod

import numpy as np

from cnncalc.layers import ConvTranspose
from cnncalc.verification.backend.arrays import Floats, blocks, channels_first, channels_last, packed
from cnncalc.verification.backend.context import KernelContext, Kernels
from cnncalc.verification.backend.filtering import by_group, rows_at_once
from cnncalc.verification.backend.kernels.convolution import add_bias
from cnncalc.verification.backend.sliding import Track, each_axis, windows


def conv_transpose(layer: ConvTranspose, context: KernelContext) -> Floats:
    context.kind = layer.kind
    tensor = channels_last(packed(context.input))
    rank, channels, groups = tensor.ndim - 2, tensor.shape[-1], layer.groups
    kernel, stride = each_axis(layer.kernel, rank), each_axis(layer.stride, rank)
    tracks, kept = _lay_out(layer, tensor.shape[1:-1])

    order = (0, *range(2, rank + 2), 1)
    overlap = prod([max(taps / gap, 1) for taps, gap in zip(kernel, stride, strict=True)])
    fill = context.restoring(channels // groups * overlap)
    weight = context.param("weight", (channels, layer.filters // groups, *kernel), fill, order)
    matrices = weight.transpose(order).reshape(groups, channels // groups, -1)

    canvas = np.zeros((len(tensor), *[track.end for track in tracks], groups, layer.filters // groups), np.float32)
    targets = windows(canvas, tracks)[(slice(None), *map(slice, tensor.shape[1:-1]))]
    whole, apart = [slice(None)] * (rank + 3), [_taps_apart(track) for track in tracks]
    for block in blocks(tensor.shape[:-1], rows_at_once(layer.filters * prod(kernel))):
        target = targets[block]
        stamps = context.matmul(by_group(tensor[block], groups), matrices)
        stamps = stamps.reshape(groups, *target.shape[: rank + 1], *kernel, -1)
        stamps = stamps.transpose(*range(1, rank + 2), 0, -1, *range(rank + 2, 2 * rank + 2))
        for taps in product(*apart):
            part = target[(*whole, *taps)]
            part += stamps[(*whole, *taps)]
    result = packed(channels_first(canvas.reshape(*canvas.shape[:-2], -1)[(slice(None), *kept)]))
    return add_bias(context, result) if layer.bias else result


def _lay_out(layer: ConvTranspose, sizes: tuple[int, ...]) -> tuple[list[Track], list[slice]]:
    """For each axis: where the stamps go, and the part of the canvas that is kept."""
    arguments = (layer.kernel, layer.stride, layer.dilation, layer.output_padding)
    axes = zip(sizes, *[each_axis(values, len(sizes)) for values in arguments], strict=True)
    tracks, kept = [], []
    for axis, (size, kernel, stride, dilation, extra) in enumerate(axes):
        starts, taps = range(0, size * stride, stride), range(0, kernel * dilation, dilation)
        stamped = starts[-1] + taps[-1] + 1
        if not isinstance(layer.padding, str):
            before, after = each_axis(layer.padding, len(sizes))[axis]
            stop = stamped + extra - after
        elif layer.padding == "valid":  # as in Keras, the last input too gets a whole stride
            before, stop = 0, stamped + extra if extra else max(stamped, starts.stop)
        else:
            before = max(stamped - starts.stop, 0) // 2 if layer.padding == "same" else 0
            stop = before + starts.stop
        tracks.append(Track(starts, taps, max(stamped, stop)))
        kept.append(slice(before, max(stop, 0)))
    return tracks, kept


def _taps_apart(track: Track) -> list[slice]:
    """Runs of taps that are shorter than the stride: neighbouring stamps don't overlap there, so they add at once."""
    length = len(range(0, track.starts.step, track.taps.step)) if len(track.starts) > 1 else len(track.taps)
    return [slice(first, first + length) for first in range(0, len(track.taps), length)]


KERNELS: Kernels = {ConvTranspose: conv_transpose}
