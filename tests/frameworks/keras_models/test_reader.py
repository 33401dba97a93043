"""Models saved by Keras have Keras's own totals and shapes, and the MACs that PyTorch counts when they run."""

import json
from contextlib import nullcontext
from functools import partial

import h5py
import keras
import numpy as np
import pytest
import torch
from keras import layers, ops
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils.flop_counter import FlopCounterMode

import cnncalc
from cnncalc.analysis import Analysis
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import to_layout
from cnncalc.formats.loading import open_source
from tests.support import run

pytestmark = pytest.mark.filterwarnings("ignore")


def chain(shape, *stack):
    return keras.Sequential([keras.Input(shape), *stack])


def model_of(function, *shapes):
    inputs = [keras.Input(shape) for shape in shapes]
    return keras.Model(inputs, function(*inputs))


def unet(sizes, data_format):
    first = data_format == "channels_first"

    def make(kind, *arguments, **keywords):
        return getattr(layers, kind.format(f"{len(sizes)}D"))(*arguments, data_format=data_format, **keywords)

    def forward(x):
        skip = make("Conv{}", 8, 3, padding="same", activation="relu")(x)
        x = make("Conv{}", 6, 3, padding="same", dilation_rate=2)(make("MaxPooling{}", 2)(skip))
        x = make("Conv{}Transpose", 8, 2, strides=2)(layers.BatchNormalization(axis=1 if first else -1)(x))
        return make("Conv{}", 3, 1, activation="softmax")(layers.Concatenate(axis=1 if first else -1)([x, skip]))

    return model_of(forward, (5, *sizes) if first else (*sizes, 5))


def siamese(left, right):
    tower = chain((12, 12, 3), layers.Conv2D(4, 3), layers.BatchNormalization(), layers.Flatten(), layers.Dense(6))
    return layers.Dot(1, normalize=True)([tower(left), tower(right)])


def nested(x):
    inner = model_of(lambda x: [(y := layers.Conv2D(3, 3, padding="same")(x)), layers.MaxPooling2D(2)(y)], (8, 8, 3))
    middle = model_of(lambda x: inner(inner(x)[0]), (8, 8, 3))
    return middle(middle(x)[0])


def by_name(image, vector):
    inputs = {"z": keras.Input((8, 8, 3), name="z"), "a": keras.Input((5,), name="a")}
    inner = keras.Model(inputs, {"y": layers.Conv2D(2, 3)(inputs["z"]), "b": layers.Dense(2)(inputs["a"])})
    return inner({"z": image, "a": vector})["y"]


def attention_gates(x):
    shared = layers.Dense(16)
    pooled = [shared(pool()(x)) for pool in (layers.GlobalAveragePooling2D, layers.GlobalMaxPooling2D)]
    gated = layers.Multiply()([x, layers.Activation("sigmoid")(layers.Add()(pooled))])
    maps = ops.concatenate([ops.mean(gated, -1, keepdims=True), ops.expand_dims(ops.max(gated, 3), -1)], -1)
    return layers.Average()([gated * layers.Conv2D(1, 7, padding="same")(maps), x, layers.Maximum()([x, gated])])


def operations(x):
    kept, changed = ops.split(x, 2, axis=-1)
    x = layers.Concatenate()([kept, layers.DepthwiseConv2D(3, padding="same")(changed)])
    x = ops.reshape(ops.transpose(ops.reshape(x, (-1, 6, 8, 2, 6)), (0, 1, 2, 4, 3)), (-1, 6, 8, 12))
    x = ops.image.resize(ops.pad(x, [(0, 0), (1, 1), (2, 2), (0, 0)], "reflect"), (5, 7))
    moved = [ops.stack([x, x], 1), x[..., None], ops.tile(x, [1, 2, 1, 1]), ops.repeat(x, 2, 3), ops.swapaxes(x, 1, 3)]
    pooled = [ops.max_pool(x, 2), ops.average_pool(x, 3, 1, "same"), ops.sum(x, (1, 3)), ops.normalize(x)]
    return [1 - x[:, 1:, ::2, 0], ops.squeeze(x[:, :1], 1), 2 / x**2, ops.clip(x, 0, 1), *moved, *pooled]


def transformer(x):
    x = layers.Conv2D(8, 4, 4)(x)
    x = layers.Reshape((-1, 8))(layers.MultiHeadAttention(2, 3, dropout=0.1)(x, x))
    x = x + layers.MultiHeadAttention(2, 5, value_dim=6, dropout=0.1)(x, value=x)
    return layers.Dense(4, activation="gelu")(layers.RMSNormalization()(x))[:, 0]


def non_local(x):
    query, key, value = (layers.Reshape((48, 2))(layers.Conv2D(2, 1)(x)) for _ in range(3))
    return layers.Dot([2, 1])([layers.Softmax()(layers.Dot(2)([query, key])), value])


def transfer(x):
    base = model_of(layers.Conv2D(8, 3, strides=2), (None, None, 3))
    base.trainable = False
    x = layers.Pipeline([layers.RandomFlip(), layers.Resizing(36, 36), layers.CenterCrop(30, 31)])(x)
    x = base(keras.applications.resnet50.preprocess_input(layers.Rescaling(2, -1)(x)), training=False)
    return layers.Dense(2)(layers.GlobalAveragePooling2D()(x))


def encoder_decoder(source, target):
    _, *states = layers.LSTM(5, return_state=True)(source)
    decoded = layers.LSTM(5, return_sequences=True)(target, initial_state=states)
    both, *last = layers.Bidirectional(layers.GRU(3, return_sequences=True, return_state=True))(source)
    return [layers.TimeDistributed(layers.Dense(2))(decoded), both, *last]


def merge_modes(x):
    made = [layers.Bidirectional(layers.SimpleRNN(3, return_sequences=True), mode)(x) for mode in ("sum", "mul", "ave")]
    other = layers.Bidirectional(layers.LSTM(2), backward_layer=layers.GRU(4, go_backwards=True))(x)
    return [*made, other, *layers.Bidirectional(layers.GRU(2, reset_after=False), None)(x)]


def cells(x):
    stacked = layers.RNN([layers.LSTMCell(4), layers.GRUCell(3)], return_state=True)(x)
    cell, state = layers.GRUCell(2), layers.Dense(2)(x[:, 0])
    for step in range(3):
        output, (state,) = cell(x[:, step], [state])
    return [
        layers.RNN(layers.SimpleRNNCell(2, use_bias=False), go_backwards=True)(x),
        *keras.tree.flatten(stacked),
        output,
    ]


def video(clip):
    frame = keras.Input((10, 8, 2))
    x = layers.BatchNormalization()(layers.Conv2D(2, 3, padding="same")(frame)) + frame
    gate = layers.Dense(2, activation="sigmoid")(layers.GlobalAveragePooling2D()(x))
    x = layers.Concatenate()([layers.Multiply()([x, gate]), layers.DepthwiseConv2D(1)(x)])
    x = layers.UpSampling2D(interpolation="bilinear")(x)
    tower = keras.Model(frame, layers.LayerNormalization()(layers.Reshape((-1,))(layers.ZeroPadding2D()(x))))
    each = layers.TimeDistributed(tower)
    return layers.GRU(3)(each(clip) + each(-clip))


def masks(x):
    kept = ops.where(ops.logical_and(x > 0.5, x < 2), x, 0.0)
    cast = ops.cast(ops.logical_not(ops.equal(x, ops.zeros_like(x))), "float32") * layers.ReLU(threshold=0.5)(x)
    return [kept, cast, x % 2, x // 2, ops.log1p(x), ops.any(x > 0, -1), ops.tril(x), ops.celu(x), ops.glu(x)]


def ordering(x):
    values, indices = ops.top_k(x, 3)
    picked = [ops.take_along_axis(x, indices, -1), ops.take(x, np.array([2, 0]), 1), ops.one_hot(ops.argmax(x, 1), 7)]
    moved = [
        ops.roll(x, 1, 2),
        ops.rot90(x, 1, (1, 2)),
        ops.moveaxis(x, 1, -1),
        ops.flip(x, (1, 2)),
        *ops.unstack(x, axis=3),
    ]
    spread = [ops.std(x, 1), ops.var(x, (1, 2), True), *ops.moments(x, [3]), ops.norm(x, axis=2), ops.diff(x, axis=1)]
    return [values, ops.sort(x, 1), ops.argsort(x), ops.cumsum(x, 2), *picked, *moved, *spread]


def spectra(x):
    real, imaginary = ops.stft(x, 32, 8, 32)
    made = [*ops.rfft(x), ops.irfft(ops.rfft(x, 64)), *ops.fft((x, x)), *ops.fft2((real, imaginary))]
    return [*made, ops.extract_sequences(x, 16, 4), layers.MelSpectrogram(32, 16, num_mel_bins=6)(x)]


def images(x):
    filtered = [ops.conv(x, np.ones((3, 3, 2, 4), "f"), 2), ops.depthwise_conv(x, np.ones((3, 1, 2, 3), "f"))]
    borders = [ops.image.pad_images(x, 1, 0, target_height=12, target_width=11), ops.image.crop_images(x, 1, 2, 0, 1)]
    resized = layers.Resizing(4, 4, antialias=True)(x)
    return [*filtered, *borders, resized, layers.Softmax((1, 2))(x), layers.Dense(4, "glu")(x), ops.append(x, x, 1)]


def windows(x):
    """As in Swin: the windows of an image are folded into the batch."""
    parts = ops.reshape(ops.transpose(ops.reshape(x, (-1, 2, 3, 4, 2, 4)), (0, 1, 3, 2, 4, 5)), (-1, 6, 4))
    mixed = layers.MultiHeadAttention(2, 2, dropout=0.1)(parts, parts)
    return ops.reshape(ops.einsum("bij,bkj->bik", mixed, layers.Dense(4)(parts)), (-1, 8, 36))


def attentions(x, y):
    mask = ops.matmul(x, ops.swapaxes(y, 1, 2)) > 0
    return [
        layers.MultiHeadAttention(2, 3, dropout=0.1)(x, y, attention_mask=mask),
        *layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True, return_attention_scores=True),
        layers.GroupQueryAttention(3, 4, 2, dropout=0.1)(x, y),
        layers.Attention(use_scale=True)([x, y]),
        layers.Attention(use_scale=True, score_mode="concat")([x, y, y]),
        layers.AdditiveAttention()([x, y]),
        layers.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="de")(x),
        layers.EinsumDense("...c,cd->...d", 5, bias_axes="d")(x),
    ]


def products(x):
    ones = partial(np.ones, dtype="f")
    summed = [ops.tensordot(x, ones((6, 2)), 1), ops.tensordot(x, ones((2, 6, 5)), [[1, 2], [2, 1]])]
    return [ops.dot(x, ones((6, 3))), ops.inner(x, ones((4, 6))), *summed]


def norm_functions(x):
    factors = np.ones(6, "f")
    plain = [ops.layer_normalization(x, axis=[1, 2]), ops.rms_normalization(x)]
    scaled = [ops.layer_normalization(x, factors, factors), ops.rms_normalization(x, factors)]
    return [*plain, *scaled, layers.LayerNormalization(rms_scaling=True)(x)]


def axial(x):
    return [layers.MultiHeadAttention(2, 3, attention_axes=axes, dropout=0.1)(x, x) for axes in (1, 2, (1, 3))]


def frozen_wrappers(x):
    """The keyword does not reach the layer inside, and the attribute does."""
    both = layers.Bidirectional(layers.LSTM(3, return_sequences=True))
    both.trainable = False
    x = layers.Bidirectional(layers.GRU(2, return_sequences=True), trainable=False)(both(x))
    x = layers.TimeDistributed(layers.Dense(4, trainable=False))(x)
    return layers.RNN(layers.GRUCell(2), trainable=False)(layers.TimeDistributed(layers.Dense(5), trainable=False)(x))


MODELS = {
    "products": lambda: model_of(products, (5, 6)),
    "norm-functions": lambda: model_of(norm_functions, (5, 6)),
    "axial": lambda: model_of(axial, (3, 5, 2, 4)),
    "frozen-wrappers": lambda: model_of(frozen_wrappers, (5, 4)),
    "buckets": lambda: model_of(
        lambda x: [layers.Discretization([0.0, 1.0], output_mode=mode)(x) for mode in ("int", "one_hot", "count")], (4,)
    ),
    "crnn": lambda: chain(
        (12, 8, 1),
        *(layers.Conv2D(3, 3), layers.Reshape((10, -1)), layers.Bidirectional(layers.LSTM(4, return_sequences=True))),
        *(layers.GRU(5, return_sequences=True), layers.SimpleRNN(3, activation="relu"), layers.Dense(2)),
    ),
    "encoder-decoder": lambda: model_of(encoder_decoder, (6, 3), (4, 2)),
    "merge-modes": lambda: model_of(merge_modes, (5, 3)),
    "masked": lambda: chain((7,), layers.Embedding(9, 4, mask_zero=True), layers.GRU(3, return_sequences=True)),
    "masking": lambda: model_of(lambda x: layers.LSTM(2)(layers.Masking()(x)), (7, 3)),
    "conv-lstm": lambda: chain(
        (3, 9, 8, 2),
        layers.ConvLSTM2D(4, 3, padding="same", return_sequences=True),
        layers.Bidirectional(layers.ConvLSTM2D(2, (3, 1), strides=2, return_sequences=True)),
        layers.TimeDistributed(layers.Reshape((16, 4))),
        layers.ConvLSTM1D(3, 3, use_bias=False),
    ),
    "conv-lstm-first": lambda: chain(
        (3, 2, 9, 8),
        layers.ConvLSTM2D(4, 3, data_format="channels_first", return_sequences=True),
        layers.TimeDistributed(layers.Conv2D(5, 3, data_format="channels_first")),
        layers.TimeDistributed(layers.Flatten()),
        layers.LSTM(2, return_sequences=True),
    ),
    "hierarchical": lambda: chain((4, 5, 1), layers.TimeDistributed(layers.LSTM(3)), layers.LSTM(2)),
    "frame-by-frame": lambda: chain(
        (2, 3, 4, 4, 2),
        *map(layers.TimeDistributed, [layers.Conv3D(4, 2), layers.GroupNormalization(2), layers.Reshape((6, 12))]),
        layers.TimeDistributed(layers.Bidirectional(layers.GRU(3))),
    ),
    "images": lambda: model_of(images, (8, 10, 2)),
    "categories": lambda: model_of(
        lambda x: [layers.CategoryEncoding(5, mode)(x) for mode in ("one_hot", "count")], (3,)
    ),
    "video": lambda: model_of(video, (3, 10, 8, 2)),
    "masks": lambda: model_of(masks, (6, 8, 4)),
    "ordering": lambda: model_of(ordering, (6, 8, 4)),
    "spectra": lambda: model_of(spectra, (100,)),
    "windows": lambda: model_of(windows, (6, 8, 4)),
    "attentions": lambda: model_of(attentions, (5, 4), (7, 4)),
    **{
        f"unet-{len(sizes)}d-{data_format}": lambda sizes=sizes, data_format=data_format: unet(sizes, data_format)
        for sizes in [(32,), (16, 24), (4, 6, 8)]
        for data_format in ("channels_last", "channels_first")
    },
    "siamese": lambda: model_of(siamese, (12, 12, 3), (12, 12, 3)),
    "nested": lambda: model_of(nested, (8, 8, 3)),
    "by-name": lambda: model_of(by_name, (8, 8, 3), (5,)),
    "attention-gates": lambda: model_of(attention_gates, (6, 8, 16)),
    "operations": lambda: model_of(operations, (6, 8, 12)),
    "transformer": lambda: model_of(transformer, (16, 24, 3)),
    "non-local": lambda: model_of(non_local, (6, 8, 4)),
    "transfer": lambda: model_of(transfer, (40, 40, 3)),
    "text": lambda: chain(
        (40,),
        *(layers.Embedding(9, 6), layers.Conv1D(4, 2, padding="causal"), layers.UpSampling1D(3)),
        *(layers.Cropping1D((3, 0)), layers.SeparableConv1D(5, 3, depth_multiplier=2)),
        *(layers.GlobalMaxPooling1D(), layers.RepeatVector(4), layers.TimeDistributed(layers.Dense(3))),
    ),
    "frames": lambda: chain(
        (5, 12, 10, 1),
        *map(layers.TimeDistributed, [layers.Conv2D(4, 3, activation="relu"), layers.BatchNormalization()]),
        *map(layers.TimeDistributed, [layers.MaxPooling2D(), layers.UpSampling2D(), layers.AveragePooling2D(3)]),
        *map(layers.TimeDistributed, [layers.SeparableConv2D(3, 3, 2, "same"), layers.Conv2DTranspose(2, 2, 3)]),
        layers.TimeDistributed(layers.Flatten()),
    ),
    "pooled frames": lambda: chain(
        (3, 8, 2), *map(layers.TimeDistributed, [layers.Conv1D(4, 3), layers.GlobalAveragePooling1D(), layers.Dense(2)])
    ),
    "generator": lambda: chain(
        (10,),
        *(layers.Dense(120, activation=layers.LeakyReLU(0.2)), layers.Reshape((3, 5, 8)), layers.PReLU()),
        *(layers.Conv2DTranspose(4, 5, 2, "same"), layers.Conv2DTranspose(4, 2, 3)),
        *(layers.Conv2DTranspose(2, 3, 2, output_padding=1), layers.SpectralNormalization(layers.Conv2D(3, 3))),
    ),
    "normalisation": lambda: chain(
        (6, 8, 4),
        *(layers.Normalization(axis=axis) for axis in (-1, None, (1, 2))),
        layers.Normalization(mean=[1, 2, 3, 4], variance=[1, 2, 3, 4]),
        *(layers.BatchNormalization(axis=1, scale=False), layers.BatchNormalization(renorm=True)),
        *(layers.LayerNormalization([1, 2, 3]), layers.GroupNormalization(2), layers.UnitNormalization()),
    ),
    "both-formats": lambda: chain(
        (3, 12, 14),
        *(layers.Conv2D(4, 3, data_format="channels_first"), layers.Permute((2, 3, 1))),
        *(layers.Conv2D(6, 3, groups=2), layers.Flatten(data_format="channels_first"), layers.Dense(2)),
    ),
}


@pytest.fixture(autouse=True)
def without_the_trial_step(monkeypatch):
    """Keras runs a cell once more than there are steps, to see what it gives."""
    loop = keras.src.backend.rnn.rnn

    def counted(step, *arguments, **keywords):
        contexts = iter([_disable_current_modes()])

        def each(*given):
            with next(contexts, nullcontext()):
                return step(*given)

        return loop(each, *arguments, **keywords)

    monkeypatch.setattr(keras.src.backend.rnn, "rnn", counted)


def saved(model, path):
    if path.suffix == ".json":
        path.write_text(model.to_json())
    else:
        model.save(path)
    return path


def assert_agrees(model, path, macs=None):
    graph = open_source(str(saved(model, path))).build(Overrides())
    # There would also be one for any recorded shape that differs.
    assert not graph.diagnostics
    inputs = [np.zeros((1, *x.shape[1:]), "f") for x in model.inputs]
    with torch.no_grad(), torch.backends.mkldnn.flags(enabled=False), FlopCounterMode(display=False) as counter:
        outputs = keras.tree.flatten(model(inputs if len(inputs) > 1 else inputs[0], training=False))
    totals = Analysis(graph).totals
    assert [to_layout(shape, graph.layout) for shape in graph.outputs.values()] == [each.shape[1:] for each in outputs]
    assert totals.params + totals.buffers == model.count_params()
    assert totals.trainable_params == sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    assert totals.macs == (counter.get_total_flops() // 2 if macs is None else macs)
    return graph


@pytest.mark.parametrize("suffix", [".json", ".keras", ".h5"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model(name, suffix, tmp_path):
    assert_agrees(MODELS[name](), tmp_path / f"net{suffix}")


@pytest.mark.parametrize(
    "name", ["ConvNeXtTiny", "EfficientNetV2B0", "InceptionResNetV2", "MobileNetV3Small", "NASNetMobile"]
)
def test_an_application(name, tmp_path):
    assert_agrees(getattr(keras.applications, name)(weights=None, input_shape=(96, 96, 3)), tmp_path / "net.json")


def test_cells_stacked_and_in_a_loop(tmp_path):
    """Counted by hand: PyTorch sees one step too many of the stacked cells."""
    stacked, simple, looped = 4 * 4 * (3 + 4) + 3 * 3 * (4 + 3), 2 * (3 + 2), 3 * 2 * (3 + 2)
    assert_agrees(model_of(cells, (5, 3)), tmp_path / "net.keras", macs=5 * (stacked + simple) + 3 * looped + 3 * 2)


def test_sizes_that_were_written_for_a_fixed_batch(tmp_path):
    x = keras.Input((4, 4, 2), batch_size=8)
    y = ops.reshape(layers.Dense(3)(ops.reshape(x, (32, 8))), (8, 12))
    graph = open_source(str(saved(keras.Model(x, y), tmp_path / "net.json"))).build(Overrides())
    assert (list(graph.outputs.values()), Analysis(graph).totals.macs, graph.diagnostics) == ([(12,)], 4 * 24, [])


def test_patches_take_no_macs_though_keras_cuts_them_with_a_convolution(tmp_path):
    def patches(x):
        return [ops.image.extract_patches(x, 2), ops.image.extract_patches(x, 3, 2, padding="same")]

    assert_agrees(model_of(patches, (7, 8, 4)), tmp_path / "net.json", macs=0)


@pytest.mark.parametrize("suffix", [".json", ".keras", ".h5"])
def test_each_array_and_value_is_as_wide_as_in_keras(suffix, tmp_path):
    stack = [layers.Rescaling(1 / 255), layers.Normalization(), layers.Conv2D(4, 3, dtype="mixed_float16")]
    stack += [layers.BatchNormalization(dtype="bfloat16"), layers.Dense(3, dtype="float64", trainable=False)]
    model = keras.Sequential([keras.Input((6, 6, 3), dtype="uint8"), *stack])
    graph = assert_agrees(model, tmp_path / f"net{suffix}")
    assert [graph.values[each.name].dtype for each in stack] == [each.output.dtype for each in stack]
    assert graph.input_values[0].dtype == "uint8"
    assert Analysis(graph).totals.weight_bytes == sum(weight.value.nbytes for weight in model.weights)


def test_tests_and_counts_are_as_wide_as_in_keras(tmp_path):
    def narrow(x):
        return [
            ops.any(x, 1),
            ops.count_nonzero(x, 1),
            ops.signbit(x),
            layers.Discretization([0.0])(x),
            ops.nanmean(x, 1),
        ]

    graph = open_source(str(saved(model := model_of(narrow, (3, 4)), tmp_path / "net.json"))).build(Overrides())
    assert [to_layout(shape, graph.layout) for shape in graph.outputs.values()] == [y.shape[1:] for y in model.outputs]
    assert [graph.values[name].dtype for name in graph.output_names] == [each.dtype for each in model.outputs]


def test_int8_weights_have_their_scales_as_buffers(tmp_path):
    model = chain((5,), layers.Embedding(10, 3), layers.Dense(4))
    model.quantize("int8")
    totals = Analysis(assert_agrees(model, tmp_path / "net.keras", macs=60)).totals
    assert (totals.buffers, totals.weight_bytes) == (10 + 4, sum(weight.value.nbytes for weight in model.weights))


def test_a_quantised_transformer_has_int8_projections_and_says_that_it_assumes_so():
    def block(x):
        x = layers.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="de")(layers.MultiHeadAttention(2, 4)(x, x))
        return layers.EinsumDense("abcd,de->abce", (None, 2, 5))(x)

    model = model_of(block, (5, 8))
    model.quantize("int8")
    result = cnncalc.analyze(model)
    assert result.totals.params + result.totals.buffers == model.count_params()
    assert result.totals.weight_bytes == sum(weight.value.nbytes for weight in model.weights)
    assert result.totals.trainable_params == sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    assert "unrecorded-setting" in [each.rule for each in result.diagnostics]


def test_one_layer_on_the_frames_of_a_clip_and_on_an_image(tmp_path):
    shared = layers.Conv2D(4, 3)
    model = model_of(lambda clip, image: [layers.TimeDistributed(shared)(clip), shared(image)], (2, 6, 6, 3), (5, 5, 3))
    assert_agrees(model, tmp_path / "net.keras")


def test_a_layer_shared_by_two_nested_models_counts_once(tmp_path):
    shared = layers.Conv2D(4, 3, padding="same")
    first, second = model_of(shared, (8, 8, 4)), model_of(lambda x: layers.ReLU()(shared(x)), (8, 8, 4))
    assert_agrees(model_of(lambda x: second(first(x)), (8, 8, 4)), tmp_path / "net.keras")


@pytest.mark.parametrize("suffix", [".json", ".h5"])
def test_other_files_warn_that_nested_models_may_share_a_layer(suffix, tmp_path):
    shared = layers.Conv2D(4, 3, padding="same")
    first, second = model_of(shared, (8, 8, 4)), model_of(lambda x: layers.ReLU()(shared(x)), (8, 8, 4))
    model = model_of(lambda x: second(first(x)), (8, 8, 4))
    graph = open_source(str(saved(model, tmp_path / f"net{suffix}"))).build(Overrides())
    (found,) = graph.diagnostics
    assert (found.severity, found.rule) == ("warning", "ambiguous-sharing")
    assert f"{Analysis(graph).totals.params - model.count_params()} parameters too many" in found.message


@pytest.mark.parametrize("suffix", [".json", ".keras"])
@pytest.mark.parametrize("size", [None, 24])
def test_a_pool_added_twice_to_a_sequential_leaves_no_totals(suffix, size, tmp_path):
    pool = layers.MaxPooling2D()
    model = chain((16, 16, 1), pool, layers.Conv2D(2, 3), pool, layers.Flatten(), layers.Dense(3, name="head"))
    source = open_source(str(saved(model, tmp_path / f"net{suffix}")))
    (found,) = source.build(Overrides({None: size} if size else {})).diagnostics
    assert (found.severity, found.message) == ("error", "head has weights for 18 values, but 72 arrive")


def test_the_matrices_in_hdf5_show_a_lost_layer(tmp_path):
    """Keras 2 writes such a file, in which no config records a shape."""
    model = chain((4, 4, 1), layers.MaxPooling2D(), layers.Flatten(), layers.Dense(3, name="head"))
    with h5py.File(path := saved(model, tmp_path / "net.h5"), "r+") as file:
        config = json.loads(file.attrs["model_config"])
        del config["config"]["layers"][1]
        file.attrs["model_config"] = json.dumps(config)
    (found,) = open_source(str(path)).build(Overrides()).diagnostics
    assert (found.severity, found.message) == ("error", "head has weights for 4 values, but 16 arrive")


def test_hdf5_under_the_suffix_keras(tmp_path):
    path = saved(chain((4,), layers.Dense(2)), tmp_path / "net.h5").rename(tmp_path / "net.keras")
    assert Analysis(open_source(str(path)).build(Overrides())).totals.params == 10


def test_hdf5_files_that_are_no_model(tmp_path):
    model = chain((4,), layers.Dense(2))
    model.save_weights(tmp_path / "net.weights.h5")
    (tmp_path / "cut.h5").write_bytes(saved(model, tmp_path / "net.h5").read_bytes()[:2000])
    with h5py.File(tmp_path / "numbers.h5", "w") as file:
        file.attrs["model_config"] = [1, 2]
    for name, message in [
        ("net.weights.h5", "only weights"),
        ("cut.h5", "cut short"),
        ("numbers.h5", "holds no model"),
    ]:
        result = run("summary", tmp_path / name)
        assert result.exit_code == 1
        assert message in " ".join(result.output.split())


def test_damage_that_sends_the_hdf5_library_into_a_loop(tmp_path):
    data = bytearray(saved(chain((4,), layers.Dense(2)), tmp_path / "net.h5").read_bytes())
    first_text = data.index(b"GCOL") + 16
    data[first_text : first_text + 16] = bytes(16)  # an entry of no length in the heap of texts
    (tmp_path / "net.h5").write_bytes(data)
    (found,) = open_source(str(tmp_path / "net.h5")).build(Overrides()).diagnostics
    assert found.message == "this HDF5 file is cut short or damaged"


class Conv2D(layers.Layer):
    def call(self, x):
        return x


def test_code_is_refused(tmp_path):
    path = saved(chain((4, 4, 1), layers.Lambda(lambda x: x, name="f"), Conv2D(name="mine")), tmp_path / "net.keras")
    (found,) = open_source(str(path)).build(Overrides()).diagnostics
    assert found.message == "cnncalc can't read Lambda (f), the custom layer Conv2D (mine)"


def test_a_live_model_is_read_from_its_config_and_left_as_it_was():
    shared = layers.Conv2D(4, 3, padding="same")
    first, second = model_of(shared, (8, 8, 4)), model_of(lambda x: layers.BatchNormalization()(shared(x)), (8, 8, 4))
    model = model_of(lambda x: layers.Dropout(0.5)(second(first(x))), (8, 8, 4))
    x = np.ones((2, 8, 8, 4), "f")
    before, config = model.predict(x, verbose=0), model.to_json()
    result = cnncalc.analyze(model)
    assert result.totals[:3] == (148 + 8, 8, 2 * 144 * 64)
    assert cnncalc.analyze(model, input=4).totals.macs == 2 * 144 * 16
    assert (model.to_json(), model.predict(x, verbose=0).tolist()) == (config, before.tolist())
    model.compile("sgd", "mse")
    model.fit(x, x, verbose=0)
    assert model.predict(x, verbose=0).tolist() != before.tolist()


def test_a_live_copy_of_a_model_is_not_taken_for_the_model():
    tower = chain((4,), layers.Dense(4, name="d"))
    copy = keras.Sequential([keras.Input((4,)), layers.Dense(4, name="d")], name="copy")
    assert cnncalc.analyze(model_of(lambda x: copy(tower(x)), (4,))).totals.params == 40


def test_a_function_that_is_named_may_give_a_keras_model():
    settings = ["--set", "weights=None", "--set", "alpha=0.25", "--set", "classes=3"]
    totals = json.loads(run("keras.applications:MobileNet", *settings, "--json").stdout)["totals"]
    model = keras.applications.MobileNet(weights=None, alpha=0.25, classes=3)
    assert totals["params"] + totals["buffers"] == model.count_params()
    assert totals["params"] == sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)


class Wired(keras.Model):
    def __init__(self):
        super().__init__(x := keras.Input((4,)), layers.Dense(3)(x))


class Stacked(keras.Sequential):
    def __init__(self):
        super().__init__([keras.Input((4,)), layers.Dense(3)])


class StackedTwice(Stacked):
    def call(self, x):
        return super().call(x) + super().call(-x)


@pytest.mark.parametrize("kind", [Wired, Stacked])
def test_a_live_subclass_that_only_wires_layers_up(kind):
    model = kind()
    result = cnncalc.analyze(model)
    assert (result.totals[:3], list(result.diagnostics)) == ((15, 0, 12), [])
    model.trainable = False
    model.layers[-1].trainable = True
    assert cnncalc.analyze(model).totals.trainable_params == 0
    assert model.layers[-1].trainable


def test_a_live_model_says_where_its_config_gives_other_counts_than_keras():
    model = chain((4,), layers.Dense(3))
    model.layers[0].kernel.trainable = False
    (found,) = cnncalc.analyze(model).diagnostics
    assert found.message == "Keras counts 15 weights, 3 of them trainable, but the model's config gives 15 and 15"
    assert not cnncalc.analyze(model, input=5).diagnostics


class Subclassed(keras.Model):
    def call(self, x):
        return x


class WithoutConfig(layers.Layer):
    def __init__(self, setting):
        super().__init__()

    def call(self, x):
        return x


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (Subclassed, "a subclassed model keeps its layers in Python code"),
        (StackedTwice, "a subclassed model keeps its layers in Python code"),
        (lambda: layers.Dense(2), "this Dense is a layer, and not a model"),
        (lambda: chain((4,), WithoutConfig(object())), "Keras can't give this model's config"),
    ],
)
def test_a_live_model_that_has_no_list_of_layers(make, words):
    with pytest.raises(cnncalc.ModelError, match=words):
        cnncalc.analyze(make())
