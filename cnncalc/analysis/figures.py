"""The figures of each layer and of the whole graph, each worked out when first asked for."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

from cnncalc.analysis.liveness import live_bytes
from cnncalc.analysis.receptive_field import receptive_fields
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.dtypes import size_in_bytes
from cnncalc.core.numbers import Number
from cnncalc.core.shape import Shape
from cnncalc.graph import Array, Graph, Node
from cnncalc.layers.base import Layer, Shapes

_FEW_ROWS = 30


class Cost(NamedTuple):
    """What one node adds to the totals. An array counts at the first node that holds it."""

    params: int
    buffers: int
    macs: int
    flops: int
    activation_bytes: int
    trainable_params: int
    weight_bytes: int


class LayerFigures(NamedTuple):
    name: str
    type: str
    shape: Shape
    params: int
    buffers: int
    macs: int
    flops: int
    activation_bytes: int
    trainable_params: int
    weight_bytes: int
    receptive_field: tuple[int, ...] | None
    jump: tuple[Number, ...] | None
    local_field: tuple[int, ...] | None  # the receptive field, leaving aside what depends on a whole axis
    whole_input: bool  # whether each value also depends on all of some axis of the input
    dtype: str  # of its output
    node: Node
    groups: tuple[str, ...]  # levels above its name, where names have none to fold by


class Totals(NamedTuple):
    params: int
    buffers: int
    macs: int
    flops: int
    weight_bytes: int
    activation_bytes: int
    peak_bytes: int
    trainable_params: int
    unused_params: int


class Analysis:
    """The figures of one graph. Lists follow the order of `graph.nodes`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def costs(self) -> list[Cost]:
        graph, batch, sizes = self.graph, self.graph.batch, self._value_bytes
        costs = []
        for node in graph.nodes:
            macs, flops = _work(node.layer, node.input_shapes, node.shape)
            params, buffers, trainable, stored = _stored(graph.own_arrays(node).values()) if node.arrays else (0,) * 4
            written = sum([sizes[value.name] for value in node.outputs]) if node.outputs[1:] else sizes[node.name]
            costs.append(Cost(params, buffers, macs * batch, flops * batch, written, trainable, stored))
        return costs

    @cached_property
    def layers(self) -> list[LayerFigures]:
        rows = zip(self.graph.nodes, self.costs, receptive_fields(self.graph), _groups(self.graph), strict=True)
        return [
            LayerFigures(node.name, node.layer.type_name, node.shape, *cost, *field, node.dtype, node, groups)
            for node, cost, field, groups in rows
        ]

    @cached_property
    def by_name(self) -> dict[str, LayerFigures]:
        return {layer.name: layer for layer in self.layers}

    @cached_property
    def input_bytes(self) -> list[int]:
        return [self._value_bytes[name] for name in self.graph.inputs]

    @cached_property
    def live_bytes(self) -> list[int]:
        """The activation memory that is alive during each step."""
        return live_bytes(self.graph, self._value_bytes)

    @cached_property
    def totals(self) -> Totals:
        """Raises `ModelError` for a graph that is not complete, since a partial total would mislead."""
        if not self.graph.complete:
            raise ModelError(self.graph.diagnostics)
        return self._summed()

    @cached_property
    def partial_totals(self) -> Totals | None:
        """Where unknown operators are all that is wrong, the least that the totals can be: those of the rest."""
        errors = {each.rule for each in self.graph.errors}
        return self._summed()._replace(unused_params=0) if errors == {"unsupported-op"} and self.graph.nodes else None

    @cached_property
    def _value_bytes(self) -> dict[str, int]:
        batch = self.graph.batch
        return {name: value.bytes(batch) for name, value in self.graph.values.items()}

    def _summed(self) -> Totals:
        inputs = Cost(0, 0, 0, 0, sum(self.input_bytes), 0, 0)
        summed = Cost(*map(sum, zip(inputs, *self.costs, strict=True)))
        return Totals(
            **summed._asdict(),
            peak_bytes=max(self.live_bytes, default=inputs.activation_bytes),
            unused_params=_stored(self.graph.unused_arrays)[0],
        )


def count_flops(macs: int, other_flops: int) -> int:
    return 2 * macs + other_flops


def _groups(graph: Graph) -> list[tuple[str, ...]]:
    tops = len({node.name.partition(".")[0] for node in graph.nodes})
    if tops <= max(_FEW_ROWS, len(graph.nodes) // 3):
        return [()] * len(graph.nodes)
    from cnncalc.analysis.outline import outline

    return outline(graph)


@lru_cache(maxsize=4096)
def _work(layer: Layer, inputs: Shapes, output: Shape) -> tuple[int, int]:
    macs = layer.count_macs(inputs, output)
    return macs, count_flops(macs, layer.other_flops(inputs, output))


def _stored(arrays: Iterable[Array]) -> tuple[int, int, int, int]:
    """Their parameters, buffers, trainable parameters and bytes."""
    params = buffers = trainable = stored = 0
    for _, shape, dtype, role, is_trainable in arrays:
        size = prod(shape)
        if role == "param":
            params += size
            trainable += size * is_trainable
        elif role == "buffer":
            buffers += size
        else:
            continue
        stored += size_in_bytes(size, dtype)
    return params, buffers, trainable, stored
