"""Places a graph from left to right and routes its edges. The only module that knows the layout library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from cnncalc.core.diagnostics import UsageError
from cnncalc.drawing.marks import Point, Size

COLUMN_GAP, BOX_GAP = 30, 12
_SPACING = {"layer_gap": COLUMN_GAP, "node_gap": BOX_GAP, "dummy_gap": 12, "stub": 12}
_ROUTING = {"port_sides": "facing_only", "centre_ports": "all"}
# The arrows on one side of a box share a trunk, or each has a line of its own.
_MERGED = {"spacing": _SPACING | {"port_gap": 0, "port_stroke_clear": 0}, "routing": _ROUTING | {"merge_edges": "both"}}
_SEPARATE = {"spacing": _SPACING | {"port_gap": 8, "port_stroke_clear": 6}, "routing": _ROUTING}
_MOST_MERGED = 250  # past this many edges, trunks nearly always mislead, so they are not worth the time to try
_TOUCHING = 2

Edge = tuple[int, int]


class Placement(NamedTuple):
    """Its top left is at the origin. `routes` follow the order of the edges, and run from border to border."""

    centres: list[Point]
    routes: list[list[Point]]
    width: float
    height: float


@lru_cache(maxsize=64)  # a long network repeats itself
def layered(sizes: tuple[Size, ...], edges: tuple[Edge, ...]) -> Placement:
    """With trunks, unless they would suggest a connection that is not there."""
    if len(edges) <= _MOST_MERGED and not _misleads(edges, (merged := _placed(sizes, edges, _MERGED)).routes):
        return merged
    return _placed(sizes, edges, _SEPARATE)


def _misleads(edges: Sequence[Edge], routes: Sequence[Sequence[Point]]) -> bool:
    """Whether two edges that have neither end in common run along one line."""
    for along, across in ((0, 1), (1, 0)):
        stretches = sorted(
            (start[across], min(start[along], end[along]), max(start[along], end[along]), edge)
            for edge, route in zip(edges, routes, strict=True)
            for start, end in pairwise(route)
            if abs(start[across] - end[across]) < _TOUCHING
        )
        for index, (line, low, high, edge) in enumerate(stretches):
            for other_line, other_low, other_high, other in stretches[index + 1 :]:
                if other_line - line >= _TOUCHING:
                    break
                if edge[0] != other[0] and edge[1] != other[1] and min(high, other_high) > max(low, other_low):
                    return True
    return False


def _placed(sizes: Sequence[Size], edges: Sequence[Edge], options: Mapping[str, object]) -> Placement:
    try:
        import graphlay
    except ImportError:
        raise UsageError(
            "drawing a branching network needs the `graphlay` package, which has no wheel for some platforms; "
            "build it with `pip install graphlay`, which needs Rust, or write .dot or .mmd, which need no layout"
        ) from None

    graph = graphlay.Graph()
    for width, height in sizes:
        graph.node(width=width, height=height)
    for source, target in edges:
        graph.edge(source, target)
    laid = graphlay.layout(graph, options={"effort": "fast", **options})
    corner = laid.bounds["min"]

    def point(place: dict[str, float]) -> Point:
        return place["x"] - corner["x"], place["y"] - corner["y"]

    routes = [list(map(point, edge["points"])) for edge in laid.edges]
    return Placement([point(node["center"]) for node in laid.nodes], routes, *point(laid.bounds["max"]))
