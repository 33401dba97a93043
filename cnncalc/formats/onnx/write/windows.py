"""Convolutions, pools and the layers that change the spatial size."""

from __future__ import annotations

from fractions import Fraction
from itertools import product
from math import inf, prod
from typing import Any

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.core.window import ceil_div
from cnncalc.formats.onnx.read.operators.resizing import PAD_MODES
from cnncalc.formats.onnx.write.draft import Emitters, OnnxDraft, cannot, check_pieces, edges, learned, tensor
from cnncalc.layers.checks import per_axis
from cnncalc.layers.pooling import AdaptivePool, GlobalPool, Pool

_ONNX_MODES = {mode: word for word, mode in PAD_MODES.items()}
_POOLS = {"max": "MaxPool", "mean": "AveragePool"}


def window_attributes(layer: Any, shape: Shape) -> dict[str, Shape]:
    windows = layer.windows(shape)
    return {
        "kernel_shape": tuple(each.kernel for each in windows),
        "strides": tuple(each.stride for each in windows),
        "dilations": tuple(each.dilation for each in windows),
        "pads": edges([(each.before, max(each.after, 0)) for each in windows]),
    }


def _conv(layer: layers.Conv, draft: OnnxDraft) -> None:
    draft.op("Conv", draft.input, *learned(draft).values(), group=layer.groups, **window_attributes(layer, draft.shape))


def _separable_conv(layer: layers.SeparableConv, draft: OnnxDraft) -> None:
    depthwise, *pointwise = learned(draft).values()
    hidden = draft.op("Conv", draft.input, depthwise, group=draft.shape[0], **window_attributes(layer, draft.shape))
    draft.op("Conv", hidden, *pointwise)


def _conv_transpose(layer: layers.ConvTranspose, draft: OnnxDraft) -> None:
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


def _locally_connected(layer: layers.LocallyConnected, draft: OnnxDraft) -> None:
    """Each tap is a slice, and each position's patch is then multiplied by its own matrix."""
    windows, arrays = layer.windows(draft.shape), learned(draft)
    count, channels, positions = prod(each.kernel for each in windows), draft.shape[0], prod(draft.node.shape[1:])
    check_pieces(count, "a locally connected layer")
    x = draft.pad(draft.input, [(0, 0), *(each.padding for each in windows)])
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


def _pool(layer: Pool, draft: OnnxDraft) -> None:
    x, windows = draft.input, layer.windows(draft.shape)
    attributes: dict[str, Any] = {**window_attributes(layer, draft.shape), "ceil_mode": int(layer.ceil_mode)}
    if layer.op == "mean":
        del attributes["dilations"]
        draft.op("AveragePool", x, count_include_pad=int(layer.averages_padding), **attributes)
        return
    if any(max(each.padding) >= each.kernel for each in windows):  # more than ONNX Runtime takes
        x = draft.pad(x, [(0, 0), *((each.before, each.overhang) for each in windows)], value=-inf)
        del attributes["pads"], attributes["ceil_mode"]
    draft.op("MaxPool", x, **attributes)


def _global_pool(layer: GlobalPool, draft: OnnxDraft) -> None:
    pooled = draft.main(f"Global{_POOLS[layer.op]}", draft.input)
    if not layer.keepdims:
        draft.op("Flatten", pooled)


def _adaptive_pool(layer: AdaptivePool, draft: OnnxDraft) -> None:
    """An axis that does not divide evenly is pooled window by window."""
    pool, reduce = _POOLS[layer.op], f"Reduce{layer.op.title()}"
    x, axes = draft.input, list(zip(draft.shape, draft.node.shape, strict=True))
    if prod(draft.node.shape[1:]) == 1:
        draft.op(f"Global{pool}", x)
        return
    for axis, (old, new) in enumerate(axes):
        if old % new:
            check_pieces(new, "an uneven adaptive pool")
            windows = [range(at * old // new, ceil_div((at + 1) * old, new)) for at in range(new)]
            parts = [draft.op(reduce, draft.slice(x, {axis: each}), draft.integers([axis + 1])) for each in windows]
            x = draft.op("Concat", *parts, axis=axis + 1)
    kernel = tuple(1 if old % new else old // new for old, new in axes[1:])
    if prod(kernel) > 1:
        draft.op(pool, x, kernel_shape=kernel, strides=kernel)


def _crop(layer: layers.Crop, draft: OnnxDraft) -> None:
    axes = enumerate(zip(draft.shape, layer.amounts(draft.node.input_shapes), strict=True))
    if taken := {axis: range(before, size - after) for axis, (size, (before, after)) in axes if before or after}:
        draft.slice(draft.input, taken)


def _pad(layer: layers.Pad, draft: OnnxDraft) -> None:
    draft.pad(draft.input, layer.amounts(draft.node.input_shapes), _ONNX_MODES[layer.mode])


def _upsample(layer: layers.Upsample, draft: OnnxDraft) -> None:
    sizes, rank = draft.node.shape[1:], len(draft.shape) - 1
    if layer.mode == "cubic" and rank != 2:
        raise cannot(f"cubic interpolation in {rank}-D", "use `mode: linear`")
    sampling: dict[str, object]
    if layer.smooths:
        if rank == 1:
            raise cannot("an antialiased interpolation in 1-D", "leave that out")
        sampling = {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
    elif layer.mode == "nearest":
        sampling = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    else:
        sampling = {"coordinate_transformation_mode": "align_corners" if layer.align_corners else "half_pixel"}
    scales = per_axis(layer.scale or (Fraction(0),), rank, "scale")
    is_exact = all(scale and (scale * 256).denominator == 1 for scale in scales)
    if is_exact and max(sizes) < 2**16:
        exact = tensor((rank + 2,), (1.0, 1.0, *map(float, scales)))  # float32 holds these, and their products
        draft.op("Resize", draft.input, "", draft.op("Constant", value=exact), mode=layer.mode, **sampling)
    else:
        axes = tuple(range(2, rank + 2))
        draft.op("Resize", draft.input, "", "", draft.integers(sizes), axes=axes, mode=layer.mode, **sampling)


EMITTERS: Emitters = {
    layers.Conv: _conv,
    layers.DepthwiseConv: lambda layer, draft: _conv(layer.generalised(draft.shape[0]), draft),
    layers.SeparableConv: _separable_conv,
    layers.ConvTranspose: _conv_transpose,
    layers.LocallyConnected: _locally_connected,
    layers.MaxPool: _pool,
    layers.AvgPool: _pool,
    layers.GlobalAvgPool: _global_pool,
    layers.GlobalMaxPool: _global_pool,
    layers.AdaptiveAvgPool: _adaptive_pool,
    layers.AdaptiveMaxPool: _adaptive_pool,
    layers.Crop: _crop,
    layers.Pad: _pad,
    layers.Upsample: _upsample,
}
