"""Operators without MACs that have no layer of their own. Each is an `operator` of PyTorch's shape."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Const, Operand, Tensor
from cnncalc.formats.importer.arithmetic import broadcast_dims
from cnncalc.formats.importer.general import largest, stated
from cnncalc.formats.importer.slicing import picked
from cnncalc.formats.pytorch.read.operation import Ints, Operation, Translation, each, ints, operands_in

_MOST_RUNS = 8  # indices that make more slices than this are a gather


def _operator(
    op: Operation, layer: layers.Layer, arguments: Sequence[Any], along: Any = None, dims: Shape | None = None
) -> Tensor:
    """`along` are the axes of the first operand that it works along."""
    operands = operands_in(arguments)
    if isinstance(operands[0], Tensor) and isinstance(along, int | list | tuple) and operands[0].dims:
        operands[0] = op.along(operands[0], ints(along))[0]
    sources = [op.tensor_of(each) for each in operands if isinstance(each, Tensor) or op.learned(each)]
    dtypes = [dtype for _, dtype in op.recorded] or [op.dtype or sources[0].dtype]
    return stated(op, layer, sources, op.result_dims if dims is None else dims, dtypes)


def _any(kind: str, op: Operation, *args: Any, along: Any = None, dims: Shape | None = None, **kwargs: Any) -> Any:
    """A second result of the same shape is the layer's indices."""
    layer = layers.Operator(op=kind, indices=len(op.recorded) == 2 and op.recorded[1][0] == op.result_dims)
    result = _operator(op, layer, [args, kwargs], along, dims)
    return [result, op.result(f"{result.node}:indices", result)] if layer.indices else result


def _along(kind: str, op: Operation, input: Operand, dim: Any = None, *args: Any, **kwargs: Any) -> Any:
    return _any(kind, op, input, *args, along=dim, dims=None if kind == "reduce" else op.full_dims(input), **kwargs)


def _map(op: Operation, *args: Any, **kwargs: Any) -> Tensor:
    operands = operands_in([args, kwargs])
    dims = op.result_dims if op.recorded else broadcast_dims(op, [op.full_dims(each) for each in operands])
    return _operator(op, layers.Operator(op="map"), operands, None, dims)


def _index(op: Operation, input: Operand, indices: Sequence[Operand | None]) -> Tensor:
    used = {axis: index for axis, index in enumerate(indices) if index}
    axis, index = next(iter(used.items()))
    positions = index.values if isinstance(index, Const) and len(index.dims) == 1 and index.dtype != "bool" else None
    if positions and len(used) == 1 and (parts := picked(op, input, axis, positions, _MOST_RUNS)):
        return parts
    return _operator(op, layers.Operator(op="gather"), [input, indices], axis if len(used) == 1 else None)


def _gather(op: Operation, input: Operand, dim: int, index: Operand, **_: object) -> Tensor:
    return _operator(op, layers.Operator(op="gather"), [input, index], dim, op.full_dims(index))


def _fft(op: Operation, input: Tensor, dim: Ints, *_: object) -> Tensor:
    length = prod(max(op.full_dims(input)[axis], op.result_dims[axis]) for axis in ints(dim))
    return _operator(op, layers.Operator(op="fft", length=length), [input], dim)


GENERAL: dict[str, Translation] = {
    "index": _index,
    "index_select": lambda op, input, dim, index: _index(op, input, [*[None] * (dim % len(input.dims)), index]),
    "gather": _gather,
    **each("take diagonal diag_embed one_hot searchsorted bucketize embedding_bag", partial(_any, "gather")),
    **each("scatter index_copy index_fill", partial(_along, "scatter")),
    **each("scatter_add scatter_reduce index_add", partial(_along, "scatter_add")),
    **each("index_put _index_put_impl masked_scatter as_strided_scatter", partial(_any, "scatter")),
    "topk": lambda op, input, k, dim=-1, *_, **__: largest(op, input, dim, k),
    "sort": lambda op, input, dim=-1, *_, **__: largest(op, input, dim, op.full_dims(input)[dim]),
    **each("cumsum cumprod cummax cummin logcumsumexp", partial(_along, "scan")),
    **each("median mode aminmax nansum count_nonzero", partial(_along, "reduce")),
    **each("kthvalue histc bincount trace dist fractional_max_pool2d fractional_max_pool3d", partial(_any, "reduce")),
    **each("mse_loss smooth_l1_loss huber_loss nll_loss nll_loss2d cross_entropy_loss", partial(_any, "reduce")),
    **each("binary_cross_entropy binary_cross_entropy_with_logits", partial(_any, "reduce")),
    **each("col2im unfold_backward", partial(_any, "fold")),
    **each("max_unpool2d max_unpool3d", partial(_any, "unpool")),
    **each(
        "grid_sampler grid_sampler_2d grid_sampler_3d affine_grid_generator roi_align roi_pool", partial(_any, "sample")
    ),
    **each("_fft_r2c _fft_c2r _fft_c2c", _fft),
    **each("as_strided view_as_real view_as_complex _conj", partial(_any, "view")),
    **each("map nan_to_num tril triu threshold hardshrink softshrink complex polar bernoulli normal poisson", _map),
}
