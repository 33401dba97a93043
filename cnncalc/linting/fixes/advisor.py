"""Gives diagnostics their root cause, and the changes that a build has shown to work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.core.wording import listed
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.formats.spec.source import SpecSource
from cnncalc.graph import Graph, Node
from cnncalc.linting.fixes.candidates import CANDIDATES
from cnncalc.linting.fixes.causes import root_causes
from cnncalc.linting.fixes.editing import Change, Draft, Fix
from cnncalc.linting.fixes.exact_sizes import exact_sizes
from cnncalc.linting.fixes.input_sizes import SizeSearch
from cnncalc.linting.fixes.joins import join_candidates
from cnncalc.linting.fixes.paths import sides
from cnncalc.linting.fixes.rebuilds import Trials

_MOST_CANDIDATES, _EDITS_SHOWN = 16, 2
# The last is one short of a multiple of every usual stride: where sizes that work come in runs, it falls between two.
_LARGER_BY = (1, 3 * 256 - 1)
_TOO_SMALL = ("kernel-too-large", "empty-output")


class _Outcome(NamedTuple):
    """Of a build that got past a fault. Lower is better."""

    stops: bool  # at a fault that this one had hidden
    unmet: int  # of the file's `expect`, which shows what its author meant
    stops_at: str

    @property
    def caveat(self) -> str:
        return f" (then {self.stops_at} needs a change too)" if self.stops else ""


class Advisor:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._graph = trials, trials.graph
        self._nodes = {node.name: node for node in self._graph.nodes}
        self._failed = {node.name: node for node in self._graph.failed}

    def improved(self, diagnostic: Diagnostic) -> Diagnostic:
        """Where nothing is confirmed, the help stays as it was."""
        name, rule = diagnostic.layer or "", diagnostic.rule
        if diagnostic.severity != "error":
            return self._for_warning(diagnostic, self._nodes[name])
        node = self._failed.get(name)
        if node is None and diagnostic.position:
            return diagnostic
        sizes, edits = self._sizes_that_work(rule, node), self._edits_that_work(diagnostic, node) if node else []
        if sizes and not edits and self._draft and rule != "kernel-too-large":
            edits = [diagnostic.help]
        causes = root_causes(rule, node, self._nodes, self._graph.layout) if node else ()
        return diagnostic._replace(
            message=self._as_listed(diagnostic.message, node) if node else diagnostic.message,
            help="; or ".join(sizes + edits) or diagnostic.help,
            notes=(*causes, *diagnostic.notes),
        )

    def _as_listed(self, message: str, node: Node) -> str:
        """Calls an input `enc4`, as the item's `from` does, and not `enc4.conv2.relu`."""
        for name, source in zip(self._draft.listed_sources(node) if self._draft else (), node.sources, strict=False):
            if source.startswith(f"{name}."):
                message = message.replace(f"({source})", f"({name})")
        return message

    def _sizes_that_work(self, rule: str, node: Node | None) -> list[str]:
        outcomes = {sizes: found for sizes, graph in self._working.items() if (found := self._outcome(graph, node))}
        if not outcomes:
            return []
        best = min(outcomes.values())
        sizes = [size for size, outcome in outcomes.items() if outcome.stops == best.stops]
        if rule in _TOO_SMALL and len(sizes) == 1:
            least = format_sizes(sizes[0])
            if self._works_from(sizes[0], node, best):
                return [f"use an input of at least {least}{best.caveat}"]
            return [f"use an input of {least}{best.caveat or ' (the smallest that works)'}"]
        nearest = "the nearest input sizes that work are" if len(sizes) > 1 else "use an input of"
        return [f"{nearest} {_sizes(sizes, 'and')}{best.caveat}"]

    def _works_from(self, least: Shape, node: Node | None, best: _Outcome) -> bool:
        """Do larger inputs get as far? A dense layer or a merge may take only a few sizes."""
        graphs = (self._trials.resized(tuple(size + more for size in least)) for more in _LARGER_BY)
        return all((found := self._outcome(graph, node)) and found.stops_at == best.stops_at for graph in graphs)

    def _edits_that_work(self, diagnostic: Diagnostic, node: Node) -> list[str]:
        confirmed: dict[object, tuple[_Outcome, Fix]] = {}  # the first for each kind of change to each item
        for fix in self._candidates(diagnostic.rule, node):
            kind = (*[change.item for change in fix], *fix[0].values, "None" in fix[0].values.values())
            if kind not in confirmed or confirmed[kind][0][:2] != (False, 0):
                outcome = self._outcome(self._trials.edited(fix), node)
                if outcome and (kind not in confirmed or outcome[:2] < confirmed[kind][0][:2]):
                    confirmed[kind] = outcome, fix
            if sum(outcome[:2] == (False, 0) for outcome, _ in confirmed.values()) == _EDITS_SHOWN:
                break
        best = min((outcome[:2] for outcome, _ in confirmed.values()), default=None)
        chosen = [(outcome, fix) for outcome, fix in confirmed.values() if outcome[:2] == best]
        return [_worded(fix, diagnostic) + outcome.caveat for outcome, fix in chosen[:_EDITS_SHOWN]]

    def _for_warning(self, diagnostic: Diagnostic, node: Node) -> Diagnostic:
        """One edit is enough here, since a model that builds should stay quick to check."""
        helps = []
        if diagnostic.rule == "dropped-input" and self._exact:
            helps.append(f"an input of {_sizes(self._exact, 'or')} drops nothing")
        for fix in self._candidates(diagnostic.rule, node):
            if (graph := self._trials.edited(fix)) and graph.complete:
                places = {each.location for each in self._trials.findings(graph, diagnostic.rule)}
                if diagnostic.location not in places:
                    helps.append(_worded(fix, diagnostic))
                    break
        return diagnostic._replace(help="; or ".join(helps) or diagnostic.help)

    def _candidates(self, rule: str, node: Node) -> Iterator[Fix]:
        fixes: Iterable[Fix] = ()
        if self._draft and rule in CANDIDATES:
            fixes = CANDIDATES[rule](self._draft, node)
        elif self._draft and rule == "shape-mismatch" and (both := sides(node, self._nodes)):
            fixes = join_candidates(self._draft, node, both)
        return islice(fixes, _MOST_CANDIDATES)

    def _outcome(self, graph: Graph | None, node: Node | None) -> _Outcome | None:
        """None unless all that was built before still is, and so is `node`, each time that its line is reached."""
        if graph is None or (node is None and not graph.complete):
            return None
        if node and not graph.complete:
            built = Counter(map(_place, graph.nodes))
            again = any(_place(each)[0] == _place(node)[0] for each in graph.failed)
            if again or self._built + Counter([_place(node)]) - built:
                return None
        new = [each for each in graph.diagnostics if each.severity == "error" and _fault(each) not in self._faults]
        unmet = sum(1 for _ in self._trials.findings(graph, "unmet-expectation"))
        return _Outcome(bool(new), unmet, (new[0].layer or f"line {new[0].line}") if new else "")

    @cached_property
    def _built(self) -> Counter[tuple[object, ...]]:
        return Counter(map(_place, self._graph.nodes))

    @cached_property
    def _faults(self) -> set[tuple[str, object]]:
        return set(map(_fault, self._graph.diagnostics))

    @cached_property
    def _working(self) -> dict[Shape, Graph]:
        return SizeSearch(self._trials).working()

    @cached_property
    def _exact(self) -> list[Shape]:
        return exact_sizes(self._trials)

    @cached_property
    def _draft(self) -> Draft | None:
        """None for a model that its user can't edit as a spec."""
        source = self._trials.source
        if isinstance(source, SpecSource) and source.path not in bundled_specs().values():
            return Draft(source.document)
        return None


def _place(node: Node) -> tuple[object, ...]:
    """Identifies a node in another build, in which an inserted layer may have shifted the names."""
    position, calls, _ = node.origin
    return tuple((each.file.path, each.line, each.column) for each in (position, *calls)) if position else (node.name,)


def _fault(diagnostic: Diagnostic) -> tuple[str, object]:
    return diagnostic.rule, diagnostic.location if diagnostic.position else diagnostic.layer


def _sizes(found: list[Shape], last: str) -> str:
    """Several squares are given by their side."""
    squares = len(found) > 1 and all(len(set(sizes)) == 1 for sizes in found)
    return listed([format_sizes(sizes[:1] if squares else sizes) for sizes in found], last)


def _worded(fix: Fix, diagnostic: Diagnostic) -> str:
    def named(change: Change) -> str:
        return change.label + f" (line {change.item.position.line})" * (change.item.position != diagnostic.position)

    def values(change: Change) -> str:
        return listed([f"`{name}: {text}`" for name, text in change.values.items()])

    first = fix[0]
    if first.before:
        rewiring = f" and set {values(first)} on {first.label}" if first.values else ""
        return f"add `{first.before}` before {named(first)}{rewiring}"
    if list(first.values.values()) == ["None"]:
        return f"leave `{next(iter(first.values))}` out of {named(first)}"
    groups: dict[str, list[str]] = {}
    for change in fix:
        groups.setdefault(values(change), []).append(named(change))
    return "set " + ", and ".join(f"{text} on {listed(names)}" for text, names in groups.items())
