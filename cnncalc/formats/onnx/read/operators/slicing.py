"""Operators that take tensors apart and put them together."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod

from cnncalc import layers
from cnncalc.core.shape import MAX_SIZE, Shape
from cnncalc.core.window import ceil_div
from cnncalc.formats.onnx.read.call import Call, normal_axis, replaced, spoken
from cnncalc.formats.onnx.read.operators.elementwise import aligned
from cnncalc.formats.onnx.read.operators.reshaping import reshaped, transposed
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.values import Const, MixesSamples, Tensor, Value, invalid, unsupported


def _taken(call: Call, x: Tensor, axis: int, positions: range, role: str = "") -> Tensor:
    size = call.full_dims(x)[axis]
    if positions == range(size):
        return x
    x, (axis,) = call.along(x, [axis])
    step = positions.step if len(positions) > 1 else 1
    start, stop = (positions[0], positions[-1] + (1 if step > 0 else -1)) if positions else (size, size)
    layer = layers.Slice(start=start or (None if step > 0 else 0), stop=None if stop in (-1, size) else stop)
    return call.apply(layer.replace(step=step, axis=axis), x, role=role)


def slices(call: Call, dims: Shape) -> dict[int, range]:
    """The positions that a `Slice` takes from each axis that it names."""
    starts, ends = call.listed("starts", 1), call.listed("ends", 2)
    axes = call.listed("axes", 3, tuple(range(len(starts))))
    steps = call.listed("steps", 4, (1,) * len(starts))
    taken = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = dims[normal_axis(axis, len(dims))]
        # Unlike Python, ONNX clamps a backward slice's start to the first position.
        taken[axis % len(dims)] = range(size)[max(start, -size) : end : step]
    return taken


@operator("Slice", "slice")
def _slice(call: Call) -> Tensor:
    x = call.tensor()
    before, dims = call.exported_dims(), call.full_dims(x)
    for (axis, positions), end in zip(slices(call, dims).items(), call.listed("ends", 2), strict=True):
        if before and before[axis] != call.value(0).dims[axis] and 1 < end < MAX_SIZE - 1 and call.is_frozen(2):
            call.frozen.append(f"stops at position {end:,}, which was meant for an axis of {before[axis]:,}")
        x = _taken(call, x, axis, positions)
    return x


@operator("Split", "slice")
def _split(call: Call) -> list[Tensor]:
    x, count = call.tensor(), len(call.step.outputs)
    axis = normal_axis(call.attribute("axis", int, 0), len(x.dims))
    size = call.full_dims(x)[axis]
    each = ceil_div(size, count)
    sizes = call.listed("split", 1, ()) or (*(each,) * (count - 1), size - each * (count - 1))
    if sum(sizes) != size or len(sizes) != count or min(sizes) < 0:
        raise call.misfit(f"can't split an axis of {size:,} into {count} parts of {', '.join(map(str, sizes))}")
    return [_taken(call, x, axis, range(*bounds)) for bounds in pairwise(accumulate(sizes, initial=0))]


def _runs(indices: Sequence[int]) -> list[range]:
    """The indices as few evenly spaced runs."""
    runs: list[range] = []
    for index in indices:
        step = index - runs[-1][-1] if runs else 0
        if step and (len(runs[-1]) == 1 or step == runs[-1].step):
            runs[-1] = range(runs[-1].start, index + step, step)
        else:
            runs.append(range(index, index + 1))
    return runs


@operator("Gather", "slice embedding")
def _gather(call: Call) -> Tensor:
    data, indices = call.value(0), call.value(1)
    axis = normal_axis(call.attribute("axis", int, 0), len(data.dims))
    if isinstance(indices, Tensor):
        if not (isinstance(data, Const) and len(data.dims) == 2 and axis == 0):
            raise unsupported("picks positions by the input's values")
        return _embedding(call, data, indices)
    x = call.tensor()
    dims = call.full_dims(x)
    positions = call.listed("indices", 1)
    if not positions or not all(-dims[axis] <= position < dims[axis] for position in positions):
        raise call.misfit(f"picks positions that are not on axis {axis} of {spoken(dims)}")
    parts = [_taken(call, x, axis, run) for run in _runs([position % dims[axis] for position in positions])]
    return reshaped(call, joined(call, parts, axis), (*dims[:axis], *indices.dims, *dims[axis + 1 :]), "reshape")


def _embedding(call: Call, table: Const, indices: Tensor) -> Tensor:
    dims = call.full_dims(indices)
    codes = reshaped(call, indices, (call.batch, prod(indices.dims)), "reshape")
    if codes.hidden != 0:
        raise MixesSamples
    layer = layers.Embedding(vocabulary=table.dims[0], size=table.dims[1])
    vectors = Tensor(call.add(layer, [codes], arrays={"weight": table}), (1, table.dims[1], codes.dims[1]))
    return reshaped(call, transposed(call, vectors, (0, 2, 1), "permute"), (*dims, table.dims[1]), "reshape")


def joined(call: Call, values: Sequence[Value], axis: int, role: str = "") -> Tensor:
    parts = [value for value in values if value.dims[axis]]
    if len(parts) == 1 and isinstance(parts[0], Tensor):
        return parts[0]
    if any(isinstance(part, Const) for part in parts):
        concatenated_dims(call, [call.full_dims(part) for part in parts], axis)
    operands, lead = aligned(call, [p if isinstance(p, Const) else call.along(p, [axis])[0] for p in parts])
    node = call.add(layers.Concat(axis=lead.axis(axis)), operands, role)
    return lead._replace(node=node, dims=replaced(lead.dims, axis, sum(part.dims[axis] for part in operands)))


def concatenated_dims(call: Call, shapes: Sequence[Shape], axis: int) -> Shape:
    if len({replaced(dims, axis, 0) for dims in shapes}) > 1:
        raise call.misfit(f"can't join {' with '.join(map(spoken, shapes))} along axis {axis}")
    return replaced(shapes[0], axis, sum(dims[axis] for dims in shapes))


@operator("Concat", "concat")
def _concat(call: Call) -> Tensor:
    values = [call.value(index) for index in range(len(call.inputs))]
    if len({len(value.dims) for value in values}) != 1:
        raise invalid("joins tensors with different numbers of axes")
    return joined(call, values, normal_axis(call.attribute("axis", int), len(values[0].dims)))
