"""How every writer says that its target has no way to express a layer."""

from cnncalc.core.diagnostics import Diagnostic, Fault
from cnncalc.graph import NO_ORIGIN, Graph


def inexpressible(target: str, what: str, help: str) -> Fault:
    """Its message follows the layer's name."""
    return Fault("cannot-convert", f"is {what}, which {target} can't express", help)


def refusal(graph: Graph, name: str, message: str, help: str) -> Diagnostic:
    """At the layer or input of this name."""
    origin = node.origin if (node := graph.node(name)) else NO_ORIGIN
    return origin.diagnostic(graph.path, "cannot-convert", message, help, name)
