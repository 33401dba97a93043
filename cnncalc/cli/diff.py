from __future__ import annotations

from functools import partial

import click

from cnncalc.api.comparing import USUAL_LAYERS, diff
from cnncalc.api.models import Options, load
from cnncalc.cli.options import assignments, format_option, model_argument, model_options, read_inputs, wide_option
from cnncalc.cli.output import show_results


@click.command("diff", short_help="What a change does to shapes and costs.")
@model_argument("old")
@model_argument("new")
@click.option(
    "--fail-over", multiple=True, metavar="FIGURE=GROWTH", help="Exit with 1 on more growth: macs=5%, params=100K."
)
@click.option("--all", "every_layer", is_flag=True, help=f"List every layer that differs, not only {USUAL_LAYERS}.")
@model_options
@click.option("--old-set", multiple=True, metavar="NAME=VALUE", help="--set, for OLD alone.")
@click.option("--new-set", multiple=True, metavar="NAME=VALUE", help="--set, for NEW alone.")
@click.option("--old-input", multiple=True, metavar="[NAME=]SHAPE", help="--input, for OLD alone.")
@click.option("--new-input", multiple=True, metavar="[NAME=]SHAPE", help="--input, for NEW alone.")
@wide_option
@format_option("table", "json", "markdown")
def command(
    old: str,
    new: str,
    fail_over: tuple[str, ...],
    every_layer: bool,
    options: Options,
    wide: bool,
    output_format: str,
    **own: tuple[str, ...],
) -> None:
    """Compare the totals of two models, and list the layers that were added, removed or changed.

    \b
    Examples:
      cnncalc diff resnet18 resnet34
      cnncalc diff net.yaml net.onnx
      cnncalc diff resnet50 resnet50 --new-set classes=10
      git show main:net.yaml | cnncalc diff - net.yaml --fail-over macs=5% -f markdown
    """
    if old == new == "-":
        raise click.UsageError("only one of OLD and NEW can be standard input")
    allowances = assignments(fail_over, "--fail-over")
    before, after = (
        load(
            load(model, **options),
            input=read_inputs(own[f"{side}_input"], f"--{side}-input"),
            set=dict(assignments(own[f"{side}_set"], f"--{side}-set")),
        )
        for side, model in (("old", old), ("new", new))
    )
    show_results(output_format, wide, partial(diff, before, after, fail_over=allowances, all_layers=every_layer))
