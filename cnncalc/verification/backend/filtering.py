"""Ways to apply filters to every window. Tensors are packed (batch, *spatial, channels).

The general way copies the windows, a block at a time, into the rows of a matrix for BLAS. The others copy nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod

import numpy as np

from cnncalc.verification.backend.arrays import (
    LONG_RUN,
    SHARED_VALUES,
    SHORT_RUN,
    Floats,
    Index,
    blocks,
    channels_first,
    channels_last,
)
from cnncalc.verification.backend.context import KernelContext
from cnncalc.verification.backend.products import SHARED_MACS
from cnncalc.verification.backend.sliding import Tracks, slab_at, slabs, stops, windows
from cnncalc.verification.backend.threads import spreads_evenly

MATRIX_VALUES = 2**21  # the most that a block of windows holds, unless one window is larger


def apply_filters(context: KernelContext, tensor: Floats, tracks: Tracks, weight: Floats, groups: int) -> Floats:
    """`weight` is (*kernel, a group's channels, filters)."""
    _, *sizes, channels = tensor.shape
    filters = weight.shape[-1]
    result = np.empty((len(tensor), *stops(tracks), filters), np.float32)
    long_runs = channels >= SHORT_RUN or (channels > 1 and tracks[-1].starts.step == 1)
    if groups == channels == filters and long_runs:
        _convolve_channels(context, tensor, tracks, weight[..., 0, :], result)
        return result
    matrices = by_group(weight, groups)
    worth_it = result.size * matrices.shape[1] >= SHARED_MACS or max(tensor.size, result.size) >= SHARED_VALUES

    def filter_rows(rows: Floats, slab: Index, block: Index) -> None:
        context.matmul(rows, matrices, by_group(result[slab][block], groups))

    if all(track.starts == range(size) == range(track.end) for track, size in zip(tracks, sizes, strict=True)):
        rows, out = by_group(tensor, groups), by_group(result, groups)  # the positions are the windows
        parts = blocks(rows.shape[1:2], rows_at_once(max(channels, filters)))
        context.pool.share(lambda part: context.matmul(rows[:, part[0]], matrices, out[:, part[0]]), parts, worth_it)
    elif groups == len(tracks) == 1 and channels >= max(filters, 2 * SHORT_RUN) and result.shape[1] >= LONG_RUN:
        _convolve_signal(context, tensor, tracks, weight, result)
    else:
        for_window_rows(context, tensor, tracks, groups, filter_rows, worth_it)
    return result


def rows_at_once(row_values: int) -> int:
    """Few enough rows to stay in the cache, but enough to repay fetching the weights for each block."""
    return max(min(max(240_000 // row_values, 400), MATRIX_VALUES // row_values), 1)


def by_group(tensor: Floats, groups: int) -> Floats:
    """A contiguous (..., channels) as (groups, positions, a group's channels)."""
    return tensor.reshape(-1, groups, tensor.shape[-1] // groups).transpose(1, 0, 2)


def _convolve_signal(context: KernelContext, tensor: Floats, tracks: Tracks, weight: Floats, result: Floats) -> None:
    """In one dimension, what each tap reads is a matrix as it lies, so nothing is copied."""

    def convolve_slab(index: Index) -> None:
        view, out = windows(slab_at(index, tensor, tracks), tracks), result[index]
        context.matmul(view[..., 0], weight[None, 0], out)
        partial = np.empty_like(out)
        for tap in range(1, len(weight)):
            out += context.matmul(view[..., tap], weight[None, tap], partial)

    context.pool.share(convolve_slab, slabs(tensor, tracks))


def _convolve_channels(context: KernelContext, tensor: Floats, tracks: Tracks, weight: Floats, result: Floats) -> None:
    """With one filter for each channel there is no matrix to multiply by, so the windows are summed where they lie.

    At stride 1, neighbouring positions lie end to end. Several are taken as one with more channels, for a longer loop.
    """
    rank, channels = len(tracks), tensor.shape[-1]
    joined = max(min(LONG_RUN // channels, result.shape[-2]), 1) if tracks[-1].starts.step == 1 else 1
    weight, taps, leading = np.tile(weight, joined), "ijk"[:rank], [slice(None)] * rank

    def convolve_slab(index: Index) -> None:
        view, out = windows(slab_at(index, tensor, tracks), tracks), result[index]
        whole = out.shape[-2] // joined * joined
        for part in (slice(0, whole), slice(whole, out.shape[-2])):
            if width := min(joined, part.stop - part.start) * channels:
                shape = (*out.shape[:rank], -1, width)
                source = view[(*leading, part)].reshape(*shape, *weight.shape[:-1])
                target = out[(*leading, part)].reshape(shape)
                np.einsum(f"...c{taps},{taps}c->...c", source, weight[..., :width], out=target)
        context.count_macs(out, view.size // out.size)

    context.pool.share(convolve_slab, slabs(tensor, tracks))


def for_window_rows(
    context: KernelContext,
    tensor: Floats,
    tracks: Tracks,
    groups: int,
    work: Callable[[Floats, Index, Index], object],
    worth_it: bool = True,
) -> None:
    """Call `work(rows, slab, block)` for each block of each slab: (groups, positions, taps × a group's channels)."""
    rank, width = len(tracks), tensor.shape[-1] // groups
    kernel = [len(track.taps) for track in tracks]
    row = prod(kernel) * width
    # With few channels, the long runs are along the positions of one channel: the matrix is then filled by column.
    run = width * kernel[-1] if groups == tracks[-1].taps.step == 1 else width
    by_column = run < min(SHORT_RUN, len(tracks[-1].starts))
    position_axes, window_axes = range(rank + 1), (*range(rank + 3, 2 * rank + 3), rank + 2)
    order = (rank + 1, *window_axes, *position_axes) if by_column else (rank + 1, *position_axes, *window_axes)

    def work_on_slab(index: Index) -> None:
        slab = slab_at(index, tensor, tracks)
        if by_column:
            slab = channels_last(np.ascontiguousarray(channels_first(slab)))
        view = windows(slab.reshape(*slab.shape[:-1], groups, width), tracks)

        def work_on_block(block: Index) -> None:
            flat = np.ascontiguousarray(view[block].transpose(order))
            rows = flat.reshape(groups, row, -1).swapaxes(1, 2) if by_column else flat.reshape(groups, -1, row)
            work(rows, index, block)

        context.pool.share(work_on_block, blocks(view.shape[: rank + 1], rows_at_once(groups * row)), worth_it)

    indices = list(slabs(tensor, tracks))
    context.pool.share(work_on_slab, indices, spreads_evenly(len(indices), context.pool.free))  # or else their blocks
