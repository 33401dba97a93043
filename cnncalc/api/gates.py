"""What `--within` and `--fail-over` are judged on: the amounts of figures, and the doubts about them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import copy

from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.memory_settings import OPTIMIZERS, MemorySettings, settings_from
from cnncalc.core.overrides import Overrides
from cnncalc.graph import Graph, Source
from cnncalc.linting import doubts
from cnncalc.linting.settings import NO_SETTINGS, Settings, SettingsFinder

__all__ = ["OPTIMIZERS", "Gate"]


class Gate:
    """The caller's choices apply over those of each model's project."""

    _declared: Settings | None = None

    def __init__(self, ignore: Iterable[str] = (), optimizer: str | None = None, amp: bool | None = None) -> None:
        self._chosen = NO_SETTINGS
        if ignore or optimizer is not None or amp is not None:
            from cnncalc.linting.choices import read_settings

            self._chosen = read_settings({"ignore": ignore, "optimizer": optimizer, "amp": amp}, "--")
        self._settings = SettingsFinder(self._chosen)

    def declared(self, settings: Settings | None) -> Gate:
        """For a declared model, whose settings stand in for its folder's."""
        gate = copy(self)
        gate._declared = settings
        return gate

    def settings(self, path: str) -> Settings:
        return self._settings.of(path, self._declared)

    def doubts(self, graph: Graph, further: Sequence[Diagnostic] = ()) -> list[Diagnostic]:
        """`further` are a memory target's own findings."""
        found = graph._replace(diagnostics=[*graph.diagnostics, *further]) if further else graph
        return doubts(found, self.settings(graph.path))

    def memory_settings(self, graph: Graph) -> MemorySettings:
        """Between the caller's and the project's come those beside the model's own budget."""
        beside = [budget.memory for budget in graph.spec.budgets]
        return settings_from(self.settings(graph.path).memory, *beside, self._chosen.memory)

    def amounts(
        self, source: Source, overrides: Overrides, graph: Graph, figures: Iterable[str], limits: Mapping[str, int] = {}
    ) -> tuple[dict[str, int], Graph]:
        """The totals and any other of `figures`, and the graph with the doubts about those among its diagnostics.

        Raises `ModelError` if a figure's target can't run the model.
        """
        from cnncalc.analysis.memory.targets import TARGET_FIGURES, Amounts  # `lint` loads this module, and needs none

        analysis = Analysis(graph)
        amounts = Amounts(source, overrides, analysis)
        beyond = {
            figure: amounts.of(figure, self.memory_settings(graph)) for figure in figures if figure in TARGET_FIGURES
        }
        findings = amounts.findings
        for figure in beyond.keys() & limits.keys():
            findings += amounts.doubts_within(figure, self.memory_settings(graph), limits[figure])
        if found := self.doubts(graph._replace(diagnostics=findings)):
            graph = graph._replace(diagnostics=[*graph.diagnostics, *found])
        return analysis.totals._asdict() | beyond, graph
