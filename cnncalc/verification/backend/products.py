"""Matrix products: shared among the threads, and cut into the tiles that BLAS multiplies fastest.

BLAS first copies both matrices into an order of its own. On AVX-512, OpenBLAS skips that for a small product, and is
then up to half as fast again, provided that the right matrix is narrow and its rows start on cache lines.
"""

from __future__ import annotations

from functools import cache, lru_cache

import numpy as np

from cnncalc.verification.backend.arrays import LINE_VALUES, Floats, along
from cnncalc.verification.backend.threads import ThreadPool, blas_libraries, spreads_evenly

PANEL = 64  # filters are stored in matrices of this many columns
SHARED_MACS = 2**24  # fewer are done before a second thread has woken
_SMALL_MACS = 10**6  # OpenBLAS's limit for a small product
_TILE_VALUES = 576 * PANEL  # of the right matrix
_AVX_512 = ("SkylakeX", "Cooperlake", "SapphireRapids")


def multiply(pool: ThreadPool, left: Floats, right: Floats, out: Floats) -> None:
    """`out = left @ right`, for stacks of matrices with the same number of axes."""
    # Fetching a value of `right` takes as long as some 16 MACs, which tells when there are few rows.
    pieces = min(pool.free, (out.size * left.shape[-1] + 16 * right.size) * 2 // SHARED_MACS)
    if pieces < 2:
        return _multiply(left, right, out)
    rows, columns = out.ndim - 2, out.ndim - 1
    even = (axis for axis in range(rows) if spreads_evenly(out.shape[axis], pieces))
    axis = next(even, rows if out.shape[rows] >= out.shape[columns] else columns)
    size = out.shape[axis]
    pieces = min(pieces, size)

    def multiply_piece(piece: int) -> None:
        part = along(axis, slice(piece * size // pieces, (piece + 1) * size // pieces))
        _multiply(
            left if axis == columns or left.shape[axis] == 1 else left[part],
            right if axis == rows or right.shape[axis] == 1 else right[part],
            out[part],
        )

    return pool.share(multiply_piece, range(pieces))


def _multiply(left: Floats, right: Floats, out: Floats) -> None:
    rows, (terms, columns) = out.shape[-2], right.shape[-2:]
    suits = rows > 1 and columns <= 3 * PANEL and columns % LINE_VALUES == 0 and right.strides[-2] == columns * 4
    if not (suits and has_small_products() and right.ctypes.data % (4 * LINE_VALUES) == 0):
        np.matmul(left, right, out)
        return
    height, depth = _tile(rows, terms, columns)
    _multiply_rows(left[..., :depth], right[..., :depth, :], out, height)
    if depth < terms:
        partial = np.empty_like(out)
        for start in range(depth, terms, depth):
            _multiply_rows(left[..., start : start + depth], right[..., start : start + depth, :], partial, height)
            out += partial


def _multiply_rows(left: Floats, right: Floats, out: Floats, height: int) -> None:
    """One call hands BLAS all the tiles of `height` rows, and a second the rows that are left."""
    tiles, rest = divmod(out.shape[-2], height)
    if rest:
        np.matmul(left[..., -rest:, :], right, out[..., -rest:, :])
        left, out = left[..., :-rest, :], out[..., :-rest, :]
    left, out = left.reshape(*left.shape[:-2], tiles, height, -1), out.reshape(*out.shape[:-2], tiles, height, -1)
    np.matmul(left, right[..., None, :, :], out)


@lru_cache(maxsize=256)
def _tile(rows: int, terms: int, columns: int) -> tuple[int, int]:
    """The rows and the terms of a small product. Its rows divide `rows` if a number near the limit does."""
    values = _TILE_VALUES if rows > 64 else _SMALL_MACS // rows  # few rows go at once, so each weight is fetched once
    depth = -(-terms // -(-terms // (min(values, _TILE_VALUES) // columns)))
    most = min(_SMALL_MACS // (depth * columns), rows)
    return next((height for height in range(most, most * 3 // 4, -1) if rows % height == 0), most // 6 * 6), depth


@cache
def has_small_products() -> bool:
    return any(getattr(library, "architecture", None) in _AVX_512 for library in blas_libraries())
