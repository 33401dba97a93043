"""Tables and laid-out text as a fragment of HTML, which takes its colours and fonts from the notebook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from click import unstyle

from cnncalc.report.escape import printable
from cnncalc.report.grid import Grid

# The classes keep MathJax away from a name with dollar signs.
_START = '<div class="tex2jax_ignore mathjax_ignore">'


def as_html(blocks: Iterable[Grid | str]) -> str:
    parts = [_table(block) if isinstance(block, Grid) else _preformatted(block) for block in blocks]
    return "\n".join([_START, *parts, "</div>"])


def _preformatted(text: str) -> str:
    return f'<pre style="white-space:pre-wrap;font-family:monospace">{escape(unstyle(text)).strip(chr(10))}</pre>'


def _table(grid: Grid) -> str:
    styles = [f'style="text-align:{"right" if column.numeric else "left"}"' for column in grid.columns]

    def part(name: str, rows: Iterable[Sequence[str]], tag: str) -> str:
        cells = (zip(styles, map(_text, row), strict=True) for row in rows)
        lines = ("".join(f"<{tag} {style}>{text}</{tag}>" for style, text in row) for row in cells)
        return f"<{name}>{''.join(f'<tr>{line}</tr>' for line in lines)}</{name}>"

    head = part("thead", [[column.title for column in grid.columns]], "th")
    table = (
        f'<table style="white-space:nowrap">{head}{part("tbody", grid.rows, "td")}{part("tfoot", grid.footer, "th")}'
    )
    title = f"<p><b>{_text(grid.title)}</b></p>" * bool(grid.title)
    return f"{title}{table}</table>" + f"<p>{'<br>'.join(map(_text, grid.notes))}</p>" * bool(grid.notes)


def _text(text: str) -> str:
    return escape(printable(text))
