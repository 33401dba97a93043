"""Each layer as a step of a PyTorch `forward`."""

from __future__ import annotations

from collections.abc import Callable
from math import floor, prod
from typing import Any

from cnncalc import layers
from cnncalc.formats.per_axis import compact
from cnncalc.formats.python_code import literal
from cnncalc.formats.pytorch.write import tensor_steps, window_steps
from cnncalc.formats.pytorch.write.calls import (
    APPLY,
    Call,
    InexpressibleError,
    Step,
    dims,
    formula,
    last_axis_first,
    sequential,
)
from cnncalc.graph import Node
from cnncalc.layers.activation import LearnedFactor
from cnncalc.layers.normalization import Normalization
from cnncalc.layers.pooling import GlobalPool

Translation = Callable[[Any, Node], Step]

_PAD_MODULES = {"zeros": "Zero", "reflect": "Reflection", "edge": "Replication", "circular": "Circular"}
_INTERPOLATIONS = {"linear": {1: "linear", 2: "bilinear", 3: "trilinear"}, "cubic": {2: "bicubic"}}


def _module(function: str, **arguments: str) -> Translation:
    """A module whose `arguments` are the layer's own, under the names given; those at their default are left out."""

    def translate(layer: layers.Layer, node: Node) -> Step:
        return Step(Call(function, 0, **{name: layer.given().get(ours) for name, ours in arguments.items()}))

    return translate


def _along(module: Call, axes: tuple[int, ...], rank: int) -> Step:
    """A module that acts on the last axes, applied to `axes`."""
    if axes == tuple(range(rank - len(axes), rank)):
        return Step(module)
    end = literal(-1 if len(axes) == 1 else tuple(range(-len(axes), 0)))
    return Step(module, f"{{module}}({{0}}.movedim({dims(axes)}, {end})).movedim({end}, {dims(axes)})")


def _dense(layer: layers.Dense, node: Node) -> Step:
    axis = layer.axis or 0
    module = Call("nn.Linear", 2, in_features=node.input_shapes[0][axis], out_features=layer.units, bias=layer.bias)
    return _along(module, (axis,), len(node.shape))


def _embedding(layer: layers.Embedding, node: Node) -> Step:
    module = Call("nn.Embedding", 2, num_embeddings=layer.vocabulary, embedding_dim=layer.size)
    return Step(module, "{module}({0}.long()).transpose(1, 2)")


def _global_pool(kind: str) -> Translation:
    def translate(layer: GlobalPool, node: Node) -> Step:
        pool = Call(f"nn.Adaptive{kind}Pool{len(node.input_shapes[0]) - 1}d", 1, output_size=1)
        return Step(pool if layer.keepdims else sequential([pool, Call("nn.Flatten")]))

    return translate


def _adaptive_pool(kind: str) -> Translation:
    return lambda _, node: Step(
        Call(f"nn.Adaptive{kind}Pool{len(node.shape) - 1}d", 1, output_size=compact(node.shape[1:]))
    )


def _norm(layer: Normalization, function: str, sizes: dict[str, object], flag: str, **options: object) -> Call:
    """`flag` is the module's argument for having a scale and a shift; it can't have only one of them."""
    affine = layer.scales or layer.shifts
    options = {flag: None if affine == layer.arguments["affine"].default else affine} | options
    module = Call(function, len(sizes), **sizes, eps=layer.eps, **options)
    if layer.scales == layer.shifts:
        return module
    return Call("without", 2, module=module, parameter="bias" if layer.scales else "weight")


def _channel_norm(layer: layers.BatchNorm | layers.InstanceNorm, node: Node, kind: str, rank: int) -> Call:
    tracking = layer.given().get("track_running_stats")
    return _norm(layer, f"nn.{kind}Norm{rank}d", {"channels": node.shape[0]}, "affine", track_running_stats=tracking)


def _batchnorm(layer: layers.BatchNorm, node: Node) -> Step:
    if len(node.shape) > 4:
        return Step(_channel_norm(layer, node, "Batch", 1), "{module}({0}.flatten(2)).reshape({0}.shape)")
    return Step(_channel_norm(layer, node, "Batch", max(len(node.shape) - 1, 1)))


def _instancenorm(layer: layers.InstanceNorm, node: Node) -> Step:
    if prod(node.shape[1:]) == 1 and not layer.track_running_stats:
        raise InexpressibleError("an instance norm over a single position", "remove it, or use a larger input")
    return Step(_channel_norm(layer, node, "Instance", len(node.shape) - 1))


def _layernorm(layer: layers.LayerNorm, node: Node) -> Step:
    axes = tuple(sorted(layer.axes))
    sizes = tuple(node.shape[axis] for axis in axes)
    module = _norm(layer, "nn.LayerNorm", {"size": sizes if len(sizes) > 1 else sizes[0]}, "elementwise_affine")
    return _along(module, axes, len(node.shape))


def _groupnorm(layer: layers.GroupNorm, node: Node) -> Step:
    return Step(_norm(layer, "nn.GroupNorm", {"num_groups": layer.groups, "channels": node.shape[0]}, "affine"))


def _lrn(layer: layers.Lrn, node: Node) -> Step:
    given = layer.given()
    options = {"alpha": given.get("alpha"), "beta": given.get("beta"), "k": given.get("offset")}
    module = Call("nn.LocalResponseNorm", 1, size=layer.size, **options)
    return Step(module, APPLY if len(node.shape) > 1 else "{module}({0}.unsqueeze(2)).squeeze(2)")


def _hardsigmoid(layer: layers.HardSigmoid, node: Node) -> Step:
    if layer.given():
        return formula(f"({literal(layer.slope)} * {{0}} + 0.5).clamp(0, 1)")
    return Step(Call("nn.Hardsigmoid"))


def _factor(layer: LearnedFactor, node: Node, start: float, expression: str) -> Step:
    shape = tuple(size if axis in layer.varies_along else 1 for axis, size in enumerate(node.shape))
    module = Call("nn.Parameter", 1, data=Call("torch.full", 2, size=shape, value=start))
    return Step(module, expression, {"weight": ""})


def _prelu(layer: layers.PRelu, node: Node) -> Step:
    if layer.varies_along in ((), (0,)):
        return Step(Call("nn.PReLU", 1, channels=node.shape[0] if layer.varies_along else None))
    return _factor(layer, node, 0.25, "F.relu({0}) + {module} * {0}.clamp(max=0)")


def _constant(layer: layers.Constant, node: Node) -> Step:
    size = (1, *layer.shape)
    data = Call("torch.randn", 1, size=size)
    if layer.value is not None:
        data = Call("torch.full", 2, size=size, value=float(layer.value))
    holder = "nn.Parameter" if layer.kind == "param" else "nn.Buffer"
    module = Call(holder, 1, data=data, persistent=False if layer.kind == "fixed" else None)
    return Step(module, "{module}", {"value": ""})


def _pad(layer: layers.Pad, node: Node) -> Step:
    pairs = layer.amounts(node.input_shapes)
    if pairs[0] == (0, 0) and 2 <= len(pairs) <= 4:
        amounts = last_axis_first(pairs[1:])
        return Step(Call(f"nn.{_PAD_MODULES[layer.mode]}Pad{len(pairs) - 1}d", 1, padding=compact(amounts)))
    if layer.mode != "zeros":
        raise InexpressibleError(f"{layer.mode} padding of other than 1 to 3 spatial axes", "use `mode: zeros`")
    return formula(f"F.pad({{0}}, {literal(last_axis_first(pairs))})")


def _upsample(layer: layers.Upsample, node: Node) -> Step:
    old, new = node.input_shapes[0][1:], node.shape[1:]
    mode = _INTERPOLATIONS.get(layer.mode, {len(new): "nearest"}).get(len(new))
    if mode is None:
        raise InexpressibleError(f"{layer.mode} interpolation in {len(new)}-D", "use `mode: linear`")
    align_corners = None if mode == "nearest" else layer.align_corners
    if node.like:
        options = "" if align_corners is None else f", align_corners={align_corners}"
        return formula(f"F.interpolate({{0}}, size={{1}}.shape[2:], mode={literal(mode)}{options})")
    target: dict[str, object] = {"size": compact(new)}
    if layer.scale:
        scales = [int(ratio) if ratio.denominator == 1 else float(ratio) for ratio in layer.scale]
        # PyTorch rounds down a product of floats, which may fall just short of the exact one.
        if tuple(floor(size * scales[axis % len(scales)]) for axis, size in enumerate(old)) == new:
            target = {"scale_factor": compact(scales)}
    return Step(Call("nn.Upsample", 0, **target, mode=mode, align_corners=align_corners))


STEPS: dict[type[layers.Layer], Translation] = {
    layers.Conv: window_steps.conv,
    layers.DepthwiseConv: window_steps.depthwise_conv,
    layers.SeparableConv: window_steps.separable_conv,
    layers.ConvTranspose: window_steps.conv_transpose,
    layers.LocallyConnected: window_steps.locally_connected,
    layers.MaxPool: window_steps.maxpool,
    layers.AvgPool: window_steps.avgpool,
    layers.GlobalAvgPool: _global_pool("Avg"),
    layers.GlobalMaxPool: _global_pool("Max"),
    layers.AdaptiveAvgPool: _adaptive_pool("Avg"),
    layers.AdaptiveMaxPool: _adaptive_pool("Max"),
    layers.Dense: _dense,
    layers.Embedding: _embedding,
    layers.BatchNorm: _batchnorm,
    layers.InstanceNorm: _instancenorm,
    layers.LayerNorm: _layernorm,
    layers.GroupNorm: _groupnorm,
    layers.Lrn: _lrn,
    layers.Relu: _module("nn.ReLU"),
    layers.Relu6: _module("nn.ReLU6"),
    layers.LeakyRelu: _module("nn.LeakyReLU", negative_slope="slope"),
    layers.Elu: _module("nn.ELU", alpha="alpha"),
    layers.Selu: _module("nn.SELU"),
    layers.Gelu: _module("nn.GELU", approximate="approximate"),
    layers.Silu: _module("nn.SiLU"),
    layers.Mish: _module("nn.Mish"),
    layers.Softplus: _module("nn.Softplus"),
    layers.Sigmoid: _module("nn.Sigmoid"),
    layers.HardSigmoid: _hardsigmoid,
    layers.HardSwish: _module("nn.Hardswish"),
    layers.Tanh: _module("nn.Tanh"),
    layers.PRelu: _prelu,
    layers.Scale: lambda layer, node: _factor(layer, node, 1.0, "{0} * {module}"),
    layers.Softmax: lambda layer, _: Step(Call("nn.Softmax", dim=layer.axis + 1)),
    layers.LogSoftmax: lambda layer, _: Step(Call("nn.LogSoftmax", dim=layer.axis + 1)),
    layers.Dropout: lambda layer, _: Step(Call("nn.Dropout", 1, rate=layer.rate)),
    layers.Identity: _module("nn.Identity"),
    layers.Constant: _constant,
    layers.Pad: _pad,
    layers.Upsample: _upsample,
    **tensor_steps.STEPS,
}
