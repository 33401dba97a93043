"""Reads the text that `explain` prints and evaluates its equations, with none of the code that wrote them."""

import math
import re
from fractions import Fraction

_TOKEN = r"\d[\d,]*(?:\.\d+)?|[A-Za-z][A-Za-z0-9₂_]*|\S"
_SIGNS = {"−": "-", "·": "*", "⌊": "floor(", "⌈": "ceil(", "⌋": ")", "⌉": ")", "%": "/100"} | {c: c for c in "+/()"}


def evaluate(text, symbols):
    def python(token):
        if token[0].isdigit():
            return f"number({token.replace(',', '')!r})"
        return f"symbols[{token!r}]" if token[0].isalpha() else _SIGNS[token]

    tokens = re.findall(_TOKEN, re.sub(r"\b(\d)(?=P)", r"\1·", text))
    names = {"number": Fraction, "floor": math.floor, "ceil": math.ceil, "symbols": symbols}
    return eval(" ".join(map(python, tokens)), names)


def checked_values(text):
    """For each block's name, the value of each equation, after asserting that all of its sides agree."""
    blocks = text.strip().split("\n\n")
    defined = set(re.findall(r"^  (\S+)", blocks.pop(), re.MULTILINE)) if blocks[-1].startswith("where") else set()
    values = {}
    for block in blocks:
        heading, *lines = block.split("\n")
        symbols = values[heading.rpartition(" (")[0] + " total" * ("(total" in heading)] = {}
        for equation in _equations(lines):
            name, *sides = re.split(" [=≈] ", re.sub(r" bytes.*", "", equation))
            *earlier, result = [evaluate(side, symbols) for side in sides]
            slack = Fraction(1, 20_000) if "≈" in equation else 0
            assert len(set(earlier)) <= 1 and all(abs(each - result) <= slack for each in earlier), equation
            assert symbols.setdefault(name, result) == result, f"{name} has two values in {heading}"
            used = set(re.findall(r"[A-Za-z][A-Za-z0-9₂_]*", sides[0])) - {"MACs", "params", "buffers"}
            assert used <= defined, f"{used - defined} is not defined"
    return values


def _equations(lines):
    joined = []
    for line in lines:
        if not line.startswith("  "):  # a heading's second line
            continue
        if re.match(r" {12,}[=≈+−]", line):
            joined[-1] += f" {line.strip()}"
        else:
            joined.append(line[11:])
    return [equation for line in joined if "=" in line for equation in line.split(", ")]
