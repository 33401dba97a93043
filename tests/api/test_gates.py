"""Every command tells of figures that are in doubt, and no limit is met by them."""

import json
from pathlib import Path

import pytest

import cnncalc
from tests.support import run

# Its MACs are stated for 8×8, so at any other size they are in doubt.
STATED = "input: 8x8x3\nlayers: [custom: {macs: 100}]\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.yaml").write_text(STATED)


@pytest.mark.parametrize(
    "command", ["summary", "explain", "sizes", "sweep --over batch=1", "draw", "convert --to yaml"]
)
def test_every_command_reports_a_doubt(command):
    arguments = [*command.split(), "net.yaml", "--input", 16]
    assert "keeps the `macs`" in " ".join(run(*arguments).output.split())
    assert "fixed-size" in [each["rule"] for each in json.loads(run(*arguments, "--json").stdout)["diagnostics"]]


def test_a_function_that_returns_a_file_warns():
    with pytest.warns(UserWarning, match="fixed-size"):
        cnncalc.draw("net.yaml", input=16)


def test_within_keeps_no_point_that_is_in_doubt():
    result = run("sweep", "net.yaml", "--over", "input=8,16,32", "--within", "macs=1K")
    assert "1 of 3; 2 left out as in doubt" in result.stdout
    result = run("sweep", "net.yaml", "--over", "input=16,32", "--within", "macs=1K", "--json")
    assert (result.exit_code, result.stdout, result.stderr.count("[fixed-size]")) == (1, "", 1)


def test_a_rule_is_ignored_by_the_caller_the_project_or_the_spec():
    def kept(**choices):
        return len(cnncalc.sweep("net.yaml", {"input": [16]}, within={"macs": 100}, **choices))

    assert (kept(), kept(ignore=["fixed-size"]), kept(ignore=["dropped-input"])) == (0, 1, 0)
    Path("pyproject.toml").write_text('[tool.cnncalc]\nignore = ["fixed-size"]')
    assert kept() == 1
    Path("pyproject.toml").unlink()
    Path("net.yaml").write_text(f"{STATED}ignore: [fixed-size]")
    assert kept() == 1


def test_within_takes_training_memory_and_its_optimizer():
    """A million weights take 4 MB, and as much again for the gradients. Adam's step adds three copies."""
    model = cnncalc.loads("{input: 1000, layers: [dense: {units: 1000, bias: false}]}")
    (point,) = cnncalc.sweep(model, {"batch": [1]}, within={"training_memory": "9MB"}, optimizer="sgd")
    assert 8e6 <= point.amounts["training_bytes"] < 8.1e6
    assert not cnncalc.sweep(model, {"batch": [1]}, within={"training_memory": "19MB"})
