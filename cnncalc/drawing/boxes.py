"""Rows of layers → the boxes of a picture, and which box feeds which."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from string import digits
from typing import NamedTuple

from cnncalc.analysis import LayerFigures
from cnncalc.analysis.folding import Fold
from cnncalc.core.shape import Shape


class Box(NamedTuple):
    name: str
    shape: Shape
    layers: list[LayerFigures]  # none for an input
    subject: list[LayerFigures]  # the one layer that it is about, or all of a folded block
    sources: tuple[int, ...] = ()  # indexes of earlier boxes
    outputs: tuple[str, ...] = ()  # the network's outputs among its layers
    repeats: int = 1  # how many equal blocks in a row it stands for; `subject` is the first

    def total(self, figure: str) -> int:
        return Fold(self.name, self.layers).total(figure)


def boxes_of(inputs: Mapping[str, Shape], folds: Sequence[Fold], outputs: Collection[str]) -> list[Box]:
    readers: defaultdict[str, set[int]] = defaultdict(set, {name: {-1} for name in outputs})
    for index, row in enumerate(folds):
        for layer in row.layers:
            for source in layer.node.sources:
                readers[source].add(index)
    boxes = [Box(name, shape, [], []) for name, shape in inputs.items()]
    home = {name: index for index, name in enumerate(inputs)}
    constants: defaultdict[int, list[LayerFigures]] = defaultdict(list)  # drawn inside their one reader
    for index, row in enumerate(folds):
        if len(row.layers) == 1 and not row.layers[0].node.sources and len(used := readers[row.name] - {-1}) == 1:
            constants[min(used)] += row.layers
            continue
        layers = [*constants.pop(index, ()), *row.layers]
        read = dict.fromkeys(source for layer in layers for source in layer.node.sources if source in home)
        before = boxes[home[min(read)]].layers if len(read) == 1 else []
        follows = before and before[-1].name in read and readers[before[-1].name] == {index}
        if follows and all(layer.node.layer.keeps_shape for layer in layers):
            place = home[before[-1].name]
            before += layers
        else:
            place, sources = len(boxes), tuple(dict.fromkeys(home[name] for name in read))
            boxes.append(Box(row.name, layers[-1].shape, layers, _subject(row), sources))
        home.update((value.name, place) for layer in layers for value in layer.node.outputs)
    for name in outputs:
        box = boxes[home[name]]
        boxes[home[name]] = box._replace(outputs=(*box.outputs, name))
    return boxes


def with_repeats(boxes: Sequence[Box]) -> list[Box]:
    """Equal blocks in a row become one box, where each feeds only the next."""
    readers = Counter(source for box in boxes for source in box.sources)
    merged: list[Box] = []
    places: list[int] = []
    before = None
    for index, box in enumerate(boxes):
        form = _form(box)
        chained = box.sources == (index - 1,) and readers[index - 1] == 1 and not merged[-1].outputs
        if chained and len(box.layers) > 1 and form == before:
            first = merged[-1]
            first.layers.extend(box.layers)
            name = _span(boxes[index - first.repeats].name, box.name)
            merged[-1] = first._replace(name=name, outputs=box.outputs, repeats=first.repeats + 1)
        else:
            merged.append(box._replace(layers=list(box.layers), sources=tuple(places[each] for each in box.sources)))
        places.append(len(merged) - 1)
        before = form
    return merged


def _form(box: Box) -> Hashable:
    """Its layers, their sizes, and how they are wired."""
    places = {layer.name: place for place, layer in enumerate(box.layers)}
    return tuple(
        (layer.node.layer, layer.node.input_shapes, layer.params, *map(places.get, layer.node.sources))
        for layer in box.layers
    )


def _span(first: str, last: str) -> str:
    """`stage3.1–5`."""
    if "…" in first:
        return f"{first.partition('…')[0]}…{last.rpartition('…')[2]}"
    return f"{first}–{last.removeprefix(first.rstrip(digits))}"


def cut_at_joins(folds: Sequence[Fold]) -> Iterator[Fold]:
    """A block that starts by joining two tensors from outside becomes that join, and the rest."""
    for row in folds:
        outside: dict[str, set[str]] = {}
        for end, layer in enumerate(row.layers, 1):
            outside[layer.name] = {each for source in layer.node.sources for each in outside.get(source, [source])}
            if len(outside[layer.name]) > 1 and end < len(row.layers):
                yield from (Fold(layer.name, row.layers[:end]), Fold(row.name, row.layers[end:]))
                break
        else:
            yield row


def _subject(row: Fold) -> list[LayerFigures]:
    last = row.layers[-1]
    if row.name == last.name and last.node.layer.family == "merge":  # what `cut_at_joins` cut off
        return [last]
    main = [layer for layer in row.layers if layer.node.sources and not layer.node.layer.keeps_shape] or row.layers[:1]
    if len(main) > 1:
        main = [layer for layer in main if layer.type not in ("flatten", "pad")]
    return main if len(main) == 1 else row.layers
