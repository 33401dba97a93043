"""A verification as a table, a verdict and plain data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from click import style

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.shape import format_shape
from cnncalc.core.wording import abridged, counted
from cnncalc.graph import Graph
from cnncalc.report.escape import printable
from cnncalc.report.grid import Column, Grid
from cnncalc.report.records import SCHEMA_VERSION, diagnostic_record, tensor_records
from cnncalc.report.summary import shape_heading
from cnncalc.verification import LayerCheck, Outcome

_COUNTS = {"params": "params", "buffers": "buffers", "macs": "MACs", "flops": "FLOPs"}


def verification_grid(result: Outcome) -> Grid:
    """The measured figures; the verdict gives the calculated ones where they differ."""
    graph = result.graph
    columns = [
        Column("layer", shrinks=True),
        Column("type", importance=2),
        Column(f"output {shape_heading(graph)}", numeric=True),
        Column("params", numeric=True),
        Column("buffers", numeric=True, importance=1),
        Column("MACs", numeric=True),
        Column("FLOPs", numeric=True, importance=3),
        Column("check"),
    ]

    def row(layer: LayerCheck) -> list[str]:
        if layer.measured is None:
            return [layer.name, layer.type, *[""] * 5, "not run" if layer.checkable else "unchecked"]
        return [layer.name, layer.type, *(_figure(each, graph) for each in layer.measured), _outcome(layer.ok)]

    total = ["total", "", "", *(f"{count:,}" for count in result.measured), _outcome(result.ok)]
    title = f"{graph.name}, as measured in NumPy (batch {graph.batch}, seed {result.seed})"
    return Grid(columns, [row(layer) for layer in result.layers], [total], title)


def _outcome(ok: bool) -> str:
    return "ok" if ok else "DIFFERS"


def _figure(value: Any, graph: Graph) -> str:
    return f"{value:,}" if isinstance(value, int) else format_shape(value, graph.layout)


def verdict(result: Outcome) -> str:
    """One line, and one more for each mismatch. With ANSI styles."""
    graph, count = result.graph, len(result.layers)
    name, layers = printable(graph.name), counted(count - len(result.unchecked), "layer")
    unchecked = [f"could not check {abridged(result.unchecked)}, whose figures are stated"] * bool(result.unchecked)
    if result.ok:
        heading = (
            f"{style('ok', fg='green', bold=True)}: {name}: a forward pass agrees with the calculation on {layers}"
        )
        return "\n  ".join([heading, *map(printable, unchecked)])
    wrong = sum(not layer.ok for layer in result.layers)
    lines = [
        f"{layer}: {_COUNTS.get(figure, figure)} calculated {_figure(calculated, graph)}, "
        f"measured {_figure(measured, graph)}"
        for layer, figure, calculated, measured in result.mismatches
    ]
    heading = f"{style('failed', fg='red', bold=True)}: {name}: a forward pass disagrees on {wrong:,} of {layers}"
    return "\n  ".join([heading, *map(printable, lines + unchecked + ([result.failure] if result.failure else []))])


def unverified_record(
    graph: Graph, seed: int, diagnostics: Sequence[Diagnostic] = (), error: str | None = None
) -> dict[str, Any]:
    """For a model that can't be built, or whose run was refused."""
    return {
        "schema_version": SCHEMA_VERSION,
        "name": graph.name,
        "path": graph.path,
        "batch": graph.batch,
        "seed": seed,
        "inputs": tensor_records(graph.inputs),
        "ok": False,
        "layers": [],
        "calculated": None,
        "measured": None,
        "mismatches": [],
        "unchecked": [],
        "error": error,
        "diagnostics": [diagnostic_record(diagnostic) for diagnostic in diagnostics],
    }


def verification_record(result: Outcome, diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    return unverified_record(result.graph, result.seed, diagnostics, result.failure) | {
        "ok": result.ok,
        "layers": [
            {
                "name": layer.name,
                "type": layer.type,
                "ok": layer.ok if layer.checkable else None,
                "calculated": layer.calculated._asdict(),
                "measured": layer.measured and layer.measured._asdict(),
            }
            for layer in result.layers
        ],
        "calculated": result.calculated._asdict(),
        "measured": result.measured._asdict(),
        "mismatches": [mismatch._asdict() for mismatch in result.mismatches],
        "unchecked": result.unchecked,
    }


def check_row(layer: LayerCheck) -> dict[str, Any]:
    measured = {
        f"measured_{name}": layer.measured and getattr(layer.measured, name) for name in layer.calculated._fields
    }
    ok = layer.ok if layer.checkable else None
    return {"name": layer.name, "type": layer.type, "ok": ok, **layer.calculated._asdict(), **measured}
