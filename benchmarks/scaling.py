"""What 10× the input costs, for every command in its slowest output format, and for every reader."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from glob import glob

import click
from tables import bold_if, table, times, usage
from timing import cnncalc_command, in_turns, scratch_folder
from workloads import chain, small_specs

import cnncalc
from cnncalc.cli import cli

TARGET = 12


def files(count: int) -> str:
    return " ".join(sorted(glob(f"{small_specs(count, largest=32)}/*")))


def converted(count: int, target: str, suffix: str) -> str:
    cnncalc.convert(chain(count), target, path := f"{target}{count}.{suffix}")
    return path


# What grows and its larger count; the command; and its arguments for a count.
CASES: list[tuple[str, int, str, Callable[[int], str]]] = [
    ("layers", 5000, "summary", chain),
    ("layers", 2000, "explain", chain),
    ("layers", 5000, "lint", lambda count: chain(count, "warned")),
    ("layers", 2000, "verify", chain),
    ("layers", 2000, "sizes", lambda count: f"{chain(count)} --range 1..16"),
    ("layers", 2000, "sweep", lambda count: f"{chain(count)} --over input=8,16,24,32"),
    ("layers", 2000, "diff", lambda count: f"{chain(count)} {chain(count, 'edited')}"),
    ("layers", 2000, "draw", lambda count: f"{chain(count)} --depth 0"),
    ("layers", 2000, "convert", lambda count: f"{chain(count)} -o converted"),
    ("layers", 2000, "memory", lambda count: f"{chain(count)} --for training"),
    ("layers, `--for micro`", 2000, "memory", lambda count: f"{chain(count)} --for micro"),
    ("layers", 2000, "field", chain),
    ("layers of ONNX", 2000, "summary", lambda count: converted(count, "onnx", "onnx")),
    (
        "layers of PyTorch source",
        2000,
        "summary",
        lambda count: converted(count, "pytorch", "py") + " --input 8x8x8",
    ),
    ("layers of Keras source", 2000, "summary", lambda count: converted(count, "keras", "py")),
    ("files", 500, "summary", files),
    ("files", 500, "lint", lambda count: small_specs(count, clean=False)),
    ("files", 100, "verify", files),
    ("points", 500, "sweep", lambda count: f"resnet18 --over classes=1..{count + 1}"),
    ("sizes", 2000, "sizes", lambda count: f"unet --range 572..{572 + count}"),
]


def formats(command: str) -> Iterator[str]:
    """Read from the command itself, so that a new format is measured too. Mermaid itself refuses so much."""
    flag = "--to" if command == "convert" else "--format"
    option = next(each for each in cli.get_command(click.Context(cli), command).params if flag in each.opts)
    return (f"{flag} {choice}" for choice in option.type.choices if choice not in ("auto", "mermaid"))


def rows(only: str) -> Iterator[tuple[str, ...]]:
    for grown, count, command, arguments in (case for case in CASES if only in case[2]):
        written = {"tenth": arguments(count // 10), "all": arguments(count)}
        measured = []
        for choice in formats(command):
            commands = {name: cnncalc_command(f"{command} {each} {choice}") for name, each in written.items()}
            measured.append((choice, *in_turns(commands, turns=3).values()))
        choice, tenth, whole = max(measured, key=lambda each: each[2].seconds)
        ratios = whole.seconds / tenth.seconds, whole.peak_bytes / tenth.peak_bytes
        judged = (bold_if(ratio > TARGET, times(ratio)) for ratio in ratios)
        yield f"`{command} {choice}`", f"{count:,} {grown}", usage(whole), *judged


def main() -> None:
    titles = ("command", "input", "takes", "time ÷ a tenth's", "memory ÷ a tenth's")
    with scratch_folder():
        print(table(titles, rows("".join(sys.argv[1:])), text_columns=2))


if __name__ == "__main__":
    main()
