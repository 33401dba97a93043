"""Pieces of generated Python. A model's names and texts reach a program only through these, so they stay text."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Iterable
from math import isfinite

INDENT = "    "
LINE_LENGTH = 120


class Code(str):
    """Source that `literal` and `call` write as it stands, such as a variable's name."""


class Names:
    """The identifiers of one scope. None is given out twice, and none hides a builtin or a `reserved` name."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = {*reserved, *dir(builtins)}
        self._counts: dict[str, int] = {}

    def take(self, text: str) -> Code:
        """The free identifier that is closest to `text`."""
        stem = name = identifier(text)
        while name in self._taken:
            count = self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return Code(name)


def identifier(text: str, fallback: str = "layer") -> str:
    """ASCII only, since Python takes some different Unicode names to be the same; never a keyword or private."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", text)[:80].strip("_") or fallback
    if name[0].isdigit():
        return f"{fallback}_{name}"
    return f"{name}_" if keyword.iskeyword(name) else name


def class_name(text: str, fallback: str = "Net") -> str:
    name = "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", text))[:80]
    return name if name[:1].isalpha() and not keyword.iskeyword(name) else fallback + name


def literal(value: object) -> str:
    """Source for None, a flag, a number, a text, or tuples, lists and dicts of them."""
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        return f'"{_escaped(value)}"'
    if isinstance(value, float) and not isfinite(value):
        return f'float("{value}")'
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(entry)}" for key, entry in value.items()) + "}"
    if value is None or isinstance(value, int | float):
        return repr(value)
    raise TypeError(f"a {type(value).__name__} has no literal")


def call(function: str, /, *arguments: object, **keywords: object) -> Code:
    """`function(arguments)`, each written by `literal`. Keywords that are None are left out."""
    named = [f"{name}={literal(value)}" for name, value in keywords.items() if value is not None]
    return Code(f"{function}({', '.join([*map(literal, arguments), *named])})")


def docstring(text: str, indent: str = "") -> str:
    """A docstring, with `indent` before each of its lines; a line break in `text` starts a new line."""
    from textwrap import wrap

    width = LINE_LENGTH - len(indent) - 6
    lines = [_escaped(part) for line in text.strip().split("\n") for part in wrap(line, width) or [""]]
    if len(lines) == 1:
        return f'{indent}"""{lines[0]}"""'
    return "\n".join(line and indent + line for line in [f'"""{lines[0]}', *lines[1:], '"""'])


def _escaped(text: str) -> str:
    """`text` as it is written between double quotes, on one line."""
    return "".join('\\"' if character == '"' else repr(character)[1:-1] for character in text)
