"""A spec that is built again at another size reuses its last layers. That must never show."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnncalc.core.overrides import Overrides
from tests.networks import networks
from tests.support import BUNDLED, ROOT, source_of

SIZE_DEPENDENT = [
    "input: 8x8x3\nlayers: [flatten, dense: in_channels // 2]",
    "input: 8x8x3\nlayers: [flatten, dense: {units: 4, when: in_channels > 300}, relu]",
    "input: 8x8x3\nlayers: [flatten, relu: {repeat: in_channels % 3 + 1}]",
    "input: 8x8x3\nlayers: [maxpool: 2, flatten, dense: {units: 4, in_features: 48}, dense: in_channels]",
    "input: 8x8x3\nlayers: [conv: {filters: 4, kernel: 5}, conv: {filters: in_channels * 2, kernel: 3}]",
    "inputs: {a: 8x8x3, b: 8x8x1}\nlayers: [concat: {from: [a, b]}, fc: 4]\nexpect: {output: 4}",
]


def outcome(graph):
    nodes = [[node._replace(origin=None) for node in nodes] for nodes in (graph.nodes, graph.failed)]
    found = [(each.rule, each.layer, each.message, each.line) for each in graph.diagnostics]
    return graph.inputs, nodes, graph.outputs, found, len(graph.spec.expectations)


def check_against_fresh_sources(text, sizes):
    reused = source_of(text)
    reused.build(Overrides())
    for size in sizes:
        overrides = Overrides({None: size})
        assert outcome(reused.build(overrides)) == outcome(source_of(text).build(overrides)), size


@settings(max_examples=60)
@given(networks(), st.lists(st.integers(1, 48), min_size=4, max_size=6))
def test_random_networks(text, sizes):
    check_against_fresh_sources(text, sizes)


@pytest.mark.parametrize("text", SIZE_DEPENDENT)
def test_layers_that_depend_on_the_size(text):
    check_against_fresh_sources(text, [*range(1, 14), 8, 3, 12])


@pytest.mark.parametrize(
    "name", [name for name in BUNDLED if "include" not in (ROOT / f"specs/{name}.yaml").read_text()]
)
def test_bundled_specs(name):
    draw = random.Random(name)
    check_against_fresh_sources((ROOT / f"specs/{name}.yaml").read_text(), [draw.randint(1, 40), draw.randint(41, 600)])


def test_a_layer_that_is_kept_serves_only_the_same_values():
    text = "input: 8\nvars: {n: 2}\nlayers: [dense: {units: n + index, repeat: 2}, dense: {units: 1, bias: true}]"
    source = source_of(text)
    for count in (2, 5):
        shapes = [node.shape for node in source.build(Overrides(variables={"n": str(count)})).nodes]
        assert shapes == [(count,), (count + 1,), (1,)]
    (fault,) = source_of(text.replace("bias: true", "bias: 1")).build(Overrides()).diagnostics
    assert fault.rule == "invalid-value"
