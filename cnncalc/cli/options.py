"""Options that several commands share, defined once."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import click

from cnncalc.api import MAX_SIZE, MODEL_DTYPES, bundled_specs, closest, printable
from cnncalc.cli.output import write_utf8

Command = Callable[..., Any]


def complete_model(
    ctx: click.Context, param: click.Parameter | None, incomplete: str, commands: Sequence[Any] = ()
) -> list[Any]:
    """A shell completes either from our words or from its files, so where there are words, we list the files too."""
    from glob import escape, glob

    from click.shell_completion import CompletionItem

    names = [name for name in bundled_specs() if incomplete and name.startswith(incomplete)]
    if not (names or commands):
        return [CompletionItem(incomplete, type="file")]
    return [*commands, *map(CompletionItem, names + sorted(glob(f"{escape(incomplete)}*")))]


def complete_rule(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    from cnncalc.api.rules import Rules

    earlier = incomplete[: incomplete.rfind(",") + 1]
    return [earlier + each.name for each in Rules().manuals if (earlier + each.name).startswith(incomplete)]


def model_argument(name: str = "model", many: bool = False) -> Callable[[Command], Command]:
    metavar = "MODEL..." if many else name.upper()
    return click.argument(name, nargs=-1 if many else 1, required=True, metavar=metavar, shell_complete=complete_model)


def check_not_a_command(word: str, commands: Sequence[str]) -> None:
    """Before `word` is taken for a model: is it a misspelt command?"""
    if word.isalpha() and word not in bundled_specs() and not os.path.exists(word):
        match = closest(word, [*commands, *bundled_specs()])
        if match in commands or word == "help":
            raise click.UsageError(f"there is no command or model `{word}`; did you mean `{match or '--help'}`?")


def assignments(texts: Sequence[str], option: str) -> list[tuple[str, str]]:
    return [split_assignment(text, option) for text in texts]


def split_assignment(text: str, option: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip() or not value.strip():
        raise click.BadParameter(f"`{printable(text)}` is not NAME=VALUE", param_hint=option)
    return name.strip(), value.strip()


def read_inputs(texts: Sequence[str], option: str) -> dict[str | None, str]:
    inputs: dict[str | None, str] = {}
    for name, shape in [split_assignment(text, option) if text.count("=") == 1 else (None, text) for text in texts]:
        if inputs.setdefault(name, shape) != shape:
            hint = f"give each input its name, as in `{option} NAME={shape}`" if name is None else "keep one"
            message = f"`{shape}` would replace `{inputs[name]}`{f' for `{name}`' * bool(name)}; {hint}"
            raise click.BadParameter(printable(message), param_hint=option)
    return inputs


batch_option = click.option("--batch", type=click.IntRange(1, MAX_SIZE), metavar="N", help="Samples in a batch.")
dtype_option = click.option("--dtype", type=click.Choice(MODEL_DTYPES), help="The type of weights and activations.")


def model_options(command: Command) -> Command:
    """Adds --input, --set, --until, --batch, --dtype, --freeze and --run-code, and passes them on as `options`."""

    @click.option(
        "--input",
        "-i",
        "inputs",
        multiple=True,
        metavar="[NAME=]SHAPE",
        help="Another input: a whole shape, or only its size (320, 480x640).",
    )
    @click.option("--set", "variables", multiple=True, metavar="NAME=VALUE", help="Change one of the spec's vars.")
    @click.option("--until", metavar="LAYER", help="Stop after this layer.")
    @batch_option
    @dtype_option
    @click.option("--freeze", multiple=True, metavar="GLOB", help="Count these layers' weights as not trainable.")
    @click.option("--run-code", is_flag=True, help="Run Python code and trace it, instead of reading its text.")
    @wraps(command)
    def with_options(*, inputs: Sequence[str], variables: Sequence[str], **others: Any) -> Any:
        options = {name: others.pop(name) for name in ("until", "batch", "dtype", "freeze", "run_code")}
        options |= {"input": read_inputs(inputs, "--input"), "set": dict(assignments(variables, "--set"))}
        options["expect"] = dict(assignments(others.pop("expect", ()), "--expect"))
        return command(options=options, **others)

    return with_options


expect_option = click.option(
    "--expect", multiple=True, metavar="FIGURE=VALUE", help="Fail unless it has, say, output=1x28x28 or params=61706."
)


def training_options(command: Command) -> Command:
    from cnncalc.api.gates import OPTIMIZERS

    names = click.Choice(list(OPTIMIZERS), case_sensitive=False)
    optimizer = click.option("--optimizer", type=names, help="For training; by default adam.")
    return optimizer(click.option("--amp/--no-amp", default=None, help="For training: mixed precision.")(command))


def gate_options(command: Command) -> Command:
    """Adds --ignore, --optimizer and --amp, which bear on whether a limit is met."""
    help = "Accept figures that these rules put in doubt."
    ignore = click.option("--ignore", multiple=True, metavar="RULE,...", shell_complete=complete_rule, help=help)
    return ignore(training_options(command))


def format_option(*formats: str) -> Callable[[Command], Command]:
    """Adds --format, whose default is the first, and --json; passes `output_format` on."""

    def decorate(command: Command) -> Command:
        @click.option("--format", "-f", "output_format", type=click.Choice(formats), help=f"By default {formats[0]}.")
        @click.option("--json", "as_json", is_flag=True, help="Short for --format json.")
        @wraps(command)
        def with_format(*, output_format: str | None, as_json: bool, **others: Any) -> Any:
            if as_json and output_format not in (None, "json"):
                raise click.UsageError(f"--json and --format {output_format} contradict each other")
            output_format = "json" if as_json else output_format or formats[0]
            if output_format not in ("text", "table"):
                write_utf8()
            return command(output_format=output_format, **others)

        return with_format

    return decorate


wide_option = click.option("--wide", is_flag=True, help="Show every column, whatever the terminal's width.")
