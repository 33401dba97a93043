"""One kernel for each layer class: `kernel(layer, context)` gives the output tensor."""

from cnncalc.verification.backend.context import Kernels
from cnncalc.verification.backend.kernels import (
    convolution,
    dense,
    general,
    merge,
    normalization,
    pointwise,
    pooling,
    rearrange,
    recurrent,
    reduction,
    resize,
    transposed,
)

_FAMILIES = (
    *(convolution, dense, general, merge, normalization, pointwise, pooling),
    *(rearrange, recurrent, reduction, resize, transposed),
)

KERNELS: Kernels = {layer: kernel for family in _FAMILIES for layer, kernel in family.KERNELS.items()}
