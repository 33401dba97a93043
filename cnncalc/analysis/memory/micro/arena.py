"""A program's arena: the planned part, in which tensors take turns, and the part that is kept for good."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from cnncalc.analysis.memory.micro.kernels import CONVOLUTIONS, kept, scratch
from cnncalc.analysis.memory.micro.planner import Buffer, aligned, bytes_in_use, plan
from cnncalc.graph.program import ABSENT, Program

# What the runtime keeps for itself, for each tensor, and more for an input or output, and for its quantisation.
_INTERPRETER, _TENSOR, _PUBLIC_TENSOR, _QUANTISATION = 576, 24, 64, 32
# What it needs while it starts: for each tensor, scratch buffer and buffer of either kind, and once.
_START_TENSOR, _START_SCRATCH, _START_BUFFER, _START = 32, 48, 40, 112
_NEVER = 0  # the step at which tensors that nothing uses are alive


class Arena(NamedTuple):
    buffers: Sequence[Buffer]
    offsets: Sequence[int]
    live: Sequence[int]  # the most bytes that are in use during each operator
    peak_step: int
    planned: int  # the runtime's "head"
    state: int  # of recurrent layers and variables
    bookkeeping: int
    start_up: int  # the runtime starts in the planned part, and may need this much more


def arena_of(program: Program) -> Arena:
    lives = _Lives(program)
    buffers = lives.buffers()
    offsets = plan(buffers)
    in_use = bytes_in_use(buffers) + [0] * lives.step
    live = [max(in_use[start:stop]) for start, stop in pairwise([*lives.starts, lives.step + 1])]
    peak_step = max(range(lives.starts[0] if live else 1, lives.step + 1), key=in_use.__getitem__)
    planned = max([offset + buffer.room for buffer, offset in zip(buffers, offsets, strict=True)], default=0)
    start_up = max(_start_up(program, len(buffers), len(lives.scratch)) - planned, 0)
    return Arena(buffers, offsets, live, peak_step, planned, _state(program), _bookkeeping(program), start_up)


class _Lives:
    """Nothing runs in place: a tensor lives from its writer to its last reader, and an output to the end."""

    def __init__(self, program: Program) -> None:
        self.step, self.starts = _NEVER, list[int]()  # the latter of the main program's operators
        self._programs = program.parts
        self._first: list[dict[int, tuple[int, str]]] = [{} for _ in self._programs]  # with the writer's name
        self._last: list[dict[int, int]] = [{} for _ in self._programs]
        self.scratch: list[Buffer] = []
        self._walk(0, "")

    def _walk(self, number: int, caller: str) -> None:
        program, first, last = self._programs[number], self._first[number], self._last[number]
        self.step += 1
        for index in program.inputs:
            first[index], last[index] = (self.step, caller or program.tensors[index].name), self.step
        for operator in program.operators:
            start = self.step = self.step + 1
            name = caller or operator.layer
            if not caller:
                self.starts.append(start)
            for called in operator.calls:
                if not (caller or self._last[called]):
                    self._walk(called, f"{name} (inside)")
            for index in operator.inputs:
                last[index] = self.step
            for position, index in enumerate(operator.outputs):
                first[index], last[index] = (start, f"{name}:{position}" if position else name), self.step
            for size in scratch(operator, program.tensors):
                self.scratch.append(Buffer(f"{name} (scratch)", aligned(size), start, self.step))
        last |= dict.fromkeys(program.outputs, self.step)

    def buffers(self) -> list[Buffer]:
        """In the runtime's order, which settles ties."""
        buffers = []
        for program, first, last in zip(self._programs, self._first, self._last, strict=True):
            for index, each in enumerate(program.tensors):
                if not (each.buffer or each.is_state or each.dtype == "resource") and each.size:
                    step, name = first.get(index, (_NEVER, ""))
                    room, offset = aligned(each.bytes), program.offsets.get(index)
                    buffers.append(Buffer(name, room, step, last.get(index, step), offset))
        return buffers + self.scratch


def _state(program: Program) -> int:
    tensors, names, variables = program.tensors, {}, {}
    for each in program.operators:
        used = each.inputs + each.outputs
        if each.code == "VAR_HANDLE" and used:
            names[used[-1]] = tuple(each.options.values())
        elif each.code in ("READ_VARIABLE", "ASSIGN_VARIABLE") and used:
            variables[names.get(used[0])] = tensors[used[-1]].bytes
    return sum(map(aligned, [*variables.values(), *(each.bytes for each in tensors if each.is_state)]))


def _bookkeeping(program: Program) -> int:
    total = _INTERPRETER
    for each in program.parts:
        total += _TENSOR * len(each.tensors) + sum([kept(operator, each.tensors) for operator in each.operators])
    for index in (*program.inputs, *program.outputs):
        total += _PUBLIC_TENSOR + _QUANTISATION * bool(program.tensors[index].scales)
    return aligned(total)


def _start_up(program: Program, buffers: int, scratches: int) -> int:
    """It unpacks each operator's tensors in turn, with a zero point for each scale, and then works out the plan."""
    tensors = sum([len(each.tensors) for each in program.parts])
    most = _START_TENSOR * tensors + _START_SCRATCH * scratches + _START_BUFFER * buffers
    for each in program.parts:
        unpacked = [_PUBLIC_TENSOR + (_QUANTISATION + 4 * x.scales if x.scales else 0) for x in each.tensors]
        for operator in each.operators:
            once = sum([unpacked[index] for index in operator.inputs + operator.outputs if index != ABSENT])
            most = max(most, 2 * once if operator.code in CONVOLUTIONS else once)
    return aligned(most + _START)
