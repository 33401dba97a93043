"""Operators that only move values."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import Any, cast

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Const, Operand, Tensor, Unbuilt, unsupported
from cnncalc.formats.importer.matrices import regrouped
from cnncalc.formats.importer.reshaping import moved_axes, reshaped, resolved, swapped_axes, transposed, unsqueezed_dims
from cnncalc.formats.importer.resizing import expanded, interleaved, padded, repeated
from cnncalc.formats.importer.slicing import concatenated, flipped, indexed, rotated, selected, sliced, split
from cnncalc.formats.importer.tensors import normal_axis, replaced, with_rank
from cnncalc.formats.pytorch.read.operation import Ints, Operation, Translation, each, ints
from cnncalc.formats.pytorch.read.parts import applied
from cnncalc.formats.pytorch.read.weighted_ops import image

_PAD_MODES = {"constant": "zeros", "reflect": "reflect", "replicate": "edge", "circular": "circular"}


def _view(op: Operation, input: Tensor, *sizes: Any, shape: Any = None, size: Any = None) -> Tensor:
    target = ints(shape or size) if shape or size else ints(*sizes)
    if target and isinstance(target[0], str):  # the same bytes as another dtype
        return cast(Tensor, op.then("as_strided", input))
    sample = target[1:]
    if (
        sample
        and input.hidden == 0
        and target[0] in (-1, op.batch)
        and min(sample) > 0
        and prod(sample) != prod(input.dims)
    ):
        # It is meant to keep the batch and does not. The layer for what is meant says so, in a sample's own sizes.
        def report() -> None:
            with suppress(Unbuilt):
                op.add(layers.Reshape(shape=sample), [input])

        if target[0] == op.batch > 1 or resolved(target, prod(input.dims)) is None:
            op.add(layers.Reshape(shape=sample), [input])
        if op.batch > 1 and len(sample) == 1 < len(input.dims) - 2 and sample[0] != input.dims[-1]:
            op.importer.misfolded = report
    return reshaped(op, input, target)


def _flatten(op: Operation, input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    dims = op.full_dims(input) or (1,)
    start, stop = normal_axis(start_dim, len(dims)), normal_axis(end_dim, len(dims)) + 1
    return reshaped(op, input, (*dims[:start], prod(dims[start:stop]), *dims[stop:]))


def _unflatten(op: Operation, input: Tensor, dim: int, sizes: Ints) -> Tensor:
    dims, axis = op.full_dims(input), normal_axis(dim, len(input.dims))
    return reshaped(op, input, (*dims[:axis], *ints(sizes), *dims[axis + 1 :]))


def _squeeze(op: Operation, input: Tensor, dim: Ints | None = None) -> Tensor:
    dims = op.full_dims(input)
    axes = range(len(dims)) if dim is None else [normal_axis(axis, len(dims) or 1) for axis in ints(dim)]
    return reshaped(op, input, [size for axis, size in enumerate(dims) if size != 1 or axis not in axes])


def unsqueeze(op: Operation, input: Operand, dim: int, role: str = "") -> Any:
    return regrouped(op, input, unsqueezed_dims(op.full_dims(input), [dim]), role)


def _expand(op: Operation, input: Operand, *sizes: Any, size: Any = None, implicit: bool = False) -> Operand:
    target = ints(size) if size else ints(*sizes)
    old = with_rank(op.full_dims(input), len(target))
    dims = tuple(kept if new == -1 else new for kept, new in zip(old, target, strict=True))
    return input._replace(dims=dims) if isinstance(input, Const) else expanded(op, input, dims)


def _copy(op: Operation, input: Operand, src: Operand, *_: object) -> Operand:
    op.overwrites = False
    typed = op.cast(src, op.dtype or src.dtype) if isinstance(src, Tensor) else src
    return _expand(op, typed, op.full_dims(input))


def _repeat_interleave(
    op: Operation, input: Tensor, repeats: Any = None, dim: int | None = None, **_: object
) -> Tensor:
    if not isinstance(repeats, int):
        raise unsupported("repeats each value a number of times that a tensor gives")
    return interleaved(op, _flatten(op, input) if dim is None else input, dim or 0, repeats)


def _slice(
    op: Operation, input: Operand, dim: int = 0, start: Any = None, end: Any = None, step: int = 1, role: str = ""
) -> Any:
    if isinstance(input, Tensor):
        is_empty = op.recorded and 0 in op.result_dims  # it can still be joined to others
        return Const(op.result_dims) if is_empty else sliced(op, input, dim, slice(start, end, step), role)
    dims = replaced(input.dims, dim % len(input.dims), len(range(input.dims[dim])[start:end:step]))
    return input._replace(dims=dims, values=None, fill=input.uniform)


def _narrow(op: Operation, input: Tensor, dim: int, start: int, length: int) -> Any:
    size = op.full_dims(input)[dim]
    if start < -size or length > (size - start if start >= 0 else -start):
        raise op.misfit(f"takes {length:,} positions from {start:,} on, of an axis of {size:,}")
    return _slice(op, input, dim, start, start + length if start >= 0 else start + length or None)


def _roll(op: Operation, input: Tensor, shifts: Ints, dims: Ints = ()) -> Tensor:
    if not ints(dims):
        return reshaped(op, _roll(op, _flatten(op, input), shifts, 0), op.full_dims(input))
    for shift, axis in zip(ints(shifts), ints(dims), strict=True):
        size = op.full_dims(input)[axis]
        if moved := shift % size:
            input = concatenated(op, _split(op, input, [size - moved, moved], axis)[::-1], axis)
    return input


def _split(
    op: Operation, input: Tensor, split_size_or_sections: Ints = 0, dim: int = 0, split_size: Ints = 0
) -> list[Tensor]:
    sizes, whole = split_size_or_sections or split_size, op.full_dims(input)[dim]
    if isinstance(sizes, int):
        sizes = [min(sizes, whole - start) for start in range(0, whole, sizes)]
    if 0 not in sizes:
        return split(op, input, dim, sizes, ["part"] * len(sizes))
    parts = iter(_split(op, input, [size for size in sizes if size], dim))
    empty: Any = Const(replaced(op.full_dims(input), dim % len(input.dims), 0))
    return [next(parts) if size else empty for size in sizes]


def _unbind(op: Operation, input: Tensor, dim: int = 0) -> list[Tensor]:
    return [selected(op, input, dim, index, "part") for index in range(op.full_dims(input)[dim])]


def _stack(op: Operation, tensors: Sequence[Operand], dim: int = 0) -> Tensor:
    return concatenated(op, [unsqueeze(op, each, dim, "expand") for each in tensors], dim)


def _assigned(
    op: Operation, input: Operand, src: Operand, dim: int = 0, start: int = 0, end: int | None = None
) -> Operand:
    """`input` after `src` was assigned to these positions."""
    size = op.full_dims(input)[dim]
    rests = ((0, start), (size if end is None else end, None))
    before, after = (_slice(op, input, dim, a, b, role="rest") if range(size)[a:b] else None for a, b in rests)
    part = src if len(src.dims) == len(input.dims) else unsqueeze(op, src, dim, "expand")
    return concatenated(op, [each for each in (before, part, after) if each], dim)


def _pad(op: Operation, input: Tensor, pad: Shape, mode: str = "constant", value: float | None = None) -> Tensor:
    amounts = {-back: pair for back, pair in enumerate(zip(pad[::2], pad[1::2], strict=True), 1)}
    return padded(op, input, dict(reversed(amounts.items())), _PAD_MODES[mode], value or 0)


def _windows(op: Operation, input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    axis, length = normal_axis(dimension, len(input.dims)), op.full_dims(input)[dimension]
    if size > length:
        raise op.misfit(f"has a window of {size:,}, which does not fit an axis of {length:,}", "kernel-too-large")
    reach = (length - size) // step * step + 1
    return _stack(op, [sliced(op, input, axis, slice(tap, tap + reach, step)) for tap in range(size)], -1)


def _im2col(
    op: Operation, input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    x = image(op, input, 2)
    settings = list(zip(*((ints(each) * 2)[:2] for each in (kernel_size, dilation, padding, stride)), strict=True))
    x = padded(op, x, {axis: (amount, amount) for axis, (_, _, amount, _) in enumerate(settings, 2)})
    for axis, (kernel, gap, _, step) in enumerate(settings, 2):
        x = sliced(op, _windows(op, x, axis, gap * (kernel - 1) + 1, step), -1, slice(None, None, gap))
    return _flatten(op, _flatten(op, transposed(op, x, (0, 1, 4, 5, 2, 3)), 4), 1, 3)


REARRANGING: dict[str, Translation] = {
    **each("view _unsafe_view reshape", _view),
    **each("view_as reshape_as", lambda op, input, other: reshaped(op, input, op.full_dims(other))),
    "flatten": _flatten,
    "unflatten": _unflatten,
    "squeeze": _squeeze,
    "unsqueeze": unsqueeze,
    "permute": lambda op, input, *order, dims=None: transposed(op, input, dims or ints(*order)),
    **each("transpose swapaxes", lambda op, input, dim0, dim1: swapped_axes(op, input, dim0, dim1)),
    "t": lambda op, input: swapped_axes(op, input, 0, -1),
    **each("movedim moveaxis", lambda op, x, source, destination: moved_axes(op, x, ints(source), ints(destination))),
    "expand": _expand,
    "expand_as": lambda op, input, other: _expand(op, input, op.full_dims(other)),
    **each("repeat tile", lambda op, input, *repeats: repeated(op, input, ints(*repeats))),
    "repeat_interleave": _repeat_interleave,
    "slice": _slice,
    "narrow": _narrow,
    "select": lambda op, input, dim, index: selected(op, input, dim, index),
    "getitem": indexed,
    "slice_scatter": _assigned,
    "flip": lambda op, input, *axes, dims=None: flipped(op, input, ints(*axes) if dims is None else ints(dims)),
    "rot90": lambda op, input, k=1, dims=(0, 1): rotated(op, input, k, dims),
    "roll": _roll,
    "unbind": _unbind,
    "chunk": lambda op, input, chunks, dim=0: _split(op, input, -(-op.full_dims(input)[dim] // chunks), dim),
    **each("split split_with_sizes unsafe_split", _split),
    **each("cat concat concatenate", lambda op, tensors, dim=0: concatenated(op, tensors, dim)),
    "stack": _stack,
    "pad": _pad,
    "constant_pad_nd": lambda op, input, pad, value=0: _pad(op, input, pad, value=value),
    "unfold": _windows,
    "im2col": _im2col,
    "pixel_shuffle": lambda op, input, upscale_factor: applied(
        op, layers.PixelShuffle(factor=upscale_factor), image(op, input, 2)
    ),
    "pixel_unshuffle": lambda op, input, downscale_factor: applied(
        op, layers.PixelUnshuffle(factor=downscale_factor), image(op, input, 2)
    ),
    "channel_shuffle": lambda op, input, groups: applied(op, layers.ChannelShuffle(groups=groups), input),
    "to": lambda op, input: op.cast(input, op.dtype or input.dtype),
    "copy": _copy,
}
