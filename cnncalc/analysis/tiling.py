"""How much of a tile is overlap."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from cnncalc.analysis.field import AxisField, OutputField
from cnncalc.analysis.resizing import Resizer
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.shape import Shape, format_sizes


class Tiling(NamedTuple):
    """Far from the input's borders. An axis that has no local field is not cut."""

    size: Shape
    stride: Shape  # from one tile to the next, which is also the length of the block that each one keeps; 0 if none
    smallest: Shape  # the smallest tile that keeps anything

    @property
    def waste(self) -> float:
        return 1 - prod(self.stride) / prod(self.size)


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
    graph = resizer.attempt(resizer.shapes(size)) if len(size) == len(resizer.axes) else None
    if not (graph and graph.complete and field.output in graph.values):
        return None
    other = OutputField(graph, field.output)
    return other.axes if other.pattern == field.pattern else None
