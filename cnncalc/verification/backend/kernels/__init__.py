"""One kernel for each layer class: `kernel(layer, step)` gives the output tensor."""

from cnncalc.verification.backend.kernels import (
    convolution,
    dense,
    merge,
    normalization,
    pointwise,
    pooling,
    rearrange,
    reduction,
    resize,
    transposed,
)
from cnncalc.verification.backend.step import Kernels

_FAMILIES = (convolution, dense, merge, normalization, pointwise, pooling, rearrange, reduction, resize, transposed)

KERNELS: Kernels = {layer: kernel for family in _FAMILIES for layer, kernel in family.KERNELS.items()}
