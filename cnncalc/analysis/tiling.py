"""Whether a model does the same at a tile's size as at its own, and how much of a tile is overlap."""

from __future__ import annotations

from math import prod
from operator import add
from typing import NamedTuple

from cnncalc.analysis.field import AxisField, Mark, OutputField
from cnncalc.analysis.resizing import Resizer
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.graph import Graph, Node


class Tiling(NamedTuple):
    """Far from the input's borders. An axis that has no local field is not cut."""

    size: Shape
    stride: Shape  # from one tile to the next, which is also the length of the block that each one keeps; 0 if none
    smallest: Shape  # the smallest tile that keeps anything

    @property
    def waste(self) -> float:
        return 1 - prod(self.stride) / prod(self.size)


def settle_anchors(field: OutputField, resizer: Resizer) -> None:
    """One build can't tell `x[:32]` from `x[:-32]`, or resizing to 64 from resizing to a skip's size. A second can."""
    if not any(field.axes) or field.seams_via != field.layers(["anchored"]):
        return
    steps = [(axis.step or length) if axis else 0 for axis, length in zip(field.axes, field.lengths, strict=True)]
    # A power of two times the step leaves any padding up to a round size as it is.
    growth = [step and step << (old // step // 2).bit_length() for old, step in zip(field.lengths, steps, strict=True)]
    if not (graph := _built_at(tuple(map(add, field.lengths, growth)), field, resizer)):
        return
    others = {node.name: node for node in graph.nodes}
    if all(_is_sure_to_match(node, others.get(node.name)) for node in field.graph.nodes):
        return
    patterns = OutputField(graph, field.output).patterns
    for node in field.graph.nodes:
        other = others.get(node.name)
        if not other or _numbers(node) != _numbers(other) or field.patterns.get(node.name) != patterns.get(node.name):
            field.marks += [Mark("anchored", axis, node.name) for axis, step in enumerate(steps) if step]
            return
    if all(axis.step for axis in field.axes if axis):
        resized = {node.name for node in field.graph.nodes if node.layer.family in ("resize", "pooling")}
        field.marks = [mark for mark in field.marks if mark.kind != "anchored" or mark.layer not in resized]


def _is_sure_to_match(node: Node, other: Node | None) -> bool:
    """It spares most models a second trace. A slice's bounds may count from either end."""
    return other is not None and node.layer == other.layer and node.layer.type_name != "slice"


def _numbers(node: Node) -> list[float]:
    """Its arguments other than sizes, such as the divisor in `x / x.shape[-1]`."""
    return [value for value in node.layer.given().values() if isinstance(value, float) and value == value]


def tiling(field: OutputField, size: Shape, resizer: Resizer) -> Tiling:
    if not any(field.axes):
        raise UsageError(f"--tile: {field.output} has no positions, so it can't be tiled; choose a layer with --until")
    if len(size) not in (1, len(field.axes)):
        raise UsageError(f"--tile: give one size, or one for each of the input's {len(field.axes)} spatial axes")
    wanted = zip(field.axes, size * len(field.axes), field.lengths, strict=False)
    size = tuple(new if axis else old for axis, new, old in wanted)
    steps = [(axis and axis.step) or 1 for axis in field.axes]
    surplus = [(new - old) % step for new, old, step in zip(size, field.lengths, steps, strict=True)]
    axes = _axes_at(size, field, resizer) if any(surplus) and not field.seams_via else field.axes
    if axes is None:
        lower = [new - extra for new, extra in zip(size, surplus, strict=True)]
        higher = [new + -extra % step for new, extra, step in zip(size, surplus, steps, strict=True)]
        nearest = " or ".join(format_sizes(each, "x") for each in (lower, higher) if min(each) > 0)
        raise UsageError(
            f"--tile: the model does not build alike at {format_sizes(size)} and at its input; try {nearest}"
        )
    margins = [axis.margin_before + axis.margin_after if axis else 0 for axis in axes]
    stride = tuple(max(length - margin, 0) for length, margin in zip(size, margins, strict=True))
    smallest = [
        margin + step if axis else old for axis, margin, step, old in zip(axes, margins, steps, size, strict=True)
    ]
    return Tiling(size, stride, tuple(smallest))


def _axes_at(size: Shape, field: OutputField, resizer: Resizer) -> list[AxisField | None] | None:
    """Crops and rounding may differ at a size that is not whole steps from the input's."""
    if not (graph := _built_at(size, field, resizer)):
        return None
    other = OutputField(graph, field.output)
    own, others = ([reads for reads, _ in each.patterns.values()] for each in (field, other))
    return other.axes if own == others else None


def _built_at(size: Shape, field: OutputField, resizer: Resizer) -> Graph | None:
    graph = resizer.attempt(resizer.shapes(size)) if len(size) == len(resizer.axes) else None
    return graph if graph and graph.complete and field.output in graph.values else None
