"""Each array counts once at its own width, and each value is as wide as when Keras runs the model."""

from math import prod

import keras
import numpy as np
import pytest
from keras import layers, ops

import cnncalc
from tests.frameworks.keras_models.test_reader import chain, model_of, saved

pytestmark = pytest.mark.filterwarnings("ignore")
HALF, MIXED = {"dtype": "float16"}, {"dtype": "mixed_float16"}


def count(weights):
    return sum(prod(weight.shape) for weight in weights)


def assert_as_in_keras(model, source):
    outputs = keras.tree.flatten(model(np.ones((1, *model.inputs[0].shape[1:]), model.inputs[0].dtype)))
    result = cnncalc.analyze(source)
    totals, graph = result.totals, result.graph
    assert [f"torch.{graph.values[name].dtype}" for name in graph.output_names] == [str(y.dtype) for y in outputs]
    assert (totals.params + totals.buffers, totals.trainable_params) == (
        count(model.weights),
        count(model.trainable_weights),
    )
    assert totals.weight_bytes == sum(weight.value.nbytes for weight in model.weights)


def only_moved(x):
    half = layers.Dense(4, **HALF)(x)
    narrowed = [layers.Flatten(**HALF)(x), layers.Permute((2, 1), **HALF)(x), layers.Identity(dtype="bfloat16")(half)]
    return [*narrowed, layers.Reshape((-1,))(half), layers.Activation("linear", dtype="float32")(half)]


def of_integers(x):
    pixels = ops.cast(x, "uint8")
    kept = [layers.ZeroPadding1D()(pixels), layers.Cropping1D()(pixels), layers.Concatenate()([pixels, pixels])]
    widened = [pixels * 0.5, pixels / 255, ops.mean(pixels, 1), ops.sqrt(pixels), ops.sum(x > 0, 1)]
    return [*kept, *widened, ops.where(x > 0, 1, 0), ops.where(x > 0, 1.0, 0.0), layers.Rescaling(2)(pixels)]


def promoted(x):
    half = ops.cast(x, "float16")
    asked = [ops.zeros_like(x, "float16"), ops.cumsum(x, 1, "float16"), ops.one_hot(ops.argmax(x, 1), 3, dtype="int8")]
    return [*asked, half + ops.cast(x, "bfloat16"), ops.where(x > 0, half, x)]


def wrapped(x):
    wrappers = [
        layers.TimeDistributed(layers.Dense(3), **MIXED),
        layers.TimeDistributed(layers.Dense(3, **HALF)),
        layers.TimeDistributed(chain((3,), layers.Dense(3, **HALF))),
        layers.Bidirectional(layers.GRU(2, **MIXED)),
        layers.Bidirectional(layers.GRU(2), **HALF),
        layers.RNN(layers.GRUCell(2), **HALF),
        layers.SpectralNormalization(layers.Dense(3, **HALF)),
    ]
    return [each(x) for each in wrappers]


def shared_parts(x):
    cell, dense, slopes = layers.GRUCell(3), layers.Dense(3), layers.PReLU()
    x = layers.Dense(3, activation=slopes)(layers.Dense(3, activation=slopes)(x))
    return dense(layers.SpectralNormalization(dense)(layers.RNN(cell)(layers.RNN(cell, return_sequences=True)(x))))


def with_lora(x):
    stack = [layers.Embedding(9, 4), layers.Reshape((6, 12)), layers.Conv1D(4, 3, groups=2), layers.Dense(5)]
    model = chain((6, 3), *stack, layers.EinsumDense("abc,cde->abde", (None, 2, 3)))
    for each in model.layers:
        if hasattr(each, "enable_lora"):
            each.enable_lora(2)
    return [model(x), model(x + 1)]


@pytest.mark.parametrize("suffix", ["", ".keras"])
@pytest.mark.parametrize("function", [only_moved, of_integers, promoted, wrapped, shared_parts, with_lora])
def test_arrays_and_results_are_as_in_keras(function, suffix, tmp_path):
    model = model_of(function, (6, 3))
    assert_as_in_keras(model, str(saved(model, tmp_path / f"net{suffix}")) if suffix else model)


def test_a_file_that_may_have_lost_a_shared_cell_says_so(tmp_path):
    cell = layers.GRUCell(3)
    path = saved(chain((6, 3), layers.RNN(cell, return_sequences=True), layers.RNN(cell)), tmp_path / "net.h5")
    (found,) = cnncalc.analyze(str(path)).diagnostics
    assert (found.rule, "72 parameters too many" in found.message) == ("ambiguous-sharing", True)


def test_a_live_model_shows_which_attention_is_trained():
    model = model_of(lambda x: layers.MultiHeadAttention(2, 4, trainable=False)(x, x), (6, 3))
    assert_as_in_keras(model, model)


def test_a_custom_layer_may_have_a_setting_called_layers():
    class Block(layers.Layer):
        def __init__(self, layers, **keywords):
            super().__init__(**keywords)
            self.layers = layers

        def call(self, x):
            return x + 1

    with pytest.raises(cnncalc.ModelError, match="the custom layer Block"):
        cnncalc.analyze(model_of(Block(3), (4,)))


def test_a_live_model_has_its_uncalled_layers_as_unused():
    model = model_of(layers.Dense(2), (4,))
    model.head = layers.Dense(3)
    model.head.build((None, 2))
    result = cnncalc.analyze(model)
    assert (result.totals.params, result.totals.unused_params, result.diagnostics) == (10, 9, [])
