"""Dense layers, normalisation, activations and the other layers that keep their input's spatial shape."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.read.operators.elementwise import PLAIN
from cnncalc.formats.onnx.write.draft import INT64, Emit, Emitters, OnnxDraft, cannot, inverse, last, learned
from cnncalc.layers.activation import LearnedFactor
from cnncalc.layers.normalization import Normalization

_PLAIN_OPS = {layer: op for op, layer in PLAIN.items()}


def _dense(layer: layers.Dense, draft: OnnxDraft) -> None:
    weight, *bias = learned(draft).values()
    if len(draft.shape) == 1:
        draft.op("Gemm", draft.input, weight, *bias, transB=1)
        return
    order = last([layer.axis or 0], len(draft.shape))
    result = draft.main("MatMul", draft.permute(draft.input, order), draft.op("Transpose", weight))
    draft.permute(draft.op("Add", result, *bias) if bias else result, inverse(order))


def _embedding(layer: layers.Embedding, draft: OnnxDraft) -> None:
    codes = draft.op("Cast", draft.input, to=INT64)
    draft.permute(draft.main("Gather", learned(draft)["weight"], codes), (1, 0))


def _affine(layer: Normalization, draft: OnnxDraft, dims: Shape) -> tuple[str, str]:
    return (
        draft.array("weight", dims, mean=1.0) if layer.scales else draft.filled(dims, 1.0),
        draft.array("bias", dims) if layer.shifts else draft.filled(dims, 0.0),
    )


def _channel_norm(layer: layers.BatchNorm | layers.InstanceNorm, draft: OnnxDraft) -> None:
    channels = draft.shape[:1]
    inputs = draft.input, *_affine(layer, draft, channels)
    if layer.track_running_stats:
        statistics = draft.array("running_mean", channels), draft.array("running_var", channels, mean=1.0)
        draft.op("BatchNormalization", *inputs, *statistics, epsilon=float(layer.eps))
    elif isinstance(layer, layers.InstanceNorm):
        draft.op("InstanceNormalization", *inputs, epsilon=float(layer.eps))
    else:
        what = "a batch norm without running statistics"
        raise cannot(what, "leave out `track_running_stats`, or use `instancenorm`")


def _group_norm(layer: layers.GroupNorm, draft: OnnxDraft) -> None:
    affine = _affine(layer, draft, draft.shape[:1])
    draft.op("GroupNormalization", draft.input, *affine, num_groups=layer.groups, epsilon=float(layer.eps))


def _layer_norm(layer: layers.LayerNorm, draft: OnnxDraft) -> None:
    order, count = last(layer.axes, len(draft.shape)), len(layer.axes)
    affine = _affine(layer, draft, tuple(draft.shape[axis] for axis in order[-count:]))
    x = draft.permute(draft.input, order)
    draft.permute(draft.main("LayerNormalization", x, *affine, axis=-count, epsilon=float(layer.eps)), inverse(order))


def _factor(op: str, mean: float, layer: LearnedFactor, draft: OnnxDraft) -> None:
    draft.op(op, draft.input, draft.array("weight", layer.factor_shape(draft.shape), mean))


def _single(op: str, **attributes: Callable[[Any], object]) -> Emit:
    return lambda layer, draft: draft.op(op, draft.input, **{name: get(layer) for name, get in attributes.items()})


def _math(layer: layers.Math, draft: OnnxDraft) -> None:
    if layer.op == "square":
        draft.op("Pow", draft.input, draft.number(2.0))
    elif layer.op == "rsqrt":
        draft.op("Reciprocal", draft.op("Sqrt", draft.input))
    else:
        draft.op(_PLAIN_OPS[layer], draft.input)


def _clip(draft: OnnxDraft, *limits: float | None) -> None:
    draft.op("Clip", draft.input, *("" if limit is None else draft.number(limit) for limit in limits))


def _dropout(layer: layers.Dropout, draft: OnnxDraft) -> None:
    draft.op("Dropout", draft.input, draft.number(min(layer.rate, 0.999)))  # ONNX's rate is below 1


def _lrn(layer: layers.Lrn, draft: OnnxDraft) -> None:
    if layer.size % 2 == 0 or min(layer.alpha, layer.beta) <= 0:
        what = "an `lrn` with an even `size`, or with no positive `alpha` or `beta`"
        raise cannot(what, "use an odd `size`, and a positive `alpha` and `beta`")
    is_image = len(draft.shape) == 3
    x = draft.input if is_image else draft.reshape(draft.input, (draft.shape[0], 1, prod(draft.shape[1:])))
    result = draft.main(
        "LRN", x, size=layer.size, alpha=float(layer.alpha), beta=float(layer.beta), bias=float(layer.offset)
    )
    if not is_image:
        draft.reshape(result, draft.shape)


EMITTERS: Emitters = {
    layers.Dense: _dense,
    layers.Embedding: _embedding,
    layers.BatchNorm: _channel_norm,
    layers.InstanceNorm: _channel_norm,
    layers.GroupNorm: _group_norm,
    layers.LayerNorm: _layer_norm,
    layers.PRelu: partial(_factor, "PRelu", 0.25),
    layers.Scale: partial(_factor, "Mul", 1.0),
    **{type(layer): _single(op) for op, layer in PLAIN.items()},
    layers.Math: _math,
    layers.Relu6: lambda layer, draft: _clip(draft, 0.0, 6.0),
    layers.Clip: lambda layer, draft: _clip(draft, layer.min, layer.max),
    layers.LeakyRelu: _single("LeakyRelu", alpha=lambda layer: float(layer.slope)),
    layers.Elu: _single("Elu", alpha=lambda layer: float(layer.alpha)),
    layers.HardSigmoid: _single("HardSigmoid", alpha=lambda layer: float(layer.slope)),
    layers.Gelu: _single("Gelu", approximate=lambda layer: layer.approximate),
    layers.Silu: lambda layer, draft: draft.op("Mul", draft.input, draft.op("Sigmoid", draft.input)),
    layers.Softmax: _single("Softmax", axis=lambda layer: layer.axis + 1),
    layers.LogSoftmax: _single("LogSoftmax", axis=lambda layer: layer.axis + 1),
    layers.Identity: _single("Identity"),
    layers.Dropout: _dropout,
    layers.Lrn: _lrn,
}
