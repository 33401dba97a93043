"""Matrix products: dense layers where one side is a weight, and attention."""

from __future__ import annotations

from math import prod

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.read.call import Call, padded, spoken
from cnncalc.formats.onnx.read.operators.elementwise import aligned, broadcast_dims, join, times
from cnncalc.formats.onnx.read.operators.reduction import softmax
from cnncalc.formats.onnx.read.operators.reshaping import reshaped, transposed
from cnncalc.formats.onnx.read.operators.table import operator
from cnncalc.formats.onnx.read.values import Const, Tensor, Value, invalid, unsupported


def _dense(call: Call, x: Tensor, weight: Const, axis: int, features: int, units: int) -> Tensor:
    axis %= len(x.dims)
    x, (layer_axis,) = call.along(x, [axis])
    if x.dims[axis] != features:
        raise call.misfit(f"has weights for {features:,} values, but {x.dims[axis]:,} arrive", "wrong-input-size")
    bias = call.absorb("Add", (*x.dims[:axis], units, *x.dims[axis + 1 :]), [axis])
    arrays = {"weight": weight} | ({"bias": bias} if bias and not bias.is_filled_with(0) else {})
    layer = layers.Dense(units=units, bias="bias" in arrays, axis=layer_axis if len(x.shape) > 1 else None)
    return call.apply(layer, x, arrays=arrays)


def _regrouped(call: Call, value: Value, dims: Shape) -> Value:
    return value._replace(dims=dims) if isinstance(value, Const) else reshaped(call, value, dims, "reshape")


def _reordered(call: Call, value: Value, order: list[int]) -> Value:
    if isinstance(value, Tensor):
        return transposed(call, value, order, "permute")
    return value._replace(dims=tuple(value.dims[axis] for axis in order))


def product(call: Call, left: Value, right: Value, role: str = "") -> Tensor:
    """As `numpy.matmul`."""
    first, second = call.full_dims(left), call.full_dims(right)
    if not (first and second):
        raise invalid("multiplies a scalar as a matrix")
    if isinstance(left, Tensor) and isinstance(right, Const) and right.weights and len(second) == 2:
        return _dense(call, left, right, -1, *second)
    if isinstance(left, Const) and isinstance(right, Tensor) and left.weights and len(first) == 2 <= len(second):
        return _dense(call, right, left, -2, *first[::-1])
    if first[-1] != second[-2:][0]:
        raise call.misfit(f"can't multiply the matrices {spoken(first)} and {spoken(second)}")
    dims = (*broadcast_dims(call, [first[:-2], second[:-2]]), *first[-2:-1], *second[1:][-1:])
    if len(second) == 1:
        right = _regrouped(call, right, (*second, 1))
    if len(first) == 1 or (isinstance(right, Const) and len(first) == 2 and len(second) <= 2):
        left = _regrouped(call, left, (*first[:-1], 1, first[-1]))  # rows, which may be the batch, become a stack
    sides = [side if isinstance(side, Const) else call.along(side, [-2, -1])[0] for side in (left, right)]
    (a, b), lead = aligned(call, sides)
    stack = tuple(map(max, a.dims[:-2], b.dims[:-2]))
    result = lead._replace(node=call.add(layers.Matmul(), [a, b], role), dims=(*stack, a.dims[-2], b.dims[-1]))
    return result if call.full_dims(result) == dims else reshaped(call, result, dims, "reshape")


@operator("MatMul", "dense matmul")
def _matmul(call: Call) -> Tensor:
    return product(call, call.value(0), call.value(1))


@operator("Gemm", "dense matmul")
def _gemm(call: Call) -> Tensor:
    left, right, offset = call.value(0), call.value(1), call.given(2)
    if isinstance(left, Tensor) and len(left.dims) > 2 and call.opset < 29:  # files from Caffe2 rely on flattening
        left = reshaped(call, left, (call.full_dims(left)[0], prod(left.dims[1:])), "flatten")
    if not left.dims or len(right.dims) != 2:
        raise invalid(f"needs two matrices, but gets {spoken(left.dims)} and {spoken(right.dims)}")
    if call.attribute("transA", int, 0) and (rank := len(left.dims)) > 1:
        left = _reordered(call, left, [*range(rank - 2), rank - 1, rank - 2])
    right = _reordered(call, right, [1, 0]) if call.attribute("transB", int, 0) else right
    alpha, beta = call.number("alpha", 1.0), call.number("beta", 1.0)
    if isinstance(offset, Const) and beta and not offset.is_filled_with(0):  # `beta` folds into it
        call.tail.insert(0, ("Add", offset))
    if isinstance(left, Tensor) and isinstance(right, Const):  # as does `alpha` into a weight
        return _plus(call, _dense(call, left, right, -1, *right.dims), offset, beta)
    result = product(call, left, right)
    return _plus(call, result if alpha == 1 else times(call, result, alpha), offset, beta)


def _plus(call: Call, x: Tensor, offset: Value | None, factor: float) -> Tensor:
    if not (isinstance(offset, Tensor) and factor):
        return x
    return join(call, "Add", [x, offset if factor == 1 else times(call, offset, factor)], "add")


@operator("Einsum", "permute matmul")
def _einsum(call: Call) -> Tensor:
    equation = call.attribute("equation", str).replace(" ", "")
    operands, _, result = equation.partition("->")
    terms = operands.split(",")
    letters = "".join(terms)
    is_plain = letters.isalpha() and all(len(set(term)) == len(term) for term in (*terms, result))
    if len(terms) > 2 or not (is_plain and result) or any(letters.count(c) == 1 and c not in result for c in letters):
        raise unsupported(f"has the equation `{equation}`; only a transpose or a product of two can be read")
    if len(terms) == 1:
        return transposed(call, call.tensor(), [letters.index(letter) for letter in result])
    sizes: dict[str, int] = {}
    for index, term in enumerate(terms):
        for letter, size in zip(term, call.full_dims(call.value(index)), strict=True):
            if sizes.setdefault(letter, size) != size:
                raise call.misfit(f"has sizes {sizes[letter]:,} and {size:,} for `{letter}` in `{equation}`")
    stack = [letter for letter in result if letters.count(letter) == 2]
    inner = [letter for letter in terms[0] if letter not in result]
    rows, columns = ([letter for letter in term if letters.count(letter) == 1] for term in terms)
    leading, rows = (rows[:1], rows[1:]) if not stack else ([], rows)  # the first may be the batch

    def matrices(index: int, outer: list[str], *groups: list[str]) -> Value:
        order = [terms[index].index(letter) for group in (outer, *groups) for letter in group]
        dims = (*(sizes[letter] for letter in outer), *(prod(sizes[letter] for letter in group) for group in groups))
        return _regrouped(call, _reordered(call, call.value(index), order), dims)

    x = product(call, matrices(0, stack + leading, rows, inner), matrices(1, stack, inner, columns))
    arranged = stack + leading + rows + columns
    x = reshaped(call, x, tuple(sizes[letter] for letter in arranged), "reshape")
    return transposed(call, x, [arranged.index(letter) for letter in result], "permute")


@operator("Attention", "matmul softmax")
def _attention(call: Call) -> Tensor:
    if any(call.inputs[4:]) or call.attribute("is_causal", int, 0) or call.number("softcap", 0.0):
        raise unsupported("is causal, capped or cached attention")
    query, key, value = (_by_head(call, index) for index in range(3))
    if query.dims[1] != key.dims[1]:
        raise unsupported("is attention whose queries and keys have different numbers of heads")
    scores = product(call, query, transposed(call, key, (0, 1, 3, 2), "permute"), "scores")
    scores = times(call, scores, call.number("scale", query.dims[-1] ** -0.5))
    if mask := call.given(3):
        if padded(mask.dims, 1)[-1] not in (1, scores.dims[-1]):
            raise unsupported("is attention with a mask shorter than its keys")
        scores = join(call, "Add", [scores, mask], "mask")
    result = product(call, softmax(call, scores, -1, role="softmax"), value)
    if len(call.value(0).dims) == 4:
        return result
    batch, heads, length, size = call.full_dims(result)
    return reshaped(call, transposed(call, result, (0, 2, 1, 3), "permute"), (batch, length, heads * size), "reshape")


def _by_head(call: Call, index: int) -> Tensor:
    x = call.tensor(index)
    if len(x.dims) == 4:
        return x
    batch, length, size = call.full_dims(x)
    heads = call.attribute("kv_num_heads" if index else "q_num_heads", int)
    if size % heads:
        raise call.misfit(f"can't split {size:,} values into {heads:,} heads", "not-divisible")
    return transposed(
        call, reshaped(call, x, (batch, length, heads, size // heads), "reshape"), (0, 2, 1, 3), "permute"
    )
