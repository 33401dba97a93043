"""Equations as plain text and as LaTeX: the formula, the same with the numbers in, and the result."""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from cnncalc.core.quantities import format_bytes
from cnncalc.explanation import Expression, Step


class Notation(NamedTuple):
    symbol: Callable[[str], str]
    number: Callable[[str], str]
    minus: str
    times: str
    about: str
    brackets: dict[str, str]  # templates for a group, a floor and a ceiling
    words: str  # a template for a unit
    fraction: str = ""  # a template, where fractions are stacked


def _latex_symbol(name: str) -> str:
    letter, output, tag = re.fullmatch(r"([^₂_]+)(₂?)_?(.*)", name).groups()  # type: ignore[union-attr]
    subscripts = ["2"] * bool(output) + [rf"\mathrm{{{tag}}}"] * bool(tag)
    base = letter if len(letter) == 1 else rf"\textrm{{{letter}}}"
    return f"{base}_{{{','.join(subscripts)}}}" if subscripts else base


TEXT = Notation(str, str, "−", "·", "≈", {"group": "(%s)", "floor": "⌊%s⌋", "ceil": "⌈%s⌉"}, " %s")
LATEX = Notation(
    _latex_symbol,
    lambda digits: digits.replace(",", "{,}").replace("%", r"\%"),
    "-",
    r" \cdot ",
    r"\approx",
    {
        "group": r"\left(%s\right)",
        "floor": r"\left\lfloor %s \right\rfloor",
        "ceil": r"\left\lceil %s \right\rceil",
    },
    r"\textrm{ %s}",
    r"\frac{%s}{%s}",
)


@lru_cache(maxsize=4096)
def _sides(step: Step, stacked: bool) -> tuple[str, ...]:
    notation = LATEX if stacked else TEXT
    expression, result = step.expression, number_text(step.value, notation)
    forms = dict.fromkeys(written(expression, notation, filled) for filled in (False, True))
    sides = [f"= {form}" for form in forms if form != result]
    if step.unit == "share":
        percent = round(100 * Fraction(step.value), 2)
        relation = "=" if percent == 100 * step.value else notation.about
        return (notation.symbol(step.name), *sides, f"{relation} {notation.number(f'{float(percent):g}%')}")
    if step.unit == "bytes":
        result += notation.words % ("bytes" + f" ({format_bytes(int(step.value))})" * (step.value >= 1024))
    return (notation.symbol(step.name), *sides, f"= {result}")


def sides(step: Step, notation: Notation = TEXT) -> tuple[str, ...]:
    """The name, and then each different way to write its value, with the sign that leads to it."""
    return _sides(step, notation is LATEX)


def equation(step: Step, notation: Notation = TEXT) -> str:
    return " ".join(sides(step, notation))


def number_text(value: int | Fraction, notation: Notation = TEXT) -> str:
    """Exactly: a fraction is written with a decimal point only where four places hold it."""
    size = -value if value < 0 else value
    whole, decimals = divmod(size * 10_000, 10_000)
    if decimals.denominator == 1:
        digits = f"{whole:,}.{int(decimals):04}".rstrip("0").rstrip(".")
    else:
        digits = f"{size.numerator:,}/{size.denominator:,}"
    return notation.minus * (value < 0) + notation.number(digits)


def written(expression: Expression, notation: Notation = TEXT, filled: bool = False) -> str:
    """In symbols or, if `filled`, with their values."""
    op, parts = expression.op, expression.parts

    def part(each: Expression, *loose: str) -> str:
        text = written(each, notation, filled)
        signed = text.startswith(notation.minus) or (not each.parts and "/" in text)
        return notation.brackets["group"] % text if each.op in loose or signed else text

    if not parts:
        named = expression.symbol and not filled
        return notation.symbol(expression.symbol) if named else number_text(expression.value, notation)
    if op == "sum":
        signed = (
            f"{notation.minus} {part(each.parts[0], 'sum')}" if each.op == "minus" else f"+ {part(each)}"
            for each in parts
        )
        return " ".join(signed).removeprefix("+ ")
    if op == "product":
        # The textbook's 2P, which reads as 0 where there is no padding.
        if len(parts) == 2 and parts[0].op == "number" and parts[1].symbol[:1] == "P":
            if not filled:
                return "".join(map(part, parts))
            if not expression.value:
                return "0"
        return notation.times.join(part(each, "sum", *["divide"] * (not notation.fraction)) for each in parts)
    dividend, divisor = parts
    if divisor == Expression("number", 1):
        quotient = written(dividend, notation, filled)
    elif notation.fraction:
        quotient = notation.fraction % tuple(written(each, notation, filled) for each in parts)
    else:
        grouped = ("sum", "product") if divisor.op == "product" else ("sum",)
        quotient = f"{part(dividend, *grouped)}/{part(divisor, 'sum', 'product', 'divide')}"
    return notation.brackets.get(op, "%s") % quotient
