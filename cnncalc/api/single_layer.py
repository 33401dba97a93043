"""`layer` and `solve`: one layer with no file, and the settings that give it a size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from cnncalc.analysis import Analysis
from cnncalc.api.explaining import Explanation
from cnncalc.api.models import with_options
from cnncalc.api.results import Block, Record, Result
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.overrides import InputSize, Overrides
from cnncalc.core.shape import Layout
from cnncalc.explanation import select_working
from cnncalc.report.explanation_tables import figures_grid, solution_row, solutions_grid, solutions_record
from cnncalc.solver.layer_types import LayerType, type_families
from cnncalc.solver.single_layer import Request, build_layer
from cnncalc.solver.solutions import MOST_SOLUTIONS, Solution, Solved, solve_layer

__all__ = ["MOST_SOLUTIONS", "LayerType", "Solutions", "layer", "solve", "type_families"]

Inputs = InputSize | Sequence[int] | Sequence[InputSize]


class _LayerExplanation(Explanation):
    def _blocks(self, format: str, width: int | None) -> Iterator[Block]:
        if self.analysis.graph.complete and self.analysis.graph.nodes:
            yield figures_grid(self.analysis)
        yield from super()._blocks(format, width)


class Solutions(Result, list[Solution]):
    """A list, simplest first. If it is empty, `diagnostics` says which setting to leave out."""

    def __init__(self, solved: Solved) -> None:
        super().__init__(solved.solutions)
        self._solved, self.diagnostics = solved, [solved.failure] if solved.failure else []

    def record(self) -> Record:
        return solutions_record(self._solved)

    def records(self) -> list[Record]:
        return list(map(solution_row, self))

    def _blocks(self, format: str, width: int | None) -> list[Block]:
        return [solutions_grid(self._solved)] if self else []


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

    A shape is text, read in the order `layout`, or a channels-first tuple. Several inputs are a list of shapes.

    >>> layer("conv", "227x227x3", filters=96, kernel=11, stride=4).analysis.layers[0].shape
    (96, 55, 55)
    """
    overrides = with_options(Overrides(), {"batch": batch, "dtype": dtype})
    analysis = Analysis(graph := build_layer(_request(type, input, arguments, layout, overrides)))
    explanation = _LayerExplanation(analysis, select_working(analysis, total=False), graph.diagnostics)
    if not graph.complete:
        raise ModelError(graph.diagnostics, explanation)
    return explanation


def solve(
    type: str, input: Inputs, output: InputSize, *, layout: Layout | None = None, top: int = 10, **arguments: object
) -> Solutions:
    """Up to `top` kernels, strides and paddings, of those that `arguments` leave out, that turn `input` into `output`.

    >>> solve("conv", "224x224x3", 112, kernel=7)[0].stride
    (2, 2)
    """
    return Solutions(solve_layer(_request(type, input, arguments, layout, Overrides()), output, top))


def _request(word: str, given: Any, arguments: Record, layout: Layout | None, overrides: Overrides) -> Request:
    one_shape = isinstance(given, str | int) or (given and all(isinstance(size, int) for size in given))
    shapes = [each if isinstance(each, str | int) else tuple(each) for each in ([given] if one_shape else given)]
    kind = LayerType(word)
    return Request(kind, shapes, kind.own_names(arguments), layout, overrides)
