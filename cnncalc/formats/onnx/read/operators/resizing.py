"""Operators that make axes longer or shorter: padding, resizing and repeating."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from fractions import Fraction
from math import floor

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.core.window import Pair
from cnncalc.formats.onnx.read.call import Call, normal_axis, padded, spoken
from cnncalc.formats.onnx.read.operators.elementwise import broadcast_dims
from cnncalc.formats.onnx.read.operators.reshaping import reshaped, transposed
from cnncalc.formats.onnx.read.operators.slicing import joined
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.values import MAX_KNOWN_VALUES, Tensor, invalid, unsupported
from cnncalc.formats.per_axis import collapsed
from cnncalc.layers.resize import Border

PAD_MODES = {"constant": "zeros", "reflect": "reflect", "edge": "edge", "wrap": "circular"}
_RESIZE_MODES = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "cubic": "cubic"}


def _mode(call: Call, modes: Mapping[str, str]) -> str:
    """The first of `modes` is the default."""
    word = call.attribute("mode", str, next(iter(modes)))
    if word not in modes:
        raise invalid(f"has the unknown `mode` {word}")
    return modes[word]


def _bordered(call: Call, layer: Border, x: Tensor, amounts: Mapping[int, Pair]) -> Tensor:
    amounts = {axis: pair for axis, pair in sorted(amounts.items()) if pair != (0, 0)}
    if not amounts:
        return x
    x, axes = call.along(x, amounts)
    rank, pairs = len(x.shape), dict(zip(axes, amounts.values(), strict=True))
    if 2 <= rank <= 4 and 0 not in axes:
        return call.apply(layer.replace(amount=collapsed(pairs.get(axis, (0, 0)) for axis in range(1, rank))), x)
    return call.apply(layer.replace(amount=tuple(pairs.values()), axes=axes), x)


@operator("Pad", "pad crop")
def _pad(call: Call) -> Tensor:
    x, pads = call.tensor(), call.listed("pads", 1)
    axes = [normal_axis(axis, len(x.dims)) for axis in call.listed("axes", 3, tuple(range(len(x.dims))))]
    if len(pads) != 2 * len(axes):
        raise invalid(f"has {len(pads)} `pads` for {len(axes)} axes")
    pairs = list(zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True))
    x = _bordered(call, layers.Crop(), x, {axis: (max(-a, 0), max(-b, 0)) for axis, a, b in pairs})
    layer = layers.Pad(mode=_mode(call, PAD_MODES))
    return _bordered(call, layer, x, {axis: (max(a, 0), max(b, 0)) for axis, a, b in pairs})


def _scaled(size: int, scale: float) -> int:
    """Runtimes multiply in float32, in which 10 × 0.7 is 7."""
    return int(struct.unpack("f", struct.pack("f", size * scale))[0])


def _resize_target(call: Call, dims: Shape) -> tuple[dict[int, int], dict[int, float]]:
    """The new size of each axis that is named, and its scale if the size came from one."""
    axes = [normal_axis(axis, len(dims)) for axis in call.integers("axes", ()) or range(len(dims))]
    if (given := call.given(3)) and given.dims != (0,):
        sizes = dict(zip(axes, call.listed("sizes", 3), strict=True))
        if call.is_frozen(3):
            call.frozen.append(f"always resizes to {spoken(tuple(sizes.values())[2 - len(dims) :])}")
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


@operator(["Resize", "Upsample"], "upsample")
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
    x, layer_axes = call.along(x, changed)
    if not 2 <= len(x.shape) <= 4 or {0, len(x.shape) - 1} <= set(layer_axes):
        raise unsupported(f"resizes axes {changed} of {spoken(dims)}; a layer keeps the channels, and resizes 1 to 3")
    order = [axis for axis in range(len(dims)) if axis != x.hidden]
    if 0 in layer_axes:  # channels last
        order.insert(0, order.pop())
    mode = _mode(call, _RESIZE_MODES)
    layer = layers.Upsample(mode=mode, align_corners=coordinates == "align_corners" and mode != "nearest")
    old, new = [x.dims[axis] for axis in order[1:]], [sizes[a] if a in changed else x.dims[a] for a in order[1:]]
    ratios = [Fraction(scales.get(axis, 1)).limit_denominator(1000) for axis in order[1:]]
    if scales and new == [floor(size * ratio) for size, ratio in zip(old, ratios, strict=True)]:
        layer = layer.replace(scale=collapsed(ratios))
    else:
        layer = layer.replace(size=collapsed(new))
    if x.hidden is not None:
        order.insert(x.hidden, x.hidden)
    result = call.apply(layer, transposed(call, x, order, "permute"))
    return transposed(call, result, [order.index(axis) for axis in range(len(order))], "permute")


def repeated(call: Call, x: Tensor, counts: Shape) -> Tensor:
    """`x`, tiled so many times along each axis."""
    stretched = {axis: count for axis, count in enumerate(counts) if count != 1 and x.dims[axis] == 1}
    tiled = {axis: count for axis, count in enumerate(counts) if count != 1 and axis not in stretched}
    if min(counts, default=1) < 1 or max(tiled.values(), default=1) > MAX_KNOWN_VALUES:
        raise unsupported(f"repeats its input {spoken(counts)} times; the limits are 1 and {MAX_KNOWN_VALUES:,}")
    x, axes = call.along(x, stretched)
    if stretched and x.hidden == 0 and 3 <= len(x.dims) <= 5 and 0 not in axes:
        scale = collapsed(Fraction(stretched.get(axis, 1)) for axis in range(2, len(x.dims)))
        x = call.apply(layers.Upsample(scale=scale), x)
    else:
        x = _bordered(call, layers.Pad(mode="edge"), x, {axis: (0, count - 1) for axis, count in stretched.items()})
    for axis, count in tiled.items():
        x = joined(call, [x] * count, axis)
    return x


@operator("Tile", "upsample pad concat")
def _tile(call: Call) -> Tensor:
    x, counts = call.tensor(), call.listed("repeats", 1)
    if len(counts) != len(x.dims):
        raise invalid(f"has {len(counts)} `repeats` for {len(x.dims)} axes")
    return repeated(call, x, counts)


@operator("Expand", "upsample pad")
def _expand(call: Call) -> Tensor:
    x = call.tensor()
    target = broadcast_dims(call, [call.full_dims(x), call.listed("shape", 1)])
    dims = padded(call.full_dims(x), len(target))
    counts = tuple(new // old for new, old in zip(target, dims, strict=True))
    if call.is_frozen(1) and any(count > 1 for count in counts[2:]):
        call.frozen.append(f"always expands to {spoken(target)}")
    return repeated(call, x if len(dims) == len(x.dims) else reshaped(call, x, dims, "reshape"), counts)
