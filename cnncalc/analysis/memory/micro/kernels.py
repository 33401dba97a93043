"""TensorFlow Lite Micro's reference kernels: what they take, and the memory that they ask for, on a 64-bit machine."""

from collections.abc import Sequence
from typing import NamedTuple

from cnncalc.analysis.memory.micro.planner import aligned
from cnncalc.graph.program import ABSENT, ProgramOperator, ProgramTensor

_FLOAT, _INT8, _INT16 = ("float32",), ("float32", "int8"), ("float32", "int8", "int16")
_ANY = (*_INT16, "uint8")
# Those of the model's own activations. Masks and indices go with any kernel.
ACTIVATION_DTYPES = (*_ANY, "float16", "bfloat16", "float64")
CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
WEIGHTED = (*CONVOLUTIONS, "FULLY_CONNECTED", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM")
_POINTER = 8


class Kernel(NamedTuple):
    record: int  # the bytes that the runtime keeps for each use
    dtypes: tuple[str, ...]  # of its input
    most_axes: int = 6


_KERNELS = {
    "CEIL COS EXP FLOOR FLOOR_DIV FLOOR_MOD LOG NEG ROUND SIN SQRT SQUARE": Kernel(64, _FLOAT),
    "ARG_MAX ARG_MIN RESIZE_BILINEAR ZEROS_LIKE GATHER_ND EMBEDDING_LOOKUP": Kernel(64, _INT8),
    "MAXIMUM MINIMUM RESIZE_NEAREST_NEIGHBOR EXPAND_DIMS SPLIT SPLIT_V PACK UNPACK CAST": Kernel(68, _INT16),
    "DYNAMIC_UPDATE_SLICE": Kernel(64, _INT16),
    "SLICE TRANSPOSE": Kernel(64, _INT16, 5),
    "BROADCAST_ARGS BROADCAST_TO FILL LOGICAL_AND LOGICAL_NOT LOGICAL_OR REVERSE_V2 SHAPE": Kernel(64, _ANY),
    "ASSIGN_VARIABLE CALL_ONCE READ_VARIABLE VAR_HANDLE WHILE": Kernel(80, _ANY),
    "LOGISTIC RELU6 SELECT_V2 TANH": Kernel(80, _INT16),
    "ABS GREATER LEAKY_RELU PRELU RELU RSQRT": Kernel(96, _INT16),
    "EQUAL GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL HARD_SWISH L2_NORMALIZATION": Kernel(96, _INT8),
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND DEPTH_TO_SPACE SPACE_TO_DEPTH DIV GATHER": Kernel(100, _INT8),
    "QUANTIZE RESHAPE SQUEEZE": Kernel(100, _ANY),
    "DEQUANTIZE": Kernel(96, _ANY[1:]),
    "ADD_N CUMSUM LOG_SOFTMAX MIRROR_PAD": Kernel(116, _INT8),
    "MUL": Kernel(116, _INT16),
    "PAD PADV2": Kernel(128, _INT16, 5),
    "REDUCE_ALL REDUCE_MAX REDUCE_MIN": Kernel(129, _INT8),
    "ADD AVERAGE_POOL_2D MAX_POOL_2D MEAN SUB SUM": Kernel(136, _INT16),
    "L2_POOL_2D": Kernel(104, _FLOAT),
    "SOFTMAX CONCATENATION": Kernel(150, _INT16),
    "BATCH_MATMUL": Kernel(184, _INT16),
    "CONV_2D DEPTHWISE_CONV_2D": Kernel(172, _INT16),
    "FULLY_CONNECTED SQUARED_DIFFERENCE": Kernel(176, _INT16),
    "STRIDED_SLICE": Kernel(184, _INT16, 4),
    "TRANSPOSE_CONV": Kernel(188, _INT16),
    "SVDF": Kernel(140, _INT8),
    "ELU": Kernel(320, _INT8),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Kernel(800, _INT16),
}
KERNELS = {code: kernel for codes, kernel in _KERNELS.items() for code in codes.split()}
MOST_JOINED = 10  # inputs of a CONCATENATION
_DATA_INPUT = {"TRANSPOSE_CONV": 2, "SPLIT": 1, "SELECT_V2": 1, "EMBEDDING_LOOKUP": 1}
_METHODS = {"BATCH_MATMUL": "BatchMatMul", "CUMSUM": "CumSum", "PADV2": "PadV2"}
_METHODS["UNIDIRECTIONAL_SEQUENCE_LSTM"] = "UnidirectionalSequenceLSTM"


def resolver_method(code: str) -> str:
    """Of `MicroMutableOpResolver`."""
    words = "".join(word if word[0].isdigit() else word.title() for word in code.split("_"))
    return "Add" + _METHODS.get(code, words)


def data_input(operator: ProgramOperator, tensors: Sequence[ProgramTensor]) -> ProgramTensor | None:
    """The one that it works on, as against its weights and settings."""
    return operand(operator, tensors, _DATA_INPUT.get(operator.code, 0))


def operand(operator: ProgramOperator, tensors: Sequence[ProgramTensor], position: int) -> ProgramTensor | None:
    inputs = operator.inputs
    return tensors[inputs[position]] if position < len(inputs) and inputs[position] != ABSENT else None


def scratch(operator: ProgramOperator, tensors: Sequence[ProgramTensor]) -> list[int]:
    """The buffers that it needs in the planned part while it runs."""
    code = operator.code
    if code not in _WITH_SCRATCH or not (x := data_input(operator, tensors)) or not operator.outputs:
        return []
    second, output = operand(operator, tensors, 1) or x, tensors[operator.outputs[0]]
    is_quantised = x.dtype in ("int8", "int16")
    if code in (*CONVOLUTIONS, "FULLY_CONNECTED"):
        sums = [output.size * (4 if x.dtype == "int8" else 8)] if code == "TRANSPOSE_CONV" and is_quantised else []
        return sums + [second.size] * (second.dtype == "int4")
    if code == "SVDF":
        return [4 * x.size // max(*x.shape[-1:], 1) * sum(second.shape[:1]), *[4 * output.size] * is_quantised]
    if code == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return [(operand(operator, tensors, 19) or output).bytes] * 4  # one for each gate, like the cell's state
    if code == "MIRROR_PAD":
        return [4 * len(x.shape)] * 2
    if code == "ADD_N":
        return [_POINTER * len(operator.inputs)]
    return [4 * len(x.shape), 4 * second.size, *[4 * output.size] * (is_quantised and code in ("MEAN", "SUM"))]


_WITH_SCRATCH = {*WEIGHTED, "MIRROR_PAD", "ADD_N", "MEAN", "SUM", "REDUCE_ALL", "REDUCE_MAX", "REDUCE_MIN"}


def kept(operator: ProgramOperator, tensors: Sequence[ProgramTensor]) -> int:
    """About what it keeps for good: its record, a multiplier and a shift for each channel, and any tables."""
    code, record = operator.code, KERNELS[operator.code].record
    if not operator.outputs:
        return record
    if code in CONVOLUTIONS:
        return record + 2 * aligned(4 * sum(tensors[operator.outputs[0]].shape[-1:]))
    if code == "FULLY_CONNECTED" and (weight := operand(operator, tensors, 1)) and weight.scales > 1:
        return record + 2 * aligned(4 * weight.scales)
    if code == "SOFTMAX" and tensors[operator.outputs[0]].dtype == "int16":
        return record + 2 * aligned(2 * 513)
    if code == "BATCH_MATMUL":  # it copies each side that is not yet turned the way it wants
        turned = operator.options.get("transpose_left"), not operator.options.get("transpose_right")
        return record + sum(
            aligned(tensors[i].bytes) + 48 for i, copies in zip(operator.inputs, turned, strict=False) if copies
        )
    return record
