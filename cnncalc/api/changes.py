"""`diff_base`: what has become of a project's models since a git revision."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, cast

from cnncalc.analysis import Totals
from cnncalc.api.comparing import USUAL_LAYERS, difference
from cnncalc.api.gates import Gate
from cnncalc.api.models import Options, Pairs, pairs_of, when_to_run, with_options
from cnncalc.api.results import Block, Progress, Record, Result, error_message
from cnncalc.api.sides import Built, Request, build_side
from cnncalc.comparison.checkouts import Tree, are_equal
from cnncalc.comparison.diff import Allowance, ModelChange, read_allowances
from cnncalc.comparison.pairing import Found, paired, renamed
from cnncalc.comparison.revisions import Checkout, checked_out
from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import CODE_SUFFIXES, is_import, split_name
from cnncalc.graph import Graph
from cnncalc.linting.declared import ProjectModel
from cnncalc.linting.discovery import SPEC_SUFFIXES
from cnncalc.linting.paths import real_path
from cnncalc.linting.project import project_models
from cnncalc.linting.settings import SETTINGS_FILE
from cnncalc.report.changes import change_record, changes_grid, overview_row
from cnncalc.report.diff import failures, layers_grid, totals_grid
from cnncalc.report.escape import markdown, printable

if TYPE_CHECKING:
    from typing_extensions import Unpack

_USUALLY_READ = (*SPEC_SUFFIXES, *CODE_SUFFIXES, SETTINGS_FILE)
_USUAL_DETAILS = 10  # models; more would not fit in a pull request's comment
_NOTHING = Built(Graph("", ""))


class Changes(Result, list[ModelChange]):
    """A list, in the order of the models' names. Its records are the models."""

    revision, has_limits, most_details = "", False, cast("int | None", _USUAL_DETAILS)

    @property
    def ok(self) -> bool:
        return all(each.ok for each in self)

    passed = ok

    @property
    def diagnostics(self) -> list[Diagnostic]:  # type: ignore[override]
        return list({str(found): found for each in self for found in each.diagnostics}.values())

    def record(self) -> list[Record]:
        return list(map(change_record, self))

    def records(self) -> list[Record]:
        return list(map(overview_row, self))

    def render(self, format: str, width: int | None = None) -> str:
        return "\n".join(map(json.dumps, self.record())) if format == "json" else super().render(format, width)

    def messages(self, format: str = "text") -> Iterator[str]:
        yield from super().messages(format)
        yield from map(error_message, self._failures())

    def _failures(self) -> Iterator[str]:
        for each in (each for each in self if not each.ok):
            side = "it" if each.new and not each.new.complete else f"at {self.revision} it"
            reasons = failures(each.diff) if each.diff else [f"can't be compared, since {side} does not build"]
            yield from (f"{each.model}: {reason}" for reason in reasons)

    def _blocks(self, format: str, width: int | None) -> Iterator[Block]:
        yield changes_grid(self, self.revision, self.has_limits)
        if format == "markdown":
            lines = [f"- **{markdown(each)}**" for each in self._failures()]
            yield from filter(None, ["\n".join([*lines, *(f"- {markdown(str(each))}" for each in self.diagnostics)])])
        edited = sorted((each for each in self if each.old and each.new), key=lambda each: each.ok)
        details = [(each.model, each.diff) for each in edited if each.diff and each.diff.differs]
        for model, diff in details[: self.most_details]:
            is_folded = format == "markdown"
            if is_folded:
                yield f"<details><summary><code>{escape(printable(model))}</code></summary>"
            yield totals_grid(diff)._replace(title="" if is_folded else model)
            if diff.layers:
                yield layers_grid(diff, self.most_details and USUAL_LAYERS, is_folded or format == "html")
            if is_folded:
                yield "</details>"
        if self.most_details and len(details) > self.most_details:
            yield f"The layers of {len(details) - self.most_details:,} more are left out; --all lists every one."


def diff_base(
    revision: str,
    models: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    *,
    fail_over: Pairs[int | str] | None = None,
    all_layers: bool = False,
    ignore: Iterable[str] = (),
    optimizer: str | None = None,
    amp: bool | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Changes:
    """Compares each model of the current git repository with itself as it was at `revision`.

    Args:
        models: Files, folders or `FILE.py:NAME`; by default every spec and every declared model.
        fail_over, all_layers, ignore, optimizer, amp: As for `diff`.
        progress: Called with the number of models that are done, and of all.

    >>> changes = diff_base("origin/main", fail_over={"macs": "5%"})  # doctest: +SKIP
    >>> changes.ok, [(each.model, each.status) for each in changes]  # doctest: +SKIP
    (True, [('specs/net.yaml', 'changed')])
    """
    with_options(Overrides(), options)  # a bad one is the caller's fault, and not each model's
    allowances, gate = read_allowances(pairs_of(fail_over)), Gate(ignore, optimizer, amp)
    named = [os.fspath(each) for each in ([models] if isinstance(models, str | os.PathLike) else models)]
    with checked_out(revision) as checkout:
        history = _History(checkout, revision, options, gate, allowances, all_layers)
        changes = Changes(sorted(history.changes(named, progress), key=lambda each: each.model))
    if not changes:
        help = "declare any model that is not a spec under [[tool.cnncalc.models]], or name it"
        raise UsageError(f"there is no model in {', '.join(named) or 'the repository'}, now or at {revision}; {help}")
    changes.revision, changes.most_details = revision, None if all_layers else _USUAL_DETAILS
    changes.has_limits = bool(allowances)
    return changes


class _History:
    def __init__(
        self,
        checkout: Checkout,
        revision: str,
        options: Options,
        gate: Gate,
        allowances: Sequence[Allowance],
        all_layers: bool,
    ) -> None:
        self._checkout, self._revision, self._options = checkout, revision, options
        self._gate, self._allowances, self._all_layers = gate, allowances, all_layers
        self._old = Tree(checkout.root, checkout.repository, f"{revision}:")
        self._new = Tree(checkout.repository, checkout.root, "")
        checkout.add(lambda path: path.lower().endswith(_USUALLY_READ))

    def changes(self, named: Sequence[str], progress: Progress | None) -> Iterator[ModelChange]:
        named = list(map(self._located, named))
        current = [each for each in self._models(self._new, named) if not self._is_ignored(each, named)]
        pairs = paired(self._models(self._old, named), current, self._new.own)
        added, removed, origins = {}, {}, {}
        for done, (old, new) in enumerate(pairs, 1):
            before, after = self._sides(old, new)
            model = new or old
            assert model
            is_replaced = old and new and self._new.own(old.model) != new.model
            if before and after and not is_replaced:
                yield self._change(model, before, after)
            else:
                if old and before:
                    removed[old.name] = old, before
                    yield self._change(old, before, None)
                if new and after:
                    added[new.name] = new, after
                if old and new:
                    origins[new.name] = old.name
            if progress:
                progress(done, len(pairs))
        if added and named:  # it may have come from a place that was not named
            gone = (each for each in self._models(self._old, ()) if not os.path.exists(self._new.own(each.path)))
            removed |= {each.name: (each, self._build(self._old, each)) for each in gone if each.name not in removed}
        origins |= renamed(_found(removed, origins.values()), _found(added, origins))
        for name, (model, after) in added.items():
            before = removed[origins[name]][1] if name in origins else None
            yield self._change(model, before, after)._replace(status="added", renamed_from=origins.get(name))

    def _sides(self, old: ProjectModel | None, new: ProjectModel | None) -> tuple[Built | None, Built | None]:
        """One that a side has but does not list, as when it is newly excluded, may still have grown."""
        after = self._build(self._new, new) if new else old and self._unlisted(self._new, old)
        if old and new and after and self._is_untouched(old, new, after):
            return after._replace(graph=after.graph._replace(path=self._old.shown(old.path))), after
        return self._build(self._old, old) if old else new and self._unlisted(self._old, new), after

    def _is_ignored(self, model: ProjectModel, named: Sequence[str]) -> bool:
        """Such as a run's copy of a spec, which was found in a folder but will never be committed."""
        if model.is_typed or model.declaration or os.path.exists(self._old.own(model.path)):
            return False
        places = takewhile(lambda place: place not in named, map(str, [model.path, *Path(model.path).parents]))
        return not self._checkout.ignored.isdisjoint(places)

    def _located(self, model: str) -> str:
        """As a real path in the repository, unless it is imported by name."""
        if is_import(model):
            return model
        model = os.path.realpath(model) if os.path.isdir(model) else real_path(model.rstrip("/" + os.sep))
        path = split_name(model)[0]
        if self._old.own(path) == path:
            raise UsageError(f"--base: {path} is outside the repository {self._new.root}")
        if not (self._exists(self._old, self._old.own(path)) or os.path.exists(path)):
            help = "with --base, name only the models to compare, and not an old and a new one"
            raise UsageError(f"there is no {self._new.shown(path)}, now or at {self._revision}; {help}")
        return model

    def _models(self, tree: Tree, named: Sequence[str]) -> list[ProjectModel]:
        own = [each for each in map(tree.own, named) if self._exists(tree, split_name(each)[0])]
        try:
            models = project_models(tree.root, own) if own or not named else []
        except UsageError as error:
            raise UsageError(tree.shown(str(error))) from None
        imported = filter(is_import, named if tree is self._new else ())
        return models + [ProjectModel(each, each, is_typed=True, name=each) for each in imported]

    def _exists(self, tree: Tree, path: str) -> bool:
        if tree is self._old and not os.path.exists(path):
            self._checkout.add(os.path.realpath(path).__eq__, from_lfs=True)
        return not is_import(path) and os.path.exists(path)

    def _unlisted(self, tree: Tree, model: ProjectModel) -> Built | None:
        own = model._replace(model=tree.own(model.model), path=tree.own(model.path))
        built = self._build(tree, own) if is_import(own.model) or self._exists(tree, own.path) else None
        return built if built and built.graph.complete else None

    def _is_untouched(self, old: ProjectModel, new: ProjectModel, built: Built) -> bool:
        """Then one build does for both. What code reads can't be told from one side, nor what settings do."""
        if (old.name, old.options) != (new.name, new.options) or not new.path.lower().endswith(SPEC_SUFFIXES):
            return False
        is_plain = built.graph.complete and not set(built.amounts).difference(Totals._fields)
        copies = [(path, self._old.own(path)) for path in built.files]
        return is_plain and all(own == path or _are_twins(self._old, path, own) for path, own in copies)

    def _build(self, tree: Tree, model: ProjectModel) -> Built:
        run = when_to_run(self._options, model.is_typed)
        options = cast(Options, model.options), self._options
        figures = [each.figure for each in self._allowances]
        project = model.declaration and tree.own(os.path.dirname(model.declaration[0]))
        request = Request(model.model, options, self._gate.declared(model.settings), figures, run, tree, project)
        if tree is self._new:
            return _attempt(request, tree)
        self._exists(tree, model.path)
        if request.is_code:  # it may look for any file, and go on without it
            self._checkout.add_all()
        built = _attempt(request, tree)
        return _attempt(request, tree) if built.errors and self._checkout.add_all() else built

    def _change(self, model: ProjectModel, old: Built | None, new: Built | None) -> ModelChange:
        graphs = old and old.graph, new and new.graph
        if errors := [each for side in (old, new) if side for each in side.errors]:
            # To mend or remove a broken model is no fault, but no limit is met without the old figures.
            ok = not (new and (new.errors or self._allowances))
            return ModelChange(model.name, "broken" if new else "removed", *graphs, None, errors if new else (), ok)
        settings = self._gate.declared(model.settings).settings(self._new.own(model.path))
        allowances = self._allowances if old and new else ()
        diff = difference(old or _NOTHING, new or _NOTHING, allowances, settings, self._all_layers)
        status = "removed" if not new else "changed" if diff.differs else "unchanged"
        return ModelChange(model.name, status, *graphs, diff, diff.doubts if new else (), diff.ok)


def _found(models: Mapping[str, tuple[ProjectModel, Built]], but: Iterable[str]) -> Found:
    settled = set(but)
    return {name: (model.path, built.graph) for name, (model, built) in models.items() if name not in settled}


def _attempt(request: Request, tree: Tree) -> Built:
    """One model's refusal does not stop the others."""
    try:
        return build_side(request)
    except UsageError as error:
        path = tree.shown(split_name(str(request.model))[0])
        fault = Diagnostic("invalid-model", str(error), "check its declaration, and the options given", path)
        return Built(Graph(path, path, diagnostics=[fault]))


def _are_twins(old: Tree, path: str, own: str) -> bool:
    """A link of the old tree's that leads into the new one shows nothing."""
    return are_equal(path, own) and not old.strays([own])
