"""The working of a layer's weights, arithmetic and memory, and what convolving or pooling saves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

from cnncalc.analysis.figures import count_flops, count_values, layer_cost
from cnncalc.core.shape import DTYPE_BYTES
from cnncalc.core.window import Window
from cnncalc.explanation.expression import tidy
from cnncalc.explanation.outputs import Traced, for_class
from cnncalc.explanation.remarks import weights_remark, work_remark
from cnncalc.explanation.steps import Section, Step
from cnncalc.explanation.terms import ratio, symbol
from cnncalc.explanation.windows import overlap_note
from cnncalc.layers import Conv, Dense, Layer, LocallyConnected
from cnncalc.layers.convolution import Convolution, Storable
from cnncalc.layers.pooling import AdaptivePool, GlobalPool, Pool


def value_bytes(dtype: str) -> int:
    return symbol("b", DTYPE_BYTES[dtype], f"bytes for each {dtype} value")


def cost_sections(traced: Traced, batch: int, dtype: str, params: int, buffers: int) -> Iterator[Section]:
    """`params` and `buffers` are what the layer adds to the totals: less than it holds, if it shares some."""
    layer, inputs, output = traced[:3]
    samples = 1 if batch == 1 else symbol("B", batch, "samples in the batch")
    cost = layer_cost(layer, inputs, output, samples, value_bytes(dtype))
    stored = [Step("params", tidy(_unshared(cost.params, params, "U", "parameters")))]
    stored += [Step("buffers", tidy(_unshared(cost.buffers, buffers, "Q", "buffers")))] * bool(cost.buffers)
    yield Section("weights", stored, _sentences(weights_remark(layer)))
    yield from for_class(_SAVINGS, layer)(traced)
    macs = symbol("MACs", cost.macs, "") if cost.macs else 0
    flops = count_flops(macs, layer.other_flops(inputs, output) * samples)
    yield Section("work", [Step("MACs", tidy(cost.macs)), Step("FLOPs", tidy(flops))], _sentences(work_remark(layer)))
    yield Section("memory", [Step("output", tidy(cost.activation_bytes), unit="bytes")])


def _sentences(remark: str) -> list[str]:
    return [remark] if remark else []


def _unshared(held: int, counted: int, letter: str, what: str) -> int:
    if held == counted:
        return held
    return held - symbol(letter, held - counted, f"{what} that are shared with an earlier layer, and counted there")


def _sharing(traced: Traced) -> Iterator[Section]:
    layer: Any = traced.layer.replace(bias=False)
    inputs, output = traced.inputs, traced.output
    local = isinstance(layer, LocallyConnected)
    shared: Any = Conv(filters=layer.filters, kernel=layer.kernel, bias=False) if local else layer
    counts = {
        "fully connected": count_values(Dense(units=prod(output), bias=False).weights(((prod(inputs[0]),),), output)),
        "locally connected": layer.macs(inputs, output),  # a weight of its own for each multiplication
        "shared": count_values((shared.arrays if isinstance(shared, Storable) else shared.weights)(inputs, output)),
    }
    note = f"Weights for the same output, without biases; here they are {'local' if local else 'shared'}."
    yield Section("sharing", [Step(name, tidy(count)) for name, count in counts.items()], [note])


def _pooling(traced: Traced) -> Iterator[Section]:
    layer, before, after = traced.layer, traced.inputs[0][1:], traced.output[1:]
    if traced.slide:
        note = overlap_note([axis for axis in traced.slide.windows if isinstance(axis, Window)])
    elif isinstance(layer, AdaptivePool) and any(old % new for old, new in zip(before, after, strict=True)):
        note = (
            "The output does not divide the input, so windows overlap: along an axis, they read the input plus the "
            "output, less the greatest common divisor of the two."
        )
    else:
        note = "One window covers each channel." if prod(after) == 1 else "The windows do not overlap."
    if prod(after) > prod(before):
        yield Section("pooling", [], ["Nothing is discarded: the output is larger than the input.", note])
    else:
        yield Section("pooling", [Step("discarded", tidy(1 - ratio(prod(after), prod(before))), unit="share")], [note])


_SAVINGS: dict[type, Callable[[Traced], Iterator[Section]]] = {
    Layer: lambda _: iter(()),
    Convolution: _sharing,
    **dict.fromkeys((Pool, GlobalPool, AdaptivePool), _pooling),
}
