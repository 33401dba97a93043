"""Operators whose output's shape comes from the framework, or from the file."""

from __future__ import annotations

from collections.abc import Sequence

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.importer.call import Call
from cnncalc.formats.importer.faults import MixesSamples
from cnncalc.formats.importer.tensors import Tensor, normal_axis, replaced


class Unknown(layers.Custom):
    """Stands for an operator without a translation, so that the layers after it still get their shapes."""

    type_name = "unknown"


def stated(
    call: Call, layer: layers.Layer, sources: Sequence[Tensor], dims: Shape, dtypes: Sequence[str] = (), role: str = ""
) -> Tensor:
    """Add an `operator` or a `custom`. `dims` are its output's, with the batch at its full size."""
    sources = [call.settled(x) for x in sources]
    form = _form_of(call, sources, dims)
    return call.result(call.add(layer.replace(output=form.shape), sources, role, dtypes=dtypes), form)


def largest(call: Call, x: Tensor, axis: int, count: int, index_dtype: str = "int64") -> list[Tensor]:
    """The `count` largest values along an axis, and their indices."""
    x, axis, dims = call.along(x, [axis])[0], normal_axis(axis, len(x.dims)), call.full_dims(x)
    if count > dims[axis]:
        raise call.misfit(f"takes the top {count:,} of {dims[axis]:,} values")
    layer = layers.Operator(op="sort", length=dims[axis], indices=True)
    values = stated(call, layer, [x], replaced(dims, axis, count), [x.dtype, index_dtype])
    return [values, call.result(f"{values.node}:indices", values)]


def _form_of(call: Call, sources: Sequence[Tensor], dims: Shape) -> Tensor:
    """The batch stays on its axis if that still fits it, and is otherwise on the first that does."""
    x = next((x for x in sources if x.batch is not None), sources[0])
    if x.batch is None:
        return x.in_form(dims, None)
    own = call.full_dims(x)[x.batch]
    if dims[x.batch : x.batch + 1] == (own,):
        return x.in_form(replaced(dims, x.batch, x.dims[x.batch]), x.batch, x.outer)
    fitting = [axis for axis, size in enumerate(dims) if size % call.batch == 0]
    axis = min(fitting, key=lambda axis: dims[axis] != call.batch, default=None)
    if axis is None and call.batch > 1:
        raise MixesSamples
    return x.in_form(dims if axis is None else replaced(dims, axis, dims[axis] // call.batch), axis)
