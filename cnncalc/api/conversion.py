"""`convert`: the same network in another form."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Literal, overload

from cnncalc.api.models import ModelLike, Options, analyze, load
from cnncalc.core.diagnostics import UsageError, suggest
from cnncalc.core.saving import check_is_not_the_source, write_file

if TYPE_CHECKING:
    from typing_extensions import Unpack

    Output = str | os.PathLike[str] | None

# Each target, and the module whose `write` turns a graph into it.
WRITERS = {
    "yaml": "cnncalc.formats.spec.writer",
    "pytorch": "cnncalc.formats.pytorch.write.writer",
    "keras": "cnncalc.formats.keras.write.writer",
    "onnx": "cnncalc.formats.onnx.write.writer",
}


@overload
def convert(model: ModelLike, to: Literal["onnx"], output: Output = None, **options: Unpack[Options]) -> bytes: ...
@overload
def convert(
    model: ModelLike, to: Literal["yaml", "pytorch", "keras"], output: Output = None, **options: Unpack[Options]
) -> str: ...
@overload
def convert(model: ModelLike, to: str, output: Output = None, **options: Unpack[Options]) -> str | bytes: ...
def convert(model: ModelLike, to: str, output: Output = None, **options: Unpack[Options]) -> str | bytes:
    """A spec, PyTorch or Keras source, or an ONNX file's bytes; also saved as `output`, if that is given.

    Raises `ModelError` if the model can't be built, or if the target can't express one of its layers.
    """
    if to not in WRITERS:
        raise UsageError(f"can't convert to `{to}`; {suggest(str(to), WRITERS, 'targets')}")
    loaded = load(model, **options)
    if output is not None:
        check_is_not_the_source(output, loaded.source.path)
    content: str | bytes = import_module(WRITERS[to]).write(analyze(loaded).graph)
    if output is not None:
        write_file(output, content)
    return content
