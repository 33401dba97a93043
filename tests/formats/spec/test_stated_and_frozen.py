"""`trainable`, `--freeze`, further outputs, and layers that state their own figures."""

import json

import pytest
import yaml

import cnncalc
from tests.support import build, figures, run, spec

BLOCK = "blocks: {unit: {args: {%s}, layers: [dense: 3, batchnorm]}}"


@pytest.mark.parametrize(
    ("items", "top", "trainable"),
    [
        (["dense: {units: 3, trainable: false}", "dense: 2"], "", 8),
        (["group: {layers: [dense: 3, dense: {units: 3, trainable: true}], trainable: false}", "dense: 2"], "", 8),
        (["unit: {trainable: tune}", "dense: 2"], BLOCK % "" + "\nvars: {tune: false}", 8),
        (["unit: {trainable: false}"], BLOCK % "trainable: true", 15 + 6),  # the block's own argument
        (["dense: 4", "dense: {units: 4, share: dense1, trainable: false}"], "", 0),
    ],
)
def test_trainable_reaches_all_inside(items, top, trainable):
    assert figures(spec("4", *items, top=top)).totals.trainable_params == trainable


def test_frozen_weights_stay_frozen_at_another_size():
    model = cnncalc.loads(spec("8x8x3", "conv: {K: 2, F: 1, trainable: false}", "conv: {K: 1, F: 1}"))
    assert [cnncalc.analyze(model, input=size).totals.trainable_params for size in (8, 9, 10)] == [3, 3, 3]


@pytest.mark.parametrize(("patterns", "trainable"), [(["stage*", "stem"], 513_000), (["*.bias"], 11_689_512 - 5_800)])
def test_freeze(patterns, trainable):
    assert cnncalc.analyze("resnet18", freeze=patterns).totals.trainable_params == trainable


def test_the_table_shows_what_is_frozen():
    assert "trainable" not in run("lenet5").stdout
    assert "61,550 parameters are trainable, and 156 frozen." in run("lenet5", "--freeze", "conv1").stdout


@pytest.mark.parametrize(("pattern", "message"), [("cnv1", "did you mean `conv1`"), ("flatten1", "that has weights")])
def test_a_pattern_that_freezes_nothing_is_refused(pattern, message):
    result = run("lenet5", "--freeze", pattern)
    assert result.exit_code == 2 and message in result.stderr


def test_what_until_cuts_off_is_unused():
    totals = cnncalc.analyze("lenet5", until="conv1").totals
    assert (totals.params, totals.unused_params) == (156, 61_550)
    graph = cnncalc.analyze("lenet5", until="conv1", dtype="float16").graph
    assert sum(array.bytes for array in graph.unused_arrays) == 2 * 61_550


def test_a_state_feeds_another_layer():
    encoder = "lstm: {name: encoder, units: 4, return_state: true}"
    decoder = 'lstm: {units: 4, return_sequences: true, from: [input, encoder:hidden, "encoder:cell"]}'
    text = spec("{channels: 3, length: 5}", encoder, decoder)
    assert figures(text).graph.outputs == {"lstm1": (4, 5)}
    assert cnncalc.verify(cnncalc.loads(text)).ok
    assert [each.rule for each in build(text.replace(", return_state: true", "")).diagnostics] == ["unknown-name"]


def test_a_long_sequence_is_only_a_factor():
    assert figures(spec("{channels: 3, length: 2147483648}", "gru: 4")).totals.macs == 84 * 2**31


CUSTOM = spec("8x8x3", "custom: {name: fancy, output: 4x4x5, params: 100, macs: 2K}", "conv: {K: 1, F: 1}")


def test_verify_says_what_it_could_not_check():
    result = run("verify", "-", input=CUSTOM)
    assert result.exit_code == 0 and "on 1 layer\n  could not check fancy" in result.stdout
    record = json.loads(run("verify", "-", "--json", input=CUSTOM).stdout)
    assert (record["unchecked"], [layer["ok"] for layer in record["layers"]]) == (["fancy"], [None, True])


def test_stated_figures_are_in_doubt_at_another_size():
    assert build(CUSTOM, inputs={None: "8"}).diagnostics == []
    assert [(each.rule, each.layer) for each in build(CUSTOM, inputs={None: "9"}).diagnostics] == [
        ("fixed-size", "fancy")
    ]


def test_a_stated_layer_has_no_field_and_is_not_run():
    assert [layer.receptive_field for layer in figures(CUSTOM).layers] == [None, None]
    with pytest.raises(cnncalc.UsageError, match="fancy only states its figures"):
        cnncalc.forward(cnncalc.loads(CUSTOM), [[[0.0] * 8] * 8] * 3)


@pytest.mark.parametrize("with_libyaml", {yaml.__with_libyaml__, False})
def test_names_as_json_and_quotes_write_them(with_libyaml, monkeypatch):
    monkeypatch.setattr(yaml, "__with_libyaml__", with_libyaml)
    graph = build(json.dumps({"name": "net 🚀", "inputs": {"image:0": "9x9x3"}, "layers": ["relu"]}))
    assert (graph.name, list(graph.inputs), graph.diagnostics) == ("net 🚀", ["image:0"], [])


@pytest.mark.parametrize(
    ("value", "trainable", "warned"), [(0, 0, False), (1, 36, False), ("None", 36, False), ("maybe", 36, True)]
)
def test_any_value_of_trainable_opens(value, trainable, warned):
    analysis = figures(spec(8, f"dense: {{units: 4, trainable: {value}}}"))
    assert analysis.totals.trainable_params == trainable
    assert bool(analysis.graph.diagnostics) == warned


@pytest.mark.parametrize(("value", "field"), [(0, 2), (1, 4), ("true", 4)])
def test_antialias_may_be_a_number(value, field):
    analysis = figures(spec("16x16x3", f"upsample: {{scale: 0.5, mode: linear, antialias: {value}}}"))
    assert analysis.layers[0].receptive_field == (field, field)
