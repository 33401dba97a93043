"""The figures of each layer and of the whole graph, each worked out when first asked for."""

from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

from cnncalc.analysis.memory.inference import live_values
from cnncalc.analysis.receptive_field import receptive_fields
from cnncalc.core.diagnostics import ModelError
from cnncalc.core.numbers import Number
from cnncalc.core.shape import DTYPE_BYTES, Shape
from cnncalc.graph import Graph, Node
from cnncalc.layers import Layer
from cnncalc.layers.base import Shapes, Weights


class Cost(NamedTuple):
    params: int
    buffers: int
    macs: int
    flops: int
    activation_bytes: int


class LayerFigures(NamedTuple):
    name: str
    type: str
    shape: Shape
    params: int
    buffers: int
    macs: int
    flops: int
    activation_bytes: int
    receptive_field: tuple[int, ...] | None
    jump: tuple[Number, ...] | None
    node: Node


class Totals(NamedTuple):
    params: int
    buffers: int
    macs: int
    flops: int
    weight_bytes: int
    activation_bytes: int
    peak_bytes: int


class Analysis:
    """The figures of one graph. Lists follow the order of `graph.nodes`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def costs(self) -> list[Cost]:
        batch, value_bytes = self.graph.batch, DTYPE_BYTES[self.graph.dtype]
        counted: set[str] = set()
        costs = []
        for node in self.graph.nodes:
            cost = _cost(node.layer, node.input_shapes, node.shape, batch, value_bytes)
            if node.share is not None:
                cost = cost._replace(params=0, buffers=0)
            elif node.tied:
                params = _count_once(node.layer.weights(node.input_shapes, node.shape), node, counted)
                buffers = _count_once(node.layer.buffers(node.input_shapes, node.shape), node, counted)
                cost = cost._replace(params=params, buffers=buffers)
            costs.append(cost)
        return costs

    @cached_property
    def layers(self) -> list[LayerFigures]:
        rows = zip(self.graph.nodes, self.costs, receptive_fields(self.graph), strict=True)
        return [
            LayerFigures(node.name, node.layer.type_name, node.shape, *cost, *field, node) for node, cost, field in rows
        ]

    @cached_property
    def by_name(self) -> dict[str, LayerFigures]:
        return {layer.name: layer for layer in self.layers}

    @cached_property
    def live_bytes(self) -> list[int]:
        """The activation memory that is alive during each step."""
        scale = self.graph.batch * DTYPE_BYTES[self.graph.dtype]
        return [values * scale for values in live_values(self.graph)]

    @cached_property
    def totals(self) -> Totals:
        """Raises `ModelError` for a graph that is not complete, since a partial total would mislead."""
        graph = self.graph
        if not graph.complete:
            raise ModelError(graph.diagnostics)
        value_bytes = DTYPE_BYTES[graph.dtype]
        inputs = Cost(0, 0, 0, 0, sum(map(prod, graph.inputs.values())) * graph.batch * value_bytes)
        params, buffers, macs, flops, activation_bytes = map(sum, zip(inputs, *self.costs, strict=True))
        peak_bytes = max(self.live_bytes, default=inputs.activation_bytes)
        return Totals(params, buffers, macs, flops, (params + buffers) * value_bytes, activation_bytes, peak_bytes)


def count_values(arrays: Weights) -> int:
    return sum(map(prod, arrays.values()))


def count_flops(macs: int, other_flops: int) -> int:
    return 2 * macs + other_flops


@lru_cache(maxsize=4096)
def _cost(layer: Layer, inputs: Shapes, output: Shape, batch: int, value_bytes: int) -> Cost:
    return layer_cost(layer, inputs, output, batch, value_bytes)


def layer_cost(layer: Layer, inputs: Shapes, output: Shape, batch: int, value_bytes: int) -> Cost:
    macs = layer.macs(inputs, output)
    return Cost(
        count_values(layer.weights(inputs, output)),
        count_values(layer.buffers(inputs, output)),
        macs * batch,
        count_flops(macs, layer.other_flops(inputs, output)) * batch,
        prod(output) * batch * value_bytes,
    )


def _count_once(arrays: Weights, node: Node, counted: set[str]) -> int:
    count = 0
    for name, shape in arrays.items():
        key = node.tied.get(name) if node.tied else None
        if key is None or key not in counted:
            count += prod(shape)
        if key is not None:
            counted.add(key)
    return count
