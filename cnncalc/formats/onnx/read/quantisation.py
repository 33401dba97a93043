"""A quantised file as its layers, with each activation as wide as a runtime computes it.

A runtime runs an operator between `DequantizeLinear` and `QuantizeLinear` on the integers, so those two make no layer
there. Beside an operator that was left in floating point they are casts: one with unquantised weights, or any that
computes in a file of `QLinear` operators. Dynamic quantisation happens inside each product, which gives floats again.
"""

from __future__ import annotations

from collections.abc import Mapping

from cnncalc.formats.importer import Const
from cnncalc.formats.onnx.read.program import MEASURING, REGROUPING, OnnxNode, Program, aliased, made_from, readers_of
from cnncalc.formats.onnx.read.tensors import dtype_of
from cnncalc.formats.onnx.read.weights import Use, use_of

QUANTISING = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
# What a runtime merges with the operator before, or does to integers just as well; `Add` and `Mul` by a constant.
_MERGED = (*REGROUPING, "Transpose", "Relu", "Clip", "BatchNormalization", "MaxPool", "Dropout", "Add", "Mul")


def _target(step: OnnxNode, constants: Mapping[str, Const]) -> str:
    """The type of what a `QuantizeLinear` or a `DequantizeLinear` gives."""
    if isinstance(number := step.attributes.get("output_dtype"), int) and number:
        return dtype_of(number)
    index, default = (2, "uint8") if step.op == "QuantizeLinear" else (1, "float32")
    return next((constants[name].dtype for name in step.inputs[index:][:1] if name in constants), "") or default


def _narrow_values(program: Program) -> dict[str, str]:
    """Those that are only ever quantised, and their types then."""
    readers = readers_of(program.steps)
    narrow: dict[str, str] = {}

    def type_read_by(step: OnnxNode) -> str | None:
        if step.op == "QuantizeLinear":
            return _target(step, program.constants)
        is_alone = sum(name not in program.constants for name in step.inputs) == 1 or step.op in REGROUPING
        return narrow.get(step.outputs[0]) if step.op in _MERGED and is_alone else None

    for name in (*(step.outputs[0] for step in reversed(program.steps)), *program.inputs):
        types = {type_read_by(step) for step in readers.get(name, ())}
        if len(types) == 1 and name not in program.outputs and (dtype := types.pop()):
            narrow[name] = dtype
    return narrow


class Dequantisation:
    def __init__(self, program: Program, is_explicit: bool) -> None:
        """`is_explicit` tells that the file has operators of their own for what runs on integers."""
        self.is_explicit = is_explicit
        self.program, self.constants, self.narrow = program, dict(program.constants), _narrow_values(program)
        self.steps: dict[str, OnnxNode] = {}  # by first output
        self.aliases: dict[str, str] = {}
        self.data = made_from(program.inputs, program.steps)
        # Each value that the file has in floating point → the integers that stand for it.
        self.integers = {name: name for name in program.inputs if name in self.narrow}
        self.dynamic: set[str] = set()  # what `DynamicQuantizeLinear` gives, and products of that until they are scaled
        self.waiting: list[str] = []  # scales of an input, for the first step

    def run(self) -> Program:
        for original in self.program.steps:
            step = original.renamed(self.aliases)
            if not step.inputs:
                self._keep(step)
            elif (
                step.op == "DynamicQuantizeLinear"
                or step.dtype == "int32"
                or self.dynamic.intersection(original.inputs)
            ):
                self._dynamic(step, [name for name in original.inputs if name not in self.dynamic])
            else:
                self._static(step)
        outputs = aliased(aliased(self.program.outputs, self.aliases), self.integers)
        needed = {*outputs, *(name for step in self.steps.values() for name in step.reads())}
        steps = [step for name, step in self.steps.items() if name in needed or self.integers.get(name, name) == name]
        inputs = {
            name: each._replace(dtype=self.narrow.get(name, each.dtype)) for name, each in self.program.inputs.items()
        }
        return self.program._replace(steps=steps, constants=self.constants, inputs=inputs, outputs=outputs)

    def _keep(self, step: OnnxNode) -> None:
        self.steps[step.outputs[0]] = step._replace(scales=(*step.scales, *self.waiting))
        self.waiting = []

    def _give_scales(self, value: str, scales: tuple[str, ...]) -> None:
        if maker := self.steps.get(value):
            self.steps[value] = maker._replace(scales=maker.scales + scales)
        else:
            self.waiting += scales

    def _static(self, step: OnnxNode) -> None:
        source, output = self.integers.get(step.inputs[0], step.inputs[0]), step.outputs[0]
        if step.op in QUANTISING:
            dtype = _target(step, self.constants)
            cast = step._replace(op="Cast", inputs=(source,), attributes={}, dtype=dtype)
            if step.op == "DequantizeLinear":
                self.integers[output], self.steps[output] = source, cast
            elif self.integers.get(step.inputs[0]) == step.inputs[0]:
                self.aliases[output] = source
            else:
                self._keep(cast)
                source = output
            self._give_scales(source, step.inputs[1:])
            return
        if step.op in MEASURING or (output in self.narrow and output in self.data and self._takes_integers(step)):
            step = step.renamed(self.integers)
            if step.op not in MEASURING:
                step, self.integers[output] = step._replace(dtype=self.narrow[output]), output
                for name in step.inputs:  # its constants are not made floats either
                    if (const := self.constants.get(name)) and const.scales and const.arrays:
                        self.constants[name] = const._replace(dtype=const.arrays[0].dtype)
        self._keep(step)

    def _takes_integers(self, step: OnnxNode) -> bool:
        def is_narrow(name: str, use: Use) -> bool:
            if (const := self.constants.get(name)) and const.arrays and (use == "matrix" or step.op == "Gather"):
                return any(scale.size < const.size for scale in const.scales) or const.size == 1
            return use == "setting" or name in self.integers or name not in self.data

        has_kernel = step.op in _MERGED or not self.is_explicit
        return has_kernel and all(is_narrow(name, use_of(step, index)) for index, name in enumerate(step.inputs))

    def _dynamic(self, step: OnnxNode, others: list[str]) -> None:
        output, data = step.outputs[0], [name for name in step.inputs if name not in self.constants]
        if step.op == "DynamicQuantizeLinear":
            self.aliases[output] = step.inputs[0]
            self.constants.update(dict.fromkeys(step.outputs[1:], Const(())))
            self.dynamic.update(step.outputs)
        elif step.op == "Mul" and not data:  # the input's scale times the weight's
            self.constants[output] = Const((), scales=sum((self.constants[name].scales for name in others), ()))
            self.dynamic.add(output)
        elif step.op in ("Cast", "Mul", "DequantizeLinear") and len(data) == 1:
            self.aliases[output] = data[0]
            self._give_scales(data[0], tuple(name for name in step.inputs if name in self.constants))
            self.dynamic.update([output] * (step.op == "Cast"))
        else:
            self.dynamic.update([output] * (step.dtype == "int32"))
            is_stored = step.dtype == "int32" and step.inputs[0] in others  # it reads rows of a quantised table
            self._keep(step._replace(dtype="float32" * is_stored))
