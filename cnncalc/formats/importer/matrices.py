"""Matrix products: dense layers where one side is a weight, look-up tables, and attention."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from cnncalc import layers
from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape
from cnncalc.formats.importer.arithmetic import aligned, broadcast_dims, combined, reduced, softmax, times
from cnncalc.formats.importer.call import Call, part_of
from cnncalc.formats.importer.faults import MixesSamples, unsupported
from cnncalc.formats.importer.reshaping import reshaped, swapped_axes, transposed
from cnncalc.formats.importer.resizing import interleaved
from cnncalc.formats.importer.tensors import Const, Operand, Tensor, normal_axis, replaced, spoken, with_rank

_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def dense(
    call: Call,
    x: Tensor,
    units: int,
    bias: Operand | bool | None,
    weight: Const | None = None,
    axis: int = -1,
    role: str = "",
) -> Tensor:
    """A `bias` that is not one stored value for each unit is added in a step of its own."""
    axis = normal_axis(axis, len(x.dims))
    x, (number,) = call.along(x, [axis])
    if weight is not None and units:
        call.check_arriving(x, axis, weight.size // units, "values")
    if isinstance(bias, Const) and bias.is_filled_with(0):
        bias = None
    each_unit = replaced((1,) * len(x.dims), axis, units)
    own = bias if isinstance(bias, Const) and with_rank(bias.dims, len(x.dims)) == each_unit else None
    if own and own.arrays and not call.learned(own):
        own = None
    layer = layers.Dense(units=units, bias=bias is True or bool(own), axis=number if len(x.shape) > 1 else None)
    result = call.apply(layer, x, role=role, weights={"weight": weight, "bias": own})
    return result if own or isinstance(bias, bool) else _plus(call, result, bias, role)


def _plus(call: Call, x: Tensor, offset: Operand | None, role: str) -> Tensor:
    return x if offset is None else combined(call, layers.Add, [x, offset], part_of(role, "add"))


def product(call: Call, left: Operand, right: Operand, bias: Operand | None = None, role: str = "") -> Tensor:
    """As `numpy.matmul`, and then plus `bias`."""
    first, second = call.full_dims(left), call.full_dims(right)
    if not (first and second):
        raise Fault("wrong-rank", "multiplies a scalar as a matrix", "give each side at least one axis")
    if isinstance(left, Tensor) and len(second) == 2 and call.learned(right):
        return dense(call, left, second[1], bias, right, -1, role)  # type: ignore[arg-type]
    if isinstance(right, Tensor) and len(second) > 1 and len(first) == 2 and call.learned(left):
        return dense(call, right, first[0], bias, left, -2, role)  # type: ignore[arg-type]
    if first[-1] != second[-2:][0]:
        raise call.misfit(f"can't multiply the matrices {spoken(first)} and {spoken(second)}")
    dims = (*broadcast_dims(call, [first[:-2], second[:-2]]), *first[-2:-1], *second[1:][-1:])
    layer, shaping = layers.Matmul(layout=call.importer.layout), part_of(role, "reshape")
    if len(second) == 1:
        right = regrouped(call, right, (*second, 1), shaping)
    if isinstance(left, Tensor) and isinstance(right, Const) and len(right.dims) == 2:
        left = call.along(left, [-1])[0]
        result = call.apply(layer, left, call.constant(right, left.in_form(right.dims, None)), role=role)
    else:
        if len(first) == 1:
            left = regrouped(call, left, (1, *first), shaping)
        sides = [side if isinstance(side, Const) else call.along(side, [-2, -1])[0] for side in (left, right)]
        (a, b), lead = aligned(call, sides, role)
        result = call.result(call.add(layer, [a, b], role), lead)
    return _plus(call, result if call.full_dims(result) == dims else reshaped(call, result, dims, shaping), bias, role)


def regrouped(call: Call, operand: Operand, dims: Shape, role: str = "reshape") -> Operand:
    return operand._replace(dims=dims) if isinstance(operand, Const) else reshaped(call, operand, dims, role)


def reordered(call: Call, operand: Operand, order: Sequence[int], role: str = "permute") -> Operand:
    if isinstance(operand, Tensor):
        return transposed(call, operand, order, role)
    return operand._replace(dims=tuple(operand.dims[axis] for axis in order))


def einsum(call: Call, equation: str, operands: Sequence[Operand]) -> Tensor:
    """Axes that only one operand has are summed first, and then the operands are multiplied from left to right."""
    terms, result = spelled_out(equation.replace(" ", ""), [len(operand.dims) for operand in operands])
    letters, sides = "".join(terms), list(operands)
    if any(len(set(term)) < len(term) for term in (*terms, result)) or not set(result) <= set(letters):
        raise unsupported(f"has the equation `{equation}`, which repeats a letter in a term, or gives one from nowhere")
    if [len(term) for term in terms] != [len(operand.dims) for operand in operands]:
        raise call.misfit(f"has inputs that don't fit the equation `{equation}`", "wrong-rank")
    for index, term in enumerate(terms):
        if alone := [axis for axis, letter in enumerate(term) if (letters + result).count(letter) == 1]:
            sides[index] = reduced(call, "sum", call.tensor_of(sides[index]), alone, False, "sum")
            terms[index] = "".join(letter for axis, letter in enumerate(term) if axis not in alone)
    x, have = sides[0], terms[0]
    for index in range(1, len(terms)):
        later = "".join(terms[index + 1 :])
        kept = (
            "".join(dict.fromkeys(each for each in have + terms[index] if each in later + result)) if later else result
        )
        x, have = _contracted(call, equation, [x, sides[index]], [have, terms[index]], kept), kept
    return transposed(call, call.tensor_of(x), [have.index(letter) for letter in result])


def tensordot(call: Call, left: Operand, right: Operand, left_axes: Sequence[int], right_axes: Sequence[int]) -> Tensor:
    """Sums over these pairs of axes. The result has the other axes of `left`, and then those of `right`."""
    first, second = list(_LETTERS[: len(left.dims)]), list(_LETTERS.upper()[: len(right.dims)])
    for own, other in zip(left_axes, right_axes, strict=True):
        second[normal_axis(other, len(second))] = first[normal_axis(own, len(first))]
    result = [letter for letter in first + second if (letter in first) != (letter in second)]
    return einsum(call, "{},{}->{}".format(*map("".join, (first, second, result))), [left, right])


def spelled_out(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """Its terms and its result, with letters of their own for `...`."""
    written, arrow, result = equation.partition("->")
    terms = written.split(",")
    hidden = [max(rank - len(term) + 3, 0) * ("..." in term) for term, rank in zip(terms, ranks, strict=False)]
    spare = "".join(chr(ord("α") + index) for index in range(max(hidden, default=0)))
    if not arrow:
        result = "..." + "".join(
            sorted(letter for letter in written if letter.isalpha() and written.count(letter) == 1)
        )
    spelled = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, hidden, strict=False)]
    return spelled + terms[len(spelled) :], result.replace("...", spare)


def _contracted(call: Call, equation: str, operands: Sequence[Operand], terms: Sequence[str], result: str) -> Tensor:
    letters = "".join(terms)
    sizes: dict[str, int] = {}
    for term, operand in zip(terms, operands, strict=True):
        for letter, size in zip(term, call.full_dims(operand), strict=True):
            if sizes.setdefault(letter, size) != size:
                raise call.misfit(f"has sizes {sizes[letter]:,} and {size:,} for `{letter}` in `{equation}`")
    stack = [letter for letter in result if letters.count(letter) == 2]
    inner = [letter for letter in terms[0] if letter not in result]
    rows, columns = ([letter for letter in term if letters.count(letter) == 1] for term in terms)
    leading, rows = (rows[:1], rows[1:]) if not stack else ([], rows)  # the first may be the batch

    def matrices(index: int, outer: list[str], *groups: list[str]) -> Operand:
        order = [terms[index].index(letter) for group in (outer, *groups) for letter in group]
        dims = (*(sizes[letter] for letter in outer), *(prod(sizes[letter] for letter in group) for group in groups))
        return regrouped(call, reordered(call, operands[index], order), dims)

    x = product(call, matrices(0, stack + leading, rows, inner), matrices(1, stack, inner, columns))
    arranged = stack + leading + rows + columns
    x = reshaped(call, x, tuple(sizes[letter] for letter in arranged), "reshape")
    return transposed(call, x, [arranged.index(letter) for letter in result], "permute")


def embedded(call: Call, codes: Tensor, vocabulary: int, size: int, table: Const | None = None) -> Tensor:
    """A learned vector for each code, along a new last axis."""
    dims = call.full_dims(codes)
    if is_shared := codes.batch is None:  # such as positions, which are the same for every sample
        flat = call.recast(codes, codes.in_form((1, prod(dims)), 0), "codes")
    else:
        flat = reshaped(call, codes, (call.batch, prod(codes.dims)), "codes")
    if flat.hidden != 0:
        raise MixesSamples
    layer = layers.Embedding(vocabulary=vocabulary, size=size)
    x = call.apply(layer, flat, weights={"weight": table}, dtype=call.dtype or (table and table.dtype) or "float32")
    if x.layout == "channels_first":
        x = transposed(call, x, (0, 2, 1), "permute")
    if is_shared:
        return call.recast(x, x.in_form((*dims, size), None), "vectors")
    return reshaped(call, x, (*dims, size), "vectors")


def attention(
    call: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    heads: tuple[int, int] | None = None,
    scale: float | None = None,
    mask: Operand | None = None,
    causal: bool = False,
    project: Callable[[Tensor, str], Tensor] = lambda x, role: x,
) -> tuple[Tensor, Tensor]:
    """Scaled dot-product attention, and its weights after the softmax.

    The inputs end in heads × positions × size. With `heads`, for queries and for keys, they are batch × positions… ×
    features instead, and are split after `project` has been given each with `query`, `key` or `value`.
    """

    def by_head(x: Tensor, role: str) -> Tensor:
        x, order = project(x, role), (0, 2, 3, 1) if role == "key" else (0, 2, 1, 3)
        if heads is None:
            return swapped_axes(call, x, -2, -1, "key_order") if role == "key" else x
        count, dims = heads[role != "query"], call.full_dims(x)
        if count < 1 or dims[-1] % count:
            raise call.misfit(f"can't split {dims[-1]:,} values into {count:,} heads", "not-divisible")
        split = reshaped(call, x, (dims[0], prod(dims[1:-1]), count, dims[-1] // count), f"{role}_heads")
        return transposed(call, split, order, f"{role}_order")

    def for_each_query(x: Tensor, role: str) -> Tensor:
        """Several heads of queries may share one of keys and values."""
        x = by_head(x, role)
        if min(len(x.dims), len(queries.dims)) > 3 and 1 < x.dims[-3] < queries.dims[-3]:
            return interleaved(call, x, -3, queries.dims[-3] // x.dims[-3], f"{role}_groups")
        return x

    queries = by_head(query, "query")
    queries = times(call, queries, queries.dims[-1] ** -0.5 if scale is None else scale, "scale")
    scores = product(call, queries, for_each_query(key, "key"), role="scores")
    for offsets in filter(None, (mask, Const(scores.dims[-2:]) if causal else None)):
        scores = combined(call, layers.Add, [scores, offsets], "mask")
    scores = softmax(call, scores, -1, role="softmax")
    result = product(call, scores, for_each_query(value, "value"), role="mix")
    if heads is not None:
        joined = transposed(call, result, (0, 2, 1, 3), "mix_order")
        result = reshaped(call, joined, (*call.full_dims(query)[:-1], -1), "join")
    return result, scores
