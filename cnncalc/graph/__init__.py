"""The layer graph, and the one builder that every reader makes it with."""

from cnncalc.graph.builder import Builder
from cnncalc.graph.model import NO_ORIGIN, Budget, Expectation, Graph, Node, Origin, Source, default_name

__all__ = ["NO_ORIGIN", "Budget", "Builder", "Expectation", "Graph", "Node", "Origin", "Source", "default_name"]
