from __future__ import annotations

from functools import partial
from typing import Any

import click

from cnncalc.api.comparing import USUAL_LAYERS, diff
from cnncalc.api.models import Options
from cnncalc.api.results import Result
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import (
    assignments,
    complete_model,
    format_option,
    gate_options,
    model_options,
    read_inputs,
    wide_option,
)
from cnncalc.cli.output import progress_bar, show_results


@click.command("diff", cls=QuickCommand)
@click.argument("models", nargs=-1, metavar="OLD NEW | --base REV [MODEL]...", shell_complete=complete_model)
@click.option("--base", metavar="REV", help="Compare each MODEL, or every model, with itself at this git revision.")
@click.option(
    "--fail-over", multiple=True, metavar="FIGURE=GROWTH", help="Exit with 1 on more growth: macs=5%, params=100K."
)
@gate_options
@click.option("--all", "all_layers", is_flag=True, help=f"List every layer that differs, not only {USUAL_LAYERS}.")
@model_options
@click.option("--old-set", multiple=True, metavar="NAME=VALUE", help="--set, for OLD alone.")
@click.option("--new-set", multiple=True, metavar="NAME=VALUE", help="--set, for NEW alone.")
@click.option("--old-input", multiple=True, metavar="[NAME=]SHAPE", help="--input, for OLD alone.")
@click.option("--new-input", multiple=True, metavar="[NAME=]SHAPE", help="--input, for NEW alone.")
@wide_option
@format_option("table", "json", "markdown")
def command(
    models: tuple[str, ...], base: str | None, options: Options, wide: bool, output_format: str, **given: Any
) -> None:
    """Compare the totals of two models, and list the layers that were added, removed or changed.

    \b
    Examples:
      cnncalc diff resnet18 resnet34
      cnncalc diff net.yaml net.onnx
      cnncalc diff resnet50 resnet50 --new-set classes=10
      cnncalc diff --base main --fail-over macs=5% -f markdown
    """
    old, new = (
        Options(
            input=read_inputs(given.pop(f"{side}_input"), f"--{side}-input"),
            set=dict(assignments(given.pop(f"{side}_set"), f"--{side}-set")),
        )
        for side in ("old", "new")
    )
    given |= {"fail_over": assignments(given["fail_over"], "--fail-over"), **options}
    if base is None:
        if len(models) != 2:
            raise click.UsageError("name OLD and NEW, or a git revision with --base")
        if models == ("-", "-"):
            raise click.UsageError("only one of OLD and NEW can be standard input")
        show_results(output_format, wide, partial(diff, *models, old_options=old, new_options=new, **given))
    if any([*old.values(), *new.values()]):
        raise click.UsageError("--old-… and --new-… don't apply with --base; declare each model's own options")

    def changes(revision: str) -> Result:
        from cnncalc.api.changes import diff_base

        with progress_bar(revision) as advance:
            return diff_base(revision, models, progress=advance, **given)

    show_results(output_format, wide, partial(changes, base))
