"""Rules about which layer follows which, and about what goes unused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from math import prod

from cnncalc import layers
from cnncalc.graph import Node, Origin
from cnncalc.layers import Conv, Dense, Dropout, Flatten, Identity
from cnncalc.layers.activation import Normalizer
from cnncalc.layers.convolution import Convolution
from cnncalc.linting.rules.registry import Finding, Network, rule

_LINEAR = (Convolution, Dense)
_TRANSPARENT = (Dropout, Flatten, Identity)
_SPOILS_SCORES = {
    layers.Relu: "all negative scores become the same",
    layers.Relu6: "all negative scores become the same",
    layers.Sigmoid: "scores stay within 0..1 and no prediction can be confident",
    layers.HardSigmoid: "scores stay within 0..1 and no prediction can be confident",
    layers.Softmax: "scores stay within 0..1 and no prediction can be confident",
}


@rule("warning")
def unused_layer(network: Network) -> Iterator[Finding]:
    """A layer reaches no output.

    Its costs are in the totals, but it can't change the result. Usually a `from` names the wrong layer, or a second
    head is missing from `outputs`. For a model file, it also reports weights that the graph does not use.

    Bad:
        input: 16
        layers:
          - dense: {name: box, units: 4}
          - dense: {name: label, units: 10, from: input}

    Good:
        input: 16
        layers:
          - dense: {name: box, units: 4}
          - dense: {name: label, units: 10, from: input}
        outputs: [box, label]
    """
    graph = network.graph
    if not graph.complete:
        return
    leads_to: dict[str, Node | None] = dict.fromkeys(graph.outputs)  # None for an output, or else a dead end
    for node in reversed(graph.nodes):
        end = leads_to.setdefault(node.name, node)
        for source in (*node.sources, node.like) if node.like else node.sources:
            if end is None or source not in leads_to:
                leads_to[source] = end
    sizes = Counter(end.name for name, end in leads_to.items() if end and name in network.nodes)
    used = [node.origin.calls for node in graph.nodes if sizes and not leads_to[node.name]]
    used_calls = {calls[depth:] for calls in used for depth in range(len(calls))}
    for name, size in reversed(sizes.items()):
        position, calls, ignore = origin = network.nodes[name].origin
        if (owner := network.nodes.get(name.rpartition(".")[0])) and owner.origin == origin and size > 1:
            name, size = owner.name, size - 1  # the item, and not its `activation`
        # Where a whole block call is unused, the call is at fault and not the block's last line.
        unused = sum(calls[depth:] not in used_calls for depth in range(len(calls)))
        before = f", nor do the {size - 1} layers that lead" if size > 2 else ", nor does the layer that leads"
        yield Finding(
            Origin((position, *calls)[unused], calls[unused:], ignore),
            name,
            f"{name} reaches no output" + f"{before} to it" * (size > 1),
            "remove it, read it in a later layer's `from`, or list it under `outputs`" if position else "remove it",
        )


@rule("warning")
def unused_variable(network: Network) -> Iterator[Finding]:
    """Nothing reads one of the `vars`.

    Changing it, or giving it with `--set`, has no effect. Often the number was written out where the variable belongs.

    Bad:
        input: 16
        vars: {classes: 10}
        layers:
          - dense: 10

    Good:
        input: 16
        vars: {classes: 10}
        layers:
          - dense: classes
    """
    for name, origin in network.graph.spec.unused_variables.items():
        yield Finding(origin, None, f"the variable `{name}` is never read", "use it, remove it, or move it to `meta`")


@rule("warning")
def missing_activation(network: Network) -> Iterator[Finding]:
    """Two convolutions or dense layers have nothing but dropout or flatten between them.

    Two linear maps make one linear map, so the second adds cost and no power. Deliberate factorisations are fine:
    depthwise then pointwise, 1×n then n×1, and a linear 1×1 bottleneck before a wider 1×1.

    Bad:
        input: 784
        layers:
          - dense: 128
          - dense: 10

    Good:
        input: 784
        layers:
          - dense: {units: 128, activation: relu}
          - dense: 10
    """
    for node in network.graph.nodes:
        if isinstance(node.layer, _LINEAR):
            first = network.feeder(node, _TRANSPARENT)
            if first and _is_learned_and_linear(first) and _is_learned_and_linear(node) and not _factorise(first, node):
                yield Finding(
                    node.origin,
                    node.name,
                    f"there is no activation between {first.name} and {node.name}, so they act as one linear layer",
                    f"add an activation such as `relu` after {first.name}",
                    partner=first,
                )


def _is_learned_and_linear(node: Node) -> bool:
    return isinstance(node.layer, _LINEAR) and getattr(node.layer, "kind", "param") == "param"


def _factorise(first: Node, second: Node) -> bool:
    if len(first.shape) == 1 or len(second.shape) == 1:
        return False
    wide, then_wide, channels = _wide_axes(first), _wide_axes(second), first.input_shapes[0][0]
    if then_wide:
        return bool(wide) and not wide & then_wide
    if not wide and channels >= first.shape[0] < second.shape[0]:
        return True
    layer = first.layer
    return isinstance(layer, layers.DepthwiseConv) or (isinstance(layer, Conv) and layer.groups == channels > 1)


def _wide_axes(node: Node) -> set[int]:
    sizes = node.layer.kernel_sizes(node.shape) if isinstance(node.layer, Convolution) else ()
    return {axis for axis, size in enumerate(sizes) if size > 1}


@rule("warning")
def single_class_softmax(network: Network) -> Iterator[Finding]:
    """A softmax over one value always gives 1.

    Its gradient is 0, so nothing before it learns. One score for a yes-or-no answer takes a sigmoid.

    Bad:
        input: 16
        layers:
          - dense: {units: 1, activation: softmax}

    Good:
        input: 16
        layers:
          - dense: {units: 1, activation: sigmoid}
    """
    for node in network.graph.nodes:
        if isinstance(node.layer, Normalizer) and node.shape[node.layer.axis] == 1:
            yield Finding(
                node.origin,
                node.name,
                f"{node.name} is taken over a single value, so it is always {int(type(node.layer) is layers.Softmax)}",
                "use `sigmoid` for one yes-or-no score, or give the layer before it one output for each class"
                + "; or choose another `axis`" * (prod(node.shape) > 1),
            )


@rule("warning")
def activation_before_softmax(network: Network) -> Iterator[Finding]:
    """A ReLU, a sigmoid or another softmax feeds a softmax.

    A softmax needs unbounded scores. After a ReLU it can't tell unlikely classes apart, and after a sigmoid or
    softmax no class can be more than e times as likely as another.

    Bad:
        input: 16
        layers:
          - dense: {units: 10, activation: relu}
          - softmax

    Good:
        input: 16
        layers:
          - dense: 10
          - softmax
    """
    for node in network.graph.nodes:
        if isinstance(node.layer, Normalizer):
            first = network.feeder(node, (*_TRANSPARENT, layers.Reshape, layers.Permute))
            if first and (effect := _SPOILS_SCORES.get(type(first.layer))):
                message = f"{first.name} feeds {node.name}, so {effect}"
                yield Finding(node.origin, node.name, message, f"remove {first.name}", partner=first)
