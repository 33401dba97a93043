"""Recurrent layers and their cells. PyTorch's tensors have the features last; the layers have them first."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from cnncalc import layers
from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import format_sizes
from cnncalc.formats.importer import Const, MixesSamples, Operand, Tensor, unsupported
from cnncalc.formats.importer.general import stated
from cnncalc.formats.importer.matrices import regrouped, reordered
from cnncalc.formats.importer.reshaping import reshaped, transposed
from cnncalc.formats.pytorch.read.operation import Operation, Translation, operands_in
from cnncalc.formats.pytorch.read.parts import applied
from cnncalc.layers.recurrent import SequenceLayer

_KINDS: dict[str, SequenceLayer] = {
    "lstm": layers.Lstm(units=1),
    "gru": layers.Gru(units=1),
    "rnn_tanh": layers.Rnn(units=1),
    "rnn_relu": layers.Rnn(units=1, nonlinearity="relu"),
}


def _added(
    op: Operation, layer: SequenceLayer, x: Tensor, states: Sequence[Operand], weights: Sequence[Any]
) -> list[Tensor]:
    """The layer's output and last states, with the batch and then the channels. `x` and the `states` are so too."""
    if x.batch and op.batch > 1:
        raise MixesSamples
    if x.dims[0] > 1 and states:
        raise unsupported(f"has first states for {x.dims[0]:,} sequences in each sample, which no layer can express")
    (rows, features), hidden = weights[0].dims, weights[1].dims[1]
    layer = layer.replace(units=rows // layer.gates, in_channels=None if x.dims[1] == features else features)
    layer = layer.replace(projection=hidden) if hidden != layer.units else layer
    held = dict(zip(layer.arrays((x.dims[1:],), ()), weights, strict=True))
    if layer.bias and not any(op.learned(each) for name, each in held.items() if name.startswith("bias_hh")):
        layer = layer.replace(recurrent_bias=False)
    if not all(op.learned(held[name]) for name in layer.arrays((x.dims[1:],), ())):
        raise unsupported("is a recurrent layer whose weights are not parameters")
    if x.dims[0] > 1:
        steps = applied(op, layer.replace(return_state=False), x, {name: op.learned(held[name]) for name in held})
        widths = (layer.hidden_width, layer.width)[: len(layer.states)]
        forms = [steps.in_form((x.dims[0], len(layer.cells) * width), 0, x.outer) for width in widths]
        last = partial(stated, op, layers.Operator(op="gather"), [steps], role="state")
        return [steps, *(op.importer.later(partial(last, op.full_dims(form)), form) for form in forms)]
    sources = [op.recast(each, each.in_form(each.dims)) for each in map(op.tensor_of, (x, *states))]
    node = op.add(layer, sources, "", {name: each for name, each in held.items() if op.learned(each)})
    op.builder.keep_with(node, op.count_apart(each for each in op.operands if isinstance(each, Const)))
    parts = [f"{node}:{state}" for state in layer.states if layer.return_state]
    return [op.result(name, sources[0]) for name in (node, *parts)]


def _sequence(
    kind: SequenceLayer,
    op: Operation,
    input: Operand,
    hx: Any,
    params: Sequence[Const],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Tensor]:
    x = op.tensor_of(input)
    if len(x.dims) != 3:
        message = f"needs steps and features, but gets {format_sizes(x.shape)} ({x.node})"
        raise Fault("wrong-rank", message, "reshape it to batch × steps × features")
    order, count = (0, 2, 1) if batch_first else (1, 2, 0), op.full_dims(x)[0 if batch_first else 1]
    given = operands_in([hx])
    first = [] if all(isinstance(each, Const) and each.is_filled_with(0) for each in given) else given
    states = [regrouped(op, reordered(op, each, (1, 0, 2)), (count, each.dims[0] * each.dims[2])) for each in first]
    layer = kind.replace(
        num_layers=num_layers,
        bidirectional=bool(bidirectional),
        bias=has_biases,
        return_sequences=True,
        return_state=True,
    )
    steps, *last = _added(op, layer, transposed(op, x, order, "steps"), states, params)
    cells = len(layer.cells)

    def by_cell(state: Tensor) -> Tensor:
        return transposed(op, reshaped(op, op.importer.made(state), (count, cells, -1), "cells"), (1, 0, 2), "cells")

    back = [order.index(axis) for axis in range(3)]
    like = steps.in_form(tuple(steps.dims[axis] for axis in back), back.index(0), steps.outer)
    return [
        op.importer.later(partial(transposed, op, steps, back, "features"), like),
        *(
            op.importer.later(partial(by_cell, each), each.in_form((cells, each.dims[0], each.dims[1] // cells), 1))
            for each in last
        ),
    ]


def _cell(kind: SequenceLayer, op: Operation, input: Operand, hx: Any, *weights: Const | None) -> list[Tensor]:
    held: list[Any] = [each for each in weights if each]
    zeros = [Const((op.full_dims(input)[0], held[1].dims[1]), fill=0.0)] * len(kind.states)
    layer = kind.replace(bias=len(held) > 2, return_state=len(kind.states) > 1)
    results = _added(op, layer, op.tensor_of(input), operands_in([hx]) or zeros, held)
    return results[:1] + results[2:]


RECURRENT: dict[str, Translation] = {
    **{name: partial(_sequence, kind) for name, kind in _KINDS.items()},
    **{f"{name}_cell": partial(_cell, kind) for name, kind in _KINDS.items()},
}
