"""`--help` and `--version`. click's own look for translations, which takes a fiftieth of a summary's time."""

from __future__ import annotations

from collections.abc import Callable

import click


def printing_flag(names: list[str], help: str, text: Callable[[click.Context], str]) -> click.Option:
    def show(ctx: click.Context, _: click.Parameter, given: bool) -> None:
        if given and not ctx.resilient_parsing:
            click.echo(text(ctx), color=ctx.color)
            ctx.exit()

    return click.Option(names, is_flag=True, expose_value=False, is_eager=True, help=help, callback=show)


_HELP = printing_flag(["-h", "--help"], "Show this message and exit.", click.Context.get_help)


class QuickCommand(click.Command):
    def get_help_option(self, ctx: click.Context) -> click.Option:
        return _HELP
