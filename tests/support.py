"""Helpers that tests of several packages use."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
BUNDLED = sorted(path.stem for path in (ROOT / "specs").glob("*.yaml"))


def source_of(text, path="net.yaml"):
    from cnncalc.formats.spec import read_spec

    return read_spec(text if isinstance(text, bytes) else text.encode(), path)


def build(text, **overrides):
    """The graph of a spec given as text."""
    from cnncalc.core.overrides import Overrides

    return source_of(text).build(Overrides(**overrides))


def run(*arguments, input=None):
    """Run the command line in this process; the result has `exit_code`, `stdout` and `stderr`."""
    from click.testing import CliRunner

    from cnncalc.cli import cli

    return CliRunner().invoke(cli, [str(argument) for argument in arguments], input=input, catch_exceptions=False)


def check_generated(page, name, text):
    """Assert that a generated part of a docs page is current; with UPDATE_DOCS=1, make it so."""
    path = ROOT / "docs" / page
    old = path.read_text(encoding="utf-8")
    part = re.search(rf"<!-- generated: {name} -->\n(.*?)<!-- end -->", old, re.DOTALL)
    new = f"{old[: part.start(1)]}{text.strip()}\n{old[part.end(1) :]}"
    if os.environ.get("UPDATE_DOCS"):
        path.write_text(new, encoding="utf-8")
    else:
        assert old == new, f"docs/{page} is out of date; run UPDATE_DOCS=1 pytest"


def figures(text, **overrides):
    """The analysis of a spec that has to build."""
    from cnncalc.analysis import Analysis

    graph = build(text, **overrides)
    assert graph.complete, [str(diagnostic) for diagnostic in graph.diagnostics]
    return Analysis(graph)


def spec(shape, *items, top=""):
    """A spec's text: `input` on line 1, `layers` on line 2, and an item on each line from 3."""
    return "\n".join([f"input: {shape}", "layers:", *(f"  - {item}" for item in items), top])
