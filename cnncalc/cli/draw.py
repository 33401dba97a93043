from __future__ import annotations

import sys

import click

from cnncalc.analysis import Analysis
from cnncalc.api.drawing import FORMATS, STYLES, draw_diagram, format_of
from cnncalc.api.models import errors_in
from cnncalc.cli.options import format_option, model_argument, model_options
from cnncalc.cli.output import faults_as_json, show_json
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.overrides import Overrides
from cnncalc.drawing.diagram import diagram_of
from cnncalc.drawing.languages import diagram_record, empty_record
from cnncalc.drawing.svg import THEMES
from cnncalc.formats.loading import open_source


@click.command("draw", short_help="A picture: SVG, an HTML page, DOT or Mermaid.")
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
@model_options
@format_option("auto", *FORMATS)
def command(
    model: str, output: str | None, depth: int | None, style: str, theme: str, overrides: Overrides, output_format: str
) -> None:
    """Draw a chain as a row of volumes, and a branching network as a graph. The file's extension picks the format.

    \b
    Examples:
      cnncalc draw alexnet_2012 -o alexnet.svg
      cnncalc draw resnet50 --depth 3 -o resnet.html
      cnncalc draw net.yaml --format mermaid
    """
    if output is None and output_format == "auto" and sys.stdout.isatty():
        raise click.UsageError("name a file to write, as in `-o net.svg`, or print one with --format")
    output = None if output == "-" else output
    as_json = output_format == "json"
    drawn_format = format_of(output) if as_json or output_format == "auto" else output_format
    source = open_source(model)
    graph = source.build(overrides)
    with faults_as_json(as_json, lambda errors: empty_record(graph, errors) | {"output": None}):
        if not graph.complete:
            raise ModelError(errors_in(source, overrides))
    diagram = diagram_of(Analysis(graph), depth)
    if output is not None or not as_json:
        text = draw_diagram(diagram, output, drawn_format, style, theme)
        if output is None:  # as bytes, since every format is UTF-8 whatever the locale
            click.echo(text.encode(), nl=False)
    if as_json:
        show_json(diagram_record(diagram) | {"output": output})
