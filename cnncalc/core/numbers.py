"""Exact numbers: an int where a value is whole, and otherwise a fraction."""

from fractions import Fraction

Number = int | Fraction


def divide(dividend: Number, divisor: Number) -> Number:
    whole, rest = divmod(dividend, divisor)
    return Fraction(dividend, divisor) if rest else whole
