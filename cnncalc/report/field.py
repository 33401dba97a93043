"""An output's field: how far it reads, how to tile it, and whether it is causal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from cnncalc.analysis.field import EFFECTS, AxisField, OutputField
from cnncalc.analysis.tiling import Tiling
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.shape import axis_name, format_shape, format_sizes
from cnncalc.core.wording import abridged, listed
from cnncalc.graph import Graph
from cnncalc.report.grid import Column, Grid
from cnncalc.report.records import SCHEMA_VERSION, diagnostic_record, plain_number, tensor_records

if TYPE_CHECKING:
    from cnncalc.verification.locality import Evidence


def axis_records(field: OutputField) -> list[dict[str, Any]]:
    names = [axis_name(axis, len(field.axes) + 1) for axis in range(1, len(field.axes) + 1)]
    blank = [None] * len(AxisField._fields)
    return [
        {"axis": name}
        | {key: each and plain_number(each) for key, each in zip(AxisField._fields, axis or blank, strict=True)}
        for name, axis in zip(names, field.axes, strict=True)
    ]


def unfollowed_record(graph: Graph, diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    head = {"schema_version": SCHEMA_VERSION, "name": graph.name, "path": graph.path}
    figures = dict.fromkeys(["output", "axes", *AxisField._fields, "whole_input_via", "causal"])
    return head | {
        "inputs": tensor_records(graph.inputs),
        **figures,
        "diagnostics": [*map(diagnostic_record, diagnostics)],
    }


def field_record(
    field: OutputField, tiling: Tiling | None, evidence: Evidence | None, diagnostics: Sequence[Diagnostic]
) -> dict[str, Any]:
    axes, ahead = axis_records(field), field.look_ahead
    record = unfollowed_record(field.graph, diagnostics) | {
        "output": field.output,
        "axes": [axis["axis"] for axis in axes],
        **{key: [axis[key] for axis in axes] if any(field.axes) else None for key in AxisField._fields},
        "whole_input_via": field.whole_input_via,
        "whole_past_via": field.layers(["past"]),
        "seam_free": any(field.axes) and not field.seams_via,
        "seams_via": field.seams_via,
        "causal": ahead is None,
        "looks_ahead_at": ahead and ahead.layer,
        "tile": tiling and tiling._asdict() | {"waste": tiling.waste},
        "verified": evidence and evidence._asdict(),
    }
    return record | {"diagnostics": record.pop("diagnostics")}


def field_grid(field: OutputField, tiling: Tiling | None, evidence: Evidence | None) -> Grid:
    graph = field.graph
    shape = format_shape(graph.values[field.output].shape, graph.layout)
    titles = [key.replace("_", " ") for key in AxisField._fields]
    rows = [
        [each if isinstance(each, str) else "–" if each is None else f"{round(each, 4):,}" for each in axis.values()]
        for axis in axis_records(field)
    ]
    notes = [*_beyond(field), *_tiles(field, tiling), _causality(field), *(_seen(evidence) if evidence else ())]
    columns = [Column("axis"), *[Column(title, True) for title in titles]]
    return Grid(columns, rows, title=f"{graph.name}: the field of {field.output} ({shape})", notes=notes)


def _beyond(field: OutputField) -> Iterator[str]:
    names = [axis["axis"] for axis in axis_records(field)]
    if via := field.layers(["statistics", "whole"]):
        along = [name for axis, name in enumerate(names) if field.layers(["statistics", "whole"], axis)]
        whole = "the whole input" if along == names else f"the whole {listed(along)}"
        local = " The table gives the local field." * any(field.axes)
        yield f"Every output depends on {whole}, through {abridged(via)}.{local}"
    if via := field.layers(["untraced"]):
        yield f"Positions can't be followed through {abridged(via)}, so any output may depend on the whole input."
    if via := field.layers(["past"]):
        yield f"Every output also depends on all that came before it, through {abridged(via)}."
    if not any(field.axes) and field.last_with_field:
        name, size = field.last_with_field
        yield f"It has no positions. The last layer with any is {name}, with {format_sizes(size)}; name it in --until."


def _tiles(field: OutputField, tiling: Tiling | None) -> Iterator[str]:
    axes = [axis for axis in field.axes if axis]
    if not axes:
        return

    def each(figure: str) -> str:
        values = [f"{getattr(axis, figure):,}" for axis in axes]
        return format_sizes(values if len(set(values)) > 1 else values[:1])

    if via := field.seams_via:
        effect = next(EFFECTS[mark.kind] for mark in field.marks if mark.layer == via[0])
        yield f"No margin makes tiles seam-free, since {via[0]} {effect}. The margins cover only the local field."
    else:
        where = "anywhere" if each("step") == "1" else f"at multiples of {each('step')}"
        yield (
            f"Tiles are seam-free: cut the input {where}, run each block with a margin of "
            f"{each('margin_before')} before it and {each('margin_after')} after it, and keep the block's own outputs."
        )
    if tiling and tiling.waste == 1:
        yield f"A tile of {format_sizes(tiling.size)} is all margin. The smallest is {format_sizes(tiling.smallest)}."
    elif tiling:
        yield (
            f"A tile of {format_sizes(tiling.size)} keeps {format_sizes(tiling.stride)}: the overlap wastes "
            f"{tiling.waste:.1%} of its work, so tiling reads the input {1 / (1 - tiling.waste):,.2f} times."
        )


def _causality(field: OutputField) -> str:
    along = f" along the {axis_records(field)[0]['axis']}" if field.axes[1:] else ""
    if ahead := field.look_ahead:
        return f"It is not causal{along}: {ahead.layer} {ahead.reason}."
    return f"It is causal{along}: no output reads as far as the next one's position."


def _seen(evidence: Evidence) -> Iterator[str]:
    seen = []
    if evidence.tile_difference is not None:
        differing = f"differ from the whole by {evidence.tile_difference:.2%} of the largest output"
        seen.append(f"{evidence.tiles} tiles {'equal the whole' if evidence.tiled_equals_whole else differing}")
    if evidence.future_changes_nothing is not None:
        seen.append(
            f"changing the future changed {'nothing' if evidence.future_changes_nothing else 'earlier outputs'}"
        )
    yield f"Run at {format_sizes(evidence.input)} with random weights: {', and '.join(seen) or 'nothing applies'}."
    if not evidence.tiles:
        yield "Tiles were not run, since the model is tied to its input's size."
    if not evidence.ok:
        yield "That contradicts the figures above, which is a fault in cnncalc. Please report it."
