"""`field`: how far an output reads, whether it can be tiled, and whether it is causal."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from cnncalc.analysis.field import AxisField, OutputField
from cnncalc.analysis.resizing import Resizer
from cnncalc.analysis.tiling import Tiling, settle_anchors, tiling
from cnncalc.api.models import ModelLike, Options, load
from cnncalc.api.results import Block, Record, Result, unanswered
from cnncalc.api.summary import Summary
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.garbage import seldom_collected
from cnncalc.core.limits import MAX_RUN_BYTES, MAX_RUN_SECONDS
from cnncalc.core.notation import split_sizes
from cnncalc.core.shape import MAX_SIZE, Shape
from cnncalc.report.field import axis_records, field_grid, field_record, unfollowed_record

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from cnncalc.verification.locality import Evidence


class Field(Result):
    """`axes` has the figures of each spatial axis, or None where the output has no positions along it.

    `whole_input_via`, `causal`, `tile` and `verified` are as in its JSON. Its records are the axes.
    """

    def __init__(self, summary: Summary, found: OutputField, tile: Tiling | None, verified: Evidence | None) -> None:
        self._found, self.tile, self.verified, self.diagnostics = found, tile, verified, summary.diagnostics
        self.axes: list[AxisField | None] = found.axes
        self.whole_input_via, self.causal = found.whole_input_via, found.look_ahead is None

    @property
    def passed(self) -> bool:
        return (not self.verified or self.verified.ok) and (not self.tile or self.tile.waste < 1) and super().passed

    def record(self) -> Record:
        return field_record(self._found, self.tile, self.verified, self.diagnostics)

    def records(self) -> list[Record]:
        return axis_records(self._found)

    def _blocks(self, format: str, width: int | None) -> list[Block]:
        return [field_grid(self._found, self.tile, self.verified)]


@seldom_collected()
def field(
    model: ModelLike,
    *,
    tile: int | str | Sequence[int] | None = None,
    verify: bool = False,
    seed: int = 0,
    max_memory: int | str = MAX_RUN_BYTES,
    max_seconds: int = MAX_RUN_SECONDS,
    **options: Unpack[Options],
) -> Field:
    """The field of the first output, or of the layer `until`. Raises `ModelError` if the model can't be built.

    `tile` is a tile's size, margins included: one for all spatial axes, or one for each. `verify` also shows the
    answers on the NumPy backend, with `seed`, `max_memory` and `max_seconds` as for the function `verify`.

    >>> found = field("tcn")
    >>> found.causal, found.axes[0].after
    (True, 0)
    """
    size = None if tile is None else _tile_size(tile)
    summary = Summary(load(model, **options))
    graph = summary.graph
    if summary.errors:
        raise unanswered(summary.errors, partial(unfollowed_record, graph))
    found = OutputField(graph, graph.output_names[0])
    resizer = Resizer(*summary.model, graph, names=found.inputs)
    settle_anchors(found, resizer)
    tiled, evidence = tiling(found, size, resizer) if size else None, None
    if verify:
        from cnncalc.api.running import run_limits
        from cnncalc.verification.locality import check_field

        evidence = check_field(found, resizer, seed, run_limits(max_memory, max_seconds))
    return Field(summary, found, tiled, evidence)


def _tile_size(tile: int | str | Sequence[int]) -> Shape:
    given = (split_sizes(tile) or []) if isinstance(tile, str) else [tile] if isinstance(tile, int) else list(tile)
    sizes = tuple(size for size in given if isinstance(size, int) and 0 < size <= MAX_SIZE)
    if not 0 < len(sizes) == len(given):
        raise UsageError(f"--tile: `{tile}` is not a size; write it like 512 or 64x256x256")
    return sizes
