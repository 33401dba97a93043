"""Notes on parameters that could be saved."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from cnncalc.core.wording import called
from cnncalc.graph import Node
from cnncalc.linting.rules.network import Network, is_learned_and_linear
from cnncalc.linting.rules.registry import Finding, rule


@rule("note")
def redundant_bias(network: Network) -> Iterator[Finding]:
    """A layer adds a bias straight before batch norm.

    Batch norm subtracts each channel's mean, and the bias with it.

    Example:
      input: 32x32x3
      layers:
    -   - conv: {filters: 8, kernel: 3}
    +   - conv: {filters: 8, kernel: 3, bias: false}
        - batchnorm
    """
    for node in network.graph.nodes:
        if node.layer.type_name == "batchnorm" and (biased := network.feeder(node)) and is_learned_and_linear(biased):
            bias = biased.arrays.get("bias")
            if bias and bias.shape == biased.shape[:1] and not biased.layer.given().get("axis"):
                yield Finding(
                    biased.origin,
                    biased.name,
                    f"the bias of {called(biased.name)} has no effect, since {called(node.name)} subtracts the mean",
                    f"set `bias: false` on {called(biased.name)}"
                    if network.graph.spec.item_outputs
                    else "leave the bias out",
                    partner=node,
                )


@rule("note")
def dense_dominates(network: Network) -> Iterator[Finding]:
    """One dense layer after a flatten holds most of the parameters.

    It has a weight for every position, so it overfits easily and ties the network to one input size. Global pooling,
    or more downsampling before it, is far smaller.

    Example:
      input: 32x32x3
      layers:
        - conv: {filters: 16, kernel: 3, activation: relu}
    -   - flatten
    +   - global_avgpool
        - dense: 10
    """
    graph = network.graph
    total = 0
    for index, node in enumerate(graph.nodes if graph.complete else ()):
        flatten = network.feeder(node, lambda layer: layer.passes_on) if node.layer.type_name == "dense" else None
        if not flatten or flatten.layer.type_name != "flatten":
            continue
        while (before := graph.node(flatten.sources[0])) and (before.layer.passes_on or before.layer.reorders):
            flatten = before  # the channels are where they were before the axes were moved
        volume, params = flatten.input_shapes[0], network.analysis.costs[index].params
        total = total or sum([cost.params for cost in network.analysis.costs])
        if prod(volume[1:]) > 1 and total < 2 * params < 2 * total and not _takes_the_input(flatten, network):
            pooled = params - (prod(volume) - volume[0]) * node.shape[0]
            yield Finding(
                node.origin,
                node.name,
                f"{called(node.name)} holds {params * 100 // total}% of the parameters ({params:,} of {total:,}), "
                f"as it connects all of {network.shown(volume)} to {node.shape[0]:,} units",
                f"with `global_avgpool` after {called(flatten.sources[0])}, in place of flattening, "
                f"it would hold {pooled:,}",
                partner=flatten,
            )


def _takes_the_input(node: Node, network: Network) -> bool:
    """At most normalised or dropped out, as in a plain perceptron, where pooling would leave only the mean colour."""
    while (before := network.graph.node(node.sources[0])) and before.layer.in_place:
        node = before
    return before is None
