"""Operators that regroup or reorder axes, take tensors apart and put them together."""

from __future__ import annotations

from itertools import accumulate
from math import prod

from cnncalc import layers
from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape
from cnncalc.core.window import ceil_div
from cnncalc.formats.importer import Const, Operand, Tensor, unsupported
from cnncalc.formats.importer.images import on_images
from cnncalc.formats.importer.matrices import embedded, regrouped
from cnncalc.formats.importer.reshaping import reshaped, resolved, squeezed_dims, transposed, unsqueezed_dims
from cnncalc.formats.importer.slicing import concatenated, picked, selected, sliced, split
from cnncalc.formats.importer.tensors import normal_axis, spoken
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.operators.general import general
from cnncalc.formats.onnx.read.operators.table import operator


def _target(call: Call, dims: Shape) -> Shape | None:
    written = call.listed("shape", 1)
    copied = written if call.flag("allowzero") else tuple(size or dims[axis] for axis, size in enumerate(written))
    return resolved(copied, prod(dims))


def regrouped_dims(call: Call) -> Shape:
    dims = call.dims()
    if call.op == "Squeeze":
        return squeezed_dims(call, dims, call.listed("axes", 1, ()))
    if call.op == "Unsqueeze":
        return unsqueezed_dims(dims, call.listed("axes", 1))
    if call.op == "Flatten":
        axis = len(dims) if call.attribute("axis", int, 1) == len(dims) else call.axis(1)
        return prod(dims[:axis]), prod(dims[axis:])
    if (target := _target(call, dims)) is not None:
        return target
    message = f"can't reshape {spoken(dims)} to {spoken(call.listed('shape', 1))}"
    if call.batch > 1 and _target(call, call.value(0).dims):
        raise Fault("fixed-size", f"{message}: the file fixes the batch at 1", "leave out `--batch`")
    raise call.misfit(message)


@operator("Flatten Squeeze Unsqueeze")
def _regroup(call: Call) -> Tensor:
    return reshaped(call, call.tensor(), regrouped_dims(call))


@operator("Reshape")
def _reshape(call: Call) -> Tensor:
    x, written, before = call.tensor(), call.listed("shape", 1), call.exported_dims()
    flattens = len(written) == 2 and x.hidden == 0 and written[0] in (-1, 0, 1, call.batch)
    if flattens and (written[1] == prod(before or x.dims) or written == (1, -1)):
        return reshaped(call, x, (call.batch, prod(x.dims)))
    target, old = regrouped_dims(call), call.as_exported and call.as_exported[1]
    if before and isinstance(old, Const) and old.values == written and not _follows_change(before, x.dims, written):
        call.warn_frozen(f"reshapes to {spoken(written)}, which was meant for {spoken(before)}")
    return reshaped(call, x, target)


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


@operator("Transpose")
def _transpose(call: Call) -> Tensor:
    return transposed(call, call.tensor(), call.integers("perm", ()) or range(len(call.dims()))[::-1])


@operator("SpaceToDepth DepthToSpace")
def _shuffle(call: Call) -> Tensor:
    layer = layers.PixelShuffle if call.op == "DepthToSpace" else layers.PixelUnshuffle
    return on_images(call, layer(factor=call.attribute("blocksize", int)), call.tensor())


def slices(call: Call) -> dict[int, slice]:
    """For each axis that a `Slice` names."""
    dims, starts, ends = call.dims(), call.listed("starts", 1), call.listed("ends", 2)
    axes = [normal_axis(axis, len(dims)) for axis in call.listed("axes", 3, tuple(range(len(starts))))]
    bounds = zip(axes, starts, ends, call.listed("steps", 4, (1,) * len(starts)), strict=True)
    # Unlike Python, ONNX clamps a backward slice's start to the first position.
    return {axis: slice(max(start, -dims[axis]), end, step) for axis, start, end, step in bounds}


@operator("Slice")
def _slice(call: Call) -> Tensor:
    x, before = call.tensor(), call.exported_dims()
    for axis, bounds in slices(call).items():
        if before and 1 < before[axis] <= bounds.stop < x.dims[axis] and call.is_frozen(2):
            call.warn_frozen(f"stops at position {bounds.stop:,}, which was meant for an axis of {before[axis]:,}")
        x = sliced(call, x, axis, bounds)
    return x


@operator("Split")
def _split(call: Call) -> list[Tensor]:
    axis, count = call.axis(0), len(call.step.outputs)
    size = call.dims()[axis]
    each = ceil_div(size, count)
    sizes = call.listed("split", 1, ()) or (*(each,) * (count - 1), size - each * (count - 1))
    return split(call, call.tensor(), axis, sizes)


@operator("SplitToSequence")
def _part(call: Call) -> Tensor:
    """With the `SequenceAt` that reads it, whose position is the third input."""
    if not call.flag("part"):
        raise unsupported("makes a list of tensors, which can only be read part by part")
    axis, sizes, (at,) = call.axis(0), call.listed("split", 1, (1,)), call.listed("position", 2)
    if call.given(1) is None and not call.flag("keepdims", 1):
        return selected(call, call.tensor(), axis, at)
    is_listed = call.given(1) and call.dims(1)
    starts = list(accumulate(sizes[:-1], initial=0)) if is_listed else range(0, call.dims()[axis], sizes[0])
    return sliced(call, call.tensor(), axis, slice(starts[at], starts[at] + sizes[at if is_listed else 0]))


def gathered_dims(call: Call) -> Shape:
    return (*call.dims()[: call.axis(0)], *call.dims(1), *call.dims()[call.axis(0) + 1 :])


@operator("Gather")
def _gather(call: Call) -> Tensor:
    data, indices, axis, dims = call.value(0), call.value(1), call.axis(0), call.dims()
    if call.learned(data) and len(dims) == 2 and axis == 0:
        return embedded(call, call.tensor(1), *dims, table=call.const(0, "table"))
    positions = indices.values if isinstance(indices, Const) else None
    if positions is not None and not (positions and all(-dims[axis] <= each < dims[axis] for each in positions)):
        raise call.misfit(f"picks positions that are not on axis {axis} of {spoken(dims)}")
    before = call.exported_dims()
    if before and before[axis] != data.dims[axis] and call.is_frozen(1) and prod(indices.dims) > 1:
        call.warn_frozen(f"picks positions that were meant for an axis of {before[axis]:,}")
    if parts := picked(call, data, axis, positions or ()):
        return reshaped(call, parts, gathered_dims(call), "reshape")
    call.inputs = [call.along(data, [axis])[0] if isinstance(data, Tensor) else data, indices]
    return general(call, "gather", gathered_dims(call))


def joined_values(call: Call) -> list[Operand]:
    """A join of a list may be along a new axis."""
    new = [call.attribute("axis", int)] * call.flag("new_axis")
    return [regrouped(call, each, unsqueezed_dims(call.full_dims(each), new)) if new else each for each in call.values]


@operator("Concat")
def _concat(call: Call) -> Tensor:
    return concatenated(call, joined_values(call), call.attribute("axis", int))
