"""For `layer`: its figures as a table, and the settings that give a size as a table and as plain data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from cnncalc.analysis import Analysis
from cnncalc.core.shape import format_sizes, to_layout
from cnncalc.core.window import Window
from cnncalc.explanation import Section
from cnncalc.explanation.outputs import trace_sizes
from cnncalc.explanation.symbols import axis_symbols
from cnncalc.report.explanation_formats import section_record
from cnncalc.report.explanation_math import number_text, written
from cnncalc.report.grid import Column, Grid
from cnncalc.report.records import SCHEMA_VERSION, diagnostic_record
from cnncalc.report.summary import View, summary_grid
from cnncalc.solver.single_layer import option_name
from cnncalc.solver.solutions import Solution, Solved
from cnncalc.solver.window_search import SETTINGS


def figures_grid(analysis: Analysis) -> Grid:
    """The summary's rows for the layers, without the shares and totals that one layer has no use for."""
    grid = summary_grid(analysis, View(depth=0))
    kept = [index for index, column in enumerate(grid.columns) if column.title not in ("type", "share", "jump")]
    rows = [[row[index] for index in kept] for row in grid.rows[len(analysis.graph.inputs) :]]
    name, output, *costs = (grid.columns[index] for index in kept)
    # In the working's letters, where a signal's length is the formula's W.
    graph = analysis.graph
    rank = len(graph.nodes[-1].shape)
    letters = format_sizes(to_layout(tuple(axis_symbols(rank)), graph.layout)) if 1 < rank < 5 else ""
    return Grid([name, output._replace(title=f"output {letters}".strip()), *costs], rows)


def extent_rows(analysis: Analysis, has_size: bool) -> list[dict[str, Any]]:
    """What holds for any number of channels."""
    return [
        {
            "name": layer.name,
            "type": layer.type,
            "input_size": layer.node.input_shapes[0][1:] if has_size else None,
            "output_size": layer.shape[1:] if has_size else None,
            "receptive_field": layer.receptive_field,
            "jump": layer.jump and tuple(int(step) if step == int(step) else float(step) for step in layer.jump),
        }
        for layer in analysis.layers
    ]


def extents_grid(analysis: Analysis, has_size: bool, notes: list[str]) -> Grid:
    titles = {"input_size": "input", "output_size": "output"} if has_size else {}
    titles |= {"receptive_field": "field", "jump": "jump"}
    rows = [
        [row["name"], *("×".join(f"{size:,.10g}" for size in row[key] or ()) or "–" for key in titles)]
        for row in extent_rows(analysis, has_size)
    ]
    return Grid([Column("layer"), *(Column(title, numeric=True) for title in titles.values())], rows, notes=notes)


def solutions_grid(solved: Solved) -> Grid:
    first = solved.solutions[0]
    names = [name for name in SETTINGS if getattr(first, name)]
    remarks = [", ".join(_remarks(each)) for each in solved.solutions]
    columns = [*(Column(name.replace("_", " "), numeric=True) for name in names), Column("working", importance=1)]
    rows = [[*(_typed(each, name, "×") for name in names), _arithmetic(each)] for each in solved.solutions]
    if any(remarks):
        columns.append(Column("but"))
        rows = [[*row, remark] for row, remark in zip(rows, remarks, strict=True)]
    options = " ".join(f"{option_name(name)} {_quoted(_typed(first, name, 'x'))}" for name in solved.unknown)
    title = f"{solved.type}: {format_sizes(solved.input[1:])} → {format_sizes(solved.output)}, simplest first"
    return Grid(columns, rows, (), title, [f"The first is: {options}"] if options else [])


def solution_row(solution: Solution) -> dict[str, Any]:
    return {name: getattr(solution, name) for name in SETTINGS} | {"remarks": list(_remarks(solution))}


def solutions_record(solved: Solved) -> dict[str, Any]:
    solutions = [solution_row(each) | {"working": [section_record(_working(each))]} for each in solved.solutions]
    return {
        "schema_version": SCHEMA_VERSION,
        "type": solved.type,
        "input": solved.input,
        "output_size": solved.output,
        "solved_for": solved.unknown,
        "solutions": solutions,
        "diagnostics": [diagnostic_record(solved.failure)] if solved.failure else [],
    }


def _working(solution: Solution) -> Section:
    layer: Any = solution.node.layer
    return trace_sizes(layer, solution.node.input_shapes[0])


def _arithmetic(solution: Solution) -> str:
    sizes = _working(solution).steps[: -len(solution.kernel) - 1 : -1]
    texts = (f"{written(step.expression, filled=True)} = {number_text(step.value)}" for step in sizes)
    return "; ".join(dict.fromkeys(texts))


def _typed(solution: Solution, name: str, separator: str) -> str:
    """As an option takes it."""
    values = getattr(solution, name)
    if name == "padding":
        if isinstance(word := getattr(solution.node.layer, name), str):
            return word
        if any(before != after for before, after in values):
            return str([list(pair) for pair in values]).replace(" ", "")
        values = [before for before, _ in values]
    return format_sizes(values[:1] if len(set(values)) == 1 else values, separator)


def _quoted(text: str) -> str:
    return f"'{text}'" if "[" in text else text


def _remarks(solution: Solution) -> Iterator[str]:
    layer: Any = solution.node.layer
    windows = layer.windows(solution.node.input_shapes[0])
    sliding = isinstance(windows[0], Window)
    if sliding and any(axis.dropped for axis in windows):
        yield "loses input"
    if any(axis.stride > axis.span and (axis.outputs if sliding else axis.size) > 1 for axis in windows):
        yield "has gaps"
    if sliding and any(max(axis.before, axis.after) >= axis.span for axis in windows):
        yield "overpads"
