"""The whole working of a layer, and of a total."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from cnncalc.analysis.figures import Analysis, LayerFigures
from cnncalc.analysis.receptive_field import Field
from cnncalc.core.shape import format_shape
from cnncalc.core.wording import abridged, counted
from cnncalc.explanation.costs import Holdings, bytes_of, cost_sections, holdings
from cnncalc.explanation.expression import Expression, listed_sum, tidy
from cnncalc.explanation.fields import field_section
from cnncalc.explanation.outputs import Traced, trace
from cnncalc.explanation.steps import Section, Step, Working
from cnncalc.explanation.terms import symbol
from cnncalc.layers import Layer
from cnncalc.layers.base import Shapes

_LONGEST_SUM = 24


def layer_working(analysis: Analysis, figures: LayerFigures) -> Working:
    graph, node = analysis.graph, figures.node
    traced, sections = _sections(node.layer, node.input_shapes, graph.batch, holdings(graph, node))
    arriving = [_field(analysis, source) for source in node.sources]
    field = field_section(traced, arriving, Field(figures.receptive_field, figures.jump))
    if owner := graph.owner(node):
        sections = [
            each._replace(notes=[f"It uses the weights of {owner.name}."]) if each.topic == "weights" else each
            for each in sections
        ]
    if node.sources[1:]:
        named = [
            f"{name} ({format_shape(shape, graph.layout)})"
            for name, shape in zip(node.sources, node.input_shapes, strict=False)
        ]
        sections = [sections[0]._replace(notes=[f"It reads {abridged(named, 8)}.", *sections[0].notes]), *sections[1:]]
    return Working(node.name, figures.type, node.input_shapes[: len(node.sources)], node.shape, [*sections, field])


@lru_cache(maxsize=1024)
def _sections(layer: Layer, inputs: Shapes, batch: int, held: Holdings) -> tuple[Traced, list[Section]]:
    traced = trace(layer, inputs)
    return traced, [traced.section, *cost_sections(traced, batch, held)]


def _field(analysis: Analysis, name: str) -> Field:
    if (shape := analysis.graph.inputs.get(name)) is not None:
        ones = (1,) * max(len(shape) - 1, 1)
        return Field(ones, ones)
    if (figures := analysis.by_name.get(name)) is None:  # a further output
        return Field(None, None)
    return Field(figures.receptive_field, figures.jump)


def total_working(analysis: Analysis, layers: Sequence[LayerFigures], path: str | None = None) -> Working:
    """Of the layers under `path`, or of the whole model."""
    graph = analysis.graph

    def total(figure: str, others: Sequence[int] = ()) -> Expression:
        values = [*others, *(value for layer in layers if (value := getattr(layer, figure)))]
        return listed_sum(values if len(values) <= _LONGEST_SUM else [sum(values)])

    params, buffers = total("params"), total("buffers")
    stored = [Step("params", params), *[Step("buffers", buffers)] * bool(buffers.value)]
    dtypes = {array.dtype for layer in layers for array in layer.node.arrays.values()} or {graph.dtype}
    count = sum(symbol(step.name, step.value, "") for step in stored)
    held = tidy(bytes_of(count, dtypes.pop())) if len(dtypes) == 1 else total("weight_bytes")
    memory = [
        Step("weights", held, unit="bytes"),
        Step("activations", total("activation_bytes", [] if path else analysis.input_bytes), unit="bytes"),
    ]
    notes = ["The activations are each layer's output." if path else "The activations are the input and every output."]
    if not path and layers:
        peak = analysis.totals.peak_bytes
        memory.append(Step("peak", tidy(peak), unit="bytes"))
        name = layers[analysis.live_bytes.index(peak)].name
        notes.append(f"The peak is at {name}: what it reads, what it writes, and all that later layers still need.")
    sections = [
        Section("weights", stored),
        Section("work", [Step("MACs", total("macs")), Step("FLOPs", total("flops"))]),
        Section("memory", memory, notes),
    ]
    title = f"total of {counted(len(layers), 'layer')}"
    return Working(path or graph.name, title, (), (), sections, "total")
