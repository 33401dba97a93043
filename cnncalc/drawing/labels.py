"""The words and the colour of a box."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cnncalc.analysis import LayerFigures
from cnncalc.analysis.folding import Fold
from cnncalc.core.quantities import format_count
from cnncalc.core.shape import format_shape, format_sizes
from cnncalc.core.wording import setting_text
from cnncalc.drawing.boxes import Box
from cnncalc.graph import Graph
from cnncalc.layers import Conv
from cnncalc.report.escape import printable
from cnncalc.report.grid import shortened_text

HUES = {
    "input": "grey",
    "convolution": "blue",
    "pooling": "orange",
    "dense": "green",
    "merge": "purple",
    "recurrent": "red",
    "block": "teal",
    "other": "yellow",
}
_SETTINGS = ("kernel", "stride", "padding", "dilation", "groups")
_LONGEST_NAME = 28
_MOST_LISTED = 3


class Label(NamedTuple):
    name: str
    details: list[str]
    shape: str
    family: str

    @property
    def lines(self) -> list[str]:
        return [self.name, *self.details, self.shape]


def label_of(box: Box, graph: Graph, with_params: bool = False, named: bool = True) -> Label:
    """A box that is not `named` is headed by what it does."""
    details = list(_details(box, graph))
    if params := box.total("params"):
        details += [f"{format_count(params)} param{'s' * (params > 1)}"] * with_params
    elif Fold(box.name, list(box.layers)).only_shares:
        details.append("shared weights")
    name = short(box.name) if named else details.pop(0) if box.layers else "input"
    return Label(name, details, format_shape(box.shape, graph.layout), family_of(box))


def short(text: str, size: int = _LONGEST_NAME) -> str:
    return shortened_text(printable(text), size)


def totals_line(params: int, macs: int, batch: int) -> str:
    return f"{format_count(params)} parameters · {format_count(macs)} MACs" + f" for a batch of {batch:,}" * (batch > 1)


def family_of(box: Box) -> str:
    if len(box.subject) != 1:
        return "block" if box.subject else "input"
    family = box.subject[0].node.layer.family
    return family if family in HUES else "other"


def symbols_used(boxes: Iterable[Box]) -> list[str]:
    """The key to the letters in the labels, such as `S stride`."""
    settings = (_settings(box.subject[0]) for box in boxes if len(box.subject) == 1)
    used = {name for each in settings for name in each}
    return [f"{Conv.arguments[name].symbol} {name}" for name in _SETTINGS if name in used]


def _details(box: Box, graph: Graph) -> Iterator[str]:
    times = f" ×{box.repeats:,}" * (box.repeats > 1)
    if len(box.subject) > 1:
        yield f"{len(box.subject):,} layers{times}"
    elif box.subject:
        yield _operation(box.subject[0]) + times
    described, first = {layer.name for layer in box.subject}, box.layers[: len(box.layers) // box.repeats]
    if others := list(dict.fromkeys(layer.node.layer.operation for layer in first if layer.name not in described)):
        listed = others[:_MOST_LISTED] + ["…"] * (len(others) > _MOST_LISTED)
        # A U has joins in every column, so theirs stay narrow.
        yield from (f"+ {each}" for each in (listed if family_of(box) == "merge" else [", ".join(listed)]))
    last = box.layers[-1].name if box.layers else box.name
    for name in box.outputs[:_MOST_LISTED]:
        if name != last:
            yield f"output {format_shape(graph.outputs[name], graph.layout)}"
        elif len(graph.outputs) > 1 or (graph.nodes and name != graph.nodes[-1].name):
            yield "output"
    if len(box.outputs) > _MOST_LISTED:
        yield f"and {len(box.outputs) - _MOST_LISTED:,} more"


def _operation(figures: LayerFigures) -> str:
    layer, settings = figures.node.layer, _settings(figures)
    words = [layer.operation, *(f"{layer.arguments[name].symbol}={text}" for name, text in settings.items())]
    if (windows := figures.node.windows)[1:]:
        words.insert(1, format_sizes(each.kernel for each in windows))
    return " ".join(words)


def _settings(figures: LayerFigures) -> dict[str, str]:
    """Those that are written with their letter. A 1-D kernel is one, since `conv 3` would mean three filters."""
    layer = figures.node.layer
    if not figures.node.windows:
        return {}
    texts = {name: setting_text(getattr(layer, name)) for name in _SETTINGS if name in layer.arguments}
    usual = {"stride": "1", "padding": "0", "dilation": "1", "groups": "1"}
    if layer.family == "pooling":
        texts["stride"] = setting_text(layer.given().get("stride") or layer.given()["kernel"])
        del usual["stride"]
    if len(figures.shape) > 2:
        del texts["kernel"]
    return {name: text for name, text in texts.items() if text not in (usual.get(name), "valid")}
