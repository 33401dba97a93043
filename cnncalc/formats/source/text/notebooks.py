"""A Jupyter notebook's code cells, in the file's order. Positions are those of the `.ipynb` file itself."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from cnncalc.core.diagnostics import Fault, Position, SourceFile
from cnncalc.formats.source.text.code import Code, Line
from cnncalc.formats.source.text.pastes import tidied

# Cell magics whose body is Python that the kernel runs.
_RUN_THEIR_BODY = ("time", "capture", "prun", "wandb")
_ABOUT_MODELS = r"\b(nn|keras|layers|model|net)\b|^\s*(class|def)\b"
_STRING = r'"((?:[^"\\]+|\\.)*)"'


def cells(file: SourceFile) -> list[Code]:
    text = "\n".join(file.lines)
    try:
        listed = json.loads(text)["cells"]
        sources = [(cell["cell_type"] == "code", cell["source"], "".join(cell["source"])) for cell in listed]
    except json.JSONDecodeError as error:
        position = Position(file, error.lineno, error.colno)
        raise _damaged(f"it is not valid JSON ({error.msg})").at(position) from None
    except (KeyError, TypeError, RecursionError):
        raise _damaged("it has no list of cells, as notebooks have had since format 4") from None
    found, finder = [], _Finder(text)
    for number, (is_code, source, joined) in enumerate(sources, 1):
        lines = list(finder.lines(source))
        magic = re.match(r"\s*%%(\w+)", joined)
        if is_code and joined.strip() and (not magic or magic[1] in _RUN_THEIR_BODY):
            found.append(_cell(file, lines, number, joined))
    return found


def _cell(file: SourceFile, lines: list[Line], number: int, text: str) -> Code:
    """A broken cell is passed over if it is about something else. What it would have assigned is unknown."""
    try:
        return tidied(file, lines, number)
    except Fault as fault:
        if fault.rule != "syntax-error" or re.search(_ABOUT_MODELS, text, re.MULTILINE):
            raise
    assigned = [re.match(r"([^\W\d]\w*) *[-+*/]?=(?!=)", line.text) for line in lines]
    kept = [line._replace(text=f"{name[1]}=_()" if name else "") for line, name in zip(lines, assigned, strict=True)]
    return Code(file, kept, number)


def _damaged(reason: str) -> Fault:
    return Fault("invalid-model", f"this is not a notebook: {reason}", "open it in Jupyter and save it again")


class _Finder:
    """Goes through the file once, finding where each cell's source is written."""

    def __init__(self, text: str) -> None:
        self._text, self._keys = text, re.finditer(r'"source"\s*:\s*', text)
        self._offset, self._number, self._line_start = 0, 1, 0

    def lines(self, source: Any) -> Iterator[Line]:
        spans = ((key.end(), json.JSONDecoder().raw_decode(self._text, key.end())) for key in self._keys)
        start, end = next(((start, end) for start, (value, end) in spans if value == source), (0, 0))
        waiting: Line | None = None  # a line may go on in the next string
        for string in re.compile(_STRING).finditer(self._text, start, end):
            for part in re.finditer(r"((?:[^\\]+|\\[^nr])*)(\\r\\n|\\n|\\r|$)", string[1]):
                if part[0]:
                    line = self._line(part[1], string.start(1) + part.start())
                    line = waiting._replace(text=waiting.text + line.text) if waiting else line
                    waiting = None if part[2] else line
                    yield from [line] * bool(part[2])
        yield from [waiting] if waiting else []

    def _line(self, quoted: str, offset: int) -> Line:
        self._number += self._text.count("\n", self._offset, offset)
        self._line_start = self._text.rfind("\n", self._offset, offset) + 1 or self._line_start
        self._offset, is_plain = offset, "\\" not in quoted
        text = quoted if is_plain else json.loads(f'"{quoted}"')
        return Line(text, self._number, offset - self._line_start, "" if is_plain else quoted)
