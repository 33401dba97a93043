"""Operators with weights: convolutions, matrix products and normalisation."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.formats.per_axis import collapsed
from cnncalc.formats.pytorch.read.batch import Batched, BatchError
from cnncalc.formats.pytorch.read.context import Context, Tensor
from cnncalc.formats.pytorch.read.trace import Stored, UnsupportedError, Value
from cnncalc.layers.arguments import Padding
from cnncalc.layers.normalization import Normalization


def padding(amounts: Sequence[int] | str) -> Padding:
    return amounts if isinstance(amounts, str) else tuple((amount, amount) for amount in collapsed(amounts))


def _check_arriving(op: Context, source: Tensor, axis: int, wanted: int, what: str) -> None:
    shape = op.builder._values[source.node].shape
    if shape[axis] != wanted:
        raise UnsupportedError(
            f"takes {wanted:,} {what}, but {shape[axis]:,} arrive in {format_sizes(shape)} ({source.node})",
            f"give it `in_{what}={shape[axis]}`, or use the input size that the module was written for",
            "wrong-input-size",
        )


def _then(op: Context, node: str, layer: layers.Layer, value: Value | None, axes: Sequence[int]) -> str:
    """A scale or a bias along `axes` that is no plain parameter, as a step of its own."""
    if value is None:
        return node
    shape = tuple(size if axis in axes else 1 for axis, size in enumerate(op.builder._values[node].shape))
    if value.live:
        raise UnsupportedError(f"applies weights that depend on the input in `{op.operation.called_as}`")
    return op.add(layer, node, op.constant(value, shape), principal=False)


def _biased(op: Context, layer: layers.Layer, source: Tensor, weight: Stored | None, axis: int) -> Tensor:
    bias = op.array(op.get("bias"), weight.kind) if weight else None
    node = op.apply(layer.replace(bias=bool(bias)), source, {"weight": weight, "bias": bias}).node
    return op.result(node if bias else _then(op, node, layers.Add(broadcast=True), op.get("bias"), [axis]), source)


def convolution(op: Context) -> Tensor:
    weight, groups = op["weight"], op["groups"]
    if weight.live:
        raise UnsupportedError("convolves with weights that depend on the input")
    source, array = op.image(len(weight.shape) - 2), op.array(weight)
    arguments: dict[str, Any] = {
        "kernel": collapsed(weight.shape[2:]),
        "stride": collapsed(op["stride"]),
        "padding": padding(op["padding"]),
        "dilation": collapsed(op["dilation"]),
        "groups": groups,
        "kind": array.kind if array else "fixed",
    }
    if op.get("transposed") or "transpose" in op.operation.name:
        _check_arriving(op, source, 0, weight.shape[0], "channels")
        extra = collapsed(op["output_padding"])
        return _biased(
            op,
            layers.ConvTranspose(filters=weight.shape[1] * groups, output_padding=extra, **arguments),
            source,
            array,
            0,
        )
    _check_arriving(op, source, 0, weight.shape[1] * groups, "channels")
    return _biased(op, layers.Conv(filters=weight.shape[0], **arguments), source, array, 0)


def _dense(op: Context, source: Tensor, weight: Value, features: int, units: int) -> Tensor:
    axis = source.batched.axis(-1)
    _check_arriving(op, source, axis, features, "features")
    if array := op.array(weight, "param"):
        layer = layers.Dense(units=units, axis=axis if len(source.batched.shape) > 1 else None)
        return _biased(op, layer, source, array, axis)
    node = op.add(layers.Matmul(), source.node, op.constant(weight, (features, units)))
    return op.result(_then(op, node, layers.Add(broadcast=True), op.get("bias"), [axis]), source)


def linear(op: Context) -> Tensor:
    units, features = op["weight"].shape
    return _dense(op, op.source(), op["weight"], features, units)


def matmul(op: Context) -> Tensor:
    left, right = op.operation.values()
    if not right.live and len(right.shape) == 2:
        return _dense(op, op.source(left), right, *right.shape)
    rank, batches = len(op.sizes), set()
    for value, summed in ((left, -1), (right, -2)):
        if value.live:
            op.tensors[value].batched.axis(summed)
            batches.add(op.tensors[value].batched.aligned(op.sizes))
    if len(batches) > 1:
        raise BatchError("works across the samples of the batch")
    batched: Batched = batches.pop()
    stacked = batched.dim < rank - 2  # otherwise the batch is in the rows or the columns of the one live operand
    nodes = []
    for value in (left, right):
        shape = batched.share_of(value.shape) if stacked or value.live else value.shape
        shape = batched.without_batch(shape) if stacked else shape
        nodes.append(op.reshaped(op.source(value).node, shape) if value.live else op.constant(value, shape))
    return Tensor(op.reshaped(op.add(layers.Matmul(), *nodes), batched.shape), batched)


def embedding(op: Context) -> Tensor:
    source, array = op.source(op["indices"]), op.array(op["weight"], "param")
    if not array:
        raise UnsupportedError("looks codes up in a table that is not a parameter")
    vocabulary, size = op["weight"].shape
    codes = op.reshaped(source.node, (prod(source.batched.shape),))
    node = op.add(layers.Embedding(vocabulary=vocabulary, size=size), codes, arrays={"weight": array})
    result = op.result(op.add(layers.Permute(order=(1, 0)), node, principal=False), source)
    return result._replace(node=op.reshaped(result.node, result.batched.shape))


def _normalize(op: Context, layer: Normalization, source: Tensor, axes: Sequence[int]) -> Tensor:
    for value in op.operation.values()[1:]:
        if len(axes) == 1:
            _check_arriving(op, source, axes[0], prod(value.shape), "channels")
    arrays = {name: op.array(op.get(name), "buffer") for name in ("running_mean", "running_var") if op.get(name)}
    if not all(arrays.values()):
        raise UnsupportedError("normalises with statistics that are not buffers")
    weight = op.array(op["weight"], "param")
    bias = op.array(op["bias"], "param") if weight or op["weight"] is None else None
    flags = {"affine": bool(weight)} if bool(weight) == bool(bias) else {"scale": bool(weight), "center": bool(bias)}
    node = op.apply(layer.replace(eps=op["eps"], **flags), source, arrays | {"weight": weight, "bias": bias}).node
    node = _then(op, node, layers.Multiply(), None if weight else op["weight"], axes)
    return op.result(_then(op, node, layers.Add(broadcast=True), None if bias else op["bias"], axes), source)


def batch_norm(op: Context) -> Tensor:
    return _normalize(op, layers.BatchNorm(track_running_stats=bool(op["running_mean"])), op.image(), [0])


def instance_norm(op: Context) -> Tensor:
    return _normalize(op, layers.InstanceNorm(track_running_stats=bool(op["running_mean"])), op.image(), [0])


def group_norm(op: Context) -> Tensor:
    return _normalize(op, layers.GroupNorm(groups=op["num_groups"]), op.image(), [0])


def layer_norm(op: Context) -> Tensor:
    source = op.source()
    axes = tuple(source.batched.axis(dim) for dim in range(-len(op["normalized_shape"]), 0))
    return _normalize(op, layers.LayerNorm(axes=axes), source, axes)


def prelu(op: Context) -> Tensor:
    per_channel, array = prod(op["weight"].shape) > 1, op.array(op["weight"], "param")
    source = op.image() if per_channel else op.source()
    if not array:
        raise UnsupportedError("is a `prelu` whose slopes are not a parameter")
    return op.apply(layers.PRelu(per_channel=per_channel), source, {"weight": array})


def scale(op: Context, node: str, array: Stored, shape: Shape) -> str:
    """`node` times a parameter of `shape`, which has size 1 on the axes that it is stretched along."""
    axes = tuple(axis for axis, size in enumerate(shape) if size > 1)
    layer = layers.Scale(axes=axes) if axes not in ((), (0,)) else layers.Scale(per_channel=None if axes else False)
    return op.add(layer, node, arrays={"weight": array})
