"""Normalisation."""

from __future__ import annotations

from collections.abc import Container
from math import prod
from typing import ClassVar

from cnncalc.core.shape import Shape
from cnncalc.core.wording import listed
from cnncalc.layers.arguments import argument
from cnncalc.layers.backward import Backward, Kept
from cnncalc.layers.base import Arrays, Layer, Role, Shapes, Unweighted
from cnncalc.layers.checks import check_axes, check_declared, check_groups, spatial_sizes
from cnncalc.layers.dependence import SAME_POSITION, Dependence, in_place_with

_STATISTICS = ("running_mean", "running_var")


class Normalization(Layer):
    family = "normalization"
    short_form = "in_channels"
    _learns_for_each: ClassVar[str] = "channel"

    in_channels: int | None = argument("count", "checked against the channels that arrive", default=None)
    eps: float = argument("number", "added to the variance", default=1e-5)
    affine: bool = argument("flag", "learn a scale and a shift", default=True)
    scale: bool | None = argument("flag", "learn a scale; by default as `affine`", default=None)
    center: bool | None = argument("flag", "learn a shift; by default as `affine`", default=None)

    @property
    def scales(self) -> bool:
        return self.affine if self.scale is None else self.scale

    @property
    def shifts(self) -> bool:
        return self.affine if self.center is None else self.center

    @property
    def stores_statistics(self) -> bool:
        return False

    def output_shape(self, inputs: Shapes) -> Shape:
        check_declared("in_channels", self.in_channels, inputs[0][0])
        return inputs[0]

    def _affine_shape(self, shape: Shape) -> Shape:
        return shape[:1]

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        learned = {"weight": self.scales, "bias": self.shifts}
        arrays = {name: self._affine_shape(output) for name, present in learned.items() if present}
        return arrays | dict.fromkeys(_STATISTICS * self.stores_statistics, output[:1])

    def role(self, array: str) -> Role:
        return "buffer" if array in _STATISTICS else "param"

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        return 0

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return (2 if self.stores_statistics else 5 + self.scales + self.shifts) * prod(output)

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        rank = len(output)
        return SAME_POSITION if self.stores_statistics else in_place_with("statistics", rank, self._pooled_axes(rank))

    def _pooled_axes(self, rank: int) -> Container[int]:
        return range(1, rank)

    def about_arrays(self) -> str:
        stored = " It also stores a mean and a variance." * self.stores_statistics
        return f"It learns {listed(self._learned()) or 'nothing'} for each {self._learns_for_each}.{stored}"

    def about_work(self) -> str:
        if self.stores_statistics:
            return "At inference, each value is scaled and shifted once."
        return f"Each value takes {listed(['5 to normalise', *(f'1 for {each}' for each in self._learned())])}."

    def _learned(self) -> list[str]:
        return ["a scale"] * self.scales + ["a shift"] * self.shifts

    def _keeping(self, sets: int, per_sample: bool = True) -> Backward:
        """It keeps a mean and a deviation for each set of values that it normalises."""
        statistics = Kept("its statistics", size=2 * sets, dtype="float32", per_sample=per_sample)
        return Backward("Its gradient is made from the normalised values.", (Kept(0), statistics))


class BatchNorm(Normalization):
    """Scales and shifts each channel by stored statistics, as at inference."""

    type_name = "batchnorm"
    in_place = True

    track_running_stats: bool = argument("flag", "store a mean and a variance for each channel", default=True)

    @property
    def stores_statistics(self) -> bool:
        return self.track_running_stats

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return self._keeping(output[0], per_sample=False)


class LayerNorm(Normalization):
    """Normalises over `axes`, with a scale and a shift for each position on them."""

    type_name = "layernorm"
    _learns_for_each = "position on its axes"

    axes: tuple[int, ...] = argument("axes", "the axes to normalise over", default=(0,))

    def output_shape(self, inputs: Shapes) -> Shape:
        check_axes(self.axes, inputs[0])
        return super().output_shape(inputs)

    def _affine_shape(self, shape: Shape) -> Shape:
        return tuple(shape[axis] for axis in sorted(self.axes))

    def _pooled_axes(self, rank: int) -> Container[int]:
        return self.axes

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return self._keeping(prod(output) // prod(self._affine_shape(output)))._replace(precision="full", packs=True)


class InstanceNorm(Normalization):
    """Normalises each channel over its spatial axes."""

    type_name = "instancenorm"

    affine: bool = argument("flag", "learn a scale and a shift", default=False)
    track_running_stats: bool = argument("flag", "store a mean and a variance for each channel", default=False)

    def output_shape(self, inputs: Shapes) -> Shape:
        spatial_sizes(inputs[0])
        return super().output_shape(inputs)

    @property
    def stores_statistics(self) -> bool:
        return self.track_running_stats

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        # It runs as a batch norm over all samples' channels, so its arrays are repeated for each sample.
        arrays = self.scales + 2 * self.stores_statistics
        repeated = (Kept("its arrays, repeated", size=arrays * output[0], dtype="float32"),) if arrays else ()
        plain = self._keeping(output[0])
        return plain._replace(keeps=plain.keeps + repeated, packs=True, as_view=True)


class GroupNorm(Normalization):
    """Normalises each group of channels over its channels and spatial axes."""

    type_name = "groupnorm"
    short_form = "groups"

    groups: int = argument("count", "sets of channels that are normalised apart", symbol="G")

    def output_shape(self, inputs: Shapes) -> Shape:
        check_groups(self.groups, inputs[0][0], "channels")
        return super().output_shape(inputs)

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return self._keeping(self.groups)._replace(precision="full", packs=True)


class Lrn(Unweighted):
    """Local response normalisation: divides by (offset + alpha × the mean square of nearby channels)^beta."""

    type_name = "lrn"
    family = "normalization"
    short_form = "size"

    size: int = argument("count", "channels in the neighbourhood", default=5, symbol="n")
    alpha: float = argument("number", "the weight of the mean square", default=1e-4)
    beta: float = argument("number", "the exponent", default=0.75)
    offset: float = argument("number", "added before the exponent", default=1.0)

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return (self.size + 4) * prod(output)

    def output_shape(self, inputs: Shapes) -> Shape:
        return inputs[0]

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return SAME_POSITION

    def about_work(self) -> str:
        return "Each value takes n operations for its neighbours' squares, and 4 to be divided by them."

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        squares = Kept("its padded squares", size=(output[0] + self.size - 1) * prod(output[1:]))
        keeps = (Kept(0), squares, Kept("the divisor and its base", size=2 * prod(output)))
        return Backward("PyTorch composes it of several operations.", keeps, "full", 4)
