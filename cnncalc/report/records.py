"""Results as plain data, for JSON and CSV. Shapes are channels first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cnncalc.analysis import Analysis, LayerFigures
from cnncalc.core.diagnostics import Diagnostic, Position
from cnncalc.core.numbers import Number
from cnncalc.core.shape import Shape
from cnncalc.graph import Origin

if TYPE_CHECKING:
    from cnncalc.core.fixes import Fix

SCHEMA_VERSION = 1
SORT_FIGURES = {"params": "params", "macs": "macs", "flops": "flops", "memory": "activation_bytes"}


def plain_number(number: Number) -> float:
    return number if isinstance(number, int) else float(number)


def summary_record(analysis: Analysis, diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    graph = analysis.graph
    return {
        "schema_version": SCHEMA_VERSION,
        "name": graph.name,
        "path": graph.path,
        "batch": graph.batch,
        "dtype": graph.dtype,
        "inputs": tensor_records(graph.inputs),
        "layers": [layer_record(layer) for layer in analysis.layers],
        "outputs": tensor_records(graph.outputs),
        "totals": analysis.totals._asdict() if graph.complete else None,
        "partial_totals": analysis.partial_totals and analysis.partial_totals._asdict(),
        "diagnostics": [diagnostic_record(diagnostic) for diagnostic in diagnostics],
    }


def tensor_records(shapes: Mapping[str, Shape]) -> list[dict[str, Any]]:
    return [{"name": name, "shape": shape} for name, shape in shapes.items()]


def layer_record(layer: LayerFigures) -> dict[str, Any]:
    return {
        "name": layer.name,
        "type": layer.type,
        "from": layer.node.sources,
        "line": _own_line(layer.node.origin),
        "shape": layer.shape,
        "dtype": layer.dtype,
        "params": layer.params,
        "trainable_params": layer.trainable_params,
        "buffers": layer.buffers,
        "macs": layer.macs,
        "flops": layer.flops,
        "activation_bytes": layer.activation_bytes,
        "receptive_field": layer.receptive_field,
        "jump": layer.jump and [plain_number(jump) for jump in layer.jump],
        "whole_input": layer.whole_input,
    }


def _own_line(origin: Origin) -> int | None:
    """In the model's own file: for an included layer, that is the line of the `include`."""
    position, calls, _ = origin
    if position and calls and position.file is not calls[-1].file:
        position = next(call for call in calls if call.file is calls[-1].file)
    return position.line if position else None


def diagnostic_record(diagnostic: Diagnostic) -> dict[str, Any]:
    return {
        "path": diagnostic.path,
        **_span(diagnostic.position),
        "severity": diagnostic.severity,
        "rule": diagnostic.rule,
        "layer": diagnostic.layer,
        "message": diagnostic.message,
        "help": diagnostic.help,
        "notes": diagnostic.notes,
        "calls": [{"path": call.file.path, "line": call.line, "column": call.column} for call in diagnostic.calls],
        "count": diagnostic.occurrences,
        "fixes": [fix_record(fix) for fix in diagnostic.fixes],
    }


def _span(position: Position | None) -> dict[str, int | None]:
    line, column, end = (position.line, position.column, position.end_column) if position else (None,) * 3
    return {"line": line, "column": column, "end_line": line, "end_column": end}


def fix_record(fix: Fix) -> dict[str, Any]:
    changes = [
        {"layer": layer, "path": at and at.file.path, **_span(at), "set": dict(values), "insert": new, "replace": text}
        for layer, at, values, new, text in fix.changes
    ]
    return {"text": fix.text, "inputs": tensor_records(dict(fix.inputs)), "changes": changes, "uncovers": fix.uncovers}


def conversion_record(
    path: str, to: str, output: str | None, text: object, diagnostics: Sequence[Diagnostic]
) -> dict[str, Any]:
    found = [diagnostic_record(each) for each in diagnostics]
    return {
        "schema_version": SCHEMA_VERSION,
        "path": path,
        "to": to,
        "output": output,
        "text": text,
        "diagnostics": found,
    }
