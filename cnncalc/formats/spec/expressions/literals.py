"""The values that a spec works with: exact numbers, flags, words, None, and tuples of those."""

from __future__ import annotations

from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_LIST_ENTRIES, MAX_LIST_NESTING, MAX_NUMBER_BITS
from cnncalc.core.numbers import Number, is_fraction


def is_number(value: object) -> bool:
    """A flag is not a number, though Python's bool is an int."""
    return type(value) is int or is_fraction(value)


def is_true(value: object) -> bool:
    return bool(value) and value != "none"


def are_equal(first: object, second: object) -> bool:
    """The word `none`, as an activation is switched off, equals None."""
    return first == second or (first in (None, "none") and second in (None, "none"))


def bit_length(number: Number) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def exact(number: Number) -> Number:
    """As an int if it is whole."""
    if bit_length(number) > MAX_NUMBER_BITS:
        raise too_large()
    return number.numerator if number.denominator == 1 else number


def too_large() -> Fault:
    return Fault("limit-exceeded", f"a number here is over the limit of 2^{MAX_NUMBER_BITS}", "use smaller numbers")


def as_list(entries: list[Any]) -> tuple[Any, ...]:
    """Lists are limited in depth and in size, so that variables can't build one of exponential size."""
    count_entries(made := tuple(entries))
    return made


def count_entries(values: tuple[Any, ...]) -> int:
    """The entries of a list and of all the lists inside it."""
    count, level = 0, [values]
    for _ in range(MAX_LIST_NESTING):
        count += sum(map(len, level))
        if count > MAX_LIST_ENTRIES:
            message = f"this list holds more than the limit of {MAX_LIST_ENTRIES:,} values"
            raise Fault("limit-exceeded", message, "make it shorter")
        level = [entry for row in level for entry in row if type(entry) is tuple]
        if not level:
            return count
    message = f"this list is nested deeper than the limit of {MAX_LIST_NESTING} levels"
    raise Fault("limit-exceeded", message, "flatten it")


def listed(value: Any) -> tuple[Any, ...]:
    """A list, or one value standing for a list of it."""
    return value if isinstance(value, tuple) else (value,)


def show(value: object) -> str:
    """A value as a spec would write it."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(show, value[:12]))}{', …' if len(value) > 12 else ''}]"
    if is_fraction(value):
        return f"{float(value):.10g}"
    return str(value).lower() if isinstance(value, bool) else str(value)[:80]
