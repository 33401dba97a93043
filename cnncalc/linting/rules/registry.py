"""What a rule is: a function from a network to findings, whose docstring is its manual."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from cnncalc.analysis import Analysis
from cnncalc.analysis.coverage import Unread, unread_positions
from cnncalc.core.diagnostics import Severity
from cnncalc.core.shape import Shape, format_shape
from cnncalc.graph import Graph, Node, Origin
from cnncalc.layers import Layer


class Finding(NamedTuple):
    origin: Origin
    layer: str | None
    message: str
    help: str
    notes: tuple[str, ...] = ()
    partner: Node | None = None  # the other layer involved; an `ignore` on either silences the finding


class Network:
    """One build, with the look-ups that rules share."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.analysis = graph, Analysis(graph)

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {node.name: node for node in self.graph.nodes}

    @cached_property
    def kept(self) -> dict[str, Shape]:
        """The outputs, and whatever a layer that could not be built reads. All of these count as fully used."""
        awaited = {source: () for sources in self.graph.unbuilt.values() for source in sources}
        return {**awaited, **self.graph.outputs}

    @cached_property
    def unread(self) -> list[Unread]:
        return unread_positions(
            self.graph._replace(output_names=[name for name in self.kept if name in self.graph.values])
        )

    @cached_property
    def _branching(self) -> set[str]:
        seen = set(self.kept)
        again: set[str] = set()
        for node in self.graph.nodes:
            for source in node.sources:
                (again if source in seen else seen).add(source)
        return again

    def feeder(self, node: Node, through: tuple[type[Layer], ...] = ()) -> Node | None:
        """The layer whose output goes to `node` and nowhere else, looking past layers of the types `through`."""
        while (source := node.sources[0]) in self.nodes and source not in self._branching:
            node = self.nodes[source]
            if not isinstance(node.layer, through):
                return node
        return None

    def shown(self, shape: Shape) -> str:
        return format_shape(shape, self.graph.layout)


Check = Callable[[Network], Iterator[Finding]]
RULES: dict[str, tuple[Severity, Check]] = {}


def rule(severity: Severity) -> Callable[[Check], Check]:
    """Registers a function under its own name, with dashes."""

    def register(check: Check) -> Check:
        RULES[check.__name__.replace("_", "-")] = severity, check
        return check

    return register
