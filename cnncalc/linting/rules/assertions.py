"""Rules for what a spec says about itself: `expect` and `budget`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from cnncalc.analysis.figures import Cost
from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.core.memory_settings import settings_from
from cnncalc.core.quantities import BUDGET_FIGURES, format_bytes
from cnncalc.core.shape import Shape, format_shape
from cnncalc.graph import Budget, Expectation, Graph, Origin
from cnncalc.linting.rules.network import Network
from cnncalc.linting.rules.registry import Finding, rule

_NOUNS = {
    "params": "parameters",
    "buffers": "buffer values",
    "macs": "MACs",
    "flops": "FLOPs",
    "weight_bytes": "bytes of weights",
    "peak_bytes": "bytes of activations at its peak",
    "training_bytes": "bytes in training",
    "micro_ram_bytes": "bytes of RAM on a microcontroller",
    "micro_flash_bytes": "bytes of flash on a microcontroller",
}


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
        f"{expectation.subject} has {count:,} {_NOUNS[figure]}, {abs(count - expected):,} "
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
    graph = network.graph
    for budget in graph.spec.budgets if graph.complete else ():
        figure, limit, origin, _ = budget
        try:
            total, notes, doubts = _spent(network, budget)
        except ModelError as error:
            first = error.diagnostics[0]
            yield Finding(origin, None, f"the {_NOUNS[figure]} can't be worked out: {first.message}", first.help)
            continue
        if total <= limit:
            yield from _unproven(network, f"its budget of {limit:,} {_NOUNS[figure]}", origin, doubts)
            continue
        key = next(key for key, field in BUDGET_FIGURES.items() if field == figure)
        where = "the budget" if origin.position else "the budget given by `--budget` or [tool.cnncalc]"
        yield Finding(
            origin,
            None,
            f"{graph.name} has {total:,} {_NOUNS[figure]}, {total - limit:,} over its budget of {limit:,}",
            f"cut `{key}` by {-((limit - total) * 100 // total)}%, or raise {where} to at least {total}",
            tuple(notes),
        )


def _spent(network: Network, budget: Budget) -> tuple[int, Iterable[str], Sequence[Diagnostic]]:
    """The amount, where it goes, and any doubts. Raises `ModelError` if the figure's target can't run the model."""
    if (total := getattr(network.analysis.totals, budget.figure, None)) is not None:
        return total, _costliest(network, budget.figure, total), network.doubts
    from cnncalc.analysis.memory.targets import TARGET_FIGURES, Amounts
    from cnncalc.linting.rules import rule_named

    assert network.model
    (target, name), settings = TARGET_FIGURES[budget.figure], settings_from(network.memory, budget.memory)
    use = Amounts(*network.model, network.analysis).use(target, settings)
    how = f", {settings.optimizer}{' and amp' * settings.amp}" * (target == "training")
    note = f"at batch {use.graph.batch}{how}; `cnncalc memory --for {target}` shows where it goes"
    own = [each for each in use.diagnostics if rule_named(each.rule).casts_doubt and each.rule not in network.ignored]
    return use.totals[name], [note], [*network.doubts, *own]


def _unproven(network: Network, budget: str, origin: Origin, doubts: Sequence[Diagnostic]) -> Iterator[Finding]:
    if doubts:
        rules = ",".join(dict.fromkeys(each.rule for each in doubts))
        message = f"{network.graph.name} may be over {budget}, since its figures are in doubt"
        help = f"settle the doubt, or accept the figures as they are with `--ignore {rules}`"
        yield Finding(origin, None, message, help, tuple(f"{each.rule}: {each.message}" for each in doubts[:3]))


def _costliest(network: Network, figure: str, total: int) -> Iterator[str]:
    amounts = zip(_amounts(network, figure), [node.name for node in network.graph.nodes], strict=True)
    top = [(amount, name) for amount, name in sorted(amounts, key=lambda each: -each[0])[:3] if amount]
    shown = format_bytes if figure.endswith("_bytes") else "{:,}".format
    if top and figure == "peak_bytes":
        yield "the most is alive during " + ", ".join(f"{name} ({shown(amount)})" for amount, name in top)
    elif top:
        yield "the costliest: " + ", ".join(f"{name} {shown(amount)} ({amount / total:.0%})" for amount, name in top)


def _amounts(network: Network, figure: str) -> list[int]:
    analysis = network.analysis
    if figure == "peak_bytes":
        return analysis.live_bytes
    return [getattr(cost, figure) for cost in analysis.costs]
