"""Every rule's manual, taken apart for `cnncalc rules`, the docs and SARIF."""

from __future__ import annotations

from functools import cache
from inspect import cleandoc
from typing import NamedTuple, get_args

from cnncalc.core.diagnostics import Severity
from cnncalc.linting.rules import Rule, all_rules

_DOUBT = " In a model that builds it puts the figures in doubt: no limit is met until it is ignored."


class Manual(NamedTuple):
    name: str
    severity: Severity
    ignorable: bool
    summary: str
    explanation: str
    bad: str  # a spec; empty if none can show the fault
    good: str


@cache
def manuals() -> dict[str, Manual]:
    """The rules that can be switched off come first."""
    rules = sorted(all_rules().values(), key=lambda each: (not each.ignorable, get_args(Severity).index(each.severity)))
    return {each.name: _parsed(each) for each in rules}


def _parsed(rule: Rule) -> Manual:
    prose, _, diff = cleandoc(rule.manual).partition("\n\nExample:\n")
    summary, _, explanation = prose.partition("\n\n")
    bad, good = ("\n".join(line[2:] for line in diff.splitlines() if line[0] != other) for other in "+-")
    explanation = " ".join((explanation + _DOUBT * rule.casts_doubt).split())
    return Manual(rule.name, rule.severity, rule.ignorable, summary, explanation, bad, good)
