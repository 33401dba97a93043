"""What the converter makes of each type of layer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

from cnncalc.analysis.memory.micro.conversion import windows
from cnncalc.analysis.memory.micro.conversion.draft import INT8, ProgramDraft, View
from cnncalc.analysis.memory.micro.conversion.step import (
    Conversion,
    LayerToConvert,
    cannot_run,
    runtime_axes,
    runtime_shape,
)
from cnncalc.analysis.memory.micro.findings import INSTEAD, OTHERWISE
from cnncalc.core.shape import Shape
from cnncalc.layers.logic import COMPARISONS
from cnncalc.layers.reduction import Reduce

_FLOAT = "float32"
_MERGES = {
    "add": "ADD",
    "subtract": "SUB",
    "multiply": "MUL",
    "divide": "DIV",
    "maximum": "MAXIMUM",
    "minimum": "MINIMUM",
}
_BINARY = {
    "and": "LOGICAL_AND",
    "or": "LOGICAL_OR",
    "xor": "NOT_EQUAL",
    "remainder": "FLOOR_MOD",
    "floor_divide": "FLOOR_DIV",
}
_QUANTISED_MATH = ("abs", "exp", "log", "rsqrt", "sqrt")  # the converter leaves the others in float32
_MOST_PARTS = 64  # of a split, as each of them looks at all
_LENGTHS = [Reduce(op="l2", axes=(0,), keepdims=keepdims) for keepdims in (False, True)]
_GENERAL = {"gather": "GATHER", "scan": "CUMSUM"}


def _in_float(draft: ProgramDraft, code: str, *inputs: View, shape: Shape | None = None) -> View:
    wide = [x if draft.is_constant(x) else draft.add("DEQUANTIZE", [x], dtype=_FLOAT) for x in inputs]
    return draft.add("QUANTIZE", [draft.add(code, wide, shape, _FLOAT)])


def _with_number(draft: ProgramDraft, code: str, x: View) -> View:
    return draft.with_constant(code, x, draft.constant(()))


def _hardsigmoid(step: LayerToConvert) -> View:
    return _with_number(step.draft, "MUL", step.draft.rectified("RELU6", _with_number(step.draft, "ADD", step.x)))


def _clip(step: LayerToConvert) -> View:
    draft, x, bounds = step.draft, step.x, (step.layer.min, step.layer.max)
    if code := {(0, None): "RELU", (0, 6): "RELU6", (-1, 1): "RELU_N1_TO_1"}.get(bounds):
        return draft.rectified(code, x)
    x = draft.rectified("RELU", x) if bounds[0] == 0 else x
    x = x if bounds[1] is None else _with_number(draft, "MINIMUM", x)
    if bounds[0] is None:
        return x
    return draft.pointwise("RELU", x) if bounds[0] == 0 else _with_number(draft, "MAXIMUM", x)


def _math(step: LayerToConvert) -> View:
    draft, op, x = step.draft, step.layer.op, step.x
    if op == "softsign":
        return draft.add("DIV", [x, _with_number(draft, "ADD", draft.add("ABS", [x]))])
    if op == "reciprocal":
        return draft.add("DIV", [draft.constant(()), x], x.shape)
    return draft.pointwise(op.upper(), x) if op in _QUANTISED_MATH else _in_float(draft, op.upper(), x)


def _merge(step: LayerToConvert) -> View:
    draft, code = step.draft, _MERGES[step.layer.type_name]
    lengths = step.graph.node(step.node.sources[-1])
    if code == "DIV" and lengths and lengths.sources == step.node.sources[:1] and lengths.layer in _LENGTHS:
        return draft.add("L2_NORMALIZATION", [step.x])

    def pair(left: View, right: View) -> View:
        if draft.is_constant(left) and code in ("ADD", "MUL", "MAXIMUM", "MINIMUM"):
            left, right = right, left
        if draft.is_constant(right) and left.shape == step.shape:
            return draft.with_constant("MUL" if code == "DIV" else code, left, right)
        swish = code == "MUL" and (draft.hard_swish(left, right) or draft.hard_swish(right, left))
        return swish or draft.joined(code, left, right, step.shape)

    neutral = {"ADD": 0, "SUB": 0, "MUL": 1, "DIV": 1}.get(code, "none")
    return reduce(pair, [x for at, x in enumerate(step.inputs) if not at or _number(step, at) != neutral])


def _number(step: LayerToConvert, position: int) -> float | None:
    """The value of an input that is one fixed number."""
    node = step.graph.node(step.node.sources[position])
    return node.layer.uniform_value if node and node.shape == (1,) else None


def _concat(step: LayerToConvert) -> View:
    writers = [step.draft.writer(step.draft.base(x)) for x in step.inputs]
    are_alike = len({writer and writer.code for writer in writers}) == 1
    inputs = step.inputs if are_alike else [*map(step.draft.rescaled, step.inputs)]
    return step.draft.add("CONCATENATION", inputs, step.shape)


def _binary(step: LayerToConvert) -> View:
    op = step.layer.op
    code = _BINARY.get(op, op.upper())
    if op in COMPARISONS:
        return step.draft.add(code, step.inputs, step.shape, "bool")
    return _in_float(step.draft, code, *step.inputs, shape=step.shape)


def _power(step: LayerToConvert) -> View:
    if _number(step, -1) == 2:
        return _in_float(step.draft, "SQUARE", step.x)
    return step.draft.add("POW", step.inputs, step.shape)


def _factors(step: LayerToConvert) -> View:
    return step.weight("weight")._replace(shape=runtime_shape(step.layer.factor_shape(step.node.shape)))


def _dense(step: LayerToConvert) -> View:
    """Each unit has a scale of its own, but not in the converters of Keras 2's time."""
    draft, units = step.draft, step.layer.units
    x = draft.unscaled(step.x, ("MUL", "ADD", "SUB"), True)
    x = x if step.layer.axis else draft.beneath(x, keeps_channels=True)
    shape = step.shape if step.layer.axis or len(step.shape) == 2 else (*x.shape[:-1], units)
    weight = step.weight("weight", 1 if step.draft.keras.version == 2 else units)
    return draft.reshaped(draft.add("FULLY_CONNECTED", [x, weight], shape, has_bias=step.layer.bias), step.shape)


def _affine(draft: ProgramDraft, x: View, shape: Shape) -> View:
    return draft.with_constant("ADD", draft.with_constant("MUL", x, draft.constant(shape)), draft.constant(shape))


def _norm(step: LayerToConvert) -> View:
    draft, layer, x = step.draft, step.layer, step.x
    channels = x.shape[-1]
    if layer.stores_statistics:
        return _affine(draft, x, (channels,))
    if layer.type_name == "layernorm":
        axes = runtime_axes(layer.axes, x.shape)
        learned = tuple(size if axis in axes else 1 for axis, size in enumerate(x.shape))
        return _standardised(draft, x, axes, learned, True)
    groups = layer.given().get("groups", channels)
    x = draft.reshaped(x, (*x.shape[:-1], groups, channels // groups))
    rank = len(x.shape)
    x = _standardised(draft, x, [*range(1, rank - 2), rank - 1], (*[1] * (rank - 2), *x.shape[-2:]), False)
    if draft.measures_batch:  # its input lives on, to be measured
        return draft.add("RESHAPE", [x, draft.add("SHAPE", [step.x], (len(step.shape),), "int32")], step.shape)
    return draft.reshaped(x, step.shape)


def _standardised(draft: ProgramDraft, x: View, axes: Sequence[int], learned: Shape, squares_in_int8: bool) -> View:
    """As Keras 3 works out a mean and a variance, and applies them."""
    small = tuple([1 if axis in axes else size for axis, size in enumerate(x.shape)])
    mean = windows.reduced(draft, "MEAN", x, axes, small)
    centred = draft.add("SUB", [x, mean])
    wide = None if squares_in_int8 else draft.add("DEQUANTIZE", [centred], dtype=_FLOAT)
    correction = _in_float(draft, "SQUARE", windows.reduced(draft, "MEAN", centred, axes, small))
    if wide:
        squares = draft.add("QUANTIZE", [draft.add("SQUARE", [wide], dtype=_FLOAT)])
    else:
        squares = draft.add("SQUARED_DIFFERENCE", [x, mean])
    variance = draft.add("SUB", [windows.reduced(draft, "MEAN", squares, axes, small), correction])
    inverse = draft.add("RSQRT", [draft.add("ADD", [variance, draft.constant(())])])
    factor = draft.add("MUL", [inverse, draft.constant(learned)], tuple(map(max, small, learned)))
    return draft.with_constant("ADD", draft.add("MUL", [centred, factor]), draft.constant(learned))


def _reshape(step: LayerToConvert) -> View:
    draft, x = step.draft, step.draft.in_own_layout(step.x)
    if not draft.measures_batch or x.shape == step.shape:
        return draft.reshaped(x, step.shape)
    size = draft.measured(x, len(step.shape))
    return draft.add("RESHAPE", [draft.base(x), size], step.shape, draft.dtype(x))


def _softmax(step: LayerToConvert) -> View:
    """The runtime's is along the last axis, so any other changes places with that."""
    order = list(range(len(step.shape)))
    (axis,) = runtime_axes([step.layer.axis], step.shape)
    order[axis], order[-1] = order[-1], axis
    x = step.draft.transposed(step.x, order)
    return step.draft.transposed(step.draft.add(step.layer.type_name.upper(), [x]), order)


def _permute(step: LayerToConvert) -> View:
    last = len(step.shape) - 1
    return step.draft.transposed(step.x, [0, *(axis or last for axis in (*step.layer.order[1:], step.layer.order[0]))])


def _shuffle(step: LayerToConvert, parts: int) -> View:
    draft, x = step.draft, step.x
    x = draft.reshaped(x, (1, prod(x.shape) // x.shape[-1], parts, x.shape[-1] // parts))
    return draft.reshaped(draft.transposed(x, (0, 1, 3, 2)), step.shape)


def _blocks(step: LayerToConvert, code: str) -> View:
    windows.check_rank(step, "pixel shuffle")
    x = step.x
    return step.draft.reshaped(x, step.shape) if len(x.shape) == 3 else step.draft.add(code, [x], step.shape)


def _slice(step: LayerToConvert) -> View:
    """Slices that divide a tensor among them are one operator."""
    draft, source, shape = step.draft, step.node.sources[0], step.node.input_shapes[0]
    if step.node.name in step.views:
        return step.views[step.node.name]
    parts: Sequence[Any] = step.graph.users(source)
    if 1 < len(parts) <= _MOST_PARTS and all(
        each.layer.type_name == "slice" and each.layer.axis == step.layer.axis for each in parts
    ):
        taken = sorted([each.layer.positions(shape) for each in parts], key=lambda each: each.start)
        starts, stops = [each.start for each in taken], [each.stop for each in taken]
        if {each.step for each in taken} == {1} and [0, *stops] == [*starts, shape[step.layer.axis]]:
            shapes, axis = [runtime_shape(each.shape) for each in parts], draft.indices(step.layer.axis)
            code, inputs = ("SPLIT_V", [step.x, draft.indices(*map(len, taken)), axis])
            if len(set(shapes)) == 1:
                code, inputs = "SPLIT", [axis, step.x]
            written = draft.add_with_outputs(code, inputs, shapes, INT8, {})
            step.views.update(zip([each.name for each in parts], written, strict=True))
            return step.views[step.node.name]
    if step.x.shape == step.shape and step.layer.step < 0:
        return draft.add("REVERSE_V2", [step.x, draft.indices(step.layer.axis)])
    return windows.sliced(draft, step.x, step.shape)


def _lstm(step: LayerToConvert) -> View:
    """As the one fused operator, for each stacked layer and direction."""
    draft, layer, x = step.draft, step.layer, step.x
    if layer.projection or not all(map(draft.is_constant, step.inputs[1:])):
        raise cannot_run("an LSTM with a projection, or with a computed first state", "use a plain `lstm`")
    units, steps, axis = layer.units, x.shape[1], draft.indices(1)
    for _ in range(layer.num_layers):
        results = []
        for is_reversed in (True, False)[-layer.directions :]:
            weights = [draft.constant((units, size)) for size in [x.shape[-1]] * 4 + [units] * 4]
            biases = [draft.constant((units,), "int32", scales=1) for _ in range(4)]
            states = [draft.tensor((1, units), dtype, is_state=True) for dtype in (INT8, "int16")]
            source = draft.add("REVERSE_V2", [x, axis]) if is_reversed else x
            inputs = [source, *weights, *[None] * 3, *biases, None, None, *states]
            y = draft.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (1, steps, units))
            results.append(draft.add("REVERSE_V2", [y, axis]) if is_reversed else y)
        x = draft.add("CONCATENATION", results, (1, steps, 2 * units)) if results[1:] else results[0]
    if layer.return_state:  # the hidden state is the last step; the cell's stays inside the operator
        hidden = step.node.outputs[1]
        step.views[hidden.name] = windows.sliced(draft, x._replace(owns_tensor=False), runtime_shape(hidden.shape))
    return windows.sliced(draft, x._replace(owns_tensor=not layer.return_state), step.shape)


def _general(step: LayerToConvert) -> View:
    if step.layer.op == "view":
        return step.draft.reshaped(step.x, step.shape)
    if step.layer.op not in _GENERAL:
        raise cannot_run(f"an operator of the kind `{step.layer.op}`", OTHERWISE)
    return step.draft.add(_GENERAL[step.layer.op], step.inputs, step.shape)


def _operator(code: str) -> Conversion:
    return lambda step: step.draft.add(code, step.inputs, step.shape)


def _refused(what: str, instead: str) -> Conversion:
    def refuse(step: LayerToConvert) -> View:
        raise cannot_run(what, instead)

    return refuse


_TABLE: dict[str, Conversion] = {
    "conv depthwise_conv": windows.convolution,
    "separable_conv": windows.separable,
    "conv_transpose": windows.transposed,
    "maxpool avgpool": windows.pool,
    "global_avgpool global_maxpool": windows.global_pool,
    "adaptive_avgpool adaptive_maxpool": windows.adaptive_pool,
    "upsample": windows.resize,
    "pad": windows.pad,
    "crop": lambda step: windows.sliced(step.draft, step.x, step.shape),
    "reduce": windows.reduce,
    "dense": _dense,
    "embedding": lambda step: step.draft.add("GATHER", [step.weight("weight"), step.x], step.shape),
    "batchnorm groupnorm instancenorm layernorm": _norm,
    "lstm": _lstm,
    "relu relu6": lambda step: step.draft.rectified(step.layer.type_name.upper(), step.x),
    "sigmoid": lambda step: step.draft.pointwise("LOGISTIC", step.x),
    "tanh": lambda step: step.draft.pointwise("TANH", step.x),
    "silu": lambda step: step.draft.add("MUL", [step.x, step.draft.add("LOGISTIC", [step.x])]),
    "elu": lambda step: _in_float(step.draft, "ELU", step.x),
    "prelu": lambda step: step.draft.add("PRELU", [step.x, _factors(step)]),
    "scale": lambda step: step.draft.with_constant("MUL", step.x, _factors(step)),
    "hardsigmoid": _hardsigmoid,
    "hardswish": _operator("HARD_SWISH"),
    "leaky_relu": _operator("LEAKY_RELU"),
    "softmax log_softmax": _softmax,
    "clip": _clip,
    "math": _math,
    " ".join(_MERGES): _merge,
    "binary": _binary,
    "power": _power,
    "where": _operator("SELECT_V2"),
    "concat": _concat,
    "matmul": _operator("BATCH_MATMUL"),
    "dropout identity": lambda step: step.x,
    "constant": lambda step: step.weight("value")._replace(shape=step.shape),
    "flatten reshape": _reshape,
    "permute": _permute,
    "channel_shuffle": lambda step: _shuffle(step, step.layer.groups),
    "pixel_shuffle": lambda step: _blocks(step, "DEPTH_TO_SPACE"),
    "pixel_unshuffle": lambda step: _blocks(step, "SPACE_TO_DEPTH"),
    "slice": _slice,
    "operator": _general,
    "gelu": _refused("a GELU", INSTEAD["GELU"]),
    "mish softplus selu": _refused("an activation made with an int8 exponential", INSTEAD["GELU"]),
    "lrn": _refused("a local response norm", INSTEAD["LOCAL_RESPONSE_NORMALIZATION"]),
    "gru rnn conv_lstm": _refused("a recurrent layer other than an LSTM", INSTEAD["UNIDIRECTIONAL_SEQUENCE_RNN"]),
    "locally_connected": _refused("a convolution without shared weights", "use `conv`, or `dense`"),
    "custom": _refused("a layer of your own", "spell it out in layers, or use `--until` for the part before it"),
}
CONVERSIONS = {name: conversion for names, conversion in _TABLE.items() for name in names.split()}
