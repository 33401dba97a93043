"""Convolutions: plain, depthwise, separable and without weight sharing."""

from __future__ import annotations

from abc import abstractmethod
from math import gcd, prod

from cnncalc.core.shape import Shape
from cnncalc.core.window import Window
from cnncalc.layers.arguments import Sizes, argument
from cnncalc.layers.backward import Backward, Kept, Operand, product
from cnncalc.layers.base import ROLES, Arrays, Role, Shapes
from cnncalc.layers.checks import check_declared, check_groups
from cnncalc.layers.dense import about_bias, about_multiplying
from cnncalc.layers.dependence import Dependence
from cnncalc.layers.sliding import Sliding, Windowed


class Convolution(Windowed):
    """The base of every layer with learned filters."""

    family = "convolution"
    short_form = "filters"
    takes_activation = True
    is_linear = True

    stride: Sizes = argument("sizes", "the step between windows", default=(1,), symbol="S")
    dilation: Sizes = argument("sizes", "the step between a window's taps", default=(1,), symbol="d")
    bias: bool = argument("flag", "add a learned offset", default=True)
    in_channels: int | None = argument("count", "checked against the channels that arrive", default=None)

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return prod(output) if self.bias else 0

    def _with_bias(self, weights: Arrays, shape: Shape) -> Arrays:
        return weights | {"bias": shape} if self.bias else weights

    def about_work(self) -> str:
        return about_multiplying(self.bias)

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        why = "One kernel makes both gradients, from the input and the filters."
        return self._with_padding(Backward(why, (Kept(0), Kept("weight")), "half"), inputs[0], output)


class SlidingConvolution(Convolution, Sliding):
    def windows(self, shape: Shape) -> tuple[Window, ...]:
        return self._windows(shape, self.stride, self.dilation)

    @abstractmethod
    def output_channels(self, channels: int) -> int: ...

    def output_shape(self, inputs: Shapes) -> Shape:
        sizes = self.output_sizes(inputs[0])
        check_declared("in_channels", self.in_channels, inputs[0][0])
        return (self.output_channels(inputs[0][0]), *sizes)


def check_grouping(groups: int, channels: int, filters: int) -> None:
    if groups > 1:
        check_groups(groups, channels, "input channels", gcd(channels, filters))
        check_groups(groups, filters, "filters", gcd(channels, filters))


class Grouped(Convolution):
    """A convolution whose channels may form groups, and whose filters need not be learned, as in a blur."""

    filters: int = argument("count", "output channels", symbol="K")
    groups: int = argument("count", "sets of channels that are convolved apart", default=1, symbol="G")
    kind: Role = argument("choice", "how its filters are counted", default="param", choices=ROLES)

    def role(self, array: str) -> Role:
        return self.kind

    def is_depthwise(self, channels: int) -> bool:
        return 1 < self.groups == channels

    def about_arrays(self) -> str:
        if self.kind == "buffer":
            return "Its filters are stored, not learned."
        if self.kind == "fixed":
            return "Its filters are fixed, and not counted."
        grouped = f"The channels form {self.groups:,} groups, and a filter sees only its own. " * (self.groups > 1)
        return grouped + about_bias(self.bias, "filter")


class Conv(Grouped, SlidingConvolution):
    """Slides learned filters over the input; every position uses the same weights."""

    type_name = "conv"

    def output_channels(self, channels: int) -> int:
        check_grouping(self.groups, channels, self.filters)
        return self.filters

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        weight = (self.filters, inputs[0][0] // self.groups, *self.kernel_sizes(output))
        return self._with_bias({"weight": weight}, (self.filters,))

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        return prod(self.kernel_sizes(output)) * (inputs[0][0] // self.groups) * self.filters * prod(output[1:])


class DepthwiseConv(SlidingConvolution):
    """Convolves each channel by itself."""

    type_name = "depthwise_conv"
    short_form = "kernel"

    multiplier: int = argument("count", "filters for each input channel", default=1, symbol="M")

    def output_channels(self, channels: int) -> int:
        return channels * self.multiplier

    def is_depthwise(self, channels: int) -> bool:
        return True

    def generalised(self, channels: int) -> Conv:
        shared = {name: value for name, value in self.given().items() if name != "multiplier"}
        return Conv(filters=self.output_channels(channels), groups=channels, **shared)

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        return self._with_bias({"weight": (output[0], 1, *self.kernel_sizes(output))}, (output[0],))

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        return prod(self.kernel_sizes(output)) * prod(output)

    def about_arrays(self) -> str:
        return f"A filter sees one channel. {about_bias(self.bias, 'filter')}"


class SeparableConv(SlidingConvolution):
    """A depthwise convolution and then a pointwise one, with one bias at the end, as in Keras."""

    type_name = "separable_conv"

    filters: int = argument("count", "output channels", symbol="K")
    multiplier: int = argument("count", "depthwise filters for each input channel", default=1, symbol="M")

    def output_channels(self, channels: int) -> int:
        return self.filters

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        hidden = inputs[0][0] * self.multiplier
        depthwise = (hidden, 1, *self.kernel_sizes(output))
        pointwise = (self.filters, hidden, *(1 for _ in output[1:]))
        return self._with_bias({"depthwise": depthwise, "pointwise": pointwise}, (self.filters,))

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        return (prod(self.kernel_sizes(output)) + self.filters) * inputs[0][0] * self.multiplier * prod(output[1:])

    def about_arrays(self) -> str:
        return f"Depthwise filters, then pointwise ones. {about_bias(self.bias, 'pointwise filter')}"

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        hidden = inputs[0][0] * self.multiplier * prod(output[1:])
        first, second = prod(self.kernel_sizes(output)) * hidden, self.filters * hidden
        early: tuple[Operand, ...] = (0, "depthwise")
        plain = Backward(
            "Each of its two convolutions needs its own input and filters.",
            (Kept(0, early), Kept("depthwise", early), Kept("the depthwise result", size=hidden), Kept("pointwise")),
            "half",
            hidden / max(prod(inputs[0]), prod(output)),
            macs={(0,): first, ("depthwise",): first, early: second, ("pointwise",): second},
        )
        return self._with_padding(plain, inputs[0], output)


class LocallyConnected(SlidingConvolution):
    """A convolution without weight sharing: each output value has its own filter and bias."""

    type_name = "locally_connected"

    filters: int = argument("count", "output channels", symbol="K")

    def output_channels(self, channels: int) -> int:
        return self.filters

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        each = (self.filters, *output[1:])
        return self._with_bias({"weight": (*each, inputs[0][0], *self.kernel_sizes(output))}, each)

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        return prod(self.kernel_sizes(output)) * inputs[0][0] * self.filters * prod(output[1:])

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return tuple(each and each._replace(beyond="anchored") for each in super().dependence(inputs, output))

    def about_arrays(self) -> str:
        return f"Each output value has its own filter. {about_bias(self.bias, 'filter')}"

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        patches = prod(self.kernel_sizes(output)) * inputs[0][0] * prod(output[1:])
        padded = self._padded_size(inputs[0])
        return product(0, "weight")._replace(
            keeps=(
                Kept("its input, padded and unfolded into windows", ("weight",), patches + padded),
                Kept("its weights, repeated for each sample", (0,), self.filters * patches),
            ),
            precision="half",
            temporaries=((2 + self.filters) * patches + 2 * padded) / max(prod(inputs[0]), prod(output)),
            estimated=True,
        )
