"""A framework's spelling never gives a figure that the framework would not.

Each case gives the same constructor arguments to the framework and to a spec.
"""

import json
from itertools import product

import keras
import pytest
import torch

from cnncalc.analysis import Analysis
from cnncalc.core.shape import to_layout
from tests.support import build, spec

SIZES = {0: (), 1: (11,), 2: (11, 9), 3: (7, 11, 9)}
CHANNELS = 4


def ranked(*names, ranks=(1, 2, 3)):
    return [(name.replace("#", str(rank)), rank) for name in names for rank in ranks]


def cases(layers, *argument_sets):
    """A function among the values gets the rank."""
    return [
        (name, rank, {key: value(rank) if callable(value) else value for key, value in arguments.items()})
        for (name, rank), arguments in product(layers, argument_sets)
    ]


def per_axis(*values):
    return lambda rank: values[:rank]


def at_rank(rank, *names):
    return [(name, rank) for name in names]


TORCH_CONV = {"in_channels": 4, "out_channels": 6, "kernel_size": 3}
TORCH = [
    *cases(
        ranked("Conv#d"),
        TORCH_CONV,
        TORCH_CONV | {"kernel_size": per_axis(1, 4, 3), "stride": per_axis(2, 1, 3), "padding": per_axis(0, 2, 1)},
        TORCH_CONV | {"kernel_size": 2, "dilation": 3, "padding": "same", "padding_mode": "zeros"},
        TORCH_CONV | {"groups": 2, "bias": False, "padding": "valid", "device": None, "dtype": None},
    ),
    *cases(ranked("LazyConv#d", "LazyConvTranspose#d"), {"out_channels": 6, "kernel_size": 3, "stride": 2}),
    *cases(
        ranked("ConvTranspose#d"),
        TORCH_CONV | {"kernel_size": 1, "stride": 3},
        TORCH_CONV | {"stride": 2, "padding": 1, "output_padding": 1},
        TORCH_CONV | {"stride": per_axis(2, 1, 3), "dilation": 2, "output_padding": 1, "groups": 2, "bias": False},
    ),
    *cases(
        ranked("MaxPool#d", "AvgPool#d"),
        {"kernel_size": 2},
        {"kernel_size": 3, "stride": None, "padding": 1, "ceil_mode": True},
        {"kernel_size": per_axis(2, 3, 1), "stride": 2, "ceil_mode": True},
    ),
    *cases(ranked("MaxPool#d"), {"kernel_size": 2, "dilation": 3, "padding": 1, "return_indices": False}),
    *cases(at_rank(2, "AvgPool2d"), {"kernel_size": 3, "count_include_pad": False, "divisor_override": 2}),
    *cases(ranked("AdaptiveAvgPool#d", "AdaptiveMaxPool#d"), {"output_size": 1}, {"output_size": per_axis(3, 12, 2)}),
    *cases(ranked("AdaptiveAvgPool#d", "AdaptiveMaxPool#d", ranks=(2, 3)), {"output_size": per_axis(None, 3, None)}),
    *cases(
        [*ranked("BatchNorm#d", "InstanceNorm#d"), ("BatchNorm1d", 0), ("SyncBatchNorm", 2)],
        {"num_features": 4},
        {"num_features": 4, "eps": 1e-3, "momentum": None, "affine": True, "track_running_stats": False},
        {"num_features": 4, "affine": False, "track_running_stats": True},
    ),
    *cases(ranked("LazyBatchNorm#d", "LazyInstanceNorm#d"), {}, {"affine": False}),
    *cases(
        ranked("GroupNorm"), {"num_groups": 2, "num_channels": 4}, {"num_groups": 1, "num_channels": 4, "affine": False}
    ),
    *cases(
        at_rank(2, "LayerNorm"),
        {"normalized_shape": 9},
        {"normalized_shape": (11, 9), "bias": False},
        {"normalized_shape": (4, 11, 9), "eps": 1e-6},
        {"normalized_shape": 9, "elementwise_affine": False, "bias": True},
    ),
    *cases(ranked("LocalResponseNorm"), {"size": 3, "alpha": 1e-4, "beta": 0.75, "k": 2}),
    *cases(at_rank(0, "Linear"), {"in_features": 4, "out_features": 3, "bias": False}),
    *cases(at_rank(0, "LazyLinear"), {"out_features": 3}),
    *cases(at_rank(2, "ReLU", "ReLU6", "SELU", "SiLU", "Mish", "Hardswish", "Hardsigmoid", "ELU"), {"inplace": True}),
    *cases(at_rank(2, "Sigmoid", "Tanh", "Identity", "Flatten", "Softmax2d", "Hardtanh", "Softplus", "GELU"), {}),
    *cases(at_rank(2, "LeakyReLU"), {"negative_slope": 0.2}),
    *cases(at_rank(2, "GELU"), {"approximate": "tanh"}),
    *cases(at_rank(2, "Softplus"), {"beta": 2, "threshold": 10}),
    *cases(at_rank(2, "Hardtanh"), {"min_val": 0, "max_val": 6}),
    *cases(at_rank(2, "PReLU"), {"num_parameters": 1}, {"num_parameters": 4, "init": 0.1}),
    *cases(ranked("Softmax", "LogSoftmax", ranks=(0, 2)), {"dim": 1}, {"dim": -1}),
    *cases([*ranked("Dropout#d"), *at_rank(2, "Dropout", "AlphaDropout")], {"p": 0.1, "inplace": False}),
    *cases(ranked("Flatten"), {"start_dim": 1, "end_dim": -1}),
    *cases(
        ranked("ZeroPad#d", "ReflectionPad#d", "ReplicationPad#d", "CircularPad#d"),
        {"padding": 2},
        {"padding": lambda rank: (1, 2, 3, 0, 4, 5)[: 2 * rank]},
    ),
    *cases(ranked("ConstantPad#d"), {"padding": lambda rank: (1, 2, 3, 0, 4, 5)[: 2 * rank], "value": 3.5}),
    *cases(
        ranked("Upsample"),
        {"size": 5},
        {"size": per_axis(3, 20, 4), "scale_factor": None},
        {"scale_factor": 1.5, "mode": "nearest", "align_corners": None},
        {"scale_factor": per_axis(2.0, 0.5, 3.0), "recompute_scale_factor": True},
        {"scale_factor": 2, "mode": lambda rank: ("linear", "bilinear", "trilinear")[rank - 1], "align_corners": True},
    ),
    *cases(at_rank(2, "Upsample"), {"scale_factor": 2, "mode": "bicubic"}),
    *cases(at_rank(2, "UpsamplingNearest2d", "UpsamplingBilinear2d"), {"size": 5}, {"scale_factor": 2}),
    *cases(at_rank(2, "PixelShuffle"), {"upscale_factor": 2}),
    *cases(at_rank(2, "PixelUnshuffle"), {"downscale_factor": 1}),
    *cases(at_rank(2, "ChannelShuffle"), {"groups": 2}),
]
# These may be refused.
TORCH_RARE = [
    *cases(at_rank(2, "Flatten"), {"start_dim": 2}, {"start_dim": 0}, {"end_dim": 2}, {"start_dim": -3}),
    *cases(at_rank(2, "Linear"), {"in_features": 9, "out_features": 3}),
    *cases(at_rank(2, "ZeroPad2d"), {"padding": (1, 2)}, {"padding": (-1, 0, 0, 0)}, {"padding": (1, 1, 1, 1, 1, 1)}),
    *cases(at_rank(2, "PReLU"), {}),
    *cases(at_rank(2, "Upsample"), {"scale_factor": 2, "mode": "area"}),
    *cases(at_rank(2, "MaxPool2d"), {"kernel_size": 3, "dilation": 2, "padding": 1}),
    *cases(at_rank(3, "PixelShuffle"), {"upscale_factor": 1}),
    *cases(at_rank(1, "Conv2d"), {"in_channels": 2, "out_channels": 2, "kernel_size": 1}),
]

KERAS_CONV = {"filters": 6, "kernel_size": 3}
KERAS = [
    *cases(
        [*ranked("Conv#D", "Conv#DTranspose"), *ranked("SeparableConv#D", ranks=(1, 2))],
        KERAS_CONV,
        KERAS_CONV | {"strides": 2, "padding": "same", "activation": "relu", "kernel_size": per_axis(4, 1, 3)},
        KERAS_CONV | {"dilation_rate": 2, "use_bias": False, "activation": None, "bias_initializer": "zeros"},
        KERAS_CONV | {"strides": 3, "kernel_size": 2, "padding": "valid", "trainable": False, "name": "c"},
    ),
    *cases(ranked("Convolution#D"), KERAS_CONV | {"groups": 2, "kernel_regularizer": "l2"}),
    *cases(at_rank(1, "Conv1D"), KERAS_CONV | {"padding": "causal", "dilation_rate": 2}),
    *cases(at_rank(1, "Conv1D"), KERAS_CONV | {"padding": "causal", "strides": 2}),
    *cases(
        ranked("Conv#DTranspose", ranks=(1, 2)),
        *(
            {"filters": 2, "kernel_size": kernel, "strides": stride, "padding": padding, "output_padding": extra}
            for kernel, stride, padding, extra in product((1, 2, 3, 4), (2, 3), ("same", "valid"), (None, 0, 1))
        ),
    ),
    *cases(ranked("SeparableConv#D", ranks=(1, 2)), KERAS_CONV | {"depth_multiplier": 3}),
    *cases(
        ranked("DepthwiseConv#D", ranks=(1, 2)),
        {"kernel_size": 3, "depthwise_initializer": "ones"},
        {"kernel_size": 2, "depth_multiplier": 2, "strides": 2, "padding": "same", "activation": "swish"},
    ),
    *cases(
        ranked("MaxPooling#D", "AveragePooling#D", "MaxPool#D", "AvgPool#D"),
        {"pool_size": 3, "strides": None},
        {"pool_size": per_axis(3, 2, 1), "strides": 2, "padding": "same"},
    ),
    *cases(ranked("MaxPooling#D", "MaxPool#D", ranks=(2,)), {}),
    *cases(
        ranked("GlobalAveragePooling#D", "GlobalMaxPooling#D", "GlobalAvgPool#D", "GlobalMaxPool#D"),
        {},
        {"keepdims": True},
    ),
    *cases(ranked("UpSampling#D"), {}, {"size": lambda rank: 3 if rank == 1 else (3, 1, 2)[:rank]}),
    *cases(at_rank(2, "UpSampling2D"), {"size": 2, "interpolation": "bilinear"}),
    *cases(ranked("ZeroPadding#D"), {}, {"padding": 2}, {"padding": lambda rank: (1, 2, 0)[: max(rank, 2)]}),
    *cases(ranked("ZeroPadding#D", ranks=(2, 3)), {"padding": per_axis((1, 0), (2, 3), (0, 1))}),
    *cases(ranked("Cropping#D"), {"cropping": 2}, {"cropping": lambda rank: (1, 2, 0)[: max(rank, 2)]}),
    *cases(ranked("Cropping#D", ranks=(2, 3)), {"cropping": per_axis((1, 0), (2, 3), (0, 1))}),
    *cases(
        ranked("BatchNormalization", "LayerNormalization", ranks=(0, 1, 2)),
        {},
        {"axis": -1, "epsilon": 1e-3, "scale": False},
        {"center": False, "gamma_initializer": "ones"},
    ),
    *cases(at_rank(2, "BatchNormalization"), {"axis": 3, "momentum": 0.9, "moving_mean_initializer": "zeros"}),
    *cases(at_rank(2, "LayerNormalization"), {"axis": (1, 2)}, {"axis": 2}),
    *cases(at_rank(2, "GroupNormalization"), {"groups": 2}, {"groups": 4, "axis": -1, "center": False}),
    *cases(at_rank(0, "Dense"), {"units": 3, "activation": "softmax"}, {"units": 3, "use_bias": False}),
    *cases(at_rank(0, "Embedding"), {"input_dim": 50, "output_dim": 6, "mask_zero": True}),
    *cases(at_rank(2, "Activation"), *({"activation": name} for name in ("relu6", "linear", "hard_sigmoid", "gelu"))),
    *cases(at_rank(2, "ReLU"), {}, {"max_value": 6}, {"max_value": 1.5, "negative_slope": 0}, {"negative_slope": 0.1}),
    *cases(at_rank(2, "ReLU"), {"max_value": None, "negative_slope": 0.0, "threshold": 0.0}),
    *cases(at_rank(2, "LeakyReLU"), {"negative_slope": 0.2}),
    *cases(at_rank(2, "ELU"), {"alpha": 0.5}),
    *cases(at_rank(2, "PReLU"), {"shared_axes": [1, 2]}, {"shared_axes": [2]}, {"shared_axes": [1, 2, 3]}),
    *cases(at_rank(2, "Softmax"), {}, {"axis": 1}),
    *cases([*ranked("SpatialDropout#D"), *at_rank(2, "Dropout", "GaussianDropout")], {"rate": 0.1, "seed": 1}),
    *cases(ranked("Flatten", "Identity"), {}),
    *cases(at_rank(2, "Reshape"), {"target_shape": (99, 4)}, {"target_shape": (-1,)}, {"target_shape": (3, -1, 2)}),
    *cases(at_rank(2, "Permute"), {"dims": (3, 1, 2)}, {"dims": (2, 1, 3)}),
]
KERAS_RARE = [
    *cases(at_rank(2, "Dense"), {"units": 3}),
    *cases(at_rank(2, "PReLU"), {}),
    *cases(at_rank(2, "BatchNormalization"), {"axis": 1}),
    *cases(at_rank(2, "GroupNormalization"), {"groups": -1}, {"groups": 1, "axis": 1}),
    *cases(at_rank(2, "LayerNormalization"), {"rms_scaling": True}),
    *cases(at_rank(2, "Conv2D"), KERAS_CONV | {"data_format": "channels_first"}),
    *cases(at_rank(2, "ReLU"), {"threshold": 1.0}),
    *cases(ranked("Cropping#D"), {}),
]
KERAS_CHANNELS_FIRST = [
    *cases(at_rank(2, "BatchNormalization", "LayerNormalization"), {}, {"axis": 1}),
    *cases(at_rank(2, "GroupNormalization"), {"groups": 1}, {"groups": 1, "axis": 1}),
    *cases(at_rank(2, "Conv2D", "Conv2DTranspose"), KERAS_CONV | {"data_format": "channels_first"}),
    *cases(at_rank(2, "PReLU"), {"shared_axes": [2, 3]}),
]


def in_pytorch(name, shape, arguments):
    module = getattr(torch.nn, name)(**arguments).eval()
    output = module(torch.zeros(2, *shape))
    buffers = [buffer for key, buffer in module.named_buffers() if key != "num_batches_tracked"]
    return tuple(output.shape[1:]), sum(map(torch.numel, module.parameters())), sum(map(torch.numel, buffers))


def in_keras(name, shape, arguments):
    layer = getattr(keras.layers, name)(**arguments)
    return tuple(layer(keras.ops.zeros((2, *shape))).shape[1:]), layer.count_params()


def in_a_spec(name, shape, arguments, layout):
    """The output's shape in the file's order, the parameters and the buffers; None if the spec is refused."""
    graph = build(spec(list(shape), json.dumps({name: arguments}), top=f"layout: {layout}"))
    if not graph.complete:
        assert all(fault.line == 3 and fault.help for fault in graph.diagnostics)
        return None
    (output,), totals = graph.outputs.values(), Analysis(graph).totals
    return to_layout(output, layout), totals.params, totals.buffers


def pytorch_pair(name, rank, arguments):
    shape = (CHANNELS, *SIZES[rank])
    return in_a_spec(name, shape, arguments, "channels_first"), in_pytorch(name, shape, arguments)


def keras_pair(name, rank, arguments, layout="channels_last"):
    shape = to_layout((CHANNELS, *SIZES[rank]), layout)
    ours = in_a_spec(name, shape, arguments, layout)
    return ours and (ours[0], ours[1] + ours[2]), in_keras(name, shape, arguments)


def each(listed):
    return pytest.mark.parametrize("case", listed, ids=lambda case: f"{case[0]}-{case[1]}-{case[2]}")


@each(TORCH)
def test_everyday_pytorch_is_read(case):
    ours, theirs = pytorch_pair(*case)
    assert ours == theirs


@each(TORCH_RARE)
def test_rare_pytorch_is_read_or_refused(case):
    ours, theirs = pytorch_pair(*case)
    assert ours in (theirs, None)


@each(KERAS)
def test_everyday_keras_is_read(case):
    ours, theirs = keras_pair(*case)
    assert ours == theirs


@each(KERAS_RARE)
def test_rare_keras_is_read_or_refused(case):
    ours, theirs = keras_pair(*case)
    assert ours in (theirs, None)


@each(KERAS_CHANNELS_FIRST)
def test_keras_with_channels_first_needs_its_axis(case):
    ours, theirs = keras_pair(*case, layout="channels_first")
    name, _, arguments = case
    assert ours == (None if name.endswith("Normalization") and "axis" not in arguments else theirs)


@pytest.mark.parametrize(
    ("name", "first"),
    [
        *(("MaxPool2d", 3), ("AdaptiveAvgPool2d", (2, 3)), ("BatchNorm2d", 4), ("PReLU", 4), ("PReLU", 1)),
        *(("LayerNorm", (11, 9)), ("LayerNorm", 9), ("Upsample", 2), ("UpsamplingNearest2d", 2), ("Flatten", 1)),
        *(("Flatten", 2), ("ZeroPad2d", (1, 2, 3, 4)), ("PixelShuffle", 2), ("Softmax", 2), ("LocalResponseNorm", 2)),
    ],
)
def test_a_short_form_is_pytorchs_first_argument_or_refused(name, first):
    module = getattr(torch.nn, name)(first)
    ours = in_a_spec(f"nn.{name}", (4, 11, 9), first, "channels_first")
    theirs = tuple(module(torch.zeros(2, 4, 11, 9)).shape[1:]), sum(map(torch.numel, module.parameters()))
    assert ours is None or ours[:2] == theirs
