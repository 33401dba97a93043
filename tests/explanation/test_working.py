import json
from fractions import Fraction
from math import prod

import pytest
from hypothesis import given, settings

import cnncalc
from cnncalc.analysis import Analysis
from cnncalc.api.explaining import Explanation
from cnncalc.explanation import select_working
from cnncalc.explanation.expression import tidy
from cnncalc.explanation.terms import symbol
from cnncalc.graph import Array, Builder
from cnncalc.layers import Conv
from cnncalc.report.explanation_math import written
from tests.equations import checked_values
from tests.networks import networks
from tests.support import BUNDLED, build
from tests.verification.backend.samples import LAYER_CLASSES, samples

LETTERS = {1: ["N"], 2: ["C", "W"], 3: ["C", "H", "W"], 4: ["C", "D", "H", "W"]}


def explained(graph, width=80):
    analysis = Analysis(graph)
    return Explanation(analysis, select_working(analysis)).text(width)


def assert_true_to_the_summary(analysis, text):
    values = checked_values(text)
    for layer in analysis.layers:
        shown = values[layer.name]
        figures = (layer.params, layer.buffers, layer.macs, layer.flops, layer.activation_bytes)
        assert (shown["params"], shown.get("buffers", 0), shown["MACs"], shown["FLOPs"], shown["output"]) == figures
        for axis, letter in enumerate(LETTERS.get(len(layer.shape), ())):
            if f"{letter}₂" in shown:
                assert shown[f"{letter}₂"] == layer.shape[axis]
            else:  # only a size that stays as it is goes without an equation
                before = layer.node.input_shapes[0]
                assert layer.shape[axis] == before[axis - len(layer.shape) if axis else 0]
        for name, figure in (("R₂", layer.receptive_field), ("J₂", layer.jump)):
            tags = "dhw"[-len(figure) :] if figure else ""
            assert tuple(shown.get(f"{name}_{tag}", shown.get(name)) for tag in tags) == (figure or ())
    shown, totals = values[f"{analysis.graph.name} total"], analysis.totals
    names = ("params", "buffers", "MACs", "FLOPs", "weights", "activations", "peak")
    assert tuple(shown.get(name, 0) for name in names) == totals[: len(names)]


@pytest.mark.parametrize("name", BUNDLED)
def test_every_equation_of_the_zoo_is_true(name):
    explanation = cnncalc.explain(name)
    text = explanation.text()
    assert_true_to_the_summary(explanation.analysis, text)
    assert max(map(len, text.split("\n"))) <= 80


@pytest.mark.parametrize("layer_class", LAYER_CLASSES, ids=lambda each: each.type_name)
def test_every_equation_of_every_layer_type_is_true(layer_class):
    for graph in samples(layer_class, 30 if len(layer_class.arguments) > 1 else 5):
        assert_true_to_the_summary(Analysis(graph), explained(graph, width=None))


@settings(max_examples=40)
@given(networks())
def test_every_equation_of_a_random_network_is_true(text):
    graph = build(text)
    assert_true_to_the_summary(Analysis(graph), explained(graph, width=60))


@pytest.mark.parametrize("wrong", ["+ 1 = 56", "+ 2 = 55"])
def test_a_false_equation_would_be_noticed(wrong):
    with pytest.raises(AssertionError):
        checked_values(cnncalc.explain("alexnet_2012", "conv1").text().replace("+ 1 = 55", wrong))


def one(item, input="32x32x3", **top_level):
    spec = {"layout": "channels_last", "input": input, "layers": item if isinstance(item, list) else [item]}
    return explained(build(json.dumps(spec | top_level)), width=None)


def test_the_textbook_examples():
    text = cnncalc.explain("alexnet_2012", "conv1").text()
    assert "W₂ = (W − F + 2P)/S + 1 = (227 − 11 + 0)/4 + 1 = 55\n" in text
    assert "params = (F·F·C + 1)·K = (11·11·3 + 1)·96 = 34,944\n" in text
    assert not {"G", "d", "E", "B"} & checked_values(text)["conv1"].keys()
    assert "⌊" not in text


@pytest.mark.parametrize("name", ["connect_shared", "connect_local"])
def test_the_three_ways_to_connect(name):
    shown = next(iter(checked_values(cnncalc.explain(name).text()).values()))
    assert (shown["fully connected"], shown["locally connected"], shown["shared"]) == (10, 6, 3)


def conv(**arguments):
    return {"conv": {"filters": 8, "kernel": 3} | arguments}


@pytest.mark.parametrize(
    ("item", "input", "expected"),
    [
        (conv(stride=2), "32x32x3", "W₂ = ⌊(W − F + 2P)/S⌋ + 1 = ⌊(32 − 3 + 0)/2⌋ + 1 = 15"),
        (conv(stride=2), "32x32x3", "29/2 is not whole"),
        (conv(stride=2), "32x33x3", "The windows stop short: row 32 is lost."),
        (conv(stride=5), "11x10x3", "rows 9 to 11 and columns 9 and 10 are lost"),
        (conv(stride=2, padding=1), "32x32x3", "Only padding is left over, so no input is lost."),
        (conv(dilation=2), "32x32x3", "E = (F − 1)·d + 1 = (3 − 1)·2 + 1 = 5"),
        (conv(groups=2), "32x32x4", "params = (F·F·(C/G) + 1)·K = (3·3·(4/2) + 1)·8 = 152"),
        (conv(bias=False), "32x32x3", "params = F·F·C·K = 3·3·3·8 = 216"),
        (conv(padding="same"), "32x32x3", "P = (F − 1)/2 = (3 − 1)/2 = 1"),
        (conv(padding="same", stride=2), "32x32x3", "(W − F + P_left + P_right)/S + 1 = (32 − 3 + 0 + 1)/2 + 1 = 16"),
        (conv(kernel=[1, 7]), "32x32x3", "W₂ = (W − F_w + 2P)/S + 1 = (32 − 7 + 0)/1 + 1 = 26"),
        (conv(), "100x3", "params = (F·C + 1)·K = (3·3 + 1)·8 = 80"),
        (conv(), "10x20x30x2", "W = 30, H = 20, D = 10, C = 2"),
        (conv(), "10x20x30x2", "D₂ = (D − F + 2P)/S + 1 = (10 − 3 + 0)/1 + 1 = 8"),
        ({"maxpool": 2}, "224x224x3", "discarded = 1 − (W₂·H₂)/(W·H) = 1 − (112·112)/(224·224) = 75%"),
        ({"maxpool": 2}, "224x224x3", "The windows do not overlap."),
        ({"maxpool": {"kernel": 3, "stride": 2}}, "55x55x3", "≈ 75.9%\n           The windows overlap by 1"),
        ({"avgpool": {"kernel": 2, "stride": 3}}, "8x8x3", "skip 1 between them"),
        ({"maxpool": {"kernel": 2, "ceil_mode": True}}, "7x7x3", "W₂ = ⌈(W − F + 2P)/S⌉ + 1 = ⌈(7 − 2 + 0)/2⌉ + 1 = 4"),
        ({"maxpool": {"kernel": 2, "padding": 1, "ceil_mode": True}}, "5x5x3", "past the input is left out"),
        (
            {"conv_transpose": {"filters": 8, "kernel": 3, "stride": 2, "padding": 1, "output_padding": 1}},
            "16x16x3",
            "W₂ = (W − 1)·S + F − 2P + O = (16 − 1)·2 + 3 − 2·1 + 1 = 32",
        ),
        ({"dense": 10}, 84, "params = (N + 1)·K = (84 + 1)·10 = 850"),
        ("flatten", "6x6x256", "N₂ = W·H·C = 6·6·256 = 9,216"),
        ("batchnorm", "8x8x64", "params = 2·C = 2·64 = 128"),
        ({"pixel_shuffle": 2}, "8x8x12", "C₂ = C/(r·r) = 12/(2·2) = 3"),
        ({"upsample": 1.5}, "5x5x3", "W₂ = ⌊W·r⌋ = ⌊5·1.5⌋ = 7"),
        ({"slice": {"start": 1, "step": 2}}, "5x5x8", "C₂ = (last − first)/step + 1 = (7 − 1)/2 + 1 = 4"),
        ([conv(stride=2), conv()], "33x33x3", "R₂ = R + (F − 1)·J = 3 + (3 − 1)·2 = 7"),
        ({"parallel": {"branches": [[], [conv(padding=1)]]}}, "8x8x3", "C₂ = C_a + C_b = 3 + 8 = 11"),
        ({"parallel": {"branches": [[], [conv(padding=1)]]}}, "8x8x3", "The paths that meet here see 1×1 and 3×3"),
    ],
)
def test_wording(item, input, expected):
    assert expected in one(item, input)


def test_the_recurrence_is_shown_only_where_it_gives_the_figure():
    # Three neighbours after a nearest upsampling by 4 span two inputs, not 1 + (3 − 1)/4.
    text = one([{"upsample": 4}, conv()]).split("conv1 (conv)")[1]
    assert "R₂ = 2\n" in text
    assert "The usual recurrence does not hold" in text
    assert checked_values(f"conv1 (conv){text}")["conv1"]["J₂"] == Fraction(1, 4)


def test_batch_and_dtype_are_in_the_working():
    text = one(conv(), batch=16, dtype="float16")
    assert "MACs = F·F·C·W₂·H₂·K·B = 3·3·3·30·30·8·16 = 3,110,400" in text
    assert "output = W₂·H₂·K·B·b = 30·30·8·16·2 = 230,400 bytes" in text


def test_shared_weights_are_counted_once():
    text = one([conv(filters=3, name="first"), conv(filters=3, name="second", share="first")])
    assert "It uses the weights of first." in text
    assert checked_values(text)["second"]["params"] == 0


def test_tied_arrays_are_counted_once():
    builder = Builder("net", "net")
    last = builder.add_input("input", (3, 9, 9))
    for name in "ab":
        last = builder.add(name, Conv(filters=3, kernel=(3,)), (last,), stored={"weight": Array("one", (), "float32")})
    shown = checked_values(explained(builder.finish([last])))
    assert (shown["a"]["params"], shown["b"]["params"], shown["b"]["U"]) == (84, 3, 81)


@pytest.mark.parametrize(
    ("item", "input", "expected"),
    [
        (conv(kernel=5), "3x3x8", "W₂ = (W − F + 2P)/S + 1 = (3 − 5 + 0)/1 + 1 = −1"),
        (conv(groups=2), "8x8x3", "channels in a group = C/G = 3/2 = 1.5"),
        ({"reshape": 100}, "8x8x3", "values = W·H·C = 8·8·3 = 192"),
        (conv(), 100, "This layer can't be built: conv1 needs channels"),
    ],
)
def test_a_layer_that_does_not_fit_shows_why(item, input, expected):
    text = one(item, input)
    assert expected in text
    assert "total" not in text
    checked_values(text)


def test_explaining_leaves_the_figures_plain():
    spec = "input: 37x37x3\nlayers: [{conv: {filters: 7, kernel: 5}}]"
    explained(build(spec))
    layer = Analysis(build(spec)).layers[0]
    assert {type(figure) for figure in (*layer.shape, layer.params, layer.macs, layer.flops)} == {int}


def test_very_many_inputs_and_axes():
    joined = one({"concat": {"from": ["input"] * 3000}})
    assert " + 3 + 3 = 9,000\n" in joined
    reshaped = one([{"reshape": [2] * 12}, "relu"], 4096)
    assert checked_values(reshaped)["relu1"]["FLOPs"] == 4096


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (lambda a, b: a * 1 + 0, "W"),
        (lambda a, b: a - (b - 1), "W − S + 1"),
        (lambda a, b: 1 - a, "1 − W"),
        (lambda a, b: a + b - a, "S"),
        (lambda a, b: a * b + b, "(W + 1)·S"),
        (lambda a, b: a // b, "⌊W/S⌋"),
        (lambda a, b: -(-a // b), "⌈W/S⌉"),
        (lambda a, b: (a + 1) // b, "(W + 1)/S"),
        (lambda a, b: prod([a, a]) // (b * b), "⌊(W·W)/(S·S)⌋"),
    ],
)
def test_recorded_arithmetic(formula, expected):
    expression = tidy(formula(symbol("W", 7, ""), symbol("S", 2, "")))
    assert (written(expression), expression.value) == (expected, formula(7, 2))
