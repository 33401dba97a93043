"""Layers applied to each frame of a clip, as after `x.view(B * T, C, H, W)`: the frames become a spatial axis."""

from __future__ import annotations

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.layers.checks import per_axis
from cnncalc.layers.dependence import SAME_POSITION
from cnncalc.layers.pooling import GlobalPool

_NEUTRAL = {"sizes": 1, "offsets": 0, "padding": (0, 0), "ratios": 1}


def per_frame(layer: layers.Layer, shape: Shape) -> layers.Layer | None:
    """The layer that does to channels × frames × … what `layer` does to each frame, if there is one."""
    rank = len(shape) - 2
    if layer.keeps_shape and layer.dependence((shape,), shape) is SAME_POSITION:
        return layer
    if isinstance(layer, GlobalPool):
        layer = (layers.AdaptiveAvgPool if layer.op == "mean" else layers.AdaptiveMaxPool)(size=(1,))
    if rank > 2 or not layer.works_per_axis:
        return None
    listed = {name: value for name, value in layer.given().items() if isinstance(value, tuple)}
    if any(len(value) not in (1, rank) for value in listed.values()):
        return None
    changes = {
        name: (shape[1] if name == "size" else _NEUTRAL[layer.arguments[name].kind], *per_axis(value, rank, name))
        for name, value in listed.items()
    }
    return layer.replace(**changes)
