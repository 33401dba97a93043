import json

import pytest

import cnncalc
from cnncalc.formats.spec.source import SpecSource
from cnncalc.linting.fixes.advisor import MOST_WORK
from tests.support import run

UNET = """\
input: {size}
blocks:
  down: [conv: {{filters: 8, kernel: 3, padding: 1, activation: relu}}]
layers:
  - down: {{name: enc1}}
  - maxpool: {{name: pool1, kernel: 2}}
  - down: {{name: enc2}}
  - maxpool: {{name: pool2, kernel: 2}}
  - upsample: {{name: up2, scale: 2}}
  - concat: {{from: [up2, enc2]}}
  - upsample: {{name: up1, scale: 2}}
  - concat: {{from: [up1, enc1]}}
"""
RESNET = """\
input: 32x32x16
blocks:
  conv_bn:
    args: {filters: required, stride: 1}
    layers: [conv: {filters: filters, kernel: 3, stride: stride, padding: 1, bias: false}, batchnorm]
  basic:
    args: {width: required, stride: 1}
    layers:
      - residual:
          layers: [conv_bn: {filters: width, stride: stride}, relu, conv_bn: width]
          SHORTCUT
layers: [basic: 16, basic: {width: 32, stride: 2}, basic: {width: 64, stride: 2}]
"""


def error(text, **options):
    (found,) = [each for each in cnncalc.lint(cnncalc.loads(text), **options) if each.severity == "error"]
    return found


@pytest.fixture
def builds(monkeypatch):
    """The number of layers in each build."""
    counts, build = [], SpecSource.build

    def counted(source, overrides):
        graph = build(source, overrides)
        counts.append(len(graph.nodes) + len(graph.unbuilt))
        return graph

    monkeypatch.setattr(SpecSource, "build", counted)
    return counts


def test_a_mismatch_names_the_pool_that_dropped_a_row():
    found = error(UNET.format(size="62x62x3"))
    assert found.message == "concat1 joins 30×30×8 (up2) with 31×31×8 (enc2)"
    assert found.notes == ("pool2 dropped a row and a column: (31 − 2)/2 + 1 = 15.5",)
    assert found.help.startswith(
        "the nearest input sizes that work are 60 and 64; or add `pad: {from: up2, like: enc2}`"
    )


def test_each_axis_moves_only_as_far_as_it_must():
    assert "are 40×60 and 40×64;" in error(UNET.format(size="40x62x3")).help
    assert "are 40×60 and 44×64;" in error(UNET.format(size="41x62x3")).help


def test_a_stride_that_rounds_up_is_a_cause():
    layers = "conv: {filters: 3, kernel: 3, stride: 2, padding: 1}, upsample: 2, add: [previous, input]"
    found = error(f"input: 15x15x3\nlayers: [{layers}]")
    assert found.notes == ("conv1 rounded 15/2 up to 8",)
    assert "14 and 16; or add `crop: {like: input}` before add1" in found.help


def test_a_kernel_too_large_gets_the_smallest_input_and_edits():
    # Backwards from 3: 6, 8, 16, 18.
    found = error(
        "input: 12x12x1\nlayers:\n- group: {repeat: 2, layers: [depthwise_conv: 3, maxpool: 2]}\n- avgpool: 3"
    )
    assert (
        found.help == "use an input of at least 18×18; or set `padding: 1` on avgpool1; or set `kernel: 1` on avgpool1"
    )
    assert found.notes[0].startswith("the size goes 12×12 → 10×10 (group1.0.depthwise_conv1) → 5×5")


@pytest.mark.parametrize(("model", "given", "least"), [("alexnet", 20, "63×63"), ("vgg16", "100x20", "100×32")])
def test_a_bundled_spec_gets_sizes_only(model, given, least):
    with pytest.raises(cnncalc.ModelError) as raised:
        cnncalc.analyze(model, input=given)
    assert [each.help for each in raised.value.diagnostics] == [f"use an input of at least {least}"]


@pytest.mark.parametrize("size", [28, 64])
def test_declared_features_lead_to_the_input_that_gives_them(size):
    layers = "conv: {filters: 16, kernel: 5}, maxpool: 4, flatten, Linear: {in_features: 784, out_features: 10}"
    found = error(f"input: {size}x{size}x1\nlayers: [{layers}]")
    side = (size - 4) // 4
    assert found.notes == (f"the {16 * side**2} values are the {side}×{side}×16 of maxpool1, flattened",)
    assert found.help.startswith(f"use an input of 32×32; or set `in_features: {16 * side**2}` on dense1")


def test_a_fix_in_a_block_uses_its_arguments_so_that_it_holds_for_every_call():
    projection = "shortcut: [conv: {filters: width, kernel: 1, stride: stride}]"
    assert error(RESNET.replace("SHORTCUT", "")).help == f"set `{projection}` on the residual"
    assert cnncalc.analyze(cnncalc.loads(RESNET.replace("SHORTCUT", projection))).graph.nodes[-1].shape == (64, 8, 8)
    unstrided = RESNET.replace("SHORTCUT", "shortcut: [conv_bn: width]")
    assert error(unstrided).help.startswith("set `stride: stride` on the call of conv_bn (line 11)")


def test_a_value_that_suits_only_one_round_is_not_offered():
    found = error("input: 8x8x3\nlayers: [conv: {filters: 8, kernel: 1, in_channels: 3, repeat: 2}]")
    assert found.help == "leave `in_channels` out of conv1.1"


def test_the_edit_that_meets_expect_wins():
    spec = "input: 8x8x4\nlayers: [residual: [conv: {filters: 6, kernel: 1}]]\n"
    assert error(spec).help.count("; or ") == 1
    assert error(spec + "expect: {output: 8x8x4}").help == "set `filters: 4` on conv1 (line 2)"


def test_a_fix_that_uncovers_another_fault_says_so():
    found = error("input: 8x8x4\nlayers: [residual: [depthwise_conv: 3], dense: 2]")
    assert found.help == "set `padding: 1` on depthwise_conv1 (line 2) (then dense1 needs a change too)"


@pytest.mark.parametrize(
    "item",
    [
        "conv: {filters: 2, kernel: 5, padding: 0}",
        "{conv: 2, F: 5, P: 0}",
        "{type: conv, args: {filters: 2, kernel: 5, pad: 0}}",
        "Conv2d: {out_channels: 2, kernel_size: (5, 5), padding: None}",
        "conv: {<<: *base, filters: 2}",
        "conv: *base",
        "depthwise_conv: 5",
    ],
)
def test_edits_are_confirmed_however_the_item_is_written(item):
    found = error(f"meta: &base {{filters: 2, kernel: 5, padding: 0}}\ninput: 3x3x1\nlayers:\n  - {item}")
    assert found.help.endswith(f"set `padding: 1` on {found.layer}; or set `kernel: 3` on {found.layer}")


def test_an_inserted_layer_is_named_where_it_would_shift_a_name_in_use():
    layers = "conv: {filters: 6, kernel: 1}, add: [conv1, input], conv: {filters: 2, kernel: 1}, relu: {from: conv2}"
    assert "kernel: 1, name: fit1}` before add1" in error(f"input: 8x8x4\nlayers: [{layers}]").help


def test_a_transposed_convolution_that_trims_everything():
    found = error("input: 2x2x1\nlayers: [conv_transpose: {filters: 1, kernel: 1, padding: 1}]")
    assert found.help == "use an input of at least 3×3; or set `padding: same` on conv_transpose1"


def test_a_name_that_needs_quotes_does_not_break_the_search():
    found = error('input: 5x5x1\nlayers: [maxpool: {kernel: 2, stride: 1, name: "*a"}, add: ["*a", input]]')
    assert found.help == "set `padding: same` on *a (line 2)"


def test_a_clean_model_is_built_once(builds):
    assert cnncalc.lint("resnet50") == []
    assert len(builds) == 1


def test_the_search_is_bounded_for_a_large_model_with_many_faults(builds):
    faults = "".join(f"- maxpool: {{kernel: {9 + number}, from: input}}\n" for number in range(100))
    found = cnncalc.lint(cnncalc.loads(f"input: 8x8x1\nlayers:\n- relu: {{repeat: 6000}}\n{faults}"))
    assert [each.rule for each in found] == ["kernel-too-large"] * 100
    assert all(each.help for each in found)
    assert 0 < sum(builds[1:]) <= MOST_WORK


@pytest.mark.parametrize(
    ("rest", "least"),
    [
        ("maxpool: 4, flatten, dense: {units: 2, in_features: 49}", 32),  # 32..35
        ("maxpool: 4, upsample: 4, add: [conv1, previous]", 8),  # 8 + 4n
        ("maxpool: 4, flatten, reshape: [-1, 2]", 12),  # 12..15, 20..23 and so on
    ],
)
def test_at_least_is_said_only_if_larger_inputs_work_too(rest, least):
    found = error(f"input: 3x3x1\nlayout: channels_last\nlayers: [conv: {{filters: 1, kernel: 5}}, {rest}]")
    assert found.help.startswith(f"use an input of {least}×{least} (the smallest that works); or ")


@pytest.mark.parametrize("size", range(93, 108))
def test_the_nearest_exact_sizes_take_one_build_each(size, builds):
    # Backwards from n: 3n, 3n + 2, 6n + 4, 6n + 6, 12n + 13.
    layers = "maxpool: {kernel: 3, stride: 2}, depthwise_conv: 3, maxpool: 2, depthwise_conv: 3, maxpool: 3"
    found = cnncalc.lint(cnncalc.loads(f"input: {size}x{size}x1\nlayers: [{layers}]"))
    if size % 12 == 1:
        assert found == []
    else:
        below = size - (size - 13) % 12
        assert found[0].help.startswith(f"an input of {below} or {below + 12} drops nothing")
        assert len(builds) <= 3 + 3 * len(found)  # and up to three edits for each finding


def test_exact_sizes_are_found_behind_an_upsample():
    (found,) = cnncalc.lint(cnncalc.loads("input: 85x85x1\nlayers: [upsample: 2, maxpool: 2, maxpool: 2]"))
    assert found.help.startswith("an input of 84 or 86 drops nothing")


def test_a_diagnostic_carries_its_fixes_as_data_and_its_end():
    text = "input: 6x6x2\nlayers:\n  - flatten\n  - dense: {units: 2, in_features: 50}"
    (found,) = json.loads(run("lint", "-", "--json", input=text).stdout)
    span = {"line": 4, "column": 5, "end_line": 4, "end_column": 10}
    assert span.items() <= found.items()
    resized, declared, left_out = found["fixes"]
    assert (resized["inputs"], resized["changes"]) == ([{"name": "input", "shape": [2, 5, 5]}], [])
    change = {"layer": "dense1", "path": "<stdin>", **span, "insert": None, "replace": None}
    assert declared["changes"] == [change | {"set": {"in_features": "72"}}]
    assert left_out["changes"] == [change | {"set": {"in_features": None}}]
    assert found["help"] == "; or ".join(fix["text"] for fix in found["fixes"])
