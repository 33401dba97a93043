from __future__ import annotations

import click

from cnncalc.api.catalog import Catalog
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import format_option, wide_option
from cnncalc.cli.output import show_results


@click.command("list", cls=QuickCommand)
@wide_option
@format_option("table", "json", "markdown")
def command(wide: bool, output_format: str) -> None:
    """List the bundled specs, which every command takes by name.

    \b
    Examples:
      cnncalc list
      cp "$(cnncalc lenet5 --json | jq -r .path)" mine.yaml
    """
    show_results(output_format, wide, Catalog)
