"""The values of `--over`: a list of values and ranges, such as `8,16..64:16,[2, 2]`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Context, Decimal
from fractions import Fraction
from itertools import count, takewhile

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.limits import MAX_POINTS

_NUMBER = r"\s*([-+]?(?:\d{1,20}(?:\.\d{1,20})?|\.\d{1,20}))\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?::\s*([x*]?){_NUMBER})?", re.ASCII)
_QUOTED = r"""'[^']*'|"[^"]*\""""
_MOST_FACTORS = 64


def read_values(name: str, text: str) -> list[str]:
    """Each value as `--set` would take it."""
    values: list[str] = []
    for item in _items(name, text):
        if match := _RANGE.fullmatch(item):
            values += map(_written, _numbers(f"--over {name}: `{item}`", *match.groups()))
        elif re.search(r"\.\.(?!/)", re.sub(_QUOTED, "", item)):  # but not a path's ../
            raise UsageError(f"--over {name}: `{item}` is not a range; write it like 1..4, 0.25..1:0.25 or 16..256:x2")
        else:
            values.append(item)
        check_count(len(values), f"--over {name}")
    return values


def check_count(points: int, subject: str) -> None:
    if points > MAX_POINTS:
        raise UsageError(f"{subject} gives {points:,} points, and the limit is {MAX_POINTS:,}")


def _items(name: str, text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    items, start, depth = [], 0, 0
    for mark in re.finditer(rf"{_QUOTED}|[][(){{}},]", text):
        depth += (mark[0] in "[({") - (mark[0] in "])}")
        if mark[0] == "," and not depth:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    items.append(text[start:].strip())
    if depth or not all(items):
        fault = "a bracket without its partner" if depth else "an empty value"
        raise UsageError(f"--over {name}: `{text}` has {fault}; write values like 8,16,32 or [2,2],[3,4]")
    return items


def _numbers(subject: str, first: str, last: str, times: str | None, by: str | None) -> Iterator[Fraction]:
    start, end, step = Fraction(first), Fraction(last), Fraction(by or 1)
    if times:
        if not (0 < start <= end < start * step**_MOST_FACTORS and step > 1):
            help = f"run upwards from above 0, with a factor above 1 that gets there in {_MOST_FACTORS} steps"
            raise UsageError(f"{subject} must {help}")
        return takewhile(end.__ge__, (start * step**power for power in count()))
    if not step or (step < 0 and start < end):
        raise UsageError(f"{subject} never gets to {last} in steps of {by}")
    if by is None and start != end and abs(end - start) < 1:
        raise UsageError(f"{subject} needs a step, since the usual one of 1 gives only {first}; add one, as in :0.25")
    step = abs(step) if start <= end else -abs(step)
    points = (end - start) // step + 1
    check_count(points, subject)
    return (start + index * step for index in range(points))


def _written(number: Fraction) -> str:
    """Sums and products of decimals are decimals, so nothing is rounded."""
    if number.denominator == 1:
        return str(number.numerator)
    return f"{Context(prec=2000).divide(Decimal(number.numerator), number.denominator):f}"
