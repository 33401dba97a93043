"""Making axes longer or shorter without arithmetic: padding, cropping and repeating."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf, prod

from cnncalc import layers
from cnncalc.core.numbers import fraction
from cnncalc.core.shape import Shape
from cnncalc.core.window import Pair
from cnncalc.formats.importer.arithmetic import broadcast_dims
from cnncalc.formats.importer.call import Call, part_of, unstretched
from cnncalc.formats.importer.faults import MixesSamples, unsupported
from cnncalc.formats.importer.reshaping import reshaped
from cnncalc.formats.importer.slicing import concatenated
from cnncalc.formats.importer.tensors import Const, Tensor, normal_axis, replaced, spoken, with_rank
from cnncalc.formats.per_axis import collapsed
from cnncalc.layers.resize import Border

MAX_COPIES = 2**16


def padded(
    call: Call, x: Tensor, amounts: Mapping[int, Pair], mode: str = "zeros", filler: float = 0, role: str = ""
) -> Tensor:
    """`amounts` has the positions before and after, by axis; a negative one crops. `mode` is one of `pad`'s."""
    if filler == -inf:  # only ever meant for a max pool, to which the nearest value is just the same
        filler, mode = 0, "edge"
    cuts, adds = ({a: (max(sign * b, 0), max(sign * c, 0)) for a, (b, c) in amounts.items()} for sign in (-1, 1))
    x = _bordered(call, layers.Crop(), x, cuts, role)
    if not filler or mode != "zeros":
        return _bordered(call, layers.Pad(mode=mode), x, adds, role)
    for axis, pair in adds.items():
        dims, axis = call.full_dims(x), normal_axis(axis, len(x.dims))
        before, after = (Const(replaced(dims, axis, size), fill=filler) for size in pair)
        x = concatenated(call, [before, x, after], axis, role)
    return x


def _bordered(call: Call, layer: Border, x: Tensor, amounts: Mapping[int, Pair], role: str) -> Tensor:
    amounts = {axis: pair for axis, pair in amounts.items() if pair != (0, 0)}
    if not amounts:
        return x
    x, axes = call.along(x, amounts)
    rank, pairs = len(x.shape), dict(sorted(zip(axes, amounts.values(), strict=True)))
    if 2 <= rank <= 4 and 0 not in axes:
        layer = layer.replace(amount=collapsed(pairs.get(axis, (0, 0)) for axis in range(1, rank)))
    else:
        layer = layer.replace(amount=tuple(pairs.values()), axes=tuple(pairs))
    return call.apply(layer, x, role=role)


def repeated(call: Call, x: Tensor, counts: Sequence[int], role: str = "") -> Tensor:
    """Tiled so many times along each axis. With more counts than axes, it gets new axes in front."""
    if len(counts) > len(x.dims):
        x = reshaped(call, x, with_rank(call.full_dims(x), len(counts)), part_of(role, "reshape"))
    changed = {axis: count for axis, count in enumerate(with_rank(tuple(counts), len(x.dims))) if count != 1}
    stretched = {axis: count for axis, count in changed.items() if x.dims[axis] == 1}
    tiled = {axis: count for axis, count in changed.items() if axis not in stretched}
    if min(counts, default=1) < 1 or max(tiled.values(), default=1) > MAX_COPIES:
        raise unsupported(f"repeats its input {spoken(tuple(counts))} times; the limits are 1 and {MAX_COPIES:,}")
    x, axes = call.along(x, stretched)
    if stretched and x.hidden == 0 and 2 <= len(x.shape) <= 4 and 0 not in axes:
        scale = collapsed(fraction(stretched.get(axis, 1)) for axis in x.order[1:])
        x = call.apply(layers.Upsample(scale=scale), x, role=role)
    else:
        amounts = {axis: (0, count - 1) for axis, count in stretched.items()}
        x = _bordered(call, layers.Pad(mode="edge"), x, amounts, role)
    for axis, count in tiled.items():
        x = concatenated(call, [x] * count, axis, role)
    return x


def expanded(call: Call, x: Tensor, target: Shape) -> Tensor:
    """Broadcast to `target`. The stretching is left to whatever reads the result, since arithmetic does it for free."""
    dims = broadcast_dims(call, [call.full_dims(x), target])
    x = call.settled(x) if x.swapped else unstretched(x)
    if len(dims) > len(x.dims):
        batch = None if x.batch is None else x.batch + len(dims) - len(x.dims)
        x = call.recast(x, x.in_form(with_rank(x.dims, len(dims)), batch, x.outer), "")
    axes = tuple(axis for axis, size in enumerate(call.full_dims(x)) if size != dims[axis])
    if x.batch in axes:
        if call.batch > 1:
            raise MixesSamples
        x = call.recast(x, x.in_form(x.dims, None), "")
    sizes = tuple(dims[axis] if axis in axes else size for axis, size in enumerate(x.dims))
    return x._replace(dims=sizes, stretched=axes)


def interleaved(call: Call, x: Tensor, axis: int, count: int, role: str = "") -> Tensor:
    """Each value `count` times along one axis: a nearest-neighbour enlargement."""
    axis = normal_axis(axis, len(x.dims))
    x, (number,) = call.along(x, [axis])
    if number and len(x.shape) <= 4:
        scale = tuple(fraction(count if each == number else 1) for each in range(1, len(x.shape)))
        return call.apply(layers.Upsample(scale=scale), x, role=role)
    form = x.in_form((prod(x.dims[: axis + 1]), 1, prod(x.dims[axis + 1 :])), None)
    rows = interleaved(call, call.recast(x, form, part_of(role, "rows")), 1, count, role)
    result = x.in_form(replaced(x.dims, axis, x.dims[axis] * count), x.batch, x.outer)
    return call.recast(rows, result, part_of(role, "reshape"))
