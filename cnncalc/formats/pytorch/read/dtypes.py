"""The types that PyTorch's operators with weights demand of what they are given."""

from __future__ import annotations

from collections.abc import Sequence

from cnncalc.formats.pytorch.read.recurrent_ops import RECURRENT
from cnncalc.formats.pytorch.read.weighted_ops import CONVOLUTIONS, NORMALIZATIONS

_OF_ONE_DTYPE = {*CONVOLUTIONS, *NORMALIZATIONS, *RECURRENT, "linear", "bilinear", "matmul", "mm", "bmm"}


def wrong_dtype(name: str, dtypes: Sequence[str]) -> tuple[int, str] | None:
    """Which of the tensors among an operator's arguments has a type that it refuses, and the type that it needs."""
    if name in ("embedding", "embedding_bag"):
        return (1, "int64") if "float" in dtypes[1] else None
    if name not in _OF_ONE_DTYPE:
        return None
    may_stay_wide = name in NORMALIZATIONS and dtypes[0] in ("float16", "bfloat16")
    fitting = ("", dtypes[0], "float32" * may_stay_wide)
    return next(((0, dtype) for dtype in dtypes if dtype not in fitting), None)
