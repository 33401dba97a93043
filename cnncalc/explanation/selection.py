"""Which workings a request means: a model's, a path's or one layer's."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from cnncalc.analysis.figures import Analysis
from cnncalc.core.diagnostics import UsageError, closest, suggest
from cnncalc.core.notation import split_words
from cnncalc.explanation.faults import failed_working
from cnncalc.explanation.sheets import layer_working, total_working
from cnncalc.explanation.steps import Step, Working
from cnncalc.explanation.training import training_sections
from cnncalc.graph import Graph
from cnncalc.graph.passes import paths

TOPICS = ("output", "weights", "sharing", "pooling", "work", "memory", "field", "training")
_TOPIC_ALIASES = {"shape": "output", "params": "weights", "macs": "work", "flops": "work"}


def select_working(analysis: Analysis, name: str | None = None, total: bool = True) -> list[Working]:
    """Those layers that can be built, then those that can't, or else their total."""
    graph = analysis.graph
    one_layer = name in analysis.by_name or name in graph.failed_by_name

    def meant(layer: str) -> bool:
        return layer == name if one_layer else name is None or layer.startswith(f"{name}.")

    layers = [layer for layer in analysis.layers if meant(layer.name)]
    if name is not None and not layers and graph.complete:
        raise UsageError(_unknown(name, graph))
    workings = [layer_working(analysis, layer) for layer in layers]
    kept = training_sections(graph)
    workings = [
        each._replace(sections=[*each.sections, kept[each.name]]) if each.name in kept else each for each in workings
    ]
    reasons = {each.layer: each.message for each in reversed(graph.errors)}
    # What was asked for may never have been reached, and then the faults before it are its explanation.
    failed = [node for node in graph.failed if meant(node.name)] or ([] if layers else graph.failed)
    workings += [failed_working(node, reasons.get(node.name, "it does not fit its input")) for node in failed]
    if total and graph.complete and not one_layer:
        workings.append(total_working(analysis, layers, name))
    return workings


def _unknown(name: str, graph: Graph) -> str:
    if name in graph.inputs:
        return f"`{name}` is an input, which has no working; name a layer, or leave the name out for all"
    known = [path for path in paths(graph)[:5_000] if path not in graph.inputs]
    match = next((path for path in known if f".{path}".lower().endswith(f".{name}".lower())), None)
    match = match or closest(name, known)
    hint = f"did you mean `{match}`?" if match else suggest(name, known[:25], "layers")
    return f"{graph.name} has no layer `{name}`; {hint}"


def read_topics(names: str | Sequence[str]) -> set[str]:
    """From `output,weights`, or a list of those."""
    topics = {_TOPIC_ALIASES.get(word, word) for word in split_words(names)}
    for word in sorted(topics.difference(TOPICS)):
        raise UsageError(f"--only: there is no topic `{word}`; {suggest(word, TOPICS, 'topics')}")
    return topics


def with_topics(workings: Sequence[Working], topics: Collection[str]) -> list[Working]:
    """Only these sections. Of several layers, those are left out that have nothing to work out in any of them."""
    kept = []
    for working in workings:
        sections = [each for each in working.sections if each.topic in topics or working.kind == "failed"]
        telling = [each for each in sections if working.kind != "layer" or any(map(_is_telling, each.steps))]
        if sections := telling if workings[1:] else sections:
            kept.append(working._replace(sections=sections))
    return kept


def _is_telling(step: Step) -> bool:
    """Not `params = 0`, nor `R₂ = R`."""
    return bool(step.value) and not (step.name[0] in "RJ" and step.expression.symbol)
