import csv
import itertools
import json
from xml.etree import ElementTree

import pytest

import cnncalc
from cnncalc.search.values import read_values
from tests.support import BUNDLED, run

SPEC = """
input: 8x8x3
vars: {width: 4, kernel: 3, act: relu}
budget: {params: 200}
layers:
  - conv: {filters: width, kernel: kernel, bias: false, activation: act}
"""


def sweep(*arguments, spec=SPEC):
    return run("sweep", "-", *arguments, input=spec)


def records(*arguments):
    return [json.loads(line) for line in sweep(*arguments, "--json").stdout.splitlines()]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0.1..0.7:0.1", "0.1 0.2 0.3 0.4 0.5 0.6 0.7"),
        ("0.25..1:0.25", "0.25 0.5 0.75 1"),
        ("1..3, 8,10..15:4", "1 2 3 8 10 14"),
        ("3..1", "3 2 1"),
        ("16..200:x2", "16 32 64 128"),
        ("[1,2],[3,[4]],max(1,2),'a,b'", "[1,2] [3,[4]] max(1,2) 'a,b'"),
        ("480x640,relu", "480x640 relu"),
    ],
)
def test_values(text, values):
    assert read_values("x", text) == values.split()


def test_each_combination_in_order():
    rows = records("--over", "width=2,8", "--over", "input=5..6")
    assert [(row["set"], row["input"], row["totals"]["macs"], row["over_budget"]) for row in rows] == [
        ({"width": width}, [3, size, size], 27 * width * (size - 2) ** 2, ["params"] * (27 * width > 200))
        for width in (2, 8)
        for size in (5, 6)
    ]


def test_a_combination_that_fails_is_a_row_with_its_reason():
    good, bad = records("--over", "kernel=3,9")
    assert (good["error"], bad["totals"], bad["set"]) == (None, None, {"kernel": 9})
    assert "9×9 kernel does not fit" in bad["error"]
    table = sweep("--over", "kernel=3,9")
    assert table.exit_code == 0
    assert "kernel-too-large" in table.stdout
    assert f"kernel=9: {bad['error']}" in table.stdout
    assert sweep("--over", "kernel=9,11").exit_code == 1
    assert [bool(row["error"]) for row in records("--over", "input=0,4")] == [True, False]


def test_within_keeps_those_that_fit():
    result = sweep("--over", "width=1..9", "--within", "params=135", "--within", "weight_memory=1KiB", "--json")
    assert [json.loads(line)["set"]["width"] for line in result.stdout.splitlines()] == [1, 2, 3, 4, 5]
    assert "5 of 9" in result.stderr


def test_csv_keeps_text_as_text():
    rows = list(csv.DictReader(sweep("--over", "width=2,-1,'=1'", "--format", "csv").stdout.splitlines()))
    assert [(row["width"], row["params"]) for row in rows] == [("2", "54"), ("-1", ""), ("'=1'", "")]
    assert all(row["error"] and row["error"][0] not in "=+-@" for row in rows[1:])


def test_a_swept_size_keeps_the_channels_of_input():
    assert records("--input", "9x9x1", "--over", "input=5")[0]["input"] == [1, 5, 5]


def test_batch_dtype_words_and_lists():
    points = cnncalc.sweep(cnncalc.loads(SPEC), {"batch": [1, 2], "dtype": "int8", "act": ["tanh"], "kernel": [(1, 3)]})
    assert [(each.totals.macs, each.totals.weight_bytes) for each in points] == [(36 * 48, 36), (2 * 36 * 48, 36)]
    assert points[0].set == {"act": "tanh", "kernel": [1, 3]}


def test_one_of_several_inputs():
    model = cnncalc.loads(
        "inputs: {a: 8x8x1, b: 4x4x1}\nlayers: [maxpool: {from: a, kernel: 2}, add: {from: [previous, b]}]"
    )
    assert [bool(each.totals) for each in cnncalc.sweep(model, {"input.a": [(8, 9), 10]})] == [True, False]
    with pytest.raises(cnncalc.UsageError, match=r"input\.a, input\.b"):
        cnncalc.sweep(model, {"input": [8]})


def test_endless_values_are_refused():
    with pytest.raises(cnncalc.UsageError, match="limit"):
        cnncalc.sweep("lenet5", {"classes": itertools.count(1)})


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_spec(name):
    assert cnncalc.sweep(name, {"batch": [2]})[0].totals.macs == 2 * cnncalc.analyze(name).totals.macs


def test_a_model_that_no_combination_mends():
    result = sweep("--over", "input=4,8", "--json", spec="input: 8x8x3\nlayers: [convv: 3]")
    assert (result.exit_code, json.loads(result.stdout)["diagnostics"][0]["rule"]) == (1, "unknown-layer")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "say what to sweep"),
        ("--over widht=1", "did you mean `width`"),
        ("--over width=1..10000000000000", "limit is 100,000"),
        ("--over width=1..400 --over input=1..400", "160,000 points"),
        ("--over width=1..4:0", "never gets to 4"),
        ("--over width=0.25..1", "needs a step"),
        ("--over width=1..4:x1", "factor above 1"),
        ("--over width=1..", "not a range"),
        ("--over width=1,,2", "empty value"),
        ("--over width=[1,2", "bracket"),
        ("--over width=1 --set width=2", "given twice"),
        ("--over input=big", "not a size"),
        ("--over batch=0", "whole number"),
        ("--over width=1 --within speed=1", "no figure `speed`"),
        ("--over width=1 --within macs=1MiB", "not a count"),
        ("--over width=1 --plot x.png", ".svg"),
        ("--over width=1..20 --over input=1..20 --plot x.svg", "20 lines"),
    ],
)
def test_wrong_usage(arguments, words):
    result = sweep(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_the_plot_is_to_scale_and_keeps_names_as_text(tmp_path):
    path = tmp_path / "cost.svg"
    assert sweep("--over", "width=1,2,5,0", "--plot", path, spec=f'name: "<b>&\\e"{SPEC}').exit_code == 0
    root = ElementTree.parse(path).getroot()
    assert root.find("{*}title").text.startswith("<b>&\\x1b")
    circles = root.find("{*}g").findall("{*}circle")
    assert [each[0].text for each in circles] == ["width=1: 27", "width=2: 54", "width=5: 135"]
    for coordinate, sign in (("cx", 1), ("cy", -1)):
        first, second, third = (sign * float(each.get(coordinate)) for each in circles)
        assert first < second
        assert third - second == pytest.approx(3 * (second - first), abs=0.5)


def test_a_sweep_that_fails_leaves_the_old_plot(tmp_path):
    path = tmp_path / "cost.svg"
    path.write_text("old")
    assert sweep("--over", "kernel=9", "--plot", path).exit_code == 1
    assert path.read_text() == "old"


def test_a_shape_in_the_other_order_is_not_misread_beside_input():
    (point,) = cnncalc.sweep("lenet5", {"input": ["3x40x48"]}, input="32x32x2")
    assert point.totals is None
    assert "looks channels first" in point.error.message


@pytest.mark.parametrize(("name", "value"), [("batch", 2), ("dtype", "int8")])
def test_a_setting_is_either_swept_or_given(name, value):
    with pytest.raises(cnncalc.UsageError, match="given twice"):
        cnncalc.sweep("lenet5", {name: [value]}, **{name: value})
