"""Which axes of which inputs change, and how much building a search may do."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import inf
from time import process_time

from cnncalc.core.diagnostics import CnncalcError, UsageError, suggest
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import AXIS_NAMES, Shape, axis_name
from cnncalc.graph import Graph, Source

_WORK_OF_A_BUILD = 30
_WORK_OF_AN_IMPORTED_LAYER = 6


class BuildBudget:
    """Work is counted in a spec's layers, so that one file always gets the same answer.

    The first `builds` are granted whatever their work. `seconds` is for cost that size hides, as in a slow `forward`.
    """

    def __init__(self, graph: Graph, work: int = 60_000, builds: int = 64, seconds: float = inf) -> None:
        self._left, self._granted, self._deadline = work, builds, process_time() + seconds
        self._layer_work = 1 if graph.spec.item_outputs else _WORK_OF_AN_IMPORTED_LAYER
        self._layers = len(graph.needs)
        self.is_spent = False  # whether it has turned a build down, so that a search may have missed something

    def build(self, make: Callable[[], Graph], extra_work: int = 0) -> Graph | None:
        """None for a build that is refused, or that the budget does not cover."""
        work = _WORK_OF_A_BUILD + self._layer_work * self._layers + extra_work
        if (work > self._left and self._granted <= 0) or process_time() > self._deadline:
            self.is_spent = True
            return None
        self._left, self._granted = self._left - work, self._granted - 1
        try:
            graph = make()
        except CnncalcError:
            return None
        self._layers = max(self._layers, len(graph.needs))
        return graph


class Resizer:
    """`graph` is the source's build with `overrides`, and need not be complete.

    `names` are the inputs that change: by default the first volume and those of the same size or, failing any, the flat
    inputs in the same way. `axes` are the axes of their shapes that do. All else stays as it is in `graph`.
    """

    def __init__(
        self,
        source: Source,
        overrides: Overrides,
        graph: Graph,
        budget: BuildBudget | None = None,
        axes: Sequence[str] = (),
        names: Sequence[str] = (),
    ) -> None:
        self.source, self.overrides, self.graph, self.budget = source, overrides, graph, budget or BuildBudget(graph)
        self.names = _varied_inputs(graph.inputs, names)
        shape = graph.inputs[self.names[0]] if self.names else ()
        spatial = range(1, len(shape)) or range(len(shape))
        self.axis_names = {axis: axis_name(axis, len(shape)) if axis else "length" for axis in spatial}
        self.axes = sorted({self._axis(word, len(shape)) for word in axes}) or list(spatial)
        self.own_size = tuple(shape[axis] for axis in self.axes)  # empty if the graph has no input

    def shapes(self, size: int | Shape) -> dict[str, Shape]:
        """Every input's shape, at one size for all the varied axes or one for each."""
        sizes = dict.fromkeys(self.axes, size) if isinstance(size, int) else dict(zip(self.axes, size, strict=True))
        return {
            name: tuple([sizes.get(axis, old) for axis, old in enumerate(shape)]) if name in self.names else shape
            for name, shape in self.graph.inputs.items()
        }

    def build(self, shapes: Mapping[str, Shape]) -> Graph:
        """Outside the budget, for sizes that the user has asked for."""
        return self.source.build(self.overrides._replace(inputs=dict(shapes.items())))

    def attempt(self, shapes: Mapping[str, Shape]) -> Graph | None:
        """The build, complete or not. None if it is refused or over the budget, or if the model kept other inputs."""
        graph = self.budget.build(lambda: self.build(shapes))
        return graph if graph and graph.inputs == shapes else None

    def at(self, size: Shape) -> Graph | None:
        """An attempt with one size for each varied axis."""
        return self.attempt(self.shapes(size)) if len(size) == len(self.axes) else None

    def _axis(self, word: str, rank: int) -> int:
        for axis, name in self.axis_names.items():
            if word.lower() == name or (word.lower() == name[0] and rank in AXIS_NAMES):
                return axis
        help = suggest(word, self.axis_names.values(), "axes that can vary")
        raise UsageError(f"--axis: input `{self.names[0]}` has no spatial axis `{word}`; {help}")


def _varied_inputs(inputs: Mapping[str, Shape], names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in inputs:
            raise UsageError(f"--vary: the model has no input named `{name}`; {suggest(name, inputs, 'inputs')}")
    if len({len(inputs[name]) for name in names}) > 1:
        raise UsageError(f"--vary: {', '.join(names)} differ in their number of axes, so they can't vary together")
    sizes = {name: shape[1:] for name, shape in inputs.items() if len(shape) > 1} or inputs
    first = next(iter(sizes.values()), None)
    return list(dict.fromkeys(names)) or [name for name, size in sizes.items() if size == first]
