"""What a file's inputs really are: weights that were left out, a batch, or an image with its channels last."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cnncalc.core.overrides import DeclaredShape
from cnncalc.formats.onnx.read.operators.elementwise import JOINING
from cnncalc.formats.onnx.read.values import Const, Program, Step

_WEIGHTED = {"Conv", "ConvTranspose", "Gemm", "PRelu"} | {
    f"{kind}Normalization" for kind in ("Batch", "Instance", "Group", "Layer", "RMS")
}


class Input(NamedTuple):
    dims: DeclaredShape | None  # with the batch, and the channels first
    order: tuple[int, ...] = ()  # the transpose that gives the file's order, if its first layer needs that


def without_weights(program: Program) -> Program:
    """A file exported without its parameters lists them as inputs; they are weights whose values are unknown."""
    fixed = {name: dims for name, dims in list(program.inputs.items())[1:] if dims is not None and all(dims)}
    in_slots = {name for step in program.steps if step.op in _WEIGHTED for name in step.inputs[1:]} & fixed.keys()
    if not in_slots:
        return program
    batch = (next(iter(program.inputs.values())) or (None,))[0]
    weights = {}
    for name, dims in fixed.items():
        if name in in_slots or "." in name.rstrip(".0123456789") or "::" in name or len(dims) < 2 or dims[0] != batch:
            sizes = tuple(size or 0 for size in dims)
            weights[name] = Const(sizes, name=name, weights=((name, sizes),))
    inputs = {name: dims for name, dims in program.inputs.items() if name not in weights}
    return program._replace(inputs=inputs, constants=program.constants | weights)


def channels_first(program: Program) -> tuple[list[Step], dict[str, Input]]:
    """Turn round each input that is transposed from channels last, so that `--input` and receptive fields are right.

    The transpose goes if it is all that reads the input. Otherwise the input is first turned back.
    """
    readers = defaultdict(list)
    for step in program.steps:
        for name in step.inputs:
            readers[name].append(step)
    inputs, dropped = {}, set()
    for name, dims in program.inputs.items():
        inputs[name] = Input(dims)
        if dims and (turn := _turning_step(name, dims, readers, program.constants)):
            is_direct = readers[name] == [turn] and name not in program.outputs
            dropped |= {turn.outputs} if is_direct else set()
            order = () if is_direct else (0, *range(2, len(dims)), 1)
            inputs[name] = Input((dims[0], dims[-1], *dims[1:-1]), order)
    steps = [step._replace(op="Identity") if step.outputs in dropped else step for step in program.steps]
    return steps, inputs


def _turning_step(
    name: str, dims: DeclaredShape, readers: Mapping[str, Sequence[Step]], constants: Mapping[str, Const]
) -> Step | None:
    """The step that puts the channels first, perhaps after some preprocessing."""
    if not 3 <= len(dims) <= 5:
        return None
    rank = len(dims)
    while following := [step for step in readers[name] if step.op != "Shape"]:
        step = following[0]
        name = step.outputs[0]
        if step.op == "Transpose":
            is_turn = step.attributes.get("perm") == (0, rank - 1, *range(1, rank - 1))
            # With one spatial axis, only what follows shows that the last axis held channels.
            is_image = rank > 3 or any(each.op in ("Conv", "Pad", "Unsqueeze") for each in readers[name])
            return step if is_turn and is_image else None
        if step.op == "Reshape" and dims[-1] == 1:  # one channel needs no transpose
            target = constants.get(step.inputs[-1], Const(())).values or ()
            return step if target[1:] == (1, *dims[1:-1]) and dims[1] != 1 else None
        if step.op == "Unsqueeze" and rank == 3:  # TensorFlow makes an image of a sequence
            axes = constants.get(step.inputs[-1], Const(())).values or step.attributes.get("axes")
            if axes not in ((1,), (2,), (-3,), (-2,)):
                return None
            rank = 4
        elif step.op not in (*JOINING, "Pad", "Clip"):
            return None
    return None
