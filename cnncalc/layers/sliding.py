"""What convolutions and pools have in common: a window that slides along each spatial axis."""

from __future__ import annotations

from abc import abstractmethod
from functools import lru_cache
from math import prod
from typing import ClassVar

from cnncalc.core import window
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.core.window import Window
from cnncalc.layers.arguments import Padding, Sizes, argument
from cnncalc.layers.backward import Backward
from cnncalc.layers.base import Layer, LayerError, Shapes
from cnncalc.layers.checks import per_axis, spatial_sizes
from cnncalc.layers.dependence import Dependence, Sampling

PADDING_WORDS = ("valid", "same", "causal")


class Windowed(Layer):
    works_per_axis = True
    pads_at_most_half: ClassVar[bool] = False  # of its kernel, at each end

    kernel: Sizes = argument("sizes", "the window's size", symbol="F")
    padding: Padding = argument(
        "padding", "positions added around the input", default=((0, 0),), symbol="P", choices=PADDING_WORDS
    )

    def kernel_sizes(self, shape: Shape) -> Sizes:
        return per_axis(self.kernel, len(shape) - 1, "kernel")

    def _padded_size(self, shape: Shape) -> int:
        return shape[0] * prod(axis.size + axis.before + axis.after for axis in self.windows(shape))

    def _with_padding(self, plain: Backward, shape: Shape, output: Shape) -> Backward:
        """PyTorch's kernels pad both ends alike, so other padding is an operation of its own. `plain` keeps input 0."""
        if all(axis.before == axis.after for axis in self.windows(shape)):
            return plain
        size = self._padded_size(shape)
        copy = plain.keeps[0]._replace(what="a padded copy of its input", size=size)
        temporaries = plain.temporaries + size / max(prod(shape), prod(output))
        return plain._replace(keeps=(copy, *plain.keeps[1:]), temporaries=temporaries)


class Sliding(Windowed):
    @abstractmethod
    def windows(self, shape: Shape) -> tuple[Window, ...]: ...

    def _windows(self, shape: Shape, stride: Sizes, dilation: Sizes, ceil_mode: bool = False) -> tuple[Window, ...]:
        return _placed(spatial_sizes(shape), self.kernel, stride, dilation, self.padding, ceil_mode)

    def output_sizes(self, shape: Shape) -> Shape:
        windows = self.windows(shape)
        sizes = tuple([axis.outputs for axis in windows])
        if min(sizes) < 1:
            raise _too_large(windows)
        return sizes

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        windows = enumerate(self.windows(inputs[0]), 1)
        return (None, *(Sampling(axis, each.reads, advance=each.stride) for axis, each in windows))


@lru_cache(maxsize=4096)
def _placed(
    sizes: Sizes, kernel: Sizes, stride: Sizes, dilation: Sizes, padding: Padding, ceil_mode: bool
) -> tuple[Window, ...]:
    """Apart from the layer, so that all those which differ only in their channels share one result."""
    rank = len(sizes)
    steps = per_axis(stride, rank, "stride"), per_axis(dilation, rank, "dilation")
    axes = list(zip(sizes, per_axis(kernel, rank, "kernel"), *steps, strict=True))
    if isinstance(padding, str):
        pairs = tuple(window.word_padding(padding, w, window.span_of(f, d), s) for w, f, s, d in axes)
    else:
        pairs = per_axis(padding, rank, "padding")
    return tuple([Window(*axis, *pair, ceil_mode) for axis, pair in zip(axes, pairs, strict=True)])


def _too_large(windows: tuple[Window, ...]) -> LayerError:
    kernel, span = format_sizes(each.kernel for each in windows), format_sizes(each.span for each in windows)
    size = format_sizes(each.size for each in windows)
    padded = format_sizes(each.size + each.before + each.after for each in windows)
    wide, long = ("-wide", "-long") if len(windows) == 1 else ("", "")
    article = "an" if kernel[0] == "8" or windows[0].kernel in (11, 18) else "a"
    dilated = f", {span} when dilated," if span != kernel else ""
    return LayerError(
        "kernel-too-large",
        f"{article} {kernel}{wide} kernel{dilated} does not fit the {size}{long} "
        f"input of {{name}}{f' ({padded} with padding)' if padded != size else ''}",
        "use a larger input, a smaller kernel or more padding",
    )
