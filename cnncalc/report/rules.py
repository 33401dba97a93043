"""The rules' manuals, for a terminal and as Markdown."""

from __future__ import annotations

from collections.abc import Iterable
from textwrap import indent

from click import style

from cnncalc.linting.manual import Manual
from cnncalc.report.grid import wrapped


def rules_text(manuals: Iterable[Manual], width: int | None) -> str:
    """With ANSI styles."""
    listed = list(manuals)
    name_width = max(len(each.name) for each in listed) + 2
    lines, heading = [], None
    for each in listed:
        if _kind(each) != heading:
            heading = _kind(each)
            lines += ["", style(heading, bold=True)]
        first, *rest = wrapped(each.summary, width and max(width - name_width - 2, 20))
        lines += [f"  {each.name:{name_width}}{first}", *(" " * (name_width + 2) + line for line in rest)]
    return "\n".join(lines[1:])


def manual_text(manual: Manual, width: int | None) -> str:
    """With ANSI styles."""
    parts = [f"{style(manual.name, bold=True)} ({_kind(manual)})"]
    parts += ["\n".join(wrapped(text, width)) for text in (manual.summary, manual.explanation) if text]
    parts += [f"{style(title, bold=True)}\n{indent(spec, '    ')}" for title, spec in _examples(manual)]
    return "\n\n".join(parts)


def manual_markdown(manual: Manual) -> str:
    prose = "\n".join(wrapped(f"*{_kind(manual).capitalize()}.* {manual.summary} {manual.explanation}", 120))
    examples = [f"{title}\n\n```yaml\n{spec}\n```" for title, spec in _examples(manual)]
    return "\n\n".join([f"### {manual.name}", prose, *examples])


def rules_markdown(manuals: Iterable[Manual]) -> str:
    """A table that links to each manual, and then the manuals."""
    listed = list(manuals)
    rows = [f"| [`{each.name}`](#{each.name}) | {_kind(each)} | {each.summary} |" for each in listed]
    table = "\n".join(["| rule | severity | when |", "|---|---|---|", *rows])
    return "\n\n".join([table, *map(manual_markdown, listed)])


def _kind(manual: Manual) -> str:
    return manual.severity if manual.ignorable else "error, always on"


def _examples(manual: Manual) -> list[tuple[str, str]]:
    return [("Bad:", manual.bad), ("Good:", manual.good)] if manual.bad else []
