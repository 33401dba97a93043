"""Records the ATen operators of a forward pass, computing only their shapes.

In inference mode PyTorch hands a dispatch mode its operators whole (`conv2d`, `linear`), with normalised arguments.
That gives the operators that `torch.export` would, without copying the module, and up to the point of a failure.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from cnncalc.formats.pytorch.read.constant_work import HOLD_PRODUCTS, count_macs
from cnncalc.formats.pytorch.read.decompositions import DECOMPOSITIONS, KEPT_WHOLE, splice
from cnncalc.formats.pytorch.read.tensors import Slot, Slots, hollow
from cnncalc.formats.pytorch.read.trace import ConstantWork, Operation, UnsupportedError, Value, Visit

PASS_THROUGH = ("alias", "clone", "detach", "lift_fresh", "lift_fresh_copy", "_to_copy")
_MAX_COMPUTED = 2**20  # constants up to this size are worked out, since the module may branch on them
_META = torch.device("meta")
# PyTorch takes milliseconds to find that these keep the shape; their layers check all that could be wrong.
_KEEP_THE_SHAPE = ("batch_norm", "group_norm", "relu", "hardtanh", "silu", "gelu", "hardswish", "sigmoid", "leaky_relu")
_FILLERS = {"zeros": 0.0, "ones": 1.0}
_MOVING = (*PASS_THROUGH, "to", "slice", "narrow", "expand", "view", "reshape")

Tensors = Sequence[torch.Tensor]


class Tracer(TorchDispatchMode):
    def __init__(self, module: torch.nn.Module, batch: int, known: Container[str], device: torch.device) -> None:
        super().__init__()
        self.batch, self.known, self.device = batch, known, device
        self.slots = Slots(module)
        self.visits = [Visit("", module)]
        self.operations: list[Operation] = []
        self.constant_work: list[ConstantWork] = []
        self.failed: tuple[BaseException, Operation] | None = None  # the last operator that raised
        self.refusal: tuple[UnsupportedError, Visit] | None = None  # kept here, since the module may catch it
        self._called_as: str | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and importing the compiler takes seconds

    def input(self, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        meta = torch.empty(shape, dtype=dtype, device=_META)
        return self.slots.add(hollow(meta, self.device), meta, Value(tuple(shape), live=True)).tensor

    def value(self, tensor: torch.Tensor) -> Value:
        return self._current(self.slots[tensor])

    def _current(self, slot: Slot) -> Value:
        if slot.lost:
            help = "work out of place there, or `clone()` the view first"
            raise self.refuse("reads a tensor that was changed in place through a view of it", help)
        patches, slot.patches = slot.patches, []
        for region, view in patches:
            whole, part = self._copy(slot, slot.value), self._copy(view, self._current(view))
            with self:
                joined = splice(whole, part, *region)
            slot.value = self.value(joined)
        return slot.value

    def _copy(self, slot: Slot, value: Value) -> torch.Tensor:
        return self.slots.add(hollow(slot.meta, self.device), slot.meta, value).tensor

    def refuse(self, message: str, help: str = "") -> UnsupportedError:
        self.refusal = self.refusal or (UnsupportedError(message, help), self.visits[-1])
        return self.refusal[0]

    def refuse_branching(self) -> UnsupportedError:
        return self.refuse(
            "looks at the values in a tensor, so what it computes may depend on the data",
            "cnncalc follows shapes only; remove the test or conversion (`if x.sum() > 0`, `.item()`, `.numpy()`)",
        )

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, outermost = func._schema.name.removeprefix("aten::"), self._called_as is None
        name = name[:-1] if name.endswith("_") and not name.endswith("__") else name
        self._called_as = self._called_as or name
        try:
            return self._dispatch(func, name, args, kwargs or {})
        finally:
            if outermost:
                self._called_as = None

    def _dispatch(self, func: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        declared = func._schema.arguments
        given = {entry.name: entry.default_value for entry in declared}
        given |= dict(zip(given, args, strict=False)) | kwargs
        target = next((given[entry.name] for entry in declared if entry.alias_info and entry.alias_info.is_write), None)
        operation = self._operation(name, given)
        live = self._is_live(operation)
        try:
            if live and torch.Tag.data_dependent_output in func.tags:
                raise self.refuse_branching()
            divisible = live or name in HOLD_PRODUCTS
            if divisible and (parts := self._decomposed(func, name, args, kwargs, given, target)) is not NotImplemented:
                return parts
            return self._run(func, operation, live, args, kwargs, target)
        except Exception as error:
            if not self.failed or self.failed[0] is not error:
                self.failed = error, operation
            raise

    def _operation(self, name: str, given: dict[str, Any]) -> Operation:
        arguments = {key: _mapped(self.value, argument) for key, argument in given.items()}
        return Operation(name, arguments, (), self.visits[-1], self._called_as or name)

    def _is_live(self, operation: Operation) -> bool:
        name = operation.name
        if _takes_only_a_shape(name):
            return False
        # A learned constant that was repeated for each sample is convolved as any input is.
        weighted = name.startswith("conv") or (name == "linear" and self.batch > 1)
        if weighted and self.batch in operation.values()[0].shape[:2]:
            return True
        return any(value.live for value in operation.values())

    def _decomposed(self, func: Any, name: str, args: Any, kwargs: Any, given: dict[str, Any], target: Any) -> Any:
        """The result of an operator that is made of others, or else NotImplemented."""
        if name in DECOMPOSITIONS:
            with self:
                result = DECOMPOSITIONS[name](**{key: value for key, value in given.items() if key != "out"})
            if result is NotImplemented or target is None:
                return result
            self.slots[target].write(self.value(result))
            return target
        if name in self.known or name in KEPT_WHOLE:
            return NotImplemented
        with self:
            return func.decompose(*args, **kwargs)

    def _run(self, func: Any, operation: Operation, live: bool, args: Any, kwargs: dict[str, Any], target: Any) -> Any:
        """Work out the result's shape, and its data too if it is a small constant."""
        computable = not live and all(value.live or value.data is not None for value in operation.values())
        try:
            shaped = self._run_meta(func, operation, args, kwargs)
        except Exception as error:
            if live and (isinstance(error, NotImplementedError) or torch.Tag.dynamic_output_shape in func.tags):
                raise self.refuse(f"calls `{operation.called_as}`, whose result shapes alone don't give") from None
            if not computable or target is not None:
                raise
            shaped = None
        metas = _tensors([shaped])
        computable &= sum(meta.numel() for meta in metas) <= _MAX_COMPUTED
        computable &= torch.Tag.nondeterministic_seeded not in func.tags
        if target is not None:
            slot = self.slots[target]
            computable &= slot.writable and not slot.value.live
            if computable or (slot.writable and torch.Tag.inplace_view in func.tags):
                with torch._C._DisableTorchDispatch():
                    func(*args, **kwargs)
            result = _result(operation, target, live, computable)
            self._record(operation, live, [result])
            slot.write(result)
            return target
        if computable:
            named = {key: _mapped(self._data, each) for key, each in kwargs.items()}
            outcome = func(*_mapped(self._data, args), **named)
        else:
            outcome = _mapped(lambda meta: hollow(meta, self.device), shaped)
        self._adopt(operation, _tensors([args]), _tensors([outcome]), metas, live, computable)
        return outcome

    def _adopt(
        self, operation: Operation, given: Tensors, made: Tensors, metas: Tensors, live: bool, computed: bool
    ) -> None:
        first, results = self.slots[given[0]] if given else None, []
        for place, tensor in enumerate(made):
            if any(tensor is each for each in given):
                self.slots[tensor].writable |= operation.name == "lift_fresh"  # what `torch.tensor` has just made
                continue
            meta = metas[place] if metas else torch.empty_like(tensor, device=_META)
            passed = first.value if first and live and operation.name in PASS_THROUGH else None
            results.append(passed or _result(operation, tensor, live, computed))
            slot = self.slots.add(tensor, meta, results[-1])
            # At inference, dropout returns its input; it still counts as a layer with an output of its own.
            if first and "dropout" not in operation.name and meta.untyped_storage() is first.meta.untyped_storage():
                slot.make_view_of(first)
        self._record(operation, live and operation.name not in PASS_THROUGH, results)

    def _run_meta(self, func: Any, operation: Operation, args: Any, kwargs: dict[str, Any]) -> Any:
        if operation.name in _KEEP_THE_SHAPE and args[0].is_floating_point():
            return torch.empty_like(self.slots[args[0]].meta)

        def convert(argument: Any) -> Any:
            return (
                _META if isinstance(argument, torch.device) else _mapped(lambda each: self.slots[each].meta, argument)
            )

        args, kwargs = list(map(convert, args)), {key: convert(argument) for key, argument in kwargs.items()}
        if any(entry.name == "device" and entry.kwarg_only for entry in func._schema.arguments):
            kwargs["device"] = _META
        if operation.name == "embedding":  # only now does it show that the input holds codes
            args[1] = args[1].long()
        return func(*args, **kwargs)

    def _data(self, tensor: torch.Tensor) -> Any:
        """A constant's data; of a live tensor, only the shape is wanted."""
        value = self.slots[tensor].value
        return torch.zeros((), dtype=tensor.dtype, device=self.device).expand(value.shape) if value.live else value.data

    def _record(self, operation: Operation, live: bool, results: list[Value]) -> None:
        if live:
            operation = operation._replace(results=tuple(results))
            self.operations.append(operation)
            self.visits[-1].operations.append(operation)
            for visit in self.visits[:-1]:
                visit.is_leaf = False
        elif results and (macs := count_macs(operation, results[0].shape)):
            place = operation.visit.path or operation.called_as
            self.constant_work.append(ConstantWork(place, macs, len(self.operations)))

    def record_pointwise(self, name: str, source: torch.Tensor, **arguments: Any) -> torch.Tensor:
        """Record a function that keeps the shape, and that PyTorch has no operator for."""
        result = self.input(source.shape, source.dtype)
        self._record(self._operation(name, {"input": source, **arguments}), True, [self.value(result)])
        return result


def _takes_only_a_shape(name: str) -> bool:
    return name.endswith("_like") or name.startswith("new_") or name in ("zero", "fill")


def _result(operation: Operation, tensor: torch.Tensor, live: bool, computed: bool) -> Value:
    operands = () if live or _takes_only_a_shape(operation.name) else operation.values()
    stored = tuple(dict.fromkeys(array for value in operands for array in value.stored))
    value = Value(tuple(tensor.shape), live, stored, tensor if computed else None)
    if operation.name in _MOVING and operands:
        value.filler = operands[0].filler
    else:
        value.filler = _FILLERS.get(operation.name.removeprefix("new_").removesuffix("_like"))
    return value


def _mapped(function: Callable[[torch.Tensor], Any], argument: Any) -> Any:
    if isinstance(argument, torch.Tensor):
        return function(argument)
    return (
        type(argument)(_mapped(function, entry) for entry in argument)
        if isinstance(argument, list | tuple)
        else argument
    )


def _tensors(arguments: Sequence[Any]) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    _mapped(found.append, arguments)
    return found
