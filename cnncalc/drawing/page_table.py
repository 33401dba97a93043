"""The page's table of layers, with what its script needs to sort, filter and fold it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import prod
from xml.etree.ElementTree import Element

from cnncalc.analysis import Analysis, LayerFigures
from cnncalc.analysis.folding import Fold, fold, levels
from cnncalc.core.wording import counted
from cnncalc.drawing.svg import element
from cnncalc.report.summary import View, summary_grid

# Makes an element open the working of some layers, under a heading.
Opener = Callable[[Element, str, Sequence[LayerFigures]], None]

# Each column, and the number that it is sorted by if its cells don't show that in full.
_COLUMNS: dict[str, Callable[[Fold], float] | None] = {
    "layer": None,
    "type": None,
    "output": lambda row: prod(row.layers[-1].shape),
    "params": None,
    "macs": None,
    "flops": None,
    "memory": lambda row: row.total("activation_bytes"),
    "field": lambda row: max(row.layers[-1].receptive_field or [0]),
    "jump": lambda row: float(max(row.layers[-1].jump or [0])),
}
_MOST_DEPTHS = 4


def add_table(parent: Element, analysis: Analysis, opens: Opener) -> None:
    element(parent, "h2", "Layers")
    controls = element(parent, "div", class_="controls")
    element(element(controls, "label", "Filter "), "input", type="search", id="filter", placeholder="name or type")
    depths = element(element(controls, "label", "Show "), "select", id="depth")
    element(controls, "output", id="count")
    table = element(
        element(parent, "div", class_="scrolls rows", tabindex=0, role="region", aria_label="Layers"), "table"
    )
    header = element(element(table, "thead"), "tr")
    for depth, folds in _foldings(analysis):
        grid = summary_grid(analysis, View(depth, columns=tuple(_COLUMNS)))
        element(depths, "option", f"{counted(len(folds), 'row')}, to depth {depth}" if depth else "every layer")
        body = element(table, "tbody", **({"hidden": ""} if depth else {}))
        rows = [_row(body, cells) for cells in grid.rows]
        for block, row in zip(folds, rows[len(analysis.graph.inputs) :], strict=True):
            row[0].text = None
            opens(element(row[0], "button", block.name, type="button"), block.name, block.layers)
            for cell, key in zip(row, _COLUMNS.values(), strict=True):
                cell.attrib |= {"data-value": str(key(block))} if key else {}
        if not depth:
            whole = grid
    for column in whole.columns:
        title = element(header, "th", scope="col", class_="number" if column.numeric else "text")
        element(title, "button", column.title, type="button")
    for cells in whole.footer:
        _row(element(table, "tfoot"), cells)
    element(parent, "button", "Show all rows", type="button", id="more", hidden="")
    for note in whole.notes:
        element(parent, "p", note)


def _foldings(analysis: Analysis) -> Iterator[tuple[int, list[Fold]]]:
    """Every layer, and then each depth that gives other rows."""
    counts = set()
    for depth in range(min(levels(analysis.layers), _MOST_DEPTHS) + 1):
        if len(folds := fold(analysis.layers, depth)) not in counts:
            counts.add(len(folds))
            yield depth, folds


def _row(section: Element, cells: Sequence[str]) -> Element:
    row = element(section, "tr")
    for text in cells:
        element(row, "td", text)
    return row
