"""Products that are cut into pieces, against one product in float64."""

import numpy as np
import pytest

from cnncalc import layers
from cnncalc.verification import verify_graph
from cnncalc.verification.backend import products
from cnncalc.verification.backend.threads import ThreadPool
from tests.verification.backend.samples import graph_of, random_inputs, run_layer, use_threads


@pytest.fixture(autouse=True)
def _three_threads(monkeypatch):
    use_threads(monkeypatch, 3)


@pytest.mark.parametrize(
    ("left_shape", "right_shape"),
    [
        ((1, 49, 1000), (6, 1000, 64)),
        ((1, 197, 1153), (2, 1153, 64)),
        ((3, 65, 700), (1, 700, 192)),
        ((2, 1, 2, 20_000), (1, 2, 20_000, 16)),
        ((3001, 300), (300, 16)),
        ((1, 900), (900, 1001)),
        ((1, 700_000), (700_000, 1)),
    ],
)
def test_every_cut_gives_the_whole_product(left_shape, right_shape):
    generator, pool = np.random.default_rng(0), ThreadPool()
    left, right = generator.random(left_shape, np.float32), generator.random(right_shape, np.float32)
    expected = left.astype(float) @ right
    out = np.full(expected.shape, np.nan, np.float32)
    with pool.at_work():
        products.multiply(pool, left, right, out)
    np.testing.assert_allclose(out, expected, rtol=1e-4)


@pytest.mark.parametrize("kernel", [1, 3])
def test_filters_of_a_long_signal_keep_their_order_and_their_count(kernel):
    graph = graph_of(layers.Conv(filters=192, kernel=(kernel,), bias=False), (250, 1001), batch=2)
    x = random_inputs(graph)["x0"]
    result, weights = run_layer(graph, {"x0": x})
    expected = sum(weights["weight"][..., tap] @ x[..., tap : tap + 1002 - kernel] for tap in range(kernel))
    np.testing.assert_allclose(result, expected, atol=1e-4)
    assert verify_graph(graph).measured.macs == 2 * (1002 - kernel) * 192 * 250 * kernel
