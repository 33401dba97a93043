"""The backend and the formulas agree, and the backend does not need the formulas."""

import inspect

import pytest

from cnncalc.core import transposed_window, window
from cnncalc.layers import Layer
from cnncalc.verification import verify_graph
from cnncalc.verification.backend import ForwardPass, RandomWeights
from cnncalc.verification.backend.kernels import KERNELS
from tests.verification.backend.samples import LAYER_CLASSES, samples

every_layer = pytest.mark.parametrize("layer_class", LAYER_CLASSES, ids=lambda each: each.type_name)


def test_every_layer_has_a_kernel():
    assert set(KERNELS) == set(LAYER_CLASSES)


@pytest.mark.filterwarnings("error")
@every_layer
def test_measured_figures_are_the_calculated_ones(layer_class):
    for graph in samples(layer_class, 60):
        result = verify_graph(graph)
        assert (result.failure, result.mismatches) == (None, []), graph.nodes


def _without_shapes(node):
    arrays = {name: array._replace(shape=None) for name, array in node.arrays.items()}
    outputs = [value._replace(shape=None) for value in node.outputs]
    return node._replace(outputs=outputs, input_shapes=None, arrays=arrays)


@pytest.mark.parametrize("layer_class", [each for each in LAYER_CLASSES if not each.opaque])
def test_the_backend_runs_with_every_formula_broken(layer_class, monkeypatch):
    graphs = list(samples(layer_class, 10))
    expected = [verify_graph(graph).layers[0].calculated for graph in graphs]

    def broken(*_):
        raise AssertionError("the backend used a formula")

    for owner in (
        *layer_class.__mro__[: layer_class.__mro__.index(Layer) + 1],
        window,
        transposed_window,
        window.Window,
        transposed_window.TransposedWindow,
    ):
        for name, member in list(vars(owner).items()):
            if not name.startswith("__") and (inspect.isfunction(member) or isinstance(member, property)):
                monkeypatch.setattr(owner, name, property(broken) if isinstance(member, property) else broken)
    for graph, figures in zip(graphs, expected, strict=True):
        blind = graph._replace(nodes=[_without_shapes(node) for node in graph.nodes])
        assert list(ForwardPass(blind, RandomWeights(0))) == [figures]
