"""Every layer type, one module for each family."""

from cnncalc.layers.activation import (
    Elu,
    Gelu,
    HardSigmoid,
    HardSwish,
    LeakyRelu,
    LogSoftmax,
    Mish,
    PRelu,
    Relu,
    Relu6,
    Scale,
    Selu,
    Sigmoid,
    Silu,
    Softmax,
    Softplus,
    Tanh,
)
from cnncalc.layers.base import Layer, LayerError
from cnncalc.layers.constant import Constant
from cnncalc.layers.convolution import Conv, ConvTranspose, DepthwiseConv, LocallyConnected, SeparableConv
from cnncalc.layers.dense import Dense, Embedding
from cnncalc.layers.merge import Add, Concat, Divide, Matmul, Maximum, Minimum, Multiply, Power, Subtract
from cnncalc.layers.normalization import BatchNorm, GroupNorm, InstanceNorm, LayerNorm, Lrn
from cnncalc.layers.pointwise import Clip, Dropout, Identity, Math
from cnncalc.layers.pooling import AdaptiveAvgPool, AdaptiveMaxPool, AvgPool, GlobalAvgPool, GlobalMaxPool, MaxPool
from cnncalc.layers.rearrange import ChannelShuffle, Flatten, Permute, PixelShuffle, PixelUnshuffle, Reshape, Slice
from cnncalc.layers.reduction import Reduce
from cnncalc.layers.resize import Crop, Pad, Upsample

__all__ = [
    "LAYER_TYPES",
    "AdaptiveAvgPool",
    "AdaptiveMaxPool",
    "Add",
    "AvgPool",
    "BatchNorm",
    "ChannelShuffle",
    "Clip",
    "Concat",
    "Constant",
    "Conv",
    "ConvTranspose",
    "Crop",
    "Dense",
    "DepthwiseConv",
    "Divide",
    "Dropout",
    "Elu",
    "Embedding",
    "Flatten",
    "Gelu",
    "GlobalAvgPool",
    "GlobalMaxPool",
    "GroupNorm",
    "HardSigmoid",
    "HardSwish",
    "Identity",
    "InstanceNorm",
    "Layer",
    "LayerError",
    "LayerNorm",
    "LeakyRelu",
    "LocallyConnected",
    "LogSoftmax",
    "Lrn",
    "Math",
    "Matmul",
    "MaxPool",
    "Maximum",
    "Minimum",
    "Mish",
    "Multiply",
    "PRelu",
    "Pad",
    "Permute",
    "PixelShuffle",
    "PixelUnshuffle",
    "Power",
    "Reduce",
    "Relu",
    "Relu6",
    "Reshape",
    "Scale",
    "Selu",
    "SeparableConv",
    "Sigmoid",
    "Silu",
    "Slice",
    "Softmax",
    "Softplus",
    "Subtract",
    "Tanh",
    "Upsample",
]

LAYER_TYPES: dict[str, type[Layer]] = {
    exported.type_name: exported for exported in list(globals().values()) if hasattr(exported, "type_name")
}
