"""Rules for what a spec says about itself: `expect` and `budget`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cnncalc.analysis.figures import Cost
from cnncalc.core.shape import Shape, format_shape
from cnncalc.core.wording import FIGURE_NOUNS
from cnncalc.graph import Expectation, Graph
from cnncalc.linting.rules.network import Network
from cnncalc.linting.rules.registry import Finding, rule


@rule("error", cause="output", fixer="outputs.reach_the_shape")
def unmet_expectation(network: Network) -> Iterator[Finding]:
    """A shape, a count or whether it is causal differs from what is under `expect`.

    `expect` pins a figure that you know from a paper or a framework, so that no edit changes it unnoticed. It
    describes the file as written, so `--input`, `--set` and `--until` suspend it. `--expect` pins one for any model.

    Example:
      input: 32x32x3
      layers:
    -   - conv: {filters: 8, kernel: 5, expect: 32x32x8}
    +   - conv: {filters: 8, kernel: 5, padding: 2, expect: 32x32x8}
    """
    graph = network.graph
    costs: dict[str, Cost] = {}
    for each in graph.spec.expectations:
        if isinstance(each.expected, tuple):
            if (value := graph.values.get(each.output)) and value.shape != each.expected:
                yield _wrong_shape(network, each, each.expected, value.shape)
        elif each.figure == "causal":
            yield from _wrong_causality(graph, each) if graph.complete else ()
        elif each.nodes is None:
            if graph.complete:
                yield from _wrong_count(each, each.expected, network.analysis.costs)
        elif not any(name in graph.unbuilt for name in each.nodes):
            costs = costs or {node.name: cost for node, cost in zip(graph.nodes, network.analysis.costs, strict=True)}
            yield from _wrong_count(each, each.expected, [costs[name] for name in each.nodes if name in costs])


def _wrong_shape(network: Network, expectation: Expectation, expected: Shape, shape: Shape) -> Finding:
    message = f"{expectation.subject} gives {network.shown(shape)}, but {network.shown(expected)} is expected"
    help = f"if the layers are as meant, expect `{format_shape(shape, network.graph.layout, 'x')}`"
    return Finding(expectation.origin, expectation.layer, message, help)


def _wrong_causality(graph: Graph, expectation: Expectation) -> Iterator[Finding]:
    from cnncalc.analysis.field import OutputField

    ahead = OutputField(graph, expectation.output).look_ahead
    if ahead and expectation.expected:
        position = (node := graph.node(ahead.layer)) and node.origin.position
        line = f" (line {position.line})" if position else ""
        message = f"{expectation.subject} is not causal: {ahead.layer}{line} {ahead.reason}"
        yield Finding(expectation.origin, None, message, ahead.remedy)
    elif not (ahead or expectation.expected):
        message = f"{expectation.subject} is causal, but is expected not to be"
        yield Finding(expectation.origin, None, message, "if the layers are as meant, expect `causal: true`")


def _wrong_count(expectation: Expectation, expected: int, costs: Sequence[Cost]) -> Iterator[Finding]:
    figure = expectation.figure
    if (count := sum([getattr(cost, figure) for cost in costs])) == expected:
        return
    total = Cost(*map(sum, zip([0] * len(Cost._fields), *costs, strict=True)))
    mix_ups = {
        ("params", total.params + total.buffers): "that is Keras's total, which also counts batch norm's buffers",
        ("flops", total.macs): "that is the number of MACs, which papers often call FLOPs",
        ("flops", 2 * total.macs): "that is 2 × MACs; FLOPs here also count biases, activations and pooling",
        ("macs", 2 * total.macs): "that is 2 × MACs, as PyTorch's FLOP counter reports",
    }
    mix_up = mix_ups.get((figure, expected))
    yield Finding(
        expectation.origin,
        expectation.layer,
        f"{expectation.subject} has {count:,} {FIGURE_NOUNS[figure]}, {abs(count - expected):,} "
        f"{'more' if count > expected else 'fewer'} than the {expected:,} expected",
        f"if the layers are as meant, expect `{figure}: {count}`",
        (f"{expected:,}: {mix_up}",) if mix_up else (),
    )


@rule("error")
def over_budget(network: Network) -> Iterator[Finding]:
    """A total is above its limit, or may be.

    Limits come from the file's `budget`, from `--budget` and from `[tool.cnncalc]`. They hold under `--input` and
    `--set` too. The finding names the layers that cost most. No budget is met while a warning puts the figures in
    doubt, unless that warning's rule is ignored.

    Example:
      input: 32x32x3
      budget: {macs: 1M}
      layers:
    -   - conv: {filters: 64, kernel: 5}
    +   - conv: {filters: 16, kernel: 5}
    """
    if network.graph.spec.budgets and network.graph.complete:
        from cnncalc.linting.budgets import unmet_budgets

        yield from unmet_budgets(network)
