"""Dense layers, normalisation, activations and the other layers that keep their input's spatial shape."""

from __future__ import annotations

from string import ascii_lowercase
from typing import Any

from cnncalc import layers
from cnncalc.formats.keras.write.draft import KerasDraft, LayerWriter, cannot, last, unless
from cnncalc.formats.python_code import Code, call, literal
from cnncalc.layers import Layer
from cnncalc.layers.normalization import Normalization

# The layers that Keras takes by name, as an `activation`.
ACTIVATION_NAMES: dict[Layer, str] = {
    layers.Relu(): "relu",
    layers.Relu6(): "relu6",
    layers.Elu(): "elu",
    layers.Selu(): "selu",
    layers.Gelu(): "gelu",
    layers.Silu(): "silu",
    layers.Mish(): "mish",
    layers.Softplus(): "softplus",
    layers.Sigmoid(): "sigmoid",
    layers.HardSigmoid(): "hard_sigmoid",
    layers.HardSwish(): "hard_swish",
    layers.Tanh(): "tanh",
    layers.Softmax(): "softmax",
    layers.LogSoftmax(): "log_softmax",
}


def _named(draft: KerasDraft, layer: Layer) -> Code:
    return draft.layer("Activation", ACTIVATION_NAMES[layer])


def _gelu(draft: KerasDraft, layer: layers.Gelu) -> Code:
    return _named(draft, layer) if layer in ACTIVATION_NAMES else call("ops.gelu", draft.x, approximate=True)


def _hard_sigmoid(draft: KerasDraft, layer: layers.HardSigmoid) -> Code:
    if abs(layer.slope - 1 / 6) < 1e-7:  # also as a float32
        return _named(draft, layers.HardSigmoid())
    return call("ops.clip", Code(f"{draft.x} * {literal(layer.slope)} + 0.5"), 0.0, 1.0)


def _leaky_relu(draft: KerasDraft, layer: layers.LeakyRelu) -> Code:
    if layer.slope < 0:
        raise cannot("a leaky ReLU with a negative slope", "use a slope from 0")
    return draft.layer("LeakyReLU", layer.slope)


def _clip(draft: KerasDraft, layer: layers.Clip) -> Code:
    if layer.min is None:
        return call("ops.minimum", draft.x, layer.max)
    if layer.max is None:
        return call("ops.maximum", draft.x, layer.min)
    return call("ops.clip", draft.x, layer.min, layer.max)


def _dropout(draft: KerasDraft, layer: layers.Dropout) -> Code:
    if layer.rate == 1:
        raise cannot("a dropout of every value", "use a `rate` below 1")
    return draft.layer("Dropout", layer.rate)


def _dense(draft: KerasDraft, layer: layers.Dense) -> Code:
    settings: dict[str, Any] = {"activation": draft.activation, "use_bias": unless(True, layer.bias)}
    if not layer.axis:
        return draft.layer("Dense", layer.units, **settings)
    swap = list(range(len(draft.shape)))
    swap[layer.axis - 1], swap[-1] = swap[-1], swap[layer.axis - 1]
    draft.then(draft.permute(swap, "swap"))
    draft.then(draft.layer("Dense", layer.units, **settings))
    return draft.permute(swap, "swap_back")


def _prelu(draft: KerasDraft, layer: layers.PRelu) -> Code:
    shared = [number for number, axis in enumerate(last(range(len(draft.shape))), 1) if axis not in layer.varies_along]
    return draft.layer("PReLU", shared_axes=shared or None)


def _scale(draft: KerasDraft, layer: layers.Scale) -> Code:
    """Keras has no layer for a learned factor, but this einsum is one, and needs no custom class to load."""
    axes = last(range(len(draft.shape)))
    letters = ascii_lowercase[: len(axes) + 1]
    factor = "".join(letter for letter, axis in zip(letters[1:], axes, strict=False) if axis in layer.varies_along)
    if not factor or len(letters) <= len(axes):
        weight = last(layer.factor_shape(draft.shape))
        return Code(f"{draft.x} * {draft.layer(draft.helper('Weight'), weight, value=1.0)}")
    return draft.layer("EinsumDense", f"{letters},{factor}->{letters}", last(draft.shape), kernel_initializer="ones")


def _normalization(draft: KerasDraft, layer: Normalization, kind: str, **settings: Any) -> Code:
    if "track_running_stats" in layer.given():
        raise cannot("a normalisation with this `track_running_stats`", "leave that argument out")
    learned: dict[str, Any] = {"center": unless(True, layer.shifts), "scale": unless(True, layer.scales)}
    return draft.layer(kind, **settings, epsilon=unless(1e-3, layer.eps), **learned)


def _lrn(draft: KerasDraft, layer: layers.Lrn) -> Code:
    return call(draft.helper("local_response_norm"), draft.x, layer.size, layer.alpha, layer.beta, layer.offset)


WRITERS: dict[type[Layer], LayerWriter] = {
    **dict.fromkeys(map(type, ACTIVATION_NAMES), _named),
    layers.Relu: lambda draft, layer: draft.layer("ReLU"),
    layers.Relu6: lambda draft, layer: draft.layer("ReLU", max_value=6),
    layers.LeakyRelu: _leaky_relu,
    layers.Elu: lambda draft, layer: draft.layer("ELU", alpha=unless(1, layer.alpha)),
    layers.Gelu: _gelu,
    layers.HardSigmoid: _hard_sigmoid,
    layers.Softmax: lambda draft, layer: draft.layer("Softmax", axis=unless(0, layer.axis)),
    layers.LogSoftmax: lambda draft, layer: call("ops.log_softmax", draft.x, axis=unless(0, layer.axis)),
    layers.PRelu: _prelu,
    layers.Scale: _scale,
    layers.Math: lambda draft, layer: call(f"ops.{'negative' if layer.op == 'neg' else layer.op}", draft.x),
    layers.Clip: _clip,
    layers.Dropout: _dropout,
    layers.Identity: lambda draft, layer: draft.layer("Identity"),
    layers.Dense: _dense,
    layers.Embedding: lambda draft, layer: draft.layer("Embedding", layer.vocabulary, layer.size),
    layers.BatchNorm: lambda draft, layer: _normalization(draft, layer, "BatchNormalization"),
    layers.InstanceNorm: lambda draft, layer: _normalization(draft, layer, "GroupNormalization", groups=-1),
    layers.GroupNorm: lambda draft, layer: _normalization(draft, layer, "GroupNormalization", groups=layer.groups),
    layers.LayerNorm: lambda draft, layer: _normalization(
        draft, layer, "LayerNormalization", axis=unless(-1, draft.axes(layer.axes))
    ),
    layers.Lrn: _lrn,
}

HELPERS = {
    "local_response_norm": '''\
def local_response_norm(x, size, alpha, beta, offset):
    """Divide by (offset + alpha * the mean square of `size` nearby channels) ** beta."""
    channels = x.shape[-1]
    squares = ops.pad(ops.square(x), [(0, 0)] * (len(x.shape) - 1) + [(size // 2, (size - 1) // 2)])
    total = sum(squares[..., start : start + channels] for start in range(size))
    return x / (offset + alpha / size * total) ** beta
''',
    "Weight": '''\
@keras.saving.register_keras_serializable()
class Weight(layers.Layer):
    """One stored tensor, repeated for each sample of the batch that it is called on."""

    def __init__(self, shape, value=None, **kwargs):
        super().__init__(**kwargs)
        initializer = "random_normal" if value is None else keras.initializers.Constant(value)
        self.tensor = self.add_weight(shape=shape, initializer=initializer, trainable=self.trainable)

    def call(self, batch):
        return ops.broadcast_to(self.tensor, (ops.shape(batch)[0], *self.tensor.shape))

    def compute_output_shape(self, batch_shape):
        return (batch_shape[0], *self.tensor.shape)
''',
}
