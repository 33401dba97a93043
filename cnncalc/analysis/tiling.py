"""Whether a model does the same at a tile's size as at its own, and how much of a tile is overlap."""

from __future__ import annotations

from collections.abc import Iterator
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
    if not (graph := resizer.at(tuple(map(add, field.lengths, growth)))):
        return
    if tied := next(_tied_layers(field, graph), None):
        field.marks += [Mark("anchored", axis, tied) for axis, step in enumerate(steps) if step]
    elif graph.complete and all(axis.step for axis in field.axes if axis):
        resized = {node.name for node in field.graph.nodes if node.layer.family in ("resize", "pooling")}
        field.marks = [mark for mark in field.marks if mark.kind != "anchored" or mark.layer not in resized]


def _tied_layers(field: OutputField, graph: Graph) -> Iterator[str]:
    """Those that do something else in `graph`. If it is broken, only weights for each position are held against it."""
    nodes = field.graph.nodes
    if not graph.complete or field.output not in graph.values:
        refused = {each.layer for each in graph.errors}
        yield from (node.name for node in nodes if node.name in refused and node.sources and node.arrays)
    elif field.seams_via or not all(_is_sure_to_match(node, graph.node(node.name)) for node in nodes):
        patterns = OutputField(graph, field.output).patterns
        for node in nodes:
            other = graph.node(node.name)
            if not other or _values(node) != _values(other) or field.patterns.get(node.name) != patterns.get(node.name):
                yield node.name


def _is_sure_to_match(node: Node, other: Node | None) -> bool:
    """It spares most models a second trace. An index may count from either end."""
    is_same = other is not None and (node.layer, node.arrays) == (other.layer, other.arrays)
    return is_same and all(each.kind != "index" for each in node.layer.arguments.values())


def _values(node: Node) -> list[object]:
    """What it computes with: its weights' shapes, and numbers such as the divisor in `x / x.shape[-1]`."""
    numbers = [repr(value) for value in node.layer.given().values() if isinstance(value, float)]
    return [*numbers, *[array.shape for array in node.arrays.values() if array.role != "fixed"]]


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
        useful = [format_sizes(map(max, each, _smallest(field.axes, size)), "x") for each in (lower, higher)]
        nearest = " or ".join(dict.fromkeys(useful))
        raise UsageError(
            f"--tile: the model does not build alike at {format_sizes(size)} and at its input; try {nearest}"
        )
    margins = [axis.margin_before + axis.margin_after if axis else 0 for axis in axes]
    stride = tuple(max(length - margin, 0) for length, margin in zip(size, margins, strict=True))
    return Tiling(size, stride, _smallest(axes, size))


def _smallest(axes: list[AxisField | None], size: Shape) -> Shape:
    pairs = zip(axes, size, strict=True)
    return tuple(axis.margin_before + axis.margin_after + (axis.step or 1) if axis else old for axis, old in pairs)


def _axes_at(size: Shape, field: OutputField, resizer: Resizer) -> list[AxisField | None] | None:
    """Crops and rounding may differ at a size that is not whole steps from the input's."""
    if not ((graph := resizer.at(size)) and graph.complete and field.output in graph.values):
        return None
    other = OutputField(graph, field.output)
    own, others = ([reads for reads, _ in each.patterns.values()] for each in (field, other))
    return other.axes if own == others else None
