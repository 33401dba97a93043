"""Ways to apply filters to every window. Tensors are packed (batch, *spatial, channels).

The general way copies the windows, a block at a time, into the rows of a matrix for BLAS. The others copy nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

import numpy as np

from cnncalc.backend.arrays import Array, Index, blocks, channels_first, channels_last
from cnncalc.backend.sliding import Tracks, slabs, stops, windows
from cnncalc.backend.step import Step

MATRIX_VALUES = 2**22  # the most that a block of windows holds, unless one window is larger
# NumPy's inner loop is mostly overhead below the first of these lengths, and at full speed from the second.
_SHORT_RUN, LONG_RUN = 16, 512


def apply_filters(step: Step, tensor: Array, tracks: Tracks, weight: Array) -> Array:
    """`weight` is (*kernel, a group's channels, filters)."""
    _, *sizes, channels = tensor.shape
    groups, filters = channels // weight.shape[-2], weight.shape[-1]
    result = np.empty((len(tensor), *stops(tracks), filters), np.float32)
    long_runs = channels >= _SHORT_RUN or (channels > 1 and tracks[-1].starts.step == 1)
    if groups == channels == filters and long_runs:
        _convolve_channels(step, tensor, tracks, weight[..., 0, :], result)
        return result
    matrices = weight.reshape(-1, groups, filters // groups).transpose(1, 0, 2)
    if all(track.starts == range(size) == range(track.end) for track, size in zip(tracks, sizes, strict=True)):
        step.matmul(by_group(tensor, groups), matrices, by_group(result, groups))  # the positions are the windows
    elif groups == len(tracks) == 1 and channels >= max(filters, 2 * _SHORT_RUN) and result.shape[1] >= LONG_RUN:
        _convolve_signal(step, tensor, tracks, weight, result)
    else:
        for slab, block, rows in window_rows(tensor, tracks, groups):
            step.matmul(rows, matrices, by_group(result[slab][block], groups))
    return result


def rows_at_once(row_values: int) -> int:
    """Few enough rows to stay in the cache, but enough to repay BLAS for repacking the weights at each call."""
    return max(min(max(2**17 // row_values, 1024), MATRIX_VALUES // row_values), 1)


def by_group(tensor: Array, groups: int) -> Array:
    """A contiguous (..., channels) as (groups, positions, a group's channels)."""
    return tensor.reshape(-1, groups, tensor.shape[-1] // groups).transpose(1, 0, 2)


def _convolve_signal(step: Step, tensor: Array, tracks: Tracks, weight: Array, result: Array) -> None:
    """In one dimension, what each tap reads is a matrix as it lies, so nothing is copied."""
    for index, slab in slabs(tensor, tracks):
        view, out = windows(slab, tracks), result[index]
        step.matmul(view[..., 0], weight[0], out)
        for tap in range(1, len(weight)):
            out += step.matmul(view[..., tap], weight[tap])


def _convolve_channels(step: Step, tensor: Array, tracks: Tracks, weight: Array, result: Array) -> None:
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


def window_rows(tensor: Array, tracks: Tracks, groups: int) -> Iterator[tuple[Index, Index, Array]]:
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
