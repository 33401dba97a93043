"""Node names: a module's path for what the module does, and the path and a layer type for what its code does."""

from __future__ import annotations

from collections.abc import Collection

from cnncalc.graph import Builder
from cnncalc.interop.pytorch.trace import Operation, Value


def module_name(operation: Operation) -> str | None:
    """The path of the module that this operation stands for, if there is one."""
    visit, weight = operation.visit, operation.arguments.get("weight")
    if isinstance(weight, Value) and len(weight.stored) == 1:
        owner, _, attribute = weight.stored[0].path.rpartition(".")
        if owner and attribute == "weight" and f"{owner}.".startswith(f"{visit.path}." if visit.path else ""):
            return owner
    if visit.is_leaf and len(visit.operations) < 10:
        weighted = [each for each in visit.operations if any(value.stored for value in each.values())]
        principal = weighted or visit.operations or [operation]
        if len(principal) == 1 and principal[0] is operation:
            return visit.path or None
    return None


def free_name(builder: Builder, modules: Collection[str], scope: str, word: str) -> str:
    """A name for a layer that is no module. It leaves the modules' names to them."""
    name = f"{scope}.{word}" if scope else word
    return builder.unique(f"{name}_call" if name in modules else name)
