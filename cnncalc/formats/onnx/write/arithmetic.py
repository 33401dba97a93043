"""Layers that compute without weights."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, pi, prod
from typing import Any

from cnncalc import layers
from cnncalc.core.shape import from_layout, to_layout
from cnncalc.core.window import ceil_div
from cnncalc.formats.importer.tensors import with_rank
from cnncalc.formats.onnx.read.operators.elementwise import JOINING, PLAIN, REDUCTIONS
from cnncalc.formats.onnx.write.draft import BOOL, FLOAT, Draft, Emit, Emitters, check_pieces, inexpressible
from cnncalc.formats.onnx.write.weighted import window_attributes
from cnncalc.layers.logic import COMPARISONS
from cnncalc.layers.merge import Elementwise

_PLAIN_OPS = {layer: op for op, layer in PLAIN.items()}
_JOINING_OPS = {layer: op for op, layer in JOINING.items() if op != "Sum"}
_REDUCE_OPS = {name: op for op, name in REDUCTIONS.items()}


def _single(op: str, **attributes: Callable[[Any], object]) -> Emit:
    return lambda layer, draft: draft.op(op, draft.input, **{name: get(layer) for name, get in attributes.items()})


def _math(layer: layers.Math, draft: Draft) -> None:
    if layer.op == "square":
        draft.op("Pow", draft.input, draft.number(2.0))
    elif layer.op == "rsqrt":
        draft.op("Reciprocal", draft.op("Sqrt", draft.input))
    else:
        draft.op(_PLAIN_OPS[layer], draft.input)


def _clip(draft: Draft, *limits: float | None) -> None:
    draft.op("Clip", draft.input, *("" if limit is None else draft.number(limit) for limit in limits))


def _dropout(layer: layers.Dropout, draft: Draft) -> None:
    draft.op("Dropout", draft.input, draft.number(min(layer.rate, 0.999)))  # ONNX's rate is below 1


def _operands(draft: Draft) -> list[str]:
    """ONNX would line a flat vector up with the last axis, not with the channels."""
    node, rank = draft.node, len(draft.node.shape)
    return [
        source if len(shape) == rank else draft.reshape(source, shape + (1,) * (rank - 1))
        for source, shape in zip(node.sources, node.input_shapes, strict=True)
    ]


def _join(layer: Elementwise, draft: Draft) -> None:
    result, *others = _operands(draft)
    for other in others:
        result = draft.op(_JOINING_OPS[type(layer)], result, other)


def _binary(layer: layers.Binary, draft: Draft) -> None:
    op, (a, b) = draft.op, _operands(draft)
    if layer.op in ("and", "or", "xor"):
        op("Cast", draft.main(layer.op.title(), op("Cast", a, to=BOOL), op("Cast", b, to=BOOL)), to=FLOAT)
    elif layer.op in COMPARISONS:
        holds = draft.main(layer.op.removeprefix("not_").title().replace("_", "Or"), a, b)
        op("Cast", op("Not", holds) if layer.op == "not_equal" else holds, to=FLOAT)
    elif layer.op == "hypot":
        op("Sqrt", op("Add", op("Mul", a, a), op("Mul", b, b)))
    elif layer.op == "atan2":
        angle, zero = op("Atan", op("Div", a, b)), draft.number(0.0)
        half_turn = op("Where", op("Less", a, zero), draft.number(-pi), draft.number(pi))
        angle = op("Where", op("Less", b, zero), op("Add", angle, half_turn), angle)
        op("Where", op("And", op("Equal", a, zero), op("Equal", b, zero)), zero, angle)
    else:
        whole = op("Floor", op("Div", a, b))
        if layer.op == "remainder":  # for floats, `Mod` has the sign of the dividend
            op("Sub", a, op("Mul", whole, b))


def _where(layer: layers.Where, draft: Draft) -> None:
    condition, *choices = _operands(draft)
    draft.op("Where", draft.op("Cast", condition, to=BOOL), *choices)


def _opaque(layer: layers.Layer, draft: Draft) -> None:
    what = f"a layer of type `{layer.type_name}`, which has figures but does not say what it computes"
    raise inexpressible(what, "convert the part before it with `--until`, or export the model from its framework")


def _matmul(layer: layers.Matmul, draft: Draft) -> None:
    """Both sides get the same number of axes, so that their batches line up."""
    node = draft.node
    left, right = (to_layout(shape, layer.layout) for shape in node.input_shapes)
    rank = max(len(left), len(right), 2)
    matrices = with_rank(left, rank), with_rank(right if len(right) > 1 else (*right, 1), rank)
    operands = []
    for source, shape, wanted in zip(node.sources, (left, right), matrices, strict=True):
        x = draft.permute(source, to_layout(tuple(range(len(shape))), layer.layout))
        operands.append(x if shape == wanted else draft.reshape(x, wanted))
    result = draft.main("MatMul", *operands)
    if min(len(left), len(right)) == 1:
        result = draft.reshape(result, to_layout(node.shape, layer.layout))
    draft.permute(result, from_layout(tuple(range(len(node.shape))), layer.layout))


def _reduce(layer: layers.Reduce, draft: Draft) -> None:
    axes = [axis + 1 for axis in layer.axes]
    keepdims = int(layer.keepdims)
    if layer.op in _REDUCE_OPS:
        result = draft.main(_REDUCE_OPS[layer.op], draft.input, draft.integers(axes), keepdims=keepdims)
    else:
        index = draft.main(f"Arg{layer.op[3:].title()}", draft.input, axis=axes[0], keepdims=keepdims)
        result = draft.op("Cast", index, to=FLOAT)
    if len(axes) == len(draft.shape) and not keepdims:
        draft.reshape(result, (1,))


def _pool(layer: layers.MaxPool | layers.AvgPool, draft: Draft) -> None:
    x, windows = draft.input, layer.windows(draft.shape)
    attributes: dict[str, Any] = {**window_attributes(layer, draft.shape), "ceil_mode": int(layer.ceil_mode)}
    if isinstance(layer, layers.AvgPool):
        del attributes["dilations"]
        draft.op("AveragePool", x, count_include_pad=int(layer.averages_padding), **attributes)
        return
    if any(max(each.before, each.after) >= each.kernel for each in windows):  # more than ONNX Runtime takes
        pairs = [(each.before, max(each.reads(each.outputs - 1)[-1] + 1 - each.size, 0)) for each in windows]
        x = draft.pad(x, [(0, 0), *pairs], value=-inf)
        del attributes["pads"], attributes["ceil_mode"]
    draft.op("MaxPool", x, **attributes)


def _global_pool(layer: layers.GlobalAvgPool | layers.GlobalMaxPool, draft: Draft) -> None:
    op = "GlobalAveragePool" if isinstance(layer, layers.GlobalAvgPool) else "GlobalMaxPool"
    pooled = draft.main(op, draft.input)
    if not layer.keepdims:
        draft.op("Flatten", pooled)


def _adaptive_pool(layer: layers.AdaptiveAvgPool | layers.AdaptiveMaxPool, draft: Draft) -> None:
    """An axis that does not divide evenly is pooled window by window."""
    pool, reduce = (
        ("AveragePool", "ReduceMean") if isinstance(layer, layers.AdaptiveAvgPool) else ("MaxPool", "ReduceMax")
    )
    x, axes = draft.input, list(zip(draft.shape, draft.node.shape, strict=True))
    if prod(draft.node.shape[1:]) == 1:
        draft.op(f"Global{pool}", x)
        return
    for axis, (old, new) in enumerate(axes):
        if old % new:
            check_pieces(new, "an uneven adaptive pool")
            windows = [range(at * old // new, ceil_div((at + 1) * old, new)) for at in range(new)]
            parts = [draft.op(reduce, draft.slice(x, {axis: each}), draft.integers([axis + 1])) for each in windows]
            x = draft.op("Concat", *parts, axis=axis + 1)
    kernel = tuple(1 if old % new else old // new for old, new in axes[1:])
    if prod(kernel) > 1:
        draft.op(pool, x, kernel_shape=kernel, strides=kernel)


def _lrn(layer: layers.Lrn, draft: Draft) -> None:
    if layer.size % 2 == 0 or min(layer.alpha, layer.beta) <= 0:
        what = "an `lrn` with an even `size`, or with no positive `alpha` or `beta`, which ONNX Runtime can't run"
        raise inexpressible(what, "use an odd `size`, and a positive `alpha` and `beta`")
    is_image = len(draft.shape) == 3
    x = draft.input if is_image else draft.reshape(draft.input, (draft.shape[0], 1, prod(draft.shape[1:])))
    result = draft.main(
        "LRN", x, size=layer.size, alpha=float(layer.alpha), beta=float(layer.beta), bias=float(layer.offset)
    )
    if not is_image:
        draft.reshape(result, draft.shape)


EMITTERS: Emitters = {
    **{type(layer): _single(op) for op, layer in PLAIN.items()},
    **dict.fromkeys(_JOINING_OPS, _join),
    layers.Binary: _binary,
    layers.Where: _where,
    layers.Operator: _opaque,
    layers.Custom: _opaque,
    layers.Math: _math,
    layers.Relu6: lambda layer, draft: _clip(draft, 0.0, 6.0),
    layers.Clip: lambda layer, draft: _clip(draft, layer.min, layer.max),
    layers.LeakyRelu: _single("LeakyRelu", alpha=lambda layer: float(layer.slope)),
    layers.Elu: _single("Elu", alpha=lambda layer: float(layer.alpha)),
    layers.HardSigmoid: _single("HardSigmoid", alpha=lambda layer: float(layer.slope)),
    layers.Gelu: _single("Gelu", approximate=lambda layer: layer.approximate),
    layers.Silu: lambda layer, draft: draft.op("Mul", draft.input, draft.op("Sigmoid", draft.input)),
    layers.Softmax: _single("Softmax", axis=lambda layer: layer.axis + 1),
    layers.LogSoftmax: _single("LogSoftmax", axis=lambda layer: layer.axis + 1),
    layers.Identity: _single("Identity"),
    layers.Dropout: _dropout,
    layers.Matmul: _matmul,
    layers.Reduce: _reduce,
    layers.MaxPool: _pool,
    layers.AvgPool: _pool,
    layers.GlobalAvgPool: _global_pool,
    layers.GlobalMaxPool: _global_pool,
    layers.AdaptiveAvgPool: _adaptive_pool,
    layers.AdaptiveMaxPool: _adaptive_pool,
    layers.Lrn: _lrn,
}
