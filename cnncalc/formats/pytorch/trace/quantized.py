"""The operators of a module that was converted to int8, as the ordinary ones that they stand for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from cnncalc.formats.importer import Const, unsupported
from cnncalc.formats.importer.tensors import stored
from cnncalc.formats.pytorch.trace.tensors import dtype_name
from cnncalc.graph import Array
from cnncalc.layers.base import Role

if TYPE_CHECKING:
    from cnncalc.formats.pytorch.trace.tracer import Tracer

DTYPE = torch.uint8  # a tensor without data can't have a quantised type
_SETTINGS = {"q_scale": 1.0, "q_zero_point": 0}
_CONVERSIONS = ("quantize_per_tensor", "quantize_per_channel", "dequantize")
OF_ATEN = (*_SETTINGS, *_CONVERSIONS, "quantized_lstm", "quantized_gru")
_HOLDERS = ("_packed_params", "_packed_weight", "_all_weight_values", "param")  # attributes that add nothing to a path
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


class PackedWeights:
    """They are no parameters to PyTorch, but they are what the module has learned."""

    def __init__(self, module: torch.nn.Module) -> None:
        # Each look at a packed object gives another wrapper, which can't be compared but has the same hash.
        self._packed: dict[int, tuple[str, Any]] = {}
        for path, inner in module.named_modules():
            scripted = _HOLDERS if isinstance(inner, torch.jit.ScriptModule) else ()
            for name, each in (vars(inner) | {name: getattr(inner, name, None) for name in scripted}).items():
                if isinstance(each, torch.ScriptObject) and name != "_c" and "ParamsBase" in each._type().name():
                    parts = [part.lstrip("_") for part in (*path.split("."), name) if part and part not in _HOLDERS]
                    self._packed.setdefault(hash(each), (".".join(parts), each))

    def of(self, packed: Any) -> list[Const]:
        """Its weights, and then its biases."""
        path, _ = self._packed.setdefault(hash(packed), (f"packed{len(self._packed)}", packed))
        kind = packed._type().name()
        if kind == "CellParamsBase":
            sides = [each.__getstate__()[0][:2] for each in packed.__getstate__()[0][4]]
            return _by_kind(_unpacked(f"{path}.{side}", *each) for side, each in zip(("ih", "hh"), sides, strict=True))
        if kind == "LinearPackedParamsBase":
            return _unpacked(path, *torch.ops.quantized.linear_unpack(packed))
        return _unpacked(path, packed.unpack()) if "Embedding" in kind else _unpacked(path, *packed.unpack())

    def arrays(self) -> list[Array]:
        consts = [const for _, packed in self._packed.values() for const in self.of(packed)]
        return [array for const in consts for array in const.arrays + const.scales]


def run(tracer: Tracer, name: str, args: Sequence[Any]) -> Any:
    if name in _SETTINGS:
        return _SETTINGS[name]
    if name in _CONVERSIONS:
        return _converted(tracer, name, args)
    if name in OF_ATEN:
        arrays = [array for cell in args[2] for array in tracer.packed.of(cell)[: 4 if args[3] else 2]]
        return tracer.record(name.removeprefix("quantized_"), (*args[:2], arrays, *args[3:9]), torch.float32)
    if name.startswith("embedding_") and "bag" not in name:
        return tracer.record("embedding", (*tracer.packed.of(args[0]), args[1]), torch.float32)
    dtype = torch.float32 if "dynamic" in name else DTYPE
    name = name.removeprefix("quantized_").partition("_dynamic")[0]
    if name.endswith("_cell"):
        return tracer.record(name, (*args[:2], *_by_kind(map(tracer.packed.of, args[2:4]))), dtype)
    fused = "_relu" in name.replace("leaky_relu", "")
    name = name.replace("_relu", "") if fused else name
    if name == "linear":
        result = tracer.record(name, (args[0], *tracer.packed.of(args[1])), dtype)
    elif name.startswith("conv"):
        result = _convolution(tracer, name, args[0], args[1], dtype)
    elif name in _PLAIN:
        result = tracer.record(_PLAIN[name][0] or name, args[: _PLAIN[name][1]], dtype)
    else:
        raise tracer.refuse(unsupported(f"calls the int8 operator `{name}`", "read the module before it is converted"))
    return tracer.record("relu_", [result], dtype) if fused else result


def _converted(tracer: Tracer, name: str, args: Sequence[Any]) -> Any:
    tracer.note_read([each for each in args[1:] if isinstance(each, torch.Tensor) and not tracer.slots.is_live(each)])
    if not tracer.slots.is_live(args[0]):  # a weight is as wide as it is stored
        return args[0]
    tracer.quantized_dtype = DTYPE
    return tracer.record("to", args[:1], torch.float32 if name == "dequantize" else DTYPE)


def _convolution(tracer: Tracer, name: str, x: torch.Tensor, packed: Any, dtype: torch.dtype) -> Any:
    weight, *bias = tracer.packed.of(packed)
    keys = ["stride", "padding", "dilation"] + ["output_padding"] * ("transpose" in name)
    settings = {key: getattr(packed, key)() for key in keys}
    if name.endswith("1d"):  # packed as 2-D, with a height of 1
        weight = weight._replace(dims=(*weight.dims[:2], weight.dims[-1]))
        settings = {key: sizes[-1:] for key, sizes in settings.items()}
    return tracer.record(name, (x, weight, *bias), dtype, groups=packed.groups(), **settings)


def _by_kind(sides: Iterable[Sequence[Const]]) -> list[Const]:
    """The weights for a cell's input and for its state, and then their biases."""
    return [each for alike in zip(*sides, strict=True) for each in alike]


def _unpacked(path: str, weight: torch.Tensor, bias: torch.Tensor | None = None) -> list[Const]:
    def array(name: str, shape: Sequence[int], dtype: torch.dtype, role: Role = "param") -> Array:
        return Array(f"{path}.{name}".lstrip("."), tuple(shape), dtype_name(dtype), role, False)

    # Unpacking has widened a weight that is not quantised.
    matrix = stored(array("weight", weight.shape, weight.dtype if weight.is_quantized else torch.float16))
    if weight.is_quantized:
        count = 1 if weight.qscheme() == torch.per_tensor_affine else weight.q_per_channel_scales().numel()
        scales = array("scales", [count], torch.float32, "buffer"), array("zero_points", [count], torch.int32, "buffer")
        matrix = matrix._replace(scales=scales)
    return [matrix] if bias is None else [matrix, stored(array("bias", bias.shape, bias.dtype))]
