"""The memory estimate against what NumPy really allocates."""

import tracemalloc

import pytest

from cnncalc import layers
from cnncalc.verification import estimate as estimates
from cnncalc.verification.backend import ForwardPass, RandomWeights
from cnncalc.verification.backend.threads import MAX_THREADS
from tests.verification.backend.samples import LAYER_CLASSES, graph_of, random_inputs, samples, use_threads

PYTHON_OBJECTS = 150_000  # and NumPy's own small buffers


def peak_of(graph, inputs=None):
    weights = RandomWeights(0)
    tracemalloc.start()
    try:
        list(ForwardPass(graph, weights, inputs))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def estimated(graph):
    return max(need.memory for need in estimates.estimate(graph))


@pytest.mark.parametrize("layer_class", LAYER_CLASSES, ids=lambda each: each.type_name)
def test_no_layer_takes_more_than_its_estimate(layer_class, monkeypatch):
    # Without the allowance for the random pool, which would hide a fault in tensors this small.
    monkeypatch.setattr(estimates, "POOL_BYTES", PYTHON_OBJECTS)
    for graph in samples(layer_class, 8, longest=40):
        inputs = random_inputs(graph)  # channels first in memory, which costs a copy
        assert peak_of(graph, inputs) + sum(each.nbytes for each in inputs.values()) <= estimated(graph), graph.nodes
        assert peak_of(graph) <= estimated(graph), graph.nodes


@pytest.mark.parametrize(
    ("layer", "shapes"),
    [
        (layers.Conv(filters=64, kernel=(3,), padding="same"), [(128, 60, 60)]),
        (layers.Conv(filters=64, kernel=(1,)), [(1200, 50, 50)]),
        (layers.Conv(filters=8, kernel=(3,), padding="same"), [(3, 1000, 1000)]),
        (layers.SeparableConv(filters=128, kernel=(3,), padding="same"), [(640, 50, 50)]),
        (layers.ConvTranspose(filters=16, kernel=(2,), stride=(2,)), [(640, 50, 50)]),
        (layers.Dense(units=64, axis=0), [(640, 50, 50)]),
        (layers.MaxPool(kernel=(3,), stride=(1,), padding="same"), [(64, 200, 200)]),
        (layers.Conv(filters=64, kernel=(3,), padding="same"), [(64, 40_000)]),
        (layers.Mish(), [(64, 100, 100)]),
        (layers.Multiply(), [(64, 100, 100), (64, 1, 1), (64, 1, 1)]),
    ],
    ids=repr,
)
def test_the_estimate_holds_on_the_most_threads(layer, shapes, monkeypatch):
    use_threads(monkeypatch, 64)
    graph = graph_of(layer, *shapes)
    inputs = random_inputs(graph)
    assert peak_of(graph, inputs) + sum(each.nbytes for each in inputs.values()) <= estimated(graph)


@pytest.mark.parametrize("threads", [1, MAX_THREADS])
def test_a_large_convolution_works_in_bounded_scratch_memory(threads, monkeypatch):
    use_threads(monkeypatch, threads)
    graph = graph_of(layers.Conv(filters=4, kernel=(5,), padding="same"), (16, 600, 600))
    tensors = (16 + 4) * 600 * 600 * 4
    assert tensors < peak_of(graph) < tensors + (4 + 3 * threads) * 2**20  # all of its windows would take 549 MiB
    assert estimated(graph) < 3 * tensors
