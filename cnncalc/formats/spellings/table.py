"""The one table of everyday, PyTorch and Keras spellings. Case, `_`, `-` and spaces never matter."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from cnncalc.formats.spec.declarations import ALL_AXES, ITEM_KEYS, STRUCTURES, is_item_layer, item_layer, item_layers
from cnncalc.formats.spec.syntax.keys import plain, spellings

if TYPE_CHECKING:
    from cnncalc.formats.spellings.signature import Signature

# A rank may be written anywhere in a type (Conv2d, Conv2DTranspose), and is then checked.
TYPES = {
    "conv": "convolution convolutional lazy_conv",
    "depthwise_conv": "depthwise depthwise_convolution dwconv",
    "separable_conv": "separable separable_convolution depthwise_separable_conv sepconv",
    "conv_transpose": "convolution_transpose transposed_conv transpose_conv deconv deconvolution lazy_conv_transpose",
    "locally_connected": "local",
    "dense": "linear lazy_linear",
    "fc": "fully_connected inner_product",
    "embedding": "embed",
    "rnn": "simple_rnn",
    "maxpool": "max_pooling",
    "avgpool": "avg_pooling average_pool average_pooling mean_pool",
    "global_avgpool": "global_avg_pooling global_average_pool global_average_pooling gap",
    "global_maxpool": "global_max_pooling gmp",
    "adaptive_avgpool": "adaptive_average_pool adaptive_average_pooling adaptive_avg_pooling",
    "adaptive_maxpool": "adaptive_max_pooling",
    "batchnorm": "bn batch_normalization batch_normalisation sync_batch_norm lazy_batch_norm",
    "layernorm": "ln layer_normalization layer_normalisation",
    "instancenorm": "instance_normalization instance_normalisation lazy_instance_norm",
    "groupnorm": "gn group_normalization group_normalisation",
    "lrn": "local_response_norm local_response_normalization local_response_normalisation",
    "leaky_relu": "lrelu",
    "silu": "swish",
    "hardswish": "hswish hard_silu",
    "hardsigmoid": "hsigmoid",
    "scale": "layer_scale",
    "dropout": "spatial_dropout alpha_dropout feature_alpha_dropout gaussian_dropout drop_path stochastic_depth",
    "reshape": "view",
    "pad": "padding zero_pad zero_padding constant_pad reflection_pad replication_pad circular_pad",
    "crop": "cropping",
    "upsample": "upsampling upsampling_nearest upsampling_bilinear interpolate resize",
    "pixel_shuffle": "depth_to_space",
    "pixel_unshuffle": "space_to_depth",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "power": "pow",
    "concat": "concatenate cat",
    "clip": "clamp hardtanh",
    "group": "sequential",
}

# Each applies to the types that have that argument.
ARGUMENTS = {
    "filters": "K out_channels num_filters n_filters output_channels num_output num_outputs feature_maps",
    "kernel": "F kernel_size kernel_shape filter_size pool_size window window_size ksize",
    "stride": "S s strides",
    "padding": "P p pad zero_padding",
    "dilation": "dilation_rate dilations",
    "groups": "group num_groups",
    "bias": "use_bias bias_term",
    "multiplier": "depth_multiplier",
    "in_channels": "input_channels num_features num_channels",
    "units": "K out_features num_units neurons nodes num_output num_outputs output_dim output_size size",
    "in_features": "input_dim input_features",
    "vocabulary": "vocab_size vocabulary_size num_embeddings input_dim",
    "size": "output_size embedding_dim output_dim",
    "eps": "epsilon",
    "affine": "elementwise_affine",
    "keepdims": "keepdim",
    "axis": "dim",
    "axes": "axis dim dims",
    "slope": "negative_slope alpha",
    "rate": "p prob probability",
    "shape": "target_shape",
    "order": "dims perm",
    "amount": "P padding pad cropping",
    "factor": "upscale_factor downscale_factor block_size",
    "mode": "interpolation",
    "offset": "k",
    "min": "min_val",
    "max": "max_val",
    "function": "activation",
    "activation": "act",
    "stop": "end",
}
ARGUMENTS_BY_TYPE = {
    "maxpool": {"kernel": "size"},
    "avgpool": {"kernel": "size"},
    "upsample": {"scale": "scale_factor factor"},
    **{name: {"units": "hidden_size", "in_channels": "input_size"} for name in ("rnn", "gru", "lstm")},
}
ITEM_KEY_ALIASES = {"from": "input inputs", "repeat": "repeats"}
TOP_LEVEL = {
    "input": "inputs input_shape input_size",
    "batch": "batch_size",
    "vars": "variables",
    "layout": "data_format",
}
FIGURES = {"output": "shape output_shape", "params": "parameters"}
AXES = {"channels": "channel C c", "height": "H h rows", "width": "W w cols columns", "length": "L l time steps"}
WORDS = TYPES | {
    "linear": "bilinear trilinear",
    "cubic": "bicubic",
    "zeros": "zero constant",
    "edge": "replicate",
    "mean": "avg average",
    "add": "sum",
    "channels_first": "nchw chw",
    "channels_last": "nhwc hwc",
    "float32": "fp32 f32 float",
    "float64": "fp64 f64 double",
    "float16": "fp16 f16 half",
    "bfloat16": "bf16",
}

# Arguments that can't change a figure: a closed list, for every type and for single types.
HARMLESS = "inplace|momentum|seed|device|.*(initializer|regularizer|constraint)"
HARMLESS_BY_TYPE = {
    "conv": "padding_mode",
    "conv_transpose": "padding_mode",
    "locally_connected": "implementation",
    "avgpool": "divisor_override",
    "embedding": "padding_idx mask_zero max_norm norm_type scale_grad_by_freq sparse input_length",
    "batchnorm": "synchronized",
    "dropout": "noise_shape",
    "softplus": "beta threshold",
    "pad": "value",
    "upsample": "recompute_scale_factor",
    "prelu": "init",
}
# Framework arguments that have no argument of ours to stand for; `dialects.py` gives each its meaning.
FOREIGN_BY_TYPE = {
    "flatten": "start_dim end_dim",
    "maxpool": "return_indices",
    "adaptive_maxpool": "return_indices",
    "batchnorm": "axis bias",
    "groupnorm": "axis bias",
    "instancenorm": "axis bias",
    "layernorm": "normalized_shape bias",
    "prelu": "num_parameters shared_axes",
    "relu": "max_value negative_slope threshold",
}
FOREIGN_EVERYWHERE = ("data_format", "dtype")


class Dialect(NamedTuple):
    """Where a framework's name for a layer means something other than ours does."""

    defaults: tuple[tuple[str, Any], ...] = ()
    renames: tuple[tuple[str, str], ...] = ()
    short_form: str | None = None  # empty: it has none
    quirk: str | None = None  # a function in `dialects.py`
    refuses_strided_same: bool = False
    borrows: str = ""  # a framework's class, and the parameters whose defaults it takes from that


_KERAS_POOL = Dialect(borrows="MaxPooling2D pool_size")
_KERAS_TRANSPOSE = Dialect(quirk="keras_output_padding", borrows="Conv2DTranspose padding")
_BY_SIZE = ""  # PyTorch's first argument is the size, and ours is the scale

# `#` stands for the rank. A name after `keras.` or `nn.` applies only where the spelling shows that framework.
DIALECTS = {
    "maxpooling#": _KERAS_POOL,
    "averagepooling#": _KERAS_POOL,
    "keras.maxpool#": _KERAS_POOL,
    "keras.avgpool#": _KERAS_POOL,
    "adaptiveavgpool#": Dialect(quirk="pytorch_open_sizes"),
    "adaptivemaxpool#": Dialect(quirk="pytorch_open_sizes"),
    "conv#transpose": _KERAS_TRANSPOSE,
    "convolution#transpose": _KERAS_TRANSPOSE,
    "upsampling#": Dialect(renames=(("size", "scale"),), borrows="UpSampling2D size"),
    "upsamplingnearest#": Dialect(short_form=_BY_SIZE),
    "upsamplingbilinear#": Dialect((("mode", "linear"), ("align_corners", True)), short_form=_BY_SIZE),
    "nn.upsample": Dialect(short_form=_BY_SIZE),
    "resize": Dialect(short_form="size"),
    "interpolate": Dialect(short_form=_BY_SIZE),
    "zeropadding#": Dialect(borrows="ZeroPadding2D padding"),
    "zeropad#": Dialect(quirk="pytorch_pad_order"),
    "constantpad#": Dialect(quirk="pytorch_pad_order"),
    "reflectionpad#": Dialect((("mode", "reflect"),), quirk="pytorch_pad_order"),
    "replicationpad#": Dialect((("mode", "edge"),), quirk="pytorch_pad_order"),
    "circularpad#": Dialect((("mode", "circular"),), quirk="pytorch_pad_order"),
    "keras.batchnormalization": Dialect(quirk="keras_channel_axis"),
    "keras.groupnormalization": Dialect(quirk="keras_channel_axis", borrows="GroupNormalization groups"),
    "groupnormalization": Dialect(borrows="GroupNormalization groups"),
    "lazyinstancenorm#": Dialect(borrows="LazyInstanceNorm2d affine track_running_stats"),
    "instancenormalization": Dialect((("affine", True),)),
    "layernormalization": Dialect(quirk="keras_last_axis"),
    "concatenate": Dialect(quirk="keras_last_axis"),
    "hardtanh": Dialect(borrows="Hardtanh min_val max_val"),
    "keras.lstm": Dialect((("recurrent_bias", False),)),
    "keras.simplernn": Dialect((("recurrent_bias", False),)),
    **dict.fromkeys(("nn.lstm", "nn.gru", "nn.rnn"), Dialect((("return_sequences", True),))),
    "nn.conv#": Dialect(refuses_strided_same=True),
    "nn.prelu": Dialect(quirk="pytorch_one_slope"),
    "view": Dialect(quirk="pytorch_batch_size"),
    "flatten": Dialect(short_form="start_dim"),
    "activation": Dialect(renames=(("act", "activation"),)),  # one more after its own, as on any layer
}


class Spelling(NamedTuple):
    type: str
    rank: int | None = None
    dialect: Dialect = Dialect()


_MODULE_PREFIX = r"^(?:(?:torch|tf|tensorflow|keras|nn|layers|functional|F)\.)+"
AXIS_SPELLINGS = spellings(ALL_AXES, AXES)
ITEM_KEY_SPELLINGS = spellings(ITEM_KEYS, ITEM_KEY_ALIASES)


@lru_cache(maxsize=1024)
def read_type(text: str) -> Spelling | None:
    if is_item_layer(text) or text in STRUCTURES:
        return Spelling(text, None, DIALECTS.get(text, Dialect()))
    name = plain(re.sub(_MODULE_PREFIX, "", text))
    rank = re.search("([123])d", name)
    pattern = name.replace(rank[0], "#", 1) if rank else name
    if (type_name := _type_spellings().get(pattern.replace("#", "") if rank else name)) is None:
        return None
    dialect = DIALECTS.get(_framework(text) + pattern) or DIALECTS.get(pattern) or Dialect()
    spelling = Spelling(type_name, int(rank[1]) if rank else None, dialect)
    if not dialect.borrows:
        return spelling
    owner, *parameters = dialect.borrows.split()
    theirs, ours = next(iter(signatures_of(owner).values())).defaults, argument_spellings(spelling)
    return spelling._replace(
        dialect=dialect._replace(defaults=tuple((ours[plain(key)], theirs[key]) for key in parameters))
    )


@cache
def _type_spellings() -> dict[str, str]:
    return spellings([*item_layers(), *STRUCTURES], TYPES)


def signatures_of(text: str) -> "dict[str, Signature]":
    """Those of the classes of just this name, by prefix. A bare `Flatten` is both PyTorch's and Keras's."""
    from cnncalc.formats.spellings import keras, pytorch

    name, framework = re.sub(_MODULE_PREFIX, "", text), _framework(text)
    tables = {"nn.": pytorch.MODULES, "keras.": keras.LAYERS}
    return {prefix: table[name] for prefix, table in tables.items() if framework in ("", prefix) and name in table}


def _framework(text: str) -> str:
    if "nn." in text or text in ("Conv1d", "Conv2d", "Conv3d"):
        return "nn."
    is_keras = "keras." in text or "layers." in text or text.endswith(("1D", "2D", "3D", "Normalization"))
    return "keras." if is_keras else ""


def argument_names(type_name: str) -> list[str]:
    """The arguments that a spec may give a type, under their own names."""
    if type_name in STRUCTURES:
        return list(STRUCTURES[type_name].keys)
    layer = item_layer(type_name)
    return [*layer.arguments, *["activation"] * layer.takes_activation, *["like"] * layer.takes_like]


@cache
def argument_spellings(spelling: Spelling) -> dict[str, str]:
    names = argument_names(spelling.type)
    if spelling.type in STRUCTURES:
        return spellings(names)
    foreign = [*FOREIGN_BY_TYPE.get(spelling.type, "").split(), *FOREIGN_EVERYWHERE]
    table = spellings([*names, *foreign], ARGUMENTS) | spellings(names, ARGUMENTS_BY_TYPE.get(spelling.type))
    return table | dict(spelling.dialect.renames)


def is_harmless(key: str, type_name: str) -> bool:
    listed = map(plain, HARMLESS_BY_TYPE.get(type_name, "").split())
    return is_item_layer(type_name) and (bool(re.fullmatch(HARMLESS, plain(key))) or plain(key) in listed)


@lru_cache(maxsize=256)
def read_word(word: str, choices: tuple[str, ...]) -> str | None:
    return word if word in choices else spellings(choices, WORDS | AXES).get(plain(re.sub(_MODULE_PREFIX, "", word)))
