"""The layers of `torch.nn`: which arrays each makes, and which function its `forward` calls."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.formats.importer import Const
from cnncalc.formats.pytorch.read.operation import ints
from cnncalc.formats.source.python.values import Class, Function, Instance, Needed, Unknown
from cnncalc.formats.source.pytorch.modules import MODULE, initialise
from cnncalc.formats.source.pytorch.operations import functional, operate
from cnncalc.formats.source.pytorch.tensors import Dtype, Value, constant
from cnncalc.formats.source.written import Written
from cnncalc.formats.spellings.pytorch import FUNCTIONS, MODULES

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

Arrays = dict[str, Any]  # name → sizes, or None for one that is left out
_NO_BEARING = ("device", "momentum", "process_group", "init", "padding_idx")
# How the names of the parameters that count something end.
_COUNTS = ("_channels", "_features", "groups", "_embeddings", "_parameters", "_layers", "embedding_dim", "hidden_size")
_WINDOWS = ("kernel_size", "stride", "padding", "dilation", "output_padding")
_PAD_MODES = {
    "Zero": "constant",
    "Constant": "constant",
    "Reflection": "reflect",
    "Replication": "replicate",
    "Circular": "circular",
}
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


class Kind(NamedTuple):
    forward: Callable[..., Any]  # of the interpreter, the layer's attributes, its class's name and the inputs
    arrays: Callable[[dict[str, Any], str], Arrays] | None = None
    arriving: str = ""  # the parameter that its lazy form takes from the input
    base: str = ""


def _rank(name: str) -> int:
    return int(name[-2]) if name[-2].isdigit() else 0


def _invalid(name: str, message: str, help: str, rule: str = "invalid-value") -> Fault:
    fault = Fault(rule, message, help)
    fault.args = (name,)
    return fault


def _check(own: dict[str, Any], name: str) -> None:
    """What PyTorch itself would refuse."""
    for key, value in own.items():
        if type(value) is int and value > 0:
            continue
        is_window = key in _WINDOWS and value is not None and not isinstance(value, str)
        if is_window or key.endswith(_COUNTS):
            numbers = value if is_window and isinstance(value, list | tuple) else [value]
            if not all(type(each) is int or (is_window and type(each) is bool) for each in numbers):
                help = (
                    "write `//` for `/`, or put `int(…)` round it"
                    if float in map(type, numbers)
                    else "give it a number"
                )
                raise _invalid(key, f"`{key}` of {name} must be a whole number, but is {_shown(value)}", help)
            if is_window and "Pad" not in name and _rank(name) and len(numbers) not in (1, _rank(name)):
                raise _invalid(
                    key, f"`{key}` of {name} has {len(numbers)} numbers", f"give one, or {_rank(name)}", "wrong-rank"
                )
            if "Pad" not in name and min(numbers, default=0) < ("padding" not in key):
                raise _invalid(key, f"`{key}` of {name} can't be {_shown(value)}", "make it larger")
    if isinstance(word := own.get("padding"), str):
        if not re.fullmatch(r"(Lazy)?Conv\dd", name) or word not in ("same", "valid"):
            raise _invalid("padding", f"{name} does not take `padding={word!r}`", "give it a number")
        if word == "same" and set(ints(own["stride"])) != {1}:
            help = f"write `padding={ints(own['dilation'])[0] * (ints(own['kernel_size'])[0] - 1) // 2}`"
            raise _invalid(
                "padding", "PyTorch refuses `padding='same'` together with a stride", help, "invalid-padding"
            )
    if tensors := [key for key, value in own.items() if isinstance(value, Value)]:
        help = f"make the layer first and then call it, as in `nn.{name}()(x)`; or give it a number"
        raise _invalid(tensors[0], f"`{tensors[0]}` of {name} is a tensor", help)
    if not 0 <= own.get("p", 0) <= 1:
        raise _invalid("p", f"`p` of {name} is {own['p']}", "give a share between 0 and 1")


def _shown(value: Any) -> str:
    return (
        str(value)[:40] if isinstance(value, int | float | str | tuple | None) else f"a {type(value).__name__.lower()}"
    )


def _conv_arrays(own: dict[str, Any], name: str) -> Arrays:
    for key in _WINDOWS:
        if not isinstance(own.setdefault(key, 0), str):
            own[key] = (ints(own[key]) * _rank(name))[: _rank(name)]
    sides = ("in_channels", "out_channels") if "Transpose" in name else ("out_channels", "in_channels")
    for key in sides:
        if own[key] % own["groups"]:
            message = f"{name} has `{key}={own[key]}`, which does not split into {own['groups']} groups"
            raise _invalid(
                "groups", message, "give `groups` a number that divides both counts of channels", "not-divisible"
            )
    return {
        "weight": (own[sides[0]], own[sides[1]] // own["groups"], *own["kernel_size"]),
        "bias": (own["out_channels"],) if own["bias"] else None,
    }


def _conv(py: Interpreter, own: dict[str, Any], name: str, input: Any, weight: Any = None, *bias: Any) -> Any:
    padding = own["padding"]
    if py.known(own["padding_mode"]) != "zeros":
        spans = [gap * (size - 1) for gap, size in zip(own["dilation"], own["kernel_size"], strict=True)]
        pairs = (
            [(span // 2, span - span // 2) if padding == "same" else (0, 0) for span in spans]
            if isinstance(padding, str)
            else [(each, each) for each in padding]
        )
        input, padding = (
            operate(py, "pad", input, [each for pair in pairs[::-1] for each in pair], own["padding_mode"]),
            0,
        )
    weights = (own["weight"], own["bias"]) if weight is None else (weight, *(bias or [own["bias"]]))
    return operate(py, f"conv{_rank(name)}d", input, *weights, own["stride"], padding, own["dilation"], own["groups"])


def _transposed(py: Interpreter, own: dict[str, Any], name: str, input: Any, output_size: Any = None) -> Any:
    extra, rank = own["output_padding"], _rank(name)
    if output_size is not None:
        axes = zip(output_size[-rank:], input.dims(py)[2:], *(own[key] for key in _WINDOWS[:4]), strict=True)
        extra = [new - (old - 1) * step + 2 * pad - gap * (kernel - 1) - 1 for new, old, kernel, step, pad, gap in axes]
    settings = own["stride"], own["padding"], extra, own["groups"], own["dilation"]
    return operate(py, f"conv_transpose{rank}d", input, own["weight"], own["bias"], *settings)


def _affine(sizes: Any, own: dict[str, Any], key: str = "affine") -> Arrays:
    return {"weight": sizes if own[key] else None, "bias": sizes if own[key] and own.get("bias") else None}


def _norm_arrays(own: dict[str, Any], name: str) -> Arrays:
    sizes = (own["num_features"],)
    return _affine(sizes, own) | dict.fromkeys(
        ("running_mean", "running_var"), sizes if own["track_running_stats"] else None
    )


def _norm(py: Interpreter, own: dict[str, Any], name: str, input: Any) -> Any:
    axes, rank = len(input.dims(py)) - 2, _rank(name)
    if rank and axes != rank and (name, axes) not in (("BatchNorm1d", 0), ("LazyBatchNorm1d", 0)):
        raise Fault("wrong-rank", f"{name} gets a tensor with {axes} spatial axes", f"write {name[:-2]}{max(axes, 1)}d")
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
        shapes: Arrays = {
            "weight_ih": (rows, kept * len(sides) if level else own["input_size"]),
            "weight_hh": (rows, kept),
        }
        shapes |= dict.fromkeys(("bias_ih", "bias_hh") * bool(own["bias"]), (rows,))
        shapes |= {"weight_hr": (kept, hidden)} if own.get("proj_size") else {}
        arrays |= {
            key + ("" if "Cell" in name else f"_l{level}{side}"): shape
            for side in sides
            for key, shape in shapes.items()
        }
    return arrays


def _check_state(py: Interpreter, own: dict[str, Any], name: str, state: Any) -> None:
    """The reader takes the number of cells for granted, as PyTorch has checked it in a trace."""
    count = own["num_layers"] * (1 + bool(own["bidirectional"]))
    for each in state if isinstance(state, list | tuple) else [state]:
        if (given := each.dims(py)[0]) != count:
            message = f"{name} takes a state for each of its layers and directions, so {count}, but gets {given}"
            raise Fault(
                "shape-mismatch", message, f"make the state's first size {count}, or leave it out", py.site.position
            )


def _recurrent(py: Interpreter, own: dict[str, Any], name: str, input: Any, hx: Any = None) -> Any:
    kind = name.removesuffix("Cell").lower() + (f"_{own['nonlinearity']}" if "nonlinearity" in own else "")
    weights = [own[key] for key in _recurrent_arrays(own, name)]
    if hx is not None and not name.endswith("Cell"):
        _check_state(py, own, name, py.known(hx))
    if name.endswith("Cell"):
        return operate(py, f"{kind}_cell", input, hx, *weights)
    settings = (
        bool(own["bias"]),
        own["num_layers"],
        own["dropout"],
        own["training"],
        own["bidirectional"],
        own["batch_first"],
    )
    output, *states = operate(py, kind, input, hx, weights, *settings)
    return output, states[0] if len(states) == 1 else tuple(states)


def _function(py: Interpreter, own: dict[str, Any], name: str, *inputs: Any, **kwargs: Any) -> Any:
    """A layer that only passes its arguments to the function of the same name."""
    function = _function_name(name)
    known = FUNCTIONS[function].positional if function in FUNCTIONS else MODULES[name].positional
    return functional(py, function, *inputs, **{key: own[key] for key in known if key in own} | kwargs)


@cache
def _function_name(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.replace("LU", "lu").replace("RRe", "Rre")).lower()
    return {
        "upsample": "interpolate",
        "upsampling_nearest2d": "upsample_nearest",
        "upsampling_bilinear2d": "upsample_bilinear",
    }.get(words, words)


def _pad(py: Interpreter, own: dict[str, Any], name: str, input: Any) -> Any:
    amounts = own["padding"] if isinstance(own["padding"], list | tuple) else (own["padding"],) * 2 * _rank(name)
    return operate(py, "pad", input, amounts, _PAD_MODES[name[:-5]], own.get("value"))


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
    dtype = own["dtype"].name if isinstance(own.get("dtype"), Dtype) else "float32"
    for key, sizes in (kind.arrays(own, name) if kind.arrays else {}).items():
        own[key] = (
            None if sizes is None else constant(py, sizes, dtype, "buffer" if key.startswith("running") else "param")
        )


def _is_number(value: Any) -> bool:
    """PyTorch takes a tensor of one whole number for a size."""
    operand = value.names["operand"] if isinstance(value, Value) else None
    return isinstance(operand, Const) and not operand.dims and bool(operand.values)


class _Unbuilt(NamedTuple):
    parameter: str
    value: Unknown


@cache
def base_class(name: str) -> Class:
    return Class(name, [MODULE])


def _make(name: str, kind: Kind, py: Interpreter, layer: Instance, /, *args: Any, **kwargs: Any) -> None:
    initialise(py, layer)
    signature = MODULES[name]
    parameters = [*dict.fromkeys([*signature.positional, *signature.defaults])]
    layer.state = written = Written(py.site, name, signature.positional, parameters, py.calls)
    own, given = layer.names, signature.bind(args, kwargs)
    given |= {key: each.numbers(py)[0] for key, each in given.items() if _is_number(each)}
    own.update(given)
    try:
        for key, value in given.items():
            if value is not None and type(value) not in (int, bool, float) and key not in _NO_BEARING:
                py.known(value)
    except Needed as needed:
        lacking = ("weight", "bias", *_WINDOWS * (kind.base == "_ConvNd"))
        own.update(dict.fromkeys(lacking, needed.unknown), _unbuilt=_Unbuilt(key, needed.unknown))
        return
    try:
        _check(given, name)
        if not name.startswith("Lazy"):
            _make_arrays(py, own, name, kind)
    except Fault as fault:
        raise fault.at(written.position_of(fault.args[0])) from None
    if kind.arrays and isinstance(reset := layer.cls.find("reset_parameters"), Function):
        py.call(reset, (layer,))


def _forward(name: str, kind: Kind, py: Interpreter, layer: Instance, /, *inputs: Any, **kwargs: Any) -> Any:
    run, own = py.frameworks.get("pass"), layer.names
    if unbuilt := own.get("_unbuilt"):
        return run.refuse(unbuilt.value, layer.state.position_of(unbuilt.parameter)) if run else unbuilt.value
    if not (inputs and isinstance(py.known(inputs[0]), Value)):
        got = _shown(inputs[0]) if inputs else "nothing"
        return py.fail(
            "TypeError", f"{name} takes a tensor, but gets {got[:20]}", "check what the step before it returns"
        )
    if name.startswith("Lazy") and "weight" not in own:
        own = py.changing(own) if run else dict(own)  # type: ignore[assignment]
        own[kind.arriving] = inputs[0].dims(py)[-1 if name == "LazyLinear" else 1]
        _make_arrays(py, own, name, kind)
        if run:
            run.adopt(layer)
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


@cache
def layer_class(name: str) -> Class:
    plain = name.removeprefix("Lazy")
    spellings = {plain, plain[:-2] if _rank(plain) else plain}
    kind = next((kind for names, kind in _KINDS.items() if spellings & {*names.split()}), Kind(_function))
    methods: dict[str, Any] = {
        "__init__": lambda *args, **kwargs: _make(name, kind, *args, **kwargs),
        "forward": lambda *args, **kwargs: _forward(name, kind, *args, **kwargs),
    }
    if kind.forward is _conv:
        methods |= {"_conv_forward": methods["forward"], "forward": _convolve}
    base = layer_class(plain) if plain != name else base_class(kind.base) if kind.base else MODULE
    return Class(name, [base], methods)
