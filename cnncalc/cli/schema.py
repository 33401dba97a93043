from __future__ import annotations

import json

import click

from cnncalc.api.catalog import json_schema
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import format_option
from cnncalc.cli.output import show


@click.command("schema", cls=QuickCommand)
@format_option("json")
def command(output_format: str) -> None:
    """Print a JSON Schema with which editors complete and check specs.

    \b
    Example:
      cnncalc schema > cnncalc.schema.json
    and, as a spec's first line:
      # yaml-language-server: $schema=cnncalc.schema.json
    """
    show(json.dumps(json_schema(), indent=1))
