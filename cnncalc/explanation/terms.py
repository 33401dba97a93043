"""Integers that remember how they were worked out."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from operator import add, mul

Number = int | Fraction


class Term(int):
    """Acts as its value. Plain integers that change nothing (+ 0, × 1, / 1) leave no trace.

    It equals and hashes as the plain integer, so it must not reach a cache. A jump or a scale need not be whole:
    `exact` then holds the value that arithmetic goes on with.
    """

    exact: Number
    op: str
    operands: tuple[int, ...]
    symbol = meaning = ""

    def __add__(self, other: int) -> int:
        return _combine("sum", add, self, other, neutral=0)

    def __radd__(self, other: int) -> int:
        return _combine("sum", add, other, self, neutral=0)

    def __sub__(self, other: int) -> int:
        return self + -other

    def __rsub__(self, other: int) -> int:
        return other + -self

    def __mul__(self, other: int) -> int:
        return _combine("product", mul, self, other, neutral=1)

    def __rmul__(self, other: int) -> int:
        return _combine("product", mul, other, self, neutral=1)

    def __floordiv__(self, other: int) -> int:
        if _is_plain(other, 1) and self.exact.denominator == 1:
            return self
        return _term("floor", self.exact // exact(other), self, other)

    def __neg__(self) -> int:
        if self.op == "floor" and isinstance(dividend := self.operands[0], Term) and dividend.op == "minus":
            positive, divisor = dividend.operands[0], self.operands[1]
            return _term("ceil", -self.exact, positive, divisor)
        return self.operands[0] if self.op == "minus" else _term("minus", -self.exact, self)


def symbol(name: str, value: Number, meaning: str) -> Term:
    """A value that formulas show by its name, whatever arithmetic gave it."""
    term = _term("symbol", exact(value))
    term.symbol, term.meaning = name, meaning
    return term


def ratio(dividend: int, divisor: int) -> Term:
    """A division that is not rounded."""
    return _term("divide", Fraction(exact(dividend), exact(divisor)), dividend, divisor)


def exact(value: Number) -> Number:
    return value.exact if isinstance(value, Term) else value


def _term(op: str, value: Number, *operands: int) -> Term:
    term = Term(value)
    term.exact, term.op, term.operands = value.numerator if value.denominator == 1 else value, op, operands
    return term


def _is_plain(value: int, number: int) -> bool:
    return not isinstance(value, Term) and value == number


def _combine(op: str, apply: Callable[[Number, Number], Number], left: int, right: int, neutral: int) -> int:
    if _is_plain(left, neutral) or _is_plain(right, neutral):
        return right if _is_plain(left, neutral) else left
    if _is_plain(left, 0) or _is_plain(right, 0):
        return 0
    return _term(op, apply(exact(left), exact(right)), left, right)
