"""Operators that only move values."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.per_axis import collapsed
from cnncalc.formats.pytorch.read.batch import BatchError
from cnncalc.formats.pytorch.read.context import Context, Tensor
from cnncalc.formats.pytorch.read.trace import UnsupportedError

_PAD_MODES = {"constant": "zeros", "reflect": "reflect", "replicate": "edge", "circular": "circular"}


def reshape(op: Context) -> Tensor:
    source = op.source()
    batched = source.batched.reshaped(op.sizes)
    return Tensor(op.reshaped(source.node, batched.shape, principal=True), batched)


def _permuted(op: Context, order: Sequence[int]) -> Tensor:
    node, old, _ = op.source()
    order = [dim % len(old.sizes) for dim in order]
    axes = tuple(old.dims.index(dim) for dim in order if dim in old.dims)
    if axes != tuple(sorted(axes)):
        node = op.add(layers.Permute(order=axes), node)
    return Tensor(node, old._replace(sizes=op.sizes, dim=order.index(old.dim)))


def permute(op: Context) -> Tensor:
    return _permuted(op, op["dims"])


def transpose(op: Context) -> Tensor:
    order, first, second = list(range(len(op.sizes))), op.get("dim0", 0), op.get("dim1", -1)
    order[first], order[second] = order[second], order[first]
    return _permuted(op, order)


def expand(op: Context) -> Tensor:
    """The stretching is left to whatever reads the result, since arithmetic does it for free."""
    node, old, _ = op.operand(op["self"])
    batched = old.aligned(op.sizes)
    return Tensor(op.reshaped(node, lined_up(op, Tensor(node, old), len(op.sizes))), batched)


def lined_up(op: Context, tensor: Tensor, rank: int) -> tuple[int, ...]:
    """The shape of a tensor's node once the tensor has been given leading axes of size 1, up to `rank`."""
    own = op.builder._values[tensor.node].shape if tensor.batched.dims else ()
    return (1,) * (rank - len(tensor.batched.sizes)) + own or (1,)


def repeat(op: Context) -> Tensor:
    source = op.source()
    batched = source.batched.aligned(op.sizes)
    node = op.reshaped(source.node, lined_up(op, source, len(op.sizes)))
    return Tensor(op.repeated(node, batched.shape, principal=True), batched)


def _sliced(op: Context, source: Tensor, dim: int, start: int | None, stop: int | None, step: int = 1) -> str:
    size = source.batched.sizes[dim]
    if range(size)[start:stop:step] == range(size):
        return source.node
    stop = None if stop is None or stop >= size else max(stop, -size)
    layer = layers.Slice(start=start or None, stop=stop, step=step, axis=source.batched.axis(dim))
    return op.add(layer, source.node, principal=len(op.operation.results) == 1)


def _part(op: Context, source: Tensor, sizes: Shape, start: int | None, stop: int | None, step: int = 1) -> Tensor:
    """A slice along `dim` that has these sizes."""
    old, dim = source.batched, op["dim"] % len(sizes)
    taken = range(old.sizes[dim])[start:stop:step]
    whole_batches = step == 1 and taken and not (taken.start % old.batch or taken.stop % old.batch)
    if dim == old.dim and old.folded and old.is_stack and whole_batches:
        batched, layer = old.stacked(sizes), layers.Slice(start=taken.start // old.batch, stop=taken.stop // old.batch)
        node = op.add(layer.replace(axis=dim), source.node, principal=len(op.operation.results) == 1)
        return Tensor(op.reshaped(node, batched.shape), batched)
    return Tensor(_sliced(op, source, dim, start, stop, step), old._replace(sizes=sizes))


def slice_(op: Context) -> Tensor:
    return _part(op, op.source(), op.sizes, op["start"], op["end"], op["step"])


def flip(op: Context) -> Tensor:
    source = op.source()
    for dim in op["dims"]:
        source = source._replace(node=_sliced(op, source, dim, None, None, -1))
    return source


def _selected(op: Context, source: Tensor, dim: int, index: int) -> Tensor:
    old = source.batched
    old.axis(dim)
    node = _sliced(op, source, dim, index, index + 1 or None)
    batched = old._replace(sizes=op.sizes, dim=old.dim - (dim % len(old.sizes) < old.dim))
    return Tensor(op.reshaped(node, batched.shape), batched)


def select(op: Context) -> Tensor:
    return _selected(op, op.source(), op["dim"], op["index"])


def unbind(op: Context) -> list[Tensor]:
    return [_selected(op, op.source(), op["dim"], index) for index in range(len(op.operation.results))]


def split(op: Context) -> list[Tensor]:
    source, dim, parts = op.source(), op["dim"], op.operation.results
    stops = accumulate(part.shape[dim] for part in parts)
    return [
        _part(op, source, part.shape, stop - part.shape[dim], stop) for part, stop in zip(parts, stops, strict=True)
    ]


def cat(op: Context) -> Tensor:
    values = [value for value in op["tensors"] if 0 not in value.shape]
    live = [op.source(value) for value in values if value.live]
    dim = op["dim"] % len(values[0].shape)
    if len(live) == len(values) > 1 and all(each.batched.dim == dim and each.batched.is_stack for each in live):
        # A siamese network runs its inputs through one tower as a single batch.
        node = op.add(layers.Concat(axis=dim), *(op.reshaped(each.node, each.batched.of_one) for each in live))
        return Tensor(node, live[0].batched.stacked(op.sizes))
    if len({(each.batched.dim, each.batched.outer) for each in live}) > 1:
        raise BatchError("joins tensors whose batches lie differently")
    axis = live[0].batched.axis(op["dim"])
    nodes = [
        op.source(value).node if value.live else op.constant(value, live[0].batched._replace(sizes=value.shape).shape)
        for value in values
    ]
    return op.result(op.add(layers.Concat(axis=axis), *nodes) if len(nodes) > 1 else nodes[0], live[0])


def pad(op: Context) -> Tensor:
    source, amounts = op.source(), op["pad"]
    node, rank = source.node, len(source.batched.shape)
    listed = zip(amounts[::2], amounts[1::2], strict=True)
    pairs = {source.batched.axis(-back): pair for back, pair in enumerate(listed, 1) if any(pair)}
    filler, mode = op["value"] or 0, _PAD_MODES[op.get("mode", "constant")]
    if filler == float("-inf"):  # only ever meant for a max pool, to which the nearest value is just the same
        filler, mode = 0, "edge"
    for sign, border in ((-1, layers.Crop()), (1, layers.Pad(mode=mode))):
        kept = {axis: (max(sign * pair[0], 0), max(sign * pair[1], 0)) for axis, pair in sorted(pairs.items())}
        if not any(map(any, kept.values())):
            continue
        if filler and sign > 0:
            node = _framed(op, node, kept, filler)
        elif 0 in kept or rank > 4:
            node = op.add(border.replace(amount=tuple(kept.values()), axes=tuple(kept)), node)
        else:
            spatial = tuple(kept.get(axis, (0, 0)) for axis in range(1, rank))
            node = op.add(border.replace(amount=collapsed(spatial)), node)
    return op.result(node, source)


def _framed(op: Context, node: str, pairs: dict[int, tuple[int, int]], filler: float) -> str:
    for axis, pair in pairs.items():
        shape = op.builder._values[node].shape
        before, after = (
            [op.constant(filler, (*shape[:axis], size, *shape[axis + 1 :]))] if size else [] for size in pair
        )
        if before or after:
            node = op.add(layers.Concat(axis=axis), *before, node, *after)
    return node


def pixel_shuffle(op: Context) -> Tensor:
    if len(op["self"].shape) != 4:
        raise UnsupportedError(f"applies `{op.operation.name}` to a tensor of other than four axes")
    if "upscale_factor" in op.operation.arguments:
        return op.apply(layers.PixelShuffle(factor=op["upscale_factor"]), op.image())
    return op.apply(layers.PixelUnshuffle(factor=op["downscale_factor"]), op.image())
