"""The working of the receptive field: the textbook's recurrence where it gives the traced figure, or else words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cnncalc.analysis.receptive_field import Field
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.core.window import Window
from cnncalc.core.wording import listed
from cnncalc.explanation.outputs import Traced
from cnncalc.explanation.steps import Section, definitions
from cnncalc.explanation.symbols import OUTPUT, per_axis_symbols
from cnncalc.explanation.terms import Number, exact, ratio
from cnncalc.layers import PixelShuffle, Upsample

_SIZE = "the receptive field so far: how much of the model's input one value sees"
_JUMP = "the jump so far: how far apart neighbours are in the model's input"


def field_section(traced: Traced, arriving: Sequence[Field], field: Field) -> Section:
    if field.size is None or field.jump is None:
        flat = len(traced.output) == 1
        reason = "a flat vector has no positions" if flat else "its values do not each follow one window of the input"
        return Section("field", [], [f"None: {reason}."])
    known = list(dict.fromkeys(each for each in arriving if each.size))
    sizes: Sequence[Number] | None = None
    jumps: Sequence[Number] | None = None
    if len(known) == 1 and len(known[0].size or ()) == len(field.size):
        before = per_axis_symbols(known[0].size or (), "R", _SIZE)
        apart = per_axis_symbols(known[0].jump or (), "J", _JUMP)
        for new_sizes, new_jumps in _recurrences(traced, before, apart):
            sizes = sizes or _if_equal(new_sizes, field.size)
            jumps = jumps or _if_equal(new_jumps, field.jump)
    names = (
        per_axis_symbols(field.size, f"R{OUTPUT}", "the receptive field after the layer"),
        per_axis_symbols(field.jump, f"J{OUTPUT}", "the jump after the layer"),
    )
    steps = [
        step
        for symbols, values in zip(names, (sizes or field.size, jumps or field.jump), strict=True)
        for step in definitions(reversed([*zip(symbols, values, strict=True)]))
    ]
    return Section("field", steps, [] if sizes else [_traced_note(known)])


def _if_equal(terms: Shape, figures: Sequence[Number]) -> Shape | None:
    return terms if list(map(exact, terms)) == list(figures) else None


def _recurrences(traced: Traced, sizes: Shape, jumps: Shape) -> Iterator[tuple[Shape, Shape]]:
    """What the field and the jump would be by the usual rules, the most telling first."""
    layer, rank = traced.layer, len(sizes)
    windows = traced.slide.windows if traced.slide else []
    if (block := layer.size_multiple) > 1:
        windows = [Window(size, block, block) for size in traced.inputs[0][1:]]
    if len(windows) == rank and isinstance(windows[0], Window):
        axes = list(zip(sizes, jumps, windows, strict=True))
        yield tuple(r + (axis.span - 1) * j for r, j, axis in axes), tuple(j * axis.stride for _, j, axis in axes)
        return
    factors = [axis.stride for axis in windows]
    if isinstance(layer, PixelShuffle):
        factors = [layer.factor] * rank
    elif isinstance(layer, Upsample) and layer.scale:
        factors = [scale.numerator for scale in layer.scale]
    if len(factors) == rank:
        yield sizes, tuple(map(ratio, jumps, factors))
    yield sizes, jumps


def _traced_note(arriving: Sequence[Field]) -> str:
    if arriving[1:]:
        seen = list(dict.fromkeys(format_sizes(each.size or ()) for each in arriving))
        return (
            f"The paths that meet here see {listed(seen if len(seen) < 7 else [*seen[:5], 'more'])}; the field runs "
            "from the first position that any of them sees to the last."
        )
    return "The usual recurrence does not hold here: each position is traced back to the input, and the widest counts."
