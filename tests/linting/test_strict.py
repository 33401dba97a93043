"""`--strict` passes well-known networks, and fails on mistakes."""

import pytest

import cnncalc
from tests.support import ROOT, run

RELU = "activation: relu"
WELL_KNOWN = {
    "the Keras MNIST example": f"""
input: 28x28x1
layers:
  - conv: {{filters: 32, kernel: 3, {RELU}}}
  - maxpool: 2
  - conv: {{filters: 64, kernel: 3, {RELU}}}
  - maxpool: 2
  - flatten
  - dropout: 0.5
  - dense: {{units: 10, activation: softmax}}
""",
    "the Keras autoencoder example": f"""
input: 28x28x1
layers:
  - conv: {{filters: 32, kernel: 3, padding: same, {RELU}}}
  - maxpool: {{kernel: 2, padding: same}}
  - conv: {{filters: 32, kernel: 3, padding: same, {RELU}}}
  - maxpool: {{kernel: 2, padding: same}}
  - conv_transpose: {{filters: 32, kernel: 3, stride: 2, padding: same, {RELU}, repeat: 2}}
  - conv: {{filters: 1, kernel: 3, padding: same, activation: sigmoid}}
""",
    "an autoencoder with a linear code": f"""
input: 784
layers: [dense: {{units: 128, {RELU}}}, dense: 3, dense: {{units: 128, {RELU}}}, dense: 784]
""",
    "a bottleneck of the first ResNet-50": """
input: 56x56x256
layers:
  - residual:
      layers:
        - conv: {filters: 128, kernel: 1, stride: 2}
        - batchnorm
        - relu
        - conv: {filters: 128, kernel: 3, padding: same}
        - batchnorm
        - relu
        - conv: {filters: 512, kernel: 1}
        - batchnorm
      shortcut: [conv: {filters: 512, kernel: 1, stride: 2}, batchnorm]
""",
    "the head of FCN-32s": """
input: 7x7x4096
layers: [conv: {filters: 21, kernel: 1}, conv_transpose: {filters: 21, kernel: 64, stride: 32}]
""",
    "the start of M5": f"""
input: {{length: 8000, channels: 1}}
layers:
  - conv: {{filters: 32, kernel: 80, stride: 16, {RELU}}}
  - maxpool: 4
  - conv: {{filters: 32, kernel: 3, {RELU}}}
  - maxpool: 4
""",
}


@pytest.mark.parametrize("name", WELL_KNOWN)
def test_well_known_networks_pass(name):
    assert run("lint", "-", "--strict", input=WELL_KNOWN[name]).exit_code == 0


def test_squeezenet_passes_without_its_ignore():
    text = (ROOT / "specs" / "squeezenet1_1.yaml").read_text("utf-8").replace(", ignore: dropped-input", "")
    result = run("lint", "-", "--strict", input=text)
    assert (result.exit_code, result.stdout.count("note[dropped-input]")) == (0, 1)


@pytest.mark.parametrize(
    ("layers", "rule"),
    [
        ("avgpool: 4", "dropped-input"),
        ("maxpool: 2, relu, upsample: 2", "dropped-input"),
        ("conv: {filters: 8, kernel: 1, stride: 2}", "stride-skips-input"),
        ("conv: {filters: 8, kernel: 1, padding: 1}", "padding-only-window"),
        ("flatten, dense: 64, dense: 10", "missing-activation"),
        ("flatten, dense: 10, relu, softmax", "activation-before-softmax"),
        ("relu, tanh: {from: input}", "unused-layer"),
    ],
)
def test_mistakes_fail(layers, rule):
    result = run("lint", "-", "--strict", input=f"input: 7x7x3\nlayers: [{layers}]")
    assert result.exit_code == 1
    assert f"warning[{rule}]" in result.stdout


def test_repeats_of_a_note_are_one_finding():
    (found,) = cnncalc.lint(cnncalc.loads("input: 8\nlayers:\n" + "  - dense: 8\n  - batchnorm\n" * 3))
    assert (found.rule, found.line, found.occurrences) == ("redundant-bias", 3, 3)
    assert found.notes == ("also in dense2 (line 5) and dense3 (line 7)",)


def test_a_summary_shows_a_dropped_position_but_no_note_of_taste():
    shown = run("-", input=WELL_KNOWN["the Keras MNIST example"]).stderr
    assert "note[dropped-input]: maxpool2 drops a row and a column of its 11×11 input" in shown
    assert "dense-dominates" not in shown
