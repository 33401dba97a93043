"""The layer graph, the one builder that every reader makes it with, and the passes that change it."""

from cnncalc.graph.builder import Builder
from cnncalc.graph.graph import Expectation, Graph, Source, SpecDetails, default_name, files_read
from cnncalc.graph.node import NO_ORIGIN, Array, Node, Origin, Value

__all__ = [
    "NO_ORIGIN",
    "Array",
    "Builder",
    "Expectation",
    "Graph",
    "Node",
    "Origin",
    "Source",
    "SpecDetails",
    "Value",
    "default_name",
    "files_read",
]
