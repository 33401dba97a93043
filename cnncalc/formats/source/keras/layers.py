"""`keras.layers.Layer`, from which Keras's own layers, its models and the program's derive."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import checked_dtype
from cnncalc.formats.importer import Const
from cnncalc.formats.source.keras.symbols import (
    Constant,
    Operand,
    Visit,
    auto_name,
    mapped,
    operation,
    plain,
    session,
)
from cnncalc.formats.source.python.builtins import nothing, untracked
from cnncalc.formats.source.python.values import (
    MISSING,
    Class,
    Descriptor,
    Function,
    Instance,
    Needed,
    Unknown,
    is_property,
    within,
)
from cnncalc.graph import Array

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter


def is_layer(value: Any) -> bool:
    return isinstance(value, Instance) and value.is_a(LAYER)


def global_policy(py: Interpreter) -> Any:
    session(py).is_policy_fixed = True
    return session(py).settings["policy"]


def _dtype(py: Interpreter, layer: Instance, computes: bool = False) -> str:
    """That of its weights, or that in which it computes."""
    policy = plain(py, layer.names["_policy"])
    return policy.removeprefix("mixed_") if computes or not policy.startswith("mixed_") else "float32"


def _set_policy(py: Interpreter, layer: Instance, policy: Any) -> None:
    py.changing(layer.names)["_policy"] = policy
    if "_output" in layer.names:
        py.spoil(layer, py.unknown("changes a layer that is already built"))


def initialise(
    py: Interpreter, layer: Instance, /, *, name: Any = None, trainable: Any = True, dtype: Any = None, **more: Any
) -> None:
    own = py.changing(layer.names)
    own["name"] = name if isinstance(name, str) else auto_name(py, layer.cls.name)
    own.update(_trainable=py.truth(trainable), _policy=global_policy(py) if dtype is None else dtype, built=False)
    for key in ("input_shape", "batch_input_shape", "input_dim"):
        if (given := more.get(key)) is not None:
            shape = py.item(given, slice(1, None)) if key == "batch_input_shape" else given
            own["_input"] = (shape,) if key == "input_dim" else shape


def set_trainable(py: Interpreter, layer: Instance, value: Any) -> None:
    for each in filter(is_layer, within(layer)):
        py.changing(each.names)["_trainable"] = py.truth(value)


def _add_weight(py: Interpreter, layer: Instance, /, *args: Any, shape: Any = None, **options: Any) -> Constant:
    """Keras 2 takes the name first, and Keras 3 the shape. A mixed policy narrows the weight wherever it is read."""
    given = next((each for each in args[:2] if not isinstance(each, str)), ()) if shape is None else shape
    dims = tuple(py.known(py.listed(given)))
    if not all(type(size) is int and size > 0 for size in dims):
        raise Needed(py.unknown("has a size that is left open"))
    own, computed = _dtype(py, layer), _dtype(py, layer, computes=True)
    dtype = checked_dtype(plain(py, options.get("dtype")) or own)
    array = Array(object(), dims, dtype, "param", bool(options.get("trainable", True)))
    weight = Constant(Const(dims, None, computed if own != computed and "float" in dtype else dtype, (array,)), layer)
    py.changing(layer.names)["_weights"] = (*layer.names.get("_weights", ()), weight)
    return weight


@contextmanager
def inside(py: Interpreter, layer: Instance | None) -> Iterator[None]:
    """What is recorded meanwhile has the layer's name before its own, and an error is the model's."""
    state = session(py)
    state.steps += 1
    outer, state.inside = state.inside, (*state.inside, Visit(layer, state.steps)) if layer else state.inside
    py.strict += 1
    try:
        yield
    finally:
        state.inside, py.strict = outer, py.strict - 1


def call_layer(py: Interpreter, layer: Instance, /, *args: Any, **kwargs: Any) -> Any:
    first = args[0] if args else kwargs.get("inputs", kwargs.get("query"))
    if isinstance(first, Constant) and not (session(py).inside or py.strict):
        py.changing(layer.names).setdefault("_example", first.const.dims[1:])
        return untracked(py)
    if isinstance(first, Unknown):
        return first.but(parts=(), path="")
    if not isinstance(first, (Operand, list, tuple, dict)):
        help = "write `Layer(…)(x)`, and check what the step before returns"
        return py.fail("TypeError", f"{layer.cls.name} is not given a tensor", help)
    py.known(first)
    py.spend(10)
    py.applied_models.add(layer)
    method = layer.cls.find("call")
    if layer.state and layer.state.kind != "Lambda" and not isinstance(method, Function):  # it is one step
        result = method(py, layer, *args, **kwargs)
    else:
        try:
            with inside(py, layer):
                result = run_call(py, layer, args, kwargs)
        except Fault as fault:
            if fault.rule == "limit-exceeded":
                raise
            result = py.failed(fault)
    if "_output" not in layer.names:
        py.changing(layer.names).update(_arrived=first, _output=result)
    return result


def run_call(py: Interpreter, layer: Instance, args: Any, kwargs: dict[str, Any]) -> Any:
    """A layer or a model of the program's own: `build` at its first call, and then `call`."""
    build, method = layer.cls.find("build"), layer.cls.find("call")
    if "name" not in layer.names:
        help = "call `super().__init__()` first"
        return py.fail("RuntimeError", f"{layer.cls.name} does not call `Layer.__init__`", help)
    if not isinstance(layer.cls.find("layers"), Descriptor):  # a model's layers convert for themselves
        args = mapped(lambda x: _converted(py, layer, x), args)
    if isinstance(build, Function) and layer.names["built"] is not True:
        py.call(build, (layer, mapped(lambda x: x.shape(py), args[0])))
        py.changing(layer.names)["built"] = True
    if isinstance(method, Function) and "training" in method.parameters[len(args) + 1 :]:
        kwargs = {"training": py.settings.training, **kwargs}
    elif isinstance(method, Function) and "training" not in method.parameters:
        kwargs = {key: value for key, value in kwargs.items() if key != "training"}
    return py.call(method, (layer, *args), kwargs)


def _converted(py: Interpreter, layer: Instance, x: Any) -> Any:
    """A layer's `call` gets floats in the type that it computes in."""
    dtype = _dtype(py, layer, computes=True)
    with suppress(Needed):  # the step that fails is reported by itself
        if "float" in dtype and "float" in x.dtype(py) and x.dtype(py) != dtype:
            return operation(py, "cast", x, dtype)
    return x


def _no_call(py: Interpreter, layer: Instance, inputs: Any, **_: Any) -> Any:
    help = "check that method's name and its indenting"
    return inputs if layer.cls is LAYER else py.fail("NotImplementedError", f"{layer.cls.name} has no `call`", help)


def _connected(key: str, as_shape: bool) -> Descriptor:
    def get(py: Interpreter, layer: Instance) -> Any:
        if key not in layer.names:
            return untracked(py)
        return mapped(lambda x: x.shape(py), layer.names[key]) if as_shape else layer.names[key]

    return is_property(get)


def _fallback(py: Interpreter, layer: Instance, name: str) -> Any:
    """What is not followed is of use only in training. In the program's own class, any other name is an error."""
    if re.search(r"^quantize|_lora$", name):
        return py.unknown("is not followed").but(parts=(layer,), is_method=True)
    is_theirs = re.search(r"weights|variables|dtype|losses|metrics|config|_mask|^supports_|^compute_|_spec$", name)
    return untracked(py, layer) if is_theirs or name == "adapt" or (layer.state and name != "layers") else MISSING


LAYER: Class = Class(
    "Layer",
    (),
    {
        "__init__": initialise,
        "__call__": call_layer,
        "__getattr__": _fallback,
        "trainable": Descriptor("property", lambda py, layer: layer.names["_trainable"], set_trainable),
        "add_weight": _add_weight,
        **dict.fromkeys(("build", "add_loss", "add_metric", "add_update"), nothing),
        "call": _no_call,
        **dict.fromkeys(("dtype", "variable_dtype"), is_property(_dtype)),
        "compute_dtype": is_property(lambda py, layer: _dtype(py, layer, computes=True)),
        "dtype_policy": Descriptor("property", lambda py, layer: layer.names["_policy"], _set_policy),
        **{
            f"{side}{suffix}": _connected(key, bool(suffix))
            for side, key in (("input", "_arrived"), ("output", "_output"))
            for suffix in ("", "_shape")
        },
    },
)
LAYER.framework = "keras"
