"""The totals of a model for each combination of variables and inputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice, product
from math import prod
from typing import Any, NamedTuple, Protocol

from cnncalc.analysis import Totals
from cnncalc.core.diagnostics import Diagnostic, ModelError, UsageError, suggest
from cnncalc.core.dtypes import MODEL_DTYPES
from cnncalc.core.limits import MAX_POINTS
from cnncalc.core.notation import split_sizes
from cnncalc.core.overrides import InputSize, Overrides, as_typed, resolve_inputs
from cnncalc.core.shape import MAX_SIZE, Layout, Shape, format_sizes
from cnncalc.formats.spec.source import SpecSource
from cnncalc.graph import Graph, Source, SpecDetails
from cnncalc.search.amounts import figure_named, read_amount
from cnncalc.search.baseline import Start, starting_point
from cnncalc.search.values import check_count, read_values

_SETTINGS = ("batch", "dtype")


class Dimension(NamedTuple):
    name: str  # a variable, `input`, `input.NAME`, `batch` or `dtype`
    values: Sequence[InputSize]  # as they would be typed; only an input's may be a tuple

    @property
    def is_input(self) -> bool:
        return self.name.partition(".")[0] == "input"


class SweepPoint(NamedTuple):
    """One combination. If it fails, `totals` is None and `error` says why."""

    over: dict[str, str]  # each swept name's value, as typed
    set: dict[str, Any]  # the swept variables, as numbers, lists and words
    inputs: Mapping[str, Shape]
    outputs: Mapping[str, Shape]
    batch: int
    dtype: str
    layout: Layout | None
    totals: Totals | None
    error: Diagnostic | None
    fits: bool  # whether it builds and is within the limits, beyond doubt
    over_budget: list[str]  # the figures that exceed the spec's own `budget`
    amounts: Mapping[str, int]  # the totals, and any other figure that is limited, such as `training_bytes`
    doubts: Sequence[Diagnostic]  # the warnings that its figures may be wrong

    @property
    def input(self) -> Shape | None:
        """The first input's shape."""
        return next(iter(self.inputs.values()), None)


def read_dimension(name: str, values: str | Iterable[object]) -> Dimension:
    if isinstance(values, str) or not isinstance(values, Iterable):
        return Dimension(name, read_values(name, str(values)))
    listed = list(islice(values, MAX_POINTS + 1))
    if len(listed) > MAX_POINTS:
        raise UsageError(f"over: `{name}` has more values than the limit of {MAX_POINTS:,}")
    is_input = Dimension(name, ()).is_input
    return Dimension(
        name, [tuple(each) if is_input and isinstance(each, list | tuple) else as_typed(each) for each in listed]
    )


def read_limits(within: Iterable[tuple[str, object]]) -> dict[str, int]:
    """Fields of the totals → the most that each may be."""
    limits: dict[str, int] = {}
    for name, amount in within:
        figure = figure_named(name, "--within")
        limit = read_amount(figure, amount, "--within")
        limits[figure] = min(limit, limits.get(figure, limit))
    return limits


def check_dimensions(dimensions: Sequence[Dimension], overrides: Overrides) -> None:
    """What can be checked without the model."""
    names = [each.name for each in dimensions]
    if not names or not all(each.values for each in dimensions):
        raise UsageError("say what to sweep, as in `--over input=128..256:32` or `--over width=0.5,1`")
    fixed = [*overrides.variables, *(name for name in _SETTINGS if getattr(overrides, name))]
    if repeated := [name for name in names if names.count(name) > 1 or name in fixed]:
        raise UsageError(f"--over: `{repeated[0]}` is given twice; list all its values in one --over")
    check_count(prod(len(each.values) for each in dimensions), "the sweep")
    for dimension in dimensions:
        for value in dimension.values if dimension.is_input else ():
            if isinstance(value, str) and not split_sizes(value) and ":" not in value:
                help = "write sizes like 224,256 or 128..256:32, or shapes like 480x640"
                raise UsageError(f"--over {dimension.name}: `{value}` is not a size; {help}")


def sweep_start(source: Source, overrides: Overrides, dimensions: Sequence[Dimension]) -> Start:
    """A spec declares its variables. A constructor's keywords are known only by trying them, and it may need them."""
    keywords = {each.name: str(each.values[0]) for each in dimensions if not (each.is_input or each.name in _SETTINGS)}
    if not isinstance(source, SpecSource):
        overrides = overrides._replace(variables={**overrides.variables, **keywords})
    inputs = {_input_name(each.name): each.values[0] for each in dimensions if each.is_input}
    try:
        return starting_point(source, overrides, inputs)
    except UsageError as error:
        is_swept = any(f"`{name}`" in str(error) for name in keywords)
        raise UsageError(str(error).replace("--set:", "--over:" if is_swept else "--set:")) from None


class Judge(Protocol):
    def doubts(self, graph: Graph) -> list[Diagnostic]: ...
    def amounts(
        self, source: Source, overrides: Overrides, graph: Graph, figures: Iterable[str], limits: Mapping[str, int]
    ) -> tuple[dict[str, int], Graph]: ...


class Sweep:
    """Builds each combination as it is iterated. The last dimension runs fastest."""

    def __init__(self, start: Start, dimensions: Sequence[Dimension], limits: Mapping[str, int], judge: Judge) -> None:
        self.source, self.overrides, self.graph, _ = start
        self.dimensions, self.limits, self._judge = dimensions, limits, judge
        self.count = prod(len(each.values) for each in dimensions)
        known = {*self.graph.spec.variables, *self.overrides.variables}
        self.variables = [each.name for each in dimensions if each.name in known]
        for dimension in dimensions:
            self._check(dimension)

    def _check(self, dimension: Dimension) -> None:
        name, graph = dimension.name, self.graph
        if name in self.variables:
            return
        inputs = [f"input.{each}" for each in graph.inputs]
        if name == "input":
            try:
                resolve_inputs(graph.inputs, {None: 1}, None)
            except UsageError:
                raise UsageError(f"--over: say which input is meant: {', '.join(inputs)}") from None
        if name not in ("input", *inputs, *_SETTINGS):
            known = [*graph.spec.variables, "input", *inputs * (len(inputs) > 1), *_SETTINGS]
            help = suggest(name, known, "names that can be swept")
            raise UsageError(f"--over: {graph.name} has no variable `{name}`; {help}")
        for value in map(str, dimension.values):
            if name == "dtype" and value not in MODEL_DTYPES:
                raise UsageError(f"--over dtype: there is no `{value}`; {suggest(value, MODEL_DTYPES, 'types')}")
            if name == "batch" and not (value.isdecimal() and len(value) < 20 and 1 <= int(value) <= MAX_SIZE):
                raise UsageError(f"--over batch: `{value}` is not a whole number from 1 to 2^31")

    def __iter__(self) -> Iterator[SweepPoint]:
        names = [each.name for each in self.dimensions]
        for values in product(*(each.values for each in self.dimensions)):
            yield self._point(dict(zip(names, values, strict=True)))

    def _point(self, chosen: Mapping[str, InputSize]) -> SweepPoint:
        amounts: dict[str, int] = {}
        try:
            graph = self.source.build(overrides := self._overrides_for(chosen))
            if not (error := next(iter(graph.errors), None)):
                figures = [*self.limits, *(each.figure for each in graph.spec.budgets)]
                amounts, graph = self._judge.amounts(self.source, overrides, graph, figures, self.limits)
        except UsageError as refusal:
            error = Diagnostic("invalid-value", str(refusal), "sweep over other values", self.source.path)
            graph = self.graph._replace(input_values=(), output_names=(), spec=SpecDetails())
        except ModelError as fault:
            error = fault.diagnostics[0]
        doubts = [] if error else self._judge.doubts(graph)
        typed = {name: value_text(value) for name, value in chosen.items()}
        return SweepPoint(
            typed,
            {name: _plain(graph.spec.variables.get(name), typed[name]) for name in self.variables},
            graph.inputs,
            graph.outputs,
            graph.batch,
            graph.dtype,
            graph.layout,
            None if error else Totals(*map(amounts.__getitem__, Totals._fields)),
            error,
            not error and all(not doubts and amounts[figure] <= limit for figure, limit in self.limits.items()),
            [each.figure for each in graph.spec.budgets if amounts and amounts[each.figure] > each.limit],
            amounts,
            doubts,
        )

    def _overrides_for(self, chosen: Mapping[str, InputSize]) -> Overrides:
        given, graph = self.overrides, self.graph
        variables = {name: str(chosen[name]) for name in self.variables}
        others = {name: value for name, value in chosen.items() if name not in variables}
        sizes = {_input_name(name): value for name, value in others.items() if name not in _SETTINGS}
        if sizes and given.inputs:  # a swept size keeps the channels that --input gave
            sizes = dict(resolve_inputs(graph.inputs, sizes, graph.layout, layout_declared=False).items())
        return given._replace(
            inputs=sizes or given.inputs,
            variables={**given.variables, **variables},
            batch=int(str(others["batch"])) if "batch" in others else given.batch,
            dtype=str(others["dtype"]) if "dtype" in others else given.dtype,
        )


def _input_name(name: str) -> str | None:
    return name.partition(".")[2] or None


def value_text(value: InputSize) -> str:
    return format_sizes(value, "x") if isinstance(value, tuple) else str(value)


def _plain(value: object, otherwise: str | None) -> Any:
    """A variable's value as JSON would hold it."""
    if isinstance(value, Fraction):
        return value.numerator if value.denominator == 1 else float(value)
    if isinstance(value, list | tuple):
        return [_plain(each, None) for each in value]
    return value if isinstance(value, int | float | str) else otherwise
