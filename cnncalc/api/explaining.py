"""`explain`, `layer` and `solve`: the arithmetic behind the figures, and one layer with no file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from click import unstyle

from cnncalc.analysis import Analysis
from cnncalc.api.models import ModelLike, Options, analyze, with_options
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.overrides import InputSize, Overrides
from cnncalc.core.shape import Layout
from cnncalc.explanation import Working, select_working
from cnncalc.report.explanation import as_text
from cnncalc.report.explanation_formats import as_latex, as_markdown, explanation_record
from cnncalc.solver.single_layer import Request, build_layer, own_names
from cnncalc.solver.solutions import Solution, solve_layer

if TYPE_CHECKING:
    from typing_extensions import Unpack

Inputs = InputSize | Sequence[int] | Sequence[InputSize]


class Explanation:
    """Print it, or show it in a notebook. `analysis` has the figures, and `workings` the equations as objects."""

    def __init__(self, analysis: Analysis, workings: Sequence[Working]) -> None:
        self.analysis, self.workings = analysis, workings

    def text(self, width: int | None = 80) -> str:
        return unstyle(as_text(self.workings, self.analysis.graph.layout, width))

    def markdown(self) -> str:
        return as_markdown(self.workings, self.analysis.graph.layout)

    def latex(self) -> str:
        return as_latex(self.workings, self.analysis.graph.layout)

    def record(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return explanation_record(self.analysis, self.workings, self.analysis.graph.diagnostics)

    def __repr__(self) -> str:
        return self.text()

    _repr_markdown_ = markdown


def explain(model: ModelLike, layer: str | None = None, **options: Unpack[Options]) -> Explanation:
    """The working of every layer, or of one layer or path. Raises `ModelError` if the model can't be built."""
    analysis = analyze(model, **options)
    return Explanation(analysis, select_working(analysis, layer))


def layer(
    type: str,
    input: Inputs = (),
    *,
    layout: Layout | None = None,
    batch: int | None = None,
    dtype: str | None = None,
    **arguments: object,
) -> Explanation:
    """One layer's figures and working, with `arguments` as in a spec. Raises `ModelError` if it does not fit.

    A shape is text, or a channels-first tuple; a layer with several inputs takes a list of shapes.
    """
    overrides = with_options(Overrides(), {"batch": batch, "dtype": dtype})
    graph = build_layer(Request(type, _shapes(input), own_names(type, arguments), layout, overrides))
    if not graph.complete:
        raise ModelError(graph.diagnostics)
    analysis = Analysis(graph)
    return Explanation(analysis, select_working(analysis, total=False))


def solve(
    type: str, input: Inputs, output: InputSize, *, layout: Layout | None = None, top: int = 10, **arguments: object
) -> list[Solution]:
    """The kernels, strides and paddings, of those left out, that give `output`; simplest first, and empty if none."""
    return solve_layer(Request(type, _shapes(input), own_names(type, arguments), layout), output, top).solutions


def _shapes(given: Any) -> list[InputSize]:
    one_shape = isinstance(given, str | int) or (given and all(isinstance(size, int) for size in given))
    return [each if isinstance(each, str | int) else tuple(each) for each in ([given] if one_shape else given)]
