"""Figures as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from timing import Usage


def table(titles: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """Columns after the first `text_columns` hold numbers."""
    alignment = "|" + "---|" * text_columns + "---:|" * (len(titles) - text_columns)
    head, *body = (f"| {' | '.join(row)} |" for row in (titles, *rows))
    return "\n".join([head, alignment, *body]) + "\n"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def memory(size: float) -> str:
    return f"{size / 2**20:,.0f} MiB"


def usage(used: Usage) -> str:
    return f"{duration(used.seconds)}, {memory(used.peak_bytes)}"


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 3 else 1}f}×"


def bold_if(condition: bool, text: str) -> str:
    return f"**{text}**" if condition else text
