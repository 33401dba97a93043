"""Checks that layers of several families make on their input."""

from __future__ import annotations

from collections.abc import Iterable
from math import isqrt
from typing import TypeVar

from cnncalc.core.shape import Shape
from cnncalc.layers.base import LayerError

T = TypeVar("T")


def spatial_sizes(shape: Shape) -> Shape:
    if not 2 <= len(shape) <= 4:
        flat = len(shape) == 1
        raise LayerError(
            "wrong-rank",
            "{name} needs channels and 1 to 3 spatial axes, but gets "
            + ("a flat vector of {inputs[0]}" if flat else "{inputs[0]}"),
            "move it before the layer that flattens, or `reshape` the vector first; "
            "an input needs its channels, as in `28x28x1` or `1000x1`"
            if flat
            else "`reshape` the input to at most four axes first",
        )
    return shape[1:]


def per_axis(values: tuple[T, ...], count: int, name: str) -> tuple[T, ...]:
    if len(values) == count:
        return values
    if len(values) == 1:
        return values * count
    raise LayerError(
        "wrong-rank",
        f"`{name}` of {{name}} has {len(values)} values, but {{inputs[0]}} has {count} spatial "
        + ("axis" if count == 1 else "axes"),
        "give one number" + (f", or {count}: one for each spatial axis" if count > 1 else ""),
    )


def check_axes(axes: Iterable[int], shape: Shape) -> None:
    listed = list(axes)
    if not all(0 <= axis < len(shape) for axis in listed):
        raise LayerError("wrong-rank", "{name} acts on an axis that {inputs[0]} lacks", "name an axis that it has")
    if len(set(listed)) != len(listed):
        raise LayerError("invalid-value", "{name} lists an axis twice", "list each axis once")


def check_declared(name: str, declared: int | None, arriving: int) -> None:
    if declared is not None and declared != arriving:
        raise LayerError(
            "wrong-input-size",
            f"{{name}} declares `{name}: {declared}`, but gets {arriving} from {{sources[0]}}",
            f"write `{name}: {arriving}`, or leave it out",
        )


def nearest_divisors(whole: int, near: int) -> list[int]:
    small = [divisor for divisor in range(1, min(isqrt(whole), 2**16) + 1) if whole % divisor == 0]
    return sorted({*small, *(whole // divisor for divisor in small)}, key=lambda fit: abs(fit - near))[:3]


def check_groups(groups: int, count: int, what: str, common: int | None = None) -> None:
    """`common` is the number whose divisors would all do, where that is not `count`."""
    if count % groups:
        nearest = nearest_divisors(common or count, groups)
        raise LayerError(
            "not-divisible",
            f"{{name}} can't split {count} {what} into {groups} groups",
            f"set `groups` to {' or '.join(map(str, sorted(nearest)))}",
        )
