"""What 10× the input costs, for every command and output format."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import cache
from glob import glob

import click
from tables import bold_if, table, times, usage
from timing import cnncalc_command, in_turns, scratch_folder
from workloads import chain, small_specs

from cnncalc.cli import cli

TARGET = 12


def files(count: int) -> str:
    return " ".join(sorted(glob(f"{small_specs(count, largest=32)}/*")))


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
    ("files", 500, "summary", files),
    ("files", 500, "lint", lambda count: small_specs(count, clean=False)),
    ("files", 100, "verify", files),
    ("points", 500, "sweep", lambda count: f"resnet18 --over classes=1..{count + 1}"),
    ("sizes", 2000, "sizes", lambda count: f"unet --range 572..{572 + count}"),
]


def formats(command: str) -> Iterator[str]:
    """Read from the command itself, so that a new format is measured too."""
    flag = "--to" if command == "convert" else "--format"
    option = next(each for each in cli.get_command(click.Context(cli), command).params if flag in each.opts)
    return (f"{flag} {choice}" for choice in option.type.choices if choice != "auto")


def rows(only: str) -> Iterator[tuple[str, ...]]:
    for grown, count, command, arguments in CASES:
        written = cache(arguments)
        counts = {"least": 5 if grown == "layers" else 1, "tenth": count // 10, "all": count}
        for choice in formats(command) if only in command else ():
            commands = {name: cnncalc_command(f"{command} {written(each)} {choice}") for name, each in counts.items()}
            least, tenth, whole = in_turns(commands, turns=2).values()
            work = tenth.seconds - least.seconds
            ratios = whole.seconds / tenth.seconds, whole.peak_bytes / tenth.peak_bytes
            yield (
                f"`{command} {choice}`",
                f"{count:,} {grown}",
                usage(tenth),
                usage(whole),
                *(bold_if(ratio > TARGET, times(ratio)) for ratio in ratios),
                times((whole.seconds - least.seconds) / work) if work > least.seconds / 10 else "–",
            )


def main() -> None:
    titles = ("command", "input", "a tenth of it", "all of it", "time", "memory", "time less start-up")
    with scratch_folder():
        print(table(titles, rows("".join(sys.argv[1:])), text_columns=2))


if __name__ == "__main__":
    main()
