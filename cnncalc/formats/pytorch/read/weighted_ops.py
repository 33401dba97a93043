"""Operators with weights: convolutions, matrix products and normalisation."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf, prod
from typing import Any

from cnncalc import layers
from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.formats.importer import Const, MixesSamples, Operand, Tensor, unsupported
from cnncalc.formats.importer.arithmetic import combined
from cnncalc.formats.importer.general import stated
from cnncalc.formats.importer.images import affine, samples
from cnncalc.formats.importer.matrices import attention, dense, einsum, embedded, product, regrouped, reordered
from cnncalc.formats.importer.reshaping import reshaped
from cnncalc.formats.importer.tensors import spoken
from cnncalc.formats.per_axis import collapsed
from cnncalc.formats.pytorch.read.operation import Ints, Operation, Translation, each, ints, operands_in
from cnncalc.formats.pytorch.read.parts import applied
from cnncalc.layers.arguments import Padding
from cnncalc.layers.merge import Elementwise
from cnncalc.layers.normalization import Normalization


def window(sizes: Ints, rank: int) -> Shape:
    if len(listed := ints(sizes)) not in (1, rank):
        help = "give one number, or one for each spatial axis; `nn.ZeroPad2d` pads the two sides differently"
        raise Fault("invalid-model", f"works in {rank}-D, but has the setting {listed}", help)
    return collapsed(listed)


def padding_of(amounts: Ints | str, rank: int) -> Padding:
    return amounts if isinstance(amounts, str) else tuple((amount, amount) for amount in window(amounts, rank))


def batched(op: Operation, operand: Operand, rank: int, apply: Callable[[Tensor], Tensor]) -> Tensor:
    """For an operator that also takes one image without a batch axis."""
    x = op.tensor_of(operand)
    if len(x.dims) != rank + 1 or x.hidden == 0:
        return apply(image(op, x, rank))
    if op.batch > 1 and x.batch is not None:
        raise MixesSamples
    result = apply(op.recast(x, x.in_form((1, *x.dims))))
    return result.in_form(result.dims[1:], None)


def image(op: Operation, operand: Operand, rank: int) -> Tensor:
    """An operand that has to be a batch of channels with `rank` spatial axes."""
    x = op.tensor_of(operand)
    if len(x.dims) != rank + 2:
        help = f"give it channels and {rank} spatial {'axes' if rank > 1 else 'axis'}; `--input` has no batch axis"
        op.importer.minds_the_batch |= len(x.dims) == rank + 1  # an example may be one image
        raise Fault("wrong-rank", f"works in {rank}-D, but gets {format_sizes(x.shape)} ({x.node})", help)
    return x


def _then(op: Operation, x: Tensor, kind: type[Elementwise], other: Operand | None, trailing: int = 0) -> Tensor:
    """A scale or a bias that is no plain parameter, as a step of its own. `trailing` axes come after its own."""
    if other is None:
        return x
    return combined(op, kind, [x, regrouped(op, other, (*op.full_dims(other), *(1,) * trailing))], "apart")


def _conv(
    op: Operation,
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    output_padding: Ints | None = None,
) -> Tensor:
    """With an `output_padding` it is transposed."""
    transposed = output_padding is not None
    first, second, *kernel = op.full_dims(weight)
    x, rank, channels = op.tensor_of(input), len(kernel), first if transposed else second * groups
    op.stands_for_owner_of(weight)
    array = op.array(weight) if isinstance(weight, Const) else None
    beside = op.array(bias, array.role) if array and isinstance(bias, Const) else None
    own: Any = bias if array and beside and beside.role == array.role else None
    layer = (layers.ConvTranspose if transposed else layers.Conv)(
        filters=second * groups if transposed else first,
        kernel=collapsed(kernel),
        stride=window(stride, rank),
        padding=padding_of(padding, rank),
        dilation=window(dilation, rank),
        groups=groups,
        kind=array.role if array else "fixed",
        bias=bool(own),
        in_channels=None if x.dims[-rank - 1 :][:1] == (channels,) else channels,
    )
    if output_padding is not None:
        layer = layer.replace(output_padding=window(output_padding, rank))
    if isinstance(weight, Tensor):
        result = _computed_filter(op, layer, image(op, x, rank), weight)
    else:
        result = batched(op, x, rank, partial(applied, op, layer, weights={"weight": weight, "bias": own}))
    return _then(op, result, layers.Add, None if own else bias, rank)


def _computed_filter(op: Operation, layer: layers.Layer, x: Tensor, weight: Tensor) -> Tensor:
    """Weights that come from the input, as in CondConv and StyleGAN 2. No layer has those, so the MACs are stated."""
    x, weight = samples(op, x), op.along(weight, [0])[0]
    macs = x.dims[0] * layer.count_macs((x.dims[1:],), op.result_dims[1:])
    return stated(op, layers.Custom(macs=macs), [x, weight], op.result_dims)


def _convolution(op: Operation, input: Operand, weight: Operand, *settings: Any) -> Tensor:
    bias, stride, padding, dilation, transposed, extra, groups = settings[:7]
    return _conv(
        op, input, weight, bias, stride, padding, dilation, groups, output_padding=extra if transposed else None
    )


def _conv_transpose(
    op: Operation,
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    return _conv(op, input, weight, bias, stride, padding, dilation, groups, output_padding=output_padding)


def _deformable(
    op: Operation, x: Tensor, weight: Const, offset: Tensor, mask: Any, bias: Any, *settings: int
) -> Tensor:
    """As torchvision computes it: each tap is sampled where its offset says, and a 1×1 convolution mixes those."""
    *_, groups, _, uses_mask = settings
    (count, channels), taps = op.full_dims(x)[:2], prod(weight.dims[2:])
    sources = [image(op, x, 2), op.tensor_of(offset), *([op.tensor_of(mask)] if uses_mask else [])]
    columns = stated(op, layers.Operator(op="sample"), sources, (count, channels * taps, *offset.dims[2:]), role="taps")
    flat = weight._replace(dims=(weight.dims[0], weight.dims[1] * taps, 1, 1))
    return _conv(op, columns, flat, None if bias is None or not bias.arrays else bias, groups=groups)


def _linear(op: Operation, input: Operand, weight: Operand, bias: Operand | None = None) -> Tensor:
    x = op.tensor_of(input)
    op.stands_for_owner_of(weight)
    if not (learned := op.learned(weight)) or len(weight.dims) != 2:
        return _then(op, product(op, x, reordered(op, weight, range(len(weight.dims))[::-1])), layers.Add, bias)
    units, features = weight.dims
    if x.dims[-1] != features:  # the layer says what is wrong
        x, (axis,) = op.along(x, [-1])
        op.add(layers.Dense(units=units, in_features=features, axis=axis if x.shape[1:] else None), [x])
    own = op.learned(bias)
    return _then(op, dense(op, x, units, own, learned), layers.Add, None if own else bias)


def _bilinear(op: Operation, input1: Tensor, input2: Operand, weight: Const, bias: Operand | None = None) -> Tensor:
    units, first, second = weight.dims
    leading = op.full_dims(input1)[:-1]
    rows = reshaped(
        op, _linear(op, input1, weight._replace(dims=(units * second, first))), (*leading, units, second), "rows"
    )
    result = product(op, rows, regrouped(op, input2, (*leading, second, 1)), role="product")
    return _then(op, reshaped(op, result, (*leading, units), "squeeze"), layers.Add, bias)


def _embedding(op: Operation, weight: Operand, indices: Any = None, *_: object, input: Any = None, **__: object) -> Any:
    codes, table = indices or input, op.learned(weight)
    op.stands_for_owner_of(weight)
    if table is None:
        sources = [each for each in (codes, weight) if isinstance(each, Tensor)]
        return stated(op, layers.Operator(op="gather"), sources, (*op.full_dims(codes), weight.dims[1]), [weight.dtype])
    return embedded(op, op.tensor_of(codes), table.dims[0], table.dims[1], table)


def _attention(
    op: Operation,
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Any = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if attn_mask and attn_mask.dtype == "bool":
        is_fixed = isinstance(attn_mask, Const)
        attn_mask = Const(attn_mask.dims, arrays=attn_mask.arrays) if is_fixed else op.then("where", attn_mask, 0, -inf)
    queries, keys, values = map(op.tensor_of, (query, key, value))
    return attention(op, queries, keys, values, None, scale, attn_mask, is_causal)[0]


def _normalized(op: Operation, layer: Normalization, x: Tensor, weight: Any, bias: Any, **statistics: Any) -> Tensor:
    op.stands_for_owner_of(weight)
    scale = op.learned(weight)
    shift = op.learned(bias) if scale or weight is None else None
    layer, weights = layer.replace(**affine(scale, shift)), {**statistics, "weight": scale, "bias": shift}
    if isinstance(layer, layers.LayerNorm):
        result, trailing = op.apply(layer, x, weights=weights), 0
    else:
        sizes = {prod(op.full_dims(each)) for each in (weight, bias, *statistics.values()) if each}
        wrong = sizes - set(x.dims[1:2])
        result = applied(op, layer.replace(in_channels=wrong.pop()) if wrong else layer, x, weights)
        trailing = len(x.dims) - 2
    result = _then(op, result, layers.Multiply, None if scale else weight, trailing)
    return _then(op, result, layers.Add, None if shift else bias, trailing)


def _with_statistics(
    kind: type[layers.BatchNorm | layers.InstanceNorm],
    op: Operation,
    input: Operand,
    weight: Operand | None = None,
    bias: Operand | None = None,
    running_mean: Operand | None = None,
    running_var: Operand | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *_: object,
    **__: object,
) -> Tensor:
    x, statistics = op.tensor_of(input), (running_mean, running_var)
    are_buffers = all(isinstance(each, Const) and op.array(each) and not op.learned(each) for each in statistics)
    if running_mean and not are_buffers:
        steps: Any = (layers.Subtract, layers.Divide, layers.Multiply, layers.Add)
        for step, other in zip(steps, (*statistics, weight, bias), strict=True):
            x = _then(op, x, step, other, len(x.dims) - 2)
        return x
    layer = kind(eps=eps, track_running_stats=bool(running_mean))
    return _normalized(op, layer, x, weight, bias, running_mean=running_mean, running_var=running_var)


def _group_norm(
    op: Operation, input: Operand, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: object
) -> Tensor:
    return _normalized(op, layers.GroupNorm(groups=num_groups, eps=eps), op.tensor_of(input), weight, bias)


def _layer_norm(
    op: Operation, input: Any, normalized_shape: Ints, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> Tensor:
    sizes, x = ints(normalized_shape), op.tensor_of(input)
    if op.full_dims(x)[-len(sizes) :] != sizes:
        op.importer.minds_the_batch |= len(sizes) == len(x.dims)
        message = f"normalises over last axes of {spoken(sizes)}, but gets {format_sizes(x.shape)} ({x.node})"
        raise Fault("wrong-input-size", message, f"give it `normalized_shape={list(x.dims[-len(sizes) :])}`")
    x, axes = op.along(x, range(-len(sizes), 0))
    return _normalized(op, layers.LayerNorm(axes=axes, eps=eps), x, weight, bias)


def _prelu(op: Operation, input: Tensor, weight: Operand) -> Tensor:
    if not (slopes := op.learned(weight)):
        raise unsupported("is a `prelu` whose slopes are not a parameter")
    op.stands_for_owner_of(weight)
    if slopes.size == 1:
        return op.apply(layers.PRelu(per_channel=False), input, weights={"weight": slopes})
    op.check_arriving(input, 1, slopes.size, "channels")
    return applied(op, layers.PRelu(per_channel=True), input, {"weight": slopes})


def _matmul(op: Operation, input: Operand, other: Operand) -> Tensor:
    if isinstance(other, Const) and len(other.dims) == 2:
        return _linear(op, input, reordered(op, other, (1, 0)))
    return product(op, input, other)


def _lined_up(op: Operation, operand: Operand, term: str, letters: str) -> Operand:
    sizes = dict(zip(term, op.full_dims(operand), strict=True))
    order = [term.index(letter) for letter in letters if letter in term]
    return regrouped(op, reordered(op, operand, order), tuple(sizes.get(letter, 1) for letter in letters))


def _distances(op: Operation, x1: Operand, x2: Operand, p: float = 2, compute_mode: object = None) -> Any:
    left, right = op.tensor_of(x1), op.tensor_of(x2)
    if p != 2:
        return op.then("norm", op.then("sub", op.then("unsqueeze", left, -2), op.then("unsqueeze", right, -3)), p, -1)
    right = op.then("transpose", right, -2, -1)
    lengths = [op.then("sum", op.then("square", side), axis, True) for side, axis in ((left, -1), (right, -2))]
    return op.then("sqrt", op.then("relu", op.then("sub", op.then("add", *lengths), product(op, left, right), 2)))


def _einsum(op: Operation, equation: str, *given: Any, path: object = None) -> Tensor:
    operands, (written, arrow, result) = operands_in(given), equation.replace(" ", "").partition("->")
    terms = written.split(",")
    if len(terms) == len(operands) == 2 and set(written) - {","} == set(result):  # nothing is summed, so it has no MACs
        return combined(
            op, layers.Multiply, [_lined_up(op, *pair, result) for pair in zip(operands, terms, strict=True)]
        )
    for index, other in ((0, 1), (1, 0)) if len(terms) == len(operands) == 2 else ():
        x, stack = operands[index], operands[other]
        # A stack of matrices that is the same for each sample meets each sample's own.
        if isinstance(x, Tensor) and x.batch is not None and isinstance(stack, Const):
            letter = terms[index][x.batch]
            if letter not in terms[other] and set(terms[index]) & set(terms[other]) & set(result):
                terms[other] = letter + terms[other]
                operands[other] = stack._replace(dims=(op.full_dims(x)[x.batch], *stack.dims))
    return einsum(op, ",".join(terms) + arrow + result, operands)


def _lrn(op: Operation, input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    x = image(op, input, max(len(input.dims) - 2, 1))
    return applied(op, layers.Lrn(size=size, alpha=alpha, beta=beta, offset=k), x)


CONVOLUTIONS: dict[str, Translation] = {
    **each("conv#d", _conv),
    **each("conv_transpose#d", _conv_transpose),
    **each("convolution _convolution", _convolution),
    "deform_conv2d": _deformable,
}
MATRICES: dict[str, Translation] = {
    "linear": _linear,
    "bilinear": _bilinear,
    **each("matmul mm bmm mv dot", _matmul),
    "einsum": _einsum,
    "cdist": _distances,
    "embedding": _embedding,
    "scaled_dot_product_attention": _attention,
}
NORMALIZATIONS: dict[str, Translation] = {
    "batch_norm": partial(_with_statistics, layers.BatchNorm),
    "instance_norm": partial(_with_statistics, layers.InstanceNorm),
    "group_norm": _group_norm,
    "layer_norm": _layer_norm,
    "local_response_norm": _lrn,
    "prelu": _prelu,
}
