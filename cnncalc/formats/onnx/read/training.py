"""The batch norms that PyTorch's exporters folded into the layers before them, put back for a training step."""

from __future__ import annotations

import re

from cnncalc.formats.importer import Const
from cnncalc.formats.importer.tensors import stored
from cnncalc.formats.onnx.read.program import OnnxNode, Program
from cnncalc.graph import Array

_NUMBERED = re.compile(r"(?:onnx::\w+_)?(\d{1,9})(?:_quantized)?")


def with_batch_norms(program: Program) -> Program:
    """It is the same program if the file shows none."""
    constants, steps, data = dict(program.constants), [], set(program.data)
    numbers = {name: int(match[1]) for name in constants if (match := _NUMBERED.fullmatch(name))}
    taken = set(numbers.values())

    def has_new_bias(weight: str, bias: str = "", *_: str) -> bool:
        """Dynamo names it after the weight. The TorchScript exporter skips a number, and gives the two the next."""
        first = numbers.get(weight, -2)
        is_numbered = numbers.get(bias) == first + 1 and first - 1 not in taken
        return is_numbered or bias.removesuffix("_quantized") == weight.removesuffix("_quantized") + "_bias"

    for step in program.steps if program.producer == "pytorch" else ():
        keys = [str(array.key) for name in step.inputs[1:3] if name in constants for array in constants[name].arrays]
        filters = _filters(step, constants) if keys and step.outputs[0] in data else 0
        is_new = bool(filters) and step.op != "Gemm" and len(step.inputs) == 3 and has_new_bias(*keys)
        if is_new or (filters and step.attributes.get("folded_norm")):
            steps += _unfolded(step, Array(keys[0], (filters,), "float32"), is_new, constants)
            data.add(steps[-1].inputs[0])
        else:
            steps.append(step)
    return program._replace(steps=steps, constants=constants, data=data) if data != program.data else program


def _filters(step: OnnxNode, constants: dict[str, Const]) -> int:
    dims, groups = constants.get(step.inputs[1], Const(())).dims, step.attributes.get("group", 1)
    if step.op not in ("Conv", "ConvTranspose", "Gemm") or len(dims) < 2 or not isinstance(groups, int):
        return 0
    return dims[0] if step.op == "Conv" or step.attributes.get("transB") else dims[1] * groups


def _unfolded(step: OnnxNode, vector: Array, is_new: bool, constants: dict[str, Const]) -> list[OnnxNode]:
    """A bias that the exporter made stands for the norm's own. Its other arrays go into `constants`."""
    names = [f"{vector.key}/{part}" for part in ("weight", "bias", "mean", "var")]
    if is_new:
        names[1] = step.inputs[2]
    if "float" in (dtype := constants[step.inputs[1]].dtype):
        vector = vector._replace(dtype=dtype)
    for index, name in enumerate(names):
        constants.setdefault(name, stored(vector._replace(key=name, role="param" if index < 2 else "buffer")))
    before, attributes = f"{step.outputs[0]}/unnormalised", {**step.attributes, "folded_norm": 0}
    layer = step._replace(inputs=step.inputs[: 3 - is_new], outputs=(before,), attributes=attributes, tail=())
    norm = step._replace(op="BatchNormalization", name=f"{step.name}.batchnorm", inputs=(before, *names), scales=())
    return [layer, norm]
