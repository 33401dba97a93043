"""A model file holds numbers where its author's code may have had `x.shape[1]`. Two builds side by side show which."""

from __future__ import annotations

from collections.abc import Collection

from cnncalc import layers
from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.shape import format_sizes
from cnncalc.graph import Graph, Node


def frozen_sizes(own: Graph, resized: Graph, help: str) -> list[Diagnostic]:
    """A warning for each layer that keeps a size which was meant for the model's `own` input."""
    changed = {
        old
        for name, value in resized.values.items()
        if name in own.values
        for old, new in zip(own.values[name].shape, value.shape, strict=False)
        if old != new
    }
    # A pool that also runs on larger maps is one of a series, and only happens to cover the last.
    series = {node.layer for node in own.nodes if node.layer.family == "pooling" and not _covers_map(node)}
    found = []
    for node in resized.nodes:
        may_hold_sizes = node.layer.family in ("pooling", "rearrange", "resize")
        before = own.node(node.name) if may_hold_sizes and "fixed-size" not in node.origin.ignore else None
        if before and node.sources and node.layer not in series and (words := _kept(before, node, changed)):
            message = f"{node.name} {words}"
            found.append(node.origin.diagnostic(resized.path, "fixed-size", message, help, node.name, "warning"))
    return found


def _covers_map(node: Node) -> list[int]:
    """The axes along which one window takes in all."""
    windows = enumerate(node.windows, 1)
    return [axis for axis, each in windows if node.shape[axis] == 1 < each.kernel == node.input_shapes[0][axis]]


def _kept(before: Node, node: Node, changed: Collection[int]) -> str | None:
    layer, old, new = node.layer, before.input_shapes[0], node.input_shapes[0]
    if len(old) != len(new):
        return None
    if len(before.shape) != len(node.shape):
        return "reshapes to sizes that were meant for a whole sample, and now takes each as several"
    if layer != before.layer:
        return None
    moved = [axis for axis in range(len(old)) if old[axis] != new[axis]]
    if layer.family == "pooling" and set(_covers_map(before)) & set(moved):
        return f"pools all of a map of {format_sizes(old[1:])}, but now gets {format_sizes(new[1:])}"
    if layer.enlarges and layer.stated_sizes:
        return f"resizes to {format_sizes(node.shape[1:])}, whatever `--input` says"
    if layer.family == "resize" and (layer.enlarges or layer.given().get("mode") == "edge"):
        spread = [size for axis, size in enumerate(node.shape) if old[axis] == new[axis] == 1 < size]
        if any(size in changed and size > 2 for size in spread):  # doubling is what decoders do at any size
            return f"spreads one position over {format_sizes(spread)}, a size of the model's own input or maps"
    if isinstance(layer, layers.Slice) and layer.axis in moved:
        size, start, taken = old[layer.axis], layer.start or 0, before.shape[layer.axis]
        if node.shape[layer.axis] == taken > 1 or (layer.stop or 0) > 1 or abs(start) > max(1, (size - 1) // 2):
            return f"slices at positions that were meant for an axis of {size:,}, but now gets {new[layer.axis]:,}"
    if layer.reorders:
        gone = {old[axis] for axis in moved} - {size for axis, size in enumerate(old) if axis not in moved} - {1}
        if gone & set(layer.stated_sizes):
            return f"reshapes to sizes that were meant for {format_sizes(old[1:] or old)}, and so mixes up its axes"
    return None
