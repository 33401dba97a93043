"""Layers that change the spatial size without weights. Each can take its size from another layer, with `like`."""

from __future__ import annotations

from math import ceil, prod

from cnncalc.core.numbers import Number, divide
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.layers.arguments import Pairs, Ratios, Sizes, argument
from cnncalc.layers.backward import KEEPS_INPUT_FOR_SHAPE, LINEAR, VIEWS_PART, Backward
from cnncalc.layers.base import LayerError, Moving, Shapes, Unweighted
from cnncalc.layers.checks import check_axes, per_axis, spatial_sizes
from cnncalc.layers.dependence import Beyond, Dependence, Sampling, shifted

_TAPS = {"linear": 2, "cubic": 4}


def _check_one_of(inputs: Shapes, **arguments: object) -> None:
    names = [f"`{name}`" for name in (*arguments, "like")]
    given = [name for name, value in zip(names, (*arguments.values(), inputs[1:] or None), strict=True) if value]
    if not given:
        raise LayerError("missing-argument", "{name} is not told a size", f"give {' or '.join(names)}")
    if len(given) > 1:
        raise LayerError("conflicting-arguments", f"{{name}} has both {given[0]} and {given[1]}", "keep one of them")
    if inputs[1:] and len(inputs[1]) != len(inputs[0]):
        message = "{name} can't make {inputs[0]} like {inputs[1]}, which has another number of axes"
        raise LayerError("wrong-rank", message, "name a layer with as many spatial axes")


class Border(Moving):
    family = "resize"
    short_form = "amount"
    takes_like = True

    amount: Pairs | None = argument("padding", "positions before and after each axis", default=None, symbol="P")
    axes: tuple[int, ...] | None = argument("axes", "the axes of `amount`; by default the spatial ones", default=None)

    @property
    def works_per_axis(self) -> bool:
        return self.axes is None

    def amounts(self, inputs: Shapes) -> Pairs:
        """Before and after, for every axis including the channels. `like` centres, with any odd one at the end."""
        shape = inputs[0]
        if self.amount is None:
            gaps = (abs(new - old) for old, new in zip(spatial_sizes(shape), inputs[1][1:], strict=True))
            return ((0, 0), *((gap // 2, gap - gap // 2) for gap in gaps))
        axes = range(1, len(spatial_sizes(shape)) + 1) if self.axes is None else self.axes
        check_axes(axes, shape)
        pairs = dict(zip(axes, per_axis(self.amount, len(axes), "amount"), strict=True))
        return tuple(pairs.get(axis, (0, 0)) for axis in range(len(shape)))


class Pad(Border):
    """Adds a border."""

    type_name = "pad"

    mode: str = argument("choice", "what fills it", default="zeros", choices=("zeros", "reflect", "edge", "circular"))

    def output_shape(self, inputs: Shapes) -> Shape:
        _check_one_of(inputs, amount=self.amount)
        if inputs[1:] and any(old > new for old, new in zip(inputs[0][1:], inputs[1][1:], strict=True)):
            raise LayerError("shape-mismatch", "{name} can't pad {inputs[0]} down to {inputs[1]}", "use `crop` instead")
        axes = list(zip(inputs[0], self.amounts(inputs), strict=True))
        if self.mode in ("reflect", "circular"):
            for size, pair in axes:
                if max(pair) > (most := size - (self.mode == "reflect")):
                    raise LayerError(
                        "invalid-padding",
                        f"{{name}} can't make {max(pair)} positions of {self.mode} padding from an axis of {size}",
                        f"pad by at most {most}, or use `mode: edge`",
                    )
        return tuple(size + (before + after) for size, (before, after) in axes)

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        def beyond(before: int, after: int) -> Beyond | None:
            if self.mode == "circular" and before + after:
                return "wrapped"
            return "mirrored" if self.mode == "reflect" and before else None

        return tuple(shifted(axis, -pair[0], 1, beyond(*pair)) for axis, pair in enumerate(self.amounts(inputs)))

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        if self.mode in ("reflect", "edge"):
            return KEEPS_INPUT_FOR_SHAPE
        return LINEAR._replace(temporaries=4 * (self.mode == "circular"))


class Crop(Border):
    """Cuts a border off."""

    type_name = "crop"

    def output_shape(self, inputs: Shapes) -> Shape:
        _check_one_of(inputs, amount=self.amount)
        if inputs[1:] and any(old < new for old, new in zip(inputs[0][1:], inputs[1][1:], strict=True)):
            raise LayerError("shape-mismatch", "{name} can't crop {inputs[0]} up to {inputs[1]}", "use `pad` instead")
        axes = zip(inputs[0], self.amounts(inputs), strict=True)
        shape = tuple(size - (before + after) for size, (before, after) in axes)
        if min(shape) < 1:
            raise LayerError("empty-output", "{name} crops away all of {inputs[0]}", "crop less, or use a larger input")
        return shape

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return tuple(shifted(axis, before) for axis, (before, _) in enumerate(self.amounts(inputs)))

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return VIEWS_PART._replace(temporaries=len(output) > 2)


def _scaled(size: int, ratio: Number) -> int:
    """PyTorch multiplies in floating point, where 90 × 0.7 falls just short of 63."""
    exact = size * ratio.numerator // ratio.denominator
    return exact if float(ratio).is_integer() else exact + (int(int(size) * float(ratio)) - int(exact))


class Upsample(Unweighted):
    """Resamples the spatial axes; it may also shrink them."""

    type_name = "upsample"
    family = "resize"
    short_form = "scale"
    takes_like = enlarges = True

    scale: Ratios | None = argument("ratios", "the factor; the size is rounded down", default=None, symbol="r")
    size: Sizes | None = argument("sizes", "the output's spatial size", default=None, symbol="N")
    mode: str = argument("choice", "the interpolation", default="nearest", choices=("nearest", "linear", "cubic"))
    align_corners: bool = argument("flag", "interpolate so that the corner values are kept", default=False)
    antialias: bool = argument("flag", "widen the interpolation when it shrinks, to take in every value", default=False)

    @property
    def stated_sizes(self) -> Shape:
        return self.size or ()

    @property
    def works_per_axis(self) -> bool:
        return self.mode == "nearest"

    @property
    def smooths(self) -> bool:
        return self.antialias and self.mode != "nearest"

    @property
    def aligns_corners(self) -> bool:
        return self.align_corners and self.mode != "nearest" and not self.antialias

    def output_shape(self, inputs: Shapes) -> Shape:
        sizes = spatial_sizes(inputs[0])
        _check_one_of(inputs, scale=self.scale, size=self.size)
        if self.scale is None:
            return (inputs[0][0], *per_axis(self.size or inputs[1][1:], len(sizes), "size"))
        axes = zip(sizes, per_axis(self.scale, len(sizes), "scale"), strict=True)
        scaled = tuple(_scaled(size, ratio) for size, ratio in axes)
        if min(scaled) < 1:
            message = f"{{name}} shrinks {format_sizes(sizes)} to {format_sizes(scaled)}"
            raise LayerError("empty-output", message, "use a larger `scale` or a larger input")
        return (inputs[0][0], *scaled)

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        if self.mode == "nearest":
            return 0
        taps = [_TAPS[self.mode]] * (len(output) - 1)
        if self.smooths:
            sizes = (int(new) / int(old) for old, new in zip(inputs[0][1:], output[1:], strict=True))
            scales = map(float, per_axis(self.scale, len(taps), "scale")) if self.scale else sizes
            taps = [ceil(round(_TAPS[self.mode] / min(scale, 1), 9)) for scale in scales]
        return (2 * prod(taps) - 1) * prod(output)

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return (None, *(self._sampling(axis, inputs[0], output) for axis in range(1, len(output))))

    def _sampling(self, axis: int, shape: Shape, output: Shape) -> Sampling:
        old, new = shape[axis], output[axis]
        aligned = self.aligns_corners
        if aligned:
            step = divide(old - 1, max(new - 1, 1))
        elif self.scale:
            step = 1 / per_axis(self.scale, len(shape) - 1, "scale")[axis - 1]
        else:
            step = divide(old, new)
        advance, period = step.numerator, step.denominator
        centring = 0 if aligned or self.mode == "nearest" else advance - period
        reach = {"nearest": 0, "linear": 1, "cubic": 2}[self.mode]

        def reads(position: int) -> range:
            centre, radius = 2 * position * advance + centring, 2 * reach * advance
            if self.smooths and step > 1:
                return range((centre - radius) // (2 * period) + 1, -(-(centre + radius) // (2 * period)))
            left, between = divmod(centre, 2 * period)
            return range(left + 1 - reach, left + 1 + reach) if between and reach else range(left, left + 1)

        is_anchored = (aligned and old != new) or self.size or (not self.scale and min(advance, period) > 1)
        return Sampling(axis, reads, period, advance, "anchored" if is_anchored else None, ordered=True)

    def about_work(self) -> str:
        if self.mode == "nearest":
            return "It only copies values."
        taps = f"{_TAPS[self.mode]}{', times the factor by which it shrinks,' * self.smooths}"
        return f"Blending n neighbours takes n multiplications and n − 1 additions; there are {taps} along each axis."

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return LINEAR._replace(precision="full")
