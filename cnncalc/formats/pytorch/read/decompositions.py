"""Operators that are several layers, written in terms of others. Arguments are named as in ATen's schemas.

An operator that is in no table goes through PyTorch's own decomposition, if it has one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# PyTorch would unroll these into a layer for each time step.
KEPT_WHOLE = ("lstm", "gru", "rnn_tanh", "rnn_relu")


def splice(whole: Tensor, part: Tensor, dim: int, start: int, stop: int) -> Tensor:
    """`whole` after `part` was assigned to positions `start` to `stop`."""
    pieces = [part if part.dim() == whole.dim() else part.unsqueeze(dim)]
    if start:
        pieces.insert(0, whole.narrow(dim, 0, start))
    if stop < whole.size(dim):
        pieces.append(whole.narrow(dim, stop, whole.size(dim) - stop))
    return torch.cat(pieces, dim) if len(pieces) > 1 else pieces[0]


def _scaled(tensor: Any, factor: float) -> Any:
    return tensor if factor == 1 else tensor * factor


def _with_alpha(function: Callable[[Any, Any], Tensor]) -> Callable[..., Any]:
    return lambda self, other, alpha=1: NotImplemented if alpha == 1 else function(self, other * alpha)


def _add_product(self: Tensor, beta: float, alpha: float, **factors: Tensor) -> Tensor:
    product: Tensor = _scaled(torch.matmul(*factors.values()), alpha)
    return product + _scaled(self, beta) if beta else product


def _matmul(self: Tensor, other: Tensor) -> Any:
    if other.dim() == 1:
        return torch.matmul(self, other.unsqueeze(-1)).squeeze(-1)
    return torch.matmul(self.unsqueeze(0), other).squeeze(-2) if self.dim() == 1 else NotImplemented


def _attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None, is_causal: bool, scale: float | None, **_: Any
) -> Tensor:
    if query.dim() > 3 and key.size(-3) not in (1, query.size(-3)):
        key, value = (each.repeat_interleave(query.size(-3) // key.size(-3), -3) for each in (key, value))
    scores = torch.matmul(query * (query.size(-1) ** -0.5 if scale is None else scale), key.transpose(-2, -1))
    if is_causal:
        attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=query.device).tril()
    if attn_mask is not None:
        scores = scores + (attn_mask.to(query.dtype).log() if attn_mask.dtype == torch.bool else attn_mask)
    return torch.matmul(scores.softmax(-1), value)


def _var_mean(
    self: Tensor, dim: Sequence[int] | None = None, keepdim: bool = False, correction: Any = None, unbiased: bool = True
) -> tuple[Tensor, Tensor]:
    axes = tuple(dim or range(self.dim()))
    mean = self.mean(axes, keepdim=True)
    squares = (self - mean).square().sum(axes, keepdim=keepdim)
    count = self.numel() // mean.numel() - (unbiased if correction is None else correction)
    return squares / count, mean


def _with_mean(finish: Callable[[Tensor], Tensor]) -> Callable[..., Any]:
    def decompose(self: Tensor, **options: Any) -> tuple[Tensor, Tensor]:
        variance, mean = _var_mean(self, **options)
        return finish(variance), mean if mean.shape == variance.shape else mean.reshape(variance.shape)

    return decompose


def _roll(self: Tensor, shifts: Sequence[int], dims: Sequence[int]) -> Any:
    for shift, dim in zip(shifts, dims, strict=False):
        if moved := shift % self.size(dim):
            self = torch.cat(self.split([self.size(dim) - moved, moved], dim)[::-1], dim)
    return self.clone() if dims else NotImplemented


def _unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    dimension %= self.dim()
    count = (self.size(dimension) - size) // step + 1
    if count < 1:
        raise RuntimeError(f"a window of {size} does not fit an axis of {self.size(dimension)}")
    taps = [torch.ops.aten.slice(self, dimension, tap, tap + (count - 1) * step + 1, step) for tap in range(size)]
    return torch.stack(taps, -1)


def _im2col(self: Tensor, kernel_size: Any, dilation: Any, padding: Any, stride: Any) -> Tensor:
    patches = functional.pad(self, (padding[1], padding[1], padding[0], padding[0])) if any(padding) else self
    for axis in (0, 1):
        span = dilation[axis] * (kernel_size[axis] - 1) + 1
        patches = patches.unfold(axis + 2, span, stride[axis])[..., :: dilation[axis]]
    return patches.permute(0, 1, 4, 5, 2, 3).flatten(4).flatten(1, 3)


def _stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    return torch.cat([tensor.unsqueeze(dim) for tensor in tensors], dim)


def _glu(self: Tensor, dim: int) -> Tensor:
    values, gates = self.chunk(2, dim)
    return values * gates.sigmoid()


def _rms_norm(input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, eps: float | None) -> Tensor:
    mean_square = input.square().mean(tuple(range(-len(normalized_shape), 0)), keepdim=True)
    normalized = input * (mean_square + (torch.finfo(input.dtype).eps if eps is None else eps)).rsqrt()
    return normalized if weight is None else normalized * weight


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "add": _with_alpha(torch.add),
    "sub": _with_alpha(torch.sub),
    "addcmul": lambda self, tensor1, tensor2, value: self + _scaled(tensor1 * tensor2, value),
    "addcdiv": lambda self, tensor1, tensor2, value: self + _scaled(tensor1 / tensor2, value),
    "addmm": _add_product,
    "baddbmm": _add_product,
    "copy": lambda self, src, non_blocking: src.expand(self.shape),
    "glu": _glu,
    "im2col": _im2col,
    "lerp": lambda self, end, weight: self + weight * (end - self),
    "log1p": lambda self: (self + 1).log(),
    "log10": lambda self: self.log() / 2.302585092994046,
    "log2": lambda self: self.log() / 0.6931471805599453,
    "log_sigmoid": lambda self: -functional.softplus(-self),
    "matmul": _matmul,
    "rms_norm": _rms_norm,
    "roll": _roll,
    "scaled_dot_product_attention": _attention,
    "stack": _stack,
    "std": lambda self, **options: _var_mean(self, **options)[0].sqrt(),
    "std_mean": _with_mean(torch.sqrt),
    "unfold": _unfold,
    "var": lambda self, **options: _var_mean(self, **options)[0],
    "var_mean": _with_mean(lambda variance: variance),
}
