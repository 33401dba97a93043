"""What a model's memory is made of, where it peaks, and whether it fits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cnncalc.analysis import LayerFigures
from cnncalc.analysis.folding import fitting_depth, fold
from cnncalc.analysis.memory.fit import Fit, MemoryLimit
from cnncalc.analysis.memory.targets import TARGETS
from cnncalc.analysis.memory.use import MemoryUse, Part
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.quantities import format_bytes
from cnncalc.core.shape import format_shape
from cnncalc.core.wording import abridged
from cnncalc.graph import Graph
from cnncalc.report.grid import Column, Grid
from cnncalc.report.records import SCHEMA_VERSION, diagnostic_record, tensor_records

_UNFOLDED_ROWS = 40
_TITLES = {"weight_bytes": "weights", "activation_bytes": "output", "live_bytes": "most alive"}
_LIMITED = {"start_ram_bytes": "RAM", "flash_bytes": "flash"}


def memory_record(
    target: str, graph: Graph, use: MemoryUse | None, fit: Fit | None, diagnostics: Sequence[Diagnostic]
) -> dict[str, Any]:
    """`use` is None for a model that could not be measured."""
    peak = use and use.peak
    return {
        "schema_version": SCHEMA_VERSION,
        "name": graph.name,
        "path": graph.path,
        "for": target,
        "batch": graph.batch,
        "dtype": graph.dtype,
        "inputs": tensor_records(graph.inputs),
        **(use.details if use else {}),
        "totals": use and use.totals,
        "peak_at": peak and peak.layer,
        "peak_phase": (peak and peak.phase) or None,
        "layers": use.layers if use else [],
        **(_fit_record(fit) if fit else {}),
        "notes": use.notes if use else [],
        "diagnostics": [diagnostic_record(each) for each in diagnostics],
    }


def _fit_record(fit: Fit) -> dict[str, Any]:
    first = next(iter(fit.inputs.values())) if fit.inputs else None
    inputs = fit.inputs and tensor_records(fit.inputs)
    return {
        "limits": [limit._asdict() for limit in fit.limits],
        "fits": fit.fits,
        "largest": {"batch": fit.batch, "input": first, "inputs": inputs, "proven": fit.inputs_are_proven},
    }


def memory_title(target: str, use: MemoryUse) -> str:
    graph = use.graph
    return f"{graph.name}: {target} memory (batch {graph.batch}, {graph.dtype}{', amp' * bool(use.details.get('amp'))})"


def memory_grids(
    target: str, use: MemoryUse, fit: Fit | None, figures: Mapping[str, LayerFigures], depth: int | None
) -> Iterator[Grid]:
    """The verdict comes last, where a terminal leaves it in view."""
    if use.layers:
        yield _layers_grid(use, figures, depth)._replace(title=memory_title(target, use))
    for title, parts in use.lists.items():
        yield _parts_grid(title, parts)
    total = use.totals[TARGETS[target].limits["limit"]]
    peak = use.peak and f"at {use.peak.layer}" + f", in the {use.peak.phase} pass" * use.peak.phase.endswith("ward")
    if use.peak and use.peak.phase == "step":
        peak = "in the optimizer's step"
    footer = [["peak", format_bytes(total), peak or ""]]
    notes = [*use.notes, *(["", *_verdict(target, use, fit)] if fit else ())]
    yield _parts_grid("made of", use.parts)._replace(footer=footer, notes=list(filter(None, notes)))


def _parts_grid(title: str, parts: Sequence[Part]) -> Grid:
    columns = [Column(title, shrinks=True), Column("size", True), Column("", importance=1)]
    return Grid(columns, [[part.title, format_bytes(part.bytes), part.remark] for part in parts])


def _layers_grid(use: MemoryUse, figures: Mapping[str, LayerFigures], depth: int | None) -> Grid:
    rows = {row["name"]: row for row in use.layers}
    groups = [(row["name"], row["type"], [row]) for row in use.layers]
    if figures:
        layers: list[LayerFigures] = []
        for name, row in rows.items():  # a runtime's operator that is no layer goes with the one before it
            like = (
                figures.get(name) or figures.get(name.rpartition(".")[0]) or next(iter(layers[-1:] or figures.values()))
            )
            layers.append(like._replace(name=name, type=row["type"]))
        depth = fitting_depth(layers, _UNFOLDED_ROWS) if depth is None else depth
        groups = [(each.name, each.type, [rows[layer.name] for layer in each.layers]) for each in fold(layers, depth)]
    keys = [key for key in use.layers[0] if key.endswith("_bytes")]
    peak = use.peak.layer if use.peak else None
    cells = [
        [name, kind]
        + [format_bytes((max if key == "live_bytes" else sum)(row[key] for row in members)) for key in keys]
        + ["peak" * any(row["name"] == peak for row in members)]
        for name, kind, members in groups
    ]
    titles = [_TITLES.get(key, key.removesuffix("_bytes").replace("_", " ")) for key in keys]
    columns = [Column("layer", shrinks=True), Column("type", importance=1), *[Column(each, True) for each in titles]]
    folded = f"{len(rows):,} layers are folded into {len(groups):,} rows; --depth 0 shows all."
    return Grid([*columns, Column("", color="yellow")], cells, notes=[folded] * (len(groups) < len(rows)))


def _verdict(target: str, use: MemoryUse, fit: Fit) -> Iterator[str]:
    graph = use.graph
    for limit in fit.limits:
        yield _comparison(limit, use, fit.is_in_doubt)
    if fit.is_in_doubt:
        return
    shapes = fit.inputs or {}
    named = [f"{name} " * (len(shapes) > 1) + format_shape(shape, graph.layout) for name, shape in shapes.items()]
    at_batch, fits = "", "fits" if use.limited == use.totals else "is sure to fit"
    if "batch" in TARGETS[target].options:
        at_batch = f" at batch {graph.batch:,}"
        yield (
            f"Largest batch at this input: {fit.batch:,}."
            if fit.batch
            else f"Not even one sample {fits} at this input."
        )
    if not named:
        yield f"No input size{' was found that' * (not fit.inputs_are_proven)} both builds and {fits}{at_batch}."
    else:
        caveat = "" if fit.inputs_are_proven else " The search was cut short, so a larger one may fit too."
        yield f"Largest valid input{at_batch}: {abridged(named)}.{caveat}"


def _comparison(limit: MemoryLimit, use: MemoryUse, is_in_doubt: bool) -> str:
    amount = use.totals[limit.figure]
    room = format_bytes(limit.bytes) + (f" of {_LIMITED[limit.figure]}" if limit.figure in _LIMITED else "")
    if limit.reserve:
        room += f" less a --reserve of {format_bytes(limit.reserve)}"
    if amount > limit.usable:
        return f"It does not fit in {room}: it is {format_bytes(amount - limit.usable)} over."
    amount = use.limited[limit.figure]
    if is_in_doubt or amount > limit.usable:
        return f"It may not fit in {room}, since its figures are in doubt. Settle the finding, or --ignore its rule."
    spare = format_bytes(limit.usable - amount)
    if limit.usable - amount < use.margins.get(limit.figure, 0):
        return f"It may just fit in {room}: the prediction can be off by more than the {spare} to spare."
    return f"It fits in {room}, with {spare} to spare."
