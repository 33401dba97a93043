"""Helpers for the tests of reading source code."""

import re
from typing import NamedTuple

from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import SourceFile
from cnncalc.core.overrides import Overrides
from cnncalc.formats.source.reader import CodeSource
from tests.support import ROOT

# On one channel, it has `width` parameters.
NET = """class Net(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.conv = nn.Conv2d(1, width, 1, bias=False)

    def forward(self, x):
        return self.conv(x)
"""


class Program(NamedTuple):
    """Its first line has the output and the number of stored values that its framework gives."""

    name: str
    text: str
    model: str
    inputs: dict
    output: tuple
    stored: int


def _program(path):
    text = path.read_text(encoding="utf-8")
    model, size, output, stored = re.match(r"# model: (.*); input: (.*); output: (.*); stored: (\d+)", text).groups()
    return Program(
        path.stem, text, model, {} if size == "-" else {None: size}, tuple(map(int, output.split("x"))), int(stored)
    )


PROGRAMS = [_program(path) for path in sorted((ROOT / "tests/formats/source/programs").glob("*.txt"))]


def read(text, size=None, name="", path="net.py", **overrides):
    source = CodeSource(SourceFile(path, text.encode()), name, has_siblings=False)
    return source.build(Overrides(**({"inputs": {None: size}} if size else {}) | overrides))


def outcome(text, **options):
    """The parameters on an 8×8 grey image, or the rule of the first error."""
    graph = read(text, "8x8x1" if "2D" in text else "1x8x8", **options)
    errors = [each.rule for each in graph.diagnostics if each.severity == "error"]
    return errors[0] if errors else Analysis(graph).totals.params
