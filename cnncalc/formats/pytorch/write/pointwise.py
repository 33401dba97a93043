"""Dense layers, normalisation, activations and the other layers that keep their input's spatial shape."""

from __future__ import annotations

from math import prod

from cnncalc import layers
from cnncalc.formats.python_code import literal
from cnncalc.formats.pytorch.write.draft import APPLY, Constructor, Statement, Translation, cannot, dims, formula
from cnncalc.graph import Node
from cnncalc.layers.activation import LearnedFactor
from cnncalc.layers.normalization import Normalization


def _module(function: str, **arguments: str) -> Translation:
    """A module whose `arguments` are the layer's own, under the names given; those at their default are left out."""
    return lambda layer, _: Statement(
        Constructor(function, 0, **{name: layer.given().get(ours) for name, ours in arguments.items()})
    )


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
        raise cannot("an instance norm over a single position", "remove it, or use a larger input")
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
    values = Constructor("torch.full", 2, size=layer.factor_shape(node.shape), value=start)
    return Statement(Constructor("nn.Parameter", 1, data=values), expression, {"weight": ""})


def _prelu(layer: layers.PRelu, node: Node) -> Statement:
    if layer.varies_along in ((), (0,)):
        return Statement(Constructor("nn.PReLU", 1, channels=node.shape[0] if layer.varies_along else None))
    return _factor(layer, node, 0.25, "F.relu({0}) + {module} * {0}.clamp(max=0)")


STATEMENTS: dict[type[layers.Layer], Translation] = {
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
}
