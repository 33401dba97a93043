"""Convolutions, pools and resizing. PyTorch pads both ends alike, so other padding needs a further step."""

from __future__ import annotations

from collections.abc import Sequence
from math import floor

from cnncalc import layers
from cnncalc.core.transposed_window import TransposedWindow
from cnncalc.core.window import Pair, Window
from cnncalc.formats.per_axis import compact
from cnncalc.formats.python_code import Code, call, literal
from cnncalc.formats.pytorch.write.draft import (
    APPLY,
    Constructor,
    Statement,
    Translation,
    cannot,
    cropping,
    formula,
    last_axis_first,
    sequential,
)
from cnncalc.graph import Node
from cnncalc.layers.convolution import Grouped, SlidingConvolution
from cnncalc.layers.pooling import Pooling

Windows = Sequence[Window | TransposedWindow]

_PAD_MODULES = {"zeros": "Zero", "reflect": "Reflection", "edge": "Replication", "circular": "Circular"}
_POOLS = {"max": "MaxPool", "mean": "AvgPool"}
_INTERPOLATIONS = {"linear": {1: "linear", 2: "bilinear", 3: "trilinear"}, "cubic": {2: "bicubic"}}


def conv(layer: layers.Conv, node: Node) -> Statement:
    return _padded(layer, node, _counted(layer, _conv(layer, node, layer.filters, layer.groups, layer.bias)))


def separable_conv(layer: layers.SeparableConv, node: Node) -> Statement:
    channels = node.input_shapes[0][0]
    hidden = channels * layer.multiplier
    depthwise = _conv(layer, node, hidden, channels, bias=False)
    pointwise = Constructor(
        depthwise.function, 2, in_channels=hidden, out_channels=layer.filters, kernel_size=1, bias=layer.bias
    )
    return _padded(layer, node, depthwise, pointwise)


def _conv(layer: SlidingConvolution, node: Node, filters: int, groups: int, bias: bool) -> Constructor:
    windows = layer.windows(node.input_shapes[0])
    padding = [axis.before if _even(windows) else 0 for axis in windows]
    return _convolution("Conv", node, filters, windows, padding, groups=groups, bias=bias)


def _convolution(
    kind: str, node: Node, filters: int, windows: Windows, padding: Sequence[int], **options: object
) -> Constructor:
    sizes = {"in_channels": node.input_shapes[0][0], "out_channels": filters, **_geometry(windows, padding)}
    dilation = compact([axis.dilation for axis in windows])
    return Constructor(f"nn.{kind}{len(windows)}d", 2, **sizes, dilation=dilation, **options)


def _counted(layer: Grouped, module: Constructor) -> Constructor:
    if layer.kind == "param":
        return module
    return Constructor("unlearned", 1, module=module, persistent=layer.kind == "buffer")


def _padded(layer: SlidingConvolution, node: Node, *convolutions: Constructor) -> Statement:
    """`convolutions` in a row, after any uneven padding; only a separable one has more than one."""
    windows = layer.windows(node.input_shapes[0])
    modules = [*([] if _even(windows) else [_zero_pad(_pairs(windows))]), *convolutions]
    if len(modules) == 1:
        return Statement(modules[0])
    arrays = {"weight": "[-1].weight", "bias": "[-1].bias", "depthwise": "[-2].weight", "pointwise": "[-1].weight"}
    return Statement(sequential(modules), arrays=arrays)


def locally_connected(layer: layers.LocallyConnected, node: Node) -> Statement:
    windows = layer.windows(node.input_shapes[0])
    kernel, stride, dilation = zip(*((axis.kernel, axis.stride, axis.dilation) for axis in windows), strict=True)
    sizes = {"in_channels": node.input_shapes[0][0], "out_channels": layer.filters, "output_size": node.shape[1:]}
    geometry = {"kernel_size": kernel, "stride": stride, "dilation": dilation}
    padding = last_axis_first(_pairs(windows))
    return Statement(Constructor("LocallyConnected", 2, **sizes, **geometry, padding=padding, bias=layer.bias))


def conv_transpose(layer: layers.ConvTranspose, node: Node) -> Statement:
    windows = layer.windows(node.input_shapes[0])
    padding, extra, crops = zip(*map(_trimming, windows), strict=True)
    options = {"output_padding": compact(extra), "groups": layer.groups, "bias": layer.bias}
    module = _convolution("ConvTranspose", node, layer.filters, windows, padding, **options)
    return Statement(_counted(layer, module), APPLY + cropping([(0, 0), *crops]))


def _trimming(axis: TransposedWindow) -> tuple[int, int, Pair]:
    """PyTorch's `padding` and `output_padding`, and what is then left to crop."""
    end = axis.after - axis.output_padding
    if 0 <= axis.before - end < max(axis.stride, axis.dilation):
        return axis.before, axis.before - end, (0, 0)
    both = max(min(axis.before, end), 0)
    return both, max(-end, 0), (axis.before - both, max(end, 0) - both)


def maxpool(layer: layers.MaxPool, node: Node) -> Statement:
    windows = layer.windows(node.input_shapes[0])
    dilation = compact([axis.dilation for axis in windows])
    if (ceil_mode := _native_ceil_mode(windows)) is not None:
        return Statement(_pool("Max", windows, padded=True, dilation=dilation, ceil_mode=ceil_mode))
    pad = Constructor(
        f"nn.ConstantPad{len(windows)}d", 2, padding=last_axis_first(_reached(windows)), value=float("-inf")
    )
    return Statement(sequential([pad, _pool("Max", windows, padded=False, dilation=dilation)]))


def avgpool(layer: layers.AvgPool, node: Node) -> Statement:
    windows = layer.windows(node.input_shapes[0])
    reached = _reached(windows)
    # AvgPool3d alone refuses a kernel that is larger than its input, whatever the padding.
    too_small = len(windows) == 3 and any(axis.size < axis.kernel for axis in windows)
    counts_padding = layer.averages_padding and any(axis.before or axis.after for axis in windows)
    ceil_mode = _native_ceil_mode(windows)
    if ceil_mode is not None and not too_small and (_even(windows) or not counts_padding):
        include = layer.averages_padding if _even(windows) else False
        include = include or not any(axis.before for axis in windows)
        return Statement(_pool("Avg", windows, padded=True, ceil_mode=ceil_mode, count_include_pad=include))
    if not counts_padding:
        pool = _pool("Avg", windows, padded=False)
        return Statement(Constructor("AverageWithoutPadding", 1, pool=pool, padding=last_axis_first(reached)))
    if too_small and any(axis.travel < 0 for axis in windows):
        raise cannot("a 3-D average pool whose kernel is larger than its padded input", "pad it more")
    pairs = [(axis.before, min(axis.after, after)) for axis, (_, after) in zip(windows, reached, strict=True)]
    return Statement(sequential([_zero_pad(pairs), _pool("Avg", windows, padded=False, ceil_mode=layer.ceil_mode)]))


def _native_ceil_mode(windows: Sequence[Window]) -> bool | None:
    """The `ceil_mode` under which PyTorch's own padding gives these very windows, if there is one."""
    if any(axis.before > axis.kernel // 2 for axis in windows):
        return None
    for ceil_mode in (windows[0].ceil_mode, not windows[0].ceil_mode):
        if all(axis._replace(after=axis.before, ceil_mode=ceil_mode).outputs == axis.outputs for axis in windows):
            return ceil_mode
    return None


def _pool(kind: str, windows: Sequence[Window], padded: bool, **options: object) -> Constructor:
    padding = [axis.before if padded else 0 for axis in windows]
    return Constructor(f"nn.{kind}Pool{len(windows)}d", **_geometry(windows, padding), **options)


def _geometry(windows: Windows, padding: Sequence[int]) -> dict[str, object]:
    return {
        "kernel_size": compact([axis.kernel for axis in windows]),
        "stride": compact([axis.stride for axis in windows]),
        "padding": compact(padding),
    }


def _even(windows: Sequence[Window]) -> bool:
    return all(axis.before == axis.after for axis in windows)


def _pairs(windows: Sequence[Window]) -> list[Pair]:
    return [axis.padding for axis in windows]


def _reached(windows: Sequence[Window]) -> list[Pair]:
    """The padding that the windows really cover."""
    return [(axis.before, axis.overhang) for axis in windows]


def _zero_pad(pairs: Sequence[Pair]) -> Constructor:
    return Constructor(f"nn.ZeroPad{len(pairs)}d", 1, padding=last_axis_first(pairs))


def _adaptive_pool(layer: Pooling, node: Node) -> Statement:
    function = f"nn.Adaptive{_POOLS[layer.op]}{len(node.input_shapes[0]) - 1}d"
    pool = Constructor(function, 1, output_size=compact(node.shape[1:] or [1]))
    return Statement(pool if node.shape[1:] else sequential([pool, Constructor("nn.Flatten")]))


def _pad(layer: layers.Pad, node: Node) -> Statement:
    pairs = layer.amounts(node.input_shapes)
    if pairs[0] == (0, 0) and 2 <= len(pairs) <= 4:
        amounts = last_axis_first(pairs[1:])
        return Statement(Constructor(f"nn.{_PAD_MODULES[layer.mode]}Pad{len(pairs) - 1}d", 1, padding=compact(amounts)))
    sizes = list(zip(node.input_shapes[0], node.shape, strict=True))
    if layer.mode == "edge" and all(old in (1, new) for old, new in sizes):
        return formula(call("{0}.expand", -1, *(-1 if old == new else new for old, new in sizes)))
    if layer.mode != "zeros":
        raise cannot(f"{layer.mode} padding of other than 1 to 3 spatial axes", "use `mode: zeros`")
    return formula(f"F.pad({{0}}, {literal(last_axis_first(pairs))})")


def _upsample(layer: layers.Upsample, node: Node) -> Statement:
    old, new = node.input_shapes[0][1:], node.shape[1:]
    mode = _INTERPOLATIONS.get(layer.mode, {len(new): "nearest"}).get(len(new))
    if mode is None:
        raise cannot(f"{layer.mode} interpolation in {len(new)}-D", "use `mode: linear`")
    align_corners = None if mode == "nearest" or layer.smooths else layer.align_corners
    if layer.smooths and len(new) != 2:
        raise cannot(f"an antialiased interpolation in {len(new)}-D", "leave out `antialias`")
    target: dict[str, object] = {"size": Code("{1}.shape[2:]") if node.like else compact(new)}
    if layer.scale:
        scales = [int(ratio) if ratio.denominator == 1 else float(ratio) for ratio in layer.scale]
        # PyTorch rounds down a product of floats, which may fall just short of the exact one.
        if tuple(floor(size * scales[axis % len(scales)]) for axis, size in enumerate(old)) == new:
            target = {"scale_factor": compact(scales)}
    options = {**target, "mode": mode, "align_corners": align_corners, "antialias": layer.smooths or None}
    if node.like or layer.smooths:
        return formula(call("F.interpolate", Code("{0}"), **options))
    return Statement(Constructor("nn.Upsample", 0, **options))


STATEMENTS: dict[type[layers.Layer], Translation] = {
    layers.Conv: conv,
    layers.DepthwiseConv: lambda layer, node: conv(layer.generalised(node.input_shapes[0][0]), node),
    layers.SeparableConv: separable_conv,
    layers.ConvTranspose: conv_transpose,
    layers.LocallyConnected: locally_connected,
    layers.MaxPool: maxpool,
    layers.AvgPool: avgpool,
    **dict.fromkeys((layers.GlobalAvgPool, layers.GlobalMaxPool), _adaptive_pool),
    **dict.fromkeys((layers.AdaptiveAvgPool, layers.AdaptiveMaxPool), _adaptive_pool),
    layers.Pad: _pad,
    layers.Upsample: _upsample,
}
