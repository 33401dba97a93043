"""Reducing along axes, and softmax."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from string import ascii_letters

import numpy as np

from cnncalc import layers
from cnncalc.verification.backend.arrays import CACHE_VALUES, SHORT_RUN, Floats, blocks, channels_last
from cnncalc.verification.backend.context import KernelContext, Kernels
from cnncalc.verification.backend.sliding import combine_taps

Axes = tuple[int, ...]

_FEW_CLASSES = 256
_SAFE_SCORE = 16  # up to here the exponentials need no shift, either to stay finite or to stay exact


def fold(combine: np.ufunc, tensor: Floats, axes: Axes) -> Floats:
    """Reduce `axes` to size 1, one at a time from the outermost in memory, which keeps NumPy's inner loop long."""
    for axis in sorted(axes, key=tensor.strides.__getitem__, reverse=True):
        if tensor.shape[axis] < SHORT_RUN and tensor.strides[axis] == tensor.itemsize:
            tensor = combine_taps(combine, tensor[..., None].swapaxes(axis, -1))
        else:
            tensor = combine.reduce(tensor, axis, keepdims=True)
    return tensor


def mean(tensor: Floats, axes: Axes) -> Floats:
    total = fold(np.add, tensor, axes)
    return total / np.float32(tensor.size // total.size)


def sum_square(tensor: Floats, axes: Axes) -> Floats:
    """An outer axis is summed while it is squared, which saves a copy. Along the innermost, `add` rounds less."""
    outer = [axis for axis in axes if tensor.shape[axis] > 1 and tensor.strides[axis] > tensor.itemsize]
    if not outer:
        return fold(np.add, np.square(tensor), axes)
    first, every = max(outer, key=tensor.strides.__getitem__), ascii_letters[: tensor.ndim]
    squares = np.einsum(f"{every},{every}->{every.replace(every[first], '')}", tensor, tensor)
    return fold(np.add, np.expand_dims(squares, first), axes)


def _logsumexp(tensor: Floats, axes: Axes) -> Floats:
    largest = np.nan_to_num(fold(np.maximum, tensor, axes))
    shifted = tensor - largest
    return np.add(np.log(fold(np.add, np.exp(shifted, shifted), axes)), largest)


_REDUCTIONS: dict[str, Callable[[Floats, Axes], Floats]] = {
    "mean": mean,
    "sum": partial(fold, np.add),
    "max": partial(fold, np.maximum),
    "min": partial(fold, np.minimum),
    "prod": partial(fold, np.multiply),
    "l1": lambda tensor, axes: fold(np.add, np.abs(tensor), axes),
    "l2": lambda tensor, axes: np.sqrt(sum_square(tensor, axes)),
    "sum_square": sum_square,
    "logsumexp": _logsumexp,
    "argmax": lambda tensor, axes: tensor.argmax(axes[0], keepdims=True).astype(np.float32),
    "argmin": lambda tensor, axes: tensor.argmin(axes[0], keepdims=True).astype(np.float32),
}


def _reduced(context: KernelContext, op: str, axes: Axes, keepdims: bool) -> Floats:
    result = _REDUCTIONS[op](context.input, axes)
    terms = context.input.size // result.size
    context.count_flops(result, {"mean": terms, "l2": 2 * terms}.get(op, terms - 1))
    if not keepdims:
        result = result.squeeze(axes)
    return result if result.ndim > 1 else result[:, None]


def reduce(layer: layers.Reduce, context: KernelContext) -> Floats:
    return _reduced(context, layer.op, tuple(axis + 1 for axis in layer.axes), layer.keepdims)


def global_pool(op: str, layer: layers.GlobalAvgPool | layers.GlobalMaxPool, context: KernelContext) -> Floats:
    return _reduced(context, op, tuple(range(2, context.input.ndim)), layer.keepdims)


def _softmax(logarithm: bool, out: Floats, scores: Floats, axis: int = 1) -> None:
    if not -_SAFE_SCORE < scores.min() <= scores.max() < _SAFE_SCORE:  # far quicker to find than each row's largest
        scores = np.subtract(scores, fold(np.maximum, scores, (axis,)), out)
    powers = np.exp(scores, None if logarithm else out)
    classes = scores.shape[axis]
    if scores.ndim == 2 and classes <= _FEW_CLASSES:
        # BLAS sums short rows faster than NumPy, and can repeat each sum to save broadcasting over very short ones.
        sums = powers @ np.ones((classes, classes if classes < SHORT_RUN else 1), np.float32)
    else:
        sums = powers.sum(axis, keepdims=True)
    if logarithm:
        np.subtract(scores, np.log(sums, sums), out)
    else:
        out /= sums


def softmax(logarithm: bool, layer: layers.Softmax | layers.LogSoftmax, context: KernelContext) -> Floats:
    tensor, out = context.input_and_output()
    if layer.axis:
        _softmax(logarithm, out, tensor, layer.axis + 1)
    else:
        rows, results = (channels_last(each).reshape(-1, tensor.shape[1]) for each in (tensor, out))
        parts = blocks([len(rows)], CACHE_VALUES // tensor.shape[1])
        context.pool.share(lambda part: _softmax(logarithm, results[part], rows[part]), parts)
    return context.count_flops(out, 3)


KERNELS: Kernels = {
    layers.Reduce: reduce,
    layers.GlobalAvgPool: partial(global_pool, "mean"),
    layers.GlobalMaxPool: partial(global_pool, "max"),
    layers.Softmax: partial(softmax, False),
    layers.LogSoftmax: partial(softmax, True),
}
