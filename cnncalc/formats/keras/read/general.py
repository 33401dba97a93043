"""Operations without MACs that have no layer of their own. Each works out its output's shape."""

from __future__ import annotations

from functools import partial
from math import prod

from cnncalc import layers
from cnncalc.core.shape import Shape, from_layout, to_layout
from cnncalc.core.window import span_of
from cnncalc.formats.importer import Const, Operand, Tensor
from cnncalc.formats.importer.arithmetic import broadcast_dims, combined, reduced
from cnncalc.formats.importer.general import largest, stated
from cnncalc.formats.importer.images import on_images
from cnncalc.formats.importer.matrices import product
from cnncalc.formats.importer.reshaping import reshaped, swapped_axes
from cnncalc.formats.importer.slicing import concatenated, sliced
from cnncalc.formats.importer.tensors import normal_axis, replaced
from cnncalc.formats.keras.read.call import Call, Translation
from cnncalc.formats.keras.read.spatial import PADDINGS, wrong_rank


def _operator(
    call: Call, op: str, dims: Shape = (), length: int | None = None, dtype: str = "", role: str = ""
) -> Tensor:
    """It reads all the tensors among the call's arguments."""
    sources = [each for each in call.operands if isinstance(each, Tensor)] or [call.x]
    layer, dtype = layers.Operator(op=op, length=length), dtype or call.dtype or sources[0].dtype
    return stated(call, layer, sources, dims or call.full_dims(sources[0]), [dtype], role)


def _along(call: Call) -> tuple[Shape, int]:
    """The input's dims, and the one axis that the operation works along, which is not the batch's."""
    axis = normal_axis(call.integer("axis", 0), len(call.x.dims))
    return call.full_dims(call.along(call.x, [axis])[0]), axis


def _each_value(op: str, call: Call, dtype: str = "") -> Tensor:
    shapes = [call.full_dims(each) for each in call.operands or [call.x]]
    return _operator(call, op, broadcast_dims(call, shapes), dtype=dtype)


def _keeping_shape(op: str, call: Call) -> Tensor:
    return _operator(call, op, call.full_dims(call.along(call.x, call.axes_or_all())[0]))


def _statistic(call: Call) -> Tensor:
    axes, keepdims = call.axes_or_all(), call.flag("keepdims", False)
    dims = call.full_dims(call.along(call.x, axes)[0])
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(dims) if keepdims or axis not in axes)
    return _operator(call, "reduce", kept, dtype="int32" * ("nonzero" in call.kind.lower()))


def _moments(call: Call) -> list[Tensor]:
    return [reduced(call, "mean", call.x, call.axes_or_all(), call.flag("keepdims"), "mean"), _statistic(call)]


def _sort(call: Call, dtype: str = "") -> Tensor:
    dims, axis = _along(call)
    return _operator(call, "sort", dims, dims[axis], dtype)


def gathered(call: Call, indices: Operand, axis: int) -> Tensor:
    """As `numpy.take`."""
    source = call.operand(call.argument(0, "x|params"))
    axis = normal_axis(axis, len(source.dims))
    dims, picks = call.full_dims(source), call.full_dims(indices)
    if isinstance(source, Tensor):
        call.along(source, [axis])
    if isinstance(source, Tensor) and isinstance(indices, Tensor):
        if call.integer("batch_dims", 0) != 1:
            raise call.refuse("that gives each sample the indices of all", "use `take_along_axis`")
        picks = picks[1:]
    return _operator(call, "gather", (*dims[:axis], *picks, *dims[axis + 1 :]), dtype=source.dtype or "float32")


def _take_along(call: Call) -> Tensor:
    (dims, axis), picks = _along(call), call.full_dims(call.operand(call.get("indices")))
    if len(picks) != len(dims):
        raise call.wrong("indices", f"a tensor of {len(dims)} axes")
    return _operator(call, "gather", broadcast_dims(call, [replaced(dims, axis, 1), picks]))


def _difference(call: Call) -> Tensor:
    (dims, axis), x = _along(call), call.x
    for _ in range(min(call.integer("n"), dims[axis])):
        ends = sliced(call, x, axis, slice(1, None), "later"), sliced(call, x, axis, slice(None, -1), "earlier")
        x = combined(call, layers.Subtract, ends)
    return x


def _one_hot(call: Call) -> Tensor:
    dims = call.full_dims(call.x)
    axis, call.dtype = normal_axis(call.integer("axis"), len(dims) + 1), call.dtype or "float32"
    return _operator(call, "scatter", (*dims[:axis], call.integer("num_classes|depth"), *dims[axis:]))


def _positive(call: Call, key: str, *default: int) -> Shape:
    if min(sizes := call.sizes(key, *default), default=0) < 1:
        raise call.wrong(key, "at least 1")
    return sizes


def _patches(call: Call) -> Tensor:
    if len(call.x.dims) != 4:
        raise wrong_rank(call, "channels and 2 spatial axes")
    batch, *sample = call.full_dims(call.x)
    channels, *sizes = from_layout(tuple(sample), call.data_format)
    keys = "sizes|size", "strides" if call.has("strides") else "size", "rates|dilation_rate"
    kernel, strides, dilations = ((_positive(call, key) * 2)[:2] for key in keys)
    spans = (1, 1) if call.text("padding").lower() == "same" else map(span_of, kernel, dilations)
    counts = ((size - span) // stride + 1 for size, span, stride in zip(sizes, spans, strides, strict=True))
    return _operator(call, "gather", (batch, *to_layout((channels * prod(kernel), *counts), call.data_format)))


def _grey(call: Call) -> Tensor:
    channels = len(call.x.dims) - 1 if call.data_format == "channels_last" else 1
    return _operator(call, "reduce", replaced(call.full_dims(call.x), channels, 1))


def _parts(call: Call, dims: Shape, length: int) -> list[Tensor]:
    """`keras.ops` gives the real and the imaginary parts apart, and TensorFlow gives complex numbers."""
    if call.kind.startswith("tf."):
        return [_operator(call, "fft", dims, length, "complex64")]
    real = _operator(call, "fft", dims, length)
    call.origin = call.origin.ignoring("unused-layer")  # it comes whether wanted or not
    return [real, call.apply(layers.Operator(op="fill"), real, role="imaginary")]


def _fourier(axes: int, call: Call) -> list[Tensor]:
    dims = call.full_dims(call.along(call.tensors()[0], range(-axes, 0))[0])
    return _parts(call, dims, prod(dims[-axes:]))


def _real_fourier(call: Call) -> list[Tensor]:
    *leading, size = call.full_dims(call.along(call.x, [-1])[0])
    length = _positive(call, "fft_length", size)[0]
    return _parts(call, (*leading, length // 2 + 1), length)


def _inverse_real_fourier(call: Call) -> Tensor:
    *leading, size = call.full_dims(call.along(call.tensors()[0], [-1])[0])
    length = _positive(call, "fft_length", 2 * (size - 1))[0]
    return _operator(call, "fft", (*leading, length), length, "float32")


def _frames(call: Call, length: int, centred: bool) -> Shape:
    *leading, size = call.full_dims(call.along(call.x, [-1])[0])
    return (*leading, (size + 2 * (length // 2) * centred - length) // _positive(call, "sequence_stride", 512)[0] + 1)


def _short_time_fourier(call: Call) -> list[Tensor]:
    if call.kind.startswith("tf."):
        raise call.refuse("of TensorFlow's", "use `keras.ops.stft`")
    length = _positive(call, "fft_length")[0]
    return _parts(call, (*_frames(call, length, call.flag("center")), length // 2 + 1), length)


def _sequences(call: Call) -> Tensor:
    length = _positive(call, "sequence_length")[0]
    return _operator(call, "gather", (*_frames(call, length, False), length))


def _mel_spectrogram(call: Call) -> Tensor:
    length, bands = _positive(call, "fft_length", 2048)[0], _positive(call, "num_mel_bins", 128)[0]
    spectra = _operator(call, "fft", (*_frames(call, length, True), length // 2 + 1), length, role="stft")
    powers = call.apply(layers.Math(op="square"), spectra, role="power")
    x = swapped_axes(call, product(call, powers, Const((length // 2 + 1, bands))), -2, -1, "bands")
    return call.apply(layers.Math(op="log"), x, role="decibels") if call.flag("power_to_db", True) else x


def _spectrogram(call: Call) -> Tensor:
    """Keras works out this transform with two convolutions, whose filters are weights."""
    if call.x.dims[2:] != (1,) or call.data_format != "channels_last":
        raise call.refuse("of anything but one channel, which comes last")
    length, mode = _positive(call, "frame_length", 256)[0], call.text("mode", "log")
    bins = call.integer("fft_length", 1 << (length - 1).bit_length()) // 2 + 1
    stride, padding = call.integer("frame_step", length // 2), call.choice("padding", PADDINGS, "valid")
    layer = layers.Conv(filters=bins, kernel=(length,), stride=(stride,), padding=padding, bias=False)
    roles = [mode] if mode in ("real", "imag") else ["real", "imag"]
    parts = [on_images(call, layer, call.x, role=role, layout="channels_last") for role in roles]
    call.simplify()
    x = concatenated(call, parts, -1) if mode in ("real", "imag", "stft") else call.apply(_HYPOT, *parts)
    x = call.apply(layers.Math(op="log"), x, role="log") if mode == "log" else x
    return reshaped(call, x, (*call.full_dims(x), 1), "expand") if call.flag("expand_dims", False) else x


def _buckets(call: Call) -> Tensor:
    if call.text("output_mode", "int") == "int":
        return _operator(call, "map", dtype="int64" if call.importer.keras_2 else "int32")
    return _categories(call, len(call.entries("bin_boundaries")) + 1)


def _categories(call: Call, count: int) -> Tensor:
    dims = call.full_dims(call.x)
    keeps_last = len(dims) == 1 or (call.text("output_mode", "multi_hot") == "one_hot" and dims[-1] != 1)
    return _operator(call, "scatter", (*(dims if keeps_last else dims[:-1]), count))


_HYPOT = layers.Binary(op="hypot")
_MAPS = (
    "arccos arccosh arcsin arcsinh arctan arctanh cbrt conj conjugate cosh deg2rad erfc erfinv exp2 expm1 imag lgamma "
    "log10 log1p log2 logaddexp nan_to_num rad2deg real sinh squared_difference tan trunc hsv_to_rgb rgb_to_hsv "
    "angle bitwise_and bitwise_invert bitwise_not bitwise_or bitwise_xor copysign fabs float_power fmax fmin fmod "
    "heaviside i0 left_shift logaddexp2 right_shift sinc"
)
_TESTS = "isclose isfinite isinf isnan isneginf isposinf logical_not signbit"
_STATISTICS = "std var median count_nonzero ptp nanmax nanmean nanmedian nanmin nanprod nanstd nansum nanvar"
LAYERS: dict[str, Translation] = {
    "STFTSpectrogram": _spectrogram,
    "CategoryEncoding": lambda call: _categories(call, call.integer("num_tokens")),
    "Discretization": _buckets,
    "MelSpectrogram": _mel_spectrogram,
    **dict.fromkeys(("AutoContrast", "Equalization", "Solarization"), partial(_each_value, "map")),
}
OPERATIONS: dict[str, Translation] = {
    **dict.fromkeys(_MAPS.split(), partial(_each_value, "map")),
    **dict.fromkeys(_TESTS.split(), partial(_each_value, "map", dtype="bool")),
    **dict.fromkeys(("tril", "triu"), partial(_each_value, "scatter")),
    **dict.fromkeys(("zeros_like", "ones_like", "full_like"), partial(_each_value, "fill")),
    **dict.fromkeys(("cumsum", "cumprod"), partial(_keeping_shape, "scan")),
    "roll": partial(_keeping_shape, "gather"),
    **dict.fromkeys(_STATISTICS.split(), _statistic),
    "moments": _moments,
    "sort": _sort,
    "argsort": partial(_sort, dtype="int32"),
    "sparsemax": _sort,
    "top_k": lambda call: largest(call, call.x, -1, call.integer("k", 1), "int32"),
    "take": lambda call: gathered(call, call.operand(call.get("indices")), call.integer("axis", 0)),
    "take_along_axis": _take_along,
    **dict.fromkeys(("slice_update", "scatter_update"), lambda call: _operator(call, "scatter")),
    **dict.fromkeys(("affine_transform", "perspective_transform"), lambda call: _operator(call, "sample")),
    "diff": _difference,
    "one_hot": _one_hot,
    "extract_patches": _patches,
    "extract_sequences": _sequences,
    "rgb_to_grayscale": _grey,
    "fft": partial(_fourier, 1),
    **dict.fromkeys(("fft2", "ifft2"), partial(_fourier, 2)),
    "rfft": _real_fourier,
    "irfft": _inverse_real_fourier,
    "stft": _short_time_fourier,
}
