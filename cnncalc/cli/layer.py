"""`cnncalc layer TYPE`: a command for each layer type, made from the type's declaration."""

from __future__ import annotations

import inspect
from typing import Any

import click

from cnncalc.analysis import Analysis
from cnncalc.cli.explain import FORMATS, show_working, unwrapped_option
from cnncalc.cli.options import batch_option, dtype_option, format_option
from cnncalc.cli.output import show, show_diagnostics, show_grid, show_json
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import LAYOUTS
from cnncalc.explanation import select_working
from cnncalc.formats.spec.declarations import ACTIVATION, ITEM_LAYERS
from cnncalc.formats.spellings.table import Spelling, argument_names, argument_spellings
from cnncalc.layers.arguments import Argument
from cnncalc.layers.sliding import Windowed
from cnncalc.report.explanation_tables import figures_grid, solutions_grid, solutions_record
from cnncalc.solver.single_layer import Request, build_layer, layer_spelling, option_name, own_name
from cnncalc.solver.solutions import MOST_SOLUTIONS, solve_layer

_EXTRAS = {"activation": ACTIVATION, "like": Argument("shape", "a shape whose spatial size to take", None)}
_METAVARS = {
    **dict.fromkeys(("count", "amount", "index"), "N"),
    **dict.fromkeys(("sizes", "offsets", "padding"), "SIZE"),
    **dict.fromkeys(("number", "ratios"), "NUMBER"),
    "choice": "WORD",
    "order": "AXES",
}


class _Types(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(ITEM_LAYERS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        try:
            return _type_command(cmd_name, layer_spelling(cmd_name))
        except UsageError:
            if ctx.resilient_parsing:  # tab completion
                return None
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        families: dict[str, list[str]] = {}
        for name, layer in ITEM_LAYERS.items():
            families.setdefault(layer.family, []).append(name)
        with formatter.section("Types"):
            formatter.write_dl([(family, ", ".join(names)) for family, names in sorted(families.items())])


@click.group(
    "layer",
    cls=_Types,
    subcommand_metavar="TYPE [OPTIONS]",
    options_metavar="",
    short_help="One layer with no file, or the settings that give a size.",
)
def command() -> None:
    """Work out one layer with no file or, with --output, find the settings that give a size.

    `cnncalc layer TYPE --help` lists a type's options. PyTorch's and Keras's names for types and options work too.

    \b
    Examples:
      cnncalc layer conv --input 227x227x3 -K 96 -F 11 -S 4
      cnncalc layer maxpool --input 224x224x64 -F 2
      cnncalc layer concat --input 28x28x64 --input 28x28x32
      cnncalc layer conv --input 224x224x3 -F 7 --output 112
    """


def _type_command(word: str, spelling: Spelling) -> click.Command:
    layer = ITEM_LAYERS[spelling.type]
    names = [name for name in argument_names(spelling.type) if name != "layout"]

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
    def run(output_format: str, wide: bool, **options: Any) -> None:
        arguments = {name: options[name] for name in names if options[name] is not None}
        overrides = Overrides(batch=options["batch"], dtype=options["dtype"])
        request = Request(word, options.get("inputs", ()), arguments, options["layout"], overrides)
        if options.get("output") is None:
            _show_layer(request, output_format, wide)
        else:
            _show_solutions(request, options["output"], options["top"], output_format, wide)

    def normalized(token: str) -> str:
        name = own_name(token, spelling) if len(token) > 1 else None
        return (name or token).replace("_", "-")

    options = [_option(name, layer.arguments.get(name) or _EXTRAS[name], spelling) for name in names]
    if layer.input_count[0]:
        help = "The input, such as 32x32x3" + ("; give it once for each input." if layer.input_count[0] > 1 else ".")
        options.insert(0, click.Option(["--input", "-i", "inputs"], multiple=True, metavar="SHAPE", help=help))
    solves = issubclass(layer, Windowed)
    help = "Find the kernel, stride and padding, of those left out, that give this size."
    options.append(click.Option(["--output", "-o"], metavar="SIZE", help=help, hidden=not solves))
    most, help = click.IntRange(1, MOST_SOLUTIONS), "With --output, list up to N solutions; by default 10."
    options.append(click.Option(["--top"], type=most, default=10, metavar="N", help=help, hidden=not solves))
    if solves:
        options.append(click.Option(["-k"], hidden=True, expose_value=False, callback=_refuse_small_k))
    settings = {"token_normalize_func": normalized}
    return click.command(word, params=options, help=inspect.getdoc(layer), context_settings=settings)(run)


def _refuse_small_k(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if value is not None:
        raise click.UsageError("-k could be the kernel or the filters; as in the textbook, those are -F and -K")


def _option(name: str, declared: Argument, spelling: Spelling) -> click.Option:
    long, default = option_name(name), dict(spelling.dialect.defaults).get(name, declared.default)
    help = declared.doc[0].upper() + declared.doc[1:]
    if declared.choices:
        help += f"{', or' if declared.kind == 'padding' else ':'} {', '.join(declared.choices)}"
    if default is declared.default and declared.required:
        help += "; required"
    elif default is not None:
        help += f"; by default {_default_text(default, declared)}"
    if declared.kind == "flag":
        return click.Option([f"{long}/--no-{long[2:]}", name], default=None, help=f"{help}.")
    letters = [key for key, meant in argument_spellings(spelling).items() if meant == name and len(key) == 1]
    short = [f"-{letter}" for letter in dict.fromkeys([*declared.symbol, *letters])]
    return click.Option(
        [*short, long, name], metavar=_METAVARS.get(declared.kind, declared.kind.upper()), help=f"{help}."
    )


def _default_text(default: Any, declared: Argument) -> str:
    while isinstance(default, tuple):
        default = default[0]
    if declared.kind in ("axis", "axes"):
        return "channels"
    if declared.kind == "flag":
        return "on" if default else "off"
    return f"{default:g}" if isinstance(default, float) else str(default)


def _show_layer(request: Request, output_format: str, wide: bool) -> None:
    analysis = Analysis(graph := build_layer(request))
    if output_format != "json" and graph.complete and graph.nodes:
        show_grid(figures_grid(analysis), output_format, wide)
        show("")
    show_working(analysis, select_working(analysis, total=False), graph.diagnostics, output_format, wide)


def _show_solutions(request: Request, output: str, top: int, output_format: str, wide: bool) -> None:
    solved = solve_layer(request, output, top)
    if output_format == "json":
        show_json(solutions_record(solved))
    elif solved.failure:
        show_diagnostics([solved.failure])
    else:
        show_grid(solutions_grid(solved), output_format, wide)
    raise SystemExit(int(not solved.solutions))
