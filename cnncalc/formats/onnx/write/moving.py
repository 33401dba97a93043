"""Layers that move values about, or resample them."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from cnncalc import layers
from cnncalc.core.shape import from_layout, to_layout
from cnncalc.formats.onnx.read.operators.resizing import PAD_MODES
from cnncalc.formats.onnx.write.draft import Draft, Emitters, inexpressible, tensor
from cnncalc.layers.checks import per_axis

_ONNX_MODES = {mode: word for word, mode in PAD_MODES.items()}


def _regroup(layer: layers.Flatten | layers.Reshape, draft: Draft) -> None:
    shape = draft.node.shape
    x = draft.permute(draft.input, to_layout(tuple(range(len(draft.shape))), layer.layout))
    if len(shape) == 1:
        draft.op("Flatten", x)
    else:
        x = draft.reshape(x, to_layout(shape, layer.layout))
        draft.permute(x, from_layout(tuple(range(len(shape))), layer.layout))


def _rearrange(draft: Draft, split: Sequence[int], order: Sequence[int]) -> None:
    draft.reshape(draft.permute(draft.reshape(draft.input, split), order), draft.node.shape)


def _pixel_shuffle(layer: layers.PixelShuffle, draft: Draft) -> None:
    rank = len(draft.shape) - 1
    if rank == 2:
        draft.op("DepthToSpace", draft.input, blocksize=layer.factor, mode="CRD")
        return
    order = [0, *(axis for index in range(1, rank + 1) for axis in (rank + index, index))]
    _rearrange(draft, (draft.node.shape[0], *(layer.factor,) * rank, *draft.shape[1:]), order)


def _pixel_unshuffle(layer: layers.PixelUnshuffle, draft: Draft) -> None:
    """`SpaceToDepth` puts the channels in another order."""
    split = (draft.shape[0], *(part for size in draft.node.shape[1:] for part in (size, layer.factor)))
    _rearrange(draft, split, [*range(0, len(split), 2), *range(1, len(split), 2)])


def _channel_shuffle(layer: layers.ChannelShuffle, draft: Draft) -> None:
    split = (layer.groups, draft.shape[0] // layer.groups, *draft.shape[1:])
    _rearrange(draft, split, [1, 0, *range(2, len(split))])


def _crop(layer: layers.Crop, draft: Draft) -> None:
    axes = enumerate(zip(draft.shape, layer.amounts(draft.node.input_shapes), strict=True))
    if taken := {axis: range(before, size - after) for axis, (size, (before, after)) in axes if before or after}:
        draft.slice(draft.input, taken)


def _pad(layer: layers.Pad, draft: Draft) -> None:
    draft.pad(draft.input, layer.amounts(draft.node.input_shapes), _ONNX_MODES[layer.mode])


def _upsample(layer: layers.Upsample, draft: Draft) -> None:
    sizes, rank = draft.node.shape[1:], len(draft.shape) - 1
    if layer.mode == "cubic" and rank != 2:
        raise inexpressible(f"cubic interpolation in {rank}-D, which ONNX Runtime can't run", "use `mode: linear`")
    sampling: dict[str, object]
    if layer.smooths:
        if rank == 1:
            raise inexpressible("an antialiased interpolation in 1-D, which ONNX Runtime can't run", "leave that out")
        sampling = {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
    elif layer.mode == "nearest":
        sampling = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    else:
        sampling = {"coordinate_transformation_mode": "align_corners" if layer.align_corners else "half_pixel"}
    scales = per_axis(layer.scale or (Fraction(0),), rank, "scale")
    if all(
        scale and (scale * 256).denominator == 1 and size < 2**16 for scale, size in zip(scales, sizes, strict=True)
    ):
        exact = tensor((rank + 2,), (1.0, 1.0, *map(float, scales)))  # float32 holds these, and their products
        draft.op("Resize", draft.input, "", draft.op("Constant", value=exact), mode=layer.mode, **sampling)
    else:
        axes = tuple(range(2, rank + 2))
        draft.op("Resize", draft.input, "", "", draft.integers(sizes), axes=axes, mode=layer.mode, **sampling)


EMITTERS: Emitters = {
    layers.Flatten: _regroup,
    layers.Reshape: _regroup,
    layers.Permute: lambda layer, draft: draft.permute(draft.input, layer.order),
    layers.Slice: lambda layer, draft: draft.slice(draft.input, {layer.axis: layer.positions(draft.shape)}),
    layers.Concat: lambda layer, draft: draft.op("Concat", *draft.node.sources, axis=layer.axis + 1),
    layers.PixelShuffle: _pixel_shuffle,
    layers.PixelUnshuffle: _pixel_unshuffle,
    layers.ChannelShuffle: _channel_shuffle,
    layers.Crop: _crop,
    layers.Pad: _pad,
    layers.Upsample: _upsample,
}
