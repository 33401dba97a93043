"""Reducing along axes, and softmax."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from cnncalc import layers
from cnncalc.backend.arrays import Array
from cnncalc.backend.step import Kernels, Step

Axes = tuple[int, ...]


def fold(combine: np.ufunc, tensor: Array, axes: Axes) -> Array:
    """Reduce `axes` to size 1, one at a time from the outermost in memory, which keeps NumPy's inner loop long."""
    for axis in sorted(axes, key=tensor.strides.__getitem__, reverse=True):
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


def _shifted(layer: layers.Softmax | layers.LogSoftmax, step: Step) -> tuple[Array, Axes]:
    """The scores less their largest, so that no exponential overflows."""
    (tensor, out), axes = step.input_and_output(), (layer.axis + 1,)
    return np.subtract(tensor, fold(np.maximum, tensor, axes), out), axes


def softmax(layer: layers.Softmax, step: Step) -> Array:
    result, axes = _shifted(layer, step)
    np.exp(result, result)
    result /= fold(np.add, result, axes)
    return step.count_flops(result, 3)


def log_softmax(layer: layers.LogSoftmax, step: Step) -> Array:
    result, axes = _shifted(layer, step)
    result -= np.log(fold(np.add, np.exp(result), axes))
    return step.count_flops(result, 3)


KERNELS: Kernels = {
    layers.Reduce: reduce,
    layers.GlobalAvgPool: partial(global_pool, "mean"),
    layers.GlobalMaxPool: partial(global_pool, "max"),
    layers.Softmax: softmax,
    layers.LogSoftmax: log_softmax,
}
