"""Normalisation. Its statistics don't count towards the receptive field."""

from __future__ import annotations

from math import prod

from cnncalc.core.shape import Shape
from cnncalc.layers.arguments import argument
from cnncalc.layers.base import Layer, Shapes, Weights
from cnncalc.layers.checks import check_axes, check_declared, check_groups, spatial_sizes


class Normalization(Layer):
    short_form = "in_channels"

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

    def output_shape(self, inputs: Shapes) -> Shape:
        check_declared("in_channels", self.in_channels, inputs[0][0])
        return inputs[0]

    def _affine_shape(self, shape: Shape) -> Shape:
        return shape[:1]

    def weights(self, inputs: Shapes, output: Shape) -> Weights:
        learned = {"weight": self.scales, "bias": self.shifts}
        return {name: self._affine_shape(output) for name, present in learned.items() if present}

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return (5 + self.scales + self.shifts) * prod(output)


def _running_statistics(shape: Shape) -> Weights:
    return {"running_mean": shape[:1], "running_var": shape[:1]}


class BatchNorm(Normalization):
    """Scales and shifts each channel by stored statistics, as at inference."""

    type_name = "batchnorm"
    in_place = True

    track_running_stats: bool = argument("flag", "store a mean and a variance for each channel", default=True)

    def buffers(self, inputs: Shapes, output: Shape) -> Weights:
        return _running_statistics(output) if self.track_running_stats else {}

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return 2 * prod(output) if self.track_running_stats else super().other_flops(inputs, output)


class LayerNorm(Normalization):
    """Normalises over `axes`, with a scale and a shift for each position on them."""

    type_name = "layernorm"

    axes: tuple[int, ...] = argument("axes", "the axes to normalise over", default=(0,))

    def output_shape(self, inputs: Shapes) -> Shape:
        check_axes(self.axes, inputs[0])
        return super().output_shape(inputs)

    def _affine_shape(self, shape: Shape) -> Shape:
        return tuple(shape[axis] for axis in sorted(self.axes))


class InstanceNorm(Normalization):
    """Normalises each channel over its spatial axes."""

    type_name = "instancenorm"

    affine: bool = argument("flag", "learn a scale and a shift", default=False)
    track_running_stats: bool = argument("flag", "store a mean and a variance for each channel", default=False)

    def output_shape(self, inputs: Shapes) -> Shape:
        spatial_sizes(inputs[0])
        return super().output_shape(inputs)

    def buffers(self, inputs: Shapes, output: Shape) -> Weights:
        return _running_statistics(output) if self.track_running_stats else {}

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return 2 * prod(output) if self.track_running_stats else super().other_flops(inputs, output)


class GroupNorm(Normalization):
    """Normalises each group of channels over its channels and spatial axes."""

    type_name = "groupnorm"
    short_form = "groups"

    groups: int = argument("count", "sets of channels that are normalised apart", symbol="G")

    def output_shape(self, inputs: Shapes) -> Shape:
        check_groups(self.groups, inputs[0][0], "channels")
        return super().output_shape(inputs)


class Lrn(Layer):
    """Local response normalisation: divides by (offset + alpha × the mean square of nearby channels)^beta."""

    type_name = "lrn"
    short_form = "size"

    size: int = argument("count", "channels in the neighbourhood", default=5, symbol="n")
    alpha: float = argument("number", "the weight of the mean square", default=1e-4)
    beta: float = argument("number", "the exponent", default=0.75)
    offset: float = argument("number", "added before the exponent", default=1.0)

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return (self.size + 4) * prod(output)
