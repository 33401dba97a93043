"""Layers that are a matrix: dense and embedding."""

from __future__ import annotations

from math import prod

from cnncalc.core.shape import Shape
from cnncalc.layers.arguments import argument
from cnncalc.layers.backward import Backward, Kept, product
from cnncalc.layers.base import Arrays, Layer, LayerError, Moving, Shapes
from cnncalc.layers.checks import check_axes, check_declared
from cnncalc.layers.dependence import Dependence, following, mixing


def about_bias(bias: bool, owner: str) -> str:
    return f"Each {owner} has one bias." if bias else "There is no bias."


def about_multiplying(bias: bool) -> str:
    return "A MAC multiplies and adds" + ("; each output value also adds its bias." if bias else ".")


class Dense(Layer):
    """Connects every input to every unit. Needs a flat input, or an `axis` to act along."""

    type_name = "dense"
    family = "dense"
    short_form = "units"
    takes_activation = True
    is_linear = True

    units: int = argument("count", "output values", symbol="K")
    bias: bool = argument("flag", "add a learned offset", default=True)
    axis: int | None = argument("axis", "the axis of a volume to act along", default=None)
    in_features: int | None = argument("count", "checked against the values that arrive", default=None)

    def output_shape(self, inputs: Shapes) -> Shape:
        shape, axis = inputs[0], self.axis or 0
        if self.axis is None and len(shape) > 1:
            raise LayerError(
                "dense-on-volume",
                "{name} needs a flat vector, but gets {inputs[0]}",
                f"put `flatten` before it to connect all {prod(shape):,} values, "
                f"or add `axis: channels` to act on the {shape[0]:,} channels at each position",
            )
        check_axes([axis], shape)
        check_declared("in_features", self.in_features, shape[axis])
        return (*shape[:axis], self.units, *shape[axis + 1 :])

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        weights: Arrays = {"weight": (self.units, inputs[0][self.axis or 0])}
        return weights | {"bias": (self.units,)} if self.bias else weights

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        return prod(inputs[0]) * self.units

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return prod(output) if self.bias else 0

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return mixing(len(output), self.axis or 0)

    def about_arrays(self) -> str:
        return about_bias(self.bias, "unit")

    def about_work(self) -> str:
        return about_multiplying(self.bias)

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return product(0, "weight")._replace(precision="half", packs=len(output) > 1, as_view=len(output) > 1)


class Embedding(Moving):
    """Looks up a learned vector for each code: L codes become length L with `size` channels."""

    type_name = "embedding"
    family = "dense"

    vocabulary: int = argument("count", "how many different codes there are", symbol="V")
    size: int = argument("count", "values for each code", symbol="K")

    @property
    def code_count(self) -> int:
        return self.vocabulary

    def output_shape(self, inputs: Shapes) -> Shape:
        if len(inputs[0]) > 1:
            raise LayerError(
                "wrong-rank",
                "{name} needs a flat vector of codes, but gets {inputs[0]}",
                "give the input as one number, the count of codes, or put `flatten` before it",
            )
        return (self.size, inputs[0][0])

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        return {"weight": (self.vocabulary, self.size)}

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return following([None, 0])

    def about_arrays(self) -> str:
        return "One vector for each code."

    def about_work(self) -> str:
        return "It only looks up values."

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        codes = Kept("its codes", size=prod(inputs[0]), dtype="int64")
        return Backward("The gradient goes to the vectors that it looked up.", (codes,), "operands", gradient=None)
