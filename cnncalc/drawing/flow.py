"""A branching network as labelled boxes and arrows."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cnncalc.drawing import marks
from cnncalc.drawing.boxes import Box
from cnncalc.drawing.hourglass import hourglass_placements
from cnncalc.drawing.labels import HUES, Label, label_of
from cnncalc.drawing.layered import Placement, layered
from cnncalc.drawing.marks import GUTTER, LINE_HEIGHT, NAME_SIZE, Panel, Point, Size
from cnncalc.drawing.svg import element, text_width
from cnncalc.drawing.wrapping import ROW_GAP, ranks_of, rows_of
from cnncalc.graph import Graph

_TAG = 26, 18


class _Row(NamedTuple):
    """Its placement has the boxes, then a tag for each box that it reads from above, then one for each read below."""

    members: list[int]
    entries: list[int]
    exits: list[int]
    edges: Sequence[tuple[int, int]]
    placement: Placement


def draw_flow(boxes: Sequence[Box], graph: Graph, room: marks.Room, named: bool = True) -> Panel:
    labels = [label_of(box, graph, named=named) for box in boxes]
    sizes = [_size(label) for label in labels]
    rows = _laid_out(boxes, sizes, room)
    joined = [False, *map(_can_join, rows, rows[1:], _read_later(rows)), False]
    gutter = GUTTER if any(joined) else 0
    width = max(row.placement.width for row in rows) + 2 * gutter
    panel = Panel(element(None, "g"), width, sum(row.placement.height + ROW_GAP for row in rows) - ROW_GAP, [])
    numbers: dict[int, int] = {}
    top, tail = 0.0, (0.0, 0.0)
    for place, row in enumerate(rows):
        centres = [(x + gutter, y + top) for x, y in row.placement.centres]
        entries = range(len(row.members), len(row.members) + len(row.entries))
        # A line between two rows takes the place of their tags.
        if joined[place]:
            right = rows[place - 1].placement.width + gutter
            route = marks.return_route(tail, right, top - ROW_GAP / 2, centres[entries.start])
            marks.connector(panel.group, route, head=False)
        for (source, target), points in zip(row.edges, row.placement.routes, strict=True):
            route = [(x + gutter, y + top) for x, y in points]
            if joined[place] and source in entries:
                route = [centres[source], (centres[source][0], route[0][1]), *route]
            if goes_on := joined[place + 1] and target >= entries.stop:
                tail = route[-1]
            marks.connector(panel.group, route, head=not goes_on)
        for spot, index in enumerate([*row.members, *row.entries, *row.exits]):
            if spot < entries.start:
                group = marks.box_group(panel.group, boxes[index])
                _draw_box(group, labels[index], centres[spot], sizes[index])
                panel.shown.append((boxes[index], group))
            elif not joined[place if spot in entries else place + 1]:
                _draw_tag(panel.group, boxes[index], numbers.setdefault(index, len(numbers) + 1), *centres[spot])
        top += row.placement.height + ROW_GAP
    return panel


def _size(label: Label) -> Size:
    width = max(text_width(label.name, NAME_SIZE, bold=True), *map(text_width, label.lines[1:]))
    return 2 * ceil(width / 2) + 14, len(label.lines) * LINE_HEIGHT + 10


def _laid_out(boxes: Sequence[Box], sizes: Sequence[Size], room: marks.Room) -> list[_Row]:
    ranks = ranks_of(boxes)
    edges = [(source, target) for target, box in enumerate(boxes) for source in box.sources]
    if shapes := hourglass_placements(boxes, sizes):
        best = max(reversed(shapes), key=lambda each: room.fit(each.width, each.height))
        return [_Row(list(range(len(boxes))), [], [], edges, best)]
    members = rows_of(boxes, sizes, ranks, room)
    row_of = {index: place for place, row in enumerate(members) for index in row}
    leaving = {source for source, target in edges if row_of[source] != row_of[target]}
    return [_row(row, boxes, sizes, leaving) for row in members]


def _row(members: list[int], boxes: Sequence[Box], sizes: Sequence[Size], leaving: set[int]) -> _Row:
    entries = sorted({source for index in members for source in boxes[index].sources} - set(members))
    exits = [index for index in members if index in leaving]
    spots = {index: spot for spot, index in enumerate([*members, *entries])}
    edges = [(spots[source], spots[index]) for index in members for source in boxes[index].sources]
    edges += [(spots[index], spot) for spot, index in enumerate(exits, len(spots))]
    all_sizes = (*(sizes[index] for index in members), *[_TAG] * (len(entries) + len(exits)))
    return _Row(members, entries, exits, edges, layered(all_sizes, tuple(edges)))


def _read_later(rows: Sequence[_Row]) -> list[bool]:
    """For each row, whether a row past the next reads from it."""
    last_entered = {index: place for place, row in enumerate(rows) for index in row.entries}
    return [any(last_entered[index] > place + 1 for index in row.exits) for place, row in enumerate(rows)]


def _can_join(upper: _Row, lower: _Row, read_later: bool) -> bool:
    """One tensor, from the very end of a row to the very start of the next, gets a line in place of two tags."""
    if len(upper.exits) != 1 or upper.exits != lower.entries or read_later:
        return False
    above, below = ([x for x, _ in row.placement.centres] for row in (upper, lower))
    return above[-1] == max(above) and below[len(lower.members)] == min(below)


def _draw_box(group: Element, label: Label, centre: Point, size: Size) -> None:
    x, top = centre[0], centre[1] - size[1] / 2
    element(group, "rect", x=x - size[0] / 2, y=top, width=size[0], height=size[1], rx=6, class_=HUES[label.family])
    marks.heading(group, label.name, x, top + LINE_HEIGHT + 1)
    marks.details(group, label.details, x, top + 2 * LINE_HEIGHT + 2)
    element(group, "text", label.shape, x=x, y=top + size[1] - 8, class_="ink")


def _draw_tag(parent: Element, box: Box, number: int, x: float, y: float) -> None:
    """Tags with one number are one tensor."""
    group = element(parent, "g", class_="tag", text_anchor="middle")
    element(group, "title", box.name)
    width, height = _TAG
    element(group, "rect", x=x - width / 2, y=y - height / 2, width=width, height=height, rx=9, class_="line")
    element(group, "text", str(number), x=x, y=y + 4, class_="ink", font_size=11)
