"""Convolutions, pools and the layers that change the spatial size."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Any

from cnncalc import layers
from cnncalc.core.transposed_window import transposed_word_padding
from cnncalc.core.window import Pair, Window, word_padding
from cnncalc.formats.keras.write.draft import KerasDraft, LayerWriter, cannot, last, unless
from cnncalc.formats.per_axis import compact
from cnncalc.formats.python_code import Code, call
from cnncalc.layers.convolution import Convolution, SlidingConvolution
from cnncalc.layers.pooling import AdaptivePool, GlobalPool, Pool
from cnncalc.layers.resize import Border

ANOTHER_TARGET = "convert to PyTorch or ONNX instead"
_POOLS = {"max": "MaxPooling{}", "mean": "AveragePooling{}"}


def _amounts(pairs: Sequence[Pair]) -> object:
    """As ZeroPadding and Cropping take them."""
    if all(before == after for before, after in pairs):
        return compact([before for before, _ in pairs])
    return pairs[0] if len(pairs) == 1 else tuple(pairs)


def _is_same(windows: Sequence[Window], pairs: Sequence[Pair]) -> bool:
    return [word_padding("same", each.size, each.span, each.stride) for each in windows] == list(pairs)


def window_settings(draft: KerasDraft, layer: Convolution, padding: str | None) -> dict[str, Any]:
    strides, rates = compact(layer.stride), compact(layer.dilation)
    if strides != 1 and rates != 1:
        raise cannot("a convolution with both a stride and a dilation", "use only one of them")
    given = layer.given()
    kind = given.get("kind", "param")
    if kind == "fixed":
        raise cannot("a convolution with filters that are not stored", "give it `kind: buffer`")
    return {
        "strides": unless(1, strides),
        "padding": padding,
        "dilation_rate": unless(1, rates),
        "groups": given.get("groups"),
        "depth_multiplier": given.get("multiplier"),
        "activation": draft.activation,
        "use_bias": unless(True, layer.bias),
        "trainable": unless(True, kind == "param"),
    }


def _sliding_settings(draft: KerasDraft, layer: SlidingConvolution) -> dict[str, Any]:
    """Pads first where no padding word will do. With a stride, numbers equal `same` only at some input sizes."""
    windows = layer.windows(draft.shape)
    pairs = [each.padding for each in windows]
    is_padded = any(map(any, pairs))
    if layer.padding == "same" or (is_padded and max(layer.stride) == 1 and _is_same(windows, pairs)):
        return window_settings(draft, layer, "same")
    if is_padded and isinstance(layer, layers.Conv) and pairs == [(windows[0].span - 1, 0)]:
        return window_settings(draft, layer, "causal")
    if is_padded:
        draft.then(draft.layer("ZeroPadding{}", _amounts(pairs), part="pad"))
    return window_settings(draft, layer, None)


def _conv(draft: KerasDraft, layer: layers.Conv) -> Code:
    return draft.layer("Conv{}", layer.filters, compact(layer.kernel), **_sliding_settings(draft, layer))


def _depthwise(draft: KerasDraft, layer: layers.DepthwiseConv | layers.SeparableConv, **changes: Any) -> Code:
    settings = _sliding_settings(draft, layer) | changes
    if draft.rank < 3 and not isinstance(settings["strides"], tuple):
        return draft.layer("DepthwiseConv{}", compact(layer.kernel), **settings)
    channels = draft.shape[0]
    settings |= {"depth_multiplier": None, "groups": unless(1, channels)}
    return draft.layer("Conv{}", channels * layer.multiplier, compact(layer.kernel), **settings)


def _separable(draft: KerasDraft, layer: layers.SeparableConv) -> Code:
    if draft.rank < 3 and len(set(layer.stride)) == 1:
        return draft.layer("SeparableConv{}", layer.filters, compact(layer.kernel), **_sliding_settings(draft, layer))
    if draft.owner:
        raise cannot("a shared separable convolution in 3-D or with unequal strides", "write it as two layers")
    draft.then(_depthwise(draft, layer, use_bias=False, activation=None))
    bias, activation, trainable = unless(True, layer.bias), draft.activation, draft.trainable
    return draft.layer(
        "Conv{}", layer.filters, 1, activation=activation, use_bias=bias, trainable=trainable, part="pointwise"
    )


def _transposed(draft: KerasDraft, layer: layers.ConvTranspose) -> Code:
    if layer.groups > 1:
        raise cannot("a transposed convolution with groups", "use `groups: 1`")
    windows = layer.windows(draft.shape)
    trims = [(each.before, each.after - each.output_padding) for each in windows]
    arguments = "Conv{}Transpose", layer.filters, compact(layer.kernel)
    for word in ("valid", "same"):
        if trims == [transposed_word_padding(word, each.span, each.stride, 0) for each in windows]:
            return draft.layer(*arguments, **window_settings(draft, layer, unless("valid", word)))
    extras = [max(-after, 0) for _, after in trims]
    if any(extra >= each.stride for extra, each in zip(extras, windows, strict=True)):
        raise cannot("a transposed convolution whose `output_padding` is not below its stride", "use a smaller one")
    by_default = extras == [max(each.stride - each.span, 0) for each in windows]
    settings = window_settings(draft, layer, None)
    whole = draft.layer(*arguments, **settings, output_padding=None if by_default else compact(extras))
    crops = [(before, max(after, 0)) for before, after in trims]
    if not any(map(any, crops)):
        return whole
    draft.then(whole)
    return draft.layer("Cropping{}", _amounts(crops), part="crop")


def _locally_connected(draft: KerasDraft, layer: layers.LocallyConnected) -> Code:
    raise cannot("a locally connected layer", f"Keras 3 dropped it; use `conv`, or {ANOTHER_TARGET}")


def _pool(draft: KerasDraft, layer: Pool, same: bool, pairs: Sequence[Pair]) -> Code:
    kernel, strides = compact(layer.kernel), compact(layer.stride or layer.kernel)
    if any(map(any, pairs)) and not same:
        if layer.op == "mean" or draft.never_negative:
            draft.then(draft.layer("ZeroPadding{}", _amounts(pairs), part="pad"))
        else:
            draft.then(call("ops.pad", draft.x, [(0, 0), *pairs, (0, 0)], constant_values=-inf))
    padding = "same" if same and (any(map(any, pairs)) or layer.padding == "same") else None
    return draft.layer(_POOLS[layer.op], kernel, strides=unless(kernel, strides), padding=padding)


def _max_pool(draft: KerasDraft, layer: layers.MaxPool) -> Code:
    windows = layer.windows(draft.shape)
    if any(each.span != each.kernel for each in windows):
        raise cannot("a dilated pool", f"leave out `dilation`, or {ANOTHER_TARGET}")
    pairs = [each.needed_padding for each in windows]
    return _pool(draft, layer, _is_same(windows, pairs), pairs)


def _avg_pool(draft: KerasDraft, layer: layers.AvgPool) -> Code:
    """Keras's `same` leaves padding out of the average, and ZeroPadding puts it in."""
    windows = layer.windows(draft.shape)
    pairs, given = [each.needed_padding for each in windows], [each.padding for each in windows]
    if not any(map(any, pairs)) or (layer.averages_padding and pairs == given):
        return _pool(draft, layer, False, pairs)
    if _is_same(windows, pairs) and not (layer.averages_padding and any(map(any, given))):
        return _pool(draft, layer, True, pairs)
    help = "use `padding: same`, or numeric padding without `ceil_mode` and `count_include_pad: false`"
    raise cannot("an average pool that leaves padding other than `same` out of its averages", help)


def _global_pool(draft: KerasDraft, layer: GlobalPool) -> Code:
    return draft.layer(f"Global{_POOLS[layer.op]}", keepdims=unless(False, layer.keepdims))


def _adaptive_pool(draft: KerasDraft, layer: AdaptivePool) -> Code:
    kind, axes = _POOLS[layer.op], list(zip(draft.shape[1:], draft.node.shape[1:], strict=True))
    if set(layer.size) == {1}:
        return draft.layer(f"Global{kind}", keepdims=True)
    if all(old % new == 0 for old, new in axes):
        return draft.layer(kind, compact([old // new for old, new in axes]))
    return draft.layer(f"Adaptive{kind}", compact(layer.size))


def _is_spatial(draft: KerasDraft, layer: Border) -> bool:
    return 1 <= draft.rank <= 3 and layer.amounts(draft.node.input_shapes)[0] == (0, 0)


def _pad(draft: KerasDraft, layer: layers.Pad) -> Code:
    pairs = layer.amounts(draft.node.input_shapes)
    if layer.mode == "zeros" and _is_spatial(draft, layer):
        return draft.layer("ZeroPadding{}", _amounts(pairs[1:]))
    if layer.mode == "zeros":
        return call("ops.pad", draft.x, [(0, 0), *last(pairs)])
    if layer.mode == "reflect" and _is_spatial(draft, layer) and draft.rank < 3 and any(pairs[1]):
        return call("ops.pad", draft.x, [(0, 0), *last(pairs)], mode="reflect")
    # That is all of `ops.pad` that every backend has, so other borders are joined on, one axis at a time.
    joined = draft.x
    for axis, (before, after) in enumerate(pairs):
        if before or after:
            if joined != draft.x:
                draft.then(joined)
            start, end = _borders(draft, layer.mode, axis, before, after)
            pieces = [*[start] * bool(before), draft.x, *[end] * bool(after)]
            joined = call("ops.concatenate", pieces, axis=draft.axis(axis))
    return joined


def _borders(draft: KerasDraft, mode: str, axis: int, before: int, after: int) -> tuple[Code, Code]:
    def part(start: int | None, stop: int | None) -> Code:
        return indexed(draft, {axis: (start, stop, None)})

    if mode == "circular":
        return part(-before, None), part(None, after)
    number = draft.axis(axis)
    if mode == "edge":
        return call("ops.repeat", part(None, 1), before, number), call("ops.repeat", part(-1, None), after, number)
    return call("ops.flip", part(1, before + 1), number), call("ops.flip", part(-after - 1, -1), number)


def indexed(draft: KerasDraft, bounds: dict[int, tuple[int | None, int | None, int | None]]) -> Code:
    """`x[:, a:b]`, from a start, a stop and a step for some axes."""
    whole = (None, None, None)
    slices = [bounds.get(axis, whole) for axis in last(range(len(draft.shape)))]
    texts = [":".join("" if bound is None else str(bound) for bound in each).removesuffix(":") for each in slices]
    key = f"..., {texts[-1]}" if bounds.keys() == {0} else ", ".join([":", *texts])
    while key.endswith(", :") and not key.startswith("..."):
        key = key.removesuffix(", :")
    return Code(f"{draft.x}[{key}]")


def _crop(draft: KerasDraft, layer: layers.Crop) -> Code:
    pairs = layer.amounts(draft.node.input_shapes)
    if _is_spatial(draft, layer):
        return draft.layer("Cropping{}", _amounts(pairs[1:]))
    return indexed(draft, {axis: (before or None, -after or None, None) for axis, (before, after) in enumerate(pairs)})


def _upsample(draft: KerasDraft, layer: layers.Upsample) -> Code:
    axes = list(zip(draft.shape[1:], draft.node.shape[1:], strict=True))
    interpolation = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}[layer.mode]
    if layer.aligns_corners and any(old not in (1, new) for old, new in axes):
        raise cannot("an interpolation with `align_corners`", f"leave that out, or {ANOTHER_TARGET}")
    whole = all(new % old == 0 for old, new in axes)
    if draft.rank != 2 and not (whole and layer.mode == "nearest"):
        help = f"use `mode: nearest` with a whole `scale`, or {ANOTHER_TARGET}"
        raise cannot(f"a {draft.rank}-D resampling that does not just repeat values", help)
    if whole:
        factors = compact([new // old for old, new in axes])
        return draft.layer("UpSampling{}", factors, interpolation=unless("nearest", interpolation))
    settings: dict[str, Any] = {"interpolation": unless("bilinear", interpolation), "antialias": layer.smooths or None}
    return draft.layer("Resizing", *draft.node.shape[1:], **settings)


WRITERS: dict[type[layers.Layer], LayerWriter] = {
    layers.Conv: _conv,
    layers.DepthwiseConv: _depthwise,
    layers.SeparableConv: _separable,
    layers.ConvTranspose: _transposed,
    layers.LocallyConnected: _locally_connected,
    layers.MaxPool: _max_pool,
    layers.AvgPool: _avg_pool,
    layers.GlobalMaxPool: _global_pool,
    layers.GlobalAvgPool: _global_pool,
    layers.AdaptiveMaxPool: _adaptive_pool,
    layers.AdaptiveAvgPool: _adaptive_pool,
    layers.Pad: _pad,
    layers.Crop: _crop,
    layers.Upsample: _upsample,
}
