from __future__ import annotations

from functools import partial
from typing import Any

import click

from cnncalc.api.drawing import FORMATS, STYLES, THEMES, drawing, look_of
from cnncalc.api.models import Options
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import format_option, model_argument, model_options
from cnncalc.cli.output import show_written, terminal_size


@click.command("draw", cls=QuickCommand)
@model_argument()
@click.option("--output", "-o", metavar="FILE", type=click.Path(), help="An .svg, .html, .dot, .mmd or .json file.")
@click.option(
    "--depth",
    type=click.IntRange(0),
    metavar="N",
    help="Fold all below N levels into one box; 0 folds nothing. By default, what suits a slide.",
)
@click.option("--style", type=click.Choice(STYLES), default="auto", help="`graph` draws even a chain as boxes.")
@click.option("--theme", type=click.Choice(THEMES), default="auto", help="`auto` follows the viewer's system.")
@click.option("--title/--no-title", default=True, help="Whether the picture has a heading.")
@click.option("--legend/--no-legend", default=True, help="Whether the picture has a key.")
@click.option("--width", metavar="LENGTH", help="Arrange the picture to be read at this width, such as 12cm or 345pt.")
@model_options
@format_option("auto", *FORMATS)
def command(
    model: str, output: str | None, depth: int | None, options: Options, output_format: str, **look: Any
) -> None:
    """Draw a chain as a row of volumes, and a branching network as a graph. The file's extension picks the format.

    \b
    Examples:
      cnncalc draw alexnet_2012 -o alexnet.svg
      cnncalc draw resnet50 --depth 3 -o resnet.html
      cnncalc draw unet --no-title --width 12cm --theme light -o figure.svg
      cnncalc draw net.yaml --format mermaid
    """
    if output is None and output_format == "auto" and terminal_size():
        raise click.UsageError("name a file to write, as in `-o net.svg`, or print one with --format")
    output = None if output == "-" else output
    # Beside a file, --json is the form of the report, and not of the file.
    drawn = None if output_format == "auto" or (output_format == "json" and output) else output_format
    show_written(output_format, output, partial(drawing, model, output, drawn, depth, look_of(**look), **options))
