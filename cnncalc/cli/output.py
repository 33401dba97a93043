"""Results go to standard output; diagnostics, notes and progress go to standard error."""

from __future__ import annotations

import codecs
import errno
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from cnncalc.core.diagnostics import Diagnostic, ModelError, UsageError
from cnncalc.report.escape import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from cnncalc.report.grid import Grid

# Each stands in with one character, so that columns stay aligned.
_ASCII = str.maketrans("×−–─·…→▁▂▃▄▅▆▇█▏▎▍▌▋▊▉₁₂≈", "x---*~>..::||##...::##12~")
_ASCII_WORDS = str.maketrans({"⌊": "floor(", "⌋": ")", "⌈": "ceil(", "⌉": ")"})  # brackets would not tell which


def prepare_streams() -> None:
    """In a locale that lacks our symbols, write plain ones in their place."""

    def substitute(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        text = error.object[error.start : error.end].translate(_ASCII).translate(_ASCII_WORDS)
        return text.encode("ascii", "backslashreplace").decode(), error.end

    codecs.register_error("cnncalc", substitute)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="cnncalc")


def show(text: str, err: bool = False) -> None:
    """Styles reach only a terminal, and not under NO_COLOR."""
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    click.echo(text, file=sys.stderr if err else sys.stdout, color=False if plain else None)


def show_json(record: object) -> None:
    show(json.dumps(record))


def terminal_width(wide: bool = False) -> int | None:
    """80 in a pipe, unless COLUMNS says otherwise; None for no limit."""
    if wide:
        return None
    # Not shutil.get_terminal_size: importing shutil loads three compression libraries.
    columns = os.environ.get("COLUMNS", "")
    return (int(columns) if columns.isdecimal() else os.get_terminal_size(1).columns if os.isatty(1) else 0) or 80


def show_grid(grid: Grid, output_format: str = "table", wide: bool = False) -> None:
    from cnncalc.report.grid import as_latex, as_markdown, as_text

    writers = {"markdown": as_markdown, "latex": as_latex}
    show(writers[output_format](grid) if output_format in writers else as_text(grid, terminal_width(wide)))


def show_note(text: str) -> None:
    show(click.style(printable(text), dim=True), err=True)


def show_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    """The errors and warnings; notes are left to `lint` and to JSON."""
    for diagnostic in diagnostics:
        if diagnostic.severity != "note":
            from cnncalc.report.diagnostics import diagnostic_text

            show(f"\n{diagnostic_text(diagnostic)}", err=True)


@contextmanager
def faults_as_json(as_json: bool, record: Callable[[Sequence[Diagnostic]], object]) -> Iterator[None]:
    """So that a script gets its object for a model that can't be built too. The exit code is 1 either way."""
    try:
        yield
    except ModelError as error:
        if not as_json:
            raise
        show_json(record(error.diagnostics))
        sys.exit(1)


def show_error(message: str) -> None:
    show(f"{click.style('error', fg='red', bold=True)}: {printable(message)}", err=True)


def _report(error: UsageError | ModelError) -> int:
    if isinstance(error, ModelError):
        show_diagnostics(error.diagnostics)
        return 1
    show_error(str(error))
    return 2


@contextmanager
def reported_errors() -> Iterator[None]:
    """Turns the library's errors into a message and an exit code."""
    try:
        yield
    except (UsageError, ModelError) as error:
        sys.exit(_report(error))
    except KeyboardInterrupt:
        sys.exit(130)
    except MemoryError:
        sys.exit(_report(UsageError("this needs more memory than the machine gives")))
    except OSError as error:
        # What is still buffered would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:
            sys.exit(141)
        sys.exit(_report(UsageError(f"{error.filename or 'output'}: {error.strerror}")))


def for_each_model(models: Iterable[str], action: Callable[[str], bool]) -> None:
    """`action` says whether a model is fine. One bad model does not stop the others; the worst sets the exit code."""
    worst = 0
    for model in models:
        try:
            worst = max(worst, 0 if action(model) else 1)
        except (UsageError, ModelError) as error:
            worst = max(worst, _report(error))
    sys.exit(worst)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the work done and its total. A bar appears on a terminal after half a second."""
    from time import monotonic

    start = monotonic()
    bars: list[tuple[Progress, TaskID]] = []

    def advance(done: int, total: int) -> None:
        if not bars and monotonic() - start > 0.5 and sys.stderr.isatty():
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bars.append((bar, bar.add_task(escape(printable(description)))))
            bar.start()
        for bar, task in bars:
            bar.update(task, completed=done, total=total)

    try:
        yield advance
    finally:
        for bar, _ in bars:
            bar.stop()
