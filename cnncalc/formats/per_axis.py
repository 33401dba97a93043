"""Settings that have a value for each axis, written once where the axes agree."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def collapsed(per_axis: Iterable[T]) -> tuple[T, ...]:
    """As a layer's argument."""
    values = tuple(per_axis)
    return values[:1] if len(set(values)) == 1 else values


def compact(per_axis: Iterable[T]) -> T | tuple[T, ...]:
    """As an argument in generated source."""
    values = collapsed(per_axis)
    return values[0] if len(values) == 1 else values
