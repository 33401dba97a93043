from __future__ import annotations

import sys
from functools import partial

import click

from cnncalc.api.exploring import start_resizing
from cnncalc.api.models import Model, errors_in
from cnncalc.cli.options import format_option, model_argument, model_options
from cnncalc.cli.output import faults_as_json, progress_bar, show, show_diagnostics, show_json, terminal_width
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from cnncalc.report.sizes import sizes_record, sizes_text, unsized_record
from cnncalc.search.sizes import find_sizes, read_range


@click.command("sizes", short_help="Which input sizes work.")
@model_argument()
@click.option(
    "--range", "span", metavar="LO..HI", help="The sizes to try. By default 1..1024, or what suits the input."
)
@click.option("--axis", "axes", multiple=True, metavar="AXIS", help="Vary only this: depth, height, width or length.")
@click.option("--vary", multiple=True, metavar="INPUT", help="Of several inputs, vary this one.")
@model_options
@format_option("text", "json")
def command(
    model: str, span: str | None, axes: tuple[str, ...], vary: tuple[str, ...], overrides: Overrides, output_format: str
) -> None:
    """Find the smallest input, the sizes that build, and those that are exact: where no window drops a position.

    \b
    Examples:
      cnncalc sizes unet
      cnncalc sizes net.yaml --range 200..600
      cnncalc sizes r3d_18 --axis height,width
      cnncalc sizes unet --json | jq .exact
    """
    tried = None if span is None else read_range(span)
    source, as_json = open_source(model), output_format == "json"
    with faults_as_json(as_json, partial(unsized_record, source.path)):
        resizer, size_is_open = start_resizing(Model(source, overrides), axes, vary)
    with progress_bar(resizer.graph.name) as advance:
        sizes = find_sizes(resizer, size_is_open, tried, advance)
    errors = errors_in(source, resizer.overrides) if sizes.is_hopeless else []
    if as_json:
        show_json(sizes_record(sizes, errors))
    else:
        show(sizes_text(sizes, terminal_width()))
        show_diagnostics(errors)
    sys.exit(1 if sizes.is_hopeless else 0)
