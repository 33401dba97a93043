"""Hands the ATen operators of a forward pass to the reader, and gives the module results that have only a shape.

Below autograd, PyTorch gives a dispatch mode its operators whole (`conv2d`, `linear`). Those are the operators that
`torch.export` would find, without copying the module, and up to the point of a failure.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from math import prod
from typing import Any, cast

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_ITEMS
from cnncalc.formats.importer import Const, Operand, Tensor, unsupported
from cnncalc.formats.pytorch.read import general_ops, math_ops, recurrent_ops, weighted_ops, window_ops
from cnncalc.formats.pytorch.read.dtypes import wrong_dtype
from cnncalc.formats.pytorch.read.forward_pass import ForwardPass
from cnncalc.formats.pytorch.read.operation import mapped, within
from cnncalc.formats.pytorch.read.operators import OPERATORS
from cnncalc.formats.pytorch.trace import quantized
from cnncalc.formats.pytorch.trace.checks import rehearse
from cnncalc.formats.pytorch.trace.tensors import Slot, Slots, dtype_name, hollow
from cnncalc.graph import Origin

PASS_THROUGH = ("alias", "clone", "detach", "lift_fresh", "lift_fresh_copy", "_to_copy")
# cnncalc's own shapes will do for these. PyTorch's come from Python code, whose imports take longer than all the rest.
_OWN_SHAPES = {
    *(weighted_ops.CONVOLUTIONS | weighted_ops.NORMALIZATIONS | math_ops.ACTIVATIONS | window_ops.INTERPOLATIONS),
    *(name for name in window_ops.POOLS if "indices" not in name and "adaptive_max" not in name),
    *("linear", "add", "mul", "cat", "mean"),
}
# These are taken apart even on constants, to find the products in them.
_HOLD_PRODUCTS = ("einsum", "tensordot", "linalg_matmul", "linalg_multi_dot")
# For each matrix product, the place of its left factor among the tensors that it takes.
_LEFT_FACTOR = {"linear": 0, "matmul": 0, "mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1}
_FILLERS = {"zero": 0.0, "zeros": 0.0, "ones": 1.0}
_MOVING = (*PASS_THROUGH, "to", "slice", "select", "narrow", "expand", "view", "reshape")
_MAX_COMPUTED = 2**20  # larger constants are worked out only if the module looks at them
_WITHOUT_VALUES = (
    "cnncalc follows shapes only: use `--until LAYER` for the part before, or remove the test or conversion "
    "(`if x.sum() > 0`, `.item()`, `.numpy()`)"
)
OTHER_DRAWS = "for the figures of another draw, fix the choice in the module"
_META = torch.device("meta")
tensors_in = partial(within, torch.Tensor)


class Tracer(TorchDispatchMode):
    def __init__(
        self, module: torch.nn.Module, forward: ForwardPass, device: torch.device, origin: Callable[[], Origin]
    ) -> None:
        super().__init__()
        self.forward, self.device, self.origin = forward, device, origin
        self.slots, self.packed = Slots(module, forward), quantized.PackedWeights(module)
        self.failed: tuple[BaseException, str, list[torch.Tensor]] | None = None  # the last operator that raised
        self.stop: BaseException | None = None  # kept here, since the module or TorchScript may catch it
        self.quantized_dtype: torch.dtype | None = None  # what stands for that, once the module has made one
        self.has_autocast = False  # whether the module has asked for it
        self.called_as = ""  # the outermost operator that is running

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and importing the compiler takes seconds

    def tensor(self, value: Tensor, dtype: torch.dtype) -> torch.Tensor:
        meta = torch.empty(self.forward.full_dims(value), dtype=dtype, device=_META)
        self.slots.add(tensor := hollow(meta, self.device), meta, value)
        return cast(torch.Tensor, tensor)

    def refuse(self, fault: Fault) -> BaseException:
        if self.stop is None:
            self.stop = fault
            self.forward.fail(fault, self.origin())
        return self.stop

    def refuse_branching(self) -> BaseException:
        message = "looks at the values in a tensor, so what it computes may depend on the data"
        return self.refuse(unsupported(message, _WITHOUT_VALUES))

    def note_read(self, constants: Sequence[torch.Tensor]) -> None:
        """An array that `forward` turns into a number still counts."""
        if any(self.slots[each].is_drawn for each in constants):
            self.forward.assume("looks at a random number, which is taken to be 0.5", OTHER_DRAWS, self.origin())
        values: list[Any] = [self.slots[each].value for each in constants]
        self.forward.read_apart += [each for each in values if each.arrays]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.stop is None and len(self.forward.builder) >= MAX_ITEMS:
            self.refuse(Fault("limit-exceeded", f"is past the limit of {MAX_ITEMS:,} layers", "use `--until LAYER`"))
        if self.stop:
            raise self.stop
        space, _, name = func._schema.name.partition("::")
        name, outermost = name[:-1] if name.endswith("_") and not name.endswith("__") else name, not self.called_as
        self.called_as = self.called_as or name
        try:
            if space == "quantized" or name in quantized.OF_ATEN:
                return quantized.run(self, name, args)
            return self._dispatch(func, name, args, kwargs or {})
        except ForwardPass.Stop as stop:
            self.stop = stop
            raise
        except Exception as error:
            if not self.failed or self.failed[0] is not error:
                self.failed = error, self.called_as, tensors_in(args)
            raise
        finally:
            if outermost:
                self.called_as = ""

    def _dispatch(self, func: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        written = func._schema.arguments[0].alias_info if func._schema.arguments else None
        target = args[0] if written and written.is_write else kwargs.get("out")
        if name == "rand" and prod(args[0]) == 1:  # one draw is for a branch, such as whether to drop a layer
            with self:
                draw = torch.full(args[0], 0.5, dtype=kwargs.get("dtype"))
            self.slots[draw].is_drawn = True
            return draw
        if name == "embedding_renorm":  # `max_norm` only rescales rows of the table
            return args[0]
        given = tensors_in([args, kwargs | {"out": None}])
        read = given[1:] if name in ("copy", "fill", "zero") else [] if _takes_only_a_shape(name) else given
        if name in ("view_as", "reshape_as", "expand_as", "type_as"):
            read = given[:1]
        if not (any(map(self.slots.is_live, read)) or self._is_batch_of_constants(name, given)):
            if name not in _HOLD_PRODUCTS or (parts := self._decomposed(func, args, kwargs)) is NotImplemented:
                return self._constant(func, name, args, kwargs, read, target)
            return parts
        if torch.Tag.data_dependent_output in func.tags:
            raise self.refuse_branching()
        if name not in OPERATORS or name == "to" or (name == "einsum" and not _is_plain(*args)):
            if (parts := self._decomposed(func, args, kwargs)) is not NotImplemented:
                return parts
            name = "map" if torch.Tag.pointwise in func.tags and name not in PASS_THROUGH else name
        return self._live(func, name, args, kwargs, given, target)

    def _is_batch_of_constants(self, name: str, given: Sequence[torch.Tensor]) -> bool:
        """A learned constant that was repeated for each sample is convolved as any input is."""
        batch = self.forward.batch
        weighted = name.startswith("conv") or ((name in recurrent_ops.RECURRENT or name == "linear") and batch > 1)
        return weighted and any(size % batch == 0 if batch > 1 else size == 1 for size in given[0].shape[:2])

    def _decomposed(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        with self:
            return func.decompose(*args, **kwargs)

    def call(
        self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any], metas: Sequence[torch.Tensor] = ()
    ) -> list[Tensor]:
        """One operation for the reader. `metas` are PyTorch's results, if they are known."""
        operands = mapped(self.slots.operand, torch.Tensor, [list(args), dict(kwargs)])
        plain, options = mapped(dtype_name, torch.dtype, operands)
        recorded = [(tuple(meta.shape), dtype_name(meta.dtype)) for meta in metas]
        return self.forward.call(name, plain, options, self.origin(), recorded, self.called_as)

    def record(self, name: str, args: Sequence[Any], dtype: torch.dtype, **kwargs: Any) -> Any:
        """An operation that PyTorch gives no shape for."""
        with _disable_current_modes():
            results = self.call(name, args, {**kwargs, "dtype": dtype})
            if not self.forward.known(results[0]):
                self.stop = SystemExit()
                raise self.stop
            made = tuple(self.tensor(each, dtype) for each in results)
        return made if made[1:] else made[0]

    def _live(
        self, func: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any], given: list[torch.Tensor], target: Any
    ) -> Any:
        self._check_dtypes(name, args, kwargs, [dtype_name(each.dtype) for each in given])
        first, reshapes_itself = self.slots[given[0]], torch.Tag.inplace_view in func.tags
        in_place = target is given[0] and not (first.is_copy or reshapes_itself)
        call, values = partial(self.call, name + "_" * in_place), None
        if (dtype := self._own_dtype(name, given, [args, kwargs])) is not None:
            values = call(args, kwargs)
            fits = target is None or self.forward.full_dims(values[0]) == target.shape
            if fits and all(map(self.forward.known, values)):
                rehearse(func, name, args, kwargs)
                if target is not None:
                    self.slots[target].write(values[0])
                    return target
                made = [self.tensor(self._apart(value, first), dtype) for value in values]
                return tuple(made) if len(func._schema.returns) > 1 else made[0]
        try:
            shaped = self._on_meta(func, name, args, kwargs, reshapes_itself)
        except Exception as error:
            depends = _shape_depends_on_data(func, name, given)
            if depends or isinstance(error, NotImplementedError):
                why = "depends on the data" if depends else "PyTorch gives only by running it"
                message = f"calls `{self.called_as}`, whose result has a shape that {why}"
                raise self.refuse(unsupported(message)) from None
            if values is None and name in OPERATORS and name not in (*general_ops.GENERAL, "copy"):
                call(args, kwargs)  # its layer may say better what is wrong
            raise
        shaped = shaped.resolve_conj() if name == "_conj" else shaped  # a stand-in can't carry that flag
        if name in weighted_ops.CONVOLUTIONS and any(map(_is_channels_last, given[:2])):  # which bears on a `view`
            shaped = shaped.contiguous(memory_format=torch.channels_last) if shaped.dim() == 4 else shaped
        metas = tensors_in([shaped])
        if name in PASS_THROUGH:
            call = partial(self._passed, name, metas[0].dtype)
        if not metas:
            return shaped
        if name == "copy":
            self._note_overwritten(target)
        if values is None:
            values = call(args, kwargs, metas)
        if self.forward.known(values[0]):
            rehearse(func, name, args, kwargs)
        values += values[:1] * (len(metas) - len(values))

        def remake(settings: Sequence[Any], index: int, value: Tensor) -> Operand:
            return call((value, *settings), kwargs, metas)[index]

        if reshapes_itself:
            with torch._C._DisableTorchDispatch():
                func(*args, **kwargs)
            self.slots.add(target, metas[0], values[0]).make_view_of(first, partial(remake, args[1:], 0))
        elif target is not None:
            self.slots[target].write(values[0])
        if target is not None:
            return target
        made = [hollow(meta, self.device) for meta in metas]
        for index, slot in enumerate(map(self.slots.add, made, metas, values)):
            if _shares_memory(slot, first) and "dropout" not in name:
                slot.make_view_of(first, partial(remake, args[1:], index))
            else:
                slot.value = slot.value if "dropout" in name else self._apart(values[index], first)
                slot.is_copy = name in PASS_THROUGH and slot.value == first.value
        tensors = iter(made)
        return mapped(lambda _: next(tensors), torch.Tensor, shaped)

    def _apart(self, value: Tensor, first: Slot) -> Tensor:
        """A result with memory of its own. It may have taken no layer, as a `clone` or a `cat` of one tensor."""
        is_same = self.forward.training and isinstance(first.value, Tensor) and first.value.node == value.node
        return self.forward.copy(value, self.origin()) if is_same else value

    def _check_dtypes(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any], dtypes: Sequence[str]) -> None:
        if (wrong := wrong_dtype(name, dtypes)) and not self.has_autocast:  # which also converts inside operators
            self.call(name, args, kwargs)  # an input may get that type, or its layer may find a worse fault
            message = f"needs {wrong[1]} in `{self.called_as}`, but gets {dtypes[wrong[0]]}"
            raise Fault("invalid-model", message, f"convert it, as `x.to(torch.{wrong[1]})` does")

    def _passed(self, name: str, dtype: torch.dtype, args: Sequence[Any], *_: object) -> list[Any]:
        value = mapped(self.slots.operand, torch.Tensor, args[0])
        value = self.forward.detach(value, self.origin()) if name == "detach" and isinstance(value, Tensor) else value
        return [value] if value.dtype == dtype_name(dtype) else self.call("to", [value], {"dtype": dtype})

    def _own_dtype(self, name: str, given: Sequence[torch.Tensor], arguments: Sequence[Any]) -> torch.dtype | None:
        """The type of the results, if they are sure to be laid out plainly too."""
        if name == "embedding" or name in recurrent_ops.RECURRENT:
            return given[0].dtype
        dtype = given[0].dtype
        is_alike = all(each.dtype == dtype and (each.is_contiguous() or not each.dim()) for each in given)
        is_plain = is_alike and (dtype.is_floating_point or dtype == self.quantized_dtype)
        is_plain &= not within(torch.dtype, arguments)
        is_plain &= not (name in weighted_ops.CONVOLUTIONS and self.slots.is_live(given[1]))
        return dtype if is_plain and name in _OWN_SHAPES else None

    def _note_overwritten(self, target: torch.Tensor) -> None:
        if isinstance(old := self.slots[target].value, Tensor) and self.slots[target].parent:
            self.forward.overwritten.add(old.node)

    def _on_meta(
        self, func: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any], changes_first: bool = False
    ) -> Any:
        def convert(argument: Any) -> Any:
            return _META if isinstance(argument, torch.device) else self.slots[argument].meta

        metas, named = mapped(convert, (torch.Tensor, torch.device), [list(args), kwargs])
        if any(entry.name == "device" and entry.kwarg_only for entry in func._schema.arguments):
            named["device"] = _META
        if changes_first:
            metas[0] = metas[0].detach()
        if name in ("index", "index_put"):  # how much a fixed mask picks is known
            metas[1] = [self._positions(*pair) for pair in zip(args[1], metas[1], strict=True)]
            metas[1] = [each for entry in metas[1] for each in entry]
        return func(*metas, **named)

    def _positions(self, index: torch.Tensor | None, meta: Any) -> Sequence[Any]:
        if index is None or index.dtype != torch.bool or self.slots.is_live(index) or self.slots.data(index) is None:
            return [meta]
        return [each.to(_META) for each in _forced(self.slots.data(index)).nonzero(as_tuple=True)]

    def _constant(
        self, func: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any], read: list[torch.Tensor], target: Any
    ) -> Any:
        """Work out the result's shape, and its data too if it is small."""
        slots, given = self.slots, tensors_in([args, kwargs])
        consts: list[Any] = [slots[each].value for each in read]
        arrays = tuple(dict.fromkeys(array for each in consts for array in each.arrays))
        if target is not None and (slot := slots[target]) is slot.root and not slot.is_ours and _is_small(slot.data):
            slot.data, slot.is_ours = _forced(slot.data).clone(), True  # the user's own tensor stays as it is
        needed = set(map(id, [*read, target]))
        datas = {id(each): slots.data(each) if id(each) in needed else _blank(each) for each in given}
        is_random = torch.Tag.nondeterministic_seeded in func.tags
        is_known = not is_random and all(each is not None for each in datas.values())
        is_ready = is_known and not any(map(callable, datas.values()))

        @cache
        def work_out() -> Any:
            plain, named = mapped(lambda each: _forced(datas[id(each)]), torch.Tensor, [list(args), kwargs])
            return func(*plain, **named)

        try:
            shaped = self._on_meta(func, name, args, kwargs, torch.Tag.inplace_view in func.tags)
        except Exception:
            if (torch.Tag.data_dependent_output in func.tags or name == "is_nonzero") and not is_known:
                fault = unsupported("looks at values that are random or not stored", "use fixed ones")
                raise self.refuse(fault) from None
            if not is_known or target is not None:
                raise
            shaped, is_ready = mapped(lambda each: each.to(_META), torch.Tensor, work_out()), True
            self.note_read([] if tensors_in([shaped]) else read)
        else:
            is_ready &= sum(meta.numel() for meta in tensors_in([shaped])) <= _MAX_COMPUTED
        metas = tensors_in([shaped])
        if not metas:
            return shaped
        if macs := _count_macs(name, args, metas[0]):
            place = self.forward.visits[-1].path or self.called_as
            self.forward.constant_work.append((place, macs, len(self.forward.builder)))
        written: Any = slots.operand(read[0]) if name in ("fill", "copy") and read else None
        fill = written.uniform if written else _fill(name, args, consts)
        values = [Const(tuple(meta.shape), None, dtype_name(meta.dtype), arrays, fill=fill) for meta in metas]
        if target is not None:
            self._write_constant(func, args, kwargs, target, metas[0], values[0], work_out if is_ready else None)
            return target
        outcome = work_out() if is_ready else mapped(lambda meta: hollow(meta, self.device), torch.Tensor, shaped)
        for index, (tensor, meta, value) in enumerate(zip(tensors_in([outcome]), metas, values, strict=True)):
            if tensor in slots:
                slots[tensor].is_ours |= name == "lift_fresh"  # what `torch.tensor` has just made
                continue
            if is_known and not is_ready:
                tensor.work_out = partial(lambda index: tensors_in([work_out()])[index], index)
            slot = slots.add(tensor, meta, value, tensor if is_ready else getattr(tensor, "work_out", None))
            slot.is_drawn = any(slots[each].is_drawn for each in read)
            if given and _shares_memory(slot, slots[given[0]]):
                slot.make_view_of(slots[given[0]], partial(self._viewed, name, args, kwargs, metas, index))
            else:
                self.forward.note_computed(name, value)
        return outcome

    def _viewed(
        self, name: str, args: Sequence[Any], kwargs: dict[str, Any], metas: Any, index: int, value: Tensor
    ) -> Operand:
        return value if name in (*PASS_THROUGH, "to") else self.call(name, (value, *args[1:]), kwargs, metas)[index]

    def _write_constant(
        self, func: Any, args: Any, kwargs: Any, target: Any, meta: torch.Tensor, value: Const, work_out: Any
    ) -> None:
        slot = self.slots[target]
        self._note_overwritten(target)
        if torch.Tag.inplace_view in func.tags:
            if slot.is_ours and slot.data is not target and not isinstance(slot.data, torch.Tensor):
                with torch._C._DisableTorchDispatch():
                    func(*args, **kwargs)
            slot.meta = meta
        if work_out and slot.is_ours and isinstance(slot.root.value, Const):
            work_out()
        elif slot.is_ours:
            slot.root.data = None
        slot.write(value)


def _takes_only_a_shape(name: str) -> bool:
    return name.endswith("_like") or name.startswith("new_")


def _shape_depends_on_data(func: Any, name: str, given: Sequence[torch.Tensor]) -> bool:
    if name == "index":
        return any(each.dtype == torch.bool for each in given)
    return name == "nms" or torch.Tag.dynamic_output_shape in func.tags


def _is_plain(equation: str, operands: Sequence[torch.Tensor]) -> bool:
    """Whether it is a product of two, in which no axis is stretched, repeated or summed alone."""
    terms = equation.replace(" ", "").replace("->", ",").split(",")
    sizes = {pair for term, each in zip(terms, operands, strict=False) for pair in zip(term, each.shape, strict=False)}
    letters = "".join(terms)
    is_paired = all(letters.count(each) > 1 for each in letters) and all(0 < len(set(t)) == len(t) for t in terms)
    return len(terms) == 3 == len(operands) + 1 and letters.isalpha() and is_paired and len(sizes) == len(dict(sizes))


def _is_channels_last(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous(memory_format=torch.channels_last) and not tensor.is_contiguous()


def _shares_memory(slot: Slot, other: Slot) -> bool:
    return slot.meta.untyped_storage() is other.meta.untyped_storage()


def _is_small(data: object) -> bool:
    return isinstance(data, torch.Tensor) and data.numel() <= _MAX_COMPUTED


def _blank(tensor: torch.Tensor) -> torch.Tensor:
    """For an operator that wants only its shape."""
    return torch.zeros((), dtype=tensor.dtype, device=tensor.device).expand(tensor.shape)


def _forced(data: Any) -> Any:
    return data() if callable(data) else data


def _fill(name: str, args: Sequence[Any], consts: Sequence[Const]) -> float | None:
    """The value of every entry of the result, as known without its data."""
    name = name.removeprefix("new_").removesuffix("_like")
    if name in ("full", "fill") and isinstance(args[-1], int | float):
        return float(args[-1])
    return consts[0].fill if name in _MOVING else _FILLERS.get(name)


def _count_macs(name: str, args: Sequence[Any], result: torch.Tensor) -> int:
    """Products of constants run once a pass, whatever the batch, so no layer can stand for them."""
    if name in _LEFT_FACTOR:
        return int(result.numel() * args[_LEFT_FACTOR[name]].shape[-1])
    if name == "scaled_dot_product_attention":
        return int(prod(result.shape[:-1]) * args[1].shape[-2] * (args[1].shape[-1] + result.shape[-1]))
    if name in weighted_ops.CONVOLUTIONS:
        transposed = "transpose" in name or ("convolution" in name and args[6])
        return int((args[0] if transposed else result).numel() * prod(args[1].shape[1:]))
    return 0
