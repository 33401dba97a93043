"""The one diagnostic type, and the errors that reach callers."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from cnncalc.core.fixes import Fix

Severity = Literal["error", "warning", "note"]


class SourceFile:
    """A file's bytes, decoded only if a diagnostic has to quote them."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data

    @cached_property
    def lines(self) -> list[str]:
        import json

        text = self.data.decode(json.detect_encoding(self.data), errors="replace")
        return re.split("\r\n|[\n\r\x85\u2028\u2029]", text)  # YAML's line breaks

    def renamed(self, path: str) -> "SourceFile":
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), path=path, lines=self.lines)
        return twin

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""


class Position(NamedTuple):
    """`length` characters of a file; lines and columns count from 1."""

    file: SourceFile
    line: int
    column: int
    length: int = 1

    @property
    def end_column(self) -> int:
        return self.column + self.length


class Diagnostic(NamedTuple):
    """One finding. Model files have no `position`, so their findings name only the `layer`."""

    rule: str
    message: str
    help: str
    path: str
    position: Position | None = None
    layer: str | None = None
    severity: Severity = "error"
    notes: tuple[str, ...] = ()
    calls: tuple[Position, ...] = ()  # the block calls and includes that led here, innermost first
    occurrences: int = 1
    fixes: tuple["Fix", ...] = ()  # the checked ones among what `help` offers

    @property
    def line(self) -> int | None:
        return self.position.line if self.position else None

    @property
    def column(self) -> int | None:
        return self.position.column if self.position else None

    @property
    def end_column(self) -> int | None:
        """The column after the marked text, which ends on `line`."""
        return self.position.end_column if self.position else None

    @property
    def location(self) -> str:
        return f"{self.path}:{self.line}:{self.column}" if self.position else self.path

    def __str__(self) -> str:
        return f"{self.location}: {self.severity}[{self.rule}]: {self.message}"


class Fault(Exception):
    """A diagnostic in the making. Help that is costly to find may be a function."""

    def __init__(
        self, rule: str, message: str, help: str | Callable[[], str], position: Position | None = None
    ) -> None:
        super().__init__(message)
        self.rule, self.message, self._help, self.position = rule, message, help, position

    def at(self, position: Position | None) -> "Fault":
        """Give it a position, unless it has a nearer one."""
        self.position = self.position or position
        return self

    @property
    def help(self) -> str:
        return self._help if isinstance(self._help, str) else self._help()


class CnncalcError(Exception):
    """The base of every error that cnncalc raises on purpose. `result` is what could still be worked out, or None."""

    result: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args  # a result holds its open model, which can't be pickled


class UsageError(CnncalcError):
    """A request that can't be carried out whatever the model says: a bad option, an unreadable path. Exit 2."""


class ModelError(CnncalcError):
    """A fault in a model. Exit 1."""

    def __init__(self, diagnostics: Sequence[Diagnostic], result: object = None) -> None:
        super().__init__(diagnostics)
        self.diagnostics, self.result = tuple(diagnostics), result

    def __str__(self) -> str:
        return "\n".join(f"{diagnostic}\n  help: {diagnostic.help}" for diagnostic in self.diagnostics)


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    from difflib import get_close_matches

    by_lower_case = {each.lower(): each for each in known}
    matches = get_close_matches(word[:100].lower(), by_lower_case, n=1, cutoff=0.65)
    return by_lower_case[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str], what: str) -> str:
    """Help for an unknown word: its closest match or else, as `the {what} are …`, the choices."""
    choices = list(known)
    if match := closest(word, choices[-500:]):
        return f"did you mean `{match}`?"
    if not choices:
        return f"there are no {what}"
    return f"the {what} are {', '.join(choices[:24])}{', …' if len(choices) > 24 else ''}"
