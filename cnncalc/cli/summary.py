from __future__ import annotations

from functools import partial

import click

from cnncalc.api.models import Options
from cnncalc.api.summary import SORTS, analyze
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import expect_option, format_option, model_argument, model_options, wide_option
from cnncalc.cli.output import show_note, show_results


@click.command("summary", cls=QuickCommand)
@model_argument("models", many=True)
@model_options
@expect_option
@click.option(
    "--depth", type=click.IntRange(0), metavar="N", help="Fold all below N levels into one row; 0 folds nothing."
)
@click.option("--sort", type=click.Choice(SORTS), help="List the costliest first.")
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="List only the N costliest; by MACs, unless --sort is given."
)
@click.option(
    "--columns",
    metavar="A,B",
    help="Choose from layer, type, kernel, stride, padding, dilation, groups, output, dtype, params, trainable, "
    "buffers, macs, flops, memory, field and jump.",
)
@click.option("--fold-activations", is_flag=True, help="Put each activation in the row of its layer.")
@wide_option
@format_option("table", "json", "csv", "markdown", "latex")
def command(
    models: tuple[str, ...],
    options: Options,
    depth: int | None,
    sort: str | None,
    top: int | None,
    columns: str | None,
    fold_activations: bool,
    wide: bool,
    output_format: str,
) -> None:
    """Show each layer's output volume, parameters, MACs, FLOPs, memory and receptive field, and the totals.

    \b
    Examples:
      cnncalc alexnet_2012
      cnncalc resnet50 --input 320 --set classes=10 --depth 1
      cnncalc vgg16 --sort params --top 5
      cnncalc lenet5 --columns layer,kernel,stride,output,params --fold-activations --format latex
      cnncalc net.yaml --json | jq .totals
    """
    if output_format in ("json", "csv") and (depth or sort or top or fold_activations):
        folding = "--depth, --sort, --top and --fold-activations"
        show_note(f"{output_format} lists every layer in order, so {folding} don't apply")
    if output_format == "json" and columns:
        show_note("json has every field, so --columns doesn't apply")
    view = partial(analyze, depth=depth, sort=sort, top=top, columns=columns or (), fold_activations=fold_activations)
    show_results(output_format, wide, *(partial(view, model, **options) for model in models))
