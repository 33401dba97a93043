"""A program's text gives the rows that running it does."""

import sys
from types import ModuleType

import pytest

from cnncalc.analysis import Analysis
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_module
from tests.source_support import PROGRAMS, read
from tests.support import run

PYTORCH = [each for each in PROGRAMS if "keras" not in each.name]
# A saved config has no code, so it can't give the other two.
KERAS = [each for each in PROGRAMS if "keras" in each.name and each.name not in ("keras_subclassed", "keras_vae")]


def live(program, monkeypatch):
    monkeypatch.setitem(sys.modules, program.name, module := ModuleType(program.name))
    exec(program.text, vars(module))
    return open_module(eval(program.model, vars(module)))


def rows(graph):
    """Without the copies, since only a run shows that `contiguous` or a padding of nothing makes one."""

    def original(name):
        return original(graph.node(name).sources[0]) if name in graph.copies else name

    return [
        (
            node.name,
            node.layer.type_name,
            tuple(map(original, node.sources)),
            node.outputs,
            node.overwrites,
            [each[1:] for each in node.arrays.values()],
        )
        for node in graph.nodes
        if node.name not in graph.copies
    ]


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("program", PYTORCH, ids=lambda program: program.name)
def test_text_and_tracing_agree_row_by_row(program, training, monkeypatch):
    if training and "spectral_norm" in program.text:
        pytest.skip("its power iteration is not followed")
    traced = live(program, monkeypatch).build(Overrides(program.inputs, training=training))
    text = read(program.text, inputs=program.inputs, training=training)
    assert rows(text) == rows(traced)
    assert traced.copies or Analysis(text).totals == Analysis(traced).totals


@pytest.mark.parametrize("program", KERAS, ids=lambda program: program.name)
def test_text_and_a_live_keras_model_agree_row_by_row(program, monkeypatch):
    import keras

    keras.backend.clear_session()
    saved = live(program, monkeypatch).build(Overrides(program.inputs))
    text = read(program.text, inputs=program.inputs)
    assert rows(text) == rows(saved)
    assert Analysis(text).totals == Analysis(saved).totals


def test_a_named_model_that_cannot_be_followed_is_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text("from torch import nn\nmodel = nn.Sequential(nn.Conv2d(1, eval('7'), 1))")
    result = run("net.py:model", "--input", "1x8x8")
    assert result.exit_code == 0 and "7×8×8" in result.stdout and "so net.py is run" in result.stderr


@pytest.mark.parametrize("shape", ["(96, 96, 3)", "images.shape[1:]"])
def test_an_application_is_made_again_for_another_input(shape):
    import keras

    text = "keras.Sequential([keras.applications.MobileNetV2({}, 0.35, False, weights=None), keras.layers.Flatten()])"
    graph = read(text.format(shape), "97x97x3")
    assert [*graph.outputs.values()] == [eval(text.format((97, 97, 3)), {"keras": keras}).output_shape[1:]]


@pytest.mark.parametrize("call", ["ResNet50(weights=None)", "MobileNetV2((97, 96, 3), 0.5, False, weights=None)"])
def test_an_application_has_its_layers_in_keras_order(call):
    import keras

    text = f"model = keras.applications.{call}\nfor layer in model.layers[:15]: layer.trainable = False"
    exec(text, names := {"keras": keras})
    ours, theirs = read(text), open_module(names["model"]).build(Overrides())
    assert {node.name: node.frozen for node in ours.nodes} == {node.name: node.frozen for node in theirs.nodes}
    assert Analysis(ours).totals[:4] == Analysis(theirs).totals[:4]
