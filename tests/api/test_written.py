"""No command writes over a file that it read."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import run

FILES = {
    "net.yaml": "input: 8x8x3\nlayers: [include: part.svg]  # mine",
    "part.svg": "input: 8x8x3\nlayers: [include: inner.yaml]",
    "inner.yaml": "input: 8x8x3\nlayers: [relu]",
    "pyproject.toml": "[tool.cnncalc]",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    yield
    assert {name: Path(name).read_text() for name in FILES} == FILES


@pytest.mark.parametrize("output", [*FILES, "net.yaml/", "nowhere/../net.yaml", "soft.yaml", "hard.yaml"])
def test_convert(output):
    os.symlink("inner.yaml", "soft.yaml")
    os.link("inner.yaml", "hard.yaml")
    result = run("convert", "net.yaml", "--to", "yaml", "-o", output)
    assert result.exit_code == 2
    assert "is the model, or a file that it is read with" in result.stderr


@pytest.mark.parametrize("command", ["draw net.yaml -o", "sweep net.yaml --over input=8,9 --plot"])
def test_pictures(command):
    assert run(*command.split(), "part.svg").exit_code == 2


def test_redirected_input():
    with open("net.yaml") as spec:
        command = [sys.executable, "-m", "cnncalc", "convert", "-", "-o", "net.yaml"]
        assert subprocess.run(command, stdin=spec, capture_output=True).returncode == 2


def test_another_file_is_replaced_but_a_folder_is_not_made_a_file():
    Path("other.yaml").write_text("old")
    assert run("convert", "net.yaml", "-o", "other.yaml").exit_code == 0
    assert "relu" in Path("other.yaml").read_text()
    assert "it names a folder" in run("convert", "net.yaml", "--to", "yaml", "-o", "out/").stderr
    assert not Path("out").exists()
