"""Layers that take a batch of images, sequences or volumes: channels, and spatial axes."""

from __future__ import annotations

from cnncalc import layers
from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Layout, from_layout, to_layout
from cnncalc.formats.importer.call import Call, Weights
from cnncalc.formats.importer.faults import MixesSamples, unsupported
from cnncalc.formats.importer.frames import per_frame
from cnncalc.formats.importer.reshaping import transposed
from cnncalc.formats.importer.tensors import Tensor, spoken
from cnncalc.layers.pooling import GlobalPool


def samples(call: Call, x: Tensor) -> Tensor:
    """The input of an operator that takes its first axis to be the batch, which may hold several frames of each."""
    if len(x.dims) < 2:
        message = f"needs a batch axis and channels, but gets {spoken(call.full_dims(x))}"
        raise Fault("wrong-rank", message, "give it an axis for each")
    if x.batch == 0:
        return call.settled(x) if x.stretched else x
    if call.batch > 1 and x.batch is not None:
        raise MixesSamples("gets a tensor whose first axis is not the batch")
    return call.recast(x, x.in_form(x.dims))


def on_images(
    call: Call,
    layer: layers.Layer,
    x: Tensor,
    weights: Weights | None = None,
    role: str = "",
    layout: Layout | None = None,
) -> Tensor:
    """Add a layer that has channels. If its `layout` is not the model's, it gets permutes around it.

    Frames that are folded into the batch, as after `x.view(B * T, C, H, W)`, become a spatial axis for it.
    """
    x = samples(call, x)
    if layout and layout != x.layout:
        result = on_images(call, layer, _converted(call, x, layout, x.layout), weights, role)
        return _converted(call, result, x.layout, layout)
    if not x.folded:
        return call.result(call.add(layer, [x], role, weights), x)
    if x.layout == "channels_first" and not x.swapped:
        x = call.turned(x)
    if (widened := per_frame(layer, x.shape)) is None:
        if layer.family == "resize":
            return _as_more_channels(call, layer, x, role)
        raise unsupported(f"takes each sample as a batch of {x.dims[0]:,} parts, which its layer can't express")
    result = call.apply(widened, x, role=role, weights=weights)
    if isinstance(layer, GlobalPool) and not layer.keepdims:
        return call.recast(result, result.in_form((x.dims[0], x.shape[0]), 0, x.outer), "squeeze")
    return result


def _as_more_channels(call: Call, layer: layers.Layer, x: Tensor, role: str) -> Tensor:
    """For a layer that treats each channel by itself."""
    channels, frames, *sizes = x.shape
    merged = call.add(layers.Reshape(shape=(channels * frames, *sizes)), [x], "merge")
    made = call.result(call.add(layer, [x._replace(node=merged)], role), x.in_form((1, *sizes, 1)))
    return call.result(call.add(layers.Reshape(shape=(channels, frames, *made.shape[1:])), [made], "unmerge"), x)


def _converted(call: Call, x: Tensor, old: Layout, new: Layout) -> Tensor:
    return transposed(call, x, (0, *to_layout(from_layout(tuple(range(1, len(x.dims))), old), new)), new)


def affine(scale: object, center: object) -> dict[str, bool]:
    """The arguments of a normalisation that has, or has not, a learned scale and a learned shift."""
    return {"affine": bool(scale)} if bool(scale) == bool(center) else {"scale": bool(scale), "center": bool(center)}
