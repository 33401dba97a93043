"""Regrouping and reordering axes, and where that takes the batch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod

from cnncalc import layers
from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_AXES
from cnncalc.core.shape import Shape
from cnncalc.formats.importer.call import Call
from cnncalc.formats.importer.faults import MixesSamples
from cnncalc.formats.importer.tensors import Tensor, normal_axis, replaced, spoken


def resolved(target: Shape, count: int) -> Shape | None:
    """`target` with any -1 filled in, or None if it can't hold `count` values."""
    known = abs(prod(target))
    if target.count(-1) > 1 or min(target, default=0) < -1:
        return None
    if -1 in target:
        return replaced(target, target.index(-1), count // known) if known and count % known == 0 else None
    return target if known == count else None


def reshaped(call: Call, x: Tensor, target: Sequence[int], role: str = "") -> Tensor:
    """`target` has the batch at its full size, and may have one -1."""
    if len(target) > MAX_AXES:
        raise Fault("limit-exceeded", f"gives a tensor over the limit of {MAX_AXES} axes", "use fewer axes")
    dims = resolved(tuple(target), prod(call.full_dims(x)))
    if dims is None:
        raise call.misfit(f"can't reshape {spoken(call.full_dims(x))} to {spoken(tuple(target))}")
    # A reshape keeps the number of values that vary more slowly than the batch.
    slower = 1 if x.batch is None else prod(x.dims[: x.batch]) * x.outer
    if call.batch == 1:
        # Any axis can stand for a batch of one; best is one of size 1 in the same place, which the shape then omits.
        fitting = [axis for axis, size in enumerate(dims) if size == 1 and prod(dims[:axis]) == slower]
        batch = x.batch if x.batch in fitting else min(fitting, default=0 if dims else None)
        return call.recast(x, x.in_form(dims, batch), role)
    if x.batch is None:
        return call.recast(x, x.in_form(dims, None), role)
    for axis, size in enumerate(dims):
        outer, rest = divmod(slower, prod(dims[:axis]))
        if outer and not rest and size % (outer * call.batch) == 0:
            return call.recast(x, x.in_form(replaced(dims, axis, size // call.batch), axis, outer), role)
    raise MixesSamples


def squeezed_dims(call: Call, dims: Shape, axes: Iterable[int] = ()) -> Shape:
    """Without these axes, or else without all of size 1."""
    gone = [normal_axis(axis, len(dims)) for axis in axes]
    if any(dims[axis] != 1 for axis in gone):
        raise call.misfit(f"can't remove axes {gone} of {spoken(dims)}, as they are not all of size 1")
    return tuple(size for axis, size in enumerate(dims) if (axis not in gone if gone else size != 1))


def unsqueezed_dims(dims: Shape, axes: Sequence[int]) -> Shape:
    """`axes` are numbered as in the result."""
    result = list(dims)
    for axis in sorted(normal_axis(axis, len(dims) + len(axes)) for axis in axes):
        result.insert(axis, 1)
    return tuple(result)


def transposed(call: Call, x: Tensor, order: Iterable[int], role: str = "") -> Tensor:
    x, axes = call.settled(x), [normal_axis(axis, len(x.dims)) for axis in order]
    if sorted(axes) != list(range(len(x.dims))):
        message = f"has the order {axes}, which does not list each axis of {spoken(call.full_dims(x))} once"
        raise Fault("invalid-model", message, f"list all {len(x.dims)} axes, each once")
    result = x.in_form(tuple(x.dims[axis] for axis in axes), None if x.batch is None else axes.index(x.batch), x.outer)
    moved = tuple(x.axis(axes[axis]) for axis in result.order)
    if list(moved) == sorted(moved):
        return result
    return result._replace(node=call.add(layers.Permute(order=moved), [x], role))


def swapped_axes(call: Call, x: Tensor, first: int, second: int, role: str = "") -> Tensor:
    order = list(range(len(x.dims)))
    first, second = normal_axis(first, len(order)), normal_axis(second, len(order))
    order[first], order[second] = second, first
    return transposed(call, x, order, role)


def moved_axes(call: Call, x: Tensor, old: Sequence[int], new: Sequence[int], role: str = "") -> Tensor:
    """As `numpy.moveaxis`: the other axes keep their order."""
    rank = len(x.dims)
    order = sorted(set(range(rank)) - {normal_axis(axis, rank) for axis in old})
    for place, axis in sorted(zip((normal_axis(place, rank) for place in new), old, strict=False)):
        order.insert(place, axis)
    return transposed(call, x, order, role)
