"""What the dotted names under `torch`, and those of the libraries built on it, stand for."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from cnncalc.formats.importer import Const
from cnncalc.formats.pytorch.read.operation import ints
from cnncalc.formats.pytorch.read.operators import OPERATORS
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
    words,
)
from cnncalc.formats.source.pytorch import modules
from cnncalc.formats.source.pytorch.layers import base_class, layer_class
from cnncalc.formats.source.pytorch.modules import MODULE, is_module, note_example
from cnncalc.formats.source.pytorch.operations import affine_grid, functional, operate
from cnncalc.formats.source.pytorch.tensors import DTYPES, PARAMETER, TENSOR, Dtype, Value, constant
from cnncalc.formats.spellings.pytorch import FUNCTIONS, MODULES

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

_MOST_VALUES = 4096
_MAKERS = r"(zeros|ones|empty|full|rand|randn)(_like)?|sin|cos|tan|renorm"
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


def _tensor(py: Interpreter, data: Any, dtype: Any = None, **_: Any) -> Any:
    if isinstance(data, Value):
        return data
    dims, level = list[int](), [data]
    while level and not any(isinstance(each, int | float) for each in level):
        rows = [
            [each.numbers(py)[0]] if isinstance(each, Value) and not each.dims(py) else py.listed(each)
            for each in level
        ]
        dims, level = [*dims, *{len(row) for row in rows}], [each for row in rows for each in row]
        if len(dims) > 8:
            raise ValueError
    own = "float32" if float in map(type, level) else "int64"
    values = (
        tuple(level) if len(level) <= _MOST_VALUES and all(isinstance(each, int | float) for each in level) else None
    )
    return constant(py, dims, dtype.name if isinstance(dtype, Dtype) else own, values=values)


def _legacy_tensor(py: Interpreter, *args: Any, dtype: str = "float32") -> Any:
    is_data = len(args) == 1 and not isinstance(py.known(args[0]), int | Size)
    return _tensor(py, args[0], DTYPES[dtype]) if is_data else constant(py, ints(*args), dtype)


def _arange(py: Interpreter, *bounds: Any, dtype: Any = None, **options: Any) -> Any:
    given = py.known([*bounds, *(options[key] for key in ("start", "end", "step") if key in options)])
    start, end, step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
    count = max(int(-((start - end) // step)), 0)
    values = tuple(start + at * step for at in range(count)) if count <= _MOST_VALUES else None
    own = "float32" if float in map(type, given) else "int64"
    return constant(py, [count], dtype.name if isinstance(dtype, Dtype) else own, values=values)


def _linspace(py: Interpreter, start: float, end: float, steps: int, **_: Any) -> Any:
    from cnncalc.formats.source.python.vectors import spaced

    return constant(py, [steps], values=tuple(spaced(start, end, steps)) if steps <= _MOST_VALUES else None)


def _meshgrid(py: Interpreter, *vectors: Any, indexing: str = "ij") -> Any:
    listed: Any = ints(*vectors)
    dims = [py.known(each).dims(py)[0] for each in listed]
    return tuple(
        constant(py, [dims[1], dims[0], *dims[2:]] if indexing == "xy" else dims, each.operand.dtype) for each in listed
    )


def _parameter(py: Interpreter, data: Any, requires_grad: Any = True) -> Value:
    value = Value(py, Const(py.known(data).dims(py), None, data.operand.dtype), "param")
    value.names["requires_grad"] = py.truth(requires_grad)
    return value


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


def _reparametrised(kind: str) -> Any:
    """The weight stays one array of its size, and what is kept beside it counts with it."""

    def wrap(py: Interpreter, module: Instance, name: str = "weight", dim: int | None = None, **_: Any) -> Instance:
        from cnncalc.formats.source.pytorch.stand_ins import TEXT

        py.call(py.prelude(TEXT).names[kind], (module, name) if dim is None else (module, name, dim))
        return module

    return wrap


def _set_default_dtype(py: Interpreter, dtype: Any) -> None:
    if dtype is not DTYPES["float32"]:
        help = "convert the model itself, as with `model.double()`"
        raise Refusal("unreadable-code", "this changes the type of every new tensor", help, py.site.position)


def _ready_made(py: Interpreter, *_: Any, **__: Any) -> Any:
    why = "is a ready-made network, whose code is not in the file"
    return py.call_blindly(MODULE, py.unknown(why))


def _summary(py: Interpreter, model: Any, input_size: Any = None, *, has_batch: bool, **_: Any) -> None:
    if is_module(model) and isinstance(input_size, tuple | list) and all(type(each) is int for each in input_size):
        note_example(py, model, [tuple(input_size[has_batch:])])


def _own_function(py: Interpreter, cls: Class, *args: Any) -> Any:
    context = Instance(NAMESPACE, (), {"save_for_backward": nothing, "mark_dirty": nothing})
    return py.call(py.attribute(cls, "forward"), args if "setup_context" in cls.names else (context, *args))


def _checkpoint(py: Interpreter, function: Any, *args: Any, use_reentrant: Any = None) -> Any:
    return py.call(function, args)


TENSOR.names["__new__"] = lambda py, cls, *args: _legacy_tensor(py, *args)
PARAMETER.names["__new__"] = lambda py, cls, *args, **kwargs: _parameter(py, *args, **kwargs)
_IDENTITY = Class(
    "Identity",
    [MODULE],
    {"__init__": lambda py, layer, *_, **__: modules.initialise(py, layer), "forward": lambda py, layer, input: input},
)


@cache
def _names() -> dict[str, Any]:
    return {
        **{f"torch.{name}": dtype for name, dtype in DTYPES.items()},
        **{
            f"torch.nn.{cls.name}": cls
            for cls in (MODULE, modules.SEQUENTIAL, modules.MODULE_LIST, modules.MODULE_DICT, PARAMETER, _IDENTITY)
        },
        **{f"torch.nn.{name}": base_class(name) for name in ("_ConvNd", "_BatchNorm", "_InstanceNorm")},
        "torch.nn.ParameterList": modules.MODULE_LIST,
        "torch.nn.ParameterDict": modules.MODULE_DICT,
        **dict.fromkeys(
            ("torch.nn.DataParallel", "torch.nn.parallel.DataParallel", "torch.nn.parallel.DistributedDataParallel"),
            Bound(_wrapped, ("module",)),
        ),
        "torch.compile": Bound(_wrapped, ("_orig_mod",)),
        **dict.fromkeys(("torch.jit.script", "torch.autograd.Variable", "torch.jit.trace"), first),
        **{
            f"torch.nn.utils.{module}{kind}": _reparametrised(kind)
            for kind in ("spectral_norm", "weight_norm")
            for module in ("", "parametrizations.")
        },
        "torch.nn.functional.affine_grid": affine_grid,
        "torch.Tensor": TENSOR,
        "torch.FloatTensor": _legacy_tensor,
        "torch.LongTensor": Bound(_legacy_tensor, (), {"dtype": "int64"}),
        "torch.autograd.Function": Class("Function", (), {"apply": Descriptor("classmethod", _own_function)}),
        "torch.Size": Class("Size", (), {"__new__": lambda py, cls, sizes: Size(py.listed(sizes)), "__plain__": Size}),
        **dict.fromkeys(("torch.tensor", "torch.as_tensor", "torch.from_numpy"), _tensor),
        "torch.arange": _arange,
        "torch.linspace": _linspace,
        "torch.meshgrid": _meshgrid,
        "torch.eye": lambda py, n, m=None, **_: constant(py, (n, n if m is None else m)),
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
        "torch.utils.checkpoint.checkpoint": _checkpoint,
        **dict.fromkeys(("torch.no_grad", "torch.inference_mode"), Context("gradients", False)),
        "torch.enable_grad": Context("gradients", True),
        "torch.set_grad_enabled": lambda py, mode: Context("gradients", mode),
        "torch.nn.parallel.data_parallel": lambda py, module, inputs, *_, **__: py.call(module, (inputs,)),
        "torch.manual_seed": nothing,
        "torch.set_default_dtype": _set_default_dtype,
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
    if name in _STAND_INS or (module.startswith("einops") and name in ("repeat", "reduce", "Reduce")):
        from cnncalc.formats.source.pytorch.stand_ins import TEXT

        return py.prelude(TEXT).names[name]
    if module == "torch.nn" and name in MODULES:
        return layer_class(name)
    if module == "torch.nn.functional" and (name in FUNCTIONS or name.removesuffix("_") in OPERATORS):
        return Bound(functional, (name,))
    if module == "torch" and (name.removesuffix("_") in OPERATORS or re.fullmatch(_MAKERS, name)):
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
