"""Operators with weights or windows."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Const, Tensor, unsupported
from cnncalc.formats.importer.arithmetic import factor_axes
from cnncalc.formats.importer.images import on_images
from cnncalc.formats.importer.matrices import dense, embedded, product, reordered
from cnncalc.formats.importer.reshaping import reshaped, swapped_axes
from cnncalc.formats.importer.tensors import spoken
from cnncalc.formats.per_axis import collapsed
from cnncalc.formats.tflite.read.call import OperatorCall, invalid, restored
from cnncalc.layers.arguments import Padding

_NONLINEARITIES = {1: "relu", 4: "tanh"}


def _padding(call: OperatorCall) -> Padding:
    """`pads` is set for a dilated convolution that was stored as three operators."""
    if any(map(any, pads := call.options.get("pads", ()))):
        return collapsed(pads)
    return ((0, 0),) if call.options["padding"] else "same"


def _window(call: OperatorCall, kernel: Shape) -> dict[str, Any]:
    axes = "dhw"[-len(kernel) :]
    steps = {name: collapsed(call.sizes(name, axes)) for name in ("stride", "dilation")}
    return {"kernel": collapsed(kernel), "padding": _padding(call), **steps}


def convolution(call: OperatorCall) -> Tensor:
    rank = 5 if call.code == "CONV_3D" else 4
    x, weight = call.tensor(0, rank), call.weight(1, rank)
    filters, *kernel, each = weight.dims if rank == 4 else (weight.dims[-1], *weight.dims[:-1])
    groups = max(call.record().shape[-1:] or (1,)) // each or 1
    call.check_arriving(x, -1, groups * each, "channels")
    bias = call.bias(2, weight, filters)
    layer = layers.Conv(filters=filters, groups=groups, bias=bool(bias), **_window(call, tuple(kernel)))
    return call.activated(on_images(call, layer, x, {"weight": weight, "bias": bias}))


def depthwise(call: OperatorCall) -> Tensor:
    x, weight = call.tensor(0, 4), call.weight(1, 4)
    filters = weight.dims[-1]
    if weight.dims[0] != 1:
        raise invalid(f"has weights of {spoken(weight.dims)}")
    multiplier = filters // max(*call.record().shape[-1:], 1) or 1
    call.check_arriving(x, -1, -(-filters // multiplier), "channels")
    bias = call.bias(2, weight, filters)
    layer = layers.DepthwiseConv(multiplier=multiplier, bias=bool(bias), **_window(call, weight.dims[1:3]))
    return call.activated(on_images(call, layer, x, {"weight": weight, "bias": bias}))


def transposed_convolution(call: OperatorCall) -> Tensor:
    """The file gives the output's size, from which the padding follows."""
    rank = 4 if call.code == "TRANSPOSE_CONV" else 5
    x, weight = call.tensor(2, rank), call.weight(1, rank)
    filters, *kernel, channels = weight.dims if rank == 4 else (weight.dims[3], *weight.dims[:3], weight.dims[4])
    call.check_arriving(x, -1, channels, "channels")
    bias = call.bias(3, weight, filters)
    layer = layers.ConvTranspose(filters=filters, bias=bool(bias), **_window(call, tuple(kernel)))
    layer = layer.replace(padding="valid" if call.options["padding"] else "same")
    own = call.record(2)
    if len(own.shape) == rank and own.open_axes in ((), (0,)):
        axes = list(zip(layer.windows((channels, *own.shape[1:-1])), call.integers(0, rank)[1:-1], strict=True))
        if any(axis.outputs != size for axis, size in axes):
            spare = [(axis.size - 1) * axis.stride + axis.span - size for axis, size in axes]
            pairs = [(max(total, 0) // 2, max(total, 0) - max(total, 0) // 2) for total in spare]
            layer = layer.replace(padding=collapsed(pairs), output_padding=collapsed(max(-each, 0) for each in spare))
    return call.activated(on_images(call, layer, x, {"weight": weight, "bias": bias}))


def pool(call: OperatorCall) -> Tensor:
    kind = layers.MaxPool if call.code == "MAX_POOL_2D" else layers.AvgPool
    kernel, stride = (collapsed(call.sizes(name, "hw")) for name in ("kernel", "stride"))
    x, layer = call.tensor(0, 4), kind(kernel=kernel, stride=stride, padding=_padding(call))
    if call.code != "L2_POOL_2D":
        return call.activated(on_images(call, layer, x))
    mean = on_images(call, layer, call.apply(layers.Math(op="square"), x, role="square"))
    return call.activated(call.apply(layers.Math(op="sqrt"), mean, role="sqrt"))


def resize(call: OperatorCall) -> Tensor:
    """A whole multiple of the file's own size is a factor, and so follows `--input`."""
    x, size, own = call.tensor(0, 4), call.integers(1, 2), call.record().shape[1:3]
    mode = "linear" if call.code == "RESIZE_BILINEAR" else "nearest"
    layer = layers.Upsample(mode=mode, align_corners=bool(call.options.get("align_corners")))
    if min(size) < 1:
        raise invalid(f"resizes to {spoken(size)}")
    is_measured = getattr(call.operand(1), "measured", False)
    if len(own) == 2 and not is_measured and all(old and new % old == 0 for old, new in zip(own, size, strict=True)):
        return on_images(call, layer.replace(scale=collapsed(map(Fraction, size, own))), x)
    return on_images(call, layer.replace(size=collapsed(size)), x)


def fully_connected(call: OperatorCall) -> Tensor:
    """It cuts its input into rows, whatever the shape."""
    x = call.tensor()
    if isinstance(matrix := call.operand(1), Tensor):
        return call.activated(product(call, x, swapped_axes(call, matrix, -2, -1, "permute"), call.optional(2)))
    weight = call.weight(1, 2)
    (units, width), dims = weight.dims, call.full_dims(x)
    is_one_row = call.importer.resized and call.record().size == call.batch * width
    rows = call.batch if is_one_row or prod(dims) % width else prod(dims) // width
    if not call.options["keep_dims"] and prod(dims[:-1]) != rows:
        x = reshaped(call, x, (rows, -1), "flatten")
    x = call.activated(dense(call, x, units, call.bias(2, weight, units), weight))
    return x if call.options["keep_dims"] else reshaped(call, x, (rows, units), "reshape")


def matrix_product(call: OperatorCall) -> Tensor:
    sides = []
    for side, operand in (("left", call.operand(0)), ("right", call.operand(1))):
        if (rank := len(operand.dims)) < 2:
            raise invalid("multiplies what is not a matrix")
        is_turned = call.options[f"transpose_{side}"]
        sides.append(reordered(call, operand, (*range(rank - 2), rank - 1, rank - 2), side) if is_turned else operand)
    return product(call, sides[0], sides[1])


def prelu(call: OperatorCall) -> Tensor:
    x, slopes = call.tensor(), call.operand(1)
    if isinstance(slopes, Tensor):
        raise unsupported("has slopes that are computed from the input")
    if (varying := factor_axes(call, x, slopes)) is None:
        raise call.misfit(f"has slopes for {spoken(slopes.dims)}, but gets {spoken(call.full_dims(x))}")
    x, axes = call.along(x, varying)
    layer = layers.PRelu(per_channel=bool(axes)) if axes in ((), (0,)) else layers.PRelu(axes=tuple(sorted(axes)))
    return call.apply(layer, x, weights={"weight": slopes})


def look_up(call: OperatorCall, codes: int = 0, table: int = 1) -> Tensor:
    weight = call.weight(table, 2)
    return embedded(call, call.tensor(codes), weight.dims[0], weight.dims[1], weight)


def svdf(call: OperatorCall) -> Tensor:
    """A dense layer, and then filters over the last steps of its output, which the runtime keeps."""
    features, times, rank = call.weight(1, 2), call.weight(2, 2), call.options["rank"]
    filters, steps = times.dims
    if rank < 1 or filters % rank or features.dims[0] != filters:
        raise invalid(f"has a rank of {rank:,} and weights of {spoken(features.dims)} and {spoken(times.dims)}")
    x = dense(call, call.tensor(0, 2), filters, False, features, role="features")
    x = reshaped(call, x, (call.batch, 1, filters), "step")
    units = filters // rank
    bias = call.bias(3, times, units)
    layer = layers.Conv(filters=units, kernel=(steps,), padding="causal", groups=units, bias=bool(bias))
    x = call.activated(on_images(call, layer, x, {"weight": times, "bias": bias}))
    return reshaped(call, x, (call.batch, units), "flatten")


def lstm(call: OperatorCall) -> Tensor:
    """Inputs 1 to 4 are the gates' weights for the input, 5 to 8 for the state, and 12 to 15 their biases."""
    if call.optional(1) is None or any(call.optional(position) for position in (9, 10, 11, 17, 20, 21, 22, 23)):
        raise unsupported("is an LSTM with coupled gates, peepholes, layer norm or a projection's bias")
    units, projection = call.weight(1, 2).dims[0], call.weight(16, 2) if call.optional(16) else None
    layer = layers.Lstm(units=units, projection=projection.dims[0] if projection else None)
    return _recurrent(call, layer, range(1, 5), range(5, 9), range(12, 16), projection)


def rnn(call: OperatorCall) -> Tensor:
    return _recurrent(call, layers.Rnn(units=call.weight(1, 2).dims[0]), [1], [2], [3])


def _recurrent(
    call: OperatorCall,
    layer: layers.Lstm | layers.Rnn,
    for_input: Sequence[int],
    for_state: Sequence[int],
    biases: Sequence[int],
    projection: Const | None = None,
) -> Tensor:
    if call.options["activation"] not in _NONLINEARITIES:
        raise unsupported("is a recurrent layer whose function is neither tanh nor ReLU")
    x, first = call.tensor(0, 3), call.weight(1, 2)
    call.check_arriving(x, -1, first.dims[1], "channels")
    weights = {
        "weight_ih_l0": _gates(call, for_input, first.dims),
        "weight_hh_l0": _gates(call, for_state, (layer.units, layer.hidden_width)),
        "bias_ih_l0": _gates(call, biases, (layer.units,)),
        "weight_hr_l0": projection,
    }
    nonlinearity = _NONLINEARITIES[call.options["activation"]]
    layer = layer.replace(return_sequences=True, recurrent_bias=False, nonlinearity=nonlinearity)
    if not call.options["time_major"]:
        return on_images(call, layer, x, weights)
    x = on_images(call, layer, swapped_axes(call, x, 0, 1, "batch_first"), weights)
    return swapped_axes(call, x, 0, 1, "time_first")


def _gates(call: OperatorCall, positions: Sequence[int], dims: Shape) -> Const:
    """The file's array for each gate, as the layer's one."""
    parts = [call.weight(position, len(dims)) for position in positions]
    if any(part.dims != dims for part in parts):
        raise invalid("has gates whose weights don't fit together")
    key = "gates", call.operator.inputs[1], positions[0]
    return restored(parts[0], key, (len(parts) * dims[0], *dims[1:]), sum((part.scales for part in parts), ()))
