"""How large each tensor's values are likely to be, so that weights can be scaled to keep a deep network finite.

A magnitude is a root mean square, guessed from the layer types alone for inputs of magnitude 1. Measuring it would
be more exact, but would make the weights depend on the input.
"""

from __future__ import annotations

from collections.abc import Callable
from math import hypot, prod, sqrt

from cnncalc import layers
from cnncalc.graph import Graph

_RESTORING = (
    *(layers.Conv, layers.DepthwiseConv, layers.SeparableConv, layers.LocallyConnected, layers.ConvTranspose),
    *(layers.Dense, layers.Embedding, layers.BatchNorm, layers.LayerNorm, layers.GroupNorm, layers.InstanceNorm),
)
_RECTIFYING = (
    *(layers.Relu, layers.Relu6, layers.LeakyRelu, layers.PRelu),
    *(layers.Gelu, layers.Silu, layers.Mish, layers.HardSwish),
)
_RULES: dict[type[layers.Layer], Callable[[list[float]], float]] = {
    **dict.fromkeys(_RESTORING, lambda _: 1.0),
    **dict.fromkeys(_RECTIFYING, lambda arriving: arriving[0] * sqrt(0.5)),
    **dict.fromkeys((layers.Sigmoid, layers.HardSigmoid), lambda _: 0.55),
    **dict.fromkeys((layers.Add, layers.Subtract), lambda arriving: hypot(*arriving)),
    layers.Multiply: prod,
    layers.Tanh: lambda arriving: min(arriving[0], 0.8),
}


def expected_magnitudes(graph: Graph) -> dict[str, float]:
    magnitudes = dict.fromkeys(graph.inputs, 1.0)
    sums = set()
    for node in graph.nodes:
        arriving = [magnitudes[source] for source in node.sources] or [1.0]
        rule = _RULES.get(type(node.layer), max)
        if isinstance(node.layer, layers.Add):
            sums.add(node.name)
        elif isinstance(node.layer, _RECTIFYING) and node.sources[0] in sums:
            rule = max  # a residual sum is mostly positive already
        magnitudes |= dict.fromkeys([value.name for value in node.outputs], min(max(rule(arriving), 1e-3), 1e6))
    return magnitudes
