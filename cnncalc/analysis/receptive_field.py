"""Follows each input axis through the graph: the window that each value reads, and what it depends on beyond that."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from cnncalc.analysis.reach import Effort, Reach, Untraceable, joined
from cnncalc.core.numbers import Number
from cnncalc.core.shape import Layout, Shape, from_layout, to_layout
from cnncalc.graph import Graph, Node
from cnncalc.layers.base import Layer, Shapes
from cnncalc.layers.dependence import SAME_POSITION, Beyond, Dependence, Regrouped, Sampling, shifted

MAX_SIZES = 64  # of inputs whose windows meet in one value
WHOLE_AXIS: tuple[Beyond, ...] = ("statistics", "whole", "untraced")
_NO_WINDOW: tuple[Beyond, ...] = ("whole", "past", "untraced")


class Field(NamedTuple):
    """One entry for each spatial axis of the model's input."""

    size: tuple[int, ...] | None = None
    jump: tuple[Number, ...] | None = None
    local_size: tuple[int, ...] | None = None  # also where `size` is None, as beside a squeeze-and-excite gate
    whole_input: bool = False  # whether each value also depends on all of some axis


# A followed axis that a reshape has merged with others, and that another may bring back: the positions of the merged
# axis's factors that vary more slowly, its own size, and its reach.
_Factor = tuple[int, int, Reach]
Axis = Reach | tuple[_Factor, ...] | None  # None where a tensor's axis follows no input axis
Axes = tuple[Axis, ...]


class Trace:
    """`windows` are by the input's shape, with 0 for a volume's channels: inputs of other sizes are followed apart."""

    def __init__(self, windows: dict[Shape, Axes], beyond: Iterable[Beyond] = ()) -> None:
        self.windows, self.beyond = windows, frozenset(beyond)
        self.field = _field(windows, self.beyond)
        self.follows_channels = any(map(itemgetter(0), windows.values()))

    def reaches(self) -> list[Reach]:
        return [reach for axes in self.windows.values() for reach in _reaches(axes)]


def receptive_fields(graph: Graph) -> list[Field]:
    fields = dict.fromkeys([node.name for node in graph.nodes], Field())
    fields |= {node.name: trace.field for node, trace in Tracer(graph) if node.shape[1:]}
    return list(fields.values())


class Tracer:
    """Iterating gives each node that depends on an input. Until the next, `traces` still has those of its sources."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._effort = graph, Effort()
        self._has_volume = any(len(shape) > 1 for shape in graph.inputs.values())
        self.marks: list[tuple[Beyond, int, str]] = []  # what goes beyond a window, on which input axis, and where
        # A flat input is followed too, since an embedding makes a sequence of it.
        self.traces = {
            name: Trace(
                {(0, *shape[1:]): (None, *map(Reach, range(len(shape) - 1)))} if shape[1:] else {shape: (Reach(0),)}
            )
            for name, shape in graph.inputs.items()
        }

    def __iter__(self) -> Iterator[tuple[Node, Trace]]:
        traces, last_use = self.traces, self._graph.last_use
        models = {node.like for node in self._graph.nodes}
        for step, node in enumerate(self._graph.nodes):
            sources = node.sources
            if traces.keys().isdisjoint(sources):
                continue
            dependence, is_pointwise = _dependence(node.layer, node.input_shapes, node.shape)
            if not is_pointwise or ((trace := traces[sources[0]]).follows_channels and dependence):
                trace = self._through(node, dependence)
            traces[node.name] = trace
            for value in node.outputs[1:]:
                traces[value.name] = Trace({}, ["whole"])
                if value.name in last_use:
                    self.marks += [("whole", each.input_axis, node.name) for each in trace.reaches()]
            yield node, trace
            for source in sources:
                if last_use[source] == step and source not in models:
                    traces.pop(source, None)

    def _through(self, node: Node, dependence: Dependence | Regrouped) -> Trace:
        traces = self.traces
        arriving: dict[Shape, list[tuple[int, Axes]]] = {}
        beyond: set[Beyond] = set()
        for place, source in enumerate(node.sources):
            if source in traces:
                beyond |= traces[source].beyond
                for size, axes in traces[source].windows.items():
                    arriving.setdefault(size, []).append((place, axes))
        windows, marked = {}, len(self.marks)
        for size, paths in arriving.items():
            self._node, self._size, self._paths = node, size, len(paths)
            try:
                if len(arriving) > MAX_SIZES:
                    raise Untraceable
                moved = [self._moved(axes, place, dependence) for place, axes in paths]
                if any(axes := self._joined(moved) if node.sources[1:] else moved[0]):
                    windows[size] = axes
                if node.like in traces:  # it follows that size at every input only if the two have one jump
                    jumps = {reach.input_axis: reach.jump for reach in traces[node.like].reaches()}
                    drifting = [each for each in _reaches(axes) if jumps.get(each.input_axis) != each.jump]
                    self._mark("anchored", drifting, node.name)
            except Untraceable:
                self._mark("untraced", [axis for _, axes in paths for axis in axes], node.name)
        for kind, _, _ in self.marks[marked:]:
            beyond.add(kind)
        return Trace(windows, beyond)

    def _moved(self, axes: Axes, place: int, dependence: Dependence | Regrouped) -> Axes:
        """The output's axes, as far as they come from one source."""
        node, shapes = self._node, self._node.input_shapes
        shape = shapes[place]
        if dependence is SAME_POSITION and shape == node.shape:
            return axes
        if isinstance(dependence, Regrouped):
            return self._regrouped(axes, shape, node.shape, dependence.layout)
        if len(shape) != len(node.shape if dependence is SAME_POSITION else shapes[0]):
            dependence = (None,) * len(node.shape)
        elif dependence is SAME_POSITION:
            return tuple([self._broadcast(axis, place, index) for index, axis in enumerate(axes)])
        followed = [sampling.axis for sampling in dependence if sampling]
        for index, axis in enumerate(axes):
            if axis and index not in followed:
                self._lose(axis, place, index)
        pairs = zip(dependence, node.shape, strict=True)
        return tuple([each and self._sampled(axes[each.axis], each, place, size) for each, size in pairs])

    def _sampled(self, axis: Axis, sampling: Sampling, place: int, size: int) -> Axis:
        if not axis:
            return None
        if sampling.beyond == "joined":  # only constants before and after it make a plain shift
            offset = sum([shape[sampling.axis] for shape in self._node.input_shapes[:place]])
            if self._paths > 1 or not isinstance(axis, Reach):
                raise Untraceable
            return axis.through(shifted(sampling.axis, -offset), self._effort)
        if sampling.beyond:
            is_reversed = sampling.beyond == "past" and not (isinstance(axis, Reach) and axis.advance > 0)
            self._mark("whole" if is_reversed else sampling.beyond, [axis], self._node.name)
        if isinstance(axis, Reach):
            return axis.through(sampling, self._effort)
        if not sampling.keeps_positions or self._node.input_shapes[place][sampling.axis] != size:
            raise Untraceable
        return axis

    def _broadcast(self, axis: Axis, place: int, index: int) -> Axis:
        size = self._node.input_shapes[place][index]
        if not axis or size == self._node.shape[index]:
            return axis
        if size > 1:
            raise Untraceable
        self._lose(axis, place, index)
        return None

    def _regrouped(self, axes: Axes, shape: Shape, output: Shape, layout: Layout) -> Axes:
        """A followed axis survives inside one new axis. One that is split can't be followed."""
        factors, slower = [], 1
        for index in to_layout(tuple(range(len(shape))), layout):
            axis = axes[index]
            parts = [(1, shape[index], axis)] if isinstance(axis, Reach) else axis or ()
            factors += [(outer * slower, length, reach, index) for outer, length, reach in parts]
            slower *= shape[index]
        regrouped: list[Axis] = []
        slower = 1
        for place, size in enumerate(to_layout(output, layout)):
            inside = [
                (outer, length, reach, index)
                for outer, length, reach, index in factors
                if not (outer % slower or slower * size % (outer * length)) and (length > 1) == (size > 1)
            ]
            if size == 1:  # of several in a row, the channels are the least likely to be it
                is_channels = place == to_layout(tuple(range(len(output))), layout).index(0) and output[1:]
                inside = inside[: not is_channels]
            factors = [each for each in factors if each not in inside]
            found = tuple([(outer // slower, length, reach) for outer, length, reach, _ in inside])
            regrouped.append(next((reach for _, length, reach in found if length == size), found or None))
            slower *= size
        for _, length, reach, index in factors:
            if length > 1:
                self._mark("untraced", [reach], self._node.name)
            else:
                self._lose(reach, 0, index)
        return from_layout(tuple(regrouped), layout)

    def _joined(self, paths: list[Axes]) -> Axes:
        node = self._node
        axes = tuple(map(self._joined_axis, node.shape, zip(*paths, strict=True))) if paths[1:] else paths[0]
        if len(reaches := _reaches(axes)) > len({reach.input_axis for reach in reaches}):
            raise Untraceable
        for source, shape in zip(node.sources, node.input_shapes, strict=False):
            if source not in self.traces and len(shape) == len(axes) and not self._is_uniform(source):
                varying = [axis for axis, old, new in zip(axes, shape, node.shape, strict=True) if 1 < old == new]
                self._mark("anchored", varying, source)
        return axes

    def _joined_axis(self, size: int, candidates: Sequence[Axis]) -> Axis:
        distinct = set(filter(None, candidates))
        if len(distinct) < 2:
            return distinct.pop() if distinct else None
        if len(reaches := [each for each in distinct if isinstance(each, Reach)]) == len(distinct):
            if len({reach.jump for reach in reaches}) > 1:
                self._mark("anchored", reaches, self._node.name)
            return joined(reaches, size, self._effort)
        merged = [each for each in distinct if not isinstance(each, Reach)]
        if reaches or len({tuple([part[:2] for part in parts]) for parts in merged}) > 1:
            raise Untraceable
        return tuple(
            (slower, length, joined([parts[place][2] for parts in merged], length, self._effort))
            for place, (slower, length, _) in enumerate(merged[0])
        )

    def _is_uniform(self, constant: str) -> bool:
        node = self._graph.node(constant)
        return bool(node and node.layer.uniform_value is not None)

    def _lose(self, axis: Axis, place: int, index: int) -> None:
        """Marks the layer that mixes an axis away, or else the one that had shrunk it to a single position."""
        culprit, shape = self._node, self._node.input_shapes[place]
        if self._has_volume and self._size[0] and len(shape) == 1:
            return  # a vector beside a volume only conditions it
        earlier = self._graph.node(culprit.sources[place])
        while earlier and earlier.sources and len(earlier.shape) == len(shape) and earlier.shape[index] == 1:
            culprit, earlier = earlier, self._graph.node(earlier.sources[0])
        self._mark("untraced" if culprit.layer.opaque else "whole", [axis], culprit.name)

    def _mark(self, kind: Beyond, axes: Iterable[Axis], layer: str) -> None:
        sizes = self._size[1:] or self._size
        long = {reach.input_axis for reach in _reaches(axes) if sizes[reach.input_axis] > 1}
        self.marks += [(kind, axis, layer) for axis in long]


@lru_cache(maxsize=4096)
def _dependence(layer: Layer, inputs: Shapes, output: Shape) -> tuple[Dependence | Regrouped, bool]:
    """And whether each value reads only its own position of a lone input, as in a 1×1 convolution."""
    dependence = layer.dependence(inputs, output)
    if dependence is SAME_POSITION or isinstance(dependence, Regrouped) or inputs[1:] or inputs[0][1:] != output[1:]:
        return dependence, dependence is SAME_POSITION and len(inputs) == 1
    for axis, each in enumerate(dependence):
        if not (each and each.axis == axis and each.keeps_positions and not each.beyond) and (axis or each):
            return dependence, False
    return dependence, True


def _reaches(axes: Iterable[Axis]) -> list[Reach]:
    found = []
    for axis in filter(None, axes):
        found += [axis] if isinstance(axis, Reach) else [reach for _, _, reach in axis]
    return found


def _field(windows: dict[Shape, Axes], beyond: frozenset[Beyond]) -> Field:
    """Among inputs of different sizes, the largest field on each axis counts."""
    widest: dict[int, tuple[int, Number]] = {}
    rank = 1
    for sizes, axes in windows.items():
        rank = max(rank, len(sizes) - 1)
        for reach in axes:
            if isinstance(reach, Reach) and (size := reach.size) > widest.get(reach.input_axis, (-1,))[0]:
                widest[reach.input_axis] = size, reach.jump
    whole = not beyond.isdisjoint(WHOLE_AXIS)
    if len(widest) < rank:
        return Field(whole_input=whole)
    local, jumps = zip(*[widest[axis] for axis in range(rank)], strict=True)
    return Field(local, jumps, local, whole) if beyond.isdisjoint(_NO_WINDOW) else Field(None, None, local, whole)
