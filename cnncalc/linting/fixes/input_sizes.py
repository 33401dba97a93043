"""Input sizes near the present one at which a model builds."""

from __future__ import annotations

from math import lcm, prod
from typing import NamedTuple

from cnncalc.analysis.resizing import Resizer
from cnncalc.core.shape import Shape
from cnncalc.graph import Graph, Node
from cnncalc.linting.fixes.paths import clashing_axes, path_to, resizing

_MOST_DOUBLINGS, _MOST_STEPS = 10, 130


class _Misfit(NamedTuple):
    axes: set[int]  # the input's spatial axes, from 0, that have to change
    direction: int = 0  # 1 if they have to grow, −1 to shrink, 0 if either may do
    merge: Node | None = None  # the node at fault, if whether it fits repeats as the size grows


class SizeSearch:
    """A square input stays square. In any other, each axis moves only while it is at fault."""

    def __init__(self, resizer: Resizer) -> None:
        self._resizer = resizer
        self._start = resizer.own_size if any(resizer.axes) else ()
        self._all = set(range(len(self._start)))
        self._square = len(set(self._start)) == 1

    def working(self) -> dict[Shape, Graph]:
        """The nearest below and above without a fault of size; or, where it is far off, the smallest."""
        misfit = self._misfit(self._resizer.graph) if self._start else None
        if misfit is None:
            return {}
        if not misfit.direction:
            below, above = (self._walk(self._moved(self._start, misfit.axes, step), step) for step in (-1, 1))
            return below | above
        if (smallest := self._smallest(misfit)) is None:
            return {}
        if found := self._walk(smallest, 1):
            return found
        graph = self._resizer.at(smallest)
        return {smallest: graph} if graph else {}

    def _walk(self, sizes: Shape, direction: int) -> dict[Shape, Graph]:
        merge, turns = None, 0
        for _ in range(_MOST_STEPS):
            too_far = direction < 0 and any(2 * new < old for new, old in zip(sizes, self._start, strict=True))
            if too_far or not (graph := self._resizer.at(sizes)):
                break
            if not (misfit := self._misfit(graph)):
                return {sizes: graph}
            if misfit.merge and misfit.merge.name != merge:
                merge, turns = misfit.merge.name, _period(misfit.merge, graph) * len(sizes)
            turns -= bool(misfit.merge)
            if misfit.direction == -direction or turns < 0:
                break
            sizes = self._moved(sizes, misfit.axes, direction)
        return {}

    def _smallest(self, misfit: _Misfit | None) -> Shape | None:
        """The least size that nothing finds too small: double, then bisect each axis that grew."""
        sizes, floors = self._start, dict.fromkeys(self._all if misfit and misfit.direction < 0 else (), 0)
        for _ in range(_MOST_DOUBLINGS):
            if not misfit or misfit.direction <= 0:
                break
            floors |= {axis: sizes[axis] for axis in misfit.axes}
            sizes = tuple(2 * size if axis in misfit.axes else size for axis, size in enumerate(sizes))
            if not (graph := self._resizer.at(sizes)):
                return None
            misfit = self._misfit(graph)
        else:
            return None
        for axis in [0] if self._square else sorted(floors):
            while (step := (sizes[axis] - floors[axis]) // 2) > 0:
                middle = self._moved(sizes, self._all if self._square else {axis}, -step)
                if not (graph := self._resizer.at(middle)):
                    return None
                if (misfit := self._misfit(graph)) and misfit.direction > 0:
                    floors[axis] = middle[axis]
                else:
                    sizes = middle
        return sizes

    def _moved(self, sizes: Shape, axes: set[int], step: int) -> Shape:
        return tuple(size + step if axis in axes else size for axis, size in enumerate(sizes))

    def _misfit(self, graph: Graph) -> _Misfit | None:
        """The first fault that another size could mend."""
        for each in graph.errors:
            if node := graph.failed_by_name.get(each.layer or ""):
                misfit = self._misfit_of(each.rule, node)
            else:  # a module that failed in an operation with no layer of its own
                misfit = _Misfit(self._all) if each.rule == "shape-mismatch" else None
            if misfit and misfit.axes:
                along_its_axes = not self._square and misfit.axes <= self._all
                return misfit if along_its_axes else misfit._replace(axes=self._all)
        return None

    def _misfit_of(self, rule: str, node: Node) -> _Misfit | None:
        given, shapes = node.layer.given(), node.input_shapes
        if rule == "kernel-too-large":
            return _Misfit({axis for axis, window in enumerate(node.sliding_windows) if window.outputs < 1}, 1)
        if rule == "empty-output" and shapes[0][1:]:
            return _Misfit({shapes[0][1:].index(min(shapes[0][1:]))}, 1)
        if rule == "not-divisible" and (multiple := node.layer.size_multiple) > 1:
            return _Misfit({axis for axis, size in enumerate(shapes[0][1:]) if size % multiple})
        if rule == "shape-mismatch" and -1 in given.get("shape", ()):
            return _Misfit(self._all)
        if rule == "shape-mismatch" and (node.layer.aligns_inputs or node.like):
            alike = [shape for shape in shapes if len(shape) == len(shapes[0])]
            axes = {axis - 1 for shape in alike for axis in clashing_axes(node, shapes[0], shape)}
            if node.like:
                return _Misfit(axes - {-1})
            return None if -1 in axes else _Misfit(axes, merge=node)
        wanted = prod(given.get("shape", [0])) if rule == "shape-mismatch" else None
        wanted = given.get("in_features") if rule == "wrong-input-size" else wanted
        # A count of values does not say which axis is wrong.
        return _Misfit(self._all, 1 if prod(shapes[0]) < wanted else -1) if wanted and self._square else None


def _period(merge: Node, graph: Graph) -> int:
    """A merge that fails at this many sizes in a row fails at all; unless a side's size does not follow the input."""
    paths = [path_to(source, graph) for source in merge.sources[:8]]
    steps = {node.name: node for path in paths for node in resizing(path)}.values()
    if not all(node.layer.given().keys() & {"kernel", "scale"} for node in steps):
        return _MOST_STEPS
    shrinking = [lcm(*(each.stride for each in node.sliding_windows)) for node in steps]
    return prod(shrinking) * prod(ratio.denominator for node in steps for ratio in node.layer.given().get("scale", ()))
