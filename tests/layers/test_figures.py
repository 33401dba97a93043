"""One worked example for each layer. The arithmetic is written out from the definitions in docs/figures.md."""

import pytest

from cnncalc import explain, loads
from cnncalc.layers import Conv, layer_types
from cnncalc.verification import verify_graph
from tests.support import build, figures, spec

PAIR = "{from: [input, input]}"
# input (channels first), item, output, params, buffers, MACs, FLOPs beyond 2 × MACs
CASES = [
    ("3x227x227", "conv: {filters: 96, kernel: 11, stride: 4}", (96, 55, 55), 34944, 0, 105415200, 96 * 55 * 55),
    ("4x10", "conv: {filters: 6, kernel: 3, dilation: 2, groups: 2, padding: causal}", (6, 10), 42, 0, 360, 60),
    ("2x5x6x7", "conv: {filters: 1, kernel: 3, stride: 2, padding: same, bias: false}", (1, 3, 3, 4), 54, 0, 1944, 0),
    ("3x5x5", "depthwise_conv: {kernel: 3, multiplier: 2}", (6, 3, 3), 60, 0, 486, 54),
    ("3x5x5", "separable_conv: {filters: 4, kernel: 3, multiplier: 2}", (4, 3, 3), 54 + 24 + 4, 0, 486 + 216, 36),
    ("3x2x2", "conv_transpose: {filters: 1, kernel: 2, stride: 2}", (1, 4, 4), 13, 0, 48, 16),
    ("1x5", "conv_transpose: {filters: 1, kernel: 3, stride: 2, padding: 1, output_padding: 1}", (1, 10), 4, 0, 15, 10),
    ("1x5", "conv_transpose: {filters: 1, kernel: 2, stride: 3, padding: same}", (1, 15), 3, 0, 10, 15),
    ("1x5", "locally_connected: {filters: 1, kernel: 3, stride: 2}", (1, 2), 8, 0, 6, 2),
    ("7", "dense: 3", (3,), 24, 0, 21, 3),
    ("2x4x7", "dense: {units: 3, axis: width, bias: false}", (2, 4, 3), 21, 0, 168, 0),
    ("9", "embedding: {vocabulary: 50, size: 4}", (4, 9), 200, 0, 0, 0),
    ("2x7x7", "maxpool: {kernel: 2, ceil_mode: true}", (2, 4, 4), 0, 0, 0, 32 * 3),
    ("1x2", "maxpool: {kernel: 3, stride: 2, ceil_mode: true}", (1, 1), 0, 0, 0, 2),
    ("2x7x7", "avgpool: {kernel: 3, stride: 2, padding: 1}", (2, 4, 4), 0, 0, 0, 32 * 9),
    ("2x3x5", "global_avgpool", (2,), 0, 0, 0, 30),
    ("2x3x5", "global_maxpool: {keepdims: true}", (2, 1, 1), 0, 0, 0, 28),
    ("1x5", "adaptive_avgpool: 3", (1, 3), 0, 0, 0, 2 + 3 + 2),
    ("1x2", "adaptive_maxpool: 3", (1, 3), 0, 0, 0, 0 + 1 + 0),
    ("4x3x3", "batchnorm", (4, 3, 3), 8, 8, 0, 72),
    ("4x3x3", "batchnorm: {affine: false}", (4, 3, 3), 0, 8, 0, 72),
    ("4x3x3", "layernorm: {axes: [height, width], center: false}", (4, 3, 3), 9, 0, 0, 36 * 6),
    ("4x3x3", "instancenorm", (4, 3, 3), 0, 0, 0, 36 * 5),
    ("4x3x3", "groupnorm: 2", (4, 3, 3), 8, 0, 0, 36 * 7),
    ("4x3x3", "lrn: 3", (4, 3, 3), 0, 0, 0, 36 * 7),
    *[("5", name, (5,), 0, 0, 0, 5) for name in ("relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "mish")],
    *[("5", name, (5,), 0, 0, 0, 5) for name in ("softplus", "sigmoid", "hardsigmoid", "hardswish", "tanh")],
    *[("5", item, (5,), 0, 0, 0, 5) for item in ("math: exp", "clip: {max: 1}")],
    *[("5", name, (5,), 0, 0, 0, 15) for name in ("softmax", "log_softmax")],
    *[("5", name, (5,), 0, 0, 0, 0) for name in ("dropout", "identity")],
    ("4x3x3", "prelu: {per_channel: false}", (4, 3, 3), 1, 0, 0, 36),
    ("4x3x3", "scale", (4, 3, 3), 4, 0, 0, 36),
    ("4x3x3", "flatten", (36,), 0, 0, 0, 0),
    ("4x3x3", "reshape: [2, -1]", (2, 18), 0, 0, 0, 0),
    ("4x3x5", "permute: [width, channels, height]", (5, 4, 3), 0, 0, 0, 0),
    ("4x9", "slice: {start: 1, stop: -1, step: 3, axis: length}", (4, 3), 0, 0, 0, 0),
    ("1x4x4", "pad: {amount: [[1, 0], [2, 3]], mode: reflect}", (1, 5, 9), 0, 0, 0, 0),
    ("1x5x5", "crop: 2", (1, 1, 1), 0, 0, 0, 0),
    ("1x5x5", "upsample: 1.5", (1, 7, 7), 0, 0, 0, 0),
    ("1x5x5", "upsample: {size: [2, 3], mode: linear}", (1, 2, 3), 0, 0, 0, 6 * 7),
    ("8x3x3", "pixel_shuffle: 2", (2, 6, 6), 0, 0, 0, 0),
    ("1x4x6", "pixel_unshuffle: 2", (4, 2, 3), 0, 0, 0, 0),
    ("6x2x2", "channel_shuffle: 3", (6, 2, 2), 0, 0, 0, 0),
    ("5", "add: [input, input, input]", (5,), 0, 0, 0, 10),
    *[
        ("5", f"{name}: {PAIR}", (5,), 0, 0, 0, 5)
        for name in ("subtract", "multiply", "divide", "power", "maximum", "minimum")
    ],
    ("2x3x3", f"concat: {PAIR}", (4, 3, 3), 0, 0, 0, 0),
    ("2x3x3", f"matmul: {PAIR}", (2, 3, 3), 0, 0, 54, 0),
    ("2x3x5", "reduce: {op: mean, axes: [height, width]}", (2,), 0, 0, 0, 30),
    ("2x3x5", "reduce: {op: l2, axes: channels, keepdims: true}", (1, 3, 5), 0, 0, 0, 60),
    ("2x3x5", "reduce: {op: max, axes: width}", (2, 3), 0, 0, 0, 24),
    # Parameters are those of PyTorch's modules, and of Keras's for one bias and for `conv_lstm`.
    ("3x5", "rnn: 4", (4,), 36, 0, 5 * 28, 5 * 4 * 3),
    ("3x5", "gru: {units: 4, num_layers: 2, return_sequences: true}", (4, 5), 228, 0, 5 * 180, 5 * 8 * 14),
    ("3x5", "lstm: {units: 4, bidirectional: true}", (8,), 288, 0, 5 * 224, 5 * 8 * 17),
    ("3x5", "lstm: {units: 4, recurrent_bias: false}", (4,), 128, 0, 5 * 112, 5 * 4 * 13),
    ("3x5", "lstm: {units: 4, projection: 2}", (2,), 120, 0, 5 * 88, 5 * 4 * 17),
    ("3x5x8x8", "conv_lstm: {filters: 2, kernel: 3}", (2, 6, 6), 368, 0, 5 * 36 * 360, 5 * 72 * 13),
    ("2x3", "binary: {op: less, from: [input, input]}", (2, 3), 0, 0, 0, 6),
    ("2x3", "where: [input, input, input]", (2, 3), 0, 0, 0, 6),
    ("2x9", "operator: {op: sort, length: 9, output: 2x3}", (2, 3), 0, 0, 0, 18 * 4),
    ("2x9", "operator: gather", (2, 9), 0, 0, 0, 0),
    ("2x9", "custom: {output: 7, params: 1.5K, buffers: 2, macs: 3G}", (7,), 1500, 2, 3 * 10**9, 0),
    ("5", "constant: {shape: [2, 3], kind: param}", (2, 3), 6, 0, 0, 0),
]


def channels_first(shape, *items):
    return spec(shape, *items, top="layout: channels_first")


@pytest.mark.parametrize(("shape", "item", "output", "params", "buffers", "macs", "other_flops"), CASES)
def test_figures(shape, item, output, params, buffers, macs, other_flops):
    (layer,) = figures(channels_first(shape, item)).layers
    assert (layer.shape, layer.params, layer.buffers, layer.macs) == (output, params, buffers, macs)
    assert layer.flops == 2 * macs + other_flops


def test_every_layer_has_a_case():
    assert {item.partition(":")[0] for _, item, *_ in CASES} == set(layer_types())


@pytest.mark.parametrize(
    ("shape", "items", "rule", "message"),
    [
        ("1x2x2", ["conv: {K: 1, F: 3}"], "kernel-too-large", "a 3×3 kernel does not fit the 2×2 input of conv1"),
        ("1x4", ["maxpool: {kernel: 3, dilation: 2}"], "kernel-too-large", "5 when dilated"),
        ("1x9", ["maxpool: {kernel: 3, padding: 2}"], "invalid-padding", "more than half its kernel"),
        ("6x9", ["conv: {K: 8, F: 1, groups: 4}"], "not-divisible", "6 input channels into 4 groups"),
        ("6x9", ["conv: {K: 8, F: 1, in_channels: 5}"], "wrong-input-size", "gets 6 from input"),
        ("6", ["conv: {K: 8, F: 1}"], "wrong-rank", "a flat vector"),
        ("1x9", ["conv_transpose: {K: 1, F: 3, S: 2, output_padding: 2}"], "invalid-padding", "not smaller"),
        ("1x1", ["conv_transpose: {K: 1, F: 3, P: 2}"], "empty-output", "trims away all"),
        ("2x3x3", ["global_avgpool: true", "add: [input, previous]"], "shape-mismatch", "2×3×3 (input) with 2×1×1"),
        ("2x4x4", ["maxpool: 2", "concat: [input, previous]"], "shape-mismatch", "2×4×4 (input) with 2×2×2"),
        ("2x4x4", ["add"], "wrong-input-count", "needs 2 inputs"),
        ("2x4x4", ["reshape: [5, -1]"], "shape-mismatch", "32 values"),
        ("1x3x3", ["pad: {amount: 3, mode: reflect}"], "invalid-padding", "from an axis of 3"),
        ("1x3x3", ["upsample: {scale: 2, size: 5}"], "conflicting-arguments", "both `scale` and `size`"),
        ("1x3x3", ["slice: {start: 2}"], "empty-output", "takes nothing"),
        ("1x3x3", ["pixel_unshuffle: 2"], "not-divisible", "3×3"),
    ],
)
def test_a_layer_that_does_not_fit(shape, items, rule, message):
    (fault,) = build(channels_first(shape, *items)).diagnostics
    assert fault.rule == rule
    assert message in fault.message


@pytest.mark.parametrize("gate", ["global_avgpool", "global_avgpool: true", "conv: {K: 1, F: 1}"])
def test_multiply_broadcasts_a_gate(gate):
    assert figures(channels_first("2x3x5", gate, "multiply: [previous, input]")).layers[-1].shape == (2, 3, 5)


def test_layers_are_immutable_values():
    layer = Conv(filters=8, kernel=(3,))
    assert layer.replace(filters=4).replace(filters=8) == layer != layer.replace(bias=False)
    with pytest.raises(AttributeError):
        layer.filters = 4


@pytest.mark.parametrize(("size", "scale", "output"), [(90, 0.7, 62), (100, 0.7, 70), (100, 0.29, 28), (9, "1/3", 3)])
def test_a_fractional_upsample_has_pytorchs_size(size, scale, output):
    text = channels_first(f"2x{size}", f"upsample: {scale}")
    assert figures(text).layers[0].shape == (2, output)
    assert verify_graph(build(text)).ok
    assert f"= {output}\n" in explain(loads(text), "upsample1").text()
