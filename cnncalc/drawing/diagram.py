"""What a picture shows, whatever its format: boxes of layers, and which box feeds which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cnncalc.analysis import Analysis
from cnncalc.analysis.folding import Fold, fold, levels
from cnncalc.core.diagnostics import UsageError
from cnncalc.drawing.boxes import Box, boxes_of, cut_at_joins, with_repeats
from cnncalc.drawing.hourglass import find_hourglass

_SLIDE_BOXES = 24
_TOO_FEW_BOXES = 7
_CROWDED_BOXES = 120
_SAMPLE_BOXES = 12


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
        graph, folds = analysis.graph, fold(analysis.layers, depth)
        boxes = boxes_of(graph.inputs, folds, graph.outputs)
        if depth and find_hourglass(boxes):
            joined = boxes_of(graph.inputs, list(cut_at_joins(folds)), graph.outputs)
            boxes = joined if find_hourglass(joined) else boxes
        return Diagram(analysis, depth, with_repeats(boxes) if depth else boxes)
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
    for depth in range(1, levels(analysis.layers) + 1):
        yield diagram_of(analysis, depth)


def check_size(diagram: Diagram, excess: Callable[[Diagram], str | None]) -> None:
    """Refuses a diagram that has too much of something, with the greatest depth at which it has not."""
    if not (too_much := excess(diagram)):
        return
    advice = "no --depth folds it enough, so draw a part with --until, or write .dot"
    for folded in folded_diagrams(diagram.analysis):
        if excess(folded):
            break
        advice = f"--depth {folded.depth} works, and .dot has no limit"
    raise UsageError(f"can't draw {diagram.analysis.graph.name} at depth {diagram.depth}: it has {too_much}; {advice}")


def is_chain(boxes: Sequence[Box]) -> bool:
    return all(box.sources == ((index - 1,) if index else ()) for index, box in enumerate(boxes))


def sample_block(diagram: Diagram) -> tuple[str, list[Box]] | None:
    """The name and the boxes of a typical block whose branches were folded away, if one is small enough to show."""
    blocks = [box for box in diagram.boxes if len(box.subject) > 1]
    hidden = [part for box in blocks for part in fold(box.layers, diagram.depth) if len(part.layers) > 1]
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


def _opened(block: Fold) -> list[Box]:
    inside = {layer.name for layer in block.layers}
    read = (pair for layer in block.layers for pair in zip(layer.node.sources, layer.node.input_shapes, strict=False))
    inputs = {name: shape for name, shape in read if name not in inside}
    return boxes_of(inputs, fold(block.layers, 0), ())
