"""Convolutions, pools, resizing and padding. The runtime's are 2-D, and pad either as `same` does or not at all."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from cnncalc.analysis.memory.micro.conversion.draft import ProgramDraft, View
from cnncalc.analysis.memory.micro.conversion.step import LayerToConvert, cannot_run, runtime_axes
from cnncalc.analysis.memory.micro.findings import FIX_THE_BATCH, INSTEAD
from cnncalc.core.shape import Shape
from cnncalc.core.window import Pair, Window, ceil_div, word_padding

_NONE = (0, 0)


def check_rank(step: LayerToConvert, kind: str) -> None:
    if len(step.x.shape) > 4:
        raise cannot_run(f"a 3-D {kind}", INSTEAD["CONV_3D"])


def _image_shape(shape: Shape) -> Shape:
    return shape if len(shape) == 4 else (1, 1, *shape[1:])


def padded(draft: ProgramDraft, x: View, pads: Sequence[Pair], code: str = "PAD") -> View:
    """`pads` are for all axes but the batch."""
    shape = (1, *(size + before + after for size, (before, after) in zip(x.shape[1:], pads, strict=True)))
    amounts = draft.indices(0, 0, *(amount for pair in pads for amount in pair))
    return draft.add(code, [x, amounts], shape, pads=tuple(pads)) if shape != x.shape else x


def _is_same(windows: Sequence[Window], pads: Sequence[Pair], sizes: Shape) -> bool:
    axes = zip(windows, pads, sizes, strict=True)
    return all(pair == word_padding("same", size, each.span, each.stride) for each, pair, size in axes)


def _convolution_input(step: LayerToConvert) -> View:
    check_rank(step, "convolution")
    draft, x, windows = step.draft, step.x, step.node.sliding_windows
    pads = [each.needed_padding for each in windows]
    if any(each.dilation > 1 for each in windows) and not draft.has_fixed_batch:
        message = "is dilated, and computes wrong values under TensorFlow Lite Micro if converted with an open batch"
        step.report("micro-open-batch", message, FIX_THE_BATCH, "warning" if draft.keras.open_batch else "note")
    if any(map(any, pads)):
        x = x if _is_same(windows, pads, x.shape[1:-1]) else padded(draft, x, [*pads, _NONE])
        return draft.as_image(draft.unscaled(x, ("MUL",), False))
    writer = draft.writer(x)
    added = writer.options["pads"] if writer and writer.code == "PAD" and len(windows) == 2 else ()
    if added[-1:] == (_NONE,) and _is_same(windows, added[:-1], draft.source(x).shape[1:-1]):
        return draft.source(x)
    return draft.as_image(draft.unscaled(x, ("MUL", "ADD"), False))


def _filtered(step: LayerToConvert, code: str, x: View, weight: str, channels: int) -> View:
    shape = _image_shape((*step.shape[:-1], channels))
    return step.draft.add(code, [x, step.weight(weight, channels)], shape, has_bias=True)


def convolution(step: LayerToConvert) -> View:
    """Keras's own grouped convolution stays one, however many groups it has."""
    is_kept = step.draft.keras.version and "groups" in step.layer.arguments
    is_depthwise = step.layer.is_depthwise(step.x.shape[-1]) and not is_kept
    code = "DEPTHWISE_CONV_2D" if is_depthwise else "CONV_2D"
    return step.draft.reshaped(_filtered(step, code, _convolution_input(step), "weight", step.shape[-1]), step.shape)


def separable(step: LayerToConvert) -> View:
    hidden = step.x.shape[-1] * step.layer.multiplier
    x = _filtered(step, "DEPTHWISE_CONV_2D", _convolution_input(step), "depthwise", hidden)
    return step.draft.reshaped(_filtered(step, "CONV_2D", x, "pointwise", step.shape[-1]), step.shape)


def transposed(step: LayerToConvert) -> View:
    """Padding that is neither `same` nor none is cropped off afterwards."""
    check_rank(step, "convolution")
    draft, layer, windows = step.draft, step.layer, step.layer.windows(step.node.input_shapes[0])
    if layer.groups > 1 or any(each.dilation > 1 for each in windows):
        raise cannot_run("a grouped or dilated transposed convolution", "use `upsample`, and then a convolution")
    is_same = all(
        ceil_div(each.outputs, each.stride) == each.size
        and each.before == max(each.before + each.after - each.output_padding, 0) // 2
        for each in windows
    )
    sizes = [each.outputs + each.before + max(each.after - each.output_padding, 0) for each in windows]
    shape = step.shape if is_same or isinstance(layer.padding, str) else (1, *sizes, step.shape[-1])
    size = draft.measured(step.x, 4) if draft.measures_batch else draft.indices(*_image_shape(shape))
    inputs = [size, step.weight("weight", shape[-1]), draft.as_image(step.x)]
    x = draft.add("TRANSPOSE_CONV", inputs, _image_shape(shape), has_bias=layer.bias, lacks_bias=not layer.bias)
    return sliced(draft, draft.reshaped(x, shape), step.shape)


def sliced(draft: ProgramDraft, x: View, shape: Shape) -> View:
    if x.shape == shape:
        return x
    if x.owns_tensor and (writer := draft.writer(x)) and writer.code == "STRIDED_SLICE":  # one axis after another
        x = draft.source(x)
    bounds = [draft.constant((len(shape),), "int32") for _ in range(2)]
    return draft.add("STRIDED_SLICE", [x, *bounds, draft.indices(*[1] * len(shape))], shape)


def _pooled(step: LayerToConvert, x: View) -> View:
    check_rank(step, "pool")
    code = "MAX_POOL_2D" if step.layer.op == "max" else "AVERAGE_POOL_2D"
    as_column = step.draft.keras.version == 2 and len(x.shape) == 3  # unlike its convolutions
    shape = (1, step.shape[1], 1, step.shape[2]) if as_column else _image_shape(step.shape)
    return step.draft.reshaped(step.draft.add(code, [step.draft.as_image(x, as_column)], shape), step.shape)


def pool(step: LayerToConvert) -> View:
    windows = step.node.sliding_windows
    if any(each.dilation > 1 for each in windows):
        raise cannot_run("a dilated pool", "use a plain pool")
    pads = [each.needed_padding for each in windows]
    is_same = _is_same(windows, pads, step.x.shape[1:-1]) and not step.layer.averages_padding
    return _pooled(step, step.x if is_same else padded(step.draft, step.x, [*pads, _NONE]))


def reduced(draft: ProgramDraft, code: str, x: View, axes: Sequence[int], shape: Shape) -> View:
    kept = tuple([1 if axis in axes else size for axis, size in enumerate(x.shape)])
    return draft.add(code, [x, draft.indices(*axes)], shape, kept_shape=kept if code == "MEAN" else None)


def global_pool(step: LayerToConvert) -> View:
    code = "REDUCE_MAX" if step.layer.op == "max" else "MEAN"
    return reduced(step.draft, code, step.x, range(1, len(step.x.shape) - 1), step.shape)


def adaptive_pool(step: LayerToConvert) -> View:
    if step.x.shape == step.shape:
        return step.x
    if prod(step.shape[:-1]) == 1:
        return global_pool(step)
    if any(old % new for old, new in zip(step.x.shape, step.shape, strict=True)):
        raise cannot_run("an adaptive pool with uneven windows", "use a plain pool, or a global one")
    return _pooled(step, step.x)


def resize(step: LayerToConvert) -> View:
    check_rank(step, "resize")
    draft, mode = step.draft, step.layer.mode
    if mode == "cubic":
        raise cannot_run("a cubic resize", "use `linear` or `nearest`")
    code, shape = "RESIZE_BILINEAR" if mode == "linear" else "RESIZE_NEAREST_NEIGHBOR", _image_shape(step.shape)
    return draft.reshaped(draft.add(code, [draft.as_image(step.x), draft.indices(*shape[1:3])], shape), step.shape)


def pad(step: LayerToConvert) -> View:
    amounts, mode = step.layer.amounts(step.node.input_shapes), step.layer.mode
    if mode == "circular" or (mode == "edge" and max(map(max, amounts)) > 1):
        raise cannot_run(f"{mode} padding", "use `zeros` or `reflect`")
    return padded(step.draft, step.x, [*amounts[1:], amounts[0]], "PAD" if mode == "zeros" else "MIRROR_PAD")


def reduce(step: LayerToConvert) -> View:
    draft, op, x = step.draft, step.layer.op, step.x
    axes = runtime_axes(step.layer.axes, x.shape)
    if op.startswith("arg"):
        return draft.add(f"ARG_{op[3:].upper()}", [x, draft.indices(*axes)], step.shape, "int32")
    if op in ("l2", "sum_square"):
        x = draft.add("MUL", [x, x])
    elif op in ("l1", "logsumexp"):
        x = draft.pointwise("ABS" if op == "l1" else "EXP", x)
    code = {"mean": "MEAN", "max": "REDUCE_MAX", "min": "REDUCE_MIN", "prod": "REDUCE_PROD"}.get(op, "SUM")
    x = reduced(draft, code, x, axes, step.shape)
    return draft.pointwise("SQRT", x) if op == "l2" else x
