"""One build of a file: each operator in turn, and then the program that goes with the graph."""

from __future__ import annotations

from collections.abc import Sequence

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import DTYPE_BITS, checked_dtype
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import STOP_BEFORE, Call, Const, Importer, Operand, Tensor
from cnncalc.formats.tflite.read.call import OperatorCall, constant_of, invalid, quantisation, unread_arrays
from cnncalc.formats.tflite.read.dilation import with_dilations
from cnncalc.formats.tflite.read.folding import folded
from cnncalc.formats.tflite.read.loops import with_recurrent_loops
from cnncalc.formats.tflite.read.operators import OPERATORS
from cnncalc.graph import Array, Graph, default_name
from cnncalc.graph.program import ABSENT, Program


class _Importer(Importer):
    resize_help = "the file fixes this size: leave out `--input`, or give cnncalc the model that it was converted from"
    misfit_help = "the file contradicts itself; copy or convert it again"
    shape_help = "if the file was edited, convert it again; otherwise don't rely on the figures from here on"
    training_allowance = 6  # the converter drops dropout, and folds batch norms away


class Translator:
    def __init__(self, path: str, program: Program, batch: int, resized: bool) -> None:
        self.importer = _Importer(default_name(path), path, "channels_last", batch, resized)
        self._program = program
        self._values: dict[int, Operand] = {}
        self._assigned: list[Tensor] = []  # to variables, for the next run
        self._stale: dict[int, Shape] = {}
        self._written: dict[str, tuple[int, ...]] = {}  # a node → the outputs of the operator that it is part of
        self._counted: set[int] = set()  # the tensors whose scales have been met
        self._scales: list[Array] = []  # those that no node carries yet

    def add_input(self, index: int, dims: Shape, batch: int | None) -> None:
        name, _, dtype, *_ = self._program.tensors[index]
        self._values[index] = self.importer.add_input(name, dims, dtype, batch)

    def run(self) -> None:
        operators, dilated = with_dilations(self._program)
        for operator in with_recurrent_loops(self._program, operators):
            call = OperatorCall(self.importer, self._program, operator, [self._value(i) for i in operator.inputs])
            results = self._results(call)
            for position, index in enumerate(operator.outputs):
                self._values[index] = result = results[min(position, len(results) - 1)]
                if isinstance(result, Tensor) and self.importer.known(result):
                    self._compare(index, result, index in dilated)
            self._written |= dict.fromkeys(call.added, operator.outputs)
            self._count_scales(call)

    def finish(self, overrides: Overrides) -> Graph:
        importer = self.importer
        outputs = [self._output(index) for index in self._program.outputs]
        importer.builder.carry(outputs[0].node, self._scales)
        graph = importer.finish([*outputs, *self._assigned], overrides, unread_arrays(self._program))
        program = self._program._replace(stale=self._stale, batch=importer.batch)
        if importer.resized:
            shapes = {i: importer.full_dims(x) for i, x in self._values.items() if isinstance(x, Tensor)}
            tensors = [each._replace(shape=shapes.get(i, each.shape)) for i, each in enumerate(program.tensors)]
            program = program._replace(tensors=tensors, is_stored=False, offsets={})
        if overrides.until:  # it ends with the operator that the graph's last layer is part of
            program = _ending_at(program, tuple(i for name in graph.output_names for i in self._written.get(name, ())))
        return graph._replace(native=program)

    def _value(self, index: int) -> Operand | None:
        return None if index == ABSENT else self._values.get(index) or constant_of(self._program, index)

    def _output(self, index: int) -> Tensor:
        call = Call(self.importer, "output")
        return self.importer.run(call, lambda call: call.tensor_of(self._value(index) or Const(())))[0]

    def _results(self, call: OperatorCall) -> Sequence[Operand]:
        importer, operator = self.importer, call.operator
        translation = OPERATORS.get(call.code)
        if not all(map(importer.known, call.operands)):
            return [importer.skip(call)] if translation or call.code == "SHAPE" else self._unknown(call)
        if call.code in ("CALL_ONCE", "ASSIGN_VARIABLE") and not operator.outputs:
            self._assigned += [each for each in call.operands if isinstance(each, Tensor)]
            return []
        try:
            for index in operator.inputs:
                if translation and index != ABSENT:
                    checked_dtype(self._program.tensors[index].dtype)
            if const := folded(call, translation is not None):
                return [const]
        except Fault as fault:
            return [importer.refuse(call, fault)]
        if translation is None:
            return self._unknown(call)
        results = importer.run(call, lambda call: call.translated(translation))
        if len(results) != len(operator.outputs) and importer.known(results[0]):
            return [importer.refuse(call, invalid(f"has {len(operator.outputs):,} outputs"))]
        return results

    def _unknown(self, call: OperatorCall) -> list[Tensor]:
        tensors = [self._program.tensors[index] for index in call.operator.outputs]
        is_usable = not self.importer.resized and all(each.dtype in DTYPE_BITS for each in tensors)
        recorded = [(each.shape, each.dtype) for each in tensors] if is_usable else []
        return self.importer.unknown(call, call.code, STOP_BEFORE, recorded)

    def _compare(self, index: int, x: Tensor, is_dilated: bool) -> None:
        """The sizes of open axes are placeholders, but a microcontroller goes by them."""
        record, dims = self._program.tensors[index], self.importer.full_dims(x)
        if not is_dilated:
            self.importer.check_shape(x, [None if i in record.open_axes else n for i, n in enumerate(record.shape)])
        if record.open_axes and not self.importer.resized and dims != record.shape:
            self._stale[index] = dims

    def _count_scales(self, call: OperatorCall) -> None:
        """Those of an input, and of an operator that takes no row, go with the next layer."""
        for index in (*call.operator.inputs, *call.operator.outputs):
            if index not in self._counted and isinstance(self._values.get(index), Tensor):
                self._counted.add(index)
                self._scales += quantisation(self._program.tensors[index], index)
        if call.added:
            self.importer.builder.carry(call.name if call.name in call.added else call.added[-1], self._scales)
            self._scales = []


def _ending_at(program: Program, outputs: tuple[int, ...]) -> Program:
    operators = program.needed_for(outputs)
    used = {*program.inputs, *(index for each in operators for index in (*each.inputs, *each.outputs))}
    kept = {each.buffer for index, each in enumerate(program.tensors) if index in used}
    dropped = {each.buffer: each for each in program.tensors if each.buffer and each.buffer not in kept}
    saved = sum(each.bytes + 4 * each.scales + 8 * each.zero_points for each in dropped.values())
    return program._replace(
        tensors=[each if index in used else each._replace(shape=(0,)) for index, each in enumerate(program.tensors)],
        operators=operators,
        outputs=outputs,
        file_bytes=max(program.file_bytes - saved, 0),
        is_stored=False,
        offsets={},
        subprograms=program.subprograms if any(each.calls for each in operators) else (),
    )
