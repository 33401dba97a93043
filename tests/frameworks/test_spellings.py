"""The table of spellings against the frameworks' own signatures."""

import inspect

import pytest

from cnncalc.formats.spellings import keras as keras_rows
from cnncalc.formats.spellings import pytorch as pytorch_rows

torch = pytest.importorskip("torch")


def alike(value):
    """(2, 2) and ((1, 1), (1, 1)) mean what 2 and 1 do, and a function what its name does."""
    if isinstance(value, tuple) and len(set(value)) == 1:
        return alike(value[0])
    return value.__name__ if inspect.isfunction(value) else value


def check(row, real, lenient=()):
    parameters = {name: each for name, each in inspect.signature(real).parameters.items() if name != "self"}
    positional = [name for name, each in parameters.items() if each.kind == each.POSITIONAL_OR_KEYWORD]
    assert list(row.positional) == positional[: len(row.positional)]
    for name in {*row.positional, *row.defaults} - set(lenient):
        assert row.defaults.get(name, inspect.Parameter.empty) == alike(parameters[name].default), name
    return [name for name in parameters if name not in {*row.positional, *row.defaults}]


@pytest.mark.parametrize("name", sorted(set(pytorch_rows.MODULES.names()) - {"RNN", "GRU", "LSTM"}))
def test_pytorch_modules(name):
    left_out = check(pytorch_rows.MODULES[name], getattr(torch.nn, name).__init__)
    assert set(left_out) <= {"args", "kwargs", "min_value", "max_value"}


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_pytorch_recurrent_modules_which_hide_their_signature(name):
    row, real = pytorch_rows.MODULES[name], getattr(torch.nn, name)
    unusual = {"input_size": 3, "hidden_size": 7, "num_layers": 2, "nonlinearity": "relu", "bias": False}
    unusual |= {"batch_first": True, "dropout": 0.25, "bidirectional": False, "proj_size": 5}
    given = {key: unusual[key] for key in row.positional if key in unusual}
    assert {key: getattr(real(*given.values()), key) for key in given} == given
    assert all(getattr(real(3, 7), key) == row.defaults[key] for key in list(given)[2:])


@pytest.mark.parametrize("name", sorted(set(pytorch_rows.FUNCTIONS.names()) - {"adaptive_avg_pool1d"}))
def test_pytorch_functions(name):
    functional = torch.nn.functional
    real = getattr(functional, f"{name}_with_indices", None) or getattr(functional, name)
    assert set(check(pytorch_rows.FUNCTIONS[name], real)) <= {"out"}


@pytest.mark.parametrize("name", keras_rows.LAYERS.names())
def test_keras_layers(name):
    real = getattr(pytest.importorskip("keras").layers, name)
    row = keras_rows.LAYERS[name]
    assert row.name == real.__name__
    check(row, real.__init__ if isinstance(real, type) else real, ["pool_size"] * row.name.startswith("Average"))
