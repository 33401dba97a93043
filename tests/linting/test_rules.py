import itertools

import pytest

import cnncalc
from tests.support import ROOT


def lint(layers, input="16x16x4", more="", **options):
    return cnncalc.lint(cnncalc.loads(f"input: {input}\nlayers: [{layers}]\n{more}"), **options)


def conv(kernel, filters=4, more=""):
    return f"conv: {{filters: {filters}, kernel: {kernel}{more and ', ' + more}}}"


def test_the_bundled_specs_are_clean(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert cnncalc.lint("specs") == []


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ("maxpool: 3", [("dropped-input", "maxpool1")]),
        ("maxpool: {kernel: 3, ceil_mode: true}", []),
        (conv(3, more="stride: 2, padding: 1"), []),
        (f"pad: 1, {conv(3, more='stride: 2')}", []),
        (conv(1, more="stride: 2"), [("stride-skips-input", "conv1")]),
        (conv(3, more="stride: 2, dilation: 2, padding: 2"), [("stride-skips-input", "conv1")]),
        (f"residual: {{layers: [maxpool: 2], shortcut: [{conv(1, more='stride: 2')}]}}", []),
        (conv(3, more="padding: 2"), []),
        (conv(3, more="padding: 3"), [("padding-only-window", "conv1")]),
        (conv(3, more="padding: 24, dilation: 24"), []),
        (f"{conv(3)}, dropout, {conv(3)}", [("missing-activation", "conv2")]),
        (f"{conv(3)}, flatten, dropout, dense: 1", [("missing-activation", "dense1"), ("dense-dominates", "dense1")]),
        (f"{conv(1)}, {conv(1)}", [("missing-activation", "conv2")]),
        (f"depthwise_conv: 3, {conv(3)}", [("missing-activation", "conv1")]),
        (f"{conv('1x3')}, {conv('1x3')}", [("missing-activation", "conv2")]),
        (f"depthwise_conv: 3, {conv(1)}", []),
        (f"{conv(3, more='groups: 4')}, {conv(1)}", []),
        (f"{conv('1x7')}, {conv('7x1')}", []),
        (f"{conv(1, 2)}, {conv(1, 8)}", []),
        (f"{conv(3, more='kind: fixed')}, {conv(3)}", []),
        (f"{conv(3)}, maxpool: 2, {conv(3)}", []),
        (f"{conv(3)}, residual: [{conv(1)}]", []),
        (f"{conv(1, 1)}, softmax", [("single-class-softmax", "softmax1")]),
        (f"{conv(1, 1)}, softmax: width", []),
        ("sigmoid, dropout, log_softmax", [("activation-before-softmax", "log_softmax1")]),
        ("softmax, softmax", [("activation-before-softmax", "softmax2")]),
        ("relu, global_avgpool, softmax", []),
        ("conv_transpose: {filters: 1, kernel: [4, 3], stride: 2}", [("checkerboard", "conv_transpose1")]),
        ("conv_transpose: {filters: 1, kernel: [4, 3], stride: [2, 1]}", []),
        ("global_avgpool: true, conv_transpose: {filters: 1, kernel: 3, stride: 2}", []),
        ("global_avgpool, dense: 4, batchnorm", [("redundant-bias", "dense1")]),
        (f"{conv(3)}, relu, batchnorm", []),
        (f"{conv(3)}, residual: [batchnorm]", []),
        ("locally_connected: {filters: 1, kernel: 3}, batchnorm", []),
        (f"{conv(1)}, global_avgpool: true, fc: 1000", []),
        (f"{conv(1, more='activation: relu')}, tanh: {{from: input}}", [("unused-layer", "conv1")]),
        ("maxpool: 2, crop: {from: input, like: maxpool1}", []),
    ],
)
def test_what_is_reported(layers, expected):
    assert [(each.rule, each.layer) for each in lint(layers)] == expected


def test_windows_of_only_padding_are_counted_as_by_looking_at_each():
    for size, kernel, stride, dilation, padding in itertools.product((1, 4), (1, 2, 3), (1, 2), (1, 3, 6), (0, 2, 7)):
        starts = range(-padding, size + padding - dilation * (kernel - 1), stride)
        blind = sum(not any(0 <= start + tap * dilation < size for tap in range(kernel)) for start in starts)
        layer = conv(kernel, more=f"stride: {stride}, dilation: {dilation}, padding: {padding}")
        found = lint(layer, f"{{length: {size}, channels: 1}}", select=["padding-only-window"])
        counted = [each.message.split()[1] for each in found if each.severity == "warning"]
        assert counted == ([] if not blind else ["a"] if blind == 1 else [str(blind)]), layer


def test_a_dropped_position_is_shown_with_its_arithmetic():
    (found,) = lint("maxpool: 3", "{height: 10, width: 8, channels: 1}")
    assert found.message == (
        "maxpool1 drops a row and 2 columns of its 10×8 input: (10 − 3)/3 + 1 = 3.33… and (8 − 3)/3 + 1 = 2.66…"
    )
    assert found.help == "an input of 9×6 or 12×9 drops nothing; or set `ceil_mode: true` on maxpool1"


def test_an_unused_block_call_is_reported_on_the_call():
    (found,) = lint("unit, unit: {from: input}", more="blocks: {unit: [relu, tanh, elu]}")
    assert (found.line, found.column) == (2, 10)
    assert found.message == "unit1.elu1 reaches no output, nor do the 2 layers that lead to it"


def test_a_fault_in_a_repeated_block_is_reported_once_with_a_count():
    (found,) = lint("unit: {repeat: 5}", more=f"blocks: {{unit: [{conv(1)}, batchnorm]}}")
    assert (found.rule, found.layer, found.occurrences, found.line) == ("redundant-bias", "unit1.0.conv1", 5, 3)
    (found,) = lint("parallel: {branches: [[unit], [unit], [unit]]}", more="blocks: {unit: [maxpool: 17]}")
    assert (found.rule, found.occurrences) == ("kernel-too-large", 3)


def test_the_rest_is_checked_after_an_error_without_false_alarms():
    layers = f"{conv(1)}, {conv(1)}, maxpool: 3, maxpool: 9, upsample: {{like: conv2}}, add: [previous, conv2]"
    assert [each.rule for each in lint(layers)] == ["missing-activation", "kernel-too-large"]


def test_expectations_on_items_and_on_the_model():
    # 3·3·4·8 + 8 = 296 parameters; batch norm has 16, and 16 buffers.
    layers = conv(3, 8, "ignore: redundant-bias, expect: {params: 300, output: 14x14x8}") + ", batchnorm"
    item, model = lint(layers, more="expect: {params: 328}")
    assert (item.layer, item.message) == ("conv1", "conv1 has 296 parameters, 4 fewer than the 300 expected")
    assert (model.line, model.help) == (3, "if the layers are as meant, expect `params: 312`")
    assert "Keras's total" in model.notes[0]
    assert lint(layers, more="expect: {params: 328}", input="16x16x4", until="conv1") == []


@pytest.mark.parametrize(
    ("figure", "total"),
    # Two dense layers, 10 → 20 → 5, with a ReLU between.
    [("params", 325), ("macs", 300), ("flops", 645), ("weight_memory", 1300), ("peak_memory", 120)],
)
def test_a_budget_is_an_upper_limit(figure, total):
    layers = "dense: 20, relu, dense: 5"
    assert lint(layers, "10", f"budget: {{{figure}: {total}}}") == []
    (found,) = lint(layers, "10", f"budget: {{{figure}: {total - 1}}}")
    assert (found.rule, found.line, found.column) == ("over-budget", 3, 10)
    assert f"has {total:,} " in found.message
    assert found.notes[0].index("dense1") < found.notes[0].index("dense2")


def test_ignore_on_the_file_an_item_a_call_or_the_other_layer():
    pair = f"{conv(1)}, {conv(1)}"
    assert lint(pair, more="ignore: missing-activation") == []
    assert lint("unit: {ignore: [missing-activation]}", more=f"blocks: {{unit: [{pair}]}}") == []
    assert lint(f"{conv(1, more='ignore: missing-activation')}, {conv(1)}") == []
    assert [each.layer for each in lint(f"{conv(1, more='ignore: missing-activation')}, {pair}")] == ["conv3"]


def test_an_error_that_stops_the_build_cannot_be_switched_off():
    for found in (lint("maxpool: 17", more="ignore: kernel-too-large"), lint("maxpool: 17", ignore="kernel-too-large")):
        assert [each.notes for each in found] == [("this error stops the build, so it can't be ignored",)]
    assert [each.rule for each in lint("maxpool: 17", select=["checkerboard"])] == ["kernel-too-large"]


def test_an_included_bundled_spec_is_blamed_only_for_what_the_includer_can_change():
    layers = "include: {model: lenet5, name: base}, dense: {units: 2, from: base.flatten1}"
    assert lint(layers, "32x32x1", select=["unused-layer"]) == []
    (found,) = lint("include: lenet5", "33x33x1")
    assert (found.rule, found.path, found.line, found.calls) == ("dropped-input", "<text>", 2, ())
    assert found.help == "an input of 32 or 36 drops nothing"
    assert [each.rule for each in lint(f"{conv(1, 1)}, include: lenet5", "32x32x1")] == ["missing-activation"]


@pytest.mark.parametrize("first", ["dropout", "batchnorm"])
def test_a_perceptron_is_not_told_to_pool_its_input(first):
    spec = f"input: 28x28x1\nlayers: [{first}, flatten, dense: {{units: 100, activation: relu}}, dense: 10]"
    assert cnncalc.lint(cnncalc.loads(spec)) == []


def test_a_length_reads_as_one():
    (found,) = cnncalc.lint(cnncalc.loads("input: {length: 7, channels: 2}\nlayers: [maxpool: 2]"))
    assert found.message.startswith("maxpool1 drops a position of its 7-long input")


@pytest.mark.parametrize("layers", ["permute: [2, 3, 1]", "permute: [2, 3, 1], dropout, reshape: 16x4x2"])
def test_pooling_is_reckoned_before_the_axes_are_moved(layers):
    (found,) = lint(f"{conv(1, 2)}, {layers}, flatten, dense: 10", "8x8x2")
    assert found.help == "with `global_avgpool` after conv1, in place of flattening, it would hold 30"  # 2·10 + 10


@pytest.mark.parametrize(
    ("layer", "rule"),
    [
        (conv(3, 1, "padding: 3"), "padding-only-window"),
        (conv(2, 1, "dilation: 7, padding: 9"), "padding-only-window"),
        ("maxpool: 5", "dropped-input"),
        ("crop: 2, softmax: length, maxpool: 5", "dropped-input"),
        ("crop: 2, adaptive_avgpool: 3, maxpool: 2", "dropped-input"),
        (conv(1, 1, "stride: 3"), "stride-skips-input"),
        ("conv_transpose: {filters: 1, kernel: 3, stride: 2}", "checkerboard"),
        ("residual: [maxpool: 2]", "shape-mismatch"),
        (f"residual: [{conv(3, 1)}]", "shape-mismatch"),
        ("fc: {units: 1, in_features: 4}", "wrong-input-size"),
    ],
)
def test_sizes_past_64_bits(layer, rule):
    found = lint(f"upsample: {{scale: 2147483648, repeat: 2}}, {layer}", "{length: 9, channels: 1}")
    assert rule in [each.rule for each in found]
