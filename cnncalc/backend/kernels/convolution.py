"""Convolutions as matrix products: the windows are copied, a block at a time, into the rows of a matrix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod, sqrt

import numpy as np

from cnncalc.backend.arrays import Array, Index, blocks, channels_first, channels_last, map_blocks, packed
from cnncalc.backend.sliding import Track, each_axis, lay_tracks, slabs, stops, windows
from cnncalc.backend.step import NEAR_ZERO, Kernels, Step
from cnncalc.backend.weights import Fill
from cnncalc.layers import Conv, DepthwiseConv, LocallyConnected, SeparableConv

Sliding = Conv | DepthwiseConv | SeparableConv | LocallyConnected

MATRIX_VALUES = 2**22  # the most that a block of windows holds, unless one window is larger
# NumPy's inner loop is mostly overhead below the first of these lengths, and at full speed from the second.
_SHORT_RUN, LONG_RUN = 16, 512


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
    width = hidden.shape[-1]
    weight = _filters(step, "pointwise", (layer.filters, width, *[1] * (hidden.ndim - 2)), Fill(0, 1 / sqrt(width)))
    result = step.matmul(hidden.reshape(-1, width), weight.reshape(width, -1))
    result = channels_first(result.reshape(*hidden.shape[:-1], -1))
    return add_bias(step, result) if layer.bias else result


def locally_connected(layer: LocallyConnected, step: Step) -> Array:
    tensor, tracks = _prepare(layer, step)
    grid, rank = stops(tracks), len(tracks)
    window = (tensor.shape[-1], *each_axis(layer.kernel, rank))
    order = (*range(1, rank + 1), *range(rank + 2, 2 * rank + 2), rank + 1, 0)
    weight = step.param("weight", (layer.filters, *grid, *window), step.restoring(prod(window)), order)
    matrices = weight.transpose(order).reshape(*grid, -1, layer.filters)
    result = np.empty((len(tensor), *grid, layer.filters), np.float32)
    for slab, block, rows in _window_rows(tensor, tracks, 1):
        out = result[slab][block][..., None, :]
        step.matmul(rows.reshape(*out.shape[:-1], -1), matrices[slab[1:]][block[1:]], out)
    result = channels_first(result)
    if layer.bias:
        result += step.param("bias", result.shape[1:], NEAR_ZERO, (*range(1, rank + 1), 0))
        step.count_flops(result)
    return result


def add_bias(step: Step, result: Array) -> Array:
    """Add a learned offset to each channel of a packed tensor, in place."""
    bias = step.param("bias", result.shape[1:2], NEAR_ZERO)
    return step.count_flops(map_blocks(lambda values, out, shift: np.add(values, shift, out), result, result, bias))


def rows_at_once(row_values: int) -> int:
    """Few enough rows to stay in the cache, but enough to repay BLAS for repacking the weights at each call."""
    return max(min(max(2**17 // row_values, 1024), MATRIX_VALUES // row_values), 1)


def _prepare(layer: Sliding, step: Step) -> tuple[Array, list[Track]]:
    tracks = lay_tracks(step.input.shape[2:], layer.kernel, layer.stride, layer.dilation, layer.padding)
    return channels_last(packed(step.input)), tracks


def _filters(step: Step, name: str, shape: Sequence[int], fill: Fill) -> Array:
    """Weights of PyTorch's `shape`, as (*kernel, channels, filters)."""
    order = (*range(2, len(shape)), 1, 0)
    return step.param(name, shape, fill, order).transpose(order)


def _convolve(layer: Sliding, step: Step, name: str, filters: int, groups: int) -> Array:
    tensor, tracks = _prepare(layer, step)
    channels = tensor.shape[-1]
    window = (channels // groups, *[len(track.taps) for track in tracks])
    weight = _filters(step, name, (filters, *window), step.restoring(prod(window)))
    result = np.empty((len(tensor), *stops(tracks), filters), np.float32)
    if groups == channels == filters and (channels >= _SHORT_RUN or (channels > 1 and tracks[-1].starts.step == 1)):
        _convolve_channels(step, tensor, tracks, weight[..., 0, :], result)
        return channels_first(result)
    matrices = weight.reshape(-1, groups, filters // groups).transpose(1, 0, 2)
    if all(
        track.starts == range(size) == range(track.end) for track, size in zip(tracks, tensor.shape[1:-1], strict=True)
    ):
        step.matmul(by_group(tensor, groups), matrices, by_group(result, groups))  # the positions are the windows
    else:
        for slab, block, rows in _window_rows(tensor, tracks, groups):
            step.matmul(rows, matrices, by_group(result[slab][block], groups))
    return channels_first(result)


def by_group(tensor: Array, groups: int) -> Array:
    """A contiguous (..., channels) as (groups, positions, a group's channels)."""
    return tensor.reshape(-1, groups, tensor.shape[-1] // groups).transpose(1, 0, 2)


def _convolve_channels(step: Step, tensor: Array, tracks: list[Track], weight: Array, result: Array) -> None:
    """With one filter for each channel there is no matrix to multiply by, so the windows are summed where they lie.

    At stride 1, neighbouring positions lie end to end. Several are taken as one with more channels, for a longer loop.
    """
    rank, channels = len(tracks), tensor.shape[-1]
    joined = max(min(LONG_RUN // channels, result.shape[-2]), 1) if tracks[-1].starts.step == 1 else 1
    weight, taps, leading = np.tile(weight, joined), "ijk"[:rank], [slice(None)] * rank
    for index, slab in slabs(tensor, tracks):
        view, out = windows(slab, tracks), result[index]
        whole = out.shape[-2] // joined * joined
        for part in (slice(0, whole), slice(whole, out.shape[-2])):
            if width := min(joined, part.stop - part.start) * channels:
                shape = (*out.shape[:rank], -1, width)
                source = view[(*leading, part)].reshape(*shape, *weight.shape[:-1])
                target = out[(*leading, part)].reshape(shape)
                np.einsum(f"...c{taps},{taps}c->...c", source, weight[..., :width], out=target)
        step.count_macs(out, view.size // out.size)


def _window_rows(tensor: Array, tracks: list[Track], groups: int) -> Iterator[tuple[Index, Index, Array]]:
    """Each block of each slab, with its windows as (groups, positions, taps × a group's channels)."""
    rank, width = len(tracks), tensor.shape[-1] // groups
    kernel = [len(track.taps) for track in tracks]
    row = prod(kernel) * width
    limit = rows_at_once(groups * row)
    scratch = np.empty(min(limit, len(tensor) * prod(stops(tracks))) * groups * row, np.float32)
    # With few channels, the long runs are along the positions of one channel: the matrix is then filled by column.
    run = width * kernel[-1] if groups == tracks[-1].taps.step == 1 else width
    by_column = run < min(_SHORT_RUN, len(tracks[-1].starts))
    position_axes, window_axes = range(rank + 1), (*range(rank + 3, 2 * rank + 3), rank + 2)
    order = (rank + 1, *window_axes, *position_axes) if by_column else (rank + 1, *position_axes, *window_axes)
    for index, slab in slabs(tensor, tracks):
        if by_column:
            slab = channels_last(np.ascontiguousarray(channels_first(slab)))
        view = windows(slab.reshape(*slab.shape[:-1], groups, width), tracks)
        for block in blocks(view.shape[: rank + 1], limit):
            source = view[block].transpose(order)
            flat = scratch[: source.size]
            flat.reshape(source.shape)[...] = source
            rows = flat.reshape(groups, row, -1).swapaxes(1, 2) if by_column else flat.reshape(groups, -1, row)
            yield index, block, rows


KERNELS: Kernels = {
    Conv: conv,
    DepthwiseConv: depthwise_conv,
    SeparableConv: separable_conv,
    LocallyConnected: locally_connected,
}
