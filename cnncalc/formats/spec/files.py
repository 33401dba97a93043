"""Finds bundled specs, and reads spec files no further than the size limit."""

from __future__ import annotations

import os
from functools import cache
from typing import BinaryIO

from cnncalc.core.limits import MAX_FILE_BYTES

_USUAL_BYTES = 2**16
_PACKAGE = os.path.abspath(os.path.join(__file__, "..", "..", ".."))


@cache
def bundled_specs() -> dict[str, str]:
    """Name → path. A wheel carries `specs/` inside the package, and a checkout beside it."""
    inside, beside = os.path.join(_PACKAGE, "specs"), os.path.join(os.path.dirname(_PACKAGE), "specs")
    folder = inside if os.path.isdir(inside) else beside
    names = sorted(name for name in os.listdir(folder) if name.endswith(".yaml"))
    return {name.removesuffix(".yaml"): f"{folder}{os.sep}{name}" for name in names}


def read_limited(stream: BinaryIO) -> bytes:
    """One byte past the limit at most, which is enough to refuse the file."""
    start = stream.read(_USUAL_BYTES)  # asking for the limit at once allocates that much, for every small file
    return start + stream.read(MAX_FILE_BYTES + 1 - _USUAL_BYTES) if len(start) == _USUAL_BYTES else start
