"""Layers that only move values."""

from __future__ import annotations

from abc import abstractmethod
from math import prod

from cnncalc.core.shape import LAYOUTS, Layout, Shape, axis_name, format_sizes
from cnncalc.layers.arguments import argument
from cnncalc.layers.backward import LINEAR, PASSES_ON, VIEWS_PART, Backward
from cnncalc.layers.base import LayerError, Moving, Shapes
from cnncalc.layers.checks import check_axes, check_groups, spatial_sizes
from cnncalc.layers.dependence import SAME_POSITION, Dependence, Regrouped, Sampling, following, mixing, shifted


class Rearranging(Moving):
    family = "rearrange"


class Regrouping(Rearranging):
    in_place = reorders = True

    layout: Layout = argument(
        "layout",
        "the order in which values are taken; by default the file's",
        default="channels_first",
        choices=LAYOUTS,
    )

    def dependence(self, inputs: Shapes, output: Shape) -> Regrouped:
        return Regrouped(self.layout)

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return PASSES_ON._replace(packs=True)


class Flatten(Regrouping):
    """Makes a flat vector of all values."""

    type_name = "flatten"

    def output_shape(self, inputs: Shapes) -> Shape:
        return (prod(inputs[0]),)


class Reshape(Regrouping):
    """Gives the same values another shape."""

    type_name = "reshape"
    short_form = "shape"

    shape: Shape = argument("shape", "the new shape; one size may be -1, for whatever is left")

    @property
    def stated_sizes(self) -> Shape:
        return self.shape

    def output_shape(self, inputs: Shapes) -> Shape:
        known = [size for size in self.shape if size != -1]
        open_sizes = len(self.shape) - len(known)
        if not self.shape or open_sizes > 1 or min(known, default=1) < 1:
            help = "make each size at least 1; only one may be -1"
            raise LayerError("invalid-value", "{name} can't reshape to {shape}", help, self.shape)
        count, wanted = prod(inputs[0]), prod(known)
        if count % wanted if open_sizes else count != wanted:
            raise LayerError(
                "shape-mismatch",
                f"{{name}} can't reshape the {count:,} values of {{inputs[0]}} to {{shape}}, which holds "
                f"{'a multiple of ' if open_sizes else ''}{wanted:,}",
                f"choose sizes whose product is {count:,}; -1 stands for whatever is left",
                self.shape,
            )
        return tuple(count // wanted if size == -1 else size for size in self.shape)


class Permute(Rearranging):
    """Reorders the axes."""

    type_name = "permute"
    short_form = "order"
    reorders = True

    order: tuple[int, ...] = argument("order", "for each output axis, the input axis that it is")

    def output_shape(self, inputs: Shapes) -> Shape:
        if sorted(self.order) != list(range(len(inputs[0]))):
            message = "the order of {name} does not list each axis of {inputs[0]} once"
            raise LayerError("wrong-rank", message, f"list all {len(inputs[0])} axes, each once")
        return tuple(inputs[0][axis] for axis in self.order)

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return following(self.order)

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return PASSES_ON._replace(output="strided", gradient="strided")


def slice_length(first: int, last: int, step: int) -> int:
    return (last - first) // step + 1


class Slice(Rearranging):
    """Takes `start:stop:step` along one axis, as in Python."""

    type_name = "slice"
    short_form = "start"

    start: int | None = argument("index", "the first position", default=None)
    stop: int | None = argument("index", "the position after the last", default=None)
    step: int = argument("index", "the step between positions", default=1)
    axis: int = argument("axis", "the axis to slice", default=0)

    def positions(self, shape: Shape) -> range:
        return range(shape[self.axis])[self.start : self.stop : self.step]

    def output_shape(self, inputs: Shapes) -> Shape:
        shape = inputs[0]
        check_axes([self.axis], shape)
        if self.step == 0:
            raise LayerError("invalid-value", "the step of {name} is 0", "use a step of 1 to take every position")
        if not (taken := self.positions(shape)):
            raise LayerError(
                "empty-output",
                f"{{name}} takes nothing from the {axis_name(self.axis, len(shape))} of {{inputs[0]}}",
                f"choose a `start` before `stop`, within 0..{shape[self.axis]}",
            )
        return (*shape[: self.axis], slice_length(taken[0], taken[-1], self.step), *shape[self.axis + 1 :])

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        others = mixing(len(output), self.axis)
        sliced = shifted(self.axis, self.positions(inputs[0]).start, self.step)
        return (*others[: self.axis], sliced, *others[self.axis + 1 :])

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return VIEWS_PART if self.step > 0 else LINEAR._replace(temporaries=1)


class Shuffle(Rearranging):
    @abstractmethod
    def as_permutation(self, shape: Shape, output: Shape) -> tuple[Shape, list[int]]:
        """The axes that it splits its input into, and the order in which it then joins them."""

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        return LINEAR


class PixelShuffle(Shuffle):
    """Moves channels into space, enlarging each spatial axis by `factor`."""

    type_name = "pixel_shuffle"
    short_form = "factor"
    enlarges = True

    factor: int = argument("count", "how much each axis grows", symbol="r")

    def output_shape(self, inputs: Shapes) -> Shape:
        channels, sizes = inputs[0][0], spatial_sizes(inputs[0])
        block = prod(self.factor for _ in sizes)
        if channels % block:
            raise LayerError(
                "not-divisible",
                f"{{name}} makes each output channel from {block} channels, but gets {{inputs[0]}}",
                f"give it a multiple of {block} channels, such as {(channels // block + 1) * block}",
            )
        return (channels // block, *(size * self.factor for size in sizes))

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        def reads(position: int) -> range:
            return range(position // self.factor, position // self.factor + 1)

        return (None, *(Sampling(axis, reads, self.factor, ordered=True) for axis in range(1, len(output))))

    def as_permutation(self, shape: Shape, output: Shape) -> tuple[Shape, list[int]]:
        rank = len(shape) - 1
        order = [axis for block in range(1, rank + 1) for axis in (rank + block, block)]
        return (output[0], *[self.factor] * rank, *shape[1:]), [0, *order]


class PixelUnshuffle(Shuffle):
    """Moves space into channels, shrinking each spatial axis by `factor`."""

    type_name = "pixel_unshuffle"
    short_form = "factor"

    factor: int = argument("count", "how much each axis shrinks", symbol="r")

    @property
    def size_multiple(self) -> int:
        return self.factor

    def output_shape(self, inputs: Shapes) -> Shape:
        sizes = spatial_sizes(inputs[0])
        if any(size % self.factor for size in sizes):
            raise LayerError(
                "not-divisible",
                f"{{name}} can't divide {format_sizes(sizes)} by its factor of {self.factor}",
                f"`pad` or `crop` each axis to a multiple of {self.factor}",
            )
        return (inputs[0][0] * prod(self.factor for _ in sizes), *(size // self.factor for size in sizes))

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        # Each output channel copies one position of its block, but the layers that follow mix those channels.
        def reads(position: int) -> range:
            return range(position * self.factor, (position + 1) * self.factor)

        return (None, *(Sampling(axis, reads, advance=self.factor) for axis in range(1, len(output))))

    def as_permutation(self, shape: Shape, output: Shape) -> tuple[Shape, list[int]]:
        split = (shape[0], *(part for size in output[1:] for part in (size, self.factor)))
        return split, [*range(0, len(split), 2), *range(1, len(split), 2)]


class ChannelShuffle(Shuffle):
    """Interleaves groups of channels, as in ShuffleNet."""

    type_name = "channel_shuffle"
    short_form = "groups"

    groups: int = argument("count", "the groups to interleave", symbol="G")

    def output_shape(self, inputs: Shapes) -> Shape:
        check_groups(self.groups, inputs[0][0], "channels")
        return inputs[0]

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return SAME_POSITION

    def as_permutation(self, shape: Shape, output: Shape) -> tuple[Shape, list[int]]:
        return (self.groups, shape[0] // self.groups, *shape[1:]), [1, 0, *range(2, len(shape) + 1)]
