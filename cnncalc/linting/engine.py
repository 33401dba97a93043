"""Builds a model and collects everything there is to say about it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import Diagnostic, Position
from cnncalc.core.overrides import Overrides
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.graph import Graph, Origin, Source
from cnncalc.linting.rules import (
    assertions,  # noqa: F401 (they fill RULES)
    geometry,  # noqa: F401 (they fill RULES)
    structure,  # noqa: F401 (they fill RULES)
    waste,  # noqa: F401 (they fill RULES)
)
from cnncalc.linting.rules.registry import RULES, Network
from cnncalc.linting.settings import Settings, SettingsFinder

# In an included bundled spec, these still follow from the includer's own input and `set`.
_UP_TO_THE_INCLUDER = ("dropped-input", "single-class-softmax")
_ADVISED = (
    *("kernel-too-large", "shape-mismatch", "wrong-input-size", "not-divisible", "empty-output"),
    *("dropped-input", "stride-skips-input", "padding-only-window", "checkerboard"),
)
_MOST_ADVISED = 50


class Checked(NamedTuple):
    analysis: Analysis
    diagnostics: list[Diagnostic]

    @property
    def has_errors(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)


def check(source: Source, overrides: Overrides, settings: Settings | None = None) -> Checked:
    """Without `settings`, those of the model's project apply."""
    chosen = settings or SettingsFinder().of(source.path)
    graph = source.build(overrides)
    network = Network(graph._replace(spec=graph.spec._replace(budgets=(*graph.spec.budgets, *chosen.budgets))))
    found = [*_from_reading(graph, chosen), *_from_rules(network, RULES, chosen)]
    if not found:
        return Checked(network.analysis, [])
    diagnostics = _merged(map(_outside_bundled, found))
    diagnostics.sort(key=lambda each: (each.path != graph.path, each.path, each.line or 0, each.column or 0))
    if any(each.rule in _ADVISED for each in diagnostics):
        diagnostics = _advised(diagnostics, source, overrides, graph, chosen)
    return Checked(network.analysis, diagnostics)


def _advised(
    diagnostics: list[Diagnostic], source: Source, overrides: Overrides, graph: Graph, settings: Settings
) -> list[Diagnostic]:
    from cnncalc.linting.fixes.advisor import Advisor
    from cnncalc.linting.fixes.rebuilds import Trials

    def findings(built: Graph, rule: str) -> Iterator[Diagnostic]:
        return map(_outside_bundled, _from_rules(Network(built), [rule], settings))

    advisor = Advisor(Trials(source, overrides, graph, findings))
    # A fix for a warning can be confirmed only in a model that builds.
    fixable = [each for each in diagnostics if (each.rule in RULES if graph.complete else each.severity == "error")]
    improved = {
        each: advisor.improved(each) for each in [each for each in fixable if each.rule in _ADVISED][:_MOST_ADVISED]
    }
    return [improved.get(each, each) for each in diagnostics]


def _from_reading(graph: Graph, settings: Settings) -> Iterator[Diagnostic]:
    ignored = settings.ignore.union(name for name, _ in graph.spec.ignore_entries)
    for each in graph.diagnostics:
        if each.severity != "error":
            if settings.enables(each.rule) and each.rule not in graph.spec.ignore:
                yield each
        elif each.rule in ignored:
            yield each._replace(notes=(*each.notes, "this error stops the build, so it can't be ignored"))
        else:
            yield each
    for name, position in graph.spec.ignore_entries:
        if name not in RULES:
            from cnncalc.linting.manual import unknown_rule

            if fault := unknown_rule(name):
                yield Origin(position).diagnostic(graph.path, fault.rule, fault.message, fault.help)


def _from_rules(network: Network, names: Iterable[str], settings: Settings) -> Iterator[Diagnostic]:
    graph = network.graph
    for name in names:
        severity, rule = RULES[name]
        if name in graph.spec.ignore or not settings.enables(name):
            continue
        for origin, layer, message, help, notes, partner in rule(network):
            involved = (origin, partner.origin) if partner else (origin,)
            if any(name in each.ignore for each in involved):
                continue
            if name in _UP_TO_THE_INCLUDER or not all(_is_borrowed(each.position, each.calls) for each in involved):
                yield origin.diagnostic(graph.path, name, message, help, layer, severity)._replace(notes=notes)


def _is_borrowed(position: Position | None, calls: tuple[Position, ...]) -> bool:
    """Is this a place in a bundled spec that another file includes?"""
    if position is None or not calls or position.file is calls[-1].file:
        return False
    return position.file.path in bundled_specs().values()


def _outside_bundled(diagnostic: Diagnostic) -> Diagnostic:
    """Moves it to the `include`, since nobody can edit or annotate a line of a bundled spec."""
    while _is_borrowed(diagnostic.position, calls := diagnostic.calls):
        diagnostic = diagnostic._replace(path=calls[0].file.path, position=calls[0], calls=calls[1:])
    return diagnostic


def _merged(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """One for each rule and place in a spec: the first, with a count."""
    merged: dict[object, Diagnostic] = {}
    for each in diagnostics:
        key = (each.rule, each.position) if each.position and each.layer else each
        first = merged.get(key)
        merged[key] = first._replace(occurrences=first.occurrences + each.occurrences) if first else each
    return list(merged.values())
