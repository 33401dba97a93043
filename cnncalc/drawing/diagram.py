"""What a picture shows, whatever its format: boxes of layers, and which box feeds which."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from cnncalc.analysis import Analysis, LayerFigures
from cnncalc.analysis.folding import Fold, fold
from cnncalc.core.shape import Shape
from cnncalc.layers import Constant, Dropout, Flatten, Identity, Lrn, Pad
from cnncalc.layers.activation import Normalizer
from cnncalc.layers.normalization import Normalization
from cnncalc.layers.pointwise import Pointwise

# These keep their input's shape, and are noted on the box before them.
_FOLLOWERS = (Pointwise, Normalizer, Normalization, Lrn, Dropout, Identity)
_SLIDE_BOXES = 24
_TOO_FEW_BOXES = 7
_CROWDED_BOXES = 120
_SAMPLE_BOXES = 12


class Box(NamedTuple):
    name: str
    shape: Shape
    layers: list[LayerFigures]  # none for an input
    subject: list[LayerFigures]  # the one layer that it is about, or all of a folded block
    sources: tuple[int, ...] = ()  # indexes of earlier boxes
    outputs: tuple[str, ...] = ()  # the network's outputs among its layers

    def total(self, figure: str) -> int:
        return Fold(self.name, self.layers).total(figure)


class Diagram(NamedTuple):
    """Each layer is in exactly one box."""

    analysis: Analysis
    depth: int
    boxes: list[Box]

    @property
    def edges(self) -> list[tuple[int, int]]:
        return [(source, target) for target, box in enumerate(self.boxes) for source in box.sources]


def diagram_of(analysis: Analysis, depth: int | None = None) -> Diagram:
    """With no `depth`, the most detail that suits a slide."""
    if depth is not None:
        graph = analysis.graph
        return Diagram(analysis, depth, _boxes(graph.inputs, fold(analysis.layers, depth), graph.outputs))
    whole = diagram_of(analysis, 0)
    if len(whole.boxes) <= _SLIDE_BOXES:
        return whole
    best = None
    for each in folded_diagrams(analysis):
        if best and len(each.boxes) > (_CROWDED_BOXES if len(best.boxes) < _TOO_FEW_BOXES else _SLIDE_BOXES):
            break
        if not best or len(each.boxes) > len(best.boxes):
            best = each
    return best or whole


def folded_diagrams(analysis: Analysis) -> Iterator[Diagram]:
    """From depth 1 to the depth at which nothing is left to unfold."""
    for depth in range(1, _levels(analysis.layers) + 1):
        yield diagram_of(analysis, depth)


def is_chain(boxes: Sequence[Box]) -> bool:
    return all(box.sources == ((index - 1,) if index else ()) for index, box in enumerate(boxes))


def sample_block(diagram: Diagram) -> tuple[str, list[Box]] | None:
    """The name and the boxes of a typical block whose branches were folded away, if one is small enough to show."""
    hidden = [Fold(box.name, box.subject) for box in diagram.boxes if len(box.subject) > 1]
    depth = diagram.depth
    while hidden:
        opened = [(block.name, _opened(block)) for block in hidden]
        branching = [(name, boxes) for name, boxes in opened if not is_chain(boxes)]
        if small := [(name, boxes) for name, boxes in branching if len(boxes) <= _SAMPLE_BOXES]:
            sizes = Counter(len(boxes) for _, boxes in small)
            return max(small, key=lambda block: sizes[len(block[1])])
        if not branching:
            break
        depth += 1
        hidden = [part for block in hidden for part in fold(block.layers, depth) if len(part.layers) > 1]
    return None


def _levels(layers: Sequence[LayerFigures]) -> int:
    return max((layer.name.count(".") + 1 for layer in layers), default=0)


def _opened(block: Fold) -> list[Box]:
    inside = {layer.name for layer in block.layers}
    read = (pair for layer in block.layers for pair in zip(layer.node.sources, layer.node.input_shapes, strict=False))
    inputs = {name: shape for name, shape in read if name not in inside}
    return _boxes(inputs, fold(block.layers, 0), ())


def _boxes(inputs: Mapping[str, Shape], folds: Sequence[Fold], outputs: Collection[str]) -> list[Box]:
    readers: defaultdict[str, set[int]] = defaultdict(set, {name: {-1} for name in outputs})
    for index, row in enumerate(folds):
        for layer in row.layers:
            for source in layer.node.sources:
                readers[source].add(index)
    boxes = [Box(name, shape, [], []) for name, shape in inputs.items()]
    home = {name: index for index, name in enumerate(inputs)}
    constants: defaultdict[int, list[LayerFigures]] = defaultdict(list)  # drawn inside their one reader
    for index, row in enumerate(folds):
        if len(row.layers) == 1 and _is(row.layers[0], Constant) and len(used := readers[row.name] - {-1}) == 1:
            constants[min(used)] += row.layers
            continue
        layers = [*constants.pop(index, ()), *row.layers]
        read = dict.fromkeys(source for layer in layers for source in layer.node.sources if source in home)
        before = boxes[home[min(read)]].layers if len(read) == 1 else []
        follows = before and before[-1].name in read and readers[before[-1].name] == {index}
        if follows and all(_is(layer, *_FOLLOWERS) for layer in layers):
            place = home[before[-1].name]
            before += layers
        else:
            place, sources = len(boxes), tuple(dict.fromkeys(home[name] for name in read))
            boxes.append(Box(row.name, layers[-1].shape, layers, _subject(row.layers), sources))
        home.update((layer.name, place) for layer in layers)
    for name in outputs:
        box = boxes[home[name]]
        boxes[home[name]] = box._replace(outputs=(*box.outputs, name))
    return boxes


def _subject(layers: list[LayerFigures]) -> list[LayerFigures]:
    main = [layer for layer in layers if not _is(layer, Constant, *_FOLLOWERS)] or layers[:1]
    if len(main) > 1:
        main = [layer for layer in main if not _is(layer, Flatten, Pad)]
    return main if len(main) == 1 else layers


def _is(layer: LayerFigures, *kinds: type) -> bool:
    return isinstance(layer.node.layer, kinds)
