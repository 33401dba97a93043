"""ONNX operators → layers, one module for each family. Importing them fills the table."""

from cnncalc.formats.onnx.read.operators import (  # noqa: F401
    elementwise,
    general,
    matrices,
    normalization,
    recurrent,
    reshaping,
    resizing,
    windows,
)
from cnncalc.formats.onnx.read.operators.table import OPERATORS

__all__ = ["OPERATORS"]
