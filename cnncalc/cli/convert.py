from __future__ import annotations

import os
from functools import partial

import click

from cnncalc.api.conversion import WRITERS, conversion
from cnncalc.api.models import Options
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import format_option, model_argument, model_options
from cnncalc.cli.output import show_written, terminal_size

_TARGETS_BY_SUFFIX = {".yaml": "yaml", ".yml": "yaml", ".onnx": "onnx"}


@click.command("convert", cls=QuickCommand)
@model_argument()
@click.option(
    "--to",
    type=click.Choice(list(WRITERS), case_sensitive=False),
    help="What to write; a .yaml or .onnx output file implies it.",
)
@click.option("--output", "-o", metavar="FILE", type=click.Path(), help="Write this file, not standard output.")
@model_options
@format_option("text", "json")
def command(model: str, to: str | None, output: str | None, options: Options, output_format: str) -> None:
    """Write a network as a spec, as PyTorch or Keras source, or as an ONNX file. Trained weights are not carried over.

    \b
    Examples:
      cnncalc convert resnet50 --to pytorch --set classes=10 -o resnet.py
      cnncalc convert model.onnx --to yaml
      cnncalc convert net.py:Net --input 3x224x224 -o net.onnx
    """
    output = None if output == "-" else output
    to = to or _TARGETS_BY_SUFFIX.get(os.path.splitext(output or "")[1].lower())
    if to is None:
        raise click.UsageError(f"say what to convert to, with --to {'|'.join(WRITERS)}")
    if to == "onnx" and output is None and (output_format == "json" or terminal_size()):
        raise click.UsageError("an ONNX file is not text; name a file to write, with -o")
    show_written(output_format, output, partial(conversion, model, to, output, **options))
