"""Functions of each value by itself. Each writes the results for a flat block `x` to `out`, which may be `x`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf, pi, sqrt
from typing import Any

import numpy as np

from cnncalc import layers
from cnncalc.backend.arrays import Array, channels_last, map_blocks, spread
from cnncalc.backend.step import NEAR_ONE, Kernels, Step
from cnncalc.backend.weights import Fill

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
# NumPy has no erf. It is tanh(x × this polynomial in x²), highest power first, fitted on 0..4 to float32's precision.
_ERF = (1.58960279e-7, -5.98569164e-6, 8.97125935e-5, -6.25719591e-4, -1.84383672e-4, 0.102765481, 1.12837971)


def _pointwise(function: Callable[[Any, Array, Array], object], layer: layers.Layer, step: Step) -> Array:
    return step.count_flops(map_blocks(partial(function, layer), *step.input_and_output()))


def _clipped(step: Step, low: float, high: float) -> Array:
    """One pass needs no blocks. With two limits, `clip` is several times quicker than `maximum`."""
    tensor, out = step.input_and_output()
    channels_last(tensor).clip(np.float32(low), np.float32(high), out=channels_last(out))
    return step.count_flops(out)


def clip(layer: layers.Clip, step: Step) -> Array:
    return _clipped(step, -inf if layer.min is None else layer.min, inf if layer.max is None else layer.max)


def _prelu(x: Array, out: Array, slope: Array) -> None:
    below = x.clip(-inf, 0)
    below *= slope
    np.add(x.clip(0, inf, out=out), below, out)


def _leaky_relu(layer: layers.LeakyRelu, x: Array, out: Array) -> None:
    (np.maximum if layer.slope <= 1 else np.minimum)(x, x * layer.slope, out=out)


def _elu(x: Array, out: Array, alpha: float) -> Array:
    below = np.expm1(x.clip(-inf, 0))
    below *= alpha
    np.add(x.clip(0, inf, out=out), below, out)
    return out


def _erf(x: Array, out: Array | None = None) -> Array:
    x = x.clip(-4.5, 4.5)  # where the result is ±1 exactly
    square = x * x
    series = square * _ERF[0]
    for coefficient in _ERF[1:-1]:
        series += coefficient
        series *= square
    series += _ERF[-1]
    series *= x
    return np.tanh(series, out)


def _gated(x: Array, out: Array, gate: Array) -> None:
    """x × (1 + gate)/2, for a gate between −1 and 1 that may be overwritten."""
    gate += 1
    gate *= 0.5
    np.multiply(x, gate, out)


def _gelu(layer: layers.Gelu, x: Array, out: Array) -> None:
    if layer.approximate == "tanh":
        _gated(x, out, np.tanh(x * (sqrt(2 / pi) + sqrt(2 / pi) * 0.044715 * x * x)))
    else:
        _gated(x, out, _erf(x * sqrt(0.5)))


def _over_one_plus_exp(numerator: Array | float, x: Array, out: Array) -> None:
    """numerator/(1 + e⁻ˣ)."""
    denominator = np.negative(x)
    np.exp(denominator, denominator)
    denominator += 1
    np.divide(numerator, denominator, out)


def _softplus(x: Array, out: Array | None = None) -> Array:
    # Past 20 the answer is x to float32's precision, and soon the exponential would overflow.
    result: Array = np.maximum(x, np.log1p(np.exp(x.clip(-inf, 20))), out=out)
    return result


def _hardsigmoid(x: Array, slope: float, out: Array | None = None) -> Array:
    line = np.multiply(x, slope, out)
    line += 0.5
    return line.clip(0, 1, out=line)


_MATH: dict[str, Callable[[Array, Array], object]] = {
    "abs": np.abs,
    "neg": np.negative,
    "sign": np.sign,
    "square": np.square,
    "sqrt": np.sqrt,
    "rsqrt": lambda x, out: np.divide(1, np.sqrt(x), out),
    "reciprocal": np.reciprocal,
    "exp": np.exp,
    "log": np.log,
    "erf": _erf,
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "softsign": lambda x, out: np.divide(x, 1 + np.abs(x), out),
}

_FUNCTIONS: dict[type[layers.Layer], Callable[[Any, Array, Array], object]] = {
    layers.LeakyRelu: _leaky_relu,
    layers.Elu: lambda layer, x, out: _elu(x, out, layer.alpha),
    layers.Selu: lambda _, x, out: np.multiply(_elu(x, out, _SELU_ALPHA), _SELU_SCALE, out),
    layers.Gelu: _gelu,
    layers.Silu: lambda _, x, out: _over_one_plus_exp(x, x, out),
    layers.Mish: lambda _, x, out: np.multiply(x, np.tanh(_softplus(x)), out),
    layers.Softplus: lambda _, x, out: _softplus(x, out),
    layers.Sigmoid: lambda _, x, out: _over_one_plus_exp(1, x, out),
    layers.HardSigmoid: lambda layer, x, out: _hardsigmoid(x, layer.slope, out),
    layers.HardSwish: lambda _, x, out: np.multiply(x, _hardsigmoid(x, 1 / 6), out),
    layers.Tanh: lambda _, x, out: np.tanh(x, out),
    layers.Math: lambda layer, x, out: _MATH[layer.op](x, out),
}


def _learned_factor(
    function: Callable[[Array, Array, Array], object], fill: Fill, layer: layers.PRelu | layers.Scale, step: Step
) -> Array:
    tensor, out = step.input_and_output()
    varying = layer.axes if layer.axes is not None else () if layer.per_channel is False else (0,)
    axes = sorted(axis + 1 for axis in varying)
    factor = step.param("weight", [tensor.shape[axis] for axis in axes] or [1], fill)
    if axes in ([], [1]):
        map_blocks(function, tensor, out, np.broadcast_to(factor, tensor.shape[1]))
    else:
        function(tensor, out, spread(factor, axes, tensor.ndim))
    return step.count_flops(out)


KERNELS: Kernels = {
    **{layer: partial(_pointwise, function) for layer, function in _FUNCTIONS.items()},
    layers.Relu: lambda _, step: _clipped(step, 0, inf),
    layers.Relu6: lambda _, step: _clipped(step, 0, 6),
    layers.Clip: clip,
    layers.PRelu: partial(_learned_factor, _prelu, Fill(0.25, 0.05)),
    layers.Scale: partial(_learned_factor, lambda x, out, factor: np.multiply(x, factor, out), NEAR_ONE),
    layers.Dropout: lambda _, step: step.input,
    layers.Identity: lambda _, step: step.input,
}
