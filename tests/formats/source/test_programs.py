"""Whole programs in other people's styles, and those that cnncalc writes."""

import ast
import random

import pytest

import cnncalc
from cnncalc.analysis import Analysis
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.loading import open_source
from tests.source_support import PROGRAMS, read
from tests.support import BUNDLED


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_a_program_has_its_frameworks_figures(program):
    graph = read(program.text, inputs=program.inputs)
    totals, shape = Analysis(graph).totals, next(iter(graph.outputs.values()))
    assert (shape[1:] + shape[:1] if "keras" in program.name else shape) == program.output
    assert totals.params + totals.buffers == program.stored


@pytest.mark.filterwarnings("ignore:.*lossy-conversion")
@pytest.mark.parametrize("framework", ["pytorch", "keras"])
@pytest.mark.parametrize("name", BUNDLED)
def test_a_converted_spec_reads_back(name, framework):
    if (name, framework) == ("connect_local", "keras"):
        pytest.skip("Keras 3 has no locally connected layer")
    spec = open_source(name).build(Overrides())
    inputs = dict(spec.inputs) if len(spec.inputs) > 1 else {None: next(iter(spec.inputs.values()))}
    graph = read(cnncalc.convert(name, framework), inputs=inputs if framework == "pytorch" else {})
    theirs, ours = Analysis(graph).totals, Analysis(spec).totals
    # Keras's LSTM has no second bias, as `convert` warns.
    lstms = [node for node in spec.nodes if node.layer.type_name == "lstm" and framework == "keras"]
    lost = sum(4 * node.layer.units * len(node.layer.cells) for node in lstms if node.layer.recurrent_bias)
    assert (theirs.params, theirs.buffers, theirs.macs) == (ours.params - lost, ours.buffers, ours.macs)
    assert [*graph.outputs.values()] == [*spec.outputs.values()]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_a_damaged_program_gets_figures_or_a_diagnostic(program):
    chance = random.Random(program.name)
    for _ in range(8):
        tree = ast.parse(program.text)
        constant = chance.choice([each for each in ast.walk(tree) if isinstance(each, ast.Constant)])
        constant.value = chance.choice([0, -1, 2.5, None, "a", (1, 2), 300])
        try:
            graph = read(ast.unparse(tree), inputs=program.inputs)
        except UsageError:
            continue
        assert graph.outputs or any(each.severity == "error" for each in graph.diagnostics)
        assert not any("has a value where" in each.message for each in graph.diagnostics)


@pytest.mark.parametrize(
    ("call", "published"),
    [
        ("torchvision.models.resnet18(weights='DEFAULT')", 11_689_512),
        ("torchvision.models.resnet152(pretrained=True)", 60_192_808),
        ("torchvision.models.wide_resnet50_2()", 68_883_240),
        ("torchvision.models.vgg19_bn()", 143_678_248),
        ("torchvision.models.alexnet()", 61_100_840),
        ("torchvision.models.mobilenet_v2()", 3_504_872),
        ("keras.applications.VGG19()", 143_667_240),
        ("keras.applications.ResNet101()", 44_707_176),
        ("keras.applications.MobileNetV2()", 3_538_984),
    ],
)
def test_a_ready_made_network_has_its_published_count(call, published):
    totals = Analysis(read(f"model = {call}", "224")).totals
    assert totals.params + totals.buffers * call.startswith("keras") == published


def test_fine_tuning():
    text = "model = models.resnet18().requires_grad_(False)\nmodel.fc = nn.Linear(model.fc.in_features, 3)"
    totals = Analysis(read(text, "224")).totals
    assert (totals.params, totals.trainable_params) == (11_689_512 - 513_000 + 513 * 3, 513 * 3)
    assert "ready-made" in read(text.replace("resnet18", "regnet_y_8gf"), "3x224x224").diagnostics[0].message
