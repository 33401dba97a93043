"""Pooling and interpolation."""

from __future__ import annotations

from functools import partial
from math import floor, prod
from operator import mod
from typing import Any

from cnncalc import layers
from cnncalc.core.diagnostics import Fault
from cnncalc.core.numbers import fraction
from cnncalc.formats.importer import Tensor
from cnncalc.formats.importer.arithmetic import times
from cnncalc.formats.importer.general import stated
from cnncalc.formats.per_axis import collapsed
from cnncalc.formats.pytorch.read.operation import Ints, Operation, Translation, each, ints
from cnncalc.formats.pytorch.read.parts import applied
from cnncalc.formats.pytorch.read.shape_ops import unsqueeze
from cnncalc.formats.pytorch.read.weighted_ops import batched, padding_of, window

_MODES = {"nearest": "nearest", "nearest-exact": "nearest", "bicubic": "cubic"}


def _pool(op: Operation, layer: layers.Layer, x: Tensor, rank: int) -> Any:
    """With an axis too few, PyTorch takes the samples for channels, which a pool keeps apart as well."""
    if len(x.dims) == rank + 1 and x.batch == 0:
        return op.then("squeeze", applied(op, layer, unsqueeze(op, x, 1, "expand")), 1)
    return batched(op, x, rank, partial(applied, op, layer))


def _sliding(op: Operation, layer: layers.Layer, x: Tensor, rank: int, size: Ints, stride: Any, padding: Ints) -> Any:
    kernel, step = window(size, rank), window(stride or size, rank)
    if any(2 * amount > size for amount, size in zip(ints(padding) * rank, kernel * rank, strict=False)):
        raise Fault("invalid-padding", "pads by more than half its kernel, which PyTorch refuses", "pad by less")
    layer = layer.replace(kernel=kernel, stride=None if step == kernel else step, padding=padding_of(padding, rank))
    return _pool(op, layer, x, rank)


def _with_indices(op: Operation, x: Tensor, maxima: Tensor) -> list[Tensor]:
    positions = partial(stated, op, layers.Operator(op="reduce"), [x], op.full_dims(maxima), ["int64"], "indices")
    return [maxima, op.importer.later(positions, maxima)]


def _max_pool(
    rank: int,
    with_indices: bool,
    op: Operation,
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    layer = layers.MaxPool(kernel=(1,), dilation=window(dilation, rank), ceil_mode=bool(ceil_mode))
    maxima = _sliding(op, layer, input, rank, kernel_size, stride, padding)
    return _with_indices(op, input, maxima) if with_indices or return_indices else maxima


def _avg_pool(
    rank: int,
    op: Operation,
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    if divisor_override is not None:
        mean = _avg_pool(rank, op, input, kernel_size, stride, padding, ceil_mode)
        return times(op, mean, prod((ints(kernel_size) * rank)[:rank]) / divisor_override)
    layer = layers.AvgPool(kernel=(1,), ceil_mode=bool(ceil_mode))
    layer = layer if count_include_pad else layer.replace(count_include_pad=False)
    return _sliding(op, layer, input, rank, kernel_size, stride, padding)


def _adaptive_pool(rank: int, is_max: bool, op: Operation, input: Tensor, output_size: Any, **_: object) -> Any:
    wanted = ints(output_size) * rank
    size = collapsed(old if new is None else new for new, old in zip(wanted, input.dims[-rank:], strict=False))
    kind, whole = (
        (layers.AdaptiveMaxPool, layers.GlobalMaxPool) if is_max else (layers.AdaptiveAvgPool, layers.GlobalAvgPool)
    )
    result = _pool(op, whole(keepdims=True) if size == (1,) else kind(size=size), input, rank)
    return _with_indices(op, input, result) if is_max else result


def _interpolate(
    op: Operation,
    input: Tensor,
    size: Ints | None = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    old = input.dims[2:]
    factors = (ints(scale_factor) * len(old))[: len(old)] if size is None else ()
    scaled = tuple(floor(length * factor) for length, factor in zip(old, factors, strict=size is None))
    new = scaled or (ints(size) * len(old))[: len(old)]
    if mode == "area":
        return _adaptive_pool(len(old), False, op, input, new)
    layer = layers.Upsample(mode=_MODES.get(mode, "linear"), align_corners=bool(align_corners), antialias=antialias)
    ratios = [fraction(factor).limit_denominator(10**4) for factor in factors if not recompute_scale_factor]
    is_scaled = tuple(floor(length * ratio) for length, ratio in zip(old, ratios, strict=False)) == new
    result = applied(
        op, layer.replace(**{"scale": collapsed(ratios)} if is_scaled else {"size": collapsed(new)}), input
    )
    if mode == "nearest-exact" and any(map(mod, new, old)):
        op.importer.simplified.update(op.added)
    return result


def _upsample(mode: str, antialias: bool, op: Operation, input: Tensor, output_size: Ints | None, *rest: Any) -> Any:
    corners, factors = (None, rest[:1]) if "nearest" in mode else (rest[0], rest[1:2])
    scale = None if output_size else factors[0]
    return _interpolate(op, input, output_size or None, scale, mode, corners, antialias=antialias)


POOLS: dict[str, Translation] = {
    **{f"max_pool{rank}d": partial(_max_pool, rank, False) for rank in (1, 2, 3)},
    **{f"max_pool{rank}d_with_indices": partial(_max_pool, rank, True) for rank in (1, 2, 3)},
    **{f"avg_pool{rank}d": partial(_avg_pool, rank) for rank in (1, 2, 3)},
    **{f"adaptive_avg_pool{rank}d": partial(_adaptive_pool, rank, False) for rank in (1, 2, 3)},
    **{f"adaptive_max_pool{rank}d": partial(_adaptive_pool, rank, True) for rank in (1, 2, 3)},
}
INTERPOLATIONS: dict[str, Translation] = {
    "interpolate": _interpolate,
    **each("upsample_nearest#d", partial(_upsample, "nearest", False)),
    **each("_upsample_nearest_exact#d", partial(_upsample, "nearest-exact", False)),
    **each("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", partial(_upsample, "linear", False)),
    "upsample_bicubic2d": partial(_upsample, "bicubic", False),
    "_upsample_bilinear2d_aa": partial(_upsample, "linear", True),
    "_upsample_bicubic2d_aa": partial(_upsample, "bicubic", True),
}
