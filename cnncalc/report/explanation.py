"""The working of layers, for a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from click import style

from cnncalc.core.shape import Layout, format_shape
from cnncalc.explanation import Section, Step, Working
from cnncalc.report.escape import printable
from cnncalc.report.explanation_math import sides
from cnncalc.report.grid import wrapped

_SYMBOL_ORDER = "WHDXCNKVFSPOdEGMrnUQBbRJ"
_MARGIN = 11
_MOST_INPUTS = 6


def as_text(workings: Sequence[Working], layout: Layout | None, width: int | None, glossary: bool = True) -> str:
    """With ANSI styles. No number is ever split."""
    room = width and max(width - _MARGIN, 20)
    blocks = []
    for working in workings:
        lines = [style(line, bold=True) for line in wrapped(heading(working, layout), width)]
        for section in all_sections(working):
            notes = (style(line, dim=True) for note in section.notes for line in wrapped(note, room))
            lines += _under(section.topic, [*_equations(section.steps, room), *notes])
        blocks.append("\n".join(lines))
    if glossary and (symbols := legend(workings)):
        indent = max(map(len, symbols)) + 4
        lines = [style("where", bold=True)]
        for name, meaning in symbols.items():
            lines += _under(name, wrapped(meaning, width and max(width - indent, 20)), indent)
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def heading(working: Working, layout: Layout | None) -> str:
    shapes = [format_shape(shape, layout) for shape in working.inputs[:_MOST_INPUTS]]
    arriving = ", ".join(shapes + ["…"] * (len(working.inputs) > _MOST_INPUTS))
    change = " → ".join(filter(None, (arriving, format_shape(working.shape, layout))))
    return f"{printable(working.name)} ({working.type}){': ' * bool(change)}{change}"


def all_sections(working: Working) -> list[Section]:
    """Its sections, after one that gives the values of its symbols."""
    given = sorted(working.given, key=lambda each: _place(each.symbol))
    steps = [Step(each.symbol, each._replace(op="number", symbol="")) for each in given]
    return [Section("given", steps)] * bool(steps) + list(working.sections)


def legend(workings: Iterable[Working]) -> dict[str, str]:
    """What each symbol stands for."""
    meanings: dict[str, dict[str, None]] = {}
    for step in {id(step): step for working in workings for step in working.steps}.values():
        named = [(step.name, step.meaning), *((each.symbol, each.meaning) for each in step.expression.symbols())]
        for name, meaning in named:
            if meaning:
                meanings.setdefault(name, {})[meaning] = None
    return {name: "; or ".join(meanings[name]) for name in sorted(meanings, key=_place)}


def is_short(step: Step) -> bool:
    """Whether it has no arithmetic, so that it can share a line."""
    return not step.expression.parts and not step.unit


def _place(symbol: str) -> tuple[bool, int, str]:
    return "₂" in symbol and symbol[0] not in "RJ", _SYMBOL_ORDER.find(symbol[0]) % 100, symbol


def _under(label: str, lines: Sequence[str], margin: int = _MARGIN) -> Iterator[str]:
    for index, line in enumerate(lines):
        yield (" " * margin if index else f"  {style(label.ljust(margin - 2), fg='cyan')}") + line


def _equations(steps: Sequence[Step], room: int | None) -> list[str]:
    lines: list[str] = []
    after_short = False
    for step in steps:
        name, *rest = sides(step)
        text = " ".join((name, *rest))
        if after_short and is_short(step) and (not room or len(lines[-1]) + len(text) + 2 <= room):
            lines[-1] += f", {text}"
        else:
            lines += _broken(name, rest, room) if room and len(text) > room else [text]
        after_short = is_short(step)
    return lines


def _broken(name: str, rest: Sequence[str], room: int) -> list[str]:
    """Breaks before the numbers if that is enough, then before the result, and only then inside a sum."""
    indent = " " * len(name)
    space = room - len(name) - 1
    pieces = [rest[0], " ".join(rest[1:])] if rest[2:] and len(" ".join(rest[1:])) <= space else rest
    lines: list[str] = []
    for piece in pieces:
        first, *others = re.split(r" (?=[+−] )", piece)
        lines.append(f"{indent if lines else name} {first}")
        for term in others:
            if len(lines[-1]) + len(term) < room:
                lines[-1] += f" {term}"
            else:
                lines.append(f"{indent}   {term}")
    return lines
