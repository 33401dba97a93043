"""`analyze`: each layer's volume and cost, and the totals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cnncalc.analysis import Analysis
from cnncalc.api.models import Model, ModelLike, Options, check_choice, check_count, load
from cnncalc.api.results import Block, Record, Result
from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.core.garbage import seldom_collected
from cnncalc.graph import Graph
from cnncalc.linting import check
from cnncalc.report.records import SORT_FIGURES, layer_record, summary_record

if TYPE_CHECKING:
    from typing_extensions import Unpack

SORTS = tuple(SORT_FIGURES)


class Summary(Result, Analysis):
    """The `Analysis` of one build of a model, complete or not. Its records are the layers."""

    def __init__(self, model: Model, graph: Graph | None = None) -> None:
        super().__init__(graph or model.source.build(model.overrides))
        self.model = model
        self.view: dict[str, Any] = {}  # the fields of its table's `View`; JSON loads no table

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:  # type: ignore[override]
        return check(self, *self.model)

    @property
    def errors(self) -> list[Diagnostic]:
        """Why the model can't be built, with checked fixes. Empty if it can."""
        return [] if self.graph.complete else [each for each in self.diagnostics if each.severity == "error"]

    def __getstate__(self) -> dict[str, object]:
        """Without the open model, which may hold a user's module."""
        return {"graph": self.graph, "view": self.view, "diagnostics": self.diagnostics}

    def record(self) -> Record:
        return summary_record(self, self.diagnostics)

    def records(self) -> list[Record]:
        return [layer_record(layer) for layer in self.layers]

    def _blocks(self, format: str, width: int | None) -> Iterator[Block]:
        if not self.graph.nodes and not self.graph.complete:
            return
        from cnncalc.report.grid import as_csv
        from cnncalc.report.summary import View, summary_csv_rows, summary_grid

        view = View(**self.view)
        if format == "csv":
            yield as_csv(summary_csv_rows(self, view.columns))
        else:
            bar_width = 0 if format not in ("table", "text") else 8 if (width or 160) >= 140 else 1
            yield summary_grid(self, view._replace(bar_width=bar_width))


@seldom_collected()
def analyze(
    model: ModelLike,
    *,
    depth: int | None = None,
    sort: str | None = None,
    top: int | None = None,
    columns: str | Sequence[str] = (),
    fold_activations: bool = False,
    **options: Unpack[Options],
) -> Summary:
    """The figures of each layer and in total. Raises `ModelError` if the model can't be built.

    The other arguments shape only the table: `depth` folds all below that many levels into one row, `sort` (`params`,
    `macs`, `flops` or `memory`) lists the costliest rows first, and `top` only that many. `columns` chooses them, as in
    `"layer,kernel,stride,padding,output,params"`, and `fold_activations` puts an activation in its layer's row.

    >>> analyze("lenet5").totals.params
    61706
    """
    check_count("depth", depth, 0)
    check_count("top", top, 1)
    check_choice("sort", sort, SORTS)
    view: dict[str, Any] = {"depth": depth, "sort": sort, "top": top, "fold_activations": fold_activations}
    if columns:
        from cnncalc.report.summary import read_columns

        view["columns"] = read_columns(columns)
    summary = Summary(load(model, **options))
    summary.view = view
    if summary.errors:
        raise ModelError(summary.errors, summary)
    return summary
