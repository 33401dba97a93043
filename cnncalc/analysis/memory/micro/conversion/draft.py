"""A program while it is written. The converter's rewrites are made as each operator is added."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import prod
from typing import Any, NamedTuple

from cnncalc.core.shape import Layout, Shape
from cnncalc.graph.keras_details import KerasDetails
from cnncalc.graph.program import ABSENT, Program, ProgramOperator, ProgramTensor, named_apart

INT8 = "int8"
# A file holds this much beside its constants, fitted on converted networks: most of it is names.
_HEADER_BYTES, _TENSOR_BYTES, _FUSED_BYTES, _SCALE_BYTES = 800, 166, 128, 12
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
_FUSING = (*_WEIGHTED, "AVERAGE_POOL_2D", "MAX_POOL_2D", "ADD", "SUB", "MUL", "DIV")


class View(NamedTuple):
    """A tensor under a shape. The reshape is put off, as the converter moves operators past it, or drops it."""

    tensor: int
    shape: Shape
    step: int = 0  # where that reshape goes
    has_one_reader: bool = True  # nothing else reads this view
    owns_tensor: bool = True  # nor the tensor behind it


class ProgramDraft:
    def __init__(self, keras: KerasDetails, layout: Layout | None) -> None:
        self.keras = keras
        self._has_channels_first = bool(keras.version) and layout == "channels_first"
        # A model that says nothing of its batch is neither: it keeps its reshapes, to be on the safe side.
        self.has_fixed_batch = bool(keras.version) and not keras.open_batch
        self.measures_batch = keras.version == 3 and keras.open_batch  # with operators, as it runs
        self.layer = ""  # the one that is being converted
        self._tensors: list[ProgramTensor] = []
        self._operators: list[tuple[int, ProgramOperator]] = []  # each after its step
        self._writers: dict[int, ProgramOperator] = {}
        self._steps: dict[int, int] = {}  # at which each tensor is written
        self._sources: dict[int, View] = {}  # what an operator with one computed input read
        self._made: dict[Hashable, int] = {}  # constants and reshapes, each made once
        self._fused = 0

    def tensor(self, shape: Shape, dtype: str = INT8, name: str = "", **facts: Any) -> View:
        scales = facts.pop("scales", int(dtype == INT8))
        self._tensors.append(ProgramTensor(name, shape, dtype, scales=scales, zero_points=scales, **facts))
        return View(len(self._tensors) - 1, shape)

    def constant(self, shape: Shape, dtype: str = INT8, key: Hashable = None, **facts: Any) -> View:
        """Those of one `key` are stored once."""
        if key is None or key not in self._made:
            self._made[key] = self.tensor(shape, dtype, buffer=len(self._tensors) + 1, **facts).tensor
        return View(self._made[key], shape)

    def indices(self, *numbers: int) -> View:
        return self.constant((len(numbers),), "int32", numbers)

    def is_constant(self, x: View) -> bool:
        return bool(self._tensors[x.tensor].buffer)

    def dtype(self, x: View) -> str:
        return self._tensors[x.tensor].dtype

    def writer(self, x: View) -> ProgramOperator | None:
        """If `x` is all of its output, as it is."""
        return self._writers.get(x.tensor) if self._is_plain(x) else None

    def source(self, x: View) -> View:
        """What the writer of `x` read."""
        return self._sources[x.tensor]

    def add(
        self, code: str, inputs: Sequence[View | None], shape: Shape | None = None, dtype: str = INT8, **options: Any
    ) -> View:
        """Its output is by default shaped like its first input."""
        return self.add_with_outputs(code, inputs, [shape or next(x.shape for x in inputs if x)], dtype, options)[0]

    def add_with_outputs(
        self, code: str, inputs: Sequence[View | None], shapes: Sequence[Shape], dtype: str, options: dict[str, Any]
    ) -> list[View]:
        read = tuple([self.real(x) if x else ABSENT for x in inputs])
        outputs = [self.tensor(shape, dtype) for shape in shapes]
        operator = ProgramOperator(code, read, tuple([x.tensor for x in outputs]), options, layer=self.layer)
        self._steps[outputs[0].tensor] = 2 * len(self._operators)
        self._operators.append((2 * len(self._operators), operator))
        self._writers |= dict.fromkeys(operator.outputs, operator)
        if inputs[0]:
            self._sources[outputs[0].tensor] = inputs[0]
        return outputs

    def real(self, x: View) -> int:
        """The tensor of that shape, for which it may have to add the reshape."""
        if self._is_plain(x) or self.is_constant(x):
            return x.tensor
        key = "reshape", x.tensor, x.shape
        if key not in self._made:
            base, writer = self.base(x), self._writers.get(x.tensor)
            self._made[key] = self.add("RESHAPE", [base, self.indices(*x.shape)], x.shape, self.dtype(x)).tensor
            operator = self._operators[-1][1]
            self._operators[-1] = x.step, operator._replace(layer=writer.layer if writer else operator.layer)
        return self._made[key]

    def reshaped(self, x: View, shape: Shape) -> View:
        writer = self.writer(x)
        if writer and writer.options.get("kept_shape") == shape and x.owns_tensor:  # a mean that can keep its axes
            self._tensors[x.tensor] = self._tensors[x.tensor]._replace(shape=shape)
        return View(x.tensor, shape, 2 * len(self._operators) - 1, True, x.owns_tensor)

    def transposed(self, x: View, order: Sequence[int]) -> View:
        """Two in a row are one, and one that moves only axes of size 1 is a reshape."""
        shape = tuple([x.shape[axis] for axis in order])
        if list(order) == sorted(order):
            return x
        if (writer := self.writer(x)) and writer.code == "TRANSPOSE":
            x, order = self.source(x)._replace(owns_tensor=False), [writer.options["order"][axis] for axis in order]
        if (moved := [axis for axis in order if x.shape[axis] > 1]) == sorted(moved):
            return self.reshaped(x, shape)
        return self.add("TRANSPOSE", [x, self.indices(*order)], shape, order=order)

    def add_input(self, name: str, shape: Shape, dtype: str) -> tuple[View, View]:
        """As it arrives, and with its channels last."""
        if not self._has_channels_first:
            return (x := self.tensor(shape, dtype, name)), x
        self.layer, x = name, self.tensor((1, shape[-1], *shape[1:-1]), dtype, name)
        return x, self.transposed(x, (0, *range(2, len(shape)), 1))

    def in_own_layout(self, x: View) -> View:
        """A Keras model that has its channels first gets them back there, for a reshape or an output."""
        last = len(x.shape) - 1
        return self.transposed(x, (0, last, *range(1, last))) if self._has_channels_first else x

    def as_image(self, x: View, as_column: bool = False) -> View:
        """A sequence as an image of one row. Only with a fixed batch does that cancel the reshape before it."""
        if len(x.shape) != 3:
            return x
        shape = (1, x.shape[1], 1, x.shape[2]) if as_column else (1, 1, *x.shape[1:])
        if self.has_fixed_batch:
            return self.reshaped(x, shape)
        key = "image", x.tensor, shape
        if key not in self._made:
            self._made[key] = self.add("EXPAND_DIMS", [x, self.indices(1)], shape).tensor
        return View(self._made[key], shape, owns_tensor=False)

    def measured(self, x: View, rank: int) -> View:
        """A shape that is put together as the model runs, as Keras 3 does for an open batch."""
        sizes = self.add("SHAPE", [x], (len(x.shape),), "int32")
        batch = self.add("STRIDED_SLICE", [sizes, self.indices(0), self.indices(1), self.indices(1)], (1,), "int32")
        return self.add("PACK", [batch, *(self.constant((), "int32") for _ in range(rank - 1))], (rank,), "int32")

    def beneath(self, x: View, keeps_channels: bool = False) -> View:
        """`x` before its reshape, if an operator on each value may go there."""
        base = self.base(x)
        may_move = (
            x.has_one_reader and not self._is_made(x) and not (keeps_channels and base.shape[-1:] != x.shape[-1:])
        )
        return base if may_move else x

    def pointwise(self, code: str, x: View) -> View:
        return self.reshaped(self.add(code, [self.beneath(x)]), x.shape)

    def rectified(self, code: str, x: View) -> View:
        """A ReLU of some kind fuses into the operator before it."""
        base = self.beneath(x)
        writer = self.writer(base) if base.owns_tensor else None
        if not writer or writer.code not in _FUSING or writer.options.get("lacks_bias"):
            return self.pointwise(code, x)
        if writer.options.get("activation", code) != code and code != "RELU":
            return self.pointwise(code, x)
        self._absorb(writer, activation=code)
        return x

    def with_constant(self, code: str, x: View, const: View) -> View:
        """`x` and a constant. One number, or one for each channel, folds into the weights before it."""
        size = prod(const.shape)
        is_foldable = code in ("ADD", "SUB", "MUL") and (size == 1 or const.shape[-1] == size == x.shape[-1])
        if not is_foldable:
            return self.add(code, [x, const])
        base = self.beneath(x, keeps_channels=size > 1)
        writer = self.writer(base) if base.owns_tensor else None
        if writer and code == "MUL" and size == 1 and writer.options.get("awaits_sixth"):
            self._absorb(writer, awaits_sixth=False)
            return x
        if writer and writer.code in _WEIGHTED and "activation" not in writer.options:
            self._absorb(writer, **{} if code == "MUL" else {"lacks_bias": False, "has_bias": True})
            return x
        return self.reshaped(self.add(code, [base, const], factors=size), x.shape)

    def joined(self, code: str, left: View, right: View, shape: Shape, dtype: str = INT8) -> View:
        """Two tensors that are reshaped alike are joined first."""
        bases = self.base(left), self.base(right)
        if (
            left.shape == right.shape
            and bases[0].shape == bases[1].shape
            and not any(map(self._is_made, (left, right)))
        ):
            return self.reshaped(self.add(code, bases, dtype=dtype), shape)
        sides = zip((left, right), bases, strict=True)  # broadcasting adds leading axes by itself
        inputs = [
            base if self.has_fixed_batch and x.shape != shape and _only_lifts(base, x) else x for x, base in sides
        ]
        return self.add(code, inputs, shape, dtype)

    def hard_swish(self, x: View, gate: View) -> View | None:
        """If `x` times `gate` is one that was spelled out, as x · relu6(x + 3) / 6."""
        clipped = self.unscaled(gate, ("MUL",), False)
        writer = self.writer(clipped)
        if not (writer and writer.code == "ADD" and writer.inputs[0] == x.tensor):
            return None
        is_gate = writer.options.get("factors") == 1 and writer.options.get("activation") == "RELU6"
        return self.add("HARD_SWISH", [x], awaits_sixth=clipped == gate) if is_gate else None

    def rescaled(self, x: View) -> View:
        """A function with a fixed range has a fixed scale too, but what is joined must have one scale."""
        writer = self._writers.get(x.tensor)
        if not (writer and writer.code in ("LOGISTIC", "TANH", "SOFTMAX")):
            return x
        y = self.add("QUANTIZE", [self.base(x)])
        self._operators[-1] = self._steps[x.tensor] + 1, self._operators[-1][1]._replace(layer=writer.layer)
        return x._replace(tensor=y.tensor, step=max(x.step, self._steps[x.tensor] + 1))

    def unscaled(self, x: View, codes: Sequence[str], per_channel: bool) -> View:
        """`x` before the arithmetic with constants that folds into the weights that read it."""
        while x.owns_tensor and (writer := self.writer(x)) and writer.code in codes:
            factors = writer.options.get("factors")
            if not factors or "activation" in writer.options or (factors > 1 and not per_channel):
                break
            x = self.source(x)
        return x

    def finish(self, inputs: Sequence[View], outputs: Sequence[View]) -> Program:
        """Without what nothing reads any more, and numbered as the converter does: inputs, constants, results."""
        ends = tuple([self.real(x) for x in outputs])
        ordered = [operator for _, operator in sorted(self._operators, key=lambda each: each[0])]
        operators = [self._with_bias(each) for each in Program((), ordered, (), ()).needed_for(ends)]
        stored = [i for each in operators for i in each.inputs if i != ABSENT and i not in self._writers]
        used = dict.fromkeys(
            [*(x.tensor for x in inputs), *stored, *(i for each in operators for i in each.outputs), *ends]
        )
        numbers = {old: new for new, old in enumerate(used)} | {ABSENT: ABSENT}
        tensors = [self._tensors[index] for index in used]

        def renumber(indices: Sequence[int]) -> tuple[int, ...]:
            return tuple([numbers[index] for index in indices])

        renumbered = named_apart(
            [each._replace(inputs=renumber(each.inputs), outputs=renumber(each.outputs)) for each in operators]
        )
        size = _HEADER_BYTES + _FUSED_BYTES * self._fused
        size += sum([_TENSOR_BYTES + _SCALE_BYTES * each.scales + each.bytes * bool(each.buffer) for each in tensors])
        return Program(tensors, renumbered, tuple(range(len(inputs))), renumber(ends), size)

    def _with_bias(self, operator: ProgramOperator) -> ProgramOperator:
        if not operator.options.get("has_bias"):
            return operator
        channels, weight = self._tensors[operator.outputs[0]].shape[-1], self._tensors[operator.inputs[1]]
        bias = self.constant((channels,), "int32", scales=weight.scales)
        return operator._replace(inputs=(*operator.inputs, bias.tensor))

    def _absorb(self, writer: ProgramOperator, **options: Any) -> None:
        assert isinstance(writer.options, dict)
        writer.options.update(options)
        self._fused += 1

    def _is_plain(self, x: View) -> bool:
        return self._tensors[x.tensor].shape == x.shape

    def _is_made(self, x: View) -> bool:
        return ("reshape", x.tensor, x.shape) in self._made

    def base(self, x: View) -> View:
        return View(x.tensor, self._tensors[x.tensor].shape, 0, x.owns_tensor, x.owns_tensor)


def _only_lifts(base: View, x: View) -> bool:
    return x.shape == (1,) * (len(x.shape) - len(base.shape)) + base.shape
