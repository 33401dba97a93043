"""A file's subgraphs as plain records, with every index checked. No weight is read."""

from __future__ import annotations

import mmap
import os
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, TypeVar

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import DTYPE_BITS, size_in_bytes
from cnncalc.core.limits import MAX_AXES
from cnncalc.formats.tflite.read.flatbuffer import Flatbuffer, Table, damaged
from cnncalc.formats.tflite.read.schema import CODES, DTYPES, IDENTIFIER, OPTIONS
from cnncalc.graph.program import ABSENT, CUSTOM, Program, ProgramOperator, ProgramTensor

T = TypeVar("T")
_INDEX_KINDS = {"int32": "i", "int64": "q"}
_SCALAR_KINDS = {"float32": "f", "float16": "e", "int8": "b", "uint8": "B", "int16": "h"}
_MAX_INDICES = 2 * MAX_AXES  # the longest list of settings is a padding
_MAX_VALUES = 2**48


# With the names of its inputs and outputs, from its signature.
TfliteFile = tuple[Program, Mapping[int, str]]


def parse(path: str) -> TfliteFile:
    """The message of a fault follows `the file`."""
    with open(path, "rb") as stream:
        if (start := stream.read(8))[4:] != IDENTIFIER:
            what = "is not a TensorFlow Lite model" if start else "is empty"
            is_pointer = start == b"version "
            raise Fault("invalid-model", what, "run `git lfs pull`" if is_pointer else "name the converter's output")
        is_regular = os.path.isfile(path)
        data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if is_regular else start + stream.read()
    return _model(Flatbuffer(data))


def _model(file: Flatbuffer) -> TfliteFile:
    model = file.root()
    if not (subgraphs := model.tables(2)):
        raise damaged("it holds no network")
    buffers = [_buffer(file, each) for each in model.tables(4)]
    metadata = {each.text(0): _entry(buffers, each.scalar(1, "I"), "buffer") for each in model.tables(6)}
    codes = [_code(each) for each in model.tables(1)]

    def program_of(subgraph: Table) -> Program:
        tensors = [_tensor(file, each, buffers, "COMPRESSION_METADATA" in metadata) for each in subgraph.tables(0)]
        operators = [_operator(each, codes, len(subgraphs)) for each in subgraph.tables(3)]
        _check_flow(program := Program(tensors, operators, subgraph.integers(1), subgraph.integers(2)))
        return program

    main, *others = map(program_of, subgraphs)
    if not main.inputs or not main.outputs:
        raise damaged("its network has no input or no output")
    offsets = _offsets(file, *metadata.get("OfflineMemoryAllocation", (0, 0)), len(main.tensors))
    program = main._replace(file_bytes=len(file.data), is_stored=True, offsets=offsets, subprograms=others)
    signatures = [each for each in model.tables(7) if each.scalar(4, "I") == 0][:1]
    named = [entry for each in signatures for entry in (*each.tables(0), *each.tables(1))]
    return program, {entry.scalar(1, "I"): entry.text(0) for entry in named}


def _entry(entries: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(entries):
        raise damaged(f"it refers to {what} {index:,}, but has only {len(entries):,}")
    return entries[index]


def _buffer(file: Flatbuffer, table: Table) -> tuple[int, int]:
    """Its start and size. A large model keeps its weights after the flatbuffer."""
    if (start := table.scalar(1, "Q")) <= 1:
        return table.extent(0)
    file.check(start, size := table.scalar(2, "Q"))
    return start, size


def _code(table: Table) -> str:
    number = max(table.scalar(0, "b"), table.scalar(3, "i"))  # old files have only the first, which stops at 127
    code = CODES[number] if 0 <= number < len(CODES) else f"operator {number}"
    return CUSTOM + (table.text(1)[:80] or code) if code == "CUSTOM" else code


def _tensor(file: Flatbuffer, table: Table, buffers: Sequence[tuple[int, int]], compressed: bool) -> ProgramTensor:
    name, shape, number = table.text(3), table.integers(0), table.scalar(1, "b")
    if len(shape) > MAX_AXES or min(shape, default=0) < 0 or prod(shape) > _MAX_VALUES:
        raise damaged(f"the tensor `{name[:60]}` has no possible shape")
    dtype = DTYPES[number] if 0 <= number < len(DTYPES) else f"number {number}"
    scales = zero_points = 0
    if quantisation := table.table(4):
        scales, zero_points = quantisation.extent(2, 4)[1], quantisation.extent(3, 8)[1]
    index = table.scalar(2, "I")
    start, size = _entry(buffers, index, "buffer") if index else (0, 0)
    is_state = bool(table.scalar(5, "?"))
    open_axes = tuple([axis for axis, size in enumerate(table.integers(7)[: len(shape)]) if size < 0])
    tensor = ProgramTensor(name, shape, dtype, None, None, scales, zero_points, is_state, open_axes)
    if is_state or not size:
        return tensor
    count = prod(shape)
    if dtype not in DTYPE_BITS or compressed or table.has(6):  # the last is sparse
        return tensor._replace(buffer=index)
    if size < size_in_bytes(count, dtype):
        raise damaged(f"the tensor `{name[:60]}` has {size:,} bytes, which are too few for its shape")
    kind = _INDEX_KINDS.get(dtype) if count <= _MAX_INDICES else None
    if count == 1 and not scales:
        kind = kind or _SCALAR_KINDS.get(dtype)
    return tensor._replace(buffer=index, numbers=file.read(start, kind, count) if kind else None)


def _operator(table: Table, codes: Sequence[str], subgraphs: int) -> ProgramOperator:
    code = _entry(codes, table.scalar(0, "I"), "operator type")
    given, options = table.table(4), dict[str, Any]()
    for field, (name, kind, default) in enumerate(OPTIONS.get(code, ())):
        if kind == "list":
            options[name] = given.integers(field) if given else ()
        elif kind == "text":
            options[name] = given.text(field) if given else ""
        else:
            options[name] = given.scalar(field, kind, default) if given else default
    calls = tuple([index for name, index in options.items() if name.startswith("calls")])
    if not all(0 < index < subgraphs for index in calls):
        raise damaged(f"its {code} calls a part that it does not have")
    return ProgramOperator(code, table.integers(1), table.integers(2), options, calls=calls)


def _offsets(file: Flatbuffer, start: int, size: int, tensors: int) -> dict[int, int]:
    """After a version, a subgraph and a count comes an offset for each tensor, or −1."""
    if size and size < 4 * (3 + tensors):
        raise damaged("its plan of the arena lacks tensors")
    offsets = file.read(start + 4 * 3, "i", tensors) if size else ()
    return {index: offset for index, offset in enumerate(offsets) if offset >= 0}


def _check_flow(file: Program) -> None:
    """Each tensor is written once, and before it is read."""
    ready = {index for index, each in enumerate(file.tensors) if each.buffer or each.is_state or 0 in each.shape}
    steps = [(each.inputs, each.outputs) for each in file.operators]
    for reads, writes in (((), file.inputs), *steps):
        for index in reads:
            if index != ABSENT and index not in ready:
                raise damaged(f"the tensor `{_name(file, index)}` is read before it is written")
        for index in writes:
            name = _name(file, index)
            if index in ready and 0 not in file.tensors[index].shape:
                raise damaged(f"the tensor `{name}` is written twice")
            ready.add(index)
    for index in set(file.outputs) - ready:
        raise damaged(f"the output `{_name(file, index)}` is never written")


def _name(file: Program, index: int) -> str:
    return _entry(file.tensors, index, "tensor").name[:60]
