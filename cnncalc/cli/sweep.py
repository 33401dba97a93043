from __future__ import annotations

import sys
from typing import Any

import click

from cnncalc.api import ModelError
from cnncalc.api.gates import Gate
from cnncalc.api.models import Options, load
from cnncalc.api.sweeping import SweepPoints
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import assignments, format_option, gate_options, model_argument, model_options, wide_option
from cnncalc.cli.output import progress_bar, show, show_messages, show_note, show_results, terminal_width


@click.command("sweep", cls=QuickCommand)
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
@gate_options
@model_options
@wide_option
@format_option("table", "json", "csv", "markdown", "latex")
def command(
    model: str,
    over: tuple[str, ...],
    within: tuple[str, ...],
    plot: str | None,
    options: Options,
    wide: bool,
    output_format: str,
    **choices: Any,
) -> None:
    """Show the totals for every combination of the values given. One that does not build is a row with its reason.

    \b
    Examples:
      cnncalc sweep mobilenet_v2 --over width=0.25..1:0.25 --over input=128,224
      cnncalc sweep mobilenet_v2 --over input=96..320:32 --within macs=300M
      cnncalc sweep resnet18 --over 'depths=[2,2,2,2],[3,4,6,3]' --format csv
      cnncalc sweep resnet50 --over input=128..512:32 --plot cost.svg
    """
    values, limits = assignments(over, "--over"), assignments(within, "--within")
    try:
        points = SweepPoints(load(model, **options), values, limits, plot, Gate(**choices))
    except ModelError as error:
        failed = error.result
        show_results(output_format, wide, lambda: failed)
    with progress_bar(model) as advance:
        if output_format in ("json", "csv"):  # in a terminal, the rows are the progress
            for line in points.lines(points.run(None if sys.stdout.isatty() else advance), output_format):
                show(line)
        else:
            points += list(points.run(advance))
    if points:
        show(points.render(output_format, terminal_width(wide)))
    elif points.notes:
        show_note(points.notes[0])
    show_messages(points.messages(output_format))
    if plot is not None and not points.builds:
        show_note(f"No combination builds, so {plot} was not written.")
    sys.exit(0 if points.passed else 1)
