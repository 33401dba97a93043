"""Tensors as PyTorch holds them: several may share a storage, which lives for as long as anything holds it."""

from __future__ import annotations

from cnncalc.core.dtypes import size_in_bytes


class Allocation:
    __slots__ = ("bytes", "holders", "keeper")

    def __init__(self, size: int) -> None:
        self.bytes, self.holders = size, 1
        self.keeper: str | None = None  # the first layer that keeps it for the backward pass


class Tensor:
    __slots__ = ("dtype", "size", "storage", "strided")

    def __init__(self, storage: Allocation, size: int, dtype: str, strided: bool = False) -> None:
        """`size` is in values, for the whole batch."""
        self.storage, self.size, self.dtype, self.strided = storage, size, dtype, strided


class Heap:
    """Whoever makes or holds a tensor must drop it."""

    def __init__(self) -> None:
        self.bytes = self._highest = 0

    def make(self, size: int, dtype: str) -> Tensor:
        storage = Allocation(size_in_bytes(size, dtype))
        self.bytes += storage.bytes
        if self.bytes > self._highest:
            self._highest = self.bytes
        return Tensor(storage, size, dtype)

    def hold(self, tensor: Tensor) -> Tensor:
        tensor.storage.holders += 1
        return tensor

    def drop(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            storage = tensor.storage
            storage.holders -= 1
            if not storage.holders:
                self.bytes -= storage.bytes

    def peak(self) -> int:
        """The most that was alive since this was last asked."""
        highest, self._highest = self._highest, self.bytes
        return highest


def weightless(size: int, dtype: str, strided: bool = False) -> Tensor:
    """One whose memory is counted elsewhere, as a weight's is, or that is one number stretched."""
    return Tensor(Allocation(0), size, dtype, strided)
