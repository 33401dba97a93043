import json

import pytest
from hypothesis import given, settings

import cnncalc
from cnncalc import layers
from cnncalc.analysis import figures
from cnncalc.core import window
from cnncalc.graph import builder
from cnncalc.verification import estimate, verify_graph
from tests.networks import networks
from tests.support import build, run

NET = """
name: net
input: 8x8x3
layers:
  - conv: {filters: 4, kernel: 3, name: first}
  - batchnorm
  - maxpool: 2
"""
BROKEN = "input: 2x2x3\nlayers: [{conv: {filters: 4, kernel: 3}}]"


def _without_statistics(layer, inputs, output):
    return dict.fromkeys(("weight", "bias"), output[:1])


@pytest.fixture
def break_formula(monkeypatch):
    """Formulas' results are cached, and a wrong one must not outlive its test."""

    def forget():
        for cached in (figures._work, builder._worked_out, builder.resized_output, estimate._kernel_need):
            cached.cache_clear()

    forget()
    yield monkeypatch.setattr
    forget()


@settings(max_examples=100)
@given(networks())
def test_random_networks_agree(text):
    result = verify_graph(build(text, batch=2))
    assert (result.ok, result.failure, result.mismatches) == (True, None, [])


def test_measured_totals():
    result = cnncalc.verify(cnncalc.loads(NET), batch=2, dtype="int8")
    macs = 2 * (6 * 6 * 4) * (3 * 3 * 3)
    assert result.ok
    assert result.measured == (112 + 8, 8, macs, 2 * macs + 2 * (144 + 2 * 144 + 3 * 36))


@pytest.mark.parametrize(
    ("owner", "formula", "wrong", "line"),
    [
        (layers.Conv, "count_macs", lambda *_: 1000, "first: MACs calculated 1,000, measured 3,888"),
        (layers.Conv, "arrays", lambda *_: {"weight": (4, 3, 3, 3)}, "first: params calculated 108, measured 112"),
        (layers.BatchNorm, "arrays", _without_statistics, "batchnorm1: buffers calculated 0, measured 8"),
        (layers.MaxPool, "other_flops", lambda *_: 144, "maxpool1: FLOPs calculated 144, measured 108"),
        (
            window.Window,
            "outputs",
            property(lambda self: self.travel // self.stride),
            "first: shape calculated 5×5×4, measured 6×6×4",
        ),
    ],
)
def test_a_wrong_formula_is_caught(break_formula, owner, formula, wrong, line):
    break_formula(owner, formula, wrong)
    result = run("verify", "-", input=NET)
    assert result.exit_code == 1
    assert "DIFFERS" in result.stdout
    assert f"\n  {line}\n" in result.stdout


def test_a_layer_that_the_formula_wrongly_accepts_stops_the_pass(break_formula):
    break_formula(window.Window, "outputs", property(lambda self: 1))
    result = run("verify", "-", input=BROKEN)
    assert result.exit_code == 1
    assert "not run" in result.stdout
    assert "conv1 could not run: a window that reaches over 3 positions does not fit an axis of 2" in result.stdout


def test_progress_rises_to_its_total():
    calls = []
    verify_graph(build(NET), progress=lambda *call: calls.append(call))
    assert len(calls) == 3
    assert calls == sorted(set(calls))
    assert calls[-1][0] == calls[-1][1]


def test_json_has_both_sides(break_formula):
    break_formula(layers.BatchNorm, "arrays", _without_statistics)
    record = json.loads(run("verify", "-", "--json", "--seed", -5, input=NET).stdout)
    first = {"shape": [4, 6, 6], "params": 112, "buffers": 0, "macs": 3888, "flops": 7920}
    assert record["layers"][0] == {"name": "first", "type": "conv", "ok": True, "calculated": first, "measured": first}
    assert record["measured"] == {"params": 120, "buffers": 8, "macs": 3888, "flops": 8316}
    assert record["mismatches"] == [{"layer": "batchnorm1", "figure": "buffers", "calculated": 0, "measured": 8}]
    assert (record["ok"], record["seed"]) == (False, -5)


def test_a_model_that_does_not_build_does_not_stop_the_others(tmp_path):
    (tmp_path / "bad.yaml").write_text(BROKEN)
    result = run("verify", "--quiet", tmp_path / "bad.yaml", "-", input=NET)
    assert result.exit_code == 1
    assert result.stdout == "ok: net: a forward pass agrees with the calculation on 3 layers\n"
    assert "error[kernel-too-large]" in result.stderr
    record = json.loads(run("verify", "--json", tmp_path / "bad.yaml").stdout)
    assert (record["ok"], record["measured"], record["diagnostics"][0]["rule"]) == (False, None, "kernel-too-large")
    with pytest.raises(cnncalc.ModelError, match="kernel-too-large"):
        cnncalc.verify(tmp_path / "bad.yaml")


def test_names_stay_text():
    result = run("verify", "-", input='name: "a\\e[31m"\ninput: 3\nlayers: [relu]')
    assert "ok: a\\x1b[31m:" in result.stdout
