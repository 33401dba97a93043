"""The ONNX graph being written, as plain data."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import inf, prod, sqrt
from typing import Any, NamedTuple

from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.protobuf import Message
from cnncalc.formats.onnx.read.naming import Names
from cnncalc.formats.refusal import inexpressible, unwritable
from cnncalc.graph import Graph, Node
from cnncalc.layers import Layer

FLOAT, INT64, BOOL = 1, 7, 9  # element types
MAX_PIECES = 1024
_LARGEST_FLOAT = 3.4028235e38


class Initializer(NamedTuple):
    """Its values are uniform within `spread` of `mean`."""

    name: str
    dims: Shape
    mean: float
    spread: float
    node: Node


cannot = partial(inexpressible, "ONNX Runtime")


def check_pieces(count: int, what: str) -> None:
    if count > MAX_PIECES:
        raise unwritable(f"is {what}, which in ONNX takes over {MAX_PIECES:,} slices", "make it smaller")


class OnnxDraft:
    node: Node  # the one being written

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.names = Names(graph.values)
        self.nodes: list[Message] = []  # with their attributes as pairs of a name and a Python value
        self.arrays: dict[object, Initializer] = {}
        self._is_named = False

    @property
    def input(self) -> str:
        return self.node.sources[0]

    @property
    def shape(self) -> Shape:
        """Of `input`."""
        return self.node.input_shapes[0]

    def write(self, node: Node, emit: Emit) -> None:
        self.node, self._is_named, count = node, False, len(self.nodes)
        emit(node.layer, self)
        if len(self.nodes) == count:
            self.op("Identity", self.input)
        self.nodes[-1] |= {"output": [node.name]} | ({} if self._is_named else {"name": node.name})

    def op(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = self.names.take(f"{self.node.name}_{op.lower()}")
        self.nodes.append(
            {"op_type": op, "name": name, "input": inputs, "output": [name], "attribute": attributes.items()}
        )
        return name

    def main(self, op: str, *inputs: str, **attributes: Any) -> str:
        """The node that takes the layer's name, where that is not the last."""
        output = self.op(op, *inputs, **attributes)
        self.nodes[-1]["name"], self._is_named = self.node.name, True
        return output

    def further_outputs(self, count: int) -> list[str]:
        """Of the node just written."""
        outputs = self.nodes[-1]["output"]
        outputs += [self.names.take(outputs[0]) for _ in range(count)]
        return list(outputs[1:])

    def give(self, value: str, x: str) -> None:
        """Make `x` one of the layer's further outputs."""
        self.op("Identity", x)
        self.nodes[-1]["output"] = [value]

    def integers(self, values: Iterable[int]) -> str:
        listed = tuple(values)
        return self.op("Constant", value=tensor((len(listed),), listed, INT64))

    def number(self, value: float) -> str:
        return self.op("Constant", value=tensor((), (value,)))

    def filled(self, dims: Shape, value: float) -> str:
        if prod(dims) == 1:
            return self.op("Constant", value=tensor(dims, (value,)))
        return self.op("ConstantOfShape", self.integers(dims), value=tensor((1,), (value,)))

    def array(self, name: str, dims: Shape, mean: float = 0.0, spread: float = 0.1) -> str:
        """One of the layer's weights or buffers. Those that layers share are stored once."""
        owner, key = self.node, self.node.arrays[name].key
        if key not in self.arrays:
            self.arrays[key] = Initializer(self.names.take(f"{owner.name}.{name}"), dims, mean, spread, owner)
        stored = self.arrays[key]
        return stored.name if stored.dims == dims else self.op("Reshape", stored.name, self.integers(dims))

    def concat(self, parts: Sequence[str], axis: int) -> str:
        return self.op("Concat", *parts, axis=axis) if parts[1:] else parts[0]

    def over_batch(self, value: str, shape: Shape) -> str:
        batch = self.op("Shape", next(iter(self.graph.inputs)), end=1)
        return self.op("Expand", value, self.concat([batch, self.integers(shape)], 0))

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


Emit = Callable[[Any, OnnxDraft], object]
Emitters = dict[type[Layer], Emit]


def tensor(dims: Shape, values: Sequence[float], element_type: int = FLOAT) -> Message:
    if element_type == FLOAT:
        values = [value if abs(value) <= _LARGEST_FLOAT else value * inf for value in values]
    data = struct.pack(f"<{len(values)}{'f' if element_type == FLOAT else 'q'}", *values)
    return {"dims": dims, "data_type": element_type, "raw_data": [data]}


def edges(pairs: Sequence[tuple[int, int]]) -> Shape:
    """ONNX lists all the starts, and then all the ends."""
    return (*(before for before, _ in pairs), *(after for _, after in pairs))


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def last(axes: Iterable[int], rank: int) -> list[int]:
    """The order that moves `axes` to the end."""
    moved = sorted(axes)
    return [axis for axis in range(rank) if axis not in moved] + moved


def learned(draft: OnnxDraft) -> dict[str, str]:
    """The weights, drawn so that values keep their scale from layer to layer."""
    arrays = draft.node.layer_arrays
    if draft.node.layer.role("weight") == "fixed":
        return {name: draft.filled(dims, 1 / prod(dims[1:])) for name, dims in arrays.items()}
    spreads = {name: 0.1 if name.startswith("bias") else sqrt(3 / prod(dims[1:])) for name, dims in arrays.items()}
    return {name: draft.array(name, dims, spread=spreads[name]) for name, dims in arrays.items()}
