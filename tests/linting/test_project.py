"""Declared models, the hook's choice of models, and the paths that findings name."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from cnncalc.linting.project import project_models
from tests.cli.test_lint import BROKEN, CLEAN, WARNED, lint, write
from tests.formats.keras.configs import conv, sequential
from tests.support import ROOT, run

CONV = "input: 8x8x1\nvars: {width: 2}\nlayers: [conv: {filters: width, kernel: 3, padding: 1}]\n"  # 1,152 MACs
# Only running it shows how wide it is, and running it leaves a mark.
OPAQUE = """
import pathlib
from torch import nn
import secret_widths

pathlib.Path("ran").touch()
class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, secret_widths.fetch()))
"""


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


@pytest.fixture(autouse=True)
def in_a_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init")


def declaring(*entries, table=""):
    return f"[tool.cnncalc]\n{table}\n" + "".join(f"[[tool.cnncalc.models]]\n{entry}\n" for entry in entries)


@pytest.mark.parametrize("arguments", [[], ["m"], ["m/net.json"], ["./m/../m/net.json", "."]])
def test_a_declared_file_is_checked_at_its_input_and_budget(arguments):
    write({"m/net.json": json.dumps(sequential((None, None, 1), conv("a")))})  # 6·6·4·9 MACs at 8×8
    for limit, expected in [(1296, (0, [])), (1295, (1, [("m/net.json", "over-budget")]))]:
        write({"pyproject.toml": declaring(f'model = "m/net.json"\ninput = "8x8x1"\nbudget.macs = {limit}')})
        assert lint(*arguments) == expected


def test_options_win_over_a_declaration_and_that_over_its_table():
    entry = 'model = "net.yaml"\nset.width = 4\nbudget.macs = 2304'
    write({"net.yaml": CONV, "pyproject.toml": declaring(entry, table="budget = {macs = 1152, params = 40}")})
    assert lint() == (0, [])
    assert lint("--budget", "macs=2303") == lint("--set", "width=2", "--budget", "params=19", "--exclude", "*.yaml")
    write({"pyproject.toml": declaring(entry, table="budget.params = 39")})
    (found,) = json.loads(run("lint", "--json").stdout)
    assert "has 40 parameters" in found["message"]
    assert found["notes"][-1] == "as declared, with set = {'width': 4}"


def test_a_spec_that_is_declared_at_another_size_still_has_its_expect_checked():
    write({"net.yaml": CONV + "expect: {macs: 1}", "pyproject.toml": declaring('model = "net.yaml"\ninput = 16')})
    assert lint() == lint("net.yaml") == (1, [("net.yaml", "unmet-expectation")])


def test_a_folder_has_only_the_declared_models_in_it():
    write({"a/x.yaml": CLEAN, "b/y.txt": BROKEN, "pyproject.toml": declaring('model = "b/y.txt"')})
    assert (lint("a"), lint("b")) == ((0, []), (1, [("b/y.txt", "kernel-too-large")]))


@pytest.mark.parametrize("arguments", [[], ["net.py"], ["--changed"], ["--changed", "net.py"]])
def test_declared_code_that_needs_running_is_an_error_and_is_not_run(arguments):
    write({"net.py": OPAQUE, "pyproject.toml": declaring('model = "net.py:Net"\ninput = 4')})
    result = run("lint", *arguments)
    assert (result.exit_code, Path("ran").exists()) == (1, False)
    assert result.stdout.startswith("net.py:")
    assert "--run-code" in result.stdout


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('model = "gone.onnx"', "pyproject.toml, model 1 (gone.onnx): there is no file or bundled spec `gone.onnx`"),
        ('model = "net.yaml"\ninput = "big"', "model 1 (net.yaml): --input: `big` is not a shape"),
        ('model = "net.yaml"\nbatch = 0', "model 1 (net.yaml): batch must be"),
        ('modle = "net.yaml"', "did you mean `model`?"),
        ('input = "8x8x1"', "it must name a file"),
        ('model = "net.yaml"\ninptu = 8', "did you mean `input`?"),
        ('model = "net.yaml"\ninput = 1.5', 'write it like `input = "3x224x224"`'),
        ('model = "net.yaml"\nbudget.mac = "many"', "model 1 of tool.cnncalc.models: budget"),
    ],
)
def test_a_bad_declaration_is_refused(entry, message):
    write({"net.yaml": CONV, "pyproject.toml": declaring(entry)})
    result = run("lint")
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(("encoding", "code"), [("utf-8-sig", 1), ("utf-16", 2)])
def test_settings_as_windows_saves_them_are_read_or_refused(encoding, code):
    write({"net.yaml": WARNED})
    Path("pyproject.toml").write_text("[tool.cnncalc]\r\nstrict = true\r\n", encoding, newline="")
    assert run("lint").exit_code == code


def test_a_projects_models_have_names_of_their_own():
    entries = 'model = "a.yaml"\ninput = 4', 'model = "./a.yaml"\ninput = 6', 'model = "net.py:Net"', 'model = "lenet5"'
    write({"p/a.yaml": CONV, "p/sub/b.yaml": CONV, "p/pyproject.toml": declaring(*entries)})
    write({"p/sub/pyproject.toml": declaring('model = "c.onnx"')})
    names = ["sub/b.yaml", "a.yaml", "a.yaml (2)", "net.py:Net", "lenet5", "sub/c.onnx"]
    assert [each.name for each in project_models("p")] == names
    assert [each.options for each in project_models("p", ["p/a.yaml"])] == [{"input": 4}, {"input": 6}]


@pytest.fixture
def committed():
    """Three models over their budget, so that each shows when it is checked."""
    including = "input: 16\nlayers: [include: {}]\n".format
    write({"parts/stem.yaml": CLEAN, "parts/body.yaml": including("stem.yaml"), "notes.txt": ""})
    write({"m/top.yaml": including("../parts/body.yaml"), "m/alone.yaml": CLEAN, "other/x.txt": CLEAN})
    write({"m/pyproject.toml": declaring('model = "../other/x.txt"', table="budget.params = 1")})
    git("add", ".")
    git("commit", "-m", "start")


@pytest.mark.usefixtures("committed")
@pytest.mark.parametrize(
    ("changed", "checked"),
    [
        ([], ["m/alone.yaml", "m/top.yaml", "other/x.txt"]),
        (["parts"], ["m/top.yaml"]),
        (["notes.txt"], []),
        (["m/alone.yaml"], ["m/alone.yaml"]),
        (["parts/stem.yaml"], ["m/top.yaml"]),
        (["other/x.txt"], ["other/x.txt"]),
        (["m/pyproject.toml"], ["m/alone.yaml", "m/top.yaml", "other/x.txt"]),
    ],
)
def test_the_hook_checks_what_a_file_can_affect(changed, checked):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))
    assert hook["always_run"]
    assert [path for path, _ in lint(*hook["entry"].split()[2:], *changed)[1]] == checked


@pytest.mark.usefixtures("committed")
def test_the_hook_sees_deletions():
    git("rm", "parts/stem.yaml")
    assert lint("--changed", "notes.txt") == (1, [("parts/body.yaml", "invalid-include")] * 2)
    git("reset", "--hard")
    git("rm", "other/x.txt")
    assert lint("--changed", "notes.txt") == (2, [])
    git("reset", "--hard")
    write({"pyproject.toml": "[tool.cnncalc]\nbudget.macs = 1"})
    git("rm", "m/pyproject.toml")
    assert lint("--changed", "notes.txt") == (1, [("m/alone.yaml", "over-budget"), ("m/top.yaml", "over-budget")])


def test_a_draft_that_git_does_not_track_blocks_no_commit():
    write({"draft.yaml": "input: 8\nlayers: [include: gone.yaml]", "notes.txt": "", "pyproject.toml": declaring()})
    found = (1, [("draft.yaml", "invalid-include")])
    assert lint("--changed", "notes.txt", "pyproject.toml") == (0, [])
    assert lint("--changed", "draft.yaml") == lint("--changed") == found
    git("add", "draft.yaml")
    assert lint("--changed", "notes.txt") == found


def test_bad_settings_are_named_by_their_path_in_the_repository(tmp_path):
    write({"m/net.yaml": CLEAN, "m/pyproject.toml": declaring(table="strct = true")})
    message = run("lint").stderr
    assert "m/pyproject.toml: tool.cnncalc.strct" in message
    assert str(tmp_path) not in message


@pytest.mark.parametrize("format", ["text", "json", "github", "sarif", "gitlab", "junit"])
def test_paths_are_relative_to_the_repository_however_they_are_given(format, tmp_path, monkeypatch):
    write({"m/base.yaml": BROKEN, "m/sub/top.yaml": "input: 4x4x1\nlayers: [include: ../base.yaml]"})
    expected = run("lint", "m/sub/top.yaml", "-f", format).stdout
    assert "m/base.yaml" in expected
    assert "sub/../" not in expected
    for folder, path in [(".", tmp_path / "m/sub/top.yaml"), ("m/sub", "top.yaml"), ("m", "./sub/../sub/top.yaml")]:
        monkeypatch.chdir(tmp_path / folder)
        assert run("lint", path, "-f", format).stdout == expected


NET = """
from torch import nn
from {}widths import WIDTH

class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(),
                         nn.Linear(WIDTH, 2))
"""


@pytest.mark.parametrize("package", ["", "models."])
@pytest.mark.parametrize("folder", [".", "app", "app/models"])
def test_the_hook_follows_imports_from_wherever_it_runs(package, folder, monkeypatch):
    write({"app/models/net.py": NET.format(package), "app/models/widths.py": "WIDTH = 5", "app/other.py": ""})
    write({"app/pyproject.toml": declaring('model = "models/net.py:Net"\ninput = 4')})
    changed, other = Path("app/models/widths.py").absolute(), Path("app/other.py").absolute()
    monkeypatch.chdir(folder)
    assert lint("--changed", other) == (0, [])
    annotation = run("lint", "--changed", changed, "-f", "github").stdout
    assert annotation.startswith("::error file=app/models/net.py,line=8,")
    assert "takes 5 features" in annotation
    changed.unlink()
    assert lint("--changed", other) == (1, [("app/models/net.py", "unreadable-code")])
