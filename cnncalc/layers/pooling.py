"""Pooling: over a sliding window, over everything, or to a given size."""

from __future__ import annotations

from math import gcd, prod
from typing import ClassVar, Literal

from cnncalc.core.shape import Shape
from cnncalc.core.window import Window, ceil_div
from cnncalc.layers.arguments import Sizes, argument
from cnncalc.layers.backward import KEEPS_INPUT_FOR_SHAPE, LINEAR, Backward, Kept
from cnncalc.layers.base import LayerError, Shapes, Unweighted
from cnncalc.layers.checks import per_axis, spatial_sizes
from cnncalc.layers.dependence import Dependence, Sampling
from cnncalc.layers.sliding import Sliding

ABOUT_MEAN = "A mean of n values takes n − 1 additions and a division."


class Pooling(Unweighted):
    family = "pooling"
    op: ClassVar[Literal["max", "mean"]]

    def about_work(self) -> str:
        return "The largest of n values takes n − 1 comparisons." if self.op == "max" else ABOUT_MEAN

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        if self.op == "mean":
            return KEEPS_INPUT_FOR_SHAPE
        indices = Kept("indices", size=prod(output), dtype="int64")
        return Backward("The gradient goes to where each largest value was.", (Kept(0), indices))


class Pool(Pooling, Sliding):
    short_form = "kernel"
    pads_at_most_half = True

    stride: Sizes | None = argument(
        "sizes", "the step between windows; by default the kernel", default=None, symbol="S"
    )
    ceil_mode: bool = argument("flag", "round the output size up, keeping a last partial window", default=False)

    @property
    def averages_padding(self) -> bool:
        return False

    def output_shape(self, inputs: Shapes) -> Shape:
        if not isinstance(self.padding, str) and self.padding != ((0, 0),):
            for axis in self.windows(inputs[0]):
                if (padding := max(axis.before, axis.after)) > axis.kernel // 2:
                    raise LayerError(
                        "invalid-padding",
                        f"padding {padding} of {{name}} is more than half its kernel of {axis.kernel}",
                        f"use a `padding` of at most {axis.kernel // 2}, or put a `pad` layer before it",
                    )
        return (inputs[0][0], *self.output_sizes(inputs[0]))

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return self._with_padding(super().backward(inputs, output), inputs[0], output)


class MaxPool(Pool):
    """Keeps the largest value in each window."""

    type_name = "maxpool"
    op = "max"

    dilation: Sizes = argument("sizes", "the step between a window's taps", default=(1,), symbol="d")

    def windows(self, shape: Shape) -> tuple[Window, ...]:
        return self._windows(shape, self.stride or self.kernel, self.dilation, self.ceil_mode)

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return (prod(self.kernel_sizes(output)) - 1) * prod(output)


class AvgPool(Pool):
    """Averages each window."""

    type_name = "avgpool"
    op = "mean"

    count_include_pad: bool | None = argument(
        "flag", "average over padded positions too; by default only where padding is a number", default=None
    )

    @property
    def averages_padding(self) -> bool:
        return not isinstance(self.padding, str) if self.count_include_pad is None else self.count_include_pad

    def windows(self, shape: Shape) -> tuple[Window, ...]:
        return self._windows(shape, self.stride or self.kernel, (1,), self.ceil_mode)

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return prod(self.kernel_sizes(output)) * prod(output)


class GlobalPool(Pooling):
    short_form = "keepdims"

    keepdims: bool = argument("flag", "keep the spatial axes, with size 1", default=False)

    def output_shape(self, inputs: Shapes) -> Shape:
        sizes = spatial_sizes(inputs[0])
        return (inputs[0][0], *(1 for _ in sizes if self.keepdims))

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return (None,) * len(output)


class GlobalAvgPool(GlobalPool):
    """Averages each channel."""

    type_name = "global_avgpool"
    op = "mean"

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return prod(inputs[0])

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return LINEAR


class GlobalMaxPool(GlobalPool):
    """Keeps the largest value of each channel."""

    type_name = "global_maxpool"
    op = "max"

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return (prod(inputs[0][1:]) - 1) * inputs[0][0]


class AdaptivePool(Pooling):
    short_form = "size"
    works_per_axis = True

    size: Sizes = argument("sizes", "the output's spatial size", symbol="N")

    @property
    def stated_sizes(self) -> Shape:
        return self.size

    def output_shape(self, inputs: Shapes) -> Shape:
        return (inputs[0][0], *per_axis(self.size, len(spatial_sizes(inputs[0])), "size"))

    def _values_read(self, shape: Shape, output: Shape) -> int:
        """Neighbouring windows share a position wherever their boundary is not whole."""
        axes = zip(shape[1:], output[1:], strict=True)
        return shape[0] * prod(old if old % new == 0 else old + new - gcd(old, new) for old, new in axes)

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return (None, *(_adaptive(axis, inputs[0][axis], output[axis]) for axis in range(1, len(output))))


def _adaptive(axis: int, old: int, new: int) -> Sampling | None:
    def reads(position: int) -> range:
        return range(position * old // new, ceil_div((position + 1) * old, new))

    common = gcd(old, new)
    return Sampling(axis, reads, new // common, old // common, "anchored", ordered=True) if new > 1 else None


class AdaptiveAvgPool(AdaptivePool):
    """Averages over windows chosen to give a fixed output size."""

    type_name = "adaptive_avgpool"
    op = "mean"

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return self._values_read(inputs[0], output)

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return LINEAR if prod(output[1:]) == 1 else super().backward(inputs, output)


class AdaptiveMaxPool(AdaptivePool):
    """Keeps the largest value in windows chosen to give a fixed output size."""

    type_name = "adaptive_maxpool"
    op = "max"

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return self._values_read(inputs[0], output) - prod(output)
