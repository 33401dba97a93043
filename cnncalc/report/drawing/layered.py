"""Places a graph from left to right and routes its edges. The only module that knows the layout library."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from cnncalc.report.drawing.marks import Point, Size

COLUMN_GAP, BOX_GAP = 30, 12
_OPTIONS = {
    "effort": "fast",
    "spacing": {"layer_gap": COLUMN_GAP, "node_gap": BOX_GAP, "dummy_gap": 12, "stub": 12, "port_gap": 10},
    "routing": {"merge_edges": "both", "port_sides": "facing_only"},
}


class Placement(NamedTuple):
    """Its top left is at the origin. `routes` follow the order of the edges, and run from border to border."""

    centres: list[Point]
    routes: list[list[Point]]
    width: float
    height: float


@lru_cache(maxsize=64)  # a long network repeats itself
def layered(sizes: tuple[Size, ...], edges: tuple[tuple[int, int], ...]) -> Placement:
    import graphlay

    graph = graphlay.Graph()
    for width, height in sizes:
        graph.node(width=width, height=height)
    for source, target in edges:
        graph.edge(source, target)
    laid = graphlay.layout(graph, options=_OPTIONS)
    corner = laid.bounds["min"]

    def point(place: dict[str, float]) -> Point:
        return place["x"] - corner["x"], place["y"] - corner["y"]

    routes = [list(map(point, edge["points"])) for edge in laid.edges]
    return Placement([point(node["center"]) for node in laid.nodes], routes, *point(laid.bounds["max"]))
