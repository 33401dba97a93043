"""Generated Keras code is run: it has the calculated shapes, parameters and values, and reads back the same."""

import keras
import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings

from cnncalc import layers
from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.keras.read.reader import read_json
from cnncalc.formats.keras.write.writer import write
from cnncalc.formats.loading import open_source
from cnncalc.graph import Builder
from tests.networks import networks
from tests.support import BUNDLED, build, spec
from tests.verification.backend.samples import LAYER_CLASSES, random_inputs, run_layer, samples

pytestmark = pytest.mark.filterwarnings("ignore")

NOT_EXPRESSIBLE = {"connect_local": "locally_connected1 is a locally connected layer, which Keras can't express"}


def bundled(name):
    return open_source(name).build(Overrides())


def instantiate(graph):
    namespace = {"__name__": "generated"}
    exec(write(graph), namespace)
    return namespace["build_model"]()


def predict(model, arrays):
    """Channels first, in and out."""
    inputs = [np.moveaxis(array, 1, -1) for array in arrays]
    with torch.no_grad():
        outputs = keras.tree.flatten(model(inputs if len(inputs) > 1 else inputs[0]))
    return [np.moveaxis(output.numpy(), -1, 1) for output in outputs]


def with_keras_biases(graph):
    """Keras has a second bias in a GRU that resets after the product, and nowhere else."""
    builder = Builder(graph.name, graph.path)
    for name, shape in graph.inputs.items():
        builder.add_input(name, shape)
    for node in graph.nodes:
        if node.layer.family == "recurrent":
            two = isinstance(node.layer, layers.Gru) and node.layer.reset_after
            node = node._replace(layer=node.layer.replace(recurrent_bias=two))
        builder.add_again(node)
    recurrent = any(node.layer.family == "recurrent" for node in graph.nodes)
    return builder.finish(graph.output_names) if recurrent else graph


def assert_runs_and_reads_back(graph, batch=2):
    graph = with_keras_biases(graph)._replace(batch=1)
    model, totals = instantiate(graph), Analysis(graph).totals
    outputs = predict(model, [np.zeros((batch, *shape), "f") for shape in graph.inputs.values()])
    assert [output.shape for output in outputs] == [(batch, *shape) for shape in graph.outputs.values()]
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == totals.trainable_params
    assert model.count_params() == totals.params + totals.buffers
    if "class Weight" not in write(graph):  # a custom layer, which is not read
        again = read_json(model.to_json().encode(), "again.json").build(Overrides())
        assert not again.diagnostics
        params, buffers, macs = Analysis(again).totals[:3]  # a frozen weight is read as a parameter
        assert (params + buffers, macs) == (totals.params + totals.buffers, totals.macs)
        assert list(again.outputs.values()) == list(graph.outputs.values())
    return model


def is_refused(graph):
    try:
        write(graph)
    except ModelError as error:
        assert {fault.rule for fault in error.diagnostics} == {"cannot-convert"}
        assert all(fault.message.startswith(fault.layer) for fault in error.diagnostics)
        return True
    return False


@pytest.mark.parametrize("name", sorted(set(BUNDLED) - NOT_EXPRESSIBLE.keys()))
def test_a_bundled_spec(name):
    assert_runs_and_reads_back(bundled(name), batch=1)


@pytest.mark.parametrize("name", NOT_EXPRESSIBLE)
def test_a_bundled_spec_that_keras_cannot_express(name):
    with pytest.raises(ModelError) as caught:
        write(bundled(name))
    assert [(each.rule, each.message) for each in caught.value.diagnostics] == [
        ("cannot-convert", NOT_EXPRESSIBLE[name])
    ]


def in_keras_order(layer, name, array):
    """One of the backend's arrays, which are shaped as in PyTorch."""
    if array.ndim == 1 or isinstance(layer, layers.Embedding):
        return array
    if name in ("weight", "depthwise", "pointwise") and layer.takes_activation:
        return np.moveaxis(array, (0, 1), (-1, -2))
    along = layer.axes if isinstance(layer, layers.LayerNorm) else layer.varies_along
    return np.moveaxis(array, 0, -1) if 0 in along else array


def load_cells(model, node, arrays):
    """A GRU's update gate comes first in Keras, and its two biases are one array."""
    layer = node.layer
    order = [1, 0, 2] if isinstance(layer, layers.Gru) else range(layer.gates)

    def gated(name):
        gates = np.split(arrays[name], layer.gates)
        return np.concatenate([gates[index] for index in order])

    values = []
    for cell in layer.cells:
        values += [np.moveaxis(gated(f"weight_{side}_{cell}"), (0, 1), (-1, -2)) for side in ("ih", "hh")]
        biases = [gated(f"bias_{side}_{cell}") for side in ("ih", "hh")[: layer.biases]]
        values += [np.stack(biases)] if biases else []
    for weight, value in zip(model.weights, values, strict=True):
        weight.assign(value.reshape(weight.shape))


def load(model, node, arrays):
    names = [name for name, array in node.arrays.items() if array.role != "fixed"]
    for name, weight in zip(names, model.weights, strict=True):
        weight.assign(in_keras_order(node.layer, name, arrays[name]).reshape(weight.shape))


def picks_other_neighbours(graph):
    """Keras's nearest neighbour and cubic kernel are not PyTorch's, and a fractional scale becomes a size."""
    node = graph.nodes[0]
    if not isinstance(node.layer, layers.Upsample):
        return False
    whole = all(new % old == 0 for old, new in zip(node.input_shapes[0], node.shape, strict=True))
    rounded = any(ratio.denominator > 1 for ratio in node.layer.scale or ())
    return rounded or node.layer.mode == "cubic" or (node.layer.mode == "nearest" and not whole)


@pytest.mark.parametrize(
    "kind",
    [each for each in LAYER_CLASSES if each not in (layers.Constant, layers.LocallyConnected) and not each.opaque],
)
def test_a_layer_computes_what_the_numpy_backend_does(kind):
    converted = 0
    for graph in samples(kind, 40):
        graph = graph._replace(input_values=[graph.values[name] for name in dict.fromkeys(graph.nodes[0].sources)])
        if is_refused(graph):
            continue
        converted += 1
        graph = with_keras_biases(graph)
        about = f"{graph.nodes[0].layer} on {graph.inputs}\n{write(graph)}"
        model = assert_runs_and_reads_back(graph)
        if picks_other_neighbours(graph):
            continue
        inputs = random_inputs(graph)
        expected, arrays = run_layer(graph._replace(nodes=[exact_size(graph.nodes[0])]), inputs)
        (load_cells if kind.family == "recurrent" else load)(model, graph.nodes[0], arrays)
        np.testing.assert_allclose(predict(model, inputs.values())[0], expected, rtol=2e-3, atol=2e-3, err_msg=about)
    assert converted >= 8


def exact_size(node):
    """Without `like`, since the input that it names is not among those of the Keras model."""
    if node.like is None:
        return node
    if isinstance(node.layer, layers.Upsample):
        return node._replace(like=None, layer=node.layer.replace(size=node.shape[1:]))
    return node._replace(
        like=None, layer=node.layer.replace(amount=node.layer.amounts(node.input_shapes)[1:], axes=None)
    )


@settings(max_examples=60)
@given(networks(exclude=("locally_connected",)))
def test_a_random_network(text):
    graph = build(text)
    assume(not is_refused(graph))
    assert_runs_and_reads_back(graph)


@pytest.mark.parametrize(
    "items",
    [
        ["relu: {name: a}", "constant: {name: c, shape: 4x6x3, kind: param}", "add: {from: [a, c]}"],
        ["relu: {name: a}", "constant: {name: c, shape: 1x6x3, kind: buffer}", "concat: {from: [c, a], axis: height}"],
        [
            "relu: {name: a}",
            "constant: {name: c, value: 2}",
            "subtract: {from: [c, a]}",
            "power: {from: [previous, c]}",
        ],
        [
            "relu: {name: a}",
            "constant: {name: c, shape: 3}",
            "divide: {from: [a, c]}",
            "maximum: {from: [c, previous]}",
        ],
        ["relu: {name: a}", "constant: {name: c, shape: 1x6x1}", "multiply: {from: [c, a]}"],
        ["relu: {name: a}", "constant: {name: c, shape: 3x5}", "matmul: {from: [a, c]}"],
        ["relu: {name: abs}", "math: {op: abs, name: a}", "relu: {name: absolute}", "relu: {name: absolute_1}"],
        [
            "conv: {name: a, filters: 3, kernel: 3, padding: 1, stride: 2}",
            "conv: {filters: 3, kernel: 3, stride: 2, padding: 1, share: a}",
        ],
    ],
)
def test_constants_names_and_sharing(items):
    keras.utils.clear_session()
    assert_runs_and_reads_back(build(spec("4x6x3", *items, top="layout: channels_last")))


def test_a_max_pool_ignores_its_padding():
    model = instantiate(build(spec("4x4x1", "maxpool: {kernel: 3, stride: 2, padding: 1}")))
    assert (predict(model, [np.full((1, 1, 4, 4), -5, "f")])[0] == -5).all()


def test_frozen_layers_stay_frozen():
    frozen = [
        "separable_conv: {filters: 4, kernel: 3, trainable: false}",
        "batchnorm: {trainable: false}",
        "gru: {units: 2, num_layers: 2, bidirectional: true, trainable: false}",
    ]
    model = assert_runs_and_reads_back(build(spec("{length: 9, channels: 3}", *frozen, "dense: 5")))
    assert [tuple(weight.shape) for weight in model.trainable_weights] == [(4, 5), (5,)]
