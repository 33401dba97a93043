"""Exact numbers: an int where a value is whole, and otherwise a fraction.

Most networks need only whole numbers, so `fractions`, which brings `decimal` with it, is imported on first use.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias, TypeGuard

if TYPE_CHECKING:
    from fractions import Fraction

Number: TypeAlias = "int | Fraction"


def fraction(value: Number | str) -> Fraction:
    from fractions import Fraction

    return Fraction(value)


def is_fraction(value: object) -> TypeGuard[Fraction]:
    return not isinstance(value, int) and hasattr(value, "denominator")


def divide(dividend: Number, divisor: Number) -> Number:
    whole, rest = divmod(dividend, divisor)
    return fraction(dividend) / divisor if rest else whole
