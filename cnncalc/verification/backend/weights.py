"""Seeded random arrays that cost little more than the memory they fill."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np

from cnncalc.verification.backend.arrays import Floats

POOL_VALUES = 2**17
_RUN = 2**16 - 15  # a prime, so that the seams between runs don't line up with an array's rows


class Fill(NamedTuple):
    """Uniform values with this mean and standard deviation."""

    mean: float = 0.0
    deviation: float = 1.0


class RandomWeights:
    """Makes each array from the seed and its own key, so it is the same whatever else the network holds or is given.

    Drawing every value would take longer than the forward pass. Arrays are filled with runs from one random pool.
    """

    def __init__(self, seed: int) -> None:
        self._pool = _pool(seed)

    def make(self, key: str, shape: Sequence[int], fill: Fill, order: Sequence[int] | None = None) -> Floats:
        """An array of `shape`, whose axes lie in memory in `order`."""
        order = order or range(len(shape))
        array = np.empty([shape[axis] for axis in order], np.float32)
        values, state = array.reshape(-1), crc32(key.encode(errors="replace"))
        for start in range(0, values.size, _RUN):
            run = values[start : start + _RUN]
            state = crc32(b"next", state)
            offset = state % (POOL_VALUES - run.size)
            np.multiply(self._pool[offset : offset + run.size], np.float32(fill.deviation), out=run)
            if fill.mean:
                run += fill.mean
        return array.transpose(sorted(range(len(shape)), key=order.__getitem__))

    def codes(self, key: str, shape: Sequence[int], vocabulary: int) -> Floats:
        """Whole numbers from 0 to below `vocabulary`."""
        count = min(vocabulary, 2**24)  # as far as float32 counts
        codes = self.make(key, shape, Fill(count / 2, count / 12**0.5))
        return np.floor(codes, codes).clip(0, count - 1, out=codes)


@lru_cache(maxsize=1)
def _pool(seed: int) -> Floats:
    # The standard library's generator gives the same values under every NumPy, and is far quicker to import.
    from random import Random

    bits = np.frombuffer(Random(str(seed)).randbytes(4 * POOL_VALUES), "<i4")
    return bits.astype(np.float32) * np.float32(3**0.5 / 2**31)
