"""The pieces that volumes and graphs are both drawn with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import dist
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cnncalc.drawing.boxes import Box
from cnncalc.drawing.svg import element, number

Point = tuple[float, float]
Size = tuple[float, float]

NAME_SIZE, LINE_HEIGHT = 13, 15
GUTTER = 18  # at each side of a row, for the line that leads to the next
_HEAD = 7
_CORNER = 6


class Panel(NamedTuple):
    """A drawing whose top left is at the origin, and the group that shows each box."""

    group: Element
    width: float
    height: float
    shown: list[tuple[Box, Element]]


class Room(NamedTuple):
    """The sheet that a drawing is arranged for, by default a slide, and how much of it is taken by other things."""

    width: float = 1280
    height: float = 720
    taken: Size = (0, 0)

    def less(self, width: float, height: float) -> Room:
        return self._replace(taken=(self.taken[0] + width, self.taken[1] + height))

    def fit(self, width: float, height: float) -> float:
        """The scale at which a drawing fits. Past a comfortable size, larger is no better."""
        return min(self.width / (width + self.taken[0]), self.height / (height + self.taken[1]), 1.1)


def box_group(parent: Element, box: Box) -> Element:
    """Its tooltip has the whole of a name that the label shortens."""
    group = element(parent, "g", class_="box", text_anchor="middle")
    element(group, "title", box.name)
    return group


def heading(parent: Element, text: str, x: float, y: float, size: float = NAME_SIZE) -> None:
    element(parent, "text", text, x=x, y=y, class_="ink", font_size=size, font_weight="bold")


def details(parent: Element, lines: Iterable[str], x: float, y: float) -> None:
    for index, line in enumerate(lines):
        element(parent, "text", line, x=x, y=y + index * LINE_HEIGHT, class_="muted")


def coordinates(*points: Point) -> str:
    return " ".join(f"{number(x)},{number(y)}" for x, y in points)


def connector(parent: Element, route: Sequence[Point], head: bool = True) -> None:
    """A line with rounded corners, and an arrowhead at its end."""
    points = [route[0], *(point for before, point in pairwise(route) if dist(before, point) > 0.01)]
    tip = points[-1]
    if head:
        points[-1] = x, y = _towards(tip, points[-2], _HEAD)
        across = (tip[1] - y) / 2, (x - tip[0]) / 2
        corners = coordinates(tip, (x + across[0], y + across[1]), (x - across[0], y - across[1]))
        element(parent, "polygon", points=corners, class_="muted")
    path = f"M{coordinates(points[0])}"
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        radius = min(_CORNER, dist(before, corner) / 2, dist(corner, after) / 2)
        path += f"L{coordinates(_towards(corner, before, radius))}"
        path += f"Q{coordinates(corner, _towards(corner, after, radius))}"
    element(parent, "path", d=f"{path}L{coordinates(points[-1])}", class_="line", stroke_width=1.3)


def return_route(start: Point, right: float, between: float, end: Point) -> list[Point]:
    """From the end of one row, back along the height `between`, to the start of the next."""
    return [start, (right, start[1]), (right, between), (0, between), (0, end[1]), end]


def _towards(start: Point, end: Point, length: float) -> Point:
    share = length / (dist(start, end) or 1)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share
