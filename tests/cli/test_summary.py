import csv
import io
import json
import os
import re
import subprocess
import sys

import pytest

from cnncalc import __version__
from cnncalc.cli import COMMANDS
from tests.support import BUNDLED, ROOT, run, spec

TINY = "name: tiny\ninput: 32x32x3\nlayers:\n  - conv: {filters: 6, kernel: 5}\n"


@pytest.fixture(autouse=True)
def narrow(monkeypatch, tmp_path):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)


def in_process(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | options.pop("env", {})
    return subprocess.run([sys.executable, *arguments], env=environment, **{"capture_output": True} | options)


def test_json_keeps_its_documented_names(tmp_path):
    (tmp_path / "tiny.yaml").write_text(TINY)
    layer = {"name": "conv1", "type": "conv", "from": ["input"], "line": 4, "shape": [6, 28, 28], "whole_input": False}
    costs = {"params": 456, "trainable_params": 456, "buffers": 0, "macs": 352800, "flops": 710304}
    assert json.loads(run("tiny.yaml", "--json").stdout) == {
        "schema_version": 1,
        "name": "tiny",
        "path": "tiny.yaml",
        "batch": 1,
        "dtype": "float32",
        "inputs": [{"name": "input", "shape": [3, 32, 32]}],
        "layers": [
            layer | costs | {"dtype": "float32", "activation_bytes": 18816, "receptive_field": [5, 5], "jump": [1, 1]}
        ],
        "outputs": [{"name": "conv1", "shape": [6, 28, 28]}],
        "totals": costs | {"weight_bytes": 1824, "activation_bytes": 31104, "peak_bytes": 31104, "unused_params": 0},
        "partial_totals": None,
        "diagnostics": [],
    }


def test_a_broken_model_still_prints_its_object():
    result = run("summary", "-", "--format", "json", input=spec("4x4x1", "relu", "maxpool: 5", "relu"))
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["totals"], len(summary["layers"])) == (1, None, 1)
    assert [(each["rule"], each["line"], each["column"]) for each in summary["diagnostics"]] == [
        ("kernel-too-large", 4, 5)
    ]


def test_one_bad_file_does_not_stop_the_others():
    result = run("lenet5", "missing.yaml", "-", "basic_cnn", "--json", input="{")
    assert [json.loads(line)["name"] for line in result.stdout.splitlines()] == ["lenet5", "<stdin>", "basic_cnn"]
    assert (result.exit_code, "missing.yaml" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["resnet51"], "did you mean `resnet50`?"),
        (["sumary", "lenet5"], "did you mean `summary`?"),
        (["."], "is a folder"),
        (["lenet5", "--batch", "0"], "--batch"),
        (["lenet5", "--set", "classes"], "NAME=VALUE"),
        (["lenet5", "--json", "--format", "csv"], "contradict"),
        (["lenet5", "--input", "8x1x32x32"], "--input 1x32x32 --batch 8"),
    ],
)
def test_wrong_usage(arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_pickle_is_never_opened(tmp_path):
    (tmp_path / "net.pth").write_bytes(b"")
    result = run("net.pth")
    assert (result.exit_code, "torch.onnx.export" in result.stderr) == (1, True)


@pytest.mark.parametrize("name", BUNDLED)
def test_the_table_fits_80_columns_with_whole_totals(name):
    table, totals = run(name).stdout, json.loads(run(name, "--json").stdout)["totals"]
    assert max(map(len, table.splitlines())) <= 80
    assert re.search(rf"^total +{totals['params']:,} +{totals['macs']:,}\b", table, re.MULTILINE)


def test_hidden_columns_are_named_and_can_be_had():
    narrow, wide = run("alexnet_2012").stdout, run("alexnet_2012", "--wide").stdout
    assert ("211,120,800" in narrow, "211,120,800" in wide) == (False, True)
    assert "--wide or a wider terminal for: FLOPs" in narrow


def test_jump_is_not_shown_without_the_field(monkeypatch):
    for width in range(60, 100):
        monkeypatch.setenv("COLUMNS", str(width))
        heading = run("lenet5").stdout.splitlines()[2]
        assert "field" in heading or "jump" not in heading


def test_numbers_stay_whole_on_any_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    assert re.search(r"conv1 +55×55×96 +34,944 +105,415,200", run("alexnet_2012").stdout)


def test_shapes_follow_the_files_order():
    table = run("-", input=spec("3x8x9", "relu")).stdout
    assert "C×H×W" in table
    assert "3×8×9" in table


def test_a_long_network_is_folded_and_says_so():
    assert "--depth 0" in run("resnet50").stdout
    assert re.search(
        r"^stage1 +32 layers +56×56×256 +215,808", run("resnet50", "--depth", "1", "--wide").stdout, re.MULTILINE
    )
    assert run("resnet50", "--depth", "0", "--wide").stdout.count(" conv ") == 53
    assert len(run("resnet50", "--format", "csv", "--depth", "1").stdout.splitlines()) == 1 + 174


def test_sort_and_top():
    rows = run("alexnet_2012", "--sort", "params", "--top", "2").stdout.splitlines()[4:7]
    assert [row[:3] for row in rows] == ["fc6", "fc7", "───"]


def test_the_sorted_column_is_never_dropped():
    assert "3,702,587,392" in run("vgg16", "--sort", "flops", "--top", "1").stdout


def test_csv_has_exact_numbers_and_one_header():
    rows = list(csv.DictReader(io.StringIO(run("-", "lenet5", "--format", "csv", input=TINY).stdout)))
    assert (rows[0]["shape"], rows[0]["flops"], rows[1]["model"]) == ("6x28x28", "710304", "lenet5")


@pytest.mark.parametrize(
    ("output_format", "name", "written"),
    [
        ("table", "[red]a[/]", "[red]a[/]"),
        ("csv", "=1+1", "'=1+1"),
        ("markdown", "<b>|*a*", r"\<b\>\|\*a\*"),
        ("latex", r"\input{a}_%", r"\textbackslash{}input\{a\}\_\%"),
    ],
)
def test_names_stay_text(output_format, name, written):
    text = json.dumps({"name": "\x1b]0;x\x07", "input": 4, "layers": [{"relu": {"name": name}}]})
    output = run("-", "--format", output_format, input=text).stdout
    assert written in output
    assert "\x1b" not in output


def test_a_diagnostic_shows_the_line_and_escapes_it():
    lines = run("-", input=spec("4", 'dense: "\u202e"')).stderr.strip().splitlines()
    assert lines[0].startswith("<stdin>:3:12: error[")
    assert lines[2:4] == [r'3 |   - dense: "\u202e"', "  |            ^^^^^^^^"]


def test_list():
    assert [each["name"] for each in json.loads(run("list", "--json").stdout)] == BUNDLED
    assert max(map(len, run("list").stdout.splitlines())) <= 80


def test_version():
    assert run("--version").stdout == f"cnncalc {__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"  cnncalc {command}" in run(command, "--help").stdout.replace("cnncalc vgg16", "cnncalc summary")


@pytest.mark.parametrize("arguments", [["resnet50", "--json"], ["lint", str(ROOT / "specs")]])
def test_start_up_imports_nothing_heavy(arguments):
    result = in_process("-X", "importtime", "-m", "cnncalc", *arguments, text=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "yaml" in imported
    assert not imported & {"numpy", "rich", "torch", "onnx", "h5py", "dataclasses"}


@pytest.mark.parametrize(
    ("arguments", "needed", "needless"),
    [
        (["vgg16", "--json"], "layers.pooling", ["layers.recurrent", "report.grid", "core.fixes", "graph.budget"]),
        (["crnn"], "layers.recurrent", ["layers.general", "linting.budgets", "analysis.memory"]),
        (["--help"], "cli", ["cli.summary", "graph"]),
    ],
)
def test_start_up_loads_only_what_the_run_needs(arguments, needed, needless):
    program = "import sys; from cnncalc.cli import cli\ntry: cli()\nfinally: print(*sys.modules)"
    loaded = in_process("-c", program, *arguments, text=True).stdout.splitlines()[-1].split()
    assert [name for name in (needed, *needless) if f"cnncalc.{name}" in loaded] == [needed]


def test_an_ascii_locale_gets_plain_symbols():
    result = in_process("-m", "cnncalc", "lenet5", env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, b"28x28x6" in result.stdout) == (0, True)


def test_a_closed_pipe_is_silent():
    reading, writing = os.pipe()
    os.close(reading)
    result = in_process("-m", "cnncalc", "lenet5", capture_output=False, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert result.stderr == b""
