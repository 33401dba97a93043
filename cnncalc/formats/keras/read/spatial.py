"""Keras's convolutions and pools, and the layers that pad, crop and resize."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from cnncalc import layers
from cnncalc.core.numbers import fraction
from cnncalc.core.shape import Shape, format_sizes, from_layout, to_layout
from cnncalc.core.window import span_of
from cnncalc.formats.importer import Const, Tensor
from cnncalc.formats.importer.general import stated
from cnncalc.formats.importer.images import on_images
from cnncalc.formats.keras.read.activations import activate
from cnncalc.formats.keras.read.call import Call, Translation
from cnncalc.formats.keras.read.fields import Malformed, is_integer, listed
from cnncalc.formats.per_axis import collapsed
from cnncalc.layers import Layer
from cnncalc.layers.arguments import Padding, Pairs
from cnncalc.layers.resize import Border

PADDINGS: dict[str, Padding] = {"valid": ((0, 0),), "same": "same", "causal": "causal"}
_WIDER = ("lanczos3", "lanczos5", "gaussian", "mitchellcubic", "area")  # than any `upsample`
_INTERPOLATIONS = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}


def wrong_rank(call: Call, needed: str, x: Tensor | None = None, help: str = "") -> Malformed:
    given = format_sizes((x or call.x).dims[1:]) or "one number"
    message = f"{call.owner} is a {call.kind}, which needs {needed} besides the batch, but gets {given}"
    return Malformed(message, help or f"give it {needed}", "wrong-rank")


def _on_volume(call: Call, layer: Layer, rank: int) -> Tensor:
    x = call.x
    if len(x.dims) != rank + 2:
        shape = to_layout((1, *x.dims[1:]), call.data_format)
        help = f"add an axis for the channels, as in the shape {shape}" * (len(x.dims) == rank + 1)
        raise wrong_rank(call, f"channels and {rank} spatial {'axis' if rank == 1 else 'axes'}", help=help)
    if not (call.is_adapted and isinstance(layer, layers.Conv)):
        return on_images(call, layer, x, layout=call.data_format)
    shape = (*(layer.kernel * rank)[:rank], _sample(call)[0] // max(layer.groups, 1), layer.filters)
    return on_images(call, layer, x, {"weight": call.kernel(shape)}, layout=call.data_format)


def window(call: Call) -> dict[str, Any]:
    return {
        "kernel": call.sizes("kernel_size"),
        "stride": call.sizes("strides", 1),
        "dilation": call.sizes("dilations|dilation_rate", 1),
        "padding": call.choice("padding", PADDINGS, "valid"),
        "bias": call.flag("use_bias", True),
    }


def _conv(call: Call) -> Layer:
    return layers.Conv(filters=call.integer("filters"), groups=call.integer("groups", 1), **window(call))


def _depthwise(call: Call) -> Layer:
    return layers.DepthwiseConv(multiplier=call.integer("depth_multiplier", 1), **window(call))


def _separable(call: Call) -> Layer:
    multiplier = call.integer("depth_multiplier", 1)
    return layers.SeparableConv(filters=call.integer("filters"), multiplier=multiplier, **window(call))


def _locally_connected(call: Call) -> Layer:
    if call.integer("implementation", 1) == 2:
        raise call.refuse("that stores a full matrix", "use `implementation=1` or `3`")
    return layers.LocallyConnected(filters=call.integer("filters"), **window(call))


def _transposed(call: Call) -> Layer:
    layer = layers.ConvTranspose(filters=call.integer("filters"), **window(call))
    if not call.has("output_padding"):
        # `valid` differs from no padding only where the stride leaves gaps between kernels.
        gaps = layer.padding != "same" and max(layer.stride, default=1) > min(layer.kernel, default=1)
        return layer.replace(padding="valid") if gaps else layer
    if layer.padding == "same":  # beside an output padding, Keras takes this for half the kernel
        rank = max(len(layer.kernel), len(layer.dilation))
        spans = map(span_of, (layer.kernel * rank)[:rank], (layer.dilation * rank)[:rank])
        layer = layer.replace(padding=tuple((span // 2, span // 2) for span in spans))
    return layer.replace(output_padding=call.sizes("output_padding"))


def _pool(kind: type[layers.MaxPool | layers.AvgPool], call: Call) -> Layer:
    kernel = call.sizes("pool_size|ksize", 2)
    stride = call.sizes("strides") if call.has("strides") else kernel
    padding = call.choice("padding", PADDINGS, "valid")
    return kind(kernel=kernel, stride=None if stride == kernel else stride, padding=padding)


def _upsampling(call: Call) -> Layer:
    return layers.Upsample(scale=tuple(map(fraction, call.sizes("size", 2))), mode=_interpolation(call, "nearest"))


def _interpolation(call: Call, default: str) -> str:
    word = call.text("interpolation|method", default).lower()
    if word not in _INTERPOLATIONS:
        raise call.refuse(f"with {word} interpolation", f"use {', '.join(_INTERPOLATIONS)}")
    return _INTERPOLATIONS[word]


def pairs(call: Call, key: str, value: Any) -> Pairs:
    """A list of amounts, each a number or a pair."""
    found = [listed(entry) if isinstance(entry, list) else [entry, entry] for entry in listed(value)]
    if not all(len(pair) == 2 and all(map(is_integer, pair)) for pair in found):
        raise call.wrong(key, "made of pairs of whole numbers")
    return tuple((before, after) for before, after in found)


def _border(kind: type[Border], key: str, rank: int, call: Call) -> Layer:
    return kind(amount=collapsed(pairs(call, key, [call.get(key)] if rank == 1 else call.get(key))))


def _makers(rank: int) -> dict[str, Callable[[Call], Layer]]:
    makers: dict[str, Callable[[Call], Layer]] = {
        "Conv{}": _conv,
        "Conv{}Transpose": _transposed,
        "MaxPooling{}": partial(_pool, layers.MaxPool),
        "AveragePooling{}": partial(_pool, layers.AvgPool),
        "GlobalMaxPooling{}": lambda call: layers.GlobalMaxPool(keepdims=call.flag("keepdims", False)),
        "GlobalAveragePooling{}": lambda call: layers.GlobalAvgPool(keepdims=call.flag("keepdims", False)),
        "AdaptiveMaxPooling{}": lambda call: layers.AdaptiveMaxPool(size=call.sizes("output_size")),
        "AdaptiveAveragePooling{}": lambda call: layers.AdaptiveAvgPool(size=call.sizes("output_size")),
        "UpSampling{}": _upsampling,
        "ZeroPadding{}": partial(_border, layers.Pad, "padding", rank),
        "Cropping{}": partial(_border, layers.Crop, "cropping", rank),
    }
    if rank < 3:
        makers |= {"DepthwiseConv{}": _depthwise, "SeparableConv{}": _separable}
        makers |= {"LocallyConnected{}": _locally_connected}
    return {name.format(f"{rank}D"): make for name, make in makers.items()}


def _ranked(make: Callable[[Call], Layer], rank: int) -> Translation:
    return lambda call: activate(call, _on_volume(call, make(call), rank))


def _of_any_rank(make: Callable[[Call], Layer]) -> Translation:
    return lambda call: on_images(call, make(call), call.x, layout=call.data_format)


def _resize(call: Call) -> Tensor:
    if any(call.flag(key, False) for key in ("crop_to_aspect_ratio", "pad_to_aspect_ratio")):
        call.simplify()
    size = call.integers("size") if call.has("size") else (call.integer("height"), call.integer("width"))
    if call.text("interpolation|method", "") in _WIDER and len(call.x.dims) == len(size) + 2:
        dims = (call.full_dims(call.x)[0], *to_layout((_sample(call)[0], *size), call.data_format))
        return stated(call, layers.Operator(op="sample"), [call.x], dims)
    layer = layers.Upsample(size=size, mode=_interpolation(call, "bilinear"), antialias=call.flag("antialias", False))
    return _on_volume(call, layer, 2)


def _sample(call: Call) -> Shape:
    return from_layout(call.x.dims[1:], call.data_format) or (1,)


def _image_border(kind: type[Border], word: str, call: Call) -> Tensor:
    """Of the amounts before and after an axis and its target size, any two give the third."""
    amounts = []
    axes = ("top", "bottom", "height"), ("left", "right", "width")
    for (first, last, key), size in zip(axes, _sample(call)[1:], strict=False):
        gap = abs(call.integer(f"target_{key}", size) - size)
        before = call.integer(f"{first}_{word}", gap - call.integer(f"{last}_{word}", 0))
        amounts.append((before, call.integer(f"{last}_{word}", gap - before)))
    return _on_volume(call, kind(amount=collapsed(amounts)), 2)


def _with_kernel(call: Call, depthwise: bool) -> Tensor:
    """The filters are a constant, such as Sobel's, or in source code a weight."""
    kernel, channels = call.operand(call.get("kernel|filters|filter")), _sample(call)[0]
    if not isinstance(kernel, Const) or len(kernel.dims) != len(call.x.dims) or len(kernel.dims) < 3:
        raise call.refuse("whose kernel is not a constant with an axis for each of the input's")
    *sizes, rows, columns = kernel.dims
    if not rows or channels % rows or (depthwise and channels != rows):
        raise call.misfit(f"has weights for {rows:,} channels, but {channels:,} arrive", "wrong-input-size")
    call.values = {**call.values, "kernel_size": sizes, "use_bias": False}
    filters, groups = (rows * columns, rows) if depthwise else (columns, channels // rows)
    array = call.array(kernel)
    layer = layers.Conv(filters=filters, groups=groups, kind=array.role if array else "fixed", **window(call))
    return on_images(call, layer, call.x, {"weight": kernel}, layout=call.data_format)


def _center_crop(call: Call) -> Tensor:
    sizes = zip(_sample(call)[1:], ("height", "width"), strict=False)
    gaps = [size - call.integer(key) for size, key in sizes]
    if min(gaps, default=-1) < 0:  # Keras enlarges an image that is too small
        return _resize(call)
    return _on_volume(call, layers.Crop(amount=tuple((gap // 2, gap - gap // 2) for gap in gaps)), 2)


LAYERS: dict[str, Translation] = {
    **{name: _ranked(make, rank) for rank in (1, 2, 3) for name, make in _makers(rank).items()},
    "Resizing": _resize,
    **dict.fromkeys(("CenterCrop", "RandomCrop"), _center_crop),
}
OPERATIONS: dict[str, Translation] = {
    "resize": _resize,
    "pad_images": partial(_image_border, layers.Pad, "padding"),
    "crop_images": partial(_image_border, layers.Crop, "cropping"),
    "conv": partial(_with_kernel, depthwise=False),
    "depthwise_conv": partial(_with_kernel, depthwise=True),
    "max_pool": _of_any_rank(partial(_pool, layers.MaxPool)),
    "average_pool": _of_any_rank(partial(_pool, layers.AvgPool)),
    "adaptive_max_pool": _of_any_rank(_makers(1)["AdaptiveMaxPooling1D"]),
    "adaptive_average_pool": _of_any_rank(_makers(1)["AdaptiveAveragePooling1D"]),
}
