from math import prod

import pytest

from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import UsageError
from tests.formats.tflite.files import RELU, RELU6, SAME, VALID, Net
from tests.formats.tflite.single_operators import OPERATORS, single
from tests.formats.tflite.support import graph_of
from tests.support import run


def small(dtype="int8", weights=None, **more):
    net = Net((1, 12, 10, 3), dtype, weights, **more)
    x = net.conv(net.x, 8, 3, 2, activation=RELU, name="net/re_lu/Relu;net/stem/BiasAdd;net/stem/convolution1")
    x = net.depthwise(x, 3, padding=VALID, activation=RELU6, multiplier=2, name="net/block/depthwise")
    net.dense(net.reshape(x, 1, 192, name="net/flatten/Reshape"), 5, name="StatefulPartitionedCall:0")
    return net


PARAMS = (3 * 3 * 3 + 1) * 8 + (3 * 3 + 1) * 16 + (192 + 1) * 5
MACS = 6 * 5 * 8 * 27 + 4 * 3 * 16 * 9 + 192 * 5


@pytest.mark.parametrize("code", OPERATORS)
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_each_operator_gives_the_shape_that_the_file_records(code, dtype, tmp_path):
    net = single(code, dtype)
    graph = graph_of(net, tmp_path)
    assert not graph.diagnostics
    assert {prod(shape) for shape in graph.outputs.values()} == {prod(net.shape(x)) for x in net.operators[-1][2]}


@pytest.mark.parametrize(
    ("code", "params", "macs"),
    [
        ("CONV_2D", 5 * 37, 4 * 3 * 5 * 36),
        ("TRANSPOSE_CONV", 3 * 37, 8 * 6 * 4 * 27),
        ("BATCH_MATMUL", 0, 8 * 6 * 6 * 4),
        ("PRELU", 4, 0),
        ("SPACE_TO_BATCH_ND", 5 * 37, 8 * 6 * 5 * 36),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", 4 * 20 * (24 + 20 + 1), 8 * 4 * 20 * (24 + 20)),
        ("WHILE", 10 * (24 + 10 + 1), 8 * 10 * (24 + 10)),
        ("SVDF", 120 * (192 + 5) + 40, 120 * (192 + 5)),
    ],
)
def test_weights_and_work(code, params, macs, tmp_path):
    totals = Analysis(graph_of(single(code), tmp_path)).totals
    assert (totals.params, totals.macs) == (params, macs)
    assert run("verify", tmp_path / "net.tflite").exit_code == 0


def test_layers_are_named_after_the_models_own(tmp_path):
    graph = graph_of(small(name="serving_default_image:0"), tmp_path)
    assert list(graph.needs) == ["image", "stem", "stem.relu", "block", "block.relu6", "flatten", "fully_connected"]


def test_names_from_pytorch_keep_their_paths(tmp_path):
    net, scope = Net((1, 4, 4, 2)), "models.Net/torch.nn.modules.container.Sequential_features/torch.nn.modules.conv."
    net.conv(net.conv(net.x, 2, name=f"{scope}Conv2d_0;"), 2, name=f"{scope}Conv2d_1;")
    assert [node.name for node in graph_of(net, tmp_path).nodes] == ["features.0", "features.1"]


@pytest.mark.parametrize(
    ("dtype", "weights", "weight_bytes", "activation"),
    [
        ("float32", "float32", 4 * PARAMS, 4),
        ("float32", "float16", 2 * PARAMS, 4),
        # 29 biases of 4 bytes. A scale and a zero point take 12: for 25 filters, as many biases, and 5 activations.
        ("int8", "int8", PARAMS + 3 * 29 + 12 * 55, 1),
        ("float32", "int8", PARAMS + 3 * 29 + 12 * 25, 4),
    ],
)
def test_each_array_and_value_has_its_own_width(dtype, weights, weight_bytes, activation, tmp_path):
    analysis = Analysis(graph_of(small(dtype, weights), tmp_path))
    assert (analysis.totals.params, analysis.totals.macs) == (PARAMS, MACS)
    assert analysis.totals.weight_bytes == weight_bytes
    assert analysis.by_name["stem"].activation_bytes == 6 * 5 * 8 * activation


def test_a_shared_filter_counts_once_but_an_equal_bias_for_each_layer(tmp_path):
    net = Net((1, 4, 4, 2), "float32")
    weight, bias = net.weighted(net.x, (2, 1, 1, 2), 2)
    x = net.x
    for each in (weight, weight, net.constant((2, 1, 1, 2))):
        x = net.op("CONV_2D", [x, each, bias], options=(SAME, 1, 1))
    assert [cost.params for cost in Analysis(graph_of(net, tmp_path)).costs] == [6, 0, 6]


def test_layers_that_share_a_weight_keep_their_own_biases(tmp_path):
    net = Net((1, 4), "float32")
    weight, x = net.constant((4, 4)), net.x
    for value in (1, 2):
        x = net.op("FULLY_CONNECTED", [x, weight, net.constant((4,), values=[value] * 4)])
    assert [cost.params for cost in Analysis(graph_of(net, tmp_path)).costs] == [16 + 4, 4]


def test_the_copy_of_a_bias_for_a_second_call_is_a_buffer(tmp_path):
    net = Net((1, 4), "int8")
    weight, x = net.constant((4, 4)), net.x
    for scale in (0.5, 0.25):
        x = net.op("FULLY_CONNECTED", [x, weight, net.constant((4,), "int32", scales=[scale])])
    totals = Analysis(graph_of(net, tmp_path)).totals
    assert (totals.params, totals.weight_bytes) == (16 + 4, 16 + 2 * 4 * 4 + len(net.tensors) * (4 + 8))


def test_the_scales_of_unsigned_inputs_and_outputs_count(tmp_path):
    net = Net((1, 4), "uint8")
    net.dtype = net.weights = "int8"
    net.op("QUANTIZE", [net.dense(net.op("QUANTIZE", [net.x]), 2)], dtype="uint8")
    assert Analysis(graph_of(net, tmp_path)).totals.buffers == 2 * len(net.tensors)


def test_a_long_table_of_integers_is_a_buffer(tmp_path):
    net = Net((1, 5), "int32")
    net.op("GATHER", [net.constant((100,), "int32"), net.x], (1, 5))
    totals = Analysis(graph_of(net, tmp_path)).totals
    assert (totals.params, totals.buffers, totals.weight_bytes) == (0, 100, 400)


def test_the_weights_of_another_signature_are_unused_but_not_those_of_a_loop(tmp_path):
    net, other = Net((5, 1, 3), "float32"), Net((1, 4), "float32")
    net.looped(net.x, 2)
    other.dense(other.x, 3)
    net.parts.append(other)
    totals = Analysis(graph_of(net, tmp_path)).totals
    assert (totals.params, totals.unused_params) == (2 * 3 + 2 * 2 + 2, 3 * 4 + 3)


def test_shape_arithmetic_is_folded_and_follows_the_input(tmp_path):
    net = Net((1, 6, 4, 2), open_batch=True)
    sizes = net.op("SHAPE", [net.x], (4,), dtype="int32")
    batch = net.op("STRIDED_SLICE", [sizes, net.ints(0), net.ints(1), net.ints(1)], (), (0, 0, 0, 0, 1), "int32")
    target = net.op("PACK", [batch, net.ints(24, shape=()), net.ints(2, shape=())], (3,), (3, 0), "int32")
    net.op("RESHAPE", [net.x, target], (1, 24, 2))
    assert [node.shape for node in graph_of(net, tmp_path).nodes] == [(2, 24)]
    assert [node.shape for node in graph_of(net, tmp_path, inputs={None: "10"}).nodes] == [(2, 100)]


def test_a_flattened_size_is_frozen(tmp_path):
    (error,) = graph_of(small(), tmp_path, inputs={None: "24"}).diagnostics
    assert (error.rule, error.layer) == ("fixed-size", "fully_connected")


def test_an_open_size_has_to_be_given(tmp_path):
    net = Net((1, 1, 1, 3), open_axes=(0, 1, 2))
    net.conv(net.x, 4, stride=2)
    with pytest.raises(UsageError, match="left open"):
        graph_of(net, tmp_path)
    graph = graph_of(net, tmp_path, inputs={None: "32"})
    assert (list(graph.outputs.values()), graph.diagnostics) == ([(4, 16, 16)], [])


def test_figures_are_for_one_sample_of_a_larger_batch(tmp_path):
    net = Net((4, 6, 6, 2))
    net.dense(net.conv(net.x, 3), 5)
    assert Analysis(graph_of(net, tmp_path)).totals.macs == 36 * 3 * 18 + 108 * 5


def test_a_streaming_models_variables_are_no_parameters(tmp_path):
    net = Net((1, 3, 1, 40))
    y = net.conv(net.remembered(net.x, 2), 8, (3, 1), padding=VALID)
    totals = Analysis(graph_of(net, tmp_path, y)).totals
    assert (totals.params, totals.macs) == (8 * 121, 3 * 8 * 120)


def test_a_custom_operator_is_an_unknown_one(tmp_path):
    net = Net((1, 4, 4, 2))
    net.conv(net.op("CONV_2D_but_mine", [net.conv(net.x, 2, name="first")]), 2)
    (error,) = graph_of(net, tmp_path).diagnostics
    assert error.rule == "unsupported-op" and "the custom operator CONV_2D_but_mine" in error.message
    assert graph_of(net, tmp_path, until="first").complete


def test_a_type_without_a_known_width_is_named(tmp_path):
    net = Net((1, 4), "string")
    net.reshape(net.x, 1, 2, 2)
    assert "type string" in graph_of(net, tmp_path).diagnostics[0].message


def test_a_shape_that_the_file_gets_wrong_is_reported(tmp_path):
    net = Net((1, 4, 4, 2))
    net.tensors[net.conv(net.x, 2)]["shape"] = (1, 5, 4, 2)
    assert [(each.rule, each.severity) for each in graph_of(net, tmp_path).diagnostics] == [
        ("shape-mismatch", "warning")
    ]


@pytest.mark.parametrize(
    "command", [["lint"], ["explain"], ["draw"], ["sizes"], ["convert", "--to", "yaml"], ["memory"]]
)
def test_other_commands_read_the_file(command, tmp_path):
    assert run(*command, small().save(tmp_path / "net.tflite")).exit_code == 0


def test_slices_of_a_tensor_with_four_spatial_axes_convert(tmp_path):
    net = Net((1, 4, 6, 6, 1))
    x = net.op("EXPAND_DIMS", [net.x, net.ints(2, shape=())], (1, 4, 1, 6, 6, 1))
    bounds = net.ints(0, 1), net.ints(1, 4), net.ints(1, 1)
    net.op("ADD", [net.op("STRIDED_SLICE", [x, *bounds], (1, 3, 1, 6, 6, 1)) for _ in range(2)])
    assert run("convert", net.save(tmp_path / "net.tflite"), "--to", "pytorch").exit_code == 0
