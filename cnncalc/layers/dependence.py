"""Which input positions an output position reads: what a layer contributes to the receptive field."""

from collections.abc import Callable, Container, Iterable
from typing import Literal, NamedTuple

from cnncalc.core.shape import Layout

# What an output depends on along an axis, beyond the positions that it `reads`.
Beyond = Literal[
    "statistics",  # those of all positions
    "whole",  # all positions
    "past",  # all earlier positions
    "untraced",  # positions that can't be followed
    "mirrored",  # at the start, later positions
    "wrapped",  # at each end, the other one
    "anchored",  # where it stands or how long the axis is, so that a shifted input does not just shift it
    "rounded",  # perhaps later positions, since the model rounds in another way than its layer
    "joined",  # nothing, but its inputs lie end to end
]


class Sampling(NamedTuple):
    """An output axis that follows input `axis`. Every `period` outputs, `reads` repeats `advance` inputs on."""

    axis: int
    reads: Callable[[int], range]
    period: int = 1
    advance: int = 1
    beyond: Beyond | None = None
    ordered: bool = False  # if two outputs read the same, so do all between them

    @property
    def keeps_positions(self) -> bool:
        return self.period == self.advance == 1 and self.reads(0) == range(1)


class Regrouped:
    """The same values in the same order, under another shape."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout


# One entry per output axis, None where it follows no input axis. Input axes that no entry follows are mixed away.
Dependence = tuple[Sampling | None, ...]

SAME_POSITION: Dependence = ()


def shifted(axis: int, start: int = 0, step: int = 1, beyond: Beyond | None = None) -> Sampling:
    """Output i is input `start + i * step`."""
    return Sampling(axis, lambda output: range(start + output * step, start + output * step + 1), 1, step, beyond)


def in_place_with(beyond: Beyond, rank: int, axes: Container[int]) -> Dependence:
    """Each value reads its own position, and along `axes` more."""
    return tuple([shifted(axis, beyond=beyond if axis in axes else None) for axis in range(rank)])


def following(axes: Iterable[int | None]) -> Dependence:
    """Each output axis is the given input axis, unchanged."""
    return tuple(None if axis is None else shifted(axis) for axis in axes)


def mixing(rank: int, *mixed: int) -> Dependence:
    """Every axis stays, but each value reads all along the `mixed` ones."""
    return following(None if axis in mixed else axis for axis in range(rank))
