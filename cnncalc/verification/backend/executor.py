"""Runs a graph node by node, making weights when they are needed and freeing each tensor after its last use."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from cnncalc.core.diagnostics import CnncalcError
from cnncalc.core.shape import Shape
from cnncalc.graph import Graph, Node
from cnncalc.layers import Embedding
from cnncalc.verification.backend.arrays import Floats, channels_first
from cnncalc.verification.backend.context import KernelContext
from cnncalc.verification.backend.kernels import KERNELS
from cnncalc.verification.backend.magnitudes import expected_magnitudes
from cnncalc.verification.backend.threads import ThreadPool
from cnncalc.verification.backend.weights import Fill, RandomWeights


class Measurement(NamedTuple):
    shape: Shape
    params: int
    buffers: int
    macs: int
    flops: int


class KernelError(CnncalcError):
    """A layer could not run on the arrays that arrived."""

    def __init__(self, layer: str, reason: str) -> None:
        super().__init__(layer, reason)
        self.layer, self.reason = layer, reason

    def __str__(self) -> str:
        return f"{self.layer} could not run: {self.reason}"


class ForwardPass:
    """One pass over `inputs`, which have a batch axis and are left as they are; by default they are random.

    Iterating runs the nodes, and gives what was measured at each. `outputs` is ready after the last.
    """

    def __init__(self, graph: Graph, weights: RandomWeights, inputs: Mapping[str, Floats] | None = None) -> None:
        self._graph, self._weights, self._given = graph, weights, inputs
        self._magnitudes = expected_magnitudes(graph)
        self._kept: dict[Hashable, Floats] = {}  # the weights that other nodes use too
        self._reads_left = dict(Counter([*graph.outputs, *[name for node in graph.nodes for name in node.sources]]))
        self._tensors: dict[str, Floats] = {}
        self._holders: dict[int, int] = defaultdict(int)  # for each block of memory, the live views of it
        self._sizes: dict[str, Shape] = {}
        self._pool = ThreadPool()

    def __iter__(self) -> Iterator[Measurement]:
        for name in self._graph.inputs:
            if self._given is None:
                self._hold(name, self._random_input(name))
            else:
                self._hold(name, _read_only(self._given[name]))
        with self._pool.at_work():
            for node in self._graph.nodes:
                yield self._run(node)

    @property
    def outputs(self) -> dict[str, Floats]:
        return {name: self._tensors[name] for name in self._graph.outputs}

    def _random_input(self, name: str) -> Floats:
        channels, *sizes = self._graph.inputs[name]
        key, shape = f"input {name}", (self._graph.batch, *sizes, channels)
        if vocabulary := vocabulary_of(self._graph, name):
            return channels_first(self._weights.codes(key, shape, vocabulary))
        return channels_first(self._weights.make(key, shape, Fill()))

    def _run(self, node: Node) -> Measurement:
        inputs = [self._tensors[source] for source in node.sources]
        context = KernelContext(
            inputs,
            [self._is_spent(source) for source in node.sources[:2]],
            None if node.like is None else self._sizes[node.like],
            self._graph.batch,
            self._magnitudes[node.sources[0]] if inputs else 1.0,
            partial(self._stored, node),
            self._pool,
            checks_codes=self._given is not None,
        )
        try:
            # The logarithm or root of a random value is often no number, which changes no count.
            with np.errstate(all="ignore"):
                result = KERNELS[type(node.layer)](node.layer, context)
        except (ValueError, IndexError) as error:
            raise KernelError(node.name, str(error)) from error
        for value, tensor in zip(node.outputs, (result, *context.further), strict=True):
            self._hold(value.name, tensor)
        for source in node.sources:
            self._release(source)
        return Measurement(
            result.shape[1:], context.allocated["param"], context.allocated["buffer"], context.macs, context.flops
        )

    def _is_spent(self, name: str) -> bool:
        tensor = self._tensors[name]
        return self._reads_left[name] == 1 and self._holders[_memory(tensor)] == 1 and tensor.flags.writeable

    def _hold(self, name: str, tensor: Floats) -> None:
        self._sizes[name] = tensor.shape[2:]
        if name in self._reads_left:
            self._tensors[name] = tensor
            self._holders[_memory(tensor)] += 1

    def _release(self, name: str) -> None:
        self._reads_left[name] -= 1
        if not self._reads_left[name]:
            self._holders[_memory(self._tensors.pop(name))] -= 1

    def _stored(
        self, node: Node, name: str, shape: Sequence[int], fill: Fill, order: Sequence[int] | None
    ) -> tuple[Floats, int]:
        key = node.arrays[name].key if name in node.arrays else None
        if key in self._kept and self._kept[key].size == prod(shape):
            return self._kept[key].reshape(shape), 0
        array = self._weights.make(f"{node.name} {name}", shape, fill, order)
        if key in self._graph.shared_keys:
            self._kept[key] = array
        return array, array.size


def vocabulary_of(graph: Graph, name: str) -> int | None:
    """How many different codes an input may hold, if a layer looks it up."""
    layers = [user.layer for user in graph.users(name)]
    return min([layer.vocabulary for layer in layers if isinstance(layer, Embedding)], default=None)


def _memory(tensor: Floats) -> int:
    return id(tensor if tensor.base is None else tensor.base)


def _read_only(tensor: Floats) -> Floats:
    view = tensor.view()
    view.flags.writeable = False
    return view
