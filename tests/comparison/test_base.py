"""`diff --base`, in real git repositories. A 1×1 convolution on 4×4×1 has 16 MACs for each filter."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import cnncalc
from tests.support import ROOT, run

GATE = ("--fail-over", "macs=5%")
INCLUDER = "input: 4x4x1\nlayers: [include: ../parts/stem.yaml]\n"


def conv(filters):
    return f"input: 4x4x1\nlayers:\n  - conv: {{filters: {filters}, kernel: 1}}\n"


def declared(*entries):
    return "".join(f"[[tool.cnncalc.models]]\n{entry}\n" for entry in entries)


def git(*arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *settings, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def commit(files=None):
    write(files or {})
    git("add", "-A")
    git("commit", "-m", "Change")


def compare(*arguments, base="main"):
    """The exit code, and each model's status and MACs."""
    result = run("diff", "--base", base, *arguments, "--json")
    assert result.exit_code != 2, result.stderr
    found = {}
    for each in map(json.loads, result.stdout.splitlines()):
        macs = each["totals"] and each["totals"]["macs"]
        found[each["model"]] = (each["status"], *((macs["old"], macs["new"]) if macs else ()))
    return result.exit_code, found


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    git("init", "-b", "main")
    commit({"specs/net.yaml": INCLUDER, "parts/stem.yaml": conv(1), "ci.yaml": "jobs: {}"})


def test_a_change_in_an_included_spec():
    assert compare(*GATE) == (0, dict.fromkeys(["parts/stem.yaml", "specs/net.yaml"], ("unchanged", 16, 16)))
    write({"parts/stem.yaml": conv(8)})
    assert compare("specs/net.yaml", *GATE) == (1, {"specs/net.yaml": ("changed", 16, 128)})
    assert compare("specs")[0] == 0


def test_each_line_is_the_object_of_diff_and_more():
    write({"parts/stem.yaml": conv(8), "../old.yaml": conv(1)})
    line = json.loads(run("diff", "--base", "main", "parts", *GATE, "--json").stdout)
    plain = json.loads(run("diff", "../old.yaml", "parts/stem.yaml", *GATE, "--json").stdout)
    assert (line.pop("old")["path"], plain.pop("old")["path"]) == ("main:parts/stem.yaml", "../old.yaml")
    assert line == plain | {"model": "parts/stem.yaml", "status": "changed", "renamed_from": None}


def test_a_subfolder_compares_the_whole_repository_unless_told(monkeypatch):
    write({"parts/stem.yaml": conv(8), "fresh/notes.txt": ""})
    monkeypatch.chdir("fresh")
    assert list(compare()[1]) == ["parts/stem.yaml", "specs/net.yaml"]
    assert compare("../specs/")[1] == {"specs/net.yaml": ("changed", 16, 128)}


def test_added_and_removed_models_are_listed_and_pass():
    Path("specs/net.yaml").unlink()
    write({"specs/untracked.yaml": conv(4)})
    listed = {"specs/net.yaml": ("removed", 16, 0), "specs/untracked.yaml": ("added", 0, 64)}
    assert compare("specs", *GATE) == compare(*listed, *GATE) == (0, listed)


@pytest.mark.parametrize(("name", "named"), [("b.yaml", []), ("b.yaml", ["b.yaml"]), ("moved/a.yaml", [])])
def test_a_renamed_model_is_held_to_the_limit(name, named):
    rest = "  - identity\n" * 5
    commit({"a.yaml": conv(1) + rest})
    Path("a.yaml").unlink()
    write({name: conv(2) + rest})
    code, found = compare(*named, *GATE)
    assert (code, found[name]) == (1, ("added", 16, 32))


def test_a_deleted_include_and_one_of_any_name():
    commit({"specs/net.yaml": INCLUDER.replace("stem.yaml", "stem.part"), "parts/stem.part": conv(2)})
    Path("parts/stem.part").unlink()
    assert compare("specs") == (1, {"specs/net.yaml": ("broken",)})
    write({"specs/net.yaml": conv(3)})
    assert compare("specs")[1] == {"specs/net.yaml": ("changed", 32, 48)}


def test_a_broken_base_meets_no_limit_but_may_be_mended():
    commit({"specs/net.yaml": "input: 4x4x1\nlayers: [maxpool: 9]"})
    write({"specs/net.yaml": conv(1)})
    assert compare("specs") == (0, {"specs/net.yaml": ("broken",)})
    result = run("diff", "--base", "main", *GATE)
    assert result.exit_code == 1
    assert "main:specs/net.yaml:2:" in result.stderr
    assert "at main it does not build" in result.stderr
    assert "cnncalc-" not in result.output


def test_a_model_that_is_newly_excluded_is_still_compared():
    write({"pyproject.toml": '[tool.cnncalc]\nexclude = ["parts", "specs"]', "parts/stem.yaml": conv(2)})
    assert compare(*GATE) == (1, dict.fromkeys(["parts/stem.yaml", "specs/net.yaml"], ("changed", 16, 32)))


def test_each_side_has_its_own_declarations():
    large, small, grown = (f'model = "specs/net.yaml"\ninput = {size}' for size in (32, 4, 8))
    commit({"pyproject.toml": declared(small, large)})
    write({"pyproject.toml": declared(large, grown)})
    code, found = compare("specs", *GATE)
    assert (code, sorted(found.values())) == (1, [("changed", 16, 64), ("unchanged", 1024, 1024)])


def test_a_link_is_followed_as_it_was():
    write({"parts/small.yaml": conv(1), "parts/large.yaml": conv(4)})
    for target in ("small.yaml", "large.yaml"):
        Path("parts/stem.yaml").unlink()
        os.symlink(target, "parts/stem.yaml")
        target == "small.yaml" and commit()
    assert compare("specs", *GATE) == (1, {"specs/net.yaml": ("changed", 16, 64)})


def test_an_absolute_link_does_not_hide_a_change():
    Path("parts/stem.yaml").rename("parts/real.yaml")
    os.symlink(Path("parts/real.yaml").resolve(), "parts/stem.yaml")
    commit()
    assert compare("specs", *GATE)[0] == 0
    write({"parts/real.yaml": conv(4)})
    assert compare("specs", *GATE) == (1, {"specs/net.yaml": ("broken",)})


def test_a_submodule_is_taken_at_its_old_commit(monkeypatch):
    with monkeypatch.context() as patch:
        git("init", "../library")
        patch.chdir("../library")
        commit({"stem.yaml": conv(2)})
    git("rm", "-r", "parts")
    git("submodule", "add", Path("../library").resolve(), "parts")
    commit()
    write({"parts/stem.yaml": conv(4)})
    assert compare("specs", *GATE) == (1, {"specs/net.yaml": ("changed", 32, 64)})


def test_a_model_file_goes_through_its_filter_and_export_ignore_does_not_hide_it():
    """Git LFS is such a filter."""
    git("config", "filter.store.clean", "gzip -n")
    git("config", "filter.store.smudge", "gunzip")
    cnncalc.convert(cnncalc.loads(conv(1)), "onnx", "net.onnx")
    commit({".gitattributes": "*.onnx filter=store export-ignore", "pyproject.toml": declared('model = "net.onnx"')})
    cnncalc.convert(cnncalc.loads(conv(2)), "onnx", "net.onnx")
    assert compare(*GATE)[1]["net.onnx"] == ("changed", 16, 32)


def test_a_declared_file_that_is_not_committed_meets_no_limit():
    commit({".gitignore": "*.onnx", "pyproject.toml": declared('model = "net.onnx"')})
    cnncalc.convert(cnncalc.loads(conv(2)), "onnx", "net.onnx")
    code, found = compare(*GATE)
    assert (code, found["net.onnx"]) == (1, ("broken",))


def test_figures_in_doubt_meet_no_limit():
    commit({"parts/stem.yaml": "input: 4x4x1\nlayers: [custom: {macs: 100}]"})
    codes = [compare("parts", "--input", 8, *more)[0] for more in ([], GATE, [*GATE, "--ignore", "fixed-size"])]
    assert codes == [0, 1, 0]


def test_the_point_where_the_branch_left():
    git("branch", "feature")
    commit({"parts/stem.yaml": conv(8)})
    git("checkout", "feature")
    assert compare("parts", base="main...")[1] == {"parts/stem.yaml": ("unchanged", 16, 16)}
    assert compare("parts")[1] == {"parts/stem.yaml": ("changed", 128, 16)}


def test_nothing_in_the_repository_is_touched():
    write({"parts/stem.yaml": conv(2)})
    git("stash")
    write({"parts/stem.yaml": conv(3)})
    git("add", "-A")
    git("update-index", "--split-index")

    def state():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path().rglob("*") if path.is_file()}

    before = state()
    assert compare(*GATE)[0] == 1
    assert state() == before


def test_markdown_tells_everything_and_keeps_names_as_text():
    commit({"<b>@a|.yaml": conv(1)})
    write({"<b>@a|.yaml": conv(2), "specs/net.yaml": "input: 4x4x1\nlayers: [maxpool: 9]"})
    text = run("diff", "--base", "main", *GATE, "-f", "markdown").stdout
    assert r"| \<b\>\@a\|.yaml | changed | 4 | +100.0% | 32 | +100.0% |" in text
    assert "MACs grew by 16" in text
    assert "does not fit" in text
    assert "<b>" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "has no revision `nowhere`"),
        ([""], "has no revision"),
        (["main:specs"], "has no revision"),
        (["main", "absent.yaml"], "there is no absent.yaml, now or at main"),
        (["main", ".."], "is outside the repository"),
        (["main", "--old-set", "a=1"], "don't apply with --base"),
    ],
)
def test_wrong_usage(arguments, message):
    result = run("diff", "--base", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_shallow_clone_a_folder_outside_git_and_a_project_without_models(monkeypatch):
    git("rm", "-r", "specs", "parts")
    commit()
    assert "there is no model in the repository" in run("diff", "--base", "main").stderr
    git("clone", "--depth", 1, Path.cwd().as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    assert "it is a shallow clone" in run("diff", "--base", "HEAD~1").stderr
    Path("../plain").mkdir()
    monkeypatch.chdir("../plain")
    assert "needs a git work tree" in run("diff", "--base", "main").stderr


def test_an_old_side_from_a_pipe_does_not_take_todays_includes(monkeypatch):
    monkeypatch.chdir("specs")
    result = run("diff", "-", "net.yaml", input=INCLUDER)
    assert result.exit_code == 2
    assert "would read ../parts/stem.yaml as it is now" in result.stderr
    assert run("diff", "-", "lenet5", input="input: 32x32x1\nlayers: [include: lenet5]").exit_code == 0


@pytest.mark.skipif(os.name != "posix", reason="needs bash")
@pytest.mark.parametrize(
    ("base", "limits", "code"), [("main", "", 0), ("main", "params=1M\nmacs=5%", 1), ("", "macs=5%", 2)]
)
def test_the_actions_step(base, limits, code, tmp_path):
    write({"parts/stem.yaml": conv(2), "../cnncalc": f'#!/bin/sh\nexec "{sys.executable}" -m cnncalc "$@"'})
    (tmp_path / "cnncalc").chmod(0o755)
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    given = {"CNNCALC": "../cnncalc", "PATHS": ".", "BASE": base, "LIMITS": limits, "ARGS": "--all"}
    assert given.keys() == step["env"].keys()
    environment = os.environ | given | {"GITHUB_STEP_SUMMARY": "../summary.md", "PYTHONPATH": str(ROOT)}
    assert subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=environment).returncode == code
    assert not base or "| specs/net.yaml | changed |" in Path("../summary.md").read_text(encoding="utf-8")


def test_a_declared_optimizer_counts_for_its_own_side():
    entry = 'model = "parts/stem.yaml"\noptimizer = "{}"'
    commit({"parts/stem.yaml": "input: 100\nlayers: [dense: 100]", "pyproject.toml": declared(entry.format("sgd"))})
    assert compare("parts", "--fail-over", "training_memory=0%")[0] == 0
    write({"pyproject.toml": declared(entry.format("adam"))})
    assert compare("parts", "--fail-over", "training_memory=100%")[0] == 1


def test_source_that_is_read_as_text_takes_its_imports_from_each_side():
    net = "from torch import nn\nfrom models.sizes import N\nnet = nn.Sequential(nn.Conv2d(1, N, 1))"
    declaration = declared('model = "models/net.py:net"\ninput = "1x4x4"')
    commit({"models/net.py": net, "models/sizes.py": "N = 1", "pyproject.toml": declaration})
    write({"models/sizes.py": "N = 3"})
    assert compare("models", *GATE) == (1, {"models/net.py:net": ("changed", 16, 48)})


def test_a_rewritten_spec_that_keeps_its_name_is_held_to_the_limit():
    commit({"a.yaml": "name: detector\n" + conv(1)})
    Path("a.yaml").unlink()
    write({"b.yaml": "name: detector\ninput: 100\nlayers: [dense: 100, dense: 100, dense: 100]"})
    assert compare("b.yaml", *GATE) == (1, {"b.yaml": ("added", 16, 30_000)})


def test_a_limit_says_that_it_passed_over_an_added_model():
    write({"b.yaml": conv(9)})
    assert "nothing to compare b.yaml with" in run("diff", "--base", "main", *GATE).stdout
    assert "nothing to compare" not in run("diff", "--base", "main").stdout


def test_many_renamed_models_each_find_their_own():
    def text(number, filters):
        return conv(filters) + f"  - relu: {{name: the_one_line_that_tells_model_{number}_from_the_others}}\n"

    commit({f"many/old{number}.yaml": text(number, 1) for number in range(80)})
    git("rm", "-r", "many")
    write({f"many/new{number}.yaml": text(number, 2) for number in range(80)})
    origins = {each.model: each.renamed_from for each in cnncalc.diff_base("main", "many") if each.new}
    assert origins == {f"many/new{number}.yaml": f"many/old{number}.yaml" for number in range(80)}


def test_a_declaration_that_now_names_another_model_is_held_to_the_limit():
    for name, filters in (("small", 1), ("large", 8)):
        cnncalc.convert(cnncalc.loads(conv(filters)), "onnx", f"{name}.onnx")
    commit({"pyproject.toml": declared('model = "small.onnx"')})
    write({"pyproject.toml": declared('model = "large.onnx"')})
    code, found = compare(*GATE)
    assert (code, found["small.onnx"], found["large.onnx"]) == (1, ("removed", 16, 0), ("added", 16, 128))


def test_specs_that_git_ignores_are_compared_only_if_named():
    write({".gitignore": "runs/\n*.tmp.yaml", "runs/1/net.yaml": conv(2), "specs/a.tmp.yaml": "layers: [conv]"})
    assert compare(*GATE) == compare(".", *GATE)
    assert list(compare()[1]) == ["parts/stem.yaml", "specs/net.yaml"]
    assert compare("runs")[1] == compare("runs/1")[1] == {"runs/1/net.yaml": ("added", 0, 32)}


def test_text_takes_imports_from_the_top_of_each_side_without_a_pyproject():
    net = "from torch import nn\nfrom sizes import N\nnet = nn.Sequential(nn.Conv2d(1, N, 1))"
    commit({"models/net.py": net, "sizes.py": "N = 1"})
    write({"sizes.py": "N = 3"})
    assert compare("models/net.py", "--input", "1x4x4", base="main...HEAD")[1] == {"models/net.py": ("changed", 16, 48)}
