"""Python's collector of cycles walks a large graph again and again while it grows, and finds next to nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 200_000


@contextmanager
def seldom_collected() -> Iterator[None]:
    """So that time stays in proportion to the number of layers. It also serves as a decorator."""
    usual, *_ = gc.get_threshold()
    if not 0 < usual < _ALLOCATIONS:  # another call, or the program itself, has seen to it
        yield
        return
    gc.set_threshold(_ALLOCATIONS)
    try:
        yield
    finally:
        gc.set_threshold(usual)
