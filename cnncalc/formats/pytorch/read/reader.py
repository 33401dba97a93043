"""The ways in for a PyTorch module. PyTorch is imported only when one of them is called."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cnncalc.formats.extras import require
from cnncalc.graph import Source

if TYPE_CHECKING:
    from torch import nn


def read(path: str, name: str) -> Source:
    """The module that `path:name` names. This runs the file."""
    require("torch", "torch", "reading a PyTorch module")
    from cnncalc.formats.pytorch.read.module_source import ModuleSource
    from cnncalc.formats.pytorch.read.user_code import load_module

    return ModuleSource(load_module(path, name), name, f"{path}:{name}")


def read_module(module: nn.Module) -> Source:
    from cnncalc.formats.pytorch.read.module_source import ModuleSource

    name = type(module).__name__
    return ModuleSource(module, name, f"<{name}>")
