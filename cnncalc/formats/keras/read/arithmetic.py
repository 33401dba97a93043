"""Merge layers, and the arithmetic that Keras records as operations."""

from __future__ import annotations

from typing import Any

from cnncalc import layers
from cnncalc.formats.keras.read.call import Call, Tensor, Translation
from cnncalc.formats.keras.read.fields import listed
from cnncalc.formats.keras.read.weighted import unit_length
from cnncalc.layers.merge import Elementwise


def _merge(kind: type[Elementwise]) -> Translation:
    def translate(call: Call) -> Tensor:
        # Keras 3 writes HDF5 without the module that would tell the operation `Add` from the layer.
        operands = call.arguments if len(call.arguments) > 1 else listed(call.argument(0, "inputs"))
        return operands[0] if len(operands) == 1 and isinstance(operands[0], Tensor) else call.combine(kind, operands)

    return translate


def _binary(kind: type[Elementwise]) -> Translation:
    return lambda call: call.combine(kind, [call.argument(0, "x|x1"), call.argument(1, "y|x2")])


def _bias_add(call: Call) -> Tensor:
    x, bias = call.x, call.argument(1, "bias")
    if call.text("data_format", "NHWC").startswith("NC") and isinstance(bias, list):
        bias = call.constant(bias, shape=(len(bias), *(1 for _ in x.shape[1:])))
    return call.combine(layers.Add, [x, bias])


def _average(call: Call) -> Tensor:
    tensors = call.tensors()
    if len(tensors) == 1:
        return tensors[0]
    return call.combine(layers.Divide, [call.combine(layers.Add, tensors, "sum"), len(tensors)])


def _scaled_residual(call: Call, scale: float) -> Tensor:
    """Inception-ResNet's `inputs[0] + inputs[1] * scale`."""
    if len(tensors := call.tensors()) != 2:
        raise call.wrong("inputs", "two tensors")
    return call.combine(layers.Add, [tensors[0], call.combine(layers.Multiply, [tensors[1], scale], "scale")])


def _rescaling(call: Call) -> Tensor:
    x, scale, offset = call.x, call.get("scale"), call.get("offset", 0)
    if call.layout == "channels_first" and len(x.shape) == 3 and len(call.array(scale)[0]) == 1:
        scale = [[[factor]] for factor in scale]  # Keras lines a list of factors up with the channels
    scaled = call.combine(layers.Multiply, [x, scale])
    return call.combine(layers.Add, [scaled, offset], "offset") if any(call.array(offset)[1]) else scaled


def _dot(call: Call) -> Tensor:
    tensors, numbers = call.tensors(), call.integers("axes")
    if len(tensors) != 2 or len(numbers) not in (1, 2) or max(len(x.shape) for x in tensors) > 2:
        raise call.refuse("of anything but two vectors or matrices")
    operands = []
    for x, number, inner, part in zip(tensors, (numbers * 2)[:2], (1, 0), ("left", "right"), strict=True):
        position = call.position(number, len(x.shape))
        if call.flag("normalize", False):
            x = unit_length(call, x, [position], f"{part}_")
        operands.append(call.permute(x, (1, 0), part) if len(x.shape) == 2 and position != inner else x)
    return call.add(layers.Matmul(layout=call.layout), *operands)


def _matmul(call: Call) -> Tensor:
    def operand(index: int, key: str) -> Tensor:
        given: Any = call.argument(index, f"{key}|x{index + 1}")
        x = given if isinstance(given, Tensor) else call.constant(given, key)
        if not call.flag(f"transpose_{key}", False) and not call.flag(f"adjoint_{key}", False):
            return x
        rank = len(x.shape)
        return call.permute(x, (*range(rank - 2), rank - 1, rank - 2), f"transpose_{key}")

    left, right = operand(0, "a"), operand(1, "b")
    by_constant = not isinstance(call.argument(1, "b|x2"), Tensor) and len(right.shape) == 2
    if not left.shape or not (by_constant or len(left.shape) == len(right.shape) > 1):
        raise call.refuse("that mixes the samples of a batch")
    return call.add(layers.Matmul(layout=call.layout), left, right)


def _reduce(op: str) -> Translation:
    def translate(call: Call) -> Tensor:
        x = call.x
        positions = call.positions("axis", len(x.shape), 0)
        kept = [size for position, size in enumerate(x.shape) if position not in positions]
        layer = layers.Reduce(op=op, axes=call.axes(positions, x), keepdims=call.flag("keepdims|keep_dims", False))
        if not layer.keepdims and 0 in layer.axes and len(kept) > 1:  # another axis becomes the channels
            return call.reshape(call.add(layer.replace(keepdims=True), x), kept, "squeeze")
        result = call.add(layer, x)
        return result if kept or layer.keepdims else result._replace(shape=())

    return translate


def _normalize(call: Call, default_axis: int) -> Tensor:
    if call.integer("order", 2) != 2:
        raise call.refuse("of an order other than 2")
    return unit_length(call, call.x, call.positions("axis", len(call.x.shape), default_axis))


def _clip(call: Call) -> Tensor:
    low, high = (call.optional_number(f"x_{end}|clip_value_{end}|{end}_value") for end in ("min", "max"))
    return call.add(layers.Clip(min=low, max=high), call.x)


def _math(op: str) -> Translation:
    return lambda call: call.add(layers.Math(op=op), call.x)


LAYERS: dict[str, Translation] = {
    "Add": _merge(layers.Add),
    "Subtract": _merge(layers.Subtract),
    "Multiply": _merge(layers.Multiply),
    "Maximum": _merge(layers.Maximum),
    "Minimum": _merge(layers.Minimum),
    "Average": _average,
    "Dot": _dot,
    "Rescaling": _rescaling,
    "CustomScaleLayer": lambda call: _scaled_residual(call, call.number("scale")),
}
_MATH = ("abs", "sign", "square", "sqrt", "rsqrt", "reciprocal", "exp", "log", "erf", "sin", "cos", "floor", "ceil")
OPERATIONS: dict[str, Translation] = {
    "add": _binary(layers.Add),
    "subtract": _binary(layers.Subtract),
    "multiply": _binary(layers.Multiply),
    **dict.fromkeys(("divide", "true_divide"), _binary(layers.Divide)),
    **dict.fromkeys(("power", "pow"), _binary(layers.Power)),
    "maximum": _binary(layers.Maximum),
    "minimum": _binary(layers.Minimum),
    "bias_add": _bias_add,
    "add_n": _merge(layers.Add),
    "matmul": _matmul,
    **{op: _reduce(op) for op in ("mean", "sum", "max", "min", "prod", "logsumexp", "argmax", "argmin")},
    "amax": _reduce("max"),
    "amin": _reduce("min"),
    "normalize": lambda call: _normalize(call, -1),
    "l2_normalize": lambda call: _normalize(call, 0),
    **dict.fromkeys(("clip", "clip_by_value"), _clip),
    **{op: _math(op) for op in (*_MATH, "round")},
    "absolute": _math("abs"),
    "negative": _math("neg"),
}
