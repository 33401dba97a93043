"""Which input positions an output position reads: what a layer contributes to the receptive field."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Sampling(NamedTuple):
    """An output axis that follows input `axis`. Every `period` outputs, `reads` repeats `advance` inputs on."""

    axis: int
    reads: Callable[[int], range]
    period: int = 1
    advance: int = 1


# One entry per output axis, None where it follows no input axis. Input axes that no entry follows are mixed away.
Dependence = tuple[Sampling | None, ...]

SAME_POSITION: Dependence = ()


def shifted(axis: int, start: int = 0, step: int = 1) -> Sampling:
    """Output i is input `start + i * step`."""
    return Sampling(axis, lambda output: range(start + output * step, start + output * step + 1), 1, step)


def following(axes: Iterable[int | None]) -> Dependence:
    """Each output axis is the given input axis, unchanged."""
    return tuple(None if axis is None else shifted(axis) for axis in axes)


def mixing(rank: int, *mixed: int) -> Dependence:
    """Every axis stays, but each value reads all along the `mixed` ones."""
    return following(None if axis in mixed else axis for axis in range(rank))
