"""Keras's dense layers, look-up tables and normalisations."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from cnncalc import layers
from cnncalc.core.shape import to_layout
from cnncalc.formats.importer import Const, Tensor
from cnncalc.formats.importer.arithmetic import combined, unit_mean_square
from cnncalc.formats.importer.images import affine, on_images
from cnncalc.formats.importer.matrices import dense, einsum, embedded, spelled_out
from cnncalc.formats.importer.reshaping import reshaped, transposed
from cnncalc.formats.keras.read.activations import activate
from cnncalc.formats.keras.read.call import Call, Translation
from cnncalc.formats.keras.read.fields import is_integer, listed

QUANTISED = ("Dense", "EinsumDense", "Embedding")  # the layers that can have an int8 policy


def unread(call: Call, role: str, size: int, dtype: str = "") -> list[str]:
    """A row for values that Keras keeps among its weights, and so counts, but that inference does not read."""
    (array,) = call.weight(role, (size,), "buffer", dtype).arrays
    return [] if array.key in call.importer.holders else [call.store(array)]


def keeping(call: Call, result: Tensor, rows: Sequence[str]) -> Tensor:
    call.builder.keep_with(result.node, rows)
    return result


def projected(call: Call, x: Tensor, units: int, bias: bool, role: str = "") -> Tensor:
    """A dense layer on the last axis. In int8 it has a scale for each unit."""
    kernel = call.kernel((x.dims[-1], units), units, role) if call.is_adapted else None
    return dense(call, x, units, bias, kernel, role=role)


def _einsum_dense(call: Call) -> Tensor:
    x, bias, equation = call.x, call.text("bias_axes", ""), call.text("equation")
    (given, *others), result = spelled_out(equation.replace(" ", ""), [len(x.dims)])
    kernel = others[0] if len(others) == 1 else ""
    sizes = dict(zip(result[::-1], listed(call.get("output_shape"))[::-1], strict=False))
    sizes |= dict(zip(given, x.dims, strict=False))
    if (
        len(given) != len(x.dims)
        or not kernel
        or not all(is_integer(sizes.get(each)) and sizes[each] > 0 for each in kernel + bias)
    ):
        raise call.refuse(f"with the equation {equation}")
    on_last_axis = kernel == given[-1] + result[-1:] and given[:-1] == result[:-1] and given != result
    if on_last_axis and bias in ("", result[-1:]):
        return activate(call, projected(call, x, sizes[result[-1]], bool(bias)))
    if given == result and set(kernel) <= set(given) and not call.is_adapted:
        x, axes = call.along(x, map(given.index, kernel))
        x = call.apply(layers.Scale(axes=tuple(sorted(axes))), x)
    else:
        scales = prod(sizes[letter] for letter in kernel if letter in result)
        x = einsum(call, equation, [x, call.kernel(tuple(sizes[letter] for letter in kernel), scales)])
    if bias:
        offsets = call.weight("bias", tuple(sizes[letter] if letter in bias else 1 for letter in result))
        x = combined(call, layers.Add, [x, offsets], "bias")
    return activate(call, x)


def _layer_scale(call: Call) -> Tensor:
    if not call.has("projection_dim"):
        raise call.refuse("other than ConvNeXt's in `keras.applications`")
    x, axes = call.along(call.x, [-1])
    return call.apply(layers.Scale() if axes == (0,) else layers.Scale(axes=axes), x)


def _embedding(call: Call) -> Tensor:
    if "int" in str(call.dtype):  # early Keras 2 wrote the type of the codes there
        call.dtype = call.weight_dtype = "float32"
    if call.flag("mask_zero"):
        call.simplify()
    words, size = call.integer("input_dim"), call.integer("output_dim")
    return embedded(call, call.x, words, size, call.kernel((words, size), words) if call.is_adapted else None)


def _affine(call: Call) -> dict[str, Any]:
    return {"eps": call.number("epsilon", 1e-3), **affine(call.flag("scale", True), call.flag("center", True))}


def _as_channels(call: Call, layer: layers.Layer, axes: Sequence[int]) -> Tensor:
    """Add a layer that keeps its input's shape and takes these axes, together, as its channels."""
    x, rank = call.along(call.x, axes)[0], len(call.x.dims)
    if list(axes) == [1 if call.layout == "channels_first" else rank - 1]:
        return on_images(call, layer, x)
    rest = [axis for axis in range(1, rank) if axis not in axes]
    order = [0, *axes, *rest] if call.layout == "channels_first" else [0, *rest, *axes]
    moved = transposed(call, x, order, "gather")
    merged = to_layout((prod(x.dims[axis] for axis in axes), *(x.dims[axis] for axis in rest)), call.layout)
    result = on_images(call, layer, reshaped(call, moved, (-1, *merged), "merge"))
    result = reshaped(call, result, call.full_dims(moved), "unmerge")
    return transposed(call, result, sorted(range(rank), key=order.__getitem__), "scatter")


def _batch_norm(call: Call) -> Tensor:
    axes = call.axes(call.x) if call.has("axis") else [len(call.x.dims) - 1]
    if call.importer.keras_2 and call.weight_dtype in ("float16", "bfloat16"):
        call.weight_dtype = "float32"
    rows = unread(call, "renorm", 3 * prod(call.x.dims[axis] for axis in axes)) if call.flag("renorm", False) else ()
    return keeping(call, _as_channels(call, layers.BatchNorm(**_affine(call)), axes), rows)


def _layer_norm(call: Call) -> Tensor:
    if call.flag("rms_scaling", False):
        call.simplify()  # it divides by the deviation, but leaves the mean in
        call.values = {**call.values, "scale": True, "center": False}
    x, axes = call.along(call.x, call.axes(call.x))
    return call.apply(layers.LayerNorm(axes=tuple(sorted(axes)), **_affine(call)), x)


def _group_norm(call: Call) -> Tensor:
    groups, settings = call.integer("groups"), _affine(call)
    one_a_channel = layers.InstanceNorm(**{"affine": True} | settings)
    layer = one_a_channel if groups == -1 else layers.GroupNorm(groups=groups, **settings)
    return _as_channels(call, layer, call.axes(call.x))


def _rms_norm(call: Call) -> Tensor:
    x, axes = call.along(call.x, call.axes(call.x))
    normalised = unit_mean_square(call, x, call.axes(x), call.number("epsilon"), "normalize")
    return call.apply(layers.Scale(axes=tuple(sorted(axes))), normalised)


def _norm_function(call: Call) -> Tensor:
    """`ops.layer_normalization` and `ops.rms_normalization` are given their scale and shift, if they have any."""
    x, axes = call.x, call.axes(call.x) if call.has("axis") else [len(call.x.dims) - 1]
    epsilon, dims = call.number("epsilon", 1e-7), tuple(size if at in axes else 1 for at, size in enumerate(x.dims))
    if call.flag("rms_scaling", False):
        call.simplify()
    if "rms" in call.kind.lower():
        x = unit_mean_square(call, x, axes, epsilon)
    else:
        x, numbers = call.along(x, axes)
        x = call.apply(layers.LayerNorm(axes=tuple(sorted(numbers)), eps=epsilon, affine=False), x)
    for kind, key in ((layers.Multiply, "gamma|scale"), (layers.Add, "beta")):
        if call.has(key):
            given = call.operand(call.get(key))
            is_listed = isinstance(given, Const) and given.size == prod(dims)
            x = combined(call, kind, [x, given._replace(dims=dims) if is_listed else given], key.partition("|")[0])
    return x


def _normalization(call: Call) -> Tensor:
    x = call.x
    axes = [] if call.values.get("axis", -1) is None else call.axes(x)
    if not call.has("mean"):  # `adapt` keeps a mean, a variance and the count of values that it has seen
        rows = unread(call, "count", 1, "int64" if call.importer.keras_2 else "int32")
        return keeping(call, _as_channels(call, layers.BatchNorm(affine=False, eps=1e-14), axes), rows)
    dims = tuple(size if axis in axes else 1 for axis, size in enumerate(x.dims))

    def statistic(key: str, power: float) -> Const:
        given = call.operand(call.get(key))
        if not isinstance(given, Const) or given.size not in (1, prod(dims), *(dims[axis] for axis in axes[-1:])):
            raise call.misfit(f"has {prod(given.dims)} values of its {key}, but normalises {prod(dims)} features")
        value = given.uniform
        return Const(dims if given.size > 1 else (), fill=value if power == 1 else value and abs(value) ** power)

    mean, deviation = statistic("mean", 1), statistic("variance", 0.5)
    if call.flag("invert"):
        return combined(call, layers.Add, [combined(call, layers.Multiply, [x, deviation], "spread"), mean])
    return combined(call, layers.Divide, [combined(call, layers.Subtract, [x, mean], "center"), deviation])


LAYERS: dict[str, Translation] = {
    "Dense": lambda call: activate(call, projected(call, call.x, call.integer("units"), call.flag("use_bias"))),
    "EinsumDense": _einsum_dense,
    "Embedding": _embedding,
    **dict.fromkeys(("BatchNormalization", "SyncBatchNormalization"), _batch_norm),
    "LayerNormalization": _layer_norm,
    "GroupNormalization": _group_norm,
    "RMSNormalization": _rms_norm,
    "Normalization": _normalization,
    "LayerScale": _layer_scale,
}
OPERATIONS: dict[str, Translation] = dict.fromkeys(("layer_normalization", "rms_normalization"), _norm_function)
