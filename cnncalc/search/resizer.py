"""One model at other input sizes: which axes of which inputs change, and what a build at a size shows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from cnncalc.analysis import Analysis
from cnncalc.analysis.coverage import Unread, unread_positions
from cnncalc.core.diagnostics import Diagnostic, UsageError, suggest
from cnncalc.core.overrides import InputSize
from cnncalc.core.shape import AXIS_NAMES, MAX_SIZE, Shape, axis_name
from cnncalc.graph import Graph
from cnncalc.search.baseline import Start, errors_of

STAND_IN: dict[str | None, InputSize] = {None: 224}  # for a model that leaves its size open


class Trial(NamedTuple):
    """A build: its first error or, if it has none, its first dropped positions."""

    error: Diagnostic | None
    drop: Unread | None

    @property
    def exact(self) -> bool:
        return not (self.error or self.drop)


class Resizer:
    """`names` are the inputs that change, and `axes` the axes of their shapes. All else stays as it is in `graph`."""

    def __init__(self, start: Start, axes: Sequence[str], names: Sequence[str]) -> None:
        self.source, self.overrides, self.graph, self.size_is_open = start
        self.names = _varied_inputs(self.graph, names)
        shape = self.graph.inputs[self.names[0]]
        spatial = range(1, len(shape)) or range(1)
        self.axis_names = {axis: axis_name(axis, len(shape)) if axis else "length" for axis in spatial}
        self.axes = sorted({self._axis(word, len(shape)) for word in axes}) or list(spatial)
        self.own_size = tuple(shape[axis] for axis in self.axes)
        self.fixed_sizes: dict[str | None, Diagnostic] = {}  # warnings of sizes that do not follow the input

    def _axis(self, word: str, rank: int) -> int:
        for axis, name in self.axis_names.items():
            if word.lower() == name or (word.lower() == name[0] and rank in AXIS_NAMES):
                return axis
        help = suggest(word, self.axis_names.values(), "axes that can vary")
        raise UsageError(f"--axis: input `{self.names[0]}` has no spatial axis `{word}`; {help}")

    def build(self, size: int | Shape) -> Graph:
        """At one size for all the varied axes, or one for each."""
        sizes = dict.fromkeys(self.axes, size) if isinstance(size, int) else dict(zip(self.axes, size, strict=True))
        inputs: dict[str | None, InputSize] = {
            name: tuple([sizes.get(axis, old) for axis, old in enumerate(shape)]) if name in self.names else shape
            for name, shape in self.graph.inputs.items()
        }
        return self.source.build(self.overrides._replace(inputs=inputs))

    def attempt(self, size: int | Shape) -> Trial:
        graph = self.build(size)
        if errors := errors_of(graph):
            return Trial(errors[0], None)
        self.fixed_sizes.update({each.layer: each for each in graph.diagnostics if each.rule == "fixed-size"})
        return Trial(None, next((each for each in _drops(graph) if each not in self.held_drops), None))

    def stored_values(self, size: int | Shape) -> int:
        return sum([cost.params + cost.buffers for cost in Analysis(self.build(size)).costs])

    @cached_property
    def held_drops(self) -> _Drops:
        """What is dropped along the axes and inputs that are held still. No size that is tried can mend that."""
        holds_something = len(self.axes) < len(self.axis_names) or len(self.names) < len(self.graph.inputs)
        if not holds_something:
            return _Drops([])
        elsewhere = _Drops(_drops(self.build(min(2 * max(self.own_size) + 1, MAX_SIZE))))
        return _Drops([each for each in _drops(self.graph) if each in elsewhere])


class _Drops:
    """Drops that are told apart by their layer, axis and window alone, so that they compare across builds."""

    def __init__(self, drops: Sequence[Unread]) -> None:
        self.first = drops[0] if drops else None
        self._keys = {(each.node.name, each.axis, each.window) for each in drops}

    def __contains__(self, drop: Unread) -> bool:
        return (drop.node.name, drop.axis, drop.window) in self._keys


def _drops(graph: Graph) -> list[Unread]:
    return [each for each in unread_positions(graph) if each.dropped]


def _varied_inputs(graph: Graph, names: Sequence[str]) -> list[str]:
    """By default the first volume and those of the same size; failing any, the flat inputs in the same way."""
    inputs = graph.inputs
    for name in names:
        if name not in inputs:
            raise UsageError(f"--vary: the model has no input named `{name}`; {suggest(name, inputs, 'inputs')}")
    if len({len(inputs[name]) for name in names}) > 1:
        raise UsageError(f"--vary: {', '.join(names)} differ in their number of axes, so they can't vary together")
    if not inputs:
        raise UsageError(f"{graph.name} has no input to resize")
    candidates = [name for name in inputs if len(inputs[name]) > 1] or list(inputs)
    first = inputs[candidates[0]]
    alike = [name for name in candidates if (inputs[name][1:] or inputs[name]) == (first[1:] or first)]
    return list(dict.fromkeys(names)) or alike
