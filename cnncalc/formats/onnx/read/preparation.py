"""What is done to a program once, before any build: everything that does not depend on the input's size."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import checked_dtype
from cnncalc.formats.importer import Importer
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.copies import with_copies_apart, with_copies_as_buffers
from cnncalc.formats.onnx.read.equivalents import plain, without_sequences
from cnncalc.formats.onnx.read.folding import ALWAYS_LAYERS, COSTLY, FOLDED, fold
from cnncalc.formats.onnx.read.fusion import Fusion
from cnncalc.formats.onnx.read.inputs import channels_first, without_weights
from cnncalc.formats.onnx.read.naming import named
from cnncalc.formats.onnx.read.operators.elementwise import JOINING
from cnncalc.formats.onnx.read.program import MEASURING, FoldedProduct, OnnxNode, Program, aliased, invalid, made_from
from cnncalc.formats.onnx.read.quantisation import QUANTISING, Dequantisation
from cnncalc.formats.onnx.read.weights import uses_in, with_arrays, with_parts_as_arrays


def prepared(program: Program) -> Program:
    is_explicit = any(step.op.rpartition(".")[2].startswith(("QLinear", "QGemm")) for step in program.steps)
    steps = [each for step in program.steps if any(step.outputs) for each in plain(step, program.constants)]
    program = without_weights(program._replace(steps=without_sequences(steps, program.outputs)))
    if not program.inputs:
        raise invalid("has no input")
    uses = uses_in(program := program._replace(steps=_in_order(program)))
    program = with_copies_as_buffers(with_arrays(program, uses), uses)
    program = _simplified(with_copies_apart(program, uses) if program.producer == "pytorch" else program)
    if is_quantised := any(step.op in QUANTISING for step in program.steps):
        program = Dequantisation(program, is_explicit).run()
    program, turned = channels_first(program)
    program = with_parts_as_arrays(_simplified(program))
    needed = Counter([*program.outputs, *(name for step in program.steps for name in step.reads())])
    inputs = {name: each for name, each in program.inputs.items() if needed[name]}  # converters leave stray ones
    inputs = inputs or program.inputs
    for each in inputs.values():
        checked_dtype(each.dtype)
    steps = Fusion(program.constants, needed).fused([_with_needed_outputs(step, needed) for step in program.steps])
    tensors = made_from([*inputs, *(step.outputs[0] for step in steps if step.op in COSTLY)], steps)
    program = program._replace(
        steps=named(steps, program.constants, inputs, tensors),
        inputs=inputs,
        data=made_from(inputs, steps),
        only_measured=_needed(steps, program.outputs, ()) - _needed(steps, program.outputs, MEASURING),
        fixed_ends=_fixed_ends(steps, program.constants),
        turned=turned,
        is_quantised=is_quantised,
    )
    _made(program)  # a step that was left out may have had more outputs than its operator gives
    return program


def _fixed_ends(steps: Iterable[OnnxNode], constants: Iterable[str]) -> set[str]:
    fixed = set(constants)
    for step in steps:
        if step.op in ("Concat", "Cast") and fixed.intersection(step.inputs[-1:]):
            fixed.add(step.outputs[0])
    return fixed


def _needed(steps: Sequence[OnnxNode], outputs: Iterable[str], but_by: Container[str]) -> set[str]:
    needed = set(outputs)
    for step in reversed(steps):
        if step.op not in but_by and not needed.isdisjoint(step.outputs):
            needed.update(step.outputs, step.reads())
    return needed


def _with_needed_outputs(step: OnnxNode, needed: Counter[str]) -> OnnxNode:
    """Exporters name a pool's indices and a layer's last state whether or not they are read."""
    if len(step.outputs) == 1:
        return step
    further = [name if needed[name] or step.op == "Split" else "" for name in step.outputs[1:]]
    unread = {"unread": 1} if not needed[step.outputs[0]] and any(further) else {}
    return step._replace(outputs=(step.outputs[0], *further), attributes={**step.attributes, **unread})


def _made(program: Program) -> Counter[str]:
    """The values, each of which must be given just once."""
    made = Counter([*program.inputs, *program.constants, *(name for step in program.steps for name in step.outputs)])
    if twice := [name for name, count in made.items() if name and count > 1]:
        raise invalid(f"gives the value `{twice[0]}` twice")
    wanted = (*program.outputs, *(name for step in program.steps for name in filter(None, step.inputs)))
    if lost := [name for name in wanted if not name or name not in made]:
        raise invalid(f"uses the value `{lost[0]}`, which nothing gives")
    return made


def _in_order(program: Program) -> list[OnnxNode]:
    """The file's order, unless a step comes before one that it reads, as in files that were edited."""
    made = _made(program)
    ready = {*program.inputs, *program.constants}
    ordered: list[OnnxNode] = []
    blocked: dict[str, list[tuple[OnnxNode, Iterator[str]]]] = {}
    waiting = [(step, iter(step.reads())) for step in reversed(program.steps)]
    while waiting:
        step, needs = waiting.pop()
        if missing := next((name for name in needs if name not in ready and name in made), None):
            blocked.setdefault(missing, []).append((step, needs))
            continue
        ordered.append(step if step.outputs[0] else step._replace(outputs=(f"{step.outputs}", *step.outputs[1:])))
        ready.update(step.outputs)
        waiting += [entry for name in step.outputs for entry in reversed(blocked.pop(name, ()))]
    if blocked:
        raise invalid(f"has a cycle through `{next(iter(blocked))}`")
    return ordered


def _simplified(program: Program) -> Program:
    """With constants folded, and without the steps that only pass data on."""
    constants, steps, importer = dict(program.constants), [], Importer("", "")
    aliases: dict[str, str] = {}
    products, computed = list(program.products), list(program.computed)
    for step in program.steps:
        step = step.renamed(aliases)
        if step.op in FOLDED and step.op not in ALWAYS_LAYERS and all(name in constants for name in step.reads()):
            with suppress(Fault):  # each build reports it, unless `--until` stops before it
                call = Call(importer, program, step, [constants.get(name) for name in step.inputs])
                results = fold(call)
                if not any(step.outputs[len(results) :]):
                    constants.update(zip(step.outputs, results, strict=False))
                    if results[0].arrays and step.op in (*JOINING, *COSTLY):
                        computed.append((step.op.lower(), results[0]))
                    if step.op in COSTLY:
                        macs = results[0].size * call.dims()[0 if call.flag("transA") else -1]
                        products.append(FoldedProduct(step.scope or step.outputs[0], macs, results[0].arrays))
                    continue
        if step.op == "Identity" and any(step.inputs[:1]) and not step.scales:
            aliases[step.outputs[0]] = step.inputs[0]
        else:
            steps.append(step)
    program = program._replace(steps=steps, constants=constants, outputs=aliased(program.outputs, aliases))
    return program._replace(products=tuple(products), computed=tuple(computed))
