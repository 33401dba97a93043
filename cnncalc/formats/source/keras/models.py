"""`Input`, `Model` and `Sequential`."""

from __future__ import annotations

from contextlib import suppress
from copy import copy
from typing import TYPE_CHECKING, Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import checked_dtype
from cnncalc.formats.importer.tensors import spoken
from cnncalc.formats.source.keras.layers import LAYER, call_layer, initialise, inside, is_layer, run_call
from cnncalc.formats.source.keras.symbols import (
    Step,
    Symbol,
    Visit,
    auto_name,
    mapped,
    plain,
    session,
    steps_behind,
    symbols_in,
)
from cnncalc.formats.source.python.builtins import nothing, untracked
from cnncalc.formats.source.python.objects import READ_ONLY
from cnncalc.formats.source.python.values import Class, Instance, Needed, Unknown, is_property
from cnncalc.formats.source.written import Written
from cnncalc.formats.spellings.keras import LAYERS

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter


def make_input(
    py: Interpreter, *args: Any, input_shape: Any = None, batch_input_shape: Any = None, **kwargs: Any
) -> Symbol:
    """A size that is unknown counts as left open, so that `--input` can give it."""
    signature = LAYERS["Input"]
    given = signature.bind(args, kwargs)
    whole = given["batch_shape"] if batch_input_shape is None else batch_input_shape
    shape = input_shape if given["shape"] is None else given["shape"]
    if shape is None and whole is None:
        raise Fault("missing-argument", "Input needs `shape`", "write it like `Input(shape=(28, 28, 1))`")
    shape = py.item(whole, slice(1, None)) if shape is None else (shape,) if isinstance(shape, int) else shape
    entries = py.entries(py.settings.inputs.get(py.route, shape))
    sizes = None if isinstance(entries, Unknown) else [None if isinstance(each, Unknown) else each for each in entries]
    if any(size is not None and (type(size) is not int or not 0 < size <= 2**31) for size in sizes or ()):
        help = "correct it; `//` gives a whole number, and `/` does not"
        raise Fault("invalid-value", "the sizes of an input must be whole numbers from 1 to 2^31", help)
    unknown = next((each for each in ([entries] if sizes is None else entries) if isinstance(each, Unknown)), None)
    name = given["name"] if isinstance(given["name"], str) else auto_name(py, "InputLayer")
    dtype = plain(py, session(py).settings["floatx"] if given["dtype"] is None else given["dtype"])
    config = {"shape": sizes, "dtype": checked_dtype(dtype), "route": py.route, "batch": given["batch_size"]}
    config |= {} if unknown is None else {"unknown": ("shape", unknown)}
    return Symbol(Step(py, "Input", name, config, Written(py.site, "Input", signature.positional, (), py.calls)))


def _make_model(py: Interpreter, model: Instance, /, *args: Any, **kwargs: Any) -> None:
    given = dict(zip(("inputs", "outputs", "name"), args, strict=False))
    given |= {key + "s" * (key in ("input", "output")): value for key, value in kwargs.items()}
    inputs, outputs = given.pop("inputs", None), given.pop("outputs", None)
    is_functional = inputs is not None and outputs is not None
    if is_functional and given.get("name") is None:
        given["name"] = auto_name(py, "Functional")
    initialise(py, model, **{key: value for key, value in given.items() if value is not None})
    if not is_functional:
        return
    starts, ends = symbols_in(py.known(inputs)), symbols_in(py.known(outputs))
    if not (starts and ends) or None in (outputs if isinstance(outputs, list | tuple) else ()):
        help = "apply each layer, as in `Dense(10)(x)`"
        raise Fault("invalid-value", "a model's inputs and outputs must be tensors", help)
    steps = steps_behind(ends, lambda each: each in starts)
    if loose := [step for step in steps if step.kind == "Input"]:
        help = "pass the tensor that `Input` gave, and check that its variable was not overwritten"
        message = f"the outputs depend on `{loose[0].name}`, which is not among the model's inputs"
        raise Fault("unknown-name", message, help)
    depth = len(session(py).inside)
    entries = [Instance(INPUT_LAYER, (), {"name": x.step.name, "_output": x, "_arrived": x}) for x in starts]
    layers = [*entries, *filter(None, dict.fromkeys(_in_keras_order(steps, ends, depth)))]
    model.names.update(_layers=layers, _arrived=_lone(inputs), _output=_lone(outputs), _depth=depth)


def _in_keras_order(steps: list[Step], ends: list[Symbol], depth: int) -> list[Instance | None]:
    """The layers furthest from the outputs come first, and among those, the first that a walk back meets."""
    owners = {step: step.inside[depth] if step.inside[depth:] else step for step in steps}
    sources: dict[Step | Visit, list[Step | Visit]] = {}
    for step in steps:
        outside = [owners[each.step] for each in step.sources if owners.get(each.step, owners[step]) != owners[step]]
        sources.setdefault(owners[step], []).extend(outside)
    distances = dict.fromkeys(sources, 0)
    for call in reversed(sources):
        distances.update({each: max(distances[each], distances[call] + 1) for each in sources[call]})
    met, waiting = dict[Step | Visit, None](), [owners[each.step] for each in reversed(ends) if each.step in owners]
    while waiting:
        if (call := waiting.pop()) not in met:
            met[call] = None
            waiting += reversed(sources[call])
    return [call.layer for call in sorted(met, key=lambda call: -distances[call])]


def _lone(tensors: Any) -> Any:
    return tensors[0] if isinstance(tensors, list | tuple) and len(tensors) == 1 else mapped(lambda each: each, tensors)


def _call_model(py: Interpreter, model: Instance, inputs: Any, **_: Any) -> Any:
    """A functional model's steps are recorded again, on other tensors."""
    if "_depth" not in model.names:
        return py.call(LAYER.names["call"], (model, inputs))
    own, state = model.names["_arrived"], session(py)
    given = [inputs[key] for key in own] if isinstance(own, dict) and isinstance(inputs, dict) else inputs
    starts, arriving = symbols_in(own), symbols_in(given)
    if len(starts) != len(arriving):
        return py.fail("ValueError", f"{model.names['name']} has {len(starts)} inputs, but is given {len(arriving)}")
    for start, x in zip(starts, arriving, strict=True):
        _check_arriving(py, model, start, x)
    moved, copies = dict(zip(starts, arriving, strict=True)), dict[Step, Step]()

    def new(x: Any) -> Any:
        return moved.get(x) or Symbol(copies[x.step], x.index) if isinstance(x, Symbol) else x

    for step in steps_behind(symbols_in(model.names["_output"]), lambda each: each in moved):
        py.spend(10)
        other = copies[step] = copy(step)
        other.number = state.next_number(py)
        other.inside = (*state.inside, *step.inside[model.names["_depth"] :])
        other.take(mapped(new, step.arguments), mapped(new, step.keywords))
    return mapped(new, model.names["_output"])


def _check_arriving(py: Interpreter, model: Instance, start: Symbol, x: Symbol) -> None:
    """Under `--input` the sizes that a nested model was made for no longer hold."""
    own = start.step.config.get("shape") if start.step.kind == "Input" else None
    if not own or x is start or py.settings.inputs:
        return
    with suppress(Needed):
        given = x.shape(py)[1:]
        if len(own) != len(given) or any(old and new and old != new for old, new in zip(own, given, strict=True)):
            message = f"{model.names['name']} takes {spoken(tuple(own))}, but gets {spoken(given)}"
            raise Fault("wrong-input-size", message, "give its `Input` the shape that arrives", py.site.position)


def _layers(py: Interpreter, model: Instance) -> Any:
    if "_layers" in model.names:
        return py.entries(model.names["_layers"])
    held = [each for value in model.names.values() for each in (value if isinstance(value, list | tuple) else [value])]
    return [*dict.fromkeys(filter(is_layer, held))]


def _get_layer(py: Interpreter, model: Instance, name: Any = None, index: Any = None) -> Any:
    layers = py.listed(_layers(py, model))
    if name is None or isinstance(name, Unknown):
        return py.item(layers, index if name is None else name)
    found = [each for each in layers if py.known(each).names["name"] == name]
    return found[0] if found else py.unknown("names a layer that is not found").but(parts=(model,))


def _build(py: Interpreter, model: Instance, input_shape: Any = None) -> None:
    if isinstance(input_shape, list | tuple) and all(isinstance(each, int | None) for each in input_shape):
        py.changing(model.names).setdefault("_example", tuple(input_shape[1:]))


INPUT_LAYER = Class(
    "InputLayer", [LAYER], {"__new__": lambda py, cls, *args, **kwargs: make_input(py, *args, **kwargs)}
)
MODEL = Class(
    "Model",
    [LAYER],
    {
        "__init__": _make_model,
        **dict.fromkeys(READ_ONLY - {"trainable_variables", "trainable_weights", "optimizer", "history"}, untracked),
        **dict.fromkeys(("compile", "summary"), nothing),
        **dict.fromkeys(("optimizer", "history", "loss", "stop_training"), is_property(untracked)),
        "call": _call_model,
        "build": _build,
        "layers": is_property(_layers),
        "get_layer": _get_layer,
        "inputs": is_property(lambda py, model: symbols_in(py.known(py.attribute(model, "input")))),
        "outputs": is_property(lambda py, model: symbols_in(py.known(py.attribute(model, "output")))),
    },
)


def _make_sequential(
    py: Interpreter, model: Instance, layers: Any = None, trainable: Any = True, name: Any = None, **kwargs: Any
) -> None:
    if isinstance(trainable, str):  # Keras 2 takes the name second
        trainable, name = True, trainable
    initialise(py, model, name=name, trainable=trainable, **kwargs)
    model.names["_layers"] = py.new([])
    for layer in [] if layers is None else py.listed(layers):
        _add(py, model, layer)


def _add(py: Interpreter, model: Instance, layer: Any, rebuild: bool = True) -> Any:
    """As in Keras, a layer is applied as soon as the model's input is known."""
    own, layers = py.changing(model.names), model.names["_layers"]
    if is_layer(layer) and layer.cls is INPUT_LAYER:  # out of another model's `layers`
        layer = layer.names["_output"]
    if isinstance(layer, Symbol) and layer.step.kind == "Input" and not layers:
        return own.update(_arrived=layer, _output=layer, _start=layer)
    if not is_layer(layer) and not isinstance(layer, Unknown):
        is_class = isinstance(layer, Class)
        help = "add `()` after the class's name" if is_class else "give it layers, and an `Input` only first"
        layer = py.fail("ValueError", "a Sequential is given something that is not a layer", help)
    if is_layer(layer) and not layers and "_start" not in own and (start := _input_of(py, layer)):
        _add(py, model, start)
    py.changing(layers).append(layer)
    if "_start" in own:
        own["_output"] = py.call(layer, (own["_output"],))
    return None


def _input_of(py: Interpreter, layer: Instance) -> Symbol | None:
    """That of a Sequential that starts with this layer. After a model's, `--input` changes the two together."""
    inner = layer.names.get("_arrived") if layer.is_a(MODEL) else None
    if not (isinstance(inner, Symbol) and inner.step.kind == "Input"):
        return None if (shape := layer.names.get("_input")) is None else make_input(py, shape)
    config = inner.step.config
    start = make_input(py, config["unknown"][1] if config["shape"] is None else config["shape"], dtype=config["dtype"])
    start.step.config["route"] = config["route"]
    return start


def _pop(py: Interpreter, model: Instance) -> Any:
    last = py.changing(py.known(model.names["_layers"])).pop()
    if "_start" in model.names:
        py.changing(model.names)["_output"] = _in_turn(py, model, model.names["_start"])
    return last


def _in_turn(py: Interpreter, model: Instance, inputs: Any, **_: Any) -> Any:
    for layer in py.listed(model.names["_layers"]):
        inputs = py.call(layer, (inputs,))
    return inputs


SEQUENTIAL = Class("Sequential", [MODEL], {"__init__": _make_sequential, "add": _add, "pop": _pop, "call": _in_turn})


def called(py: Interpreter, model: Instance, shape: tuple[int, ...]) -> tuple[Symbol, Any]:
    """A new input of this shape, and what a model that has none of its own makes of it."""
    start = make_input(py, shape, name="input")
    with inside(py, None):
        is_plain = model.cls.find("__call__") is call_layer and not model.state
        result = run_call(py, model, (start,), {}) if is_plain else py.call(model, (start,))
    return start, py.known(result)


def has_ends(model: Instance) -> bool:
    return "_start" in model.names or "_depth" in model.names
