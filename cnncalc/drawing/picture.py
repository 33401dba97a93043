"""The whole picture: a heading, the network, a typical block opened up, and a key."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.limits import MAX_ARROWS_AT_A_BOX, MAX_CROWDED_ARROWS, MAX_DRAWN_BOXES
from cnncalc.drawing import marks
from cnncalc.drawing.diagram import Box, Diagram, folded_diagrams, is_chain, sample_block
from cnncalc.drawing.flow import draw_flow
from cnncalc.drawing.labels import HUES, family_of, short, symbols_used, totals_line
from cnncalc.drawing.marks import NAME_SIZE, Panel
from cnncalc.drawing.svg import canvas, element, text_width
from cnncalc.drawing.volumes import draw_volumes
from cnncalc.drawing.wrapping import crossing_counts, ranks_of
from cnncalc.report.summary import shape_heading

_MARGIN, _HEADING, _KEY, _CAPTION, _PADDING = 24, 58, 52, 36, 14
_FRAME = 2 * _MARGIN, 2 * _MARGIN + _HEADING + _KEY  # the width and the height around the network
_TITLE_SIZE = 20
_CROWD = 10


class Picture(NamedTuple):
    root: Element
    shown: list[tuple[Box, Element]]


def picture_of(diagram: Diagram, style: str = "auto", theme: str = "auto") -> Picture:
    _check_size(diagram)
    graph, totals = diagram.analysis.graph, diagram.analysis.totals
    if style == "auto" and is_chain(diagram.boxes):
        sample = sample_block(diagram)
        body = _with_inset(diagram, *sample) if sample else draw_volumes(diagram.boxes, graph, _FRAME)
    else:
        body = draw_flow(diagram.boxes, graph, _FRAME[1])
    title = short(graph.name, 60)
    costs = totals_line(totals.params, totals.macs, graph.batch)
    subtitle = " · ".join(filter(None, [short(" ".join(graph.spec.description.split()), 100), costs]))
    key = _key(body, shape_heading(graph))
    width = max(text_width(title, _TITLE_SIZE, bold=True), text_width(subtitle, NAME_SIZE), key.width, body.width)
    height = ceil(body.height + _FRAME[1])
    root = canvas(ceil(width + _FRAME[0]), height, f"{graph.name}: {costs}", theme)
    marks.heading(root, title, _MARGIN, _MARGIN + 16, _TITLE_SIZE)
    element(root, "text", subtitle, x=_MARGIN, y=_MARGIN + 37, class_="muted", font_size=NAME_SIZE)
    _place(root, body, _MARGIN + (width - body.width) / 2, _MARGIN + _HEADING)
    _place(root, key, _MARGIN, height - _MARGIN - key.height)
    return Picture(root, body.shown)


def _with_inset(diagram: Diagram, name: str, boxes: Sequence[Box]) -> Panel:
    """The volumes, and one block in a frame below or beside them."""
    graph, caption = diagram.analysis.graph, f"Inside {short(name, 60)}"
    block = draw_flow(boxes, graph, reserved=720, named=False)
    width = max(block.width, text_width(caption, NAME_SIZE, bold=True)) + 2 * _PADDING
    inset = Panel(element(None, "g"), width, block.height + _CAPTION + _PADDING, block.shown)
    element(inset.group, "rect", width=inset.width, height=inset.height, rx=8, class_="faint")
    marks.heading(inset.group, caption, _PADDING, _PADDING + 9)
    _place(inset.group, block, (width - block.width) / 2, _CAPTION)

    def arranged(beside: bool) -> Panel:
        right, below = (inset.width + _MARGIN, 0.0) if beside else (0.0, inset.height + _PADDING)
        main = draw_volumes(diagram.boxes, graph, (_FRAME[0] + right, _FRAME[1] + below))
        size = max(main.width + right, inset.width), max(main.height + below, inset.height)
        both = Panel(element(None, "g"), *size, main.shown + inset.shown)
        _place(both.group, main, (both.width - right - main.width) / 2, 0)
        spare = both.width - inset.width, both.height - inset.height
        _place(both.group, inset, spare[0] / (1 if beside else 2), spare[1] / (2 if beside else 1))
        return both

    choices = arranged(beside=False), arranged(beside=True)
    return max(choices, key=lambda both: marks.slide_fit(both.width + _FRAME[0], both.height + _FRAME[1]))


def _place(parent: Element, panel: Panel, x: float, y: float) -> None:
    element(parent, "g", transform=f"translate({marks.coordinates((x, y))})").extend(panel.group)


def _key(body: Panel, axes: str) -> Panel:
    group, x = element(None, "g"), 0.0
    boxes = [box for box, _ in body.shown]
    has_tags = body.group.find(".//g[@class='tag']") is not None
    families = set(map(family_of, boxes))
    for family in filter(families.__contains__, HUES):
        element(group, "rect", x=x, y=0, width=12, height=12, rx=3, class_=HUES[family])
        marks.details(group, [family], x + 17, 10)
        x += text_width(family) + 28
    notes = [f"Shapes are {axes}", *symbols_used(boxes), *["tags with one number are joined"] * has_tags]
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
    edges, ranks = diagram.edges, ranks_of(diagram.boxes)
    ends = Counter(end for edge in edges for end in enumerate(edge))
    if (most := max(ends.values(), default=0)) > MAX_ARROWS_AT_A_BOX:
        return f"{most:,} arrows on one side of a box, and the limit is {MAX_ARROWS_AT_A_BOX:,}"
    spans = [(ranks[source], ranks[target]) for source, target in edges]
    abreast = crossing_counts(spans, max(ranks) + 1)
    if (crowded := sum(max(abreast[start], abreast[stop - 1]) > _CROWD for start, stop in spans)) > MAX_CROWDED_ARROWS:
        return f"{crowded:,} arrows in crowded places, and the limit is {MAX_CROWDED_ARROWS:,}"
    return None
