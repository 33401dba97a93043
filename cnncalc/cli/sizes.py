from __future__ import annotations

import click

from cnncalc.api.models import Options
from cnncalc.api.results import Result
from cnncalc.api.sizing import sizes
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import format_option, model_argument, model_options
from cnncalc.cli.output import progress_bar, show_results


@click.command("sizes", cls=QuickCommand)
@model_argument()
@click.option(
    "--range", "span", metavar="LO..HI", help="The sizes to try. By default 1..1024, or what suits the input."
)
@click.option("--axis", "axes", multiple=True, metavar="AXIS", help="Vary only this: depth, height, width or length.")
@click.option("--vary", multiple=True, metavar="INPUT", help="Of several inputs, vary this one.")
@model_options
@format_option("text", "json")
def command(
    model: str, span: str | None, axes: tuple[str, ...], vary: tuple[str, ...], options: Options, output_format: str
) -> None:
    """Find the smallest input, the sizes that build, and those that are exact: where no window drops a position.

    \b
    Examples:
      cnncalc sizes unet
      cnncalc sizes net.yaml --range 200..600
      cnncalc sizes r3d_18 --axis height,width
      cnncalc sizes unet --json | jq .exact
    """

    def scan() -> Result:
        with progress_bar(model) as advance:
            return sizes(model, span, axis=axes, vary=vary, progress=advance, **options)

    show_results(output_format, False, scan)
