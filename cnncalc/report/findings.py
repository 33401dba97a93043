"""What `lint` prints, in each of its formats."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.linting.runner import Linted
from cnncalc.report.grid import Column, Grid
from cnncalc.report.records import diagnostic_record

LINT_FORMATS = ("text", "json", "github", "sarif", "gitlab", "junit")


def findings_as(format: str, results: Iterable[Linted], version: str) -> Iterator[str]:
    """Text and annotations come as each model is done, and the other formats in one piece. Text has ANSI styles."""
    diagnostics = (each for linted in results for each in linted.diagnostics)
    if format == "text":
        yield from map("{}\n".format, findings_text(diagnostics))
    elif format == "json":
        yield json.dumps([diagnostic_record(each) for each in diagnostics])
    else:
        from cnncalc.report import ci

        writers: dict[str, Callable[[Iterable[Linted]], str]]
        writers = {"sarif": partial(ci.as_sarif, version=version), "gitlab": ci.as_gitlab, "junit": ci.as_junit}
        yield from [writers[format](results)] if format in writers else map(ci.github_annotation, diagnostics)


def findings_text(diagnostics: Iterable[Diagnostic]) -> Iterator[str]:
    for each in diagnostics:
        from cnncalc.report.diagnostics import diagnostic_text

        yield diagnostic_text(each)


def findings_grid(diagnostics: Iterable[Diagnostic]) -> Grid:
    columns = [Column(title) for title in ("place", "severity", "rule", "message", "help")]
    return Grid(columns, [[each.location, each.severity, each.rule, each.message, each.help] for each in diagnostics])
