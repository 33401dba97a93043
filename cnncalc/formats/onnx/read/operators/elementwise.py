"""Activations and arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import isclose

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.read.call import Call, padded, replaced, shortened, spoken
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.values import Const, MixesSamples, Tensor, Value, unsupported
from cnncalc.layers import Layer

PLAIN: dict[str, Layer] = {
    "Relu": layers.Relu(),
    "Sigmoid": layers.Sigmoid(),
    "Tanh": layers.Tanh(),
    "Softplus": layers.Softplus(),
    "Mish": layers.Mish(),
    "HardSwish": layers.HardSwish(),
    "Selu": layers.Selu(),
    **{
        op: layers.Math(op=op.lower())
        for op in "Abs Neg Sign Sqrt Reciprocal Exp Log Erf Sin Cos Floor Ceil Round Softsign".split()  # noqa: SIM905
    },
}
JOINING: dict[str, type[layers.merge.Elementwise]] = {
    "Add": layers.Add,
    "Sum": layers.Add,
    "Sub": layers.Subtract,
    "Mul": layers.Multiply,
    "Div": layers.Divide,
    "Pow": layers.Power,
    "Max": layers.Maximum,
    "Min": layers.Minimum,
}
_FLOAT32_LIMIT = 3.4e38  # what older opsets write for "no limit"


def _hard_sigmoid(call: Call) -> Layer:
    slope = call.number("alpha", 0.2)
    return layers.HardSigmoid() if isclose(slope, 1 / 6, rel_tol=1e-3) else layers.HardSigmoid(slope=slope)


def _clip(call: Call) -> Layer:
    def limit(name: str, index: int) -> float | None:
        if call.given(index) is None:
            value = call.number(name, _FLOAT32_LIMIT)
        else:
            value = shortened(call.known(index, f"`{name}`")[0])
        return value if abs(value) < _FLOAT32_LIMIT else None

    low, high = limit("min", 1), limit("max", 2)
    named = {(0, 6): layers.Relu6(), (0, None): layers.Relu(), (None, None): layers.Identity()}
    return named.get((low, high)) or layers.Clip(min=low, max=high)  # type: ignore[arg-type]


def _dropout(call: Call) -> Layer:
    rate = call.number("ratio", 0.5) if call.given(1) is None else shortened(call.known(1, "ratio")[0])
    return layers.Dropout(rate=rate)


def _with_alpha_one(layer: Layer) -> Callable[[Call], Layer]:
    def make(call: Call) -> Layer:
        if call.number("alpha", 1.0) != 1:
            raise unsupported(f"is a {call.step.op} with an `alpha` other than 1")
        return layer

    return make


CONFIGURED: dict[str, tuple[str, Callable[[Call], Layer]]] = {
    "LeakyRelu": ("leaky_relu", lambda call: layers.LeakyRelu(slope=call.number("alpha", 0.01))),
    "Elu": ("elu", lambda call: layers.Elu(alpha=call.number("alpha", 1.0))),
    "Celu": ("elu", _with_alpha_one(layers.Elu())),
    "Swish": ("silu", _with_alpha_one(layers.Silu())),
    "Gelu": ("gelu", lambda call: layers.Gelu(approximate=call.attribute("approximate", str, "none"))),
    "HardSigmoid": ("hardsigmoid", _hard_sigmoid),
    "Clip": ("clip relu6 relu", _clip),
    "Dropout": ("dropout", _dropout),
}


def _pointwise(call: Call) -> Tensor:
    op = call.step.op
    return call.apply(PLAIN.get(op) or CONFIGURED[op][1](call), call.tensor())


for _op, _layer in PLAIN.items():
    operator(_op, _layer.type_name)(_pointwise)
for _op, (_names, _) in CONFIGURED.items():
    operator(_op, _names)(_pointwise)


def broadcast_dims(call: Call, shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    sizes = [set(column) - {1} for column in zip(*(padded(dims, rank) for dims in shapes), strict=True)]
    if any(len(column) > 1 for column in sizes):
        raise call.misfit(f"can't broadcast {' with '.join(map(spoken, shapes))}")
    return tuple(min(column, default=1) for column in sizes)


def aligned(call: Call, values: Sequence[Value], rank: int = 0) -> tuple[list[Tensor], Tensor]:
    """Nodes for all the values, with equal ranks and the batch on one axis; and one that says where that is."""
    rank = max(rank, *(len(value.dims) for value in values))
    forms = [_lifted(value, rank) for value in values]
    lead = next((form for form in forms if form.batch is not None), forms[0])
    axis = lead.batch
    if axis is not None and call.batch > 1:
        forms = [_sharing_batch(call, *pair, lead, axis) for pair in zip(values, forms, strict=True)]
    elif axis is not None and any(form.dims[axis] != 1 for form in forms):
        lead, forms = lead._replace(batch=None), [form._replace(batch=None) for form in forms]
    else:
        forms = [form._replace(batch=axis) for form in forms]
    pairs = zip(values, forms, strict=True)
    return [call.constant(v, form) if isinstance(v, Const) else call.recast(v, form) for v, form in pairs], lead


def _lifted(value: Value, rank: int) -> Tensor:
    dims = padded(value.dims, rank)
    if isinstance(value, Const) or value.batch is None:
        return Tensor("", dims, None)
    return Tensor("", dims, value.batch + rank - len(value.dims), value.outer)


def _sharing_batch(call: Call, value: Value, form: Tensor, lead: Tensor, axis: int) -> Tensor:
    size = lead.dims[axis]
    if form.batch is None and form.dims[axis] == 1:
        return form._replace(batch=lead.hidden)
    if isinstance(value, Const) and form.dims[axis] == size * call.batch:  # expanded over the batch
        return lead._replace(dims=replaced(form.dims, axis, size))
    if (form.batch, form.outer, form.dims[axis]) != (axis, lead.outer, size):
        raise MixesSamples
    return form


def _factor_arguments(call: Call, x: Tensor, factor: Const) -> dict[str, object] | None:
    """How `scale` or `prelu` would hold `factor`, if it only stretches over `x`."""
    dims = padded(factor.dims, len(x.dims))
    varying = [axis for axis, size in enumerate(dims) if size > 1]
    if len(dims) > len(x.dims) or any(dims[axis] != x.dims[axis] for axis in varying):
        return None
    if call.batch > 1 and x.batch in varying:
        return None
    axes = tuple(map(x.axis, varying))
    return {"per_channel": bool(axes)} if axes in ((), (0,)) else {"axes": axes}


def join(call: Call, op: str, values: Sequence[Value], role: str = "") -> Tensor:
    """Any of `JOINING`, with ONNX's broadcasting."""
    x, other = values[0], values[-1]
    if op == "Mul" and isinstance(x, Const):
        x, other = other, x
    if isinstance(x, Tensor) and isinstance(other, Const):
        if op == "Mul" and other.array and (found := _factor_arguments(call, x, other)):
            return call.apply(layers.Scale(**found), x, role=role, arrays={"weight": other})  # type: ignore[arg-type]
        if op == "Pow" and other.uniform == 2 and other.dims in ((), (1,)) and x.dims and not other.weights:
            return call.apply(layers.Math(op="square"), x, role=role)
    if any(isinstance(value, Const) for value in values):
        broadcast_dims(call, [call.full_dims(value) for value in values])
    if len(values) == 2 and (lone := _against_scalar(call, values)):
        operands, lead = lone
    else:
        operands, lead = aligned(call, values)
    stretches = len({operand.shape for operand in operands}) > 1
    node = call.add(JOINING[op](broadcast=True) if stretches else JOINING[op](), operands, role)
    dims = tuple(map(max, zip(*(padded(operand.dims, len(lead.dims)) for operand in operands), strict=True)))
    return lead._replace(node=node, dims=dims)


def _against_scalar(call: Call, values: Sequence[Value]) -> tuple[list[Tensor], Tensor] | None:
    """A lone number needs no axes."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    if len(tensors) != 1 or any(isinstance(value, Const) and value.dims for value in values):
        return None
    scalar = Tensor("", (), None)
    return [call.constant(value, scalar) if isinstance(value, Const) else value for value in values], tensors[0]


def _arithmetic(call: Call) -> Tensor:
    op = call.step.op
    values = [call.value(index) for index in range(len(call.inputs) if op in ("Sum", "Max", "Min") else 2)]
    return join(call, op, values) if len(values) > 1 else call.tensor()


for _op, _class in JOINING.items():
    operator(_op, _class.type_name + {"Mul": " scale", "Pow": " math"}.get(_op, ""))(_arithmetic)


def times(call: Call, x: Value, factor: float) -> Tensor:
    return join(call, "Mul", [x, Const((), (factor,))], "multiply")


@operator("Mean", "add multiply")
def _mean(call: Call) -> Tensor:
    values = [call.value(index) for index in range(len(call.inputs))]
    return times(call, join(call, "Add", values), 1 / len(values)) if len(values) > 1 else call.tensor()


@operator("Erfc", "math subtract")
def _erfc(call: Call) -> Tensor:
    """Not in the standard, but tf2onnx writes it for GELU."""
    return join(call, "Sub", [Const((), (1.0,)), call.apply(layers.Math(op="erf"), call.tensor(), role="erf")])


@operator("PRelu", "prelu")
def _prelu(call: Call) -> Tensor:
    x, slope = call.tensor(), call.const(1, "slope")
    x, _ = call.along(x, [axis for axis in range(-len(slope.dims), 0) if slope.dims[axis] > 1])
    arguments = _factor_arguments(call, x, slope)
    if arguments is None:
        raise call.misfit(f"has slopes of {spoken(slope.dims)}, which don't fit {spoken(x.dims)}")
    return call.apply(layers.PRelu(**arguments), x, arrays={"weight": slope})  # type: ignore[arg-type]
