"""A chain as the textbook draws it: rows of volumes, as tall and deep as the image and as thick as its channels."""

from __future__ import annotations

from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cnncalc.core.shape import Shape
from cnncalc.drawing import marks
from cnncalc.drawing.boxes import Box
from cnncalc.drawing.labels import HUES, Label, label_of
from cnncalc.drawing.marks import GUTTER, LINE_HEIGHT, NAME_SIZE, Panel
from cnncalc.drawing.svg import element, text_width
from cnncalc.graph import Graph

_TALLEST, _THICKEST = 96, 54
_SLANT = 0.42, 0.3  # how far right and up the far edge is, for each unit of depth
_FRAME_GAP = 4
_LABEL_GAP, _ARROW_ROOM, _ROW_GAP = 14, 38, 30


class _Volume(NamedTuple):
    box: Box
    label: Label
    thickness: float
    face: float  # the height of its front
    depth: float
    frames: int  # a volume with three spatial axes is drawn as up to three slabs

    @property
    def width(self) -> float:
        return self.frames * (self.thickness + _FRAME_GAP) - _FRAME_GAP + self.depth * _SLANT[0]

    @property
    def height(self) -> float:
        return self.face + self.depth * _SLANT[1]


class _Row(NamedTuple):
    indexes: range
    width: float
    axis: float  # from its top to the line through the volumes' centres
    height: float


def draw_volumes(boxes: Sequence[Box], graph: Graph, room: marks.Room) -> Panel:
    volumes = _sized(boxes, graph)
    slots = [max(each.width + _ARROW_ROOM, _label_width(each.label) + _LABEL_GAP) for each in volumes]
    counts = range(1, min(2 * isqrt(len(volumes)) + 2, len(volumes)) + 1)
    rows = max(
        (_rows(volumes, slots, count) for count in counts),
        key=lambda rows: room.fit(max(row.width for row in rows) + 2 * GUTTER * bool(rows[1:]), _height(rows)),
    )
    width = max(row.width for row in rows)
    gutter = GUTTER if rows[1:] else 0
    panel = Panel(element(None, "g"), width + 2 * gutter, _height(rows), [])
    top, tail = 0.0, None
    for row in rows:
        # Rows that are nearly full are spread to the same width.
        spare = (width - row.width) / len(row.indexes) if row.width > 0.7 * width else 0
        left, y = float(gutter), top + row.axis
        for index in row.indexes:
            volume, x = volumes[index], left + (slots[index] + spare) / 2
            tip = x - volume.width / 2 - 5, y
            if tail:
                wrapped = index == row.indexes[0]
                route = marks.return_route(tail, panel.width, top - _ROW_GAP / 2, tip) if wrapped else [tail, tip]
                marks.connector(panel.group, route)
            group = marks.box_group(panel.group, volume.box)
            _draw(group, volume, x, y, top + 2 * row.axis - LINE_HEIGHT)
            panel.shown.append((volume.box, group))
            tail, left = (x + volume.width / 2 + 5, y), left + slots[index] + spare
        top += row.height + _ROW_GAP
    return panel


def _sized(boxes: Sequence[Box], graph: Graph) -> list[_Volume]:
    """Lengths grow as a root of the sizes, so that 7×7 can be seen beside 224×224."""
    shapes = [box.shape for box in boxes]
    longest = max((max(shape[1:][-2:]) for shape in shapes if shape[1:]), default=1)
    most_channels = max((shape[0] for shape in shapes if shape[1:]), default=1)
    most_units = max((shape[0] for shape in shapes if len(shape) == 1), default=1)

    def sides(shape: Shape) -> tuple[float, float, float, int]:
        if len(shape) < 2:
            return 9, 9 + (_TALLEST - 9) * (max(shape, default=1) / most_units) ** 0.45, 9, 1
        face, *depth = (7 + (_TALLEST - 7) * (size / longest) ** 0.6 for size in shape[1:][-2:])
        frames = min(shape[-3], 3) if len(shape) > 3 else 1
        thickness = 3 + (_THICKEST - 3) * (shape[0] / most_channels) ** 0.6 / frames
        return thickness, face, depth[0] if depth else 9, frames

    return [_Volume(box, label_of(box, graph, with_params=True), *sides(box.shape)) for box in boxes]


def _label_width(label: Label) -> float:
    bold = (text_width(text, NAME_SIZE, bold=True) for text in (label.name, label.shape))
    return max(*bold, *map(text_width, label.details))


def _rows(volumes: Sequence[_Volume], slots: Sequence[float], count: int) -> list[_Row]:
    """Up to `count` rows of about the same width."""
    share, filled, starts = sum(slots) / count, 0.0, [0]
    for index, slot in enumerate(slots):
        if index and filled + slot / 2 > share * len(starts):
            starts.append(index)
        filled += slot
    rows = []
    for start, stop in zip(starts, [*starts[1:], len(slots)], strict=True):
        tallest = max([each.height for each in volumes[start:stop]]) + 10
        lines = 2 + max([len(each.label.details) for each in volumes[start:stop]])
        axis = LINE_HEIGHT + tallest / 2
        rows.append(_Row(range(start, stop), sum(slots[start:stop]), axis, tallest + lines * LINE_HEIGHT + 4))
    return rows


def _height(rows: Sequence[_Row]) -> float:
    return sum(row.height + _ROW_GAP for row in rows) - _ROW_GAP


def _draw(group: Element, volume: _Volume, x: float, y: float, labels_top: float) -> None:
    run, rise = volume.depth * _SLANT[0], volume.depth * _SLANT[1]
    bottom = y + volume.height / 2
    top = bottom - volume.face
    for frame in range(volume.frames):
        left = x - volume.width / 2 + frame * (volume.thickness + _FRAME_GAP)
        right = left + volume.thickness
        front = (left, top), (right, top), (right, bottom), (left, bottom)
        lid = (left, top), (left + run, top - rise), (right + run, top - rise), (right, top)
        side = (right, top), (right + run, top - rise), (right + run, bottom - rise), (right, bottom)
        for face in (front, lid, side):
            corners = marks.coordinates(*face)
            element(group, "polygon", points=corners, class_=HUES[volume.label.family], stroke_linejoin="round")
        element(group, "polygon", points=marks.coordinates(*side), fill="#000", fill_opacity=0.1)
    element(group, "text", volume.label.shape, x=x, y=top - rise - 8, class_="ink", font_size=NAME_SIZE)
    marks.heading(group, volume.label.name, x, labels_top + LINE_HEIGHT - 2)
    marks.details(group, volume.label.details, x, labels_top + 2 * LINE_HEIGHT - 1)
