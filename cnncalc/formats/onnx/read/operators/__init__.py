"""ONNX operators → layers, one module for each family."""

from cnncalc.formats.onnx.read.operators import (
    elementwise,
    matrices,
    normalization,
    reduction,
    reshaping,
    resizing,
    slicing,
    windows,
)
from cnncalc.formats.onnx.read.operators.table import OPERATORS

__all__ = [
    "OPERATORS",
    "elementwise",
    "matrices",
    "normalization",
    "reduction",
    "reshaping",
    "resizing",
    "slicing",
    "windows",
]
