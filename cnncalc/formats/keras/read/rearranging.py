"""Layers and operations that only move values."""

from __future__ import annotations

from functools import partial
from itertools import accumulate, pairwise
from math import prod

from cnncalc import layers
from cnncalc.core.limits import MAX_ITEMS
from cnncalc.core.shape import Shape, from_layout
from cnncalc.formats.importer import Const, MixesSamples, Tensor
from cnncalc.formats.importer.images import on_images
from cnncalc.formats.importer.reshaping import (
    moved_axes,
    reshaped,
    resolved,
    squeezed_dims,
    swapped_axes,
    transposed,
    unsqueezed_dims,
)
from cnncalc.formats.importer.resizing import expanded, interleaved, padded, repeated
from cnncalc.formats.importer.slicing import Index, concatenated, flipped, indexed, rotated, selected, sliced, stacked
from cnncalc.formats.importer.tensors import normal_axis, spoken
from cnncalc.formats.keras.read.call import Call, Translation
from cnncalc.formats.keras.read.fields import is_integer, listed
from cnncalc.formats.keras.read.general import gathered
from cnncalc.formats.keras.read.spatial import pairs
from cnncalc.formats.keras.read.values import as_slice

_PAD_MODES = {"constant": "zeros", "reflect": "reflect", "edge": "edge", "wrap": "circular", "circular": "circular"}


def _flatten(call: Call) -> Tensor:
    x = call.x
    if call.data_format == "channels_first" and len(x.dims) > 2:  # Keras puts the channels last first
        if call.layout == "channels_first" and x.hidden == 0:
            return call.apply(layers.Flatten(layout="channels_last"), x)
        x = transposed(call, x, (0, *range(2, len(x.dims)), 1), "channels_last")
    if x.hidden == 0 and len(x.dims) > 1:
        return call.apply(layers.Flatten(layout=call.layout), x)
    return reshaped(call, x, (-1, prod(x.dims[1:])))


def _reshape_samples(call: Call, target: Shape) -> Tensor:
    """The layer keeps any -1, and has a row even if it changes nothing."""
    x, dims = call.x, resolved(target, prod(call.x.dims))
    # A layer that does not fit is offered checked fixes; under `--input`, the size that it fixes is to blame instead.
    if x.hidden == 0 and target and (dims or not call.importer.resized):
        node = call.add(layers.Reshape(shape=from_layout(target, call.layout), layout=call.layout), [call.settled(x)])
        return call.result(node, x)
    return reshaped(call, x, (*call.full_dims(x)[:1], *target))


def _batched(call: Call, key: str) -> Shape:
    """A shape whose first size may be None, or a multiple of the batch size that the model was made for."""
    sizes = listed(call.get(key))
    first, *rest = [call.batch if size is None and not at else size for at, size in enumerate(sizes)] or [None]
    if not all(type(size) is int for size in (first, *rest)):
        raise call.wrong(key, "made of whole numbers")
    made_for = call.importer.made_for
    if made_for and 0 < first < call.batch and first % made_for == 0:
        first = first // made_for * call.batch
    return (first, *rest)


def _reshape(call: Call) -> Tensor:
    x, target = call.x, _batched(call, "newshape|shape")
    is_whole = target[:1] == (call.batch,) or (target[:1] == (-1,) and prod(target[1:]) == prod(x.dims))
    return _reshape_samples(call, target[1:]) if x.hidden == 0 and is_whole else reshaped(call, x, target)


def _transpose(call: Call) -> Tensor:
    return transposed(call, call.x, call.integers("axes|perm|pattern", list(range(len(call.x.dims)))[::-1]))


def _concatenate(call: Call) -> Tensor:
    given = call.argument(0, "inputs|xs|x|values")
    parts = [call.operand(each) for each in given] if isinstance(given, list) and given else call.tensors()
    return concatenated(call, parts, call.integer("axis"))


def _one_axis(call: Call) -> int:
    if not call.has("axis"):
        raise MixesSamples("flattens the whole batch, as it has no `axis`")
    return call.integer("axis")


def _get_item(call: Call) -> Tensor:
    key = listed(call.get("slice_spec|key"))
    if any(isinstance(entry, list | Tensor | Const) for entry in key):
        return _by_indices(call, key)
    entries: list[Index] = [as_slice(entry, call.owner) if isinstance(entry, dict) else entry for entry in key]
    if not all(entry is None or entry is ... or isinstance(entry, slice) or is_integer(entry) for entry in entries):
        raise call.refuse("with an index that is neither a number nor a slice")
    return indexed(call, call.x, entries)


def _by_indices(call: Call, key: list[object]) -> Tensor:
    """As in `x[..., [2, 0]]`."""
    (at, indices), *more = [(at, entry) for at, entry in enumerate(key) if isinstance(entry, list | Tensor | Const)]
    rest = [as_slice(each, call.owner) if isinstance(each, dict) else each for each in key[:at] + key[at + 1 :]]
    if more or any(each not in (slice(None), ...) for each in rest):
        raise call.refuse("with indices beside other bounds", "slice in one step, and index in another")
    return gathered(call, call.operand(indices), at - len(key) if ... in rest[:at] else at)


def _slice(call: Call) -> Tensor:
    bounds = zip(call.integers("start_indices|begin"), _batched(call, "shape|size"), strict=False)
    return indexed(call, call.x, [slice(at, None if size < 0 else at + size) for at, size in bounds])


def _rotate(call: Call) -> Tensor:
    if len(axes := call.integers("axes")) != 2:
        raise call.wrong("axes", "two axes")
    return rotated(call, call.x, call.integer("k"), axes)


def _split(call: Call) -> list[Tensor]:
    x, key = call.x, "indices_or_sections|num_or_size_splits"
    axis = normal_axis(call.integer("axis"), len(x.dims))
    size = call.full_dims(x)[axis]
    if not isinstance(call.get(key), list):
        if not 1 <= (count := call.integer(key)) <= size or size % count:
            raise call.misfit(f"can't split {spoken((size,))} values into {count:,} equal parts", "not-divisible")
        cuts = list(range(size // count, size, size // count)[:MAX_ITEMS])
    elif call.kind.startswith("tf."):  # it takes the parts' sizes
        sizes = call.integers(key)
        cuts = list(accumulate(size - sum(sizes) - 1 if each == -1 else each for each in sizes[:-1]))
    else:
        cuts = list(call.integers(key))
    return [sliced(call, x, axis, slice(*ends), str(at)) for at, ends in enumerate(pairwise([None, *cuts, None]))]


def _unstack(call: Call) -> list[Tensor]:
    axis = normal_axis(call.integer("axis"), len(call.x.dims))
    return [selected(call, call.x, axis, at, str(at)) for at in range(call.full_dims(call.x)[axis])]


def _pad(call: Call) -> Tensor:
    x, mode = call.x, call.text("mode").lower()
    amounts = pairs(call, "pad_width", call.get("pad_width|paddings"))
    if len(amounts) != len(x.dims):
        raise call.wrong("pad_width", f"a pair for each of {len(x.dims)} axes")
    if mode == "symmetric":  # it repeats the edge, and then goes on as a reflection does
        mode = "edge"
        if max(map(max, amounts), default=0) > 1:
            call.simplify()
    if mode not in _PAD_MODES:
        raise call.refuse(f"of mode {mode}", f"use one of {', '.join(_PAD_MODES)}")
    return padded(call, x, dict(enumerate(amounts)), _PAD_MODES[mode], call.number("constant_values", 0))


def _repeat_vector(call: Call) -> Tensor:
    row = reshaped(call, call.x, unsqueezed_dims(call.full_dims(call.x), [1]), "row")
    return interleaved(call, row, 1, call.integer("n"))


def _blocks(kind: type[layers.PixelShuffle | layers.PixelUnshuffle], call: Call) -> Tensor:
    call.simplify()  # Keras takes the channels of a block in another order than PyTorch
    return on_images(call, kind(factor=call.integer("block_size")), call.x, layout=call.data_format)


LAYERS: dict[str, Translation] = {
    "Flatten": _flatten,
    "Reshape": lambda call: _reshape_samples(call, call.integers("target_shape")),
    "Permute": lambda call: transposed(call, call.x, (0, *call.integers("dims"))),
    "Concatenate": _concatenate,
    "RepeatVector": _repeat_vector,
}
OPERATIONS: dict[str, Translation] = {
    "reshape": _reshape,
    "transpose": _transpose,
    "swapaxes": lambda call: swapped_axes(call, call.x, call.integer("axis1"), call.integer("axis2")),
    "moveaxis": lambda call: moved_axes(call, call.x, call.integers("source"), call.integers("destination")),
    "expand_dims": lambda call: reshaped(call, call.x, unsqueezed_dims(call.full_dims(call.x), call.integers("axis"))),
    "squeeze": lambda call: reshaped(
        call, call.x, squeezed_dims(call, call.full_dims(call.x), call.integers("axis", []))
    ),
    **dict.fromkeys(("concatenate", "concat"), _concatenate),
    "append": lambda call: concatenated(call, [call.x, call.operand(call.get("x2"))], _one_axis(call)),
    "hstack": lambda call: concatenated(call, call.tensors(), 1),
    "stack": lambda call: stacked(call, call.tensors(), call.integer("axis")),
    "unstack": _unstack,
    "get_item": _get_item,
    "slice": _slice,
    "flip": lambda call: flipped(call, call.x, call.axes_or_all()),
    "rot90": _rotate,
    "split": _split,
    "pad": _pad,
    "repeat": lambda call: interleaved(call, call.x, _one_axis(call), call.integer("repeats|rep")),
    "tile": lambda call: repeated(call, call.x, call.integers("repeats|multiples")),
    "broadcast_to": lambda call: expanded(call, call.x, _batched(call, "shape")),
    "depth_to_space": partial(_blocks, layers.PixelShuffle),
    "space_to_depth": partial(_blocks, layers.PixelUnshuffle),
}
