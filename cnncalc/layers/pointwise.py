"""Layers without weights that treat each value by itself."""

from __future__ import annotations

from math import prod
from typing import ClassVar

from cnncalc.core.shape import Shape
from cnncalc.layers.arguments import argument
from cnncalc.layers.backward import KEEPS_INPUT, KEEPS_OUTPUT, LINEAR, PASSES_ON, Backward, Kept
from cnncalc.layers.base import Family, LayerError, Moving, Shapes, Unweighted
from cnncalc.layers.dependence import SAME_POSITION, Dependence

# For each function: what it keeps for the backward pass, its temporaries there, and whether autocast widens it.
_DERIVATIVES = {
    "abs": (KEEPS_INPUT, 1, False),
    **dict.fromkeys(("neg", "sign"), (LINEAR, 0, False)),
    "square": (KEEPS_INPUT, 2, True),
    "sqrt": (KEEPS_OUTPUT, 1, False),
    **dict.fromkeys(("rsqrt", "reciprocal"), (KEEPS_OUTPUT, 2, True)),
    "exp": (KEEPS_OUTPUT, 0, True),
    "log": (KEEPS_INPUT, 0, True),
    "erf": (KEEPS_INPUT, 4, False),
    "sin": (KEEPS_INPUT, 1, False),
    "cos": (KEEPS_INPUT, 2, False),
    **dict.fromkeys(("floor", "ceil", "round"), (LINEAR, 0, False)),
    "softsign": (KEEPS_INPUT, 3, False),
}
MATH_OPS = tuple(_DERIVATIVES)


class Pointwise(Unweighted):
    """One operation for each value."""

    family: ClassVar[Family] = "pointwise"

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return prod(output)

    def output_shape(self, inputs: Shapes) -> Shape:
        return inputs[0]

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return SAME_POSITION

    def about_work(self) -> str:
        return "One operation for each value."


class Math(Pointwise):
    """Applies a mathematical function to each value."""

    type_name = "math"
    short_form = "op"

    op: str = argument("choice", "the function", choices=MATH_OPS)

    @property
    def operation(self) -> str:
        return self.op

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        plain, temporaries, widened = _DERIVATIVES[self.op]
        divisor = (Kept("its divisor", size=prod(output)),) if self.op == "softsign" else ()
        return Backward(plain.why, plain.keeps + divisor, "full" if widened else "inputs", temporaries)


class Clip(Pointwise):
    """Limits each value to `min`..`max`."""

    type_name = "clip"
    short_form = "min"

    min: float | None = argument("number", "the lower limit", default=None)
    max: float | None = argument("number", "the upper limit", default=None)

    def output_shape(self, inputs: Shapes) -> Shape:
        if self.min is None and self.max is None:
            raise LayerError("missing-argument", "{name} has no limit to clip to", "give `min`, `max` or both")
        return inputs[0]

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return KEEPS_INPUT._replace(temporaries=0.5)


class PassingOn(Moving):
    family = "pointwise"
    passes_on = True

    def output_shape(self, inputs: Shapes) -> Shape:
        return inputs[0]

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return SAME_POSITION


class Dropout(PassingOn):
    """Zeroes random values in training; at inference, which the figures describe, it does nothing."""

    type_name = "dropout"
    short_form = "rate"
    in_place = True

    rate: float = argument("number", "the share of values dropped", default=0.5)

    def output_shape(self, inputs: Shapes) -> Shape:
        if not 0 <= self.rate <= 1:
            raise LayerError(
                "invalid-value", f"the rate of {{name}} is {self.rate:g}", "give a share from 0 to 1, such as 0.5"
            )
        return inputs[0]

    def about_work(self) -> str:
        return "At inference it does nothing."

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        if not self.rate:
            return PASSES_ON
        mask = Kept("a mask", size=prod(output), dtype="bool")
        why = "The gradient passes only where the values did."
        return Backward(why, (mask,), keeps_in_place=(mask._replace(dtype=None),))


class Identity(PassingOn):
    """Passes its input on, for instance to give it a name."""

    type_name = "identity"

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return PASSES_ON
