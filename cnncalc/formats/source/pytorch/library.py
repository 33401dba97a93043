"""What the dotted names under `torch`, and those of the libraries built on it, stand for."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from cnncalc.formats.importer import Const
from cnncalc.formats.pytorch.read.operators import FAMILIES, OPERATORS
from cnncalc.formats.source.python.builtins import first, is_instance, nothing
from cnncalc.formats.source.python.standard import NAMESPACE
from cnncalc.formats.source.python.values import (
    MISSING,
    Bound,
    Class,
    Context,
    Descriptor,
    Function,
    Instance,
    Refusal,
    Size,
    Unknown,
    words,
)
from cnncalc.formats.source.pytorch import constants, modules
from cnncalc.formats.source.pytorch.containers import CONTAINERS
from cnncalc.formats.source.pytorch.dtypes import CASTS, DTYPES, dtype_name
from cnncalc.formats.source.pytorch.functional import affine_grid, functional
from cnncalc.formats.source.pytorch.layers import base_class, layer_class
from cnncalc.formats.source.pytorch.modules import MODULE, is_module, note_example
from cnncalc.formats.source.pytorch.operations import operate
from cnncalc.formats.source.pytorch.tensors import NOT_IN_TORCH, PARAMETER, TENSOR, Value, stored
from cnncalc.formats.spellings.pytorch import FUNCTIONS, MODULES

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

_MAKERS = r"(zeros|ones|empty|full|rand|randn)(_like)?|sin|cos|tan|renorm"
_NOT_IN_TORCH = NOT_IN_TORCH | words("view view_as expand expand_as repeat unfold to")
_NOT_IN_F = words("matmul mm bmm").union(*(FAMILIES[each] for each in ("arithmetic", "reduction", "rearranging")))
_NOT_IN_F -= words("normalize rms_norm pad unfold pixel_shuffle pixel_unshuffle channel_shuffle")
_READY_MADE = (
    r"torchvision\.models\.((detection|segmentation|video|resnet|vgg|densenet|mobilenet\w*)\.)?"
    r"(get_model|alexnet|googlenet|(?!conv\d)[a-z]+_?[a-z_]*\d\w*|(convnext|swin|maxvit)_\w+)|timm\.(models\.)?create_model|torch\.hub\.load|"
    r"segmentation_models_pytorch\.[A-Z]\w+"
)
_STAND_INS = words(
    "MultiheadAttention TransformerEncoderLayer TransformerEncoder Conv2dNormActivation ConvNormActivation Permute MLP "
    "SqueezeExcitation StochasticDepth stochastic_depth DropPath _make_divisible to_2tuple _pair _ntuple rearrange "
    "Rearrange resize center_crop CenterCrop"
)


def _parameter(py: Interpreter, cls: Class, data: Any, requires_grad: Any = True) -> Any:
    value = stored(py, data, "param")
    if requires_grad is True and "float" not in value.operand.dtype:
        return py.fail("RuntimeError", "a parameter of integers can't be trained", "add `requires_grad=False`")
    value.set_attribute(py, "requires_grad", requires_grad)
    return value


def _autocast(py: Interpreter, device_type: Any, dtype: Any = None, enabled: Any = True, **_: Any) -> Context:
    """As in a trace, the model is on the CPU, and so is any device that is not known."""
    if isinstance(device_type, str) and device_type != "cpu":
        return Context(autocast_elsewhere=enabled is not False and (device_type, py.site))
    if isinstance(enabled, Unknown) or isinstance(dtype, Unknown):
        return Context(autocast=enabled is not False and py.unknown("has settings that only a run would give"))
    return Context(autocast=enabled and dtype_name(py, dtype, "bfloat16"))


def _wrapped(py: Interpreter, attribute: str, module: Any, *_: Any, **__: Any) -> Any:
    """The wrapper is read as the module that it has under this attribute. Its variables so far are the module's own."""
    if is_module(module):
        prefix = attribute if py.doubt is None else ""
        py.frameworks.setdefault("wrapped", {})[module] = prefix, len(py.labels.get(module, ()))
    return module


def _initialised(py: Interpreter, tensor: Any = None, *_: Any, **__: Any) -> Any:
    if isinstance(tensor, Value) and not tensor.role:
        tensor.become(py, Const(tensor.dims(py), None, tensor.operand.dtype))
    return tensor


def _set_default_dtype(py: Interpreter, dtype: Any) -> None:
    if not str(getattr(dtype, "name", dtype)).endswith(("float32", "FloatTensor")):
        help = "convert the model itself, as with `model.double()`"
        raise Refusal("unreadable-code", "this changes the type of every new tensor", help, py.site.position)


def _ready_made(py: Interpreter, *_: Any, **__: Any) -> Any:
    return py.call_blindly(MODULE, py.unknown("is a ready-made network, whose code is not in the file"))


def _summary(py: Interpreter, model: Any, input_size: Any = None, *, has_batch: bool, **_: Any) -> None:
    if is_module(model) and isinstance(input_size, tuple | list) and all(type(each) is int for each in input_size):
        note_example(py, model, [tuple(input_size[has_batch:])])


def _own_function(py: Interpreter, cls: Class, *args: Any) -> Any:
    context = Instance(NAMESPACE, (), {"save_for_backward": nothing, "mark_dirty": nothing})
    return py.call(py.attribute(cls, "forward"), args if "setup_context" in cls.names else (context, *args))


TENSOR.names["__new__"], PARAMETER.names["__new__"] = constants.of_class, _parameter
_IDENTITY = Class(
    "Identity",
    [MODULE],
    {"__init__": lambda py, layer, *_, **__: modules.initialise(py, layer), "forward": lambda py, layer, input: input},
)


@cache
def _names() -> dict[str, Any]:
    kinds = [Class(f"{word.title()}Tensor", (), TENSOR.names) for word in CASTS]
    return {
        **{f"torch.{module}{cls.name}": cls for cls in kinds for module in ("", "cuda.")},
        **{f"torch.{name}": dtype for name, dtype in DTYPES.items()},
        **{f"torch.nn.{cls.name}": cls for cls in (MODULE, PARAMETER, _IDENTITY)},
        **{f"torch.nn.{name}": cls for name, cls in CONTAINERS.items()},
        **{f"torch.nn.{name}": base_class(name) for name in ("_ConvNd", "_BatchNorm", "_InstanceNorm")},
        "torch.nn.Buffer": lambda py, data, **_: stored(py, data, "buffer"),
        **dict.fromkeys(
            ("torch.nn.DataParallel", "torch.nn.parallel.DataParallel", "torch.nn.parallel.DistributedDataParallel"),
            Bound(_wrapped, ("module",)),
        ),
        "torch.compile": Bound(_wrapped, ("_orig_mod",)),
        **dict.fromkeys(("torch.jit.script", "torch.autograd.Variable", "torch.jit.trace"), first),
        "torch.nn.functional.affine_grid": affine_grid,
        "torch.Tensor": TENSOR,
        "torch.autograd.Function": Class("Function", (), {"apply": Descriptor("classmethod", _own_function)}),
        "torch.Size": Class("Size", (), {"__new__": lambda py, cls, sizes: Size(py.listed(sizes)), "__plain__": Size}),
        **dict.fromkeys(("torch.tensor", "torch.as_tensor", "torch.from_numpy"), constants.tensor),
        **{f"torch.{name}": getattr(constants, name) for name in ("arange", "linspace", "eye", "meshgrid")},
        "torch.is_tensor": lambda py, value: is_instance(py, value, TENSOR),
        "torch.numel": lambda py, x: py.call(py.attribute(x, "numel")),
        "torch.clone": lambda py, x: py.call(py.attribute(x, "clone")),
        "torch.pi": 3.141592653589793,
        **dict.fromkeys(
            ("torch.jit.is_scripting", "torch.jit.is_tracing", "torch.onnx.is_in_onnx_export"), lambda py: False
        ),
        "torch.jit.annotate": lambda py, kind, value: value,
        "torch.jit.ScriptModule": MODULE,
        "torch._assert": lambda py, holds, message: py.fail("AssertionError", str(message)) if holds is False else None,
        "torch.utils.checkpoint.checkpoint": lambda py, function, *args, use_reentrant=None: py.call(function, args),
        **dict.fromkeys(("torch.no_grad", "torch.inference_mode"), Context(gradients=False)),
        "torch.enable_grad": Context(gradients=True),
        "torch.set_grad_enabled": lambda py, mode: Context(gradients=mode),
        "torch.nn.parallel.data_parallel": lambda py, module, inputs, *_, **__: py.call(module, (inputs,)),
        "torch.manual_seed": nothing,
        **dict.fromkeys(("torch.set_default_dtype", "torch.set_default_tensor_type"), _set_default_dtype),
        "torch.get_default_dtype": lambda py: DTYPES["float32"],
        **dict.fromkeys(("torch.autocast", "torch.amp.autocast"), _autocast),
        "torch.cuda.amp.autocast": lambda py, enabled=True, *_, **__: _autocast(py, "cuda", None, enabled),
        "torch.cpu.amp.autocast": lambda py, enabled=True, dtype=None: _autocast(py, "cpu", dtype, enabled),
        "torch.nn.SyncBatchNorm.convert_sync_batchnorm": first,
        "pytorch_lightning.LightningModule": modules.LIGHTNING,
        "torchsummary.summary": Bound(_summary, (), {"has_batch": False}),
        "torchinfo.summary": Bound(_summary, (), {"has_batch": True}),
    }


def look_up(py: Interpreter, path: str) -> Any:
    if path.startswith(("torch.nn.modules.", "torch.nn.parameter.")):
        path = re.sub(r"^torch\.nn\.(?:modules(?:\.[a-z]+)?|parameter)\.(?=[A-Z_])", "torch.nn.", path)
    module, _, name = path.rpartition(".")
    if path in _names():
        return _names()[path]
    is_einops = module.startswith("einops") and name in ("repeat", "reduce", "Reduce")
    is_norm = module.startswith("torch.nn.utils") and name in ("spectral_norm", "weight_norm")
    if name in _STAND_INS or is_einops or is_norm:
        from cnncalc.formats.source.pytorch import stand_ins

        return py.prelude(stand_ins.TEXT).names[name]
    if module == "torch.nn" and name in MODULES:
        return layer_class(name)
    plain = name.removesuffix("_")
    if module == "torch.nn.functional" and (name in FUNCTIONS or plain in OPERATORS) and plain not in _NOT_IN_F:
        return Bound(functional, (name,))
    if module == "torch" and (plain in OPERATORS or re.fullmatch(_MAKERS, name)) and plain not in _NOT_IN_TORCH:
        return Bound(operate, (name,))
    if (module == "torch.nn.init" and not name.startswith(("_", "calculate"))) or name == "trunc_normal_":
        return _initialised
    if module.startswith("torchvision.models") and name[0] != "_":
        from cnncalc.formats.source.pytorch import ready_made

        found = py.prelude(ready_made.TEXT).names.get(name)
        if isinstance(found, Function | Class):
            return found
    may_be_ready = path == "torch.hub.load" or not path.startswith(("torch.", "."))
    return _ready_made if may_be_ready and re.fullmatch(_READY_MADE, path) else MISSING
