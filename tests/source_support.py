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
    return graph.errors[0].rule if graph.errors else Analysis(graph).totals.params


def small_net(script="", forward="self.fc(y.flatten(1))", init="pass"):
    """On 3×8×8. `forward` is an expression of `x` and `y`, and `script` follows the making of `model`."""
    return f"""import copy, itertools
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU())
        self.conv, self.fc = nn.Conv2d(4, 4, 3, padding=1), nn.Linear(256, 10)
        {init}
    def forward(self, x):
        y = self.conv(self.body(x))
        return {forward}
model = Net()
{script}"""


def small_keras_net(before="", script="", head="layers.Dense(5)(y)"):
    """`head` is an expression of `y`, which `base` gives."""
    return f"""import keras
from keras import layers, ops
{before}
start = keras.Input((8, 8, 3))
base = keras.Model(start, layers.Conv2D(4, 3)(layers.BatchNormalization()(layers.Conv2D(4, 1)(start))))
y = base(x := keras.Input((8, 8, 3)))
model = keras.Model(x, {head})
{script}"""
