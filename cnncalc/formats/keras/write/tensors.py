"""Merges, reductions, constants and the layers that only move values."""

from __future__ import annotations

from functools import reduce
from math import prod

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.keras.write.draft import BINARY_FUNCTIONS, KerasDraft, LayerWriter, cannot, last, unless
from cnncalc.formats.keras.write.windows import indexed
from cnncalc.formats.python_code import Code, call, literal
from cnncalc.formats.refusal import opaque
from cnncalc.layers.logic import COMPARISONS
from cnncalc.layers.merge import Elementwise


def _lined_up(draft: KerasDraft) -> list[Code]:
    rank = len(draft.node.shape)
    return [
        Code(f"{x}[:, {'None, ' * (rank - 1)}:]") if len(shape) < rank and not constant else x
        for x, shape, constant in zip(draft.inputs, draft.node.input_shapes, draft.constants, strict=True)
    ]


def _binary(draft: KerasDraft, layer: layers.Binary) -> Code:
    result = call(f"ops.{BINARY_FUNCTIONS.get(layer.op, layer.op)}", *_lined_up(draft))
    return call("ops.cast", result, "float32") if layer.op in COMPARISONS else result


def _elementwise(kind: str | None, symbol: str) -> LayerWriter:
    """A merge layer where Keras has one that fits, and otherwise an operator, or a function if `symbol` is a word."""

    def write(draft: KerasDraft, layer: Elementwise) -> Code:
        if kind and not any(draft.constants) and (kind != "Subtract" or len(draft.inputs) == 2):
            return draft.layer(kind, on=draft.inputs)
        operands = _lined_up(draft)
        if symbol.isalpha() or draft.constants[0] or (symbol == "**" and len(operands) > 2):
            function = symbol if symbol.isalpha() else layer.type_name
            return reduce(lambda left, right: call(f"ops.{function}", left, right), operands)
        return Code(f" {symbol} ".join(operands))

    return write


def inline_constant(layer: layers.Constant) -> Code:
    """A fixed constant, for arithmetic to stretch over the batch. Values that the graph lacks are ones."""
    value = 1.0 if layer.value is None else layer.value
    if prod(layer.shape) == 1 and layer.value is not None and len(layer.shape) == 1:
        return Code(literal(value))
    return call("ops.ones", last(layer.shape)) if value == 1 else call("ops.full", last(layer.shape), value)


def _constant(draft: KerasDraft, layer: layers.Constant) -> Code:
    if layer.kind == "fixed":
        raise cannot("a fixed constant outside arithmetic with a layer's output", "give it `kind: buffer`")
    kind, trainable = draft.helper("Weight"), unless(True, layer.kind == "param")
    return draft.layer(kind, last(layer.shape), value=layer.value, trainable=trainable, on=draft.batch_source)


def _matmul(draft: KerasDraft, layer: layers.Matmul) -> Code:
    first = layer.layout == "channels_first"
    ranks = [len(shape) for shape in draft.node.input_shapes]
    rank = len(draft.node.shape)
    if draft.constants[1] and ranks[1] == 2 and (not first or ranks[0] == 1):
        matrix = call("ops.transpose", draft.inputs[1]) if first else draft.inputs[1]
        return call("ops.matmul", draft.x, matrix)
    if ranks == [1, 1] and not any(draft.constants):
        return draft.layer("Dot", axes=1, on=draft.inputs)
    if any(draft.constants):
        raise cannot("a matrix product with a fixed constant", "give the constant `kind: buffer`")
    operands = list(draft.inputs)
    for index, part in enumerate(("left", "right")):
        if first and ranks[index] > 1:
            operands[index] = draft.permute(_channels_first(ranks[index]), part, operands[index])
    # Give both as many axes, so that their batches line up.
    keys = [[":", "None"][:: 1 if index else -1] if count == 1 else [":"] * count for index, count in enumerate(ranks)]
    most = max(map(len, keys))
    for index, key in enumerate(keys):
        if ranks[index] < most:
            operands[index] = Code(f"{operands[index]}[{', '.join([':', *['None'] * (most - len(key)), *key])}]")
    product = call("ops.matmul", *operands)
    if 1 in ranks:
        product = Code(f"{product}[..., 0{', :' * (ranks[0] == 1)}]")
    return draft.permute(last(range(rank)), on=product) if first and rank > 1 else product


def _reduce(draft: KerasDraft, layer: layers.Reduce) -> Code:
    x, op = draft.x, layer.op
    if op in ("l1", "l2", "sum_square"):
        x, op = call("ops.abs" if op == "l1" else "ops.square", x), "sum"
    kept = len(draft.shape) - len(layer.axes)
    result = call(f"ops.{op}", x, axis=draft.axes(layer.axes), keepdims=unless(False, layer.keepdims))
    if layer.op == "l2":
        result = call("ops.sqrt", result)
    if op.startswith("arg"):
        result = call("ops.cast", result, "float32")
    if layer.keepdims or 0 not in layer.axes or kept == 1:
        return result
    draft.then(result)
    # The first axis that is left becomes the channels.
    return draft.permute(last(range(kept)), "channels") if kept else call("ops.expand_dims", draft.x, -1)


def _channels_first(rank: int) -> list[int]:
    return [rank - 1, *range(rank - 1)]


def _order_differs(shape: Shape) -> bool:
    return 1 not in (shape[0], prod(shape[1:]))


def _flatten(draft: KerasDraft, layer: layers.Flatten) -> Code:
    if layer.layout == "channels_first" and draft.order_matters and _order_differs(draft.shape):
        draft.then(draft.permute(_channels_first(len(draft.shape)), "channels_first"))
    return draft.layer("Flatten")


def _reshape(draft: KerasDraft, layer: layers.Reshape) -> Code:
    old, new = draft.shape, draft.node.shape
    if layer.layout == "channels_last" or old[0] == new[0]:
        return draft.layer("Reshape", last(new))
    if _order_differs(old):
        draft.then(draft.permute(_channels_first(len(old)), "channels_first"))
    if not _order_differs(new):
        return draft.layer("Reshape", last(new))
    draft.then(draft.layer("Reshape", new))
    return draft.permute(last(range(len(new))), "channels_last")


def _permute(draft: KerasDraft, layer: layers.Permute) -> Code:
    return draft.permute([(axis - 1) % len(layer.order) for axis in last(layer.order)])


def _slice(draft: KerasDraft, layer: layers.Slice) -> Code:
    if layer.step > 0:
        return indexed(draft, {layer.axis: (layer.start or None, layer.stop, unless(1, layer.step))})
    taken = layer.positions(draft.shape)  # not every backend steps backwards
    if len(taken) < draft.shape[layer.axis]:
        draft.then(indexed(draft, {layer.axis: (taken[-1], taken[0] + 1, unless(1, -layer.step))}))
    return call("ops.flip", draft.x, axis=draft.axis(layer.axis))


def _regroup(draft: KerasDraft, split: Shape, order: list[int]) -> Code:
    draft.then(draft.layer("Reshape", split, part="split"))
    draft.then(draft.permute(order, "order"))
    return draft.layer("Reshape", last(draft.node.shape))


def _channel_shuffle(draft: KerasDraft, layer: layers.ChannelShuffle) -> Code:
    channels, *sizes = draft.shape
    rank = draft.rank
    return _regroup(draft, (*sizes, layer.groups, channels // layer.groups), [*range(rank), rank + 1, rank])


def _pixel_shuffle(draft: KerasDraft, layer: layers.PixelShuffle) -> Code:
    rank = draft.rank
    order = [position for axis in range(rank) for position in (axis, rank + 1 + axis)]
    return _regroup(draft, (*draft.shape[1:], draft.node.shape[0], *[layer.factor] * rank), [*order, rank])


def _pixel_unshuffle(draft: KerasDraft, layer: layers.PixelUnshuffle) -> Code:
    split = [part for size in draft.node.shape[1:] for part in (size, layer.factor)]
    return _regroup(draft, (*split, draft.shape[0]), [*range(0, len(split) + 1, 2), *range(1, len(split), 2)])


WRITERS: dict[type[layers.Layer], LayerWriter] = {
    layers.Add: _elementwise("Add", "+"),
    layers.Subtract: _elementwise("Subtract", "-"),
    layers.Multiply: _elementwise("Multiply", "*"),
    layers.Divide: _elementwise(None, "/"),
    layers.Power: _elementwise(None, "**"),
    layers.Maximum: _elementwise("Maximum", "maximum"),
    layers.Minimum: _elementwise("Minimum", "minimum"),
    layers.Binary: _binary,
    layers.Where: lambda draft, layer: call("ops.where", *_lined_up(draft)),
    **dict.fromkeys((layers.Operator, layers.Custom), opaque),
    layers.Concat: lambda draft, layer: draft.layer("Concatenate", axis=unless(0, layer.axis), on=draft.inputs),
    layers.Matmul: _matmul,
    layers.Constant: _constant,
    layers.Reduce: _reduce,
    layers.Flatten: _flatten,
    layers.Reshape: _reshape,
    layers.Permute: _permute,
    layers.Slice: _slice,
    layers.ChannelShuffle: _channel_shuffle,
    layers.PixelShuffle: _pixel_shuffle,
    layers.PixelUnshuffle: _pixel_unshuffle,
}
