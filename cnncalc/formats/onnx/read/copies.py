"""Which stored tensors are one array: exporters merge some that are not, and store others several times."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import partial

from cnncalc.core.dtypes import DTYPE_BITS
from cnncalc.formats.importer import Const
from cnncalc.formats.onnx.read.program import OnnxNode, Program, stem_of
from cnncalc.formats.onnx.read.weights import Use, partner_of, use_of

_RETYPING = ("Cast", "DequantizeLinear", "QuantizeLinear")


def _unquantised(makers: Mapping[str, OnnxNode], name: str) -> str:
    for op in _RETYPING:
        name = maker.inputs[0] if (maker := makers.get(name)) and maker.op == op and maker.inputs else name
    return name


def with_copies_as_buffers(program: Program, uses: Mapping[str, set[Use]]) -> Program:
    """A weight that is stored again, transposed or quantised, is still one parameter. The copies only take room."""
    origins, groups = {**program.origins, **_rescaled_biases(program)}, defaultdict(list)
    for name, const in program.constants.items():
        if const.arrays and uses.get(name):
            stem = origins.get(stem_of(name), stem_of(name))
            groups[origins.get(stem, stem), const.size].append(const)
    copies = {}
    for group in groups.values():
        learned = [const.arrays[0] for const in group if const.arrays[0].role == "param"]
        widest = max(learned, key=lambda array: DTYPE_BITS[array.dtype], default=None)
        for const in group:
            if widest and (own := const.arrays[0]) != widest:
                arrays, scales = (widest._replace(shape=own.shape),), (own._replace(role="buffer"),)
                copies[str(own.key)] = const._replace(arrays=arrays, scales=scales)
    return program._replace(constants=program.constants | copies)


def _rescaled_biases(program: Program) -> dict[str, str]:
    """ONNX Runtime quantises the bias of a layer that is called again once more, as `bias0`, `bias1` and so on."""
    makers = {step.outputs[0]: step for step in program.steps}
    layers = [step.inputs[1:3] for step in program.steps if step.inputs[2:] and use_of(step, 2) == "vector"]
    weights = {stem_of(_unquantised(makers, bias)): _unquantised(makers, weight) for weight, bias in layers}
    return {
        bias: first
        for bias, weight in weights.items()
        if stem_of(weight) != weight or bias not in program.constants  # one of them is quantised
        for digits in (1, 2)
        for first in (f"{bias[:-digits]}0", bias[:-digits])  # the quantiser may have dropped the very first
        if bias[-digits:].isdigit() and weights.get(first) == weight
    }


def with_copies_apart(program: Program, uses: Mapping[str, set[Use]]) -> Program:
    """The TorchScript exporter stores equal tensors once, and copies them with `Identity`.

    Equal matrices are one weight that is used twice. Vectors are often equal by chance, as in an untrained model, so a
    copy of one is the same array only where its layer's matrix is the same too, or where a module is called again:
    its steps are then `/norm_1/Mul` for `/norm/Mul`, and its reshaped vectors have names like `onnx::Mul_7`.
    """
    constants, makers = dict(program.constants), {step.outputs[0]: step for step in program.steps}
    unquantised = partial(_unquantised, makers)
    copies = {
        name: unquantised(step.inputs[0]) for name, step in makers.items() if step.op == "Identity" and step.inputs
    }
    originals = {name: source for name, source in copies.items() if constants.get(source, Const(())).arrays}
    names = {step.name for step in program.steps}
    places: dict[str, tuple[str, ...]] = {}  # a stored array or a copy → the array, and the layer that it serves
    for step in program.steps if originals else ():
        first_call = re.sub(r"_\d+/", "/", step.name)
        for index, name in enumerate(map(unquantised, step.inputs) if step.op not in ("Identity", *_RETYPING) else ()):
            layer = partner_of(step, index, makers) or step
            matrices = [
                unquantised(each) for at, each in enumerate(layer.inputs) if at and use_of(layer, at) == "matrix"
            ]
            module = [first_call] if step.scope and first_call in names and "::" in name else []
            if (matrices or module) and (name in originals or name in constants):
                places.setdefault(
                    name, tuple(stem_of(originals.get(each, each)) for each in (name, *(matrices or module)))
                )
    keys: dict[tuple[str, ...], Hashable] = {place: name for name, place in places.items() if name in originals}
    keys |= {
        place: array.key for name, place in places.items() if name in constants for array in constants[name].arrays
    }
    apart = {}
    for name, original in originals.items():
        const = constants[original]
        is_vector = const.size == max(const.dims, default=1) or const.uniform is not None or name in places
        if is_vector and "matrix" not in uses[name]:
            apart[name] = const._replace(arrays=(const.arrays[0]._replace(key=keys.get(places.get(name, ()), name)),))
    steps = [step for step in program.steps if step.outputs[0] not in apart]
    return program._replace(steps=steps, constants=constants | apart)
