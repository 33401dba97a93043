from __future__ import annotations

import click

from cnncalc.analysis.resizing import Resizer
from cnncalc.cli.options import format_option, model_argument, model_options, quantity, wide_option
from cnncalc.cli.output import for_each_model, progress_bar, show, show_diagnostics, show_grid, show_json
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.limits import MAX_RUN_BYTES, MAX_RUN_SECONDS
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from cnncalc.linting import check


@click.command("verify", short_help="Check the figures against a real NumPy forward pass.")
@model_argument("models", many=True)
@model_options
@click.option("--seed", type=int, default=0, metavar="N", help="For the random inputs and weights. By default 0.")
@click.option(
    "--max-memory",
    default=f"{MAX_RUN_BYTES // 2**30}GiB",
    show_default=True,
    metavar="SIZE",
    help="Refuse a run whose arrays could take more.",
)
@click.option(
    "--max-seconds",
    type=click.IntRange(1),
    default=MAX_RUN_SECONDS,
    show_default=True,
    metavar="N",
    help="Refuse a run that is estimated to take longer.",
)
@click.option("--quiet", "-q", is_flag=True, help="Leave out the table of layers.")
@wide_option
@format_option("table", "json")
def command(
    models: tuple[str, ...],
    overrides: Overrides,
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
    memory = quantity(max_memory, "--max-memory", memory=True)
    if not memory:
        raise click.BadParameter("it must be above 0", param_hint="--max-memory")
    # Not at the top: `cnncalc --help` and completion load every command, and should not wait for NumPy.
    from cnncalc.report import verification as report
    from cnncalc.verification import verify_graph

    as_json, tables = output_format == "json", 0

    def verify(model: str) -> bool:
        nonlocal tables
        source = open_source(model)
        checked = check(source, overrides)
        graph, found = checked.analysis.graph, checked.diagnostics
        if not as_json:
            show_diagnostics(found)
        if not graph.complete:
            if as_json:
                show_json(report.unverified_record(graph, seed, found))
            return False
        try:
            with progress_bar(graph.name) as advance:
                result = verify_graph(graph, seed, memory, advance, max_seconds, Resizer(source, overrides, graph))
        except UsageError as refusal:
            if as_json:
                show_json(report.unverified_record(graph, seed, found, str(refusal)))
            raise
        if as_json:
            show_json(report.verification_record(result, found))
            return result.ok and not checked.has_errors
        if not quiet:
            if tables:
                show("")
            show_grid(report.verification_grid(result), wide=wide)
            show("")
            tables += 1
        show(report.verdict(result))
        return result.ok and not checked.has_errors

    for_each_model(models, verify)
