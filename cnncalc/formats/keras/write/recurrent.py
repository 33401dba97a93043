"""Recurrent layers. Keras has a layer for each level of a stack, and a tensor for each state of each direction."""

from __future__ import annotations

from typing import Any

from cnncalc import layers
from cnncalc.formats.keras.write.draft import KerasDraft, LayerWriter, cannot, unless
from cnncalc.formats.keras.write.windows import ANOTHER_TARGET, window_settings
from cnncalc.formats.per_axis import compact
from cnncalc.formats.python_code import Code, call


def _first_states(draft: KerasDraft, layer: layers.Recurrent, given: list[Code], level: int) -> list[Code]:
    states = []
    for cell in range(level * layer.directions, (level + 1) * layer.directions) if given else ():
        start = cell * layer.width
        own = [Code(f"{each}[..., {start or ''}:{start + layer.width}]") if layer.cells[1:] else each for each in given]
        states += [*own, call("ops.zeros_like", own[0])][: len(layer.states)]
    return states


def _stack(draft: KerasDraft, layer: layers.Recurrent, kind: str, *arguments: object, **settings: Any) -> Code:
    if draft.owner and layer.num_layers > 1:
        raise cannot("a shared stack of recurrent layers", "write one item for each of its `num_layers`")
    node, given, states = draft.node, draft.inputs[1:], list[Code]()
    settings |= {"activation": unless("tanh", layer.nonlinearity), "use_bias": unless(True, layer.bias)}
    settings |= {"return_state": layer.return_state or None, "trainable": draft.trainable}
    x = draft.x if draft.rank else Code(f"{draft.x}[:, None]")
    for level in range(layer.num_layers):
        is_last = level == layer.num_layers - 1
        settings["return_sequences"] = not is_last or (layer.return_sequences and draft.rank > 0) or None
        first = _first_states(draft, layer, given, level)
        on = Code(f"{x}, initial_state=[{', '.join(first)}]") if first else x
        part = f"l{level}" * (not is_last)
        if layer.bidirectional:
            x = draft.layer("Bidirectional", call(f"layers.{kind}", *arguments, **settings), on=on, part=part)
        else:
            x = draft.layer(kind, *arguments, on=on, part=part, **settings)
        if layer.return_state or not is_last:
            wanted = layer.states * layer.directions * layer.return_state
            names = [draft.function.variables.take(f"{node.name}_{each}") for each in ("output", *wanted)]
            draft.function.lines.append(f"{', '.join(names)} = {x}")
            x, states = names[0], [*states, *names[1:]]
    for index, value in enumerate(node.outputs[1:]):
        first_cell, *others = pieces = states[index :: len(layer.states)]
        draft.further[value.name] = call("ops.concatenate", pieces, axis=-1) if others else first_cell
    return x


def _lstm(draft: KerasDraft, layer: layers.Lstm) -> Code:
    if layer.projection:
        raise cannot("an LSTM with a projection", f"leave out `projection`, or {ANOTHER_TARGET}")
    return _stack(draft, layer, "LSTM", layer.units)


def _conv_lstm(draft: KerasDraft, layer: layers.ConvLstm) -> Code:
    conv = layer.convolution
    pairs = [each.padding for each in conv.windows(draft.shape[1:])]
    if layer.padding != "same" and any(map(any, pairs)):
        padded = draft.function.variables.take(f"{draft.node.name}_padded")
        draft.function.lines.append(f"{padded} = {call('ops.pad', draft.x, [(0, 0), (0, 0), *pairs, (0, 0)])}")
        draft.inputs[0] = padded
    settings = window_settings(draft, conv, "same" if layer.padding == "same" else None)
    return _stack(draft, layer, f"ConvLSTM{draft.rank - 1}D", layer.filters, compact(layer.kernel), **settings)


WRITERS: dict[type[layers.Layer], LayerWriter] = {
    layers.Rnn: lambda draft, layer: _stack(draft, layer, "SimpleRNN", layer.units),
    layers.Gru: lambda draft, layer: _stack(
        draft, layer, "GRU", layer.units, reset_after=unless(True, layer.reset_after)
    ),
    layers.Lstm: _lstm,
    layers.ConvLstm: _conv_lstm,
}
