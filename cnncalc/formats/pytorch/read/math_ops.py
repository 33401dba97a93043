"""Activations, arithmetic, comparisons and reductions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf, log, prod
from typing import Any

from cnncalc import layers
from cnncalc.formats.importer import Const, Operand, Tensor, unsupported
from cnncalc.formats.importer.arithmetic import combined, reduced, softmax
from cnncalc.formats.importer.reshaping import reshaped
from cnncalc.formats.importer.tensors import scalar
from cnncalc.formats.pytorch.read.operation import Ints, Operation, Translation, each, ints, operand
from cnncalc.layers.logic import COMPARISONS
from cnncalc.layers.pointwise import MATH_OPS

_NORMS = {1: "l1", 2: "l2", "fro": "l2"}
# PyTorch's names, and those of `binary`.
_BINARY = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    **{name: name for name in ("not_equal", "less", "less_equal", "greater", "greater_equal")},
    **{name: name for name in ("remainder", "floor_divide", "atan2", "hypot")},
    **{f"{kind}_{name}": name for kind in ("logical", "bitwise") for name in ("and", "or", "xor")},
}


def _pointwise(make: Callable[..., layers.Layer]) -> Translation:
    return lambda op, input, *args, **kwargs: op.apply(make(*args, **kwargs), input)


def _scaled(op: Operation, x: Any, factor: float) -> Any:
    if factor == 1 or isinstance(x, Tensor):
        return x if factor == 1 else op.then("mul", x, factor)
    return x._replace(values=None, fill=x.uniform and x.uniform * factor) if isinstance(x, Const) else x * factor


def _arithmetic(kind: Any, op: Operation, input: Any, other: Any, alpha: float = 1) -> Operand:
    operands = [operand(input), operand(_scaled(op, other, alpha))]
    if all(isinstance(each, Const) for each in operands):  # as a step of another operator
        operands[0] = op.tensor_of(operands[0])
    return combined(op, kind, operands)


def _binary(name: str, op: Operation, input: Any, other: Any) -> Tensor:
    operands = [operand(input), operand(other)]
    if name in COMPARISONS:
        dtype = next(each.dtype for each in operands if isinstance(each, Tensor))
        operands = [each._replace(dtype=each.dtype or dtype) for each in operands]
        op.dtype = op.dtype or "bool"
    kind: Any = partial(layers.Binary, op=name)
    return combined(op, kind, operands)


def _where(op: Operation, condition: Operand, input: Any, other: Any) -> Tensor:
    op.overwrites = False
    op.dtype = op.dtype or next((each.dtype for each in (input, other) if isinstance(each, Tensor)), "float32")
    return combined(op, layers.Where, [condition, operand(input), operand(other)])


def _divide(op: Operation, input: Any, other: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode == "trunc":
        return op.then("map", input, other)
    return _binary("floor_divide", op, input, other) if rounding_mode else _arithmetic(layers.Divide, op, input, other)


def _power(op: Operation, input: Any, exponent: Any) -> Any:
    return op.then("square", input) if exponent == 2 else _arithmetic(layers.Power, op, input, exponent)


def _clamp(op: Operation, input: Any, min: Any = None, max: Any = None) -> Any:
    limits = [x.uniform if isinstance(x, Const) and not x.arrays and x.size == 1 else x for x in (min, max)]
    if any(isinstance(new, Operand) or (new is None and old) for new, old in zip(limits, (min, max), strict=True)):
        input = input if min is None else op.then("maximum", input, min)
        return input if max is None else op.then("minimum", input, max)
    low, high = (None if limit is None else float(limit) for limit in limits)
    return op.apply(layers.Relu6() if (low, high) == (0, 6) else layers.Clip(min=low, max=high), input)


def _stretched(op: Operation, layer: layers.Layer, x: Tensor, inner: float, outer: float) -> Any:
    return _scaled(op, op.apply(layer, _scaled(op, x, inner)), outer)


def _dropout(op: Operation, input: Tensor, p: float = 0.5, training: bool = True, train: bool = True) -> Tensor:
    return op.apply(layers.Dropout(rate=0.0 if op.importer.training and not (training and train) else p), input)


def _channel_dropout(op: Operation, input: Tensor, p: float = 0.5, training: bool = True, train: bool = True) -> Any:
    """In training it is a product with one factor for each channel, so it keeps no mask of the input's size."""
    is_active = op.importer.training and training and train and 0 < p < 1
    return _scaled(op, input, 1 / (1 - p)) if is_active else _dropout(op, input, p, training, train)


def _softmax(op: Operation, input: Tensor, dim: int | None = None, *_: object, logarithm: bool = False) -> Tensor:
    return softmax(op, input, int(len(input.dims) not in (0, 1, 3)) if dim is None else dim, logarithm)


def _glu(op: Operation, input: Tensor, dim: int = -1) -> Any:
    if (size := op.full_dims(input)[dim]) % 2:
        raise op.misfit(f"can't halve an axis of {size:,}")
    values, gates = op.then("chunk", input, 2, dim)
    return op.then("mul", values, op.then("sigmoid", gates))


def _axes(x: Tensor, dim: Ints | None) -> list[int]:
    return list(range(len(x.dims)) if dim is None else ints(dim) or range(len(x.dims)))


def _reduce(
    kind: str, op: Operation, input: Tensor, dim: Ints | None = None, keepdim: bool = False, role: str = ""
) -> Tensor:
    if dim is None and kind.startswith("arg"):
        input = op.then("flatten", input)
    axes = _axes(input, dim)
    return reduced(op, kind, input, axes, keepdim, role, as_pool=len(axes) > 1) if axes else input


def _extreme(kind: str, op: Operation, input: Any, dim: Any = None, keepdim: bool = False, other: Any = None) -> Any:
    if other or isinstance(dim, Tensor | Const):
        return op.then(f"{kind}imum", input, other or dim)
    values = _reduce(kind, op, input, dim, keepdim)

    def positions() -> Tensor:
        op.dtype = "int64"
        return _reduce(f"arg{kind}", op, input, dim, keepdim, "indices")

    return values if dim is None else [values, op.importer.later(positions, values)]


def _norm(
    op: Operation, input: Tensor, p: Any = None, dim: Ints | None = None, keepdim: bool = False, ord: Any = 2
) -> Any:
    order = ord if p is None else p
    if order in _NORMS:
        return _reduce(_NORMS[order], op, input, dim, keepdim)
    if not order or isinstance(order, str):
        raise unsupported(f"takes the norm of order {order}")
    sizes = op.then("abs", input)
    if order in (inf, -inf):
        return _reduce("max" if order > 0 else "min", op, sizes, dim, keepdim)
    return op.then("pow", _reduce("sum", op, op.then("pow", sizes, order), dim, keepdim), 1 / order)


def _normalize(op: Operation, input: Tensor, p: float = 2, dim: Ints = 1, eps: float = 1e-12) -> Any:
    return op.then("div", input, _clamp(op, _norm(op, input, p, dim, True), eps))


def _variance(
    op: Operation, input: Tensor, dim: Any = None, unbiased: bool = True, keepdim: bool = False, correction: Any = None
) -> list[Any]:
    """And the mean, which still has all the axes."""
    dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
    mean = _reduce("mean", op, input, dim, True)
    squares = _reduce("sum", op, op.then("square", op.then("sub", input, mean)), dim, keepdim)
    count = prod(input.dims) // prod(mean.dims) - (unbiased if correction is None else correction)
    return [op.then("div", squares, count), mean]


def _spread(name: str, op: Operation, *args: Any, **kwargs: Any) -> Any:
    variance, mean = _variance(op, *args, **kwargs)
    result = op.then("sqrt", variance) if "std" in name else variance
    return [result, reshaped(op, mean, op.full_dims(result))] if "mean" in name else result


def _rms_norm(
    op: Operation, input: Tensor, normalized_shape: Ints, weight: Any = None, eps: float | None = None
) -> Any:
    mean = _reduce("mean", op, op.then("square", input), list(range(-len(ints(normalized_shape)), 0)), True)
    result = op.then("mul", input, op.then("rsqrt", op.then("add", mean, 2**-23 if eps is None else eps)))
    return result if weight is None else op.then("mul", result, weight)


def _add_product(
    op: Operation, input: Operand, left: Operand, right: Operand, beta: float = 1, alpha: float = 1
) -> Any:
    result = _scaled(op, op.then("matmul", left, right), alpha)
    return op.then("add", result, input, beta) if beta else result


ACTIVATIONS: dict[str, Translation] = {
    **{kind.type_name: _pointwise(kind) for kind in (layers.Relu, layers.Relu6, layers.Selu, layers.Silu, layers.Mish)},
    **{
        kind.type_name: _pointwise(kind) for kind in (layers.Sigmoid, layers.Tanh, layers.HardSigmoid, layers.HardSwish)
    },
    "leaky_relu": _pointwise(lambda negative_slope=0.01: layers.LeakyRelu(slope=negative_slope)),
    "rrelu": _pointwise(lambda lower=1 / 8, upper=1 / 3, *_, **__: layers.LeakyRelu(slope=(lower + upper) / 2)),
    "elu": lambda op, input, alpha=1.0, scale=1: _stretched(op, layers.Elu(alpha=alpha), input, 1, scale),
    "celu": lambda op, input, alpha=1.0: _stretched(op, layers.Elu(), input, 1 / alpha, alpha),
    "gelu": _pointwise(lambda approximate="none": layers.Gelu(approximate=approximate)),
    "softplus": lambda op, input, beta=1, threshold=20: _stretched(op, layers.Softplus(), input, beta, 1 / beta),
    "hardtanh": lambda op, input, min_val=-1.0, max_val=1.0: _clamp(op, input, min_val, max_val),
    **each("log_sigmoid logsigmoid", lambda op, input: op.then("neg", op.then("softplus", op.then("neg", input)))),
    "softsign": lambda op, input: op.then("div", input, op.then("add", op.then("abs", input), 1)),
    "glu": _glu,
    **each("softmax _softmax", _softmax),
    **each("log_softmax _log_softmax", partial(_softmax, logarithm=True)),
    **each("dropout alpha_dropout feature_alpha_dropout", _dropout),
    **each("dropout#d feature_dropout", _channel_dropout),
}
ARITHMETIC: dict[str, Translation] = {
    "add": partial(_arithmetic, layers.Add),
    **each("sub subtract", partial(_arithmetic, layers.Subtract)),
    "rsub": lambda op, input, other, alpha=1: op.then("sub", other, input, alpha),
    **each("mul multiply", partial(_arithmetic, layers.Multiply)),
    **each("div divide true_divide", _divide),
    "pow": _power,
    "maximum": partial(_arithmetic, layers.Maximum),
    "minimum": partial(_arithmetic, layers.Minimum),
    **each("clamp clip clamp_min", _clamp),
    "clamp_max": lambda op, input, max: _clamp(op, input, None, max),
    **{name: _pointwise(partial(layers.Math, op=name)) for name in MATH_OPS if name != "softsign"},
    "round": lambda op, input, decimals=0: _stretched(op, layers.Math(op="round"), input, 10**decimals, 10**-decimals),
    "log1p": lambda op, input: op.then("log", op.then("add", input, 1)),
    "log2": lambda op, input: op.then("div", op.then("log", input), log(2)),
    "log10": lambda op, input: op.then("div", op.then("log", input), log(10)),
    "expm1": lambda op, input: op.then("sub", op.then("exp", input), 1),
    "addcmul": lambda op, x, tensor1, tensor2, value=1: op.then("add", x, op.then("mul", tensor1, tensor2), value),
    "addcdiv": lambda op, x, tensor1, tensor2, value=1: op.then("add", x, op.then("div", tensor1, tensor2), value),
    "lerp": lambda op, input, end, weight: op.then("add", input, op.then("mul", weight, op.then("sub", end, input))),
    **each("addmm baddbmm", _add_product),
}
MASKS: dict[str, Translation] = {
    **{name: partial(_binary, kind) for name, kind in _BINARY.items()},
    **each("logical_not bitwise_not", lambda op, input: _binary("equal", op, input, scalar(0))),
    "where": _where,
    "masked_fill": lambda op, input, mask, value: _where(op, mask, value, input),
}
REDUCTIONS: dict[str, Translation] = {
    **{name: partial(_reduce, name) for name in ("mean", "sum", "prod", "logsumexp", "argmax", "argmin")},
    **each("amax any", partial(_reduce, "max")),
    **each("amin all", partial(_reduce, "min")),
    "max": partial(_extreme, "max"),
    "min": partial(_extreme, "min"),
    **each("norm linalg_vector_norm", _norm),
    **{name: partial(_spread, name) for name in ("var", "std", "var_mean", "std_mean")},
    "normalize": _normalize,
    "rms_norm": _rms_norm,
}
