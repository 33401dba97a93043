"""`macs=300M`: a figure of the totals, and an amount of it."""

from __future__ import annotations

from collections.abc import Sequence

from cnncalc.core.diagnostics import Fault, UsageError, suggest
from cnncalc.core.quantities import parse_quantity
from cnncalc.formats.spec.syntax.keys import plain, spellings
from cnncalc.formats.spellings.table import FIGURES
from cnncalc.graph.budget import BUDGET_FIGURES

# Each figure's name in a limit, and in JSON. Either may be given.
_FIELDS = BUDGET_FIGURES | {"activation_memory": "activation_bytes", "buffers": "buffers"}
_FIELDS |= {"trainable_params": "trainable_params"}
_NAMES = tuple(_FIELDS)
_SPELLINGS = spellings(_FIELDS.values(), FIGURES | {field: key for key, field in _FIELDS.items() if key != field})


def figure_named(name: str, option: str, known: Sequence[str] = _NAMES) -> str:
    """The field that a name means, which has to be that of one of the `known` names."""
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
