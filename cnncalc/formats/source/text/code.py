"""A parsed piece of Python, and the way back from its nodes to the lines and columns of the user's file."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault, Position, SourceFile
from cnncalc.core.limits import MAX_CODE_BYTES, MAX_NESTING

_CHARACTER = r"\\u[dD][89abAB]..\\u....|\\u....|\\.|."  # in a JSON string


class Line(NamedTuple):
    text: str
    number: int  # in the file
    margin: int = 0  # characters before `text` on the file's line, such as a prompt
    quoted: str = ""  # `text` as a JSON string spells it, where that differs

    def without(self, count: int) -> Line:
        """The line less its first characters."""
        skipped = self.column(count) - self.margin - 1
        return Line(self.text[count:], self.number, self.margin + skipped, self.quoted[skipped:])

    def column(self, index: int) -> int:
        return self.margin + 1 + (len("".join(re.findall(_CHARACTER, self.quoted)[:index])) if self.quoted else index)


class Code:
    """Raises a Fault if the lines are not Python."""

    is_printed = False  # made from what `print(model)` shows

    def __init__(self, file: SourceFile, lines: Sequence[Line], cell: int = 0) -> None:
        self.file, self.lines, self.cell = file, lines, cell
        self.text = "\n".join([line.text for line in lines])
        self.has_generators = "yield" in self.text
        self._positions: dict[ast.AST, Position] = {}
        if len(self.text) > MAX_CODE_BYTES:
            raise too_long()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about the user's escape sequences
                self.tree = ast.parse(self.text)
        except (SyntaxError, ValueError) as error:
            raise self._invalid(error) from None
        except (RecursionError, MemoryError):
            message = f"the code is nested beyond the limit of {MAX_NESTING} levels"
            raise Fault("limit-exceeded", message, "split the expression up") from None

    def _invalid(self, error: Exception) -> Fault:
        number, offset = getattr(error, "lineno", None) or 1, getattr(error, "offset", None) or 1
        line = self._line(number)
        said = getattr(error, "msg", str(error))
        said = re.sub(r"(?<=line )\d+", lambda found: str(self._line(int(found[0])).number), said)
        help = "check the indenting, brackets, commas and colons on this line and the one before"
        position = Position(self.file, line.number, line.column(max(offset, 1) - 1))
        return Fault("syntax-error", f"this is not valid Python: {said}", help, position)

    def _line(self, number: int) -> Line:
        return self.lines[min(number, len(self.lines)) - 1]

    def _index(self, number: int, offset: int) -> int:
        """`ast` counts bytes."""
        text = self.lines[number - 1].text
        return offset if text.isascii() else len(text.encode(errors="replace")[:offset].decode(errors="ignore"))

    def position(self, node: Any) -> Position:
        """Of the node's first line."""
        if node not in self._positions:
            self._positions[node] = self._position(node)
        return self._positions[node]

    def _position(self, node: Any) -> Position:
        line = self.lines[node.lineno - 1]
        start = self._index(node.lineno, node.col_offset)
        is_whole = node.end_lineno == node.lineno
        end = self._index(node.lineno, node.end_col_offset) if is_whole else len(line.text.rstrip())
        return Position(self.file, line.number, line.column(start), max(line.column(end) - line.column(start), 1))

    def written(self, node: Any) -> str:
        """As the file has it if that takes one line, and else as `ast` would write it."""
        if node.end_lineno != node.lineno:
            return ast.unparse(node)
        start, end = (self._index(node.lineno, offset) for offset in (node.col_offset, node.end_col_offset))
        line: Line = self.lines[node.lineno - 1]
        return line.text[start:end]


class Site(NamedTuple):
    node: Any
    code: Code

    @property
    def position(self) -> Position:
        return self.code.position(self.node)

    @property
    def text(self) -> str:
        """Short enough to quote."""
        text = self.code.written(self.node).partition("\n")[0]
        if len(text) > 50 and isinstance(self.node, ast.Call):
            text = f"{self.code.written(self.node.func)}(…)"
        return text if len(text) <= 60 else f"{text[:57]}…"


def too_long() -> Fault:
    message = f"the code is over the limit of {MAX_CODE_BYTES // 10**6} MB"
    return Fault("limit-exceeded", message, "move the model to a file of its own")


def numbered(file: SourceFile) -> list[Line]:
    return [Line(text, number) for number, text in enumerate(file.lines, 1)]


def with_class(code: Code) -> Code:
    """Methods that were pasted without their class get one."""
    body = code.tree.body
    functions = [each for each in body if isinstance(each, ast.FunctionDef)]
    methods = [each for each in functions if each.args.args and each.args.args[0].arg == "self"]
    if {"__init__", "forward"} <= {each.name for each in methods}:
        named = re.search(r"super\((\w+),", code.text)
        holder = ast.parse(f"class {named[1] if named else 'Net'}(nn.Module): pass").body[0]
        for node in ast.walk(holder):
            ast.copy_location(node, methods[0])
        assert isinstance(holder, ast.ClassDef)
        holder.body = list(methods)
        body[:] = [holder if each is methods[0] else each for each in body if each not in methods[1:]]
    return code
