import json
import os
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

import cnncalc
from tests.equations import checked_values, evaluate
from tests.support import run

BROKEN = "input: 6x6x3\nlayers:\n- maxpool: 2\n- conv: {filters: 4, kernel: 5}\n- relu\n"
ODD_NAME = 'input: 6x6x3\nlayers:\n- conv: {name: "a_b", filters: 4, kernel: 5}\nname: "<b>$x$ & *y* \\e[31m 100%"\n'


def test_one_layer():
    result = run("explain", "alexnet_2012", "conv1")
    assert (result.exit_code, result.stderr) == (0, "")
    assert list(checked_values(result.stdout)) == ["conv1"]


def test_a_path_has_its_layers_and_their_total():
    shown = checked_values(run("explain", "resnet18", "stage1").stdout)
    assert all(name.startswith("stage1") for name in shown)
    assert shown["stage1 total"]["params"] == 4 * (3 * 3 * 64 * 64 + 2 * 64)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("cnv1", "did you mean `conv1`?"), ("FC6", "did you mean `fc6`?"), ("input", "is an input"), ("?", "are conv1,")],
)
def test_an_unknown_layer(name, hint):
    result = run("explain", "alexnet_2012", name)
    assert (result.exit_code, result.stdout) == (2, "")
    assert hint in result.stderr


def test_options_change_the_working():
    assert "⌊(224 − 11 + 0)/4⌋ + 1 = 54" in run("explain", "alexnet_2012", "conv1", "--input", 224).stdout


@pytest.mark.parametrize(("layer", "names"), [((), ["maxpool1", "conv1"]), (["relu1"], ["conv1"])])
def test_a_broken_model_is_explained_up_to_its_fault(layer, names):
    result = run("explain", "-", *layer, input=BROKEN)
    assert result.exit_code == 1
    assert list(checked_values(result.stdout)) == names
    assert "(3 − 5 + 0)/1 + 1 = −1" in result.stdout
    assert "<stdin>:4:3: error[kernel-too-large]" in result.stderr


def test_a_file_that_can_not_be_read_as_a_spec():
    result = run("explain", "-", "conv1", input="layers: [")
    assert (result.exit_code, result.stdout) == (1, "")


def test_json_is_the_summary_with_working():
    record = json.loads(run("explain", "lenet5", "--json").stdout)
    summary = json.loads(run("summary", "lenet5", "--json").stdout)
    for layer in (*record["layers"], record["total"]):
        symbols = {}
        for equation in (each for section in layer.pop("working") for each in section["equations"]):
            value = symbols[equation["name"]] = evaluate(equation["formula"], symbols)
            assert value == evaluate(equation["numbers"], {})
            assert float(value) == equation["value"]
    assert {key: record[key] for key in summary} == summary
    assert record["symbols"]["K"].startswith("filters")


def test_json_of_a_broken_model():
    result = run("explain", "-", "--json", input=BROKEN)
    record = json.loads(result.stdout)
    assert (result.exit_code, record["totals"], record["total"]) == (1, None, None)
    assert [(each["name"], each["working"][-1]["topic"]) for each in record["failed"]] == [("conv1", "fault")]


def test_markdown_renders_and_names_stay_text():
    page = MarkdownIt().render(run("explain", "-", "-f", "markdown", input=ODD_NAME).stdout)
    assert "<h3>a_b (conv): 6×6×3 → 2×2×4</h3>" in page
    assert "<li><code>W₂ = (W − F + 2P)/S + 1 = (6 − 5 + 0)/1 + 1 = 2</code></li>" in page
    assert "&lt;b&gt;$x$ &amp; *y* \\x1b[31m 100%" in page


def test_latex_is_ascii_and_balanced():
    text = run("explain", "alexnet_2012", "-f", "latex").stdout
    assert r"W_{2} = \frac{W - F + 2P}{S} + 1 = \frac{227 - 11 + 0}{4} + 1 = 55$" in text
    assert r"\left(11 \cdot 11 \cdot 3 + 1\right) \cdot 96 = 34{,}944$" in text
    assert text.isascii()
    assert not re.search(r"(?<!\\)%", text)
    assert all(line.count("$") % 2 == 0 and line.count("{") == line.count("}") for line in text.split("\n"))
    assert r"\$x\$ \& " in run("explain", "-", "-f", "latex", input=ODD_NAME).stdout


def test_names_can_not_drive_the_terminal():
    assert "\\x1b[31m" in run("explain", "-", input=ODD_NAME).stdout


def test_a_locale_without_the_symbols():
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    command = [sys.executable, "-m", "cnncalc", "explain", "alexnet_2012", "--input", "224"]
    text = subprocess.run(command, env=plain, capture_output=True, check=True).stdout.decode("ascii")
    assert "W2 = floor((W - F + 2P)/S) + 1 = floor((224 - 11 + 0)/4) + 1 = 54" in text
    assert "\\" not in text


def test_the_python_function():
    explanation = cnncalc.explain("alexnet_2012", "conv1", batch=2)
    for name, text in [
        ("text", str(explanation)),
        ("markdown", explanation.markdown()),
        ("latex", explanation.latex()),
    ]:
        assert f"{text}\n" == run("explain", "alexnet_2012", "conv1", "--batch", 2, "-f", name).stdout
    assert explanation.record()["layers"][0]["macs"] == 2 * 105_415_200
    with pytest.raises(cnncalc.ModelError):
        cnncalc.explain(cnncalc.loads(BROKEN))


def test_a_handout_has_only_its_topics_and_no_activations():
    text = run("explain", "lenet5", "--only", "output,params").stdout
    assert "(5·5·6 + 1)·16 = 2,416" in text and "(28 − 2 + 0)/2 + 1 = 14" in text
    assert "tanh" not in text and "MACs" not in text
    assert text.count("the input's width") == 1
    assert "the input's width" not in run("explain", "lenet5", "--no-symbols").stdout


def test_an_unknown_topic_is_named():
    result = run("explain", "lenet5", "--only", "wieghts")
    assert result.exit_code == 2 and "did you mean `weights`?" in result.stderr
