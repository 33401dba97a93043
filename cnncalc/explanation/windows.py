"""The working of a sliding window: its extent, its padding, the output size, and what that leaves out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cnncalc.core.shape import Shape
from cnncalc.core.transposed_window import TransposedWindow, transposed_word_padding
from cnncalc.core.window import Pair, Window, span_of, word_padding
from cnncalc.core.wording import listed, unit
from cnncalc.explanation.steps import Step, definitions
from cnncalc.explanation.symbols import described, padding_symbols, per_axis_symbols
from cnncalc.explanation.terms import Term
from cnncalc.layers.sliding import Windowed

_WORDS = {
    (False, "same"): "Padding `same` makes the output the input divided by the stride, rounded up.",
    (False, "causal"): "Padding `causal` goes before the input, so that no output reads a later position.",
    (True, "same"): "Padding `same` trims the output to the input times the stride.",
    (True, "causal"): "Padding `causal` trims the output at its end, to the input times the stride.",
    (True, "valid"): "Padding `valid` gives each input a whole stride of output, so it extends the output here.",
}


class Slide(NamedTuple):
    """A layer's windows in symbols. A dilated window has its extent for a kernel."""

    windows: Sequence[Window | TransposedWindow]
    kernel: Shape
    steps: Sequence[Step]  # those that the output size builds on
    notes: Sequence[str]


def slide(layer: Windowed, shape: Shape) -> Slide:
    """`shape` is in symbols."""
    real = layer.windows(tuple(map(int, shape)))
    transposed = layer.transposed

    def argument(name: str, neutral: int | None = None) -> Shape:
        values = [getattr(axis, name) for axis in real]
        has_symbol = name in layer.arguments and layer.arguments[name].symbol
        return per_axis_symbols(values, *described(layer, name), neutral) if has_symbol else tuple(values)

    kernel, dilation = argument("kernel"), argument("dilation", 1)
    extents = per_axis_symbols([axis.span for axis in real], "E", "the window's extent, once dilated")
    spans = [extent if each != 1 else size for extent, size, each in zip(extents, kernel, dilation, strict=True)]
    steps = definitions(
        (span, span_of(size, each))
        for span, size, each in reversed([*zip(spans, kernel, dilation, strict=True)])
        if each != 1
    )
    meaning = "padding: positions trimmed from the output" if transposed else described(layer, "padding")[1]
    pairs = padding_symbols(tuple(axis.padding for axis in real), meaning)
    lasts = argument("output_padding", 0) if transposed else argument("ceil_mode")
    windows: list[Window | TransposedWindow] = [
        TransposedWindow(size, span, stride, 1, *pair, last)
        if transposed
        else Window(size, span, stride, 1, *pair, bool(last))
        for size, span, stride, pair, last in zip(shape[1:], spans, argument("stride"), pairs, lasts, strict=True)
    ]
    notes = []
    if isinstance(word := layer.padding, str) and (word != "valid" or any(axis.after for axis in real)):
        steps += definitions(each for axis in reversed(windows) for each in _word_padding(word, axis))
        notes.append(_WORDS[transposed, word])
    return Slide(
        windows, kernel, steps, [*notes, *_rounding_notes([each for each in real if isinstance(each, Window)])]
    )


def _word_padding(word: str, axis: Window | TransposedWindow) -> Iterator[Pair]:
    if isinstance(axis, Window):
        before, after = word_padding(word, axis.size, axis.span, 1 if axis.stride == 1 else axis.stride)
    else:
        before, after = transposed_word_padding(word, axis.span, axis.stride, axis.output_padding)
    yield axis.before, before
    yield axis.after, before + after - axis.before if isinstance(after, Term) and isinstance(before, Term) else after


def _rounding_notes(windows: Sequence[Window]) -> Iterator[str]:
    if not windows or any(axis.outputs < 1 for axis in windows):
        return
    uneven = [axis for axis in reversed(windows) if axis.travel % axis.stride]
    divisions = list(dict.fromkeys(f"{axis.travel:,}/{axis.stride:,}".replace("-", "−") for axis in uneven))
    if uneven:
        opening = f"{listed(divisions)} {'are' if divisions[1:] else 'is'} not whole"
        if windows[0].ceil_mode:
            yield f"{opening}; `ceil_mode` rounds up, so the last window may hang over the edge."
        else:
            yield f"{opening}, so the size is rounded down."
    if any(axis.ceil_mode and (axis.outputs - 1) * axis.stride < axis.travel for axis in windows):
        yield "A last window that would start past the input is left out, so no 1 is added."
    if lost := _lost_positions(windows):
        yield f"The windows stop short: {lost} {'are' if sum(axis.dropped for axis in windows) > 1 else 'is'} lost."
    elif uneven and not windows[0].ceil_mode:
        yield "Only padding is left over, so no input is lost."


def _lost_positions(windows: Sequence[Window]) -> str:
    """Those after the last window, counted from 1."""
    parts = []
    for number, axis in enumerate(windows, 1):
        word, last, count = unit(number, len(windows) + 1), axis.size, min(axis.dropped, axis.size)
        if count:
            span = f"{last - count + 1:,} {'and' if count == 2 else 'to'} {last:,}"
            parts.append(f"{word}s {span}" if count > 1 else f"{word} {last:,}")
    return listed(parts)


def overlap_note(windows: Sequence[Window]) -> str:
    kinds = [_overlap(axis) for axis in windows]
    if len(set(kinds)) == 1:
        return f"The windows {kinds[0]}."
    parts = [f"{kind} ({unit(number, len(windows) + 1)}s)" for number, kind in enumerate(kinds, 1)]
    return f"The windows {'; '.join(parts)}."


def _overlap(axis: Window) -> str:
    shared = axis.span - axis.stride
    if axis.outputs == 1:
        return "do not overlap, as there is only one"
    if shared > 0:
        return f"overlap by {shared:,}, as the stride is smaller than the window"
    return f"do not overlap, and skip {-shared:,} between them" if shared else "do not overlap"
