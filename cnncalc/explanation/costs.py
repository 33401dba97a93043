"""The working of a layer's weights, arithmetic and memory, and what convolving or pooling saves."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set
from math import prod
from typing import Any, NamedTuple

from cnncalc.analysis.figures import count_flops
from cnncalc.core.dtypes import DTYPE_BITS, size_in_bytes
from cnncalc.core.window import Window
from cnncalc.core.wording import listed
from cnncalc.explanation.expression import tidy
from cnncalc.explanation.outputs import Traced, for_class
from cnncalc.explanation.steps import Section, Step
from cnncalc.explanation.terms import ratio, symbol
from cnncalc.explanation.windows import overlap_note
from cnncalc.graph import Graph, Node, Value
from cnncalc.layers import Conv, Dense, Layer, LocallyConnected
from cnncalc.layers.base import Role
from cnncalc.layers.convolution import Convolution
from cnncalc.layers.pooling import Pooling

_STORED: list[tuple[Role, str, str]] = [("param", "parameters", "UY"), ("buffer", "buffers", "QT")]


def bytes_of(count: int, dtype: str) -> int:
    width, spare_bits = divmod(DTYPE_BITS[dtype], 8)
    return size_in_bytes(count, dtype) if spare_bits else count * symbol("b", width, f"bytes for each {dtype} value")


class Holdings(NamedTuple):
    """What a node has beyond what its layer's formulas show."""

    dtype: str
    further: tuple[Value, ...]
    shared: tuple[int, int]  # the parameters and buffers that count at an earlier layer
    carried: tuple[int, int]  # those that the model keeps beside the layer's own


def holdings(graph: Graph, node: Node) -> Holdings:
    known, own = node.layer_arrays, graph.own_arrays(node)

    def sizes(names: Set[str]) -> tuple[int, int]:
        arrays = [node.arrays[name] for name in names]
        params, buffers = (sum(each.size for each in arrays if each.role == role) for role in ("param", "buffer"))
        return params, buffers

    return Holdings(node.dtype, node.outputs[1:], sizes(known.keys() - own.keys()), sizes(own.keys() - known.keys()))


def cost_sections(traced: Traced, batch: int, held: Holdings) -> Iterator[Section]:
    layer, inputs, output = traced[:3]
    samples = 1 if batch == 1 else symbol("B", batch, "samples in the batch")
    yield Section("weights", list(_stored(traced, held)), _sentences(layer.about_arrays()))
    yield from for_class(_SAVINGS, layer)(traced)
    macs = layer.count_macs(inputs, output) * samples
    flops = count_flops(symbol("MACs", macs, "") if macs else 0, layer.other_flops(inputs, output) * samples)
    yield Section("work", [Step("MACs", tidy(macs)), Step("FLOPs", tidy(flops))], _sentences(layer.about_work()))
    written = bytes_of(prod(output) * samples, held.dtype)
    if held.further:
        parts = listed([value.name.rpartition(":")[2] for value in held.further])
        written += symbol("A", sum(value.bytes(batch) for value in held.further), f"the bytes of its {parts}")
    yield Section("memory", [Step("output", tidy(written), unit="bytes")])


def _sentences(remark: str) -> list[str]:
    return [remark] if remark else []


def _stored(traced: Traced, held: Holdings) -> Iterator[Step]:
    for (role, what, letters), shared, carried in zip(_STORED, held.shared, held.carried, strict=True):
        count = own = traced.layer.count(role, traced.inputs, traced.output)
        if shared:
            count -= symbol(letters[0], shared, f"{what} that are shared with an earlier layer, and counted there")
        if carried:
            count += symbol(
                letters[1], carried, f"{what} that the model keeps beside them, such as quantisation scales"
            )
        if own or carried or role == "param":
            yield Step(f"{role}s", tidy(count))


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
    elif layer.stated_sizes and any(old % new for old, new in zip(before, after, strict=True)):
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
    Pooling: _pooling,
}
