from __future__ import annotations

from collections.abc import Sequence

import click

from cnncalc.analysis import Analysis
from cnncalc.cli.options import format_option, model_argument, model_options
from cnncalc.cli.output import show, show_diagnostics, show_json, terminal_width
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.overrides import Overrides
from cnncalc.explanation import Working, select_working
from cnncalc.formats.loading import open_source
from cnncalc.linting import check
from cnncalc.report.explanation import as_text
from cnncalc.report.explanation_formats import as_latex, as_markdown, explanation_record

FORMATS = ("text", "json", "markdown", "latex")
unwrapped_option = click.option("--wide", is_flag=True, help="Break no line, whatever the terminal's width.")


@click.command("explain", short_help="The arithmetic behind each figure, with the numbers filled in.")
@model_argument()
@click.argument("layer", required=False)
@model_options
@unwrapped_option
@format_option(*FORMATS)
def command(model: str, layer: str | None, overrides: Overrides, wide: bool, output_format: str) -> None:
    """Show the formula for each layer's output, parameters, MACs, FLOPs, memory and receptive field, and then the
    same with the numbers filled in. LAYER picks one layer, or all under a path such as a block call.

    \b
    Examples:
      cnncalc explain alexnet_2012 conv1
      cnncalc explain resnet18 stage2 --input 320
      cnncalc explain net.yaml --format latex > working.tex
    """
    checked = check(open_source(model), overrides)
    workings = select_working(checked.analysis, layer)
    # Warnings about other layers would bury the one that was asked for.
    shown = {working.name for working in workings}
    diagnostics = [
        each for each in checked.diagnostics if layer is None or each.severity == "error" or each.layer in shown
    ]
    show_working(checked.analysis, workings, diagnostics, output_format, wide)


def show_working(
    analysis: Analysis, workings: Sequence[Working], diagnostics: Sequence[Diagnostic], output_format: str, wide: bool
) -> None:
    """Ends the command, with exit code 1 if there is an error."""
    layout = analysis.graph.layout
    if output_format == "json":
        show_json(explanation_record(analysis, workings, diagnostics))
    else:
        writer = {"markdown": as_markdown, "latex": as_latex}.get(output_format)
        if workings:
            show(writer(workings, layout) if writer else as_text(workings, layout, terminal_width(wide)))
        show_diagnostics(diagnostics)
    raise SystemExit(int(any(each.severity == "error" for each in diagnostics)))
