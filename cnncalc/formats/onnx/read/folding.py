"""Steps whose inputs are all constants: shape arithmetic, and whatever is done to weights before they are used."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import chain
from math import ceil, prod
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Const, Importer, Tensor, Unbuilt
from cnncalc.formats.importer.arithmetic import broadcast_dims
from cnncalc.formats.importer.slicing import concatenated_dims
from cnncalc.formats.importer.tensors import normal_axis
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.operators import OPERATORS
from cnncalc.formats.onnx.read.operators.elementwise import TESTS, result_type
from cnncalc.formats.onnx.read.operators.reshaping import gathered_dims, joined_values, regrouped_dims, slices
from cnncalc.formats.onnx.read.program import CAREFUL_PRODUCERS, MAX_KNOWN_VALUES, MEASURING, RECURRENT, REGROUPING
from cnncalc.formats.onnx.read.tensors import CODES, checked_dims, dtype_of
from cnncalc.formats.onnx.read.weights import use_of
from cnncalc.graph import Array

# These count even if they work on constants, as on a grid of positions; but a product of weights alone is a weight.
ALWAYS_LAYERS = ("Conv", "ConvTranspose", *RECURRENT)
COSTLY = (*ALWAYS_LAYERS, "MatMul", "Gemm")
# Operators that work value by value → NumPy's function.
_UFUNCS = {
    **{op: op.lower() for op in ("Add", "Abs", "Sign", "Sqrt", "Exp", "Log", "Floor", "Ceil", "Round", "Sin", "Cos")},
    **{op: op.lower() for op in ("Equal", "Less", "Greater", "Where", "Reciprocal", "Mod")},
    **{op: f"logical_{op.lower()}" for op in ("And", "Or", "Xor", "Not")},
    "Sum": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Pow": "power",
    "Neg": "negative",
    "Max": "maximum",
    "Min": "minimum",
    "LessOrEqual": "less_equal",
    "GreaterOrEqual": "greater_equal",
}
_REDUCERS = {"ReduceProd": "prod", "ReduceSum": "sum", "ReduceMax": "max", "ReduceMin": "min", "ReduceMean": "mean"}
_KEEPING = ("Identity", "Cast", "CastLike", "QuantizeLinear", "DequantizeLinear", "Dropout")
_COPYING = (*REGROUPING, "Identity", "Cast", "CastLike", "Transpose", "Expand", "Tile", "Slice", "Gather", "Split")
_RANDOM = ("RandomNormal", "RandomUniform")
_WINDOWS = ("HannWindow", "HammingWindow", "BlackmanWindow")


def _sliced_dims(call: Call) -> Shape:
    taken = slices(call)
    return tuple(len(range(size)[taken.get(axis, slice(None))]) for axis, size in enumerate(call.dims()))


def _joined_dims(call: Call) -> Shape:
    shapes = [value.dims for value in joined_values(call)]
    return concatenated_dims(call, shapes, normal_axis(call.attribute("axis", int), len(shapes[0])))


def _range_dims(call: Call) -> Shape:
    start, limit, step = (call.known(index, "limits")[0] for index in range(3))
    return (max(ceil((limit - start) / step), 0),)


# Where the layers can't give the shape: they have no such operator, or no empty tensors.
_DIMS: dict[str, Callable[[Call], Shape]] = {
    **dict.fromkeys(_UFUNCS, lambda call: broadcast_dims(call, [value.dims for value in call.values])),
    **dict.fromkeys((*_KEEPING, "ScatterND", "BatchNormalization", "EyeLike"), Call.dims),
    **dict.fromkeys(REGROUPING, regrouped_dims),
    **dict.fromkeys(_RANDOM, lambda call: call.integers("shape")),
    **dict.fromkeys(("ConstantOfShape", *_WINDOWS), lambda call: call.listed("shape", 0)),
    "Concat": _joined_dims,
    "Slice": _sliced_dims,
    "Gather": gathered_dims,
    "Expand": lambda call: broadcast_dims(call, [call.dims(), call.listed("shape", 1)]),
    "Tile": lambda call: tuple(map(prod, zip(call.dims(), call.listed("repeats", 1), strict=True))),
    "Range": _range_dims,
}
FOLDED = {*_DIMS, *MEASURING, *OPERATORS}


def _ufunc(np: Any, call: Call, arrays: list[Any], _: Shape) -> Any:
    function = np.fmod if call.flag("fmod") else getattr(np, _UFUNCS[call.op])
    if call.op == "Div" and arrays[0].dtype.kind in "iu":  # rounds towards zero
        return (arrays[0] - np.fmod(*arrays)) // arrays[1]
    return reduce(function, arrays) if call.op in ("Sum", "Max", "Min") else function(*arrays)


def _reduce(np: Any, call: Call, arrays: list[Any], _: Shape) -> Any:
    axes = call.listed("axes", 1, ()) or (() if call.flag("noop_with_empty_axes") else None)
    return getattr(np, _REDUCERS[call.op])(arrays[0], axes)


def _clip(np: Any, call: Call, arrays: list[Any], _: Shape) -> Any:
    result = arrays[0]
    for function, name, limit in zip((np.maximum, np.minimum), ("min", "max"), [*arrays[1:], None, None], strict=False):
        limit = call.step.attributes.get(name) if limit is None else limit
        result = result if limit is None else function(result, limit)
    return result


def _scatter(np: Any, call: Call, arrays: list[Any], _: Shape) -> Any:
    data, indices, updates = arrays
    data[tuple(np.moveaxis(indices, -1, 0))] = updates
    return data if call.attribute("reduction", str, "none") == "none" else None


# Each takes NumPy, the call, the input arrays and the result's shape.
_VALUES: dict[str, Callable[[Any, Call, list[Any], Shape], Any]] = {
    **dict.fromkeys(_UFUNCS, _ufunc),
    **dict.fromkeys(_REDUCERS, _reduce),
    **dict.fromkeys(("Cast", "CastLike"), lambda np, call, arrays, dims: arrays[0]),
    "Clip": _clip,
    "ScatterND": _scatter,
    "Slice": lambda np, call, arrays, dims: arrays[0][
        tuple(slices(call).get(a, slice(None)) for a in range(len(dims)))
    ],
    "Relu": lambda np, call, arrays, dims: np.maximum(arrays[0], 0),
    "Concat": lambda np, call, arrays, dims: (np.stack if call.flag("new_axis") else np.concatenate)(
        arrays, call.attribute("axis", int)
    ),
    "Gather": lambda np, call, arrays, dims: np.take(*arrays, call.axis(0)),
    "Transpose": lambda np, call, arrays, dims: arrays[0].transpose(call.integers("perm", ()) or None),
    "Expand": lambda np, call, arrays, dims: np.broadcast_to(arrays[0], dims),
    "Tile": lambda np, call, arrays, dims: np.tile(*arrays),
    "Range": lambda np, call, arrays, dims: arrays[0] + np.arange(dims[0], dtype=arrays[0].dtype) * arrays[2],
}


# Most files only pick from a shape and join sizes, which is not worth the time that NumPy takes to load.
_ON_LISTS: dict[str, Callable[[Call, list[Any]], Iterable[Any]]] = {
    "Concat": lambda call, lists: chain(*lists),
    "Gather": lambda call, lists: [lists[0][index] for index in lists[1]],
    "Slice": lambda call, lists: lists[0][slices(call).get(0, slice(None))],
}


def fold(call: Call) -> Sequence[Const]:
    """The outputs' shapes always, and their values where the inputs' are known."""
    with call.checked():
        return [_measure(call)] if call.op in MEASURING else _fold(call)


def _measure(call: Call) -> Const:
    dims = call.dims()
    if call.op == "Size":
        return Const((), (prod(dims),), "int64", measured=True)
    if call.op == "Shape":
        dims = dims[call.attribute("start", int, 0) : call.attribute("end", int, len(dims))]
        return Const((len(dims),), dims, "int64", measured=True)
    return Const(dims, None, _dtype(call), measured=True)


def _dtype(call: Call) -> str:
    if number := call.attribute("dtype", int, 0):
        return dtype_of(number)
    if call.op in (*_RANDOM, *_WINDOWS, "ConstantOfShape"):
        return call.attribute("value", Const, Const((), dtype="float32")).dtype
    if call.op == "QuantizeLinear":
        return call.value(2).dtype if call.given(2) else "uint8"
    if call.op in TESTS or call.op in ("Cast", "CastLike"):
        return result_type(call)
    return call.value(call.op in ("Where", "DequantizeLinear")).dtype


def _fold(call: Call) -> list[Const]:
    inputs = {index: value for index, value in enumerate(call.inputs) if isinstance(value, Const)}
    parts = [const for index, const in inputs.items() if use_of(call.step, index) in ("data", "matrix", "vector")]
    parts = parts[:3] if call.op == "BatchNormalization" else parts  # its statistics are those of the weight
    arrays = tuple({array.key: array for part in parts for array in part.arrays}.values())
    own = filter(None, map(call.program.constants.get, call.step.scales))
    scales = tuple({array.key: array for part in (*inputs.values(), *own) for array in part.scales}.values())
    if len(arrays) + len(scales) > MAX_KNOWN_VALUES:
        message = f"makes one constant of over the limit of {MAX_KNOWN_VALUES:,} weights"
        raise Fault("limit-exceeded", message, "export the model with constant folding")
    measured = any(const.measured for const in inputs.values())
    fill = inputs[0].uniform if call.op in _COPYING else None
    forms = [(_DIMS[call.op](call), _dtype(call))] if call.op in _DIMS else _forms_by_layers(call)
    results = [Const(checked_dims(dims), None, dtype, arrays, scales, fill, measured) for dims, dtype in forms]
    if call.op == "Split" and inputs[0].values and prod(inputs[0].dims[: call.axis(0)]) == 1:
        remaining = iter(inputs[0].values)
        return [part._replace(values=tuple(next(remaining) for _ in range(part.size))) for part in results]
    return [_with_values(call, list(inputs.values()), results[0]), *results[1:]]


def _forms_by_layers(call: Call) -> list[tuple[Shape, str]]:
    """Translate the step in a graph of its own."""
    importer = Importer("", "")
    x = importer.add_input("input", call.dims(), call.value(0).dtype or "float32", None)
    try:
        results = OPERATORS[call.op](Call(importer, call.program, call.step, [x, *call.inputs[1:]]))
    except Unbuilt:
        raise call.misfit(f"does not fit its constant input: {importer.builder.diagnostics[0].message}") from None
    return [(result.dims, result.dtype) for result in ([results] if isinstance(results, Tensor) else results)]


def _with_values(call: Call, inputs: list[Const], result: Const) -> Const:
    if call.op in REGROUPING or call.op == "Identity":
        return result._replace(values=inputs[0].values)
    if call.op == "ConstantOfShape":
        return _filled(call, result)
    is_known = result.size <= MAX_KNOWN_VALUES and all(const.values is not None for const in inputs)
    if call.op not in _VALUES or not is_known or result.dtype not in CODES or (result.arrays and result.size > 8):
        return result
    if call.op in _ON_LISTS and len(result.dims) <= 1 and len(inputs[0].dims) == 1:
        return result._replace(values=tuple(_ON_LISTS[call.op](call, [const.values for const in inputs])))
    import numpy as np

    def typed(values: object, dtype: str) -> Any:
        return np.asarray(values).astype(dtype.replace("bfloat16", "float32") or "float32")

    with np.errstate(all="ignore"):
        arrays = [typed(c.values, c.dtype).reshape(c.dims) if isinstance(c, Const) else None for c in call.inputs]
        array = _VALUES[call.op](np, call, arrays, result.dims)
        return result if array is None else result._replace(values=tuple(typed(array, result.dtype).ravel().tolist()))


def _filled(call: Call, result: Const) -> Const:
    """Files that were stripped of their weights have these in their place."""
    fill = call.attribute("value", Const, Const((1,), (0.0,)))
    values = fill.values[:1] * result.size if fill.values and result.size <= MAX_KNOWN_VALUES else None
    is_weight = not result.measured and "float" in result.dtype and call.program.producer not in CAREFUL_PRODUCERS
    arrays = (Array(call.step.outputs[0], result.dims, result.dtype),) if is_weight else ()
    return result._replace(values=values, arrays=arrays, fill=fill.uniform)
