"""Recurrent layers. Their arrays are stored as PyTorch has them, and put in ONNX's order by nodes of their own."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from cnncalc import layers
from cnncalc.formats.onnx.write.draft import Emitters, OnnxDraft, cannot, check_pieces, learned
from cnncalc.formats.onnx.write.windows import window_attributes

# The operator, where each of its gates is among PyTorch's, and its functions; None is the layer's `nonlinearity`.
_CELLS = {
    layers.Rnn: ("RNN", (0,), (None,)),
    layers.Gru: ("GRU", (1, 0, 2), ("Sigmoid", None)),
    layers.Lstm: ("LSTM", (0, 3, 1, 2), ("Sigmoid", None, None)),
}


def _first_states(layer: layers.Recurrent, draft: OnnxDraft, start: int, count: int) -> list[str]:
    """Those that are given, of `count` cells from the one numbered `start`."""
    channels = range(start * layer.width, (start + count) * layer.width)
    return [draft.slice(state, {0: channels}) if layer.cells[count:] else state for state in draft.node.sources[1:]]


def _give_last(layer: layers.Recurrent, draft: OnnxDraft, states: Sequence[Sequence[str]]) -> None:
    """`states` has each cell's, or each level's, last ones."""
    for value, parts in zip(draft.node.outputs[1:], zip(*states, strict=True), strict=False):
        draft.give(value.name, draft.concat(parts, 1))


def _sequence(layer: layers.Rnn | layers.Gru | layers.Lstm, draft: OnnxDraft) -> None:
    if layer.hidden_width != layer.width:
        raise cannot("an `lstm` with a `projection`", "use a `dense` after it instead")
    (op, gates, functions), arrays = _CELLS[type(layer)], learned(draft)
    units, ways = layer.units, layer.directions
    attributes: dict[str, object] = {"hidden_size": units, "direction": ("forward", "bidirectional")[ways - 1]}
    attributes["activations"] = tuple(function or layer.nonlinearity.title() for function in functions) * ways
    if isinstance(layer, layers.Gru):
        attributes["linear_before_reset"] = int(layer.reset_after)

    def arranged(names: Sequence[str], *sizes: int) -> str:
        """By direction and then by gate. A bias that the layer lacks is zeros."""
        parts = [arrays.get(name) or draft.filled((len(gates) * units,), 0.0) for name in names]
        joined = draft.op("Reshape", draft.concat(parts, 0), draft.integers((len(parts), len(gates), -1)))
        return draft.op("Reshape", draft.op("Gather", joined, draft.integers(gates), axis=1), draft.integers(sizes))

    x = draft.input if draft.shape[1:] else draft.reshape(draft.input, (*draft.shape, 1))
    x, last = draft.op("Transpose", x, perm=(2, 0, 1)), []
    for start in range(0, len(layer.cells), ways):
        cells = layer.cells[start : start + ways]
        matrices = [[f"weight_{side}_{cell}" for cell in cells] for side in ("ih", "hh")]
        biases = [f"bias_{side}_{cell}" for cell in cells for side in ("ih", "hh")]
        inputs = [x, *(arranged(names, ways, len(gates) * units, -1) for names in matrices)]
        inputs += [arranged(biases, ways, -1) if layer.bias else "", ""]
        firsts = _first_states(layer, draft, start, ways)
        inputs += [draft.op("Transpose", draft.reshape(each, (ways, units)), perm=(1, 0, 2)) for each in firsts]
        x = (draft.op if start else draft.main)(op, *inputs, **attributes)
        states = draft.further_outputs(len(layer.states))
        is_last = start + ways == len(layer.cells)
        gives_steps = not is_last or bool(draft.node.shape[1:])
        wanted = states if layer.return_state else () if gives_steps else states[:1]
        last.append([draft.op("Flatten", draft.op("Transpose", each, perm=(1, 0, 2))) for each in wanted])
        if gives_steps:
            x = draft.reshape(draft.op("Transpose", x, perm=(0, 2, 1, 3)), (0, -1))
    _give_last(layer, draft, last)
    if draft.node.shape[1:]:
        draft.op("Transpose", x, perm=(1, 2, 0))
    else:
        draft.op("Identity", last[-1][0])


def _conv_lstm(layer: layers.ConvLstm, draft: OnnxDraft) -> None:
    """ONNX has no such operator, so each step is written out."""
    (channels, steps, *sizes), arrays = draft.shape, learned(draft)
    check_pieces(steps, "a `conv_lstm` over many frames")
    state_shape, squash = (layer.filters, *layer.frame(draft.shape)), layer.nonlinearity.title()
    windows = {
        "ih": window_attributes(layer.convolution, (channels, *sizes)),
        "hh": window_attributes(layers.Conv(filters=1, kernel=layer.kernel, padding="same"), state_shape),
    }

    def product(side: str, cell: str, x: str) -> str:
        weights = [arrays[name] for kind in ("weight", "bias") if (name := f"{kind}_{side}_{cell}") in arrays]
        return draft.op("Conv", x, *weights, **windows[side])

    sequences, last = [], []
    for index, cell in enumerate(layer.cells):
        given = _first_states(layer, draft, index, 1)
        zeros = [draft.over_batch(draft.number(0.0), state_shape) for _ in range(2 - len(given))]
        (hidden, memory), outputs = given + zeros, {}
        for step in range(steps)[:: -1 if index else 1]:
            frame = draft.reshape(draft.slice(draft.input, {1: range(step, step + 1)}), (channels, *sizes))
            gates = draft.op("Add", product("ih", cell, frame), product("hh", cell, hidden))
            write, keep, new, show = (
                draft.op(function, draft.slice(gates, {0: range(at * layer.filters, (at + 1) * layer.filters)}))
                for at, function in enumerate(("Sigmoid", "Sigmoid", squash, "Sigmoid"))
            )
            memory = draft.op("Add", draft.op("Mul", keep, memory), draft.op("Mul", write, new))
            outputs[step] = hidden = draft.op("Mul", show, draft.op(squash, memory))
        last.append([hidden, memory])
        if layer.return_sequences:
            frames = [draft.reshape(outputs[step], (layer.filters, 1, prod(state_shape[1:]))) for step in range(steps)]
            hidden = draft.reshape(draft.concat(frames, 2), (layer.filters, *draft.node.shape[1:]))
        sequences.append(hidden)
    _give_last(layer, draft, last)
    draft.op("Identity", draft.concat(sequences, 1))


EMITTERS: Emitters = {**dict.fromkeys(_CELLS, _sequence), layers.ConvLstm: _conv_lstm}
