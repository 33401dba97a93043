"""All that `lint` has to say of one model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.graph import Graph, Source
from cnncalc.linting.engine import check
from cnncalc.linting.settings import Settings


class Linted(NamedTuple):
    path: str
    diagnostics: list[Diagnostic]
    strict: bool = False
    refusal: str | None = None  # why it could not be checked, or not fully

    def fails_on(self, diagnostic: Diagnostic) -> bool:
        return diagnostic.severity == "error" or (self.strict and diagnostic.severity == "warning")


def lint_source(source: Source, overrides: Overrides, settings: Settings) -> Linted:
    graph = source.build(overrides)
    linted = Linted(source.path, check(Analysis(graph), source, overrides, settings), bool(settings.strict))
    try:
        if settings.verify and graph.complete:
            linted.diagnostics.extend(_verified(graph, source, overrides))
    except UsageError as error:
        return linted._replace(refusal=f"{source.path}: {error}")
    return linted


def _verified(graph: Graph, source: Source, overrides: Overrides) -> Iterator[Diagnostic]:
    """The first layer on which a forward pass disagrees, since those after it may only inherit the difference."""
    from cnncalc.analysis.resizing import Resizer
    from cnncalc.verification import verify_graph

    result = verify_graph(graph, resizer=Resizer(source, overrides, graph))
    for node, layer in zip(graph.nodes, result.layers, strict=True):
        if not layer.ok:
            differences = [f"{each.figure} is {each.measured}, not {each.calculated}" for each in layer.mismatches]
            message = f"a forward pass disagrees on {node.name}: {'; '.join(differences) or result.failure}"
            help = "this is a fault in cnncalc: report it with the model; `cnncalc verify` shows every layer"
            yield node.origin.diagnostic(graph.path, "failed-verification", message, help, node.name)
            return
