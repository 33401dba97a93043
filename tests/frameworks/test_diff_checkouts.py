"""Each side of `diff` runs in its own checkout. A 1×1 convolution on 1×4×4 has 16 MACs for each filter."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.comparison.test_base import GATE, commit, compare, declared, repository, write  # noqa: F401
from tests.support import ROOT, run

pytest.importorskip("torch")

# One factor comes from each place that a side could take from the wrong checkout.
NET = """
import json
from torch import nn
import helpers, library

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        from models import late
        with open("config.json") as file:
            self.conv = nn.Conv2d(1, json.load(file) * helpers.N * library.N * late.N, 1)

    def forward(self, x):
        return self.conv(x)
"""


def factors(number):
    modules = ("helpers.py", "src/library.py", "models/late.py")
    return {"config.json": str(number), **dict.fromkeys(modules, f"N = {number}")}


@pytest.fixture(autouse=True)
def project(repository, monkeypatch):  # noqa: F811
    declaration = declared('model = "models/net.py:Net"\ninput = "1x4x4"')
    commit({"models/net.py": NET, "pyproject.toml": declaration, **factors(1)})
    monkeypatch.syspath_prepend(os.path.abspath("src"))  # as an editable install does


@pytest.mark.parametrize(("base", "left_out"), [("../base", "none"), ("../base", ".git"), ("base", ".git")])
def test_two_checkouts(base, left_out):
    shutil.copytree(".", "../copy", ignore=shutil.ignore_patterns(left_out))
    os.rename("../copy", base)
    write(factors(2))
    result = run("diff", f"{base}/models/net.py:Net", "models/net.py:Net", "--input", "1x4x4", "--json")
    record = json.loads(result.stdout)
    assert (record["totals"]["macs"]["old"], record["totals"]["macs"]["new"]) == (16, 16 * 2**4)
    assert record["old"]["path"].startswith(f"{base}/models/net.py")


def test_a_declared_model_runs_only_when_asked(monkeypatch):
    write(factors(2))
    assert compare("models", *GATE) == (1, {"models/net.py:Net": ("broken",)})
    assert "--run-code" in run("diff", "--base", "main", "models").stderr
    monkeypatch.chdir("models")
    assert compare(".", "--run-code", *GATE) == (1, {"models/net.py:Net": ("changed", 16, 256)})
    assert not list(Path("..").rglob("__pycache__"))


def test_modules_that_were_loaded_here_are_not_compared_on_the_wrong_files():
    shutil.copytree(".", "../base")
    write(factors(2))
    program = """if True:
        import cnncalc
        cnncalc.diff(*(cnncalc.load(f"{root}/models/net.py:Net") for root in ("../base", ".")), input="1x4x4")"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), "src"])}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert "which belongs to the other side" in result.stderr


def test_a_lone_old_file_does_not_take_todays_modules():
    shutil.copy("models/net.py", "../old.py")
    result = run("diff", "../old.py:Net", "models/net.py:Net", "--input", "1x4x4")
    assert result.exit_code == 2
    assert "has no checkout of its own" in result.stderr


def test_a_side_that_is_imported_by_name_leaves_the_other_its_own_checkout():
    shutil.copytree(".", "../base")
    write(factors(2))
    result = run("diff", "../base/models/net.py:Net", "models.net:Net", "--input", "1x4x4", "--json")
    assert json.loads(result.stdout)["totals"]["macs"]["change"] == 256 - 16


@pytest.mark.parametrize("order", [1, -1])
def test_a_lone_file_is_refused_outside_git_too(order):
    shutil.rmtree(".git")
    shutil.copy("models/net.py", "../other.py")
    result = run("diff", *["../other.py:Net", "models/net.py:Net"][::order], "--input", "1x4x4")
    assert "has no checkout of its own" in result.stderr


def test_an_editable_install_with_its_own_finder_and_a_version_file_that_git_ignores(monkeypatch):
    finder = f"""if True:
        import importlib.util, sys, types
        def find_spec(name, path=None, target=None):
            if name == "library":
                return importlib.util.spec_from_file_location(name, {os.path.abspath("lib/__init__.py")!r})
        sys.meta_path.append(types.SimpleNamespace(find_spec=find_spec))"""
    os.remove("src/library.py")
    package = "from . import _version\nN = {}"
    commit({"lib/__init__.py": package.format(1), "lib/_version.py": "", ".gitignore": "_version.py"})
    write({"lib/__init__.py": package.format(3), "../site/sitecustomize.py": finder})
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("../site"))
    assert compare("models", "--run-code", *GATE) == (1, {"models/net.py:Net": ("changed", 16, 48)})


def test_a_declared_model_runs_in_its_projects_folder_as_it_does_for_lint():
    own = {"app/pyproject.toml": declared('model = "net.py:Net"\ninput = "1x4x4"'), "app/config.json": "1"}
    commit({"app/net.py": NET.replace("from models import late", "late = library"), "app/helpers.py": "N = 1", **own})
    write({"app/config.json": "5"})
    assert compare("app", "--run-code", *GATE) == (1, {"app/net.py:Net": ("changed", 16, 80)})


def test_a_spec_is_compared_with_a_lone_file_that_uses_the_projects_modules():
    shutil.copy("models/net.py", "../port.py")
    assert run("diff", "parts/stem.yaml", "../port.py:Net", "--input", "1x4x4", *GATE).exit_code == 0
