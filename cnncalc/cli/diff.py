from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial

import click

from cnncalc.analysis import Analysis
from cnncalc.api.models import errors_in
from cnncalc.cli.options import format_option, model_argument, model_options, read_inputs, split_assignment, wide_option
from cnncalc.cli.output import faults_as_json, show, show_error, show_grid, show_json
from cnncalc.comparison.diff import compare, read_allowances
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from cnncalc.report.diff import diff_record, excess, layers_grid, tally, totals_grid, uncompared_record
from cnncalc.report.escape import markdown

_USUAL_LAYERS = 60


@click.command("diff", short_help="What a change does to shapes and costs.")
@model_argument("old")
@model_argument("new")
@click.option(
    "--fail-over", multiple=True, metavar="FIGURE=GROWTH", help="Exit with 1 on more growth: macs=5%, params=100K."
)
@click.option("--all", "every_layer", is_flag=True, help=f"List every layer that differs, not only {_USUAL_LAYERS}.")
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
    overrides: Overrides,
    old_set: tuple[str, ...],
    new_set: tuple[str, ...],
    old_input: tuple[str, ...],
    new_input: tuple[str, ...],
    wide: bool,
    output_format: str,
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
    allowances = read_allowances(split_assignment(text, "--fail-over") for text in fail_over)
    models = [
        (open_source(old), _for_one_side(overrides, old_set, old_input, "--old-set")),
        (open_source(new), _for_one_side(overrides, new_set, new_input, "--new-set")),
    ]
    graphs = [source.build(own) for source, own in models]
    with faults_as_json(output_format == "json", partial(uncompared_record, graphs[0], graphs[1])):
        if broken := [model for model, graph in zip(models, graphs, strict=True) if not graph.complete]:
            errors = {str(each): each for model in broken for each in errors_in(*model)}  # once, if both have it
            raise ModelError(list(errors.values()))

    diff = compare(Analysis(graphs[0]), Analysis(graphs[1]), allowances)
    excesses = [excess(diff, each) for each in diff.exceeded]
    if output_format == "json":
        show_json(diff_record(diff))
    else:
        as_markdown = output_format == "markdown"
        show_grid(totals_grid(diff), output_format, wide)
        for text in excesses if as_markdown else ():
            show(f"\n**Over the limit:** {markdown(text)}.")
        show("")
        if diff.layers:
            show_grid(layers_grid(diff, None if every_layer else _USUAL_LAYERS, as_markdown), output_format, wide)
        else:
            show(tally(diff))
    for text in excesses:
        show_error(text)
    sys.exit(0 if diff.ok else 1)


def _for_one_side(shared: Overrides, variables: Sequence[str], inputs: Sequence[str], option: str) -> Overrides:
    changes = dict(split_assignment(text, option) for text in variables)
    return shared._replace(inputs={**shared.inputs, **read_inputs(inputs)}, variables={**shared.variables, **changes})
