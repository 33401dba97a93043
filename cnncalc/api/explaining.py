"""`explain`: the arithmetic behind the figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from cnncalc.analysis import Analysis
from cnncalc.api.models import ModelLike, Options, load
from cnncalc.api.results import Block, Record, Result
from cnncalc.api.summary import Summary
from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.core.garbage import seldom_collected
from cnncalc.explanation import Working, select_working
from cnncalc.explanation.selection import read_topics, with_topics
from cnncalc.report.explanation import all_sections, as_text
from cnncalc.report.explanation_formats import as_latex, as_markdown, explanation_record, section_record

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Explanation(Result):
    """`analysis` has the figures, and `workings` the equations as objects. Its records are the equations."""

    symbols = True  # whether it ends with their meanings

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
            yield (write or partial(as_text, width=width))(self.workings, layout, glossary=self.symbols)

    _repr_markdown_ = Result.markdown


@seldom_collected()
def explain(
    model: ModelLike,
    layer: str | None = None,
    *,
    only: str | Sequence[str] = (),
    symbols: bool = True,
    **options: Unpack[Options],
) -> Explanation:
    """The working of every layer, or of one `layer` or path. Raises `ModelError` if the model can't be built.

    `only` keeps some topics, as in `"output,weights"`, and the layers that have something to work out for them.
    Without `symbols`, their meanings are left out.

    >>> explain("lenet5", "conv1").records()[0]["topic"]
    'given'
    """
    topics, summary = read_topics(only), Summary(load(model, **options))
    workings = select_working(summary, layer)
    shown = {working.name for working in workings}  # warnings about other layers would bury the one asked for
    found = [each for each in summary.diagnostics if layer is None or each.severity == "error" or each.layer in shown]
    explanation = Explanation(summary, with_topics(workings, topics) if topics else workings, found)
    explanation.symbols = symbols
    if summary.errors:
        raise ModelError(summary.errors, explanation)
    return explanation
