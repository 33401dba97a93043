"""What is done to a program once, before any build: everything that does not depend on the input's size."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.formats.onnx.read.call import Call, Setting
from cnncalc.formats.onnx.read.fusion import fused
from cnncalc.formats.onnx.read.inputs import Input, channels_first, without_weights
from cnncalc.formats.onnx.read.naming import Names, named
from cnncalc.formats.onnx.read.running import CONVOLUTIONS, COSTLY, MEASURING, PASSING, run
from cnncalc.formats.onnx.read.values import Branch, Const, Program, Step, invalid
from cnncalc.graph import Builder

# Quantised and vendor operators → the plain one, and which of their inputs it takes.
EQUIVALENTS: dict[str, tuple[str, slice | tuple[int, ...]]] = {
    "QLinearConv": ("Conv", (0, 3, 8)),
    "QLinearMatMul": ("MatMul", (0, 3)),
    "ConvInteger": ("Conv", (0, 1)),
    "MatMulInteger": ("MatMul", (0, 1)),
    "com.microsoft.QGemm": ("Gemm", (0, 3, 6)),
    "com.microsoft.QLinearAdd": ("Add", (0, 3)),
    "com.microsoft.QLinearMul": ("Mul", (0, 3)),
    "com.microsoft.QLinearConcat": ("Concat", slice(2, None, 3)),
    **{
        f"com.microsoft.QLinear{op}": (op, (0,))
        for op in ("GlobalAveragePool", "AveragePool", "Sigmoid", "LeakyRelu", "Softmax")
    },
    **{f"com.microsoft.{op}": (op, (0,)) for op in ("QuantizeLinear", "DequantizeLinear", "Gelu")},
}


class Plan(NamedTuple):
    program: Program
    inputs: dict[str, Input]
    names: Names
    data: frozenset[str]  # the values that depend on the inputs' values
    is_quantised: bool


def prepared(program: Program) -> Plan:
    is_quantised = any("QuantizeLinear" in step.op for step in program.steps)
    program = without_weights(program._replace(steps=[_plain(step) for step in program.steps if any(step.outputs)]))
    if not program.inputs:
        raise invalid("has no input")
    program = _simplified(program._replace(steps=_in_order(program)))
    steps, inputs = channels_first(program)
    program = _simplified(program._replace(steps=steps))
    needed = Counter([*program.outputs, *(name for step in program.steps for name in reads(step))])
    inputs = {name: each for name, each in inputs.items() if needed[name]} or inputs  # converters leave stray ones
    steps = fused(program.steps, program.constants, needed)
    data = set(inputs)
    for step in steps:
        if step.op in COSTLY or _carries_data(step, data):
            data.update(step.outputs)
    names = Names(inputs)
    steps = named(steps, program.constants, [step.outputs[0] in data for step in steps], names)
    return Plan(program._replace(steps=steps), inputs, names, frozenset(data), is_quantised)


def reads(step: Step) -> Iterator[str]:
    """The values that a step needs; a branch may use any from outside it."""
    yield from filter(None, step.inputs)
    for branch in step.attributes.values():
        if isinstance(branch, Branch):
            own = {*branch.constants, *(name for inner in branch.steps for name in inner.outputs)}
            wanted = (*branch.outputs, *(name for inner in branch.steps for name in reads(inner)))
            yield from (name for name in wanted if name not in own)


def _carries_data(step: Step, data: set[str]) -> bool:
    return step.op not in MEASURING and not data.isdisjoint(step.inputs[:1] if step.op in PASSING else reads(step))


def _plain(step: Step) -> Step:
    if not step.outputs[0]:  # as an RNN may have
        step = step._replace(outputs=(f"{step.outputs}", *step.outputs[1:]))
    if step.op not in EQUIVALENTS or step.attributes.get("channels_last"):
        return step
    op, taken = EQUIVALENTS[step.op]
    inputs = step.inputs[taken] if isinstance(taken, slice) else [step.inputs[i] for i in taken if i < len(step.inputs)]
    return step._replace(op=op, inputs=tuple(inputs))


def _in_order(program: Program) -> list[Step]:
    """The file's order, unless a step comes before one that it reads, as in files that were edited."""
    made = Counter([*program.inputs, *program.constants, *(name for step in program.steps for name in step.outputs)])
    if twice := [name for name, count in made.items() if name and count > 1]:
        raise invalid(f"gives the value `{twice[0]}` twice")
    _check_made([*program.outputs, *(name for step in program.steps for name in filter(None, step.inputs))], made)
    ready = {*program.inputs, *program.constants}
    ordered: list[Step] = []
    blocked: dict[str, list[tuple[Step, Iterator[str]]]] = {}
    waiting = [(step, reads(step)) for step in reversed(program.steps)]
    while waiting:
        step, needs = waiting.pop()
        if missing := next((name for name in needs if name not in ready and name in made), None):
            blocked.setdefault(missing, []).append((step, needs))
            continue
        ordered.append(step)
        ready.update(step.outputs)
        waiting += [entry for name in step.outputs for entry in reversed(blocked.pop(name, ()))]
    if blocked:
        raise invalid(f"has a cycle through `{next(iter(blocked))}`")
    return ordered


def _check_made(wanted: Iterable[str], made: Counter[str]) -> None:
    if missing := [name for name in wanted if name not in made]:
        raise invalid(f"uses the value `{missing[0]}`, which nothing gives")


def _simplified(program: Program) -> Program:
    """With constants folded, and without the steps that only pass data on."""
    constants, data, steps = dict(program.constants), set(program.inputs), []
    aliases: dict[str, str] = {}
    setting = Setting(program.opset, 1, False, Names(()), program.producer)
    builder = Builder("", "")
    in_branches = {name for step in program.steps if step.op == "If" for name in reads(step)}
    for step in program.steps:
        step = step._replace(inputs=tuple([aliases.get(name, name) for name in step.inputs]))
        is_static = all(name in constants for name in filter(None, step.inputs))
        if step.op in (CONVOLUTIONS if is_static else COSTLY) or _carries_data(step, data):
            data.update(step.outputs)
            if step.op in PASSING and step.outputs[0] not in in_branches:
                aliases[step.outputs[0]] = step.inputs[0]
                constants.update({name: Const((), name=name) for name in step.outputs[1:]})  # a dynamic scale
                continue
        elif is_static and step.op != "If":
            try:
                results = run(Call(step, [constants.get(name) for name in step.inputs], setting, builder), costly=())
            except Fault:
                pass  # each build reports it, unless `--until` stops before it
            else:
                if not any(step.outputs[len(results) :]):
                    constants.update(zip(step.outputs, results, strict=False))  # type: ignore[arg-type]
                    continue
        steps.append(step)
    outputs = tuple(aliases.get(name, name) for name in program.outputs)
    stored_dims = {name: dims for name, dims in program.stored_dims.items() if name not in program.inputs}
    return program._replace(steps=steps, constants=constants, outputs=outputs, stored_dims=stored_dims)
