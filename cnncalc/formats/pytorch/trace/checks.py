"""What PyTorch would refuse to run. Its operators for tensors without data check much less than the real ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from cnncalc.core.diagnostics import Fault
from cnncalc.formats.pytorch.read import recurrent_ops, weighted_ops, window_ops
from cnncalc.formats.pytorch.read.operation import mapped, within
from cnncalc.formats.pytorch.trace.tensors import dtype_name

_ONE_DTYPE = {*weighted_ops.CONVOLUTIONS, *recurrent_ops.RECURRENT, "linear", "bilinear", "matmul", "mm", "bmm"}
_BY_SAMPLE = {*weighted_ops.CONVOLUTIONS, *window_ops.POOLS, "group_norm", "layer_norm"} - {"deform_conv2d"}
_LARGEST_WEIGHT = 2**26  # memory is reserved for each, though never touched


def check_dtypes(name: str, given: Sequence[torch.Tensor]) -> None:
    """`given` are the tensors among an operator's arguments."""
    x, others = given[0], {each.dtype for each in given[1:]} - {given[0].dtype}
    if name in weighted_ops.NORMALIZATIONS and x.element_size() <= 2:  # their weights may stay wide
        others.discard(torch.float32)
    if others and (name in _ONE_DTYPE or name in weighted_ops.NORMALIZATIONS):
        message = f"mixes {dtype_name(x.dtype)} and {dtype_name(others.pop())}, which PyTorch refuses"
        raise Fault("invalid-model", message, "convert one of them, as `x.to(weight.dtype)` does")


def rehearse(func: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """The real operator checks its arguments on a batch of no samples, and has nothing to compute."""
    x = args[0]
    if name in _BY_SAMPLE and all(each.numel() <= _LARGEST_WEIGHT for each in within(torch.Tensor, args[1:])):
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
