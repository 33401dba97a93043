"""Matrix products, shared among the threads."""

from __future__ import annotations

import numpy as np

from cnncalc.verification.backend.arrays import Floats, along
from cnncalc.verification.backend.threads import ThreadPool, spreads_evenly

SHARED_MACS = 2**24  # fewer are done before a second thread has woken


def multiply(pool: ThreadPool, left: Floats, right: Floats, out: Floats) -> None:
    """`out = left @ right`, for stacks of matrices with the same number of axes."""
    # Fetching a value of `right` takes as long as some 16 MACs, which tells when there are few rows.
    pieces = min(pool.free, (out.size * left.shape[-1] + 16 * right.size) * 2 // SHARED_MACS)
    if pieces < 2:
        np.matmul(left, right, out)
        return
    rows, columns = out.ndim - 2, out.ndim - 1
    even = (axis for axis in range(rows) if spreads_evenly(out.shape[axis], pieces))
    axis = next(even, rows if out.shape[rows] >= out.shape[columns] else columns)
    size = out.shape[axis]
    pieces = min(pieces, size)

    def multiply_piece(piece: int) -> None:
        part = along(axis, slice(piece * size // pieces, (piece + 1) * size // pieces))
        np.matmul(
            left if axis == columns or left.shape[axis] == 1 else left[part],
            right if axis == rows or right.shape[axis] == 1 else right[part],
            out[part],
        )

    pool.share(multiply_piece, range(pieces))
