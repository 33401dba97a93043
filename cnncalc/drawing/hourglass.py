"""An encoder and a decoder with nested skip connections, placed as the U that gives U-Net its name."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import NamedTuple

from cnncalc.drawing.boxes import Box
from cnncalc.drawing.layered import COLUMN_GAP, Placement
from cnncalc.drawing.marks import Point, Size
from cnncalc.drawing.wrapping import ranks_of

Cell = tuple[int, int]  # column and row
_ROW_GAP = 24
_LONGEST_STEP = 8


class _Skip(NamedTuple):
    start: int  # places along the main path
    end: int
    through: list[int]  # the boxes on it, such as a crop


def hourglass_placements(boxes: Sequence[Box], sizes: Sequence[Size]) -> list[Placement]:
    """From a narrow U to a wide one, if the boxes make a U."""
    found = find_hourglass(boxes)
    return [_placed(boxes, sizes, _cells(*found, step)) for step in range(_LONGEST_STEP)] if found else []


def find_hourglass(boxes: Sequence[Box]) -> tuple[list[int], list[_Skip]] | None:
    """The main path and its skips, if those are nested and the image shrinks at each level."""
    path, ranks = [len(boxes) - 1], ranks_of(boxes)
    while sources := boxes[path[-1]].sources:
        path.append(max(sources, key=ranks.__getitem__))
    path.reverse()
    skips = _skips(boxes, path)
    nested = all(outer.start < inner.start and inner.end < outer.end for outer, inner in pairwise(skips))
    drawn = [*path, *(index for skip in skips for index in skip.through)]
    if len(skips) < 2 or not nested or sorted(drawn) != list(range(len(boxes))):
        return None
    areas = [prod(boxes[index].shape[1:]) for index in path]
    levels = [*(areas[skip.start] for skip in skips), min(areas[skips[-1].start : skips[-1].end])]
    return (path, skips) if all(upper > lower for upper, lower in pairwise(levels)) else None


def _skips(boxes: Sequence[Box], path: Sequence[int]) -> list[_Skip]:
    """The outermost first; none if one of them forks or joins."""
    places = {index: place for place, index in enumerate(path)}
    skips = []
    for end in range(len(path) - 1, 0, -1):
        for source in sorted(set(boxes[path[end]].sources) - {path[end - 1]}):
            through = []
            while source not in places:
                if len(boxes[source].sources) != 1:
                    return []
                through.append(source)
                source = boxes[source].sources[0]
            skips.append(_Skip(places[source], end, through[::-1]))
    return skips


def _cells(path: Sequence[int], skips: Sequence[_Skip], step: int) -> dict[int, Cell]:
    """Each skip has a row. Up to `step` boxes at either end share it, and the others of its level stand above them.

    Both ends of a skip are equally far from the sides, so that the U is symmetric.
    """
    left: dict[int, Cell] = {}
    right: dict[int, Cell] = {}  # with columns counted from the right
    start, end, column, row = 0, len(path), 0, -1
    for skip in skips:
        down, up = path[start : skip.start + 1], path[skip.end : end][::-1]
        row += 1 + max(len(down) - 1 - step, len(up) - 1 - step, 0)
        column += min(max(len(down), len(up)) - 1, step)
        _descend(left, down, column, row, step)
        _descend(right, up, column, row, step)
        left.update((index, (column + offset, row)) for offset, index in enumerate(skip.through, 1))
        start, end = skip.start + 1, skip.end
    bottom = path[start:end]
    left.update((index, (column + offset, row + 1)) for offset, index in enumerate(bottom))
    span = max(len(bottom) - 1, 1 + max(len(skip.through) for skip in skips))
    return left | {index: (2 * column + span - inset, at) for index, (inset, at) in right.items()}


def _descend(cells: dict[int, Cell], run: Sequence[int], column: int, row: int, step: int) -> None:
    """Down to `row`, then inwards along it as far as `column`."""
    turn = max(len(run) - 1 - step, 0)
    for place, index in enumerate(run):
        cells[index] = column - (len(run) - 1 - max(place, turn)), row + min(place - turn, 0)


def _placed(boxes: Sequence[Box], sizes: Sequence[Size], cells: dict[int, Cell]) -> Placement:
    columns = [(cells[index][0], size[0]) for index, size in enumerate(sizes)]
    last = max(columns)[0]
    xs, width = _tracks(columns + [(last - column, length) for column, length in columns], COLUMN_GAP)
    ys, height = _tracks([(cells[index][1], size[1]) for index, size in enumerate(sizes)], _ROW_GAP)
    centres = list(zip(xs, ys, strict=False))

    def route(source: int, target: int) -> list[Point]:
        (x, y), (to_x, to_y) = centres[source], centres[target]
        if y == to_y:
            return [(x + sizes[source][0] / 2, y), (to_x - sizes[target][0] / 2, y)]
        if to_y > y and x != to_x:  # down first, since the skip leaves along this row
            return [(x, y + sizes[source][1] / 2), (x, to_y), (to_x - sizes[target][0] / 2, to_y)]
        sign = 1 if to_y > y else -1
        start = [(x, y + sign * sizes[source][1] / 2)] if x == to_x else [(x + sizes[source][0] / 2, y), (to_x, y)]
        return [*start, (to_x, to_y - sign * sizes[target][1] / 2)]

    routes = [route(source, target) for target, box in enumerate(boxes) for source in box.sources]
    return Placement(centres, routes, width, height)


def _tracks(items: Sequence[tuple[int, float]], gap: float) -> tuple[list[float], float]:
    """The centre of each item, given its column and width or its row and height, and the length of them all."""
    lengths = [0.0] * (1 + max(track for track, _ in items))
    for track, length in items:
        lengths[track] = max(lengths[track], length)
    starts = [0, *accumulate(length + gap for length in lengths)]
    return [starts[track] + lengths[track] / 2 for track, _ in items], starts[-1] - gap
