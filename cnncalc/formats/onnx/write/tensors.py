"""Merges, reductions, constants and the layers that only move values."""

from __future__ import annotations

from math import pi

from cnncalc import layers
from cnncalc.core.shape import from_layout, to_layout
from cnncalc.formats.importer.tensors import with_rank
from cnncalc.formats.onnx.read.operators.elementwise import JOINING, REDUCTIONS
from cnncalc.formats.onnx.write.draft import BOOL, FLOAT, Emitters, OnnxDraft
from cnncalc.formats.refusal import opaque
from cnncalc.layers.logic import COMPARISONS
from cnncalc.layers.merge import Elementwise
from cnncalc.layers.rearrange import Shuffle

_JOINING_OPS = {layer: op for op, layer in JOINING.items() if op != "Sum"}
_REDUCE_OPS = {name: op for op, name in REDUCTIONS.items()}


def _operands(draft: OnnxDraft) -> list[str]:
    """ONNX would line a flat vector up with the last axis, not with the channels."""
    node, rank = draft.node, len(draft.node.shape)
    return [
        source if len(shape) == rank else draft.reshape(source, shape + (1,) * (rank - 1))
        for source, shape in zip(node.sources, node.input_shapes, strict=True)
    ]


def _join(layer: Elementwise, draft: OnnxDraft) -> None:
    result, *others = _operands(draft)
    for other in others:
        result = draft.op(_JOINING_OPS[type(layer)], result, other)


def _binary(layer: layers.Binary, draft: OnnxDraft) -> None:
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


def _where(layer: layers.Where, draft: OnnxDraft) -> None:
    condition, *choices = _operands(draft)
    draft.op("Where", draft.op("Cast", condition, to=BOOL), *choices)


def _matmul(layer: layers.Matmul, draft: OnnxDraft) -> None:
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


def _reduce(layer: layers.Reduce, draft: OnnxDraft) -> None:
    axes = [axis + 1 for axis in layer.axes]
    keepdims = int(layer.keepdims)
    if layer.op in _REDUCE_OPS:
        result = draft.main(_REDUCE_OPS[layer.op], draft.input, draft.integers(axes), keepdims=keepdims)
    else:
        index = draft.main(f"Arg{layer.op[3:].title()}", draft.input, axis=axes[0], keepdims=keepdims)
        result = draft.op("Cast", index, to=FLOAT)
    if len(axes) == len(draft.shape) and not keepdims:
        draft.reshape(result, (1,))


def _regroup(layer: layers.Flatten | layers.Reshape, draft: OnnxDraft) -> None:
    shape = draft.node.shape
    x = draft.permute(draft.input, to_layout(tuple(range(len(draft.shape))), layer.layout))
    if len(shape) == 1:
        draft.op("Flatten", x)
    else:
        x = draft.reshape(x, to_layout(shape, layer.layout))
        draft.permute(x, from_layout(tuple(range(len(shape))), layer.layout))


def _shuffle(layer: Shuffle, draft: OnnxDraft) -> None:
    split, order = layer.as_permutation(draft.shape, draft.node.shape)
    draft.reshape(draft.permute(draft.reshape(draft.input, split), order), draft.node.shape)


def _pixel_shuffle(layer: layers.PixelShuffle, draft: OnnxDraft) -> None:
    if len(draft.shape) == 3:
        draft.op("DepthToSpace", draft.input, blocksize=layer.factor, mode="CRD")
    else:
        _shuffle(layer, draft)


def _constant(layer: layers.Constant, draft: OnnxDraft) -> None:
    dims, name = (1, *layer.shape), draft.node.name
    if layer.kind == "fixed":
        value = draft.filled(dims, 0.5 if layer.value is None else layer.value)
    else:
        value = draft.array("value", dims, *((0.0, 1.0) if layer.value is None else (layer.value, 0.0)))
    is_broadcast = name not in draft.graph.outputs and all(
        isinstance(user.layer, Elementwise) and any(_is_batched(draft, source) for source in user.sources)
        for user in draft.graph.users(name)
    )
    if is_broadcast:
        draft.op("Identity", value)
    else:
        draft.over_batch(value, layer.shape)


def _is_batched(draft: OnnxDraft, name: str) -> bool:
    node = draft.graph.node(name)
    return not node or bool(node.sources)


EMITTERS: Emitters = {
    layers.Constant: _constant,
    **dict.fromkeys(_JOINING_OPS, _join),
    layers.Binary: _binary,
    layers.Where: _where,
    **dict.fromkeys((layers.Operator, layers.Custom), opaque),
    layers.Matmul: _matmul,
    layers.Reduce: _reduce,
    layers.Flatten: _regroup,
    layers.Reshape: _regroup,
    layers.Permute: lambda layer, draft: draft.permute(draft.input, layer.order),
    layers.Slice: lambda layer, draft: draft.slice(draft.input, {layer.axis: layer.positions(draft.shape)}),
    layers.Concat: lambda layer, draft: draft.op("Concat", *draft.node.sources, axis=layer.axis + 1),
    layers.PixelShuffle: _pixel_shuffle,
    layers.PixelUnshuffle: _shuffle,  # `SpaceToDepth` puts the channels in another order
    layers.ChannelShuffle: _shuffle,
}
