"""`layer` and `solve`: one layer with no file, and the settings that give it a size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from cnncalc.analysis import Analysis
from cnncalc.api.explaining import Explanation
from cnncalc.api.models import with_options
from cnncalc.api.results import Block, Record, Result
from cnncalc.core.diagnostics import ModelError, UsageError
from cnncalc.core.overrides import InputSize, Overrides
from cnncalc.core.shape import Layout, Shape, format_sizes
from cnncalc.explanation import Working, select_working
from cnncalc.explanation.outputs import trace_sizes
from cnncalc.graph import Graph
from cnncalc.report.explanation_tables import (
    extent_rows,
    extents_grid,
    figures_grid,
    solution_row,
    solutions_grid,
    solutions_record,
)
from cnncalc.solver.extents import find_inputs, with_stand_ins
from cnncalc.solver.layer_types import LayerType, type_families
from cnncalc.solver.single_layer import MOST_REPEATS, Request, build_layer
from cnncalc.solver.solutions import MOST_SOLUTIONS, Solution, Solved, solve_layer

__all__ = ["MOST_REPEATS", "MOST_SOLUTIONS", "LayerType", "layer", "solve", "solve_input", "type_families"]

Inputs = InputSize | Sequence[int] | Sequence[InputSize]
_Explained = TypeVar("_Explained", bound=Explanation)


class _LayerExplanation(Explanation):
    def _blocks(self, format: str, width: int | None) -> Iterator[Block]:
        if self.analysis.graph.complete and self.analysis.graph.nodes:
            yield figures_grid(self.analysis)
        yield from super()._blocks(format, width)


class Extents(Explanation):
    """The sizes and fields of layers whose channels are not known. In `analysis`, those are stood in for.

    `input_size` and `output_size` are None if no size was given. `inputs` has the sizes along each axis that give the
    output, if that was the question. Its records are the layers.
    """

    symbols = False

    def __init__(self, graph: Graph, note: str, has_size: bool = True, inputs: Sequence[range] = ()) -> None:
        analysis, workings = Analysis(graph._replace(layout="channels_first")), []
        for layer, working in zip(analysis.layers, select_working(analysis, total=False), strict=False):
            sliding: Any = layer.node.layer
            if layer.node.layer.windows(shape := layer.node.input_shapes[0]):
                sections = [trace_sizes(sliding, shape)] * has_size
                sections += [each for each in working.sections if each.topic == "field"]
                before, after = [shape[1:]] * has_size, layer.shape[1:] * has_size
                workings.append(Working(layer.name, layer.type, before, after, sections))
        super().__init__(analysis, workings, graph.diagnostics)
        self.inputs, self._note, self._has_size = inputs, note, has_size
        rows = self.records() if graph.complete else [{}]
        self.input_size: Shape | None = rows[0].get("input_size")
        self.output_size: Shape | None = rows[-1].get("output_size")
        self.receptive_field: Shape | None = rows[-1].get("receptive_field")

    def record(self) -> Record:
        full = super().record()
        workings = {each["name"]: each["working"] for each in full["layers"]}
        layers = [row | {"shape": row["output_size"] and [None, *row["output_size"]]} for row in self.records()]
        return {
            **{name: full[name] for name in ("schema_version", "name", "symbols", "diagnostics")},
            **{name: getattr(self, name) for name in ("input_size", "output_size", "receptive_field")},
            "largest_input_size": [each[-1] for each in self.inputs] or None,
            "layers": [each | {"working": workings.get(each["name"], [])} for each in layers],
            "totals": None,
        }

    def records(self) -> list[Record]:
        return extent_rows(self.analysis, self._has_size)

    def _blocks(self, format: str, width: int | None) -> Iterator[Block]:
        if self.analysis.graph.complete:
            yield extents_grid(self.analysis, self._has_size, [self._note])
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
    repeat: int = 1,
    layout: Layout | None = None,
    batch: int | None = None,
    dtype: str | None = None,
    **arguments: object,
) -> Explanation:
    """One layer's figures and working. Raises `ModelError` if it does not fit.

    A convolution or pool with no filters, no channels or no input gives `Extents`: its sizes and field alone.

    Args:
        type: Such as `conv`, or a framework's name for it.
        input: Text, read in the order `layout`, or a channels-first tuple. Several inputs are a list of shapes.
        repeat: How many equal layers stand in a row.
        batch, dtype: As for `load`.
        arguments: The layer's own, as in a spec.

    >>> layer("conv", "227x227x3", filters=96, kernel=11, stride=4).analysis.layers[0].shape
    (96, 55, 55)
    >>> layer("conv", 7, kernel=3, stride=2).output_size, layer("conv", kernel=3, repeat=3).receptive_field
    ((3, 3), (7, 7))
    """
    request = _request(
        type, input, arguments, layout, with_options(Overrides(), {"batch": batch, "dtype": dtype}), repeat
    )
    has_size = bool(request.inputs) or not request.type.is_solvable
    request, missing = with_stand_ins(request if has_size else find_inputs(request, None)[0])
    graph = build_layer(request)
    if not has_size:
        return _checked(Extents(graph, "Give --input for the output's size.", has_size=False))
    if missing:
        needed = {"channels": "the input's channels (as in 32x32x3)", "filters": "--filters (-K)"}
        return _checked(Extents(graph, f"Parameters and MACs need {' and '.join(map(needed.__getitem__, missing))}."))
    analysis = Analysis(graph)
    return _checked(_LayerExplanation(analysis, select_working(analysis, total=repeat > 1), graph.diagnostics))


def solve_input(type: str, output: InputSize, *, repeat: int = 1, **arguments: object) -> Extents:
    """The input sizes from which a convolution or pool gives a size. Raises `ModelError` if there is none.

    Args:
        output: One size, or one for each spatial axis.
        type, repeat, arguments: As for `layer`.

    >>> solve_input("conv", 112, kernel=7, stride=2, padding=3).inputs
    [range(223, 225), range(223, 225)]
    """
    request = _request(type, (), arguments, None, Overrides(), repeat)
    if not request.type.is_solvable:
        raise UsageError(f"--output solves for convolutions and pools, and {request.type.name} has no window")
    request, inputs = find_inputs(request, output)
    graph = build_layer(with_stand_ins(request)[0])
    least, most = (format_sizes([each[end] for each in inputs]) for end in (0, -1))
    note = f"Only the input {least} gives this." if least == most else f"Every input from {least} to {most} gives this."
    return _checked(Extents(graph, note, inputs=inputs))


def _checked(explanation: _Explained) -> _Explained:
    if not explanation.analysis.graph.complete:
        raise ModelError(explanation.diagnostics, explanation)
    return explanation


def solve(
    type: str, input: Inputs, output: InputSize, *, layout: Layout | None = None, top: int = 10, **arguments: object
) -> Solutions:
    """Up to `top` kernels, strides and paddings, of those that `arguments` leave out, that turn `input` into `output`.

    `type`, `input`, `layout` and `arguments` are as for `layer`. `output` is a size, one for each axis, or a shape.

    >>> solve("conv", "224x224x3", 112, kernel=7)[0].stride
    (2, 2)
    """
    return Solutions(solve_layer(_request(type, input, arguments, layout, Overrides()), output, top))


def _request(
    word: str, given: Any, arguments: Record, layout: Layout | None, overrides: Overrides, repeat: int = 1
) -> Request:
    if not (isinstance(repeat, int) and 1 <= repeat <= MOST_REPEATS):
        raise UsageError(f"repeat must be a whole number from 1 to {MOST_REPEATS}, not {repeat!r}")
    one_shape = isinstance(given, str | int) or (given and all(isinstance(size, int) for size in given))
    shapes = [each if isinstance(each, str | int) else tuple(each) for each in ([given] if one_shape else given)]
    kind = LayerType(word)
    return Request(kind, shapes, kind.own_names(arguments), layout, overrides, repeat)
