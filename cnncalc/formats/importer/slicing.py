"""Taking tensors apart, and putting them together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from types import EllipsisType

from cnncalc import layers
from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape
from cnncalc.formats.importer.arithmetic import aligned
from cnncalc.formats.importer.call import Call, part_of
from cnncalc.formats.importer.reshaping import reshaped, swapped_axes, unsqueezed_dims
from cnncalc.formats.importer.tensors import Const, Operand, Tensor, normal_axis, replaced, spoken

Index = slice | int | EllipsisType | None


def sliced(call: Call, x: Tensor, axis: int, bounds: slice, role: str = "") -> Tensor:
    """As in Python. A slice that takes everything needs no node."""
    axis = normal_axis(axis, len(x.dims))
    size, step = call.full_dims(x)[axis], 1 if bounds.step is None else bounds.step
    taken = range(size)[bounds] if step else range(0)
    if taken == range(size):
        return x
    whole_batches = step == 1 and taken and not (taken.start % call.batch or taken.stop % call.batch)
    if axis == x.batch and x.is_stack and call.batch > 1 and whole_batches:
        x, count = call.settled(x), len(taken) // call.batch
        layer = layers.Slice(start=taken.start // call.batch, stop=taken.stop // call.batch, axis=x.axis(axis))
        part = call.apply(layer, x._replace(batch=None), role=role)
        return call.recast(part, part.in_form(part.dims, axis, count), part_of(role, "reshape"))
    x, (number,) = call.along(x, [axis])
    start, stop = (
        None if end is None else min(max(end, -size - (step < 0)), size) for end in (bounds.start, bounds.stop)
    )
    if step > 0:
        start, stop = start or None, None if stop == size else stop
    return call.apply(layers.Slice(start=start, stop=stop, step=step, axis=number), x, role=role)


def flipped(call: Call, x: Tensor, axes: Iterable[int], role: str = "") -> Tensor:
    for axis in axes:
        x = sliced(call, x, axis, slice(None, None, -1), role)
    return x


def rotated(call: Call, x: Tensor, turns: int, axes: Sequence[int]) -> Tensor:
    """By quarter turns, from the first of two axes towards the second."""
    x = flipped(call, x, ((), axes[1:], axes, axes[:1])[turns % 4])
    return swapped_axes(call, x, axes[0], axes[1]) if turns % 2 else x


def split(call: Call, x: Tensor, axis: int, sizes: Sequence[int], roles: Sequence[str] = ()) -> list[Tensor]:
    size = call.full_dims(x)[normal_axis(axis, len(x.dims))]
    if sum(sizes) != size or min(sizes, default=0) < 0:
        raise call.misfit(f"can't split an axis of {size:,} into {len(sizes)} parts of {', '.join(map(str, sizes))}")
    parts = enumerate(pairwise(accumulate(sizes, initial=0)))
    return [sliced(call, x, axis, slice(*bounds), roles[index] if roles else "") for index, bounds in parts]


def indexed(call: Call, x: Tensor, key: Sequence[Index], role: str = "") -> Tensor:
    """NumPy's basic indexing: slices, numbers, `None` and one `...`."""
    entries, first = list(key), x
    left_out = len(x.dims) - sum(entry is not None and entry is not ... for entry in entries)
    if left_out < 0 or entries.count(...) > 1:
        raise Fault("wrong-rank", f"indexes more axes than {spoken(call.full_dims(x))} has", "index each axis once")
    at = entries.index(...) if ... in entries else len(entries)
    entries[at : at + 1] = [slice(None)] * left_out
    dims, axis = [], 0
    for entry in entries:
        if not isinstance(entry, slice | int):
            dims.append(1)
            continue
        bounds = entry if isinstance(entry, slice) else slice(entry, entry + 1 or None)
        x = sliced(call, x, axis, bounds, role if x is first else part_of(role, f"axis{axis}"))
        if isinstance(entry, slice):
            dims.append(call.full_dims(x)[axis])
        axis += 1
    return reshaped(call, x, dims, role if x is first else part_of(role, "reshape"))


def selected(call: Call, x: Tensor, axis: int, index: int, role: str = "") -> Tensor:
    """One position, without its axis."""
    return indexed(call, x, [*[slice(None)] * normal_axis(axis, len(x.dims)), index], role)


def picked(call: Call, x: Operand, axis: int, positions: Sequence[int], most: int = 64) -> Tensor | None:
    """Fixed positions as a few evenly spaced slices, which keep the receptive field. None if it takes over `most`."""
    runs: list[range] = []
    for position in (each % call.full_dims(x)[axis] for each in positions):
        step = position - runs[-1][-1] if runs else 0
        if step and (len(runs[-1]) == 1 or step == runs[-1].step):
            runs[-1] = range(runs[-1].start, position + step, step)
        else:
            runs.append(range(position, position + 1))
    if not 1 <= len(runs) <= most:
        return None
    whole, stops = call.tensor_of(x), [run[-1] + (1 if run.step > 0 else -1) for run in runs]
    bounds = [slice(run.start, None if stop < 0 else stop, run.step) for run, stop in zip(runs, stops, strict=True)]
    return concatenated(call, [sliced(call, whole, axis, each) for each in bounds], axis)


def concatenated_dims(call: Call, shapes: Sequence[Shape], axis: int) -> Shape:
    if len({replaced(dims, axis, 0) for dims in shapes}) > 1:
        raise call.misfit(f"can't join {' with '.join(map(spoken, shapes))} along axis {axis}")
    return replaced(shapes[0], axis, sum(dims[axis] for dims in shapes))


def concatenated(call: Call, operands: Sequence[Operand], axis: int, role: str = "") -> Tensor:
    """Empty constants are left out."""
    parts = [each for each in operands if 0 not in each.dims] or operands
    axis = normal_axis(axis, len(parts[0].dims))
    tensors = [each for each in parts if isinstance(each, Tensor)]
    if len(parts) == 1:
        return call.tensor_of(parts[0])
    if len({len(each.dims) for each in parts}) > 1 and len(tensors) == len(parts):
        call.add(layers.Concat(), [call.settled(x) for x in tensors], role)  # it says which shapes clash
    if len(tensors) < len(parts) or len({len(each.dims) for each in parts}) > 1:
        concatenated_dims(call, [call.full_dims(each) for each in parts], axis)
    if call.batch > 1 and len(tensors) == len(parts) and all(x.batch == axis and x.is_stack for x in tensors):
        # A siamese network runs its inputs through one tower as a single batch.
        whole = [call.recast(x, x.in_form(x.dims, None), part_of(role, "reshape")) for x in tensors]
        result = call.apply(layers.Concat(axis=whole[0].axis(axis)), *whole, role=role)
        return result._replace(batch=axis, outer=result.dims[axis])
    ready = [each if isinstance(each, Const) else call.along(each, [axis])[0] for each in parts]
    sources, lead = aligned(call, ready, role)
    return call.result(call.add(layers.Concat(axis=lead.axis(axis)), sources, role), lead)


def stacked(call: Call, tensors: Sequence[Tensor], axis: int, role: str = "") -> Tensor:
    """Joined along a new axis."""
    parts = [
        reshaped(call, x, unsqueezed_dims(call.full_dims(x), [axis]), part_of(role, f"expand{index}"))
        for index, x in enumerate(tensors)
    ]
    return concatenated(call, parts, axis, role)
