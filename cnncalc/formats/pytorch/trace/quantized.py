"""The operators of a module that was converted to int8, as the ordinary ones that they stand for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from cnncalc.formats.importer import Const, unsupported
from cnncalc.formats.pytorch.trace.tensors import dtype_name
from cnncalc.graph import Array

if TYPE_CHECKING:
    from cnncalc.formats.pytorch.trace.tracer import Tracer

DTYPE = torch.uint8  # a tensor without data can't have a quantised type
_SETTINGS = {"q_scale": 1.0, "q_zero_point": 0}
_CONVERSIONS = ("quantize_per_tensor", "dequantize", *_SETTINGS)
OF_ATEN = (*_CONVERSIONS, "quantized_lstm", "quantized_gru")
# Names that differ from ATen's, and how many arguments come before the result's scale.
_PLAIN = {
    **dict.fromkeys(("add", "mul", "cat", "matmul", "leaky_relu", "softmax"), ("", 2)),
    **dict.fromkeys(("relu6", "hardswish", "sigmoid", "elu"), ("", 1)),
    **dict.fromkeys(("batch_norm", "batch_norm1d", "batch_norm2d", "batch_norm3d"), ("batch_norm", 5)),
    **{f"{name}_scalar": (name, 2) for name in ("add", "mul")},
    "layer_norm": ("", 5),
    "group_norm": ("", 5),
    "instance_norm": ("", 3),
    "dropout": ("", 1),
}


def run(tracer: Tracer, name: str, args: Sequence[Any]) -> Any:
    if name in _CONVERSIONS:
        tracer.quantized_dtype = DTYPE
        dtype = torch.float32 if name == "dequantize" else DTYPE
        return _SETTINGS[name] if name in _SETTINGS else tracer.record("to", args[:1], dtype)
    path = tracer.forward.visits[-1].path
    if name in OF_ATEN:
        arrays = []
        for index, cell in enumerate(args[2]):
            sides = enumerate(cell.__getstate__()[0][4], 2 * index)
            pairs = [_weights(f"{path}.{side}", *each.__getstate__()[0][:2]) for side, each in sides]
            arrays += [pair[0] for pair in pairs] + [pair[1] for pair in pairs if args[3]]
        return tracer.record(name.removeprefix("quantized_"), (*args[:2], arrays, *args[3:9]), torch.float32)
    if name.startswith("embedding_") and "bag" not in name:
        return tracer.record("embedding", (_weights(path, args[0].unpack(), None)[0], args[1]), torch.float32)
    dtype = torch.float32 if "dynamic" in name else DTYPE
    fused, name = "_relu" in name.replace("leaky_relu", ""), name.partition("_dynamic")[0]
    name = name.replace("_relu", "") if fused else name
    if name == "linear" or name.startswith("conv"):
        packed = args[1]
        weights = _weights(path, *torch.ops.quantized.linear_unpack(packed) if name == "linear" else packed.unpack())
        keys = ["stride", "padding", "dilation", "groups"] * (name != "linear")
        keys += ["output_padding"] * ("transpose" in name)
        settings = {key: getattr(packed, key)() for key in keys}
        if name.endswith("1d"):  # packed as 2-D, with a height of 1
            weights[0] = weights[0]._replace(dims=(*weights[0].dims[:2], weights[0].dims[-1]))
            settings = {key: value if key == "groups" else value[-1:] for key, value in settings.items()}
        result = tracer.record(name, (args[0], *weights), dtype, **settings)
    elif name in _PLAIN:
        result = tracer.record(_PLAIN[name][0] or name, args[: _PLAIN[name][1]], dtype)
    else:
        raise tracer.refuse(unsupported(f"calls the int8 operator `{name}`", "read the module before it is converted"))
    return tracer.record("relu_", [result], dtype) if fused else result


def _weights(path: str, weight: torch.Tensor, bias: torch.Tensor | None) -> list[Const]:
    """Packed weights are no parameters to PyTorch, but they are what the module has learned."""
    weight = weight if weight.is_quantized else weight.half()  # unpacking has widened it
    arrays = [
        Array(f"{path}.{name}".lstrip("."), tuple(tensor.shape), dtype_name(tensor.dtype), "param", False)
        for name, tensor in (("weight", weight), ("bias", bias))
        if tensor is not None
    ]
    consts = [Const(array.shape, None, array.dtype, (array,)) for array in arrays]
    if weight.is_quantized:
        count = 1 if weight.qscheme() == torch.per_tensor_affine else weight.q_per_channel_scales().numel()
        scales = (
            Array(f"{path}.{name}", (count,), dtype, "buffer")
            for name, dtype in (("scales", "float32"), ("zero_points", "int32"))
        )
        consts[0] = consts[0]._replace(scales=tuple(scales))
    return consts
