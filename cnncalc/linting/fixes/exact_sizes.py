"""Input sizes near the present one at which no layer drops a position."""

from __future__ import annotations

from fractions import Fraction
from itertools import takewhile
from math import ceil, prod

from cnncalc.core.shape import Shape
from cnncalc.core.window import Window
from cnncalc.graph import Graph, Node
from cnncalc.layers.resize import Border
from cnncalc.layers.sliding import Sliding
from cnncalc.linting.fixes.paths import path_to, resizing, windows_of
from cnncalc.linting.fixes.rebuilds import Trials

_MOST_LEAPS = 12


def exact_sizes(trials: Trials) -> list[Shape]:
    """One below and one above, each confirmed by a build. A square input stays square."""
    first = _first_to_drop(trials, trials.graph) if trials.own_sizes else None
    return [sizes for direction in (-1, 1) if first and (sizes := _leap(trials, first, direction))]


def _leap(trials: Trials, culprit: str, direction: int) -> Shape | None:
    sizes, graph = trials.own_sizes, trials.graph
    is_square = len(set(sizes)) == 1
    for _ in range(_MOST_LEAPS):
        before, ahead = _around(culprit, graph)
        moves = [
            ceil(
                _move([each[axis] for each in ahead if axis < len(each)], direction)
                * prod(_shrinking(node, axis) for node in before)
            )
            for axis in range(len(sizes))
        ]
        moves = [max(moves)] * len(sizes) if is_square else moves
        sizes = tuple(size + direction * move for size, move in zip(sizes, moves, strict=True))
        built = trials.resized(sizes) if min(sizes) > 0 and any(moves) else None
        if not built or not built.complete:
            break
        if not (still := _first_to_drop(trials, built)):
            return sizes
        graph, culprit = built, still
    return None


def _first_to_drop(trials: Trials, graph: Graph) -> str | None:
    return next((finding.layer for finding in trials.findings(graph, "dropped-input")), None)


def _around(culprit: str, graph: Graph) -> tuple[list[Node], list[tuple[Window, ...]]]:
    """The layers that resize on the way to `culprit`; and its windows, with the later ones that can be foreseen."""
    nodes = {node.name: node for node in graph.nodes}
    path = path_to(culprit, nodes)
    whole = path_to(graph.nodes[-1].name, nodes)
    later = whole[len(path) :] if whole[len(path) - 1 : len(path)] == path[-1:] else []
    ahead = [path[-1], *takewhile(_is_foreseeable, resizing(later))]
    return resizing(path[:-1]), [windows_of(node) for node in ahead]


def _shrinking(node: Node, axis: int) -> Fraction:
    """How many positions of its input make one of its output."""
    if windows := windows_of(node)[axis:]:
        return Fraction(windows[0].stride)
    old, new = (shape[axis + 1 :] for shape in (node.input_shapes[0], node.shape))
    if not (old and new) or isinstance(node.layer, Border):
        return Fraction(1)
    return Fraction(round(old[0] / new[0])) if old[0] > new[0] else Fraction(1, round(new[0] / old[0]))


def _is_foreseeable(node: Node) -> bool:
    """Unpadded and without gaps, it drops positions at every size that its stride does not divide."""
    if not isinstance(node.layer, Sliding) or node.layer.padding == "same" or "dropped-input" in node.origin.ignore:
        return False
    return not any(each.before or each.after or each.ceil_mode or each.span < each.stride for each in windows_of(node))


def _move(windows: list[Window], direction: int) -> int:
    """By how many positions the first window's input has to change for none of them to drop any."""
    move, jump, change = 0, 1, 0
    for old in windows:
        window = old._replace(size=old.size + change)
        step = window.dropped and (window.dropped if direction < 0 else -window.travel % window.stride)
        change = window._replace(size=window.size + direction * step).outputs - old.outputs
        move, jump = move + jump * step, jump * window.stride
    return move
