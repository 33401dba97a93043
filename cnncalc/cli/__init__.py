"""The command line. Each command is a module that parses options, calls the library and prints."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click

from cnncalc import __version__
from cnncalc.cli.flags import QuickCommand, printing_flag
from cnncalc.cli.output import reported_errors

COMMANDS = {
    "summary": "Each layer's volume and cost (the default command).",
    "explain": "The arithmetic behind each figure, with the numbers filled in.",
    "layer": "One layer with no file, or the settings that give a size.",
    "lint": "What is broken, suspicious or over budget, and how to fix it.",
    "verify": "Check the figures against a real NumPy forward pass.",
    "memory": "The memory to run or train a model, and what fits in a limit.",
    "field": "How far an output reads: margins for tiles, and whether it is causal.",
    "sizes": "Which input sizes work.",
    "sweep": "The totals across variables and input sizes.",
    "diff": "What a change does to shapes and costs.",
    "draw": "A picture: SVG, an HTML page, DOT or Mermaid.",
    "convert": "The same network as a spec, PyTorch, Keras or ONNX.",
    "list": "The bundled specs.",
    "rules": "The lint rules, or the manual of one.",
    "schema": "The JSON Schema of specs, for editors.",
}
_VERSION = printing_flag(["--version"], "Show the version and exit.", lambda _: f"cnncalc {__version__}")
_GROUP_OPTIONS = ("-h", "--help", "--version")


class _Commands(QuickCommand, click.Group):
    """Imports only the command that runs, and takes `cnncalc MODEL` for `cnncalc summary MODEL`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS]  # here `list` is the command's module, once that is loaded

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"cnncalc.cli.{cmd_name}").command
        command.short_help = COMMANDS[cmd_name]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*COMMANDS.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*COMMANDS, *_GROUP_OPTIONS):
            from cnncalc.cli.options import check_not_a_command

            if not ctx.resilient_parsing:
                check_not_a_command(args[0], [*COMMANDS])
            args = ["summary", *args]
        with reported_errors():  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with reported_errors():
            return super().invoke(ctx)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        from cnncalc.cli.options import complete_model

        commands = super().shell_complete(ctx, incomplete)
        return complete_model(ctx, None, incomplete, commands) if incomplete else commands


@click.group(
    cls=_Commands, params=[_VERSION], context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
def cli() -> None:
    """Exact output volumes, parameters and FLOPs of convolutional networks.

    MODEL is PyTorch or Keras code (FILE.py, FILE.py:NAME, a notebook), an .onnx, .keras, .h5, Keras .json or .tflite
    file, a YAML spec, a bundled spec's name, or - for standard input.

    \b
    Examples:
      cnncalc alexnet_2012                    each layer's volume and cost
      cnncalc train.py --input 3x32x32        the same for your code, without running it
      cnncalc memory resnet50 --for training --limit 8GB
      cnncalc net.yaml --json | jq .totals    for a script
      cnncalc explain lenet5 conv1            the arithmetic
      cnncalc layer conv --input 227x227x3 -K 96 -F 11 -S 4
      cnncalc lint specs/                     what is broken, and how to fix it

    Exit codes: 0 fine, 1 a fault in a model, 2 wrong usage or an unreadable path.
    """
