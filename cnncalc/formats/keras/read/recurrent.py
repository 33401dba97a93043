"""Keras's recurrent layers, their cells and `Bidirectional`. Each gives its output, and then its states if asked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cnncalc import layers
from cnncalc.formats.importer import Tensor
from cnncalc.formats.importer.arithmetic import combined
from cnncalc.formats.importer.reshaping import moved_axes, reshaped
from cnncalc.formats.importer.slicing import concatenated, flipped
from cnncalc.formats.keras.read.arithmetic import average
from cnncalc.formats.keras.read.call import Call, Translation
from cnncalc.formats.keras.read.spatial import window, wrong_rank
from cnncalc.formats.keras.read.values import leaves

_KINDS: dict[str, type[layers.Recurrent]] = {
    "SimpleRNN": layers.Rnn,
    "GRU": layers.Gru,
    "LSTM": layers.Lstm,
    "CuDNNGRU": layers.Gru,
    "CuDNNLSTM": layers.Lstm,
    **{f"ConvLSTM{rank}D": layers.ConvLstm for rank in (1, 2, 3)},
}


def _cell(call: Call) -> layers.Recurrent:
    """The layer for one of `_KINDS`, or for its cell."""
    kind = _KINDS.get(call.kind.removesuffix("Cell"))
    if kind is None:
        raise call.refuse("as a recurrent layer or its cell", "use an LSTM, a GRU or a SimpleRNN")
    settings: dict[str, Any] = {"bias": call.flag("use_bias", True), "recurrent_bias": call.kind.startswith("CuDNN")}
    if kind is layers.Gru:
        settings["reset_after"] = settings["recurrent_bias"] = call.flag("reset_after", True)
    if kind is layers.ConvLstm:
        settings |= {"filters": call.integer("filters"), **window(call)}
    else:
        settings["units"] = call.integer("units")
    functions = call.get("activation", "tanh"), call.get("recurrent_activation", "sigmoid")
    if functions[0] not in ("tanh", "relu") or functions[1] != "sigmoid" or call.flag("stateful", False):
        call.simplify()
    return kind(nonlinearity="relu" if functions[0] == "relu" else "tanh", **settings)


def _run(call: Call, layer: layers.Recurrent, x: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
    rank = int(call.kind[len("ConvLSTM")]) if call.kind.startswith("ConvLSTM") else 0
    if len(x.dims) != rank + 3:
        raise wrong_rank(call, "steps and channels" + f" with {rank} spatial axes" * bool(rank), x)
    if call.flag("time_major", False) or any(each.hidden != 0 for each in (x, *states)):
        raise call.refuse("whose first axis is not the batch")
    # Where the channels are in a state and in a sequence: with channels first, Keras has the steps before them.
    in_state, in_sequence = (1, 2) if rank and call.data_format == "channels_first" else (-1, -1)
    in_graph = 1 if call.layout == "channels_first" else -1
    first = (moved_axes(call, each, [in_state], [in_graph], "state") for each in states)
    node = call.add(layer, [moved_axes(call, x, [in_sequence], [in_graph], "steps"), *first])
    places = {node: in_sequence if layer.return_sequences else in_state}
    places |= {f"{node}:{state}": in_state for state in layer.states if layer.return_state}
    return [moved_axes(call, call.result(name, x), [in_graph], [place], "output") for name, place in places.items()]


def _inputs(call: Call) -> tuple[Tensor, list[Tensor]]:
    """Keras 2 records the first states among the inputs."""
    given = [call.argument(0, "sequences|inputs"), call.argument(1, "initial_state|states", [])]
    x, *states = [call.tensor_of(call.operand(each)) for each in leaves(given)] or [call.x]
    return x, states


def _sequence(call: Call, x: Tensor, states: Sequence[Tensor], bidirectional: bool = False) -> list[Tensor]:
    sequences, state = call.flag("return_sequences", False), call.flag("return_state", False)
    if call.flag("go_backwards", False):
        x = flipped(call, x, [1], "reverse")
    cells = _cells(call)
    last: list[Tensor] = []
    for cell in cells:
        layer = _cell(cell).replace(return_sequences=sequences or cell is not cells[-1], return_state=state)
        count = len(layer.states) if cell is not cells[-1] else len(states)
        x, *own = _run(cell, layer.replace(bidirectional=bidirectional), x, states[:count])
        states, last = states[count:], last + own
    return [x, *last]


def _cells(call: Call) -> list[Call]:
    if call.kind != "RNN":
        return [call]
    held = call.get("cell")
    if not isinstance(held, list):
        cell = call.held(held, "")
        if cell.kind != "StackedRNNCells":
            return [cell]
        held = cell.entries("cells")
    if not held:
        raise call.wrong("cell", "a cell, or a list of them")
    return [call.held(each, f"cell{at}") for at, each in enumerate(held)]


def _step(call: Call) -> list[Tensor]:
    """A cell that is called by itself."""
    x, states = _inputs(call)
    batch, *sizes = call.full_dims(x) or (1,)
    layer = _cell(call).replace(return_state=True)
    return _run(call, layer, reshaped(call, x, (batch, 1, *sizes), "step"), states)


def _bidirectional(call: Call) -> list[Tensor]:
    (x, states), mode = _inputs(call), call.values.get("merge_mode", "concat")
    layer = call.get("layer")
    forward, backward = call.held(layer, "forward"), call.held(call.get("backward_layer", layer), "backward")
    if not call.has("backward_layer"):
        backward.values = {**backward.values, "go_backwards": not forward.flag("go_backwards", False)}
    whole = call.held(layer, "")
    is_plain = not (states or forward.flag("return_state", False) or forward.flag("go_backwards", False))
    alike = (
        forward.kind != "RNN"
        and len({(each.kind, each.trainable, each.weight_dtype) for each in (forward, backward)}) == 1
    )
    is_whole = mode == "concat" and is_plain and alike and forward.data_format == "channels_last"
    if is_whole and _cell(whole) == _cell(backward):
        return _sequence(whole, x, (), bidirectional=True)
    first, *ends = _sequence(forward, x, states[: len(states) // 2])
    second, *starts = _sequence(backward, x, states[len(states) // 2 :])
    if forward.flag("return_sequences", False):
        second = flipped(call, second, [1], "reverse")
    if mode is None:
        return [first, second, *ends, *starts]
    if call.choice("merge_mode", {word: word for word in ("concat", "sum", "mul", "ave")}, "concat") == "concat":
        merged = concatenated(call, [first, second], -1)
    elif mode == "ave":
        merged = average(call, [first, second])
    else:
        merged = combined(call, layers.Add if mode == "sum" else layers.Multiply, [first, second])
    return [merged, *ends, *starts]


LAYERS: dict[str, Translation] = {
    **dict.fromkeys((*_KINDS, "RNN"), lambda call: _sequence(call, *_inputs(call))),
    **dict.fromkeys(("SimpleRNNCell", "GRUCell", "LSTMCell"), _step),
    "Bidirectional": _bidirectional,
}
