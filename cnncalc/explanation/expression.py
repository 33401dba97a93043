"""Recorded arithmetic, tidied as a textbook would write it: like terms joined, common factors taken out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from math import prod
from operator import and_
from typing import NamedTuple

from cnncalc.explanation.symbols import OUTPUT
from cnncalc.explanation.terms import Number, Term

_ORDER = "FWHDXNCMVKJSdrBb"  # of factors, by their symbols' first letters


class Expression(NamedTuple):
    op: str  # number, symbol, sum, minus (only in a sum), product, divide, floor or ceil (of a division)
    value: Number
    parts: tuple[Expression, ...] = ()
    symbol: str = ""
    meaning: str = ""

    def symbols(self) -> Iterator[Expression]:
        if self.symbol:
            yield self
        for part in self.parts:
            yield from part.symbols()


def tidy(term: Number) -> Expression:
    if not isinstance(term, Term):
        return Expression("number", term)
    if term.op == "symbol":
        return Expression("symbol", term.exact, (), term.symbol, term.meaning)
    if term.op in ("sum", "minus"):
        return _sum(term)
    if term.op == "product":
        return _product([tidy(factor) for factor in _chain(term, "product")])
    dividend, divisor = parts = tuple(map(tidy, term.operands))
    if dividend.value == term.exact * divisor.value:
        return dividend if divisor == Expression("number", 1) else Expression("divide", term.exact, parts)
    return Expression(term.op, term.exact, parts)


def listed_sum(values: Sequence[int]) -> Expression:
    """Numbers added up one by one."""
    parts = tuple(Expression("number", value) for value in values)
    return Expression("sum", sum(values), parts) if parts[1:] else Expression("number", sum(values))


def _chain(term: int, op: str) -> Iterator[int]:
    waiting = [term]
    while waiting:
        if isinstance(each := waiting.pop(), Term) and each.op == op:
            waiting += reversed(each.operands)
        else:
            yield each


def _signed(term: int, sign: int = 1) -> Iterator[tuple[int, Expression]]:
    for each in _chain(term, "sum"):
        if isinstance(each, Term) and each.op == "minus":
            yield from _signed(each.operands[0], -sign)
        else:
            yield sign, tidy(each)


def _factors(expressions: Sequence[Expression]) -> tuple[Number, tuple[Expression, ...]]:
    """The constant, and the other factors."""
    flat = [part for each in expressions for part in (each.parts if each.op == "product" else [each])]
    return prod(each.value for each in flat if each.op == "number"), tuple(each for each in flat if each.op != "number")


def _product(expressions: Sequence[Expression]) -> Expression:
    constant, factors = _factors(expressions)
    # What is read comes before what is written, channels included: F·F·D·W₂·H₂·K, but W₂·H₂·D.
    reads = any(factor.symbol[:1] in tuple("FWHDX") and OUTPUT not in factor.symbol for factor in factors)

    def place(factor: Expression) -> tuple[int, int, int]:
        name = next(factor.symbols(), factor).symbol
        late = reads and (OUTPUT in name or name[:1] in tuple("KBb"))
        return -1 if factor.op == "sum" else late, _ORDER.find(name[:1]), "whz".find(name[-1:])

    parts = [Expression("number", constant)] * (constant != 1 or not factors) + sorted(factors, key=place)
    return Expression("product", prod(part.value for part in parts), tuple(parts)) if parts[1:] else parts[0]


def _sum(term: Term) -> Expression:
    counts: dict[tuple[Expression, ...], Number] = {}
    for sign, each in _signed(term):
        constant, factors = _factors([each])
        counts[factors] = counts.get(factors, 0) + sign * constant
    terms = sorted(((Counter(factors), count) for factors, count in counts.items() if count), key=lambda t: not t[0])
    if not terms:
        return Expression("number", 0)
    if terms[0][1] < 0:  # 1 − x, not −x + 1
        terms.sort(key=lambda each: each[1] < 0)
    common = reduce(and_, (factors for factors, _ in terms)) if terms[1:] else Counter()
    parts = []
    for own, count in terms:
        part = _product([Expression("number", abs(count)), *(own - common).elements()])
        parts.append(part if count > 0 else Expression("minus", -part.value, (part,)))
    alone = len(parts) == 1 and parts[0].op != "minus"
    total = parts[0] if alone else Expression("sum", sum(part.value for part in parts), tuple(parts))
    return _product([total, *common.elements()])
