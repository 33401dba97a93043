"""How far one output reads on each side of its own position, and what that means for tiles and for causality."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import product
from math import ceil, inf, isfinite, lcm, prod
from typing import NamedTuple

from cnncalc.analysis.reach import Reach
from cnncalc.analysis.receptive_field import WHOLE_AXIS, Trace, Tracer
from cnncalc.core.numbers import Number
from cnncalc.core.window import ceil_div
from cnncalc.graph import Graph, Node
from cnncalc.graph.passes import not_needed
from cnncalc.layers import Upsample
from cnncalc.layers.dependence import Beyond, Regrouped

# What a layer of each kind does, after its name.
EFFECTS: dict[Beyond, str] = {
    "statistics": "normalises over the whole axis",
    "whole": "reads the whole axis",
    "past": "carries a state from all earlier positions",
    "untraced": "reads positions that can't be followed",
    "mirrored": "mirrors later positions into its padding",
    "wrapped": "pads each end with the other",
    "rounded": "may round positions up",
    "anchored": "depends on the input's size or on where a position is",
}
_DELAY = "give it `padding: causal`, or pad before it and crop as much off the end; `cnncalc field` shows the reach"


class AxisField(NamedTuple):
    """The local field along one axis of the input, in its positions. Output i stands at i × `jump`."""

    size: int
    jump: Number
    before: Number  # negative if an output reads only what is past its own position, as after a crop
    after: Number
    step: int | None  # None if only a shift of about the input's length would do
    margin_before: int  # around a block that starts and ends at multiples of `step`
    margin_after: int


class Mark(NamedTuple):
    """A layer through which values depend on more than a window of one input axis."""

    kind: Beyond
    input_axis: int
    layer: str


class LookAhead(NamedTuple):
    layer: str
    reason: str  # follows the layer's name
    remedy: str = "use a layer that reads only earlier positions, or works at each position by itself"


class OutputField:
    """Of one value of a complete graph. `axes` has None where the value has no positions along an input axis."""

    def __init__(self, graph: Graph, output: str) -> None:
        writer = graph.node(output)
        unneeded = not_needed(writer.name if writer else "", graph.needs.keys() - graph.inputs.keys(), graph.needs)
        nodes = [node for node in graph.nodes if node.name not in unneeded]
        self.graph, self.output = graph._replace(nodes=nodes, output_names=[output]), output
        self.last_with_field: tuple[str, tuple[int, ...]] | None = None  # the last layer that has one, and its size
        self._ahead: dict[str, tuple[Number, Number]] = {}  # `after` and `jump`, of what reads past its own position
        self._insets: dict[int, tuple[int, int]] = {}
        # By layer: a digest of the positions that it reads, and by how much of the input its axes are too long.
        self.patterns: dict[str, tuple[int, list[Number]]] = {}
        self.marks: list[Mark] = []
        tracer = Tracer(self.graph)
        for node, trace in tracer:
            self._note(node, trace)
            self._note_padding(node, tracer.traces)
        self.marks += map(Mark._make, tracer.marks)
        windows = list(tracer.traces[output].windows.values()) if output in tracer.traces else []
        self._reaches = [axis for axes in windows for axis in axes if isinstance(axis, Reach)]
        # For each axis of the output, the axis of the input that it follows.
        self.followed = [axis.input_axis if isinstance(axis, Reach) else None for axes in windows[:1] for axis in axes]
        read = {name: shape for name, shape in graph.inputs.items() if name in self.graph.last_use}
        shape = max(read.values(), key=lambda shape: (len(shape), prod(shape[1:]) > 1), default=())
        self.inputs = [name for name, other in read.items() if (other[1:] or other) == (shape[1:] or shape)]
        self.lengths = shape[1:] or shape[: bool(self._reaches)]  # of the input's spatial axes
        self.axes = [self._axis(axis) for axis in range(len(self.lengths))]

    def layers(self, kinds: Iterable[Beyond], axis: int | None = None) -> list[str]:
        """Those through which the output depends on more than its local field in one of these ways."""
        wanted = set(kinds)
        found = [mark.layer for mark in self.marks if mark.kind in wanted and axis in (None, mark.input_axis)]
        return list(dict.fromkeys(found))

    @property
    def whole_input_via(self) -> list[str]:
        return self.layers(WHOLE_AXIS)

    @property
    def seams_via(self) -> list[str]:
        """The layers that make tiles differ from the whole, whatever their margin."""
        found = [mark.layer for mark in self.marks if mark.kind != "mirrored" and any(self.axes[mark.input_axis :][:1])]
        return list(dict.fromkeys(found))

    @property
    def look_ahead(self) -> LookAhead | None:
        """The first layer that keeps the first axis from being causal. None if it is causal."""
        causes = [
            LookAhead(mark.layer, EFFECTS[mark.kind])
            for mark in self.marks
            if mark.input_axis == 0 and mark.kind not in ("past", "anchored")
        ]
        after, jump = self._ahead.get(self.output, (0, 1))
        if after >= jump:
            causes.append(self._first_to_read_ahead())
        elif not causes and not any(self.axes[:1]):
            causes.append(LookAhead(self.output, "has no positions that follow the input's"))
        steps = {value.name: step for step, node in enumerate(self.graph.nodes) for value in node.outputs}
        return min(causes, key=lambda cause: steps.get(cause.layer, 0), default=None)

    def _first_to_read_ahead(self) -> LookAhead:
        """A layer is not to blame if a later one delays its output again."""
        blamed, found = {self.output}, self.output
        for node in reversed(self.graph.nodes):
            if node.name in blamed and node.name in self._ahead:
                blamed.update(node.sources)
                after, jump = self._ahead[node.name]
                found = node.name if after >= jump else found
        after = ceil(self._ahead[found][0])
        return LookAhead(found, f"reads {after:,} input position{'s' * (after != 1)} ahead", _DELAY)

    def _note(self, node: Node, trace: Trace) -> None:
        reaches, surplus = trace.reaches(), list[Number]()
        self.patterns[node.name] = hash(tuple(reaches)), surplus
        if trace.field.local_size and len(node.shape) > 1:
            self.last_with_field = node.name, trace.field.local_size
        for sizes, axes in trace.windows.items():
            for index, (axis, size) in enumerate(zip(axes, node.shape, strict=True)):
                if isinstance(axis, Reach):
                    surplus.append(size * axis.jump - (sizes[1:] or sizes)[axis.input_axis])
                    if node.name == self.output:
                        self._inset(axis, size, at_start=False)
                    if self._may_round_up(node, index):
                        self.marks.append(Mark("rounded", axis.input_axis, node.name))
        for reach in reaches:
            if reach.input_axis == 0 and (after := reach.extent()[1]) > 0:
                earlier = self._ahead.get(node.name, (0, 1))
                self._ahead[node.name] = max(earlier, (after, reach.jump), key=lambda each: each[0] / each[1])

    def _may_round_up(self, node: Node, axis: int) -> bool:
        """Nearest resizing rounds down here. Keras and `nearest-exact` go by centres, which only repeats don't show."""
        if not isinstance(node.layer, Upsample) or node.layer.mode != "nearest":
            return False
        graph = self.graph
        is_centred = graph.framework == "Keras" or graph.path.endswith(".tflite") or node.name in graph.simplified
        return bool(is_centred and node.shape[axis] % node.input_shapes[0][axis])

    def _note_padding(self, node: Node, traces: Mapping[str, Trace]) -> None:
        """Constants that are joined to an axis pad it too."""
        dependence = node.layer.dependence(node.input_shapes, node.shape)
        if not dependence or isinstance(dependence, Regrouped):
            return
        place = next(place for place, source in enumerate(node.sources) if source in traces)
        arriving, shape = traces[node.sources[place]].windows.values(), node.input_shapes[place]
        for axes, (sampling, size) in product(arriving, zip(dependence, node.shape, strict=True)):
            if sampling and len(shape) == len(node.input_shapes[0]) and isinstance(axis := axes[sampling.axis], Reach):
                length, first, last = shape[sampling.axis], sampling.reads(0), sampling.reads(size - 1)
                pads = min(first[:1], default=0) < 0, max(last[-1:], default=0) >= length
                if sampling.beyond == "joined":
                    pads = place > 0, place < len(node.sources) - 1
                if any(pads):
                    self._inset(axis, length, *pads, span=min(len(first) * first.step, length))

    def _inset(self, reach: Reach, size: int, at_start: bool, at_end: bool = True, span: int = 0) -> None:
        """A tile has padding where the whole has values. After a crop, those come from well inside the tile."""
        start, end = self._insets.get(reach.input_axis, (0, 2**62))
        # A value that reads no input, but holds a bias, shows only through its neighbours.
        beside = span + reach.period if inf in reach.firsts else 0
        if at_start:
            start = max([start, *[int(x) + 1 for x in reach.run(reach.firsts, -1, 1, beside + 1) if isfinite(x)]])
        if at_end:
            end = min([end, *[int(x) for x in reach.run(reach.lasts, size, -1, beside + 1) if isfinite(x)]])
        self._insets[reach.input_axis] = start, end

    def _axis(self, axis: int) -> AxisField | None:
        reaches = [reach for reach in self._reaches if reach.input_axis == axis]
        if not reaches or min(reach.advance for reach in reaches) < 1 or not (size := max(r.size for r in reaches)):
            return None
        length, step = self.lengths[axis], lcm(*[reach.advance for reach in reaches])
        before, after = map(max, zip(*[reach.extent() for reach in reaches], strict=True))
        jump = max(reaches, key=lambda reach: reach.size).jump
        if 2 * step > length and self.layers(["anchored"], axis):
            return AxisField(size, jump, before, after, None, max(ceil(before), 0), max(ceil(after), 0))
        start, end = self._insets.get(axis, (0, length))
        left = max([start - int(min(reach.firsts)) for reach in reaches])
        right = max([int(max(reach.lasts)) + 1 - reach.advance for reach in reaches]) + max(length - end, 0)
        # A tile as long as the input, give or take whole steps, rounds and crops as the input does.
        right = max(right, 0) + (length - max(right, 0)) % step
        return AxisField(size, jump, before, after, step, max(ceil_div(left, step), 0) * step, right)
