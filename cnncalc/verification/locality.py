"""Shows a field on the backend: tiles put together give the whole, and a changed future changes nothing before it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np

from cnncalc.analysis.field import AxisField, OutputField
from cnncalc.analysis.resizing import Resizer
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.shape import Shape
from cnncalc.core.window import ceil_div
from cnncalc.verification.backend import Floats, RandomWeights
from cnncalc.verification.backend.executor import vocabulary_of
from cnncalc.verification.backend.weights import Fill
from cnncalc.verification.limits import Limits
from cnncalc.verification.own_inputs import Arrays, run_forward

_ROUNDING = 2e-5  # of the largest output: kernels may sum in another order
_FUTURES = 4


class Evidence(NamedTuple):
    """A check that does not apply is None."""

    ok: bool  # whether nothing that was seen speaks against the calculated field
    input: Shape  # the spatial sizes that were run
    tiles: int
    tile_difference: float | None  # the largest, as a share of the largest output
    tiled_equals_whole: bool | None
    future_changes_nothing: bool | None


class _Cut(NamedTuple):
    """Along one axis."""

    read: slice  # of the input
    kept: slice  # of the tile's output
    place: slice  # of the whole's


def check_field(field: OutputField, resizer: Resizer, seed: int, limits: Limits) -> Evidence:
    """The input grows by whole steps until each of two tiles along an axis has a seam away from its borders."""
    volumes = [name for name, shape in field.graph.inputs.items() if max(shape[1:], default=1) > 1]
    if not any(field.axes):
        raise UsageError(f"--verify: {field.output} has no positions to compare; choose a layer with --until")
    if any(name in field.graph.last_use and name not in field.inputs for name in volumes):
        raise UsageError("--verify: inputs of different sizes can't be cut into tiles together")
    runner, size = _Runner(field, resizer, seed, limits), tuple(map(_room, field.axes, field.lengths))
    cuts = list(product(*map(_cuts, field.axes, size)))
    sizes = [tuple(len(range(length)[cut.read]) for cut, length in zip(tile, size, strict=True)) for tile in cuts]
    if field.layers(["anchored"]) or not all(map(runner.builds_at, [size, *sizes])):
        size, cuts = field.lengths, []
    arrays, difference = runner.random_inputs(size, "input"), None
    whole = runner.run(arrays)
    if cuts:
        stitched = np.full_like(whole, np.inf)
        for tile in cuts:
            part = runner.run(runner.cut(arrays, [cut.read for cut in tile]))
            stitched[runner.index([cut.place for cut in tile])] = part[runner.index([cut.kept for cut in tile])]
        difference = _difference(stitched, whole)
    equal = None if difference is None else difference <= _ROUNDING
    blind = _ignores_the_future(runner, arrays, whole, first, size) if (first := field.axes[0]) else None
    ok = (equal is not False or bool(field.seams_via)) and (blind is not False or bool(field.look_ahead))
    return Evidence(ok, size, len(cuts), difference, equal, blind)


def _room(axis: AxisField | None, length: int) -> int:
    if not (axis and axis.step):
        return length
    lacking = axis.margin_before + axis.margin_after + 3 * axis.step - length
    return length + max(ceil_div(lacking, axis.step), 0) * axis.step


def _cuts(axis: AxisField | None, length: int) -> list[_Cut]:
    if not (axis and axis.step):
        return [_Cut(slice(None), slice(None), slice(None))]
    seam = max((length + axis.margin_before - axis.margin_after) // (2 * axis.step), 1) * axis.step
    early, late = slice(seam // axis.jump), slice(seam // axis.jump, None)
    return [
        _Cut(slice(seam + axis.margin_after), early, early),
        _Cut(slice(seam - axis.margin_before, None), slice(axis.margin_before // axis.jump, None), late),
    ]


def _ignores_the_future(runner: _Runner, arrays: Arrays, whole: Floats, axis: AxisField, size: Shape) -> bool | None:
    """The future starts after each of the first outputs of a step. None if the input is too short to have one."""
    others, rest = runner.random_inputs(size, "future"), [slice(None)] * (len(size) - 1)
    step, jump = axis.step or size[0], ceil(axis.jump)
    start = size[0] // 2 // (axis.step or jump) * (axis.step or jump)
    nows = range(start + jump, min(start + step + 1, size[0]), jump)[:_FUTURES]
    for now in nows:
        changed, future = {name: array.copy() for name, array in arrays.items()}, [slice(now, None), *rest]
        for name, part in runner.cut(changed, future).items():
            part[...] = runner.cut(others, future)[name] if name in runner.names else part
        past = runner.index([slice(now // axis.jump), *rest])
        if _difference(runner.run(changed)[past], whole[past]) > _ROUNDING:
            return False
    return True if nows else None


def _difference(seen: Floats, expected: Floats) -> float:
    return float(np.abs(seen - expected).max(initial=0) / np.abs(expected).max(initial=1e-30))


class _Runner:
    def __init__(self, field: OutputField, resizer: Resizer, seed: int, limits: Limits) -> None:
        self._field, self._resizer, self._seed, self._limits = field, resizer, seed, limits
        self.names = resizer.names
        self._graphs = {field.lengths: field.graph}

    def random_inputs(self, size: Shape, key: str) -> Arrays:
        weights, arrays = RandomWeights(self._seed), Arrays()
        for name, shape in self._resizer.shapes(size).items():
            codes = vocabulary_of(self._field.graph, name)
            label, batched = f"{key} {name}", (1, *shape)
            arrays[name] = weights.codes(label, batched, codes) if codes else weights.make(label, batched, Fill())
        return arrays

    def cut(self, arrays: Arrays, parts: Sequence[slice]) -> Arrays:
        index = (slice(None),) * (arrays[self.names[0]].ndim - len(parts)) + tuple(parts)
        return {name: array[index] if name in self.names else array for name, array in arrays.items()}

    def index(self, parts: Sequence[slice]) -> tuple[slice, ...]:
        """Into the output, whose axes may be in another order."""
        return (slice(None), *[slice(None) if axis is None else parts[axis] for axis in self._field.followed])

    def builds_at(self, size: Shape) -> bool:
        graph = None if size in self._graphs else self._resizer.at(size)
        if graph and graph.complete and self._field.output in graph.values:
            self._graphs[size] = OutputField(graph, self._field.output).graph
        return size in self._graphs

    def run(self, arrays: Arrays) -> Floats:
        size, output = arrays[self.names[0]].shape[-len(self._field.axes) :], self._field.output
        result = run_forward(self._graphs[size]._replace(batch=1), arrays, self._seed, self._limits)[output]
        if not np.isfinite(result).all():
            raise UsageError(
                f"--verify: random weights give {output} values that are not numbers, so nothing can be shown"
            )
        return result
