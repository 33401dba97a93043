"""When two layers are the same, however a spec or a file format happens to write them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from cnncalc.graph import Graph, Node
from cnncalc.layers import Layer
from cnncalc.layers.base import Shapes

# These only check what arrives, or say in which order a file counts; neither changes a shape or a cost.
_IMMATERIAL = ("in_channels", "in_features", "layout", "broadcast", "count_include_pad")


class Setting(NamedTuple):
    name: str
    old: Any
    new: Any


@lru_cache(maxsize=4096)
def essence(layer: Layer, inputs: Shapes) -> tuple[str, tuple[tuple[str, Any], ...]]:
    """A layer's type and arguments in one spelling: `same` as its amounts, 3×3 as 3, depthwise as grouped."""
    layer = layer.generalised(inputs[0][0]) if inputs else layer
    values = {name: getattr(layer, name) for name in layer.arguments if name not in _IMMATERIAL}
    if windows := layer.windows(inputs[0]) if inputs else ():
        values["stride"] = tuple(each.stride for each in windows)
        values["padding"] = tuple(each.padding for each in windows)
    return layer.type_name, tuple((name, _simplest(layer, name, value)) for name, value in values.items())


def _simplest(layer: Layer, name: str, value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.6g}")  # a file may hold it in 32 bits
    is_uniform = layer.arguments[name].is_per_axis and isinstance(value, tuple) and len(set(value)) == 1
    return value[:1] if is_uniform else value


def changed_settings(old: Node, new: Node) -> Iterator[Setting]:
    """The type and arguments that differ both as written and in effect."""
    (old_kind, old_values), (new_kind, new_values) = (essence(each.layer, each.input_shapes) for each in (old, new))
    if old_kind != new_kind:
        yield Setting("type", old.layer.type_name, new.layer.type_name)
    before = dict(old_values)
    for name, value in new_values:
        if name in before and before[name] != value:
            written = [getattr(each.layer, name, None) for each in (old, new)]
            if written[0] != written[1] or (written[0] is None and old.layer != new.layer):
                pair = zip(written, (before[name], value), strict=True)
                yield Setting(name, *(word if isinstance(word, str) else amount for word, amount in pair))


def changed_weights(old: Node, new: Node, with_dtypes: bool) -> Iterator[Setting]:
    """Whether a layer's parameters are trained, their type, and the type that it computes in."""
    before, after = ([each for each in node.arrays.values() if each.role == "param"] for node in (old, new))
    if before and after:
        trained = [{each.trainable for each in arrays} for arrays in (before, after)]
        found = [Setting("trainable", *(flags.pop() if len(flags) == 1 else "partly" for flags in trained))]
        if with_dtypes:
            found += [Setting("weights", before[0].dtype, after[0].dtype), Setting("dtype", old.dtype, new.dtype)]
        yield from (each for each in found if each.old != each.new)


def structural_order(graph: Graph) -> list[int]:
    """The nodes' indexes in an order that follows from the wiring alone: each branch whole, the longest first.

    Formats list parallel branches in different orders, and Keras interleaves them.
    """
    index = {node.name: position for position, node in enumerate(graph.nodes)}
    depth = dict.fromkeys(graph.inputs, 0)
    for node in graph.nodes:
        deepest = max((depth[source] for source in node.sources), default=-1)
        depth |= {value.name: deepest + 1 for value in node.outputs}
    order, seen = [], set()
    waiting = [(name, False) for name in reversed([*graph.outputs, *index])]
    while waiting:
        name, is_ready = waiting.pop()
        if is_ready:
            order.append(index[name])
        elif (writer := graph.node(name)) and writer.name not in seen:
            seen.add(writer.name)
            sources = list(writer.sources)
            if writer.layer.commutative:
                sources.sort(key=lambda source: -depth[source])
            waiting += [(writer.name, True), *((source, False) for source in reversed(sources))]
    return order
