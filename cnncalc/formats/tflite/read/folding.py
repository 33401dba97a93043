"""Operators whose result does not depend on the input's values: arithmetic on shapes, and the widening of weights."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from itertools import cycle
from math import prod

from cnncalc.core.dtypes import checked_dtype
from cnncalc.core.limits import MAX_AXES
from cnncalc.formats.importer import Const
from cnncalc.formats.tflite.read.call import OperatorCall
from cnncalc.formats.tflite.read.moving import strided_key

_Values = Sequence[int]
_LIMIT = 2**63
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "MAXIMUM": max,
    "MINIMUM": min,
    "DIV": operator.floordiv,
    "FLOOR_DIV": operator.floordiv,
    "FLOOR_MOD": operator.mod,
}
_PASSING = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "CAST", "DEQUANTIZE", "QUANTIZE", "DENSIFY", "TRANSPOSE"}
_STATEFUL = {"VAR_HANDLE", "READ_VARIABLE"}
_COSTLY = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL"}
_FOLDED = {*_PASSING, *_STATEFUL, "SHAPE", "ZEROS_LIKE", "FILL", "BROADCAST_ARGS", "RANGE"}


def folded(call: OperatorCall, is_known: bool) -> Const | None:
    """None if the operator has to be translated. `is_known` tells whether it has a translation."""
    code = call.code
    if len(call.operator.outputs) != 1 or not (is_known or code in _FOLDED):
        return None
    record = call.result_record()
    if code != "VAR_HANDLE":
        checked_dtype(record.dtype)
        dims = call.full_dims(call.operand(0))
        if code == "SHAPE":
            return Const((len(dims),), dims, "int32", measured=True)
        if code == "ZEROS_LIKE":
            return Const(dims, None, record.dtype, fill=0, measured=True)
    if call.operands or code in _COSTLY:  # the latter's work counts, though it is the same on every run
        return None
    consts = [each for each in call.inputs if isinstance(each, Const)]
    if code in _PASSING and consts:  # a weight keeps the type that it is stored in
        kept = None if code == "TRANSPOSE" else consts[0].values
        return consts[0]._replace(dims=record.shape, dtype=record.dtype, values=kept)
    values = _values(call, [each.values or () for each in consts]) if all(map(_is_indices, consts)) else None
    return Const(
        call.integers(0) if code == "FILL" and min(call.integers(0), default=0) >= 0 else record.shape,
        tuple(values) if values and len(values) == record.size and max(map(abs, values)) < _LIMIT else None,
        record.dtype,
        tuple({array.key: array for each in consts for array in each.arrays}.values()),
        tuple({array.key: array for each in consts for array in each.scales}.values()),
        measured=code in _STATEFUL or any(each.measured for each in consts),
    )


def _is_indices(const: Const) -> bool:
    return const.dtype in ("int32", "int64") and bool(const.values) and const.size <= 2 * MAX_AXES


def _values(call: OperatorCall, inputs: Sequence[_Values]) -> _Values | None:
    try:
        if call.code in ("PACK", "CONCATENATION"):
            return [value for each in inputs for value in each] if call.options["axis"] in (0, -1) else None
        if call.code == "REDUCE_PROD":
            return [prod(inputs[0])]
        if call.code == "GATHER":
            return [inputs[0][index] for index in inputs[1]]
        if call.code == "SLICE":
            return inputs[0][inputs[1][0] :][: None if inputs[2][0] < 0 else inputs[2][0]]
        if call.code == "STRIDED_SLICE":
            key = next(strided_key(call))
            return inputs[0][key] if isinstance(key, slice) else None if key is None or key is ... else [inputs[0][key]]
        if call.code in _ARITHMETIC:
            pairs = zip(cycle(inputs[0]), cycle(inputs[1]), range(max(map(len, inputs))), strict=False)
            return [_ARITHMETIC[call.code](left, right) for left, right, _ in pairs]
    except (IndexError, ZeroDivisionError):  # whatever needs the values then says that the file is damaged
        pass
    return None
