from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Iterator

import click

from cnncalc import __version__
from cnncalc.api import counted
from cnncalc.api.linting import LINT_FORMATS, Linted, Linter, findings_as
from cnncalc.api.models import Options
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import (
    assignments,
    complete_model,
    complete_rule,
    expect_option,
    format_option,
    model_options,
    training_options,
)
from cnncalc.cli.output import show, show_error, show_note


@click.command("lint", cls=QuickCommand)
@click.argument("paths", nargs=-1, metavar="[PATH]...", shell_complete=complete_model)
@click.option(
    "--select",
    multiple=True,
    metavar="RULE,...",
    shell_complete=complete_rule,
    help="Check only these rules, and that it builds.",
)
@click.option(
    "--ignore", multiple=True, metavar="RULE,...", shell_complete=complete_rule, help="Switch these rules off."
)
@training_options
@click.option("--strict/--no-strict", default=None, help="Fail on warnings too.")
@click.option(
    "--budget",
    multiple=True,
    metavar="FIGURE=LIMIT",
    help="Limit params, macs, flops, weight_memory, peak_memory, training_memory, micro_ram or micro_flash: params=5M.",
)
@click.option("--verify/--no-verify", default=None, help="Also check the figures against a NumPy forward pass.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="In folders, pass over these files and folders.")
@click.option("--only-specs", is_flag=True, help="Pass over named files too, if they are not specs or are excluded.")
@click.option("--changed", is_flag=True, help="The paths are changed files: check the models that they can affect.")
@model_options
@expect_option
@format_option(*LINT_FORMATS)
def command(
    paths: tuple[str, ...],
    select: tuple[str, ...],
    budget: tuple[str, ...],
    only_specs: bool,
    changed: bool,
    options: Options,
    output_format: str,
    **choices: object,
) -> None:
    """Check models, and the specs and declared models in folders; by default the current one. Errors fail the run,
    warnings do under --strict, and notes never. Settings may also be under [tool.cnncalc] in pyproject.toml.

    \b
    Examples:
      cnncalc lint specs/
      cnncalc lint --strict --ignore dropped-input net.yaml
      cnncalc lint --budget params=5M --budget peak_memory=256KiB model.onnx
      cnncalc lint --format github
    """
    limits = dict(assignments(budget, "--budget"))
    linter, tally = Linter({"select": select or None, "budget": limits, **choices}, options, is_command=True), _Tally()
    results = linter.affected_by(paths) if changed else linter.paths(paths or ["."], only_specs)
    for text in findings_as(output_format, tally.recorded(results), __version__):
        show(text)
    if output_format == "text" and tally.severities:
        show_note(str(tally))
    sys.exit(tally.exit_code)


class _Tally:
    def __init__(self) -> None:
        self.models = self.exit_code = 0
        self.severities: Counter[str] = Counter()

    def recorded(self, results: Iterable[Linted]) -> Iterator[Linted]:
        for linted in results:
            yield linted
            self.models += 1
            self.severities.update(each.severity for each in linted.diagnostics)
            self.exit_code = max(self.exit_code, int(any(map(linted.fails_on, linted.diagnostics))))
            if linted.refusal:
                show_error(linted.refusal)
                self.exit_code = 2

    def __str__(self) -> str:
        counts = [(self.severities[word], word) for word in ("error", "warning", "note")] + [(self.models, "model")]
        *found, models = [counted(count, word) for count, word in counts if count]
        return f"{', '.join(found)} in {models}; `cnncalc rules NAME` explains a rule"
