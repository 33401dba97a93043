"""A fact that has a default is compared with what the layer does in its worked cases, so that none is left wrong."""

from math import prod

import numpy as np
import pytest

from cnncalc.core.transposed_window import TransposedWindow
from cnncalc.graph import Builder
from cnncalc.layers import LayerError, layer_types
from cnncalc.layers.dependence import SAME_POSITION, Regrouped
from cnncalc.verification.backend import ForwardPass, RandomWeights
from tests.layers.test_figures import CASES, channels_first
from tests.support import build


def cases_of(name):
    return [build(channels_first(*case[:2])).nodes[-1] for case in CASES if case[1].partition(":")[0] == name]


def random_inputs(node, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(0, 3, (1, *shape)).astype(np.float32) for shape in node.input_shapes]


def run(node, arrays):
    builder = Builder("net", "net")
    names = tuple(builder.add_input(f"x{place}", shape) for place, shape in enumerate(node.input_shapes))
    graph = builder.finish([builder.add("y", node.layer, names)])
    if node.layer.code_count:
        arrays = [np.abs(each).round() % node.layer.code_count for each in arrays]
    forward = ForwardPass(graph, RandomWeights(0), dict(zip(names, arrays, strict=True)))
    list(forward)
    return forward.outputs["y"]


def samplings(node):
    dependence = node.layer.dependence(node.input_shapes, node.shape)
    return [] if isinstance(dependence, Regrouped) else [each for each in dependence if each]


def backward(node):
    return node.layer.backward(node.input_shapes, node.shape)


def at_other_sizes(node):
    """Its output shapes, or None, when each axis but the channels is one longer, and twice as long."""
    for grown in (lambda size: size + 1, lambda size: 2 * size):
        try:
            yield node.layer.output_shape(tuple((shape[0], *map(grown, shape[1:])) for shape in node.input_shapes))
        except LayerError:
            yield None


def passes_on(node):
    return len(node.sources) == 1 and np.array_equal(run(node, random_inputs(node)), *random_inputs(node))


def reorders(node):
    is_whole = node.sources and prod(node.shape) == prod(node.input_shapes[0])
    return is_whole and backward(node) and backward(node).output != "new" and not passes_on(node)


def is_linear(node):
    if not (node.arrays and node.layer.count_macs(node.input_shapes, node.shape)) or node.layer.opaque:
        return False
    x, y = random_inputs(node, 1), random_inputs(node, 2)
    middle = [(first + second) / 2 for first, second in zip(x, y, strict=True)]
    return np.allclose(2 * run(node, middle), run(node, x) + run(node, y), atol=1e-3)


def commutative(node):
    arrays = random_inputs(node)
    return arrays[1:] and np.allclose(run(node, arrays), run(node, [*arrays[1:], arrays[0]]), atol=1e-4)


def aligns_inputs(node):
    keeps_positions = node.layer.dependence(node.input_shapes, node.shape) is SAME_POSITION or samplings(node)
    return node.layer.input_count[0] > 1 and keeps_positions


def enlarges(node):
    return node.layer.family != "pooling" and any(each.period > each.advance for each in samplings(node))


def normalises(node):
    output = run(node, random_inputs(node))
    sums = [each.sum(axis) for each in (output, np.exp(output.clip(max=9))) for axis in range(1, output.ndim)]
    return any(np.allclose(each, 1) for each in sums) and not node.layer.opaque


def has_a_width(node):
    counts = {name: value for name, value in node.layer.given().items() if node.layer.arguments[name].kind == "count"}
    doubled = [node.layer.replace(**{name: 2 * value}) for name, value in counts.items() if name != "multiplier"]
    return node.arrays and any(node.shape[0] != shape[0] for shape in built_shapes(doubled, node))


def built_shapes(layers, node):
    for layer in layers:
        try:
            yield layer.output_shape(node.input_shapes)
        except LayerError:
            continue


# By fact: whether it holds in all of a layer's cases or in any, and how one shows it.
EVIDENCE = {
    "passes_on": (all, passes_on),
    "reorders": (all, reorders),
    "is_linear": (all, is_linear),
    "commutative": (all, commutative),
    "aligns_inputs": (all, aligns_inputs),
    "transposed": (all, lambda node: any(isinstance(each, TransposedWindow) for each in node.windows)),
    "enlarges": (any, enlarges),
    "code_count": (all, lambda node: node.sources and node.arrays and backward(node) and not backward(node).gradient),
    "normalised_axis": (all, normalises),
    "width_argument": (any, has_a_width),
}


@pytest.mark.parametrize("name", layer_types())
def test_a_layer_does_what_it_states_and_states_what_it_does(name):
    nodes = cases_of(name)
    stated = {fact for fact in EVIDENCE if not any(getattr(nodes[0].layer, fact) is each for each in (None, False))}
    assert stated == {fact for fact, (combine, shows) in EVIDENCE.items() if combine(map(shows, nodes))}


@pytest.mark.parametrize("name", layer_types())
def test_values_keep_to_what_is_stated_of_them(name):
    for node in cases_of(name):
        layer, output = node.layer, run(node, random_inputs(node))
        assert not (output < layer.bounds[0]).any() and not (output > layer.bounds[1]).any()
        assert layer.uniform_value is None or (output == layer.uniform_value).all()
        assert not layer.keeps_shape or node.shape == node.input_shapes[0]
        if node.sources:
            general = node._replace(layer=layer.generalised(node.input_shapes[0][0]))
            assert np.array_equal(run(general, random_inputs(node)), output, equal_nan=True)


@pytest.mark.parametrize("name", layer_types())
def test_sizes_follow_the_input_unless_they_are_stated(name):
    for node in cases_of(name):
        longer, doubled = at_other_sizes(node)
        if node.sources and prod(node.shape[1:]) > 1 and node.input_shapes[0][1:]:
            assert node.layer.stated_sizes or doubled != node.shape
            assert node.layer.stated_sizes or (longer is None) == (node.layer.size_multiple > 1)
