import doctest
import inspect
import pickle
import re

import pytest

import cnncalc
from tests.support import ROOT


def test_a_model_is_a_name_a_path_text_or_already_loaded():
    path = ROOT / "specs" / "lenet5.yaml"
    models = ["lenet5", path, str(path), cnncalc.loads(path.read_text(encoding="utf-8")), cnncalc.load("lenet5")]
    assert {cnncalc.analyze(model).totals.params for model in models} == {61706}


def test_options_add_to_those_given_at_loading():
    model = cnncalc.load("resnet18", set={"classes": 10}, batch=2)
    graph = cnncalc.analyze(model, input=(1, 64, 96), set={"depths": [1, 1, 1, 1]}).graph
    assert (graph.inputs, graph.batch, list(graph.outputs.values())) == ({"input": (1, 64, 96)}, 2, [(10,)])
    assert graph.spec.variables["depths"] == (1, 1, 1, 1)


def test_a_broken_model_raises_with_its_diagnostics():
    with pytest.raises(cnncalc.ModelError, match="does not fit") as raised:
        cnncalc.analyze("lenet5", input=16)
    assert pickle.loads(pickle.dumps(raised.value)).diagnostics[0].layer == "conv3"


@pytest.mark.parametrize("options", [{"batch": 0}, {"dtype": "int4"}, {"input": (3, 0, 0)}, {"input": ()}])
def test_wrong_usage(options):
    with pytest.raises(cnncalc.UsageError):
        cnncalc.analyze("lenet5", **options)


def test_a_misspelt_option_is_not_ignored():
    with pytest.raises(TypeError, match="inputs"):
        cnncalc.analyze("lenet5", inputs=64)


def test_every_public_name_resolves_and_is_documented():
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for name in cnncalc.__all__:
        assert getattr(cnncalc, name).__name__ == name
        assert f"`{name}" in manual


@pytest.mark.parametrize("name", [name for name in cnncalc.__all__ if name.islower()])
def test_a_docstring_gives_the_arguments_and_an_example_that_holds(name):
    function = inspect.unwrap(getattr(cnncalc, name))
    prose = function.__doc__.partition(">>>")[0]
    own = inspect.signature(function).parameters.keys() - {"model", "models", "options"}
    assert [each for each in own if not re.search(rf"\b{each}\b", prose)] == []
    example = doctest.DocTestParser().get_doctest(function.__doc__, dict(function.__globals__), name, None, None)
    assert example.examples
    assert not doctest.DocTestRunner().run(example).failed
