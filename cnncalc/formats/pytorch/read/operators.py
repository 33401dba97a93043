"""ATen operators → layers."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from math import floor, prod

from cnncalc import layers
from cnncalc.formats.per_axis import collapsed
from cnncalc.formats.pytorch.read import shape_ops, weighted_ops
from cnncalc.formats.pytorch.read.batch import BatchError
from cnncalc.formats.pytorch.read.context import Context, Tensor
from cnncalc.formats.pytorch.read.trace import UnsupportedError, Value
from cnncalc.formats.pytorch.read.weighted_ops import padding
from cnncalc.layers.pointwise import MATH_OPS

Translation = Callable[[Context], Tensor | list[Tensor]]

_NORMS = {1: "l1", 2: "l2"}


def _pointwise(make: Callable[[Context], layers.Layer]) -> Translation:
    return lambda op: op.apply(make(op), op.in_any_order())


def _always(layer: layers.Layer) -> Translation:
    return _pointwise(lambda _: layer)


def _only_with(op: Context, layer: layers.Layer, **usual: object) -> layers.Layer:
    for name, value in usual.items():
        if op.get(name, value) != value:
            raise UnsupportedError(f"calls `{op.operation.called_as}` with {name}={op[name]}")
    return layer


def _clamp(op: Context) -> layers.Layer:
    limits = [op.get(name, op.get(f"{name}_val")) for name in ("min", "max")]
    if any(isinstance(limit, Value) and limit.number is None for limit in limits):
        raise UnsupportedError("clamps to limits that are tensors", "use `torch.maximum` and `torch.minimum`")
    low, high = (limit.number if isinstance(limit, Value) else limit and float(limit) for limit in limits)
    return layers.Relu6() if (low, high) == (0, 6) else layers.Clip(min=low, max=high)


def _softmax(kind: type[layers.Softmax | layers.LogSoftmax]) -> Translation:
    return lambda op: op.apply(kind(axis=op.source().batched.axis(op["dim"])), op.source())


def _arithmetic(layer: layers.Layer, swapped: bool = False) -> Translation:
    def translate(op: Context) -> Tensor:
        operands = list(op.operation.arguments.values())[:2][:: -1 if swapped else 1]
        _only_with(op, layer, rounding_mode=None, alpha=1)
        values = [each for each in operands if isinstance(each, Value) and each.live]
        if len(values) == 2:
            first, second = (op.tensors[each] for each in values)
            if first.swapped and first[1:] == second[1:]:
                return op.result(op.add(layer, first.node, second.node), first)
            if not op.operation.results:  # the layer will say which shapes clash
                op.add(layer, *(op.source(each).node for each in values))
        live = [op.operand(each) for each in values]
        batches = {each.batched.aligned(op.sizes) for each in live}
        if len(batches) > 1:
            raise BatchError("works across the samples of the batch")
        batched = batches.pop()
        nodes = {each: op.reshaped(each.node, shape_ops.lined_up(op, each, len(op.sizes))) for each in live}
        factor = next((each for each in operands if isinstance(each, Value) and not each.live), None)
        shape = batched.without_batch(batched.share_of(factor.shape if factor else ()))
        array = op.array(factor, "param") if isinstance(layer, layers.Multiply) else None
        if array and prod(array.shape) == prod(shape) and op.builder._values[nodes[live[0]]].shape == batched.shape:
            return Tensor(weighted_ops.scale(op, nodes[live[0]], array, shape), batched)
        sources = [
            nodes[op.tensors[each]]
            if isinstance(each, Value) and each.live
            else op.constant(each, shape if prod(shape) > 1 else (1,))
            for each in operands
        ]
        alike = op.builder._values[sources[0]].shape == op.builder._values[sources[1]].shape
        node = op.add(layer if alike else layer.replace(broadcast=True), *sources)
        return Tensor(op.repeated(node, batched.shape, principal=False), batched)

    return translate


def _power(op: Context) -> Tensor | list[Tensor]:
    if op["exponent"] == 2:
        return op.apply(layers.Math(op="square"), op.source())
    return _arithmetic(layers.Power())(op)


def _reduce(op: Context, kind: str) -> Tensor:
    source, keep = op.source(), op.get("keepdim", False)
    old, listed = source.batched, op.get("dim")
    dims = [listed] if isinstance(listed, int) else listed or range(len(old.sizes))
    axes = tuple(sorted(old.axis(dim) for dim in dims))
    layer: layers.Layer = layers.Reduce(op=kind, axes=axes, keepdims=keep)
    if kind in ("mean", "max") and len(axes) in (2, 3) and axes == tuple(range(1, len(old.shape))):
        layer = (layers.GlobalAvgPool if kind == "mean" else layers.GlobalMaxPool)(keepdims=keep)
    gone = 0 if keep else sum(dim % len(old.sizes) < old.dim for dim in dims)
    return Tensor(op.add(layer, source.node), old._replace(sizes=op.sizes, dim=old.dim - gone))


def _reduction(kind: str) -> Translation:
    return lambda op: _reduce(op, kind)


def _norm(op: Context) -> Tensor:
    order = op.get("ord", op.get("p")) or op.get("ord", op.get("p", 2))
    if order not in _NORMS:
        raise UnsupportedError(f"takes the norm of order {order}")
    return _reduce(op, _NORMS[order])


def _extreme(kind: str, layer: layers.Layer) -> Translation:
    return lambda op: _arithmetic(layer)(op) if "other" in op.operation.arguments else _reduce(op, kind)


def _pool(rank: int, kind: type[layers.MaxPool | layers.AvgPool]) -> Translation:
    def translate(op: Context) -> Tensor:
        kernel = collapsed(op["kernel_size"])
        stride = collapsed(op["stride"] or kernel)
        layer = kind(
            kernel=kernel,
            stride=None if stride == kernel else stride,
            padding=padding(op["padding"]),
            ceil_mode=op["ceil_mode"],
        )
        if kind is layers.MaxPool:
            layer = layer.replace(dilation=collapsed(op["dilation"]))
        elif not op["count_include_pad"]:
            layer = layer.replace(count_include_pad=False)
        return op.apply(_only_with(op, layer, divisor_override=None), op.image(rank))

    return translate


def _adaptive_pool(
    rank: int, kind: type[layers.AdaptiveAvgPool | layers.AdaptiveMaxPool], whole: layers.Layer
) -> Translation:
    def translate(op: Context) -> Tensor:
        size = collapsed(op["output_size"])
        return op.apply(whole if size == (1,) else kind(size=size), op.image(rank))

    return translate


def _upsample(mode: str) -> Translation:
    def translate(op: Context) -> Tensor:
        source, factors = op.image(), op.get("scale_factors")
        layer = layers.Upsample(mode=mode, align_corners=bool(op.get("align_corners")))
        ratios = tuple(Fraction(factor).limit_denominator(10**4) for factor in factors or ())
        scaled = tuple(floor(size * ratio) for size, ratio in zip(source.batched.sizes[2:], ratios, strict=False))
        if ratios and (not op.operation.results or scaled == op.sizes[2:]):
            return op.apply(layer.replace(scale=collapsed(ratios)), source)
        return op.apply(layer.replace(size=collapsed(op.sizes[2:])), source)

    return translate


def _lrn(op: Context) -> Tensor:
    return op.apply(layers.Lrn(size=op["size"], alpha=op["alpha"], beta=op["beta"], offset=op["k"]), op.image())


def _each(names: str, translation: Translation) -> dict[str, Translation]:
    return dict.fromkeys(names.split(), translation)


def _ranked(pattern: str, make: Callable[[int], Translation]) -> dict[str, Translation]:
    return {pattern.format(rank): make(rank) for rank in (1, 2, 3)}


# Grouped as the manual lists them.
FAMILIES: dict[str, dict[str, Translation]] = {
    "convolution": {
        **_ranked("conv{}d", lambda _: weighted_ops.convolution),
        **_ranked("conv_transpose{}d", lambda _: weighted_ops.convolution),
        **_each("convolution _convolution", weighted_ops.convolution),
    },
    "matrices": {
        "linear": weighted_ops.linear,
        **_each("matmul mm bmm", weighted_ops.matmul),
        "embedding": weighted_ops.embedding,
    },
    "pooling": {
        **_ranked("max_pool{}d", lambda rank: _pool(rank, layers.MaxPool)),
        **_ranked("max_pool{}d_with_indices", lambda rank: _pool(rank, layers.MaxPool)),
        **_ranked("avg_pool{}d", lambda rank: _pool(rank, layers.AvgPool)),
        **_ranked(
            "adaptive_avg_pool{}d",
            lambda rank: _adaptive_pool(rank, layers.AdaptiveAvgPool, layers.GlobalAvgPool(keepdims=True)),
        ),
        **_ranked(
            "adaptive_max_pool{}d",
            lambda rank: _adaptive_pool(rank, layers.AdaptiveMaxPool, layers.GlobalMaxPool(keepdims=True)),
        ),
    },
    "normalisation": {
        "batch_norm": weighted_ops.batch_norm,
        "instance_norm": weighted_ops.instance_norm,
        "group_norm": weighted_ops.group_norm,
        "layer_norm": weighted_ops.layer_norm,
        "local_response_norm": _lrn,
    },
    "activation": {
        **{
            kind.type_name: _always(kind())
            for kind in (
                *(layers.Relu, layers.Relu6, layers.Selu, layers.Silu, layers.Mish, layers.Sigmoid, layers.Tanh),
                *(layers.HardSigmoid, layers.HardSwish),
            )
        },
        "leaky_relu": _pointwise(lambda op: layers.LeakyRelu(slope=op["negative_slope"])),
        "rrelu": _pointwise(lambda op: layers.LeakyRelu(slope=(op["lower"] + op["upper"]) / 2)),
        "elu": _pointwise(lambda op: _only_with(op, layers.Elu(alpha=op["alpha"]), scale=1, input_scale=1)),
        "celu": _pointwise(lambda op: _only_with(op, layers.Elu(), alpha=1)),
        "gelu": _pointwise(lambda op: layers.Gelu(approximate=op["approximate"])),
        "softplus": _pointwise(lambda op: _only_with(op, layers.Softplus(), beta=1)),
        "prelu": weighted_ops.prelu,
        "softmax": _softmax(layers.Softmax),
        "log_softmax": _softmax(layers.LogSoftmax),
        **_each(
            "dropout feature_dropout alpha_dropout feature_alpha_dropout",
            _pointwise(lambda op: layers.Dropout(rate=op["p"])),
        ),
    },
    "arithmetic": {
        "add": _arithmetic(layers.Add()),
        "sub": _arithmetic(layers.Subtract()),
        "rsub": _arithmetic(layers.Subtract(), swapped=True),
        "mul": _arithmetic(layers.Multiply()),
        "div": _arithmetic(layers.Divide()),
        "pow": _power,
        "maximum": _arithmetic(layers.Maximum()),
        "minimum": _arithmetic(layers.Minimum()),
        **_each("clamp clamp_min clamp_max hardtanh", _pointwise(_clamp)),
        **{name: _always(layers.Math(op=name)) for name in MATH_OPS if name != "softsign"},
    },
    "reduction": {
        **{name: _reduction(name) for name in ("mean", "sum", "prod", "logsumexp", "argmax", "argmin")},
        "amax": _reduction("max"),
        "amin": _reduction("min"),
        "max": _extreme("max", layers.Maximum()),
        "min": _extreme("min", layers.Minimum()),
        **_each("norm linalg_vector_norm", _norm),
    },
    "resizing": {
        **_each("pad constant_pad_nd", shape_ops.pad),
        **_ranked("upsample_nearest{}d", lambda _: _upsample("nearest")),
        **_ranked("_upsample_nearest_exact{}d", lambda _: _upsample("nearest")),
        **_each("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", _upsample("linear")),
        "upsample_bicubic2d": _upsample("cubic"),
    },
    "rearranging": {
        **_each("view _unsafe_view reshape flatten unflatten squeeze unsqueeze", shape_ops.reshape),
        "permute": shape_ops.permute,
        **_each("transpose t", shape_ops.transpose),
        "expand": shape_ops.expand,
        "repeat": shape_ops.repeat,
        "slice": shape_ops.slice_,
        "select": shape_ops.select,
        "flip": shape_ops.flip,
        "unbind": shape_ops.unbind,
        **_each("chunk split split_with_sizes", shape_ops.split),
        "cat": shape_ops.cat,
        **_each("pixel_shuffle pixel_unshuffle", shape_ops.pixel_shuffle),
        "channel_shuffle": lambda op: op.apply(layers.ChannelShuffle(groups=op["groups"]), op.image()),
    },
}
OPERATORS = {name: translation for family in FAMILIES.values() for name, translation in family.items()}
