"""Reducing along axes, and softmax."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from cnncalc import layers
from cnncalc.backend.arrays import CACHE_VALUES, Array, blocks, channels_last
from cnncalc.backend.sliding import combine_taps
from cnncalc.backend.step import Kernels, Step

Axes = tuple[int, ...]

_FEW_VALUES = 16  # NumPy is slow to reduce an innermost axis this short
_FEW_CLASSES = 256


def fold(combine: np.ufunc, tensor: Array, axes: Axes) -> Array:
    """Reduce `axes` to size 1, one at a time from the outermost in memory, which keeps NumPy's inner loop long."""
    for axis in sorted(axes, key=tensor.strides.__getitem__, reverse=True):
        if tensor.shape[axis] < _FEW_VALUES and tensor.strides[axis] == tensor.itemsize:
            tensor = combine_taps(combine, tensor[..., None].swapaxes(axis, -1))
        else:
            tensor = combine.reduce(tensor, axis, keepdims=True)
    return tensor


def mean(tensor: Array, axes: Axes) -> Array:
    total = fold(np.add, tensor, axes)
    return total / np.float32(tensor.size // total.size)


def _sum_square(tensor: Array, axes: Axes) -> Array:
    return fold(np.add, np.square(tensor), axes)


def _logsumexp(tensor: Array, axes: Axes) -> Array:
    largest = np.nan_to_num(fold(np.maximum, tensor, axes))
    shifted = tensor - largest
    return np.add(np.log(fold(np.add, np.exp(shifted, shifted), axes)), largest)


_REDUCTIONS: dict[str, Callable[[Array, Axes], Array]] = {
    "mean": mean,
    "sum": partial(fold, np.add),
    "max": partial(fold, np.maximum),
    "min": partial(fold, np.minimum),
    "prod": partial(fold, np.multiply),
    "l1": lambda tensor, axes: fold(np.add, np.abs(tensor), axes),
    "l2": lambda tensor, axes: np.sqrt(_sum_square(tensor, axes)),
    "sum_square": _sum_square,
    "logsumexp": _logsumexp,
    "argmax": lambda tensor, axes: tensor.argmax(axes[0], keepdims=True).astype(np.float32),
    "argmin": lambda tensor, axes: tensor.argmin(axes[0], keepdims=True).astype(np.float32),
}


def _reduced(step: Step, op: str, axes: Axes, keepdims: bool) -> Array:
    result = _REDUCTIONS[op](step.input, axes)
    terms = step.input.size // result.size
    step.count_flops(result, {"mean": terms, "l2": 2 * terms}.get(op, terms - 1))
    if not keepdims:
        result = result.squeeze(axes)
    return result if result.ndim > 1 else result[:, None]


def reduce(layer: layers.Reduce, step: Step) -> Array:
    return _reduced(step, layer.op, tuple(axis + 1 for axis in layer.axes), layer.keepdims)


def global_pool(op: str, layer: layers.GlobalAvgPool | layers.GlobalMaxPool, step: Step) -> Array:
    return _reduced(step, op, tuple(range(2, step.input.ndim)), layer.keepdims)


def _softmax(scores: Array, axis: int, out: Array, logarithm: bool) -> Array:
    np.subtract(scores, scores.max(axis, keepdims=True), out)  # so that no exponential overflows
    if logarithm:
        out -= np.log(np.exp(out).sum(axis, keepdims=True))
    else:
        out /= np.exp(out, out).sum(axis, keepdims=True)
    return out


def softmax(logarithm: bool, layer: layers.Softmax | layers.LogSoftmax, step: Step) -> Array:
    tensor, out = step.input_and_output()
    classes = tensor.shape[1]
    if layer.axis or classes > _FEW_CLASSES:
        return step.count_flops(_softmax(tensor, layer.axis + 1, out, logarithm), 3)
    # A plane for each class makes NumPy's inner loop long.
    rows, results = (channels_last(each).reshape(-1, classes) for each in (tensor, out))
    for block in blocks([len(rows)], 2 * CACHE_VALUES // classes):
        planes = rows[block].T.copy()
        results[block] = _softmax(planes, 0, planes, logarithm).T
    return step.count_flops(out, 3)


KERNELS: Kernels = {
    layers.Reduce: reduce,
    layers.GlobalAvgPool: partial(global_pool, "mean"),
    layers.GlobalMaxPool: partial(global_pool, "max"),
    layers.Softmax: partial(softmax, False),
    layers.LogSoftmax: partial(softmax, True),
}
