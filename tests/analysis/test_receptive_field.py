from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cnncalc
from cnncalc.analysis.receptive_field import Tracer
from tests.support import build, figures, spec


def field(shape, *items):
    last = figures(spec(shape, *items, top="layout: channels_first")).layers[-1]
    return last.receptive_field, last.jump


@pytest.mark.parametrize(("model", "layer", "size"), [("resnet50", "stage4", 427), ("vgg16", "stage5", 212)])
def test_published_networks(model, layer, size):
    last = cnncalc.analyze(model, until=layer).layers[-1]
    assert (last.receptive_field, last.jump) == ((size, size), (32, 32))


def test_each_axis_has_its_own():
    assert field("1x20x20", "conv: {K: 1, F: 1x7, S: 2x1}", "maxpool: 2") == ((3, 8), (4, 2))


def test_paths_that_look_opposite_ways_add_up():
    branches = "[conv: {K: 1, F: 3, P: [2, 0]}], [conv: {K: 1, F: 3, P: [0, 2]}]"
    assert field("1x20", f"parallel: [{branches}]") == ((5,), (1,))


def test_jump_is_fractional_after_upsampling():
    assert field("1x20", "upsample: 4", "conv: {K: 1, F: 3}") == ((2,), (Fraction(1, 4),))


@pytest.mark.parametrize(
    "items",
    [
        ["global_avgpool: true"],
        ["adaptive_avgpool: 1"],
        ["fc: 3"],
        ["global_avgpool", "multiply: [input, previous]"],
        ["avgpool: 6", "multiply: [input, previous]"],
        ["reshape: [4, 9, 4]"],
        ["dense: {units: 3, axis: width}"],
        ["softmax: height"],
    ],
)
def test_no_field_once_the_whole_input_or_mixed_axes_count(items):
    assert field("4x6x6", *items) == (None, None)


@pytest.mark.parametrize(
    "items",
    [
        ["groupnorm: 2", "softmax"],
        ["permute: [2, 3, 1]", "dense: {units: 3, axis: -1}", "permute: [3, 1, 2]"],
        ["reshape: [2, 2, 4, 6]", "permute: [2, 1, 3, 4]", "reshape: [4, 4, 6]"],
        ["constant: {shape: [4, 1, 1]}", "multiply: [conv1, previous]"],
    ],
)
def test_work_on_channels_keeps_the_field(items):
    assert field("4x6x6", "conv: {K: 4, F: 3x1}", *items) == ((3, 1), (1, 1))


def test_long_patterns_are_only_followed_so_far(monkeypatch):
    monkeypatch.setattr("cnncalc.analysis.reach.MAX_TOTAL_STEPS", 30_000)
    layers = figures(spec("2000x1", "upsample: {size: 2003}", "conv: {K: 1, F: 3, P: 1, repeat: 20}")).layers
    assert (layers[1].receptive_field, layers[-1].receptive_field) == ((3,), None)


def test_codes_are_followed_through_an_embedding():
    assert field("50", "embedding: {vocabulary: 9, size: 4}", "conv: {K: 1, F: 5}") == ((5,), (1,))


def test_inputs_of_different_sizes_give_the_largest_on_each_axis():
    text = """
inputs: {a: 2x12x12, b: 2x14x14}
layers:
  - conv: {name: tall, from: a, filters: 1, kernel: [5, 1], padding: same}
  - conv: {from: b, filters: 1, kernel: [1, 7], padding: same}
  - crop: 1
  - add: [previous, tall]
"""
    assert figures(text).layers[-1].receptive_field == (5, 7)


def test_a_vector_that_conditions_a_volume_leaves_its_field():
    layers = "conv: {from: x, K: 4, F: 3}, dense: {from: z, units: 4}, multiply: [conv1, dense1]"
    last = figures(f"inputs: {{x: 4x9x9, z: 3}}\nlayers: [{layers}]").layers[-1]
    assert (last.receptive_field, last.whole_input) == ((3, 3), False)


def test_each_input_is_followed_only_as_far_as_it_has_positions():
    inputs = ", ".join(f"x{n}: 1x{n + 2}" for n in range(100))
    pools = ", ".join(f"global_avgpool: {{name: p{n}, from: x{n}}}" for n in range(100))
    names = ", ".join(f"p{n}" for n in range(100))
    graph = build(f"layout: channels_first\ninputs: {{{inputs}}}\nlayers: [{pools}, concat: {{from: [{names}]}}, relu]")
    assert [len(trace.windows) for _, trace in Tracer(graph)] == [0] * 102


def test_a_huge_factor_is_not_followed_position_by_position():
    assert field("1x3", "upsample: {scale: 1000003, mode: linear}") == ((2,), (Fraction(1, 1000003),))


def test_positions_survive_as_tokens():
    tokens = ["reshape: [4, 24]", "permute: [2, 1]", "dense: {units: 5, axis: -1}", "permute: [2, 1]"]
    assert field("4x6x6", "conv: {K: 4, F: 3x1}", *tokens, "reshape: [5, 4, 6]") == ((3, 1), (1, 1))
    assert field("4x6x6", "conv: {K: 4, F: 3x1}", *tokens, "reshape: [5, 6, 4]") == (None, None)


@pytest.mark.parametrize(
    ("items", "cell", "whole"),
    [
        (["batchnorm", "layernorm"], " 3 ", False),
        (["instancenorm"], " 3* ", True),
        (["global_avgpool", "sigmoid", "multiply: [conv1, previous]"], " 3* ", True),
    ],
)
def test_a_summary_marks_a_field_that_also_depends_on_the_whole_input(items, cell, whole):
    summary = cnncalc.analyze(cnncalc.loads(spec("4x9x9", "conv: {K: 4, F: 3}", *items)))
    row = next(line for line in summary.text(None).splitlines() if line.startswith(summary.layers[-1].name))
    assert cell in row
    assert summary.records()[-1]["whole_input"] is whole
    assert ("* The local field" in summary.text(None)) is whole


SMALL = st.integers(1, 3)
STEPS = st.one_of(
    st.builds(
        "conv: {{K: 1, F: {}, S: {}, dilation: {}, P: same, bias: false}}".format, SMALL, st.integers(1, 2), SMALL
    ),
    st.builds(
        "conv_transpose: {{K: 1, F: {}, S: {}, dilation: {}, bias: false}}".format, SMALL, st.integers(1, 2), SMALL
    ),
    st.builds(
        "upsample: {{scale: {}, mode: {}}}".format, st.sampled_from([2, 1.5]), st.sampled_from(["nearest", "linear"])
    ),
    st.builds("crop: [{}, 0]".format, SMALL),
    st.just("residual: [conv: {K: 1, F: 2, P: causal, bias: false}]"),
    st.just("residual: [conv: {K: 1, F: 1, S: 2, bias: false}, upsample: 2, crop: {like: START}]"),
)


@settings(max_examples=60)
@given(st.lists(STEPS, min_size=1, max_size=3))
def test_equals_the_widest_span_that_a_forward_pass_shows(steps):
    length = 240
    items = [
        line for n, step in enumerate(steps) for line in (f"identity: {{name: s{n}}}", step.replace("START", f"s{n}"))
    ]
    model = cnncalc.loads(spec(f"1x{length}", *items))
    # Sample i holds a single 1 at position i, so column j shows which inputs reach output j.
    reached = cnncalc.forward(model, np.eye(length, dtype=np.float32)[:, None, :])[:, 0, :] != 0
    middle = reached[:, reached.shape[1] // 3 : 2 * reached.shape[1] // 3]
    widest = max((np.ptp(np.flatnonzero(column)) + 1 for column in middle.T if column.any()), default=0)
    assert cnncalc.analyze(model).layers[-1].receptive_field == (widest,)
