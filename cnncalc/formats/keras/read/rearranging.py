"""Layers and operations that only move values."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, pairwise
from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.core.limits import MAX_ITEMS
from cnncalc.core.shape import format_sizes, from_layout
from cnncalc.formats.keras.read.call import Call, Tensor, Translation
from cnncalc.formats.keras.read.fields import Fields, Malformed, is_integer, listed, over_limit
from cnncalc.formats.keras.read.spatial import pairs

_PAD_MODES = {"constant": "zeros", "reflect": "reflect", "edge": "edge", "wrap": "circular", "circular": "circular"}


def _flatten(call: Call) -> Tensor:
    x = call.x
    if call.data_format == "channels_last":  # as the values lie
        return call.add(layers.Flatten(layout=call.layout), x)._replace(shape=(prod(x.shape),))
    return call.spatial(layers.Flatten(layout="channels_last"), x)


def _reshape(call: Call) -> Tensor:
    x = call.x
    if call.has("target_shape"):
        return call.frozen(lambda: call.reshape(x, call.integers("target_shape")))
    shape = Fields({"shape": listed(call.argument(1, "newshape|shape"))[1:]}, call.name).integers("shape")
    if -1 not in shape and prod(shape) != prod(x.shape) and not call.assembly.resized:
        raise call.refuse("that changes the batch size")
    return call.frozen(lambda: call.reshape(x, shape))


def _transpose(call: Call) -> Tensor:
    rank, order = len(call.x.shape), call.integers("axes|perm|pattern", [])
    if order[:1] not in ((0,), (-rank - 1,)):
        raise call.refuse("that moves the batch axis")
    return call.permute(call.x, [call.position(number, rank) for number in order[1:]])


def _swap_axes(call: Call) -> Tensor:
    order = list(range(len(call.x.shape)))
    first, second = (call.position(call.integer(key), len(order)) for key in ("axis1", "axis2"))
    order[first], order[second] = second, first
    return call.permute(call.x, order)


def _expanded(call: Call, x: Tensor, default: int, part: str = "") -> Tensor:
    shape = list(x.shape)
    for position in call.positions("axis", len(shape) + len(call.integers("axis", default)), default):
        shape.insert(position, 1)
    return call.reshape(x, shape, part)


def _squeeze(call: Call) -> Tensor:
    shape = call.x.shape
    dropped = call.positions("axis", len(shape), [position + 1 for position, size in enumerate(shape) if size == 1])
    return call.frozen(lambda: call.reshape(call.x, [size for at, size in enumerate(shape) if at not in dropped]))


def _concatenate(call: Call, tensors: list[Tensor], default: int) -> Tensor:
    first = tensors[0]
    axis = call.axis(call.position(call.integer("axis", default), len(first.shape)), first)
    return call.add(layers.Concat(axis=axis), *tensors) if tensors[1:] else first


def _stack(call: Call) -> Tensor:
    return _concatenate(call, [_expanded(call, x, 0, f"expand{index}") for index, x in enumerate(call.tensors())], 0)


def _slice(call: Call, x: Tensor, position: int, bounds: Sequence[int | None], part: str = "") -> Tensor:
    start, stop, step = bounds
    layer = layers.Slice(axis=call.axis(position, x), start=start, stop=stop, step=1 if step is None else step)
    return call.add(layer, x, part=part)


def _get_item(call: Call) -> Tensor:
    x, key = call.x, listed(call.argument(1, "slice_spec|key"))
    whole: dict[str, Any] = {}
    left_out = len(x.shape) + 1 - sum(entry is not None and entry is not ... for entry in key)
    if left_out < 0 or key.count(...) > 1:
        raise Malformed(f"{call.name} indexes more axes than {format_sizes(x.shape)} has")
    at = key.index(...) if ... in key else len(key)
    key[at : at + 1] = [whole] * left_out
    batch = key.pop(0)
    if not isinstance(batch, dict) or any(bound is not None for bound in batch.values()):
        raise call.refuse("along the batch axis")
    shape, position = [], 0
    for entry in key:
        if entry is None:
            shape.append(1)
            continue
        if isinstance(entry, dict):
            bounds = Fields(entry, call.name).bounds()
        elif is_integer(entry):
            bounds = [entry, entry + 1 or None, None]
        else:
            raise call.refuse("with an index that is neither a number nor a slice")
        if any(bound is not None for bound in bounds):
            x = _slice(call, x, position, bounds, part="" if x is call.x else f"axis{position + 1}")
        if isinstance(entry, dict):
            shape.append(x.shape[position])
        position += 1
    return x if tuple(shape) == x.shape else call.reshape(x, shape, "" if x is call.x else "reshape")


def _flip(call: Call) -> Tensor:
    position = call.position(call.integer("axis", 0), len(call.x.shape))
    return _slice(call, call.x, position, (None, None, -1))


def _split(call: Call) -> list[Tensor]:
    x = call.x
    position = call.position(call.integer("axis", 0), len(x.shape))
    size, key = x.shape[position], "indices_or_sections|num_or_size_splits"
    if not isinstance(call.get(key), list):
        if not 1 <= (count := call.integer(key)) <= size or size % count:
            message = f"{call.name} can't split {size} values into {count} equal parts"
            raise Malformed(message, f"give it a multiple of {count}", "not-divisible")
        cuts = list(range(size // count, size, size // count)[:MAX_ITEMS])
    elif call.has("num_or_size_splits"):
        sizes = call.integers(key)
        cuts = list(accumulate(size - sum(sizes) - 1 if each == -1 else each for each in sizes[:-1]))
    else:
        cuts = list(call.integers(key))
    pieces = enumerate(pairwise([None, *cuts, None]))
    return [_slice(call, x, position, (*bounds, None), part=str(index)) for index, bounds in pieces]


def _pad(call: Call) -> Tensor:
    x, mode = call.x, call.text("mode", "constant").lower()
    amounts = pairs(call, "pad_width", call.argument(1, "pad_width|paddings"))
    if amounts[:1] != ((0, 0),) or len(amounts) != len(x.shape) + 1:
        raise call.refuse("along the batch axis")
    if mode == "symmetric" and max(map(max, amounts)) <= 1:
        mode = "edge"
    if mode not in _PAD_MODES:
        raise call.refuse(f"of mode {mode}", f"use one of {', '.join(_PAD_MODES)}")
    amounts = from_layout(amounts[1:], call.layout)
    if amounts[:1] == ((0, 0),) and 2 <= len(amounts) <= 4:
        return call.add(layers.Pad(amount=amounts[1:], mode=_PAD_MODES[mode]), x)
    return call.add(layers.Pad(amount=amounts, axes=tuple(range(len(amounts))), mode=_PAD_MODES[mode]), x)


def _repeated(call: Call, x: Tensor, position: int, count: int) -> Tensor:
    """Each value `count` times along one position: a nearest-neighbour enlargement."""
    axis = call.axis(position, x)
    if axis and len(x.shape) <= 4:
        scale = tuple(Fraction(count if each == axis else 1) for each in range(1, len(x.shape)))
        return call.add(layers.Upsample(scale=scale), x)
    rows = call.reshape(x, (prod(x.shape[: position + 1]), 1, prod(x.shape[position + 1 :])), "rows")
    shape = (*x.shape[:position], x.shape[position] * count, *x.shape[position + 1 :])
    return call.reshape(_repeated(call, rows, 1, count), shape, "reshape")


def _repeat(call: Call) -> Tensor:
    position = call.position(call.integer("axis", 0), len(call.x.shape))
    return _repeated(call, call.x, position, call.integer("repeats|rep"))


def _repeat_vector(call: Call) -> Tensor:
    return _repeated(call, call.reshape(call.x, (1, *call.x.shape), "row"), 0, call.integer("n"))


def _tile(call: Call) -> Tensor:
    x = call.x
    counts = ((1,) * (len(x.shape) + 1) + call.integers("repeats|multiples"))[::-1]
    if set(counts[len(x.shape) :]) != {1}:
        raise call.refuse("along the batch axis")
    for position, count in enumerate(counts[: len(x.shape)][::-1]):
        if count > MAX_ITEMS:
            raise over_limit(f"{MAX_ITEMS:,} copies of a tensor")
        if count != 1:
            x = call.add(layers.Concat(axis=call.axis(position, x)), *[x] * count, part=f"axis{position + 1}")
    return x


def _blocks(kind: type[layers.PixelShuffle | layers.PixelUnshuffle]) -> Translation:
    """TensorFlow takes the channels of a block in another order than PyTorch, which changes no figure."""
    return lambda call: call.spatial(kind(factor=call.integer("block_size")), call.x)


LAYERS: dict[str, Translation] = {
    "Flatten": _flatten,
    "Reshape": _reshape,
    "Permute": lambda call: call.permute(call.x, [number - 1 for number in call.integers("dims")]),
    "Concatenate": lambda call: _concatenate(call, call.tensors(), -1),
    "RepeatVector": _repeat_vector,
}
OPERATIONS: dict[str, Translation] = {
    "reshape": _reshape,
    "transpose": _transpose,
    "swapaxes": _swap_axes,
    "expand_dims": lambda call: _expanded(call, call.x, 0),
    "squeeze": _squeeze,
    **dict.fromkeys(("concatenate", "concat"), lambda call: _concatenate(call, call.tensors(), 0)),
    "stack": _stack,
    "get_item": _get_item,
    "flip": _flip,
    "split": _split,
    "pad": _pad,
    "repeat": _repeat,
    "tile": _tile,
    "depth_to_space": _blocks(layers.PixelShuffle),
    "space_to_depth": _blocks(layers.PixelUnshuffle),
}
