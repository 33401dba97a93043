"""Keras's activation functions and layers."""

from __future__ import annotations

from collections.abc import Callable

from cnncalc import layers
from cnncalc.formats.keras.read.call import Call, Tensor
from cnncalc.formats.keras.read.config import read_definition
from cnncalc.layers import Layer

# Each gives the layers to run in a row. It reads its settings from the call, as the function or the layer names them.
Activation = Callable[[Call], list[Layer]]


def _relu(call: Call) -> list[Layer]:
    if call.number("threshold", 0):
        raise call.refuse("with a threshold")
    slope, limit = call.number("negative_slope|alpha", 0), call.optional_number("max_value")
    if slope:
        return [layers.LeakyRelu(slope=slope), *([] if limit is None else [layers.Clip(max=limit)])]
    return [layers.Relu() if limit is None else layers.Relu6() if limit == 6 else layers.Clip(min=0.0, max=limit)]


def _leaky_relu(default: float) -> Activation:
    # Keras 2 saves the slope as a float32, so that 0.3 comes back as 0.30000001192092896.
    return lambda call: [layers.LeakyRelu(slope=float(f"{call.number('negative_slope|alpha', default):.7g}"))]


def _prelu(call: Call) -> list[Layer]:
    x = call.x
    shared = {(number - 1) % (len(x.shape) or 1) for number in call.integers("shared_axes", [])}
    return [layers.PRelu(axes=call.axes([each for each in range(len(x.shape)) if each not in shared], x))]


def _normalizer(kind: type[layers.Softmax | layers.LogSoftmax]) -> Activation:
    def translate(call: Call) -> list[Layer]:
        positions = call.positions("axis", len(call.x.shape), -1)
        if len(positions) != 1 or call.has("mask"):
            raise call.refuse("with a mask or over several axes")
        return [kind(axis=call.axis(positions[0], call.x))]

    return translate


def _fixed(*fixed: Layer) -> Activation:
    return lambda call: list(fixed)


FUNCTIONS: dict[str, Activation] = {
    "linear": _fixed(),
    "relu": _relu,
    "relu6": _fixed(layers.Relu6()),
    "leaky_relu": _leaky_relu(0.2),
    "elu": lambda call: [layers.Elu(alpha=call.number("alpha", 1))],
    "selu": _fixed(layers.Selu()),
    "gelu": lambda call: [layers.Gelu(approximate="tanh" if call.flag("approximate", False) else "none")],
    **dict.fromkeys(("silu", "swish"), _fixed(layers.Silu())),
    "mish": _fixed(layers.Mish()),
    "softplus": _fixed(layers.Softplus()),
    "softsign": _fixed(layers.Math(op="softsign")),
    "sigmoid": _fixed(layers.Sigmoid()),
    "log_sigmoid": _fixed(layers.Sigmoid(), layers.Math(op="log")),
    "hard_sigmoid": lambda call: [layers.HardSigmoid(slope=0.2) if call.assembly.keras_2 else layers.HardSigmoid()],
    **dict.fromkeys(("hard_silu", "hard_swish"), _fixed(layers.HardSwish())),
    "tanh": _fixed(layers.Tanh()),
    "hard_tanh": _fixed(layers.Clip(min=-1.0, max=1.0)),
    "exponential": _fixed(layers.Math(op="exp")),
    "softmax": _normalizer(layers.Softmax),
    "log_softmax": _normalizer(layers.LogSoftmax),
}
CLASSES: dict[str, Activation] = {
    "ReLU": _relu,
    "LeakyReLU": _leaky_relu(0.3),
    "ELU": FUNCTIONS["elu"],
    "PReLU": _prelu,
    "Softmax": FUNCTIONS["softmax"],
}


def run(activation: Activation, call: Call, named: bool = True) -> Tensor:
    """Apply it to the call's input. The first node takes the layer's name if `named`, others `<layer>.<function>`."""
    x = call.x
    for index, layer in enumerate(activation(call)):
        x = call.add(layer, x, part="" if named and not index else getattr(layer, "op", layer.type_name))
    return x


def activate(call: Call, x: Tensor, named: bool = False) -> Tensor:
    """Apply the call's `activation`: a function's name, a saved function, or a layer."""
    setting = call.get("activation", "linear")
    settings, table = {}, FUNCTIONS
    if isinstance(setting, dict) and setting.get("class_name") == "function":
        ours = str(setting.get("module")).startswith(("keras.", "tensorflow.", "tf_keras."))
        setting = setting.get("config") if ours else f"{setting.get('config')} of your own"
    elif isinstance(setting, dict):
        layer = read_definition(setting)
        setting, settings, table = layer.kind, layer.config, CLASSES if layer.module != "" else {}
    if not isinstance(setting, str):
        raise call.wrong("activation", "the name of a function")
    if setting not in table:
        raise call.refuse(f"with the activation {setting}", "use one of Keras's standard activations")
    return run(
        table[setting], Call(call.assembly, call.definition._replace(config=settings), call.name, [x], {}), named
    )
