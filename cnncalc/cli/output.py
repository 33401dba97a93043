"""Results go to standard output; diagnostics, notes and progress go to standard error."""

from __future__ import annotations

import codecs
import errno
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from stat import S_ISREG
from typing import TYPE_CHECKING, Any, NoReturn

import click

from cnncalc.api import CnncalcError, ModelError, UsageError, printable
from cnncalc.api.results import Progress, Result, error_message, messages_of

if TYPE_CHECKING:
    import rich.progress

    from cnncalc.api.written import Written

# Each stands in with one character, so that columns stay aligned.
_ASCII = str.maketrans("×−–─·…→▁▂▃▄▅▆▇█▏▎▍▌▋▊▉₁₂≈", "x---*~>..::||##...::##12~")
_ASCII_WORDS = str.maketrans({"⌊": "floor(", "⌋": ")", "⌈": "ceil(", "⌉": ")"})  # brackets would not tell which


def prepare_streams() -> None:
    """In a locale that lacks our symbols, write plain ones in their place. A file is UTF-8 in any locale."""

    def substitute(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        text = error.object[error.start : error.end].translate(_ASCII).translate(_ASCII_WORDS)
        return text.encode("ascii", "backslashreplace").decode(), error.end

    codecs.register_error("cnncalc", substitute)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_file = S_ISREG(os.fstat(stream.fileno()).st_mode)
            stream.reconfigure(encoding="utf-8" if is_file else None, errors="cnncalc")


def write_utf8() -> None:
    """For a format that a program reads."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)


def terminal_size() -> os.terminal_size | None:
    """None unless standard output is a terminal. `isatty` would say that Windows's NUL is one."""
    try:
        return os.get_terminal_size(sys.stdout.fileno())  # not shutil's, whose import loads three compression libraries
    except (OSError, AttributeError):  # the second if it is closed
        return None


def show(text: str, err: bool = False) -> None:
    """Styles reach only a terminal, and not under NO_COLOR."""
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    click.echo(text, file=sys.stderr if err else sys.stdout, color=False if plain else None)


def terminal_width(wide: bool = False) -> int | None:
    """80 in a pipe, unless COLUMNS says otherwise; None for no limit."""
    if wide:
        return None
    columns, size = os.environ.get("COLUMNS", ""), terminal_size()
    return (int(columns) if columns.isdecimal() else size and size.columns) or 80


def show_note(text: str) -> None:
    show(click.style(printable(text), dim=True), err=True)


def show_error(message: str) -> None:
    show(error_message(message), err=True)


def show_results(output_format: str, wide: bool, *calls: Callable[[], Result]) -> NoReturn:
    """Makes each call and prints its result. A bad one does not stop the rest; the worst sets the exit code."""
    worst, is_first = 0, True
    for call in calls:
        try:
            result = call()
            worst = max(worst, 0 if result.passed else 1)
            refusal = None
        except CnncalcError as error:
            result, worst = error.result, max(worst, _exit_code(error))
            refusal = error if result is None or isinstance(error, UsageError) else None
        if result is not None:
            if text := result.render(output_format, terminal_width(wide)):
                show(text if is_first else _following(text, output_format))
                is_first = False
            show_messages(result.messages(output_format))
        if refusal:
            _report(refusal)
    sys.exit(worst)


def show_written(output_format: str, output: str | None, call: Callable[[], Written[Any]]) -> NoReturn:
    """A file that has no name goes to standard output: as bytes, since every format is UTF-8 whatever the locale."""

    def printed() -> Result:
        written = call()
        if output is None and output_format != "json":
            click.echo(written.data, nl=False)
        return written

    show_results(output_format, False, printed)


def _following(text: str, output_format: str) -> str:
    """After another model's: a table needs a gap, and CSV no second header."""
    if output_format == "csv":
        return text.partition("\n")[2]
    return text if output_format in ("json", "verdict") else f"\n{text}"


def show_messages(messages: Iterable[str]) -> None:
    for message in messages:
        show(message, err=True)


def _exit_code(error: CnncalcError) -> int:
    return 1 if isinstance(error, ModelError) else 2


def _report(error: CnncalcError) -> int:
    show_messages(messages_of(error.diagnostics) if isinstance(error, ModelError) else [error_message(str(error))])
    return _exit_code(error)


@contextmanager
def reported_errors() -> Iterator[None]:
    """Turns the library's errors into a message and an exit code."""
    try:
        yield
    except CnncalcError as error:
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


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """Gives a function to call with the work done and its total. A bar appears on a terminal after half a second."""
    from time import monotonic

    start = monotonic()
    bars: list[tuple[rich.progress.Progress, rich.progress.TaskID]] = []

    def advance(done: int, total: int) -> None:
        if not bars and monotonic() - start > 0.5 and sys.stderr.isatty():
            from rich import console, markup, progress

            bar = progress.Progress(console=console.Console(stderr=True), transient=True, redirect_stdout=False)
            bars.append((bar, bar.add_task(markup.escape(printable(description)))))
            bar.start()
        for bar, task in bars:
            bar.update(task, completed=done, total=total)

    try:
        yield advance
    finally:
        for bar, _ in bars:
            bar.stop()
