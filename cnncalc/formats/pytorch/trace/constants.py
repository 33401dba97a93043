"""Operators on what does not depend on the input. Their results have data, if it is small or is looked at."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import prod
from typing import TYPE_CHECKING, Any

import torch

from cnncalc.formats.importer import Const, Operand, Tensor, unsupported
from cnncalc.formats.pytorch.read.operation import mapped
from cnncalc.formats.pytorch.read.weighted_ops import CONVOLUTIONS
from cnncalc.formats.pytorch.trace.aten import PASS_THROUGH, AtenCall, tensors_in
from cnncalc.formats.pytorch.trace.tensors import META, dtype_name, forced, hollow

if TYPE_CHECKING:
    from cnncalc.formats.pytorch.trace.tracer import Tracer

# For each matrix product, the place of its left factor among the tensors that it takes.
_LEFT_FACTOR = {"linear": 0, "matmul": 0, "mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1}
_FILLERS = {"zero": 0.0, "zeros": 0.0, "ones": 1.0}
_MOVING = (*PASS_THROUGH, "to", "slice", "select", "narrow", "expand", "view", "reshape")
_MAX_COMPUTED = 2**20


def run(tracer: Tracer, call: AtenCall) -> Any:
    slots, forward, read, target = tracer.slots, tracer.forward, call.read, call.target
    if target is not None and (slot := slots[target]) is slot.root and not slot.is_ours and _is_small(slot.data):
        slot.data, slot.is_ours = forced(slot.data).clone(), True  # the user's own tensor stays as it is
    work_out, is_ready = _computation(tracer, call)
    try:
        shaped = slots.on_meta(call)
    except Exception:
        if not work_out and (torch.Tag.data_dependent_output in call.func.tags or call.name == "is_nonzero"):
            fault = unsupported("looks at values that are random or not stored", "use fixed ones")
            raise tracer.refuse(fault) from None
        if not work_out or target is not None:
            raise
        shaped, is_ready = mapped(lambda each: each.to(META), torch.Tensor, work_out()), True
        tracer.note_read([] if tensors_in([shaped]) else read)
    else:
        is_ready &= sum(meta.numel() for meta in tensors_in([shaped])) <= _MAX_COMPUTED
    if not (metas := tensors_in([shaped])):
        return shaped
    if macs := _count_macs(call.name, call.args, metas[0]):
        forward.constant_work.append((forward.visits[-1].path or tracer.called_as, macs, len(forward.builder)))
    values = _values(tracer, call, metas)
    if target is not None:
        return _written(tracer, call, metas[0], values[0], work_out if is_ready else None)
    outcome = work_out() if is_ready else mapped(lambda meta: hollow(meta, tracer.device), torch.Tensor, shaped)
    for index, (tensor, meta, value) in enumerate(zip(tensors_in([outcome]), metas, values, strict=True)):
        if tensor in slots:
            slots[tensor].is_ours |= call.name == "lift_fresh"  # what `torch.tensor` has just made
            continue
        if work_out and not is_ready:
            tensor.work_out = partial(lambda index: tensors_in([work_out()])[index], index)
        slot = slots.add(tensor, meta, value, tensor if is_ready else getattr(tensor, "work_out", None))
        slot.is_drawn = any(slots[each].is_drawn for each in read)
        if call.given and slot.shares_memory(first := slots[call.given[0]]):
            slot.make_view_of(first, partial(_viewed, tracer, call, metas, index))
        else:
            forward.note_computed(call.name, value)
    return outcome


def _computation(tracer: Tracer, call: AtenCall) -> tuple[Any, bool]:
    """What gives the real results, if anything does, and whether all the data for that is at hand."""
    needed, given = set(map(id, [*call.read, call.target])), tensors_in([call.args, call.kwargs])
    datas = {id(each): tracer.slots.data(each) if id(each) in needed else _blank(each) for each in given}
    if torch.Tag.nondeterministic_seeded in call.func.tags or any(each is None for each in datas.values()):
        return None, False

    @cache
    def work_out() -> Any:
        args, kwargs = mapped(lambda each: forced(datas[id(each)]), torch.Tensor, [list(call.args), call.kwargs])
        return call.func(*args, **kwargs)

    return work_out, not any(map(callable, datas.values()))


def _values(tracer: Tracer, call: AtenCall, metas: Sequence[torch.Tensor]) -> list[Const]:
    """The results for the reader: the arrays that they are made of, and any one value that fills them."""
    name, read = call.name.removeprefix("new_").removesuffix("_like"), call.read
    consts: list[Any] = [tracer.slots[each].value for each in read]
    if name in ("fill", "copy") and read:
        written: Any = tracer.slots.operand(read[0])
        fill = written.uniform
    elif name in ("full", "fill") and isinstance(call.args[-1], int | float):
        fill = float(call.args[-1])
    else:
        fill = consts[0].fill if name in _MOVING else _FILLERS.get(name)
    arrays = tuple(dict.fromkeys(array for each in consts for array in each.arrays))
    return [Const(tuple(meta.shape), None, dtype_name(meta.dtype), arrays, fill=fill) for meta in metas]


def _written(tracer: Tracer, call: AtenCall, meta: Any, value: Const, work_out: Callable[[], object] | None) -> Any:
    slot = tracer.slots[call.target]
    tracer.slots.note_overwritten(call.target)
    if call.reshapes_target:
        if slot.is_ours and not isinstance(slot.data, torch.Tensor):
            call.reshape_target()
        slot.meta = meta
    if work_out and slot.is_ours and isinstance(slot.root.value, Const):
        work_out()
    elif slot.is_ours:
        slot.root.data = None
    slot.write(value)
    return call.target


def _viewed(tracer: Tracer, call: AtenCall, metas: Any, index: int, whole: Tensor) -> Operand:
    """A view of a constant, once something from the input has been written into that."""
    if call.name in (*PASS_THROUGH, "to"):
        return whole
    return tracer.call(call.name, (whole, *call.args[1:]), call.kwargs, metas)[index]


def _is_small(data: object) -> bool:
    return isinstance(data, torch.Tensor) and data.numel() <= _MAX_COMPUTED


def _blank(tensor: torch.Tensor) -> torch.Tensor:
    """For an operator that wants only its shape."""
    return torch.zeros((), dtype=tensor.dtype, device=tensor.device).expand(tensor.shape)


def _count_macs(name: str, args: Sequence[Any], result: torch.Tensor) -> int:
    """Products of constants run once a pass, whatever the batch, so no layer can stand for them."""
    if name in _LEFT_FACTOR:
        return int(result.numel() * args[_LEFT_FACTOR[name]].shape[-1])
    if name == "scaled_dot_product_attention":
        return int(prod(result.shape[:-1]) * args[1].shape[-2] * (args[1].shape[-1] + result.shape[-1]))
    if name in CONVOLUTIONS:
        transposed = "transpose" in name or ("convolution" in name and args[6])
        return int((args[0] if transposed else result).numel() * prod(args[1].shape[1:]))
    return 0
