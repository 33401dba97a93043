"""Operators that only move values."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from math import prod
from operator import mul

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.core.window import Pair
from cnncalc.formats.importer import Const, Tensor, unsupported
from cnncalc.formats.importer.general import stated
from cnncalc.formats.importer.matrices import regrouped
from cnncalc.formats.importer.reshaping import reshaped, squeezed_dims, unsqueezed_dims
from cnncalc.formats.importer.resizing import padded
from cnncalc.formats.importer.slicing import Index, concatenated, indexed, picked, selected, split
from cnncalc.formats.importer.tensors import normal_axis
from cnncalc.formats.tflite.read.call import OperatorCall, invalid
from cnncalc.formats.tflite.read.weighted import look_up


def reshape(call: OperatorCall) -> Tensor:
    x, target = call.tensor(), call.options["shape"] or call.result_record().shape
    if isinstance(given := call.optional(1), Const) and given.values and len(given.dims) == 1:
        target = call.integers(1)
    if call.importer.resized:
        target = _following(call.record().shape, call.result_record().shape, call.full_dims(x)) or target
    return reshaped(call, x, target)


def _following(old: Shape, target: Shape, new: Shape) -> Shape | None:
    """The target for an input that has changed from `old` to `new`, if each change lands on one axis of it."""
    if len(old) != len(new) or prod(old) != prod(target) or 0 in old:
        return None
    result, ends = list(target), list(accumulate(target, mul))
    for axis, (before, after) in enumerate(zip(old, new, strict=True)):
        if before != after:
            start = prod(old[:axis])
            at = next(index for index, end in enumerate(ends) if end >= start * before)
            if before == 1 or ends[at] // target[at] > start or result[at] % before:
                return None
            result[at] = result[at] // before * after
    return tuple(result)


def squeeze(call: OperatorCall) -> Tensor:
    x = call.tensor()
    return reshaped(call, x, squeezed_dims(call, call.full_dims(x), call.options["axes"]))


def expand_dims(call: OperatorCall) -> Tensor:
    x = call.tensor()
    return reshaped(call, x, unsqueezed_dims(call.full_dims(x), call.options.get("axes") or call.integers(1, 1)))


def pairs(numbers: tuple[int, ...]) -> list[Pair]:
    return list(zip(numbers[::2], numbers[1::2], strict=False))


def pad(call: OperatorCall) -> Tensor:
    """A quantised filler's value is not read, and counts as zero: it changes no figure."""
    x, filler = call.tensor(), call.optional(2)
    amounts = pairs(call.integers(1, 2 * len(x.dims)))
    if min(map(min, amounts), default=0) < 0:
        raise invalid("pads by less than nothing")
    mode = "zeros" if call.code != "MIRROR_PAD" else "edge" if call.options["symmetric"] else "reflect"
    return padded(call, x, dict(enumerate(amounts)), mode, (isinstance(filler, Const) and filler.uniform) or 0)


def plain_slice(call: OperatorCall) -> Tensor:
    x = call.tensor()
    axes = zip(call.integers(1, len(x.dims)), call.integers(2, len(x.dims)), call.record().shape, strict=False)
    return indexed(call, x, [slice(at, None if size in (-1, own) else at + size) for at, size, own in axes])


def strided_key(call: OperatorCall) -> Iterator[Index]:
    starts = call.integers(1)
    bounds = zip(starts, call.integers(2, len(starts)), call.integers(3, len(starts)), strict=True)
    for axis, (start, stop, step) in enumerate(bounds):
        is_set = {name[:-5]: mask >> axis & 1 for name, mask in call.options.items() if name.endswith("_mask")}
        if not step:
            raise invalid("has a step of 0")
        if is_set["ellipsis"] or is_set["new_axis"]:
            yield ... if is_set["ellipsis"] else None
        elif is_set["shrink_axis"]:
            yield start
        else:
            stop += start * call.options["offset"]
            yield slice(None if is_set["begin"] else start, None if is_set["end"] else stop, step)


def split_up(call: OperatorCall) -> list[Tensor]:
    is_even, count = call.code == "SPLIT", len(call.operator.outputs)
    x, (axis,) = call.tensor(int(is_even)), call.integers(0 if is_even else 2, 1)
    size = call.full_dims(x)[normal_axis(axis, len(x.dims))]
    sizes = (size // count,) * count if is_even else call.integers(1, count)
    sizes = tuple(size - sum(sizes) - 1 if each == -1 else each for each in sizes)
    return split(call, x, axis, sizes, [f"part{index}" for index in range(count)])


def pack(call: OperatorCall) -> Tensor:
    axis = call.options["axis"]
    parts = [regrouped(call, x, unsqueezed_dims(call.full_dims(x), [axis]), "expand") for x in call.all_operands()]
    return concatenated(call, parts, axis)


def unpack(call: OperatorCall) -> list[Tensor]:
    x, axis, count = call.tensor(), call.options["axis"], len(call.operator.outputs)
    if (size := call.full_dims(x)[normal_axis(axis, len(x.dims))]) != count:
        raise call.misfit(f"has {count:,} outputs for an axis of {size:,}")
    return [selected(call, x, axis, index, f"part{index}") for index in range(count)]


def gather(call: OperatorCall) -> Tensor:
    source, places = call.operand(0), call.operand(1)
    axis = normal_axis(call.options["axis"], len(source.dims))
    if isinstance(source, Const) and source.arrays and len(source.dims) == 2 and not axis:
        return look_up(call, codes=1, table=0)
    x = call.tensor()
    dims = call.full_dims(x)
    result = (*dims[:axis], *call.full_dims(places)[call.options["batch_dims"] :], *dims[axis + 1 :])
    positions = call.integers(1) if isinstance(places, Const) and places.values and len(places.dims) < 2 else ()
    if not all(0 <= place < dims[axis] for place in positions):
        raise call.misfit(f"takes positions outside an axis of {dims[axis]:,}")
    parts = picked(call, x, axis, positions)
    return reshaped(call, parts, result, "reshape") if parts else general(call, "gather", result)


def gather_nd(call: OperatorCall) -> Tensor:
    dims, places = call.full_dims(call.operand(0)), call.full_dims(call.operand(1))
    return general(call, "gather", (*places[:-1], *dims[sum(places[-1:]) :]))


def general(call: OperatorCall, op: str, dims: Shape | None = None) -> Tensor:
    """By default its output is like its first input."""
    dims = call.full_dims(call.operand(0)) if dims is None else dims
    if 0 in dims:
        raise unsupported("gives an empty tensor")
    sources = [call.tensor_of(each) for each in call.all_operands() if isinstance(each, Tensor) or each.arrays]
    return stated(call, layers.Operator(op=op), sources, dims)
