"""Recurrent layers, one step at a time. Gates lie in PyTorch's order, and tensors are (batch, *frame, channels)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod, sqrt

import numpy as np

from cnncalc.layers import ConvLstm, Gru, Lstm, Rnn
from cnncalc.verification.backend.arrays import Floats, channels_first, channels_last
from cnncalc.verification.backend.context import NEAR_ZERO, KernelContext, Kernels
from cnncalc.verification.backend.filtering import apply_filters
from cnncalc.verification.backend.sliding import each_axis, lay_tracks
from cnncalc.verification.backend.weights import Fill

Recurrent = Rnn | Gru | Lstm | ConvLstm
States = list[Floats]


class Cell:
    """One layer of the stack in one direction, with its arrays."""

    def __init__(self, layer: Recurrent, context: KernelContext, name: str, frame: Floats, gates: int) -> None:
        self.layer, self.context = layer, context
        self.units = units = layer.filters if isinstance(layer, ConvLstm) else layer.units
        self.outputs = (isinstance(layer, Lstm) and layer.projection) or units
        taps = each_axis(layer.kernel, frame.ndim - 2) if isinstance(layer, ConvLstm) else ()
        shapes = {"ih": (gates * units, frame.shape[-1], *taps), "hh": (gates * units, self.outputs, *taps)}
        shapes |= {"hr": (self.outputs, units)} if self.outputs != units else {}
        self._weights = {side: self._weight(f"weight_{side}_{name}", shape) for side, shape in shapes.items()}
        biased = [side for side, has in (("ih", True), ("hh", layer.recurrent_bias)) if layer.bias and has]
        self._biases = {side: context.param(f"bias_{side}_{name}", [gates * units], NEAR_ZERO) for side in biased}

    def _weight(self, name: str, shape: Sequence[int]) -> Floats:
        """As (*kernel, channels, rows). They are kept small, or a state without a squashing function would blow up."""
        order = (*range(2, len(shape)), 1, 0)
        return self.context.param(name, shape, Fill(0, 0.5 / sqrt(prod(shape[1:]))), order).transpose(order)

    def product(self, side: str, tensor: Floats, rows: slice = slice(None)) -> Floats:
        layer, weight = self.layer, self._weights[side][..., rows]
        if isinstance(layer, ConvLstm):
            window = (layer.stride, layer.dilation, layer.padding) if side == "ih" else ((1,), (1,), "same")
            tracks = lay_tracks(tensor.shape[1:-1], layer.kernel, *window)
            result = apply_filters(self.context, np.ascontiguousarray(tensor), tracks, weight, 1)
        else:
            result = self.context.matmul(tensor, weight)
        return self.context.count_flops(result + self._biases[side][rows]) if side in self._biases else result

    def squashed(self, tensor: Floats) -> Floats:
        return self.context.count_flops(np.tanh(tensor) if self.layer.nonlinearity == "tanh" else tensor.clip(0))

    def gates(self, tensor: Floats, count: int) -> list[Floats]:
        return np.split(self.context.count_flops(1 / (1 + np.exp(-tensor))), count, -1)


def _rnn_step(cell: Cell, given: Floats, states: States) -> States:
    return [cell.squashed(given + cell.product("hh", states[0]))]


def _gru_step(cell: Cell, given: Floats, states: States) -> States:
    assert isinstance(cell.layer, Gru)
    (hidden,), gating, new = states, slice(2 * cell.units), slice(2 * cell.units, None)
    reset, update = cell.gates(given[..., gating] + cell.product("hh", hidden, gating), 2)
    recalled = (
        reset * cell.product("hh", hidden, new) if cell.layer.reset_after else cell.product("hh", reset * hidden, new)
    )
    candidate = cell.squashed(given[..., new] + recalled)
    return [cell.context.count_flops((1 - update) * candidate + update * hidden, 5)]  # with the reset


def _lstm_step(cell: Cell, given: Floats, states: States) -> States:
    *gating, new, last = np.split(given + cell.product("hh", states[0]), 4, -1)
    write, keep, show = cell.gates(np.concatenate([*gating, last], -1), 3)
    memory = cell.context.count_flops(keep * states[1] + write * cell.squashed(new), 3)
    hidden = cell.context.count_flops(show * cell.squashed(memory))
    return [hidden if cell.outputs == cell.units else cell.product("hr", hidden), memory]


def recurrent(
    step: Callable[[Cell, Floats, States], States],
    gates: int,
    state_count: int,
    layer: Recurrent,
    context: KernelContext,
) -> Floats:
    tensor, *first_states = map(channels_last, context.inputs)
    sequence = tensor if tensor.ndim > 2 else tensor[:, None]
    ways = ("", "_reverse") if layer.bidirectional else ("",)
    last_states: list[States] = []
    for level in range(layer.num_layers):
        results = []
        for way in ways:
            cell = Cell(layer, context, f"l{level}{way}", sequence[:, 0], gates)
            states = [np.split(each, layer.num_layers * len(ways), -1)[len(last_states)] for each in first_states]
            outputs = []
            for time in range(sequence.shape[1])[:: -1 if way else 1]:
                given = cell.product("ih", sequence[:, time])
                for width in (cell.outputs, cell.units)[len(states) : state_count]:
                    states.append(np.zeros((*given.shape[:-1], width), np.float32))
                states = step(cell, given, states)
                outputs.append(states[0])
            results.append(np.stack(outputs[::-1] if way else outputs, 1))
            last_states.append(states)
        sequence = np.concatenate(results, -1)
    if layer.return_state:
        context.further = [channels_first(np.concatenate(each, -1)) for each in zip(*last_states, strict=True)]
    if layer.return_sequences and tensor.ndim > 2:
        return channels_first(sequence)
    return channels_first(np.concatenate([states[0] for states in last_states[-len(ways) :]], -1))


KERNELS: Kernels = {
    Rnn: partial(recurrent, _rnn_step, 1, 1),
    Gru: partial(recurrent, _gru_step, 3, 1),
    **dict.fromkeys((Lstm, ConvLstm), partial(recurrent, _lstm_step, 4, 2)),
}
