"""The ways in for a PyTorch module that is run. PyTorch is imported only when one of them is called."""

from __future__ import annotations

from cnncalc.core.diagnostics import UsageError
from cnncalc.formats.extras import require
from cnncalc.graph import Source

OLDEST = (2, 6)


def read(path: str, name: str) -> Source:
    """The module that `path:name` names, where `path` is a file or a module to import. This runs it."""
    _require_torch()
    from cnncalc.formats.pytorch.trace.named_source import NamedSource

    return NamedSource(path, name)


def read_module(model: object) -> Source:
    """From a module, `(module, args)` or `(module, args, kwargs)`."""
    _require_torch()
    from cnncalc.formats.pytorch.trace.module_source import ModuleSource, as_module

    if (parts := as_module(model)) is None:
        raise UsageError("with example arguments, a model is `(module, args)` or `(module, args, kwargs)`")
    name = type(parts[0]).__name__
    return ModuleSource(*parts, name, f"<{name}>")


def _require_torch() -> None:
    require("torch", "torch", "running a PyTorch module")
    from torch import __version__

    if tuple(map(int, __version__.split(".")[:2])) < OLDEST:
        raise UsageError(
            f"running a PyTorch module needs PyTorch {'.'.join(map(str, OLDEST))} or later, and this is {__version__}; "
            "upgrade it, export the module to ONNX, or name its file, whose text cnncalc reads without PyTorch"
        )
