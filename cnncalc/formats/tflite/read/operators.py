"""The table of operators."""

from __future__ import annotations

from collections.abc import Callable

from cnncalc import layers
from cnncalc.formats.importer import Tensor
from cnncalc.formats.importer.arithmetic import combined, reduced, softmax, unit_length
from cnncalc.formats.importer.images import on_images
from cnncalc.formats.importer.reshaping import transposed
from cnncalc.formats.importer.resizing import expanded, repeated
from cnncalc.formats.importer.slicing import concatenated, flipped, indexed
from cnncalc.formats.importer.tensors import Operand, scalar, shortened
from cnncalc.formats.tflite.read import loops, moving, weighted
from cnncalc.formats.tflite.read.call import OperatorCall, Translation
from cnncalc.layers.merge import Elementwise

_MATH = "abs", "ceil", "cos", "exp", "floor", "log", "neg", "round", "rsqrt", "sign", "sin", "sqrt", "square"
_UNARY = {
    "RELU": layers.Relu(),
    "RELU6": layers.Relu6(),
    "RELU_0_TO_1": layers.Clip(min=0.0, max=1.0),
    "RELU_N1_TO_1": layers.Clip(min=-1.0, max=1.0),
    "ELU": layers.Elu(),
    "HARD_SWISH": layers.HardSwish(),
    "LOGISTIC": layers.Sigmoid(),
    "TANH": layers.Tanh(),
    **{op.upper(): layers.Math(op=op) for op in _MATH},
}
_MERGES: dict[str, type[Elementwise]] = {
    **dict.fromkeys(("ADD", "ADD_N"), layers.Add),
    **dict.fromkeys(("SELECT", "SELECT_V2"), layers.Where),
    "SUB": layers.Subtract,
    "MUL": layers.Multiply,
    "DIV": layers.Divide,
    "POW": layers.Power,
    "MAXIMUM": layers.Maximum,
    "MINIMUM": layers.Minimum,
}
_BINARY = {
    **{op.upper(): op for op in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "atan2")},
    "LOGICAL_AND": "and",
    "LOGICAL_OR": "or",
    "FLOOR_DIV": "floor_divide",
    "FLOOR_MOD": "remainder",
}
_REDUCTIONS = {
    "MEAN": "mean",
    "SUM": "sum",
    "REDUCE_MAX": "max",
    "REDUCE_MIN": "min",
    "REDUCE_PROD": "prod",
    "REDUCE_ANY": "max",
    "REDUCE_ALL": "min",
    "ARG_MAX": "argmax",
    "ARG_MIN": "argmin",
}


def _applying(layer: Callable[[OperatorCall], layers.Layer]) -> Translation:
    return lambda call: call.apply(layer(call), call.tensor())


def _on_images(layer: Callable[[OperatorCall], layers.Layer]) -> Translation:
    return lambda call: on_images(call, layer(call), call.tensor(0, 4))


def _binary(call: OperatorCall, op: str, operands: list[Operand]) -> Tensor:
    return combined(call, layers.Binary(op=op).replace, operands)  # type: ignore[arg-type]


def _reduce(call: OperatorCall) -> Tensor:
    x, axes, keeps = call.tensor(), call.integers(1), bool(call.options.get("keep_dims"))
    return reduced(call, _REDUCTIONS[call.code], x, axes, keeps, as_pool=True) if axes else x


def _squared_difference(call: OperatorCall) -> Tensor:
    difference = combined(call, layers.Subtract, [call.operand(0), call.operand(1)])
    return call.apply(layers.Math(op="square"), difference, role="square")


def _lrn(call: OperatorCall) -> layers.Layer:
    size = 2 * call.options["radius"] + 1
    alpha, beta, offset = (shortened(call.options[name]) for name in ("alpha", "beta", "bias"))
    return layers.Lrn(size=size, alpha=shortened(alpha * size), beta=beta, offset=offset)


_TABLE: dict[str, Translation] = {
    "CONV_2D CONV_3D": weighted.convolution,
    "DEPTHWISE_CONV_2D": weighted.depthwise,
    "TRANSPOSE_CONV CONV_3D_TRANSPOSE": weighted.transposed_convolution,
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": weighted.pool,
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": weighted.resize,
    "FULLY_CONNECTED": weighted.fully_connected,
    "BATCH_MATMUL": weighted.matrix_product,
    "PRELU": weighted.prelu,
    "EMBEDDING_LOOKUP": weighted.look_up,
    "SVDF": weighted.svdf,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": weighted.lstm,
    "UNIDIRECTIONAL_SEQUENCE_RNN": weighted.rnn,
    " ".join(_UNARY): _applying(lambda call: _UNARY[call.code]),
    "LEAKY_RELU": _applying(lambda call: layers.LeakyRelu(slope=shortened(call.options["slope"]))),
    "GELU": _applying(lambda call: layers.Gelu(approximate="tanh" if call.options["approximate"] else "none")),
    "SOFTMAX LOG_SOFTMAX": lambda call: softmax(call, call.tensor(), -1, call.code != "SOFTMAX"),
    "L2_NORMALIZATION": lambda call: call.activated(unit_length(call, call.tensor(), [-1])),
    "LOCAL_RESPONSE_NORMALIZATION": _on_images(_lrn),
    " ".join(_MERGES): lambda call: call.activated(combined(call, _MERGES[call.code], call.all_operands())),
    " ".join(_BINARY): lambda call: _binary(call, _BINARY[call.code], call.all_operands()),
    "LOGICAL_NOT": lambda call: _binary(call, "equal", [call.operand(0), scalar(0)]),
    "SQUARED_DIFFERENCE": _squared_difference,
    " ".join(_REDUCTIONS): _reduce,
    "QUANTIZE DEQUANTIZE CAST": lambda call: call.cast(call.tensor(), call.dtype or ""),
    "FAKE_QUANT": lambda call: call.tensor(),
    "RESHAPE": moving.reshape,
    "SQUEEZE": moving.squeeze,
    "EXPAND_DIMS": moving.expand_dims,
    "TRANSPOSE": lambda call: transposed(call, call.tensor(), call.integers(1)),
    "CONCATENATION": lambda call: call.activated(concatenated(call, call.all_operands(), call.options["axis"])),
    "PACK": moving.pack,
    "UNPACK": moving.unpack,
    "SPLIT SPLIT_V": moving.split_up,
    "SLICE": moving.plain_slice,
    "STRIDED_SLICE": lambda call: indexed(call, call.tensor(), list(moving.strided_key(call))),
    "REVERSE_V2": lambda call: flipped(call, call.tensor(), call.integers(1)),
    "PAD PADV2 MIRROR_PAD": moving.pad,
    "TILE": lambda call: repeated(call, call.tensor(), call.integers(1, len(call.operand(0).dims))),
    "BROADCAST_TO": lambda call: call.settled(expanded(call, call.tensor(), call.integers(1))),
    "DEPTH_TO_SPACE": _on_images(lambda call: layers.PixelShuffle(factor=call.options["block"])),
    "SPACE_TO_DEPTH": _on_images(lambda call: layers.PixelUnshuffle(factor=call.options["block"])),
    "GATHER": moving.gather,
    "GATHER_ND": moving.gather_nd,
    "CUMSUM": lambda call: moving.general(call, "scan"),
    "DYNAMIC_UPDATE_SLICE": lambda call: moving.general(call, "scatter"),
}
OPERATORS = {code: translation for codes, translation in _TABLE.items() for code in codes.split()}
OPERATORS[loops.RECURRENT_LOOP] = loops.recurrent_loop
