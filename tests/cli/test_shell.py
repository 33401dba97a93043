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


@pytest.mark.parametrize("arguments", ["-f markdown", "-f csv", "-f latex", "convert --to yaml", "lint -f github"])
def test_formats_for_programs_are_utf8_under_a_code_page(arguments):
    spec = "input: 9x9x1\nlayers: [maxpool: {kernel: 2, name: 池é}]".encode()
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run([*COMMAND, *arguments.split(), "-"], input=spec, capture_output=True, env=environment)
    assert "池é" in result.stdout.decode()


def test_a_table_is_utf8_in_a_file_and_plain_in_a_pipe(tmp_path):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    with open(tmp_path / "table.txt", "wb") as file:
        subprocess.run([*COMMAND, "lenet5"], stdout=file, env=environment, check=True)
    assert "28×28×6" in (tmp_path / "table.txt").read_text(encoding="utf-8")
    assert b"28x28x6" in subprocess.check_output([*COMMAND, "lenet5"], env=environment)


@pytest.mark.parametrize("arguments", ["lenet5", "draw lenet5", "convert lenet5 --to onnx"])
def test_a_null_device_that_claims_to_be_a_terminal(arguments):
    """As Windows's NUL does."""
    program = "import os, sys; os.isatty = sys.stdout.isatty = lambda *_: True; import cnncalc.__main__ as m; m.main()"
    subprocess.run([sys.executable, "-c", program, *arguments.split()], stdout=subprocess.DEVNULL, check=True)


@pytest.mark.parametrize("module", ["typing", "click", "yaml", "cnncalc.report.grid", "numpy"])
def test_ctrl_c_during_an_import(module):
    program = f"""if True:
        import runpy, signal, sys
        sys.modules.pop("typing", None)
        signal.signal(2, signal.default_int_handler)
        sys.addaudithook(lambda event, args: event == "import" and args[0] == {module!r} and signal.raise_signal(2))
        runpy.run_module("cnncalc", run_name="__main__")"""
    result = subprocess.run([sys.executable, "-c", program, "verify", "lenet5"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (130, "")


def test_one_input_does_not_replace_another():
    result = run("lenet5", "--input", "32", "--input", "64")
    assert result.exit_code == 2
    assert "`64` would replace `32`; give each input its name" in result.stderr
