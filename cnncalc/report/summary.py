"""A model's summary as a table."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from cnncalc.analysis import Analysis, LayerFigures, Totals
from cnncalc.analysis.folding import Fold, fitting_depth, fold, with_activations_folded
from cnncalc.core.diagnostics import UsageError, suggest
from cnncalc.core.dtypes import MIXED
from cnncalc.core.notation import split_words
from cnncalc.core.quantities import format_bytes, format_count
from cnncalc.core.shape import AXIS_NAMES, format_shape, format_sizes, to_layout
from cnncalc.core.wording import setting_text
from cnncalc.graph import Graph, Value
from cnncalc.report.grid import ESSENTIAL, Column, Grid
from cnncalc.report.records import SORT_FIGURES, layer_record, plain_number

_UNFOLDED_ROWS = 60
_COLUMNS = {
    "layer": Column("layer", shrinks=True),
    "type": Column("type", importance=6),
    **{name: Column(name, True) for name in ("kernel", "stride", "padding", "dilation", "groups", "output")},
    "dtype": Column("dtype", importance=9),
    "params": Column("params", True),
    "trainable": Column("trainable", True, 10),
    "buffers": Column("buffers", True),
    "macs": Column("MACs", True),
    "flops": Column("FLOPs", True, 2),
    "memory": Column("memory", True, 3),
    "field": Column("field", True, 7),
    "jump": Column("jump", True, 1, follows=True),
}
_USUAL = ("layer", "type", "output", "params", "macs", "flops", "memory", "field", "jump")
_COLUMN_ALIASES = {  # the names in JSON and CSV
    "name": "layer",
    "shape": "output",
    "trainable_params": "trainable",
    "activation_bytes": "memory",
    "receptive_field": "field",
}
_SETTINGS = frozenset(("kernel", "stride", "padding", "dilation", "groups"))
_COUNTS = {"params": "params", "trainable": "trainable_params", "buffers": "buffers", "macs": "macs", "flops": "flops"}
_CSV_FIELDS = (
    *("model", "name", "type", "from", "line", "shape", "params", "buffers", "macs", "flops"),
    *("activation_bytes", "receptive_field", "jump"),
)
_SHARE_COLORS = {"params": "cyan", "macs": "magenta"}
_CELLS: dict[str, Callable[[Fold], str]] = {
    **{name: partial(lambda figure, row: f"{row.total(figure):,}", figure) for name, figure in _COUNTS.items()},
    "layer": lambda row: row.name,
    "type": lambda row: row.type,
    "dtype": lambda row: row.layers[-1].dtype,
    "params": lambda row: "shared" if row.only_shares else f"{row.total('params'):,}",
    "memory": lambda row: format_bytes(row.total("activation_bytes")),
    "field": lambda row: _field_cell(row),
    "jump": lambda row: _per_axis([round(plain_number(jump), 4) for jump in row.layers[-1].jump or ()]),
}


class View(NamedTuple):
    depth: int | None = None  # None: as much detail as stays readable
    sort: str | None = None
    top: int | None = None
    bar_width: int = 0  # characters for a share's bar
    columns: tuple[str, ...] = ()  # from `read_columns`; by default the usual ones, as far as there is room
    fold_activations: bool = False


def summary_grid(analysis: Analysis, view: View) -> Grid:
    graph, layers = analysis.graph, analysis.layers
    sort = view.sort or ("macs" if view.top else None)
    whole = sort or not _SETTINGS.isdisjoint(view.columns)
    depth = view.depth if view.depth is not None else 0 if whole else fitting_depth(layers, _UNFOLDED_ROWS)
    folds = fold(layers, depth)
    notes = _total_notes(analysis.totals) if graph.complete else _partial_notes(analysis.partial_totals)
    if len(folds) < len(layers):
        folded = f"{len(layers):,} layers are folded into {len(folds):,} rows"
        notes.append(f"{folded}; --depth {depth + 1} shows more, and --depth 0 all.")
    folds = with_activations_folded(folds, graph) if view.fold_activations else folds
    if sort:
        ranked = sorted(folds, key=lambda row: -row.total(SORT_FIGURES[sort]))[: view.top]
        notes += [f"These are the top {len(ranked)} of {len(folds):,} by {sort}; totals are for all."] * (
            len(ranked) < len(folds)
        )
        folds = ranked
    totals = analysis.totals if graph.complete else None
    columns = _columns(analysis, view, sort)
    inputs = [] if sort else [_input_cells(value, graph) for value in graph.input_values]
    if "field" in columns and any(map(_is_starred, folds)):
        notes.append("* The local field: these values also depend on the whole input. `cnncalc field` says why.")
    body = [
        _shares(folds, name.removesuffix("%"), totals, view.bar_width) if "%" in name else _cells(name, folds, graph)
        for name in columns
    ]
    summed = {"total": totals, "at least": analysis.partial_totals}
    sums = [_total_cells(title, figures) for title, figures in summed.items() if figures]
    first, last = ([[cells.get(name, "") for name in columns] for cells in rows] for rows in (inputs, sums))
    title = f"{graph.name} (batch {graph.batch}, {graph.dtype})"
    return Grid(list(columns.values()), [*first, *zip(*body, strict=True)], last, title, notes)


def summary_csv_rows(analysis: Analysis, columns: Sequence[str] = ()) -> Iterator[Sequence[object]]:
    """A header, then every layer with its exact figures, under the names that JSON has."""
    in_json = {column: field for field, column in _COLUMN_ALIASES.items()}
    yield (fields := [in_json.get(name, name) for name in columns] or _CSV_FIELDS)
    for layer in analysis.layers:
        record = layer_record(layer) | {"model": analysis.graph.name, "from": " ".join(layer.node.sources)}
        record |= {name: layer_setting([layer], name).replace("×", "x") for name in _SETTINGS.intersection(columns)}
        yield [format_sizes(cell, "x") if isinstance(cell, tuple | list) else cell for cell in map(record.get, fields)]


def read_columns(names: str | Sequence[str]) -> tuple[str, ...]:
    """From `layer,kernel,output`, or a list of those."""
    chosen = tuple(dict.fromkeys(_COLUMN_ALIASES.get(word, word) for word in split_words(names)))
    for word in chosen:
        if word not in _COLUMNS:
            raise UsageError(f"--columns: there is no column `{word}`; {suggest(word, _COLUMNS, 'columns')}")
    return chosen


def shape_heading(graph: Graph) -> str:
    """The order of axes in the shapes shown, such as H×W×C."""
    if (rank := max(map(len, graph.inputs.values()), default=1)) == 1:
        rank = max((len(node.shape) for node in graph.nodes if len(node.shape) in AXIS_NAMES), default=1)
    if rank not in AXIS_NAMES:
        return (graph.layout or "channels_last").replace("_", " ")
    return format_sizes(to_layout(tuple(name[0].upper() for name in AXIS_NAMES[rank]), graph.layout))


def _columns(analysis: Analysis, view: View, sort: str | None) -> dict[str, Column]:
    graph, columns = analysis.graph, {}
    wanted = [*_USUAL]
    if any(layer.trainable_params != layer.params for layer in analysis.layers):
        wanted.insert(wanted.index("macs"), "trainable")
    if graph.dtype == MIXED:
        wanted.insert(wanted.index("params"), "dtype")
    for name in view.columns or wanted:
        columns[name] = (
            _COLUMNS[name]._replace(importance=ESSENTIAL) if view.columns or name == sort else _COLUMNS[name]
        )
        if name in _SHARE_COLORS and not view.columns:
            title, importance = ("", 8) if view.bar_width else ("share", 4)
            columns[f"{name}%"] = Column(title, not view.bar_width, importance, _SHARE_COLORS[name], gap=1)
    if "output" in columns:
        columns["output"] = columns["output"]._replace(title=f"output {shape_heading(graph)}")
    return columns


def _input_cells(value: Value, graph: Graph) -> dict[str, str]:
    shape, size = format_shape(value.shape, graph.layout), format_bytes(value.bytes(graph.batch))
    return {"layer": value.name, "type": "input", "output": shape, "dtype": value.dtype, "memory": size}


def _cells(name: str, folds: Sequence[Fold], graph: Graph) -> list[str]:
    if name == "output":
        return [format_shape(row.layers[-1].shape, graph.layout) for row in folds]
    if name in _SETTINGS:
        return [layer_setting(row.layers, name) for row in folds]
    return list(map(_CELLS[name], folds))


def layer_setting(layers: Sequence[LayerFigures], name: str) -> str:
    """Of the one layer among these that has a window. A padding word shows as the amounts that it comes to."""
    nodes = [each.node for each in layers if each.node.windows]
    if len(nodes) != 1:
        return ""
    windows = nodes[0].windows
    if name == "groups":
        return str(nodes[0].layer.given().get("groups", 1)) * (name in nodes[0].layer.arguments)
    if name == "kernel":
        return format_sizes(window.kernel for window in windows)
    return setting_text(
        tuple((each.before, each.after) if name == "padding" else getattr(each, name) for each in windows)
    )


def _field_cell(row: Fold) -> str:
    last = row.layers[-1]
    return f"{_per_axis(last.local_field)}*" if _is_starred(row) else _per_axis(last.receptive_field)


def _is_starred(row: Fold) -> bool:
    return row.layers[-1].whole_input and row.layers[-1].local_field is not None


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


def _total_cells(title: str, totals: Totals) -> dict[str, str]:
    counts = {name: f"{getattr(totals, figure):,}" for name, figure in _COUNTS.items()}
    return {"layer": title, "memory": format_bytes(totals.activation_bytes), **counts}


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
