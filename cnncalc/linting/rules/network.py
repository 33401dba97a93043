"""What a check is given."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from cnncalc.analysis import Analysis
from cnncalc.analysis.coverage import Unread, unread_positions
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Shape, format_shape
from cnncalc.graph import Node, Source
from cnncalc.layers.base import Layer

if TYPE_CHECKING:
    from cnncalc.core.memory_settings import MemoryChoices


class Network:
    """One build, with what several rules work out from it."""

    def __init__(
        self,
        analysis: Analysis,
        doubts: Sequence[Diagnostic] = (),
        model: tuple[Source, Overrides] | None = None,  # that it is a build of; only budgets need it
        memory: MemoryChoices = (),
        ignored: Container[str] = (),  # rules whose doubts are accepted
    ) -> None:
        self.graph = graph = analysis.graph
        self.analysis, self.doubts, self.model, self.memory, self.ignored = analysis, doubts, model, memory, ignored
        # The outputs, and whatever a layer that could not be built reads. All of these count as fully used.
        self._kept = {*graph.output_names, *(source for sources in graph.unbuilt.values() for source in sources)}

    @cached_property
    def unread(self) -> list[Unread]:
        return unread_positions(self.graph, self._kept)

    @cached_property
    def before_enlarging(self) -> set[str]:
        """The values that an upsampling layer reads, however indirectly."""
        found: set[str] = set()
        for node in reversed(self.graph.nodes):
            if node.name in found or node.layer.enlarges:
                found.update(node.sources)
        return found

    def feeder(self, node: Node, through: Callable[[Layer], bool] = lambda _: False) -> Node | None:
        """The layer whose output goes to `node` and nowhere else, looking past those that `through` holds for."""
        while (source := node.sources[0]) not in self._kept and len(self.graph.users(source)) == 1:
            if not (before := self.graph.node(source)) or not through(before.layer):
                return before
            node = before
        return None

    def shown(self, shape: Shape) -> str:
        return format_shape(shape, self.graph.layout)


def is_learned_and_linear(node: Node) -> bool:
    return node.layer.is_linear and node.layer.role("weight") == "param"
