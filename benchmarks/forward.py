"""One forward pass of the NumPy backend beside PyTorch's, with weights ready and each side's default threads."""

from __future__ import annotations

import numpy as np
import torch
from peers import build_module
from timing import calls_in_turns

from cnncalc import layers
from cnncalc.formats.pytorch.write.writer import write
from cnncalc.graph import Graph
from cnncalc.verification.backend import ForwardPass, RandomWeights


class _ReadyWeights(RandomWeights):
    def __init__(self) -> None:
        super().__init__(0)
        self._made = {}

    def make(self, key, *arguments):
        if key not in self._made:
            self._made[key] = super().make(key, *arguments)
        return self._made[key]


def compare_forward(graph: Graph, turns: int) -> list[float]:
    """cnncalc's seconds and PyTorch's. Each reads its inputs in its own order in memory, as inside a network."""
    module = build_module(write(graph))
    weights, generator = _ReadyWeights(), np.random.default_rng(0)
    takes_codes = isinstance(graph.nodes[0].layer, layers.Embedding)
    inputs = {
        name: np.moveaxis(generator.random((graph.batch, *shape[1:], shape[0]), np.float32), -1, 1)
        for name, shape in graph.inputs.items()
    }
    if takes_codes:
        inputs = {name: np.floor(values * graph.nodes[0].layer.vocabulary) for name, values in inputs.items()}
    tensors = [torch.tensor(values.copy(), dtype=torch.long if takes_codes else None) for values in inputs.values()]
    with torch.inference_mode():
        return calls_in_turns([lambda: list(ForwardPass(graph, weights, inputs)), lambda: module(*tensors)], turns)
