"""`cnncalc layer TYPE`: a command for each layer type, made from the type's declaration."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from cnncalc.api import LAYOUTS, UsageError
from cnncalc.api.results import Result
from cnncalc.api.single_layer import MOST_REPEATS, MOST_SOLUTIONS, LayerType, layer, solve, solve_input, type_families
from cnncalc.cli.explain import FORMATS, unwrapped_option
from cnncalc.cli.flags import QuickCommand
from cnncalc.cli.options import batch_option, dtype_option, format_option
from cnncalc.cli.output import show_results

_METAVARS = {
    **dict.fromkeys(("count", "amount", "index"), "N"),
    **dict.fromkeys(("sizes", "offsets", "padding"), "SIZE"),
    **dict.fromkeys(("number", "ratios"), "NUMBER"),
    "choice": "WORD",
    "order": "AXES",
}


class _Types(QuickCommand, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in type_families().values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        try:
            return _type_command(LayerType(cmd_name))
        except UsageError:
            if ctx.resilient_parsing:  # tab completion
                return None
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Types"):
            formatter.write_dl([(family, ", ".join(names)) for family, names in sorted(type_families().items())])


@click.group("layer", cls=_Types, subcommand_metavar="TYPE [OPTIONS]", options_metavar="")
def command() -> None:
    """Work out one layer with no file or, with --output, find the settings that give a size.

    `cnncalc layer TYPE --help` lists a type's options. PyTorch's and Keras's names for types and options work too.

    \b
    Examples:
      cnncalc layer conv --input 227x227x3 -K 96 -F 11 -S 4
      cnncalc layer maxpool --input 224 -F 2               only the size
      cnncalc layer conv -F 3 --repeat 3                   a stack's field
      cnncalc layer concat --input 28x28x64 --input 28x28x32
      cnncalc layer conv --input 224x224x3 -F 7 --output 112
      cnncalc layer conv -F 7 -S 2 -P 3 --output 112       the input for an output
    """


def _type_command(kind: LayerType) -> click.Command:
    @click.option(
        "--layout",
        type=click.Choice(LAYOUTS),
        metavar="ORDER",
        help="How to read shapes and axis numbers: channels_first or channels_last.",
    )
    @batch_option
    @dtype_option
    @unwrapped_option
    @format_option(*FORMATS)
    def run(output_format: str, wide: bool, batch: int, dtype: str, top: int = 0, **given: Any) -> None:
        inputs, output = given.pop("inputs", ()), given.pop("wanted", None)
        answer: Callable[[], Result]
        if output is None:
            answer = partial(layer, kind.word, inputs, batch=batch, dtype=dtype, **given)
        elif not inputs:
            del given["layout"]
            answer = partial(solve_input, kind.word, output, **given)
        elif given.pop("repeat", 1) == 1:
            answer = partial(solve, kind.word, inputs, output, top=top, **given)
        else:
            raise click.UsageError("settings are found for one layer; leave out --repeat, or --input to find that")
        show_results(output_format, wide, answer)

    def normalized(token: str) -> str:
        name = kind.own_name(token) if len(token) > 1 else None
        return (name or token).replace("_", "-")

    options = [_option(*each) for each in kind.options()]
    if kind.input_count[0]:
        help = "The input, such as 32x32x3" + ("; give it once for each input." if kind.input_count[0] > 1 else ".")
        options.insert(0, click.Option(["--input", "-i", "inputs"], multiple=True, metavar="SHAPE", help=help))
    solves = kind.is_solvable
    help = "Find the kernel, stride and padding, of those left out, that give this size; or with no --input, that."
    if "output" not in kind.argument_names:
        options.append(click.Option(["--output", "-o", "wanted"], metavar="SIZE", help=help, hidden=not solves))
    most, help = click.IntRange(1, MOST_SOLUTIONS), "With --output, list up to N solutions; by default 10."
    options.append(click.Option(["--top"], type=most, default=10, metavar="N", help=help, hidden=not solves))
    if kind.input_count[0] == 1 and "repeat" not in kind.argument_names:
        most, help = click.IntRange(1, MOST_REPEATS), "A stack of N equal layers."
        options.append(click.Option(["--repeat"], type=most, default=1, metavar="N", help=help))
    if solves:
        options.append(click.Option(["-k"], hidden=True, expose_value=False, callback=_refuse_small_k))
    settings = {"token_normalize_func": normalized}
    return click.command(kind.word, QuickCommand, params=options, help=kind.doc, context_settings=settings)(run)


def _refuse_small_k(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if value is not None:
        raise click.UsageError("-k could be the kernel or the filters; as in the textbook, those are -F and -K")


def _option(name: str, kind: str, letters: list[str], help: str) -> click.Option:
    long = name.replace("_", "-")
    if kind == "flag":
        return click.Option([f"--{long}/--no-{long}", name], default=None, help=help)
    names = [*(f"-{letter}" for letter in letters), f"--{long}", name]
    return click.Option(names, metavar=_METAVARS.get(kind, kind.upper()), help=help)
