"""Finding the code in pastes and notebooks, and naming what is no code."""

import json

import pytest

from tests.source_support import NET
from tests.support import run

LINES = ["model = nn.Sequential(", "    nn.Conv2d(1, 2, 3),", "    nn.Flatten(), nn.Linear(72, 5),", ")"]
CODE = "\n".join(LINES)
PRINTED = """Sequential(
  (0): Conv2d(1, 2, kernel_size=(3, 3), stride=(1, 1), padding=valid)
  (head): Sequential(
    (0): Flatten(start_dim=1, end_dim=-1)
    (1): Linear(in_features=72, out_features=5, bias=True)
  )
)"""


def notebook(*cells, indent=1):
    listed = [{"cell_type": "code", "metadata": {"source": "x"}, "source": each.splitlines(True)} for each in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": ["x = ("]}, *listed]}, indent=indent)


def result_of(text):
    return json.loads(run("-", "--input", "1x8x8", "--json", input=text).stdout)


PASTES = {
    "plain": CODE,
    "indented": "\n".join(f"        {line}" for line in LINES),
    "first line not indented": "import torch\n" + "\n".join(f"    {line}" for line in LINES),
    "prompts": ">>> " + "\n... ".join(LINES) + "\n>>> len(model)\n3",
    "fenced": f"Why does this fail?\n\n```python\n{CODE}\n```\n\n```\nTraceback (most recent call last):\n```",
    "prose": f"Hi, here is my model:\n\n{CODE}\n\nIt won't train, and I don't know why.",
    "indented among prose": "My model:\n\n" + "\n".join(f"    {line}" for line in LINES) + "\n\nAny help is welcome!",
    "quoted": "\n".join(f"> {line}" for line in LINES),
    "curly quotes": CODE.replace("2, 3", "2, 3, padding=‘valid’"),
    "only the layers": "\n".join(LINES[1:3]),
    "out of a class": CODE.replace("model", "self.features"),
    "no-break spaces": CODE.replace("    ", "\xa0" * 4),
    "magics": f"!pip install torch\n%time size = 3\nfiles = !ls\n{CODE}",
    "line ends and a mark": "\ufeff" + CODE.replace("\n", "\r\n"),
    "printed": f">>> print(model)\n{PRINTED}",
    "notebook": notebook("%%bash\nls (", "for x in", "model = nn.Sequential()", f"%%time\n{CODE}"),
    "notebook on one line": notebook(CODE, indent=None),
}


@pytest.mark.parametrize("text", PASTES.values(), ids=PASTES)
def test_the_code_is_found(text):
    assert result_of(text)["totals"]["params"] == 20 + 365


@pytest.mark.parametrize("text", PASTES.values(), ids=PASTES)
def test_a_fault_has_its_line_and_column_in_the_file(text):
    broken = text.replace("72", "99").replace("nn.Flatten()", "nn.Flatten(len('é'))")
    (fault,) = [each for each in result_of(broken)["diagnostics"] if each["severity"] == "error"]
    assert broken.splitlines()[fault["line"] - 1][fault["column"] - 1 : fault["end_column"] - 1] == "99"


def test_methods_without_their_class():
    assert result_of(NET.partition("\n")[2])["totals"]["params"] == 4


@pytest.mark.parametrize(
    ("text", "rule", "line", "words"),
    [
        (NET.replace("x):", "x)"), "syntax-error", 6, "expected ':'"),
        (notebook("class Net(nn.Module)"), "syntax-error", 15, "expected ':'"),
        (notebook(CODE)[:-20], "invalid-model", None, "not valid JSON"),
        (PRINTED.replace("Sequential", "Net", 1), "unknown-format", 1, "`forward`"),
        (
            'Model: "sequential"\n____\n Layer (type)    Output Shape    Param #\n conv2d (Conv2D)',
            "unknown-format",
            3,
            "summary()",
        ),
        ("[net]\nbatch=64\n\n[convolutional]\nfilters=32", "unknown-format", 1, "Darknet"),
        ('name: "LeNet"\ninput: "data"\nlayer {\n  name: "conv1"\n}', "unknown-format", 3, "Caffe"),
        ("nc: 80\nbackbone:\n  # from, repeats\n  - [-1, 1, Conv, [64, 3, 2]]", "unknown-format", 2, "Ultralytics"),
        ("import os\nprint(os.getcwd())", "invalid-model", None, "no PyTorch or Keras model"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_cannot_be_read_is_named(text, rule, line, words):
    (fault,) = result_of(text)["diagnostics"]
    assert fault["rule"] == rule and words in fault["message"] and line in (None, fault["line"])


def test_a_sequential_that_lacks_its_flatten_is_told_of_the_layer():
    (fault,) = result_of(CODE.replace("nn.Flatten(), ", ""))["diagnostics"]
    assert "`nn.Flatten()`" in fault["help"]


@pytest.mark.parametrize(("size", "is_noted"), [(8, False), (9, True)])
def test_a_printed_average_pool_is_noted_where_its_ceil_mode_would_matter(size, is_noted):
    text = "Sequential(\n  (0): AvgPool2d(kernel_size=2, stride=2, padding=0)\n)\n"
    result = json.loads(run("-", "--input", f"3x{size}x{size}", "--json", input=text).stdout)
    assert result["outputs"][0]["shape"] == [3, 4, 4]
    assert ("assumed-value" in [each["rule"] for each in result["diagnostics"]]) == is_noted


@pytest.mark.parametrize(("start", "length", "fits"), [(0, 8, True), (1, 8, False), (-3, 3, True), (-3, 4, False)])
def test_narrow_stays_within_its_axis(start, length, fits):
    text = f"class Net(nn.Module):\n    def forward(self, x):\n        return x.narrow(2, {start}, {length})\n"
    assert (run("-", "--input", "3x8x8", input=text).exit_code == 0) == fits
