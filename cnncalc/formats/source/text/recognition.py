"""Tells code from a spec, and names the texts that describe a network but can't be read."""

from __future__ import annotations

import re

from cnncalc.core.diagnostics import Fault, Position, SourceFile

_AS_SPEC = "describe the network in a spec, or export it to ONNX"
# A line that gives each away → what it is, and what to do.
_OTHER_FORMATS = {
    r"^[^\w\n]*Layer \(type\)\W+Output Shape": (
        "a table from `summary()`, which leaves out the kernels, strides and padding",
        "give the code that builds the model, or a saved `.keras` file",
    ),
    r"^[^\w\n]*Layer \(type[:\w -]*\)\W+(Input|Output|Kernel) Shape": (
        "a table from torchinfo, which leaves out the strides, the padding and how the layers are joined",
        "give the code that builds the model",
    ),
    r"^\[(net|network|convolutional)\]\s*$": ("a Darknet config, a format that cnncalc does not read", _AS_SPEC),
    r"^\s*layers?\s*\{\s*(name|type|bottom|top)\s*:": (
        "a Caffe prototxt, a format that cnncalc does not read",
        _AS_SPEC,
    ),
    r"^backbone:[^\n]*\n(?:\s*#[^\n]*\n)*[\s\[-]*\[\s*-1\s*,": (
        "an Ultralytics config, a format that cnncalc does not read",
        "export the model with `yolo export format=onnx`, and name that file",
    ),
}
_CODE = (
    r"^(?:>>> |> |In \[\d+\]: |[ \t]*)(?:import \w|from [\w.]+ import |class \w+\(|def \w+\(|[\w.]+ ?= ?[\w.]+\("
    r"|(?:\w+\.)+\w+\(|Sequential\(|\(\w+\): \w+\()"
)


def other_format(file: SourceFile) -> Fault | None:
    text = "\n".join(file.lines[:2000])
    for pattern, (what, help) in _OTHER_FORMATS.items():
        if found := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, found.end() - len(found[0].lstrip())) + 1
            return Fault("unknown-format", f"this is {what}", help, Position(file, line, 1))
    return None


def is_notebook(file: SourceFile) -> bool:
    starts_so = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"(cells|metadata|nbformat)"', file.data)
    return file.path.lower().endswith(".ipynb") or bool(starts_so and b'"cell_type"' in file.data)


def is_code(file: SourceFile) -> bool:
    """A spec may hold calls too, but only as the items of a list."""
    if is_notebook(file):
        return True
    text = "\n".join(file.lines)
    is_spec = re.search(r"^\W*(?:layers|input)\W?\s*:\s*(?:$|#|[\[{(\d])|^\s*- \w", text, re.MULTILINE | re.IGNORECASE)
    has_python = re.search(r"^\s*(?:class|def|import) \w|^```", text, re.MULTILINE) and "layers:\n" not in text
    return bool((has_python or not is_spec) and re.search(_CODE, text, re.MULTILINE))
