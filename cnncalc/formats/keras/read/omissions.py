"""Keras leaves some things out of its files. Where a file holds a trace of one, say so."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.formats.keras.read.config import Definition, Model, definitions
from cnncalc.graph import NO_ORIGIN, Graph

_ADDED_TWICE = (
    "Keras saves a layer that was added twice to a Sequential only once, so these figures may lack its second use; "
    "make a new layer for each use, or build a Functional model"
)


def lost_uses(
    path: str, arrivals: Iterable[tuple[str, Definition, Shape]], rows: Mapping[str, int]
) -> list[Diagnostic]:
    """The second use of a layer in a Sequential shows where a later layer was built for other sizes than arrive.

    `arrivals` has each such layer's name and input; `rows` has those of the stored matrices.
    """
    doubts: list[Diagnostic] = []
    matched: set[str] = set()  # in a Sequential of layers made for another input size, even the first differs
    for name, layer, shape in arrivals:
        built_for, owner = layer.built_for or (), name.rpartition(".")[0]
        features = rows.get(name) or (built_for[-1] if built_for else None)
        if layer.kind == "Dense" and shape and features not in (None, shape[-1]):
            message = f"{name} has weights for {features:,} values, but {shape[-1]:,} arrive"
            return [NO_ORIGIN.diagnostic(path, "invalid-model", message, _ADDED_TWICE, name)]
        if built_for and len(built_for) == len(shape) and not doubts:
            if all(old in (None, new) for old, new in zip(built_for, shape, strict=True)):
                matched.add(owner)
            elif owner in matched and not layer.model:
                sizes = "×".join(str(size or "?") for size in built_for)
                message = f"{name} was built for {sizes}, but {format_sizes(shape)} arrives"
                doubts.append(NO_ORIGIN.diagnostic(path, "shape-mismatch", message, _ADDED_TWICE, name, "warning"))
    return doubts


def unmarked_freezing(path: str, model: Model) -> Iterator[Diagnostic]:
    """In Keras 2 a frozen model overrules the layers that are thawed inside it, and files may lack its flag."""
    for name, layer in definitions(model):
        flags = {str(step.definition.config.get("trainable")) for step in layer.model.steps} if layer.model else set()
        if flags >= {"True", "False"} and "trainable" not in layer.config:
            message = f"the thawed layers of {name} count as trainable; the file does not say whether {name} is frozen"
            help = f"Keras too trains them once it has loaded this file; if {name} is frozen, give `--freeze {name}`"
            yield NO_ORIGIN.diagnostic(path, "unrecorded-setting", message, help, name, "note")


def other_counts(graph: Graph, counts: tuple[int, int]) -> Iterator[Diagnostic]:
    """A model in memory shows when its config has left something out."""
    arrays = {array.key: array for node in graph.nodes for array in node.arrays.values() if array.role != "fixed"}
    ours = sum(each.size for each in arrays.values()), sum(each.size for each in arrays.values() if each.trainable)
    if graph.complete and ours != counts:
        message = "Keras counts {:,} weights, {:,} of them trainable, but the model's config gives {:,} and {:,}"
        help = "it omits a weight that is frozen by itself, and the settings of a layer's parts"
        yield NO_ORIGIN.diagnostic(graph.path, "unrecorded-setting", message.format(*counts, *ours), help, None, "note")


def twins(model: Model) -> dict[str, str]:
    """Each layer with the name and settings of one in another nested model → that one."""
    first: dict[tuple[str, str], tuple[str, Definition]] = {}
    found = {}
    for name, outer in definitions(model):
        layer = outer.parts.get("cell") or outer.parts.get("layer") or outer
        original, other = first.setdefault((layer.kind, layer.name), (name, layer))
        if original != name and not (layer.model or layer.held) and other.config == layer.config:
            found[name] = original
    return found


def unmarked_sharing(graph: Graph, twins: Mapping[str, str]) -> list[Diagnostic]:
    """A copy of a model keeps its layers' names, so twins may be one layer or two."""
    counts: dict[str, int] = {}
    for node in graph.nodes if twins else ():
        layer = node.name if node.name in twins else node.name.rpartition(".")[0]
        weights = sum(array.size for array in graph.own_arrays(node).values() if array.role == "param")
        if layer in twins and weights:
            counts[layer] = counts.get(layer, 0) + weights
    if not counts:
        return []
    name = next(iter(counts))
    more = f", and {len(counts) - 1:,} more like it" if len(counts) > 1 else ""
    message = (
        f"{name} has the name and settings of {twins[name]}{more}; "
        f"if Keras shares their weights, the totals have {sum(counts.values()):,} parameters too many"
    )
    help = 'this kind of file does not say; read one saved with `model.save("model.keras")`, which does'
    return [NO_ORIGIN.diagnostic(graph.path, "ambiguous-sharing", message, help, name, "warning")]
