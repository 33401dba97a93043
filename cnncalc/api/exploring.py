"""`sizes`, `sweep` and `diff`: design questions, answered by building a model again."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from cnncalc.analysis.resizing import Resizer
from cnncalc.api.models import Model, ModelLike, Options, analyze, as_typed, errors_in, load
from cnncalc.comparison.diff import Diff, compare, read_allowances
from cnncalc.core.diagnostics import ModelError, UsageError
from cnncalc.core.limits import MAX_POINTS
from cnncalc.core.saving import check_is_not_the_source, write_file
from cnncalc.search.baseline import Start, starting_point
from cnncalc.search.sizes import Sizes, checked_range, find_sizes, read_range
from cnncalc.search.sweep import Dimension, Sweep, SweepPoint, check_dimensions, first_inputs, read_limits
from cnncalc.search.values import read_values

if TYPE_CHECKING:
    from typing_extensions import Unpack

    Output = str | os.PathLike[str]


def sizes(
    model: ModelLike,
    range: str | tuple[int, int] | builtins.range | None = None,
    *,
    axis: str | Sequence[str] = (),
    vary: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> Sizes:
    """The input sizes that build and those that are exact. `range` is `"LO..HI"`, `(LO, HI)` or a Python range.

    The model need not build at its own size. Raises `ModelError` if it builds at none that was tried.
    """
    tried = _tried(range)
    resizer, size_is_open = start_resizing(load(model, **options), axis, vary)
    found = find_sizes(resizer, size_is_open, tried, None)
    if found.is_hopeless:
        raise ModelError(errors_in(resizer.source, resizer.overrides))
    return found


def sweep(
    model: ModelLike,
    over: Mapping[str, str | Iterable[object]],
    *,
    within: Mapping[str, int | str] | None = None,
    plot: Output | None = None,
    **options: Unpack[Options],
) -> list[SweepPoint]:
    """The totals for each combination, or with `within` for those that fit. Values are a list, or text as in `--over`.

    A combination that can't be built has an `error` in place of `totals`.
    """
    dimensions = [_dimension(name, values) for name, values in over.items()]
    started = start_sweep(load(model, **options), dimensions, (within or {}).items())
    if plot is not None:
        check_plot(started, plot)
    points = list(started)
    if plot is not None:
        if not any(point.totals for point in points):
            raise ModelError([point.error for point in points[:1] if point.error])
        write_plot(started, points, plot)
    return list(filter(started.keeps, points))


def diff(
    old: ModelLike, new: ModelLike, *, fail_over: Mapping[str, int | str] | None = None, **options: Unpack[Options]
) -> Diff:
    """The totals of both, and the layers that differ. Options apply to both; `load` gives one its own.

    `ok` is false if a figure grew by more than `fail_over` allows. Raises `ModelError` if either can't be built.
    """
    allowances = read_allowances((fail_over or {}).items())
    return compare(analyze(old, **options), analyze(new, **options), allowances)


def start_resizing(model: Model, axes: str | Sequence[str], vary: str | Sequence[str]) -> tuple[Resizer, bool]:
    source, overrides, graph, size_is_open = _curable(starting_point(*model, {None: 224}))
    return Resizer(source, overrides, graph, axes=_words(axes), names=_words(vary)), size_is_open


def start_sweep(model: Model, dimensions: Sequence[Dimension], within: Iterable[tuple[str, object]]) -> Sweep:
    limits = read_limits(within)
    check_dimensions(dimensions, model.overrides)
    return Sweep(_curable(starting_point(*model, first_inputs(dimensions))), dimensions, limits)


def _curable(start: Start) -> Start:
    if start.is_incurable:
        raise ModelError(errors_in(start.source, start.overrides))
    return start


def check_plot(sweep: Sweep, path: Output) -> None:
    """Before the work is done."""
    from cnncalc.drawing.plot import check_plottable

    if os.path.splitext(path)[1].lower() != ".svg":
        raise UsageError(f"--plot: can't write {os.fspath(path)}: name an .svg file")
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise UsageError(f"--plot: can't write {os.fspath(path)}: there is no folder {folder}")
    check_is_not_the_source(path, sweep.source.path, "swept")
    check_plottable(sweep)


def write_plot(sweep: Sweep, points: Sequence[SweepPoint], path: Output) -> None:
    from cnncalc.drawing.plot import sweep_plot

    write_file(path, sweep_plot(sweep, points))


def _tried(span: str | tuple[int, int] | range | None) -> range | None:
    if span is None or isinstance(span, str):
        return None if span is None else read_range(span)
    ends = (span.start, span.stop - 1) if isinstance(span, range) and span.step == 1 else span
    if isinstance(ends, range) or len(ends) != 2 or not all(isinstance(end, int) for end in ends):
        raise UsageError(f"range must be 'LO..HI', (LO, HI) or a range with a step of 1, not {span!r}")
    return checked_range(*ends)


def _words(words: str | Sequence[str]) -> Sequence[str]:
    return [word.strip() for each in ([words] if isinstance(words, str) else words) for word in each.split(",")]


def _dimension(name: str, values: str | Iterable[object]) -> Dimension:
    if isinstance(values, str) or not isinstance(values, Iterable):
        return Dimension(name, read_values(name, str(values)))
    listed = list(islice(values, MAX_POINTS + 1))
    if len(listed) > MAX_POINTS:
        raise UsageError(f"over: `{name}` has more values than the limit of {MAX_POINTS:,}")
    is_input = Dimension(name, ()).is_input
    return Dimension(
        name, [tuple(each) if is_input and isinstance(each, list | tuple) else as_typed(each) for each in listed]
    )
