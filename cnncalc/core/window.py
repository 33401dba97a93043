"""(W − F + 2P)/S + 1 along one axis, with dilation, ceil mode and padding words: the formula's only home."""

from typing import NamedTuple

Pair = tuple[int, int]


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def span_of(kernel: int, dilation: int) -> int:
    """How many input positions a window stretches over."""
    return kernel if dilation == 1 else dilation * (kernel - 1) + 1


def word_padding(word: str, size: int, span: int, stride: int) -> Pair:
    """What `valid`, `same` and `causal` add before and after an axis, as in Keras."""
    if word == "valid":
        return 0, 0
    if word == "causal":
        return span - 1, 0
    total = max((ceil_div(size, stride) - 1) * stride + span - size, 0)
    return total // 2, total - total // 2


class Window(NamedTuple):
    """A window that slides along an axis of `size` positions."""

    size: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    ceil_mode: bool = False

    @property
    def span(self) -> int:
        return span_of(self.kernel, self.dilation)

    @property
    def padding(self) -> Pair:
        return self.before, self.after

    @property
    def needed_padding(self) -> Pair:
        """With what `ceil_mode` lets the last window hang over."""
        return self.before, max(self.after, self.overhang)

    @property
    def travel(self) -> int:
        """W − F + 2P: how far the window can move."""
        return self.size - self.span + (self.before + self.after)

    @property
    def outputs(self) -> int:
        """The output size; below 1 when the window does not fit."""
        if not self.ceil_mode:
            return self.travel // self.stride + 1
        moves = ceil_div(self.travel, self.stride)
        starts_past_the_input = moves * self.stride >= self.size + self.before
        return moves if starts_past_the_input else moves + 1

    @property
    def dropped(self) -> int:
        """Real input positions left after the last window because the division was not whole."""
        return max(self.size - 1 - self.reads(self.outputs - 1)[-1], 0)

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the input: less than the padding, or with `ceil_mode` more."""
        return max(self.reads(self.outputs - 1)[-1] + 1 - self.size, 0)

    def reads(self, output: int) -> range:
        """The input positions under one output; those outside 0..size − 1 are padding."""
        start = output * self.stride - self.before
        return range(start, start + self.span, self.dilation)
