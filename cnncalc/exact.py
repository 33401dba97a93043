"""Fractions, imported on first use: they bring `decimal` with them, and most networks need only whole numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias, TypeGuard

if TYPE_CHECKING:
    from fractions import Fraction

Number: TypeAlias = "int | Fraction"


def fraction(value: Number | str) -> Fraction:
    from fractions import Fraction

    return Fraction(value)


def divide(dividend: Number, divisor: Number) -> Number:
    """An int if the result is whole."""
    whole, rest = divmod(dividend, divisor)
    return fraction(dividend) / divisor if rest else whole


def is_fraction(value: object) -> TypeGuard[Fraction]:
    return not isinstance(value, int) and hasattr(value, "denominator")
