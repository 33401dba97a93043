"""Slips of punctuation that YAML lets through, each answered with the line that was meant."""

from __future__ import annotations

import re
from math import prod

from cnncalc.core.diagnostics import Fault
from cnncalc.core.notation import THOUSANDS, split_sizes
from cnncalc.formats.spec.syntax.tree import Scalar, Tree, is_null


def space_after_colons(line: str) -> str:
    return re.sub(r"(?<=[A-Za-z_\d])[:：](?=[^\s\]:])(?![^\[\]{}]*\])|(?<=\w)：", ": ", line)


def rewritten(tree: Tree, replacement: str, end: Tree | None = None) -> str:
    """The line of `tree`, in backticks, with its text (through `end`) replaced."""
    line, end = tree.file.line(tree.line), end or tree
    if len(line) > 200 or end.line != tree.line or (end.length == 1 and not isinstance(end, Scalar)):
        return f"`{replacement}`"
    rest = re.split(r"\s+#", line[end.column - 1 + end.length :])[0]
    return f"`{(line[: tree.column - 1] + replacement + rest).strip()}`"


def flow(type_name: str, arguments: dict[str, str]) -> str:
    listed = ", ".join(f"{name}: {value}" for name, value in arguments.items())
    return f"{type_name}: {{{listed}}}" if arguments else type_name


def punctuation(key: Scalar, value: Tree | None, before: Tree | None = None) -> Fault | None:
    """For a key that is only unknown because YAML cut the line where it was not meant to."""
    if key.text.isidentifier():
        return None
    line = key.file.line(key.line)
    line = line.strip() if len(line) <= 200 else key.text[:200]
    if key.plain and re.search("[:：]", key.text):
        return key.fault("invalid-yaml", "YAML needs a space after a colon", f"write `{space_after_colons(line)}`")
    if is_null(value) and re.fullmatch(r"\w+ *= *[^=]+", key.text):
        corrected = re.sub(r"(?<=\w) *=(?!=) *", ": ", line)
        return key.fault("invalid-yaml", "YAML writes `key: value`, not `key=value`", f"write `{corrected}`")
    if is_null(value) and key.text.isdigit() and isinstance(before, Scalar) and before.line == key.line:
        return _cut_at_commas(before)
    return None


def _cut_at_commas(start: Scalar) -> Fault | None:
    """`{params: 25,557,032}` and `{kernel: 3,3}`"""
    text = start.file.line(start.line)[start.column - 1 : start.column + 199]
    if not (match := re.match(r"\d{1,30}(?:, ?\d{1,30})+", text, re.ASCII)):
        return None
    run, cut = match[0], Tree(start.file, start.line, start.column, len(match[0]))
    readings = [run.replace(",", "")] if re.fullmatch(THOUSANDS, run) else []
    if not readings or len(set(run.split(","))) == 1:
        readings.append(str(split_sizes(run)))
    help = "write " + " or ".join(rewritten(cut, reading) for reading in readings)
    return cut.fault("invalid-yaml", f"inside braces, YAML cuts `{run}` at its commas", help)


def arithmetic(name: str, value: Tree) -> Fault | None:
    """For `3*3` and `2/2` where sizes are wanted, which are seldom meant as arithmetic."""
    if not isinstance(value, Scalar) or not value.text[:1].isdigit() or not {"*", "/"} & set(value.text):
        return None
    if re.fullmatch(r"\d{1,10}( *\* *\d{1,10}){1,3}", value.text):
        sizes = re.findall(r"\d+", value.text)
        product = prod(map(int, sizes))
        help = f"write {rewritten(value, 'x'.join(sizes))} or {rewritten(value, str(product))}"
        return value.fault("ambiguous-argument", f"is `{value.text}` {'×'.join(sizes)}, or {product}?", help)
    if name == "kernel" and (match := re.fullmatch(r"([\dx×]+) */ *(\d+)", value.text)):
        help = f"write {rewritten(value, f'{match[1]}, stride: {match[2]}')}, with the stride as its own argument"
        return value.fault("ambiguous-argument", f"is `{value.text}` a division, or a kernel and a stride?", help)
    return None
