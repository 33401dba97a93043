"""Layers that take each sample as a batch of parts, such as heads, windows or the two images of a pair."""

from __future__ import annotations

from contextlib import suppress

from cnncalc import layers
from cnncalc.formats.importer import Tensor
from cnncalc.formats.importer.call import Weights
from cnncalc.formats.importer.frames import per_frame
from cnncalc.formats.importer.general import stated
from cnncalc.formats.importer.images import on_images, samples
from cnncalc.formats.importer.slicing import selected, stacked
from cnncalc.formats.pytorch.read.operation import Operation
from cnncalc.layers.base import LayerError

_MOST_APART = 8


def applied(op: Operation, layer: layers.Layer, x: Tensor, weights: Weights | None = None) -> Tensor:
    """Where the parts can't become a spatial axis, a few get a row each, and many get one row that states the cost."""
    x = samples(op, x)
    count, shape = x.dims[0], x.dims[1:]
    if count == 1 or layer.family == "resize" or per_frame(layer, (shape[0], count, *shape[1:])):
        return on_images(op, layer, x, weights)
    x = op.settled(x)
    if count > _MOST_APART:
        with suppress(LayerError):  # the layer for the first part reports it
            output = layer.output_shape((shape,))
            macs, rest = layer.count_macs((shape,), output), layer.other_flops((shape,), output)
            cost = layers.Custom(macs=count * macs, flops=count * (2 * macs + rest))
            rows = op.count_apart(filter(None, (weights or {}).values()))
            result = stated(op, cost, [x], (count * op.batch, *output))
            op.builder.keep_with(result.node, rows)
            return result
    whole = x.in_form((1, *x.dims))
    parts = [on_images(op, layer, selected(op, whole, 1, index, "part"), weights) for index in range(count)]
    joined = stacked(op, parts, 1, "parts")
    return joined.in_form(joined.dims[1:], 0, x.outer)
