"""ONNX operators → layers, one module for each family."""

from cnncalc.interop.onnx.operators import (
    elementwise,
    matrices,
    normalization,
    reduction,
    reshaping,
    resizing,
    slicing,
    windows,
)
from cnncalc.interop.onnx.operators.table import OPERATORS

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
