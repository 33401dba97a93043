"""Runs the examples of a Markdown page, in order, in the current folder."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_FRAMEWORKS = "<!-- frameworks -->"


def run_page(page, frameworks):
    names = {}
    blocks = re.findall(
        rf"^({NEEDS_FRAMEWORKS}\n+)?```(\w+)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.M | re.S
    )
    for marked, language, body in blocks:
        if marked and not frameworks:
            continue
        if file := re.match(r"# ([\w./-]+\.\w+)\n", body):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(body, encoding="utf-8")
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.M):
                check_command(command, shown)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(body, names, page.name, str(page), 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            assert not runner.run(test, clear_globs=False).failed
            names = test.globs


def check_command(command, shown):
    script = f'cnncalc() {{ {shlex.quote(sys.executable)} -m cnncalc "$@"; }}; {command}'
    environment = os.environ | {"COLUMNS": "80", "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
    result = subprocess.run(
        script, shell=True, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    assert "Traceback" not in result.stdout, result.stdout
    assert shown.strip() or result.returncode == 0, f"$ {command}\n{result.stdout}"
    printed = iter(line.rstrip() for line in result.stdout.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "..."):
            assert line.rstrip() in printed, f"`{command}` did not print\n{line}\nbut\n{result.stdout}"
