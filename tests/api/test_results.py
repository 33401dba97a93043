"""Every result prints as its command does, shows in a notebook, gives rows, and passes between processes."""

import pickle
from html.parser import HTMLParser

import pytest

import cnncalc
from tests.support import run

CALLS = {
    "lenet5": lambda: cnncalc.analyze("lenet5"),
    "diff lenet5 basic_cnn": lambda: cnncalc.diff("lenet5", "basic_cnn"),
    "sizes lenet5 --range 30..40": lambda: cnncalc.sizes("lenet5", (30, 40)),
    "sweep lenet5 --over batch=1,2": lambda: cnncalc.sweep("lenet5", {"batch": [1, 2]}),
    "verify lenet5": lambda: cnncalc.verify("lenet5"),
    "explain lenet5 conv1": lambda: cnncalc.explain("lenet5", "conv1"),
    "memory lenet5": lambda: cnncalc.memory("lenet5"),
    "memory lenet5 --for training": lambda: cnncalc.memory("lenet5", "training"),
    "field lenet5 --until conv2": lambda: cnncalc.field("lenet5", until="conv2"),
    "layer conv -i 8x8x3 -K 2 -F 3": lambda: cnncalc.layer("conv", "8x8x3", filters=2, kernel=3),
    "layer conv -i 8 -F 3": lambda: cnncalc.layer("conv", 8, kernel=3),
    "layer conv -i 8 -o 4": lambda: cnncalc.solve("conv", 8, 4),
}


@pytest.mark.parametrize("command", CALLS)
def test_a_result(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    result, printed = CALLS[command](), run(*command.split())
    assert repr(result) == str(result) == (printed.stdout + printed.stderr).strip("\n")
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert len({tuple(row) for row in result.records()}) == 1
    assert "<table" in result._repr_html_() or "<pre" in result._repr_html_()


@pytest.mark.parametrize("call", [cnncalc.analyze, cnncalc.explain, lambda model: cnncalc.diff("lenet5", model)])
def test_names_stay_text_in_a_notebook(call):
    name, tags, texts = "<script>&amp;", [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(call(cnncalc.loads(f'{{input: 4, layers: [relu: {{name: "{name}"}}]}}'))._repr_html_())
    assert "script" not in tags
    assert name in "".join(texts)


def test_the_parts_of_a_result_print_briefly():
    change = cnncalc.diff("resnet18", "resnet50")
    assert max(len(repr(each)) for each in (change.old, *change.layers)) < 1000
    assert repr(cnncalc.loads("{input: 4, layers: [relu]}", batch=2)) == "Model('<text>', batch=2)"
