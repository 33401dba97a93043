"""Counts and amounts of memory with units: `2.5M`, `600e6`, `256KiB`, `1 MB`."""

from __future__ import annotations

import re

from cnncalc.core.diagnostics import Fault
from cnncalc.core.numbers import fraction

_PREFIXES = "kmgtp"
_DECIMAL = {"": 1} | {prefix: 1000**power for power, prefix in enumerate(_PREFIXES, 1)}
_COUNT_UNITS = _DECIMAL | {"b": 10**9}
_MEMORY_UNITS = (
    _DECIMAL
    | {f"{prefix}b": size for prefix, size in _DECIMAL.items()}
    | {f"{prefix}i{b}": 1024**power for power, prefix in enumerate(_PREFIXES, 1) for b in ("b", "")}
)
_QUANTITY = r"((?:\d{1,3}(?:,\d{3}){1,9}|\d[\d_]{0,39})(?:\.\d{0,20})?(?:e\+?\d{1,2})?)\s*([a-z]*)"


def parse_quantity(text: str, memory: bool = False) -> int:
    """A whole number of things or, with `memory`, of bytes; a fraction of a byte is rounded down."""
    if text.isdecimal() and len(text) <= 40:
        return int(text)
    units = _MEMORY_UNITS if memory else _COUNT_UNITS
    match = re.fullmatch(_QUANTITY, text.strip().lower(), re.ASCII)
    if match and match[2] in units:
        amount = fraction(re.sub("[,_]", "", match[1])) * units[match[2]]
        if memory or amount.denominator == 1:
            return int(amount)
    what, examples = (
        ("an amount of memory", "256KiB, 1 MB or 4GiB") if memory else ("a count", "2500000, 2.5M or 600e6")
    )
    raise Fault("invalid-value", f"`{text[:60]}` is not {what}", f"write it like {examples}")


def format_count(count: int) -> str:
    """Three significant digits: 61.0M."""
    return _rounded(count, 1000, ("", "K", "M", "G", "T", "P"))


def format_bytes(count: int) -> str:
    """Three significant digits: 233 MiB."""
    return _rounded(count, 1024, (" B", " KiB", " MiB", " GiB", " TiB", " PiB"))


def _rounded(count: int, step: int, units: tuple[str, ...]) -> str:
    value, power = float(count), 0
    while abs(value) >= 999.5 and power < len(units) - 1:
        value, power = value / step, power + 1
    decimals = 0 if power == 0 or abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{decimals}f}{units[power]}"
