"""Convolutions: plain, depthwise, separable, transposed and without weight sharing."""

from __future__ import annotations

from abc import abstractmethod
from math import gcd, prod

from cnncalc.core import window
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.core.window import TransposedWindow, Window
from cnncalc.layers.arguments import Sizes, argument
from cnncalc.layers.backward import Backward, Kept, Operand, product
from cnncalc.layers.base import ROLES, Arrays, LayerError, Role, Shapes
from cnncalc.layers.checks import check_declared, check_groups, per_axis, spatial_sizes
from cnncalc.layers.dense import about_bias, about_multiplying
from cnncalc.layers.dependence import Dependence, Sampling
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


def _check_grouping(groups: int, channels: int, filters: int) -> None:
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
        _check_grouping(self.groups, channels, self.filters)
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


class ConvTranspose(Grouped):
    """Writes a filter into the output for each input value. Padding trims the output; `same` gives input × stride."""

    type_name = "conv_transpose"
    transposed = enlarges = True

    output_padding: Sizes = argument("offsets", "positions added at the output's end", default=(0,), symbol="O")

    def windows(self, shape: Shape) -> tuple[TransposedWindow, ...]:
        sizes = spatial_sizes(shape)
        rank = len(sizes)
        steps = per_axis(self.stride, rank, "stride"), per_axis(self.dilation, rank, "dilation")
        extras = per_axis(self.output_padding, rank, "output_padding")
        axes = list(zip(sizes, self.kernel_sizes(shape), *steps, extras, strict=True))
        if isinstance(self.padding, str):
            word = self.padding
            pairs = tuple(window.transposed_word_padding(word, window.span_of(f, d), s, o) for _, f, s, d, o in axes)
        else:
            pairs = per_axis(self.padding, rank, "padding")
        return tuple(TransposedWindow(*axis[:4], *pair, axis[4]) for axis, pair in zip(axes, pairs, strict=True))

    def output_shape(self, inputs: Shapes) -> Shape:
        windows = self.windows(inputs[0])
        check_declared("in_channels", self.in_channels, inputs[0][0])
        _check_grouping(self.groups, inputs[0][0], self.filters)
        for axis in windows:
            self._check_output_padding(axis)
        sizes = tuple(axis.outputs for axis in windows)
        if min(sizes) < 1:
            untrimmed = format_sizes(axis.outputs + axis.before + axis.after for axis in windows)
            raise LayerError(
                "empty-output",
                f"the padding of {{name}} trims away all of its {untrimmed} output",
                "a transposed convolution's padding is taken off its output: use less, or a larger input",
            )
        return (self.filters, *sizes)

    def _check_output_padding(self, axis: TransposedWindow) -> None:
        if axis.output_padding >= max(axis.stride, axis.dilation):
            raise LayerError(
                "invalid-padding",
                f"output_padding {axis.output_padding} of {{name}} is not smaller than its stride {axis.stride} "
                f"or its dilation {axis.dilation}",
                f"use an `output_padding` of at most {max(axis.stride, axis.dilation) - 1}",
            )
        # Keras reads the two together as padding span // 2, which need not give input × stride.
        if self.padding == "same" and axis.output_padding not in (0, axis.stride - axis.span % 2):
            raise LayerError(
                "invalid-padding",
                f"`same` fixes the output of {{name}} at input × stride, but output_padding {axis.output_padding} "
                "asks for another size",
                f"leave out `output_padding`, or write `padding: {axis.span // 2}` for the size that Keras gives",
            )

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        weight = (inputs[0][0], self.filters // self.groups, *self.kernel_sizes(output))
        return self._with_bias({"weight": weight}, (self.filters,))

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        return prod(self.kernel_sizes(output)) * (self.filters // self.groups) * prod(inputs[0])

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        windows = enumerate(self.windows(inputs[0]), 1)
        return (None, *(Sampling(axis, each.reads, period=each.stride) for axis, each in windows))

    def _with_padding(self, plain: Backward, shape: Shape, output: Shape) -> Backward:
        """An output that is trimmed unevenly is cut from a larger one, which gets a gradient too."""
        windows = self.windows(shape)
        whole = self.filters * prod(axis.outputs + max(axis.before, 0) + max(axis.after, 0) for axis in windows)
        is_cut = any(axis.before != axis.after for axis in windows)
        return plain._replace(temporaries=2 * whole / max(prod(shape), prod(output))) if is_cut else plain

    def about_work(self) -> str:
        return f"Each input value is multiplied by whole filters. {super().about_work()}"
