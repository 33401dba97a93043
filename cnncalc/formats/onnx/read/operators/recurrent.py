"""Recurrent layers."""

from __future__ import annotations

from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.formats.importer import Const, Tensor
from cnncalc.formats.importer.general import stated
from cnncalc.formats.importer.images import samples
from cnncalc.formats.importer.reshaping import reshaped, transposed
from cnncalc.formats.importer.slicing import flipped
from cnncalc.formats.importer.tensors import spoken, stored
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.program import invalid

_CLASSES: dict[str, Any] = {"RNN": layers.Rnn, "GRU": layers.Gru, "LSTM": layers.Lstm}
_INPUTS = {"weight_ih": 1, "weight_hh": 2, "bias_ih": 3, "bias_hh": 3}


def _layer(call: Call) -> layers.Recurrent:
    kind, ways = _CLASSES[call.op], call.dims(1)[0]
    bias = call.const(3, "biases") if call.given(3) else Const((), fill=0)
    layer: layers.Recurrent = kind(
        units=call.attribute("hidden_size", int, call.dims(2)[-1]),
        bidirectional=ways == 2,
        return_sequences=not call.flag("unread"),
        bias=not bias.is_filled_with(0),
        recurrent_bias=2 * sum(array.size for array in bias.arrays) != bias.size,  # or half of it is made of zeros
        nonlinearity="relu" if "Relu" in call.attribute("activations", tuple, ()) else "tanh",
        **{"reset_after": call.flag("linear_before_reset")} if kind is layers.Gru else {},
    )
    if ways > 2 or prod(call.dims(2)) != ways * layer.gates * layer.width**2:
        raise invalid(f"has recurrent weights of {spoken(call.dims(2))} for {layer.width:,} units")
    # The last hidden state is what a layer gives in place of a sequence.
    return layer.replace(return_state=any(call.step.outputs[2 - layer.return_sequences :]))


def _weights(call: Call, layer: layers.Recurrent, channels: int) -> dict[str, Const]:
    """ONNX holds both directions in one array, and both biases too."""
    weights = {}
    for name, shape in layer.arrays(((channels, 1),), ()).items():
        whole = call.const(_INPUTS[name.partition("_l")[0]], "weights")
        call.importer.holders.update({array.key: call.name for array in whole.arrays})
        if whole.arrays:
            key = f"{'+'.join(str(array.key) for array in whole.arrays)}:{name}"
            weights[name] = stored(whole.arrays[0]._replace(key=key, shape=shape))._replace(scales=whole.scales)
    return weights


def _first_states(call: Call, layer: layers.Recurrent, batch: int) -> list[Tensor]:
    """Constants add no work, so they are left out unless a computed state comes after them."""
    given = [call.given(index) for index in (5, 6)[: len(layer.states)]]
    while given and not isinstance(given[-1], Tensor):
        given.pop()
    states = []
    for state in given:
        x = call.tensor_of(state or Const(call.dims(6), fill=0))
        x = x if call.flag("layout") else transposed(call, x, (1, 0, 2), "state")
        states.append(samples(call, reshaped(call, x, (batch, layer.directions * layer.width), "state")))
    return states


@operator("RNN GRU LSTM")
def _recurrent(call: Call) -> list[Tensor]:
    layer, batch_first = _layer(call), call.flag("layout")
    x = samples(call, transposed(call, call.tensor(), (0, 2, 1) if batch_first else (1, 2, 0), "permute"))
    call.check_arriving(x, 1, prod(call.dims(1)) // (layer.directions * layer.gates * layer.width), "channels")
    (batch, channels, steps), each = call.full_dims(x), (layer.directions, layer.width)
    is_reversed = call.attribute("direction", str, "") == "reverse"
    x = flipped(call, x, [2], "reverse") if is_reversed else x
    sources = [x, *_first_states(call, layer, batch)]
    if x.folded:
        first, *states = _side_by_side(call, layer, sources)
    else:
        node = call.add(layer, sources, weights=_weights(call, layer, channels))
        first, *states = [call.result(value.name, x) for value in call.builder.node(node).outputs]  # type: ignore[union-attr]
    results = [first]
    if layer.return_sequences:  # or else nothing reads the first output
        y = flipped(call, first, [2], "reverse") if is_reversed else first
        results = [transposed(call, y, (0, 2, 1) if batch_first else (2, 0, 1), "permute")]
        if not call.flag("joined"):  # the directions have an axis of their own
            y = reshaped(call, results[0], (*((batch, steps) if batch_first else (steps, batch)), *each), "reshape")
            results = [y if batch_first else transposed(call, y, (0, 2, 1, 3), "permute")]
    for name, state in zip(call.step.outputs[1:], states or [first], strict=False):
        state = reshaped(call, state, (batch, *each), "state") if name else state
        results.append(state if batch_first or not name else transposed(call, state, (1, 0, 2), "state"))
    return results


def _side_by_side(call: Call, layer: layers.Recurrent, sources: list[Tensor]) -> list[Tensor]:
    """Several sequences in each sample, as in a dual-path network. No layer runs those, but their figures add up."""
    (count, *shape), batch = sources[0].dims, call.full_dims(sources[0])[0]
    inputs = (tuple(shape),)
    output = layer.output_shape(inputs)
    macs = count * layer.count_macs(inputs, output)
    whole = layers.Custom(macs=macs, flops=2 * macs + count * layer.other_flops(inputs, output))
    first = stated(call, whole, sources, (batch, *output))
    states = layer.further_outputs(inputs, output).items()
    return [
        first,
        *(stated(call, layers.Operator(op="view"), [first], (batch, *dims), (), name) for name, dims in states),
    ]
