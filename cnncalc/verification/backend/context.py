"""What a kernel works with: the arrays that arrive, a source of weights, and a tally of the work it does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import sqrt
from threading import Lock
from typing import Any, Protocol

import numpy as np

from cnncalc.layers import Layer
from cnncalc.verification.backend.arrays import Floats, channels_last, empty, packed
from cnncalc.verification.backend.products import multiply
from cnncalc.verification.backend.threads import ThreadPool
from cnncalc.verification.backend.weights import Fill

NEAR_ZERO = Fill(0.0, 0.1)
NEAR_ONE = Fill(1.0, 0.1)


class Store(Protocol):
    def __call__(self, name: str, shape: Sequence[int], fill: Fill, order: Sequence[int] | None) -> tuple[Floats, int]:
        """One of a node's arrays, and how many values had to be allocated for it: none if it is shared."""


class KernelContext:
    """One node's turn. Weights are named and shaped as in PyTorch."""

    def __init__(
        self,
        inputs: list[Floats],
        spent: list[bool],
        like: tuple[int, ...] | None,
        batch: int,
        magnitude: float,
        store: Store,
        pool: ThreadPool,
        checks_codes: bool,
    ) -> None:
        self.inputs = inputs
        self.spent = spent  # for the first two inputs: may it be overwritten?
        self.like = like  # the spatial sizes of the tensor named by `like`
        self.batch = batch
        self.magnitude = magnitude  # the likely size of the first input's values
        self.checks_codes = checks_codes
        self.pool = pool
        self._store = store
        self._tally = Lock()
        self.kind = "param"  # how `param` counts; some layers may declare theirs a `buffer` or `fixed`
        self.allocated = {"param": 0, "buffer": 0, "fixed": 0}
        self.macs = self.flops = 0
        self.further: list[Floats] = []  # what the kernel writes beside its result

    @property
    def input(self) -> Floats:
        return self.inputs[0]

    def input_and_output(self) -> tuple[Floats, Floats]:
        """The packed input and room for a result of its shape, which is the same array if nothing else needs it."""
        if not channels_last(self.input).flags.c_contiguous:
            copy = packed(self.input)
            return copy, copy
        return self.input, self.input if self.spent[0] else empty(self.input.shape)

    def param(self, name: str, shape: Sequence[int], fill: Fill, order: Sequence[int] | None = None) -> Floats:
        array, allocated = self._store(name, shape, fill, order)
        self.allocated[self.kind] += allocated
        return array

    def buffer(self, name: str, shape: Sequence[int], fill: Fill) -> Floats:
        array, allocated = self._store(name, shape, fill, None)
        self.allocated["buffer"] += allocated
        return array

    def restoring(self, terms: float) -> Fill:
        """Weights under which a sum of this many inputs comes to magnitude 1."""
        return Fill(0.0, 1 / (sqrt(terms) * self.magnitude))

    def matmul(self, left: Floats, right: Floats, out: Floats | None = None) -> Floats:
        """The product of two stacks of matrices, which have the same number of axes."""
        if out is None:
            stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
            out = np.empty((*stack, left.shape[-2], right.shape[-1]), np.float32)
        multiply(self.pool, left, right, out)
        self.count_macs(out, left.shape[-1])
        return out

    def count_macs(self, result: Floats, terms: int) -> None:
        """Each value of `result` was a sum of this many products. Any thread may count these."""
        with self._tally:
            self.macs += result.size * terms
            self.count_flops(result, 2 * terms)

    def count_flops(self, result: Floats, each: int = 1) -> Floats:
        self.flops += result.size * each
        return result


Kernels = dict[type[Layer], Callable[[Any, KernelContext], Floats]]
