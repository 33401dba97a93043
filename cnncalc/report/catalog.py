"""The list of bundled specs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cnncalc.analysis import Analysis
from cnncalc.core.quantities import format_count
from cnncalc.core.shape import format_shape
from cnncalc.report.grid import Column, Grid
from cnncalc.report.records import tensor_records


def catalog_grid(analyses: Sequence[Analysis]) -> Grid:
    columns = [
        Column("name"),
        Column("input", True, 1),
        Column("params", True),
        Column("MACs", True),
        Column("description", shrinks=True),
        Column("variables", importance=0),
    ]
    rows = []
    for analysis in analyses:
        graph, totals = analysis.graph, analysis.totals
        inputs = ", ".join(dict.fromkeys(format_shape(shape, "channels_last") for shape in graph.inputs.values()))
        costs = format_count(totals.params), format_count(totals.macs)
        rows.append([graph.name, inputs, *costs, graph.spec.description, ", ".join(graph.spec.variables)])
    return Grid(columns, rows)


def catalog_record(analysis: Analysis) -> dict[str, Any]:
    graph = analysis.graph
    return {
        "name": graph.name,
        "description": graph.spec.description,
        "path": graph.path,
        "inputs": tensor_records(graph.inputs),
        "variables": list(graph.spec.variables),
        "totals": analysis.totals._asdict(),
    }
