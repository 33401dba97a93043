"""Diagnostics for a terminal: the place, the source line, and what to do."""

from __future__ import annotations

from collections.abc import Iterator

from click import style

from cnncalc.core.diagnostics import Diagnostic, Position
from cnncalc.report.escape import printable
from cnncalc.report.grid import cell_width

_COLORS = {"error": "red", "warning": "yellow", "note": "cyan"}
_EXCERPT = 110
_CALLS_SHOWN = 4


def diagnostic_text(diagnostic: Diagnostic) -> str:
    """With ANSI styles."""
    color, position = _COLORS[diagnostic.severity], diagnostic.position
    label = style(f"{diagnostic.severity}[{diagnostic.rule}]", fg=color, bold=True)
    lines = [f"{style(printable(diagnostic.location), bold=True)}: {label}: {printable(headline(diagnostic))}"]
    margin = " " * (len(str(position.line)) + 1 if position else 2)
    if position and position.file.line(position.line).strip():
        text, before, marked = _excerpt(position)
        underline = " " * before + style("^" * marked, fg=color, bold=True)
        lines += [f"{margin}|", f"{position.line} | {text}", f"{margin}| {underline}"]
    lines += [f"{margin}= {printable(remark)}" for remark in remarks(diagnostic)]
    return "\n".join([*lines, f"{margin}= {style('help', bold=True)}: {printable(diagnostic.help)}"])


def headline(diagnostic: Diagnostic) -> str:
    return diagnostic.message + f" ({diagnostic.occurrences:,} times)" * (diagnostic.occurrences > 1)


def remarks(diagnostic: Diagnostic) -> list[str]:
    """What stands between the message and the help."""
    unplaced = diagnostic.layer and not diagnostic.position and diagnostic.layer not in diagnostic.message
    return [*[f"in layer {diagnostic.layer}"] * bool(unplaced), *_calls(diagnostic), *diagnostic.notes]


def _calls(diagnostic: Diagnostic) -> Iterator[str]:
    calls = diagnostic.calls
    for index, call in enumerate(calls):
        if index < _CALLS_SHOWN - 1 or index == len(calls) - 1:
            yield f"called from {call.file.path}:{call.line}:{call.column}: {_excerpt(call)[0].strip()}"
        elif index == _CALLS_SHOWN - 1:
            yield f"… through {len(calls) - _CALLS_SHOWN} more"


def _excerpt(position: Position) -> tuple[str, int, int]:
    """The line, or the part of a long one around the position, and the cells before and under the mark."""
    line, at = position.file.line(position.line), position.column - 1
    start = max(at - _EXCERPT // 3, 0) if len(line) > _EXCERPT else 0
    stop = start + _EXCERPT
    end = min(at + position.length, stop)
    before = "…" * (start > 0) + line[start:at]
    parts = [printable(part.replace("\t", "→")) for part in (before, line[at:end], line[end:stop].rstrip())]
    return "".join(parts) + "…" * (stop < len(line)), cell_width(parts[0]), max(cell_width(parts[1]), 1)
