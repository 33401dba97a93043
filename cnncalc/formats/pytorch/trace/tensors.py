"""Stand-in tensors without data, and which value each tensor holds, also after writes through its views."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, prod
from typing import Any, NamedTuple, TypeAlias
from weakref import ref

import torch

from cnncalc.core.dtypes import checked_dtype
from cnncalc.formats.importer import Const, Operand, Tensor
from cnncalc.formats.importer.tensors import stored
from cnncalc.formats.pytorch.read.forward_pass import ForwardPass
from cnncalc.formats.pytorch.read.operation import mapped
from cnncalc.formats.pytorch.trace.aten import AtenCall
from cnncalc.graph import Array
from cnncalc.layers.base import Role

META = torch.device("meta")
_MAX_LISTED = 256  # the values of a constant up to this size may be positions or settings
# The shape of the last counts bytes, and not the two values in each.
_PACKED_DTYPES = {"quint4x2": "uint4", "quint2x4": "uint2", "float4_e2m1fn_x2": "uint8"}

Data: TypeAlias = torch.Tensor | Callable[[], torch.Tensor] | None  # a constant's values, or how to work them out


class Hollow(torch.Tensor):
    """Looks like a tensor on a real device, but has only a shape. Every operation on it goes to the tracer."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    work_out: Callable[[], torch.Tensor] | None = None

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """A large constant that a library has cached still works after the pass."""

        def real(tensor: Hollow) -> torch.Tensor:
            if tensor.work_out is None:
                raise RuntimeError("a tensor without data was used outside the thread that reads the module")
            return tensor.work_out()

        return func(*mapped(real, Hollow, args), **mapped(real, Hollow, kwargs or {}))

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
    """What is known of one tensor object. Those that share memory have one `root`, which lists the writes to it."""

    def __init__(self, meta: torch.Tensor, value: Operand, data: Data = None) -> None:
        self.meta, self.value, self.data = meta, value, data
        self.is_ours = True  # its data was made in this pass, and may be changed
        self.is_drawn = False  # its data stands for a random number
        self.is_copy = False  # it has the value of another tensor, but not its memory
        self.root = self
        self.writes: list[tuple[Slot, Operand]] = []
        self.seen = 0  # how many of the root's writes `value` shows
        self.parent: tuple[Slot, Callable[[Tensor], Operand]] | None = None  # and how its value gives this view's

    def make_view_of(self, parent: Slot, remake: Callable[[Tensor], Operand]) -> None:
        self.root, self.parent, self.seen = parent.root, (parent, remake), len(parent.root.writes)
        self.is_ours, self.is_copy = parent.is_ours, parent.is_copy

    @property
    def region(self) -> Region | None:
        """Where it lies in its root, if it is a run of positions along one axis."""
        base, view = self.root.meta, self.meta
        layout = list(zip(view.shape, view.stride(), strict=True))
        for dim, (size, stride) in enumerate(whole := list(zip(base.shape, base.stride(), strict=True))):
            length = view.shape[dim] if view.dim() == base.dim() else 1
            if stride and layout in ([*whole[:dim], *kept, *whole[dim + 1 :]] for kept in ([(length, stride)], [])):
                start = (view.storage_offset() - base.storage_offset()) // stride
                if length < size or (view.shape == base.shape and dim == base.dim() - 1) or view.dim() < base.dim():
                    return Region(dim, int(start), int(start) + length)
        return None

    def shares_memory(self, other: Slot) -> bool:
        return self.meta.untyped_storage() is other.meta.untyped_storage()

    def write(self, value: Operand) -> None:
        root = self.root
        if self is root or isinstance(value, Tensor) or isinstance(root.value, Tensor) or root.seen < len(root.writes):
            root.writes.append((self, value))
        else:
            arrays = tuple(dict.fromkeys(root.value.arrays + value.arrays))
            root.value = root.value._replace(arrays=arrays, fill=None)
        self.value, self.seen, self.is_copy = value, len(root.writes), self.is_copy and self is not root


class Slots:
    def __init__(self, module: torch.nn.Module, forward: ForwardPass) -> None:
        self._module, self._forward = module, forward
        self._slots: dict[int, Slot] = {}
        self._tensors: dict[int, object] = {}  # each tensor, so that its id is not reused, or a weak reference to it
        self._named: dict[int, tuple[str, Role]] = {
            id(each): (path, "buffer") for path, each in module.named_buffers() if "num_batches_tracked" not in path
        }
        self._named |= {id(each): (path, "param") for path, each in module.named_parameters()}
        # Freezing a scripted module turns its weights into constants without names.
        self._is_frozen = isinstance(module, torch.jit.ScriptModule) and not hasattr(module._c, "training")

    def add(self, tensor: torch.Tensor, meta: torch.Tensor, value: Operand, data: Data = None) -> Slot:
        key, is_watched = id(tensor), self._forward.training and isinstance(value, Tensor)
        self._tensors[key] = ref(tensor, lambda _: self._release(key)) if is_watched else tensor
        slot = self._slots[key] = Slot(meta, value, data)
        return slot

    def _release(self, key: int) -> None:
        del self._tensors[key]
        self._forward.hold(self._slots.pop(key).value, len(self._forward.builder))

    def note_still_held(self) -> None:
        """What outlives the pass, such as feature maps that a module keeps. Nothing is watched from here on."""
        for key in [key for key, tensor in list(self._tensors.items()) if isinstance(tensor, ref)]:
            if self._tensors.pop(key, None):
                self._forward.hold(self._slots[key].value, inf)

    def __contains__(self, tensor: torch.Tensor) -> bool:
        return id(tensor) in self._slots

    def __getitem__(self, tensor: torch.Tensor) -> Slot:
        """A tensor that no operation made is the module's own: a parameter, a buffer or a plain constant."""
        if id(tensor) not in self._slots:
            array = self.array(tensor)
            value = stored(array) if array else Const(tuple(tensor.shape), None, dtype_name(tensor.dtype))
            data = tensor.work_out if isinstance(tensor, Hollow) else None if tensor.is_meta else tensor
            meta = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=META)
            self.add(tensor, meta, value, data).is_ours = False
        return self._slots[id(tensor)]

    def array(self, tensor: torch.Tensor) -> Array | None:
        is_weight = isinstance(tensor, torch.nn.Parameter) or (self._is_frozen and tensor.dim() > 0)
        if id(tensor) not in self._named and is_weight:
            self._named[id(tensor)] = f"parameter{len(self._named)}", "param"
        if id(tensor) not in self._named:
            return None
        path, role = self._named[id(tensor)]
        return Array(path, tuple(tensor.shape), dtype_name(tensor.dtype), role, tensor.requires_grad)

    def is_live(self, tensor: torch.Tensor) -> bool:
        """Whether it depends on the input."""
        return isinstance(self.current(self[tensor]), Tensor)

    def data(self, tensor: torch.Tensor) -> Data:
        slot = self[tensor]
        return None if slot.root.data is None else slot.data

    def operand(self, tensor: torch.Tensor) -> Operand:
        """For the reader. A plain constant comes with what can be said of its values."""
        value, data = self.current(self[tensor]), self.data(tensor)
        if isinstance(value, Tensor) or value.arrays or not isinstance(data, torch.Tensor) or data.is_complex():
            return value
        if self[tensor].is_drawn:
            return value._replace(fill=None)
        if value.size <= _MAX_LISTED:
            return value._replace(values=tuple(data.flatten().tolist()), fill=None)
        low, high = float(data.min()), float(data.max())
        return value._replace(fill=low if low == high else None)

    def on_meta(self, call: AtenCall) -> Any:
        """The results of an operator on tensors that have only a shape."""

        def convert(argument: Any) -> Any:
            return META if isinstance(argument, torch.device) else self[argument].meta

        args, kwargs = mapped(convert, (torch.Tensor, torch.device), [list(call.args), call.kwargs])
        if any(entry.name == "device" and entry.kwarg_only for entry in call.func._schema.arguments):
            kwargs["device"] = META
        if call.reshapes_target:
            args[0] = args[0].detach()
        if call.name in ("index", "index_put"):
            args[1] = [each for index in call.args[1] for each in self._positions(index)]
        return call.func(*args, **kwargs)

    def _positions(self, index: torch.Tensor | None) -> list[Any]:
        """How much a fixed mask picks is known."""
        if index is None or index.dtype != torch.bool or self.is_live(index) or self.data(index) is None:
            return [None if index is None else self[index].meta]
        return [each.to(META) for each in forced(self.data(index)).nonzero(as_tuple=True)]

    def note_overwritten(self, target: torch.Tensor) -> None:
        if isinstance(old := self[target].value, Tensor) and self[target].parent:
            self._forward.overwritten.add(old.node)

    def current(self, slot: Slot) -> Operand:
        """Its value, brought up to date with what was written through other tensors."""
        if slot.seen < len(slot.root.writes):
            writes, slot.seen = slot.root.writes[slot.seen :], len(slot.root.writes)
            if slot.parent is None:
                for view, part in writes:
                    slot.value = self._patched(slot, view, part)
            elif not ((region := slot.region) and all(region.apart_from(view.region) for view, _ in writes)):
                whole = self.current(slot.parent[0])
                slot.value = (
                    slot.parent[1](whole) if isinstance(whole, Tensor) else whole._replace(dims=tuple(slot.meta.shape))
                )
        return slot.value

    def _patched(self, root: Slot, view: Slot, part: Operand) -> Operand:
        dims = tuple(root.meta.shape)
        recorded = [(dims, dtype_name(root.meta.dtype))]
        if region := view.region:
            if view.meta.shape == dims:
                return part
            if isinstance(part, Const) and isinstance(root.value, Const):
                return root.value._replace(fill=None, arrays=root.value.arrays + part.arrays)
            return self._forward.call("slice_scatter", (root.value, part, *region), recorded=recorded)[0]
        if view.meta.numel() == prod(dims) and view.meta.is_contiguous() and root.meta.is_contiguous():
            return part._replace(dims=dims) if isinstance(part, Const) else self._forward.call("view", (part, dims))[0]
        return self._forward.call("as_strided_scatter", (root.value, part), recorded=recorded)[0]


def forced(data: Data) -> Any:
    return data() if callable(data) else data


def hollow(meta: torch.Tensor, device: torch.device) -> Any:
    return torch.Tensor._make_wrapper_subclass(Hollow, meta.shape, meta.stride(), dtype=meta.dtype, device=device)


def dtype_name(dtype: torch.dtype) -> str:
    """`float8_e4m3fn` is `float8`, and `quint8` is `uint8`."""
    name = str(dtype).removeprefix("torch.")
    return checked_dtype(_PACKED_DTYPES.get(name) or name.removeprefix("q").partition("_")[0])
