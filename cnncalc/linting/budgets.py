"""Compares a model's figures with its budgets, and says where the cost goes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.core.memory_settings import settings_from
from cnncalc.core.quantities import format_bytes
from cnncalc.core.wording import FIGURE_NOUNS
from cnncalc.graph import Origin
from cnncalc.graph.budget import BUDGET_FIGURES, Budget
from cnncalc.linting.rules import rule_named
from cnncalc.linting.rules.network import Network
from cnncalc.linting.rules.registry import Finding


def unmet_budgets(network: Network) -> Iterator[Finding]:
    graph = network.graph
    for budget in graph.spec.budgets:
        figure, limit, origin, _ = budget
        noun = FIGURE_NOUNS[figure]
        try:
            total, notes, doubts = _spent(network, budget)
        except ModelError as error:
            first = error.diagnostics[0]
            yield Finding(origin, None, f"the {noun} can't be worked out: {first.message}", first.help)
            continue
        if total <= limit:
            yield from _unproven(network, f"its budget of {limit:,} {noun}", origin, doubts)
            continue
        key = next(key for key, field in BUDGET_FIGURES.items() if field == figure)
        where = "the budget" if origin.position else "the budget given by `--budget` or [tool.cnncalc]"
        yield Finding(
            origin,
            None,
            f"{graph.name} has {total:,} {noun}, {total - limit:,} over its budget of {limit:,}",
            f"cut `{key}` by {-((limit - total) * 100 // total)}%, or raise {where} to at least {total}",
            tuple(notes),
        )


def _spent(network: Network, budget: Budget) -> tuple[int, Iterable[str], Sequence[Diagnostic]]:
    """The amount, where it goes, and any doubts. Raises `ModelError` if the figure's target can't run the model."""
    if (total := getattr(network.analysis.totals, budget.figure, None)) is not None:
        return total, _costliest(network, budget.figure, total), network.doubts
    from cnncalc.analysis.memory.targets import TARGET_FIGURES, Amounts

    assert network.model
    (target, name), settings = TARGET_FIGURES[budget.figure], settings_from(network.memory, budget.memory)
    amounts = Amounts(*network.model, network.analysis)
    use = amounts.use(target, settings)
    how = f", {settings.optimizer}{' and amp' * settings.amp}" * (target == "training")
    note = f"at batch {use.graph.batch}{how}; `cnncalc memory --for {target}` shows where it goes"
    found = [*amounts.findings, *use.doubts_within(name, budget.limit)]
    own = [each for each in found if rule_named(each.rule).casts_doubt and each.rule not in network.ignored]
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
