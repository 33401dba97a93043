"""What PyTorch would refuse to run. Its operators for tensors without data check much less than the real ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from cnncalc.formats.pytorch.read import math_ops, weighted_ops, window_ops
from cnncalc.formats.pytorch.read.operation import mapped, within
from cnncalc.formats.pytorch.trace.aten import AtenCall, tensors_in

_BY_SAMPLE = {*weighted_ops.CONVOLUTIONS, *window_ops.POOLS, "group_norm", "layer_norm"} - {"deform_conv2d"}
_BY_VALUE = {*math_ops.ACTIVATIONS, *math_ops.REDUCTIONS} - {"glu", "rms_norm"}
_LARGEST_WEIGHT = 2**26  # memory is reserved for each, though never touched


def rehearse(call: AtenCall) -> None:
    """The real operator checks its arguments on a batch of no samples or on one value, with little to compute."""
    func, name, args, kwargs = call.func, call.name, call.args, call.kwargs
    x, others = args[0], tensors_in([args[1:], kwargs])
    writes = call.target is x and (name == "copy" or torch.Tag.pointwise in func.tags)
    if writes and any(stride == 0 and size > 1 for size, stride in zip(x.shape, x.stride(), strict=True)):
        raise RuntimeError("it writes into an expanded tensor, whose values share a single memory location")
    if name in _BY_VALUE and not (others or within(torch.dtype, [args, kwargs])):
        func(_on_cpu(x, (1,) * x.dim()), *args[1:], **kwargs)
    elif name == "batch_norm" and args[3] is None and not args[5]:
        raise RuntimeError("running_mean must be defined in evaluation mode")
    elif name in _BY_SAMPLE and all(each.numel() <= _LARGEST_WEIGHT for each in others):
        empty = _on_cpu(x, (0, *x.shape[0 if _lacks_batch(name, args) else 1 :]))
        func(empty, *mapped(lambda each: _on_cpu(each, each.shape), torch.Tensor, args[1:]), **kwargs)


def _lacks_batch(name: str, args: Sequence[Any]) -> bool:
    rank: int = args[0].dim()
    if name == "layer_norm":
        return rank == len(args[1])
    return rank < args[1].dim() if "conv" in name else "pool" in name and f"{rank - 1}d" in name


def _on_cpu(tensor: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Some operators take narrow floats only on a GPU, and bytes only if quantised."""
    dtype = torch.float32 if tensor.is_floating_point() or tensor.dtype == torch.uint8 else tensor.dtype
    return torch.empty(shape, dtype=dtype, device="cpu")
