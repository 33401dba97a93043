"""The difference between two models, as tables and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import floor, log10
from typing import Any

from cnncalc.comparison.diff import COUNTS, Comparison, LayerChange, Side, TotalChange
from cnncalc.comparison.equivalence import Setting
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.numbers import is_fraction
from cnncalc.core.shape import Layout, Shape, format_shape, format_sizes
from cnncalc.core.wording import setting_text
from cnncalc.graph import Graph
from cnncalc.report.grid import Column, Grid, shortened_text
from cnncalc.report.records import SCHEMA_VERSION, diagnostic_record, tensor_records
from cnncalc.report.totals import FIGURE_TITLES, in_full
from cnncalc.search.amounts import is_memory

_MARKS = {"added": "+", "removed": "−", "changed": "~"}


def totals_grid(diff: Comparison) -> Grid:
    params = diff.totals["params"]
    unremarkable = {"buffers": (0, 0), "unused_params": (0, 0), "trainable_params": (params.old, params.new)}
    rows = [
        [FIGURE_TITLES[figure], in_full(figure, total.old), in_full(figure, total.new), *_growth(figure, total)]
        for figure, total in diff.totals.items()
        if figure not in unremarkable or (total.old, total.new) != unremarkable[figure]
    ]
    columns = [Column("total"), *(Column(title, numeric=True) for title in ("old", "new", "change", "%"))]
    return Grid(columns, rows, title=" → ".join(_names(diff)), notes=list(_interface_notes(diff)))


def _names(diff: Comparison) -> tuple[str, str]:
    old, new = diff.old, diff.new
    return (old.path, new.path) if old.name == new.name and old.path != new.path else (old.name, new.name)


def _growth(figure: str, total: TotalChange) -> list[str]:
    return [_signed(figure, total.change) or "0", percent_text(total) if total.change else ""]


def _signed(figure: str, change: int) -> str:
    return f"{'+' if change > 0 else '−'}{in_full(figure, abs(change))}" if change else ""


def percent_text(total: TotalChange) -> str:
    if total.percent is None:
        return "from 0"
    size = abs(total.percent)
    decimals = max(1, -floor(log10(size)))  # a small change is never shown as none
    return f"{'+' if total.change > 0 else '−'}{size:,.{decimals}f}%"


def _layout(diff: Comparison) -> Layout | None:
    """One order for both sides: channels first only if both are."""
    return diff.old.layout if diff.old.layout == diff.new.layout else "channels_last"


def _interface_notes(diff: Comparison) -> Iterator[str]:
    def described(graph: Graph) -> dict[str, str]:
        tensors = {"Input": graph.inputs, "Output": graph.outputs}
        shapes = {
            word: ", ".join(format_shape(each, _layout(diff)) for each in named.values())
            for word, named in tensors.items()
        }
        return shapes | {"Batch": str(graph.batch), "Type": graph.dtype}

    old, new = described(diff.old), described(diff.new)
    return (f"{word}: {old[word]} → {new[word]}" for word in old if old[word] != new[word])


def layers_grid(diff: Comparison, most: int | None, one_line: bool) -> Grid:
    """With too many to show, those that were edited come before those that only follow, and the costly first."""
    changes = diff.layers
    weights = [
        (each.status == "changed" and not each.settings, -abs(each.change("macs")), -abs(each.change("params")))
        for each in changes
    ]
    shown = sorted(sorted(range(len(changes)), key=weights.__getitem__)[:most])
    rows = []
    for change in (changes[index] for index in shown):
        details = list(_details(change, _layout(diff)))
        first, *others = ["; ".join(details)] if one_line else details
        mark = change.status if one_line else _MARKS[change.status]
        rows.append(
            [mark, change.name, first, *(_signed(figure, change.change(figure)) for figure in ("params", "macs"))]
        )
        rows += [["", "", detail, "", ""] for detail in others]
    columns = [
        Column("status" if one_line else ""),
        Column("layer", shrinks=True, gap=1),
        Column("change"),
        Column("params", numeric=True),
        Column("MACs", numeric=True),
    ]
    notes = [tally(diff)]
    if len(shown) < len(changes):
        notes.append(f"Only {len(shown):,} of the {len(changes):,} that differ are listed; --all lists every one.")
    return Grid(columns, rows, notes=notes)


def tally(diff: Comparison) -> str:
    if not diff.layers:
        return "No layer differs."
    counts = {status: sum(each.status == status for each in diff.layers) for status in _MARKS}
    counts["unchanged"] = diff.unchanged
    return f"Layers: {', '.join(f'{count:,} {status}' for status, count in counts.items() if count)}."


def _details(change: LayerChange, layout: Layout | None) -> Iterator[str]:
    old, new, settings = change
    if not (old and new):
        layer, shape, windows = change.node.layer, change.node.shape, change.node.windows
        kernel = f" {format_sizes(each.kernel for each in windows)}" if windows[1:] else ""
        yield f"{layer.type_name}{kernel}, output {format_shape(shape, layout)}"
        return
    for setting in settings:
        before, after = (_value(setting, value, new, layout) for value in (setting.old, setting.new))
        yield f"{'' if setting.name == 'type' else setting.name + ' '}{before} → {after}"
    if old.node.shape != new.node.shape:
        yield f"output {_shapes(old.node.shape, new.node.shape, layout)}"
    elif not settings:
        pairs = zip(old.node.input_shapes, new.node.input_shapes, strict=False)
        yield next((f"input {_shapes(*pair, layout)}" for pair in pairs if pair[0] != pair[1]), "its counts differ")


def _shapes(old: Shape, new: Shape, layout: Layout | None) -> str:
    return f"{format_shape(old, layout)} → {format_shape(new, layout)}"


def _value(setting: Setting, value: Any, side: Side, layout: Layout | None) -> str:
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if setting.name in ("from", "share"):
        others = setting.new if value is setting.old else setting.old
        names = [value] if isinstance(value, str) else [name for name in value if name not in others] or value
        return shortened_text(", ".join(names), 14)
    if setting.name == "shape":
        return format_shape(value, layout)
    return f"[{format_sizes(value, ', ')}]" if setting.name in ("axes", "order") else setting_text(value)


def failures(diff: Comparison) -> Iterator[str]:
    """Why --fail-over is not met."""
    for allowance in diff.exceeded:
        figure, total = allowance.figure, diff.totals[allowance.figure]
        grown = f"{total.change:,}{' bytes' * is_memory(figure)} ({percent_text(total)})"
        yield f"{FIGURE_TITLES[figure]} grew by {grown}, and --fail-over allows {allowance.text}"
    if diff.allowances and diff.doubts:
        rules = ",".join(dict.fromkeys(each.rule for each in diff.doubts))
        yield f"--fail-over can't be met by figures that are in doubt; settle that, or take them with --ignore {rules}"


def diff_record(diff: Comparison) -> dict[str, Any]:
    return {
        **uncompared_record(diff.old, diff.new, diff.doubts),
        "totals": {
            figure: {"old": total.old, "new": total.new, "change": total.change, "percent": total.percent}
            for figure, total in diff.totals.items()
        },
        "layers": [_layer_record(each) for each in diff.layers],
        "unchanged": diff.unchanged,
        "exceeded": [{"figure": each.figure, "allowed": each.text} for each in diff.exceeded],
        "ok": diff.ok,
    }


def uncompared_record(old: Graph | None, new: Graph | None, diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    """For when one of the models can't be built."""
    return {
        "schema_version": SCHEMA_VERSION,
        "old": old and _model_record(old),
        "new": new and _model_record(new),
        "totals": None,
        "layers": [],
        "ok": False,
        "diagnostics": [diagnostic_record(each) for each in diagnostics],
    }


def _model_record(graph: Graph) -> dict[str, Any]:
    tensors = {"inputs": tensor_records(graph.inputs), "outputs": tensor_records(graph.outputs)}
    return {"name": graph.name, "path": graph.path, "batch": graph.batch, "dtype": graph.dtype, **tensors}


def _layer_record(change: LayerChange) -> dict[str, Any]:
    return {
        "status": change.status,
        "name": change.name,
        "type": change.node.layer.type_name,
        "old": change.old and _side_record(change.old),
        "new": change.new and _side_record(change.new),
        "settings": {name: {"old": _plain(old), "new": _plain(new)} for name, old, new in change.settings},
        "change": {figure: change.change(figure) for figure in COUNTS},
    }


def change_row(diff: Comparison, change: LayerChange) -> dict[str, Any]:
    """Flat: the counts are by how much each changed."""
    details = "; ".join(_details(change, _layout(diff)))
    counts = {figure: change.change(figure) for figure in COUNTS}
    return {
        "status": change.status,
        "name": change.name,
        "type": change.node.layer.type_name,
        "change": details,
    } | counts


def _side_record(side: Side) -> dict[str, Any]:
    node = side.node
    return {"name": node.name, "type": node.layer.type_name, "shape": node.shape, **side.cost._asdict()}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return float(value) if is_fraction(value) else value
