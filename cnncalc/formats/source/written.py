"""Where a layer or an operation is written, and how to say that something there can't be followed."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault, Position
from cnncalc.formats.source.python.values import Made, Unknown, words
from cnncalc.formats.source.text.code import Site
from cnncalc.graph import Origin

UNREADABLE = "unreadable-code"
# What PyTorch calls the size that a layer expects.
ARRIVING = words("in_features in_channels num_features num_channels input_size normalized_shape num_parameters")
# By how the reason for an unknown starts.
_ADVICE = {
    "may change": "if that call only trains or reports, take it out, or put its code beside this file",
    "decides": "make the test one on constants, or take the change to the model out of it",
    "is a ready-made": "copy its code beside this file",
}


class Written(NamedTuple):
    """A call in the program, as a fix needs to know it."""

    site: Site
    kind: str  # the class or the function
    positional: Sequence[str]  # the parameters that the call's own positional arguments stand for
    parameters: Sequence[str]
    calls: tuple[Made, ...]  # those that led to it

    def argument(self, name: str) -> ast.expr | None:
        call = self.site.node
        if not isinstance(call, ast.Call):
            return None
        by_name = [each.value for each in call.keywords if each.arg == name]
        index = self.positional.index(name) if name in self.positional else len(call.args)
        is_plain = not any(isinstance(each, ast.Starred) for each in call.args[: index + 1])
        return next(iter(by_name or call.args[index : index + 1] * is_plain), None)

    def position_of(self, name: str) -> Position:
        return self.site.code.position(self.argument(name) or self.site.node)


def origin_of(site: Site, calls: Iterable[Made]) -> Origin:
    """Places in cnncalc's stand-ins for a framework's code are left out."""
    sites = [site, *[each.site for each in calls if type(each.site.node) is ast.Call][::-1]]
    own = [*dict.fromkeys([code.position(node) for node, code in sites if code.file.path])]
    return Origin(own[0], tuple(own[1:])) if own else Origin()


def refusal(unknown: Unknown, position: Position | None, settable: dict[str, Any]) -> Fault:
    """An unknown value has reached the model, at `position`. The message follows a layer's or a model's name."""
    if unknown.fault:
        return as_predicate(unknown.fault)
    site = unknown.site
    source = site.position if site and site.code.file.path else None
    elsewhere = ""
    if source and position and source[:2] != position[:2]:
        elsewhere = f" (line {source.line})" if source.file is position.file else f" ({source.file.path}:{source.line})"
    names = [name for name, value in settable.items() if isinstance(value, Unknown) and value.site == site]
    help = next((text for start, text in _ADVICE.items() if unknown.why.startswith(start)), "")
    help = help or (f"give it with `--set {names[-1]}=VALUE`" if names else "write out what it stands for")
    message = f"depends on `{site.text if site else '?'}`{elsewhere}, which {unknown.why}"
    return Fault(UNREADABLE, message, help, position or source)


def about(name: str, fault: Fault) -> Fault:
    """From one whose message follows a name."""
    return Fault(fault.rule, f"{name} {fault.message}", fault.help, fault.position)


def as_predicate(fault: Fault) -> Fault:
    """The same fault, worded to follow a name."""
    is_own = fault.message.startswith("this ") and fault.rule != "syntax-error"
    message = fault.message.removeprefix("this ") if is_own else f"can't be built: {fault.message}"
    return Fault(fault.rule, message, fault.help, fault.position)
