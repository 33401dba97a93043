"""The layers of `torch.nn`: which arrays each makes, and which function its `forward` calls."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape
from cnncalc.core.transposed_window import TransposedWindow
from cnncalc.core.window import span_of, word_padding
from cnncalc.formats.importer import Const
from cnncalc.formats.pytorch.read.operation import ints
from cnncalc.formats.source.python.values import Class, Descriptor, Function, Instance, Needed
from cnncalc.formats.source.pytorch.checks import WINDOWS, WrongArgument, check_layer, rank_of, shown
from cnncalc.formats.source.pytorch.dtypes import dtype_name
from cnncalc.formats.source.pytorch.functional import functional
from cnncalc.formats.source.pytorch.modules import MODULE, initialise
from cnncalc.formats.source.pytorch.operations import operate
from cnncalc.formats.source.pytorch.tensors import Value, constant, stored
from cnncalc.formats.source.written import Written
from cnncalc.formats.spellings.pytorch import FUNCTIONS, MODULES

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

Arrays = dict[str, Any]  # name → sizes, or None for one that is left out
_NO_BEARING = ("device", "momentum", "process_group", "init", "padding_idx")
_PAD_MODES = {"Reflection": "reflect", "Replication": "replicate", "Circular": "circular"}
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


class Kind(NamedTuple):
    forward: Callable[..., Any]  # of the interpreter, the layer's attributes, its class's name and the inputs
    arrays: Callable[[dict[str, Any], str], Arrays] | None = None
    arriving: str = ""  # the parameter that its lazy form takes from the input
    base: str = ""


def _conv_arrays(own: dict[str, Any], name: str) -> Arrays:
    rank = rank_of(name)
    for key in WINDOWS:
        if not isinstance(own.setdefault(key, 0), str):
            own[key] = (ints(own[key]) * rank)[:rank]
    sides = ("in_channels", "out_channels") if "Transpose" in name else ("out_channels", "in_channels")
    return {
        "weight": (own[sides[0]], own[sides[1]] // own["groups"], *own["kernel_size"]),
        "bias": (own["out_channels"],) if own["bias"] else None,
    }


def _conv(py: Interpreter, own: dict[str, Any], name: str, input: Any, weight: Any = None, *bias: Any) -> Any:
    padding = own["padding"]
    if py.known(own["padding_mode"]) != "zeros":
        if isinstance(padding, str):  # then the stride is 1, and the input's size has no bearing
            axes = zip(own["kernel_size"], own["dilation"], strict=True)
            pairs = [word_padding(padding, 1, span_of(*axis), 1) for axis in axes]
        else:
            pairs = [(each, each) for each in padding]
        input = operate(py, "pad", input, [each for pair in pairs[::-1] for each in pair], own["padding_mode"])
        padding = 0
    weights = (own["weight"], own["bias"]) if weight is None else (weight, *(bias or [own["bias"]]))
    return operate(py, f"conv{rank_of(name)}d", input, *weights, own["stride"], padding, own["dilation"], own["groups"])


def _transposed(py: Interpreter, own: dict[str, Any], name: str, input: Any, output_size: Any = None) -> Any:
    extra, rank = own["output_padding"], rank_of(name)
    if output_size is not None:
        axes = zip(output_size[-rank:], input.dims(py)[2:], *(own[key] for key in WINDOWS[:4]), strict=True)
        extra = [
            new - TransposedWindow(old, kernel, step, gap, pad, pad).outputs
            for new, old, kernel, step, pad, gap in axes
        ]
    settings = own["stride"], own["padding"], extra, own["groups"], own["dilation"]
    return operate(py, f"conv_transpose{rank}d", input, own["weight"], own["bias"], *settings)


def _affine(sizes: Any, own: dict[str, Any], key: str = "affine") -> Arrays:
    return {"weight": sizes if own[key] else None, "bias": sizes if own[key] and own.get("bias") else None}


def _norm_arrays(own: dict[str, Any], name: str) -> Arrays:
    sizes = (own["num_features"],)
    statistics = sizes if own["track_running_stats"] else None
    return _affine(sizes, own) | {"running_mean": statistics, "running_var": statistics}


def _norm(py: Interpreter, own: dict[str, Any], name: str, input: Any) -> Any:
    axes, rank = len(input.dims(py)) - 2, rank_of(name)
    if rank and axes != rank and (name, axes) not in (("BatchNorm1d", 0), ("LazyBatchNorm1d", 0)):
        raise Fault("wrong-rank", f"{name} gets a tensor with {axes} spatial axes", f"write {name[:-2]}{max(axes, 1)}d")
    if "Instance" in name and not own["track_running_stats"] and prod(input.dims(py)[2:]) == 1:
        raise Fault("invalid-model", f"{name} gets only one position, which PyTorch refuses", "use a larger input")
    arrays = [own[key] for key in ("weight", "bias", "running_mean", "running_var")]
    return operate(py, "instance_norm" if "Instance" in name else "batch_norm", input, *arrays, eps=own["eps"])


def _group_norm(py: Interpreter, own: dict[str, Any], name: str, input: Any) -> Any:
    return operate(py, "group_norm", input, own["num_groups"], own["weight"], own["bias"], own["eps"])


def _recurrent_arrays(own: dict[str, Any], name: str) -> Arrays:
    hidden, kept = own["hidden_size"], own.get("proj_size") or own["hidden_size"]
    rows, sides = hidden * _GATES[name.removesuffix("Cell")], ("", "_reverse")[: 1 + bool(own.get("bidirectional"))]
    arrays: Arrays = {}
    if own.get("num_layers", 1) > 1000:
        raise Fault("limit-exceeded", f"{name} is over the limit of 1,000 layers", "use fewer")
    for level in range(own.get("num_layers", 1)):
        arriving = kept * len(sides) if level else own["input_size"]
        shapes: Arrays = {"weight_ih": (rows, arriving), "weight_hh": (rows, kept)}
        shapes |= dict.fromkeys(("bias_ih", "bias_hh") * bool(own["bias"]), (rows,))
        shapes |= {"weight_hr": (kept, hidden)} if own.get("proj_size") else {}
        for ending in [""] if "Cell" in name else [f"_l{level}{side}" for side in sides]:
            arrays |= {key + ending: shape for key, shape in shapes.items()}
    return arrays


def _check_state(py: Interpreter, own: dict[str, Any], name: str, state: Shape, input: Shape) -> None:
    """The reader takes its first two sizes for granted, as PyTorch has checked them in a trace."""
    if state[0] != (count := own["num_layers"] * (1 + bool(own["bidirectional"]))):
        message = f"{name} takes a state for each of its layers and directions, so {count}, but gets {state[0]}"
        help = f"make the state's first size {count}, or leave it out"
        raise Fault("shape-mismatch", message, help, py.site.position)
    if len(state) == 3 and state[1] != input[not own["batch_first"]]:
        message = f"the state of {name} is made for a batch of {state[1]}; a batch of another size would fail"
        py.assumed[py.site] = message, "take its second size from the input, or leave the state out"


def _recurrent(py: Interpreter, own: dict[str, Any], name: str, input: Any, hx: Any = None) -> Any:
    kind = name.removesuffix("Cell").lower() + (f"_{own['nonlinearity']}" if "nonlinearity" in own else "")
    weights = [own[key] for key in _recurrent_arrays(own, name)]
    if name.endswith("Cell"):
        return operate(py, f"{kind}_cell", input, hx, *weights)
    for state in filter(None, hx if isinstance(py.known(hx), list | tuple) else [hx]):
        _check_state(py, own, name, state.dims(py), input.dims(py))
    settings = [own[key] for key in ("num_layers", "dropout", "training", "bidirectional", "batch_first")]
    output, *states = operate(py, kind, input, hx, weights, bool(own["bias"]), *settings)
    return output, states[0] if len(states) == 1 else tuple(states)


def _function(py: Interpreter, own: dict[str, Any], name: str, *inputs: Any, **kwargs: Any) -> Any:
    """A layer that only passes its arguments to the function of the same name."""
    function = _function_name(name)
    known = FUNCTIONS[function].positional if function in FUNCTIONS else MODULES[name].positional
    return functional(py, function, *inputs, **{key: own[key] for key in known if key in own} | kwargs)


@cache
def _function_name(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.replace("LU", "lu").replace("RRe", "Rre")).lower()
    if words.startswith("upsampling"):
        return words.replace("ing", "e", 1).removesuffix("2d")
    return "interpolate" if words == "upsample" else words


def _pad(py: Interpreter, own: dict[str, Any], name: str, input: Any) -> Any:
    amounts = own["padding"] if isinstance(own["padding"], list | tuple) else (own["padding"],) * 2 * rank_of(name)
    return operate(py, "pad", input, amounts, _PAD_MODES.get(name[:-5], "constant"), own.get("value"))


def _weighted(function: str, *keys: str) -> Callable[..., Any]:
    return lambda py, own, name, *inputs: functional(py, function, *inputs, *(own[key] for key in keys))


def _linear_arrays(own: dict[str, Any], name: str) -> Arrays:
    features = [own[key] for key in ("in_features", "in1_features", "in2_features") if key in own]
    return {"weight": (own["out_features"], *features), "bias": (own["out_features"],) if own["bias"] else None}


# By the classes' names, less any `Lazy` and rank. The rest only call a function.
_KINDS = {
    "Conv": Kind(_conv, _conv_arrays, "in_channels", "_ConvNd"),
    "ConvTranspose": Kind(_transposed, _conv_arrays, "in_channels", "_ConvNd"),
    "Linear": Kind(_weighted("linear", "weight", "bias"), _linear_arrays, "in_features"),
    "Bilinear": Kind(_weighted("bilinear", "weight", "bias"), _linear_arrays),
    "Embedding": Kind(
        _weighted("embedding", "weight"), lambda own, _: {"weight": (own["num_embeddings"], own["embedding_dim"])}
    ),
    "BatchNorm SyncBatchNorm": Kind(_norm, _norm_arrays, "num_features", "_BatchNorm"),
    "InstanceNorm": Kind(_norm, _norm_arrays, "num_features", "_InstanceNorm"),
    "GroupNorm": Kind(_group_norm, lambda own, _: _affine((own["num_channels"],), own)),
    "LayerNorm": Kind(
        _weighted("layer_norm", "normalized_shape", "weight", "bias", "eps"), lambda own, _: _last_axes(own)
    ),
    "RMSNorm": Kind(_weighted("rms_norm", "normalized_shape", "weight", "eps"), lambda own, _: _last_axes(own)),
    "PReLU": Kind(_weighted("prelu", "weight"), lambda own, _: {"weight": (own["num_parameters"],)}),
    "RNN GRU LSTM RNNCell GRUCell LSTMCell": Kind(_recurrent, _recurrent_arrays),
    "ZeroPad ConstantPad ReflectionPad ReplicationPad CircularPad": Kind(_pad),
    "Unflatten": Kind(lambda py, own, _, x: operate(py, "unflatten", x, own["dim"], own["unflattened_size"])),
    "Softmin": Kind(lambda py, own, _, x: functional(py, "softmax", operate(py, "neg", x), own["dim"])),
    "Tanhshrink": Kind(lambda py, own, _, x: operate(py, "sub", x, operate(py, "tanh", x))),
    "Softmax2d": Kind(lambda py, own, _, x: operate(py, "softmax", x, -3)),
}


def _last_axes(own: dict[str, Any]) -> Arrays:
    own["normalized_shape"] = ints(own["normalized_shape"])
    return _affine(own["normalized_shape"], own, "elementwise_affine")


def _make_arrays(py: Interpreter, own: dict[str, Any], name: str, kind: Kind) -> None:
    dtype = dtype_name(py, own.get("dtype"))
    for key, sizes in (kind.arrays(own, name) if kind.arrays else {}).items():
        own.pop(key, None)  # the argument `bias` must not put that array first
        role = "buffer" if key.startswith("running") else "param"
        own[key] = None if sizes is None else constant(py, sizes, dtype, role)


def _settled(py: Interpreter, own: dict[str, Any], name: str, kind: Kind, size: int) -> dict[str, Any]:
    """A lazy layer's attributes, once `size` arrives. Only a pass keeps them, as the next may have another input."""
    assert kind.arrays
    if "pass" not in py.frameworks:
        own = {key: stored(py, each, each.role) if isinstance(each, Value) else each for key, each in own.items()}
    py.changing(own)[kind.arriving] = size
    for key, sizes in kind.arrays(own, name).items():
        if sizes is not None:
            own[key].become(py, own[key].operand._replace(dims=sizes))
    return own


def _is_number(value: Value) -> bool:
    """PyTorch takes a tensor of one whole number for a size."""
    operand = value.names["operand"]
    return isinstance(operand, Const) and not operand.dims and bool(operand.values)


@cache
def base_class(name: str) -> Class:
    return Class(name, [MODULE])


def _make(name: str, kind: Kind, py: Interpreter, layer: Instance, /, *args: Any, **kwargs: Any) -> None:
    initialise(py, layer)
    signature = MODULES[name]
    parameters = (*signature.positional, *signature.defaults)
    layer.state = written = Written(py.site, name, signature.positional, parameters, py.calls)
    own, given = layer.names, signature.given(args, kwargs)
    given |= {key: each.numbers(py)[0] for key, each in given.items() if type(each) is Value and _is_number(each)}
    given.pop("_weight", None)  # its shape has to be the layer's own
    own.update(signature.bind((), given))
    try:
        for key, value in given.items():
            if type(value) is not int and key not in _NO_BEARING:
                py.known(value)
    except Needed as needed:
        lacking = ("weight", "bias", *WINDOWS * (kind.base == "_ConvNd"))
        own.update(dict.fromkeys(lacking, needed.unknown), _unbuilt=(key, needed.unknown))
        return
    try:
        check_layer(name, given, own, signature.defaults)
    except WrongArgument as fault:
        raise fault.at(written.position_of(fault.parameter)) from None
    own |= {kind.arriving: 0} if name.startswith("Lazy") else {}
    _make_arrays(py, own, name, kind)
    if own.get("_freeze"):
        own["weight"].set_attribute(py, "requires_grad", False)
    if kind.arrays and isinstance(reset := layer.cls.find("reset_parameters"), Function):
        py.call(reset, (layer,))


def _forward(name: str, kind: Kind, py: Interpreter, layer: Instance, /, *inputs: Any, **kwargs: Any) -> Any:
    run = py.frameworks.get("pass")
    own: dict[str, Any] = layer.names
    if "_unbuilt" in own:
        parameter, unknown = own["_unbuilt"]
        return run.refuse(unknown, layer.state.position_of(parameter)) if run else unknown
    if not (inputs and isinstance(py.known(inputs[0]), Value)):
        got = shown(inputs[0]) if inputs else "nothing"
        help = "check what the step before it returns"
        return py.fail("TypeError", f"{name} takes a tensor, but gets {got[:20]}", help)
    if name.startswith("Lazy") and not own[kind.arriving]:
        own = _settled(py, own, name, kind, inputs[0].dims(py)[-1 if name == "LazyLinear" else 1])
    if not run:
        return kind.forward(py, own, name, *inputs, **kwargs)
    outer, run.layer = run.layer, layer
    try:
        return kind.forward(py, own, name, *inputs, **kwargs)
    except Fault as fault:
        raise fault.at(layer.state.site.position) from None
    finally:
        run.layer = outer


def _convolve(py: Interpreter, layer: Instance, /, input: Any) -> Any:
    method = layer.cls.find("_conv_forward")
    weights = [py.attribute(layer, key) for key in ("weight", "bias")] if isinstance(method, Function) else []
    return py.call(method, (layer, input, *weights))


def _from_pretrained(py: Interpreter, cls: Class, embeddings: Value, freeze: Any = True, **options: Any) -> Any:
    dtype = py.attribute(py.known(embeddings), "dtype")
    return py.call(cls, embeddings.dims(py), {"_freeze": freeze, "dtype": dtype, **options})


@cache
def layer_class(name: str) -> Class:
    plain = name.removeprefix("Lazy")
    spellings = {plain, plain[:-2] if rank_of(plain) else plain}
    kind = next((kind for names, kind in _KINDS.items() if spellings & {*names.split()}), Kind(_function))
    methods: dict[str, Any] = {
        "__init__": lambda *args, **kwargs: _make(name, kind, *args, **kwargs),
        "forward": lambda *args, **kwargs: _forward(name, kind, *args, **kwargs),
    }
    if kind.forward is _conv:
        methods |= {"_conv_forward": methods["forward"], "forward": _convolve}
    if name == "Embedding":
        methods["from_pretrained"] = Descriptor("classmethod", _from_pretrained)
    base = layer_class(plain) if plain != name else base_class(kind.base) if kind.base else MODULE
    return Class(name, [base], methods)
