import csv

import pytest

import cnncalc
from tests.support import run, spec

NET = spec(
    "32x32x3",
    "conv: {filters: 8, kernel: 5, stride: 2, padding: same, activation: relu}",
    "maxpool: {kernel: [2, 4], stride: 2}",
    "flatten",
    "dense: {units: 10, activation: softmax}",
)


def cells(markdown):
    rows = [line for line in markdown.splitlines() if line.startswith("|") and "--" not in line]
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in rows]


def test_chosen_columns_with_activations_folded():
    options = "--columns", "layer,kernel,stride,padding,output,params", "--fold-activations", "--format", "markdown"
    assert cells(run("-", *options, input=NET).stdout)[:-1] == [
        ["layer", "kernel", "stride", "padding", "output H×W×C", "params"],
        ["input", "", "", "", "32×32×3", ""],
        ["conv1", "5×5", "2", "1+2", "16×16×8", "608"],
        ["maxpool1", "2×4", "2", "0", "8×7×8", "0"],
        ["flatten1", "", "", "", "448", "0"],
        ["dense1", "", "", "", "10", "4,490"],
    ]


def test_an_activation_whose_input_is_also_read_elsewhere_keeps_its_row():
    model = cnncalc.loads(spec("4", "{dense: 4, name: a}", "{relu: {}, name: b}", "{add: {}, from: [a, b], name: c}"))
    table = cnncalc.analyze(model, columns=["layer"], fold_activations=True).markdown()
    assert [row[0] for row in cells(table)][2:5] == ["a", "b", "c"]


def test_chosen_columns_in_csv_are_exact():
    result = run("-", "--columns", "layer, Kernel,output,memory", "--format", "csv", input=NET)
    rows = list(csv.reader(result.stdout.splitlines()))
    assert rows[:2] == [["name", "kernel", "shape", "activation_bytes"], ["conv1", "5x5", "8x16x16", "8192"]]


def test_an_unknown_column_is_named():
    result = run("lenet5", "--columns", "layer,strides")
    assert result.exit_code == 2 and "did you mean `stride`?" in result.stderr


@pytest.mark.parametrize(("options", "shown"), [((), False), (("--wide",), True)])
def test_latex_drops_columns_unless_it_is_wide(options, shown):
    assert ("& FLOPs &" in run("vgg16", "--format", "latex", *options).stdout) == shown
