"""A path, `-`, a bundled name or a PyTorch module → the right reader's Source."""

from __future__ import annotations

import os
import re
import sys
from typing import Literal

from cnncalc.core.diagnostics import Diagnostic, ModelError, SourceFile, UsageError, closest
from cnncalc.core.limits import MAX_NOTEBOOK_BYTES
from cnncalc.core.overrides import Overrides
from cnncalc.formats.spec import read_spec
from cnncalc.formats.spec.files import bundled_specs, read_limited
from cnncalc.graph import Graph, Source, default_name

# Whether the code that `FILE.py:NAME` names may run: only where its text can't be followed, always, or not at all.
Run = Literal["if_needed", "always", "never"]

STANDARD_INPUT = "<stdin>"
CODE_SUFFIXES = (".py", ".ipynb")
MODEL_SUFFIXES = (".onnx", ".tflite", ".keras", ".h5", ".hdf5")
_START_OF_LAYERS = rb"(?m)^layers *:"
_FROM_PYTORCH = "name the module's source, as in `cnncalc net.py:Net --input 3x224x224`, or use `torch.onnx.export`"
_TO_ONNX = "convert it to ONNX, or name the model that it was made from: `.onnx`, `.keras`, `.h5` or `net.py:Net`"
# Suffixes of model files that are not opened → why, and what to do instead.
_REFUSED = {
    **dict.fromkeys(
        (".pt", ".pth", ".pt2", ".ckpt", ".pkl"),
        ("is not opened, because loading one can run code, and most hold only weights", _FROM_PYTORCH),
    ),
    **dict.fromkeys((".safetensors", ".npz"), ("holds only weights, and not the network", _FROM_PYTORCH)),
    **dict.fromkeys(
        (".pb", ".ort", ".mlmodel", ".caffemodel", ".engine"),
        ("is in a format that cnncalc does not read", _TO_ONNX),
    ),
}


def split_name(model: str) -> tuple[str, str]:
    """`FILE.py:NAME` as the file and the name, which is empty for any other model."""
    path, _, name = model.rpartition(":")
    return (path, name) if path.lower().endswith(CODE_SUFFIXES) and not os.path.exists(model) else (model, "")


def is_import(model: str) -> bool:
    """Whether it is `package.module:NAME`."""
    parts = model.replace(":", ".").split(".")
    is_file = split_name(model)[1] or os.path.exists(model)
    return model.count(":") == 1 and model.index(":") > 1 and all(map(str.isidentifier, parts)) and not is_file


def open_source(model: str, run: Run = "if_needed") -> Source:
    """Raises UsageError if there is nothing to read. What is read but faulty gives a Source whose builds say so."""
    if model == "-":
        if sys.stdin is None:
            raise UsageError("can't read standard input: it is closed")
        return _from_text(read_limited(sys.stdin.buffer), STANDARD_INPUT)
    if model in bundled_specs() and not os.path.isfile(model):
        model = bundled_specs()[model]
    path, name = split_name(model)
    try:
        if is_import(model):
            return _run(*model.partition(":")[::2], run)
        with open(path, "rb") as stream:
            if path.lower().endswith(CODE_SUFFIXES):
                return _from_code(stream.read(min(os.path.getsize(path), MAX_NOTEBOOK_BYTES) + 1), path, name, run)
            if os.path.splitext(path)[1].lower() not in (*MODEL_SUFFIXES, *_REFUSED):
                return _from_text(read_limited(stream), path)
        return _ModelFile(_read_model_file(path))
    except OSError as error:
        raise UsageError(_unreadable(path, error)) from None
    except ModelError as error:
        return _Unreadable(path, error.diagnostics)


def open_module(module: object) -> Source:
    from cnncalc.formats.extras import is_keras_object

    if is_keras_object(module):
        from cnncalc.formats.keras.read.reader import read_model

        try:
            return _ModelFile(read_model(module))
        except ModelError as error:
            return _Unreadable(error.diagnostics[0].path, error.diagnostics)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(module[0] if isinstance(module, tuple) and module else module, torch.nn.Module):
        raise UsageError(
            f"a model is a path, a bundled spec's name, or a PyTorch or Keras model, not a {type(module).__name__}"
        )
    from cnncalc.formats.pytorch.read.reader import read_module

    return read_module(module)


def is_keras_json(data: bytes) -> bool:
    if b'"class_name"' not in data or not data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        return False
    import json

    try:
        return {"class_name", "config"} <= set(json.loads(data))
    except (ValueError, RecursionError):  # cut short, so go by how it starts
        return b'"class_name"' in data[:100]


def _from_text(data: bytes, path: str) -> Source:
    if not is_keras_json(data):
        return read_spec(data, path) if re.search(_START_OF_LAYERS, data) else _without_layers(SourceFile(path, data))
    from cnncalc.formats.keras.read.reader import read_json

    try:
        return _ModelFile(read_json(data, path))
    except ModelError as error:
        return _Unreadable(path, error.diagnostics)


def _without_layers(file: SourceFile) -> Source:
    """Code, another tool's format, or else a spec that is written in an unusual way or is faulty."""
    from cnncalc.formats.source.text.recognition import is_code, other_format

    if is_code(file):
        from cnncalc.formats.source.reader import CodeSource

        return CodeSource(file, has_siblings=file.path != STANDARD_INPUT)
    if fault := other_format(file):
        return _Unreadable(file.path, (Diagnostic(fault.rule, fault.message, fault.help, file.path, fault.position),))
    return read_spec(file.data, file.path)


def _from_code(data: bytes, path: str, name: str, run: Run) -> Source:
    """A bare file is never run, and nor is a notebook."""
    can_run = bool(name) and path.lower().endswith(".py")
    if can_run and run == "always":
        return _run(path, name, run)
    from cnncalc.formats.source.reader import CodeSource, TextFirst

    text = CodeSource(SourceFile(path, data), name)
    return TextFirst(text, lambda: _run(path, name, run)) if can_run and run == "if_needed" else text


def _run(path: str, name: str, run: Run) -> Source:
    if run == "never":
        raise UsageError(f"reading {path}:{name} runs its code; add `--run-code` to allow that")
    from cnncalc.formats.pytorch.read.reader import read

    return read(path, name)


def _read_model_file(path: str) -> Source:
    suffix = os.path.splitext(path)[1].lower()
    if suffix in _REFUSED:
        reason, help = _REFUSED[suffix]
        raise ModelError([Diagnostic("invalid-model", f"a {suffix} file {reason}", help, path)])
    if suffix == ".onnx":
        from cnncalc.formats.onnx.read import reader as onnx

        return onnx.read(path)
    if suffix == ".tflite":
        from cnncalc.formats.tflite.read import reader as tflite

        return tflite.read(path)
    from cnncalc.formats.keras.read import reader as keras

    return keras.read(path)


def _unreadable(path: str, error: OSError) -> str:
    if os.path.isdir(path):
        return f"{path} is a folder; name a file in it, or check them all with `cnncalc lint {path}`"
    if not isinstance(error, FileNotFoundError):
        return f"can't read {path}: {error.strerror}"
    beside = [path + suffix for suffix in (".yaml", ".yml") if os.path.isfile(path + suffix)]
    match = beside[0] if beside else closest(os.path.splitext(path)[0], bundled_specs())
    hint = f"did you mean `{match}`?" if match else "`cnncalc list` shows the bundled specs"
    return f"there is no file or bundled spec `{path}`; {hint}"


class _ModelFile:
    def __init__(self, source: Source) -> None:
        self._source, self.path = source, source.path
        self.builds_slowly = getattr(source, "builds_slowly", False)

    def build(self, overrides: Overrides) -> Graph:
        if overrides.variables:
            raise UsageError(f"--set: only specs and source code have variables, and {self.path} is neither")
        return self._source.build(overrides)


class _Unreadable:
    def __init__(self, path: str, diagnostics: tuple[Diagnostic, ...]) -> None:
        self.path, self._diagnostics = path, diagnostics

    def build(self, overrides: Overrides) -> Graph:
        return Graph(default_name(self.path), self.path, diagnostics=self._diagnostics)
