"""The whole picture: a heading, the network, a typical block opened up, and a key."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from math import ceil
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cnncalc.core.diagnostics import UsageError
from cnncalc.core.limits import MAX_ARROWS_AT_A_BOX, MAX_CROWDED_ARROWS, MAX_DRAWN_BOXES
from cnncalc.drawing import marks
from cnncalc.drawing.boxes import Box
from cnncalc.drawing.diagram import Diagram, check_size, folded_diagrams, is_chain, sample_block
from cnncalc.drawing.flow import draw_flow
from cnncalc.drawing.labels import HUES, family_of, short, symbols_used, totals_line
from cnncalc.drawing.marks import NAME_SIZE, Panel, Room
from cnncalc.drawing.svg import FONT_SIZE, canvas, element, number, text_width
from cnncalc.drawing.volumes import draw_volumes
from cnncalc.drawing.wrapping import crossing_counts, ranks_of
from cnncalc.graph import Graph
from cnncalc.report.summary import shape_heading

_MARGIN, _HEADING, _KEY_GAP, _CAPTION, _PADDING = 24, 58, 20, 36, 14
_BARE_MARGIN = 6
_TITLE_SIZE = 20
_CROWD = 10
_PRINTED_POINTS = 7  # the size that the smallest labels are arranged for, at a stated width
_LEAST_POINTS = 6
_POINTS = {"pt": 1, "in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4, "px": 0.75}
_PAGE_POINTS = 550  # the height of an article's text


class Look(NamedTuple):
    style: str = "auto"
    theme: str = "auto"
    title: bool = True
    legend: bool = True
    width: float | None = None  # in points, as it will be printed


_USUAL = Look()


def read_width(text: str) -> float:
    """In points."""
    match = re.fullmatch(rf"(\d+\.?\d*) ?({'|'.join(_POINTS)})", text.strip().lower())
    points = float(match[1]) * _POINTS[match[2]] if match else 0
    if not 4 <= points / _POINTS["cm"] <= 500:
        raise UsageError(f"--width: `{text[:60]}` is not a length from 4cm to 500cm; write it like 12cm or 345pt")
    return points


class Picture(NamedTuple):
    diagram: Diagram
    root: Element
    shown: list[tuple[Box, Element]]
    legible: bool  # at its stated width


def legible_picture(diagram: Diagram, look: Look) -> Picture:
    """Folded further, if that is what it takes to read it at its stated width."""
    if (whole := picture_of(diagram, look)).legible:
        return whole
    smaller = takewhile(lambda each: len(each.boxes) < len(diagram.boxes), folded_diagrams(diagram.analysis))
    pictures = (picture_of(each, look) for each in reversed([*smaller]))
    return next((each for each in pictures if each.legible), whole)


def picture_of(diagram: Diagram, look: Look = _USUAL) -> Picture:
    check_size(diagram, _excess)
    graph, totals = diagram.analysis.graph, diagram.analysis.totals
    margin, top = (_MARGIN, _HEADING) if look.title else (_BARE_MARGIN, 0)
    scale = FONT_SIZE / _PRINTED_POINTS
    sheet = Room(look.width * scale, _PAGE_POINTS * scale) if look.width else Room()
    room = sheet.less(2 * margin, 2 * margin + top + (32 + _KEY_GAP) * look.legend)
    if look.style == "auto" and is_chain(diagram.boxes):
        sample = sample_block(diagram)
        body = _with_inset(diagram, room, *sample) if sample else draw_volumes(diagram.boxes, graph, room)
        if sample and look.width and (body.width + 2 * margin) * _LEAST_POINTS > sheet.width * _PRINTED_POINTS:
            body = draw_volumes(diagram.boxes, graph, room)  # the opened block would make all the text too small
    else:
        body = draw_flow(diagram.boxes, graph, room)
    line = max(body.width, sheet.width - 2 * margin)
    costs = totals_line(totals.params, totals.macs, graph.batch)
    heading = [_heading(graph, costs, line)] * look.title
    key = [_key(body, shape_heading(graph), line)] if look.legend else []
    width = max(panel.width for panel in (*heading, body, *key))
    height = ceil(2 * margin + top + body.height + sum(_KEY_GAP + panel.height for panel in key))
    root = canvas(ceil(width + 2 * margin), height, f"{graph.name}: {costs}", look.theme)
    points = _POINTS["px"]  # for each unit of the drawing
    if look.width:
        on_a_page = max(_PAGE_POINTS / height, _LEAST_POINTS / FONT_SIZE)
        points = min(look.width / ceil(width + 2 * margin), on_a_page, points)
        root.attrib.update({side: f"{number(float(root.attrib[side]) * points)}pt" for side in ("width", "height")})
    for panel in heading:
        _place(root, panel, margin, margin)
    _place(root, body, margin + (width - body.width) / 2, margin + top)
    for panel in key:
        _place(root, panel, margin, height - margin - panel.height)
    return Picture(diagram, root, body.shown, points >= _LEAST_POINTS / FONT_SIZE)


def _heading(graph: Graph, costs: str, line: float) -> Panel:
    group, title = element(None, "g"), short(graph.name, min(60, int(line / 12)))
    subtitle = " · ".join(filter(None, [short(" ".join(graph.spec.description.split()), 100), costs]))
    subtitle = subtitle if text_width(subtitle, NAME_SIZE) <= line else costs
    marks.heading(group, title, 0, 16, _TITLE_SIZE)
    element(group, "text", subtitle, x=0, y=37, class_="muted", font_size=NAME_SIZE)
    return Panel(group, max(text_width(title, _TITLE_SIZE, bold=True), text_width(subtitle, NAME_SIZE)), _HEADING, [])


def _with_inset(diagram: Diagram, room: Room, name: str, boxes: Sequence[Box]) -> Panel:
    """The volumes, and one block in a frame below or beside them."""
    graph, caption = diagram.analysis.graph, f"Inside {short(name, 60)}"
    block = draw_flow(boxes, graph, room.less(2 * _PADDING, room.height), named=False)
    width = max(block.width, text_width(caption, NAME_SIZE, bold=True)) + 2 * _PADDING
    inset = Panel(element(None, "g"), width, block.height + _CAPTION + _PADDING, block.shown)
    element(inset.group, "rect", width=inset.width, height=inset.height, rx=8, class_="faint")
    marks.heading(inset.group, caption, _PADDING, _PADDING + 9)
    _place(inset.group, block, (width - block.width) / 2, _CAPTION)

    def arranged(beside: bool) -> Panel:
        right, below = (inset.width + _MARGIN, 0.0) if beside else (0.0, inset.height + _PADDING)
        main = draw_volumes(diagram.boxes, graph, room.less(right, below))
        size = max(main.width + right, inset.width), max(main.height + below, inset.height)
        both = Panel(element(None, "g"), *size, main.shown + inset.shown)
        _place(both.group, main, (both.width - right - main.width) / 2, 0)
        spare = both.width - inset.width, both.height - inset.height
        _place(both.group, inset, spare[0] / (1 if beside else 2), spare[1] / (2 if beside else 1))
        return both

    choices = arranged(beside=False), arranged(beside=True)
    return max(choices, key=lambda both: room.fit(both.width, both.height))


def _place(parent: Element, panel: Panel, x: float, y: float) -> None:
    element(parent, "g", transform=f"translate({marks.coordinates((x, y))})").extend(panel.group)


def _key(body: Panel, axes: str, line: float) -> Panel:
    """The colours, then the notes, each on as many lines as they need."""
    group, boxes = element(None, "g"), [box for box, _ in body.shown]
    families = set(map(family_of, boxes))
    has_tags = body.group.find(".//g[@class='tag']") is not None
    notes = [f"Shapes are {axes}", *symbols_used(boxes), *["tags with one number are joined"] * has_tags]
    notes += ["×N equal blocks in a row"] * any(box.repeats > 1 for box in boxes)
    width = y = 0.0
    for words, indent in (([family for family in HUES if family in families], 17), (notes, 0)):
        x = 0.0
        for word in words:
            if x and x + indent + text_width(word) > line:
                x, y = 0.0, y + 20
            if indent:
                element(group, "rect", x=x, y=y, width=12, height=12, rx=3, class_=HUES[word])
            marks.details(group, [word], x + indent, y + 10)
            width = max(width, x + indent + text_width(word))
            x += indent + text_width(word) + 11
        y += 20
    return Panel(group, width, y - 8, [])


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
