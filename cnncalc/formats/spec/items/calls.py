"""An item that is written as a call, as in `- nn.Conv2d(3, 64, 7)`."""

from __future__ import annotations

import ast
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.formats.spec.expressions.parsing import parse_python
from cnncalc.formats.spec.syntax.tree import Mapping, Scalar, Sequence, Tree
from cnncalc.formats.spellings.signature import Signature
from cnncalc.formats.spellings.table import read_type, signatures_of

_LONGEST = 2_000


def as_item(word: Scalar) -> tuple[Scalar, Tree | None]:
    """The type and the arguments that it stands for. What is no call is left as it is."""
    text = word.text.rstrip(",")
    try:
        call = parse_python(text) if len(text) <= _LONGEST else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        call = None
    if not isinstance(call, ast.Call) or any(each.arg is None for each in call.keywords):
        return word, None

    def scalar(node: Any, own: str | None = None) -> Scalar:
        is_placed = word.plain and word.length >= len(text) and text.isascii()
        start, length = (node.col_offset, node.end_col_offset - node.col_offset) if is_placed else (0, word.length)
        found = Scalar(word.file, word.line, word.column + start, length)
        is_word = isinstance(node, ast.Constant) and isinstance(node.value, str)
        found.text, found.plain = own or (node.value if is_word else ast.unparse(node)), True
        return found

    name, args = scalar(call.func), [scalar(each) for each in call.args]
    keywords, named = {str(each.arg): None for each in call.keywords}, signatures_of(name.text)
    signatures = {prefix: each for prefix, each in named.items() if _takes(each, args, keywords)} or named
    if len(signatures) == 1 < len(named):
        name.text = next(iter(signatures)) + name.text
    spelling = read_type(name.text)
    entries: list[tuple[Scalar, Tree]] = [(scalar(each, each.arg), scalar(each.value)) for each in call.keywords]
    if spelling and spelling.type == "group":
        held = Sequence(word.file, word.line, word.column, word.length)
        held.items = [scalar(part) for each in call.args for part in getattr(each, "elts", [each])]
        entries.append((scalar(call.func, "layers"), held))
    elif spelling and args:
        orders = {each.positional[: len(args)] for each in signatures.values() if len(args) <= len(each.positional)}
        if len(args) == 1 and not entries and len(orders) != 1:
            return name, args[0]
        if len(orders) != 1:
            why = "is a class of both PyTorch and Keras" if orders else "does not take these arguments by position"
            help = "put `nn.` or `layers.` before it" if orders else "give them by name"
            raise Fault("ambiguous-argument", f"`{name.text}` {why}", help, word.position)
        entries += [(scalar(node, key), arg) for node, key, arg in zip(call.args, orders.pop(), args, strict=True)]
    arguments = Mapping(word.file, word.line, word.column, word.length)
    arguments.entries, arguments.merged = entries, []
    return name, arguments


def _takes(signature: Signature, args: list[Scalar], keywords: dict[str, None]) -> bool:
    try:
        signature.bind(args, keywords)
    except Fault:
        return False
    return keywords.keys() <= {*signature.positional, *signature.defaults, "name"}
