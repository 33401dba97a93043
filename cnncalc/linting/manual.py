"""Every rule's manual, taken apart for `cnncalc rules`, the docs and SARIF."""

from __future__ import annotations

import textwrap
from functools import cache
from inspect import cleandoc
from typing import NamedTuple

from cnncalc.core.diagnostics import Fault, Severity, closest
from cnncalc.linting.rules.build_errors import OTHER_ERRORS, OTHER_WARNINGS, SHAPE_ERRORS
from cnncalc.linting.rules.reading_errors import READING_ERRORS
from cnncalc.linting.rules.registry import RULES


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
    entries = [
        *(_parsed(name, severity, True, check.__doc__ or "") for name, (severity, check) in RULES.items()),
        *(_parsed(name, "error", False, text) for name, text in (SHAPE_ERRORS | READING_ERRORS | OTHER_ERRORS).items()),
        *(_parsed(name, "warning", True, text) for name, text in OTHER_WARNINGS.items()),
    ]
    entries.sort(key=lambda each: (not each.ignorable, ("error", "warning", "note").index(each.severity)))
    return {each.name: each for each in entries}


def unknown_rule(name: str) -> Fault | None:
    if name in manuals():
        return None
    match = closest(name, manuals())
    help = f"did you mean `{match}`?" if match else "`cnncalc rules` lists them"
    return Fault("unknown-rule", f"there is no rule `{name[:80]}`", help)


def _parsed(name: str, severity: Severity, ignorable: bool, text: str) -> Manual:
    prose, _, examples = cleandoc(text).partition("\n\nBad:\n")
    summary, _, explanation = prose.partition("\n\n")
    bad, _, good = examples.partition("\n\nGood:\n")
    return Manual(name, severity, ignorable, summary, " ".join(explanation.split()), *map(textwrap.dedent, (bad, good)))
