"""Operators that have no layer of their own."""

from __future__ import annotations

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Tensor
from cnncalc.formats.importer.general import stated
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.weights import use_of


def general(call: Call, op: str, dims: Shape, dtype: str = "", role: str = "", length: int | None = None) -> Tensor:
    """An `operator` on the first input, and on any others that are computed or learned."""
    others = [
        call.tensor(index)
        for index, value in enumerate(call.inputs[1:], 1)
        if isinstance(value, Tensor) or (value and value.arrays and use_of(call.step, index) == "data")
    ]
    x, layer = call.tensor(), layers.Operator(op=op, length=length, indices=call.op == "TopK")
    return stated(call, layer, [x, *others], dims, (dtype or call.dtype or x.dtype, "int64"), role)
