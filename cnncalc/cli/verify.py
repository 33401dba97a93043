from __future__ import annotations

from functools import partial

import click

from cnncalc.api import MAX_RUN_BYTES, MAX_RUN_SECONDS
from cnncalc.api.models import Options
from cnncalc.api.results import Result
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import Command, expect_option, format_option, model_argument, model_options, wide_option
from cnncalc.cli.output import progress_bar, show_results


def run_options(command: Command) -> Command:
    """Adds --seed, --max-memory and --max-seconds, for a forward pass."""
    limit = partial(click.option, show_default=True)
    too_large, too_long = "Refuse a run whose arrays could take more.", "Refuse a run that is estimated to take longer."
    for option in (
        limit("--max-seconds", type=click.IntRange(1), default=MAX_RUN_SECONDS, metavar="N", help=too_long),
        limit("--max-memory", default=f"{MAX_RUN_BYTES // 2**30}GiB", metavar="SIZE", help=too_large),
        click.option(
            "--seed", type=int, default=0, metavar="N", help="For the random inputs and weights. By default 0."
        ),
    ):
        command = option(command)
    return command


@click.command("verify", cls=QuickCommand)
@model_argument("models", many=True)
@model_options
@expect_option
@run_options
@click.option("--quiet", "-q", is_flag=True, help="Leave out the table of layers.")
@wide_option
@format_option("table", "json")
def command(
    models: tuple[str, ...],
    options: Options,
    seed: int,
    max_memory: str,
    max_seconds: int,
    quiet: bool,
    wide: bool,
    output_format: str,
) -> None:
    """Run a forward pass in NumPy on random inputs and weights, and compare each layer's shape, parameters, buffers,
    MACs and FLOPs with the calculated ones. Exits with 1 if any differ, or if the model has an error.

    \b
    Examples:
      cnncalc verify alexnet_2012
      cnncalc verify resnet50 --input 320 --batch 2
      cnncalc verify --quiet specs/*.yaml
      cnncalc verify net.yaml --json | jq .measured
    """
    # Not at the top: `cnncalc --help` and completion load every command, and should not wait for NumPy.
    from cnncalc.api.running import verify

    def run(model: str) -> Result:
        with progress_bar(model) as advance:
            return verify(model, seed=seed, max_memory=max_memory, max_seconds=max_seconds, progress=advance, **options)

    shown = "verdict" if quiet and output_format != "json" else output_format
    show_results(shown, wide, *(partial(run, model) for model in models))
