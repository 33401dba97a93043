"""Python as people paste it: indented, after prompts, in Markdown fences, among prose, or with IPython's magics."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from cnncalc.core.diagnostics import Fault, SourceFile
from cnncalc.formats.source.text.code import Code, Line, numbered

_FENCE = r"\s*(?:```+|~~~+)\s*([\w+-]*)"
_PYTHON = ("", "py", "python", "python3", "pycon", "ipython", "ipython3", "text")
_PROMPT = r"\s*(?:>>>|In \[\d+\]:)(?: |$)"
_CONTINUED = r"\s*\.\.\.:?(?: |$)"
_MAGIC = r"\s*(?:[!%?][\w%!?./]|[\w.]+\?\??\s*$|(?:pip3?|conda|apt-get|apt) install |cd |ls\b\s*(?:$|[-\w]))"
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_MOST_PROSE = 200  # lines


def pieces(file: SourceFile, is_paste: bool) -> list[Code]:
    """The Python in a file that is not Python as it stands. Only in a paste is prose passed over."""
    found = [_parsed(file, block, is_paste) for block in _blocks(numbered(file))]
    return [code for code in found if code]


def _blocks(lines: list[Line]) -> Iterator[list[Line]]:
    fences = [(at, found[1]) for at, line in enumerate(lines) if (found := re.match(_FENCE, line.text))]
    if not fences or any(re.search("\"\"\"|'''", line.text) for line in lines[: fences[0][0]]):  # in a docstring
        yield lines
        return
    for (start, language), (end, _) in zip(fences[::2], [*fences[1::2], (len(lines), "")], strict=False):
        block = lines[start + 1 : end]
        if language.lower() in _PYTHON and block and not re.match(r"\s*(Traceback|\w*Error:|-{10})", block[0].text):
            yield block


def _parsed(file: SourceFile, lines: list[Line], is_paste: bool) -> Code | None:
    if any(re.match(_PROMPT, line.text) for line in lines[: None if is_paste else 5]):
        lines = list(_typed(lines))
    elif is_paste and all(line.text.rstrip()[:2] in ("", ">", "> ") for line in lines):
        lines = [line.without(2) for line in lines]
    for _ in range(_MOST_PROSE):
        try:
            return tidied(file, lines) if lines else None
        except Fault as fault:
            number = fault.position.line if fault.position else 0
            at = next((at for at, line in enumerate(lines) if line.number == number), 0)
            # Code that is indented among prose is at fault until the last line of that has gone.
            outer = [at for at, line in enumerate(lines) if line.text[:1].strip() and "indent" in fault.message]
            prose = next((each for each in (0, at, *outer) if _is_prose(lines[each].text)), None)
            straight = lines[at]._replace(text=lines[at].text.translate(_STRAIGHT_QUOTES))
            if not is_paste or (prose is None and straight == lines[at]):
                raise
            lines = [*lines[:at], straight, *lines[at + 1 :]] if prose is None else lines[:prose] + lines[prose + 1 :]
    return tidied(file, lines)


def _is_prose(text: str) -> bool:
    is_python = re.match(r"\s|(class|def|for|if|elif|else|while|with|try|except|import|from|return|lambda)\b", text)
    is_error = re.match(r'Traceback \(|\w+Error: |\s+File "', text)
    is_a_sentence = re.match(r"[^\W\d][\w']*(?:[,!?:]|[,.!]? [\w'\"`(])", text)
    assigns = re.match(r"[\w, ]+ ?[=(]|\w+: *[\w.\[\], ]+=", text)
    return bool(is_error or not text.strip() or (is_a_sentence and not (is_python or assigns)))


def _typed(lines: Sequence[Line]) -> Iterator[Line]:
    """What follows the prompts. The rest is what was printed."""
    for line in lines:
        if prompt := re.match(_PROMPT, line.text) or re.match(_CONTINUED, line.text):
            yield line.without(prompt.end())


def tidied(file: SourceFile, lines: Sequence[Line], cell: int = 0) -> Code:
    """Without a common indent or magics. A paste's first line has often lost the indent that the others kept."""
    lines = _dedented([line._replace(text=line.text.replace("\xa0", " ")) for line in lines])
    for _ in lines:
        try:
            return Code(file, lines, cell)
        except Fault as fault:
            if (mended := _mended(lines, fault)) is None:
                raise
            lines = mended
    return Code(file, lines, cell)


def _dedented(lines: list[Line]) -> list[Line]:
    texts = [line.text for line in lines if line.text.strip() and not line.text.lstrip().startswith("#")]
    indent = min([text[: len(text) - len(text.lstrip())] for text in texts], key=len, default="")
    return [line.without(len(indent)) if line.text.startswith(indent) else line for line in lines]


def _mended(lines: list[Line], fault: Fault) -> list[Line] | None:
    """Only lines that Python refuses are taken for magics, since `% n` may go on an expression."""
    number = fault.position.line if fault.position else 0
    for at, line in enumerate(lines):
        if line.number == number and (plain := _without_magic(line)):
            end = at + 1
            while lines[end - 1].text.endswith("\\") and end < len(lines):
                end += 1
            return [*lines[:at], plain, *(each._replace(text="") for each in lines[at + 1 : end]), *lines[end:]]
    first = next((at for at, line in enumerate(lines) if line.text.strip()), 0)
    if "unexpected indent" in fault.message and (rest := _dedented(lines[first + 1 :])) != lines[first + 1 :]:
        return [lines[first], *rest]
    return None


def _without_magic(line: Line) -> Line | None:
    indent = line.text[: len(line.text) - len(line.text.lstrip())]
    if timed := re.match(r"\s*%time +", line.text):
        rest = line.without(timed.end() - len(indent))
        return rest._replace(text=indent + line.text[timed.end() :])
    if captured := re.match(r"(\s*[\w, ]+=\s*)[!%]", line.text):
        return line._replace(text=f"{captured[1]}input()")
    return line._replace(text=f"{indent}pass") if re.match(_MAGIC + r"|\s*[!%] ", line.text) else None
