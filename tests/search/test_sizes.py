import json

import pytest

import cnncalc
from tests.support import BUNDLED, run

JOINED = """
input: 30x30x1
layers:
  - maxpool: 2
  - maxpool: 2
  - upsample: 4
  - concat: {name: join, from: [previous, input]}
"""
FIXED = (
    "input: 32x32x1\nlayers: [conv: {filters: 2, kernel: 5}, maxpool: 4, flatten, dense: {units: 3, in_features: 98}]"
)


def record(*arguments, input=None):
    result = run("sizes", *arguments, "--json", input=input)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_unet():
    found = record("unet")
    assert (found["minimum"], found["minimum_is_true"], found["range"]) == (188, True, [1, 1024])
    assert found["valid"] == list(range(188, 1025))
    assert found["exact"] == list(range(188, 1025, 16))
    assert found["exact_rule"] == {"text": "188 + 16n", "starts": [188], "step": 16, "others": []}
    assert found["nearest"]["exact"] == [[556, 556], [588, 588]]
    firsts = [(each["layer"], each["effect"], each["sizes"][:2]) for each in found["constraints"]]
    assert firsts == [(f"pool{n + 1}", "drops", [188 + 2**n, 188 + 3 * 2**n]) for n in range(4)]


@pytest.mark.parametrize("span", ["300..320", "1..20"])
def test_the_minimum_is_looked_for_outside_the_range(span):
    found = record("unet", "--range", span)
    assert (found["minimum"], found["minimum_is_true"]) == (188, True)


def test_a_minimum_that_is_not_proved_says_so():
    spec = "input: {length: 20000, channels: 1}\nlayers: [maxpool: 10000]"
    assert "15000 is the smallest in this range" in run("sizes", "-", "--range", "15000..15002", input=spec).stdout
    assert cnncalc.sizes(cnncalc.loads(spec), (8000, 10001)).minimum_is_true


def test_a_model_that_does_not_build_at_its_own_size():
    found = record("-", "--range", "1..64", input=JOINED)
    assert found["valid"] == found["exact"] == list(range(4, 65, 4))
    assert found["current"] == {"size": [30, 30], "valid": False, "exact": False}
    assert found["nearest"]["valid"] == [[28, 28], [32, 32]]
    assert [each["layer"] for each in found["constraints"]] == ["join"]


def test_unequal_axes_move_on_their_own():
    found = cnncalc.sizes(cnncalc.loads(JOINED), "1..64", input=(20, 33))
    assert found.nearest_valid == [(20, 32), (20, 36)]


def test_fixed_in_features():
    assert record("-", input=FIXED)["valid"] == [32, 33, 34, 35]  # (size − 4) // 4 = 7
    assert "dense1 takes exactly 98 values" in run("sizes", "-", input=FIXED).stdout


def test_the_default_range_moves_to_where_the_model_builds():
    spec = "input: {length: 160000, channels: 1}\nlayers: [flatten, dense: {units: 1, in_features: 30}]"
    assert cnncalc.sizes(cnncalc.loads(spec)).valid == [30]


def test_the_sizes_that_keep_the_weights():
    assert cnncalc.sizes("lenet5", "1..64").same_weights == [32, 33, 34, 35]
    assert cnncalc.sizes("resnet8", "1..64").same_weights is None


def test_one_axis_leaves_aside_what_the_other_drops():
    model = cnncalc.loads("input: {height: 9, width: 12, channels: 1}\nlayers: [maxpool: [2, 3]]")
    across = cnncalc.sizes(model, "1..13", axis="width")
    assert (across.minimum, across.exact, across.held_drop.axis) == (3, [3, 6, 9, 12], 1)
    assert cnncalc.sizes(model, "1..13").exact == [6, 12]


def test_three_dimensions():
    model = cnncalc.loads("input: {depth: 5, height: 8, width: 8, channels: 1}\nlayers: [maxpool: [5, 2, 2]]")
    assert cnncalc.sizes(model, range(1, 21)).exact == [10, 20]
    assert cnncalc.sizes(model, range(1, 9), axis="h,w").exact == [2, 4, 6, 8]


def test_several_inputs():
    model = cnncalc.loads(
        "inputs: {notes: 7, image: 16x16x3, mask: 8x8x1}\n"
        "layers: [maxpool: {from: image, kernel: 2}, concat: {from: [previous, mask]}, flatten, "
        "concat: {from: [previous, notes]}]"
    )
    assert cnncalc.sizes(model, "1..40").valid == [16, 17]
    assert cnncalc.sizes(model, "1..40", vary="mask").valid == [8]
    assert cnncalc.sizes("siamese", "1..2").inputs == ["left", "right"]


def test_a_flat_input_varies_its_length():
    assert cnncalc.sizes("medical_codes", "1..8").valid == [5, 6, 7, 8]


@pytest.mark.parametrize(("length", "ends"), [(100, (1, 1024)), (1000, (1, 1280)), (160_000, (157_952, 162_048))])
def test_the_default_range_holds_the_models_own_size(length, ends):
    tried = cnncalc.sizes(cnncalc.loads(f"input: {{length: {length}, channels: 1}}\nlayers: [relu]")).tried
    assert (tried[0], tried[-1]) == ends


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_spec_accepts_its_own_size(name):
    own = cnncalc.analyze(name).graph.inputs.copy().popitem()[1][-1]
    result = run("sizes", name, "--range", f"{own}..{own + 1}")
    assert result.exit_code == 0
    assert f"builds   {own}" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80


@pytest.mark.parametrize("layers", ["[convv: 3]", "[dense: 3]", "[oops"])
def test_a_model_that_no_size_mends(layers):
    spec = f"input: 8x8x3\nlayers: {layers}"
    result = run("sizes", "-", "--json", input=spec)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["minimum"], found["valid"]) == (1, None, [])
    assert found["diagnostics"]
    with pytest.raises(cnncalc.ModelError):
        cnncalc.sizes(cnncalc.loads(spec))


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [
        ("--range", "1..100001", "limit is 100,000"),
        ("--range", "9..3", "must run upwards"),
        ("--range", "0..3", "at least 1"),
        ("--range", "200-300", "LO..HI"),
        ("--axis", "widht", "did you mean `width`"),
        ("--vary", "image", "no input named"),
        ("--set", "nothing=1", "no variable"),
    ],
)
def test_wrong_usage(option, value, words):
    result = run("sizes", "unet", option, value)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_runs_that_repeat_are_spelt_out():
    text = run("sizes", "-", input="input: 8x8x1\nlayers: [maxpool: 4, upsample: 4, add: [previous, input]]").stdout
    assert "add1: 5..7, 9..11 and so on, in steps of 4" in text
