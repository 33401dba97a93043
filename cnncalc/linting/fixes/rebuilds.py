"""Further builds of a model, within a fixed allowance of work."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from time import process_time

import yaml

from cnncalc.core.diagnostics import CnncalcError, Diagnostic, Fault
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Shape
from cnncalc.formats.spec.source import SpecSource
from cnncalc.graph import Graph, Source
from cnncalc.linting.fixes.editing import Fix, edited

# Work is counted in a spec's layers, so that one file always gets the same advice.
MOST_WORK = 60_000
_WORK_OF_A_BUILD = 30
_WORK_OF_AN_IMPORTED_LAYER = 6
_BYTES_COPIED_FOR_ONE_WORK = 60
# Only for builds whose cost their size does not show, such as a slow `forward`.
_MOST_SECONDS = 4

# What a rule finds in a graph.
Findings = Callable[[Graph, str], Iterable[Diagnostic]]


class Trials:
    """A build that is refused, or that the allowance does not cover, gives None."""

    def __init__(self, source: Source, overrides: Overrides, graph: Graph, findings: Findings) -> None:
        self.source, self.graph, self.findings, self._overrides = source, graph, findings, overrides
        self._left = {"sizes": MOST_WORK // 2, "edits": MOST_WORK // 2}  # so that neither search starves the other
        self._deadline = process_time() + _MOST_SECONDS
        self._cost = self._cost_of(graph)
        sizes = {shape[1:] for shape in graph.inputs.values() if shape[1:]}
        self.own_sizes: Shape = sizes.pop() if len(sizes) == 1 else ()  # none unless the inputs agree on them

    def resized(self, sizes: Shape) -> Graph | None:
        """With these spatial sizes for every input that has any."""
        inputs = {name: (shape[0], *sizes) if shape[1:] else shape for name, shape in self.graph.inputs.items()}
        overrides = self._overrides._replace(inputs=dict(inputs.items()))
        graph = self._build("sizes", lambda: self.source.build(overrides))
        return graph if graph and graph.inputs == inputs else None

    def edited(self, fix: Fix) -> Graph | None:
        assert isinstance(self.source, SpecSource)
        document = self.source.document
        copying = len(document.file.data) // _BYTES_COPIED_FOR_ONE_WORK
        return self._build("edits", lambda: SpecSource(edited(document, fix)).build(self._overrides), copying)

    def _build(self, search: str, build: Callable[[], Graph], extra: int = 0) -> Graph | None:
        if self._cost + extra > self._left[search] or process_time() > self._deadline:
            return None
        self._left[search] -= self._cost + extra
        try:
            graph = build()
        except (CnncalcError, Fault, yaml.YAMLError):  # the last two for a name that can't be typed without quotes
            return None
        self._cost = max(self._cost, self._cost_of(graph))
        return graph

    def _cost_of(self, graph: Graph) -> int:
        weight = 1 if isinstance(self.source, SpecSource) else _WORK_OF_AN_IMPORTED_LAYER
        return _WORK_OF_A_BUILD + weight * (len(graph.nodes) + len(graph.unbuilt))
