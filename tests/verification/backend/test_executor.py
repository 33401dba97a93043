import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings

from cnncalc import layers
from cnncalc.graph import Array, Builder
from cnncalc.verification import verify_graph
from cnncalc.verification.backend import ForwardPass, RandomWeights
from tests.networks import networks
from tests.support import build


def outputs_of(graph, seed=0, **inputs):
    forward = ForwardPass(graph, RandomWeights(seed), inputs or None)
    list(forward)
    return forward.outputs


def everything_kept(graph):
    """With every layer an output, none can be overwritten."""
    return graph._replace(output_names=[node.name for node in graph.nodes])


@settings(max_examples=60)
@given(networks())
def test_working_in_place_changes_no_value(text):
    graph = build(text, batch=2)
    ((name, result),) = outputs_of(graph).items()
    np.testing.assert_array_equal(result, outputs_of(everything_kept(graph))[name])


@pytest.mark.parametrize("view", ["identity", "dropout", "flatten", "reshape: [-1]", "permute: [channels]"])
def test_a_view_does_not_overwrite_what_it_shares_memory_with(view):
    graph = build(f"input: 4\nlayers:\n- math: {{op: neg, name: a}}\n- {view}\n- relu\n- add: {{from: [previous, a]}}")
    (result,) = outputs_of(graph, input=np.array([[1, -2, 3, -4]], np.float32)).values()
    assert result.tolist() == [[-1, 4, -3, 8]]


def test_an_input_that_is_read_twice_is_not_overwritten():
    graph = build("input: 2\nlayers: [{relu: {name: a}}, {add: {from: [a, a, a]}}]")
    assert outputs_of(graph, input=np.array([[1, 2]], np.float32))["add1"].tolist() == [[3, 6]]


def test_weights_follow_the_seed_and_not_the_rest_of_the_network():
    one = build("input: 8\nlayers: [{dense: {units: 3, name: a}}]")
    two = build("input: 8\nlayers: [{dense: 5}, {dense: {units: 3, name: a, from: input}}]")
    assert outputs_of(one)["a"].tolist() == outputs_of(two)["a"].tolist() != outputs_of(one, seed=1)["a"].tolist()


def test_shared_weights_are_the_same_values_counted_once():
    graph = build(
        "input: 8\noutputs: [a, b, c]\nlayers:\n- dense: {units: 3, name: a}\n"
        "- dense: {units: 3, name: b, from: input, share: a}\n- dense: {units: 3, name: c, from: input}"
    )
    a, b, c = (each.tolist() for each in outputs_of(graph).values())
    assert a == b != c
    assert [layer.measured.params for layer in verify_graph(graph).layers] == [27, 0, 27]


def test_tied_arrays_count_once_even_in_another_shape():
    builder = Builder("net", "net")
    builder.add(
        "down", layers.Dense(units=3), (builder.add_input("x", (8,)),), stored={"weight": Array("w", (), "float32")}
    )
    builder.add("up", layers.Dense(units=8), ("down",), stored={"weight": Array("w", (), "float32")})
    builder.add("again", layers.Dense(units=3), ("up",), share="down")
    builder.add("table", layers.Constant(shape=(24,), kind="param"), (), stored={"value": Array("w", (), "float32")})
    result = verify_graph(builder.finish(["again"]))
    assert result.ok
    assert [layer.measured.params for layer in result.layers] == [24 + 3, 8, 0, 0]


def test_tensors_and_weights_are_freed_after_their_last_use():
    graph = build(
        "input: {channels: 512, length: 512}\nlayers:\n"
        + "".join(f"- conv: {{filters: 512, kernel: 1, name: c{index}}}\n" for index in range(12))
        + "".join(f"- crop: {{like: c{index}}}\n" for index in range(12))
    )
    weights = RandomWeights(0)
    tracemalloc.start()
    list(ForwardPass(graph, weights))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3.5 * 2**20  # an input, an output and one layer's weights, of 1 MiB each


CONV = "{conv: {filters: 32, kernel: 3, padding: 1, bias: false}}"


@pytest.mark.parametrize(
    "block",
    [
        f"group: {{layers: [{CONV}, relu]",
        f"group: {{layers: [{CONV}, batchnorm, silu]",
        f"group: {{layers: [{CONV}, relu, {{maxpool: {{kernel: 3, stride: 1, padding: 1}}}}]",
        f"group: {{layers: [{{residual: {{layers: [{CONV}, batchnorm, relu, {CONV}, batchnorm]}}}}, relu]",
        f"residual: {{layers: [batchnorm, relu, {CONV}]",
    ],
)
def test_a_deep_network_neither_overflows_nor_dies_out(block):
    graph = build(f"input: {{channels: 32, length: 24}}\nlayers:\n- {block}, repeat: 200}}")
    (result,) = outputs_of(graph).values()
    assert 1e-12 < np.abs(result).max() < 1e12


@pytest.mark.filterwarnings("error")
def test_values_that_are_no_numbers_are_no_mismatch():
    graph = build(
        "input: 50\nlayers:\n- math: log\n- divide: {from: [input, previous]}\n"
        "- embedding: {vocabulary: 7, size: 3}\n- layernorm\n- softmax"
    )
    assert verify_graph(graph).ok
