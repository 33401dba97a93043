"""A sweep as a table, as CSV and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.shape import format_shape, format_sizes
from cnncalc.core.wording import listed
from cnncalc.report.grid import ESSENTIAL, Column, Grid
from cnncalc.report.records import SCHEMA_VERSION, diagnostic_record, tensor_records
from cnncalc.report.totals import FIGURE_TITLES, in_full
from cnncalc.search.sweep import Sweep, SweepPoint

_IMPORTANCE = {"params": ESSENTIAL, "macs": ESSENTIAL, "peak_bytes": 5, "flops": 2, "weight_bytes": 3}
_MOST_REASONS = 8


def sweep_grid(sweep: Sweep, points: Sequence[SweepPoint], notes: Sequence[str] = ()) -> Grid:
    importance = _IMPORTANCE | dict.fromkeys(sweep.limits, ESSENTIAL)
    figures = [figure for figure in FIGURE_TITLES if figure in importance]
    columns = [
        *(Column(each.name, numeric=True) for each in sweep.dimensions),
        Column("output", True, 4),
        *(Column(FIGURE_TITLES[figure], True, importance[figure]) for figure in figures),
    ]
    rows = []
    for point in points:
        totals, outputs = point.totals, [format_shape(shape, point.layout) for shape in point.outputs.values()]
        cells = [", ".join(outputs[:2] + ["…"] * (len(outputs) > 2)) if totals else "–"]
        cells += [in_full(figure, point.amounts[figure]) if totals else "–" for figure in figures]
        rows.append([*point.over.values(), *cells])
    if any(problems := list(map(_problem, points))):
        columns.append(Column("problem"))
        rows = [[*row, problem] for row, problem in zip(rows, problems, strict=True)]
    return Grid(columns, rows, title=sweep_title(sweep), notes=[*_reasons(points), *notes])


def sweep_title(sweep: Sweep) -> str:
    """With the settings that are held still."""
    graph, swept = sweep.graph, [each.name for each in sweep.dimensions]
    held = [f"{name}={value}" for name, value in sweep.overrides.variables.items() if name not in swept]
    held += [f"batch {graph.batch}"] * ("batch" not in swept) + [graph.dtype] * ("dtype" not in swept)
    return f"{graph.name} ({', '.join(held)})" if held else graph.name


def _problem(point: SweepPoint) -> str:
    found = _found(point)
    return found[0].rule if found else "over-budget" * bool(point.over_budget)


def _found(point: SweepPoint) -> Sequence[Diagnostic]:
    return [point.error] if point.error else point.doubts


def _reasons(points: Sequence[SweepPoint]) -> Iterator[str]:
    """In words, for the first row of each layer and fault."""
    groups: dict[object, list[tuple[SweepPoint, str]]] = {}
    for point in points:
        if point.error:
            groups.setdefault((point.error.rule, point.error.layer), []).append((point, point.error.message))
        elif point.over_budget:
            message = f"over the spec's budget for {', '.join(map(FIGURE_TITLES.__getitem__, point.over_budget))}"
            groups.setdefault(message, []).append((point, message))
    for group in list(groups.values())[:_MOST_REASONS]:
        point, message = group[0]
        where = ", ".join(f"{name}={value}" for name, value in point.over.items())
        yield f"{where}: {message}{f' (and {len(group) - 1:,} more like it)' * (len(group) > 1)}."
    if len(groups) > _MOST_REASONS:
        yield "--format csv gives the reason for every row."


def fit_note(sweep: Sweep, fitting: int, failed: int, doubted: int) -> str:
    limits = listed([f"{in_full(name, limit)} {FIGURE_TITLES[name]}" for name, limit in sweep.limits.items()])
    others = f"; {failed:,} did not build" * bool(failed) + f"; {doubted:,} left out as in doubt" * bool(doubted)
    return f"Within {limits}: {fitting:,} of {sweep.count:,}{others}."


def unswept_record(diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    """For a model that no combination can mend."""
    found = {"error": diagnostics[0].message, "diagnostics": list(map(diagnostic_record, diagnostics))}
    return {"schema_version": SCHEMA_VERSION, "over": {}, "set": {}, "input": None, "totals": None, **found}


def point_record(sweep: Sweep, point: SweepPoint) -> dict[str, Any]:
    return {
        "schema_version": SCHEMA_VERSION,
        "name": sweep.graph.name,
        "over": point.over,
        "set": point.set,
        "input": point.input,
        "inputs": tensor_records(point.inputs),
        "outputs": tensor_records(point.outputs),
        "batch": point.batch,
        "dtype": point.dtype,
        "totals": point.amounts or None,
        "over_budget": point.over_budget,
        "error": point.error and point.error.message,
        "diagnostics": list(map(diagnostic_record, _found(point))),
    }


_CSV_TOTALS = ("params", "buffers", "macs", "flops", "weight_bytes", "activation_bytes", "peak_bytes")


def _csv_figures(sweep: Sweep) -> list[str]:
    return list(dict.fromkeys([*_CSV_TOTALS, *sweep.limits]))


def csv_header(sweep: Sweep) -> list[str]:
    others = ["input_shape", "output_shape", *_csv_figures(sweep), "over_budget", "error"]
    return [*(f"set.{each.name}" if each.name in others else each.name for each in sweep.dimensions), *others]


def csv_row(sweep: Sweep, point: SweepPoint) -> list[object]:
    # As text, a negative number would be quoted like a formula.
    swept = [point.set[name] if _is_negative(point.set.get(name)) else text for name, text in point.over.items()]
    shapes = [" ".join(format_sizes(shape, "x") for shape in each.values()) for each in (point.inputs, point.outputs)]
    totals = map(point.amounts.get, _csv_figures(sweep))
    return [*swept, *shapes, *totals, " ".join(point.over_budget), point.error and point.error.message]


def flat_record(sweep: Sweep, point: SweepPoint) -> dict[str, Any]:
    """The CSV's row, with numbers as numbers."""
    swept = [point.set.get(name, int(text) if text.isdecimal() else text) for name, text in point.over.items()]
    return dict(zip(csv_header(sweep), [*swept, *csv_row(sweep, point)[len(swept) :]], strict=True))


def _is_negative(value: object) -> bool:
    return isinstance(value, int | float) and value < 0
