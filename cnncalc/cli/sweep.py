from __future__ import annotations

import sys
from collections import Counter

import click

from cnncalc.api.exploring import check_plot, start_sweep, write_plot
from cnncalc.api.models import Model
from cnncalc.cli.options import format_option, model_argument, model_options, split_assignment, wide_option
from cnncalc.cli.output import faults_as_json, progress_bar, show, show_grid, show_json, show_note
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from cnncalc.report.grid import as_csv
from cnncalc.report.sweep import csv_header, csv_row, fit_note, point_record, sweep_grid, unswept_record
from cnncalc.search.sweep import Dimension, SweepPoint
from cnncalc.search.values import read_values


@click.command("sweep", short_help="The totals across variables and input sizes.")
@model_argument()
@click.option(
    "--over",
    multiple=True,
    metavar="NAME=VALUES",
    help="A variable, input, batch or dtype, and its values: 8,16,32 or 0.25..1:0.25 or 16..256:x2.",
)
@click.option(
    "--within", multiple=True, metavar="FIGURE=LIMIT", help="Keep only what fits: macs=300M, peak_memory=1MiB."
)
@click.option("--plot", metavar="FILE.svg", type=click.Path(), help="Also draw the costs against the swept value.")
@model_options
@wide_option
@format_option("table", "json", "csv", "markdown", "latex")
def command(
    model: str,
    over: tuple[str, ...],
    within: tuple[str, ...],
    plot: str | None,
    overrides: Overrides,
    wide: bool,
    output_format: str,
) -> None:
    """Show the totals for every combination of the values given. One that does not build is a row with its reason.

    \b
    Examples:
      cnncalc sweep mobilenet_v2 --over width=0.25..1:0.25 --over input=128,224
      cnncalc sweep mobilenet_v2 --over input=96..320:32 --within macs=300M
      cnncalc sweep resnet18 --over 'depths=[2,2,2,2],[3,4,6,3]' --format csv
      cnncalc sweep resnet50 --over input=128..512:32 --plot cost.svg
    """
    assignments = [split_assignment(text, "--over") for text in over]
    dimensions = [Dimension(name, read_values(name, values)) for name, values in assignments]
    limits = [split_assignment(text, "--within") for text in within]
    with faults_as_json(output_format == "json", unswept_record):
        sweep = start_sweep(Model(open_source(model), overrides), dimensions, limits)
    if plot is not None:
        check_plot(sweep, plot)
    streams = output_format in ("json", "csv")
    if output_format == "csv":
        show(as_csv([csv_header(sweep)]))

    points: list[SweepPoint] = []
    counts = Counter[str]()
    with progress_bar(sweep.graph.name) as advance:
        for done, point in enumerate(sweep, 1):
            counts["failed" if point.error else "fitting" if point.fits else "past"] += 1
            if plot is not None or not streams:
                points.append(point)
            if streams and sweep.keeps(point):
                show_json(point_record(sweep, point)) if output_format == "json" else show(as_csv([csv_row(point)]))
            if not (streams and sys.stdout.isatty()):  # there, the rows are the progress
                advance(done, sweep.count)

    notes = [fit_note(sweep, counts["fitting"], counts["failed"])] if sweep.limits else []
    if kept := [point for point in points if sweep.keeps(point) and not streams]:
        show_grid(sweep_grid(sweep, kept, notes), output_format, wide)
    elif notes:
        show_note(notes[0])
    if counts["failed"] == sweep.count:
        if plot is not None:
            show_note(f"No combination builds, so {plot} was not written.")
        sys.exit(1)
    if plot is not None:
        write_plot(sweep, points, plot)
