"""The whole picture: a heading, the network, a typical block opened up, and a key."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cnncalc.diagnostics import UsageError
from cnncalc.limits import MAX_DRAWN_BOXES, MAX_DRAWN_CROSSING, MAX_DRAWN_TANGLE
from cnncalc.report.drawing import marks
from cnncalc.report.drawing.diagram import Box, Diagram, folded_diagrams, is_chain, sample_block
from cnncalc.report.drawing.flow import draw_flow
from cnncalc.report.drawing.labels import HUES, family_of, short, symbols_used, totals_line
from cnncalc.report.drawing.marks import Panel
from cnncalc.report.drawing.volumes import draw_volumes
from cnncalc.report.drawing.wrapping import crossing_counts, ranks_of
from cnncalc.report.summary import shape_heading
from cnncalc.report.svg import canvas, element, number, text_width

_MARGIN, _HEADING, _KEY, _CAPTION = 24, 62, 54, 58
_TITLE_SIZE = 20


class Picture(NamedTuple):
    root: Element
    shown: list[tuple[Box, Element]]


def picture_of(diagram: Diagram, style: str = "auto", theme: str = "auto") -> Picture:
    _check_size(diagram)
    graph, totals = diagram.analysis.graph, diagram.analysis.totals
    chain = is_chain(diagram.boxes)
    reserved = float(2 * _MARGIN + _HEADING + _KEY)
    insets = []
    if chain and style == "auto" and (sample := sample_block(diagram)):
        insets.append((f"Inside {short(sample[0], 60)}", draw_flow(sample[1], graph, reserved=720)))
        reserved += _CAPTION + insets[0][1].height
    main = (draw_volumes if chain and style == "auto" else draw_flow)(diagram.boxes, graph, reserved)
    panels = [("", main), *insets]
    shown = [pair for _, panel in panels for pair in panel.shown]

    title = short(graph.name, 60)
    costs = totals_line(totals.params, totals.macs, graph.batch)
    subtitle = " · ".join(filter(None, [short(" ".join(graph.description.split()), 100), costs]))
    key = _key([box for box, _ in shown], shape_heading(graph), main.group.find("g[@class='tag']") is not None)
    widths = [text_width(title, _TITLE_SIZE, bold=True), text_width(subtitle, 13), key.width]
    width = ceil(max(*widths, *(max(panel.width, text_width(text, 14, bold=True)) for text, panel in panels)))
    height = ceil(reserved + main.height)

    root = canvas(width + 2 * _MARGIN, height, f"{graph.name}: {costs}", theme)
    marks.heading(root, title, _MARGIN, _MARGIN + 16, _TITLE_SIZE)
    element(root, "text", subtitle, x=_MARGIN, y=_MARGIN + 37, class_="muted", font_size=13)
    top = float(_MARGIN + _HEADING)
    for caption, panel in panels:
        if caption:
            element(root, "path", d=f"M{_MARGIN},{number(top + 16)}h{width}", class_="faint")
            marks.heading(root, caption, _MARGIN, top + 42, 14)
            top += _CAPTION
        _place(root, panel, _MARGIN + (width - panel.width) / 2, top)
        top += panel.height
    _place(root, key, _MARGIN, height - _MARGIN - key.height)
    return Picture(root, shown)


def _place(root: Element, panel: Panel, x: float, y: float) -> None:
    panel.group.set("transform", f"translate({marks.coordinates((x, y))})")
    root.append(panel.group)


def _key(boxes: Sequence[Box], axes: str, has_tags: bool) -> Panel:
    group, x = element(None, "g"), 0.0
    families = set(map(family_of, boxes))
    for family in filter(families.__contains__, HUES):
        element(group, "rect", x=x, y=0, width=12, height=12, rx=3, class_=HUES[family])
        marks.details(group, [family], x + 17, 10)
        x += text_width(family) + 28
    notes = [f"Output shapes are {axes}", *symbols_used(boxes), *["tags with one number are joined"] * has_tags]
    marks.details(group, [" · ".join(notes)], 0, 30)
    return Panel(group, max(x, text_width(" · ".join(notes))), 32, [])


def _check_size(diagram: Diagram) -> None:
    if not (excess := _excess(diagram)):
        return
    advice = "no --depth folds it enough, so draw a part with --until, or write .dot"
    for folded in folded_diagrams(diagram.analysis):
        if _excess(folded):
            break
        advice = f"--depth {folded.depth} works, and .dot has no limit"
    raise UsageError(f"can't draw {diagram.analysis.graph.name} at depth {diagram.depth}: it has {excess}; {advice}")


def _excess(diagram: Diagram) -> str | None:
    """What would make the layout slow, and the result unreadable."""
    if len(diagram.boxes) > MAX_DRAWN_BOXES:
        return f"{len(diagram.boxes):,} boxes, and the limit is {MAX_DRAWN_BOXES:,}"
    ranks = ranks_of(diagram.boxes)
    arrows = crossing_counts(((ranks[source], ranks[target]) for source, target in diagram.edges), max(ranks) + 1)
    if max(arrows) > MAX_DRAWN_CROSSING:
        return f"{max(arrows):,} arrows side by side, and the limit is {MAX_DRAWN_CROSSING:,}"
    if (tangle := sum(count * (count - 1) // 2 for count in arrows)) > MAX_DRAWN_TANGLE:
        return f"{tangle:,} pairs of arrows that could cross, and the limit is {MAX_DRAWN_TANGLE:,}"
    return None
