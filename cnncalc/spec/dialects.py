"""Gives framework arguments that have no twin of ours their meaning, or refuses them, so figures never differ."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cnncalc.diagnostics import Fault
from cnncalc.layers import Clip, Layer, LeakyRelu, Relu6
from cnncalc.layers.arguments import Argument
from cnncalc.shape import AXIS_NAMES, DTYPE_BYTES, LAYOUTS, Shape, format_sizes, to_layout
from cnncalc.spec.aliases import read_word
from cnncalc.spec.expressions import show
from cnncalc.spec.scope import FileState
from cnncalc.spec.typed import Field, file_layout, read_axis
from cnncalc.window import span_of


class Draft:
    """A layer in the making, whose `values` are not yet converted."""

    def __init__(self, layer: type[Layer], values: dict[str, Any], shape: Shape, file: FileState, dtype: str) -> None:
        self.layer, self.values, self.shape, self.file, self.dtype = layer, values, shape, file, dtype

    def axis(self, value: Any) -> int:
        return read_axis(value, Field("axis", Argument("axis", ""), self.file, len(self.shape)))

    def name_axes(self, axes: list[int]) -> tuple[Any, ...]:
        names = AXIS_NAMES.get(len(self.shape))
        numbers = to_layout(tuple(range(len(self.shape))), self.file.layout)
        return tuple(names[axis] if names else numbers.index(axis) + 1 for axis in axes)


def _refuse(name: str, value: Any, help: str) -> Fault:
    return Fault("invalid-value", f"`{name}: {show(value)}` is not supported here", help)


def _only(name: str, usual: Any, help: str) -> Callable[[Draft, Any], None]:
    def check(draft: Draft, value: Any) -> None:
        if value != usual:
            raise _refuse(name, value, help)

    return check


def _end_dim(draft: Draft, value: Any) -> None:
    if value not in (-1, len(draft.shape)):
        raise _refuse("end_dim", value, "`flatten` takes all axes; use `reshape` for some of them")


def _data_format(draft: Draft, value: Any) -> None:
    layout = read_word(str(value), LAYOUTS)
    if layout is None or draft.file.layout not in (None, layout):
        raise _refuse(
            "data_format", value, f"this file's shapes are {draft.file.layout}; all its layers have one layout"
        )


def _dtype(draft: Draft, value: Any) -> None:
    if read_word(str(value), tuple(DTYPE_BYTES)) != draft.dtype:
        raise _refuse("dtype", value, f"the whole model is {draft.dtype}; change that with a top-level `dtype`")


def _channel_axis(draft: Draft, value: Any) -> None:
    if [draft.axis(entry) for entry in _listed(value)] != [0]:
        raise _refuse("axis", value, "this layer normalises each channel; write `axis: channels`, or `permute` first")


def _normalized_shape(draft: Draft, value: Any) -> None:
    sizes = _listed(value)
    axes = to_layout(tuple(range(len(draft.shape))), file_layout(draft.file))[-len(sizes) :]
    if tuple(draft.shape[axis] for axis in axes) != sizes:
        last = format_sizes(draft.shape[axis] for axis in axes)
        message = f"`normalized_shape` is {show(value)}, but it stands for the last axes, which are {last}"
        raise Fault("wrong-input-size", message, "to normalise over the channels, leave it out")
    draft.values["axes"] = draft.name_axes(list(axes))


def _num_parameters(draft: Draft, value: Any) -> None:
    if value not in (1, draft.shape[0]):
        message = f"`num_parameters` is {show(value)}, but {draft.shape[0]} channels arrive"
        raise Fault("wrong-input-size", message, f"write 1 or {draft.shape[0]}")
    draft.values["per_channel"] = value != 1


def _shared_axes(draft: Draft, value: Any) -> None:
    shared = {draft.axis(entry) for entry in _listed(value)}
    if own := [axis for axis in range(len(draft.shape)) if axis not in shared]:
        draft.values["axes"] = draft.name_axes(own)
    else:
        draft.values["per_channel"] = False


def _max_value(draft: Draft, value: Any) -> None:
    if draft.layer is LeakyRelu:
        raise _refuse("max_value", value, "write `leaky_relu` and then `clip`")
    draft.layer = Relu6 if value == 6 else Clip
    draft.values |= {} if value == 6 else {"min": 0, "max": value}


def _negative_slope(draft: Draft, value: Any) -> None:
    if value != 0 and draft.layer in (Relu6, Clip):
        raise _refuse("negative_slope", value, "write `leaky_relu` and then `clip`")
    if value != 0:
        draft.layer, draft.values["slope"] = LeakyRelu, value


FOREIGN: dict[str, Callable[[Draft, Any], None]] = {
    "start_dim": _only("start_dim", 1, "`flatten` takes all axes but the batch; use `reshape` for some of them"),
    "end_dim": _end_dim,
    "return_indices": _only("return_indices", False, "a layer has one output; leave it out"),
    "data_format": _data_format,
    "dtype": _dtype,
    "axis": _channel_axis,
    "normalized_shape": _normalized_shape,
    "num_parameters": _num_parameters,
    "shared_axes": _shared_axes,
    "max_value": _max_value,
    "negative_slope": _negative_slope,
}


def pytorch_pad_order(draft: Draft) -> None:
    """PyTorch lists (left, right, top, bottom, …): pairs, from the last axis backwards."""
    amount = draft.values.get("amount")
    if isinstance(amount, tuple) and len(amount) % 2 == 0 and not any(isinstance(entry, tuple) for entry in amount):
        pairs = [amount[start : start + 2] for start in range(0, len(amount), 2)]
        draft.values["amount"] = ((0, 0),) * (len(draft.shape) - 1 - len(pairs)) + tuple(reversed(pairs))


def keras_output_padding(draft: Draft) -> None:
    """Once Keras is given an `output_padding`, even 0, its padding words stand for fixed numbers."""
    word = draft.values["padding"]
    if "output_padding" not in draft.values or not isinstance(word, str):
        return
    kernels, dilations = (_listed(draft.values.get(name, 1)) for name in ("kernel", "dilation"))
    if word.lower() == "valid":
        draft.values["padding"] = 0
    elif word.lower() == "same" and all(type(size) is int for size in (*kernels, *dilations)):
        count = max(len(kernels), len(dilations))
        axes = zip(kernels * count, dilations * count, range(count), strict=False)
        draft.values["padding"] = tuple((span_of(kernel, dilation) // 2,) * 2 for kernel, dilation, _ in axes)


def keras_last_axis(draft: Draft) -> None:
    """Keras's default is the last axis, which is ours only with channels last."""
    name = "axes" if "axes" in draft.layer.arguments else "axis"
    if name not in draft.values and draft.file.layout == "channels_first" and len(draft.shape) > 1:
        message = "under this name Keras acts on the last axis, which in this file is not the channels"
        raise Fault("ambiguous-axis", message, "add `axis: channels`, or `axis: -1` for the last")


QUIRKS = {quirk.__name__: quirk for quirk in (pytorch_pad_order, keras_output_padding, keras_last_axis)}


def _listed(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
