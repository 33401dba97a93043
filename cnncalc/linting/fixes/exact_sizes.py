"""Input sizes near the present one at which no layer drops a position."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from itertools import takewhile
from math import ceil

from cnncalc.analysis.resizing import Resizer
from cnncalc.core.shape import Shape
from cnncalc.core.window import Window
from cnncalc.graph import Graph, Node
from cnncalc.linting.fixes.paths import path_to, resizing

_MOST_LEAPS = 12
FirstToDrop = Callable[[Graph], str | None]
_Around = tuple[list[Node], list[tuple[Window, ...]]]


def exact_sizes(resizer: Resizer, first_to_drop: FirstToDrop) -> list[Shape]:
    """One below and one above, each confirmed by a build. A square input stays square."""
    first = first_to_drop(resizer.graph) if any(resizer.axes) else None
    around = first and _around(first, resizer.graph)
    return [sizes for direction in (-1, 1) if around and (sizes := _leap(resizer, first_to_drop, around, direction))]


def _leap(resizer: Resizer, first_to_drop: FirstToDrop, around: _Around, direction: int) -> Shape | None:
    sizes = resizer.own_size
    is_square = len(set(sizes)) == 1
    for _ in range(_MOST_LEAPS):
        before, ahead = around
        moves = [
            ceil(_move([each[axis] for each in ahead if axis < len(each)], direction) * _shrinking(before, axis))
            for axis in range(len(sizes))
        ]
        moves = [max(moves)] * len(sizes) if is_square else moves
        sizes = tuple(size + direction * move for size, move in zip(sizes, moves, strict=True))
        built = resizer.at(sizes) if min(sizes) > 0 and any(moves) else None
        if not built or not built.complete:
            break
        if not (still := first_to_drop(built)):
            return sizes
        around = _around(still, built)
    return None


def _around(culprit: str, graph: Graph) -> _Around:
    """The layers that resize on the way to `culprit`; and its windows, with the later ones that can be foreseen."""
    path = path_to(culprit, graph)
    whole = path_to(graph.nodes[-1].name, graph)
    later = whole[len(path) :] if whole[len(path) - 1 : len(path)] == path[-1:] else []
    ahead = [path[-1], *takewhile(_is_foreseeable, resizing(later))]
    return resizing(path[:-1]), [node.sliding_windows for node in ahead]


def _shrinking(nodes: list[Node], axis: int) -> Fraction | int:
    """How many positions before these layers make one after them."""
    factor: Fraction | int = 1
    for node in nodes:
        old, new = (shape[axis + 1 :] for shape in (node.input_shapes[0], node.shape))
        if windows := node.sliding_windows[axis:]:
            factor *= windows[0].stride
        elif old and new and "amount" not in node.layer.arguments:
            factor *= round(old[0] / new[0]) if old[0] > new[0] else Fraction(1, round(new[0] / old[0]))
    return factor


def _is_foreseeable(node: Node) -> bool:
    """Unpadded and without gaps, it drops positions at every size that its stride does not divide."""
    windows = node.sliding_windows
    if not windows or node.layer.given().get("padding") == "same" or "dropped-input" in node.origin.ignore:
        return False
    return not any(each.before or each.after or each.ceil_mode or each.span < each.stride for each in windows)


def _move(windows: list[Window], direction: int) -> int:
    """By how many positions the first window's input has to change for none of them to drop any."""
    move, jump, change = 0, 1, 0
    for old in windows:
        window = Window(old.size + change, *old[1:])
        step = (dropped := window.dropped) and (dropped if direction < 0 else -window.travel % window.stride)
        change = Window(window.size + direction * step, *old[1:]).outputs - old.outputs
        move, jump = move + jump * step, jump * window.stride
    return move
