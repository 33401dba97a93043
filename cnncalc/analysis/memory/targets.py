"""What `cnncalc memory --for` can be given. Each is a module here with a `measure`, imported when it is used."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import NamedTuple

from cnncalc.analysis.figures import Analysis
from cnncalc.analysis.memory.use import MemoryUse
from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.core.memory_settings import MemorySettings
from cnncalc.core.overrides import Overrides
from cnncalc.graph import Graph, Source


class Target(NamedTuple):
    limits: Mapping[str, str]  # each option that sets a limit, and the total that it is compared with
    options: tuple[str, ...]  # the others that apply, of those that some target refuses
    reserves: bool = False  # whether some of the limit is held back by default


TARGETS = {
    "inference": Target({"limit": "total_bytes"}, ("batch", "dtype", "reserve")),
    "training": Target({"limit": "peak_bytes"}, ("batch", "dtype", "reserve", "optimizer", "amp"), reserves=True),
    "micro": Target({"limit": "start_ram_bytes", "flash": "flash_bytes"}, ("reserve",)),
}
# The figures beyond `Totals`: the target of each, and its name among that target's totals.
TARGET_FIGURES = {
    "training_bytes": ("training", "peak_bytes"),
    "micro_ram_bytes": ("micro", "start_ram_bytes"),
    "micro_flash_bytes": ("micro", "flash_bytes"),
}


def overrides_for(target: str, overrides: Overrides) -> Overrides:
    return overrides._replace(training=target == "training")


def limited_totals(target: str, graph: Graph, overrides: Overrides, settings: MemorySettings) -> Mapping[str, int]:
    """At least the totals that a limit is compared with. For searches, a target may have a quicker way to them."""
    quick = getattr(import_module(f"cnncalc.analysis.memory.{target}"), "limited_totals", None)
    return quick(_as_used(graph, overrides), settings) if quick else measure(target, graph, overrides, settings).totals


def measure(target: str, graph: Graph, overrides: Overrides, settings: MemorySettings) -> MemoryUse:
    """`graph` is built with `overrides_for` the target. Raises `ModelError` for what the target can't run."""
    use: MemoryUse = import_module(f"cnncalc.analysis.memory.{target}").measure(_as_used(graph, overrides), settings)
    return use


def _as_used(graph: Graph, overrides: Overrides) -> Graph:
    if not graph.complete:
        raise ModelError(graph.errors)
    # Under `until`, the rest of the model is not there, so its weights take no room.
    return graph._replace(unused_arrays=()) if overrides.until else graph


class Amounts:
    """Every figure that a limit can be set on, for one complete build. A target is measured when it is asked about."""

    def __init__(self, source: Source, overrides: Overrides, analysis: Analysis) -> None:
        self._source, self._overrides, self._analysis = source, overrides, analysis
        self._uses: dict[tuple[str, MemorySettings], MemoryUse] = {}

    def of(self, figure: str, settings: MemorySettings) -> int:
        """Raises `ModelError` for what the figure's target can't run."""
        if figure not in TARGET_FIGURES:
            return int(getattr(self._analysis.totals, figure))
        target, total = TARGET_FIGURES[figure]
        return self.use(target, settings).totals[total]

    def doubts_within(self, figure: str, settings: MemorySettings, limit: int) -> list[Diagnostic]:
        target, total = TARGET_FIGURES[figure]
        return self.use(target, settings).doubts_within(total, limit)

    @property
    def findings(self) -> list[Diagnostic]:
        """Of the targets that have been measured and of their builds, beyond those of the plain build."""
        known = {(each.rule, each.message) for each in self._analysis.graph.diagnostics}
        found = [each for use in self._uses.values() for each in (*use.graph.diagnostics, *use.diagnostics)]
        return list({key: each for each in found if (key := (each.rule, each.message)) not in known}.values())

    def use(self, target: str, settings: MemorySettings) -> MemoryUse:
        if (target, settings) not in self._uses:
            overrides = overrides_for(target, self._overrides)
            graph = self._analysis.graph if overrides == self._overrides else self._source.build(overrides)
            self._uses[target, settings] = measure(target, graph, overrides, settings)
        return self._uses[target, settings]
