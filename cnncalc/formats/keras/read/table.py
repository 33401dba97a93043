"""Which translation a Keras layer or operation has, and how to run one call of it. Files and source code share this."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from cnncalc import layers
from cnncalc.core.dtypes import DEFAULT_DTYPE, checked_dtype
from cnncalc.formats.importer import Tensor
from cnncalc.formats.importer.call import promoted
from cnncalc.formats.importer.reshaping import reshaped
from cnncalc.formats.importer.slicing import selected, stacked
from cnncalc.formats.keras.read import (
    activations,
    arithmetic,
    attention,
    general,
    rearranging,
    recurrent,
    spatial,
    weighted,
)
from cnncalc.formats.keras.read.call import Call, KerasImporter, Translation, operands_in
from cnncalc.formats.keras.read.values import decode, leaves
from cnncalc.formats.spellings import keras as signatures
from cnncalc.formats.spellings.keras_operations import FUNCTIONS
from cnncalc.graph import NO_ORIGIN, Origin

_DROPOUTS = "Dropout AlphaDropout GaussianDropout SpatialDropout1D SpatialDropout2D SpatialDropout3D StochasticDepth"
_TRAINING_ONLY = (
    "ActivityRegularization GaussianNoise AugMix CutMix MixUp RandAugment RandomBrightness "
    "RandomColorDegeneration RandomColorJitter RandomContrast RandomElasticTransform RandomErasing RandomFlip "
    "RandomGaussianBlur RandomGrayscale RandomHue RandomInvert RandomPerspective RandomPosterization RandomRotation "
    "RandomSaturation RandomSharpness RandomShear RandomTranslation RandomZoom RandomHeight RandomWidth"
)


def _no_work(call: Call) -> Tensor:
    if call.kind == "Masking":
        call.simplify()
    return call.apply(layers.Identity(), call.x)


def _time_distributed(call: Call) -> Tensor:
    """The frames are folded into the batch, where the importer makes an axis of them for each layer that needs one."""
    dims = call.full_dims(call.x)
    if len(dims) < 3:
        raise spatial.wrong_rank(call, "steps and at least one more axis")
    frames, held = reshaped(call, call.x, (-1, *dims[2:]), "frames"), call.get("layer")
    # Keras 3 goes round the layer's own policy, but not round those in a model.
    policy = {} if call.importer.keras_2 else {"compute_dtype": call.dtype}
    y = held(frames, call.name, policy) if callable(held) else _run_held(call.held(held, "", frames), policy)
    if not call.importer.known(y):
        return y
    return reshaped(call, y, (*dims[:2], *y.dims[1:]), "sequence")


def _run_held(inner: Call, policy: Mapping[str, Any]) -> Tensor:
    inner.values, inner.added = {**inner.values, **policy}, []
    return run(inner)[0]


def _spectral_normalization(call: Call) -> Tensor:
    """At inference it is the layer inside, and a stored vector as long as the last axis of that layer's kernel."""
    inner = call.held(call.get("layer"), "", call.x)
    channels = call.x.dims[1 if inner.data_format == "channels_first" else -1]
    size = channels if inner.kind.endswith("Transpose") else inner.integer("filters|units|output_dim")
    rows = weighted.unread(call, "vector_u", size, inner.weight_dtype or "")
    return weighted.keeping(call, _run_held(inner, {"compute_dtype": call.dtype}), rows)


LAYERS: dict[str, Translation] = {
    **spatial.LAYERS,
    **weighted.LAYERS,
    **attention.LAYERS,
    **recurrent.LAYERS,
    **arithmetic.LAYERS,
    **rearranging.LAYERS,
    **general.LAYERS,
    **{name: partial(activations.run, activation) for name, activation in activations.CLASSES.items()},
    "Softmax": activations.softmax_layer,
    "Activation": lambda call: activations.activate(call, call.x, named=True),
    **dict.fromkeys(
        _DROPOUTS.split(), lambda call: call.apply(layers.Dropout(rate=call.number("rate|drop_path_rate", 0.5)), call.x)
    ),
    **dict.fromkeys((*_TRAINING_ONLY.split(), "Masking"), _no_work),
    **dict.fromkeys(("Identity", "Layer"), lambda call: call.x),
    "TimeDistributed": _time_distributed,
    "SpectralNormalization": _spectral_normalization,
}
OPERATIONS: dict[str, Translation] = {
    **{name: partial(activations.run, activation) for name, activation in activations.FUNCTIONS.items()},
    "glu": lambda call: activations.gated(call, call.x, call.integer("axis")),
    **spatial.OPERATIONS,
    **weighted.OPERATIONS,
    **attention.OPERATIONS,
    **arithmetic.OPERATIONS,
    **rearranging.OPERATIONS,
    **general.OPERATIONS,
    **dict.fromkeys(("array", "convert_to_tensor", "copy", "identity", "stop_gradient"), lambda call: call.x),
}
# What these become depends on their inputs' ranks and on whether those have one shape, but not on the sizes.
SIZE_FREE = {
    *(kind for kind in spatial.LAYERS if "D" in kind and not kind.startswith("UpSampling")),
    *activations.CLASSES,
    *_DROPOUTS.split(),
    *("Activation", "Dense", "BatchNormalization", "LayerNormalization", "LayerScale"),
    *("Add", "Concatenate", "Multiply", "CustomScaleLayer"),
}
# Other layers get the frames of a `TimeDistributed` as one more axis, and so take one row for any number of them.
_NO_AXIS_FOR_FRAMES = {
    "GroupNormalization",
    *recurrent.LAYERS,
    *(kind for kind in spatial.LAYERS if "3D" in kind or kind.startswith("Locally")),
}
# These give integers for integers. Any other layer computes in the type of its policy.
_KEEPING_INTEGERS = {
    *rearranging.LAYERS,
    *_DROPOUTS.split(),
    *arithmetic.MERGES,
    *(kind for kind in spatial.LAYERS if kind.startswith(("ZeroPadding", "Cropping", "UpSampling", "MaxPooling"))),
}
# These operations give floats for integers.
_FRACTIONAL = (
    "divide truedivide dividenonan mean average std var median logsumexp norm "
    "sqrt rsqrt reciprocal exp expm1 log log1p log2 log10 sin cos tan tanh erf"
)
_TAKING_DTYPE = ("cumsum", "cumprod", "prod", "onehot", "zeroslike", "oneslike", "fulllike")
MAX_FRAMES = 1_000
# Keras 3 names an operation's class `TrueDivide`, and Keras 2 the function `math.truediv`.
_BY_LETTERS = {name.replace("_", ""): translation for name, translation in OPERATIONS.items()}
_OTHER_NAMES = {
    "layernorm": "layernormalization",
    "rmsnorm": "rmsnormalization",
    "conv2d": "conv",
    "conv3d": "conv",
    "depthwiseconv2d": "depthwiseconv",
    **dict.fromkeys(("maxpool1d", "maxpool2d", "maxpool3d"), "maxpool"),
    **dict.fromkeys(("avgpool", "avgpool1d", "avgpool2d", "avgpool3d"), "averagepool"),
    **dict.fromkeys(("truediv", "realdiv"), "divide"),
    "addv2": "add",
    "sub": "subtract",
    "mul": "multiply",
    "neg": "negative",
    "repeatelements": "repeat",
    "floordiv": "floordivide",
    "floormod": "mod",
    "variance": "var",
    "gather": "take",
    "reverse": "flip",
    "eq": "equal",
    "ne": "notequal",
    "wherev2": "where",
    "permutedimensions": "transpose",
}


@lru_cache(maxsize=1024)
def operation_name(kind: str) -> str:
    letters = kind.rpartition(".")[2].replace("_", "").lower().removeprefix("reduce")
    return _OTHER_NAMES.get(letters, letters)


def _class_name(kind: str) -> str:
    return signatures.LAYERS[kind].name if kind in signatures.LAYERS else kind


def is_known(kind: str, operation: bool = False) -> bool:
    return operation_name(kind) in _BY_LETTERS if operation else _class_name(kind) in LAYERS


def run_layer(
    importer: KerasImporter,
    kind: str,
    config: Mapping[str, Any],
    name: str,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any] | None = None,
    *,
    operation: bool = False,
    origin: Origin = NO_ORIGIN,
    identity: Hashable = None,
    trainable: bool = True,
) -> list[Tensor]:
    """The outputs of one call. A fault is reported to the builder, and gives one tensor that is not `known`.

    `config` has the arguments that the layer was made with; Keras's defaults stand for the rest. With `operation`,
    `kind` is a function of `keras.ops`, or of TensorFlow if it starts with `tf.`. Calls with one `identity` share
    their weights. A layer that this one holds is `{"class_name": …, "config": …}`, or for a `TimeDistributed` also a
    function of a tensor, a name and keywords.
    """
    arguments, keywords = decode(list(arguments)), {key: decode(value) for key, value in (keywords or {}).items()}
    call = Call(importer, kind, {**config, **keywords}, name, arguments, origin, identity, trainable)
    call.operands, call.is_operation = operands_in([arguments, keywords]), operation
    return run(call)


def run(call: Call) -> list[Tensor]:
    if not is_known(call.kind, call.is_operation):
        return call.importer.unknown(call, call.kind)
    return call.importer.run(call, _operation if call.is_operation else _layer)


def _operation(call: Call) -> Tensor | Sequence[Tensor]:
    name = operation_name(call.kind)
    if name in FUNCTIONS:
        signature = FUNCTIONS[name]
        named = {key: value for key, value in call.values.items() if value is not None}
        call.values = dict(zip(signature.positional, call.arguments, strict=False)) | named
        call.defaults = signature.defaults
    if name in _TAKING_DTYPE and isinstance(call.values.get("dtype"), str):
        call.dtype = checked_dtype(call.text("dtype"))
    elif _has_only_integers(call) and (name in _FRACTIONAL.split() or float in map(type, call.arguments)):
        call.dtype = DEFAULT_DTYPE
    elif _has_only_integers(call) and name in ("sum", "prod"):
        call.dtype = promoted([call.x.dtype, "int32"])
    return _BY_LETTERS[name](call)


def _has_only_integers(call: Call) -> bool:
    return all("int" in each.dtype or each.dtype == "bool" for each in call.operands)


def _layer(call: Call) -> Tensor | Sequence[Tensor]:
    call.kind = _class_name(call.kind)
    if call.kind in signatures.LAYERS:
        call.defaults = signatures.LAYERS[call.kind].defaults
    call.follow_policy()
    if call.quantisation not in ("", "int8" * (call.kind in weighted.QUANTISED)):
        raise call.refuse(f"that is quantised to {call.quantisation}", "read the model as it was before that step")
    if call.kind in _KEEPING_INTEGERS and _has_only_integers(call):
        call.dtype = None
    given, call.arguments = call.arguments, _cast(call.arguments, call.dtype)
    if call.kind in _NO_AXIS_FOR_FRAMES and len(call.operands) == 1 and call.x.folded:
        return _frame_by_frame(call)
    result = LAYERS[call.kind](call)
    is_only_cast = isinstance(result, Tensor) and call.arguments != given and result in leaves(call.arguments)
    return call.apply(layers.Identity(), call.x) if is_only_cast else result


def _cast(value: Any, dtype: str | None) -> Any:
    """A layer casts the floats that it gets, even if it only moves them. They take no row for that."""
    if isinstance(value, list):
        return [_cast(each, dtype) for each in value]
    is_cast = (
        isinstance(value, Tensor) and dtype and value.dtype != dtype and "float" in value.dtype and "float" in dtype
    )
    return value._replace(dtype=dtype) if is_cast else value


def _frame_by_frame(call: Call) -> list[Tensor]:
    """As Keras itself runs a `TimeDistributed`: one call for each frame, all with the same weights."""
    count, *sizes = call.x.dims
    if count > MAX_FRAMES:
        raise call.refuse(f"on {count:,} frames, past the limit of {MAX_FRAMES:,} for a layer that takes them in turn")
    clip, identity = reshaped(call, call.x, (call.batch, count, *sizes), "clip"), (call.identity or object(), "frame")
    picking, results = call.inner(call.kind, {}, ""), []
    picking.origin = call.origin.ignoring("fixed-size")  # the slices follow the input
    for index in range(count):
        each = call.inner(call.kind, call.values, f"frame{index + 1}", selected(picking, clip, 1, index, "pick"))
        each.identity, each.defaults = identity, call.defaults
        result = LAYERS[call.kind](each)
        results.append([result] if isinstance(result, Tensor) else result)
    joined = [stacked(call, outputs, 1) for outputs in zip(*results, strict=True)]
    return [reshaped(call, x, (-1, *x.dims[2:]), "frames") for x in joined]
