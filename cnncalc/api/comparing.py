"""`diff`: what a change does to shapes and costs."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from cnncalc.api.gates import Gate
from cnncalc.api.models import Model, ModelLike, Options, Pairs, pairs_of, when_to_run
from cnncalc.api.results import Block, Record, Result, error_message, unanswered
from cnncalc.api.sides import Built, Request, build_side
from cnncalc.comparison.diff import Allowance, Comparison, compare, read_allowances
from cnncalc.core.diagnostics import Diagnostic, UsageError
from cnncalc.core.garbage import seldom_collected
from cnncalc.formats.loading import CODE_SUFFIXES, STANDARD_INPUT, is_import, split_name
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.linting import doubts
from cnncalc.linting.paths import is_within, real_path, repository_of
from cnncalc.linting.settings import Settings
from cnncalc.report.diff import change_row, diff_record, failures, layers_grid, tally, totals_grid, uncompared_record
from cnncalc.report.escape import markdown

if TYPE_CHECKING:
    from typing_extensions import Unpack

USUAL_LAYERS = 60


class Diff(Result, Comparison):
    """Its records are the layers that differ."""

    most_layers: int | None = USUAL_LAYERS

    @property
    def diagnostics(self) -> Sequence[Diagnostic]:  # type: ignore[override]
        return self.doubts

    @property
    def passed(self) -> bool:
        return self.ok

    def record(self) -> Record:
        return diff_record(self)

    def records(self) -> list[Record]:
        return [change_row(self, change) for change in self.layers]

    def messages(self, format: str = "text") -> Iterator[str]:
        yield from super().messages(format)
        yield from map(error_message, failures(self))

    def _blocks(self, format: str, width: int | None) -> Iterator[Block]:
        yield totals_grid(self)
        if format == "markdown":
            yield from (f"**In doubt:** {markdown(each.message)}." for each in self.doubts)
            yield from (f"**Over the limit:** {markdown(each)}." for each in failures(self))
        yield layers_grid(self, self.most_layers, format in ("markdown", "html")) if self.layers else tally(self)


@seldom_collected()
def diff(
    old: ModelLike,
    new: ModelLike,
    *,
    fail_over: Pairs[int | str] | None = None,
    all_layers: bool = False,
    old_options: Options | None = None,
    new_options: Options | None = None,
    ignore: Iterable[str] = (),
    optimizer: str | None = None,
    amp: bool | None = None,
    **options: Unpack[Options],
) -> Diff:
    """The totals of `old` and `new`, and the layers that differ. Raises `ModelError` if either can't be built.

    Args:
        fail_over: How much figures may grow. `ok` is false past that, and for figures that are in doubt.
        all_layers: Whether the table lists more than 60 layers.
        old_options, new_options: For one side, over the `options` for both.
        ignore: Rules whose doubts are accepted.
        optimizer, amp: For `training_memory`.

    >>> diff("resnet18", "resnet34", fail_over={"macs": "5%"}).ok
    False
    """
    allowances, gate = read_allowances(pairs_of(fail_over)), Gate(ignore, optimizer, amp)
    figures = [each.figure for each in allowances]
    run = when_to_run(options)
    requests = [
        Request(os.fspath(model) if isinstance(model, os.PathLike) else model, (options, own or {}), gate, figures, run)
        for model, own in ((old, old_options), (new, new_options))
    ]
    requests = list(_in_their_trees(requests))
    if all(each.is_code for each in requests):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor() as pool:
            before, after = pool.map(build_side, requests)
    else:
        before, after = map(build_side, requests)
    for side, request, built, other in (("old", requests[0], before, after), ("new", requests[1], after, before)):
        if taken := _borrowed(request, built, other, side == "old"):
            help = "`cnncalc diff --base REV` takes every file from that revision"
            raise UsageError(f"the {side} side has no checkout of its own, and would read {taken} as it is now; {help}")
    if errors := {str(each): each for each in (*before.errors, *after.errors)}:  # once, if both have it
        raise unanswered(list(errors.values()), partial(uncompared_record, before.graph, after.graph))
    return difference(before, after, allowances, gate.settings(after.graph.path), all_layers)


def difference(old: Built, new: Built, allowances: Sequence[Allowance], settings: Settings, all_layers: bool) -> Diff:
    """What the new side ignores goes for the old one too, which can't be edited any more."""
    settings = settings._replace(ignore=settings.ignore | new.graph.spec.ignore)
    found = {(each.rule, each.message): each for side in (old, new) for each in doubts(side.graph, settings)}
    result = Diff(*compare(old.graph, new.graph, old.amounts, new.amounts, allowances, list(found.values())))
    result.most_layers = None if all_layers else USUAL_LAYERS
    return result


def _borrowed(request: Request, built: Built, other: Built, is_old: bool) -> str | None:
    """A file of the other side's project that a lone file reads: a piped old side, or code that lies outside it."""
    files = (path for path in built.files[1:] if os.path.isfile(path) and path not in bundled_specs().values())
    if built.graph.path == STANDARD_INPUT:
        return next(files, None) if is_old else None
    path, others = (_file_of(each.graph.path) for each in (built, other))
    if request.tree or not request.is_code or not (is_old or others.lower().endswith(CODE_SUFFIXES)):
        return None
    project = repository_of(os.path.dirname(others)) or os.curdir
    if is_within(path, project) or not is_within(others, project):
        return None
    return next((each for each in files if is_within(each, project) and not is_within(each, sys.prefix)), None)


def _in_their_trees(requests: list[Request]) -> Iterator[Request]:
    named = [each.model.source.path if isinstance(each.model, Model) else each.model for each in requests]
    paths = [_file_of(each) for each in named if isinstance(each, str)]
    if len(paths) < 2 or not any(path.lower().endswith(CODE_SUFFIXES) for path in paths):
        yield from requests
        return
    from cnncalc.comparison.checkouts import trees_of

    for request, name, tree in zip(requests, named, trees_of(*paths), strict=True):
        if not (tree and isinstance(name, str) and _file_of(name).lower().endswith(CODE_SUFFIXES)):
            yield request
        else:
            is_path = request.model is name and not is_import(name)
            yield request._replace(model=real_path(name) if is_path else request.model, tree=tree)


def _file_of(model: str) -> str:
    """`package.module:NAME` is looked for in the current folder first."""
    return os.path.join(*model.partition(":")[0].split(".")) + ".py" if is_import(model) else split_name(model)[0]
