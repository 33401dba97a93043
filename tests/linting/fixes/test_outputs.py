"""A shape that is not the expected one gets a fix. The sizes here are worked out with PyTorch's formulas."""

import json
from pathlib import Path

import pytest

import cnncalc
from tests.formats.keras.configs import conv, sequential
from tests.support import run

DOWN = "conv: {filters: 8, kernel: 3, stride: 2, padding: 1}, "
UP = "conv_transpose: {filters: 1, kernel: 3, stride: 2, padding: 1}, "
VALID = "conv: {filters: 8, kernel: 3}, "


def unmet(input, layers, output):
    spec = cnncalc.loads(f"input: {input}\nlayers: [{layers}]\nexpect: {{output: {output}}}")
    (found,) = cnncalc.lint(spec, select=["unmet-expectation"])
    return found


def each(kind, numbers, **arguments):
    return {f"{kind}{number}": arguments for number in numbers}


@pytest.mark.parametrize(
    ("input", "layers", "output", "changes"),
    [
        ("1x28x28", DOWN * 2 + UP * 2, "1x28x28", each("conv_transpose", [1, 2], output_padding="1")),
        ("1x28x28", DOWN * 3 + UP * 3, "1x28x28", each("conv_transpose", [2, 3], output_padding="1")),  # 4, 7, 14, 28
        ("1x256x256", DOWN * 7 + UP * 7, "1x256x256", each("conv_transpose", range(1, 8), output_padding="1")),
        ("1x15x14", DOWN + UP, "1x15x14", each("conv_transpose", [1], output_padding="[0, 1]")),
        ("3x14x14", DOWN + UP, "3x14x14", each("conv_transpose", [1], output_padding="1", filters="3")),
        (
            "100x1x1",
            "conv_transpose: {filters: 8, kernel: 4}, " + "conv_transpose: {filters: 3, kernel: 4, stride: 2}, " * 4,
            "3x64x64",
            each("conv_transpose", [2, 3, 4, 5], padding="1"),
        ),
        ("3x32x32", VALID * 12, "8x32x32", each("conv", range(1, 13), padding="1")),
        ("3x32x32", "conv: {filters: 8, kernel: 3, padding: 1}", "8x30x30", each("conv", [1], padding="0")),
        ("3x32x32", "conv: {filters: 8, kernel: 3, padding: 1}", "8x16x16", each("conv", [1], stride="2")),
        ("3x224x224", "conv: {filters: 96, kernel: 11, stride: 4}", "96x55x55", each("conv", [1], padding="2")),
        ("3x32x32", "conv: {filters: 8, kernel: 4, stride: 2}", "8x16x16", each("conv", [1], padding="1")),
        ("3x25x25", "maxpool: 2", "3x13x13", each("maxpool", [1], ceil_mode="true")),
        ("3x32x32", "maxpool: 4, upsample: 2", "3x32x32", each("upsample", [1], scale="4")),
        ("3x32x32", "flatten, dense: 100, softmax", "10", each("dense", [1], units="10")),
        ("3x32x32", f"{VALID} maxpool: 2, flatten", "2048", each("conv", [1], padding="1")),
        (
            "8x32x32",
            f"{VALID} residual: [conv: {{filters: 8, kernel: 1}}], {VALID}",
            "8x32x32",
            each("conv", [1, 3], padding="1"),
        ),
    ],
)
def test_the_likeliest_edit_comes_first(input, layers, output, changes):
    fix = unmet(input, layers, output).fixes[0]
    assert {change.layer: dict(change.arguments) for change in fix.changes} == changes


def test_an_input_size_is_offered_too():
    found = unmet("3x224x224", "conv: {filters: 96, kernel: 11, stride: 4}", "96x55x55")
    assert found.fixes[1].inputs == (("input", (3, 227, 227)),)
    assert found.help.endswith("; or use an input of 227×227; or if the layers are as meant, expect `96x54x54`")


@pytest.mark.parametrize(("layers", "output"), [("relu", "10"), ("flatten", "3x8x8"), (VALID, "8x64x64")])
def test_nothing_far_fetched_is_offered(layers, output):
    assert not any(fix.changes for fix in unmet("3x8x8", layers, output).fixes)


def test_no_edit_is_offered_that_breaks_another_expectation():
    spec = cnncalc.loads("input: 4\nlayers: [dense: 3]\nexpect: {output: 2, params: 15}")
    assert [each.fixes for each in cnncalc.lint(spec)] == [()]


@pytest.fixture
def keras_file(tmp_path):
    (tmp_path / "net.json").write_text(json.dumps(sequential((8, 8, 1), conv("a"))))  # 6×6×4
    return tmp_path / "net.json"


@pytest.mark.parametrize("command", ["summary", "lint", "explain", "verify"])
def test_expect_works_for_a_model_that_is_not_a_spec(command, keras_file):
    for met in ("output=6x6x4", "output=4x6x6", "output=6x6", "output=(None, 6, 6, 4)", "output=1x6x6x4", "params=40"):
        assert run(command, keras_file, "--expect", met).exit_code == 0, met
    result = run(command, keras_file, "--expect", "output=8x8x4")
    assert result.exit_code == 1
    assert "gives 6×6×4, but 8×8×4 is expected" in result.output
    assert 'set `padding="same"` on a' in result.output


def test_expect_in_a_declaration_and_in_python(keras_file, monkeypatch):
    monkeypatch.chdir(keras_file.parent)
    Path("pyproject.toml").write_text('[[tool.cnncalc.models]]\nmodel = "net.json"\nexpect = {params = 41}')
    assert [each.rule for each in cnncalc.lint(".")] == ["unmet-expectation"]
    assert cnncalc.lint(".", expect={"params": 40, "output": (4, 6, 6)}) == []


@pytest.mark.parametrize("options", [[], ["--select", "checkerboard"], ["--input", "320"]])
def test_expect_is_checked_whatever_else_is_chosen(options):
    assert run("lint", "resnet34", "--expect", "output=10", *options).exit_code == 1


@pytest.mark.parametrize(("given", "message"), [("outptu=3", "did you mean `output`?"), ("output=0x3", "not a shape")])
def test_a_bad_expect_is_refused(given, message):
    result = run("lenet5", "--expect", given)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_the_width_of_an_embedding_is_its_size():
    found = unmet("10", "embedding: {vocabulary: 50, size: 8}", "{length: 10, channels: 16}")
    assert [dict(change.arguments) for change in found.fixes[0].changes] == [{"size": "16"}]
