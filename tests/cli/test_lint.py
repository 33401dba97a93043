import gc
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import cnncalc
from cnncalc.layers import Dense
from tests.support import ROOT, run

CLEAN = "input: 16\nlayers: [dense: 4]\n"
NOTED = "input: 16\nlayers: [dense: 4, batchnorm]\n"
WARNED = "input: 16\nlayers: [dense: 4, dense: 2]\n"
BROKEN = "input: 4x4x1\nlayers: [maxpool: 5]\n"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


def lint(*arguments, input=None):
    result = run("lint", "--json", *arguments, input=input)
    return result.exit_code, [(each["path"], each["rule"]) for each in json.loads(result.stdout)]


@pytest.mark.parametrize(("text", "codes"), [(CLEAN, (0, 0)), (NOTED, (0, 0)), (WARNED, (0, 1)), (BROKEN, (1, 1))])
def test_exit_codes(text, codes):
    assert (run("lint", "-", input=text).exit_code, run("lint", "-", "--strict", input=text).exit_code) == codes


def test_it_is_quiet_when_all_is_well():
    assert run("lint", "lenet5").output == ""


def test_findings_go_to_standard_output_and_the_counts_to_standard_error():
    write({"a.yaml": BROKEN, "b.yaml": WARNED, "c.yaml": CLEAN})
    result = run("lint")
    assert result.stdout.startswith("a.yaml:2:10: error[kernel-too-large]: a 5×5 kernel does not fit the 4×4 input")
    assert result.stderr.startswith("1 error, 1 warning in 3 models")


def test_a_folder_is_searched_in_order_without_what_is_not_the_projects():
    skipped = (".hidden/a.yaml", "env/a.yaml", "node_modules/a.yaml", "a.txt")
    write({f"m/{name}": BROKEN for name in ("z.yaml", "deep/a.yml", "b.yaml", *skipped)})
    write({"m/env/pyvenv.cfg": "", "m/compose.yaml": "services: {}", "m/c.yaml": "input: 16\nlayers: [relu"})
    os.symlink(".", "m/loop")
    paths = [path for path, _ in lint("./m/")[1]]
    assert paths == ["m/b.yaml", "m/c.yaml", "m/z.yaml", "m/deep/a.yml"]


def test_finding_no_spec_is_an_error_unless_only_specs_are_asked_for():
    write({"compose.yaml": "services: {}"})
    result = run("lint", ".")
    assert result.exit_code == 2
    assert "there is no spec in ." in result.stderr
    assert lint("compose.yaml")[0] == 1
    assert lint("--only-specs", "compose.yaml") == (0, [])
    assert lint("--only-specs", "missing.yaml") == (2, [])


def test_one_bad_path_does_not_stop_the_others():
    write({"a.yaml": BROKEN})
    assert lint("missing.yaml", "a.yaml") == (2, [("a.yaml", "kernel-too-large")])
    assert lint("a.yaml", "lenet5", "--set", "classes=3") == (2, [])


def test_a_warning_in_an_included_file_is_given_once():
    write({"base.yaml": WARNED, "top.yaml": "input: 16\nlayers: [include: base.yaml]"})
    assert lint("top.yaml") == lint(".") == (0, [("base.yaml", "missing-activation")])


@pytest.mark.parametrize(
    ("table", "options", "code", "rules"),
    [
        ("", ["--ignore", "checkerboard,missing-activation"], 0, []),
        ("", ["--select", "checkerboard"], 0, []),
        ("", ["--budget", "params=77"], 1, ["over-budget", "missing-activation"]),
        ("strict = true", [], 1, ["missing-activation"]),
        ("strict = true", ["--no-strict"], 0, ["missing-activation"]),
        ('select = ["checkerboard"]', [], 0, []),
        ('ignore = ["missing-activation"]', ["--ignore", "checkerboard"], 0, []),
        ('ignore = ["missing-activation"]', ["--select", "missing-activation"], 0, ["missing-activation"]),
        ("budget = {params = 77}", ["--select", "over-budget"], 1, ["over-budget"]),
        ("budget = {params = 77}", ["--select", "over-budget", "--budget", "params=78"], 0, []),
        ('budget.weight-memory = "0.3 kB"', ["--select", "over-budget", "--budget", "params=78"], 1, ["over-budget"]),
    ],
)
def test_options_and_the_projects_table(table, options, code, rules):
    write({"p/pyproject.toml": f"[tool.cnncalc]\n{table}", "p/specs/a.yaml": WARNED})  # of 78 parameters
    assert lint("p/specs", *options) == (code, [("p/specs/a.yaml", rule) for rule in rules])


def test_each_file_takes_the_nearest_table_and_other_commands_do_too():
    write({"pyproject.toml": '[tool.cnncalc]\nignore = ["missing-activation"]\nbudget.params = 1000'})
    write({"a/pyproject.toml": "[tool.other]", "a/x.yaml": WARNED})
    write({"b/pyproject.toml": "[tool]\ncnncalc = {strict = true}", "b/x.yaml": WARNED})
    assert lint(".") == (1, [("b/x.yaml", "missing-activation")])
    assert lint("-", input=WARNED) == lint("lenet5") == (0, [])
    for command in ("summary", "verify"):
        assert "missing-activation" not in run(command, "a/x.yaml").stderr
        assert "missing-activation" in run(command, "b/x.yaml").stderr


def test_summary_and_verify_give_the_diagnostics_that_lint_does():
    for text in (WARNED, BROKEN, CLEAN + "expect: {params: 1}"):
        linted = run("lint", "-", "--json", input=text)
        for command in ("summary", "verify"):
            result = run(command, "-", "--json", input=text)
            assert json.loads(result.stdout)["diagnostics"] == json.loads(linted.stdout) != []
            assert result.exit_code == linted.exit_code


def test_exclude():
    write({"pyproject.toml": '[tool.cnncalc]\nexclude = ["old", "a/*_bad.yaml"]'})
    write(dict.fromkeys(["a/old/x.yaml", "a/x_bad.yaml", "b/a/x_bad.yaml", "older/x.yaml"], BROKEN))
    assert [path for path, _ in lint()[1]] == ["b/a/x_bad.yaml", "older/x.yaml"]
    assert [path for path, _ in lint("--exclude", "b/")[1]] == ["older/x.yaml"]
    assert lint("a/old/x.yaml")[0] == 1
    assert lint("a/old/x.yaml", "--only-specs") == (0, [])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("", ["--select", "checkerbord"], "--select: there is no rule `checkerbord`; did you mean `checkerboard`?"),
        ("", ["--budget", "param=1"], "did you mean `params`?"),
        ("", ["--budget", "params=lots"], "`lots` is not a count"),
        ("", ["--budget", "5M"], "is not NAME=VALUE"),
        ('ignore = ["nothing"]', [], "pyproject.toml: tool.cnncalc.ignore: there is no rule `nothing`"),
        ("ignore = 3", [], "must be a list of strings"),
        ("strikt = true", [], "did you mean `strict`?"),
        ('strict = "yes"', [], "must be true or false"),
        ('budget = "5M"', [], "must give figures and their limits"),
        ("strict = ", [], "is not valid TOML"),
    ],
)
def test_bad_settings_are_refused(table, options, message):
    write({"pyproject.toml": f"[tool.cnncalc]\n{table}", "a.yaml": CLEAN})
    result = run("lint", "a.yaml", *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_verify_catches_a_wrong_formula(monkeypatch):
    assert lint("-", "--verify", input=CLEAN) == (0, [])
    monkeypatch.setattr(Dense, "count_macs", lambda *_: 1)
    (found,) = cnncalc.lint(cnncalc.loads("input: 1013\nlayers: [dense: 7]"), verify=True)
    assert (found.rule, found.line) == ("failed-verification", 2)
    assert "macs is 7091, not 1" in found.message


def test_the_api_takes_folders_and_lists():
    write({"m/a.yaml": BROKEN, "b.yaml": WARNED})
    found = cnncalc.lint([Path("m"), "b.yaml", cnncalc.loads(NOTED)])
    assert [each.rule for each in found] == ["kernel-too-large", "missing-activation", "redundant-bias"]
    assert cnncalc.lint("m", input=5) == []
    with pytest.raises(cnncalc.UsageError, match="there is no file"):
        cnncalc.lint("missing.yaml")


def test_findings_print_as_the_command_does_and_show_as_a_table():
    write({"a<b>.yaml": BROKEN})
    found = cnncalc.lint(".")
    assert repr(found) == run("lint").stdout.strip()
    assert "a&lt;b&gt;.yaml:2:10" in found._repr_html_()
    assert (found.passed, found.records()[0]["rule"]) == (False, "kernel-too-large")


def in_a_process(code, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
    program = f"import atexit, runpy, sys; {code}; runpy.run_module('cnncalc', run_name='__main__')"
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")


def test_many_files_give_what_each_gives_alone():
    write({f"m/{number:03}.yaml": (CLEAN, BROKEN, WARNED, "other: 1", NOTED)[number % 5] for number in range(120)})
    result = in_a_process("pass", "lint", "m", "--json")
    found = [(each["path"], each["rule"], each["help"]) for each in json.loads(result.stdout)]
    assert (result.returncode, result.stderr, len(found)) == (1, "", 72)
    assert found == [(each.path, each.rule, each.help) for each in cnncalc.lint("m")]


def test_a_clean_run_imports_nothing_heavy():
    loaded = in_a_process("atexit.register(lambda: print(*sys.modules))", "lint", "resnet50").stdout.split()
    assert "cnncalc.linting.engine" in loaded
    assert not {"numpy", "rich", "tomllib", "multiprocessing", "cnncalc.linting.fixes", "cnncalc.linting.manual"} & set(
        loaded
    )


@pytest.mark.parametrize(
    ("table", "options"),
    [("", ["--select", "checkerboard"]), ('select = ["checkerboard"]', []), ('ignore = ["over-budget"]', [])],
)
def test_a_budget_on_the_command_line_is_checked_whatever_is_selected(table, options):
    write({"net.yaml": CLEAN, "pyproject.toml": f"[tool.cnncalc]\n{table}"})
    assert lint("net.yaml", "--budget", "parameters=67", *options) == (1, [("net.yaml", "over-budget")])


def test_selecting_nothing_is_a_usage_error():
    result = run("lint", "-", "--select", "", input=WARNED)
    assert result.exit_code == 2
    assert "it names no rule" in result.stderr


def test_a_spec_leaves_nothing_for_the_garbage_collector():
    """Cycles cost a run over many specs a sixth of its time."""
    write({"a.yaml": "input: 9x9x1\nlayers: [residual: [relu], maxpool: 2]"})
    assert cnncalc.lint("a.yaml")[0].fixes
    gc.collect()
    cnncalc.lint("a.yaml")
    assert gc.collect() == 0
