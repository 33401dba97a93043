"""Comparisons, masks, and the other functions of two values that have no layer of their own."""

from __future__ import annotations

from math import prod

from cnncalc.core.shape import Shape
from cnncalc.layers.arguments import argument
from cnncalc.layers.backward import NO_GRADIENT, Backward, Kept
from cnncalc.layers.base import Shapes
from cnncalc.layers.merge import Elementwise

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "and", "or", "xor")
BINARY_OPS = (*COMPARISONS, "remainder", "floor_divide", "atan2", "hypot")


class Binary(Elementwise):
    """Applies a function to each pair of values. A comparison gives 1 where it holds, and otherwise 0."""

    type_name = "binary"
    short_form = "op"
    input_count = (2, 2)  # type: ignore[assignment]

    op: str = argument("choice", "the function", choices=BINARY_OPS)

    @property
    def operation(self) -> str:
        return self.op

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        if self.op in COMPARISONS or self.op == "floor_divide":
            return NO_GRADIENT
        return self._keeping_inputs(inputs, output, 5)


class Where(Elementwise):
    """Takes the second input where the first is not 0, and otherwise the third."""

    type_name = "where"
    input_count = (3, 3)  # type: ignore[assignment]

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return prod(output)

    def about_work(self) -> str:
        return "Each output value is one choice."

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        why = "The gradient goes to whichever input was chosen."
        return Backward(why, (Kept(0),), broadcasts=True)
