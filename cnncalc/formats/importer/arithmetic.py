"""Arithmetic with NumPy's broadcasting, and reductions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.importer.call import Call, part_of, unstretched
from cnncalc.formats.importer.faults import MixesSamples
from cnncalc.formats.importer.tensors import Const, Operand, Tensor, normal_axis, replaced, scalar, spoken, with_rank
from cnncalc.layers.merge import Elementwise

_GLOBAL_POOLS = {"mean": layers.GlobalAvgPool, "max": layers.GlobalMaxPool}


def broadcast_dims(call: Call, shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    sizes = [set(column) - {1} for column in zip(*(with_rank(dims, rank) for dims in shapes), strict=True)]
    if any(len(column) > 1 for column in sizes):
        raise call.misfit(f"can't broadcast {' with '.join(map(spoken, shapes))}")
    return tuple(min(column, default=1) for column in sizes)


def common_forms(call: Call, operands: Sequence[Operand], behind_batch: bool = False) -> list[Tensor]:
    """The axes that each operand needs for a layer to join them: equal ranks, and the batch in one place.

    A tensor of lower rank gets its new axes in front, as in NumPy, or else behind its batch, as in Keras's layers.
    """
    rank = max(len(operand.dims) for operand in operands)
    forms = [_lifted(call, operand, rank, behind_batch) for operand in operands]
    lead = _lead(forms)
    axis = lead.batch
    if axis is not None and call.batch > 1:
        return [_sharing_batch(call, *pair, lead, axis) for pair in zip(operands, forms, strict=True)]
    if axis is not None and any(form.dims[axis] != 1 for form in forms):
        axis = None
    return [form._replace(batch=axis) for form in forms]


def _lead(forms: Sequence[Tensor]) -> Tensor:
    return next((form for form in forms if form.batch is not None), forms[0])


def _lifted(call: Call, operand: Operand, rank: int, behind_batch: bool) -> Tensor:
    dims, more = with_rank(operand.dims, rank), rank - len(operand.dims)
    if isinstance(operand, Const):
        return Tensor("", dims, None, 1, call.importer.layout)
    if behind_batch and operand.batch == 0:
        return operand.in_form((operand.dims[0], *(1,) * more, *operand.dims[1:]), 0, operand.outer)
    return operand.in_form(dims, None if operand.batch is None else operand.batch + more, operand.outer)


def _sharing_batch(call: Call, operand: Operand, form: Tensor, lead: Tensor, axis: int) -> Tensor:
    size = lead.dims[axis]
    if form.batch is None and form.dims[axis] == 1:
        return form._replace(batch=lead.hidden)
    if isinstance(operand, Const) and form.dims[axis] == size * call.batch:  # expanded over the batch
        return form._replace(dims=replaced(form.dims, axis, size), batch=axis, outer=lead.outer)
    if (form.batch, form.outer, form.dims[axis]) != (axis, lead.outer, size):
        raise MixesSamples
    return form


def aligned(call: Call, operands: Sequence[Operand], role: str = "") -> tuple[list[Tensor], Tensor]:
    """Nodes for all the operands in their `common_forms`, and a form that says where the batch is."""
    forms = common_forms(call, operands)
    return [_in_form(call, *pair, operands, role) for pair in zip(operands, forms, strict=True)], _lead(forms)


def _in_form(call: Call, operand: Operand, form: Tensor, beside: Sequence[Operand], role: str) -> Tensor:
    if isinstance(operand, Tensor):
        return call.recast(operand, form, part_of(role, "reshape"))
    dtype = next((each.dtype for each in beside if isinstance(each, Tensor)), "")
    return call.constant(operand, form._replace(dtype=dtype), part_of(role, "constant"))


def combined(
    call: Call, kind: type[Elementwise], operands: Sequence[Operand], role: str = "", behind_batch: bool = False
) -> Tensor:
    """Value by value. A tensor times a parameter is a `scale`."""
    x, other = operands[0], operands[-1]
    if isinstance(x, Tensor) and all(isinstance(each, Tensor) and each[1:5] == x[1:5] for each in operands):
        alike: Any = operands
        if len({each.swapped for each in alike}) == 1 and not any(each.stretched for each in alike):
            return call.apply(kind(), *alike, role=role)
    if kind is layers.Multiply and len(operands) == 2:
        x, other = (other, x) if isinstance(x, Const) else (x, other)
        if isinstance(x, Tensor) and isinstance(other, Const) and (scaled := _scaled(call, x, other, role)):
            return scaled
    if not behind_batch and any(isinstance(each, Const) for each in operands):  # the layer names other misfits
        broadcast_dims(call, [call.full_dims(each) for each in operands])
    return _broadcast(call, kind, operands, role, behind_batch)


def _scaled(call: Call, x: Tensor, factor: Const, role: str) -> Tensor | None:
    array, varying = call.array(factor), factor_axes(call, x, factor)
    if array is None or array.role != "param" or varying is None:
        return None
    x, axes = call.along(x, varying)
    per_channel = layers.Scale(per_channel=None if axes else False)
    layer = per_channel if axes in ((), (0,)) else layers.Scale(axes=tuple(sorted(axes)))
    return call.apply(layer, x, role=role, weights={"weight": factor})


def _broadcast(call: Call, kind: type[Elementwise], operands: Sequence[Operand], role: str, behind: bool) -> Tensor:
    """Axes that were expanded are stretched for free, and stay to be stretched if no operand has them whole."""
    wanted = common_forms(call, operands, behind)
    operands = [unstretched(each) if isinstance(each, Tensor) else each for each in operands]
    forms = common_forms(call, operands, behind)
    lead, sources = _lead(forms), []
    for operand, form in zip(operands, forms, strict=True):
        # A layer stretches one number, and a flat vector over the channels, by itself.
        is_flat = len(operand.dims if isinstance(operand, Const) else operand.order) <= 1
        if isinstance(operand, Const) and prod(form.dims) == 1:
            form = form.in_form((), None)
        elif is_flat and form.layout == "channels_last" and form.shape[0] == prod(form.dims):
            form = form.in_form(form.shape[:1], None)
        sources.append(_in_form(call, operand, form, operands, role))
    layer = kind() if len({source.shape for source in sources}) == 1 else kind(broadcast=True)
    node = call.add(layer, sources, role)
    made, dims = (tuple(map(max, zip(*(form.dims for form in each), strict=True))) for each in (forms, wanted))
    left = tuple(axis for axis, size in enumerate(dims) if size != made[axis])
    return call.result(node, lead)._replace(dims=dims, stretched=left)


def factor_axes(call: Call, x: Tensor, factor: Const) -> tuple[int, ...] | None:
    """The axes of `x` along which `factor` varies, if it only stretches over `x`."""
    dims = with_rank(factor.dims, len(x.dims))
    varying = tuple(axis for axis, size in enumerate(dims) if size > 1)
    if len(dims) > len(x.dims) or any(dims[axis] != x.dims[axis] for axis in varying):
        return None
    return None if call.batch > 1 and x.batch in varying else varying


def times(call: Call, x: Operand, factor: float, role: str = "multiply") -> Tensor:
    return combined(call, layers.Multiply, [x, scalar(factor)], role)


def reduced(
    call: Call, op: str, x: Tensor, axes: Iterable[int], keepdims: bool, role: str = "", as_pool: bool = False
) -> Tensor:
    """`op` is one of `reduce`'s. With `as_pool`, a mean or a maximum over all spatial axes is a global pool."""
    gone = sorted({normal_axis(axis, len(x.dims)) for axis in axes})
    x, numbers = call.along(x, gone)
    layer: layers.Layer = layers.Reduce(op=op, axes=tuple(sorted(numbers)), keepdims=keepdims)
    is_spatial = x.hidden == 0 and 1 <= len(gone) <= 3 and sorted(numbers) == list(range(1, len(x.shape)))
    if as_pool and is_spatial and op in _GLOBAL_POOLS:
        layer = _GLOBAL_POOLS[op](keepdims=keepdims)
    dtype = "int64" if op.startswith("arg") and not call.dtype else ""
    if keepdims:
        return call.apply(layer, x, role=role, dtype=dtype)
    dims = tuple(size for axis, size in enumerate(x.dims) if axis not in gone)
    form = x.in_form(dims, None if x.batch is None else x.batch - sum(axis < x.batch for axis in gone), x.outer)
    if x.layout == "channels_last" and 0 in numbers and len(form.order) > 1:  # another axis becomes the channels
        kept = call.apply(layer.replace(keepdims=True), x, role=role, dtype=dtype)
        return call.recast(kept, form, part_of(role, "squeeze"))
    return call.result(call.add(layer, [x], role, dtypes=(dtype,) if dtype else ()), form)


def softmax(call: Call, x: Tensor, axis: int, logarithm: bool = False, role: str = "") -> Tensor:
    x, (axis,) = call.along(x, [axis])
    return call.apply((layers.LogSoftmax if logarithm else layers.Softmax)(axis=axis), x, role=role)


def unit_length(call: Call, x: Tensor, axes: Iterable[int], norm: str = "l2", role: str = "") -> Tensor:
    length = reduced(call, norm, x, axes, True, part_of(role, "length"))
    return combined(call, layers.Divide, [x, length], role and part_of(role, "unit"))


def unit_mean_square(call: Call, x: Tensor, axes: Iterable[int], epsilon: float, role: str = "") -> Tensor:
    """RMS normalisation, without its scale."""
    mean = reduced(call, "mean", call.apply(layers.Math(op="square"), x, role="square"), axes, True, "mean")
    shifted = combined(call, layers.Add, [mean, scalar(epsilon)], "add")
    return combined(call, layers.Divide, [x, call.apply(layers.Math(op="sqrt"), shifted, role="sqrt")], role)
