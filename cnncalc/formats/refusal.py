"""How every writer says that its target has no way to express a layer."""

from typing import NoReturn

from cnncalc.core.diagnostics import Diagnostic, Fault
from cnncalc.graph import NO_ORIGIN, Graph


def unwritable(message: str, help: str) -> Fault:
    """The message follows the layer's name."""
    return Fault("cannot-convert", message, help)


def inexpressible(target: str, what: str, help: str) -> Fault:
    return unwritable(f"is {what}, which {target} can't express", help)


def opaque(*_: object) -> NoReturn:
    """Stands in a writer's table for the layers that only a spec can hold."""
    help = "convert the part before it with `--until`, or use `--to yaml`"
    raise unwritable("is a layer that has figures, but does not say what it computes", help)


def refusal(graph: Graph, name: str, fault: Fault) -> Diagnostic:
    """At the layer or input of this name."""
    origin = node.origin if (node := graph.node(name)) else NO_ORIGIN
    return origin.diagnostic(graph.path, fault.rule, f"{name} {fault.message}", fault.help, name)
