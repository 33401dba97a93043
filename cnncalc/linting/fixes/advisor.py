"""Gives diagnostics their root cause, and the changes that a build has shown to work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from importlib import import_module
from itertools import chain, islice
from typing import Any, NamedTuple

from cnncalc.analysis.resizing import BuildBudget, Resizer
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.fixes import Fix
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.core.wording import listed
from cnncalc.graph import Graph, Node, Source
from cnncalc.graph.edits import Editor, Rewrite, Setting
from cnncalc.linting.fixes.causes import missing_flatten
from cnncalc.linting.fixes.exact_sizes import exact_sizes
from cnncalc.linting.fixes.graph_editor import GraphEditor
from cnncalc.linting.fixes.input_sizes import SizeSearch
from cnncalc.linting.fixes.outputs import input_sizes
from cnncalc.linting.rules import Rule, rule_named

MOST_WORK, _MOST_SECONDS = 60_000, 4
_BYTES_COPIED_FOR_ONE_WORK = 60
_MOST_REWRITES, _EDITS_SHOWN = 16, 2
# The last is one short of a multiple of every usual stride: where sizes that work come in runs, it falls between two.
_LARGER_BY = (1, 3 * 256 - 1)

# What the rule of this name finds in a graph.
Findings = Callable[[Graph, str], Iterable[Diagnostic]]


class _Outcome(NamedTuple):
    """Of a build that got past a fault. Lower is better."""

    stops: bool  # at a fault that this one had hidden
    unmet: int  # of the file's `expect`, which shows what its author meant
    stops_at: str


class _Offer(NamedTuple):
    """One alternative of a diagnostic's help."""

    words: str
    fixes: list[Fix]


class Advisor:
    def __init__(self, source: Source, overrides: Overrides, graph: Graph, findings: Findings) -> None:
        # Each search has its own budget, so that neither starves the other.
        self._budget, for_sizes = (BuildBudget(graph, MOST_WORK // 2, 0, _MOST_SECONDS) for _ in range(2))
        self._graph, self._findings, self._resizer = graph, findings, Resizer(source, overrides, graph, for_sizes)
        self._editor: Editor | None = getattr(source, "editor", None)

    def improved(self, diagnostic: Diagnostic) -> Diagnostic:
        """Where nothing is confirmed, the help stays as it was."""
        rule, name = rule_named(diagnostic.rule), diagnostic.layer or ""
        node = self._graph.node(name) if rule.check else self._graph.failed_by_name.get(name)
        if rule.cause == "output":
            return self._with_the_expected_shape(diagnostic)
        if rule.name == "wrong-input-size" and node and (help := missing_flatten(node, self._graph)):
            return diagnostic._replace(help=help)  # another `in_features` would build, but is not what was meant
        is_code = not self._editor.holds_input_size if self._editor else self._graph.framework == "PyTorch"
        if rule.check:
            sizes, edits = self._exact_sizes if rule.resizes else [], self._edit_that_clears(rule, diagnostic, node)
        elif node is None and diagnostic.position and self._editor and self._editor.holds_input_size:
            return diagnostic  # a fault in a spec's text
        else:
            sizes, edits = self._sizes_that_work(rule, node), self._edits_of_any_editor(rule, diagnostic, node)
            if sizes and not edits and (self._editor or is_code) and rule.name != "kernel-too-large":
                edits = [_Offer(diagnostic.help, [])]
            if node:
                causes = _in_fixes(rule.trace)(node, self._graph) if rule.trace else ()
                diagnostic = diagnostic._replace(
                    message=self._as_written(diagnostic.message, node), notes=(*causes, *diagnostic.notes)
                )
        offers = edits + sizes if is_code else sizes + edits
        return _offering(diagnostic, offers)

    def _with_the_expected_shape(self, diagnostic: Diagnostic) -> Diagnostic:
        for each in self._graph.spec.expectations:
            place = each.origin.position, each.layer
            if isinstance(each.expected, tuple) and place == (diagnostic.position, diagnostic.layer):
                is_spec = self._editor and not self._graph.framework
                editors = filter(None, [self._editor, None if is_spec else GraphEditor(self._graph)])
                edits = (self._edits_that_give(each.output, each.expected, diagnostic, editor) for editor in editors)
                offers = [*islice(chain.from_iterable(edits), 1)]
                offers += islice(self._sizes_that_give(each.output, each.expected), 1)
                return _offering(diagnostic, [*offers, _Offer(diagnostic.help, [])])
        return diagnostic

    def _edits_that_give(self, name: str, shape: Shape, diagnostic: Diagnostic, editor: Editor) -> Iterator[_Offer]:
        known: dict[Hashable, bool] = {}

        def can_set(step: Setting) -> bool:
            key = step.node.name, *step.arguments.items()
            return known[key] if key in known else known.setdefault(key, any(editor.rewrites([step], diagnostic)))

        unmet = len([*self._findings(self._graph, diagnostic.rule)])
        for edit in _in_fixes(rule_named(diagnostic.rule).fixer or "")(name, shape, self._graph, can_set):
            for rewrite in editor.rewrites(edit, diagnostic):
                built = self._edited(rewrite)
                if built and _gives(built, name, shape) and len([*self._findings(built, diagnostic.rule)]) < unmet:
                    yield _Offer(rewrite.fix.text, [rewrite.fix])

    def _sizes_that_give(self, name: str, shape: Shape) -> Iterator[_Offer]:
        for sizes in input_sizes(name, shape, self._graph):
            if (built := self._resizer.at(sizes)) and _gives(built, name, shape):
                yield _Offer((fix := self._resizing(sizes)).text, [fix])

    def _as_written(self, message: str, node: Node) -> str:
        """Calls an input `enc4`, as the item's `from` does, and not `enc4.conv2.relu`."""
        for name, source in zip(self._editor.input_names(node) if self._editor else (), node.sources, strict=False):
            if source.startswith(f"{name}."):
                message = message.replace(f"({source})", f"({name})")
        return message

    def _sizes_that_work(self, rule: Rule, node: Node | None) -> list[_Offer]:
        outcomes = {sizes: found for sizes, graph in self._working.items() if (found := self._outcome(graph, node))}
        if not outcomes:
            return []
        best = min(outcomes.values())
        sizes = [size for size, outcome in outcomes.items() if outcome.stops == best.stops]
        words, caveat = f"use an input of {_sizes(sizes, 'and')}", _caveat(best)
        if len(sizes) > 1:
            words = f"the nearest input sizes that work are {_sizes(sizes, 'and')}"
        elif rule.cause == "window" and self._works_from(sizes[0], node, best):
            words = f"use an input of at least {format_sizes(sizes[0])}"
        elif rule.cause == "window":
            caveat = caveat or " (the smallest that works)"
        return [_Offer(words + caveat, [self._resizing(size, outcomes[size].stops_at) for size in sizes])]

    def _works_from(self, least: Shape, node: Node | None, best: _Outcome) -> bool:
        """Do larger inputs get as far? A dense layer or a merge may take only a few sizes."""
        graphs = (self._resizer.at(tuple(size + more for size in least)) for more in _LARGER_BY)
        return all((found := self._outcome(graph, node)) and found.stops_at == best.stops_at for graph in graphs)

    def _resizing(self, sizes: Shape, uncovers: str = "") -> Fix:
        inputs = tuple(self._resizer.shapes(sizes).items())
        return Fix(f"use an input of {format_sizes(sizes)}", inputs=inputs, uncovers=uncovers or None)

    def _edits_of_any_editor(self, rule: Rule, diagnostic: Diagnostic, node: Node | None) -> list[_Offer]:
        """The graph can take what the text's editor can't say, such as a new module."""
        offers = self._edits_that_work(rule, diagnostic, node, self._editor)
        if not self._graph.framework or any(not offer.fixes[0].uncovers for offer in offers):
            return offers
        found = self._edits_that_work(rule, diagnostic, node, GraphEditor(self._graph))
        # It sees nothing past the fault, so it would repeat a setting as if that uncovered nothing.
        return [each for each in found[:1] if not offers or each.fixes[0].changes[0].inserted] + offers

    def _edits_that_work(
        self, rule: Rule, diagnostic: Diagnostic, node: Node | None, editor: Editor | None
    ) -> list[_Offer]:
        confirmed: dict[object, tuple[_Outcome, Fix]] = {}  # the first for each kind of change to each place
        for rewrite in self._rewrites(rule, diagnostic, node, editor):
            changes = rewrite.fix.changes
            kind = (*[each.position for each in changes], *[(name, not text) for name, text in changes[0].arguments])
            if kind not in confirmed or confirmed[kind][0][:2] != (False, 0):
                outcome = self._outcome(self._edited(rewrite), node)
                if outcome and (kind not in confirmed or outcome[:2] < confirmed[kind][0][:2]):
                    confirmed[kind] = outcome, rewrite.fix._replace(uncovers=outcome.stops_at or None)
            if sum(outcome[:2] == (False, 0) for outcome, _ in confirmed.values()) == _EDITS_SHOWN:
                break
        best = min((outcome[:2] for outcome, _ in confirmed.values()), default=None)
        offers = [
            _Offer(fix.text + _caveat(outcome), [fix]) for outcome, fix in confirmed.values() if outcome[:2] == best
        ]
        return offers[:_EDITS_SHOWN]

    def _edit_that_clears(self, rule: Rule, diagnostic: Diagnostic, node: Node | None) -> list[_Offer]:
        """One edit is enough here, since a model that builds should stay quick to check."""
        for rewrite in self._rewrites(rule, diagnostic, node, self._editor):
            graph = self._edited(rewrite)
            if graph and graph.complete and _fault(diagnostic) not in map(_fault, self._findings(graph, rule.name)):
                return [_Offer(rewrite.fix.text, [rewrite.fix])]
        return []

    def _rewrites(
        self, rule: Rule, diagnostic: Diagnostic, node: Node | None, editor: Editor | None
    ) -> Iterator[Rewrite]:
        if node and rule.fixer and editor:
            edits = _in_fixes(rule.fixer)(node, self._graph)
            yield from islice((each for edit in edits for each in editor.rewrites(edit, diagnostic)), _MOST_REWRITES)

    def _edited(self, rewrite: Rewrite) -> Graph | None:
        position = rewrite.fix.changes[0].position
        copying = len(position.file.data) // _BYTES_COPIED_FOR_ONE_WORK if position else 0
        graph = self._budget.build(lambda: rewrite.source().build(self._resizer.overrides), copying)
        # Such as that PyTorch refuses the new argument.
        remarks = {each.rule for each in graph.diagnostics if each.severity != "error"} if graph else set()
        return None if remarks - {each.rule for each in self._graph.diagnostics} else graph

    def _outcome(self, graph: Graph | None, node: Node | None) -> _Outcome | None:
        """None unless all that was built before still is, and so is `node`, each time that its line is reached."""
        if graph is None or (node is None and not graph.complete):
            return None
        if node and not graph.complete:
            again = any(_place(each)[0] == _place(node)[0] for each in graph.failed)
            needed = [*self._graph.nodes, node]
            # An inserted layer may shift the names, and a longer number the columns.
            named = len(graph.needs) == len(self._graph.needs) and all(graph.node(each.name) for each in needed)
            if again or not (named or not Counter(map(_place, needed)) - Counter(map(_place, graph.nodes))):
                return None
        new = [each for each in graph.errors if _fault(each) not in self._faults]
        unmet = sum(1 for _ in self._findings(graph, "unmet-expectation"))
        return _Outcome(bool(new), unmet, (new[0].layer or f"line {new[0].line}") if new else "")

    @cached_property
    def _faults(self) -> set[Hashable]:
        return set(map(_fault, self._graph.diagnostics))

    @cached_property
    def _working(self) -> dict[Shape, Graph]:
        return SizeSearch(self._resizer).working()

    @cached_property
    def _exact_sizes(self) -> list[_Offer]:
        def first_to_drop(graph: Graph) -> str | None:
            return next((each.layer for each in self._findings(graph, "dropped-input")), None)

        sizes = exact_sizes(self._resizer, first_to_drop)
        return [_Offer(f"an input of {_sizes(sizes, 'or')} drops nothing", [*map(self._resizing, sizes)])] * bool(sizes)


def _offering(diagnostic: Diagnostic, offers: list[_Offer]) -> Diagnostic:
    return diagnostic._replace(
        help="; or ".join(offer.words for offer in offers) or diagnostic.help,
        fixes=tuple(fix for offer in offers for fix in offer.fixes),
    )


def _gives(graph: Graph, name: str, shape: Shape) -> bool:
    return graph.complete and name in graph.values and graph.values[name].shape == shape


def _in_fixes(name: str) -> Callable[..., Iterable[Any]]:
    module, function = name.split(".")
    return vars(import_module(f"{__package__}.{module}"))[function]  # type: ignore[no-any-return]


def _caveat(outcome: _Outcome) -> str:
    return f" (then {outcome.stops_at} needs a change too)" if outcome.stops else ""


def _place(node: Node) -> tuple[object, ...]:
    position, calls, _ = node.origin
    return tuple((each.file.path, each.line, each.column) for each in (position, *calls)) if position else (node.name,)


def _fault(diagnostic: Diagnostic) -> Hashable:
    return diagnostic.rule, diagnostic.location if diagnostic.position else diagnostic.layer


def _sizes(found: list[Shape], last: str) -> str:
    """Several squares are given by their side."""
    squares = len(found) > 1 and all(len(set(sizes)) == 1 for sizes in found)
    return listed([format_sizes(sizes[:1] if squares else sizes) for sizes in found], last)
