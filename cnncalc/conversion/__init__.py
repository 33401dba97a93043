"""A model in another format, and all that the format has to freeze or drop."""

from __future__ import annotations

from importlib import import_module
from typing import NamedTuple

from cnncalc.analysis.resizing import Resizer
from cnncalc.conversion.losses import losses, writable
from cnncalc.conversion.sizes import with_following_sizes
from cnncalc.core.diagnostics import Diagnostic

# Each target, and the module whose `write` turns a graph into it.
WRITERS = {
    "yaml": "cnncalc.formats.spec.writer",
    "pytorch": "cnncalc.formats.pytorch.write.writer",
    "keras": "cnncalc.formats.keras.write.writer",
    "onnx": "cnncalc.formats.onnx.write.writer",
}


class Conversion(NamedTuple):
    content: str | bytes
    diagnostics: list[Diagnostic]  # what the content lacks


def converted(resizer: Resizer, target: str) -> Conversion:
    """Of `resizer.graph`, which is complete. Raises `ModelError` if the target can't express one of its layers."""
    graph, frozen = with_following_sizes(resizer)
    content = import_module(WRITERS[target]).write(writable(graph))
    return Conversion(content, losses(graph, frozen, target))
