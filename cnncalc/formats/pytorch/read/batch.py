"""Where the batch is in a tensor. A node's shape is the tensor's with the batch divided out."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from cnncalc.core.shape import Shape
from cnncalc.formats.pytorch.read.trace import UnsupportedError


class BatchError(UnsupportedError):
    def __init__(self, message: str) -> None:
        help = "cnncalc counts one sample at a time: keep the batch as an axis of its own, as `x.flatten(1)` does"
        super().__init__(message, help)


class Batched(NamedTuple):
    """A tensor's shape, whose axis `dim` counts `outer` × `batch` × some inner factor."""

    sizes: Shape
    batch: int
    dim: int = 0
    outer: int = 1

    @property
    def folded(self) -> bool:
        """Whether the batch shares its axis, as after `x.view(-1, C)`."""
        return self.sizes[self.dim] != self.batch

    @property
    def is_stack(self) -> bool:
        """Whether its axis holds whole batches one after another, as after `torch.cat([left, right])`."""
        return self.sizes[self.dim] == self.outer * self.batch

    def stacked(self, sizes: Shape) -> Batched:
        """A stack with another number of batches."""
        return self._replace(sizes=sizes, outer=sizes[self.dim] // self.batch)

    @property
    def dims(self) -> list[int]:
        """The tensor's axes that the node has too."""
        return [dim for dim in range(len(self.sizes)) if dim != self.dim or self.folded]

    @property
    def of_one(self) -> Shape:
        """The tensor's shape for a batch of one."""
        return (*self.sizes[: self.dim], self.sizes[self.dim] // self.batch, *self.sizes[self.dim + 1 :])

    @property
    def shape(self) -> Shape:
        return self.without_batch(self.of_one)

    def without_batch(self, sizes: Shape) -> Shape:
        return tuple(sizes[dim] for dim in self.dims) or (1,)

    def axis(self, dim: int) -> int:
        """The node's axis for one of the tensor's, along which an operator acts."""
        dim %= len(self.sizes)
        if dim == self.dim:
            raise BatchError("works across the samples of the batch")
        return self.dims.index(dim)

    def aligned(self, sizes: Shape) -> Batched:
        """The batch of a result to whose `sizes` this tensor is broadcast."""
        dim = self.dim + len(sizes) - len(self.sizes)
        if dim < 0 or sizes[dim] != self.sizes[self.dim]:
            raise BatchError("repeats the batch axis")
        return self._replace(sizes=sizes, dim=dim)

    def share_of(self, sizes: Shape) -> Shape:
        """One sample's share of an operand that is broadcast to this tensor, with all of the tensor's axes."""
        padded = (1,) * (len(self.sizes) - len(sizes)) + sizes
        return (*padded[: self.dim], max(padded[self.dim] // self.batch, 1), *padded[self.dim + 1 :])

    def reshaped(self, sizes: Shape) -> Batched:
        """A reshape keeps the number of values that vary more slowly than the batch."""
        slower = prod(self.sizes[: self.dim]) * self.outer
        for dim in range(len(sizes)):
            before = prod(sizes[:dim])
            if slower % before == 0 and before * sizes[dim] % (slower * self.batch) == 0:
                return Batched(sizes, self.batch, dim, slower // before)
        raise BatchError("mixes the samples of the batch")
