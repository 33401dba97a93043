"""Shapes: channels-first tuples without the batch, and how they are shown."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, TypeVar

Shape = tuple[int, ...]
Layout = Literal["channels_first", "channels_last"]
T = TypeVar("T")

LAYOUTS: tuple[Layout, ...] = ("channels_first", "channels_last")
MAX_SIZE = 2**31
AXIS_NAMES = {
    1: ("channels",),
    2: ("channels", "length"),
    3: ("channels", "height", "width"),
    4: ("channels", "depth", "height", "width"),
}


def to_layout(per_axis: tuple[T, ...], layout: Layout | None) -> tuple[T, ...]:
    """Reorder channels-first values as `layout` writes them; with no layout, channels go last."""
    return per_axis if layout == "channels_first" else per_axis[1:] + per_axis[:1]


def from_layout(per_axis: tuple[T, ...], layout: Layout | None) -> tuple[T, ...]:
    """The inverse of `to_layout`."""
    return per_axis if layout == "channels_first" else per_axis[-1:] + per_axis[:-1]


def axis_name(axis: int, rank: int) -> str:
    return AXIS_NAMES[rank][axis] if rank in AXIS_NAMES else f"axis {axis + 1}"


def format_sizes(sizes: Iterable[object], separator: str = "×") -> str:
    return separator.join(map(str, sizes))


def format_shape(shape: Shape, layout: Layout | None, separator: str = "×") -> str:
    return format_sizes(to_layout(shape, layout), separator)
