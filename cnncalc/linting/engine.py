"""Collects everything there is to say about one build of a model."""

from collections.abc import Iterable, Iterator

from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import Diagnostic, Position
from cnncalc.core.overrides import Overrides
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.graph import Graph, Origin, Source
from cnncalc.linting.rules import CHECKED, Rule, rule_named, unknown_rule
from cnncalc.linting.rules.network import Network
from cnncalc.linting.settings import Settings, SettingsFinder

_MOST_ADVISED = 50


def is_shown(diagnostic: Diagnostic) -> bool:
    """Beside a command's answer. Notes of taste are left to `lint` and JSON."""
    return diagnostic.severity != "note" or rule_named(diagnostic.rule).always_shown


def doubts(graph: Graph, settings: Settings | None = None) -> list[Diagnostic]:
    """The findings that put the figures in doubt, unless their rule is ignored. No limit counts as met while any stand.

    Without `settings`, those of the model's project apply. To leave a rule out of `select` is not to ignore it.
    """
    found = [each for each in graph.diagnostics if each.severity != "error" and rule_named(each.rule).casts_doubt]
    ignored = graph.spec.ignore | (settings or SettingsFinder().of(graph.path)).ignore if found else ()
    return [each for each in found if each.rule not in ignored]


def check(built: Analysis, source: Source, overrides: Overrides, settings: Settings | None = None) -> list[Diagnostic]:
    """`built` is the source's build for these overrides. Without `settings`, those of the model's project apply."""
    graph, settings = built.graph, settings or SettingsFinder().of(source.path)
    if settings.budgets:
        graph = graph._replace(spec=graph.spec._replace(budgets=(*graph.spec.budgets, *settings.budgets)))
    graph = _expecting(graph, overrides)
    if overrides.expect:  # to ask for one is to select its rule
        rule = {"unmet-expectation"}
        settings = settings._replace(select=settings.select and settings.select | rule, ignore=settings.ignore - rule)
    ignored = graph.spec.ignore | settings.ignore
    analysis = built if graph is built.graph else Analysis(graph)
    network = Network(analysis, doubts(graph, settings), (source, overrides), settings.memory, ignored)
    found = [*_from_reading(graph, settings), *_from_rules(network, CHECKED.values(), settings)]
    diagnostics = _merged(map(_outside_bundled, found))
    diagnostics.sort(key=lambda each: (each.path != graph.path, each.path, each.line or 0, each.column or 0))
    if fixable := [each for each in diagnostics if _is_fixable(each, graph)]:
        from cnncalc.linting.fixes.advisor import Advisor

        def findings(other: Graph, name: str) -> Iterator[Diagnostic]:
            rebuilt = network if other is graph else Network(Analysis(_expecting(other, overrides)))
            return map(_outside_bundled, _from_rules(rebuilt, [CHECKED[name]], settings))

        advisor = Advisor(source, overrides, graph, findings)
        improved = {each: advisor.improved(each) for each in fixable[:_MOST_ADVISED]}
        diagnostics = [improved.get(each, each) for each in diagnostics]
    return diagnostics


def _expecting(graph: Graph, overrides: Overrides) -> Graph:
    """The caller's expectations replace the file's own for the same figure of the whole model."""
    if not overrides.expect:
        return graph
    from cnncalc.linting.expecting import expectations

    given = {each.figure: each for each in expectations(overrides.expect, graph)}
    own = [each for each in graph.spec.expectations if each.nodes is not None or each.figure not in given]
    return graph._replace(spec=graph.spec._replace(expectations=[*own, *given.values()]))


def _is_fixable(diagnostic: Diagnostic, graph: Graph) -> bool:
    """A fix for what a check finds can be confirmed only in a model that builds."""
    rule = rule_named(diagnostic.rule)
    return bool(rule.fixer) and (graph.complete if rule.check else diagnostic.severity == "error")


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
        if fault := unknown_rule(name):
            yield Origin(position).diagnostic(graph.path, fault.rule, fault.message, fault.help)


def _from_rules(network: Network, rules: Iterable[Rule], settings: Settings) -> Iterator[Diagnostic]:
    graph = network.graph
    for rule in rules:
        name = rule.name
        if not rule.check or name in graph.spec.ignore or not settings.enables(name):
            continue
        for found in rule.check(network):
            involved = (found.origin, found.partner.origin) if found.partner else (found.origin,)
            if any(name in each.ignore for each in involved):
                continue
            if rule.follows_the_includer or not all(_is_borrowed(each.position, each.calls) for each in involved):
                severity = "note" if found.is_taste else rule.severity
                diagnostic = found.origin.diagnostic(graph.path, name, found.message, found.help, found.layer, severity)
                yield diagnostic._replace(notes=found.notes)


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
    """One for each rule and place in the text, and one note for each rule and file: the first, with a count."""
    groups: dict[object, list[Diagnostic]] = {}
    for each in diagnostics:
        place = each.path if each.severity == "note" else each.position
        groups.setdefault((each.rule, each.severity, place) if place and each.layer else each, []).append(each)
    return [_as_one(*group) if group[1:] else group[0] for group in groups.values()]


def _as_one(first: Diagnostic, *others: Diagnostic) -> Diagnostic:
    from cnncalc.core.wording import abridged

    elsewhere = [each for each in others if each.position is None or each.position != first.position]
    names = [f"{each.layer}" + f" (line {each.line})" * bool(each.line) for each in elsewhere]
    notes = (*first.notes, f"also in {abridged(names)}") if names else first.notes
    return first._replace(occurrences=sum(each.occurrences for each in (first, *others)), notes=notes)
