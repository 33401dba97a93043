"""The working of a layer's weights, arithmetic and memory, and what convolving or pooling saves."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from typing import Any

from cnncalc.analysis.figures import count_flops
from cnncalc.core.dtypes import DTYPE_BITS, size_in_bytes
from cnncalc.core.window import Window
from cnncalc.explanation.expression import tidy
from cnncalc.explanation.outputs import Traced, for_class
from cnncalc.explanation.steps import Section, Step
from cnncalc.explanation.terms import ratio, symbol
from cnncalc.explanation.windows import overlap_note
from cnncalc.layers import Conv, Dense, Layer, LocallyConnected
from cnncalc.layers.convolution import Convolution
from cnncalc.layers.pooling import AdaptivePool, GlobalPool, Pool


def value_bytes(dtype: str) -> int:
    bits = DTYPE_BITS[dtype]
    return symbol("b", bits // 8, f"bytes for each {dtype} value")


def bytes_of(count: int, dtype: str) -> int:
    return size_in_bytes(count, dtype) if DTYPE_BITS[dtype] % 8 else count * value_bytes(dtype)


def cost_sections(traced: Traced, batch: int, dtype: str, params: int, buffers: int) -> Iterator[Section]:
    """`params` and `buffers` are what the layer adds to the totals: less than it holds, if it shares some."""
    layer, inputs, output = traced[:3]
    samples = 1 if batch == 1 else symbol("B", batch, "samples in the batch")
    held, work = partial(layer.count, inputs=inputs, output=output), layer.count_macs(inputs, output) * samples
    stored = [Step("params", tidy(_unshared(held("param"), params, "U", "parameters")))]
    stored += [Step("buffers", tidy(_unshared(held("buffer"), buffers, "Q", "buffers")))] * bool(held("buffer"))
    yield Section("weights", stored, _sentences(layer.about_arrays()))
    yield from for_class(_SAVINGS, layer)(traced)
    macs = symbol("MACs", work, "") if work else 0
    flops = count_flops(macs, layer.other_flops(inputs, output) * samples)
    yield Section("work", [Step("MACs", tidy(work)), Step("FLOPs", tidy(flops))], _sentences(layer.about_work()))
    yield Section("memory", [Step("output", tidy(bytes_of(prod(output) * samples, dtype)), unit="bytes")])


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
        "fully connected": Dense(units=prod(output), bias=False).count("param", ((prod(inputs[0]),),), output),
        "locally connected": layer.count_macs(inputs, output),  # a weight of its own for each multiplication
        "shared": sum(map(prod, shared.arrays(inputs, output).values())),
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
