"""A model's summary as a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from cnncalc.analysis import Analysis, Totals
from cnncalc.analysis.folding import Fold, fitting_depth, fold
from cnncalc.core.quantities import format_bytes, format_count
from cnncalc.core.shape import AXIS_NAMES, format_shape, format_sizes, to_layout
from cnncalc.graph import Graph, Value
from cnncalc.report.grid import ESSENTIAL, Column, Grid
from cnncalc.report.records import plain_number

SORT_FIGURES = {"params": "params", "macs": "macs", "flops": "flops", "memory": "activation_bytes"}
_UNFOLDED_ROWS = 60


class View(NamedTuple):
    depth: int | None = None  # None: as much detail as stays readable
    sort: str | None = None
    top: int | None = None
    bar_width: int = 0  # characters for a share's bar


def summary_grid(analysis: Analysis, view: View) -> Grid:
    graph, layers = analysis.graph, analysis.layers
    sort = view.sort or ("macs" if view.top else None)
    depth = view.depth if view.depth is not None else 0 if sort else fitting_depth(layers, _UNFOLDED_ROWS)
    folds = fold(layers, depth)
    notes = _total_notes(analysis.totals) if graph.complete else _partial_notes(analysis.partial_totals)
    if len(folds) < len(layers):
        folded = f"{len(layers):,} layers are folded into {len(folds):,} rows"
        notes.append(f"{folded}; --depth {depth + 1} shows more, and --depth 0 all.")
    if sort:
        ranked = sorted(folds, key=lambda row: -row.total(SORT_FIGURES[sort]))[: view.top]
        notes += [f"These are the top {len(ranked)} of {len(folds):,} by {sort}; totals are for all."] * (
            len(ranked) < len(folds)
        )
        folds = ranked
    totals = analysis.totals if graph.complete else None
    rows = [] if sort else [_input_row(value, graph) for value in graph.input_values]
    shares = (_shares(folds, figure, totals, view.bar_width) for figure in ("params", "macs"))
    rows += [_row(each, graph, *its_shares) for each, *its_shares in zip(folds, *shares, strict=True)]
    footer = [_total_row("total", totals)] if totals else []
    footer += [_total_row("at least", analysis.partial_totals)] if analysis.partial_totals else []
    return Grid(
        _columns(graph, view.bar_width, sort), rows, footer, f"{graph.name} (batch {graph.batch}, {graph.dtype})", notes
    )


def shape_heading(graph: Graph) -> str:
    """The order of axes in the shapes shown, such as H×W×C."""
    rank = max(
        map(len, (*graph.inputs.values(), *(node.shape for node in graph.nodes if len(node.shape) < 5))), default=1
    )
    rank = max((len(shape) for shape in graph.inputs.values() if len(shape) > 1), default=rank)
    if rank not in AXIS_NAMES:
        return (graph.layout or "channels_last").replace("_", " ")
    return format_sizes(to_layout(tuple(name[0].upper() for name in AXIS_NAMES[rank]), graph.layout))


def _columns(graph: Graph, bar_width: int, sort: str | None) -> list[Column]:
    def share(color: str) -> Column:
        return Column("" if bar_width else "share", not bar_width, 8, color, gap=1)

    return [
        Column("layer", shrinks=True),
        Column("type", importance=6),
        Column(f"output {shape_heading(graph)}", numeric=True),
        Column("params", numeric=True),
        share("cyan"),
        Column("MACs", numeric=True),
        share("magenta"),
        Column("FLOPs", True, ESSENTIAL if sort == "flops" else 2),
        Column("memory", True, ESSENTIAL if sort == "memory" else 3),
        Column("field", True, 7),
        Column("jump", True, 1, follows=True),
    ]


def _input_row(value: Value, graph: Graph) -> list[str]:
    shape, size = format_shape(value.shape, graph.layout), format_bytes(value.bytes(graph.batch))
    return [value.name, "input", shape, "", "", "", "", "", size, "", ""]


def _row(row: Fold, graph: Graph, params_share: str, macs_share: str) -> list[str]:
    last, params, macs = row.layers[-1], row.total("params"), row.total("macs")
    return [
        row.name,
        row.type,
        format_shape(last.shape, graph.layout),
        "shared" if row.only_shares else f"{params:,}",
        params_share,
        f"{macs:,}",
        macs_share,
        f"{row.total('flops'):,}",
        format_bytes(row.total("activation_bytes")),
        _per_axis(last.receptive_field),
        _per_axis([round(plain_number(jump), 4) for jump in last.jump or ()]),
    ]


def _per_axis(values: Sequence[float] | None) -> str:
    return format_sizes(values[:1] if len(set(values)) == 1 else values) if values else "–"


def _shares(folds: list[Fold], figure: str, totals: Totals | None, bar_width: int) -> list[str]:
    parts = [row.total(figure) for row in folds]
    largest = max(parts, default=0)
    return [_share(part, getattr(totals, figure), largest, bar_width) if part and totals else "" for part in parts]


def _share(part: int, whole: int, largest: int, bar_width: int) -> str:
    """The percentage of the whole, and a bar that the largest part fills."""
    percent = f"{part / whole:.0%}" if 200 * part > whole else "<1%"
    if not bar_width:
        return percent
    eighths = max(round(8 * bar_width * part / largest), 1)
    bar = " ▁▂▃▄▅▆▇█"[eighths] if bar_width == 1 else "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
    return f"{percent:>4}{'' if bar_width == 1 else ' '}{bar}"


def _total_row(title: str, totals: Totals) -> list[str]:
    params, macs, flops = (f"{count:,}" for count in (totals.params, totals.macs, totals.flops))
    return [title, "", "", params, "", macs, "", flops, format_bytes(totals.activation_bytes), "", ""]


def _partial_notes(least: Totals | None) -> list[str]:
    if least is None:
        return ["No totals: only these layers could be worked out."]
    return [
        f"No totals, as some operators are unknown: at least {format_count(least.params)} parameters and "
        f"{format_count(least.macs)} MACs.",
        f"Inference memory: weights at least {format_bytes(least.weight_bytes)}, and at least "
        f"{format_bytes(least.peak_bytes)} at the peak.",
    ]


def _total_notes(totals: Totals) -> list[str]:
    buffers = f" and {totals.buffers:,} buffers" if totals.buffers else ""
    notes = [
        f"{format_count(totals.params)} parameters{buffers}, {format_count(totals.macs)} MACs, {totals.flops:,} FLOPs.",
        f"Inference memory: weights {format_bytes(totals.weight_bytes)}, "
        f"activations {format_bytes(totals.activation_bytes)} ({format_bytes(totals.peak_bytes)} at the peak).",
    ]
    if frozen := totals.params - totals.trainable_params:
        notes.insert(1, f"{totals.trainable_params:,} parameters are trainable, and {frozen:,} frozen.")
    if totals.unused_params:
        notes.insert(1, f"The model has {totals.unused_params:,} more parameters, which these layers don't use.")
    return notes
