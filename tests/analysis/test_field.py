import json
import random
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings

import cnncalc
from cnncalc.analysis.field import AxisField
from tests.networks import networks
from tests.support import run, spec


def model(shape, *items):
    return cnncalc.loads(spec(shape, *items, top="layout: channels_first"))


def record(shape, *items, **options):
    return cnncalc.field(model(shape, *items), **options).record()


def conv(kernel, padding, stride=1):
    return f"conv: {{K: 2, F: {kernel}, P: {padding}, S: {stride}}}"


CAUSAL, CENTRED = conv(3, "causal"), conv(3, 1)


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([CENTRED, CENTRED], (5, 1, 2, 2, 1, 2, 2)),
        ([CAUSAL, conv(3, [2, 0], 2)], (5, 2, 4, 0, 2, 4, 0)),
        # Outputs 0 and 1 both read inputs −2..3.
        (["maxpool: 2", CENTRED, "upsample: 2"], (6, 1, 3, 3, 2, 2, 2)),
        (["upsample: 2"], (1, Fraction(1, 2), Fraction(1, 2), 0, 1, 0, 0)),
        # Output 0 is input 4, and the last 8 inputs of a tile have no output.
        (["crop: 4"], (1, 1, -4, 4, 1, 0, 8)),
    ],
)
def test_figures_worked_out_by_hand(items, expected):
    assert cnncalc.field(model("2x64", *items)).axes == [AxisField(*expected)]


@pytest.mark.parametrize("norm", ["batchnorm", "batchnorm: {in_channels: 16}"])
def test_weights_for_each_position_make_seams(norm):
    assert record("2x16", "permute: [2, 1]", norm, "permute: [2, 1]")["seams_via"] == ["batchnorm1"]


def test_each_axis_has_its_own_figures_whatever_the_outputs_order():
    found = record("2x24x24", "conv: {K: 2, F: 5x1, P: [[4, 0], [0, 0]], S: 1x3}", "permute: [3, 1, 2]", verify=True)
    assert (found["before"], found["after"], found["jump"], found["step"]) == ([4, 0], [0, 0], [1, 3], [1, 3])
    assert found["causal"] and found["verified"]["tiled_equals_whole"]


@pytest.mark.parametrize(
    ("items", "via"),
    [
        (["instancenorm", "groupnorm: 1"], ["instancenorm1", "groupnorm1"]),
        (["batchnorm: {track_running_stats: false}"], ["batchnorm1"]),
        (["global_avgpool", "dense: 2", "sigmoid", "multiply: [conv1, previous]"], ["global_avgpool1"]),
        (["avgpool: 8", "sigmoid", "multiply: [conv1, previous]"], ["avgpool1"]),
        (["reshape: [2, 64]", "softmax: length", "reshape: [2, 8, 8]", "add: [conv1, previous]"], ["softmax1"]),
        (["reshape: [2, 2, 4, 8]", "reshape: [2, 8, 8]", "add: [conv1, previous]"], ["reshape1"]),
        (["batchnorm", "layernorm", "instancenorm: {track_running_stats: true}", "softmax"], []),
    ],
)
def test_layers_that_read_the_whole_input_are_named_beside_the_local_field(items, via):
    found = record("2x8x8", conv(3, "causal"), *items)
    assert (found["whole_input_via"], found["size"], found["before"]) == (via, [3, 3], [2, 2])
    assert found["seam_free"] is found["causal"] is (not via)
    assert found["looks_ahead_at"] == next(iter(via), None)


def test_a_layer_off_the_outputs_path_does_not_count():
    text = spec("2x32", CAUSAL, "instancenorm", top="layout: channels_first\noutputs: [conv1, instancenorm1]")
    assert cnncalc.field(cnncalc.loads(text)).causal
    assert not cnncalc.field(cnncalc.loads(text), until="instancenorm1").causal


def test_reading_all_frequencies_leaves_time_causal():
    found = record("2x20x6", CAUSAL, "permute: [1, 3, 2]", "reshape: [12, -1]", CAUSAL, verify=True)
    assert (found["before"], found["whole_input_via"], found["causal"]) == ([4, None], ["conv2"], True)
    assert (
        found["seam_free"] and found["verified"]["tiled_equals_whole"] and found["verified"]["future_changes_nothing"]
    )


@pytest.mark.parametrize(
    ("items", "culprit"),
    [
        ([CAUSAL, CENTRED, CENTRED], "conv2"),
        ([conv(3, 2), "slice: {axis: length, stop: -2}"], None),
        ([conv(3, 0), "pad: {amount: [2, 0]}", CENTRED], "conv2"),  # the pad makes up for conv1
        (["avgpool: 2"], None),
        (["avgpool: 2", "upsample: 2"], "upsample1"),
        ([CENTRED, conv(1, 0, 2), "upsample: 2"], "conv1"),
        (["constant: {shape: [2, 2], value: 0}", "concat: {from: [previous, input], axis: length}", conv(3, 0)], None),
        (["slice: {axis: length, step: -1}", CAUSAL, "slice: {axis: length, step: -1}"], "slice1"),
        (["lstm: {units: 3, return_sequences: true, return_state: true}"], None),
        (["gru: {units: 3, return_sequences: true, bidirectional: true}"], "gru1"),
    ],
)
def test_the_first_layer_that_looks_ahead(items, culprit):
    found = record("2x48", *items, verify=True)
    assert (found["causal"], found["looks_ahead_at"]) == (culprit is None, culprit)
    assert found["verified"]["future_changes_nothing"] is found["causal"]


@pytest.mark.parametrize(("mode", "causal"), [("zeros", True), ("edge", True), ("reflect", False), ("circular", False)])
def test_padding_that_copies_later_positions_is_not_causal(mode, causal):
    assert record("2x48", f"pad: {{amount: [2, 0], mode: {mode}}}", conv(3, 0))["causal"] is causal


@pytest.mark.parametrize(
    "items",
    [
        ["avgpool: 2", "upsample: {scale: 2, mode: linear, align_corners: true}"],
        ["constant: {shape: [2, 48], kind: param}", "add: [input, previous]"],
        ["adaptive_avgpool: 6"],
        [conv(25, 0), "upsample: {like: input}"],  # a factor of 2 at this length alone
        ["lstm: {units: 3, return_sequences: true}"],
    ],
)
def test_no_margin_helps_where_more_than_a_window_counts(items):
    found = record("2x48", *items)
    assert not found["seam_free"] and found["seams_via"] and not found["whole_input_via"]


def random_items(draw, depth=0):
    def window():
        kernel, dilation = draw.randint(1, 4), draw.randint(1, 2)
        before = draw.randint(0, dilation * (kernel - 1))
        return f"F: {kernel}, dilation: {dilation}, P: [{before}, {dilation * (kernel - 1) - before}], bias: false"

    def hourglass():
        down = draw.choice(["avgpool: 2", f"conv: {{K: 1, S: 2, {window()}}}"])
        transposed = "conv_transpose: {K: 1, F: 4, S: 2, P: 1, bias: false}"
        up = draw.choice(["upsample: 2", "upsample: {scale: 2, mode: linear}", transposed])
        return f"residual: [{', '.join([down, *random_items(draw, depth + 1), up])}]"

    makers = [lambda: f"conv: {{K: 1, {window()}}}", *[hourglass] * (depth < 2)]
    if not depth:
        makers += [lambda: f"crop: [{4 * draw.randint(0, 2)}, {4 * draw.randint(0, 1)}]"]
    last = [f"conv: {{K: 1, F: {draw.randint(1, 4)}, S: {draw.randint(1, 3)}, bias: false}}"] * (not depth)
    return [draw.choice(makers)() for _ in range(draw.randint(1, 3))] + last


@pytest.mark.parametrize("seed", range(30))
def test_a_random_network_reads_and_tiles_as_it_is_said_to(seed):
    network, length = model("1x480", *random_items(random.Random(seed))), 480
    found = cnncalc.field(network, verify=True)
    axis = found.axes[0]
    # Sample i holds a single 1 at position i, so column j shows which inputs reach output j.
    reached = cnncalc.forward(network, np.eye(length, dtype=np.float32)[:, None, :])[:, 0, :] != 0
    middle = range(reached.shape[1] // 2 - 12, reached.shape[1] // 2 + 12)
    offsets = np.concatenate([np.flatnonzero(reached[:, at]) - at * axis.jump for at in middle])
    assert (axis.before, axis.after) == (-offsets.min(), offsets.max())
    assert found.verified.ok and found.verified.tiled_equals_whole


def test_tiles_allow_for_values_that_hold_only_a_bias():
    found = cnncalc.field(model("2x16", "conv_transpose: {K: 2, F: 1, S: 2, P: same}", CENTRED), verify=True)
    assert found.verified.tiled_equals_whole


def test_verify_notices_a_margin_that_is_too_small(monkeypatch):
    monkeypatch.setattr(AxisField, "margin_before", 1)
    found = cnncalc.field(model("2x64", CAUSAL), verify=True)
    assert (found.verified.tiled_equals_whole, found.passed) == (False, False)


def test_verify_notices_a_false_claim_of_causality(monkeypatch):
    monkeypatch.setattr("cnncalc.analysis.field.OutputField.look_ahead", None)
    assert not cnncalc.field(model("2x64", CENTRED), verify=True).passed


def test_verify_shows_the_seams_of_a_norm_and_passes():
    found = cnncalc.field(model("2x64", CENTRED, "instancenorm"), verify=True)
    assert (found.verified.tiled_equals_whole, found.passed) == (False, True)


def test_verify_leaves_out_tiles_that_the_model_cannot_run():
    found = cnncalc.field(model("2x20", CAUSAL, "reshape: [1, 2, 20]"), verify=True)
    assert (found.verified.tiled_equals_whole, found.verified.future_changes_nothing) == (None, True)
    assert "Tiles were not run" in found.text()


def test_the_waste_of_a_tile():
    tile = record("2x64x64", conv(5, 2), tile="20x40")["tile"]
    assert (tile["stride"], tile["waste"]) == ((16, 36), pytest.approx(1 - 16 * 36 / 800))


def test_the_original_u_net_overlaps_as_its_paper_says():
    """A tile of 572 gives 388 outputs, of which whole steps of 16 are kept."""
    assert cnncalc.field("unet", tile=572).tile.stride == (384, 384)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["resnet18", "--until", "stage2", "--tile", "96"], 1, "is all margin. The smallest is 112×112"),
        (["resnet18"], 0, "is stage4.1.relu2, with 435×435"),
        (["resnet18", "--tile", "96"], 2, "has no positions"),
        (["resnet18", "--verify"], 2, "has no positions"),
        (["tcn", "--tile", "8x8"], 2, "give one size"),
        (["tcn", "--tile", "big"], 2, "is not a size"),
        (["tcn", "--tile", "0"], 2, "is not a size"),
        (["unet", "--tile", "512"], 2, "try 508x508 or 524x524"),
    ],
)
def test_the_command(arguments, code, words):
    result = run("field", *arguments, "--wide")
    assert (result.exit_code, words in result.output) == (code, True), result.output


def test_a_model_that_does_not_build_still_has_its_json():
    result = run("field", "lenet5", "--input", "4", "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["size"], found["diagnostics"][0]["rule"]) == (1, None, "kernel-too-large")


@pytest.mark.parametrize(
    ("item", "top", "message"),
    [
        (CAUSAL, "expect: {causal: true}", None),
        (CENTRED, "expect: {causal: true}", "net is not causal: conv2 (line 4) reads 1 input position ahead"),
        (CAUSAL, "expect: {causal: false}", "net is causal, but is expected not to be"),
        ("instancenorm: {expect: {causal: true}}", "", "instancenorm1 (line 4) normalises over the whole axis"),
        (CAUSAL, "expect: {causal: 3}", "causal"),
    ],
)
def test_lint_checks_causality(item, top, message):
    found = cnncalc.lint(cnncalc.loads(spec("40x2", CAUSAL, item, top=f"name: net\n{top}")))
    errors = [each.message for each in found if each.severity == "error"]
    assert [message in each for each in errors] == [True] * bool(message)


def test_causality_can_be_expected_of_any_model():
    assert run("lint", "tcn", "--expect", "causal=true").exit_code == 0
    assert run("lint", "ecg_1d", "--expect", "causal=true").exit_code == 1
    assert run("lint", "tcn", "--expect", "causal=maybe").exit_code == 2


@settings(max_examples=40)
@given(networks(ranks=(1, 2)))
def test_a_forward_pass_never_contradicts_the_field_of_any_layer(text):
    network = cnncalc.loads(text)
    for layer in cnncalc.analyze(network).layers[-3:]:
        if any(cnncalc.field(network, until=layer.name).axes):
            with suppress(cnncalc.UsageError):  # as for the root of a negative value
                assert cnncalc.field(network, until=layer.name, verify=True).verified.ok, layer.name
