"""Folds the layers under one path, such as a block call, into one row."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from cnncalc.analysis.figures import LayerFigures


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
        return sum([getattr(layer, figure) for layer in self.layers])


def fold(layers: Sequence[LayerFigures], depth: int) -> list[Fold]:
    """One row for each path of `depth` parts; depth 0 folds nothing."""
    groups = groupby(layers, lambda layer: _path(layer.name, depth))
    runs = ((path, list(run)) for path, run in groups)
    return [Fold(path if run[1:] else run[0].name, run) for path, run in runs]


def fitting_depth(layers: Sequence[LayerFigures], most_rows: int) -> int:
    """The most detail that needs no more than `most_rows`, or else the least there is."""
    if len(layers) <= most_rows:
        return 0
    depth = 1
    while len(list(groupby(_path(layer.name, depth + 1) for layer in layers))) <= most_rows:
        depth += 1
    return depth


def _path(name: str, depth: int) -> str:
    return ".".join(name.split(".", depth)[:depth]) if depth else name
