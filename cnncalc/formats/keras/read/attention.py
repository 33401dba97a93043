"""Keras's attention layers."""

from __future__ import annotations

from math import prod

from cnncalc import layers
from cnncalc.formats.importer import Const, Operand, Tensor
from cnncalc.formats.importer.arithmetic import combined, reduced, softmax
from cnncalc.formats.importer.matrices import attention, product, regrouped
from cnncalc.formats.importer.reshaping import moved_axes, reshaped, swapped_axes
from cnncalc.formats.keras.read.call import Call, Translation
from cnncalc.formats.keras.read.weighted import projected


def _mask(call: Call, key: str) -> Operand | None:
    """Keras gives it an axis for the heads."""
    if not call.has(key):
        return None
    mask = call.operand(call.get(key))
    dims = call.full_dims(mask)
    return regrouped(call, mask, (dims[0], 1, *dims[1:]), "mask_heads") if len(dims) == 3 else mask


def _with_heads(call: Call, heads: tuple[int, int], key_size: int, value_size: int) -> list[Tensor]:
    query, value = call.tensor(0, "query"), call.tensor(1, "value")
    key = value if call.argument(2, "key", None) is None else call.tensor(2, "key")
    positions = list(range(1, len(query.dims) - 1))
    attended = call.axes(query, "attention_axes") if call.has("attention_axes") else positions
    if min(len(x.dims) for x in (query, key, value)) < 3 or call.flag("use_gate", False):
        raise call.refuse("with a gate, or on something other than sequences")
    if call.importer.is_quantised:
        call.quantisation = "int8"
        message = f"{call.name} is counted as int8, like the other layers; Keras does not record that for attention"
        help = "if `quantize` left it out, its weights are wider than stated, and it has no scales"
        call.builder.report("unrecorded-setting", message, help, call.name, call.origin, "note")
    if attended == positions:
        return _attend(call, query, key, value, heads, key_size, value_size)
    apart = [axis for axis in positions if axis not in attended]
    if not set(attended) < set(positions) or call.has("attention_mask") or call.flag("return_attention_scores", False):
        raise call.refuse("with only some `attention_axes`, and a mask or scores")
    # Along the other axes each position attends by itself, as each sample of a batch does.
    places, rest = range(1, len(apart) + 1), len(apart) + 1
    moved = {x: moved_axes(call, x, apart, places, "gather") for x in dict.fromkeys((query, key, value))}
    folded = {x: reshaped(call, each, (-1, *each.dims[rest:]), "fold") for x, each in moved.items()}
    (result,) = _attend(call, folded[query], folded[key], folded[value], heads, key_size, value_size)
    result = reshaped(call, result, (*call.full_dims(moved[query])[:rest], *result.dims[1:]), "unfold")
    return [moved_axes(call, result, places, apart, "scatter")]


def _attend(
    call: Call, query: Tensor, key: Tensor, value: Tensor, heads: tuple[int, int], key_size: int, value_size: int
) -> list[Tensor]:
    bias = call.flag("use_bias", True)
    widths = {"query": heads[0] * key_size, "key": heads[1] * key_size, "value": heads[1] * value_size}
    joined, scores = attention(
        call,
        query,
        key,
        value,
        heads,
        mask=_mask(call, "attention_mask"),
        causal=call.flag("use_causal_mask", False) or call.has("sliding_window"),
        project=lambda x, role: projected(call, x, widths[role], bias, role),
    )
    output, leading = call.integers("output_shape", query.dims[-1]), call.full_dims(query)[:-1]
    result = reshaped(call, projected(call, joined, prod(output), bias, "output"), (*leading, *output), "output_shape")
    if not call.flag("return_attention_scores", False):
        return [result]
    return [result, reshaped(call, scores, (leading[0], heads[0], *leading[1:], *key.dims[1:-1]), "attention_scores")]


def _multi_head(call: Call) -> list[Tensor]:
    heads, size = call.integer("num_heads"), call.integer("key_dim")
    return _with_heads(call, (heads, heads), size, call.integer("value_dim", size))


def _grouped(call: Call) -> list[Tensor]:
    size = call.integer("head_dim")
    return _with_heads(call, (call.integer("num_query_heads"), call.integer("num_key_value_heads")), size, size)


def _single_head(call: Call) -> list[Tensor]:
    """Luong's scores are products of queries and keys; Bahdanau's, and Luong's `concat`, sums of their tanh."""
    tensors = call.tensors()
    if len(tensors) not in (2, 3) or any(len(x.dims) != 3 for x in tensors):
        raise call.wrong("inputs", "a query, a value and perhaps a key, each a sequence")
    query, value, key = tensors[0], tensors[1], tensors[-1]
    additive, concat = call.kind == "AdditiveAttention", call.text("score_mode", "dot") == "concat"

    def scaled(x: Tensor, role: str, wanted: bool, *shape: int) -> Tensor:
        return combined(call, layers.Multiply, [x, call.weight(role, shape)], role) if wanted else x

    if additive or concat:
        (batch, queries, size), keys = call.full_dims(query), key.dims[1:]
        pairs = reshaped(call, query, (batch, queries, 1, size), "rows"), reshaped(call, key, (-1, 1, *keys), "columns")
        sums = scaled(combined(call, layers.Add, pairs, "pairs"), "scale", concat and call.flag("use_scale"))
        terms = scaled(call.apply(layers.Tanh(), sums, role="tanh"), "scale", additive and call.flag("use_scale"), size)
        scores = scaled(reduced(call, "sum", terms, [-1], False, "scores"), "concat_score_weight", concat)
    else:
        products = product(call, query, swapped_axes(call, key, 1, 2, "key_order"), role="scores")
        scores = scaled(products, "scale", call.flag("use_scale"))
    if call.flag("use_causal_mask", False):
        scores = combined(call, layers.Add, [scores, Const(scores.dims[-2:])], "mask")
    scores = softmax(call, scores, -1, role="softmax")
    return [product(call, scores, value), scores][: 1 + call.flag("return_attention_scores", False)]


def _dot_product(call: Call) -> Tensor:
    parts = enumerate(("query", "key", "value"))
    query, key, value = (swapped_axes(call, call.tensor(index, role), 1, 2, f"{role}_heads") for index, role in parts)
    given = call.argument(3, "bias", None) or call.argument(4, "mask", None)
    mask, causal = given and call.operand(given), call.flag("is_causal", False)
    result = attention(call, query, key, value, None, call.optional_number("scale"), mask, causal)[0]
    return swapped_axes(call, result, 1, 2)


LAYERS: dict[str, Translation] = {
    "MultiHeadAttention": _multi_head,
    **dict.fromkeys(("GroupQueryAttention", "GroupedQueryAttention"), _grouped),
    **dict.fromkeys(("Attention", "AdditiveAttention"), _single_head),
}
OPERATIONS: dict[str, Translation] = {"dot_product_attention": _dot_product}
