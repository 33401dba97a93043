"""The ONNX graph being written, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.read.naming import Names
from cnncalc.formats.onnx.read.values import MAX_KNOWN_VALUES, Const, Step
from cnncalc.graph import Graph, Node
from cnncalc.layers import Layer


class Array(NamedTuple):
    """An initializer, whose values are uniform within `spread` of `mean`."""

    name: str
    dims: Shape
    mean: float
    spread: float
    node: Node


def inexpressible(what: str, help: str) -> Fault:
    return Fault("cannot-convert", f"is {what}", help)


def check_pieces(count: int, what: str) -> None:
    if count > MAX_KNOWN_VALUES:
        raise inexpressible(f"{what}, which in ONNX takes over {MAX_KNOWN_VALUES:,} slices", "make it smaller")


class Draft:
    node: Node  # the one being written

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes = {node.name: node for node in graph.nodes}
        self.readers: dict[str, list[Node]] = {name: [] for name in (*graph.inputs, *self.nodes)}
        for node in graph.nodes:
            for source in node.sources:
                self.readers[source].append(node)
        self.names = Names(self.readers)
        self.steps: list[Step] = []
        self.arrays: dict[object, Array] = {}
        self._is_named = False

    @property
    def input(self) -> str:
        return self.node.sources[0]

    @property
    def shape(self) -> Shape:
        """Of `input`."""
        return self.node.input_shapes[0]

    def write(self, node: Node, emit: Emit) -> None:
        self.node, self._is_named, count = node, False, len(self.steps)
        emit(node.layer, self)
        if len(self.steps) == count:
            self.op("Identity", self.input)
        last = self.steps[-1]
        self.steps[-1] = last._replace(name=last.name if self._is_named else node.name, outputs=(node.name,))

    def op(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = self.names.take(f"{self.node.name}_{op.lower()}")
        self.steps.append(Step(op, name, inputs, (name,), attributes))
        return name

    def main(self, op: str, *inputs: str, **attributes: Any) -> str:
        """The node that takes the layer's name, where that is not the last."""
        output = self.op(op, *inputs, **attributes)
        self.steps[-1], self._is_named = self.steps[-1]._replace(name=self.node.name), True
        return output

    def integers(self, values: Iterable[int]) -> str:
        listed = tuple(values)
        return self.op("Constant", value=Const((len(listed),), listed, "int64"))

    def number(self, value: float) -> str:
        return self.op("Constant", value=Const((), (value,)))

    def filled(self, dims: Shape, value: float) -> str:
        if prod(dims) == 1:
            return self.op("Constant", value=Const(dims, (value,)))
        return self.op("ConstantOfShape", self.integers(dims), value=Const((1,), (value,)))

    def array(self, name: str, dims: Shape, mean: float = 0.0, spread: float = 0.1) -> str:
        """One of the layer's weights or buffers. Those that layers share are stored once."""
        owner, key = self.node, self.node.arrays[name].key
        if key not in self.arrays:
            self.arrays[key] = Array(self.names.take(f"{owner.name}.{name}"), dims, mean, spread, owner)
        stored = self.arrays[key]
        return stored.name if stored.dims == dims else self.op("Reshape", stored.name, self.integers(dims))

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        """Here and below, shapes and axes leave out the batch."""
        return self.op("Reshape", x, self.integers((0, *shape)))

    def permute(self, x: str, order: Sequence[int]) -> str:
        if list(order) == sorted(order):
            return x
        return self.op("Transpose", x, perm=(0, *(axis + 1 for axis in order)))

    def slice(self, x: str, taken: dict[int, range]) -> str:
        starts = [positions.start for positions in taken.values()]
        stops = [positions.stop if positions.stop >= 0 else -(2**62) for positions in taken.values()]
        axes, steps = [axis + 1 for axis in taken], [positions.step for positions in taken.values()]
        return self.op("Slice", x, *map(self.integers, (starts, stops, axes, steps)))

    def pad(self, x: str, pairs: Sequence[tuple[int, int]], mode: str = "constant", value: float = 0.0) -> str:
        if not any(map(any, pairs)):
            return x
        pads = self.integers(edges([(0, 0), *pairs]))
        return self.op("Pad", x, pads, *([self.number(value)] if value else []), mode=mode)


Emit = Callable[[Any, Draft], object]
Emitters = dict[type[Layer], Emit]


def edges(pairs: Sequence[tuple[int, int]]) -> Shape:
    """ONNX lists all the starts, and then all the ends."""
    return (*(before for before, _ in pairs), *(after for _, after in pairs))


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def last(axes: Iterable[int], rank: int) -> list[int]:
    """The order that moves `axes` to the end."""
    moved = sorted(axes)
    return [axis for axis in range(rank) if axis not in moved] + moved
