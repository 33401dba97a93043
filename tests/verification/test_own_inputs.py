import numpy as np
import pytest

from cnncalc import ModelError, UsageError, forward, loads

SHARED = loads(
    """
input: {length: 5, channels: 1}
layers:
  - conv: {filters: 4, kernel: 3, stride: 2, name: slide}
  - maxpool: 2
"""
)
IMAGE = loads("input: 8x8x3\nlayers: [relu, {conv: {filters: 2, kernel: 3}}]")
PAIR = loads(
    "inputs: {a: 2, b: 2}\noutputs: [sum, gap]\n"
    "layers: [{add: {from: [a, b], name: sum}}, {subtract: {from: [a, b], name: gap}}]"
)


def test_pooling_makes_a_shared_kernel_invariant_to_translation():
    left, right = [0, 1, 0, 0, 0], [0, 0, 0, 1, 0]
    seen_left, seen_right = (forward(SHARED, each, until="slide") for each in (left, right))
    assert not np.allclose(seen_left, seen_right)
    np.testing.assert_array_equal(seen_left, seen_right[:, ::-1])
    np.testing.assert_array_equal(forward(SHARED, left), forward(SHARED, right))


def test_the_arrays_set_the_size_and_the_batch_but_not_the_weights():
    batch = np.random.default_rng(0).normal(size=(2, 3, 12, 20))
    result = forward(IMAGE, batch)
    assert (result.shape, result.dtype) == ((2, 2, 10, 18), np.float32)
    np.testing.assert_allclose(forward(IMAGE, batch[1, :, :5, :4]), result[1, :, :3, :2], atol=1e-5)
    assert not np.allclose(forward(IMAGE, batch, seed=1), result)


@pytest.mark.parametrize("layers", ["[relu]", "[identity]", "[dropout, batchnorm]", "[flatten, softmax]"])
def test_the_callers_array_is_neither_changed_nor_returned(layers):
    values = np.array([-1, 2, -3], np.float32)
    forward(loads(f"input: 3\nlayers: {layers}"), values)[:] = 7
    assert values.tolist() == [-1, 2, -3]
    assert values.flags.writeable


def test_several_inputs_and_outputs():
    outputs = forward(PAIR, {"b": [1, 2, 3], "a": [10, 20, 30]})
    assert {name: each.tolist() for name, each in outputs.items()} == {"sum": [11, 22, 33], "gap": [9, 18, 27]}


def test_an_embedding_looks_codes_up():
    first, second, third = forward(loads("input: 9\nlayers: [{embedding: {vocabulary: 4, size: 2}}]"), [3, 0, 3]).T
    assert first.tolist() == third.tolist() != second.tolist()


@pytest.mark.parametrize("code", [4, -1, 1.5, float("nan")])
def test_a_code_outside_the_vocabulary(code):
    with pytest.raises(UsageError, match=f"embedding1 .* whole numbers from 0 to 3, but it got {code}"):
        forward(loads("input: 2\nlayers: [{embedding: {vocabulary: 4, size: 2}}]"), [0, code])


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        (IMAGE, np.zeros((8, 8, 3)), r"takes channels first: \(3, height, width\).*moveaxis"),
        (IMAGE, np.zeros((8, 8)), r"has the shape \(8, 8\)"),
        (IMAGE, np.zeros((0, 3, 8, 8)), "none empty"),
        (IMAGE, [[1, 2], [3]], "is not an array"),
        (IMAGE, "cat.png", "must hold real numbers"),
        (IMAGE, np.zeros((3, 8, 8), complex), "must hold real numbers, not complex128"),
        (PAIR, [1, 2], "one array for each of the model's inputs: a, b"),
        (PAIR, {"a": [1, 2], "c": [1, 2]}, "one array for each of the model's inputs: a, b"),
        (PAIR, {"a": [[1, 2]], "b": [1, 2]}, r"only some inputs have a batch axis \(a\)"),
        (PAIR, {"a": [[1, 2]], "b": [[1, 2]] * 3}, "one batch size, not 1 and 3"),
    ],
)
def test_arrays_that_do_not_suit_the_model(model, inputs, message):
    with pytest.raises(UsageError, match=message):
        forward(model, inputs)


def test_faults_in_the_model_are_model_errors():
    with pytest.raises(ModelError, match="kernel-too-large"):
        forward(IMAGE, np.zeros((3, 2, 2)))
    with pytest.raises(ModelError):
        forward(loads("input: ["), [1, 2])
