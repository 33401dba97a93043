"""Makes users' text stay text wherever it is written."""

from __future__ import annotations

import re

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's \\ it would start an optional argument, as would a star
    "]": "{]}",
    "*": "{*}",
    "×": r"$\times$",
    "−": "$-$",
    "·": r"$\cdot$",
    "→": r"$\rightarrow$",
    "…": r"\dots{}",
}


def printable(text: str) -> str:
    """Control characters, terminal escapes and direction overrides are spelt out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def csv_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{printable(text)}" if text.lstrip()[:1] in tuple("=+-@") else printable(text)


def markdown(text: str) -> str:
    # An underscore inside a word means nothing to Markdown, and is common in names.
    return re.sub(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(text))


def latex(text: str) -> str:
    return "".join(_LATEX.get(each, each) for each in printable(text))
