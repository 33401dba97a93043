"""Operators that have no layer of their own."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Const, Tensor
from cnncalc.formats.importer.arithmetic import broadcast_dims
from cnncalc.formats.importer.general import largest, stated
from cnncalc.formats.importer.tensors import normal_axis, replaced, spoken
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.weights import use_of

_MAPS = """Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Expm1 Log1p IsInf Shrink ThresholdedRelu Hardmax Bernoulli
    Trilu BitwiseNot RotaryEmbedding"""


def general(call: Call, op: str, dims: Shape, dtype: str = "", length: int | None = None) -> Tensor:
    """An `operator` on the first input, and on any others that are computed or learned."""
    others = [
        call.tensor(index)
        for index, value in enumerate(call.inputs[1:], 1)
        if isinstance(value, Tensor) or (value and value.arrays and use_of(call.step, index) == "data")
    ]
    x, layer = call.tensor(), layers.Operator(op=op, length=length)
    return stated(call, layer, [x, *others], dims, (dtype or call.dtype or x.dtype,))


def _sized(call: Call, index: int, name: str) -> Shape:
    sizes = call.listed(name, index)
    if call.is_frozen(index):
        call.warn_frozen(f"always has the `{name}` {spoken(sizes)}")
    return sizes


def _gather_nd(call: Call) -> Shape:
    return (*call.dims(1)[:-1], *call.dims()[call.attribute("batch_dims", int, 0) + call.dims(1)[-1] :])


def _one_hot(call: Call) -> Shape:
    axis = normal_axis(call.attribute("axis", int, -1), len(call.dims()) + 1)
    return (*call.dims()[:axis], int(call.known(1, "depth")[0]), *call.dims()[axis:])


def _affine_grid(call: Call) -> Shape:
    sizes = _sized(call, 1, "size")[2:]
    return (call.dims()[0], *sizes, len(sizes))


def _unpooled(call: Call) -> Shape:
    dims, kernel = call.dims(), call.integers("kernel_shape")
    if call.given(2):
        return (*dims[:2], *_sized(call, 2, "output_shape")[2:])
    strides, pads = call.integers("strides", (1,) * len(kernel)), call.integers("pads", (0, 0) * len(kernel))
    axes = zip(dims[2:], kernel, strides, pads, pads[len(kernel) :], strict=False)
    return (*dims[:2], *((size - 1) * stride + taps - before - after for size, taps, stride, before, after in axes))


def _regions(call: Call) -> Shape:
    sizes = (call.attribute(f"output_{name}", int, 1) for name in ("height", "width"))
    return (call.dims(1)[0], call.dims()[1], *sizes)


def _folded(call: Call) -> Shape:
    return (call.dims()[0], call.dims()[1] // prod(call.listed("block_shape", 2)), *_sized(call, 1, "image_shape"))


# The kind of `operator`, and its output's dims.
_KINDS: dict[str, tuple[str, Callable[[Call], Shape]]] = {
    **dict.fromkeys(_MAPS.split(), ("map", Call.dims)),
    **dict.fromkeys(
        ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitShift"),
        ("map", lambda call: broadcast_dims(call, [call.dims(0), call.dims(1)])),
    ),
    **dict.fromkeys(("CumSum", "CumProd"), ("scan", Call.dims)),
    **dict.fromkeys(("Scatter", "ScatterElements", "ScatterND"), ("scatter", Call.dims)),
    "ReverseSequence": ("gather", Call.dims),
    "GatherElements": ("gather", lambda call: call.dims(1)),
    "GatherND": ("gather", _gather_nd),
    "OneHot": ("scatter", _one_hot),
    "GridSample": ("sample", lambda call: (*call.dims()[:2], *call.dims(1)[1:-1])),
    "RoiAlign": ("sample", _regions),
    "AffineGrid": ("map", _affine_grid),
    "MaxUnpool": ("unpool", _unpooled),
    "Col2Im": ("fold", _folded),
}


@operator(*_KINDS)
def _general(call: Call) -> Tensor:
    op, dims = _KINDS[call.op]
    if op == "scatter" and call.attribute("reduction", str, "none") != "none":
        op = "scatter_add"
    if op == "scan" and isinstance(call.value(0), Tensor):
        call.along(call.tensor(), call.listed("axis", 1))
    if call.op == "GridSample" and call.exported_dims() and call.is_frozen(1):
        call.warn_frozen(f"always samples a grid of {spoken(call.dims(1)[1:-1])}")
    dtype = "bool" if call.op == "IsInf" else call.value(2).dtype if call.op == "OneHot" else ""
    return general(call, op, dims(call), dtype)


@operator("TopK")
def _top(call: Call) -> list[Tensor]:
    count = call.listed("k", 1)[0] if call.given(1) else call.attribute("k", int)
    return largest(call, call.tensor(), call.axis(-1), count)


@operator("DFT")
def _fourier(call: Call) -> Tensor:
    """The last axis holds real and imaginary parts."""
    dims, is_half = call.dims(), call.flag("onesided")
    given = call.listed("axis", 2)[0] if call.given(2) else call.attribute("axis", int, -2 if call.opset >= 20 else 1)
    axis, to_real = normal_axis(given, len(dims)), is_half and call.flag("inverse")
    length = call.listed("dft_length", 1)[0] if call.given(1) else 2 * (dims[axis] - 1) if to_real else dims[axis]
    size = length // 2 + 1 if is_half and not to_real else length
    return general(call, "fft", (*replaced(dims, axis, size)[:-1], 1 if to_real else 2), length=length)


@operator("STFT")
def _spectrogram(call: Call) -> Tensor:
    (batch, size, *_), step = call.dims(), call.listed("frame_step", 1)[0]
    length = call.listed("frame_length", 3)[0] if call.given(3) else call.dims(2)[0]
    bins = length // 2 + 1 if call.flag("onesided", 1) else length
    if size < length:
        raise call.misfit(f"has frames of {length:,} values, but only {size:,} arrive")
    return general(call, "fft", (batch, (size - length) // step + 1, bins, 2), length=length)


@operator("DeformConv")
def _deformable(call: Call) -> Tensor:
    """A convolution's MACs; each tap is first sampled, as in `GridSample`, and weighed by any mask."""
    x, weight, bias = call.tensor(), call.const(1, "filters"), call.given(3)
    call.check_arriving(x, 1, weight.dims[1] * call.attribute("group", int, 1), "channels")
    sizes = call.dims(2)[2:]
    positions = x.dims[0] * prod(sizes)
    taps = x.dims[1] * prod(weight.dims[2:]) * (7 + bool(call.given(4)))
    macs = positions * weight.size
    layer = layers.Custom(macs=macs, flops=2 * macs + positions * (taps + weight.dims[0] * isinstance(bias, Const)))
    sources = [x, *(call.tensor(index) for index in (2, 4) if call.given(index))]
    return stated(call, layer, sources, (call.dims()[0], weight.dims[0], *sizes))
