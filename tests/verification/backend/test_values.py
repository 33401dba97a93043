"""Kernels against slow, obvious loops and against values worked out by hand."""

import math
from itertools import product

import numpy as np
import pytest

from cnncalc import layers
from cnncalc.verification.backend.arrays import packed
from tests.verification.backend.samples import graph_of, random_inputs, run_layer, samples, shrink_blocks


def under_window(x, windows, position):
    """Each tap that lies on the input, with the channels there."""
    for tap in np.ndindex(*(axis.kernel for axis in windows)):
        at = [
            p * axis.stride - axis.before + t * axis.dilation for p, t, axis in zip(position, tap, windows, strict=True)
        ]
        if all(0 <= each < size for each, size in zip(at, x.shape[2:], strict=True)):
            yield tap, x[(..., *at)]


def slow_conv(layer, x, shape, weight, bias=0):
    out = np.zeros((len(x), *shape))
    width, each = weight.shape[1], layer.filters // layer.groups
    for position in np.ndindex(shape[1:]):
        for (tap, values), filter in product(under_window(x, layer.windows(x.shape[1:]), position), range(shape[0])):
            group = values[:, filter // each * width :][:, :width]
            out[(..., filter, *position)] += group @ weight[(filter, ..., *tap)]
        out[(..., *position)] += bias
    return out


def slow_conv_transpose(layer, x, shape, weight, bias=0):
    out = np.zeros((len(x), *shape))
    width, each = x.shape[1] // layer.groups, weight.shape[1]
    for position in np.ndindex(x.shape[2:]):
        for tap, target in under_window(out, layer.windows(x.shape[1:]), position):
            for channel in range(x.shape[1]):
                stamp = np.outer(x[(..., channel, *position)], weight[(channel, ..., *tap)])
                target[:, channel // width * each :][:, :each] += stamp
    return out + np.reshape(bias, (-1, *[1] * (x.ndim - 2)))


def slow_pool(layer, x, shape):
    out, windows = np.zeros((len(x), *shape)), layer.windows(x.shape[1:])
    for position in np.ndindex(shape[1:]):
        seen = [values for _, values in under_window(x, windows, position)]
        if isinstance(layer, layers.MaxPool):
            out[(..., *position)] = np.max(seen, 0) if seen else -np.inf
        else:
            room = (w.size + w.before + w.after - p * w.stride for p, w in zip(position, windows, strict=True))
            with_padding = math.prod(map(min, room, (axis.kernel for axis in windows)))
            out[(..., *position)] = sum(seen) / (with_padding if layer.averages_padding else len(seen))
    return out


@pytest.mark.parametrize("small_blocks", [False, True])
@pytest.mark.parametrize(
    ("layer_class", "loop"),
    [
        (layers.Conv, slow_conv),
        (layers.ConvTranspose, slow_conv_transpose),
        (layers.MaxPool, slow_pool),
        (layers.AvgPool, slow_pool),
    ],
)
def test_windows_give_what_a_plain_loop_gives(layer_class, loop, small_blocks, monkeypatch):
    if small_blocks:
        shrink_blocks(monkeypatch)
    for graph in samples(layer_class, 25, longest=5):
        node, inputs = graph.nodes[0], random_inputs(graph)
        result, weights = run_layer(graph, inputs)
        expected = loop(node.layer, inputs["x0"], node.shape, **weights)
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5, err_msg=str(node))


@pytest.mark.parametrize(("channels", "length"), [(2, 1031), (48, 47), (600, 5)])
def test_depthwise_positions_that_are_joined_stay_apart(channels, length):
    graph = graph_of(layers.DepthwiseConv(kernel=(2,), dilation=(3,), bias=False), (channels, length), batch=2)
    x = random_inputs(graph)["x0"]
    result, weights = run_layer(graph, {"x0": x})
    taps = weights["weight"]
    np.testing.assert_allclose(result, x[..., :-3] * taps[..., 0] + x[..., 3:] * taps[..., 1], atol=1e-5)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_long_signal_of_many_channels(stride):
    layer = layers.Conv(filters=3, kernel=(3,), stride=(stride,), dilation=(5,), padding="causal")
    graph = graph_of(layer, (300, 1100), batch=2)
    inputs = random_inputs(graph)
    result, weights = run_layer(graph, inputs)
    np.testing.assert_allclose(result, slow_conv(layer, inputs["x0"], graph.nodes[0].shape, **weights), atol=1e-4)


def apply(layer, values):
    x = np.array([values], np.float32)
    return run_layer(graph_of(layer, x.shape[1:]), {"x0": x})[0][0]


def test_a_wide_pool_reads_every_tap():
    values = np.arange(100.0)[None]
    assert apply(layers.MaxPool(kernel=(40,), stride=(30,)), values).tolist() == [[39, 69, 99]]
    assert apply(layers.AvgPool(kernel=(40,), stride=(30,)), values).tolist() == [[19.5, 49.5, 79.5]]


def test_erf_is_as_exact_as_float32():
    values = np.linspace(-9, 9, 2001, dtype=np.float32)
    np.testing.assert_allclose(apply(layers.Math(op="erf"), values), list(map(math.erf, values)), rtol=1e-6)


def test_gelu_is_as_exact_as_float32():
    values = np.linspace(-12, 12, 2001, dtype=np.float32)
    expected = [x * math.erfc(-x / math.sqrt(2)) / 2 for x in values.tolist()]
    np.testing.assert_allclose(apply(layers.Gelu(), values), expected, rtol=1e-6, atol=3e-7)


@pytest.mark.parametrize("offset", [0, 14, -14, 300, -300])
@pytest.mark.parametrize("classes", [2, 40, 300])
def test_softmax_does_not_depend_on_an_offset(classes, offset):
    scores = np.random.default_rng(0).integers(-64, 64, (classes, 5)) / 64
    expected = np.exp(scores) / np.exp(scores).sum(0)
    np.testing.assert_allclose(apply(layers.Softmax(), scores + offset), expected, rtol=1e-5)
    np.testing.assert_allclose(apply(layers.LogSoftmax(), scores + offset), np.log(expected), atol=1e-5)


def test_statistics_of_a_large_tensor_are_each_samples_and_each_groups_own():
    graph = graph_of(layers.GroupNorm(groups=2), (6, 20, 10), batch=2)
    x = random_inputs(graph)["x0"] + np.arange(12, dtype=np.float32).reshape(2, 6, 1, 1)
    result, weights = run_layer(graph, {"x0": x})
    groups = x.reshape(2, 2, -1)
    normal = ((groups - groups.mean(2, keepdims=True)) / groups.std(2, keepdims=True)).reshape(x.shape)
    expected = normal * weights["weight"][:, None, None] + weights["bias"][:, None, None]
    np.testing.assert_allclose(result, expected, atol=1e-4)


def test_a_few_channels_are_joined_in_order():
    graph = graph_of(layers.Concat(), *[(3, 4, 5)] * 4, batch=2)
    inputs = {name: packed(each) for name, each in random_inputs(graph).items()}
    np.testing.assert_array_equal(run_layer(graph, inputs)[0], np.concatenate(list(inputs.values()), 1))


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (layers.Sigmoid(), [0, 1]),
        (layers.Silu(), [0, 500]),
        (layers.Softplus(), [0, 500]),
        (layers.Mish(), [0, 500]),
        (layers.Gelu(), [0, 500]),
        (layers.Elu(), [-1, 500]),
        (layers.LeakyRelu(slope=2.0), [-1000, 500]),
        (layers.Softmax(), [0, 1]),
        (layers.LogSoftmax(), [-1000, 0]),
        (layers.Reduce(op="logsumexp", axes=(0,)), [500]),
    ],
    ids=repr,
)
def test_large_values_do_not_overflow(layer, expected):
    np.testing.assert_allclose(apply(layer, [-500, 500]), expected, atol=1e-6)


def test_values_are_regrouped_in_the_order_of_the_layout():
    planes = [[1, 2, 3], [4, 5, 6]]
    assert apply(layers.Flatten(), planes).tolist() == [1, 2, 3, 4, 5, 6]
    assert apply(layers.Flatten(layout="channels_last"), planes).tolist() == [1, 4, 2, 5, 3, 6]
    assert apply(layers.Reshape(shape=(3, -1), layout="channels_last"), planes).tolist() == [[1, 5], [4, 3], [2, 6]]


def test_a_constant_is_the_same_for_each_sample():
    fixed, _ = run_layer(graph_of(layers.Constant(shape=(2,), value=1.5), batch=3), {})
    assert fixed.tolist() == [[1.5, 1.5]] * 3
    (first, second), _ = run_layer(graph_of(layers.Constant(shape=(2,)), batch=2), {})
    assert first.tolist() == second.tolist()
    assert first[0] != first[1]
