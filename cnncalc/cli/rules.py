from __future__ import annotations

from functools import partial

import click

from cnncalc.api.rules import Rules
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import complete_rule, format_option
from cnncalc.cli.output import show_results


@click.command("rules", cls=QuickCommand)
@click.argument("name", required=False, shell_complete=complete_rule)
@format_option("text", "json", "markdown")
def command(name: str | None, output_format: str) -> None:
    """List the lint rules, or show why one matters, with a bad and a good example.

    \b
    Examples:
      cnncalc rules
      cnncalc rules dropped-input
    """
    show_results(output_format, False, partial(Rules, name))
