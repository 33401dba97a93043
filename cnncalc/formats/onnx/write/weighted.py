"""Layers with weights or buffers."""

from __future__ import annotations

from itertools import product
from math import prod, sqrt
from typing import Any

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.write.draft import INT64, Draft, Emitters, check_pieces, edges, inexpressible, inverse, last
from cnncalc.layers.activation import LearnedFactor
from cnncalc.layers.merge import Elementwise
from cnncalc.layers.normalization import Normalization


def learned(draft: Draft) -> dict[str, str]:
    """The weights, drawn so that values keep their scale from layer to layer."""
    node, layer = draft.node, draft.node.layer
    arrays = layer.arrays(node.input_shapes, node.shape)
    if layer.role("weight") == "fixed":
        return {name: draft.filled(dims, 1 / prod(dims[1:])) for name, dims in arrays.items()}
    spreads = {name: 0.1 if name.startswith("bias") else sqrt(3 / prod(dims[1:])) for name, dims in arrays.items()}
    return {name: draft.array(name, dims, spread=spreads[name]) for name, dims in arrays.items()}


def window_attributes(layer: Any, shape: Shape) -> dict[str, Shape]:
    windows = layer.windows(shape)
    return {
        "kernel_shape": tuple(each.kernel for each in windows),
        "strides": tuple(each.stride for each in windows),
        "dilations": tuple(each.dilation for each in windows),
        "pads": edges([(each.before, max(each.after, 0)) for each in windows]),
    }


def _conv(layer: layers.Conv | layers.DepthwiseConv, draft: Draft) -> None:
    groups = layer.groups if isinstance(layer, layers.Conv) else draft.shape[0]
    draft.op("Conv", draft.input, *learned(draft).values(), group=groups, **window_attributes(layer, draft.shape))


def _separable_conv(layer: layers.SeparableConv, draft: Draft) -> None:
    depthwise, *pointwise = learned(draft).values()
    hidden = draft.op("Conv", draft.input, depthwise, group=draft.shape[0], **window_attributes(layer, draft.shape))
    draft.op("Conv", hidden, *pointwise)


def _conv_transpose(layer: layers.ConvTranspose, draft: Draft) -> None:
    windows, (weight, *bias) = layer.windows(draft.shape), learned(draft).values()
    attributes = {**window_attributes(layer, draft.shape), "group": layer.groups}
    extras = tuple(each.output_padding - min(each.after, 0) for each in windows)
    if all(extra < each.stride for extra, each in zip(extras, windows, strict=True)):
        draft.op("ConvTranspose", draft.input, weight, *bias, output_padding=extras, **attributes)
        return
    # ONNX Runtime takes no output padding of a whole stride, so the output is padded and trimmed afterwards.
    x = draft.main("ConvTranspose", draft.input, weight, **attributes | {"pads": (0, 0) * len(windows)})
    x = draft.pad(x, [(0, 0), *((-each.before, each.output_padding - each.after) for each in windows)])
    if bias:
        draft.op("Add", x, draft.op("Reshape", *bias, draft.integers((-1, *(1 for _ in windows)))))


def _locally_connected(layer: layers.LocallyConnected, draft: Draft) -> None:
    """Each tap is a slice, and each position's patch is then multiplied by its own matrix."""
    windows, arrays = layer.windows(draft.shape), learned(draft)
    count, channels, positions = prod(each.kernel for each in windows), draft.shape[0], prod(draft.node.shape[1:])
    check_pieces(count, "a locally connected layer")
    x = draft.pad(draft.input, [(0, 0), *((each.before, each.after) for each in windows)])
    taps = [
        [range(start, start + (each.outputs - 1) * each.stride + 1, each.stride) for start in starts]
        for each in windows
        for starts in [range(0, each.span, each.dilation)]
    ]
    patches = draft.op("Concat", *(draft.slice(x, dict(enumerate(tap, 1))) for tap in product(*taps)), axis=1)
    rows = draft.permute(draft.reshape(patches, (1, count * channels, positions)), (2, 0, 1))
    weight = draft.op("Reshape", arrays["weight"], draft.integers((layer.filters, positions, channels, count)))
    weight = draft.op("Transpose", weight, perm=(1, 3, 2, 0))
    weight = draft.op("Reshape", weight, draft.integers((positions, count * channels, layer.filters)))
    result = draft.reshape(draft.permute(draft.main("MatMul", rows, weight), (2, 0, 1)), draft.node.shape)
    if layer.bias:
        draft.op("Add", result, arrays["bias"])


def _dense(layer: layers.Dense, draft: Draft) -> None:
    weight, *bias = learned(draft).values()
    if len(draft.shape) == 1:
        draft.op("Gemm", draft.input, weight, *bias, transB=1)
        return
    order = last([layer.axis or 0], len(draft.shape))
    result = draft.main("MatMul", draft.permute(draft.input, order), draft.op("Transpose", weight))
    draft.permute(draft.op("Add", result, *bias) if bias else result, inverse(order))


def _embedding(layer: layers.Embedding, draft: Draft) -> None:
    codes = draft.op("Cast", draft.input, to=INT64)
    draft.permute(draft.main("Gather", learned(draft)["weight"], codes), (1, 0))


def _affine(layer: Normalization, draft: Draft, dims: Shape) -> tuple[str, str]:
    return (
        draft.array("weight", dims, mean=1.0) if layer.scales else draft.filled(dims, 1.0),
        draft.array("bias", dims) if layer.shifts else draft.filled(dims, 0.0),
    )


def _channel_norm(layer: layers.BatchNorm | layers.InstanceNorm, draft: Draft) -> None:
    channels = draft.shape[:1]
    inputs = draft.input, *_affine(layer, draft, channels)
    if layer.track_running_stats:
        statistics = draft.array("running_mean", channels), draft.array("running_var", channels, mean=1.0)
        draft.op("BatchNormalization", *inputs, *statistics, epsilon=float(layer.eps))
    elif isinstance(layer, layers.InstanceNorm):
        draft.op("InstanceNormalization", *inputs, epsilon=float(layer.eps))
    else:
        what = "a batch norm without running statistics, which ONNX needs at inference"
        raise inexpressible(what, "leave out `track_running_stats`, or use `instancenorm`")


def _group_norm(layer: layers.GroupNorm, draft: Draft) -> None:
    affine = _affine(layer, draft, draft.shape[:1])
    draft.op("GroupNormalization", draft.input, *affine, num_groups=layer.groups, epsilon=float(layer.eps))


def _layer_norm(layer: layers.LayerNorm, draft: Draft) -> None:
    order, count = last(layer.axes, len(draft.shape)), len(layer.axes)
    affine = _affine(layer, draft, tuple(draft.shape[axis] for axis in order[-count:]))
    x = draft.permute(draft.input, order)
    draft.permute(draft.main("LayerNormalization", x, *affine, axis=-count, epsilon=float(layer.eps)), inverse(order))


def _factor(layer: LearnedFactor, draft: Draft) -> None:
    dims = tuple(size if axis in layer.varies_along else 1 for axis, size in enumerate(draft.shape))
    op, mean = ("PRelu", 0.25) if isinstance(layer, layers.PRelu) else ("Mul", 1.0)
    draft.op(op, draft.input, draft.array("weight", dims, mean))


def _constant(layer: layers.Constant, draft: Draft) -> None:
    dims, name = (1, *layer.shape), draft.node.name
    if layer.kind == "fixed":
        value = draft.filled(dims, 0.5 if layer.value is None else layer.value)
    else:
        value = draft.array("value", dims, *((0.0, 1.0) if layer.value is None else (layer.value, 0.0)))
    is_broadcast = name not in draft.graph.outputs and all(
        isinstance(user.layer, Elementwise) and any(_is_batched(draft, source) for source in user.sources)
        for user in draft.graph.users(name)
    )
    if is_broadcast:
        draft.op("Identity", value)
    else:
        draft.over_batch(value, layer.shape)


def _is_batched(draft: Draft, name: str) -> bool:
    node = draft.graph.node(name)
    return not node or bool(node.sources)


EMITTERS: Emitters = {
    layers.Conv: _conv,
    layers.DepthwiseConv: _conv,
    layers.SeparableConv: _separable_conv,
    layers.ConvTranspose: _conv_transpose,
    layers.LocallyConnected: _locally_connected,
    layers.Dense: _dense,
    layers.Embedding: _embedding,
    layers.BatchNorm: _channel_norm,
    layers.InstanceNorm: _channel_norm,
    layers.GroupNorm: _group_norm,
    layers.LayerNorm: _layer_norm,
    layers.PRelu: _factor,
    layers.Scale: _factor,
    layers.Constant: _constant,
}
