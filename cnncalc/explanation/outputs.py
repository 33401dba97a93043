"""Puts symbols into a layer and its inputs, and records how its output shape comes about."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from cnncalc.core.shape import Shape
from cnncalc.explanation.steps import Section, Step, definitions
from cnncalc.explanation.symbols import (
    OUTPUT,
    described,
    numbered_symbols,
    padding_symbols,
    per_axis_symbols,
    shape_symbols,
)
from cnncalc.explanation.terms import Term, exact, symbol
from cnncalc.explanation.windows import Slide, slide
from cnncalc.layers import Concat, Constant, ConvLstm, Layer, Matmul, Recurrent, Slice, Upsample
from cnncalc.layers.base import Shapes
from cnncalc.layers.checks import per_axis
from cnncalc.layers.rearrange import slice_length
from cnncalc.layers.resize import Border
from cnncalc.layers.sliding import Windowed

T = TypeVar("T")
_NEUTRAL_AT_ONE = ("groups", "multiplier")


class Traced(NamedTuple):
    """A layer, its inputs and its output, all in symbols."""

    layer: Layer
    inputs: Shapes
    output: Shape
    steps: Sequence[Step] = ()
    notes: Sequence[str] = ()
    slide: Slide | None = None

    @property
    def section(self) -> Section:
        return Section("output", self.steps, self.notes)


def for_class(table: Mapping[type, T], layer: Layer) -> T:
    """The entry of the layer's nearest class."""
    return next(table[each] for each in type(layer).__mro__ if each in table)


def count_symbols(layer: Layer) -> dict[str, int]:
    return {
        name: symbol(declared.symbol, value, described(layer, name)[1])
        for name, declared in layer.arguments.items()
        if declared.kind == "count" and declared.symbol
        if (value := getattr(layer, name)) and (value != 1 or name not in _NEUTRAL_AT_ONE)
    }


def trace(layer: Layer, inputs: Shapes) -> Traced:
    return _named(for_class(_TRACERS, layer)(layer.replace(**count_symbols(layer)), inputs))


def trace_sizes(layer: Windowed, shape: Shape) -> Section:
    """Only the spatial sizes, which have a working even if the window does not fit."""
    inputs = shape_symbols(shape, "input")
    moved = slide(layer, inputs)
    output = (inputs[0], *(axis.outputs for axis in moved.windows))
    return _named(Traced(layer, (inputs,), output, moved.steps, moved.notes)).section


def _named(traced: Traced) -> Traced:
    """Gives each size that changed an equation and a symbol: W₂. The channels stay K or C if that is all they are."""
    names = shape_symbols(traced.output, "output", OUTPUT)
    pairs, output = [], []
    for axis, (name, size) in enumerate(zip(names, traced.output, strict=True)):
        letter = size.symbol if isinstance(size, Term) else ""
        assert isinstance(name, Term)
        unchanged = letter == name.symbol.replace(OUTPUT, "")
        pairs += [] if unchanged else [(name, size)]
        output.append(size if unchanged or (letter and axis == 0) or (size == 1 and type(size) is int) else name)
    notes = traced.notes if pairs else [*traced.notes, "The shape stays as it is."]
    return traced._replace(output=tuple(output), steps=[*traced.steps, *definitions(reversed(pairs))], notes=notes)


def _run(layer: Layer, inputs: Shapes) -> Traced:
    return Traced(layer, inputs, layer.output_shape(inputs))


def _plain(layer: Layer, inputs: Shapes) -> Traced:
    """Further inputs take the first one's symbols, where their sizes are the same."""
    first = shape_symbols(inputs[0], "input")
    others = [
        first if shape == first else numbered_symbols(shape, index) for index, shape in enumerate(inputs) if index
    ]
    return _run(layer, (first, *others))


def _concat(layer: Concat, inputs: Shapes) -> Traced:
    first, axis = shape_symbols(inputs[0], "input"), layer.axis
    joined = (numbered_symbols(shape, index)[axis] for index, shape in enumerate(inputs))
    return _run(layer, tuple((*first[:axis], size, *first[axis + 1 :]) for size in joined))


def _matmul(layer: Matmul, inputs: Shapes) -> Traced:
    return _run(layer, tuple(numbered_symbols(shape, index) for index, shape in enumerate(inputs)))


def _constant(layer: Constant, inputs: Shapes) -> Traced:
    return Traced(layer.replace(shape=shape_symbols(layer.shape, "output", OUTPUT)), (), layer.shape)


def _windowed(layer: Windowed, inputs: Shapes) -> Traced:
    shape = shape_symbols(inputs[0], "input")
    moved = slide(layer, shape)
    output = (layer.output_shape((shape,))[0], *(axis.outputs for axis in moved.windows))
    return Traced(layer.replace(kernel=moved.kernel), (shape,), output, moved.steps, moved.notes, moved)


def _border(layer: Border, inputs: Shapes) -> Traced:
    amounts = layer.amounts(inputs)
    named = padding_symbols(amounts, f"positions {'added' if layer.type_name == 'pad' else 'cut off'}", first_axis=0)
    pairs = tuple(pair if any(pair) else (0, 0) for pair in named)
    traced = _plain(layer.replace(amount=pairs, axes=tuple(range(len(pairs)))), inputs[:1])
    return traced._replace(notes=["The amounts are those that give it the size of `like`."] * (len(inputs) > 1))


class _Factor(NamedTuple):
    """Stands in for a Fraction, so that the scale is one symbol."""

    numerator: int
    denominator: int = 1

    def __float__(self) -> float:
        return float(exact(self.numerator))


def _upsample(layer: Upsample, inputs: Shapes) -> Traced:
    if layer.scale is None:
        return _run(layer, (shape_symbols(inputs[0], "input"), *(numbered_symbols(like, 1) for like in inputs[1:])))
    scales = per_axis_symbols(per_axis(layer.scale, len(inputs[0]) - 1, "scale"), *described(layer, "scale"))
    traced = _plain(layer.replace(scale=tuple(map(_Factor, scales))), inputs)
    in_floats = any(
        new != old * exact(r) // 1 for old, new, r in zip(inputs[0][1:], traced.output[1:], scales, strict=True)
    )
    return traced._replace(notes=["PyTorch multiplies in floating point, which falls just short here."] * in_floats)


def _slice(layer: Slice, inputs: Shapes) -> Traced:
    traced, taken, axis = _plain(layer, inputs), layer.positions(inputs[0]), layer.axis
    first = symbol("first", taken[0], "the first position taken, counted from 0")
    last = symbol("last", taken[-1], "the last position taken")
    step = 1 if layer.step == 1 else symbol("step", layer.step, "the step between the positions taken")
    return traced._replace(output=(*traced.output[:axis], slice_length(first, last, step), *traced.output[axis + 1 :]))


def _recurrent(layer: Recurrent, inputs: Shapes) -> Traced:
    shape = shape_symbols(inputs[0], "input")
    if not isinstance(layer, ConvLstm):
        return _run(layer, (shape,) if shape[1:] else (shape, *inputs[1:]))
    moved = slide(layer.convolution, (shape[0], *shape[2:]))
    output = (*layer.output_shape((shape,))[: 1 + layer.return_sequences], *(axis.outputs for axis in moved.windows))
    return Traced(layer.replace(kernel=moved.kernel), (shape,), output, moved.steps, moved.notes)


_TRACERS: dict[type, Callable[[Any, Shapes], Traced]] = {
    Layer: _plain,
    Concat: _concat,
    Matmul: _matmul,
    Constant: _constant,
    Windowed: _windowed,
    Border: _border,
    Upsample: _upsample,
    Slice: _slice,
    Recurrent: _recurrent,
}
