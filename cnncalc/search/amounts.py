"""`macs=300M`: a figure of the totals, and an amount of it."""

from __future__ import annotations

from collections.abc import Sequence

from cnncalc.analysis import Totals
from cnncalc.core.diagnostics import Fault, UsageError, suggest
from cnncalc.core.quantities import BUDGET_FIGURES, parse_quantity
from cnncalc.formats.spec.syntax.keys import plain, spellings
from cnncalc.formats.spellings.table import FIGURES

_NAMES = (*BUDGET_FIGURES, "activation_memory", "buffers")
# As a budget names them, or as the JSON does.
_SPELLINGS = spellings(
    Totals._fields,
    FIGURES
    | {field: key for key, field in BUDGET_FIGURES.items() if key != field}
    | {"activation_bytes": "activation_memory"},
)


def figure_named(name: str, option: str, known: Sequence[str] = _NAMES) -> str:
    """The field of `Totals` that a name means, which has to be that of one of the `known` names."""
    if _SPELLINGS.get(plain(name)) not in {_SPELLINGS[plain(each)] for each in known}:
        raise UsageError(f"{option}: there is no figure `{name}`; {suggest(name, known, 'figures')}")
    return _SPELLINGS[plain(name)]


def is_memory(figure: str) -> bool:
    return figure.endswith("_bytes")


def read_amount(figure: str, amount: object, option: str) -> int:
    try:
        return parse_quantity(str(amount), is_memory(figure))
    except Fault as fault:
        raise UsageError(f"{option}: {fault.message}; {fault.help}") from None
