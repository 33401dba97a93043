"""Slides a window over real arrays. Tensors here are (batch, *spatial, channels)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cnncalc.verification.backend.arrays import Floats, Index, along, blocks

T = TypeVar("T")

SLAB_VALUES = 2**18
_MANY_TAPS = 32  # from here on NumPy's own loop over the taps beats one call for each


class Track(NamedTuple):
    """A window's way along one axis. Positions count from the first real value, so padding before it is negative."""

    starts: range
    taps: range  # the positions that it reads, from its start
    end: int  # of the padding after the axis

    @property
    def reach(self) -> int:
        return self.taps[-1] + 1


Tracks = Sequence[Track]


def each_axis(values: tuple[T, ...], rank: int) -> tuple[T, ...]:
    return values * rank if len(values) == 1 else values


@lru_cache(maxsize=256)
def lay_tracks(
    sizes: tuple[int, ...],
    kernel: tuple[int, ...],
    stride: tuple[int, ...],
    dilation: tuple[int, ...],
    padding: tuple[tuple[int, int], ...] | str,
    ceil_mode: bool = False,
) -> Tracks:
    paddings: tuple[tuple[int, int] | str, ...] = (padding,) if isinstance(padding, str) else padding
    rank = len(sizes)
    steps = each_axis(kernel, rank), each_axis(stride, rank), each_axis(dilation, rank)
    return tuple(_track(*axis, ceil_mode) for axis in zip(sizes, *steps, each_axis(paddings, rank), strict=True))


def _track(size: int, kernel: int, stride: int, dilation: int, padding: tuple[int, int] | str, ceil: bool) -> Track:
    taps = range(0, kernel * dilation, dilation)
    if isinstance(padding, str):
        # `same` starts a window at every stride of the input, and shares out what the last one overhangs.
        overhang = max(range(0, size, stride)[-1] + taps[-1] - (size - 1), 0)
        padding = {"valid": (0, 0), "causal": (taps[-1], 0), "same": (overhang // 2, (overhang + 1) // 2)}[padding]
    end = size + padding[1]
    starts = range(-padding[0], end - taps[-1], stride)
    if ceil:
        # One more window may hang over the end, if the one before it stopped short and it starts on a real value.
        extra = starts.start + len(starts) * stride
        if extra - stride + taps[-1] < end - 1 and extra < size:
            starts = range(starts.start, extra + 1, stride)
    if not starts:
        raise ValueError(f"a window that reaches over {taps[-1] + 1} positions does not fit an axis of {size}")
    return Track(starts, taps, end)


def stops(tracks: Tracks) -> list[int]:
    """How often the window stops along each axis."""
    return [len(track.starts) for track in tracks]


def slabs(tensor: Floats, tracks: Tracks) -> Iterator[Index]:
    """Pieces of the output's grid, for each of which a part of the input is padded by `slab_at`.

    So the whole input is never copied. A slab is at least as thick as the window, which bounds the overlap.
    """
    grid = stops(tracks)
    values_each = tensor.shape[-1] * prod([track.starts.step for track in tracks])
    thinnest = -(-tracks[0].reach // tracks[0].starts.step) * prod(grid[1:])
    return blocks([len(tensor), *grid], max(SLAB_VALUES // values_each, 2 * thinnest))


def slab_at(index: Index, tensor: Floats, tracks: Tracks, fill: float = 0.0) -> Floats:
    """The padded part of the input that the windows of this piece of the output cover."""
    starts = [track.starts[part] for track, part in zip(tracks, index[1:], strict=True)]
    covered = [range(each[0], each[-1] + track.reach) for each, track in zip(starts, tracks, strict=True)]
    return cut(tensor[index[0]], covered, fill)


def cut(tensor: Floats, region: Sequence[range], fill: float) -> Floats:
    """The values at these positions of the spatial axes, with `fill` wherever they lie outside the tensor."""
    inside = [slice(max(span.start, 0), max(span.stop, 0)) for span in region]
    real = tensor[(slice(None), *inside)]
    shape = (len(tensor), *map(len, region), tensor.shape[-1])
    if real.shape == shape:
        return real
    padded = inner = np.empty(shape, np.float32)
    for axis, span in enumerate(region, 1):
        start = max(-span.start, 0)
        stop = start + real.shape[axis]
        inner[along(axis, slice(start))] = inner[along(axis, slice(stop, None))] = fill
        inner = inner[along(axis, slice(start, stop))]
    inner[...] = real
    return padded


def windows(slab: Floats, tracks: Tracks, first_axis: int = 1) -> Floats:
    """A view of every window, with an axis of taps appended for each track; tracks run from `first_axis` on."""
    shape, strides = list(slab.shape), list(slab.strides)
    for axis, track in enumerate(tracks, first_axis):
        shape.append(len(track.taps))
        strides.append(strides[axis] * track.taps.step if len(track.taps) > 1 else 0)
        shape[axis] = len(range(0, shape[axis] - track.taps[-1], track.starts.step))
        strides[axis] *= track.starts.step if shape[axis] > 1 else 1
    if slab.flags.c_contiguous:  # the same, in a fraction of the time
        return np.ndarray(shape, slab.dtype, slab, 0, strides)
    return as_strided(slab, shape, strides)


def combine_taps(combine: np.ufunc, view: Floats, out: Floats | None = None) -> Floats:
    """Reduce the last axis of a view of windows."""
    taps = view.shape[-1]
    if 1 < taps < _MANY_TAPS:
        result: Floats = combine(view[..., 0], view[..., 1], out=out)
        for tap in range(2, taps):
            combine(result, view[..., tap], out=result)
    else:
        result = combine.reduce(view, -1, out=out)
    return result
