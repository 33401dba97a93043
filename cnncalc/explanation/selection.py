"""Which workings a request means: a model's, a path's or one layer's."""

from __future__ import annotations

from cnncalc.analysis.figures import Analysis
from cnncalc.core.diagnostics import UsageError, closest, suggest
from cnncalc.explanation.faults import failed_working
from cnncalc.explanation.sheets import layer_working, total_working
from cnncalc.explanation.steps import Working
from cnncalc.graph import Graph

_MOST_COMPARED = 5_000


def select_working(analysis: Analysis, name: str | None = None, total: bool = True) -> list[Working]:
    """Those layers that can be built, then those that can't, or else their total."""
    graph = analysis.graph
    one_layer = any(node.name == name for node in (*graph.nodes, *graph.failed))

    def meant(layer: str) -> bool:
        return layer == name if one_layer else name is None or layer.startswith(f"{name}.")

    layers = [layer for layer in analysis.layers if meant(layer.name)]
    if name is not None and not layers and graph.complete:
        raise UsageError(_unknown(name, graph))
    workings = [layer_working(analysis, layer) for layer in layers]
    reasons = {each.layer: each.message for each in reversed(graph.diagnostics) if each.severity == "error"}
    # What was asked for may never have been reached, and then the faults before it are its explanation.
    failed = [node for node in graph.failed if meant(node.name)] or ([] if layers else graph.failed)
    workings += [failed_working(node, reasons.get(node.name, "it does not fit its input")) for node in failed]
    if total and graph.complete and not one_layer:
        workings.append(total_working(analysis, layers, name))
    return workings


def _unknown(name: str, graph: Graph) -> str:
    if name in graph.inputs:
        return f"`{name}` is an input, which has no working; name a layer, or leave the name out for all"
    split = [node.name.split(".") for node in graph.nodes[:_MOST_COMPARED]]
    depths = {".".join(parts[:depth]): depth for parts in split for depth in range(1, len(parts) + 1)}
    paths = sorted(depths, key=depths.__getitem__)
    match = next((path for path in paths if f".{path}".lower().endswith(f".{name}".lower())), None)
    match = match or closest(name, paths)
    hint = f"did you mean `{match}`?" if match else suggest(name, paths[:25], "layers")
    return f"{graph.name} has no layer `{name}`; {hint}"
