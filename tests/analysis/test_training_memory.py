import json

import pytest

import cnncalc
from tests.formats.keras import configs
from tests.formats.tflite.files import Net
from tests.support import run, spec

# 4 samples. The input has 3×8×8 values, and each layer's output 5×8×8. The weights are 135 + 5 and 225 + 5.
PLAIN = ("conv: {K: 5, F: 3, P: 1}", "relu", "conv: {K: 5, F: 3, P: 1}")
INPUT, VOLUME, FIRST, SECOND = 4 * 192, 4 * 320, 4 * 64 * 135, 4 * 64 * 225


def training(*items, **options):
    return cnncalc.memory(cnncalc.loads(spec("8x8x3", *items, top="batch: 4")), "training", **options)


@pytest.mark.parametrize(("optimizer", "copies"), [("sgd", 0), ("momentum", 1), ("adam", 2), ("adamw", 2)])
def test_totals_worked_out_by_hand(optimizer, copies):
    totals = dict(training(*PLAIN, optimizer=optimizer).totals)
    del totals["peak_bytes"]
    assert totals == {
        "trainable_params": 370,
        "macs": 2 * FIRST + 3 * SECOND,  # the input needs no gradient
        "weight_bytes": 1480,
        "gradient_bytes": 1480,
        "optimizer_bytes": 1480 * copies,
        "saved_bytes": 4 * (INPUT + VOLUME),  # relu's output is also conv2's input
    }


def test_a_frozen_start_keeps_nothing():
    totals = training(*PLAIN, freeze="conv1").totals
    assert (totals["trainable_params"], totals["macs"], totals["saved_bytes"]) == (230, FIRST + 2 * SECOND, 4 * VOLUME)


def test_amp_halves_activations_and_copies_weights():
    assert training(*PLAIN, amp=True).totals["saved_bytes"] == 2 * (INPUT + VOLUME + 135 + 225)


def test_adam_makes_its_step_the_peak_of_a_model_that_is_all_weights():
    found = training("flatten", "dense: 1000").record()
    weights = 4 * 193 * 1000
    assert (found["peak_at"], found["totals"]["peak_bytes"]) == ("optimizer", 5 * weights + 4 * INPUT)


def test_resnet50_as_pytorchs_tracker_finds_it():
    assert cnncalc.memory("resnet50", "training", batch=32).totals["peak_bytes"] == 3_089_837_872


def test_inference_is_the_summarys_figures():
    totals, found = cnncalc.analyze("lenet5", batch=3).totals, cnncalc.memory("lenet5", batch=3)
    assert found.totals["total_bytes"] == totals.weight_bytes + totals.peak_bytes
    assert (found.peak_at, found.fits, found.largest) == ("avgpool1", None, None)


@pytest.mark.parametrize("target", ["inference", "training"])
@pytest.mark.parametrize(("name", "limit", "step"), [("resnet18", "1GiB", 1), ("unet", "3GiB", 16)])
def test_the_largest_batch_and_input_fit_and_the_next_do_not(target, name, limit, step):
    def fits(**options):
        return cnncalc.memory(name, target, limit=limit, **options).fits

    largest = cnncalc.memory(name, target, limit=limit).largest
    batch, size = largest["batch"], largest["input"][1]
    assert [fits(batch=batch), fits(batch=batch + 1), fits(input=size), fits(input=size + step)] == [True, False] * 2


def test_the_reserve_is_held_back():
    peak = training(*PLAIN).totals["peak_bytes"]
    assert [training(*PLAIN, limit=peak + 9, reserve=reserve).fits for reserve in (9, 10)] == [True, False]
    assert training(*PLAIN, limit="10GiB").record()["limits"][0]["reserve"] == 2**29 + 2**30


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("vgg16 --for training --limit 1GiB", 1, "Not even one sample fits"),
        ("vgg16 --for training --limit 1GiB", 1, "No input size both builds and fits"),
        ("lenet5 --for training --dtype int8", 1, "cannot-train"),
        ("lenet5 --amp", 2, "it needs `--for training`"),
        ("lenet5 --flash 1MB", 2, "it needs `--for micro`"),
        ("lenet5 --reserve 1MB", 2, "give one too"),
        ("lenet5 --limit lots", 2, "is not an amount of memory"),
        ("lenet5 --limit 1MB --reserve 2MB", 2, "leaves no room"),
        ("lenet5 --plot plot.png", 2, "name an .svg file"),
    ],
)
def test_the_command(arguments, code, words):
    result = run("memory", *arguments.split(), "--wide")
    assert (result.exit_code, words in result.output) == (code, True), result.output


def test_a_layer_whose_backward_pass_is_unknown_is_named():
    text = spec("8x8x3", "conv: {K: 3, F: 1}", "custom: {name: warp}", "conv: {K: 3, F: 1}")
    result = run("memory", "-", "--for", "training", "--json", input=text)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["totals"], found["diagnostics"][0]["layer"]) == (1, None, "warp")
    assert run("memory", "-", "--for", "training", "--freeze", "conv1", input=text).exit_code == 0


def test_the_plot_names_the_peak(tmp_path):
    found = cnncalc.memory("resnet18", "training", batch=8, plot=tmp_path / "plot.svg")
    assert f"at {found.peak_at}" in (tmp_path / "plot.svg").read_text(encoding="utf-8")


def budget_errors(text, **choices):
    return [each.message for each in cnncalc.lint(cnncalc.loads(text), **choices) if each.severity == "error"]


def test_a_budget_holds_with_the_settings_beside_it():
    peak = training(*PLAIN, optimizer="sgd", amp=True).totals["peak_bytes"]

    def errors(limit, beside):
        return budget_errors(spec("8x8x3", *PLAIN, top=f"batch: 4\nbudget: {{training_memory: {limit}, {beside}}}"))

    assert errors(peak, "optimizer: sgd, amp: true") == []
    assert "1 over its budget" in errors(peak - 1, "optimizer: sgd, amp: true")[0]
    assert errors(peak, "optimizer: sgd") and errors(peak, "amp: true")
    assert "optimizer" in errors(10**9, "optimizer: lion")[0]


def test_a_spec_cannot_loosen_a_projects_budget(tmp_path):
    peak = training(*PLAIN, optimizer="sgd").totals["peak_bytes"]
    (net := tmp_path / "net.yaml").write_text(spec("8x8x3", *PLAIN, top="batch: 4\nbudget: {macs: 1G, optimizer: sgd}"))
    (tmp_path / "pyproject.toml").write_text(f"[tool.cnncalc]\nbudget = {{training_memory = {peak}}}")
    assert [run("lint", net, *flags).exit_code for flags in ([], ["--optimizer", "sgd"])] == [1, 0]
    (tmp_path / "pyproject.toml").write_text(
        f"[tool.cnncalc]\nbudget = {{training_memory = {peak}, optimizer = 'sgd'}}"
    )
    assert [run("lint", net, *flags).exit_code for flags in ([], ["--optimizer", "adam"])] == [0, 1]


def test_a_budget_that_cannot_be_worked_out_is_not_met():
    text = spec("8x8x3", "custom: {params: 4}")
    assert "can't be worked out" in budget_errors(text, budget={"training_memory": "1GiB"})[0]


@pytest.mark.parametrize("name", ["net.json", "net.py", "net.tflite"])
def test_keras_models_and_converted_files_get_an_allowance(name, tmp_path):
    (net := Net((1, 8, 8, 3), "float32")).conv(net.x, 4, 3)
    source = "import keras\nmodel = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(4, 3)])"
    (tmp_path / "net.json").write_text(json.dumps(configs.sequential((8, 8, 3), configs.conv("conv"))))
    (tmp_path / "net.py").write_text(source)
    net.save(tmp_path / "net.tflite")
    model, rule = cnncalc.load(tmp_path / name, batch=100), "uncertain-training"
    plain = cnncalc.memory(model, "training")
    peak, largest = plain.totals["peak_bytes"], []
    for limit, ignore, fits, doubts in (
        (6 * peak, [], True, []),
        (peak, [], False, [rule]),
        (peak, [rule], True, []),
        (peak - 1, [], False, []),
    ):
        found = cnncalc.memory(model, "training", limit=limit, reserve=0, ignore=ignore)
        assert (found.fits, [each.rule for each in found.diagnostics], found.totals) == (fits, doubts, plain.totals)
        assert (not cnncalc.lint(model, budget={"training_memory": limit}, ignore=ignore)) == fits
        largest.append(found.largest["batch"])
    assert largest[1] < 60 < largest[2] == 100 <= largest[0] and not plain.diagnostics
    again = [cnncalc.memory(model, "training", limit=peak, reserve=0, batch=largest[1] + more) for more in (0, 1)]
    assert [each.fits for each in again] == [True, False]


def test_a_converted_spec_keeps_the_settings_beside_its_budget():
    model = cnncalc.loads(spec("8x8x3", *PLAIN, top="budget: {training_memory: 1MB, optimizer: sgd, amp: true}"))
    again = cnncalc.memory(cnncalc.loads(cnncalc.convert(model, "yaml")), "training").record()
    assert (again["optimizer"], again["amp"]) == ("sgd", True)


def test_a_path_that_misses_the_loss_holds_its_tensors_only_until_it_ends():
    dead_end = ["conv: {K: 5, F: 1, from: input}", "tanh", "tanh", "tanh", "tanh", "global_avgpool"]
    rows = training("conv: {K: 1, F: 1}", *dead_end, "relu: {from: conv1}").records()
    alive = {row["name"]: row["live_bytes"] for row in rows}
    assert alive["tanh4"] - alive["tanh2"] == 2 * 4 * VOLUME
    assert alive["relu1"] < alive["tanh1"] and sum(row["saved_bytes"] for row in rows[1:-1]) == 0


def test_explain_says_what_a_layer_keeps_and_why():
    text = cnncalc.explain(cnncalc.loads(spec("8x8x3", *PLAIN, top="batch: 4"))).text(None)
    assert f"saved = {4 * VOLUME:,} bytes" in text and "It keeps its output. Its slope follows from its output." in text
    assert "It keeps its input (counted at relu1)." in text


def test_it_says_where_a_fused_attention_would_need_less():
    notes = training("conv: {K: 8, F: 1}", "softmax", "dropout", "matmul: [previous, conv1]").record()["notes"]
    assert any("attention scores of softmax1" in each for each in notes)
    assert not any("attention" in each for each in training(*PLAIN, "softmax").record()["notes"])
