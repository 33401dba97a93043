"""`memory`: what a model needs to run or to train, and whether it fits."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from cnncalc.analysis import Analysis
from cnncalc.analysis.memory.fit import Fit, MemoryLimit, default_reserve, find_fit
from cnncalc.analysis.memory.targets import TARGETS, limited_totals, measure, overrides_for
from cnncalc.analysis.memory.use import MemoryUse
from cnncalc.analysis.resizing import Resizer
from cnncalc.api.gates import Gate
from cnncalc.api.models import Model, ModelLike, Options, check_choice, check_count, load
from cnncalc.api.results import Block, Record, Result, unanswered
from cnncalc.api.summary import Summary
from cnncalc.core.diagnostics import ModelError, UsageError
from cnncalc.core.garbage import seldom_collected
from cnncalc.core.quantities import format_bytes
from cnncalc.core.wording import listed
from cnncalc.graph import Graph
from cnncalc.report.memory import memory_grids, memory_record, memory_title
from cnncalc.search.amounts import read_amount

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from cnncalc.api.written import Output

__all__ = ["TARGETS", "Memory", "memory"]


class Memory(Result):
    """`totals` and `peak_at` are as in its JSON. So are `fits` and `largest`, which are None without a limit.

    Its records are the layers.
    """

    def __init__(self, target: str, summary: Summary, use: MemoryUse, fit: Fit | None, depth: int | None) -> None:
        self._target, self._summary, self._use, self._fit, self._depth = target, summary, use, fit, depth
        self.diagnostics = [*summary.diagnostics, *use.diagnostics]
        self.totals: Mapping[str, int] = use.totals
        self.peak_at = use.peak.layer if use.peak else None
        self.fits = fit.fits if fit else None

    @property
    def largest(self) -> Mapping[str, Any] | None:
        return self.record().get("largest")

    @property
    def passed(self) -> bool:
        return self.fits is not False and super().passed

    def record(self) -> Record:
        return memory_record(self._target, self._use.graph, self._use, self._fit, self.diagnostics)

    def records(self) -> list[Record]:
        return [{key: value for key, value in row.items() if key != "keeps"} for row in self._use.layers]

    def _blocks(self, format: str, width: int | None) -> Iterable[Block]:
        graph = self._use.graph
        analysis = self._summary if graph.nodes is self._summary.graph.nodes else Analysis(graph)
        return memory_grids(self._target, self._use, self._fit, analysis.by_name, self._depth)


@seldom_collected()
def memory(
    model: ModelLike,
    target: str = "inference",
    *,
    limit: int | str | None = None,
    reserve: int | str | None = None,
    flash: int | str | None = None,
    optimizer: str | None = None,
    amp: bool | None = None,
    ignore: Sequence[str] = (),
    depth: int | None = None,
    plot: Output = None,
    **options: Unpack[Options],
) -> Memory:
    """What the memory is made of for a `target`: `inference`, `training` or `micro`.

    With a `limit` (bytes, or text such as `"8GiB"`) less a `reserve`, it says whether the model fits, and the largest
    batch and input that do; `flash` is a microcontroller's second limit. `optimizer` and `amp` are for training.
    `ignore` accepts figures that these rules put in doubt, `depth` folds the table, and `plot` names an SVG file to
    write. Raises `ModelError` if the model can't be built, or has a layer that the target can't run.

    >>> memory("resnet50", "training", limit="8GiB").largest["batch"]
    79
    """
    check_choice("target (--for)", target, list(TARGETS))
    check_count("depth", depth, 0)
    amounts = {"limit": limit, "flash": flash, "reserve": reserve}
    _check_applies(target, {**amounts, "optimizer": optimizer, "amp": amp or None, **options})
    limits = _limits(target, {name: amount for name, amount in amounts.items() if amount is not None})
    if plot is not None and os.path.splitext(plot)[1].lower() != ".svg":
        raise UsageError(f"--plot: can't write {os.fspath(plot)}: name an .svg file")
    gate, (source, overrides) = Gate(ignore, optimizer, amp), load(model, **options)
    summary = Summary(Model(source, overrides := overrides_for(target, overrides)))
    graph, settings = summary.graph, gate.memory_settings(summary.graph)
    unmeasured = partial(memory_record, target, graph, None, None)
    if summary.errors:
        raise unanswered(summary.errors, unmeasured)

    def as_judged(built: Graph) -> Graph:
        is_accepted = "uncertain-training" in gate.settings(graph.path).ignore
        return built._replace(training_allowance=1) if built.training_allowance > 1 and is_accepted else built

    try:
        use = measure(target, as_judged(graph), overrides, settings)
    except ModelError as error:
        raise unanswered(error.diagnostics, unmeasured) from None

    def unless_in_doubt(built: Graph) -> Mapping[str, int] | None:
        return None if gate.doubts(built) else limited_totals(target, as_judged(built), overrides, settings)

    fit = Fit(limits, fits=False, is_in_doubt=True) if limits else None
    if limits and not gate.doubts(graph, use.diagnostics):
        fit = find_fit(Resizer(*summary.model, graph), use, unless_in_doubt, limits)
    found = [doubt for each in limits for doubt in use.doubts_within(each.figure, each.usable)]
    use = use._replace(diagnostics=[*use.diagnostics, *found])
    if plot is not None:
        _write_plot(plot, summary.model, use, memory_title(target, use), limits)
    return Memory(target, summary, use, fit, depth)


def _check_applies(target: str, given: Mapping[str, object]) -> None:
    for name in [name for name, value in given.items() if value is not None]:
        takers = [each for each, its in TARGETS.items() if name in (*its.options, *its.limits)]
        if takers and target not in takers:
            raise UsageError(f"--{name} does not apply to {target}; it needs `--for {listed(takers, 'or')}`")


def _limits(target: str, given: Mapping[str, object]) -> list[MemoryLimit]:
    amounts = {name: read_amount("_bytes", amount, f"--{name}") for name, amount in given.items()}
    reserve = amounts.pop("reserve", None)
    if "limit" not in amounts and reserve is not None:
        raise UsageError("--reserve is held back from a --limit; give one too")
    if reserve is None:
        reserve = default_reserve(amounts.get("limit", 0)) if TARGETS[target].reserves else 0
    figures = TARGETS[target].limits
    limits = [MemoryLimit(figures[name], amount, reserve * (name == "limit")) for name, amount in amounts.items()]
    for name, each in zip(amounts, limits, strict=True):
        if each.usable < 1:
            held = f" after a --reserve of {format_bytes(each.reserve)}" * bool(each.reserve)
            raise UsageError(f"--{name}: {format_bytes(each.bytes)} leaves no room{held}")
    return limits


def _write_plot(
    path: str | os.PathLike[str], model: Model, use: MemoryUse, title: str, limits: Sequence[MemoryLimit]
) -> None:
    from cnncalc.api.written import check_was_not_read
    from cnncalc.core.saving import write_file
    from cnncalc.drawing.memory_plot import memory_plot
    from cnncalc.drawing.svg import svg_text

    if not use.steps:
        raise UsageError(f"--plot: {use.graph.name} has no layers to plot")
    check_was_not_read(path, model.source)
    limit = next((each.usable for each in limits if each.figure != "flash_bytes"), None)
    write_file(path, svg_text(memory_plot(use.steps, title, limit)))
