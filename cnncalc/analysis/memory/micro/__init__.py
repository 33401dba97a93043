"""The RAM and flash that a model needs under TensorFlow Lite Micro."""

from collections.abc import Iterator, Sequence
from typing import Any

from cnncalc.analysis.memory.micro.arena import Arena, arena_of
from cnncalc.analysis.memory.micro.findings import float_ends, refusals, stale_shapes, with_int8_ends
from cnncalc.analysis.memory.micro.kernels import resolver_method, scratch
from cnncalc.analysis.memory.micro.planner import aligned
from cnncalc.analysis.memory.use import MemoryUse, Moment, Part
from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.core.memory_settings import MemorySettings
from cnncalc.core.quantities import format_bytes
from cnncalc.core.wording import abridged, listed
from cnncalc.graph import Graph
from cnncalc.graph.program import ABSENT, Program

_LISTED_TENSORS = 12


def measure(graph: Graph, settings: MemorySettings) -> MemoryUse:
    """Raises `ModelError` for what the runtime can't run."""
    if isinstance(graph.native, Program):
        result = graph._replace(batch=graph.native.batch)
    else:
        from cnncalc.analysis.memory.micro.conversion import converted

        result = converted(graph)
    program = result.native
    assert isinstance(program, Program)
    found = [*result.diagnostics[len(graph.diagnostics) :], *refusals(graph, program), *stale_shapes(graph, program)]
    if errors := [each for each in found if each.severity == "error"]:
        raise ModelError(_grouped(errors))
    arena = arena_of(program)
    if (narrow := with_int8_ends(program)) and (with_int8 := arena_of(narrow).planned) < arena.planned:
        found.append(float_ends(graph, arena.planned, with_int8))
    ram = arena.planned + arena.state + arena.bookkeeping
    totals = {
        "activation_bytes": arena.planned,
        "ram_bytes": ram,
        "start_ram_bytes": ram + arena.start_up,
        "flash_bytes": program.file_bytes,
    }
    # Converters differ in the small operators that they add, and in the names that they store.
    margins = {} if program.is_stored else {"start_ram_bytes": 2048, "flash_bytes": 1024 + program.file_bytes // 8}
    steps = [Moment(each.layer, live) for each, live in zip(program.operators, arena.live, strict=True)]
    at_peak = [
        {"name": buffer.name, "bytes": buffer.room, "offset": offset}
        for buffer, offset in zip(arena.buffers, arena.offsets, strict=True)
        if buffer.first <= arena.peak_step <= buffer.last
    ]
    at_peak.sort(key=lambda each: -each["bytes"])  # type: ignore[operator]
    codes = sorted({each.code for part in program.parts for each in part.operators})
    rows = list(_rows(program, arena))
    exact = ["activation_bytes", "flash_bytes"] if program.is_stored else []
    return MemoryUse(
        result,
        totals,
        _parts(program, arena),
        steps,
        rows,
        list(_notes(graph, program, arena, codes)),
        _grouped(found),
        {"exact": exact, "operators": codes, "at_peak": at_peak},
        {"alive at the peak": _largest(at_peak), "flash": _flash(program, sum([row["weight_bytes"] for row in rows]))},
        margins,
    )


def _parts(program: Program, arena: Arena) -> list[Part]:
    kind = "exact" if program.is_stored else "predicted"
    parts = [
        Part("activations", arena.planned, f"{kind}; the arena's head"),
        Part("state", arena.state, kind),
        Part("bookkeeping", arena.bookkeeping, "an estimate"),
        Part("start-up", arena.start_up, "an estimate; only while the runtime starts"),
    ]
    return [each for each in parts if each.bytes]


def _flash(program: Program, weights: int) -> list[Part]:
    size, weights = program.file_bytes, min(weights, program.file_bytes)  # a file may have them compressed
    whole = Part("the file", size, "exact" if program.is_stored else "an estimate")
    return [Part("weights", weights), Part("scales, names and structure", size - weights), whole]


def _rows(program: Program, arena: Arena) -> Iterator[dict[str, Any]]:
    tensors, counted = program.tensors, {None}
    for operator, live in zip(program.operators, arena.live, strict=True):
        read = [tensors[index] for index in operator.inputs if index != ABSENT]
        read += [each for called in program.called_by(operator) for each in called.tensors]
        stored = {each.buffer: each.bytes for each in read}
        yield {
            "name": operator.layer,
            "type": operator.code,
            "weight_bytes": sum([size for buffer, size in stored.items() if buffer not in counted]),
            "output_bytes": sum([aligned(tensors[index].bytes) for index in operator.outputs]),
            "scratch_bytes": sum(map(aligned, scratch(operator, tensors))),
            "live_bytes": live,
        }
        counted.update(stored)  # type: ignore[arg-type]


def _largest(at_peak: Sequence[dict[str, Any]]) -> list[Part]:
    parts = [Part(each["name"], each["bytes"], f"at {each['offset']:,}") for each in at_peak[:_LISTED_TENSORS]]
    rest = at_peak[_LISTED_TENSORS:]
    return parts + [Part(f"{len(rest):,} more", sum(each["bytes"] for each in rest))] * bool(rest)


def _notes(graph: Graph, program: Program, arena: Arena, codes: Sequence[str]) -> Iterator[str]:
    if graph.native is not program:
        yield "Taken as converted to int8 at batch 1, input and output included."
        if "EXPAND_DIMS" in codes:
            yield "Its 1-D layers have a reshape on each side; `keras.Input(shape, batch_size=1)` saves most."
        if graph.native is None and graph.layout == "channels_first":
            yield "Its input is taken to have its channels last; a converter that keeps them first adds transposes."
    if (gaps := arena.planned - max(arena.live, default=arena.planned)) > arena.planned // 100:
        yield f"The activations include {format_bytes(gaps)} of gaps that the runtime's planner leaves."
    yield (
        "For TensorFlow Lite Micro's reference kernels: optimised ones add scratch, and a 32-bit chip has less "
        "bookkeeping. It leaves out the runtime's code, the stack and your program."
    )
    if codes:
        methods = listed([f"{resolver_method(code)}()" for code in codes])
        yield f"Operators to register in a MicroMutableOpResolver<{len(codes)}>: {methods}."


def _grouped(findings: Sequence[Diagnostic]) -> list[Diagnostic]:
    """One for all the layers that it is true of."""
    groups: dict[tuple[str, str], list[Diagnostic]] = {}
    for each in findings:
        groups.setdefault((each.rule, each.message.removeprefix(each.layer or "")), []).append(each)
    return [
        first._replace(notes=(f"the same goes for {abridged([str(each.layer) for each in rest])}",)) if rest else first
        for first, *rest in groups.values()
    ]
