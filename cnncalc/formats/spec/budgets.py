"""A spec's `budget`: its limits, and the settings that they hold under."""

from __future__ import annotations

from collections.abc import Iterator

from cnncalc.core.memory_settings import OPTIMIZERS
from cnncalc.formats.spec.expressions.typed import read, read_quantity
from cnncalc.formats.spec.settings import Settings
from cnncalc.formats.spec.syntax.keys import spellings
from cnncalc.formats.spec.syntax.mappings import fields_of
from cnncalc.formats.spec.syntax.tree import is_null
from cnncalc.formats.spellings.table import FIGURES
from cnncalc.graph import Origin
from cnncalc.graph.budget import BUDGET_FIGURES, Budget
from cnncalc.layers.arguments import Argument

BESIDE_BUDGET = {
    "optimizer": Argument("choice", "for `training_memory`", "adam", choices=tuple(OPTIMIZERS)),
    "amp": Argument("flag", "for `training_memory`: mixed precision", False),
}
_BUDGET = spellings([*BUDGET_FIGURES, *BESIDE_BUDGET], FIGURES | BUDGET_FIGURES)


def read_budgets(settings: Settings) -> Iterator[Budget]:
    attempt, scope = settings.attempt, settings.scope
    entries = fields_of(settings.document.keys["budget"], "`budget`", _BUDGET, settings.faults)
    entries = {name: entry for name, entry in entries.items() if not is_null(entry[1])}
    beside = [(name, entries.pop(name)[1], declared) for name, declared in BESIDE_BUDGET.items() if name in entries]
    chosen = [(name, attempt(read, tree, name, declared, scope)) for name, tree, declared in beside]
    memory = tuple(choice for choice in chosen if choice[1] is not None)
    for name, (key, tree) in entries.items():
        limit = attempt(read_quantity, tree, scope, BUDGET_FIGURES[name].endswith("_bytes"))
        if limit is not None:
            yield Budget(BUDGET_FIGURES[name], limit, Origin(key.position), memory)
