"""Reductions and softmax."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

from cnncalc import layers
from cnncalc.formats.onnx.read.call import Call, normal_axis
from cnncalc.formats.onnx.read.operators.reshaping import reshaped
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.values import Tensor, unsupported
from cnncalc.layers import Layer

REDUCTIONS = {
    "ReduceMean": "mean",
    "ReduceSum": "sum",
    "ReduceMax": "max",
    "ReduceMin": "min",
    "ReduceProd": "prod",
    "ReduceL1": "l1",
    "ReduceL2": "l2",
    "ReduceSumSquare": "sum_square",
    "ReduceLogSumExp": "logsumexp",
}
_GLOBAL_POOLS = {"mean": layers.GlobalAvgPool, "max": layers.GlobalMaxPool}


def reduced(call: Call, op: str, x: Tensor, axes: Iterable[int], keepdims: bool, role: str = "") -> Tensor:
    gone = sorted({normal_axis(axis, len(x.dims)) for axis in axes})
    x, layer_axes = call.along(x, gone)
    layer: Layer = layers.Reduce(op=op, axes=layer_axes, keepdims=keepdims)
    if op in _GLOBAL_POOLS and x.hidden == 0 and 3 <= len(x.dims) <= 5 and gone == list(range(2, len(x.dims))):
        layer = _GLOBAL_POOLS[op](keepdims=keepdims)
    if keepdims:
        return call.apply(layer, x, role=role)
    dims = tuple(size for axis, size in enumerate(x.dims) if axis not in gone)
    batch = None if x.batch is None else x.batch - sum(axis < x.batch for axis in gone)
    return Tensor(call.add(layer, [x], role), dims, batch, x.outer)


@operator(list(REDUCTIONS), "reduce global_avgpool global_maxpool")
def _reduce(call: Call) -> Tensor:
    x, axes, op = call.tensor(), call.listed("axes", 1, ()), REDUCTIONS[call.step.op]
    if not x.dims or (not axes and call.attribute("noop_with_empty_axes", int, 0)):
        left = {"l1": "abs", "l2": "abs", "sum_square": "square"}.get(op)
        return call.apply(layers.Math(op=left), x) if left else x
    return reduced(call, op, x, axes or range(len(x.dims)), bool(call.attribute("keepdims", int, 1)))


@operator(["ArgMax", "ArgMin"], "reduce")
def _arg_extreme(call: Call) -> Tensor:
    axis, keepdims = call.attribute("axis", int, 0), bool(call.attribute("keepdims", int, 1))
    return reduced(call, call.step.op.lower(), call.tensor(), [axis], keepdims)


def norm_op(call: Call) -> str:
    power = call.attribute("p", int, 2)
    if power not in (1, 2):
        raise unsupported(f"takes the L{power} norm; only L1 and L2 have a layer")
    return f"l{power}"


@operator("GlobalLpPool", "reduce")
def _global_lp_pool(call: Call) -> Tensor:
    x = call.tensor()
    return reduced(call, norm_op(call), x, range(2, len(x.dims)), keepdims=True)


def softmax(call: Call, x: Tensor, axis: int, logarithm: bool = False, role: str = "") -> Tensor:
    x, (axis,) = call.along(x, [axis])
    return call.apply((layers.LogSoftmax if logarithm else layers.Softmax)(axis=axis), x, role=role)


@operator("LogSoftmax", "log_softmax")
@operator("Softmax", "softmax")
def _softmax(call: Call) -> Tensor:
    x, logarithm = call.tensor(), call.step.op == "LogSoftmax"
    axis = normal_axis(call.attribute("axis", int, -1 if call.opset >= 13 else 1), len(x.dims))
    dims = call.full_dims(x)
    if call.opset >= 13 or prod(dims[axis + 1 :]) == 1:
        return softmax(call, x, axis, logarithm)
    # Before opset 13, all the axes from `axis` on are one.
    rows = reshaped(call, x, (*dims[:axis], prod(dims[axis:])), "reshape")
    return reshaped(call, softmax(call, rows, axis, logarithm), dims, "reshape")
