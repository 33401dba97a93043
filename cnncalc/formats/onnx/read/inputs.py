"""What a file's inputs really are: weights that were left out, a batch, or an image with its channels last."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from cnncalc.core.overrides import DeclaredShape
from cnncalc.formats.importer import Const
from cnncalc.formats.onnx.read.operators.elementwise import JOINING
from cnncalc.formats.onnx.read.program import MEASURING, RECURRENT, REGROUPING, OnnxNode, Program, readers_of
from cnncalc.formats.onnx.read.weights import use_of

_MOVING = (*REGROUPING, *MEASURING, "Transpose", "Einsum", "Expand", "Tile")


def without_weights(program: Program) -> Program:
    """A file exported without its parameters lists them as inputs; they are weights whose values are unknown."""
    fixed = {name: dims for name, (dims, _) in list(program.inputs.items())[1:] if dims is not None and all(dims)}
    in_slots = fixed.keys() & {
        name
        for step in (program.steps if fixed else ())
        for index, name in enumerate(step.inputs)
        if step.op != "MatMul" and use_of(step, index) in ("matrix", "vector")
    }
    if not in_slots:
        return program
    batch = (next(iter(program.inputs.values())).dims or (None,))[0]
    weights = {
        name: Const(tuple(filter(None, dims)), None, program.inputs[name].dtype)
        for name, dims in fixed.items()
        if name in in_slots or "." in name.rstrip(".0123456789") or "::" in name or len(dims) < 2 or dims[0] != batch
    }
    inputs = {name: each for name, each in program.inputs.items() if name not in weights}
    return program._replace(inputs=inputs, constants=program.constants | weights)


def channels_first(program: Program) -> tuple[Program, dict[str, tuple[int, ...]]]:
    """Turn round each input that is transposed from channels last, so that `--input` and receptive fields are right.

    The transpose goes if it is all that reads the input. Otherwise the input is first turned back, in the order given.
    """
    readers, inputs, turned, dropped = readers_of(program.steps), dict(program.inputs), {}, set()
    for name, described in program.inputs.items():
        if (dims := described.dims) and (turn := _turning_step(name, dims, readers, program.constants)):
            inputs[name] = described._replace(dims=(dims[0], dims[-1], *dims[1:-1]))
            if [step for step in program.steps if name in step.reads()] == [turn] and name not in program.outputs:
                dropped.add(turn.outputs)
            else:
                turned[name] = (0, *range(2, len(dims)), 1)
    steps = [step._replace(op="Identity") if step.outputs in dropped else step for step in program.steps]
    return program._replace(steps=steps, inputs=inputs), turned


def _turning_step(
    name: str, dims: DeclaredShape, readers: Mapping[str, Sequence[OnnxNode]], constants: Mapping[str, Const]
) -> OnnxNode | None:
    """The step that puts the channels first, perhaps after some preprocessing."""
    if not 3 <= len(dims) <= 5:
        return None
    rank = len(dims)
    while following := readers.get(name):
        step = following[0]
        name = step.outputs[0]
        if step.op == "Transpose":
            is_turn = step.attributes.get("perm") == (0, rank - 1, *range(1, rank - 1))
            # With one spatial axis, only what follows shows that the last axis held channels.
            is_image = rank > 3 or any(each.op in ("Conv", "Pad", "Unsqueeze") for each in readers.get(name, ()))
            return step if is_turn and is_image else None
        if step.op == "Reshape" and dims[-1] == 1:  # one channel needs no transpose
            target = constants.get(step.inputs[-1], Const(())).values or ()
            return step if target[1:] == (1, *dims[1:-1]) and dims[1] != 1 else None
        if step.op == "Unsqueeze" and rank == 3:  # TensorFlow makes an image of a sequence
            axes = constants.get(step.inputs[-1], Const(())).values or step.attributes.get("axes")
            if axes not in ((1,), (2,), (-3,), (-2,)):
                return None
            rank = 4
        elif step.op not in (*JOINING, "Pad", "Clip", "Cast"):
            return None
    return None


def is_time_first(program: Program) -> bool:
    """Whether an input's first axis reaches a recurrent operator as its steps, as without PyTorch's `batch_first`."""
    unmoved = set(program.inputs)
    for step in program.steps:
        if step.op not in _MOVING and not unmoved.isdisjoint(step.inputs[: 1 + (step.op == "Gather")]):
            if step.op in RECURRENT:
                return not step.attributes.get("layout")
            if step.op != "Gather" or step.inputs[0] in program.constants:  # an embedding
                unmoved.update(step.outputs)
    return False
