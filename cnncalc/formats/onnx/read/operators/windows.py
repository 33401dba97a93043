"""Convolutions and pools."""

from __future__ import annotations

from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.core.transposed_window import TransposedWindow
from cnncalc.core.window import Window, span_of, word_padding
from cnncalc.formats.importer import Const, Tensor, unsupported
from cnncalc.formats.importer.arithmetic import combined, times
from cnncalc.formats.importer.general import stated
from cnncalc.formats.importer.images import on_images, samples
from cnncalc.formats.importer.matrices import regrouped
from cnncalc.formats.importer.resizing import padded
from cnncalc.formats.importer.tensors import scalar, spoken
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.program import CAREFUL_PRODUCERS, invalid
from cnncalc.formats.per_axis import collapsed
from cnncalc.layers.arguments import Padding, Pairs
from cnncalc.layers.base import LayerError, Role


def _per_axis(call: Call, name: str, rank: int, default: int) -> Shape:
    values = call.integers(name, ()) or (default,) * rank
    if len(values) != rank or min(values) < default:
        raise invalid(f"has `{name}` of {list(values)} for {rank} spatial axes")
    return values


def _image(call: Call) -> Tensor:
    x = samples(call, call.tensor())
    if not 3 <= len(x.dims) <= 5:
        raise unsupported(f"works on {len(x.dims) - 2} spatial axes; layers take 1 to 3")
    return x


def _auto_pad(call: Call) -> str:
    word = call.attribute("auto_pad", str, "") or "NOTSET"
    if word not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise invalid(f"has the unknown `auto_pad` {word}")
    return word


def _explicit_pads(call: Call, rank: int) -> Pairs:
    pads = _per_axis(call, "pads", 2 * rank, 0) if _auto_pad(call) == "NOTSET" else (0,) * 2 * rank
    return tuple(zip(pads[:rank], pads[rank:], strict=True))


def _padding(call: Call, x: Tensor, kernel: Shape, strides: Shape, dilations: Shape) -> Padding:
    word, sizes, spans = _auto_pad(call), x.dims[2:], tuple(map(span_of, kernel, dilations))
    if word == "SAME_UPPER":
        return "same"
    if word == "SAME_LOWER":
        return tuple(word_padding("same", *axis)[::-1] for axis in zip(sizes, spans, strides, strict=True))
    pads = _explicit_pads(call, len(sizes))
    if call.importer.resized and _outgrew_same_padding(call, x, spans, strides, pads):
        call.warn_frozen("has `same` padding that was worked out for another size, and is short at this one")
    return pads


def _outgrew_same_padding(call: Call, x: Tensor, spans: Shape, strides: Shape, pads: Pairs) -> bool:
    """Exporters write `same` as numbers, here or in a `Pad` just before. One more at the end gives it away."""
    sizes, exported = x.dims[2:], call.exported_dims()
    if call.as_exported and not exported:
        return False
    earlier = ((0, 0),) * len(sizes)
    node = call.builder.node(x.node)
    if node and isinstance(node.layer, layers.Pad):
        earlier = node.layer.amounts(node.input_shapes)[-len(sizes) :]
    for axis, (span, stride) in enumerate(zip(spans, strides, strict=True)):
        before, after = map(sum, zip(pads[axis], earlier[axis], strict=True))
        size = sizes[axis] - sum(earlier[axis])
        was_exact = not exported or (exported[axis + 2] + sum(pads[axis]) - span) % stride == 0
        could_be_same = after == before + 1 and span - stride <= before + after and was_exact
        if could_be_same and before + after < sum(word_padding("same", size, span, stride)):
            return True
    return False


def _kernel(call: Call, x: Tensor) -> tuple[Shape, Shape, Shape]:
    """Its sizes, strides and dilations."""
    rank, listed = len(x.dims) - 2, call.integers("kernel_shape", ())
    sizes = call.dims(1)[2:] if call.op.startswith("Conv") else call.integers("kernel_shape")
    if len(sizes) != rank or listed not in ((), sizes):
        raise call.misfit(f"has a kernel of {spoken(sizes)}, which does not fit {spoken(x.dims)}", "wrong-rank")
    if min(sizes) < 1:
        raise invalid(f"has a kernel of {spoken(sizes)}")
    return sizes, _per_axis(call, "strides", rank, 1), _per_axis(call, "dilations", rank, 1)


def _kind(call: Call, const: Const) -> Role:
    if array := call.array(const):
        return array.role
    return "fixed" if const.arrays or (call.program.producer in CAREFUL_PRODUCERS and const.size > 1) else "param"


def _convolved(call: Call, x: Tensor, kind: type[layers.Conv | layers.ConvTranspose], **window: Any) -> Tensor:
    weight, bias, groups = call.value(1), call.given(2), call.attribute("group", int, 1)
    first, second = call.dims(1)[:2]
    if min(groups, first, second) < 1:
        raise invalid(f"has {groups} groups and filters of {spoken(weight.dims)}")
    filters, channels = (first, second * groups) if kind is layers.Conv else (second * groups, first)
    call.check_arriving(x, 1, channels, "channels")
    if bias and prod(call.dims(2)) != filters:
        raise invalid(f"has {prod(call.dims(2)):,} biases for {filters:,} filters")
    role = _kind(call, weight) if isinstance(weight, Const) else "fixed"
    if not bias or (isinstance(bias, Const) and bias.is_filled_with(0)):
        bias = call.absorb("Add", (1, filters, *x.dims[2:]), [1]) if role == "param" else None
    elif isinstance(bias, Tensor) or isinstance(weight, Tensor) or (bias.arrays and _kind(call, bias) != role):
        call.tail.insert(0, ("Add", regrouped(call, bias, (filters, *(1 for _ in x.dims[2:])))))
        bias = None
    sizes: Any = {name: each if isinstance(each, str) else collapsed(each) for name, each in window.items()}
    layer = kind(filters=filters, groups=groups, kind=role, bias=bool(bias), **sizes)
    if isinstance(weight, Const):
        return on_images(call, layer, x, {"weight": weight, "bias": bias})
    # Filters that come from the input, as in CondConv, StyleGAN 2 and Siamese trackers. No layer has those.
    output = _output_of(call, layer, x)
    macs = x.dims[0] * layer.count_macs((x.dims[1:],), output[1:])
    return stated(call, layers.Custom(macs=macs), [x, call.along(weight, [0])[0]], output)


def _output_of(call: Call, layer: layers.Layer, x: Tensor) -> Shape:
    """The dims that a layer would give."""
    try:
        return (call.full_dims(x)[0], *layer.output_shape((x.dims[1:],)))
    except LayerError as error:
        raise call.misfit(f"does not fit {spoken(x.dims)}", error.rule) from None


@operator("Conv")
def _conv(call: Call) -> Tensor:
    x = _image(call)
    kernel, strides, dilations = _kernel(call, x)
    padding = _padding(call, x, kernel, strides, dilations)
    return _convolved(call, x, layers.Conv, kernel=kernel, stride=strides, dilation=dilations, padding=padding)


@operator("ConvTranspose")
def _conv_transpose(call: Call) -> Tensor:
    x = _image(call)
    (kernel, strides, dilations), sizes, rank = _kernel(call, x), x.dims[2:], len(x.dims) - 2
    extras, pads, word = _per_axis(call, "output_padding", rank, 0), _explicit_pads(call, rank), _auto_pad(call)
    wanted = call.integers("output_shape", ())[-rank:]
    if wanted and call.exported_dims():
        call.warn_frozen(f"always gives {spoken(wanted)}")
    untrimmed = [TransposedWindow(*axis).outputs for axis in zip(sizes, kernel, strides, dilations, strict=True)]
    if not wanted and word.startswith("SAME"):  # ONNX Runtime trims to the size times the stride, but never pads to it
        axes = zip(sizes, strides, untrimmed, extras, strict=True)
        wanted = tuple(min(size * stride, have + extra) for size, stride, have, extra in axes)
    if wanted:
        excess = [have + extra - want for have, extra, want in zip(untrimmed, extras, wanted, strict=True)]
        extras = tuple(extra - min(total, 0) for extra, total in zip(extras, excess, strict=True))
        halves = [(max(total, 0) // 2, (max(total, 0) + 1) // 2) for total in excess]
        pads = tuple(halves if word == "SAME_UPPER" else [(after, before) for before, after in halves])
        if any(extra >= max(*steps) for extra, *steps in zip(extras, strides, dilations, strict=True)):
            raise call.misfit(f"can't make {spoken(wanted)} from {spoken(sizes)} with strides of {spoken(strides)}")
    window = {"kernel": kernel, "stride": strides, "dilation": dilations, "padding": pads, "output_padding": extras}
    return _convolved(call, x, layers.ConvTranspose, **window)


@operator("LpPool")
def _lp_pool(call: Call) -> Tensor:
    """The root of each window's sum of powers."""
    power, x = call.attribute("p", int, 2), call.tensor()
    if power < 1:
        raise invalid(f"has a `p` of {power}")
    x = call.apply(layers.Math(op="square" if power == 2 else "abs"), x, role="size")
    call.inputs = [combined(call, layers.Power, [x, scalar(power)], "power") if power > 2 else x]
    sums = times(call, _pooled(call), prod(call.integers("kernel_shape")))
    return combined(call, layers.Power, [sums, scalar(1 / power)], "root") if power != 1 else sums


@operator("MaxPool AveragePool")
def _pool(call: Call) -> list[Tensor]:
    x = _pooled(call)
    if not any(call.step.outputs[1:]):
        return [x]
    return [x, stated(call, layers.Operator(op="fill"), [x], call.full_dims(x), ["int64"], "indices")]


def _pooled(call: Call) -> Tensor:
    x = _image(call)
    kernel, strides, dilations = _kernel(call, x)
    padding = _padding(call, x, kernel, strides, dilations)
    ceil_mode = call.flag("ceil_mode") and not _auto_pad(call).startswith("SAME")
    if not isinstance(padding, str):
        if any(max(pair) > size // 2 for pair, size in zip(padding, kernel, strict=True)):
            axes = zip(x.dims[2:], kernel, strides, dilations, padding, strict=True)
            x = _padded_apart(call, x, [Window(*axis, *pair, ceil_mode) for *axis, pair in axes])  # type: ignore
            padding, ceil_mode = ((0, 0),), False
        padding = collapsed(padding)
    stride = None if strides == kernel else collapsed(strides)
    window: Any = {"kernel": collapsed(kernel), "stride": stride, "padding": padding, "ceil_mode": ceil_mode}
    pool: layers.Layer = layers.MaxPool(dilation=collapsed(dilations), **window)
    if call.op != "MaxPool" and max(dilations) > 1:  # no layer averages with dilation
        output = _output_of(call, pool, x)
        return stated(call, layers.Custom(flops=prod(kernel) * x.dims[0] * prod(output[1:])), [x], output)
    if call.op != "MaxPool":
        pool, counts_padding = layers.AvgPool(**window), call.op == "LpPool" or call.flag("count_include_pad")
        if padding != ((0, 0),) and counts_padding != pool.averages_padding:
            pool = pool.replace(count_include_pad=counts_padding)
    return on_images(call, pool, x)


def _padded_apart(call: Call, x: Tensor, windows: list[Window]) -> Tensor:
    """ONNX allows more padding than a pool layer takes, so it becomes a layer that reaches to the last window's end."""
    amounts = [(each.before, each.overhang) for each in windows]
    return padded(call, x, dict(enumerate(amounts, 2)), role="pad")


@operator("GlobalMaxPool GlobalAveragePool")
def _global_pool(call: Call) -> Tensor:
    pool = layers.GlobalMaxPool if call.op == "GlobalMaxPool" else layers.GlobalAvgPool
    return on_images(call, pool(keepdims=True), _image(call))
