"""`keras.layers.Layer`, and Keras's own layers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from cnncalc.core.diagnostics import Fault, suggest
from cnncalc.formats.importer import Const
from cnncalc.formats.importer.tensors import stored
from cnncalc.formats.source.keras.symbols import (
    Constant,
    Step,
    Symbol,
    Visit,
    auto_name,
    mapped,
    operation,
    plain,
    record,
    session,
)
from cnncalc.formats.source.python.builtins import nothing, untracked
from cnncalc.formats.source.python.statements import last_name
from cnncalc.formats.source.python.values import (
    MISSING,
    Bound,
    Class,
    Descriptor,
    Function,
    Instance,
    Needed,
    Unknown,
    is_property,
    within,
    words,
)
from cnncalc.formats.source.written import Written
from cnncalc.formats.spellings.keras import LAYERS
from cnncalc.formats.spellings.signature import Signature
from cnncalc.graph import Array

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

_OF_EVERY_LAYER = words("name dtype trainable input_shape input_dim batch_input_shape batch_size input_length")
_KERAS_1 = {
    "border_mode": "padding",
    "subsample": "strides",
    "nb_filter": "filters",
    "output_dim": "units",
    "init": "kernel_initializer",
    "dim_ordering": "data_format",
}
# Keras's signatures go on with these, of which the first kind can't bear on a figure.
_NO_BEARING = (
    r".*(initializer|regularizer|constraint)|seed|momentum|weights|autocast|dynamic|fused|synchronized|unroll|use_cudnn|"
    r"implementation|unit_forget_bias|recurrent_dropout|zero_output_for_mask|flash_attention|fill_\w+"
)
_READ_TOO = ("alpha", "rms_scaling", "lora_rank", "time_major")
_PREPARATIONS = r"Random\w+|AugMix|CutMix|MixUp|RandAugment|Layer"
_CASE_BLIND = ("padding", "data_format", "interpolation")
_WITH_WEIGHTS = r"Conv|Dense|Norm|LSTM|GRU|RNN|Embedding|Attention|Bidirectional|TimeDistributed"


def is_layer(value: Any) -> bool:
    return isinstance(value, Instance) and value.is_a(LAYER)


def initialise(
    py: Interpreter, layer: Instance, /, *, name: Any = None, trainable: Any = True, dtype: Any = None, **more: Any
) -> None:
    own = py.changing(layer.names)
    own.update(
        name=name if isinstance(name, str) else auto_name(py, layer.cls.name),
        _trainable=py.truth(trainable),
        built=False,
    )
    own["_dtype"] = session(py).settings["dtype"] if dtype is None else dtype
    for key in ("input_shape", "batch_input_shape", "input_dim"):
        if (given := more.get(key)) is not None:
            shape = py.item(given, slice(1, None)) if key == "batch_input_shape" else given
            own["_input"] = (shape,) if key == "input_dim" else shape


def set_trainable(py: Interpreter, layer: Instance, value: Any) -> None:
    for each in filter(is_layer, within(layer)):
        py.changing(each.names)["_trainable"] = py.truth(value)


def _add_weight(
    py: Interpreter, layer: Instance, /, *args: Any, shape: Any = None, trainable: Any = True, **_: Any
) -> Constant:
    """Keras 2 takes the name first, and Keras 3 the shape."""
    given = next((each for each in args[:2] if not isinstance(each, str)), ()) if shape is None else shape
    dims = tuple(py.known(py.listed(given)))
    if not all(type(size) is int and size > 0 for size in dims):
        raise Needed(py.unknown("has a size that is left open"))
    return Constant(stored(Array(object(), dims, "float32", "param", bool(trainable))), layer)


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
    if not isinstance(first, Symbol | Constant | list | tuple | dict):
        help = "write `Layer(…)(x)`, and check what the step before returns"
        return (
            first.but(parts=(), path="")
            if isinstance(first, Unknown)
            else py.fail("TypeError", f"{layer.cls.name} is not given a tensor", help)
        )
    py.known(first)
    py.spend(10)
    py.applied_models.add(layer)
    method = layer.cls.find("call")
    if getattr(method, "records_itself", False):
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
        return py.fail(
            "RuntimeError", f"{layer.cls.name} does not call `Layer.__init__`", "call `super().__init__()` first"
        )
    if isinstance(build, Function) and layer.names["built"] is not True:
        py.call(build, (layer, mapped(lambda x: x.shape(py), args[0])))
        py.changing(layer.names)["built"] = True
    if isinstance(method, Function) and "training" in method.parameters[len(args) + 1 :]:
        kwargs = {"training": py.settings.training, **kwargs}
    elif isinstance(method, Function) and "training" not in method.parameters:
        kwargs = {key: value for key, value in kwargs.items() if key != "training"}
    return py.call(method, (layer, *args), kwargs)


def _connected(key: str, as_shape: bool) -> Descriptor:
    def get(py: Interpreter, layer: Instance) -> Any:
        if key not in layer.names:
            return untracked(py)
        return mapped(lambda x: x.shape(py), layer.names[key]) if as_shape else layer.names[key]

    return is_property(get)


def _fallback(py: Interpreter, layer: Instance, name: str) -> Any:
    """What is not followed is of use only in training. In the program's own class, any other name is an error."""
    is_theirs = re.search(
        r"weights|variables|dtype|losses|metrics|config|_mask|^supports_|^compute_|^adapt$|_spec$", name
    )
    return untracked(py) if is_theirs or layer.state else MISSING


LAYER: Class = Class(
    "Layer",
    (),
    {
        "__model__": "keras",
        "__init__": initialise,
        "__call__": call_layer,
        "__getattr__": _fallback,
        "trainable": Descriptor("property", lambda py, layer: layer.names["_trainable"], set_trainable),
        "add_weight": _add_weight,
        **dict.fromkeys(("build", "add_loss", "add_metric", "add_update"), nothing),
        "call": lambda py, layer, inputs, **_: (
            inputs
            if layer.cls is LAYER
            else py.fail(
                "NotImplementedError", f"{layer.cls.name} has no `call`", "check that method's name and its indenting"
            )
        ),
        **{
            f"{side}{suffix}": _connected(key, bool(suffix))
            for side, key in (("input", "_arrived"), ("output", "_output"))
            for suffix in ("", "_shape")
        },
    },
)


def has_weights(layer: Instance) -> bool:
    return bool(re.search(_WITH_WEIGHTS, layer.state.kind)) if layer.state else layer.cls.site is not None


def _config_of(py: Interpreter, layer: Instance) -> dict[str, Any]:
    """With its attributes as they are now. `unknown` is the first argument that is, with its name."""
    config: dict[str, Any] = {}
    for key in ("dtype", *layer.names["_given"]):
        value = layer.names["_dtype" if key == "dtype" else key]
        try:
            if key.endswith("activation") and not _is_theirs(value):
                value = function_name(value) or ("linear" if key == "activation" else value)
            if is_layer(value) and value.cls.site is None and value.state and value.state.kind != "Lambda":
                held = _config_of(py, py.known(value))
                value = {"class_name": value.state.kind, "config": held | {"trainable": value.names["_trainable"]}}
                config |= {"unknown": held["unknown"]} if "unknown" in held else {}
            elif not is_layer(value):
                value = plain(py, value.lower() if key in _CASE_BLIND and isinstance(value, str) else value)
        except Needed as needed:
            config.setdefault("unknown", (key, needed.unknown))
        config[key] = value
    return config


def _is_theirs(activation: Any) -> bool:
    return isinstance(activation, str | Unknown | None) or (
        is_layer(activation) and activation.cls.site is None and activation.state.kind != "Lambda"
    )


def function_name(function: Any) -> str | None:
    is_theirs = (
        type(function) is Bound and function.function is operation and len(function.args) == 1 and not function.kwargs
    )
    return function.args[0].rpartition(".")[2] if is_theirs else None


def _apply(py: Interpreter, layer: Instance, /, *args: Any, training: Any = None, **kwargs: Any) -> Any:
    kind, own, config = layer.state.kind, layer.names, _config_of(py, layer)
    step = Step(py, kind, own["name"], config, layer.state)
    step.layer = step.identity = layer
    if kind == "TimeDistributed" and is_layer(config["layer"]):
        start = Symbol(Step(py, "Input", "frames", {"shape": args[0].shape(py)[2:]}, layer.state))
        with inside(py, layer):
            config["frames"] = start, py.known(run_call(py, config.pop("layer"), (start,), {}))
            py.applied_models.add(own["layer"])
    held = config["layer"]["config"] if isinstance(config.get("layer"), dict) else config
    gives_several = held.get("return_state") or kwargs.get("return_attention_scores")
    result = record(py, step, args, kwargs, bool(gives_several) or config.get("merge_mode", "") is None)
    activation = own.get("activation")
    if _is_theirs(activation) or function_name(activation):
        return result
    with inside(py, layer):
        return py.call(activation, (args[0] if kind == "Activation" else result,))


def _apply_function(py: Interpreter, layer: Instance, inputs: Any, **_: Any) -> Any:
    return py.call(layer.names["function"], (inputs,), layer.names["arguments"])


_apply.records_itself = True  # type: ignore[attr-defined]


def _signature(name: str) -> Signature:
    """A layer that only prepares the data for training has no argument that matters."""
    if name in LAYERS:
        return LAYERS[name]
    return Signature(
        name, tuple(f"seed{at or ''}" for at in range(6 * bool(re.fullmatch(_PREPARATIONS, name)))), {}, True
    )


@cache
def layer_class(name: str) -> Class:
    signature = _signature(name)
    if signature.name != name:
        return layer_class(signature.name)
    parameters = [*dict.fromkeys([*signature.positional, *signature.defaults])]

    def make(py: Interpreter, layer: Instance, /, *args: Any, **kwargs: Any) -> None:
        layer.state = written = Written(py.site, name, signature.positional, parameters, py.calls)
        given = signature.given(args, kwargs)
        common = {
            key: given.pop(key) for key in _OF_EVERY_LAYER if key in given and (key == "name" or key not in parameters)
        }
        if "input_length" in common:
            common.setdefault("input_shape", (common["input_length"],))
        initialise(py, layer, **common)
        if name not in LAYERS:
            given = {} if re.fullmatch(_PREPARATIONS, name) else given
        elif strange := [
            key for key in given if key not in (*parameters, *_READ_TOO) and not re.fullmatch(_NO_BEARING, key)
        ]:
            message, help = f"{name} has no argument `{strange[0]}`", suggest(strange[0], parameters, "arguments")
            if strange[0] in _KERAS_1:
                help = f"that is Keras 1, which is not read; write `{_KERAS_1[strange[0]]}`"
                help += ", and give a kernel's two sizes as a pair" * (name == "Conv2D")
            raise Fault("unknown-key", message, help, written.position_of(strange[0]))
        if last_name(py.node) == "Convolution2D" and [*map(type, args[1:])] == [int, int] and args[2] > 1:
            message = f"the last {args[2]} is read as the stride, as in Keras 3; in Keras 1 it was the kernel's width"
            py.assumed[py.site] = message, f"if that was meant, write `({args[1]}, {args[2]})`"
        if "data_format" in parameters and given.get("data_format") is None and name != "Flatten":
            given["data_format"] = session(py).settings["data_format"]
        arguments = signature.bind((), given) if name in LAYERS else given
        layer.names.update({key: value for key, value in arguments.items() if key != "name"})
        layer.names["_given"] = tuple(key for key in given if not re.fullmatch(_NO_BEARING, key))
        held: Any = given.get("layer")
        if is_layer(held) and "_input" in held.names and name != "TimeDistributed":
            layer.names.setdefault("_input", held.names["_input"])

    return Class(name, [LAYER], {"__init__": make, "call": _apply_function if name == "Lambda" else _apply})


def merged(py: Interpreter, name: str, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    """`layers.add([a, b])` and its kin."""
    return py.call(py.call(layer_class(name.title()), args, kwargs), (inputs,))


def filled(py: Interpreter, fill: float | None, /, shape: Any, *_: Any, **__: Any) -> Constant:
    dims = tuple(py.known(py.listed(shape)))
    if not all(type(size) is int for size in dims):
        raise Needed(py.unknown("has a size that is left open").but(trusted=True))
    return Constant(Const(dims, fill=fill))
