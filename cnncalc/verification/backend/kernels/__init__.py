"""One kernel for each layer class: `kernel(layer, context)` gives the output tensor."""

from cnncalc.verification.backend.context import Kernels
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

_FAMILIES = (convolution, dense, merge, normalization, pointwise, pooling, rearrange, reduction, resize, transposed)

KERNELS: Kernels = {layer: kernel for family in _FAMILIES for layer, kernel in family.KERNELS.items()}
