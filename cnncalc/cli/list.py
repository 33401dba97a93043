from __future__ import annotations

import click

from cnncalc.analysis import Analysis
from cnncalc.cli.options import format_option, wide_option
from cnncalc.cli.output import show_grid, show_json
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from cnncalc.formats.spec.files import bundled_specs
from cnncalc.report.catalog import catalog_grid, catalog_record


@click.command("list", short_help="The bundled specs.")
@wide_option
@format_option("table", "json", "markdown")
def command(wide: bool, output_format: str) -> None:
    """List the bundled specs, which every command takes by name.

    \b
    Examples:
      cnncalc list
      cp "$(cnncalc lenet5 --json | jq -r .path)" mine.yaml
    """
    analyses = [Analysis(open_source(path).build(Overrides())) for path in bundled_specs().values()]
    if output_format == "json":
        show_json([catalog_record(analysis) for analysis in analyses])
    else:
        show_grid(catalog_grid(analyses), output_format, wide)
