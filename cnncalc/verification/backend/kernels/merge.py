"""Layers with several inputs."""

from __future__ import annotations

from functools import partial

import numpy as np

from cnncalc import layers
from cnncalc.verification.backend.arrays import (
    CACHE_VALUES,
    SHORT_RUN,
    Floats,
    channels_first,
    channels_last,
    empty,
    in_parts,
    widened,
)
from cnncalc.verification.backend.context import KernelContext, Kernels

_RENAMED = {"and": "logical_and", "or": "logical_or", "xor": "logical_xor", "atan2": "arctan2"}


def _operands(context: KernelContext) -> list[Floats]:
    rank = max([tensor.ndim for tensor in context.inputs])
    return [tensor[(..., *[None] * (rank - 2))] if tensor.ndim == 2 else tensor for tensor in context.inputs]


def where(layer: layers.Where, context: KernelContext) -> Floats:
    condition, chosen, otherwise = _operands(context)
    return context.count_flops(np.where(condition, chosen, otherwise))


def binary(layer: layers.Binary, context: KernelContext) -> Floats:
    return elementwise(getattr(np, _RENAMED.get(layer.op, layer.op)), layer, context)


def elementwise(combine: np.ufunc, layer: layers.Layer, context: KernelContext) -> Floats:
    operands = _operands(context)
    shape = np.broadcast_shapes(*{operand.shape for operand in operands})
    reusable = (each for each, spent in zip(operands, context.spent, strict=False) if spent and each.shape == shape)
    out = next(reusable, None)
    if out is None:
        out = empty(shape)

    def combine_all(part: Floats, result: Floats, *others: Floats) -> None:
        for other in others:
            result = combine(result, other, out=part)

    in_parts(context.pool, combine_all, out, *[widened(operand, shape) for operand in operands])
    return context.count_flops(out, len(operands) - 1)


def concat(layer: layers.Concat, context: KernelContext) -> Floats:
    shape, axis = list(context.input.shape), layer.axis + 1
    shape[axis] = sum([tensor.shape[axis] for tensor in context.inputs])
    out, width = empty(shape), context.input.shape[1]
    if axis > 1:
        return np.concatenate(context.inputs, axis, out=out)
    if 1 < width < SHORT_RUN and all(each.shape[1] == width and each.strides[1] == 4 for each in context.inputs):
        # With a position's few channels as one item, NumPy's inner loop runs over the positions.
        item = np.dtype((np.void, 4 * width))
        np.concatenate([each.swapaxes(1, -1).view(item) for each in context.inputs], -1, out.swapaxes(1, -1).view(item))
    elif out.size < CACHE_VALUES * len(context.inputs):  # cutting up many small inputs would cost more than it saves
        np.concatenate(context.inputs, 1, out)
    else:
        in_parts(context.pool, lambda part, *tensors: np.concatenate(tensors, 1, part), out, *context.inputs)
    return out


def matmul(layer: layers.Matmul, context: KernelContext) -> Floats:
    last = layer.layout == "channels_last"
    left, right = [channels_last(tensor) if last else tensor for tensor in context.inputs]
    # The batch axis would hide a vector from NumPy, and must stay in front when the ranks differ.
    from_vectors = [axis for axis, tensor in ((-2, left), (-1, right)) if tensor.ndim == 2]
    left, right = left[:, None] if left.ndim == 2 else left, right[..., None] if right.ndim == 2 else right
    rank = max(left.ndim, right.ndim)
    left, right = [_for_blas(tensor)[(slice(None), *[None] * (rank - tensor.ndim))] for tensor in (left, right)]
    result = context.matmul(left, right).squeeze(tuple(from_vectors))
    if result.ndim == 1:
        return result[:, None]
    return channels_first(result) if last else result


def _for_blas(matrices: Floats) -> Floats:
    """Older NumPy falls back to a slow loop unless rows or columns are contiguous."""
    return matrices if matrices.itemsize in matrices.strides[-2:] else np.ascontiguousarray(matrices)


KERNELS: Kernels = {
    layers.Add: partial(elementwise, np.add),
    layers.Subtract: partial(elementwise, np.subtract),
    layers.Multiply: partial(elementwise, np.multiply),
    layers.Divide: partial(elementwise, np.divide),
    layers.Power: partial(elementwise, np.power),
    layers.Maximum: partial(elementwise, np.maximum),
    layers.Minimum: partial(elementwise, np.minimum),
    layers.Binary: binary,
    layers.Where: where,
    layers.Concat: concat,
    layers.Matmul: matmul,
}
