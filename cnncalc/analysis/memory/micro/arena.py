"""A program's arena: the planned part, in which tensors take turns, and the part that is kept for good."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from cnncalc.analysis.memory.micro.kernels import KERNELS, kept, scratch
from cnncalc.analysis.memory.micro.planner import Buffer, aligned, plan
from cnncalc.graph.program import ABSENT, Program

# What the runtime keeps for itself, for each tensor, and more for an input or output, and for its quantisation.
_INTERPRETER, _TENSOR, _PUBLIC_TENSOR, _QUANTISATION = 544, 24, 64, 32
FIRST_STEP = 2  # before the operators, one is for tensors that nothing uses, and one for the inputs


class Arena(NamedTuple):
    buffers: Sequence[Buffer]
    offsets: Sequence[int]
    live: Sequence[int]  # the bytes that are in use during each operator
    planned: int  # the runtime's "head"
    state: int  # of recurrent layers and variables
    bookkeeping: int


def arena_of(program: Program) -> Arena:
    buffers = _buffers(program)
    offsets = plan(buffers)
    changes = [0] * (FIRST_STEP + len(program.operators) + 1)
    for buffer in buffers:
        changes[buffer.first] += buffer.room
        changes[buffer.last + 1] -= buffer.room
    planned = max([offset + buffer.room for buffer, offset in zip(buffers, offsets, strict=True)], default=0)
    live = list(accumulate(changes))[FIRST_STEP:-1]
    return Arena(buffers, offsets, live, planned, _state(program), _bookkeeping(program))


def _buffers(program: Program) -> list[Buffer]:
    """Nothing runs in place: a tensor lives from its writer to its last reader, and an output to the end."""
    tensors = program.tensors
    first = dict.fromkeys(program.inputs, FIRST_STEP - 1)
    last, names, working = dict(first), {index: tensors[index].name for index in program.inputs}, []
    for step, operator in enumerate(program.operators, FIRST_STEP):
        for index in operator.inputs:
            last[index] = step
        for position, index in enumerate(operator.outputs):
            first[index] = last[index] = step
            names[index] = f"{operator.layer}:{position}" if position else operator.layer
        working += [Buffer(f"{operator.layer} (scratch)", size, step, step) for size in scratch(operator, tensors)]
    last |= dict.fromkeys(program.outputs, FIRST_STEP - 1 + len(program.operators))
    return [
        Buffer(
            names.get(index, each.name), each.bytes, first.get(index, 0), last.get(index, 0), program.offsets.get(index)
        )
        for index, each in enumerate(tensors)
        if not (each.buffer or each.is_state) and each.size
    ] + working


def _state(program: Program) -> int:
    tensors, variables = program.tensors, {}
    handles = {
        each.outputs[0]: tuple(each.options.values())
        for each in program.operators
        if each.code == "VAR_HANDLE" and each.outputs
    }
    for each in program.operators:
        if (
            each.code in ("READ_VARIABLE", "ASSIGN_VARIABLE")
            and each.inputs
            and (value := (*each.inputs, *each.outputs)[-1]) != ABSENT
        ):
            variables[handles.get(each.inputs[0])] = tensors[value].bytes
    return sum(map(aligned, [*variables.values(), *(each.bytes for each in tensors if each.is_state)]))


def _bookkeeping(program: Program) -> int:
    tensors = program.tensors
    public = sum(_PUBLIC_TENSOR + _QUANTISATION * bool(tensors[i].scales) for i in (*program.inputs, *program.outputs))
    setup = sum(
        KERNELS[each.code].record + _TENSOR * len(each.inputs) for each in program.setup if each.code in KERNELS
    )
    operators = sum([kept(each, tensors) for each in program.operators])
    return aligned(_INTERPRETER + _TENSOR * len(tensors) + public + operators + setup)
