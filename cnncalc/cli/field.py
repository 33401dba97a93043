from __future__ import annotations

from functools import partial
from typing import Any

import click

from cnncalc.api.fields import field
from cnncalc.api.models import Options
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import format_option, model_argument, model_options, wide_option
from cnncalc.cli.output import show_results
from cnncalc.cli.verify import run_options


@click.command("field", cls=QuickCommand)
@model_argument()
@click.option("--tile", metavar="SIZE", help="Say how much of a tile of this size is overlap (512, 64x256x256).")
@click.option("--verify", is_flag=True, help="Show the answers on a NumPy forward pass.")
@run_options
@model_options
@wide_option
@format_option("table", "json", "markdown", "latex")
def command(model: str, options: Options, wide: bool, output_format: str, **choices: Any) -> None:
    """Show how far the first output, or that of --until, reads before and after its own position; the margin and step
    that make tiles seam-free; the layers that read the whole input; and whether the first spatial axis is causal.

    \b
    Examples:
      cnncalc field unet --tile 1020
      cnncalc field tcn --verify
      cnncalc field resnet50 --until stage3
    """
    show_results(output_format, wide, partial(field, model, **choices, **options))
