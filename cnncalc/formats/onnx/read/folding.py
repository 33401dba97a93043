"""Steps whose inputs are all constants: shape arithmetic, and whatever is done to weights before they are used."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from math import ceil, prod
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.read.arrays import dtype_of
from cnncalc.formats.onnx.read.call import Call, Misfit, normal_axis, padded, spoken
from cnncalc.formats.onnx.read.naming import Names
from cnncalc.formats.onnx.read.operators import OPERATORS
from cnncalc.formats.onnx.read.operators.elementwise import broadcast_dims
from cnncalc.formats.onnx.read.operators.reshaping import REGROUPINGS, resolved_target
from cnncalc.formats.onnx.read.operators.slicing import concatenated_dims, slices
from cnncalc.formats.onnx.read.values import CAREFUL_PRODUCERS, MAX_KNOWN_VALUES, MAX_RANK, Const, Tensor, invalid
from cnncalc.graph import Builder

# Operators that work value by value → NumPy's function.
_UFUNCS = {
    **{op: op.lower() for op in ("Add", "Abs", "Sign", "Sqrt", "Exp", "Log", "Floor", "Ceil", "Round", "Sin", "Cos")},
    **{op: op.lower() for op in ("Equal", "Less", "Greater", "Where", "Reciprocal")},
    **{op: f"logical_{op.lower()}" for op in ("And", "Or", "Xor", "Not")},
    "Sum": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Pow": "power",
    "Mod": "mod",
    "Neg": "negative",
    "Max": "maximum",
    "Min": "minimum",
    "LessOrEqual": "less_equal",
    "GreaterOrEqual": "greater_equal",
}
_REDUCERS = {"ReduceProd": "prod", "ReduceSum": "sum", "ReduceMax": "max", "ReduceMin": "min", "ReduceMean": "mean"}
# How many of an operator's inputs are data and not settings, if more than one; None for all.
_DATA_INPUTS = {**dict.fromkeys((*_UFUNCS, "Concat", "MatMul", "Gemm", "Einsum", "ScatterND")), "BatchNormalization": 3}
_KEEPING = ("Identity", "QuantizeLinear", "DequantizeLinear", "Dropout", "Cast", "CastLike")
NOISE = ("RandomNormalLike", "RandomUniformLike")  # as in a variational autoencoder


def measure(call: Call) -> list[Const]:
    """`Shape`, `Size` and noise, which take a tensor too."""
    dims = call.full_dims(call.value(0))
    if call.step.op in NOISE:
        return [Const(dims, measured=True)]
    if call.step.op == "Size":
        return [Const((), (prod(dims),), "int64", measured=True)]
    dims = dims[call.attribute("start", int, 0) : call.attribute("end", int, len(dims))]
    return [Const((len(dims),), dims, "int64", measured=True)]


def _reshaped_dims(call: Call, dims: Shape) -> Shape:
    if (target := resolved_target(call, dims)) is None:
        raise call.misfit(f"can't reshape a constant of {spoken(dims)} to {spoken(call.listed('shape', 1))}")
    return target


def _axis(call: Call) -> int:
    return normal_axis(call.attribute("axis", int, 0), len(call.value(0).dims))


def _all_dims(call: Call) -> list[Shape]:
    return [call.value(index).dims for index in range(len(call.inputs))]


def _sliced_dims(call: Call, dims: Shape) -> Shape:
    taken = slices(call, dims)
    return tuple(len(taken[axis]) if axis in taken else size for axis, size in enumerate(dims))


def _range_dims(call: Call, _: Shape) -> Shape:
    start, limit, step = (call.known(index, "limits")[0] for index in range(3))
    return (max(ceil((limit - start) / step), 0),)


_REGROUPINGS = {**REGROUPINGS, "Reshape": _reshaped_dims}
# Where the layers can't give the shape: they have no such operator, or no empty tensors.
_DIMS: dict[str, Callable[[Call, Shape], Shape]] = {
    **dict.fromkeys(_UFUNCS, lambda call, _: broadcast_dims(call, _all_dims(call))),
    **dict.fromkeys((*_KEEPING, "ScatterND", "Trilu", "CumSum", "BatchNormalization"), lambda _, dims: dims),
    **_REGROUPINGS,
    "Concat": lambda call, _: concatenated_dims(call, _all_dims(call), _axis(call)),
    "Slice": _sliced_dims,
    "Gather": lambda call, dims: (*dims[: _axis(call)], *call.value(1).dims, *dims[_axis(call) + 1 :]),
    "Expand": lambda call, dims: broadcast_dims(call, [dims, call.listed("shape", 1)]),
    "Tile": lambda call, dims: tuple(map(prod, zip(dims, call.listed("repeats", 1), strict=True))),
    "ConstantOfShape": lambda call, _: call.listed("shape", 0),
    "Range": _range_dims,
}
FOLDED = {*_DIMS, *NOISE, "Shape", "Size"}


def _ufunc(np: Any, call: Call, arrays: list[Any], _: Shape) -> Any:
    op = call.step.op
    function = np.fmod if call.attribute("fmod", int, 0) else getattr(np, _UFUNCS[op])
    if op == "Div" and arrays[0].dtype.kind in "iu":  # rounds towards zero
        return (arrays[0] - np.fmod(*arrays)) // arrays[1]
    result = reduce(function, arrays) if op in ("Sum", "Max", "Min") else function(*arrays)
    return result.astype(arrays[0].dtype) if op == "Pow" else result


def _reduce(np: Any, call: Call, arrays: list[Any], _: Shape) -> Any:
    axes = call.listed("axes", 1, ()) or (() if call.attribute("noop_with_empty_axes", int, 0) else None)
    return getattr(np, _REDUCERS[call.step.op])(arrays[0], axes).astype(arrays[0].dtype)


def _slice(np: Any, call: Call, arrays: list[Any], _: Shape) -> Any:
    result = arrays[0]
    for axis, positions in slices(call, result.shape).items():
        result = result.take(np.array(positions, "int64"), axis)
    return result


def _clip(np: Any, call: Call, arrays: list[Any], _: Shape) -> Any:
    result = arrays[0]
    for function, name, limit in zip((np.maximum, np.minimum), ("min", "max"), [*arrays[1:], None, None], strict=False):
        limit = call.step.attributes.get(name) if limit is None else limit
        result = result if limit is None else function(result, limit)
    return result


def _array(np: Any, const: Const) -> Any:
    return np.array(const.values, const.dtype.replace("bfloat16", "float32")).reshape(const.dims)


def _cast(np: Any, call: Call, arrays: list[Any], _: Shape) -> Any:
    dtype = dtype_of(call.attribute("to", int)) if call.step.op == "Cast" else call.const(1, "type").dtype
    return arrays[0].astype(dtype.replace("bfloat16", "float32"))


def _fill(call: Call) -> Const:
    return call.attribute("value", Const, Const((1,), (0.0,)))


# Each takes NumPy, the call, the input arrays and the result's shape.
_VALUES: dict[str, Callable[[Any, Call, list[Any], Shape], Any]] = {
    **dict.fromkeys(_UFUNCS, _ufunc),
    **dict.fromkeys(_REDUCERS, _reduce),
    "Cast": _cast,
    "CastLike": _cast,
    "Clip": _clip,
    "Slice": _slice,
    "Relu": lambda np, call, arrays, dims: np.maximum(arrays[0], 0),
    "Concat": lambda np, call, arrays, dims: np.concatenate(arrays, _axis(call)),
    "Gather": lambda np, call, arrays, dims: np.take(*arrays, _axis(call)),
    "Transpose": lambda np, call, arrays, dims: arrays[0].transpose(call.integers("perm", ()) or None),
    "Expand": lambda np, call, arrays, dims: np.broadcast_to(arrays[0], dims),
    "Tile": lambda np, call, arrays, dims: np.tile(*arrays),
    "Range": lambda np, call, arrays, dims: arrays[0] + np.arange(dims[0], dtype=arrays[0].dtype) * arrays[2],
}


def fold(call: Call) -> list[Const]:
    """The outputs' shapes always, and their values where the inputs' are known."""
    op = call.step.op
    if op == "CastLike" and isinstance(call.given(1), Tensor):
        call.inputs = [call.inputs[0], Const((), (0.0,))]
    inputs = [value for value in call.inputs if isinstance(value, Const)]
    first = call.const(0, "input")
    shapes = [_DIMS[op](call, first.dims)] if op in _DIMS else _dims_by_layers(call)
    if any(len(dims) > MAX_RANK or min(dims, default=0) < 0 for dims in shapes):
        raise invalid(f"makes a constant with a negative size or over the limit of {MAX_RANK} axes")
    parts = inputs[: _DATA_INPUTS.get(op, 1)]
    weights = tuple(dict.fromkeys(weight for part in parts for weight in part.weights))
    if len(weights) > MAX_KNOWN_VALUES:
        message = f"makes one constant of over the limit of {MAX_KNOWN_VALUES:,} weights"
        raise Fault("limit-exceeded", message, "export the model with constant folding")
    measured = inputs[-1].measured if op == "Concat" else any(const.measured for const in inputs)
    results = [
        Const(dims, None, first.dtype, name, weights, measured)
        for dims, name in zip(shapes, call.step.outputs, strict=False)
    ]
    if op == "Split":
        return _split_values(call, first, results)
    return [_as_stored(call, _with_values(call, inputs, results[0]))]


def _dims_by_layers(call: Call) -> list[Shape]:
    """Translate the step in a graph of its own."""
    builder = Builder("", "")
    x = Tensor("input", call.value(0).dims, None)
    builder.add_input(x.node, x.shape)
    setting = call.setting._replace(batch=1, names=Names([x.node, "step"]))
    try:
        apart = Call(call.step._replace(name="step"), [x, *call.inputs[1:]], setting, builder)
        results = OPERATORS[call.step.op].translate(apart)
    except Misfit:
        raise call.misfit(f"does not fit its constant input: {builder.diagnostics[0].message}") from None
    return [result.dims for result in (results if isinstance(results, list) else [results])]


def _with_values(call: Call, inputs: list[Const], result: Const) -> Const:
    op = call.step.op
    if op in _REGROUPINGS or op == "Identity":
        return result._replace(values=inputs[0].values, fill=inputs[0].fill, name=inputs[0].name)
    if op == "ConstantOfShape":
        fill = _fill(call)
        values = fill.values[:1] * result.size if fill.values and result.size <= MAX_KNOWN_VALUES else None
        return result._replace(values=values, dtype=fill.dtype, weights=(), fill=fill.uniform)
    if op == "Expand":
        result = result._replace(fill=inputs[0].uniform)
    if op not in _VALUES or result.size > MAX_KNOWN_VALUES or any(const.values is None for const in inputs):
        return result
    import numpy as np

    with np.errstate(all="ignore"):
        arrays = [_array(np, value) if isinstance(value, Const) else None for value in call.inputs]
        array = np.asarray(_VALUES[op](np, call, arrays, result.dims))
    return result._replace(values=tuple(array.ravel().tolist()), dtype=array.dtype.name)


def _split_values(call: Call, whole: Const, parts: list[Const]) -> list[Const]:
    if whole.values is None or prod(padded(whole.dims, 1)[: _axis(call)]) != 1:
        return parts
    remaining = iter(whole.values)
    return [part._replace(values=tuple(next(remaining) for _ in range(part.size))) for part in parts]


def _as_stored(call: Call, result: Const) -> Const:
    """Two ways in which a file holds a weight without an initializer of its own."""
    op, producer = call.step.op, call.setting.producer
    is_filled = op == "ConstantOfShape" and not result.measured and "float" in result.dtype
    is_placeholder = is_filled and producer not in CAREFUL_PRODUCERS
    # PyTorch's exporter stores equal parameters once, as in an untrained model, and copies them with `Identity`.
    is_copy = op == "Identity" and producer == "pytorch" and bool(result.weights) and result.array == result.name
    if is_copy or is_placeholder:
        return result._replace(name=call.step.outputs[0], weights=((call.step.outputs[0], result.dims),))
    return result
