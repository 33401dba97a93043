from __future__ import annotations

from functools import partial
from typing import Any

import click

from cnncalc.api.memory_use import TARGETS, memory
from cnncalc.api.models import Options
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import format_option, gate_options, model_argument, model_options, wide_option
from cnncalc.cli.output import show_results


@click.command("memory", cls=QuickCommand)
@model_argument()
@click.option("--for", "target", type=click.Choice(list(TARGETS)), default="inference", help="By default inference.")
@click.option("--limit", metavar="SIZE", help="Say whether it fits in this, and the largest batch and input that do.")
@click.option(
    "--reserve", metavar="SIZE", help="Hold this much of the limit back. For training, by default 512 MiB and a tenth."
)
@click.option("--flash", metavar="SIZE", help="For micro: a limit on flash.")
@gate_options
@model_options
@click.option("--depth", type=click.IntRange(0), metavar="N", help="Fold all below N levels into one row.")
@click.option("--plot", metavar="FILE.svg", help="Draw the memory over the steps.")
@wide_option
@format_option("table", "json", "markdown", "latex")
def command(model: str, options: Options, wide: bool, output_format: str, **choices: Any) -> None:
    """Show what a model's memory is made of and where it peaks. With --limit, the exit code is 1 if it does not fit.

    \b
    Examples:
      cnncalc memory resnet50 --batch 8
      cnncalc memory resnet50 --for training --limit 8GiB --amp
      cnncalc memory net.py:Net --input 3x512x512 --for training --freeze 'backbone.*'
      cnncalc memory model.tflite --for micro --limit 256KiB --flash 1MiB
    """
    show_results(output_format, wide, partial(memory, model, **choices, **options))
