"""Convolutions and pools."""

from __future__ import annotations

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.core.window import TransposedWindow, Window, span_of, word_padding
from cnncalc.formats.importer import Const, Tensor, unsupported
from cnncalc.formats.importer.general import stated
from cnncalc.formats.importer.images import on_images, samples
from cnncalc.formats.importer.resizing import padded
from cnncalc.formats.importer.tensors import spoken
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.program import CAREFUL_PRODUCERS, invalid
from cnncalc.formats.per_axis import collapsed
from cnncalc.layers.arguments import Padding, Pairs
from cnncalc.layers.base import Role


def _per_axis(call: Call, name: str, rank: int, default: int) -> Shape:
    values = call.integers(name, ()) or (default,) * rank
    if len(values) != rank or min(values) < default:
        raise invalid(f"has `{name}` of {list(values)} for {rank} spatial axes")
    return values


def _image(call: Call) -> tuple[Tensor, int]:
    x = samples(call, call.tensor())
    if not 3 <= len(x.dims) <= 5:
        raise unsupported(f"works on {len(x.dims) - 2} spatial axes; layers take 1 to 3")
    return x, len(x.dims) - 2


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


def _filters(call: Call, x: Tensor, transposed: bool) -> tuple[int, int, dict[str, Const]]:
    """The number of filters and of groups, and the layer's arrays."""
    weight, groups = call.weight(1, "filters"), call.attribute("group", int, 1)
    if len(weight.dims) != len(x.dims) or call.integers("kernel_shape", ()) not in ((), weight.dims[2:]):
        raise call.misfit(f"has filters of {spoken(weight.dims)}, which don't fit {spoken(x.dims)}", "wrong-rank")
    if groups < 1 or not weight.size:
        raise invalid(f"has {groups} groups and filters of {spoken(weight.dims)}")
    channels, filters = (weight.dims[0], weight.dims[1] * groups)[:: 1 if transposed else -1]
    call.check_arriving(x, 1, channels, "channels")
    if call.given(2) is None:
        bias = call.absorb("Add", (1, filters, *x.dims[2:]), [1])
    else:
        bias = call.weight(2, "bias")
        if bias.size != filters:
            raise invalid(f"has {bias.size:,} biases for {filters:,} filters")
    return filters, groups, {"weight": weight} | ({"bias": bias} if bias and not bias.is_filled_with(0) else {})


def _kind(call: Call, arrays: dict[str, Const]) -> Role:
    is_fixed = call.program.producer in CAREFUL_PRODUCERS and not any(const.arrays for const in arrays.values())
    if is_fixed and arrays["weight"].size > 1:
        return "fixed"
    return "buffer" if {array.role for const in arrays.values() for array in const.arrays} == {"buffer"} else "param"


@operator("Conv", "conv")
def _conv(call: Call) -> Tensor:
    x, rank = _image(call)
    filters, groups, arrays = _filters(call, x, transposed=False)
    kernel = arrays["weight"].dims[2:]
    strides, dilations = _per_axis(call, "strides", rank, 1), _per_axis(call, "dilations", rank, 1)
    padding = _padding(call, x, kernel, strides, dilations)
    layer = layers.Conv(
        filters=filters,
        kernel=collapsed(kernel),
        stride=collapsed(strides),
        dilation=collapsed(dilations),
        padding=padding if isinstance(padding, str) else collapsed(padding),
        groups=groups,
        kind=_kind(call, arrays),
        bias="bias" in arrays,
    )
    return on_images(call, layer, x, arrays)


@operator("ConvTranspose", "conv_transpose")
def _conv_transpose(call: Call) -> Tensor:
    x, rank = _image(call)
    filters, groups, arrays = _filters(call, x, transposed=True)
    sizes, kernel = x.dims[2:], arrays["weight"].dims[2:]
    strides, dilations = _per_axis(call, "strides", rank, 1), _per_axis(call, "dilations", rank, 1)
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
    layer = layers.ConvTranspose(
        filters=filters,
        kernel=collapsed(kernel),
        stride=collapsed(strides),
        dilation=collapsed(dilations),
        padding=collapsed(pads),
        output_padding=collapsed(extras),
        groups=groups,
        kind=_kind(call, arrays),
        bias="bias" in arrays,
    )
    return on_images(call, layer, x, arrays)


@operator("MaxPool", "maxpool")
@operator("AveragePool", "avgpool")
def _pool(call: Call) -> list[Tensor]:
    x, rank = _image(call)
    call.integers("kernel_shape")
    kernel, strides, dilations = (_per_axis(call, name, rank, 1) for name in ("kernel_shape", "strides", "dilations"))
    padding = _padding(call, x, kernel, strides, dilations)
    ceil_mode = call.flag("ceil_mode") and not _auto_pad(call).startswith("SAME")
    if not isinstance(padding, str):
        if any(max(pair) > size // 2 for pair, size in zip(padding, kernel, strict=True)):
            axes = zip(x.dims[2:], kernel, strides, dilations, padding, strict=True)
            x = _padded_apart(call, x, [Window(*axis, *pair, ceil_mode) for *axis, pair in axes])  # type: ignore
            padding, ceil_mode = ((0, 0),), False
        padding = collapsed(padding)
    pool: layers.MaxPool | layers.AvgPool
    if call.op == "MaxPool":
        pool = layers.MaxPool(kernel=collapsed(kernel), dilation=collapsed(dilations), padding=padding)
    elif max(dilations) > 1:
        raise unsupported("is an average pool with dilation")
    else:
        pool = layers.AvgPool(kernel=collapsed(kernel), padding=padding)
        counts_padding = call.flag("count_include_pad")
        if padding != ((0, 0),) and counts_padding != pool.averages_padding:
            pool = pool.replace(count_include_pad=counts_padding)
    x = on_images(call, pool.replace(stride=None if strides == kernel else collapsed(strides), ceil_mode=ceil_mode), x)
    if not any(call.step.outputs[1:]):
        return [x]
    return [x, stated(call, layers.Operator(op="fill"), [x], call.full_dims(x), ["int64"], "indices")]


def _padded_apart(call: Call, x: Tensor, windows: list[Window]) -> Tensor:
    """ONNX allows more padding than a pool layer takes, so it becomes a layer that reaches to the last window's end."""
    amounts = [(each.before, max(each.reads(each.outputs - 1)[-1] + 1 - each.size, 0)) for each in windows]
    return padded(call, x, dict(enumerate(amounts, 2)), role="pad")


@operator("GlobalMaxPool", "global_maxpool")
@operator("GlobalAveragePool", "global_avgpool")
def _global_pool(call: Call) -> Tensor:
    pool = layers.GlobalMaxPool if call.op == "GlobalMaxPool" else layers.GlobalAvgPool
    return on_images(call, pool(keepdims=True), _image(call)[0])
