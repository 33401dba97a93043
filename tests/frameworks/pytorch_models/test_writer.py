"""Generated PyTorch code is run: it has the calculated shapes and parameters, and reads back with the same MACs."""

import ast
import re
from math import prod

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cnncalc import layers
from cnncalc.analysis.figures import Analysis
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from cnncalc.formats.pytorch.read.reader import read_module
from cnncalc.formats.pytorch.write.writer import STATEMENTS, write
from cnncalc.graph import Builder, SpecDetails
from cnncalc.verification.backend import ForwardPass, RandomWeights
from tests.networks import networks
from tests.support import BUNDLED, build
from tests.verification.backend.samples import LAYER_CLASSES, random_inputs, run_layer, samples


def bundled(name, **overrides):
    return open_source(name).build(Overrides(**overrides))


def instantiate(graph):
    source, namespace = write(graph), {}
    exec(source, namespace)
    return namespace[ast.parse(source).body[-1].name]().eval()


def assert_runs_and_reads_back(graph, batch=2):
    module, totals = instantiate(graph), Analysis(graph).totals
    with torch.no_grad():
        outputs = module(*(torch.rand(batch, *shape) for shape in graph.inputs.values()))
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    assert [tuple(output.shape) for output in outputs] == [(batch, *shape) for shape in graph.outputs.values()]
    assert sum(each.numel() for each in module.parameters()) == totals.params
    code = type(module).forward.__code__
    inputs = dict(zip(code.co_varnames[1 : code.co_argcount], graph.inputs.values(), strict=True))
    again = read_module(module).build(Overrides(inputs=inputs, batch=graph.batch))
    assert Analysis(again).totals[:3:2] == (totals.params, totals.macs)
    assert list(again.outputs.values()) == list(graph.outputs.values())
    return module


def refusal_of(graph):
    try:
        write(graph)
    except ModelError as error:
        (fault,) = error.diagnostics
        assert (fault.rule, fault.layer) == ("cannot-convert", graph.nodes[-1].name)
        return fault.message
    return None


def test_every_layer_has_a_step():
    assert set(STATEMENTS) == set(LAYER_CLASSES)


def load(module, arrays):
    """Give a module of one layer the arrays that the NumPy backend drew."""
    own = [(name, each) for name, each in (*module.named_parameters(), *module.named_buffers())]
    own = [(name, each) for name, each in own if "num_batches" not in name]
    left = dict(arrays)
    for name, tensor in own:
        key = name.rpartition(".")[2]
        if side := re.search(r"(ahead|back)\.(ih|hh)", name):  # of a convolutional LSTM
            key = f"{key}_{side[2]}_l0{'_reverse' * (side[1] == 'back')}"
        if key.startswith("bias_hh") and key not in left:
            continue
        tensor.data = torch.tensor(left.pop(key if key in left else next(iter(left))).copy()).reshape(tensor.shape)


RUNNABLE = [each for each in LAYER_CLASSES if each is not layers.Constant and not each.opaque]


@pytest.mark.parametrize("layer_class", RUNNABLE)
def test_a_layer_computes_what_the_numpy_backend_does(layer_class):
    converted = 0
    for graph in samples(layer_class, 40 + 20 * (layer_class is layers.Gru)):
        if refusal_of(graph):
            continue
        graph, converted = graph._replace(batch=2), converted + 1
        module, inputs = assert_runs_and_reads_back(graph), random_inputs(graph)
        expected, arrays = run_layer(graph, inputs)
        load(module, arrays)
        with torch.no_grad():
            actual = module(*(torch.tensor(each) for each in inputs.values()))
        message = f"{graph.nodes[0].layer} on {graph.inputs}"
        torch.testing.assert_close(
            actual, torch.tensor(expected.copy()), rtol=2e-3, atol=2e-3, equal_nan=True, msg=message
        )
    assert converted >= 20


class WeightsBySize(RandomWeights):
    """Arrays that both sides can make, without matching up their names."""

    def make(self, key, shape, _fill=None, order=None):
        values = np.random.default_rng(prod(shape)).standard_normal(shape, np.float32)
        if len(shape) > 1:
            return values * (2 / prod(shape[1:])) ** 0.5
        return key.endswith(("weight", "running_var")) + values / 100


def assert_computes_the_same(graph, module):
    weights = WeightsBySize(0)
    inputs = random_inputs(graph._replace(batch=2))
    forward = ForwardPass(graph._replace(batch=2), weights, inputs)
    list(forward)
    for name, tensor in (*module.named_parameters(), *module.named_buffers()):
        if tensor.is_floating_point():
            tensor.data = torch.tensor(weights.make(name, tensor.shape))
    (expected,) = forward.outputs.values()
    actual = module(*map(torch.tensor, inputs.values())).detach().numpy()
    # Judged against what the input changes, since biases make up most of a deep random network's output.
    assert abs(actual - expected).max() < 0.02 * abs(expected[0] - expected[1]).max()


@pytest.mark.parametrize("name", ["resnet18", "googlenet", "densenet121", "shufflenet_v2_x1_0", "mobilenet_v3_small"])
def test_blocks_are_wired_as_in_the_graph(name):
    graph = bundled(name, inputs={None: 64})
    assert_computes_the_same(graph, instantiate(graph))


@given(networks())
@settings(max_examples=150)
def test_random_networks(text):
    graph = build(text)
    if not any(isinstance(node.layer, layers.InstanceNorm) and max(node.shape[1:]) == 1 for node in graph.nodes):
        assert_runs_and_reads_back(graph)


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_spec(name):
    graph = bundled(name)
    assert_runs_and_reads_back(graph, batch=1)
    assert max(map(len, write(graph).splitlines())) <= 120


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("input: {channels: 2, length: 8}\nlayers: [upsample: {scale: 2, mode: cubic}]", "cubic interpolation in 1-D"),
        ("input: 8x8x3\nlayers: [pad: {amount: 1, axes: channels, mode: edge}]", "edge padding"),
        ("input: {channels: 2, length: 8}\nlayers: [gru: {units: 2, reset_after: false}]", "reset gate"),
        ("input: {channels: 2, length: 8}\nlayers: [lstm: {units: 2, nonlinearity: relu}]", "gated layer with relu"),
        ("input: 8x8x3\nlayers: [operator: scan]", "does not say what it computes"),
        ("input: 8x8x3\nlayers: [custom: {macs: 5}]", "custom1 is a layer that has figures"),
        ("input: 8x8x3\nlayers: [maxpool: 8, instancenorm]", "single position"),
    ],
)
def test_what_pytorch_lacks_is_refused(text, words):
    assert words in refusal_of(build(text))


SHARING = """
inputs: {left: 16x16x3, right: 16x16x3}
blocks:
  tower: [conv: {filters: 4, kernel: 3, activation: relu}, batchnorm, residual: [conv: {filters: 4, kernel: 1}]]
layers:
  - tower: {name: first, from: left}
  - tower: {name: second, from: right, share: first}
  - subtract: {from: [first, second]}
  - conv: {name: near, filters: 4, kernel: 3}
  - group: {name: inner, layers: [relu, conv: {filters: 4, kernel: 3, stride: 2, padding: same, share: near}]}
"""


def test_shared_weights_are_one_module_or_one_array():
    graph = build(SHARING)
    module = assert_runs_and_reads_back(graph)
    assert_computes_the_same(graph, module)
    assert "self.first(right)" in write(graph)
    assert module.inner[1][1].weight is module.near.weight


@pytest.mark.parametrize(
    ("kind", "frame"), [("lstm: {units: 3", ""), ("conv_lstm: {filters: 3, kernel: 1", ", width: 4")]
)
def test_one_layers_last_states_are_anothers_first(kind, frame):
    graph = build(f"""
input: {{channels: 2, {"height" if frame else "length"}: 5{frame}}}
layers:
  - {kind}, name: encoder, bidirectional: true, return_state: true}}
  - {kind}, bidirectional: true, from: [input, "encoder:hidden", "encoder:cell"]}}
""")
    assert_computes_the_same(graph, assert_runs_and_reads_back(graph))


def test_frozen_weights_need_no_gradient():
    graph = build("""
input: {channels: 2, length: 8}
layers: [conv: {filters: 4, kernel: 2, trainable: false}, gru: {units: 3, trainable: false}, dense: 5]
""")
    module = instantiate(graph)
    assert sum(each.numel() for each in module.parameters() if each.requires_grad) == 3 * 5 + 5
    assert Analysis(read_module(module).build(Overrides(inputs={None: (2, 8)}))).totals.trainable_params == 20


def test_constants_are_broadcast_over_the_batch():
    graph = build("""
input: 4x4x3
layers:
  - constant: {name: two, value: 2}
  - multiply: {name: doubled, from: [input, two]}
  - constant: {shape: 4x4x1, kind: param, value: 7}
  - concat: {from: [previous, doubled]}
""")
    output = assert_runs_and_reads_back(graph)(torch.ones(3, 3, 4, 4))
    assert output[2, :, 0, 0].tolist() == [7, 2, 2, 2]
    assert "x * 2.0" in write(graph)


def test_a_block_is_one_class_whatever_its_sizes():
    source = write(
        build("""
name: tiny
description: Two stages.
input: 8x8x3
blocks:
  unit:
    args: {width: required}
    layers: [conv: {filters: width, kernel: 1}, residual: [relu, conv: {filters: width, kernel: 3, padding: 1}]]
layers: [unit: 4, unit: 6]
""")
    )
    assert [line for line in source.splitlines() if line.startswith("class")] == [
        "class Unit(nn.Module):",
        "class Tiny(nn.Module):",
    ]
    assert "self.unit2 = Unit(4, 6)" in source
    assert "Two stages.\n\n    Takes x (N, 3, 8, 8) and returns (N, 6, 8, 8)." in source


def test_the_generated_module_trains():
    module = instantiate(build(SHARING)).train()
    module(torch.rand(2, 3, 16, 16), torch.rand(2, 3, 16, 16)).sum().backward()
    assert all(each.grad is not None for each in module.parameters())


words = st.sampled_from([*dir(torch.nn.Module()), "x", "out", "self", "nn", "F", "torch", "class", "0", "1", "{0}"])
names = st.lists(words | st.sampled_from(["a", "b"]) | st.text(max_size=4), min_size=1, max_size=3).map(".".join)


@given(st.lists(names, min_size=8, max_size=8, unique=True), st.text())
@settings(max_examples=200)
def test_any_names_give_working_code(names, description):
    title, first, second, *rest = names
    builder = Builder(title, "net")
    previous = builder.add_input(first, (2,))
    builder.add_input(second, (2,))
    for place, name in enumerate(sorted(rest)):
        sources = (previous, second) if place % 3 == 2 else (previous,)
        previous = builder.add(name, layers.Add() if len(sources) > 1 else layers.Dense(units=2), sources)
    assert_runs_and_reads_back(builder.finish([previous])._replace(spec=SpecDetails(description)))


def test_no_layer_takes_the_name_of_a_modules_own_attribute():
    builder = Builder("net", "net")
    previous = builder.add_input("input", (2,))
    for name in dir(torch.nn.Module()):
        previous = builder.add(name, layers.Dense(units=2), (previous,))
    assert_runs_and_reads_back(builder.finish([previous]))
