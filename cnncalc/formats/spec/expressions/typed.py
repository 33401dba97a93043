"""Converts a value by the type of its field, and from the file's order of axes to channels first."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from cnncalc.core.diagnostics import Fault, closest, suggest
from cnncalc.core.notation import THOUSANDS
from cnncalc.core.numbers import fraction, is_fraction
from cnncalc.core.quantities import parse_quantity
from cnncalc.core.shape import AXIS_NAMES, Shape, from_layout, to_layout
from cnncalc.formats.spec.declarations import ALL_AXES
from cnncalc.formats.spec.expressions.literals import as_list, is_number, is_true, listed, show
from cnncalc.formats.spec.expressions.scope import FileState, Scope
from cnncalc.formats.spec.expressions.shapes import read_shape
from cnncalc.formats.spec.expressions.values import evaluate, evaluate_word
from cnncalc.formats.spec.syntax.faults import Unknown
from cnncalc.formats.spec.syntax.tree import Scalar, Sequence, Tree
from cnncalc.formats.spellings.table import read_type, read_word
from cnncalc.layers.arguments import Argument, Padding, Ratios


class _Mistyped(Exception):
    """The value is not of the field's kind."""


class Field:
    """What a conversion needs to know. `rank` counts the axes that arrive, and is 0 after a failure."""

    def __init__(self, name: str, declared: Argument, file: FileState, rank: int = 0) -> None:
        self.name, self.declared, self.file, self.rank = name, declared, file, rank


def read_raw(tree: Tree, declared: Argument, scope: Scope) -> Any:
    """The value before conversion, read as far as its field's kind decides how."""
    if declared.kind in ("choice", "axis", "axes", "order"):
        return _words(tree, declared.choices or ALL_AXES, scope)
    if declared.kind == "shape" and not (isinstance(tree, Scalar) and evaluate(tree, scope) is None):
        return read_shape(tree, scope, open_sizes=True)
    if declared.kind == "amount":
        return read_quantity(tree, scope)
    value = evaluate(tree, scope)
    if declared.kind == "count" and type(value) is tuple and isinstance(tree, Scalar):
        return int(tree.text.replace(",", "")) if re.fullmatch(THOUSANDS, tree.text) else value
    return value


def _words(tree: Tree, words: tuple[str, ...], scope: Scope) -> Any:
    """A variable that holds a number does not hide one of the field's words, as `width: 2` would `axis: width`."""
    if isinstance(tree, Sequence):
        return as_list([_words(item, words, scope) for item in tree.items])
    value = evaluate_word(tree, scope)
    return tree.text if isinstance(tree, Scalar) and tree.text in words and not isinstance(value, str) else value


def convert(value: Any, field: Field, tree: Tree | None, scope: Scope) -> Any:
    """Raises a Fault at `tree` unless the value is of the field's kind and within its range."""
    convert_kind, wanted = _KINDS[field.declared.kind]
    try:
        converted = convert_kind(value, field)
        if problem := field.declared.fault(converted):
            rule = "limit-exceeded" if "limit" in problem else "invalid-value"
            raise Fault(rule, f"`{field.name}` {problem}", f"give {wanted}")
    except _Mistyped:
        fault = _mistyped(value, field, wanted, tree, scope)
    except Fault as raised:
        fault = raised
        if field.name == "axis" and isinstance(value, str) and scope.find(value):
            fault = Fault(raised.rule, raised.message, f"to join that layer, write `from: [previous, {value}]`")
    else:
        return converted
    raise fault.at(tree.position if tree else None)


def read(tree: Tree | None, name: str, declared: Argument, scope: Scope) -> Any:
    """A field that does not depend on the arriving shape; its default if it is absent or None."""
    value = None if tree is None else read_raw(tree, declared, scope)
    return declared.default if value is None else convert(value, Field(name, declared, scope.file), tree, scope)


def _mistyped(value: Any, field: Field, wanted: str, tree: Tree | None, scope: Scope) -> Fault:
    kind, choices = field.declared.kind, field.declared.choices
    message = f"`{field.name}` can't be `{show(value)}`"
    if choices:
        words = f"one of {', '.join(choices)}"
        wanted = f"{wanted}, or {words}" if kind == "padding" else words
    if isinstance(value, str) and choices:
        return Fault("invalid-value", message, lambda: _word_help(value, field, wanted, scope))
    if isinstance(value, str) and isinstance(tree, Scalar) and kind != "flag":
        if tree.text == value:
            return scope.unknown_variable(value, f"give {wanted}")
        wanted += f"; where `{show(value)}` is written it names no variable, so it was taken as a word"
    if kind not in ("flag", "choice") and any(is_fraction(each) for each in listed(value)):
        help = "round it with `round`, `ceil`, `floor` or `make_divisible`, or divide with `//`"
        return Fault("invalid-value", f"`{field.name}` comes out as {show(value)}, which is not whole", help)
    return Fault("invalid-value", message, f"give {wanted}")


def _word_help(word: str, field: Field, wanted: str, scope: Scope) -> str:
    if field.name in ("activation", "function") and (layer := read_type(word)):
        return f"write `- {layer.type}` as an item of its own"
    match = closest(word, field.declared.choices) or closest(word, [*scope.local, *scope.file.variables][-500:])
    return f"did you mean `{match}`?" if match else f"give {wanted}"


def _whole(value: Any, field: Field | None = None) -> int:
    if type(value) is not int:
        raise _Mistyped
    return value


def _number(value: Any, field: Field) -> float:
    if not is_number(value):
        raise _Mistyped
    return float(value)


def _flag(value: Any, field: Field) -> bool:
    if field.name == "antialias":  # spec format 1 lets any value stand here
        return is_true(value)
    if not isinstance(value, bool):
        raise _Mistyped
    return value


def _choice(value: Any, field: Field) -> str:
    if isinstance(value, bool) and field.name == "approximate":  # Keras's GELU takes a flag
        return "tanh" if value else "none"
    if not isinstance(value, str) or (word := read_word(value, field.declared.choices)) is None:
        raise _Mistyped
    return word


def _entries(value: Any) -> tuple[Any, ...]:
    if value == ():
        raise _Mistyped
    return listed(value)


def _sizes(value: Any, field: Field) -> Shape:
    return tuple(map(_whole, _entries(value)))


def _ratios(value: Any, field: Field) -> Ratios:
    if not all(map(is_number, _entries(value))):
        raise _Mistyped
    return tuple(map(fraction, _entries(value)))


def _padding(value: Any, field: Field) -> Padding:
    if isinstance(value, str):
        return _choice(value, field)
    entries = _entries(value)
    if field.rank == 2 and len(entries) == 2 and not isinstance(entries[0], tuple):
        entries = (entries,)  # in 1-D, the pair alone
    pairs = [entry if isinstance(entry, tuple) else (entry, entry) for entry in entries]
    if any(len(pair) != 2 for pair in pairs):
        raise _Mistyped
    return tuple((_whole(before), _whole(after)) for before, after in pairs)


def read_axis(value: Any, field: Field) -> int:
    name = read_word(value, ALL_AXES) if isinstance(value, str) else None
    if name is None and type(value) is not int:
        raise Fault("invalid-value", f"`{show(value)}` is not an axis", lambda: suggest(show(value), ALL_AXES, "axes"))
    if name == "channels":
        return 0
    if not field.rank:
        raise Unknown
    names = AXIS_NAMES.get(field.rank, ("channels",))
    if name in names:
        return names.index(name)
    if name or value == 0 or abs(value) > field.rank:
        message = "axis 0 is the batch" if value == 0 else f"what arrives here has no axis `{show(value)}`"
        raise Fault("wrong-rank", message, f"its axes are {', '.join(names)}, or 1 to {field.rank}")
    place: int = value - 1 if value > 0 else value
    if field.rank > 1 and field.file.layout is None:
        first, last = (to_layout(names, layout)[place % len(names)] for layout in ("channels_first", "channels_last"))
        message = f"axis {value} is the {first} with channels first, but the {last} with channels last"
        raise Fault("ambiguous-axis", message, f"write `{first}` or `{last}`, or declare the file's `layout`")
    return to_layout(tuple(range(field.rank)), field.file.layout)[place]


def _axes(value: Any, field: Field) -> tuple[int, ...]:
    return tuple(read_axis(entry, field) for entry in _entries(value))


def _order(value: Any, field: Field) -> tuple[int, ...]:
    entries = _entries(value)
    if len(entries) > 1 and field.file.layout is None:
        message = "which axis becomes the channels depends on the file's layout"
        raise Fault("ambiguous-axis", message, "add `layout: channels_first` or `layout: channels_last`")
    with_batch = entries[0] in (0, "batch") and len(entries) != field.rank
    return from_layout(_axes(entries[1:] if with_batch else entries, field), field.file.layout)


_KINDS: dict[str, tuple[Callable[[Any, Field], Any], str]] = {
    "count": (_whole, "one whole number from 1 to 2^31"),
    "amount": (_whole, "a whole number from 0"),
    "index": (_whole, "one whole number"),
    "number": (_number, "a number"),
    "flag": (_flag, "true or false"),
    "choice": (_choice, "a word"),
    "layout": (_choice, "a word"),
    "sizes": (_sizes, "a whole number from 1, or one for each spatial axis"),
    "offsets": (_sizes, "a whole number from 0, or one for each spatial axis"),
    "ratios": (_ratios, "a number above 0, or one for each spatial axis"),
    "padding": (_padding, "a whole number from 0, one for each spatial axis, or a [before, after] pair for each"),
    "axis": (read_axis, "an axis, such as `channels`"),
    "axes": (_axes, "a list of axes"),
    "order": (_order, "a list of all axes"),
    "shape": (lambda shape, field: shape, "a shape"),
}


def read_quantity(tree: Tree, scope: Scope, memory: bool = False) -> int:
    """A count or an amount of memory, with a unit or as an expression."""
    try:
        return parse_quantity(tree.text if isinstance(tree, Scalar) else "…", memory)
    except Fault as fault:
        fault.position = tree.position
        if isinstance(tree, Scalar) and re.fullmatch(r"[\d.,_ ]+[A-Za-z]*", tree.text):
            raise
        value = evaluate(tree, scope)
        if type(value) is not int or value < 0:
            raise
        return value
