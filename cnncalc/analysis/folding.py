"""Folds the layers under one path, such as a block call, into one row."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

from cnncalc.analysis.figures import LayerFigures
from cnncalc.graph import Graph


class Fold(NamedTuple):
    """Consecutive layers. Its shape and receptive field are those of the last."""

    name: str
    layers: list[LayerFigures]

    @property
    def type(self) -> str:
        types = [layer.type for layer in self.layers]
        return "+".join(types) if len(types) <= 2 else f"{len(types)} layers"

    @property
    def only_shares(self) -> bool:
        """Whether it has weights, which all count at earlier layers."""
        arrays = (array for layer in self.layers for array in layer.node.arrays.values())
        return not self.total("params") and any(array.role == "param" for array in arrays)

    def total(self, figure: str) -> int:
        return sum(map(attrgetter(figure), self.layers))


def fold(layers: Sequence[LayerFigures], depth: int) -> list[Fold]:
    """One row for each path of `depth` parts; depth 0 folds nothing."""
    groups = groupby(zip(_paths(layers, depth), layers, strict=True), itemgetter(0))
    runs = ((path, [layer for _, layer in run]) for path, run in groups)
    return [Fold(path if run[1:] else run[0].name, run) for path, run in runs]


def fitting_depth(layers: Sequence[LayerFigures], most_rows: int) -> int:
    """The most detail that needs no more than `most_rows`, or else the least there is."""
    if len(layers) <= most_rows:
        return 0
    depth = 1
    while len(list(groupby(_paths(layers, depth + 1)))) <= most_rows:
        depth += 1
    return depth


def levels(layers: Sequence[LayerFigures]) -> int:
    """The depth at which nothing is left to unfold."""
    return max((len(layer.groups) + layer.name.count(".") + 1 for layer in layers), default=0)


def with_activations_folded(folds: Sequence[Fold], graph: Graph) -> list[Fold]:
    """An activation joins the row before it, if nothing else reads that."""
    rows: list[Fold] = []
    for row in folds:
        node = row.layers[0].node
        follows = rows and node.sources == (rows[-1].layers[-1].name,) and graph.only_user(node.sources[0])
        if follows and len(row.layers) == 1 and node.layer.family == "activation":
            rows[-1] = Fold(rows[-1].name, rows[-1].layers + row.layers)
        else:
            rows.append(row)
    return rows


def _paths(layers: Sequence[LayerFigures], depth: int) -> list[str]:
    """All layers of a graph are in equally many groups."""
    if not (depth and layers):
        return [layer.name for layer in layers]
    if (parts := depth - len(layers[0].groups)) <= 0:
        return [layer.groups[depth - 1] for layer in layers]
    return [".".join(layer.name.split(".", parts)[:parts]) for layer in layers]
