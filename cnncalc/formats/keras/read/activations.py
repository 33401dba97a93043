"""Keras's activation functions and layers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from cnncalc import layers
from cnncalc.formats.importer import Tensor
from cnncalc.formats.importer.arithmetic import combined, softmax
from cnncalc.formats.importer.reshaping import reshaped
from cnncalc.formats.importer.slicing import split
from cnncalc.formats.importer.tensors import normal_axis, scalar, shortened
from cnncalc.formats.keras.read.call import Call
from cnncalc.formats.keras.read.config import Definition
from cnncalc.layers import Layer

# Each gives the layers to run in a row. It reads its settings from the call, as the function or the layer names them.
Activation = Callable[[Call], list[Layer]]
_MAP = layers.Operator(op="map")


def _relu(call: Call) -> list[Layer]:
    slope, limit = call.number("negative_slope|alpha", 0), call.optional_number("max_value")
    if call.number("threshold", 0):
        return [_MAP]
    if slope:
        return [layers.LeakyRelu(slope=slope), *([] if limit is None else [layers.Clip(max=limit)])]
    return [layers.Relu() if limit is None else layers.Relu6() if limit == 6 else layers.Clip(min=0.0, max=limit)]


def _leaky_relu(default: float) -> Activation:
    return lambda call: [layers.LeakyRelu(slope=shortened(call.number("negative_slope|alpha", default)))]


def _prelu(call: Call) -> list[Layer]:
    x = call.x
    shared = {(number - 1) % (len(x.dims) - 1 or 1) + 1 for number in call.integers("shared_axes", [])}
    return [layers.PRelu(axes=tuple(sorted(x.axis(axis) for axis in range(1, len(x.dims)) if axis not in shared)))]


def _normalizer(kind: type[layers.Softmax | layers.LogSoftmax], call: Call) -> list[Layer]:
    axes = call.along(call.x, call.integers("axis", -1))[1]
    if len(axes) != 1:
        raise call.wrong("axis", "one axis")
    return [kind(axis=axes[0])]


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
    "hard_sigmoid": lambda call: [layers.HardSigmoid(slope=0.2) if call.importer.keras_2 else layers.HardSigmoid()],
    **dict.fromkeys(("hard_silu", "hard_swish"), _fixed(layers.HardSwish())),
    "tanh": _fixed(layers.Tanh()),
    "hard_tanh": _fixed(layers.Clip(min=-1.0, max=1.0)),
    "exponential": _fixed(layers.Math(op="exp")),
    "softmax": partial(_normalizer, layers.Softmax),
    "log_softmax": partial(_normalizer, layers.LogSoftmax),
    **dict.fromkeys(("celu", "hard_shrink", "soft_shrink", "tanh_shrink", "threshold"), _fixed(_MAP)),
    **dict.fromkeys(("sparse_plus", "sparse_sigmoid", "squareplus"), _fixed(_MAP)),
}
CLASSES: dict[str, Activation] = {
    "ReLU": _relu,
    "ThresholdedReLU": _fixed(_MAP),
    "LeakyReLU": _leaky_relu(0.3),
    "ELU": FUNCTIONS["elu"],
    "PReLU": _prelu,
    "Softmax": FUNCTIONS["softmax"],
}


def run(activation: Activation, call: Call, named: bool = True) -> Tensor:
    """Apply it to the call's input. The first node takes the layer's name if `named`, others `<layer>.<function>`."""
    x = call.x
    for index, layer in enumerate(activation(call)):
        x = call.apply(layer, x, role="" if named and not index else layer.operation)
    return x


def softmax_layer(call: Call) -> Tensor:
    """Unlike the function, it takes a mask and several axes."""
    x = call.x
    if (mask := call.argument(1, "mask", None)) is not None:
        x = combined(call, layers.Where, [call.operand(mask), x, scalar(-1e9)], "mask")
    dims, axes = call.full_dims(x), call.axes(x)
    if len(axes) == 1:
        return softmax(call, x, axes[0])
    if not axes or axes != list(range(axes[0], axes[-1] + 1)):
        raise call.refuse("over axes that are not next to each other")
    merged = reshaped(call, x, (*dims[: axes[0]], -1, *dims[axes[-1] + 1 :]), "merge")
    return reshaped(call, softmax(call, merged, axes[0]), dims, "unmerge")


def gated(call: Call, x: Tensor, axis: int = -1, role: str = "") -> Tensor:
    half = call.full_dims(x)[normal_axis(axis, len(x.dims))] // 2
    values, gates = split(call, x, axis, [half, half], ("values", "gates"))
    return combined(call, layers.Multiply, [values, call.apply(layers.Sigmoid(), gates, role="sigmoid")], role)


def activate(call: Call, x: Tensor, named: bool = False) -> Tensor:
    """Apply the call's `activation`: a function's name, a saved function, or a layer."""
    setting = call.get("activation", "linear")
    if setting == "linear":
        return x
    if isinstance(setting, dict) and setting.get("class_name") == "function":
        ours = str(setting.get("module")).startswith(("keras.", "tensorflow.", "tf_keras."))
        setting = setting.get("config") if ours else f"{setting.get('config')} of your own"
    if setting == "glu":
        return gated(call, x, role="" if named else "glu")
    if isinstance(setting, str):
        inner, table = call.inner(setting, {}, "", x), FUNCTIONS
    elif isinstance(setting, dict | Definition):
        inner, table = call.held(setting, "", x), CLASSES
    else:
        raise call.wrong("activation", "the name of a function")
    if inner.kind in table:
        return run(table[inner.kind], inner, named)
    unknown = Call(call.importer, inner.kind, {}, call.name if named else f"{call.name}.activation", [x], call.origin)
    help = "use one of Keras's standard activations"
    recorded = [(call.full_dims(x), "")]  # Keras itself takes the shape to be kept
    return call.importer.unknown(unknown, f"the activation {inner.kind}", help, recorded)[0]
