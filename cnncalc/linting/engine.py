"""Builds a model and collects everything there is to say about it."""

from __future__ import annotations

from typing import NamedTuple

from cnncalc.analysis import Analysis
from cnncalc.diagnostics import Diagnostic
from cnncalc.graph import Source
from cnncalc.overrides import Overrides


class Checked(NamedTuple):
    analysis: Analysis
    diagnostics: list[Diagnostic]

    @property
    def has_errors(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)


def check(source: Source, overrides: Overrides) -> Checked:
    graph = source.build(overrides)
    return Checked(Analysis(graph), list(graph.diagnostics))
