"""Layers that can't be run. Values of the shape that they state stand in, so that the layers after them are checked."""

from __future__ import annotations

import numpy as np

from cnncalc.layers import Custom, Operator
from cnncalc.verification.backend.arrays import Floats, empty
from cnncalc.verification.backend.context import KernelContext, Kernels


def stand_in(layer: Custom | Operator, context: KernelContext) -> Floats:
    out = empty((context.batch, *(layer.output or context.input.shape[1:])))
    out.fill(1)
    context.further = [np.zeros_like(out)] if isinstance(layer, Operator) and layer.indices else []
    return out


KERNELS: Kernels = {Custom: stand_in, Operator: stand_in}
