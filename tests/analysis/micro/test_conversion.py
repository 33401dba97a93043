"""The operators that are expected are those that TensorFlow's converter gave for such layers in Keras 3."""

import pytest

from cnncalc.analysis.memory.micro.conversion import converted
from cnncalc.analysis.memory.micro.conversion.table import CONVERSIONS
from cnncalc.layers import layer_types
from tests.formats.keras import configs
from tests.formats.keras.configs import called, layer, tensor
from tests.support import build, spec

CONV = "conv: {filters: 8, kernel: 3, padding: same}"
VALID = "conv: {filters: 8, kernel: 3}"
IMAGE, SEQUENCE = "20x16x3", "{length: 40, channels: 5}"


def codes(graph):
    result = converted(graph)
    assert result.complete and (result.dtype, result.batch) == ("int8", 1)
    return " ".join(each.code for each in result.native.operators)


def test_every_type_of_layer_has_a_row():
    assert CONVERSIONS.keys() == layer_types().keys()


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([CONV, "batchnorm", "dropout", "relu6"], "CONV_2D"),
        ([CONV, "relu", "batchnorm", "relu", VALID], "CONV_2D MUL ADD CONV_2D"),
        ([CONV, "maxpool: 2", "relu", "batchnorm"], "CONV_2D MAX_POOL_2D MUL ADD"),
        ([CONV, "flatten", "relu", "batchnorm", "dense: 4"], "CONV_2D RESHAPE FULLY_CONNECTED"),
        ([CONV, "global_maxpool", "relu"], "CONV_2D REDUCE_MAX RELU"),
        (["global_avgpool", "reshape: 1x1x3", CONV], "MEAN CONV_2D"),
        ([CONV, "silu", "tanh", "hardswish"], "CONV_2D LOGISTIC MUL TANH HARD_SWISH"),
        ([CONV, "hardsigmoid", CONV], "CONV_2D CONV_2D"),
        ([CONV, "elu"], "CONV_2D DEQUANTIZE ELU QUANTIZE"),
        ([CONV, "clip: {min: 0, max: 4}"], "CONV_2D MINIMUM RELU"),
        (["pad: 1", VALID], "CONV_2D"),
        (["pad: 1", CONV], "PAD CONV_2D"),
        (["pad: 1", "maxpool: {kernel: 3, stride: 1}"], "PAD MAX_POOL_2D"),
        (["conv: {filters: 8, kernel: 3, padding: 1}"], "CONV_2D"),
        (["conv: {filters: 8, kernel: 3, padding: 1, stride: 2}"], "PAD CONV_2D"),
        (["pad: {amount: 1, mode: reflect}", "crop: 2"], "MIRROR_PAD STRIDED_SLICE"),
        (["separable_conv: {filters: 4, kernel: 3}", "batchnorm"], "DEPTHWISE_CONV_2D CONV_2D"),
        (["conv_transpose: {filters: 4, kernel: 2, stride: 2}", "relu"], "TRANSPOSE_CONV"),
        (["conv_transpose: {filters: 4, kernel: 2, stride: 2, bias: false}", "relu"], "TRANSPOSE_CONV RELU"),
        (["upsample: 2", "upsample: {scale: 2, mode: linear}"], "RESIZE_NEAREST_NEIGHBOR RESIZE_BILINEAR"),
        ([CONV, "softmax", "log_softmax: {axis: height}"], "CONV_2D SOFTMAX TRANSPOSE LOG_SOFTMAX TRANSPOSE"),
        ([CONV, "channel_shuffle: 2"], "CONV_2D RESHAPE TRANSPOSE RESHAPE"),
    ],
)
def test_layers_fold_and_fuse(items, expected):
    assert codes(build(spec(IMAGE, *items))) == expected


def test_nothing_folds_into_a_layer_that_another_reads_too():
    items = "conv: {filters: 8, kernel: 1, name: fork}", "batchnorm", "relu", "add: {from: [previous, fork]}", "relu"
    assert codes(build(spec(IMAGE, *items))) == "CONV_2D MUL ADD ADD"


def test_what_is_joined_gets_one_scale():
    items = "tanh: {name: bounded}", CONV, "concat: {from: [previous, bounded]}", "relu"
    assert codes(build(spec(IMAGE, *items))) == "TANH QUANTIZE CONV_2D CONCATENATION RELU"


@pytest.mark.parametrize(
    ("batch", "expected"),
    [
        (1, "RESHAPE CONV_2D MAX_POOL_2D RESHAPE"),
        (None, "EXPAND_DIMS CONV_2D RESHAPE EXPAND_DIMS MAX_POOL_2D RESHAPE SHAPE STRIDED_SLICE PACK RESHAPE"),
    ],
)
def test_a_fixed_batch_cancels_the_reshapes_around_sequences(batch, expected):
    conv = layer("Conv1D", "conv", filters=8, kernel_size=3, activation="relu")
    config = configs.sequential((40, 5), conv, layer("MaxPooling1D", "pool", pool_size=2), layer("Flatten", "flat"))
    config["config"]["layers"][0]["config"]["batch_shape"][0] = batch
    assert codes(configs.build(config)) == expected


def test_keras_with_its_channels_first_is_transposed_at_both_ends():
    convs = [configs.conv(name, data_format="channels_first") for name in ("first", "second")]
    assert codes(configs.build(configs.sequential((3, 16, 16), *convs))) == "TRANSPOSE CONV_2D CONV_2D TRANSPOSE"


def test_a_model_that_states_no_batch_keeps_those_reshapes():
    assert codes(build(spec(SEQUENCE, CONV, CONV))) == "EXPAND_DIMS CONV_2D RESHAPE EXPAND_DIMS CONV_2D RESHAPE"


@pytest.mark.parametrize(
    ("model", "expected"),
    [("functional", "conv2d conv2d_10 conv2d_2 pool"), ("net", "pool conv2d_10 conv2d_2 conv2d")],
)
def test_branches_run_in_the_converters_order(model, expected):
    branches = [configs.conv(name, kernel_size=1) for name in ("conv2d_2", "conv2d", "conv2d_10")]
    branches.append(layer("MaxPooling2D", "pool", pool_size=1))
    join = called(layer("Concatenate", "join"), [[tensor(each["config"]["name"]) for each in branches]])
    layers = [configs.start((8, 8, 3)), *(called(each, [tensor("image")]) for each in branches), join]
    program = converted(configs.build(configs.functional(layers, name=model))).native
    assert " ".join(each.layer for each in program.operators) == f"{expected} join"


def test_a_shared_weight_is_stored_once():
    def flash(last):
        return converted(build(spec("8x8x64", "conv: {filters: 64, kernel: 1, name: first}", last))).native.file_bytes

    shared = flash("conv: {filters: 64, kernel: 1, share: first}")
    assert flash("conv: {filters: 64, kernel: 1}") - shared == pytest.approx(64 * 64 + 64 * 12, abs=200)


@pytest.mark.parametrize("reads", ["rnn", "rnn:hidden"])
def test_an_lstm_is_one_operator_with_a_state(reads):
    lstm = "lstm: {units: 8, return_state: true, name: rnn}"
    items = *["permute: [length, channels]"] * 2, lstm, f"dense: {{units: 2, from: '{reads}'}}"
    graph = build(spec(SEQUENCE, *items, top="layout: channels_first"))
    assert codes(graph) == "UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE FULLY_CONNECTED"
    assert [each.bytes for each in converted(graph).native.tensors if each.is_state] == [8, 16]


def test_keras_2_turns_a_sequence_between_a_convolution_and_a_pool():
    layers = layer("Conv1D", "conv", filters=8, kernel_size=3), layer("MaxPooling1D", "pool", pool_size=2)
    config = configs.sequential((40, 5), *layers)
    config["config"]["layers"][0]["config"] = {"name": "input", "batch_input_shape": [1, 40, 5]}
    assert codes(configs.build(config)) == "RESHAPE CONV_2D RESHAPE MAX_POOL_2D RESHAPE"


def test_a_hard_swish_that_is_spelled_out_is_one_operator():
    items = "conv: {filters: 8, kernel: 1, name: x}", "hardsigmoid", "multiply: {from: [x, previous]}"
    assert codes(build(spec(IMAGE, *items))) == "CONV_2D HARD_SWISH"
