"""The letters: W×H×C for a volume, as in the tables, and each argument's own."""

from __future__ import annotations

from collections.abc import Sequence

from cnncalc.core.shape import Shape, axis_name
from cnncalc.explanation.terms import Number, symbol
from cnncalc.layers import Layer
from cnncalc.layers.arguments import Pairs

OUTPUT = "₂"

_LETTERS = {1: "N", 2: "CW", 3: "CHW", 4: "CDHW"}
_SIDES = {"w": ("left", "right"), "h": ("top", "bottom"), "d": ("front", "back")}


def axis_symbols(rank: int, mark: str = "") -> list[str]:
    if rank in _LETTERS:
        return [letter + mark for letter in _LETTERS[rank]]
    return [f"C{mark}", *(f"X{mark}_{axis + 1}" for axis in range(1, rank))]


def shape_symbols(shape: Shape, whose: str, mark: str = "") -> Shape:
    def meaning(axis: int) -> str:
        return f"the {whose}'s {axis_name(axis, len(shape)) if shape[1:] else 'size, as a flat vector'}"

    names = axis_symbols(len(shape), mark)
    return tuple(symbol(names[axis], size, meaning(axis)) for axis, size in enumerate(shape))


def numbered_symbols(shape: Shape, index: int) -> Shape:
    """For one of several inputs: C_a, C_b and so on."""
    tag = f"{chr(ord('a') + index % 26)}{index // 26 or ''}"
    names = [f"{name}{'' if '_' in name else '_'}{tag}" for name in axis_symbols(len(shape))]
    return tuple(
        symbol(names[axis], size, f"the {axis_name(axis, len(shape)) if shape[1:] else 'size'} of input {index + 1}")
        for axis, size in enumerate(shape)
    )


def described(layer: Layer, name: str) -> tuple[str, str]:
    """An argument's letter and meaning."""
    declared = layer.arguments[name]
    return declared.symbol, f"{name.replace('_', ' ')}: {declared.doc.split(';')[0]}"


def per_axis_symbols(values: Sequence[Number], letter: str, meaning: str, neutral: int | None = None) -> Shape:
    """F where all spatial axes agree, or else F_h and F_w. A `neutral` value gets no symbol."""
    alike = len(set(values)) == 1
    rank = len(values) + 1
    return tuple(
        neutral
        if neutral is not None and value == neutral
        else symbol(letter, value, meaning)
        if alike
        else symbol(f"{letter}_{_subscript(axis, rank)}", value, f"{meaning}, along the {axis_name(axis, rank)}")
        for axis, value in enumerate(values, 1)
    )


def padding_symbols(pairs: Pairs, meaning: str, first_axis: int = 1) -> Pairs:
    """P where both ends of every axis agree, P_h and P_w where only the ends do, or else P_top, P_bottom and so on."""
    rank = len(pairs) + first_axis
    alike = len({pair for pair in pairs if any(pair) or first_axis}) == 1

    def named(axis: int, before: int, after: int) -> tuple[int, int]:
        tag = _subscript(axis, rank)
        if before == after:
            along = f"{meaning}, along the {axis_name(axis, rank)}"
            both = symbol("P", before, meaning) if alike else symbol(f"P_{tag}", before, along)
            return both, both
        start, end = _SIDES.get(tag, (f"{tag}start", f"{tag}end"))
        where = f"{meaning}, at the %s of the {axis_name(axis, rank)}"
        return symbol(f"P_{start}", before, where % "start"), symbol(f"P_{end}", after, where % "end")

    return tuple(named(axis, *pair) for axis, pair in enumerate(pairs, first_axis))


def _subscript(axis: int, rank: int) -> str:
    return _LETTERS[rank][axis].lower() if rank in _LETTERS else str(axis + 1)
