"""Normalisation."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.formats.importer import Const, Tensor
from cnncalc.formats.importer.arithmetic import unit_length, unit_mean_square
from cnncalc.formats.importer.images import affine, on_images, samples
from cnncalc.formats.importer.tensors import normal_axis, with_rank
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.operators.elementwise import norm_op
from cnncalc.formats.onnx.read.operators.table import operator

_AFFINE = (("weight", 1, "Mul", 1), ("bias", 2, "Add", 0))  # the array, its input, its operator and its neutral value


def _sized(call: Call, index: int, what: str, count: int) -> Const:
    const = call.const(index, what)
    if const.size != count:
        raise call.misfit(f"has a {what} of {const.size:,} values, but needs {count:,}", "wrong-input-size")
    return const


def _affine(call: Call, x: Tensor, axes: Sequence[int]) -> dict[str, Const]:
    """The learned scale and shift: the operator's own inputs, or else those of the steps after it."""
    count = prod(x.dims[axis] for axis in axes)
    own = {name: _sized(call, index, name, count) for name, index, _, _ in _AFFINE if call.given(index)}
    own = {name: const for name, const in own.items() if const.arrays or not const.scales}  # quantised ones and zeros
    arrays = {name: own[name] for name, *_, neutral in _AFFINE if name in own and not own[name].is_filled_with(neutral)}
    if any(map(call.is_derived, arrays.values())):
        dims = tuple(size if axis in axes else 1 for axis, size in enumerate(x.dims))
        call.tail[:0] = [(op, arrays[name]._replace(dims=dims)) for name, _, op, _ in _AFFINE if name in arrays]
        return {}
    if arrays:
        return arrays
    return {name: const for name, _, op, _ in _AFFINE if (const := call.absorb(op, x.dims, axes))}


def _arguments(call: Call, arrays: dict[str, Const]) -> dict[str, Any]:
    return {"eps": call.number("epsilon", 1e-5), **affine(arrays.get("weight"), arrays.get("bias"))}


@operator("BatchNormalization")
def _batch_norm(call: Call) -> Tensor:
    x = samples(call, call.tensor())
    arrays = _affine(call, x, [1])
    statistics = {name: _sized(call, index, name, x.dims[1]) for index, name in ((3, "mean"), (4, "var"))}
    running = {f"running_{name}": const for name, const in statistics.items()}
    return on_images(call, layers.BatchNorm(**_arguments(call, arrays)), x, arrays | running)


@operator("InstanceNormalization")
def _instance_norm(call: Call) -> Tensor:
    x = samples(call, call.tensor())
    arrays = _affine(call, x, [1])
    return on_images(call, layers.InstanceNorm(**_arguments(call, arrays)), x, weights=arrays)


@operator("GroupNormalization")
def _group_norm(call: Call) -> Tensor:
    x, groups = samples(call, call.tensor()), call.attribute("num_groups", int)
    if call.opset < 21 and x.hidden == 0 and call.given(1) and call.const(1, "scale").size == groups != x.dims[1]:
        return _scaled_by_group(call, x, groups)
    arrays = _affine(call, x, [1])
    return on_images(call, layers.GroupNorm(groups=groups, **_arguments(call, arrays)), x, weights=arrays)


def _scaled_by_group(call: Call, x: Tensor, groups: int) -> Tensor:
    """Opset 18 has one scale for each group, which makes it an instance norm over the groups."""
    if x.dims[1] % groups:
        raise call.misfit(f"can't split {x.dims[1]:,} channels into {groups:,} groups", "not-divisible")
    grouped = call.recast(x, x.in_form((1, groups, prod(x.dims) // groups)))
    arrays = _affine(call, grouped, [1])
    return call.recast(call.apply(layers.InstanceNorm(**_arguments(call, arrays)), grouped, weights=arrays), x)


def _normalised_axes(call: Call, x: Tensor) -> list[int]:
    """`axes` is set where a decomposed form was recognised."""
    rank = len(x.dims)
    listed = call.integers("axes", (0, 2, 3) if call.op.startswith("Mean") else ()) or range(call.axis(-1), rank)
    axes = sorted(normal_axis(axis, rank) for axis in listed)
    return axes[axes[1:] != [] and axes[0] == 0 and call.dims()[0] == 1 :]  # a batch of one adds nothing


@operator("LayerNormalization MeanVarianceNormalization")
def _layer_norm(call: Call) -> Tensor:
    x = call.tensor()
    axes = _normalised_axes(call, x)
    x, layer_axes = call.along(x, axes)
    sizes = tuple(size if axis in axes else 1 for axis, size in enumerate(x.dims))
    own = [(op, call.value(index)) for _, index, op, _ in _AFFINE if call.given(index)]
    if any(isinstance(each, Tensor) or with_rank(each.dims, len(sizes)) != sizes for _, each in own):
        call.tail[:0] = own  # they broadcast or are computed, so they are applied apart
        return call.apply(layers.LayerNorm(axes=layer_axes, **_arguments(call, {})), x)
    arrays = _affine(call, x, axes)
    return call.apply(layers.LayerNorm(axes=layer_axes, **_arguments(call, arrays)), x, weights=arrays)


@operator("RMSNormalization")
def _rms_norm(call: Call) -> Tensor:
    call.tail.insert(0, ("Mul", call.value(1)))
    return unit_mean_square(call, x := call.tensor(), _normalised_axes(call, x), call.number("epsilon", 1e-5))


@operator("LpNormalization")
def _lp_norm(call: Call) -> Tensor:
    return unit_length(call, call.tensor(), [call.axis(-1)], norm_op(call))


@operator("LRN")
def _lrn(call: Call) -> Tensor:
    alpha, beta, offset = call.number("alpha", 1e-4), call.number("beta", 0.75), call.number("bias", 1.0)
    layer = layers.Lrn(size=call.attribute("size", int), alpha=alpha, beta=beta, offset=offset)
    return on_images(call, layer, call.tensor())
