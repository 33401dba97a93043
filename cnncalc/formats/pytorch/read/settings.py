"""`--set NAME=VALUE` as an argument of a constructor."""

from __future__ import annotations

from ast import literal_eval

_WORDS = {"true": True, "false": False, "null": None}


def argument_value(text: str) -> object:
    """A Python literal, or a spec's word for one. Anything else is text."""
    try:
        return literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return _WORDS.get(text.strip().lower(), text)
