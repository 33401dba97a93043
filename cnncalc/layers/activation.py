"""Activation functions, learned per-value factors, and softmax."""

from __future__ import annotations

from math import inf, prod
from typing import ClassVar

from cnncalc.core.shape import Shape
from cnncalc.layers.arguments import argument
from cnncalc.layers.backward import KEEPS_INPUT, KEEPS_OUTPUT, OUTPUT, Backward, Kept, product
from cnncalc.layers.base import Arrays, LayerError, Shapes, Unweighted
from cnncalc.layers.checks import check_axes
from cnncalc.layers.dependence import Dependence, mixing
from cnncalc.layers.pointwise import Pointwise

# Its output has the sign of its input, so either serves.
_KEEPS_EITHER = KEEPS_INPUT._replace(keeps_in_place=(Kept(OUTPUT),))


class Activation(Pointwise):
    family = "activation"
    in_place = True
    _backward: ClassVar[Backward]

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return self._backward


class Relu(Activation):
    """max(x, 0)."""

    type_name = "relu"
    bounds = (0, inf)
    _backward = KEEPS_OUTPUT


class Relu6(Activation):
    """x clipped to 0..6."""

    type_name = "relu6"
    bounds = (0, 6)
    _backward = KEEPS_INPUT


class LeakyRelu(Activation):
    """x above 0, otherwise `slope` × x."""

    type_name = "leaky_relu"
    _backward = _KEEPS_EITHER
    short_form = "slope"

    slope: float = argument("number", "the slope below 0", default=0.01)


class Elu(Activation):
    """x above 0, otherwise `alpha` × (eˣ − 1)."""

    type_name = "elu"
    _backward = _KEEPS_EITHER
    short_form = "alpha"

    alpha: float = argument("number", "the depth of the negative tail", default=1.0)


class Selu(Activation):
    """ELU with the constants that keep mean and variance."""

    type_name = "selu"
    _backward = _KEEPS_EITHER


class Gelu(Activation):
    """x × Φ(x), with Φ the normal distribution function."""

    type_name = "gelu"
    _backward = KEEPS_INPUT

    approximate: str = argument("choice", "how Φ is computed", default="none", choices=("none", "tanh"))


class Silu(Activation):
    """x × sigmoid(x), also called swish."""

    type_name = "silu"
    _backward = KEEPS_INPUT


class Mish(Activation):
    """x × tanh(softplus(x))."""

    type_name = "mish"
    _backward = KEEPS_INPUT


class Softplus(Activation):
    """ln(1 + eˣ)."""

    type_name = "softplus"
    _backward = KEEPS_INPUT._replace(precision="full")


class Sigmoid(Activation):
    """1/(1 + e⁻ˣ)."""

    type_name = "sigmoid"
    bounds = (0, 1)
    _backward = KEEPS_OUTPUT


class HardSigmoid(Activation):
    """`slope` × x + ½, clipped to 0..1."""

    type_name = "hardsigmoid"
    bounds = (0, 1)

    slope: float = argument("number", "the slope between the bends", default=1 / 6)

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return KEEPS_INPUT._replace(temporaries="slope" in self.given())  # PyTorch has a kernel only for its own


class HardSwish(Activation):
    """x × hardsigmoid(x)."""

    type_name = "hardswish"
    _backward = KEEPS_INPUT


class Tanh(Activation):
    """The hyperbolic tangent."""

    type_name = "tanh"
    bounds = (-1, 1)
    _backward = KEEPS_OUTPUT


class LearnedFactor(Pointwise):
    family = "activation"
    short_form = "per_channel"

    per_channel: bool | None = argument("flag", "one for each channel, or else one for all", default=None)
    axes: tuple[int, ...] | None = argument("axes", "instead of `per_channel`: the axes it varies along", default=None)

    @property
    def varies_along(self) -> tuple[int, ...]:
        if self.axes is not None:
            return tuple(sorted(self.axes))
        return () if self.per_channel is False else (0,)

    def factor_shape(self, shape: Shape) -> Shape:
        """With the axes of its input, so that it broadcasts."""
        return tuple(size if axis in self.varies_along else 1 for axis, size in enumerate(shape))

    def output_shape(self, inputs: Shapes) -> Shape:
        if self.per_channel is not None and self.axes is not None:
            raise LayerError("conflicting-arguments", "{name} has both `per_channel` and `axes`", "keep one of them")
        check_axes(self.varies_along, inputs[0])
        return inputs[0]

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        return {"weight": tuple(output[axis] for axis in self.varies_along) or (1,)}

    def about_arrays(self) -> str:
        return "" if self.varies_along else "One factor serves all values."


class PRelu(LearnedFactor, Activation):
    """A leaky ReLU whose slope is learned. Needs `per_channel` or `axes`, since the frameworks' defaults differ."""

    type_name = "prelu"

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        if self.varies_along in ((), (0,)):
            return KEEPS_INPUT._replace(keeps=(Kept(0), Kept("weight")), precision="half", temporaries=1)
        parts = Kept("its positive and negative parts", size=2 * prod(output))
        return Backward("PyTorch has no kernel for slopes along these axes.", (Kept(0), parts), "operands", 1)

    def output_shape(self, inputs: Shapes) -> Shape:
        if self.per_channel is None and self.axes is None:
            raise LayerError(
                "missing-argument",
                f"{{name}} could learn 1 slope (PyTorch's default), {inputs[0][0]:,} (one a channel) "
                f"or {prod(inputs[0]):,} (Keras's default)",
                "write `prelu: {{per_channel: false}}` or `prelu: {{per_channel: true}}`, or list its `axes`",
            )
        return super().output_shape(inputs)


class Scale(LearnedFactor):
    """Multiplies by a learned factor, by default one for each channel."""

    type_name = "scale"

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return product(0, "weight")._replace(precision="operands", temporaries=1, temporaries_for=("weight",))


class Normalizer(Unweighted):
    family = "activation"
    short_form = "axis"

    axis: int = argument("axis", "the axis whose values sum to 1", default=0)

    @property
    def normalised_axis(self) -> int:
        return self.axis

    def output_shape(self, inputs: Shapes) -> Shape:
        check_axes([self.axis], inputs[0])
        return inputs[0]

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return 3 * prod(output)

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return mixing(len(output), self.axis)

    def about_work(self) -> str:
        return "Each value takes an exponential, an addition and a division."

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return KEEPS_OUTPUT._replace(precision="full")


class Softmax(Normalizer):
    """Turns scores into probabilities."""

    type_name = "softmax"
    bounds = (0, 1)


class LogSoftmax(Normalizer):
    """The logarithm of softmax."""

    type_name = "log_softmax"
    bounds = (-inf, 0)
