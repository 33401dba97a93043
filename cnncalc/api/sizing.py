"""`sizes`: which input sizes work."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from cnncalc.analysis.resizing import Resizer
from cnncalc.api.models import Model, ModelLike, Options, load
from cnncalc.api.results import Block, Progress, Record, Result, messages_of, unanswered
from cnncalc.api.summary import Summary
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.garbage import seldom_collected
from cnncalc.linting import doubts
from cnncalc.linting.rules import is_incurable
from cnncalc.report.sizes import sizes_record, sizes_text, unsized_record
from cnncalc.search.baseline import starting_point
from cnncalc.search.sizes import Scan, read_range, scan_sizes

if TYPE_CHECKING:
    from collections.abc import Iterator

    from typing_extensions import Unpack

_STAND_IN = 224  # for a model that leaves its size open


class Sizes(Result, Scan):
    """Its records are the sizes that were tried."""

    def record(self) -> Record:
        return sizes_record(self, self.diagnostics)

    def records(self) -> list[Record]:
        valid, exact = set(self.valid), set(self.exact)
        layers = {size: each.layer for each in self.constraints for size in each.sizes}
        return [
            {"size": size, "valid": size in valid, "exact": size in exact, "layer": layers.get(size)}
            for size in self.tried
        ]

    def messages(self, format: str = "text") -> Iterator[str]:
        told = self.warnings if self.passed else ()  # its text has these
        return messages_of(each for each in self.diagnostics if format != "json" and each not in told)

    def _blocks(self, format: str, width: int | None) -> list[Block]:
        return [sizes_text(self, width)]


@seldom_collected()
def sizes(
    model: ModelLike,
    range: str | tuple[int, int] | builtins.range | None = None,
    *,
    axis: str | Sequence[str] = (),
    vary: str | Sequence[str] = (),
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Sizes:
    """The input sizes that build and those that are exact. Raises `ModelError` if none that was tried builds.

    Args:
        range: `"LO..HI"`, `(LO, HI)` or a Python range. The model need not build at its own size.
        axis, vary: The axes, and the inputs, that change.
        progress: Called with the number of sizes that are done, and of all.

    >>> sizes("unet", (150, 230)).exact
    [188, 204, 220]
    """
    tried = None if range is None else read_range(range)
    start = starting_point(*load(model, **options), {None: _STAND_IN})
    own = Summary(Model(start.source, start.overrides), start.graph)
    if is_incurable(start.graph):
        raise unanswered(own.errors, partial(unsized_record, start.source.path))
    resizer = Resizer(*own.model, own.graph, axes=_words(axis), names=_words(vary))
    found = Sizes(*scan_sizes(resizer, start.size_is_open, tried, progress))
    errors = own.errors if found.minimum is None else []
    found.diagnostics = [*errors, *found.warnings, *(each for each in doubts(own.graph) if each.rule != "fixed-size")]
    if errors:
        raise ModelError(errors, found)
    return found


def _words(words: str | Sequence[str]) -> Sequence[str]:
    return [word.strip() for each in ([words] if isinstance(words, str) else words) for word in each.split(",")]
