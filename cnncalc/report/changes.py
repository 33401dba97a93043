"""What has become of each model since a revision, as a table and as JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from cnncalc.comparison.diff import ModelChange
from cnncalc.report.diff import diff_record, percent_text, uncompared_record
from cnncalc.report.grid import ESSENTIAL, Column, Grid
from cnncalc.report.totals import FIGURE_TITLES, rounded

_USUAL_FIGURES = ("params", "macs", "peak_bytes")
_STATUSES = ("changed", "added", "removed", "broken", "unchanged")


def changes_grid(changes: Sequence[ModelChange], revision: str, has_limits: bool) -> Grid | str:
    """Each figure as it is now or, for a removed model, as it was."""
    counts = Counter(each.status for each in changes)
    if not (shown := [each for each in changes if each.status != "unchanged"]):
        return f"No model differs ({len(changes):,} compared)."
    limited = [allowance.figure for each in shown if each.diff for allowance in each.diff.allowances]
    figures = list(dict.fromkeys([*_USUAL_FIGURES, *limited]))
    columns = [Column("model", shrinks=True), Column("status")]
    for figure in figures:
        importance = ESSENTIAL if figure in (*limited, "macs") else 2 if figure == "params" else 1
        columns += [Column(FIGURE_TITLES[figure], True, importance), Column("change", True, importance, gap=1)]
    rows = [[each.model, each.status, *(cell for name in figures for cell in _cells(each, name))] for each in shown]
    notes = [f"{each.model} is taken for {each.renamed_from}, renamed." for each in shown if each.renamed_from]
    if has_limits and (new := [each.model for each in shown if each.status == "added" and not each.old]):
        which = new[0] if len(new) == 1 else f"{len(new):,} added models"
        notes.append(f"--fail-over has nothing to compare {which} with; a budget in `lint` limits a new model.")
    notes.append(f"Models: {', '.join(f'{counts[status]:,} {status}' for status in _STATUSES if counts[status])}.")
    return Grid(columns, rows, title=f"Since {revision}", notes=notes)


def _cells(change: ModelChange, figure: str) -> tuple[str, str]:
    if not change.diff:
        return "–", ""
    total = change.diff.totals[figure]
    growth = percent_text(total) if change.old and change.new and total.change else ""
    return rounded(figure, total.new if change.new else total.old), growth


def change_record(change: ModelChange) -> dict[str, Any]:
    record = diff_record(change.diff) if change.diff else uncompared_record(change.old, change.new, change.diagnostics)
    absent = {side: None for side, graph in (("old", change.old), ("new", change.new)) if graph is None}
    return record | absent | {name: getattr(change, name) for name in ("model", "status", "renamed_from", "ok")}


def overview_row(change: ModelChange) -> dict[str, Any]:
    totals = change.diff.totals if change.diff else {}
    amounts = {f"{side}_{name}": amount for name, total in totals.items() for side, amount in total._asdict().items()}
    return {"model": change.model, "status": change.status, "ok": change.ok, **amounts}
