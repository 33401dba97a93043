"""Operators that regroup or reorder axes, and where they take the batch."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from cnncalc import layers
from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.read.call import Call, normal_axis, replaced, spoken
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.values import MAX_RANK, Const, MixesSamples, Tensor, invalid


def reshaped(call: Call, x: Tensor, target: Shape, role: str = "") -> Tensor:
    """`target` has the batch at its full size."""
    if len(target) > MAX_RANK:
        raise invalid(f"gives a tensor over the limit of {MAX_RANK} axes")
    slower = 1 if x.batch is None else prod(x.dims[: x.batch]) * x.outer
    if call.batch == 1:
        # Any axis can stand for a batch of one; best is one of size 1 in the same place, which the shape then omits.
        fitting = (axis for axis, size in enumerate(target) if size == 1 and prod(target[:axis]) == slower)
        return call.recast(x, Tensor("", target, next(fitting, 0) if target else None), role)
    if x.batch is None:
        return call.recast(x, Tensor("", target, None), role)
    for axis, size in enumerate(target):
        outer, rest = divmod(slower, prod(target[:axis]))
        if not rest and size % (outer * call.batch) == 0:
            return call.recast(x, Tensor("", replaced(target, axis, size // call.batch), axis, outer), role)
    raise MixesSamples


def resolved_target(call: Call, dims: Shape) -> Shape | None:
    """A `Reshape`'s target with 0 and -1 filled in, or None if it does not hold as many values as `dims`."""
    target = call.listed("shape", 1)
    if not call.attribute("allowzero", int, 0):
        target = tuple(size or dims[axis] for axis, size in enumerate(target))
    if target.count(-1) > 1 or min(target, default=0) < -1:
        raise invalid(f"reshapes to {list(target)}")
    count, known = prod(dims), abs(prod(target))
    if -1 in target and known and count % known == 0:
        return replaced(target, target.index(-1), count // known)
    return target if known == count and -1 not in target else None


@operator("Reshape", "reshape flatten")
def _reshape(call: Call) -> Tensor:
    x = call.tensor()
    dims, written, before = call.full_dims(x), call.listed("shape", 1), call.exported_dims()
    target = resolved_target(call, dims)
    flattens = len(written) == 2 and x.hidden == 0 and written[0] in (-1, 0, 1, call.batch)
    if flattens and (written[1] == prod(before or x.dims) or written == (1, -1)):
        return reshaped(call, x, (call.batch, prod(x.dims)))
    if target is None:
        message = f"can't reshape {spoken(dims)} to {spoken(written)}"
        if call.batch > 1 and resolved_target(call, x.dims):
            raise Fault("fixed-size", f"{message}: the file fixes the batch at 1", "leave out `--batch`")
        raise call.misfit(message)
    if before and _is_unchanged(call) and not _follows_change(before, x.dims, written):
        call.frozen.append(f"reshapes to {spoken(written)}, which was meant for {spoken(before)}")
    return reshaped(call, x, target)


def _is_unchanged(call: Call) -> bool:
    before = call.as_exported[1] if call.as_exported and len(call.as_exported) > 1 else None
    return isinstance(before, Const) and before.values == call.listed("shape", 1)


def _follows_change(before: Shape, now: Shape, written: Shape) -> bool:
    """Whether a target's -1 and 0 cover every axis that `--input` changed."""
    if len(before) != len(now):
        return False
    copied = [axis for axis, size in enumerate(written) if size == 0]
    changed = [axis for axis in range(len(now)) if before[axis] != now[axis] and axis not in copied]
    if not changed or -1 not in written:
        return not changed
    sizes, free = [size or now[axis] for axis, size in enumerate(written)], written.index(-1)
    slower, faster = prod(now[1 : changed[0]]), prod(now[changed[-1] + 1 :])
    return slower % prod(sizes[1:free]) == 0 and faster % prod(sizes[free + 1 :]) == 0


def flattened_dims(call: Call, dims: Shape) -> Shape:
    axis = call.attribute("axis", int, 1)
    axis = axis if axis == len(dims) else normal_axis(axis, len(dims))
    return prod(dims[:axis]), prod(dims[axis:])


def squeezed_dims(call: Call, dims: Shape) -> Shape:
    axes = [normal_axis(axis, len(dims)) for axis in call.listed("axes", 1, ())]
    if any(dims[axis] != 1 for axis in axes):
        raise call.misfit(f"can't remove axes {axes} of {spoken(dims)}, as they are not all of size 1")
    return tuple(size for axis, size in enumerate(dims) if (axis not in axes if axes else size != 1))


def unsqueezed_dims(call: Call, dims: Shape) -> Shape:
    listed = call.listed("axes", 1)
    result = list(dims)
    for axis in sorted(normal_axis(axis, len(dims) + len(listed)) for axis in listed):
        result.insert(axis, 1)
    return tuple(result)


REGROUPINGS = {"Flatten": flattened_dims, "Squeeze": squeezed_dims, "Unsqueeze": unsqueezed_dims}


@operator(list(REGROUPINGS), "reshape flatten")
def _regroup(call: Call) -> Tensor:
    x = call.tensor()
    return reshaped(call, x, REGROUPINGS[call.step.op](call, call.full_dims(x)))


def transposed(call: Call, x: Tensor, order: Sequence[int], role: str = "") -> Tensor:
    if sorted(order) != list(range(len(x.dims))):
        raise invalid(f"has the order {list(order)}, which does not list each axis of {spoken(x.dims)} once")
    kept = tuple(x.axis(axis) for axis in order if axis != x.hidden)
    node = x.node if list(kept) == sorted(kept) else call.add(layers.Permute(order=kept), [x], role)
    batch = None if x.batch is None else order.index(x.batch)
    return Tensor(node, tuple(x.dims[axis] for axis in order), batch, x.outer)


@operator("Transpose", "permute")
def _transpose(call: Call) -> Tensor:
    x = call.tensor()
    order = call.integers("perm", ()) or range(len(x.dims))[::-1]
    return transposed(call, x, [normal_axis(axis, len(x.dims)) for axis in order])


@operator("SpaceToDepth", "pixel_unshuffle")
@operator("DepthToSpace", "pixel_shuffle")
def _shuffle(call: Call) -> Tensor:
    layer = layers.PixelShuffle if call.step.op == "DepthToSpace" else layers.PixelUnshuffle
    return call.apply_to_each(layer(factor=call.attribute("blocksize", int)), call.samples())
