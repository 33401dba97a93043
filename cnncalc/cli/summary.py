from __future__ import annotations

import click

from cnncalc.cli.options import format_option, model_argument, model_options, wide_option
from cnncalc.cli.output import for_each_model, show, show_diagnostics, show_grid, show_json, show_note, terminal_width
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from cnncalc.linting import check
from cnncalc.report.records import CSV_HEADER, summary_csv_rows, summary_record


@click.command("summary", short_help="Each layer's volume and cost (the default command).")
@model_argument("models", many=True)
@model_options
@click.option(
    "--depth", type=click.IntRange(0), metavar="N", help="Fold all below N levels into one row; 0 folds nothing."
)
@click.option("--sort", type=click.Choice(["params", "macs", "flops", "memory"]), help="List the costliest first.")
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="List only the N costliest; by MACs, unless --sort is given."
)
@wide_option
@format_option("table", "json", "csv", "markdown", "latex")
def command(
    models: tuple[str, ...],
    overrides: Overrides,
    depth: int | None,
    sort: str | None,
    top: int | None,
    wide: bool,
    output_format: str,
) -> None:
    """Show each layer's output volume, parameters, MACs, FLOPs, memory and receptive field, and the totals.

    \b
    Examples:
      cnncalc alexnet_2012
      cnncalc resnet50 --input 320 --set classes=10 --depth 1
      cnncalc vgg16 --sort params --top 5
      cnncalc net.yaml --json | jq .totals
    """
    if output_format in ("json", "csv") and (depth or sort or top):
        show_note(f"{output_format} lists every layer in order, so --depth, --sort and --top don't apply")
    shown = 0

    def summarize(model: str) -> bool:
        nonlocal shown
        checked = check(open_source(model), overrides)
        analysis = checked.analysis
        if output_format == "json":
            show_json(summary_record(analysis, checked.diagnostics))
            return not checked.has_errors
        if analysis.graph.nodes or analysis.graph.complete:
            if output_format == "csv":
                from cnncalc.report.grid import as_csv

                show(as_csv([*[CSV_HEADER] * (not shown), *summary_csv_rows(analysis)]))
            else:
                from cnncalc.report.summary import View, summary_grid

                bar_width = 0 if output_format != "table" else 8 if (terminal_width(wide) or 160) >= 140 else 1
                if shown:
                    show("")
                show_grid(summary_grid(analysis, View(depth, sort, top, bar_width)), output_format, wide)
            shown += 1
        show_diagnostics(checked.diagnostics)
        return not checked.has_errors

    for_each_model(models, summarize)
