"""Keras's other layers with weights: dense, embedding, normalisation and attention."""

from __future__ import annotations

from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.formats.keras.read.activations import activate
from cnncalc.formats.keras.read.call import Call, Tensor, Translation
from cnncalc.formats.keras.read.fields import Malformed, is_integer, listed


def _dense(call: Call, x: Tensor, units: int, bias: bool, part: str = "") -> Tensor:
    axis = call.axis(-1, x) if len(x.shape) > 1 else None
    return call.add(layers.Dense(units=units, bias=bias, axis=axis), x, part=part)


def _dense_layer(call: Call) -> Tensor:
    return activate(call, _dense(call, call.x, call.integer("units"), call.flag("use_bias", True)))


def _einsum_dense(call: Call) -> Tensor:
    """The two equations that are a layer of cnncalc: a matrix on the last axis, and a factor along some axes."""
    x, bias = call.x, call.text("bias_axes", "")
    operands, _, result = call.text("equation").partition("->")
    given, _, kernel = operands.partition(",")
    letters = given.removeprefix("...")
    if letters and len(set(letters)) == len(letters) <= len(x.shape) + 1:
        if kernel == given[-1] + result[-1:] and given[:-1] == result[:-1] and result[-1:] not in given:
            units = listed(call.get("output_shape"))[-1:]
            if bias in ("", result[-1]) and units and is_integer(units[0]):
                return activate(call, _dense(call, x, units[0], bool(bias)))
        elif given == result and not bias and kernel and set(kernel) <= set(letters):
            positions = [call.position(letters.index(letter) - len(letters), len(x.shape)) for letter in kernel]
            return activate(call, call.add(layers.Scale(axes=call.axes(positions, x)), x))
    raise call.refuse(f"with the equation {call.text('equation')}")


def _layer_scale(call: Call) -> Tensor:
    x = call.x
    if not call.has("projection_dim"):
        raise call.refuse("other than ConvNeXt's in `keras.applications`")
    return call.add(layers.Scale() if call.axis(-1, x) == 0 else layers.Scale(axes=call.axes([-1], x)), x)


def _embedding(call: Call) -> Tensor:
    x = call.x
    layer = layers.Embedding(vocabulary=call.integer("input_dim"), size=call.integer("output_dim"))
    codes = x if len(x.shape) == 1 else call.reshape(x, [-1], "codes")
    vectors = call.spatial(layer, codes, "channels_last")
    return vectors if codes is x else call.reshape(vectors, (*x.shape, layer.size), "vectors")


def _affine(call: Call) -> dict[str, Any]:
    scale, center = call.flag("scale", True), call.flag("center", True)
    learned = {"affine": scale} if scale == center else {"scale": scale, "center": center}
    return {"eps": call.number("epsilon", 1e-3), **learned}


def _positions(call: Call) -> list[int]:
    return call.positions("axis", len(call.x.shape), -1)


def _batch_norm(call: Call) -> Tensor:
    statistics = None
    if call.flag("renorm", False):
        statistics = call.store((3 * prod(call.x.shape[position] for position in _positions(call)),), "renorm")
    result = call.along(_positions(call), layers.BatchNorm(**_affine(call)), call.x)
    return call.keep_with(result, statistics) if statistics else result


def _layer_norm(call: Call) -> Tensor:
    if call.flag("rms_scaling", False):
        raise call.refuse("with `rms_scaling`", "use `RMSNormalization`, which replaces it")
    return call.add(layers.LayerNorm(axes=call.axes(_positions(call), call.x), **_affine(call)), call.x)


def _group_norm(call: Call) -> Tensor:
    groups, affine = call.integer("groups", 32), _affine(call)
    one_a_channel = layers.InstanceNorm(**{"affine": True} | affine)
    layer = one_a_channel if groups == -1 else layers.GroupNorm(groups=groups, **affine)
    return call.along(_positions(call), layer, call.x)


def unit_length(call: Call, x: Tensor, positions: list[int], part: str = "") -> Tensor:
    length = call.add(layers.Reduce(op="l2", axes=call.axes(positions, x), keepdims=True), x, part=f"{part}length")
    return call.combine(layers.Divide, [x, length], part and f"{part}unit")


def _rms_norm(call: Call) -> Tensor:
    x = call.x
    axes = call.axes(_positions(call), x)
    squares = call.add(layers.Math(op="square"), x, part="square")
    mean = call.add(layers.Reduce(op="mean", axes=axes, keepdims=True), squares, part="mean")
    floored = call.combine(layers.Add, [mean, call.number("epsilon", 1e-6)], "epsilon")
    factor = call.add(layers.Math(op="rsqrt"), floored, part="rsqrt")
    return call.add(layers.Scale(axes=axes), call.combine(layers.Multiply, [x, factor], "normalize"))


def _normalization(call: Call) -> Tensor:
    x = call.x
    positions = call.positions("axis", len(x.shape), [] if "axis" in call.values else -1)
    if not call.has("mean"):  # `adapt` keeps a mean, a variance and the count of values that it has seen
        count = call.store((1,), "count")
        return call.keep_with(call.along(positions, layers.BatchNorm(affine=False, eps=1e-14), x), count)
    shape = [size if position in positions else 1 for position, size in enumerate(x.shape)]

    def statistic(value: Any, part: str) -> Tensor:
        given = len(call.array(value)[1])
        if given not in (1, prod(shape)) and (not positions or given != shape[positions[-1]]):
            message = f"{call.name} has {given} values of its {part}, but normalises {prod(shape)} features"
            raise Malformed(message, "give the input the channels that the model was made for", "shape-mismatch")
        return call.constant(value, part, shape if given > 1 else ())

    mean = statistic(call.get("mean"), "mean")
    deviation = statistic([abs(value) ** 0.5 for value in call.array(call.get("variance"))[1]], "deviation")
    if call.flag("invert", False):
        return call.combine(layers.Add, [call.combine(layers.Multiply, [x, deviation], "spread"), mean])
    return call.combine(layers.Divide, [call.combine(layers.Subtract, [x, mean], "center"), deviation])


def _attention(call: Call) -> Tensor | list[Tensor]:
    query, value = call.tensor(0, "query"), call.tensor(1, "value")
    key = call.tensor(2, "key") if len(call.arguments) > 2 or call.has("key") else value
    spatial = list(range(len(query.shape) - 1))
    attended = call.positions("attention_axes", len(query.shape), [position + 1 for position in spatial])
    if attended != spatial or not spatial or call.has("attention_mask|sliding_window") or call.flag("use_gate", False):
        raise call.refuse("with a mask, a gate or only some `attention_axes`")
    heads, key_size, bias = call.integer("num_heads"), call.integer("key_dim"), call.flag("use_bias", True)
    value_size = call.integer("value_dim", key_size)

    def project(x: Tensor, size: int, order: tuple[int, ...], part: str) -> Tensor:
        split = call.reshape(_dense(call, x, heads * size, bias, part), (-1, heads, size), f"{part}_heads")
        return call.permute(split, order, f"{part}_order")

    product = layers.Matmul(layout=call.layout)
    queries = call.combine(layers.Multiply, [project(query, key_size, (1, 0, 2), "query"), key_size**-0.5], "scale")
    scores = call.add(product, queries, project(key, key_size, (1, 2, 0), "key"), part="scores")
    scores = call.add(layers.Softmax(axis=call.axis(-1, scores)), scores, part="softmax")
    mixed = call.add(product, scores, project(value, value_size, (1, 0, 2), "value"), part="mix")
    joined = call.reshape(call.permute(mixed, (1, 0, 2), "mix_order"), (*query.shape[:-1], -1), "join")
    output = call.integers("output_shape", query.shape[-1])
    result = _dense(call, joined, prod(output), bias, "output")
    if len(output) != 1:
        result = call.reshape(result, (*query.shape[:-1], *output), "output_shape")
    if not call.flag("return_attention_scores", False):
        return result
    return [result, call.reshape(scores, (heads, *query.shape[:-1], *key.shape[:-1]), "attention_scores")]


LAYERS: dict[str, Translation] = {
    "Dense": _dense_layer,
    "EinsumDense": _einsum_dense,
    "Embedding": _embedding,
    "BatchNormalization": _batch_norm,
    "SyncBatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "GroupNormalization": _group_norm,
    "RMSNormalization": _rms_norm,
    "UnitNormalization": lambda call: unit_length(call, call.x, _positions(call)),
    "Normalization": _normalization,
    "MultiHeadAttention": _attention,
    "LayerScale": _layer_scale,
}
