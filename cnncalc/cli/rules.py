from __future__ import annotations

import click

from cnncalc.cli.options import complete_rule, format_option
from cnncalc.cli.output import show, show_json, terminal_width
from cnncalc.core.diagnostics import UsageError
from cnncalc.linting.manual import manuals
from cnncalc.linting.rules import unknown_rule
from cnncalc.report.rules import manual_markdown, manual_text, rules_markdown, rules_text


@click.command("rules", short_help="The lint rules, or the manual of one.")
@click.argument("name", required=False, shell_complete=complete_rule)
@format_option("text", "json", "markdown")
def command(name: str | None, output_format: str) -> None:
    """List the lint rules, or show why one matters, with a bad and a good example.

    \b
    Examples:
      cnncalc rules
      cnncalc rules dropped-input
    """
    if name is None:
        every = manuals().values()
        if output_format == "json":
            show_json([manual._asdict() for manual in every])
        else:
            show(rules_markdown(every) if output_format == "markdown" else rules_text(every, terminal_width()))
        return
    name = name.lower().replace("_", "-")
    if fault := unknown_rule(name):
        raise UsageError(f"{fault.message}; {fault.help}")
    manual = manuals()[name]
    if output_format == "json":
        show_json(manual._asdict())
    else:
        show(manual_markdown(manual) if output_format == "markdown" else manual_text(manual, terminal_width()))
