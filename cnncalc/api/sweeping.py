"""`sweep`: the totals across variables and input sizes."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from cnncalc.api.gates import Gate
from cnncalc.api.models import Model, ModelLike, Options, Pairs, load, pairs_of
from cnncalc.api.results import Block, Progress, Record, Result, unanswered
from cnncalc.api.summary import Summary
from cnncalc.api.written import Output, check_was_not_read
from cnncalc.core.diagnostics import Diagnostic, ModelError, UsageError
from cnncalc.core.garbage import seldom_collected
from cnncalc.core.saving import write_file
from cnncalc.linting.rules import is_incurable
from cnncalc.report.grid import as_csv
from cnncalc.report.sweep import csv_header, csv_row, fit_note, flat_record, point_record, sweep_grid, unswept_record
from cnncalc.search.sweep import Sweep, SweepPoint, check_dimensions, read_dimension, read_limits, sweep_start

if TYPE_CHECKING:
    from typing_extensions import Unpack


class SweepPoints(Result, list[SweepPoint]):
    """A list, which starts empty: `run` builds the points, so that a caller may stream them instead of keeping them."""

    first_error: Diagnostic | None = None

    def __init__(
        self,
        model: Model,
        over: Pairs[str | Iterable[object]],
        within: Pairs[int | str] | None,
        plot: Output,
        gate: Gate,
    ) -> None:
        dimensions, limits = [read_dimension(*each) for each in pairs_of(over)], read_limits(pairs_of(within))
        check_dimensions(dimensions, model.overrides)
        start = sweep_start(*model, dimensions)
        if is_incurable(start.graph):
            raise unanswered(Summary(Model(start.source, start.overrides), start.graph).errors, unswept_record)
        self._sweep, self._plot, self._counts = Sweep(start, dimensions, limits, gate), plot, Counter[str]()
        self._doubts: dict[object, Diagnostic] = {}
        if plot is not None:
            _check_plot(self._sweep, os.fspath(plot))

    def run(self, progress: Progress | None = None) -> Iterator[SweepPoint]:
        """Each point that is kept. The plot is written after the last, unless none builds."""
        sweep, plotted = self._sweep, []
        for done, point in enumerate(sweep, 1):
            doubted = bool(point.doubts) and all(point.amounts[name] <= most for name, most in sweep.limits.items())
            self._counts.update(failed=bool(point.error), fitting=point.fits, doubted=doubted)
            for doubt in point.doubts:
                self._doubts.setdefault((doubt.rule, doubt.layer), doubt)
            self.first_error = self.first_error or point.error
            if self._plot is not None:
                plotted.append(point)
            if point.fits or not sweep.limits:
                yield point
            if progress:
                progress(done, sweep.count)
        if self._plot is not None and self.builds:
            from cnncalc.drawing.plot import sweep_plot

            check_was_not_read(self._plot, sweep.source)
            write_file(self._plot, sweep_plot(sweep, plotted))

    @property
    def builds(self) -> bool:
        """Whether some combination does."""
        return self._counts["failed"] < self._sweep.count

    @property
    def passed(self) -> bool:
        return self.builds and not (self._counts["doubted"] and not self._counts["fitting"])

    @property
    def diagnostics(self) -> list[Diagnostic]:  # type: ignore[override]
        """The first of each doubt, also in the points that were left out."""
        return list(self._doubts.values())

    def messages(self, format: str = "text") -> Iterator[str]:
        return super().messages("text" if self._sweep.limits else format)  # no JSON line tells of what is left out

    @property
    def notes(self) -> list[str]:
        """How many points fit the limits, if there are any."""
        counts = (self._counts[word] for word in ("fitting", "failed", "doubted"))
        return [fit_note(self._sweep, *counts)] if self._sweep.limits else []

    def lines(self, points: Iterable[SweepPoint], format: str) -> Iterator[str]:
        """As `json` or `csv`."""
        sweep = self._sweep
        if format == "csv":
            yield as_csv([csv_header(sweep)])
        for point in points:
            yield as_csv([csv_row(sweep, point)]) if format == "csv" else json.dumps(point_record(sweep, point))

    def record(self) -> list[Record]:
        return [point_record(self._sweep, point) for point in self]

    def records(self) -> list[Record]:
        return [flat_record(self._sweep, point) for point in self]

    def _blocks(self, format: str, width: int | None) -> Iterable[Block]:
        if format == "csv":
            return ["\n".join(self.lines(self, format))]
        return [sweep_grid(self._sweep, self, self.notes)] if self else self.notes


@seldom_collected()
def sweep(
    model: ModelLike,
    over: Pairs[str | Iterable[object]],
    *,
    within: Pairs[int | str] | None = None,
    plot: Output = None,
    ignore: Iterable[str] = (),
    optimizer: str | None = None,
    amp: bool | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> SweepPoints:
    """A list with the totals of each combination. One that can't be built has an `error` in their place.

    Args:
        over: The values of each variable, `input`, `batch` or `dtype`, as a list or as the text of `--over`.
        within: Limits on figures. Only the combinations that are within them, beyond doubt, are kept.
        plot: An SVG file to write.
        ignore: Rules whose doubts are accepted.
        optimizer, amp: For `training_memory`.
        progress: Called with the number of combinations that are done, and of all.

    >>> [point.totals.macs for point in sweep("lenet5", {"batch": [1, 2]})]
    [416520, 833040]
    """
    points = SweepPoints(load(model, **options), over, within, plot, Gate(ignore, optimizer, amp))
    points += list(points.run(progress))
    if plot is not None and points.first_error and not points.builds:
        raise ModelError([points.first_error], points)
    return points


def _check_plot(sweep: Sweep, path: str) -> None:
    """Before the work is done."""
    from cnncalc.drawing.plot import check_plottable

    if os.path.splitext(path)[1].lower() != ".svg":
        raise UsageError(f"--plot: can't write {path}: name an .svg file")
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise UsageError(f"--plot: can't write {path}: there is no folder {folder}")
    check_plottable(sweep)
