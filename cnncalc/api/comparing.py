"""`diff`: what a change does to shapes and costs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from cnncalc.api.models import ModelLike, Options, Pairs, load, pairs_of
from cnncalc.api.results import Block, Record, Result, error_message, unanswered
from cnncalc.api.summary import Summary
from cnncalc.comparison.diff import Comparison, compare, read_allowances
from cnncalc.report.diff import change_row, diff_record, excess, layers_grid, tally, totals_grid, uncompared_record
from cnncalc.report.escape import markdown

if TYPE_CHECKING:
    from typing_extensions import Unpack

USUAL_LAYERS = 60


class Diff(Result, Comparison):
    """Its records are the layers that differ."""

    most_layers: int | None = USUAL_LAYERS

    @property
    def passed(self) -> bool:
        return self.ok

    def record(self) -> Record:
        return diff_record(self)

    def records(self) -> list[Record]:
        return [change_row(self, change) for change in self.layers]

    def messages(self, format: str = "text") -> Iterator[str]:
        yield from super().messages(format)
        yield from (error_message(excess(self, each)) for each in self.exceeded)

    def _blocks(self, format: str, width: int | None) -> Iterator[Block]:
        yield totals_grid(self)
        if format == "markdown":
            yield from (f"**Over the limit:** {markdown(excess(self, each))}." for each in self.exceeded)
        yield layers_grid(self, self.most_layers, format in ("markdown", "html")) if self.layers else tally(self)


def diff(
    old: ModelLike,
    new: ModelLike,
    *,
    fail_over: Pairs[int | str] | None = None,
    all_layers: bool = False,
    **options: Unpack[Options],
) -> Diff:
    """The totals of both, and the layers that differ. Raises `ModelError` if either can't be built.

    `ok` is false if a figure grew by more than `fail_over` allows. The table lists 60 layers, unless `all_layers`.
    Options apply to both models; `load` gives one its own.

    >>> diff("resnet18", "resnet34", fail_over={"macs": "5%"}).ok
    False
    """
    allowances = read_allowances(pairs_of(fail_over))
    before, after = (Summary(load(model, **options)) for model in (old, new))
    if errors := {str(each): each for each in (*before.errors, *after.errors)}:  # once, if both have it
        raise unanswered(list(errors.values()), partial(uncompared_record, before.graph, after.graph))
    result = Diff(*compare(before, after, allowances))
    result.most_layers = None if all_layers else USUAL_LAYERS
    return result
