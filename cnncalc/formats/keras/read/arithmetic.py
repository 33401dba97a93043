"""Merge layers, and the arithmetic that Keras records as operations."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from cnncalc import layers
from cnncalc.core.dtypes import checked_dtype
from cnncalc.formats.importer import Const, Operand, Tensor
from cnncalc.formats.importer.arithmetic import combined, reduced, times, unit_length
from cnncalc.formats.importer.call import promoted
from cnncalc.formats.importer.matrices import einsum, product, regrouped, reordered, tensordot
from cnncalc.formats.importer.reshaping import swapped_axes
from cnncalc.formats.importer.tensors import normal_axis, scalar
from cnncalc.formats.keras.read.call import Call, Translation
from cnncalc.formats.keras.read.fields import is_integer, listed
from cnncalc.layers.logic import COMPARISONS
from cnncalc.layers.merge import Elementwise


def combine(call: Call, kind: Any, values: Sequence[Any], role: str = "") -> Tensor:
    operands = [call.operand(value) for value in values]
    if all(isinstance(each, Const) for each in operands):
        raise call.refuse("of constants alone")
    return combined(call, kind, operands, role)


def _merge(kind: type[Elementwise], call: Call) -> Tensor:
    # Keras 3 writes HDF5 without the module that would tell the operation `Add` from the layer.
    operands = call.arguments if len(call.arguments) > 1 else listed(call.argument(0, "inputs"))
    return call.x if len(operands) == 1 else _merged(call, kind, operands)


def _merged(call: Call, kind: type[Elementwise], operands: Sequence[Any], role: str = "") -> Tensor:
    if len(call.arguments) == 1 and operands and all(isinstance(each, Tensor) for each in operands):
        return combined(call, kind, operands, role, behind_batch=True)
    return combine(call, kind, operands, role)


def _binary(kind: Any, call: Call) -> Tensor:
    return combine(call, kind, [call.argument(0, "x|x1"), call.argument(1, "y|x2")])


def _function(op: str, call: Call) -> Tensor:
    call.dtype = "bool" if op in COMPARISONS else call.dtype
    return _binary(partial(layers.Binary, op=op), call)


def _where(call: Call) -> Tensor:
    if len(call.arguments) < 2 and not call.has("x1|x"):
        raise call.refuse("whose output's size depends on its values")
    condition, *choices = call.argument(0, "condition"), call.argument(1, "x1|x"), call.argument(2, "x2|y")
    dtypes = [each.dtype for each in choices if isinstance(each, Tensor)]
    call.dtype = call.dtype or promoted(dtypes or ["int32"])
    return combine(call, layers.Where, [condition, *choices])


def _bias_add(call: Call) -> Tensor:
    x, bias = call.x, call.operand(call.get("bias"))
    if call.text("data_format").startswith("NC") and len(bias.dims) == 1:
        bias = regrouped(call, bias, (*bias.dims, *(1 for _ in x.dims[2:])))
    return combined(call, layers.Add, [x, bias])


def average(call: Call, tensors: Sequence[Tensor]) -> Tensor:
    if len(tensors) == 1:
        return tensors[0]
    return combined(call, layers.Divide, [_merged(call, layers.Add, tensors, "sum"), scalar(len(tensors))])


def _scaled_residual(call: Call) -> Tensor:
    """Inception-ResNet's `inputs[0] + inputs[1] * scale`."""
    if len(tensors := call.tensors()) != 2:
        raise call.wrong("inputs", "two tensors")
    return combined(call, layers.Add, [tensors[0], times(call, tensors[1], call.number("scale"), "scale")])


def _rescaling(call: Call) -> Tensor:
    x, scale, offset = call.x, call.operand(call.get("scale")), call.operand(call.get("offset"))
    if call.layout == "channels_first" and len(x.dims) == 4 and len(scale.dims) == 1:
        scale = regrouped(call, scale, (*scale.dims, 1, 1))  # Keras lines a list of factors up with the channels
    scaled = combined(call, layers.Multiply, [x, scale])
    is_zero = isinstance(offset, Const) and offset.is_filled_with(0)
    return scaled if is_zero else combined(call, layers.Add, [scaled, offset], "offset")


def _dot(call: Call) -> Tensor:
    tensors, numbers = call.tensors(), call.integers("axes")
    if len(tensors) != 2 or len(numbers) not in (1, 2) or not all(x.hidden == 0 and len(x.dims) < 4 for x in tensors):
        raise call.refuse("of anything but two vectors or matrices")
    operands = []
    for x, number, inner, role in zip(tensors, (numbers * 2)[:2], (2, 1), ("left", "right"), strict=True):
        call.along(x, [number])
        if call.flag("normalize"):
            x = unit_length(call, x, [number], role=role)
        is_turned = len(x.dims) == 3 and normal_axis(number, 3) != inner
        operands.append(swapped_axes(call, x, 1, 2, role) if is_turned else x)
    return call.apply(layers.Matmul(layout=call.layout), *operands)


def _matmul(call: Call) -> Tensor:
    sides = []
    for side, key in zip(_sides(call), "ab", strict=True):
        if call.flag(f"transpose_{key}", False) or call.flag(f"adjoint_{key}", False):
            order = list(range(len(side.dims)))
            side = reordered(call, side, order[:-2] + order[-2:][::-1], f"transpose_{key}")
        sides.append(side)
    return product(call, sides[0], sides[1])


def _sides(call: Call) -> tuple[Operand, Operand]:
    return call.operand(call.argument(0, "a|x1")), call.operand(call.argument(1, "b|x2"))


def _numpy_dot(call: Call) -> Tensor:
    left, right = _sides(call)
    return tensordot(call, left, right, [-1], [-2]) if len(right.dims) > 2 else product(call, left, right)


def _tensordot(call: Call) -> Tensor:
    (left, right), axes = _sides(call), call.argument(2, "axes", 2)
    if is_integer(axes) and 0 <= axes <= len(left.dims):
        axes = [list(range(-axes, 0)), list(range(axes))]
    pair = [listed(side) for side in listed(axes)]
    if len(pair) != 2 or len(pair[0]) != len(pair[1]) or not all(map(is_integer, pair[0] + pair[1])):
        raise call.wrong("axes", "a number of axes, or as many for one side as for the other")
    return tensordot(call, left, right, pair[0], pair[1])


def _einsum(call: Call) -> Tensor:
    given = [each for each in call.arguments if not isinstance(each, str)]
    equation = next((each for each in call.arguments if isinstance(each, str)), None)
    operands = [call.operand(each) for each in given] or list(call.tensors())
    return einsum(call, equation or call.text("subscripts|equation"), operands)


def _reduce(op: str, call: Call, dtype: str | None = None) -> Tensor:
    if call.has("weights"):
        raise call.refuse("with weights", "multiply by them, and take the `sum`")
    call.dtype = "int32" if op.startswith("arg") and not call.kind.startswith("tf.") else dtype or call.dtype
    return reduced(call, op, call.x, call.axes_or_all(), call.flag("keep_dims|keepdims", False))


def _norm(call: Call) -> Tensor:
    order = call.get("ord", 2)
    if order not in (1, 2, "fro", "euclidean") or (call.has("ord") and order in (1, 2) and call.axes_or_all()[1:]):
        raise call.refuse(f"of order {order}")
    return _reduce("l1" if order == 1 else "l2", call)


def _normalize(call: Call) -> Tensor:
    if (order := call.integer("order", 2)) not in (1, 2):
        raise call.refuse(f"of order {order}")
    return unit_length(call, call.x, call.axes_or_all(), f"l{order}")


def _clip(call: Call) -> Tensor:
    low, high = (call.optional_number(f"x_{end}|clip_value_{end}|{end}_value") for end in ("min", "max"))
    return call.apply(layers.Clip(min=low, max=high), call.x)


def _math(op: str, call: Call) -> Tensor:
    return call.apply(layers.Math(op=op), call.x)


MERGES = ("Add", "Subtract", "Multiply", "Maximum", "Minimum")
LAYERS: dict[str, Translation] = {
    **{name: partial(_merge, getattr(layers, name)) for name in MERGES},
    "Average": lambda call: average(call, call.tensors()),
    "Dot": _dot,
    "Rescaling": _rescaling,
    "UnitNormalization": _normalize,
    "CustomScaleLayer": _scaled_residual,
}
_MATH = "abs sign square sqrt rsqrt reciprocal exp log erf sin cos floor ceil round"
OPERATIONS: dict[str, Translation] = {
    **{name.lower(): partial(_binary, getattr(layers, name)) for name in MERGES},
    **dict.fromkeys(("divide", "true_divide", "divide_no_nan"), partial(_binary, layers.Divide)),
    **dict.fromkeys(("power", "pow"), partial(_binary, layers.Power)),
    **{f"logical_{op}" if op in ("and", "or", "xor") else op: partial(_function, op) for op in COMPARISONS},
    **{op: partial(_function, op) for op in ("floor_divide", "hypot", "atan2")},
    "mod": partial(_function, "remainder"),
    "arctan2": partial(_function, "atan2"),
    "where": _where,
    "bias_add": _bias_add,
    "add_n": partial(_merge, layers.Add),
    "matmul": _matmul,
    "dot": _numpy_dot,
    "tensordot": _tensordot,
    "inner": lambda call: tensordot(call, *_sides(call), [-1], [-1]),
    "einsum": _einsum,
    **{op: partial(_reduce, op) for op in ("mean", "sum", "max", "min", "prod", "logsumexp", "argmax", "argmin")},
    **{name: partial(_reduce, op) for name, op in {"amax": "max", "amin": "min", "average": "mean"}.items()},
    "any": partial(_reduce, "max", dtype="bool"),
    "all": partial(_reduce, "min", dtype="bool"),
    "norm": _norm,
    **dict.fromkeys(("normalize", "l2_normalize"), _normalize),
    **dict.fromkeys(("clip", "clip_by_value"), _clip),
    **{op: partial(_math, op) for op in _MATH.split()},
    "absolute": partial(_math, "abs"),
    "negative": partial(_math, "neg"),
    **dict.fromkeys(("cast", "saturate_cast"), lambda call: call.cast(call.x, checked_dtype(call.text("dtype")))),
}
