"""One description of a table, written for a terminal, Markdown or LaTeX; and CSV.

Columns are laid out here because rich's Table wraps or cuts what does not fit, and takes milliseconds for each row.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from click import style

from cnncalc.report import escape

ESSENTIAL = 100
_GAP = 2
_SHORTEST_TEXT = 14
_LATEX_ROWS = 36  # an article's page holds 45, and a heading or a caption takes some
# Each font size, and the characters that fit an article's 345 pt in it.
_LATEX_SIZES = (("", 62), (r"\footnotesize", 78), (r"\scriptsize", 84))


class Column(NamedTuple):
    title: str
    numeric: bool = False
    importance: int = ESSENTIAL  # a narrow terminal gets the highest that fit; those of one importance go together
    color: str | None = None
    shrinks: bool = False  # holds names or prose, which may be shortened when dropping columns is not enough
    gap: int = _GAP  # spaces before it
    follows: bool = False  # makes no sense without the column before it


class Grid(NamedTuple):
    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    footer: Sequence[Sequence[str]] = ()
    title: str = ""
    notes: Sequence[str] = ()


def as_text(grid: Grid, width: int | None) -> str:
    """With ANSI styles. No number or shape is ever cut; `width` None keeps every column whole."""
    table = list(zip(_titles(grid), *grid.rows, *grid.footer, strict=True))
    # Cells repeat, so each distinct one is measured and padded once.
    shown = [{cell: escape.printable(cell) for cell in set(cells)} for cells in table]
    widths = {index: max(map(cell_width, texts.values())) for index, texts in enumerate(shown)}
    notes = [*grid.notes, *(_fit(grid.columns, widths, width, "--wide or a wider terminal") if width else ())]
    end = 1 + len(grid.rows)

    def laid_out(index: int, first: bool) -> list[str]:
        column, size, cells = grid.columns[index], widths[index], table[index]

        def padded(cell: str, color: str | None = None) -> str:
            text = shortened_text(shown[index][cell], size)
            padding = " " * (size - cell_width(text))
            text = style(text, fg=color) if color and text else text
            return " " * (0 if first else column.gap) + (padding + text if column.numeric else text + padding)

        body = {cell: padded(cell, column.color) for cell in set(cells[1:end])}
        return [padded(cells[0]), *map(body.__getitem__, cells[1:end]), *map(padded, cells[end:])]

    columns = [laid_out(index, place == 0) for place, index in enumerate(widths)]
    rows = ["".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    rule = style("─" * _total(grid.columns, widths), dim=True)
    lines = [style(part, bold=True) for part in wrapped(grid.title, width)] + [""] * bool(grid.title)
    lines += [style(rows[0], bold=True), rule, *rows[1:end]]
    lines += [rule] * bool(grid.footer) + [style(row, bold=True) for row in rows[end:]]
    lines += [""] * bool(notes) + [part for note in notes for part in wrapped(note, width)]
    return "\n".join(lines)


def wrapped(text: str, width: int | None) -> list[str]:
    """Prose, broken only at spaces."""
    text = escape.printable(text).rstrip()
    if not width or len(text) <= width:
        return [text] if text else []
    import textwrap

    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _titles(grid: Grid) -> list[str]:
    return [column.title for column in grid.columns]


def _total(columns: Sequence[Column], widths: dict[int, int]) -> int:
    return sum(size + columns[index].gap for index, size in widths.items()) - columns[next(iter(widths))].gap


def _fit(columns: Sequence[Column], widths: dict[int, int], width: int, remedy: str) -> Iterator[str]:
    """Narrow `widths`, and say what that hid."""
    hidden: list[int] = []
    room = width - _total(
        columns, {index: size for index, size in widths.items() if columns[index].importance == ESSENTIAL}
    )
    for importance in sorted({column.importance for column in columns} - {ESSENTIAL}, reverse=True):
        members = [index for index in widths if columns[index].importance == importance]
        needed = sum(widths[index] + columns[index].gap for index in members)
        if needed <= room and not (columns[members[0]].follows and members[0] - 1 in hidden):
            room -= needed
        else:
            hidden += members
    for index in hidden:
        del widths[index]
    shortened = False
    for index in sorted((index for index in widths if columns[index].shrinks), key=lambda index: -widths[index]):
        if (excess := min(_total(columns, widths) - width, widths[index] - _SHORTEST_TEXT)) > 0:
            widths[index] -= excess
            shortened = True
    lost = [columns[index].title for index in sorted(hidden) if columns[index].title] + ["long names"] * shortened
    if lost:
        yield f"Use {remedy} for: {', '.join(dict.fromkeys(lost))}."


def cell_width(text: str) -> int:
    """The terminal cells that printable text takes."""
    if text.isascii() or max(text.translate(_BARS)) < "\u0300":
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


_BARS = dict.fromkeys([*range(0x2580, 0x2590), *map(ord, "…−→–")], " ")


def shortened_text(text: str, size: int) -> str:
    """Keeps the end, which tells the layers of one block apart."""
    if cell_width(text) <= size:
        return text
    head, tail = text[: size // 3], text[-size:]
    while cell_width(f"{head}…{tail}") > size:
        tail = tail[1:]
    return f"{head}…{tail}"


def as_markdown(grid: Grid) -> str:
    escaped = cache(escape.markdown)

    def line(row: Iterable[str], mark: str = "") -> str:
        return "| " + " | ".join(f"{mark}{escaped(cell)}{mark}" if cell else "" for cell in row) + " |"

    alignment = "|" + "|".join("---:" if column.numeric else ":---" for column in grid.columns) + "|"
    table = [line(_titles(grid)), alignment, *map(line, grid.rows), *(line(row, "**") for row in grid.footer)]
    title = [f"**{escape.markdown(grid.title)}**"] if grid.title else []
    return "\n\n".join([*title, "\n".join(table), *map(escape.markdown, grid.notes)])


def as_latex(grid: Grid, wide: bool = False) -> str:
    """Needs no package, and fits an article's page unless `wide`. The title and notes are comments.

    A page can't break inside a `tabular`, so a long table is several.
    """
    table = [_titles(grid), *grid.rows, *grid.footer]
    widths = {index: max(map(cell_width, cells)) for index, cells in enumerate(zip(*table, strict=True))}
    essential = {index: size for index, size in widths.items() if grid.columns[index].importance == ESSENTIAL}
    needed = _total(grid.columns, essential or widths)
    size, room = next((each for each in _LATEX_SIZES if wide or needed <= each[1]), _LATEX_SIZES[-1])
    notes = [*grid.notes, *(() if wide else _fit(grid.columns, widths, room, "--wide"))]
    escaped = cache(lambda index, cell: escape.latex(shortened_text(cell, widths[index])))

    def lines(rows: Sequence[Sequence[str]]) -> list[str]:
        written = ["  " + " & ".join(escaped(index, row[index]) for index in widths) + r" \\" for row in rows]
        return written + [r"  \hline"] * bool(rows)

    alignment = "".join("r" if grid.columns[index].numeric else "l" for index in widths)
    parts = []
    for start in range(0, len(grid.rows) or 1, _LATEX_ROWS):
        footer = grid.footer if start + _LATEX_ROWS >= len(grid.rows) else ()
        body = [r"  \hline", *lines(table[:1]), *lines(grid.rows[start : start + _LATEX_ROWS]), *lines(footer)]
        parts.append("\n".join([rf"\noindent\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", *body, r"\end{tabular}"]))
    text = "\n\n".join(parts)
    comments = [f"% {escape.latex(note)}" for note in (grid.title, *notes) if note]
    return "\n".join([*comments, f"{{{size}\\setlength{{\\tabcolsep}}{{4pt}}\n{text}\\par}}" if size else text])


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """Numbers are written exactly, and None as an empty cell."""
    import csv

    text = io.StringIO()
    cells = ([escape.csv_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue().removesuffix("\n")
