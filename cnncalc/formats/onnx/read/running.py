"""Runs one step: as layers if it has data to work on, and otherwise as arithmetic on constants."""

from __future__ import annotations

from collections.abc import Container, Sequence

from cnncalc.core.diagnostics import Fault
from cnncalc.formats.importer.unknown import STOP_BEFORE
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.folding import FOLDED, NOISE, fold, measure
from cnncalc.formats.onnx.read.operators import OPERATORS
from cnncalc.formats.onnx.read.operators.elementwise import join
from cnncalc.formats.onnx.read.values import Tensor, Value, invalid

# These need no more of their input than its shape.
MEASURING = ("Shape", "Size", *NOISE)
PASSING = ("Identity", "Cast", "CastLike", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
# These count even if they work on constants, as on a grid of positions; but a product of weights alone is a weight.
CONVOLUTIONS = ("Conv", "ConvTranspose")
COSTLY = (*CONVOLUTIONS, "MatMul", "Gemm")
_CONTROL_FLOW = ("If", "Loop", "Scan")
# What unpacking and NumPy raise for the wrong number, size or type of inputs and attributes.
_MALFORMED = (ArithmeticError, LookupError, TypeError, ValueError)


class NoTranslation(Fault):
    def __init__(self, op: str) -> None:
        self.what = f"{op}, which is control flow" if op in _CONTROL_FLOW else op
        super().__init__("unsupported-op", f"has no translation: {self.what}", STOP_BEFORE)


def run(call: Call, costly: Container[str] = COSTLY) -> Sequence[Value]:
    try:
        return _run(call, costly)
    except _MALFORMED:
        raise invalid(f"has inputs or attributes that ONNX's {call.step.op} does not allow") from None


def _run(call: Call, costly: Container[str]) -> Sequence[Value]:
    op = call.step.op
    if op in MEASURING:
        return measure(call)
    if not any(isinstance(value, Tensor) for value in (call.inputs[:1] if op in PASSING else call.inputs)):
        if op not in OPERATORS and op not in FOLDED:
            raise NoTranslation(op)
        if op not in costly:
            return fold(call)
        call.inputs = [call.tensor(), *call.inputs[1:]]
    if op in PASSING:
        return [call.tensor()]
    if op not in OPERATORS:
        raise NoTranslation(op)
    result = OPERATORS[op].translate(call)
    if isinstance(result, list):
        return result
    for tail_op, const in call.tail:
        result = join(call, tail_op, [result, const], tail_op.lower())
    return [result]
