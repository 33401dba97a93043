"""Which translation a Keras layer or operation has."""

from __future__ import annotations

from functools import partial

from cnncalc import layers
from cnncalc.formats.keras.read import activations, arithmetic, rearranging, spatial, weighted
from cnncalc.formats.keras.read.call import Call, Tensor, Translation
from cnncalc.formats.keras.read.config import Definition, read_definition
from cnncalc.formats.keras.read.fields import Fields

_DROPOUTS = ("Dropout", "AlphaDropout", "GaussianDropout", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D")
_TRAINING_ONLY = (
    *("ActivityRegularization", "GaussianNoise", "AugMix", "CutMix", "MixUp", "RandAugment", "RandomBrightness"),
    *("RandomColorDegeneration", "RandomColorJitter", "RandomContrast", "RandomElasticTransform", "RandomErasing"),
    *("RandomFlip", "RandomGaussianBlur", "RandomGrayscale", "RandomHue", "RandomInvert", "RandomPerspective"),
    *("RandomPosterization", "RandomRotation", "RandomSaturation", "RandomSharpness", "RandomShear"),
    *("RandomTranslation", "RandomZoom", "RandomHeight", "RandomWidth"),
)
# These treat each position by itself, so that running them once for each time step changes nothing.
_POSITIONWISE = ("Dense", "Activation", "ReLU", "LeakyReLU", "ELU", "Dropout")


def _unchanged(call: Call) -> Tensor:
    return call.x


def _dropout(call: Call) -> Tensor:
    return call.add(layers.Dropout(rate=call.number("rate|drop_path_rate", 0.5)), call.x)


def _wrapped(call: Call, allowed: tuple[str, ...]) -> Call:
    inner = read_definition(call.get("layer"))
    if inner.kind not in allowed or inner.module == "":
        raise call.refuse(f"around a {inner.kind}")
    return Call(call.assembly, inner._replace(identity=call.definition.identity), call.name, call.arguments, {})


def _time_distributed(call: Call) -> Tensor | list[Tensor]:
    inner = _wrapped(call, (*_POSITIONWISE, *spatial.RANKED, "Flatten", "BatchNormalization"))
    kind, x = inner.definition.kind, call.x
    _check_plain_weights(inner)
    if kind in spatial.RANKED:
        return spatial.on_each_frame(inner)
    if kind == "Flatten" and inner.data_format == "channels_last":
        return call.reshape(x, (*x.shape[:1], -1))
    if kind == "BatchNormalization" and inner.integers("axis", -1) in ((-1,), (len(x.shape) - 1,)):
        inner.values = {**inner.values, "axis": -1}  # Keras 2 counts the axes of one frame
    elif kind not in _POSITIONWISE:
        raise call.refuse(f"around a {kind} with channels that are not last")
    return translate(inner)


def _spectral_normalization(call: Call) -> Tensor:
    """At inference it is the layer inside, and a stored vector as long as the last axis of that layer's kernel."""
    inner = _wrapped(call, ("Dense", "Embedding", *(name for name in spatial.LAYERS if name.startswith("Conv"))))
    transposed = inner.definition.kind.endswith("Transpose")
    channels = inner.x.shape[:1] if inner.data_format == "channels_first" else inner.x.shape[-1:]
    vector = call.store(channels if transposed else (inner.integer("filters|units|output_dim"),), "vector_u")
    return call.keep_with(translate(inner)[0], vector)


LAYERS: dict[str, Translation] = {
    **spatial.LAYERS,
    **weighted.LAYERS,
    **arithmetic.LAYERS,
    **rearranging.LAYERS,
    **{name: partial(activations.run, activation) for name, activation in activations.CLASSES.items()},
    "Activation": lambda call: activations.activate(call, call.x, named=True),
    **dict.fromkeys((*_DROPOUTS, "StochasticDepth"), _dropout),
    **dict.fromkeys(_TRAINING_ONLY, lambda call: call.add(layers.Identity(), call.x)),
    **dict.fromkeys(("Identity", "Layer"), _unchanged),
    "TimeDistributed": _time_distributed,
    "SpectralNormalization": _spectral_normalization,
}
OPERATIONS: dict[str, Translation] = {
    **{name: partial(activations.run, activation) for name, activation in activations.FUNCTIONS.items()},
    **spatial.OPERATIONS,
    **arithmetic.OPERATIONS,
    **rearranging.OPERATIONS,
    **dict.fromkeys(("cast", "convert_to_tensor", "copy", "identity", "stop_gradient"), _unchanged),
}
# What these become depends on their inputs' ranks and on whether those have one shape, but not on the sizes.
SIZE_FREE = {
    *spatial.RANKED,
    *activations.CLASSES,
    *_DROPOUTS,
    *("Activation", "Dense", "BatchNormalization", "LayerNormalization", "LayerScale", "StochasticDepth"),
    *("Add", "Concatenate", "Multiply", "CustomScaleLayer"),
}
# Keras 3 names an operation's class `TrueDivide`, and Keras 2 the function `math.truediv`.
_BY_LETTERS = {name.replace("_", ""): translation for name, translation in OPERATIONS.items()}
_TENSORFLOW_NAMES = {
    **dict.fromkeys(("truediv", "realdiv"), "divide"),
    "addv2": "add",
    "sub": "subtract",
    "mul": "multiply",
    "neg": "negative",
    "repeatelements": "repeat",
}
_OLD_NAMES = {"BatchNormalizationV1": "BatchNormalization", "Custom>CustomScaleLayer": "CustomScaleLayer"}
_WRAPPERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")


def normalized(definition: Definition) -> Definition:
    """Give Keras 2's wrappers the kind of what they wrap."""
    fields = Fields(definition.config, definition.name)
    if definition.kind in _WRAPPERS:
        node = Fields(fields.mapping("node_def", {}), definition.name)
        function = fields.text("function") if fields.has("function") else node.text("op")
        return definition._replace(kind=f"tf.{function}", module="keras.ops")
    # Until Keras 2.11, this application scaled its residuals in a Lambda, whose code is never looked at.
    if definition.kind == "Lambda" and fields.text("module", "").endswith("applications.inception_resnet_v2"):
        return definition._replace(kind="CustomScaleLayer", config=fields.mapping("arguments"))
    return definition._replace(kind=_OLD_NAMES[definition.kind]) if definition.kind in _OLD_NAMES else definition


def translation_of(definition: Definition) -> Translation | None:
    if definition.module == "":
        return None
    is_operation = ".ops" in (definition.module or "")
    if definition.kind in LAYERS and not is_operation:
        return LAYERS[definition.kind]
    # Where no module is recorded, a layer of the user's shows by its `trainable`.
    if not is_operation and (definition.module or "trainable" in definition.config):
        return None
    return _BY_LETTERS.get(operation_name(definition))


def operation_name(definition: Definition) -> str:
    letters = definition.kind.rpartition(".")[2].replace("_", "").lower().removeprefix("reduce")
    return _TENSORFLOW_NAMES.get(letters, letters)


def _check_plain_weights(call: Call) -> None:
    if call.has("lora_rank|quantization_config") or "_from_" in policy(call.definition):
        raise call.refuse("that is quantised or has LoRA weights", "read the model as it was before that step")


def translate(call: Call) -> list[Tensor]:
    """The outputs of a call whose definition has a translation."""
    _check_plain_weights(call)
    translation = translation_of(call.definition)
    assert translation is not None
    result = translation(call)
    return [result] if isinstance(result, Tensor) else result


def policy(definition: Definition) -> str:
    """The name of a layer's dtype policy, such as `float32`, `mixed_float16` or `int8_from_float32`."""
    dtype = definition.config.get("dtype")
    if isinstance(dtype, dict) and isinstance(settings := dtype.get("config"), dict):
        quantized = f"{settings.get('mode')}_from_{settings.get('source_name')}"
        return quantized if "mode" in settings else str(settings.get("name"))
    return dtype if isinstance(dtype, str) else "float32"
