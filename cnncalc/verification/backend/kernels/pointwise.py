"""Functions of each value by itself. Each writes the results for a flat block `x` to `out`, which may be `x`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import inf, pi, sqrt
from typing import Any

import numpy as np

from cnncalc import layers
from cnncalc.verification.backend.arrays import Floats, in_parts, map_blocks, spread
from cnncalc.verification.backend.context import NEAR_ONE, KernelContext, Kernels
from cnncalc.verification.backend.weights import Fill

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
# NumPy has no erf. It is tanh(x × this polynomial in x²), highest power first, fitted on 0..4 to float32's precision.
_ERF = (1.58960279e-7, -5.98569164e-6, 8.97125935e-5, -6.25719591e-4, -1.84383672e-4, 0.102765481, 1.12837971)
# GELU is x(1 + tanh u)/2, which is x/(1 + exp(−2u)). These give −2u.
_GELU = tuple(-2 * factor * sqrt(0.5) ** power for factor, power in zip(_ERF, range(13, 0, -2), strict=True))
_GELU_TANH = (-2 * sqrt(2 / pi) * 0.044715, -2 * sqrt(2 / pi))


def _pointwise(
    function: Callable[[Any, Floats, Floats], object], layer: layers.Layer, context: KernelContext
) -> Floats:
    return context.count_flops(map_blocks(context.pool, partial(function, layer), *context.input_and_output()))


def _clipped(context: KernelContext, low: float, high: float) -> Floats:
    """One pass needs no blocks. With two limits, `clip` is several times quicker than `maximum`."""
    tensor, out = context.input_and_output()
    limits = np.float32(low), np.float32(high)
    return context.count_flops(in_parts(context.pool, lambda part, values: values.clip(*limits, out=part), out, tensor))


def clip(layer: layers.Clip, context: KernelContext) -> Floats:
    return _clipped(context, -inf if layer.min is None else layer.min, inf if layer.max is None else layer.max)


def _prelu(x: Floats, out: Floats, slope: Floats) -> None:
    below = x.clip(-inf, 0)
    below *= slope
    np.add(x.clip(0, inf, out=out), below, out)


def _leaky_relu(layer: layers.LeakyRelu, x: Floats, out: Floats) -> None:
    (np.maximum if layer.slope <= 1 else np.minimum)(x, x * layer.slope, out=out)


def _elu(x: Floats, out: Floats, alpha: float) -> Floats:
    below = np.expm1(x.clip(-inf, 0))
    below *= alpha
    np.add(x.clip(0, inf, out=out), below, out)
    return out


def _odd_polynomial(x: Floats, coefficients: Sequence[float]) -> Floats:
    square = x * x
    series = square * coefficients[0]
    for coefficient in coefficients[1:-1]:
        series += coefficient
        series *= square
    series += coefficients[-1]
    series *= x
    return series


def _gelu(layer: layers.Gelu, x: Floats, out: Floats) -> None:
    _over_one_plus_exp(x, _odd_polynomial(x, _GELU_TANH if layer.approximate == "tanh" else _GELU), out)


def _over_one_plus_exp(numerator: Floats | float, exponent: Floats, out: Floats) -> None:
    """Overwrites `exponent`."""
    np.exp(exponent, exponent)
    exponent += 1
    np.divide(numerator, exponent, out)


def _softplus(x: Floats, out: Floats | None = None) -> Floats:
    # Past 20 the answer is x to float32's precision, and soon the exponential would overflow.
    result: Floats = np.maximum(x, np.log1p(np.exp(x.clip(-inf, 20))), out=out)
    return result


def _hardsigmoid(x: Floats, slope: float, out: Floats | None = None) -> Floats:
    line = np.multiply(x, slope, out)
    line += 0.5
    return line.clip(0, 1, out=line)


_MATH: dict[str, Callable[[Floats, Floats], object]] = {
    "abs": np.abs,
    "neg": np.negative,
    "sign": np.sign,
    "square": np.square,
    "sqrt": np.sqrt,
    "rsqrt": lambda x, out: np.divide(1, np.sqrt(x), out),
    "reciprocal": np.reciprocal,
    "exp": np.exp,
    "log": np.log,
    "erf": lambda x, out: np.tanh(_odd_polynomial(x, _ERF), out),
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "softsign": lambda x, out: np.divide(x, 1 + np.abs(x), out),
}

_FUNCTIONS: dict[type[layers.Layer], Callable[[Any, Floats, Floats], object]] = {
    layers.LeakyRelu: _leaky_relu,
    layers.Elu: lambda layer, x, out: _elu(x, out, layer.alpha),
    layers.Selu: lambda _, x, out: np.multiply(_elu(x, out, _SELU_ALPHA), _SELU_SCALE, out),
    layers.Gelu: _gelu,
    layers.Silu: lambda _, x, out: _over_one_plus_exp(x, -x, out),
    layers.Mish: lambda _, x, out: np.multiply(x, np.tanh(_softplus(x)), out),
    layers.Softplus: lambda _, x, out: _softplus(x, out),
    layers.Sigmoid: lambda _, x, out: _over_one_plus_exp(1, -x, out),
    layers.HardSigmoid: lambda layer, x, out: _hardsigmoid(x, layer.slope, out),
    layers.HardSwish: lambda _, x, out: np.multiply(x, _hardsigmoid(x, 1 / 6), out),
    layers.Tanh: lambda _, x, out: np.tanh(x, out),
    layers.Math: lambda layer, x, out: _MATH[layer.op](x, out),
}


def _learned_factor(
    function: Callable[[Floats, Floats, Floats], object],
    fill: Fill,
    layer: layers.PRelu | layers.Scale,
    context: KernelContext,
) -> Floats:
    tensor, out = context.input_and_output()
    varying = layer.axes if layer.axes is not None else () if layer.per_channel is False else (0,)
    axes = sorted(axis + 1 for axis in varying)
    factor = context.param("weight", [tensor.shape[axis] for axis in axes] or [1], fill)
    if axes in ([], [1]):
        map_blocks(context.pool, function, tensor, out, np.broadcast_to(factor, tensor.shape[1]))
    else:
        function(tensor, out, spread(factor, axes, tensor.ndim))
    return context.count_flops(out)


KERNELS: Kernels = {
    **{layer: partial(_pointwise, function) for layer, function in _FUNCTIONS.items()},
    layers.Relu: lambda _, context: _clipped(context, 0, inf),
    layers.Relu6: lambda _, context: _clipped(context, 0, 6),
    layers.Clip: clip,
    layers.PRelu: partial(_learned_factor, _prelu, Fill(0.25, 0.05)),
    layers.Scale: partial(_learned_factor, lambda x, out, factor: np.multiply(x, factor, out), NEAR_ONE),
    layers.Dropout: lambda _, context: context.input,
    layers.Identity: lambda _, context: context.input,
}
