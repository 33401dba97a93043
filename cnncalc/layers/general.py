"""Layers that are told their output's shape. Nothing says which positions they read, and `verify` can't run them."""

from __future__ import annotations

from math import prod
from typing import Literal

from cnncalc.core.shape import Shape
from cnncalc.layers.arguments import argument
from cnncalc.layers.backward import LINEAR, NO_GRADIENT, OUTPUT, Backward, Kept
from cnncalc.layers.base import Arrays, Layer, LayerError, Role, Shapes, Unweighted
from cnncalc.layers.dependence import Dependence

# FLOPs for each value of the first input, of the output, or of the larger of them and each halving of `length`.
_Basis = Literal["input", "output", "halving"]
OPERATORS: dict[str, tuple[int, _Basis]] = {
    **dict.fromkeys(("gather", "scatter", "unpool", "view", "fill"), (0, "output")),
    **dict.fromkeys(("fold", "scatter_add", "reduce"), (1, "input")),
    **dict.fromkeys(("scan", "map"), (1, "output")),
    "sample": (7, "output"),
    "sort": (1, "halving"),
    "fft": (5, "halving"),
}


class Opaque(Layer):
    family = "general"
    opaque = True
    input_count = (1, None)

    output: Shape | None = argument("shape", "its output's shape; by default the first input's", default=None)

    @property
    def stated_sizes(self) -> Shape:
        return self.output or ()

    def output_shape(self, inputs: Shapes) -> Shape:
        if self.output is not None and min(self.output, default=0) < 1:
            raise LayerError("invalid-value", "{name} has the output {shape}", "make each size at least 1", self.output)
        return self.output or inputs[0]

    def dependence(self, inputs: Shapes, output: Shape) -> Dependence:
        return (None,) * len(output)


class Operator(Opaque, Unweighted):
    """An operator without weights or MACs that has no layer of its own, such as a gather, a sort or an FFT."""

    type_name = "operator"
    short_form = "op"

    op: str = argument("choice", "the kind of work, which decides its FLOPs", choices=tuple(OPERATORS))
    length: int | None = argument("count", "for `sort` and `fft`: the values in each one", default=None)
    indices: bool = argument("flag", "also give the positions of its values, as `NAME:indices`", default=False)

    @property
    def operation(self) -> str:
        return self.op

    def output_shape(self, inputs: Shapes) -> Shape:
        if OPERATORS[self.op][1] == "halving" and self.length is None:
            raise LayerError("missing-argument", f"{{name}} is not told how long each {self.op} is", "give `length`")
        return super().output_shape(inputs)

    def further_outputs(self, inputs: Shapes, output: Shape) -> dict[str, Shape]:
        return {"indices": output} if self.indices else {}

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        each, basis = OPERATORS[self.op]
        if basis == "halving":
            return each * ((self.length or 1) - 1).bit_length() * max(prod(inputs[0]), prod(output))
        return each * prod(inputs[0] if basis == "input" else output)

    def about_work(self) -> str:
        each, basis = OPERATORS[self.op]
        if basis == "halving":
            return f"By convention, each value takes {each} × log₂ of the length, {self.length:,}, rounded up."
        return f"By convention, each {basis} value takes {each}." if each else "It only moves or sets values."

    def backward(self, inputs: Shapes, output: Shape) -> Backward:
        if self.op == "fill":
            return NO_GRADIENT
        if self.op in ("view", "fold"):
            return LINEAR
        if self.op == "sort":
            indices = Kept("indices", size=prod(output), dtype="int64")
            return Backward("The gradient goes to where each value was.", (indices,), temporaries=1)
        is_function = self.op in ("reduce", "scan", "map")
        keeps = (*map(Kept, range(len(inputs))), *[Kept(OUTPUT)] * is_function)
        why = "That is the most that an operator of its kind keeps."
        return Backward(why, keeps, "inputs" if self.op in ("gather", "unpool") else "full", 1, estimated=True)


class Custom(Opaque):
    """Anything else, with its figures for one sample as you state them."""

    type_name = "custom"
    short_form = "output"

    params: int = argument("amount", "its learned values", default=0)
    buffers: int = argument("amount", "its values that are stored but not learned", default=0)
    macs: int = argument("amount", "its multiply-accumulates", default=0)
    flops: int | None = argument("amount", "all its arithmetic; by default 2 × `macs`", default=None)

    def output_shape(self, inputs: Shapes) -> Shape:
        if self.flops is not None and self.flops < 2 * self.macs:
            message = f"{{name}} has {self.flops:,} FLOPs, but its {self.macs:,} MACs are two each"
            raise LayerError("invalid-value", message, "leave out `flops`; what papers call FLOPs is usually `macs`")
        return super().output_shape(inputs)

    def arrays(self, inputs: Shapes, output: Shape) -> Arrays:
        return {name: (count,) for name, count in (("weight", self.params), ("buffer", self.buffers)) if count}

    def role(self, array: str) -> Role:
        return "buffer" if array == "buffer" else "param"

    def count_macs(self, inputs: Shapes, output: Shape) -> int:
        return self.macs

    def other_flops(self, inputs: Shapes, output: Shape) -> int:
        return 0 if self.flops is None else self.flops - 2 * self.macs

    def about_arrays(self) -> str:
        return "As stated."

    def about_work(self) -> str:
        return "As stated."

    def backward(self, inputs: Shapes, output: Shape) -> None:
        return None
