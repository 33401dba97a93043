"""Broken YAML: finds the corrected line for a common slip, and reads on so that later faults are reported too."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

import yaml

from cnncalc.core.diagnostics import Fault, Position, SourceFile
from cnncalc.formats.spec.syntax.faults import Faults
from cnncalc.formats.spec.syntax.punctuation import space_after_colons
from cnncalc.formats.spec.syntax.tree import Tree, parse_tree, too_deep

_REPARSE_BYTES = 2_000_000  # each repair is confirmed by parsing again; this bounds the total
_TABS = "YAML does not allow tabs for indenting"
_MAX_LINE = 1_000
_VALUE = r"""(?<=: )((?:[^,{}\[\]()"#]|\[[^{}"]*?\]|\((?:[^()]|\([^()]*\))*\))+?)(?=\s*(?:}|,\s*[\w-]+:|$))"""


def read_broken(file: SourceFile, error: yaml.YAMLError, faults: Faults) -> tuple[Tree | None, list[Fault]]:
    """What `parse_tree` gives once the slips are corrected, each reported. Raises Fault where no correction works."""
    if not isinstance(error, yaml.MarkedYAMLError):
        raise _undecodable(file, error)
    if "nesting depth" in (error.problem or ""):  # libyaml looks ahead, and so meets its own limit before we meet ours
        raise too_deep(Position(file, _suspects(error)[0] + 1, 1))
    lines, budget = file.lines, _REPARSE_BYTES
    while True:
        for number, message, repaired in _repairs(lines, error):
            if (budget := budget - len(file.data)) < -len(file.data):
                raise _unrepaired(file, error)
            result: tuple[Tree | None, list[Fault]] | yaml.MarkedYAMLError
            try:
                result = parse_tree(file, "\n".join(repaired).encode())
            except yaml.MarkedYAMLError as later:
                if min(_suspects(later)[0], _suspects(later)[-1] + 1) <= _suspects(error)[0]:
                    continue
                result = later
            old, new = lines[number], repaired[number]
            column = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(old))
            position = Position(file, number + 1, column + 1)
            others = sum(a != b for a, b in zip(lines, repaired, strict=True)) - 1
            likewise = f", and likewise on {others} more line{'s' * (others > 1)}" if others else ""
            advice = "remove this line" if new.startswith("#") else f"write `{new.rstrip()}`"
            faults.add(Fault("invalid-yaml", message, advice + likewise, position))
            if isinstance(result, tuple):
                return result
            lines, error = repaired, result
            break
        else:
            raise _unrepaired(file, error)


def _suspects(error: yaml.MarkedYAMLError) -> list[int]:
    """The line where the parser gave up, then the line of an unfinished key or bracket, if that is the cause."""
    unfinished = re.search("flow|simple key|quoted", error.context or "")
    marks = (error.problem_mark, error.context_mark if unfinished else None)
    return [mark.line for mark in marks if mark] or [0]


def _repairs(lines: list[str], error: yaml.MarkedYAMLError) -> Iterator[tuple[int, str, list[str]]]:
    first = min(_suspects(error)[0], len(lines) - 1)
    for number in dict.fromkeys((*reversed(_suspects(error)), first - 1)):
        if not 0 <= number < len(lines) or len(lines[number]) > _MAX_LINE:
            continue
        if lines[number].startswith("```"):
            yield number, "a Markdown fence is not YAML", [re.sub("^```", "# ```", line) for line in lines]
        if "\t" in lines[number] and sum("\t" in line for line in lines) > 1:
            for width in (2, 4, 8):
                yield number, _TABS, [line.expandtabs(width) for line in lines]
        if "\xa0" in lines[number]:
            yield number, "this line has no-break spaces", [line.replace("\xa0", " ") for line in lines]
        for message, correct in _LINE_SLIPS.items():
            if (line := correct(lines[number])) != lines[number]:
                yield number, message, [*lines[:number], line, *lines[number + 1 :]]
    line = lines[first]
    message = _TABS if "\t" in line else "this line is not indented like those it belongs with"
    nearby = [_indent(other) for other in reversed(lines[max(first - 20, 0) : first]) if other.strip()]
    if nearby and lines[first - 1].rstrip().endswith(":"):
        nearby.insert(0, nearby[0] + 2)
    for wanted in dict.fromkeys(nearby) if "\t" in line else sorted(set(nearby), key=lambda n: abs(n - _indent(line))):
        if (moved := " " * wanted + line.lstrip()) != line:
            yield first, message, [*lines[:first], moved, *lines[first + 1 :]]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _quote_subscripts(line: str) -> str:
    if line.count("[") > 12:
        return line
    return re.sub(_VALUE, lambda value: f'"{value[1]}"' if re.search(r"[\w)\]]\[", value[1]) else value[1], line)


def _close_brackets(line: str) -> str:
    code = re.split(r"\s#", line)[0].rstrip()
    return (
        code + "]" * (code.count("[") - code.count("]")) + "}" * (code.count("{") - code.count("}")) + line[len(code) :]
    )


_LINE_SLIPS: dict[str, Callable[[str], str]] = {
    "YAML needs a space after a colon": space_after_colons,
    "YAML needs a space after a list's dash": lambda line: re.sub(r"^(\s*-)(?=[A-Za-z{])", r"\1 ", line),
    "inside braces or brackets, an expression with `[` needs quotes": _quote_subscripts,
    "an expression that starts with a quoted word needs quotes around it all": lambda line: re.sub(
        r"(?<=: )('\w*' [^,{}#\"]*[^,{}#\" ])", r'"\1"', line
    ),
    "a bracket is not closed": _close_brackets,
    "a comma is missing": lambda line: re.sub(r"(: [\w.]+) +(?=\w+: )", r"\1, ", line) if "{" in line else line,
    "several arguments on one line need braces": lambda line: re.sub(
        r"^([\s-]*\w+: )(\w+: [^{}#]*[^{}# ])", r"\1{\2}", line
    ),
    "a colon is missing": lambda line: re.sub(r"^([\s-]*[A-Za-z_]\w*)( *= *| +(?=[{\d\[(])| *$)", r"\1: ", line),
    "text with a colon in it needs quotes": lambda line: re.sub(
        r"^(\s*(?:name|description): )([^\"]*)$", r'\1"\2"', line
    ),
}


def _unrepaired(file: SourceFile, error: yaml.MarkedYAMLError) -> Fault:
    mark = error.problem_mark or error.context_mark
    position = Position(file, mark.line + 1, mark.column + 1) if mark else None
    began = f" {error.context} from line {error.context_mark.line + 1}" if error.context and error.context_mark else ""
    help = "check the indenting, brackets, quotes and colons on this line and the one before"
    return Fault("invalid-yaml", f"this is not valid YAML: {error.problem}{began}", help, position)


def _undecodable(file: SourceFile, error: yaml.YAMLError) -> Fault:
    before = SourceFile(file.path, file.data[: getattr(error, "position", 0)]).lines
    message = f"the file is not UTF-8 or UTF-16 text: {getattr(error, 'reason', error)}"
    help = "save it as plain text in UTF-8, without control characters"
    return Fault("invalid-yaml", message, help, Position(file, len(before), len(before[-1]) + 1))
