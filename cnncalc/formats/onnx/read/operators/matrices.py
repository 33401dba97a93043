"""Matrix products and attention."""

from __future__ import annotations

from math import prod

from cnncalc.formats.importer import Const, Operand, Tensor, unsupported
from cnncalc.formats.importer.arithmetic import times
from cnncalc.formats.importer.matrices import attention, einsum, product, reordered
from cnncalc.formats.importer.reshaping import reshaped
from cnncalc.formats.importer.tensors import spoken, with_rank
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.program import invalid


def _side(call: Call, index: int) -> Operand:
    side = call.value(index) if index or isinstance(call.value(1), Tensor) else call.tensor()
    rank = len(side.dims)
    if call.op == "Gemm" and not index and rank > 2 and call.opset < 29:  # files from Caffe2 rely on flattening
        return reshaped(call, call.tensor_of(side), (call.dims()[0], prod(call.dims()[1:])), "flatten")
    order, letter = list(range(rank)), "AB"[index]
    if call.flag(f"transBatch{letter}"):  # ONNX Runtime's `FusedMatMul`
        order.insert(-1, order.pop(0))
    if call.flag(f"trans{letter}"):
        order[-2:] = order[-2:][::-1]
    return side if order == sorted(order) else reordered(call, side, order)


@operator("MatMul Gemm")
def _product(call: Call) -> Tensor:
    left, right = _side(call, 0), _side(call, 1)
    if call.op == "Gemm" and (not left.dims or len(right.dims) != 2):
        raise invalid(f"needs two matrices, but gets {spoken(left.dims)} and {spoken(right.dims)}")
    alpha, beta = call.number("alpha", 1.0), call.number("beta", 1.0)
    if alpha != 1 and isinstance(left, Tensor) and isinstance(right, Tensor):  # or it folds into the constant
        left = times(call, left, alpha)
    offset = call.given(2) if beta else None
    if isinstance(offset, Tensor) and beta != 1:
        offset = times(call, offset, beta)
    elif isinstance(offset, Const) and offset.is_filled_with(0):
        offset = None
    return product(call, left, right, offset or (call.tail.pop(0)[1] if call.tail else None))


@operator("Einsum")
def _einsum(call: Call) -> Tensor:
    return einsum(call, call.attribute("equation", str), call.values)


@operator("Attention")
def _attention(call: Call) -> Tensor:
    query, key, value, mask = call.tensor(0), call.tensor(1), call.tensor(2), call.given(3)
    if any(call.inputs[4:]) or call.number("softcap", 0.0):
        raise unsupported("is capped or cached attention")
    if mask and with_rank(mask.dims, 1)[-1] not in (1, key.dims[-2]):
        raise unsupported("is attention with a mask shorter than its keys")
    heads = None if len(query.dims) == 4 else (call.attribute("q_num_heads", int), call.attribute("kv_num_heads", int))
    return attention(call, query, key, value, heads, call.number("scale", 0.0) or None, mask, call.flag("is_causal"))[0]
