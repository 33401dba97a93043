"""What every result can do. A command prints it; Python and notebooks show the same."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from click import style, unstyle

from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.report.escape import printable

if TYPE_CHECKING:
    from cnncalc.report.grid import Grid

Record = dict[str, Any]
Block: TypeAlias = "Grid | str"  # text is already laid out, in the format that was asked for
Progress = Callable[[int, int], object]  # called with the work done and its total


class Result:
    """Prints as its command does, and shows as a table in a notebook."""

    diagnostics: Sequence[Diagnostic] = ()  # what the command reports beside its answer

    @property
    def passed(self) -> bool:
        """Whether the command exits with 0."""
        return all(each.severity != "error" for each in self.diagnostics)

    def record(self) -> Any:
        """What `--format json` prints."""
        raise NotImplementedError

    def records(self) -> list[Record]:
        """One flat dict for each row, as for `pandas.DataFrame`."""
        raise NotImplementedError

    def text(self, width: int | None = 80) -> str:
        """As in a terminal of this width; None keeps every column and line whole."""
        return unstyle(self.render("text", width))

    def markdown(self) -> str:
        return self.render("markdown")

    def latex(self, wide: bool = False) -> str:
        """A table fits an article's page, unless `wide` keeps every column."""
        return self.render("latex", None if wide else 80)

    def render(self, format: str, width: int | None = None) -> str:
        """In one of its command's formats. Text has ANSI styles."""
        if format == "json":
            import json

            return json.dumps(self.record(), check_circular=False)
        from cnncalc.report import grid as grids

        writers: dict[str, Callable[[Grid], str]] = {
            "markdown": grids.as_markdown,
            "latex": partial(grids.as_latex, wide=width is None),
        }
        write = writers.get(format, partial(grids.as_text, width=width))
        return "\n\n".join(block if isinstance(block, str) else write(block) for block in self._blocks(format, width))

    def messages(self, format: str = "text") -> Iterator[str]:
        """For standard error, with ANSI styles: the diagnostics but for notes of taste, unless JSON has them."""
        return messages_of(() if format == "json" else self.diagnostics)

    def _blocks(self, format: str, width: int | None) -> Iterable[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return unstyle("\n".join([self.render("text", 80), *self.messages()])).strip("\n")

    def _repr_html_(self) -> str:
        from cnncalc.report.notebook import as_html

        return as_html([*self._blocks("html", None), *self.messages()])


class Bare(Result):
    """Has only diagnostics and a JSON object."""

    def __init__(self, diagnostics: Sequence[Diagnostic], record: Callable[[Sequence[Diagnostic]], Record]) -> None:
        self.diagnostics, self._record = diagnostics, record

    def record(self) -> Record:
        return self._record(self.diagnostics)

    def records(self) -> list[Record]:
        return []

    def _blocks(self, format: str, width: int | None) -> Iterable[Block]:
        return ()


def unanswered(diagnostics: Sequence[Diagnostic], record: Callable[[Sequence[Diagnostic]], Record]) -> ModelError:
    """The error for a model that can't be built. With it, a script still gets the object that `record` makes."""
    return ModelError(diagnostics, Bare(diagnostics, record))


def messages_of(diagnostics: Iterable[Diagnostic]) -> Iterator[str]:
    from cnncalc.linting import is_shown  # not at the top, which `--help` and `--version` load

    for diagnostic in diagnostics:
        if is_shown(diagnostic):
            from cnncalc.report.diagnostics import diagnostic_text

            yield f"\n{diagnostic_text(diagnostic)}"


def error_message(text: str) -> str:
    return f"{style('error', fg='red', bold=True)}: {printable(text)}"
