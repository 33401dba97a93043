"""What flows through a model, with its axes in the framework's order."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Layout, Shape, format_sizes, from_layout, to_layout
from cnncalc.graph import Array

# A batch size for a model that leaves it open: a prime, so that no other size is mistaken for it.
ANY_BATCH = 1_000_003


class Tensor(NamedTuple):
    """A value of the graph as the framework sees it, for one sample.

    A transpose can move the batch to any axis, and a reshape can merge it with others. In the framework, axis `batch`
    then has `outer` × the batch size × the rest. Here it has the size for one sample, and the value's shape omits it if
    that is 1.
    """

    node: str  # the value's name; the builder has no such value if the tensor could not be worked out
    dims: Shape
    batch: int | None = 0
    outer: int = 1
    layout: Layout = "channels_first"
    dtype: str = ""
    # Work that is put off, since what reads the tensor may not need it. `Call.settled` does it.
    swapped: bool = False  # frames are folded into the batch, and the value has the channels before them
    stretched: tuple[int, ...] = ()  # axes that were expanded, and on which the value still has size 1

    @property
    def hidden(self) -> int | None:
        """The axis that the value's shape omits."""
        return self.batch if self.batch is not None and self.dims[self.batch] == 1 else None

    @property
    def folded(self) -> bool:
        """Whether the batch shares its axis, as after `x.view(-1, C)`."""
        return self.batch is not None and self.dims[self.batch] != 1

    @property
    def is_stack(self) -> bool:
        """Whether the batch's axis holds whole batches one after another, as after `torch.cat([left, right])`."""
        return self.batch is not None and self.dims[self.batch] == self.outer

    @property
    def order(self) -> tuple[int, ...]:
        """For each axis of `shape`, the axis of `dims` that it is."""
        if self.swapped:
            return (1, 0, *range(2, len(self.dims)))
        hidden = self.hidden
        return from_layout(tuple([axis for axis in range(len(self.dims)) if axis != hidden]), self.layout)

    @property
    def shape(self) -> Shape:
        """As the graph has it: channels first, without the batch."""
        return tuple([self.dims[axis] for axis in self.order]) or (1,)

    def axis(self, axis: int) -> int:
        """An axis of `dims` as one of `shape`."""
        return self.order.index(normal_axis(axis, len(self.dims)))

    def in_form(self, dims: Shape, batch: int | None = 0, outer: int = 1) -> Tensor:
        """The same value's name and type, with other axes."""
        return Tensor(self.node, dims, batch, outer, self.layout, self.dtype)

    def of_value(self, node: str, shape: Shape, dtype: str) -> Tensor:
        """Another value, whose batch is where this one's is."""
        hidden = self.hidden
        dims = (shape[1], shape[0], *shape[2:]) if self.swapped else to_layout(shape, self.layout)
        if shape == (1,) and len(self.dims) == (hidden is not None):  # one number stays one number
            dims = ()
        if hidden is not None:
            dims = (*dims[:hidden], 1, *dims[hidden:])
        return Tensor(node, dims, self.batch, self.outer, self.layout, dtype, self.swapped)


class Const(NamedTuple):
    """What does not depend on the input's values: a weight, a setting, or a result of shape arithmetic."""

    dims: Shape  # as the framework has them
    values: tuple[Any, ...] | None = None  # flat, where they are known and few
    dtype: str = ""  # if empty, that of the tensor that it meets
    arrays: tuple[Array, ...] = ()  # the stored arrays that it is made of
    scales: tuple[Array, ...] = ()  # the scales and zero points that those are quantised with
    fill: float | None = None  # the one value that it repeats, where `values` are not kept
    measured: bool = False  # whether it was worked out from a tensor's shape

    @property
    def size(self) -> int:
        return prod(self.dims)

    @property
    def uniform(self) -> float | None:
        """The value of every entry, if they are known and equal."""
        return float(self.values[0]) if self.values and len(set(self.values)) == 1 else self.fill

    def is_filled_with(self, value: float) -> bool:
        """Whether it is an exporter's stand-in for a scale or a bias that the model does not have."""
        return not self.arrays and self.uniform == value


Operand = Tensor | Const


def scalar(value: float) -> Const:
    return Const((), (value,))


def stored(array: Array) -> Const:
    return Const(array.shape, None, array.dtype, (array,))


def with_rank(dims: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(dims)) + dims


def replaced(dims: Shape, axis: int, size: int) -> Shape:
    return (*dims[:axis], size, *dims[axis + 1 :])


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Fault("invalid-model", f"works on axis {axis} of a tensor that has {rank}", "name an axis that it has")
    return axis % rank


def spoken(dims: tuple[int | None, ...]) -> str:
    def word(size: int) -> int | str:
        return "N" if size == ANY_BATCH else f"{size // ANY_BATCH}N" if size and not size % ANY_BATCH else size

    return format_sizes("?" if size is None else word(size) for size in dims) or "a scalar"


def shortened(number: float) -> float:
    """Rounded to the digits that float32 holds, so that 0.01 stays 0.01."""
    return float(f"{number:.7g}")
