"""Activations, arithmetic and reductions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import isclose, prod
from typing import Any

from cnncalc import layers
from cnncalc.core.dtypes import checked_dtype
from cnncalc.formats.importer import Const, Tensor, unsupported
from cnncalc.formats.importer.arithmetic import combined, factor_axes, reduced, softmax, times
from cnncalc.formats.importer.reshaping import reshaped
from cnncalc.formats.importer.tensors import scalar, shortened, spoken
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.tensors import dtype_of
from cnncalc.layers import Layer
from cnncalc.layers.merge import Elementwise

_MATH = "Abs Neg Sign Sqrt Reciprocal Exp Log Erf Sin Cos Floor Ceil Round Softsign"
PLAIN: dict[str, Layer] = {
    **{op: getattr(layers, op)() for op in ("Relu", "Sigmoid", "Tanh", "Softplus", "Mish", "HardSwish", "Selu")},
    **{op: layers.Math(op=op.lower()) for op in _MATH.split()},
}
JOINING: dict[str, type[Elementwise]] = {
    "Add": layers.Add,
    "Sum": layers.Add,
    "Sub": layers.Subtract,
    "Mul": layers.Multiply,
    "Div": layers.Divide,
    "Pow": layers.Power,
    "Max": layers.Maximum,
    "Min": layers.Minimum,
}
TESTS = {
    **{op: op.lower() for op in ("Equal", "Less", "Greater", "And", "Or", "Xor")},
    "LessOrEqual": "less_equal",
    "GreaterOrEqual": "greater_equal",
    "Not": "equal",
    "IsNaN": "not_equal",
}
REDUCTIONS = {
    **{f"Reduce{op}": op.lower() for op in ("Mean", "Sum", "Max", "Min", "Prod", "L1", "L2", "LogSumExp")},
    "ReduceSumSquare": "sum_square",
}
_FLOAT32_LIMIT = 3.4e38  # what older opsets write for "no limit"


def _hard_sigmoid(call: Call) -> Layer:
    slope = call.number("alpha", 0.2)
    return layers.HardSigmoid() if isclose(slope, 1 / 6, rel_tol=1e-3) else layers.HardSigmoid(slope=slope)


def _setting(call: Call, name: str, index: int, default: float) -> float:
    return call.number(name, default) if call.given(index) is None else shortened(call.known(index, f"`{name}`")[0])


def _clip(call: Call) -> Layer:
    limits = (_setting(call, name, index, _FLOAT32_LIMIT) for index, name in ((1, "min"), (2, "max")))
    low, high = (limit if abs(limit) < _FLOAT32_LIMIT else None for limit in limits)
    named: dict[object, Layer] = {(0, 6): layers.Relu6(), (0, None): layers.Relu(), (None, None): layers.Identity()}
    return named.get((low, high)) or layers.Clip(min=low, max=high)


_CONFIGURED: dict[str, Callable[[Call], Layer]] = {
    "LeakyRelu": lambda call: layers.LeakyRelu(slope=call.number("alpha", 0.01)),
    "Elu": lambda call: layers.Elu(alpha=call.number("alpha", 1.0)),
    "Gelu": lambda call: layers.Gelu(approximate=call.attribute("approximate", str, "none")),
    "HardSigmoid": _hard_sigmoid,
    "Dropout": lambda call: layers.Dropout(rate=_setting(call, "ratio", 1, 0.5)),
}


@operator(*PLAIN, *_CONFIGURED)
def _pointwise(call: Call) -> Tensor:
    return call.apply(PLAIN.get(call.op) or _CONFIGURED[call.op](call), call.tensor())


@operator(*JOINING)
def _arithmetic(call: Call) -> Tensor:
    x, *others = values = call.values if call.op in ("Sum", "Max", "Min") else [call.value(0), call.value(1)]
    if call.op == "Pow":
        call.dtype, power = call.dtype or x.dtype, others[0]
        if isinstance(power, Const) and power.is_filled_with(2) and power.dims in ((), (1,)) and x.dims:
            return call.apply(layers.Math(op="square"), call.tensor())
    return combined(call, JOINING[call.op], values) if others else call.tensor()


@operator("Clip")
def _clipped(call: Call) -> Tensor:
    """Limits that are learned, or come from the input, are a maximum and a minimum."""
    x, limits = call.tensor(), [call.given(1), call.given(2)]
    if all(isinstance(limit, Const) and limit.values and not limit.arrays for limit in filter(None, limits)):
        return call.apply(_clip(call), x)
    for op, limit in zip(("Max", "Min"), limits, strict=True):
        x = combined(call, JOINING[op], [x, limit]) if limit else x
    return x


@operator("Celu Swish QuickGelu")
def _stretched(call: Call) -> Tensor:
    """Each is the plain function, with both its axes stretched by `alpha`."""
    alpha = call.number("alpha", 1.702 if call.op == "QuickGelu" else 1.0)
    layer, factor = (layers.Elu(), 1 / alpha) if call.op == "Celu" else (layers.Silu(), alpha)
    if alpha == 1:
        return call.apply(layer, call.tensor())
    return times(call, call.apply(layer, times(call, call.tensor(), factor)), 1 / factor)


@operator("Mean")
def _mean(call: Call) -> Tensor:
    values = call.values
    return times(call, combined(call, layers.Add, values), 1 / len(values)) if values[1:] else call.tensor()


@operator("Erfc")
def _erfc(call: Call) -> Tensor:
    """Not in the standard, but tf2onnx writes it for GELU."""
    return combined(call, layers.Subtract, [scalar(1), call.apply(layers.Math(op="erf"), call.tensor(), role="erf")])


def result_type(call: Call) -> str:
    """Of a comparison or a cast."""
    if call.op in TESTS:
        return "bool"
    named = call.dtype or (call.value(1).dtype if call.op == "CastLike" else dtype_of(call.attribute("to", int)))
    return checked_dtype(named)


@operator("Cast CastLike")
def _cast(call: Call) -> Tensor:
    return call.cast(call.tensor(), result_type(call))


@operator("Identity")
def _identity(call: Call) -> Tensor:
    return call.tensor()


@operator(*TESTS, "Mod")
def _binary(call: Call) -> Tensor:
    x = call.value(0)
    other = scalar(0)._replace(dtype=x.dtype) if call.op == "Not" else x if call.op == "IsNaN" else call.value(1)
    call.dtype = "bool" if call.op in TESTS else call.dtype
    kind: Any = partial(layers.Binary, op=TESTS.get(call.op, "remainder"))
    return combined(call, kind, [x, other])


@operator("Where")
def _where(call: Call) -> Tensor:
    call.dtype = call.dtype or call.value(1).dtype
    return combined(call, layers.Where, [call.value(index) for index in range(3)])


@operator("PRelu")
def _prelu(call: Call) -> Tensor:
    x, slope = call.tensor(), call.const(1, "slope")
    if (varying := factor_axes(call, x, slope)) is None:
        call.along(x, [axis for axis in range(-len(slope.dims), 0) if slope.dims[axis] > 1])
        raise call.misfit(f"has slopes of {spoken(slope.dims)}, which don't fit {spoken(x.dims)}")
    if call.is_derived(slope):
        raise unsupported("works out its slopes from weights of other sizes")
    x, axes = call.along(x, varying)
    layer = layers.PRelu(per_channel=bool(axes)) if axes in ((), (0,)) else layers.PRelu(axes=axes)
    return call.apply(layer, x, weights={"weight": slope})


@operator(*REDUCTIONS, "ReduceLogSum")
def _reduce(call: Call) -> Tensor:
    x, axes, op = call.tensor(), call.listed("axes", 1, ()), REDUCTIONS.get(call.op, "sum")
    if x.dims and (axes or not call.flag("noop_with_empty_axes")):
        x = reduced(call, op, x, axes or range(len(x.dims)), call.flag("keepdims", 1), as_pool=True)
    elif left := {"l1": "abs", "l2": "abs", "sum_square": "square"}.get(op):
        x = call.apply(layers.Math(op=left), x)
    return x if call.op in REDUCTIONS else call.apply(layers.Math(op="log"), x)


@operator("ArgMax ArgMin")
def _arg_extreme(call: Call) -> Tensor:
    return reduced(call, call.op.lower(), call.tensor(), [call.axis(0)], call.flag("keepdims", 1))


def norm_op(call: Call) -> str:
    power = call.attribute("p", int, 2)
    if power not in (1, 2):
        raise unsupported(f"takes the L{power} norm; only L1 and L2 have a layer")
    return f"l{power}"


@operator("GlobalLpPool")
def _global_lp_pool(call: Call) -> Tensor:
    return reduced(call, norm_op(call), call.tensor(), range(2, len(call.dims())), keepdims=True)


@operator("LogSoftmax Softmax")
def _softmax(call: Call) -> Tensor:
    x, dims, logarithm = call.tensor(), call.dims(), call.op == "LogSoftmax"
    axis = call.axis(-1 if call.opset >= 13 else 1)
    if call.opset >= 13 or prod(dims[axis + 1 :]) == 1:
        return softmax(call, x, axis, logarithm)
    # Before opset 13, all the axes from `axis` on are one.
    rows = reshaped(call, x, (*dims[:axis], prod(dims[axis:])), "reshape")
    return reshaped(call, softmax(call, rows, axis, logarithm), dims, "reshape")
