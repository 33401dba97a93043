"""Keras 3 converts a recurrent layer to a WHILE, whose body multiplies a step and the state by a matrix each."""

from __future__ import annotations

from collections.abc import Sequence

from cnncalc import layers
from cnncalc.formats.importer import Tensor
from cnncalc.formats.importer.images import on_images
from cnncalc.formats.importer.reshaping import reshaped, swapped_axes
from cnncalc.formats.tflite.read.call import OperatorCall, constant_of
from cnncalc.graph.program import ABSENT, Program, ProgramOperator

RECURRENT_LOOP = "a recurrent layer's loop"
_ARRAYS = "weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"
_BY_GATES = {1: layers.Rnn, 3: layers.Gru, 4: layers.Lstm}


def with_recurrent_loops(program: Program, operators: Sequence[ProgramOperator]) -> Sequence[ProgramOperator]:
    """Each such WHILE as an operator from the sequence to the result. Any other stays, and is unknown."""
    if not program.subprograms:
        return operators
    read = {index for each in operators for index in each.inputs}.union(program.outputs)
    return [(each.code == "WHILE" and _recognised(program, each, read)) or each for each in operators]


def _recognised(program: Program, loop: ProgramOperator, read: set[int]) -> ProgramOperator | None:
    body, tensors = program.called_by(loop)[-1], program.tensors
    sequences = [index for index in loop.inputs if index != ABSENT and not tensors[index].buffer]
    results = [index for index in loop.outputs if index in read]
    if len(sequences) != 1 or len(results) != 1 or {len(tensors[index].shape) for index in sequences + results} != {3}:
        return None
    (steps, _, channels), (kept, _, units) = tensors[sequences[0]].shape, tensors[results[0]].shape
    consts = [constant_of(body, index) for each in body.operators for index in each.inputs if index != ABSENT]
    stored = [each for each in consts if each and each.arrays]
    matrices, biases = ([each for each in stored if len(each.dims) == rank] for rank in (2, 1))
    if len(matrices) != 2 or len(biases) > 2 or len(stored) != 2 + len(biases) or not units or kept not in (1, steps):
        return None
    for_state, for_input = sorted(matrices, key=lambda each: each.dims[1] != units)
    rows = for_state.dims[0]
    wanted = [(rows, units), (rows, channels), *[(rows,)] * len(biases)]
    if rows / units not in _BY_GATES or [each.dims for each in (for_state, for_input, *biases)] != wanted:
        return None
    layer = _BY_GATES[rows // units](
        units=units, return_sequences=kept > 1, bias=bool(biases), recurrent_bias=bool(biases[1:])
    )
    options = {"layer": layer, "weights": dict(zip(_ARRAYS, [for_input, for_state, *biases], strict=False))}
    return loop._replace(code=RECURRENT_LOOP, inputs=(sequences[0],), outputs=(results[0],), options=options)


def recurrent_loop(call: OperatorCall) -> Tensor:
    """Its input and its output have the steps first."""
    x, layer, weights = call.tensor(0, 3), call.options["layer"], call.options["weights"]
    call.check_arriving(x, -1, weights["weight_ih_l0"].dims[1], "channels")
    x = on_images(call, layer, swapped_axes(call, x, 0, 1, "batch_first"), weights)
    if layer.return_sequences:
        return swapped_axes(call, x, 0, 1, "time_first")
    return reshaped(call, x, (1, *call.full_dims(x)), "step")
