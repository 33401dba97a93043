from __future__ import annotations

from functools import partial

import click

from cnncalc.api.explaining import explain
from cnncalc.api.models import Options
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import expect_option, format_option, model_argument, model_options
from cnncalc.cli.output import show_results

FORMATS = ("text", "json", "markdown", "latex")
unwrapped_option = click.option("--wide", is_flag=True, help="Break no line, whatever the terminal's width.")


@click.command("explain", cls=QuickCommand)
@model_argument()
@click.argument("layer", required=False)
@click.option("--only", metavar="A,B", help="Keep some of: output, weights, sharing, pooling, work, memory, field.")
@click.option("--symbols/--no-symbols", default=True, help="Whether to end with what each letter means.")
@model_options
@expect_option
@unwrapped_option
@format_option(*FORMATS)
def command(
    model: str, layer: str | None, only: str | None, symbols: bool, options: Options, wide: bool, output_format: str
) -> None:
    """Show the formula for each layer's output, parameters, MACs, FLOPs, memory and receptive field, and then the
    same with the numbers filled in. LAYER picks one layer, or all under a path such as a block call.

    \b
    Examples:
      cnncalc explain alexnet_2012 conv1
      cnncalc explain resnet18 stage2 --input 320
      cnncalc explain net.yaml --only output,weights --format latex > handout.tex
    """
    show_results(output_format, wide, partial(explain, model, layer, only=only or (), symbols=symbols, **options))
