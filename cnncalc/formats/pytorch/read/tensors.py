"""Stand-in tensors without data, and which `Value` each tensor holds, also after writes through its views."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import torch

from cnncalc.formats.pytorch.read.trace import Stored, Value


class Hollow(torch.Tensor):
    """Looks like a tensor on a real device, but has only a shape. Every operation on it goes to the tracer."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> Any:
        raise RuntimeError("a tensor without data was used outside the thread that reads the module")

    def __repr__(self) -> str:
        return f"tensor(..., size={tuple(self.shape)})"

    def __format__(self, spec: str) -> str:
        return repr(self)


class Region(NamedTuple):
    """The part of a tensor that a view covers."""

    dim: int
    start: int
    stop: int

    def apart_from(self, other: Region | None) -> bool:
        return other is not None and self.dim == other.dim and (self.stop <= other.start or other.stop <= self.start)


class Slot:
    """What is known of one tensor object."""

    def __init__(self, tensor: torch.Tensor, meta: torch.Tensor, value: Value, writable: bool) -> None:
        self.tensor = tensor  # keeps its id from being reused
        self.meta = meta
        self.value = value
        self.writable = writable  # its data was made in this pass, and is not the user's
        self.base: Slot | None = None
        self.region: Region | None = None
        self.views: list[Slot] = []
        self.patches: list[tuple[Region, Slot]] = []  # writes to its views that `value` does not show yet
        self.lost = False  # changed through another tensor, in a way that can't be followed

    def make_view_of(self, base: Slot) -> None:
        self.base, self.region, self.writable = base, _region(base.meta, self.meta), base.writable
        base.views.append(self)

    def lineage(self) -> Iterator[Slot]:
        slot: Slot | None = self
        while slot:
            yield slot
            slot = slot.base

    def write(self, value: Value) -> None:
        line = list(self.lineage())
        self.value, self.patches = value, []
        if not any(slot.value.live or slot.patches for slot in line):
            for slot in line[1:]:
                stored = tuple(dict.fromkeys(slot.value.stored + value.stored))
                slot.value = Value(slot.value.shape, False, stored, None if value.data is None else slot.value.data)
            return
        outdated = self.views
        self.views = []
        for view, base in pairwise(line):
            if view.region and not view.lost:
                base.patches.append((view.region, view))
            else:
                base.lost = True
            kept = [
                other for other in base.views if other is view or (view.region and view.region.apart_from(other.region))
            ]
            outdated += [other for other in base.views if other not in kept]
            base.views = kept
        while outdated:
            view = outdated.pop()
            view.lost = True
            outdated += view.views


class Slots:
    def __init__(self, module: torch.nn.Module) -> None:
        self._slots: dict[int, Slot] = {}
        self._named = {id(tensor): ("buffer", path) for path, tensor in module.named_buffers()}
        self._named |= {id(tensor): ("param", path) for path, tensor in module.named_parameters()}

    def add(self, tensor: torch.Tensor, meta: torch.Tensor, value: Value) -> Slot:
        slot = self._slots[id(tensor)] = Slot(tensor, meta, value, writable=True)
        return slot

    def __getitem__(self, tensor: torch.Tensor) -> Slot:
        """A tensor that no operation made is the module's own: a parameter, a buffer or a plain constant."""
        if id(tensor) not in self._slots:
            unlisted = ("param", f"parameter{len(self._slots)}") if isinstance(tensor, torch.nn.Parameter) else None
            shape, named = tuple(tensor.shape), self._named.get(id(tensor), unlisted)
            stored = (Stored(named[1], named[0], shape),) if named else ()
            data = None if tensor.is_meta or isinstance(tensor, Hollow) else tensor
            meta = torch.empty_strided(shape, tensor.stride(), dtype=tensor.dtype, device="meta")
            self._slots[id(tensor)] = Slot(tensor, meta, Value(shape, False, stored, data), writable=False)
        return self._slots[id(tensor)]


def _region(base: torch.Tensor, view: torch.Tensor) -> Region | None:
    """Where a view lies in its base, if it is a run of positions along one axis."""
    layout = list(zip(view.shape, view.stride(), strict=True))
    for dim, (size, stride) in enumerate(whole := list(zip(base.shape, base.stride(), strict=True))):
        length = view.shape[dim] if view.dim() == base.dim() else 1
        if stride and layout in ([*whole[:dim], *kept, *whole[dim + 1 :]] for kept in ([(length, stride)], [])):
            start = (view.storage_offset() - base.storage_offset()) // stride
            if length < size or (view.shape == base.shape and dim == base.dim() - 1) or view.dim() < base.dim():
                return Region(dim, int(start), int(start) + length)
    return None


def hollow(meta: torch.Tensor, device: torch.device) -> torch.Tensor:
    return torch.Tensor._make_wrapper_subclass(Hollow, meta.shape, meta.stride(), dtype=meta.dtype, device=device)
