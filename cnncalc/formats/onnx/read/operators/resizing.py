"""Operators that make axes longer or shorter: padding, resizing and repeating."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from fractions import Fraction
from math import floor

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Tensor, unsupported
from cnncalc.formats.importer.arithmetic import broadcast_dims
from cnncalc.formats.importer.reshaping import transposed
from cnncalc.formats.importer.resizing import padded, repeated
from cnncalc.formats.importer.tensors import normal_axis, with_rank
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.operators.general import general
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.program import invalid
from cnncalc.formats.per_axis import collapsed

PAD_MODES = {"constant": "zeros", "reflect": "reflect", "edge": "edge", "wrap": "circular"}
_RESIZE_MODES = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "cubic": "cubic"}


def _mode(call: Call, modes: Mapping[str, str]) -> str:
    """The first of `modes` is the default."""
    word = call.attribute("mode", str, next(iter(modes)))
    if word not in modes:
        raise invalid(f"has the unknown `mode` {word}")
    return modes[word]


def _axes(call: Call, listed: Shape) -> list[int]:
    rank = len(call.dims())
    return [normal_axis(axis, rank) for axis in listed or range(rank)]


@operator("Pad")
def _pad(call: Call) -> Tensor:
    pads, axes = call.listed("pads", 1), _axes(call, call.listed("axes", 3, ()))
    if len(pads) != 2 * len(axes):
        raise invalid(f"has {len(pads)} `pads` for {len(axes)} axes")
    amounts = {axis: (before, after) for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False)}
    return padded(call, call.tensor(), amounts, _mode(call, PAD_MODES))


@operator("CenterCropPad")
def _centre(call: Call) -> Tensor:
    sizes = zip(_axes(call, call.integers("axes", ())), call.listed("shape", 1), strict=True)
    gaps = {axis: size - call.dims()[axis] for axis, size in sizes}
    return padded(call, call.tensor(), {axis: (int(gap / 2), gap - int(gap / 2)) for axis, gap in gaps.items()})


def _scaled(size: int, scale: float) -> int:
    """Runtimes multiply in float32, in which 10 × 0.7 is 7."""
    return int(struct.unpack("f", struct.pack("f", size * scale))[0])


def _resize_target(call: Call, dims: Shape) -> tuple[dict[int, int], dict[int, float]]:
    """The new size of each axis that is named, and its scale if the size came from one."""
    axes = _axes(call, call.integers("axes", ()))
    if (given := call.given(3)) and given.dims != (0,):
        sizes = dict(zip(axes, call.listed("sizes", 3), strict=True))
        policy = call.attribute("keep_aspect_ratio_policy", str, "stretch")
        if policy != "stretch":
            ratio = {"not_larger": min, "not_smaller": max}[policy](Fraction(sizes[a], dims[a]) for a in axes)
            sizes = {axis: floor(ratio * dims[axis] + Fraction(1, 2)) for axis in axes}
        return sizes, {}
    if "scales" in call.step.attributes:
        listed = call.attribute("scales", tuple)
    else:
        listed = call.known(1 if len(call.inputs) == 2 else 2, "scales")
    scales = dict(zip(axes, listed, strict=True))
    return {axis: _scaled(dims[axis], scale) for axis, scale in scales.items()}, scales


@operator("Resize Upsample")
def _resize(call: Call) -> Tensor:
    x = call.tensor()
    dims = call.full_dims(x)
    coordinates = call.attribute("coordinate_transformation_mode", str, "half_pixel")
    if coordinates == "tf_crop_and_resize":
        raise unsupported("crops a region as it resizes")
    sizes, scales = _resize_target(call, dims)
    if call.batch > 1 and x.batch == 0 and not scales and sizes.get(0) == 1:
        sizes[0] = dims[0]  # the batch that was traced, in a file whose batch is open
    changed = [axis for axis, size in sizes.items() if size != dims[axis]]
    mode = _mode(call, _RESIZE_MODES)
    x, layer_axes = call.along(x, changed)
    if not 2 <= len(x.shape) <= 4 or {0, len(x.shape) - 1} <= set(layer_axes):  # a layer keeps its channels
        wanted = tuple(sizes.get(axis, size) for axis, size in enumerate(dims))
        return general(call, "gather" if mode == "nearest" else "sample", wanted)
    order = [axis for axis in range(len(dims)) if axis != x.hidden]
    if 0 in layer_axes:  # channels last
        order.insert(0, order.pop())
    layer = layers.Upsample(
        mode=mode, align_corners=coordinates == "align_corners" and mode != "nearest", antialias=call.flag("antialias")
    )
    old, new = [x.dims[axis] for axis in order[1:]], [sizes[a] if a in changed else x.dims[a] for a in order[1:]]
    ratios = [Fraction(scales.get(axis, 1)).limit_denominator(1000) for axis in order[1:]]
    # A layer rounds as PyTorch does, which is in float64.
    if scales and new == [floor(size * float(ratio)) for size, ratio in zip(old, ratios, strict=True)]:
        layer = layer.replace(scale=collapsed(ratios))
    else:
        layer = layer.replace(size=collapsed(new))
    if x.hidden is not None:
        order.insert(x.hidden, x.hidden)
    result = call.apply(layer, transposed(call, x, order, "permute"))
    return transposed(call, result, [order.index(axis) for axis in range(len(order))], "permute")


@operator("Tile")
def _tile(call: Call) -> Tensor:
    x, counts = call.tensor(), call.listed("repeats", 1)
    if len(counts) != len(x.dims):
        raise invalid(f"has {len(counts)} `repeats` for {len(x.dims)} axes")
    if x.hidden == 0 and counts[0] == call.batch and call.step.inputs[0] not in call.program.data:
        counts = (1, *counts[1:])  # a layer on constants stands for each sample already
    return repeated(call, x, counts)


@operator("Expand")
def _expand(call: Call) -> Tensor:
    target = broadcast_dims(call, [call.dims(), call.listed("shape", 1)])
    counts = [new // old for new, old in zip(target, with_rank(call.dims(), len(target)), strict=True)]
    return repeated(call, call.tensor(), counts)
