"""The transposed convolution."""

from __future__ import annotations

from math import prod

from cnncalc.core.shape import Shape, format_sizes
from cnncalc.core.transposed_window import TransposedWindow, transposed_word_padding
from cnncalc.core.window import span_of
from cnncalc.layers.arguments import Sizes, argument
from cnncalc.layers.backward import Backward
from cnncalc.layers.base import Arrays, LayerError, Shapes
from cnncalc.layers.checks import check_declared, per_axis, spatial_sizes
from cnncalc.layers.convolution import Grouped, check_grouping
from cnncalc.layers.dependence import Dependence, Sampling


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
            pairs = tuple(transposed_word_padding(word, span_of(f, d), s, o) for _, f, s, d, o in axes)
        else:
            pairs = per_axis(self.padding, rank, "padding")
        return tuple(TransposedWindow(*axis[:4], *pair, axis[4]) for axis, pair in zip(axes, pairs, strict=True))

    def output_shape(self, inputs: Shapes) -> Shape:
        windows = self.windows(inputs[0])
        check_declared("in_channels", self.in_channels, inputs[0][0])
        check_grouping(self.groups, inputs[0][0], self.filters)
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
