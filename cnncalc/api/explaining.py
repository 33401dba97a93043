"""`explain`: the arithmetic behind the figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cnncalc.analysis import Analysis
from cnncalc.api.models import ModelLike, Options, load
from cnncalc.api.results import Block, Record, Result
from cnncalc.api.summary import Summary
from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.explanation import Working, select_working
from cnncalc.report.explanation import all_sections, as_text
from cnncalc.report.explanation_formats import as_latex, as_markdown, explanation_record, section_record

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Explanation(Result):
    """`analysis` has the figures, and `workings` the equations as objects. Its records are the equations."""

    def __init__(self, analysis: Analysis, workings: Sequence[Working], diagnostics: Sequence[Diagnostic] = ()) -> None:
        self.analysis, self.workings, self.diagnostics = analysis, workings, diagnostics

    def record(self) -> Record:
        return explanation_record(self.analysis, self.workings, self.diagnostics)

    def records(self) -> list[Record]:
        return [
            {"layer": working.name, "topic": section.topic, **equation}
            for working in self.workings
            for section in all_sections(working)
            for equation in section_record(section)["equations"]
        ]

    def _blocks(self, format: str, width: int | None) -> Iterator[Block]:
        layout, write = self.analysis.graph.layout, {"markdown": as_markdown, "latex": as_latex}.get(format)
        if self.workings:
            yield write(self.workings, layout) if write else as_text(self.workings, layout, width)

    _repr_markdown_ = Result.markdown


def explain(model: ModelLike, layer: str | None = None, **options: Unpack[Options]) -> Explanation:
    """The working of every layer, or of one `layer` or path. Raises `ModelError` if the model can't be built.

    >>> explain("lenet5", "conv1").records()[0]["topic"]
    'given'
    """
    summary = Summary(load(model, **options))
    workings = select_working(summary, layer)
    shown = {working.name for working in workings}  # warnings about other layers would bury the one asked for
    found = [each for each in summary.diagnostics if layer is None or each.severity == "error" or each.layer in shown]
    explanation = Explanation(summary, workings, found)
    if summary.errors:
        raise ModelError(summary.errors, explanation)
    return explanation
