"""What every command does alike: in JSON on a broken model, under tab completion, and on streams that fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from cnncalc.cli import cli
from tests.support import run

COMMAND = [sys.executable, "-m", "cnncalc"]


@pytest.mark.parametrize(
    "command",
    ["summary", "explain", "verify", "sizes", "sweep --over input=8", "diff lenet5", "draw", "convert --to yaml"],
)
def test_a_broken_model_still_has_its_json(command):
    result = run(*command.split(), "-", "--json", input="input: 8x8x1\nlayers: [nonsense]")
    assert (result.exit_code, result.stderr) == (1, "")
    assert [each["rule"] for each in json.loads(result.stdout)["diagnostics"]] == ["unknown-layer"]


def test_diff_reports_a_fault_of_both_sides_once():
    found = json.loads(run("diff", "lenet5", "lenet5", "--input", "28", "--json").stdout)["diagnostics"]
    assert [each["layer"] for each in found] == ["conv3"]


def test_a_layer_with_no_file_has_no_line():
    (layer,) = json.loads(run("layer", "relu", "--input", "4", "--json").stdout)["layers"]
    assert layer["line"] is None


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("lint le", ["plain,lenet5", "plain,left.yaml"]),
        ("lint lef", ["file,lef"]),
        ("l", ["plain,layer", "plain,lint", "plain,list", "plain,lenet5", "plain,left.yaml"]),
        ("lint --ignore checkerboard,dropped", ["plain,checkerboard,dropped-input"]),
        ("layer nonsense --k", []),
    ],
)
def test_completion(typed, offered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("left.yaml").touch()
    words = {"COMP_WORDS": f"cnncalc {typed}", "COMP_CWORD": str(len(typed.split()))}
    result = CliRunner().invoke(cli, prog_name="cnncalc", env={"_CNNCALC_COMPLETE": "bash_complete", **words})
    assert (result.exit_code, result.stdout.split()) == (0, offered)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_help_into_a_full_disk():
    with open("/dev/full", "w") as full:
        result = subprocess.run([*COMMAND, "--help"], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (result.returncode, result.stderr) == (2, "error: output: No space left on device\n")


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
def test_a_closed_standard_input():
    result = subprocess.run(["sh", "-c", '"$@" <&-', "sh", *COMMAND, "-"], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (2, "error: can't read standard input: it is closed\n")
