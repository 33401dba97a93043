"""Models saved by Keras have Keras's own totals and shapes, and the MACs that PyTorch counts when they run."""

import json

import h5py
import keras
import numpy as np
import pytest
import torch
from keras import layers, ops
from torch.utils.flop_counter import FlopCounterMode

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


MODELS = {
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


def saved(model, path):
    if path.suffix == ".json":
        path.write_text(model.to_json())
    else:
        model.save(path)
    return path


def assert_agrees(model, path):
    graph = open_source(str(saved(model, path))).build(Overrides())
    assert not graph.diagnostics  # which would also show any recorded shape that differs
    inputs = [np.zeros((1, *x.shape[1:]), "f") for x in model.inputs]
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        outputs = keras.tree.flatten(model(inputs if len(inputs) > 1 else inputs[0], training=False))
    totals = Analysis(graph).totals
    assert [to_layout(shape, graph.layout) for shape in graph.outputs.values()] == [each.shape[1:] for each in outputs]
    assert totals.params + totals.buffers == model.count_params()
    assert 2 * totals.macs == counter.get_total_flops()


@pytest.mark.parametrize("suffix", [".json", ".keras", ".h5"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model(name, suffix, tmp_path):
    assert_agrees(MODELS[name](), tmp_path / f"net{suffix}")


@pytest.mark.parametrize(
    "name", ["ConvNeXtTiny", "EfficientNetV2B0", "InceptionResNetV2", "MobileNetV3Small", "NASNetMobile"]
)
def test_an_application(name, tmp_path):
    assert_agrees(getattr(keras.applications, name)(weights=None, input_shape=(96, 96, 3)), tmp_path / "net.json")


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
