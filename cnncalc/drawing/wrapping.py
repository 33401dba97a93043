"""Breaks a long graph into rows, where the fewest tensors are in flight."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from cnncalc.drawing.boxes import Box
from cnncalc.drawing.layered import BOX_GAP, COLUMN_GAP
from cnncalc.drawing.marks import Room, Size

ROW_GAP = 36
_NARROWEST_ROW = 0.7  # of the room's width
_LANE = 12


def ranks_of(boxes: Sequence[Box]) -> list[int]:
    """Each box's column: after all of its sources or, if it has none, just before its first reader."""
    ranks: list[int] = []
    first_read: dict[int, int] = {}
    for box in boxes:
        ranks.append(1 + max((ranks[source] for source in box.sources), default=-1))
        for source in box.sources:
            first_read[source] = min(first_read.get(source, ranks[-1]), ranks[-1])
    return [rank or first_read.get(index, 1) - 1 for index, rank in enumerate(ranks)]


def crossing_counts(spans: Iterable[tuple[int, int]], columns: int) -> list[int]:
    """How many of the spans, each from one rank to a later one, pass the gap after each rank."""
    changes = [0] * columns
    for start, stop in spans:
        changes[start] += 1
        changes[stop] -= 1
    return list(accumulate(changes))


def rows_of(boxes: Sequence[Box], sizes: Sequence[Size], ranks: Sequence[int], room: Room) -> list[list[int]]:
    """The boxes of each row, for the row width that is estimated to fit the room best."""
    columns: list[list[int]] = [[] for _ in range(max(ranks) + 1)]
    last_read = list(ranks)
    for index, box in enumerate(boxes):
        columns[ranks[index]].append(index)
        for source in box.sources:
            last_read[source] = max(last_read[source], ranks[index])
    alive = crossing_counts(zip(ranks, last_read, strict=True), len(columns))
    lefts = [0, *accumulate(max((sizes[index][0] for index in column), default=0) + COLUMN_GAP for column in columns)]
    heights = [
        sum(sizes[index][1] + BOX_GAP for index in column) + _LANE * count
        for column, count in zip(columns, alive, strict=True)
    ]

    def fit(rows: list[range]) -> float:
        width = max(lefts[row.stop] - lefts[row.start] for row in rows)
        height = sum(max(heights[row.start : row.stop]) + ROW_GAP for row in rows)
        tangled = sum(alive[row.stop - 1] > 1 for row in rows) / len(rows)
        return room.fit(width, height) * (1 - tangled / 2)

    limits = [lefts[-1]]
    while limits[-1] > _NARROWEST_ROW * room.width:
        limits.append(limits[-1] * 0.95)
    best = max((_broken(lefts, alive, limit) for limit in limits), key=fit)
    return [sorted(index for rank in row for index in columns[rank]) for row in best]


def _broken(lefts: Sequence[float], alive: Sequence[int], limit: float) -> list[range]:
    """The ranks of each row. A row ends in its second half, at the last of the places with the fewest tensors."""
    rows, start = [], 0
    while start < len(alive):
        last = max(bisect_right(lefts, lefts[start] + limit) - 2, start)
        stop = 1 + min(range(last, (start + last) // 2 - 1, -1), key=alive.__getitem__)
        rows.append(range(start, stop))
        start = stop
    return rows
