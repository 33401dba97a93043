"""Each layer as a statement of a PyTorch `forward`."""

from __future__ import annotations

from collections.abc import Callable
from math import floor, prod
from typing import Any

from cnncalc import layers
from cnncalc.formats.per_axis import compact
from cnncalc.formats.python_code import call, literal
from cnncalc.formats.pytorch.write import recurrent, tensors, windows
from cnncalc.formats.pytorch.write.statements import (
    APPLY,
    Constructor,
    InexpressibleError,
    Statement,
    dims,
    formula,
    last_axis_first,
    sequential,
)
from cnncalc.graph import Node
from cnncalc.layers.activation import LearnedFactor
from cnncalc.layers.normalization import Normalization
from cnncalc.layers.pooling import GlobalPool

Translation = Callable[[Any, Node], Statement]

_PAD_MODULES = {"zeros": "Zero", "reflect": "Reflection", "edge": "Replication", "circular": "Circular"}
_INTERPOLATIONS = {"linear": {1: "linear", 2: "bilinear", 3: "trilinear"}, "cubic": {2: "bicubic"}}


def _module(function: str, **arguments: str) -> Translation:
    """A module whose `arguments` are the layer's own, under the names given; those at their default are left out."""

    def translate(layer: layers.Layer, node: Node) -> Statement:
        return Statement(
            Constructor(function, 0, **{name: layer.given().get(ours) for name, ours in arguments.items()})
        )

    return translate


def _along(module: Constructor, axes: tuple[int, ...], rank: int) -> Statement:
    """A module that acts on the last axes, applied to `axes`."""
    if axes == tuple(range(rank - len(axes), rank)):
        return Statement(module)
    end = literal(-1 if len(axes) == 1 else tuple(range(-len(axes), 0)))
    return Statement(module, f"{{module}}({{0}}.movedim({dims(axes)}, {end})).movedim({end}, {dims(axes)})")


def _dense(layer: layers.Dense, node: Node) -> Statement:
    axis = layer.axis or 0
    module = Constructor(
        "nn.Linear", 2, in_features=node.input_shapes[0][axis], out_features=layer.units, bias=layer.bias
    )
    return _along(module, (axis,), len(node.shape))


def _embedding(layer: layers.Embedding, node: Node) -> Statement:
    module = Constructor("nn.Embedding", 2, num_embeddings=layer.vocabulary, embedding_dim=layer.size)
    return Statement(module, "{module}({0}.long()).transpose(1, 2)")


def _global_pool(kind: str) -> Translation:
    def translate(layer: GlobalPool, node: Node) -> Statement:
        pool = Constructor(f"nn.Adaptive{kind}Pool{len(node.input_shapes[0]) - 1}d", 1, output_size=1)
        return Statement(pool if layer.keepdims else sequential([pool, Constructor("nn.Flatten")]))

    return translate


def _adaptive_pool(kind: str) -> Translation:
    return lambda _, node: Statement(
        Constructor(f"nn.Adaptive{kind}Pool{len(node.shape) - 1}d", 1, output_size=compact(node.shape[1:]))
    )


def _norm(layer: Normalization, function: str, sizes: dict[str, object], flag: str, **options: object) -> Constructor:
    """`flag` is the module's argument for having a scale and a shift; it can't have only one of them."""
    affine = layer.scales or layer.shifts
    options = {flag: None if affine == layer.arguments["affine"].default else affine} | options
    module = Constructor(function, len(sizes), **sizes, eps=layer.eps, **options)
    if layer.scales == layer.shifts:
        return module
    return Constructor("without", 2, module=module, parameter="bias" if layer.scales else "weight")


def _channel_norm(layer: layers.BatchNorm | layers.InstanceNorm, node: Node, kind: str, rank: int) -> Constructor:
    tracking = layer.given().get("track_running_stats")
    return _norm(layer, f"nn.{kind}Norm{rank}d", {"channels": node.shape[0]}, "affine", track_running_stats=tracking)


def _batchnorm(layer: layers.BatchNorm, node: Node) -> Statement:
    if len(node.shape) > 4:
        return Statement(_channel_norm(layer, node, "Batch", 1), "{module}({0}.flatten(2)).reshape({0}.shape)")
    return Statement(_channel_norm(layer, node, "Batch", max(len(node.shape) - 1, 1)))


def _instancenorm(layer: layers.InstanceNorm, node: Node) -> Statement:
    if prod(node.shape[1:]) == 1 and not layer.track_running_stats:
        raise InexpressibleError("an instance norm over a single position", "remove it, or use a larger input")
    return Statement(_channel_norm(layer, node, "Instance", len(node.shape) - 1))


def _layernorm(layer: layers.LayerNorm, node: Node) -> Statement:
    axes = tuple(sorted(layer.axes))
    sizes = tuple(node.shape[axis] for axis in axes)
    module = _norm(layer, "nn.LayerNorm", {"size": sizes if len(sizes) > 1 else sizes[0]}, "elementwise_affine")
    return _along(module, axes, len(node.shape))


def _groupnorm(layer: layers.GroupNorm, node: Node) -> Statement:
    return Statement(_norm(layer, "nn.GroupNorm", {"num_groups": layer.groups, "channels": node.shape[0]}, "affine"))


def _lrn(layer: layers.Lrn, node: Node) -> Statement:
    given = layer.given()
    options = {"alpha": given.get("alpha"), "beta": given.get("beta"), "k": given.get("offset")}
    module = Constructor("nn.LocalResponseNorm", 1, size=layer.size, **options)
    return Statement(module, APPLY if len(node.shape) > 1 else "{module}({0}.unsqueeze(2)).squeeze(2)")


def _hardsigmoid(layer: layers.HardSigmoid, node: Node) -> Statement:
    if layer.given():
        return formula(f"({literal(layer.slope)} * {{0}} + 0.5).clamp(0, 1)")
    return Statement(Constructor("nn.Hardsigmoid"))


def _factor(layer: LearnedFactor, node: Node, start: float, expression: str) -> Statement:
    shape = tuple(size if axis in layer.varies_along else 1 for axis, size in enumerate(node.shape))
    module = Constructor("nn.Parameter", 1, data=Constructor("torch.full", 2, size=shape, value=start))
    return Statement(module, expression, {"weight": ""})


def _prelu(layer: layers.PRelu, node: Node) -> Statement:
    if layer.varies_along in ((), (0,)):
        return Statement(Constructor("nn.PReLU", 1, channels=node.shape[0] if layer.varies_along else None))
    return _factor(layer, node, 0.25, "F.relu({0}) + {module} * {0}.clamp(max=0)")


def _constant(layer: layers.Constant, node: Node) -> Statement:
    size = (1, *layer.shape)
    data = Constructor("torch.randn", 1, size=size)
    if layer.value is not None:
        data = Constructor("torch.full", 2, size=size, value=float(layer.value))
    holder = "nn.Parameter" if layer.kind == "param" else "nn.Buffer"
    module = Constructor(holder, 1, data=data, persistent=False if layer.kind == "fixed" else None)
    return Statement(module, "{module}", {"value": ""})


def _pad(layer: layers.Pad, node: Node) -> Statement:
    pairs = layer.amounts(node.input_shapes)
    if pairs[0] == (0, 0) and 2 <= len(pairs) <= 4:
        amounts = last_axis_first(pairs[1:])
        return Statement(Constructor(f"nn.{_PAD_MODULES[layer.mode]}Pad{len(pairs) - 1}d", 1, padding=compact(amounts)))
    sizes = list(zip(node.input_shapes[0], node.shape, strict=True))
    if layer.mode == "edge" and all(old in (1, new) for old, new in sizes):
        return formula(call("{0}.expand", -1, *(-1 if old == new else new for old, new in sizes)))
    if layer.mode != "zeros":
        raise InexpressibleError(f"{layer.mode} padding of other than 1 to 3 spatial axes", "use `mode: zeros`")
    return formula(f"F.pad({{0}}, {literal(last_axis_first(pairs))})")


def _upsample(layer: layers.Upsample, node: Node) -> Statement:
    old, new = node.input_shapes[0][1:], node.shape[1:]
    mode = _INTERPOLATIONS.get(layer.mode, {len(new): "nearest"}).get(len(new))
    if mode is None:
        raise InexpressibleError(f"{layer.mode} interpolation in {len(new)}-D", "use `mode: linear`")
    align_corners = None if mode == "nearest" else layer.align_corners
    options = (
        ", antialias=True" if layer.smooths else "" if align_corners is None else f", align_corners={align_corners}"
    )
    if layer.smooths and len(new) != 2:
        raise InexpressibleError(f"an antialiased interpolation in {len(new)}-D", "leave out `antialias`")
    if node.like:
        return formula(f"F.interpolate({{0}}, size={{1}}.shape[2:], mode={literal(mode)}{options})")
    target: dict[str, object] = {"size": compact(new)}
    if layer.scale:
        scales = [int(ratio) if ratio.denominator == 1 else float(ratio) for ratio in layer.scale]
        # PyTorch rounds down a product of floats, which may fall just short of the exact one.
        if tuple(floor(size * scales[axis % len(scales)]) for axis, size in enumerate(old)) == new:
            target = {"scale_factor": compact(scales)}
    if layer.smooths:
        ((name, value),) = target.items()
        return formula(f"F.interpolate({{0}}, {name}={literal(value)}, mode={literal(mode)}{options})")
    return Statement(Constructor("nn.Upsample", 0, **target, mode=mode, align_corners=align_corners))


def _opaque(layer: layers.Layer, node: Node) -> Statement:
    what = f"a layer of type `{layer.type_name}`, with figures but nothing to say what it computes"
    raise InexpressibleError(what, "convert the part before it with `--until`, and write the rest by hand")


STATEMENTS: dict[type[layers.Layer], Translation] = {
    layers.Conv: windows.conv,
    layers.DepthwiseConv: windows.depthwise_conv,
    layers.SeparableConv: windows.separable_conv,
    layers.ConvTranspose: windows.conv_transpose,
    layers.LocallyConnected: windows.locally_connected,
    layers.MaxPool: windows.maxpool,
    layers.AvgPool: windows.avgpool,
    layers.GlobalAvgPool: _global_pool("Avg"),
    layers.GlobalMaxPool: _global_pool("Max"),
    layers.AdaptiveAvgPool: _adaptive_pool("Avg"),
    layers.AdaptiveMaxPool: _adaptive_pool("Max"),
    **dict.fromkeys((layers.Rnn, layers.Gru, layers.Lstm), recurrent.sequence),
    layers.ConvLstm: recurrent.conv_lstm,
    **dict.fromkeys((layers.Operator, layers.Custom), _opaque),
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
    layers.Softmax: lambda layer, _: Statement(Constructor("nn.Softmax", dim=layer.axis + 1)),
    layers.LogSoftmax: lambda layer, _: Statement(Constructor("nn.LogSoftmax", dim=layer.axis + 1)),
    layers.Dropout: lambda layer, _: Statement(Constructor("nn.Dropout", 1, rate=layer.rate)),
    layers.Identity: _module("nn.Identity"),
    layers.Constant: _constant,
    layers.Pad: _pad,
    layers.Upsample: _upsample,
    **tensors.STATEMENTS,
}
