"""Hands the ATen operators of a forward pass to the reader, and gives the module results that have only a shape.

Below autograd, PyTorch gives a dispatch mode its operators whole (`conv2d`, `linear`). Those are the operators that
`torch.export` would find, without copying the module, and up to the point of a failure.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, cast

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_ITEMS
from cnncalc.formats.importer import Operand, Tensor, unsupported
from cnncalc.formats.pytorch.read import general_ops, math_ops, recurrent_ops, weighted_ops, window_ops
from cnncalc.formats.pytorch.read.dtypes import wrong_dtype
from cnncalc.formats.pytorch.read.forward_pass import ForwardPass
from cnncalc.formats.pytorch.read.operation import mapped, within
from cnncalc.formats.pytorch.read.operators import OPERATORS
from cnncalc.formats.pytorch.trace import constants, quantized
from cnncalc.formats.pytorch.trace.aten import PASS_THROUGH, AtenCall, tensors_in
from cnncalc.formats.pytorch.trace.checks import rehearse
from cnncalc.formats.pytorch.trace.tensors import META, Slot, Slots, dtype_name, hollow
from cnncalc.graph import Origin

# cnncalc's own shapes will do for these. PyTorch's come from Python code, whose imports take longer than all the rest.
_OWN_SHAPES = {
    *(weighted_ops.CONVOLUTIONS | weighted_ops.NORMALIZATIONS | math_ops.ACTIVATIONS | window_ops.INTERPOLATIONS),
    *(name for name in window_ops.POOLS if "indices" not in name and "adaptive_max" not in name),
    *("linear", "add", "mul", "cat", "mean"),
}
# These are taken apart even on constants, to find the products in them.
_HOLD_PRODUCTS = ("einsum", "tensordot", "linalg_matmul", "linalg_multi_dot")
_WITHOUT_VALUES = (
    "cnncalc follows shapes only: use `--until LAYER` for the part before, or remove the test or conversion "
    "(`if x.sum() > 0`, `.item()`, `.numpy()`)"
)
OTHER_DRAWS = "for the figures of another draw, fix the choice in the module"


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
        self.in_autocast = False  # whether it is on for the function that is running
        self.called_as = ""  # the outermost operator that is running

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and importing the compiler takes seconds

    def tensor(self, value: Tensor, dtype: torch.dtype) -> torch.Tensor:
        meta = torch.empty(self.forward.full_dims(value), dtype=dtype, device=META)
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

    def note_read(self, tensors: Sequence[torch.Tensor]) -> None:
        """An array that `forward` turns into a number still counts."""
        if any(self.slots[each].is_drawn for each in tensors):
            self.forward.assume("looks at a random number, which is taken to be 0.5", OTHER_DRAWS, self.origin())
        values: list[Any] = [self.slots[each].value for each in tensors]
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
            return self._dispatch(AtenCall(func, name, args, kwargs or {}))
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

    def _dispatch(self, call: AtenCall) -> Any:
        name, args = call.name, call.args
        if name == "rand" and prod(args[0]) == 1:  # one draw is for a branch, such as whether to drop a layer
            with self:
                draw = torch.full(args[0], 0.5, dtype=call.kwargs.get("dtype"))
            self.slots[draw].is_drawn = True
            return draw
        if name == "embedding_renorm":  # `max_norm` only rescales rows of the table
            return args[0]
        if not (any(map(self.slots.is_live, call.read)) or self._is_batch_of_constants(call)):
            parts = self._decomposed(call) if name in _HOLD_PRODUCTS else NotImplemented
            return constants.run(self, call) if parts is NotImplemented else parts
        if torch.Tag.data_dependent_output in call.func.tags:
            raise self.refuse_branching()
        if self.in_autocast and (dtype := self._autocast_inside(call)):
            with self:
                call = AtenCall(call.func, name, (args[0].to(dtype), *args[1:]), call.kwargs)
        if name not in OPERATORS or name == "to" or (name == "einsum" and (self.in_autocast or not _is_plain(*args))):
            if (parts := self._decomposed(call)) is not NotImplemented:
                return parts
            call.name = "map" if torch.Tag.pointwise in call.func.tags and name not in PASS_THROUGH else name
        self._check_dtypes(call)
        return self._live(call)

    def _autocast_inside(self, call: AtenCall) -> torch.dtype | None:
        """What autocast makes of the input in an operator that is read whole."""
        if call.name == "lstm":
            return torch.get_autocast_dtype(self.device.type)
        is_mirrored = call.name == "pad" and call.args[2:3] in (("reflect",), ("replicate",))
        return torch.float32 if is_mirrored and self.device.type == "cpu" else None

    def _is_batch_of_constants(self, call: AtenCall) -> bool:
        """A learned constant that was repeated for each sample is convolved as any input is."""
        name, batch = call.name, self.forward.batch
        weighted = name.startswith("conv") or ((name in recurrent_ops.RECURRENT or name == "linear") and batch > 1)
        return weighted and any(size % batch == 0 if batch > 1 else size == 1 for size in call.given[0].shape[:2])

    def _decomposed(self, call: AtenCall) -> Any:
        """Its parts go through autocast, which is off while the tracer works."""
        with self, torch._C._PreserveDispatchKeyGuard():
            torch.set_autocast_enabled(self.device.type, self.in_autocast)
            return call.func.decompose(*call.args, **call.kwargs)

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

    def _live(self, call: AtenCall) -> Any:
        name, args, kwargs, target = call.name, call.args, call.kwargs, call.target
        first = self.slots[call.given[0]]
        in_place = target is call.given[0] and not (first.is_copy or call.reshapes_target)
        translate, values = partial(self.call, name + "_" * in_place), None
        if dtype := self._own_dtype(call):
            values = translate(args, kwargs)
            fits = target is None or self.forward.full_dims(values[0]) == target.shape
            if fits and all(map(self.forward.known, values)):
                rehearse(call)
                if target is not None:
                    self.slots[target].write(values[0])
                    return target
                made = [self.tensor(self._apart(value, first), dtype) for value in values]
                return tuple(made) if len(call.func._schema.returns) > 1 else made[0]
        shaped = self._shaped(call, is_translated=values is not None)
        if not (metas := tensors_in([shaped])):
            return shaped
        if name in PASS_THROUGH:
            translate = partial(self._passed, name, metas[0].dtype)
        if name == "copy":
            self.slots.note_overwritten(target)
        values = values or translate(args, kwargs, metas)
        if self.forward.known(values[0]):
            rehearse(call)

        def remake(settings: Sequence[Any], index: int, value: Tensor) -> Operand:
            return translate((value, *settings), kwargs, metas)[index]

        # Only the settings are kept, since training has to see when Python lets go of the tensor.
        return self._results(call, shaped, values, partial(remake, args[1:]))

    def _shaped(self, call: AtenCall, is_translated: bool) -> Any:
        """PyTorch's results, without data."""
        try:
            shaped = self.slots.on_meta(call)
        except Exception as error:
            if call.shape_depends_on_data or isinstance(error, NotImplementedError):
                why = "depends on the data" if call.shape_depends_on_data else "PyTorch gives only by running it"
                message = f"calls `{self.called_as}`, whose result has a shape that {why}"
                raise self.refuse(unsupported(message)) from None
            if not is_translated and call.name in OPERATORS and call.name not in (*general_ops.GENERAL, "copy"):
                self.call(call.name, call.args, call.kwargs)  # its layer may say better what is wrong
            raise
        if call.name in weighted_ops.CONVOLUTIONS and shaped.dim() == 4 and any(map(_is_channels_last, call.given[:2])):
            return shaped.contiguous(memory_format=torch.channels_last)  # which bears on a `view`
        return shaped.resolve_conj() if call.name == "_conj" else shaped  # a stand-in can't carry that flag

    def _results(self, call: AtenCall, shaped: Any, values: list[Tensor], remake: Callable[..., Operand]) -> Any:
        """Stand-ins for `shaped`. `remake` gives the value of one that is a view, from a new value of its base."""
        first, metas, target = self.slots[call.given[0]], tensors_in([shaped]), call.target
        if call.reshapes_target:
            call.reshape_target()
            self.slots.add(target, metas[0], values[0]).make_view_of(first, partial(remake, 0))
        elif target is not None:
            self.slots[target].write(values[0])
        if target is not None:
            return target
        made = [hollow(meta, self.device) for meta in metas]
        values += values[:1] * (len(metas) - len(values))
        for index, slot in enumerate(map(self.slots.add, made, metas, values)):
            if "dropout" in call.name:
                continue
            if slot.shares_memory(first):
                slot.make_view_of(first, partial(remake, index))
            else:
                slot.value = self._apart(values[index], first)
                slot.is_copy = call.name in PASS_THROUGH and slot.value == first.value
        tensors = iter(made)
        return mapped(lambda _: next(tensors), torch.Tensor, shaped)

    def _apart(self, value: Tensor, first: Slot) -> Tensor:
        """A result with memory of its own. It may have taken no layer, as a `clone` or a `cat` of one tensor."""
        is_same = self.forward.training and isinstance(first.value, Tensor) and first.value.node == value.node
        return self.forward.copy(value, self.origin()) if is_same else value

    def _check_dtypes(self, call: AtenCall) -> None:
        dtypes = [dtype_name(each.dtype) for each in call.given]
        if (wrong := wrong_dtype(call.name, dtypes)) and not self.has_autocast:  # which also converts inside operators
            self.call(call.name, call.args, call.kwargs)  # an input may get that type, or the layer has a worse fault
            message = f"needs {wrong[1]} in `{self.called_as}`, but gets {dtypes[wrong[0]]}"
            raise Fault("invalid-model", message, f"convert it, as `x.to(torch.{wrong[1]})` does")

    def _passed(self, name: str, dtype: torch.dtype, args: Sequence[Any], *_: object) -> list[Any]:
        value = mapped(self.slots.operand, torch.Tensor, args[0])
        value = self.forward.detach(value, self.origin()) if name == "detach" and isinstance(value, Tensor) else value
        return [value] if value.dtype == dtype_name(dtype) else self.call("to", [value], {"dtype": dtype})

    def _own_dtype(self, call: AtenCall) -> torch.dtype | None:
        """The type of the results, if they are sure to be laid out plainly too."""
        name, given, dtype = call.name, call.given, call.given[0].dtype
        if name == "embedding" or name in recurrent_ops.RECURRENT:
            return dtype
        if name not in _OWN_SHAPES or within(torch.dtype, [call.args, call.kwargs]):
            return None
        is_alike = all(each.dtype == dtype and (each.is_contiguous() or not each.dim()) for each in given)
        has_live_filters = name in weighted_ops.CONVOLUTIONS and self.slots.is_live(given[1])
        is_real = dtype.is_floating_point or dtype == self.quantized_dtype
        return dtype if is_alike and is_real and not has_live_filters else None


def _is_plain(equation: str, operands: Sequence[torch.Tensor]) -> bool:
    """Whether it is a product of two, in which no axis is stretched, repeated or summed alone."""
    terms = equation.replace(" ", "").replace("->", ",").split(",")
    sizes = {pair for term, each in zip(terms, operands, strict=False) for pair in zip(term, each.shape, strict=False)}
    letters = "".join(terms)
    is_paired = all(letters.count(each) > 1 for each in letters) and all(0 < len(set(t)) == len(t) for t in terms)
    return len(terms) == 3 == len(operands) + 1 and letters.isalpha() and is_paired and len(sizes) == len(dict(sizes))


def _is_channels_last(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous(memory_format=torch.channels_last) and not tensor.is_contiguous()
