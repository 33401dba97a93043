"""What the dotted names under `keras` and `tensorflow` stand for."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from cnncalc.core.dtypes import checked_dtype
from cnncalc.formats.importer import Const
from cnncalc.formats.keras.read.table import is_known
from cnncalc.formats.source.keras.built_in import layer_class, merged
from cnncalc.formats.source.keras.layers import LAYER, global_policy
from cnncalc.formats.source.keras.models import INPUT_LAYER, MODEL, SEQUENTIAL, make_input
from cnncalc.formats.source.keras.symbols import Constant, Operand, operation, plain, session
from cnncalc.formats.source.python.builtins import nothing
from cnncalc.formats.source.python.values import MISSING, Bound, Needed, Size
from cnncalc.formats.spellings.keras import LAYERS

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

_MERGES = ("add", "subtract", "multiply", "average", "maximum", "minimum", "concatenate", "dot")
_WITH_OPERATIONS = r"keras\.(ops(\.(nn|numpy|image|linalg))?|activations|backend)|tensorflow(\.(nn|math|image|linalg))?"
_WITH_SETTINGS = ("", "backend.", "config.", "utils.", "dtype_policies.", "mixed_precision.")
_ORDERINGS = {"th": "channels_first", "tf": "channels_last"}
_READY_MADE = r"keras\.applications\.(\w+\.)?[A-Z]\w+"
_FILLS = {"zeros": 0.0, "ones": 1.0, "normal": None, "uniform": None, "random_normal": None, "random_uniform": None}
# These take their arguments in another order, or mean something else, than the operation of that name.
_UNLIKE = ("keras.backend.repeat", "tensorflow.nn.max_pool", "tensorflow.norm")


def _set_data_format(py: Interpreter, data_format: Any) -> None:
    py.changing(session(py).settings)["data_format"] = data_format


def _set_policy(py: Interpreter, policy: Any) -> None:
    settings, session(py).is_policy_fixed = py.changing(session(py).settings), True
    settings["policy"] = settings["floatx"] if policy is None else policy


def _set_floatx(py: Interpreter, value: Any) -> None:
    settings = py.changing(session(py).settings)
    settings.update(floatx=value, policy=settings["policy"] if session(py).is_policy_fixed else value)


def _clear_session(py: Interpreter, free_memory: Any = True) -> None:
    _set_policy(py, None)
    session(py).counts, session(py).is_policy_fixed = {}, False


def _tensor(value: Any) -> Operand:
    if not isinstance(value, Operand):
        raise ValueError
    return value


def _filled(py: Interpreter, fill: float | None, /, shape: Any, *_: Any, dtype: Any = None, **__: Any) -> Constant:
    dims = tuple(py.known(py.listed(shape)))
    if not all(type(size) is int for size in dims):
        raise Needed(py.unknown("has a size that is left open").but(trusted=True))
    return Constant(Const(dims, dtype=checked_dtype(plain(py, dtype)) if dtype is not None else "", fill=fill))


def _shape(py: Interpreter, x: Any) -> Any:
    """Its sizes are all there once the model runs."""
    dims = _tensor(py.known(x)).dims(py)
    return Size(py.unknown("has a size that is left open").but(parts=(x,)) if size is None else size for size in dims)


def _range(py: Interpreter, *args: Any, dtype: Any = None, **kwargs: Any) -> Constant:
    bounds = [*args, *(kwargs[key] for key in ("start", "stop", "limit", "step", "delta") if key in kwargs)]
    return Constant(Const((len(range(*bounds)),), dtype="int32"))


def _activation(py: Interpreter, name: Any) -> Any:
    return Bound(operation, (name or "linear",)) if isinstance(name, str | None) else name


def _ready_made(py: Interpreter, *_: Any, **__: Any) -> Any:
    return py.call_blindly(MODEL, py.unknown("is a ready-made network, whose code is not in the file"))


@cache
def _names() -> dict[str, Any]:
    classes = {"Model": MODEL, "Sequential": SEQUENTIAL, "Input": make_input, "Layer": LAYER, "InputLayer": INPUT_LAYER}
    settings: dict[str, Any] = {
        "image_data_format": lambda py: session(py).settings["data_format"],
        "set_image_data_format": _set_data_format,
        "set_image_dim_ordering": lambda py, word: _set_data_format(py, _ORDERINGS[py.known(word)]),
        "floatx": lambda py: session(py).settings["floatx"],
        "set_floatx": _set_floatx,
        "epsilon": lambda py: 1e-7,
        "clear_session": _clear_session,
        **dict.fromkeys(("global_policy", "dtype_policy"), global_policy),
        **dict.fromkeys(("set_global_policy", "set_dtype_policy", "set_policy"), _set_policy),
        **dict.fromkeys(("Policy", "DTypePolicy", "FloatDTypePolicy"), lambda py, name, **_: name),
    }
    return {
        **{f"keras.{module}{name}": value for name, value in settings.items() for module in _WITH_SETTINGS},
        **{f"keras.{module}{name}": value for name, value in classes.items() for module in ("", "models.", "layers.")},
        **{f"keras.layers.{name}": Bound(merged, (name,)) for name in _MERGES},
        "keras.backend.int_shape": lambda py, x: _tensor(py.known(x)).shape(py),
        "keras.backend.ndim": lambda py, x: len(_tensor(py.known(x)).dims(py)),
        "keras.backend.concatenate": lambda py, tensors, axis=-1: operation(py, "concatenate", tensors, axis),
        "keras.backend.expand_dims": lambda py, x, axis=-1: operation(py, "expand_dims", x, axis),
        "keras.activations.get": _activation,
        **dict.fromkeys(("keras.ops.shape", "keras.backend.shape", "tensorflow.shape"), _shape),
        **dict.fromkeys(("keras.ops.arange", "tensorflow.range"), _range),
        "tensorflow.TensorShape": lambda py, sizes: Size(py.listed(sizes)),
        "tensorflow.newaxis": None,
        "tensorflow.print": nothing,
        **{
            f"tensorflow.image.ResizeMethod.{name}": name.lower().partition("_")[0]
            for name in ("BILINEAR", "NEAREST_NEIGHBOR", "BICUBIC")
        },
    }


def look_up(py: Interpreter, path: str) -> Any:
    path = re.sub(r"^keras\.(?:layers|engine)\.(?:[a-z_]+\.)+", "keras.layers.", path)
    path = path.replace("mixed_precision.experimental.", "mixed_precision.")
    module, _, name = path.rpartition(".")
    if path in _names():
        return _names()[path]
    if module == "keras.layers" and name[0].isupper() and (is_known(name) or name in LAYERS):
        return layer_class(name)
    if name in _FILLS and re.fullmatch(r"keras\.(ops|random|backend)|tensorflow(\.random)?", module):
        return Bound(_filled, (_FILLS[name],))
    is_operation = re.fullmatch(_WITH_OPERATIONS, module) and name.islower() and is_known(name, operation=True)
    if is_operation and path not in _UNLIKE:
        return Bound(operation, (path.replace("tensorflow", "tf") if module.startswith("tensorflow") else name,))
    if module.startswith("keras.applications") and name in ("VGG16", "VGG19", "ResNet50", "ResNet101", "MobileNetV2"):
        from cnncalc.formats.source.keras import ready_made

        return py.prelude(ready_made.TEXT).names[name]
    if module.startswith("keras.applications") and name == "preprocess_input" and re.search("mobilenet(_v2)?$", module):
        return lambda py, x: py.binary("sub", py.binary("truediv", x, 127.5), 1.0)
    return _ready_made if re.fullmatch(_READY_MADE, path) else MISSING
