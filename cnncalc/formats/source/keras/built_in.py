"""Keras's own layers. A call of one is recorded with its settings."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from cnncalc.core.diagnostics import Fault, suggest
from cnncalc.formats.source.keras.layers import LAYER, initialise, inside, is_layer, run_call
from cnncalc.formats.source.keras.symbols import (
    Step,
    Symbol,
    operation,
    plain,
    record,
    session,
)
from cnncalc.formats.source.python.values import (
    Bound,
    Class,
    Instance,
    Needed,
    Unknown,
    last_name,
    words,
)
from cnncalc.formats.source.written import Written
from cnncalc.formats.spellings.keras import LAYERS
from cnncalc.formats.spellings.signature import Signature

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
_TAKE_A_LIST = words("Add Subtract Multiply Average Maximum Minimum Concatenate Dot")
_CASE_BLIND = ("padding", "data_format", "interpolation")
_WITH_WEIGHTS = r"Conv|Dense|Norm|LSTM|GRU|RNN|Embedding|Attention|Bidirectional|TimeDistributed"


def has_weights(layer: Instance) -> bool:
    return bool(re.search(_WITH_WEIGHTS, layer.state.kind)) if layer.state else layer.cls.site is not None


def _config_of(py: Interpreter, layer: Instance) -> dict[str, Any]:
    """With its attributes as they are now. `unknown` is the first argument that is, with its name."""
    config: dict[str, Any] = {}
    for key in ("dtype", *layer.names["_given"]):
        value = layer.names["_policy" if key == "dtype" else key]
        try:
            if key.endswith("activation") and not _is_theirs(value):
                value = _function_name(value) or ("linear" if key == "activation" else value)
            if is_layer(value) and value.cls.site is None and value.state and value.state.kind != "Lambda":
                held = _config_of(py, py.known(value))
                value = {"class_name": value.state.kind, "config": held}
                config |= {"unknown": held["unknown"]} if "unknown" in held else {}
            elif not is_layer(value):
                value = plain(py, value.lower() if key in _CASE_BLIND and isinstance(value, str) else value)
        except Needed as needed:
            config.setdefault("unknown", (key, needed.unknown))
        config[key] = value
    return config


def _is_theirs(activation: Any) -> bool:
    if is_layer(activation):
        return activation.cls.site is None and activation.state.kind != "Lambda"
    return isinstance(activation, str | Unknown | None)


def _function_name(function: Any) -> str | None:
    if type(function) is Bound and function.function is operation and not (function.args[1:] or function.kwargs):
        return str(function.args[0]).rpartition(".")[2]
    return None


def _apply(py: Interpreter, layer: Instance, /, *args: Any, training: Any = None, **kwargs: Any) -> Any:
    kind, own, config = layer.state.kind, layer.names, _config_of(py, layer)
    if args[1:] and kind in _TAKE_A_LIST:
        return py.fail("TypeError", f"{kind} takes its tensors in one list", f"write `{kind}()([a, b])`")
    step = Step(py, kind, own["name"], config, layer.state)
    step.layer = layer
    if kind == "TimeDistributed" and is_layer(config["layer"]):
        start = Symbol(
            Step(py, "Input", "frames", {"shape": args[0].shape(py)[2:], "dtype": args[0].dtype(py)}, layer.state)
        )
        with inside(py, layer):
            config["frames"] = start, py.known(run_call(py, config.pop("layer"), (start,), {}))
            py.applied_models.add(own["layer"])
    held = config["layer"]["config"] if isinstance(config.get("layer"), dict) else config
    gives_several = held.get("return_state") or kwargs.get("return_attention_scores")
    result = record(py, step, args, kwargs, bool(gives_several) or config.get("merge_mode", "") is None)
    activation = own.get("activation")
    if _is_theirs(activation) or _function_name(activation):
        return result
    with inside(py, layer):
        return py.call(activation, (args[0] if kind == "Activation" else result,))


def _apply_function(py: Interpreter, layer: Instance, inputs: Any, **_: Any) -> Any:
    return py.call(layer.names["function"], (inputs,), layer.names["arguments"])


def _change(py: Interpreter, layer: Instance, name: str, value: Any) -> None:
    """Of a built layer's settings, only a new activation is followed."""
    own = py.changing(layer.names)
    is_setting = layer.state and name in layer.state.parameters and not re.fullmatch(f"name|rate|{_NO_BEARING}", name)
    if is_setting and "_output" not in own:
        own["_given"] = (*own["_given"], name)
    elif name == "activation" and (isinstance(value, str | None) or _function_name(value)):
        own["_changes"] = {name: _function_name(value) or value}
    elif is_setting:
        py.spoil(layer, py.unknown("changes a layer that is already built"))
    own[name] = value


def _check(written: Written, given: dict[str, Any]) -> None:
    """What Keras refuses at once, and so no saved file has."""
    name, known = written.kind, (*written.parameters, *_READ_TOO)
    for key in (key for key in given if key not in known and not re.fullmatch(_NO_BEARING, key)):
        help = suggest(key, written.parameters, "arguments")
        if key in _KERAS_1:
            help = f"that is Keras 1, which is not read; write `{_KERAS_1[key]}`"
            help += ", and give a kernel's two sizes as a pair" * (name == "Conv2D")
        raise Fault("unknown-key", f"{name} has no argument `{key}`", help, written.position_of(key))
    for key, value in given.items():
        is_no_share = key in ("rate", "dropout") and isinstance(value, int | float) and not 0 <= value <= 1
        if is_no_share or (value is None and key in ("units", "filters", "kernel_size", "rate")):
            help = "give a share between 0 and 1" if key in ("rate", "dropout") else "give it a number"
            raise Fault("invalid-value", f"`{key}` of {name} is {value}", help, written.position_of(key))
    sizes = {key: given[key] for key in ("kernel_size", "strides", "dilation_rate", "pool_size") if key in given}
    for key, listed in sizes.items():
        if isinstance(listed, list | tuple) and f"{len(listed)}D" not in name:
            message = f"`{key}` of {name} has {len(listed)} numbers"
            raise Fault("wrong-rank", message, "give one, or one for each spatial axis", written.position_of(key))
    if all(type(each) is int and each > 1 for each in (sizes.get("strides"), sizes.get("dilation_rate"))):
        message = f"{name} has both a stride and a dilation, which Keras refuses"
        raise Fault("invalid-value", message, "set one of them to 1", written.position_of("dilation_rate"))
    if given.get("padding") == "causal" and "1D" not in name:
        message = f"{name} has no causal padding"
        raise Fault("invalid-padding", message, 'write `padding="same"`', written.position_of("padding"))


def _make(signature: Signature, py: Interpreter, layer: Instance, /, *args: Any, **kwargs: Any) -> None:
    name, parameters = signature.name, [*dict.fromkeys([*signature.positional, *signature.defaults])]
    layer.state = written = Written(py.site, name, signature.positional, parameters, py.calls)
    given = signature.given(args, kwargs)
    common = {key: given.pop(key) for key in _OF_EVERY_LAYER & given.keys() if key == "name" or key not in parameters}
    if "input_length" in common:
        common.setdefault("input_shape", (common["input_length"],))
    initialise(py, layer, **common)
    if name in LAYERS:
        _check(written, given)
    elif re.fullmatch(_PREPARATIONS, name):
        given = {}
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


@cache
def layer_class(name: str) -> Class:
    if name in LAYERS and LAYERS[name].name != name:
        return layer_class(LAYERS[name].name)
    # A layer that only prepares the data for training has no argument that matters.
    unread = tuple(f"seed{at}" for at in range(6)) if re.fullmatch(_PREPARATIONS, name) else ()
    signature = LAYERS[name] if name in LAYERS else Signature(name, unread, {}, True)
    methods = {"__init__": lambda *args, **kwargs: _make(signature, *args, **kwargs), "__setattr__": _change}
    return Class(name, [LAYER], methods | {"call": _apply_function if name == "Lambda" else _apply})


def merged(py: Interpreter, name: str, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    """`layers.add([a, b])` and its kin."""
    return py.call(py.call(layer_class(name.title()), args, kwargs), (inputs,))
