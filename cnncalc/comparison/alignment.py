"""Pairs the layers of two models so that the fewest rows describe what changed.

Small problems are solved in full. Large ones are first cut where a longest common subsequence crosses their middle.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

_MOST_CELLS = 350_000  # solved in one piece
_PIECE_CELLS = 600  # in each piece of a larger problem
_HORIZON = 8192  # layers on each side of a cut that decide where it goes, which keeps the whole linear


class Traits(NamedTuple):
    """What pairing looks at. Each is a number that is the same for two layers if they agree in that respect."""

    family: int  # only layers of one family are paired
    whole: int  # equal if there is nothing to report
    kind: int
    arguments: int
    size: int
    name: int
    name_is_telling: bool  # more than a type and a counter


Pair = tuple[int | None, int | None]  # indexes; None where one side has no such layer


def align(old: Sequence[Traits], new: Sequence[Traits]) -> list[Pair]:
    """Every index of both sides once, in order."""
    pairs: list[Pair] = []
    left, right, last = _without_tail(old, new, range(len(old)), range(len(new)), by_name=True)
    waiting = [(left, right, last)]
    most_cells = _MOST_CELLS
    while waiting:
        left, right, after = waiting.pop()
        head = _alike(old, new, left, right, by_name=True)
        pairs += zip(left[:head], right[:head], strict=True)
        left, right = left[head:], right[head:]
        if len(left) * len(right) > most_cells:  # an insertion may have shifted the counters in all later names
            left, right, tail = _without_tail(old, new, left, right, by_name=False)
            after = tail + after
        if len(left) * len(right) <= most_cells or len(left) < 2:
            pairs += _best_pairs(old, new, left, right) + after
        else:
            row, column = _cut(old, new, left, right)
            waiting += [(left[row:], right[column:], after), (left[:row], right[:column], [])]
            most_cells = _PIECE_CELLS
    return pairs


def _alike(old: Sequence[Traits], new: Sequence[Traits], left: range, right: range, by_name: bool) -> int:
    """How many layers at the start of both ranges are the same."""
    for count, (i, j) in enumerate(zip(left, right, strict=False)):
        before, after = old[i], new[j]
        if before.whole != after.whole or (before.name != after.name and by_name):
            return count
    return min(len(left), len(right))


def _without_tail(
    old: Sequence[Traits], new: Sequence[Traits], left: range, right: range, by_name: bool
) -> tuple[range, range, list[Pair]]:
    tail = _alike(old, new, left[::-1], right[::-1], by_name)
    row, column = len(left) - tail, len(right) - tail
    return left[:row], right[:column], list(zip(left[row:], right[column:], strict=True))


def _best_pairs(old: Sequence[Traits], new: Sequence[Traits], left: range, right: range) -> list[Pair]:
    """Fewest rows first; then the most in common; and only then names like conv3, which shift."""
    trait = min(len(left), len(right)) + 1
    row_saved = 5 * trait * trait
    others = new[right.start : right.stop]
    table = [[0] * (len(right) + 1)]
    for family, whole, kind, arguments, size, name, name_is_telling in old[left.start : left.stop]:
        for_name = trait if name_is_telling else 1
        above, best, scores = table[-1], 0, [0]
        for other, diagonal, upper in zip(others, above, above[1:], strict=False):
            if upper > best:
                best = upper
            if other.family == family:
                shared = (other.kind == kind) + (other.arguments == arguments) + (other.size == size)
                score = diagonal + row_saved * (1 + (other.whole == whole)) + trait * shared
                best = max(best, score + for_name if other.name == name else score)
            scores.append(best)
        table.append(scores)
    return list(_walk_back(table, left, right))[::-1]


def _walk_back(table: list[list[int]], left: range, right: range) -> Iterator[Pair]:
    row, column = len(left), len(right)
    while row or column:
        if column and table[row][column - 1] == table[row][column]:
            column -= 1
            yield None, right[column]
        elif table[row - 1][column] == table[row][column]:
            row -= 1
            yield left[row], None
        else:
            row, column = row - 1, column - 1
            yield left[row], right[column]


def _cut(old: Sequence[Traits], new: Sequence[Traits], left: range, right: range) -> tuple[int, int]:
    """The middle of `left`, and the place in `right` that goes best with it, as in Hirschberg's algorithm."""
    row, middle = len(left) // 2, len(right) // 2
    start = max(middle - _HORIZON, 0)
    window = [new[j] for j in right[start : middle + _HORIZON]]
    before = _common_lengths([old[i] for i in left[max(row - _HORIZON, 0) : row]], window)
    after = _common_lengths([old[i] for i in left[row : row + _HORIZON][::-1]], window[::-1])[::-1]
    name = old[left[row]].name

    def merit(column: int) -> tuple[int, bool, int]:
        same_name = column < len(window) and window[column].name == name
        return before[column] + after[column], same_name, -abs(start + column - middle)

    return row, start + max(range(len(window) + 1), key=merit)


def _common_lengths(old: Sequence[Traits], new: Sequence[Traits]) -> list[int]:
    """The rows that pairing `old` with each prefix of `new` can save.

    A layer is two symbols, its family and its whole self, so this is the length of a longest common subsequence. One
    integer holds a whole row of that table as the places where it does not grow.
    """
    places: dict[int, int] = {}
    for index, layer in enumerate(new):
        places[layer.family] = places.get(layer.family, 0) | 1 << 2 * index
        places[layer.whole] = places.get(layer.whole, 0) | 2 << 2 * index
    level = everywhere = (1 << 2 * len(new)) - 1
    for layer in old:
        for symbol in (layer.family, layer.whole):
            matched = level & places.get(symbol, 0)
            level = ((level + matched) | (level - matched)) & everywhere
    grows = f"{level:0{2 * len(new)}b}"[::-1]
    return list(accumulate((bit == "0" for bit in grows), initial=0))[::2]
