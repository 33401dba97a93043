"""A small file for each operator, in any type."""

from tests.formats.tflite.files import SAME, Net

IMAGE = (1, 8, 6, 4)
UNARY = """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH L2_NORMALIZATION LOG LOGISTIC LOG_SOFTMAX NEG RELU RELU6
    RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE"""
BINARY = "ADD ADD_N ATAN2 FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL POW SQUARED_DIFFERENCE SUB"
COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"
BORDER = (0, 0), (1, 2), (2, 1), (0, 0)


def _mask(net):
    return net.op("GREATER", [net.x, net.x], dtype="bool")


def _each(codes, add):
    return {code: lambda net, x, code=code: add(net, x, code) for code in codes.split()}


OPERATORS = {
    **_each(UNARY, lambda net, x, code: net.op(code, [x])),
    **_each(BINARY, lambda net, x, code: net.op(code, [x, x] if code[0] != "F" else [x, net.constant(IMAGE)])),
    **_each(COMPARISONS, lambda net, x, code: net.op(code, [x, x], dtype="bool")),
    **_each("LOGICAL_AND LOGICAL_OR", lambda net, x, code: net.op(code, [_mask(net)] * 2, dtype="bool")),
    **_each("SELECT SELECT_V2", lambda net, x, code: net.op(code, [_mask(net), x, x])),
    **_each("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD", lambda net, x, code: net.reduce(x, (1,), code=code)),
    **_each("MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D", lambda net, x, code: net.pool(x, 3, 2, SAME, code=code)),
    **_each("PAD MIRROR_PAD", lambda net, x, code: net.pad(x, *BORDER, code=code)),
    **_each("ARG_MAX ARG_MIN", lambda net, x, code: net.op(code, [x, net.ints(3)], (1, 8, 6), (2,), "int32")),
    **_each(
        "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
        lambda net, x, code: net.op(code, [x, net.ints(16, 9)], (1, 16, 9, 4)),
    ),
    "DIV": lambda net, x: net.op("DIV", [x, net.constant((4,))]),
    "LOGICAL_NOT": lambda net, x: net.op("LOGICAL_NOT", [_mask(net)], dtype="bool"),
    "SOFTMAX": lambda net, x: net.op("SOFTMAX", [x], options=(1.0,)),
    "LEAKY_RELU": lambda net, x: net.op("LEAKY_RELU", [x], options=(0.2,)),
    "PRELU": lambda net, x: net.op("PRELU", [x, net.constant((1, 1, 4), net.weights)]),
    "LOCAL_RESPONSE_NORMALIZATION": lambda net, x: net.op("LOCAL_RESPONSE_NORMALIZATION", [x], options=(1, 1, 1, 1)),
    "CONV_2D": lambda net, x: net.conv(x, 5, stride=2),
    "DEPTHWISE_CONV_2D": lambda net, x: net.depthwise(x, multiplier=2),
    "TRANSPOSE_CONV": lambda net, x: net.transposed(x, 3, 3),
    "FULLY_CONNECTED": lambda net, x: net.dense(x, 7),
    "BATCH_MATMUL": lambda net, x: net.op("BATCH_MATMUL", [x, x], (1, 8, 6, 6), (False, True)),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda net, x: net.lstm(net.reshape(x, 1, 8, 24), 20),
    "WHILE": lambda net, x: net.looped(net.reshape(x, 8, 1, 24), 10),
    "SVDF": lambda net, x: net.svdf(net.reshape(x, 1, 192), 40, 3, 5),
    "SPACE_TO_BATCH_ND": lambda net, x: net.dilated_in_blocks(x, 5),
    "GATHER_ND": lambda net, x: net.op("GATHER_ND", [x, net.ints(0, 2, shape=(1, 2))], (1, 6, 4)),
    "CONCATENATION": lambda net, x: net.concat([x, x]),
    "PADV2": lambda net, x: net.op(
        "PADV2", [x, net.ints(0, 0, 1, 1, 0, 0, 0, 0, shape=(4, 2)), net.constant(())], (1, 10, 6, 4)
    ),
    "RESHAPE": lambda net, x: net.reshape(x, 1, 48, 4),
    "EXPAND_DIMS": lambda net, x: net.op("EXPAND_DIMS", [x, net.ints(1)], (1, 1, 8, 6, 4)),
    "SQUEEZE": lambda net, x: net.op("SQUEEZE", [net.reshape(x, 1, 1, 48, 4)], (1, 48, 4), ([1],)),
    "TRANSPOSE": lambda net, x: net.op("TRANSPOSE", [x, net.ints(0, 3, 1, 2)], (1, 4, 8, 6)),
    "SLICE": lambda net, x: net.op("SLICE", [x, net.ints(0, 1, 0, 2), net.ints(1, 3, -1, 2)], (1, 3, 6, 2)),
    "STRIDED_SLICE": lambda net, x: net.op(
        "STRIDED_SLICE",
        [x, net.ints(0, 1, -1, 0), net.ints(0, -1, 0, 0), net.ints(1, 2, 1, 1)],
        (1, 3, 4),
        (0b1001, 0b1001, 0, 0, 0b0100),
    ),
    "SPLIT": lambda net, x: net.op("SPLIT", [net.ints(3, shape=()), x], [(1, 8, 6, 2)] * 2, (2,)),
    "SPLIT_V": lambda net, x: net.op(
        "SPLIT_V", [x, net.ints(3, -1), net.ints(1, shape=())], [(1, 3, 6, 4), (1, 5, 6, 4)], (2,)
    ),
    "PACK": lambda net, x: net.op("PACK", [x, x], (1, 8, 6, 2, 4), (2, 3)),
    "UNPACK": lambda net, x: net.op("UNPACK", [x], [(1, 8, 6)] * 4, (4, 3)),
    "TILE": lambda net, x: net.op("TILE", [x, net.ints(1, 2, 1, 3)], (1, 16, 6, 12)),
    "BROADCAST_TO": lambda net, x: net.op(
        "BROADCAST_TO", [net.reshape(x, 1, 48, 1, 4), net.ints(1, 48, 3, 4)], (1, 48, 3, 4)
    ),
    "REVERSE_V2": lambda net, x: net.op("REVERSE_V2", [x, net.ints(1)]),
    "GATHER": lambda net, x: net.op("GATHER", [x, net.ints(3, 0, 0)], (1, 8, 6, 3), (3,)),
    "CUMSUM": lambda net, x: net.op("CUMSUM", [x, net.ints(1, shape=())]),
    "DEPTH_TO_SPACE": lambda net, x: net.op("DEPTH_TO_SPACE", [x], (1, 16, 12, 1), (2,)),
    "SPACE_TO_DEPTH": lambda net, x: net.op("SPACE_TO_DEPTH", [x], (1, 4, 3, 16), (2,)),
    "CAST": lambda net, x: net.op("CAST", [x], dtype="int32"),
    "QUANTIZE": lambda net, x: net.op("QUANTIZE", [x], dtype="int8"),
    "DEQUANTIZE": lambda net, x: net.op("DEQUANTIZE", [x], dtype="float32"),
}


def single(code, dtype="int8", weights=None):
    net = Net(IMAGE, dtype, weights)
    OPERATORS[code](net, net.x)
    return net
