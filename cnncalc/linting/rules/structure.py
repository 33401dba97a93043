"""Rules about which layer follows which, and about what goes unused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from math import prod

from cnncalc.core.wording import called
from cnncalc.graph import Node, Origin
from cnncalc.linting.rules.network import Network, is_learned_and_linear
from cnncalc.linting.rules.registry import Finding, rule


@rule("warning")
def unused_layer(network: Network) -> Iterator[Finding]:
    """A layer reaches no output.

    Its costs are in the totals, but it can't change the result. Usually a `from` names the wrong layer, or a second
    head is missing from `outputs`. Weights that a pass never reaches, such as an auxiliary head's, are only a note.

    Example:
      input: 16
      layers:
        - dense: {name: box, units: 4}
        - dense: {name: label, units: 10, from: input}
    + outputs: [box, label]
    """
    graph = network.graph
    if not graph.complete or graph.last_use.keys() >= graph.values.keys():
        return
    # For each layer None if it leads to an output, or else a dead end.
    leads_to: dict[str, Node | None] = {node.name: None for node in map(graph.node, graph.outputs) if node}
    for node in reversed(graph.nodes):
        end = leads_to.setdefault(node.name, node)
        for source in map(graph.node, (*node.sources, node.like) if node.like else node.sources):
            if source and (end is None or source.name not in leads_to):
                leads_to[source.name] = end
    ends = {end.name: end for end in leads_to.values() if end}
    sizes = Counter(end.name for end in leads_to.values() if end)
    used = [node.origin.calls for node in graph.nodes if sizes and not leads_to[node.name]]
    used_calls = {calls[depth:] for calls in used for depth in range(len(calls))}
    for name, size in reversed(sizes.items()):
        position, calls, ignore = origin = ends[name].origin
        if (owner := graph.node(name.rpartition(".")[0])) and owner.origin == origin and size > 1:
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

    Example:
      input: 16
      vars: {classes: 10}
      layers:
    -   - dense: 10
    +   - dense: classes
    """
    for name, origin in network.graph.spec.unused_variables.items():
        yield Finding(origin, None, f"the variable `{name}` is never read", "use it, remove it, or move it to `meta`")


@rule("warning")
def missing_activation(network: Network) -> Iterator[Finding]:
    """Two convolutions or dense layers have nothing but dropout or flatten between them.

    Two linear maps make one linear map, so the second adds cost and no power. Deliberate factorisations are fine:
    depthwise then pointwise, 1×n then n×1, and a linear bottleneck. Beside a transposed convolution it is a note.

    Example:
      input: 784
      layers:
    -   - dense: 128
    +   - dense: {units: 128, activation: relu}
        - dense: 10
    """
    for node in network.graph.nodes:
        if is_learned_and_linear(node):
            first = network.feeder(node, lambda layer: layer.passes_on or layer.type_name == "flatten")
            if first and is_learned_and_linear(first) and not _factorise(first, node):
                yield Finding(
                    node.origin,
                    node.name,
                    f"there is no activation between {called(first.name)} and {called(node.name)}, "
                    "so they act as one linear layer",
                    f"add an activation such as `relu` after {called(first.name)}",
                    partner=first,
                    is_taste=first.layer.transposed or node.layer.transposed,
                )


def _factorise(first: Node, second: Node) -> bool:
    if len(first.shape) == 1 or len(second.shape) == 1:
        return prod(first.input_shapes[0]) > prod(first.shape) < prod(second.shape)
    wide, then_wide, channels = _wide_axes(first), _wide_axes(second), first.input_shapes[0][0]
    if then_wide:
        return bool(wide) and not wide & then_wide
    if not wide and channels >= first.shape[0] < second.shape[0]:
        return True
    return first.layer.is_depthwise(channels)


def _wide_axes(node: Node) -> set[int]:
    return {axis for axis, window in enumerate(node.windows) if window.kernel > 1}


@rule("warning", follows_the_includer=True)
def single_class_softmax(network: Network) -> Iterator[Finding]:
    """A softmax over one value always gives 1.

    Its gradient is 0, so nothing before it learns. One score for a yes-or-no answer takes a sigmoid.

    Example:
      input: 16
      layers:
    -   - dense: {units: 1, activation: softmax}
    +   - dense: {units: 1, activation: sigmoid}
    """
    for node in network.graph.nodes:
        if (axis := node.layer.normalised_axis) is not None and node.shape[axis] == 1:
            yield Finding(
                node.origin,
                node.name,
                f"{called(node.name)} is taken over a single value, so it is always {node.layer.bounds[1]}",
                "use `sigmoid` for one yes-or-no score, or give the layer before it one output for each class"
                + "; or choose another `axis`" * (prod(node.shape) > 1),
            )


@rule("warning")
def activation_before_softmax(network: Network) -> Iterator[Finding]:
    """A ReLU, a sigmoid or another softmax feeds a softmax.

    A softmax needs unbounded scores. After a ReLU it can't tell unlikely classes apart, and after a sigmoid or
    softmax no class can be more than e times as likely as another.

    Example:
      input: 16
      layers:
    -   - dense: {units: 10, activation: relu}
    +   - dense: 10
        - softmax
    """
    for node in network.graph.nodes:
        if node.layer.normalised_axis is not None:
            first = network.feeder(node, lambda layer: layer.passes_on or layer.reorders)
            if first and first.layer.bounds[0] == 0:
                effect = "all negative scores become the same"
                if first.layer.bounds[1] == 1:
                    effect = "scores stay within 0..1 and no prediction can be confident"
                message = f"{called(first.name)} feeds {called(node.name)}, so {effect}"
                yield Finding(node.origin, node.name, message, f"remove {called(first.name)}", partner=first)
