"""The numbers that the format's schema gives to types, operators and their options."""

from typing import NamedTuple

IDENTIFIER = b"TFL3"

DTYPES = (
    *("float32", "float16", "int32", "uint8", "int64", "string", "bool", "int16", "complex64", "int8", "float64"),
    *("complex128", "uint64", "resource", "variant", "uint32", "uint16", "int4", "bfloat16", "int2", "uint4"),
    *("float8", "float8"),
)

_CODES = """
ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM
MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS
SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND
TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT
LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL
LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW
ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV
REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS
SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG
ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS
HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE
ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE
RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST
BITWISE_XOR RIGHT_SHIFT
"""
CODES = _CODES.split()


class Option(NamedTuple):
    name: str
    kind: str = "i"  # a letter of `struct`, `list` for a vector of integers, or `text`
    default: float = 0


_PADDING, _ACTIVATION = Option("padding", "b"), Option("activation", "b")
_STRIDES = Option("stride_w"), Option("stride_h")
_DILATIONS = Option("dilation_w", default=1), Option("dilation_h", default=1)
_CELL = _ACTIVATION, Option("cell_clip", "f"), Option("projection_clip", "f")
_MASKS = [Option(f"{name}_mask") for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")]

# The fields of each operator's table of options, in order, up to the last that is needed.
_OPTIONS = {
    "CONV_2D": (_PADDING, *_STRIDES, _ACTIVATION, *_DILATIONS),
    "DEPTHWISE_CONV_2D": (_PADDING, *_STRIDES, Option("multiplier"), _ACTIVATION, *_DILATIONS),
    "TRANSPOSE_CONV": (_PADDING, *_STRIDES, _ACTIVATION),
    "CONV_3D CONV_3D_TRANSPOSE": (
        *(_PADDING, Option("stride_d"), *_STRIDES, _ACTIVATION),
        *(Option("dilation_d", default=1), *_DILATIONS),
    ),
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": (
        _PADDING,
        *_STRIDES,
        Option("kernel_w"),
        Option("kernel_h"),
        _ACTIVATION,
    ),
    "WHILE": (Option("calls_first"), Option("calls_second")),
    "CALL_ONCE": (Option("calls_first"),),
    "SVDF": (Option("rank"), _ACTIVATION),
    "VAR_HANDLE": (Option("container", "text"), Option("name", "text")),
    "FULLY_CONNECTED": (_ACTIVATION, Option("weights_format", "b"), Option("keep_dims", "?")),
    "ADD SUB MUL DIV L2_NORMALIZATION": (_ACTIVATION,),
    "CONCATENATION": (Option("axis"), _ACTIVATION),
    "LOCAL_RESPONSE_NORMALIZATION": (Option("radius"), Option("bias", "f"), Option("alpha", "f"), Option("beta", "f")),
    "RESIZE_BILINEAR": (Option("height"), Option("width"), Option("align_corners", "?")),
    "RESHAPE": (Option("shape", "list"),),
    "SQUEEZE": (Option("axes", "list"),),
    "SPACE_TO_DEPTH DEPTH_TO_SPACE": (Option("block"),),
    "GATHER": (Option("axis"), Option("batch_dims")),
    "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL": (Option("keep_dims", "?"),),
    "STRIDED_SLICE": (*_MASKS, Option("offset", "?")),
    "SPLIT SPLIT_V": (Option("count"),),
    "PACK UNPACK": (Option("count"), Option("axis")),
    "LEAKY_RELU": (Option("slope", "f"),),
    "MIRROR_PAD": (Option("symmetric", "b"),),
    "BATCH_MATMUL": (Option("transpose_left", "?"), Option("transpose_right", "?")),
    "GELU": (Option("approximate", "?"),),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (*_CELL, Option("time_major", "?")),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (Option("time_major", "?"), _ACTIVATION),
}
OPTIONS: dict[str, tuple[Option, ...]] = {code: fields for codes, fields in _OPTIONS.items() for code in codes.split()}
