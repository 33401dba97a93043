"""The layers that PyTorch code writes as operations on tensors: arithmetic, reductions and rearrangements."""

from __future__ import annotations

from functools import reduce
from math import prod

from cnncalc import layers
from cnncalc.core.shape import Layout, Shape, to_layout
from cnncalc.formats.python_code import Code, call
from cnncalc.formats.pytorch.write.draft import Constructor, Statement, Translation, cropping, dims, formula
from cnncalc.formats.refusal import opaque
from cnncalc.graph import Node
from cnncalc.layers.logic import COMPARISONS
from cnncalc.layers.rearrange import Regrouping

OPERATORS = {layers.Add: "+", layers.Subtract: "-", layers.Multiply: "*", layers.Divide: "/", layers.Power: "**"}
_REDUCTIONS = {
    "mean": "{{0}}.mean({})",
    "sum": "{{0}}.sum({})",
    "max": "{{0}}.amax({})",
    "min": "{{0}}.amin({})",
    "l1": "torch.linalg.vector_norm({{0}}, ord=1, {})",
    "l2": "torch.linalg.vector_norm({{0}}, {})",
    "sum_square": "{{0}}.square().sum({})",
    "logsumexp": "{{0}}.logsumexp({})",
    "argmax": "{{0}}.argmax({}).float()",
    "argmin": "{{0}}.argmin({}).float()",
}


def _stretched(node: Node) -> list[str]:
    """The operands; PyTorch would line a flat vector up with the last axis, not with the channels."""
    spread = f"[:, :{', None' * (len(node.shape) - 1)}]"
    return [
        f"{{{place}}}{spread if len(shape) < len(node.shape) else ''}" for place, shape in enumerate(node.input_shapes)
    ]


def _arithmetic(layer: layers.Layer, node: Node) -> Statement:
    operands, sign = _stretched(node), OPERATORS[type(layer)]  # type: ignore[index]
    if sign == "**" and len(operands) > 2:  # Python's operator groups from the right
        return formula(operands[0] + "".join(f".pow({exponent})" for exponent in operands[1:]))
    return formula(f" {sign} ".join(operands))


def _extreme(layer: layers.Maximum | layers.Minimum, node: Node) -> Statement:
    return formula(reduce(lambda left, right: f"torch.{layer.type_name}({left}, {right})", _stretched(node)))


def _binary(layer: layers.Binary, node: Node) -> Statement:
    function = f"logical_{layer.op}" if layer.op in ("and", "or", "xor") else "eq" if layer.op == "equal" else layer.op
    return formula(f"torch.{function}({', '.join(_stretched(node))}){'.float()' * (layer.op in COMPARISONS)}")


def concat(layer: layers.Concat, node: Node, unbatched: frozenset[int] = frozenset()) -> Statement:
    """The operands at the places in `unbatched` come from constants alone, and `cat` does not broadcast."""
    places = range(len(node.sources))
    batched = next((place for place in places if place not in unbatched), None)
    expansion = "" if batched is None else f".expand({{{batched}}}.size(0){', -1' * len(node.shape)})"
    operands = (f"{{{place}}}{expansion if place in unbatched else ''}" for place in places)
    return formula(f"torch.cat([{', '.join(operands)}], dim={layer.axis + 1})")


def _matmul(layer: layers.Matmul, node: Node) -> Statement:
    left, right = node.input_shapes
    rank = max(len(left), len(right), 2)
    first = _in_order("{0}", left, layer.layout) + ".unsqueeze(1)" * (rank - len(left))
    second = _in_order("{1}", right, layer.layout) + ".unsqueeze(2)" * (len(right) == 1)
    product = f"torch.matmul({first}, {second}{'.unsqueeze(1)' * (rank - max(len(right), 2))})"
    if 1 in (len(left), len(right)):
        product += call(".reshape", -1, *to_layout(node.shape, layer.layout))
    return formula(_from_order(product, node.shape, layer.layout))


def _in_order(tensor: str, shape: Shape, layout: Layout) -> str:
    return f"{tensor}.movedim(1, -1)" if layout == "channels_last" and len(shape) > 1 else tensor


def _from_order(tensor: str, shape: Shape, layout: Layout) -> str:
    return f"{tensor}.movedim(-1, 1)" if layout == "channels_last" and len(shape) > 1 else tensor


def _regroup(layer: Regrouping, node: Node) -> Statement:
    old, new = node.input_shapes[0], node.shape
    # The two orders are the same where there is one channel or one position.
    source = "{0}" if prod(old) in (old[0], prod(old[1:])) else _in_order("{0}", old, layer.layout)
    if len(new) == 1:
        return Statement(Constructor("nn.Flatten")) if source == "{0}" else formula(f"{source}.flatten(1)")
    layout = "channels_first" if prod(new) in (new[0], prod(new[1:])) else layer.layout
    written = layer.stated_sizes
    if prod(new) == max(new) > 1:  # so that blocks of any width can share the line
        written = tuple(1 if size == 1 else -1 for size in new)
    sizes = to_layout(written, layout)
    return formula(_from_order(call(f"{source}.reshape", Code("{0}.size(0)"), *sizes), new, layout))


def _slice(layer: layers.Slice, node: Node) -> Statement:
    source, start, stop, step = "{0}", layer.start, layer.stop, layer.step
    if step < 0:  # tensors take no negative step
        last, taken = node.input_shapes[0][layer.axis] - 1, layer.positions(node.input_shapes[0])
        source, start, stop, step = f"{{0}}.flip({layer.axis + 1})", last - taken[0], last - taken[-1] + 1, -step
    bounds = f"{start or ''}:{'' if stop is None else stop}{f':{step}' if step > 1 else ''}"
    return formula(f"{source}[{':, ' * (layer.axis + 1)}{bounds}]")


def _crop(layer: layers.Crop, node: Node) -> Statement:
    return formula("center_crop({0}, {1})" if node.like else "{0}" + cropping(layer.amounts(node.input_shapes)))


def _pixel_shuffle(layer: layers.PixelShuffle | layers.PixelUnshuffle, node: Node) -> Statement:
    if len(node.shape) == 3:
        return Statement(Constructor(f"nn.{type(layer).__name__}", 1, factor=layer.factor))
    split, order = layer.as_permutation(node.input_shapes[0], node.shape)
    moved = call("{0}.reshape", -1, *split) + call(".permute", 0, *(axis + 1 for axis in order))
    return formula(moved + call(".reshape", -1, *node.shape))


def _channel_shuffle(layer: layers.ChannelShuffle, node: Node) -> Statement:
    if len(node.shape) > 1:
        return Statement(Constructor("nn.ChannelShuffle", 1, groups=layer.groups))
    return formula(f"{{0}}.unflatten(1, ({layer.groups}, -1)).transpose(1, 2).flatten(1)")


def _reduce(layer: layers.Reduce, node: Node) -> Statement:
    keep = ", keepdim=True" if layer.keepdims else ""
    if layer.op == "prod":  # it takes one axis at a time
        reduced = "{0}" + "".join(f".prod(dim={axis + 1}{keep})" for axis in sorted(layer.axes, reverse=True))
    else:
        reduced = _REDUCTIONS[layer.op].format(f"dim={dims(layer.axes)}{keep}")
    nothing_left = len(layer.axes) == len(node.input_shapes[0]) and not layer.keepdims
    return formula(f"{reduced}.unsqueeze(1)" if nothing_left else reduced)


def _constant(layer: layers.Constant, node: Node) -> Statement:
    size = (1, *layer.shape)
    data = Constructor("torch.randn", 1, size=size)
    if layer.value is not None:
        data = Constructor("torch.full", 2, size=size, value=float(layer.value))
    holder = "nn.Parameter" if layer.kind == "param" else "nn.Buffer"
    module = Constructor(holder, 1, data=data, persistent=False if layer.kind == "fixed" else None)
    return Statement(module, "{module}", {"value": ""})


STATEMENTS: dict[type[layers.Layer], Translation] = {
    **dict.fromkeys(OPERATORS, _arithmetic),
    layers.Maximum: _extreme,
    layers.Minimum: _extreme,
    layers.Binary: _binary,
    layers.Where: lambda _, node: formula("torch.where({} != 0, {}, {})".format(*_stretched(node))),
    layers.Concat: concat,
    layers.Matmul: _matmul,
    layers.Math: lambda layer, _: formula(f"{'F' if layer.op == 'softsign' else 'torch'}.{layer.op}({{0}})"),
    layers.Clip: lambda layer, _: formula(call("{0}.clamp", min=layer.min, max=layer.max)),
    layers.Reduce: _reduce,
    layers.Flatten: _regroup,
    layers.Reshape: _regroup,
    layers.Permute: lambda layer, _: formula(call("{0}.permute", 0, *(axis + 1 for axis in layer.order))),
    layers.Slice: _slice,
    layers.Crop: _crop,
    layers.PixelShuffle: _pixel_shuffle,
    layers.PixelUnshuffle: _pixel_shuffle,
    layers.ChannelShuffle: _channel_shuffle,
    **dict.fromkeys((layers.Operator, layers.Custom), opaque),
    layers.Constant: _constant,
}
