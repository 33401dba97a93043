"""Gives framework arguments that have no twin of ours their meaning, or refuses them, so figures never differ."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import MODEL_DTYPES
from cnncalc.core.shape import AXIS_NAMES, LAYOUTS, Shape, format_sizes, from_layout, to_layout
from cnncalc.core.window import span_of
from cnncalc.formats.spec.declarations import item_layer
from cnncalc.formats.spec.expressions.literals import listed, show
from cnncalc.formats.spec.expressions.scope import Scope
from cnncalc.formats.spec.expressions.typed import Field, read_axis
from cnncalc.formats.spec.items.item import Item
from cnncalc.formats.spec.syntax.faults import Unknown
from cnncalc.formats.spellings.table import read_word
from cnncalc.layers import Clip, Layer, LeakyRelu, Relu6
from cnncalc.layers.arguments import Argument


def translate(item: Item, values: dict[str, Any], scope: Scope, shape: Shape) -> tuple[type[Layer], bool]:
    """Rewrites `values` in our terms. Returns the layer they are for, and whether sizes that arrive decided them."""
    if not shape and item_layer(item.spelling.type).input_count[0]:
        raise Unknown
    draft = Draft(item_layer(item.spelling.type), values, shape, scope)
    for name, value in draft.foreign.items():
        try:
            if value != "none":
                FOREIGN[name](draft, value)
        except Fault as fault:
            raise fault.at(item.arguments[name].position) from None
    if quirk := item.spelling.dialect.quirk:
        QUIRKS[quirk](draft)
    return draft.layer, draft.depends_on_size


class Draft:
    """A layer in the making, whose `values` are not yet converted."""

    def __init__(self, layer: type[Layer], values: dict[str, Any], shape: Shape, scope: Scope) -> None:
        self.layer, self.values, self.shape = layer, values, shape
        self.file, self.dtype = scope.file, scope.build.dtype
        foreign = [name for name in values if name not in layer.arguments and name != "activation"]
        self.foreign = {name: values.pop(name) for name in foreign}
        self.depends_on_size = bool(foreign)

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
    if layout is None:
        raise _refuse("data_format", value, f"write {' or '.join(LAYOUTS)}")
    if draft.file.layout not in (None, layout):
        help = f"this file's shapes are {draft.file.layout}; all its layers have one layout"
        raise _refuse("data_format", value, help)


def _dtype(draft: Draft, value: Any) -> None:
    if read_word(str(value), MODEL_DTYPES) != draft.dtype:
        raise _refuse("dtype", value, f"the whole model is {draft.dtype}; change that with a top-level `dtype`")


def _channel_axis(draft: Draft, value: Any) -> None:
    if [draft.axis(entry) for entry in listed(value)] != [0]:
        raise _refuse("axis", value, "this layer normalises each channel; write `axis: channels`, or `permute` first")


def _bias(draft: Draft, value: Any) -> None:
    """In PyTorch it can only take the shift away: without `affine` there is none."""
    if not isinstance(value, bool):
        raise _refuse("bias", value, "give true or false")
    if not value:
        draft.values["center"] = False


def _normalized_shape(draft: Draft, value: Any) -> None:
    sizes = listed(value)
    axes = to_layout(tuple(range(len(draft.shape))), draft.file.value_order)[-len(sizes) :]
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
    shared = {draft.axis(entry) for entry in listed(value)}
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
    "threshold": _only("threshold", 0, "only the usual threshold of 0 is; leave it out, as it changes no figure"),
    "data_format": _data_format,
    "dtype": _dtype,
    "axis": _channel_axis,
    "bias": _bias,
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


def pytorch_open_sizes(draft: Draft) -> None:
    """An output size of None keeps that axis as it is."""
    sizes = draft.values.get("size")
    if isinstance(sizes, tuple) and None in sizes and len(sizes) == len(draft.shape) - 1:
        axes = zip(draft.shape[1:], sizes, strict=True)
        draft.values["size"] = tuple(old if new is None else new for old, new in axes)
        draft.depends_on_size = True


def pytorch_batch_size(draft: Draft) -> None:
    """In `view(-1, 320)`, the -1 is the batch."""
    sizes = to_layout(draft.values.get("shape", ()), draft.file.layout)
    if len(sizes) > 1 and sizes[0] == -1:
        draft.values["shape"] = from_layout(sizes[1:], draft.file.layout)


def pytorch_one_slope(draft: Draft) -> None:
    if "axes" not in draft.values:
        draft.values.setdefault("per_channel", False)


def keras_output_padding(draft: Draft) -> None:
    """Once Keras is given an `output_padding`, even 0, its padding words stand for fixed numbers."""
    word = draft.values["padding"]
    if "output_padding" not in draft.values or not isinstance(word, str):
        return
    kernels, dilations = (listed(draft.values.get(name, 1)) for name in ("kernel", "dilation"))
    if word.lower() == "valid":
        draft.values["padding"] = 0
    elif word.lower() == "same" and all(type(size) is int for size in (*kernels, *dilations)):
        count = max(len(kernels), len(dilations))
        axes = zip(kernels * count, dilations * count, range(count), strict=False)
        draft.values["padding"] = tuple((span_of(kernel, dilation) // 2,) * 2 for kernel, dilation, _ in axes)


def keras_last_axis(draft: Draft) -> None:
    """Keras's default is the last axis, which is ours only with channels last."""
    if "axis" not in draft.values and "axes" not in draft.values:
        _check_channels_last(draft, "add `axis: channels`, or `axis: -1` for the last")


def keras_channel_axis(draft: Draft) -> None:
    """Keras has that default even where nothing but the channels makes sense."""
    if "axis" not in draft.foreign:
        _check_channels_last(draft, f"add `axis: 1`, or write `{draft.layer.type_name}`")


def _check_channels_last(draft: Draft, help: str) -> None:
    if draft.file.layout == "channels_first" and len(draft.shape) > 1:
        message = "under this name Keras acts on the last axis, which in this file is not the channels"
        raise Fault("ambiguous-axis", message, help)


_PYTORCH = (pytorch_pad_order, pytorch_open_sizes, pytorch_batch_size, pytorch_one_slope)
_KERAS = (keras_output_padding, keras_last_axis, keras_channel_axis)
QUIRKS = {quirk.__name__: quirk for quirk in (*_PYTORCH, *_KERAS)}
