"""(W − 1)·S + F − 2P along one axis: the window of a transposed convolution."""

from math import gcd
from typing import NamedTuple

from cnncalc.core.window import Pair, ceil_div, span_of


def transposed_word_padding(word: str, span: int, stride: int, output_padding: int) -> Pair:
    """What a padding word trims from a transposed convolution's output. A negative amount extends it."""
    if word == "valid":  # Keras gives each input a whole stride of output, even under a shorter kernel
        return 0, 0 if output_padding else min(span - stride, 0)
    total = span + output_padding - stride
    before = 0 if word == "causal" else max(span - stride, 0) // 2
    return before, total - before


class TransposedWindow(NamedTuple):
    """A window that each of `size` inputs writes into the output, which is then trimmed by `before` and `after`."""

    size: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    output_padding: int = 0

    @property
    def span(self) -> int:
        return span_of(self.kernel, self.dilation)

    @property
    def padding(self) -> Pair:
        return self.before, self.after

    @property
    def outputs(self) -> int:
        return (self.size - 1) * self.stride + self.span - (self.before + self.after) + self.output_padding

    def reads(self, output: int) -> range:
        """The inputs that write to one output, away from the borders: those with input·S + tap·dilation there."""
        position = output + self.before
        common = gcd(self.stride, self.dilation)
        if position % common:
            return range(0)
        step = self.dilation // common
        aligned = position // common * pow(self.stride // common, -1, step)
        first = ceil_div(position - self.span + 1, self.stride)
        return range(first + (aligned - first) % step, position // self.stride + 1, step)
