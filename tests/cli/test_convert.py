import ast
import json

import pytest

import cnncalc
from tests.support import run

SPEC = "name: tiny\ninput: 8x8x3\nvars: {width: 4}\nlayers: [conv: {filters: width, kernel: 3}, flatten, dense: 2]\n"
CUBIC_LINE = "input: {channels: 2, length: 8}\nlayers:\n  - upsample: {name: grow, scale: 2, mode: cubic}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.yaml").write_text(SPEC)
    return tmp_path


def test_the_result_is_all_that_is_printed_and_options_apply():
    result = run("convert", "tiny.yaml", "--to", "pytorch", "--set", "width=5", "--input", "10")
    assert (result.exit_code, result.stderr) == (0, "")
    assert ast.parse(result.stdout).body[-1].name == "Tiny"
    assert f"nn.Linear({5 * 8 * 8}, 2)" in result.stdout


def test_a_converted_spec_can_be_piped_back_in():
    text = run("convert", "-", "--to", "yaml", "--until", "conv1", "--batch", "3", input=SPEC).stdout
    totals = json.loads(run("-", "--json", input=text).stdout)["totals"]
    assert (totals["params"], totals["macs"]) == (4 * 27 + 4, 3 * 36 * 4 * 27)


def test_the_output_files_suffix_gives_the_target(folder):
    result = run("convert", "tiny.yaml", "-o", "flat.yaml")
    assert (result.exit_code, result.stdout) == (0, "")
    assert (folder / "flat.yaml").read_text() == cnncalc.convert("tiny.yaml", "yaml")


def test_json_holds_the_text_or_names_the_file():
    printed = json.loads(run("convert", "tiny.yaml", "--to", "yaml", "--json").stdout)
    saved = json.loads(run("convert", "tiny.yaml", "-o", "flat.yaml", "--json").stdout)
    assert (printed["output"], printed["text"]) == (None, cnncalc.convert("tiny.yaml", "yaml"))
    assert (saved["to"], saved["output"], saved["text"]) == ("yaml", "flat.yaml", None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CUBIC_LINE, "bad.yaml:3:5: error[cannot-convert]: grow is cubic"),
        ("input: 2x2x1\nlayers: [maxpool: 3]", "error[kernel-too-large]"),
    ],
)
def test_a_failure_leaves_the_output_file_as_it_was(folder, text, words):
    (folder / "bad.yaml").write_text(text)
    (folder / "net.py").write_text("mine")
    result = run("convert", "bad.yaml", "--to", "pytorch", "-o", "net.py")
    assert (result.exit_code, result.stdout, (folder / "net.py").read_text()) == (1, "", "mine")
    assert words in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--to yaml|pytorch|keras|onnx"),
        (["-o", "net.py"], "--to yaml|pytorch|keras|onnx"),
        (["--to", "onnx", "--json"], "name a file"),
        (["--to", "yaml", "-o", "missing/net.yaml"], "can't write missing/net.yaml"),
        (["--to", "yaml", "-o", "./tiny.yaml"], "is the model, or a file that it is read with"),
    ],
)
def test_wrong_usage(folder, arguments, words):
    result = run("convert", "tiny.yaml", *arguments)
    assert (result.exit_code, (folder / "tiny.yaml").read_text()) == (2, SPEC)
    assert words in result.stderr


def test_the_function_returns_what_it_saves(folder):
    source = cnncalc.convert(cnncalc.loads(SPEC), "pytorch", folder / "net.py", set={"width": 7})
    assert "nn.Conv2d(3, 7, kernel_size=3)" in source
    assert (folder / "net.py").read_text() == source
    with pytest.raises(cnncalc.UsageError, match="did you mean `pytorch`"):
        cnncalc.convert("tiny.yaml", "torch")


FOLLOWING = "input: 8x8x3\nlayers: [maxpool: 2, upsample: {name: up, like: input}]\n"


def test_what_is_frozen_is_named_beside_the_result():
    result = run("convert", "-", "--to", "keras", input=FOLLOWING)
    assert (result.exit_code, "Resizing(8, 8" in result.stdout or "UpSampling2D" in result.stdout) == (0, True)
    assert "warning[lossy-conversion]: the sizes of up follow the input" in result.stderr
    (found,) = json.loads(run("convert", "-", "--to", "keras", "--json", input=FOLLOWING).stdout)["diagnostics"]
    assert (found["rule"], found["layer"]) == ("lossy-conversion", "up")
    assert run("convert", "-", "--to", "yaml", input=FOLLOWING).stderr == ""


def test_the_function_warns_of_what_is_frozen():
    with pytest.warns(UserWarning, match="the sizes of up follow the input"):
        cnncalc.convert(cnncalc.loads(FOLLOWING), "keras")
