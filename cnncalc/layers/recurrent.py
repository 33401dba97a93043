"""Layers that carry a state along a sequence. Every figure is a product with the length, so none loops over it."""

from __future__ import annotations

from abc import abstractmethod
from math import prod
from typing import ClassVar

from cnncalc.core.shape import Shape
from cnncalc.layers.arguments import Padding, Sizes, argument
from cnncalc.layers.backward import Backward, Kept, Operand
from cnncalc.layers.base import Arrays, Layer, LayerError, Shapes
from cnncalc.layers.checks import check_declared
from cnncalc.layers.convolution import Conv
from cnncalc.layers.dependence import Dependence, shifted
from cnncalc.layers.sliding import PADDING_WORDS

MAX_STACKED = 1_000


class Recurrent(Layer):
    """The first spatial axis holds the steps. Further inputs are the first states, which are otherwise zero.

    A state has the channels of every stacked layer and direction, one after another in PyTorch's order.
    """

    family = "recurrent"
    input_count = (1, 2)
    states: ClassVar[tuple[str, ...]] = ("hidden",)
    gates: ClassVar[int]
    gate_flops: ClassVar[int]  # for each unit at each step, beyond the products and the biases
    kept_per_unit: ClassVar[int]  # at each step, for the backward pass

    num_layers: int = argument("count", "how many are stacked, each reading the sequence of the one before", default=1)
    bidirectional: bool = argument("flag", "also run backwards, and join the two results' channels", default=False)
    return_sequences: bool = argument("flag", "give every step's output, or else only the last", default=False)
    return_state: bool = argument("flag", "also give the last states, as `NAME:hidden` and `NAME:cell`", default=False)
    bias: bool = argument("flag", "add a learned offset to each gate", default=True)
    recurrent_bias: bool = argument("flag", "add a second one to the state's product, as PyTorch does", default=True)
    nonlinearity: str = argument("choice", "the function for new values", default="tanh", choices=("tanh", "relu"))
    in_channels: int | None = argument("count", "checked against the channels that arrive", default=None)

    @property
    @abstractmethod
    def width(self) -> int:
        """The units of one direction."""

    @property
    def hidden_width(self) -> int:
        return self.width

    @property
    def directions(self) -> int:
        return 1 + self.bidirectional

    @property
    def biases(self) -> int:
        return self.bias + (self.bias and self.recurrent_bias)

    @property
    def cells(self) -> list[str]:
        """What the names of each cell's arrays end in."""
        return [f"l{level}{way}" for level in range(self.num_layers) for way in ("", "_reverse")[: self.directions]]

    def frame(self, shape: Shape) -> Shape:
        """The spatial sizes of one step's output."""
        if len(shape) > 2:
            raise LayerError(
                "wrong-rank",
                "{name} needs channels and one axis of steps, but gets {inputs[0]}",
                "`reshape` it so that one axis holds the steps and the rest are channels, or use `conv_lstm`",
            )
        return ()

    def taps(self, shape: Shape) -> Shape:
        return ()

    def output_shape(self, inputs: Shapes) -> Shape:
        shape = inputs[0]
        if self.num_layers > MAX_STACKED:
            raise LayerError("limit-exceeded", f"{{name}} is over the limit of {MAX_STACKED:,} layers", "stack fewer")
        if len(shape) == len(inputs) == 1:
            raise LayerError(
                "wrong-rank",
                "{name} needs a sequence, but gets a flat vector of {inputs[0]}",
                "set `return_sequences: true` on a recurrent layer before it, or `reshape` the vector to steps",
            )
        frame = self.frame(shape)
        check_declared("in_channels", self.in_channels, shape[0])
        for index, wanted in enumerate(list(self._state_shapes(frame).values())[: len(inputs) - 1], 1):
            if inputs[index] != wanted:
                message = f"{{name}} needs a first {self.states[index - 1]} state of {{shape}}, not {{inputs[{index}]}}"
                raise LayerError("shape-mismatch", message, "give it that shape, or leave it out for zeros", wanted)
        steps = shape[1:2] if self.return_sequences else ()
        return (self.directions * self.hidden_width, *steps, *frame)

    def _state_shapes(self, frame: Shape) -> dict[str, Shape]:
        widths = zip(self.states, (self.hidden_width, self.width), strict=False)
        return {state: (len(self.cells) * width, *frame) for state, width in widths}

    def further_outputs(self, inputs: Shapes, output: Shape) -> dict[str, Shape]:
        return self._state_shapes(self.frame(inputs[0])) if self.return_state else {}

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        arrays: Arrays = {}
        rows, taps = self.gates * self.width, self.taps(inputs[0])
        for index, cell in enumerate(self.cells):
            arriving = inputs[0][0] if index < self.directions else self.directions * self.hidden_width
            arrays[f"weight_ih_{cell}"] = (rows, arriving, *taps)
            arrays[f"weight_hh_{cell}"] = (rows, self.hidden_width, *taps)
            arrays |= {f"bias_{side}_{cell}": (rows,) for side in ("ih", "hh")[: self.biases]}
            if self.hidden_width != self.width:
                arrays[f"weight_hr_{cell}"] = (self.hidden_width, self.width)
        return arrays

    def _positions(self, inputs: Shapes, output: Shape) -> int:
        """The steps, times the positions in a frame."""
        return prod(output[1:]) if self.return_sequences else prod(inputs[0][1:2]) * prod(output[1:])

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        weights = [shape for shape in self.arrays(inputs, output).values() if shape[1:]]
        return sum(map(prod, weights)) * self._positions(inputs, output)

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        each = self.gates * self.biases + self.gate_flops
        return each * len(self.cells) * self.width * self._positions(inputs, output)

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        steps = [shifted(1, beyond="whole" if self.bidirectional else "past")] * (
            self.return_sequences and inputs[0][1:] != ()
        )
        return (None, *steps, *[None] * len(output))[: len(output)]

    def about_arrays(self) -> str:
        gates = "It has" if self.gates == 1 else f"Each of its {self.gates} gates has"
        biases = ("no bias", "one bias, as in Keras", "two biases, as in PyTorch")[self.biases]
        cells = f" There are {len(self.cells):,} such cells: one for each layer and direction." * bool(self.cells[1:])
        return f"{gates} weights for the input, weights for the state, and {biases}.{cells}"

    def about_work(self) -> str:
        return (
            f"Each weight is used once at each step. There, a unit takes {self.gates * self.biases} for its biases and "
            f"{self.gate_flops} for its functions and gating."
        )

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        positions, arrays = self._positions(inputs, output), self.arrays(inputs, output)
        weights = {name: prod(shape) * positions for name, shape in arrays.items() if shape[1:]}
        # Each cell's output is counted once more, as the sequence that the next one reads.
        inside = len(self.cells) * (self.kept_per_unit * self.width + 2 * self.hidden_width) * positions
        first = sum(weights[f"weight_ih_{cell}"] for cell in self.cells[: self.directions])
        macs: dict[tuple[Operand, ...], int] = {(name,): count for name, count in weights.items()}
        return Backward(
            "Each step's gradient needs that step's gates and states; cuDNN's own store for them is not documented.",
            (*map(Kept, [*range(len(inputs)), *weights]), Kept("its gates and states at every step", size=inside)),
            "half",
            self.directions * self.gates * self.width * positions / max(map(prod, (*inputs, output))),
            packs=True,
            macs=macs | {(0,): first, (*range(len(inputs)), *arrays): sum(weights.values()) - first},
            estimated=True,
        )


class SequenceLayer(Recurrent):
    short_form = "units"

    units: int = argument("count", "values in the state", symbol="K")

    @property
    def width(self) -> int:
        return self.units


class Rnn(SequenceLayer):
    """The plain recurrent layer: each step's state is a function of the step's input and the state before."""

    type_name = "rnn"
    gates, gate_flops, kept_per_unit = 1, 1, 1


class Gru(SequenceLayer):
    """A gated recurrent unit. Keras's default has two biases too; with `reset_after: false` it has one."""

    type_name = "gru"
    gates, gate_flops, kept_per_unit = 3, 8, 7

    reset_after: bool = argument("flag", "apply the reset gate after the state's product, not before", default=True)


class Lstm(SequenceLayer):
    """Long short-term memory. For Keras's count of parameters, set `recurrent_bias: false`."""

    type_name = "lstm"
    input_count = (1, 3)
    states = ("hidden", "cell")
    gates, gate_flops, kept_per_unit = 4, 9, 7

    projection: int | None = argument("count", "project each output to this many values", default=None, symbol="M")

    @property
    def hidden_width(self) -> int:
        return self.projection or self.units

    def output_shape(self, inputs: Shapes) -> Shape:
        if self.projection and self.projection >= self.units:
            message = f"{{name}} projects its {self.units:,} units to {self.projection:,}"
            raise LayerError("invalid-value", message, "make `projection` smaller than `units`, or leave it out")
        return super().output_shape(inputs)


class ConvLstm(Recurrent):
    """An LSTM whose products are convolutions over the axes after the first, which holds the frames."""

    type_name = "conv_lstm"
    short_form = "filters"
    input_count = (1, 3)
    states = Lstm.states
    gates, gate_flops, kept_per_unit = Lstm.gates, Lstm.gate_flops, Lstm.kept_per_unit

    filters: int = argument("count", "channels in the state", symbol="K")
    kernel: Sizes = argument("sizes", "the window's size in a frame", symbol="F")
    stride: Sizes = argument("sizes", "the step between the input's windows", default=(1,), symbol="S")
    padding: Padding = argument(
        "padding", "around the input; the state's is `same`", default=((0, 0),), symbol="P", choices=PADDING_WORDS
    )
    dilation: Sizes = argument("sizes", "the step between the taps of the input's window", default=(1,), symbol="d")
    recurrent_bias: bool = argument("flag", "add a second one to the state's product", default=False)

    @property
    def width(self) -> int:
        return self.filters

    @property
    def convolution(self) -> Conv:
        """What it does to each frame of its input."""
        window = {name: getattr(self, name) for name in ("kernel", "stride", "padding", "dilation")}
        return Conv(filters=self.gates * self.filters, **window)

    def frame(self, shape: Shape) -> Shape:
        if len(shape) < 3:
            help = "give it channels, frames and the frames' own axes; a sequence of vectors takes `lstm`"
            raise LayerError("wrong-rank", "{name} needs a sequence of frames, but gets {inputs[0]}", help)
        if self.num_layers > 1:
            raise LayerError("invalid-value", "{name} can't be stacked", "write one `conv_lstm` for each layer")
        return self.convolution.output_sizes((shape[0], *shape[2:]))

    def taps(self, shape: Shape) -> Shape:
        return self.convolution.kernel_sizes(shape[1:])
