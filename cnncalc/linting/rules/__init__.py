"""The one registry of rules. Those without a check are loaded only when one of them is asked for."""

from functools import cache

from cnncalc.core.diagnostics import Fault, closest
from cnncalc.graph import Graph
from cnncalc.linting.rules import assertions, geometry, structure, waste  # noqa: F401 (they fill CHECKED)
from cnncalc.linting.rules.registry import CHECKED, RAISED, Rule

__all__ = ["CHECKED", "Rule", "all_rules", "is_incurable", "rule_named", "unknown_rule"]


@cache
def all_rules() -> dict[str, Rule]:
    from cnncalc.linting.rules import build_errors, reading_errors, reported  # noqa: F401 (they fill RAISED)

    return CHECKED | RAISED


def rule_named(name: str) -> Rule:
    return CHECKED.get(name) or all_rules()[name]


def is_incurable(graph: Graph) -> bool:
    """Whether a build at any other size, or with any other variables, would fail as this one did."""
    return any(not graph.inputs or rule_named(each.rule).cause == "text" for each in graph.errors)


def unknown_rule(name: str) -> Fault | None:
    """For a name that a user typed."""
    if name in CHECKED or name in all_rules():
        return None
    match = closest(name, all_rules())
    help = f"did you mean `{match}`?" if match else "`cnncalc rules` lists them"
    return Fault("unknown-rule", f"there is no rule `{name[:80]}`", help)
