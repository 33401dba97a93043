"""The working of a layer that can't be built: as much of its arithmetic as shows why."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from math import prod

from cnncalc.core.shape import Shape
from cnncalc.explanation.expression import tidy
from cnncalc.explanation.outputs import count_symbols, trace_sizes
from cnncalc.explanation.steps import Section, Step, Working
from cnncalc.explanation.symbols import shape_symbols
from cnncalc.explanation.terms import ratio
from cnncalc.graph import Node
from cnncalc.layers import Dense, Layer, LayerError, Reshape
from cnncalc.layers.sliding import Windowed


def failed_working(node: Node, reason: str) -> Working:
    layer = node.layer
    sound = not any(layer.arguments[name].fault(value) for name, value in layer.given().items())
    sections = list(_attempts(layer, node.input_shapes[0])) if sound and node.input_shapes else []
    sections.append(Section("fault", [], [f"This layer can't be built: {reason}."]))
    return Working(node.name, layer.type_name, node.input_shapes[: len(node.sources)], (), sections, "failed")


def _attempts(layer: Layer, shape: Shape) -> Iterator[Section]:
    if isinstance(layer, Windowed):
        with suppress(LayerError):  # with the wrong number of axes, there is no formula to show
            yield trace_sizes(layer, shape)
    sizes, counts = shape_symbols(shape, "input"), count_symbols(layer)
    if "groups" in counts:
        split = {"channels": sizes[0]} | ({"filters": counts["filters"]} if "filters" in counts else {})
        shares = [Step(f"{what} in a group", tidy(ratio(count, counts["groups"]))) for what, count in split.items()]
        yield Section("groups", shares)
    if isinstance(layer, Reshape | Dense):
        yield Section("input", [Step("values", tidy(prod(sizes)))])
