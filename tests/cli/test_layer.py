import json
import shlex
from fractions import Fraction

import pytest

import cnncalc
from cnncalc.formats.spec.declarations import item_layer, item_layers
from tests.support import run


def layer(words):
    return run("layer", *shlex.split(words))


def test_figures_and_working():
    result = layer("conv --input 227x227x3 -K 96 -F 11 -S 4")
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.split("\n")[2].split()[:5] == ["conv1", "55×55×96", "34,944", "105,415,200", "211,120,800"]
    assert "(227 − 11 + 0)/4 + 1 = 55" in result.stdout


@pytest.mark.parametrize(
    ("words", "shape", "params"),
    [
        ("conv -i 3x32x32 -K 8 -F 3x5 -P same --no-bias", [8, 32, 32], 360),
        ("nn.Conv2d -i 3x32x32 --out_channels 8 --kernel-size '(3, 3)' --strides 2", [8, 15, 15], 224),
        ("conv -i 8x8x3 -K 2 -F 2 -P '[[0, 1], [1, 1]]' --activation swish", [2, 8, 9], 0),
        ("conv -i length=100,channels=12 -K 2 -F 3 -d 2 -G 2", [2, 96], 38),
        ("conv -i 4x5x6x7 --layout channels_first -K 2 -F 3", [2, 3, 4, 5], 218),
        ("MaxPooling2D -i 8x8x3", [3, 4, 4], 0),
        ("maxpool -i 7x7x3 -F 2 --ceil-mode", [3, 4, 4], 0),
        ("deconv -i 8x8x3 -K 1 -F 3 -S 2 -P 1 --output-padding 1", [1, 16, 16], 28),
        ("fc -i 7x7x512 -K 4,096", [4096], 102_764_544),
        ("concat -i 8x8x3 -i 8x8x5 -i 8x8x1", [9, 8, 8], 0),
        ("crop -i 8x8x3 --like 4x4x1", [3, 4, 4], 0),
        ("reduce -i 8x8x3 --op mean --axes height,width", [3], 0),
        ("permute -i 8x6x3 --order 2,1,3", [3, 6, 8], 0),
        ("reshape -i 192 --shape 8x8x3", [3, 8, 8], 0),
        ("slice -i 8x8x3 --axis -1 --start -2", [2, 8, 8], 0),
        ("upsample -i 8x8x3 --scale 1.5 --mode bilinear", [3, 12, 12], 0),
        ("constant --shape 4x4x2 --kind param", [2, 4, 4], 32),
    ],
)
def test_values_are_read_as_in_a_spec(words, shape, params):
    last = json.loads(layer(f"{words} --json").stdout)["layers"][-1]
    assert (last["shape"], last["params"]) == (shape, params)
    assert layer(words).exit_code == 0


@pytest.mark.parametrize("name", item_layers())
def test_help_lists_each_type_and_its_arguments(name):
    assert name in layer("--help").stdout.replace(",", " ").split()
    text = layer(f"{name} --help").stdout
    assert all(f"--{argument.replace('_', '-')}" in text for argument in item_layer(name).arguments)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cnv", "no layer type `cnv`; did you mean `conv`?"),
        ("pool", "did you mean `avgpool` or `maxpool`?"),
        ("residual", "no layer type"),
        ("dense -K 2", "dense takes one --input"),
        ("add -i 8x8x3", "add takes --input twice or more"),
        ("conv -i 8x8x3", "conv needs --kernel (-F)"),
        ("conv -i 8x8x3 -K 2 -k 3", "those are -F and -K"),
        ("conv -i 8x8x3 -K 0 -F 3", "--filters must be at least 1"),
        ("conv -i 8x8x3 -K many -F 3", "--filters: the value is not a number"),
        ("conv -i 8x8x3 -K 2 -F '[3'", "--kernel: `[3` is not a list"),
        ("conv -i 8x8x3 -K 2 -F '3\n    stride: 2'", "--kernel: "),
        ("conv -i 8x8x3 -K 2 -F 3*3", "write `--kernel 3x3` or `--kernel 9`"),
        ("conv -i 8x8x3 -K 2 -F 3 -P sme", "--padding can't be `sme`; did you mean `same`?"),
        ("conv -i 96x32 -K 2 -F 3", "write `--input length=96,channels=32`"),
        ("prelu -i 8x8x3", "write `--no-per-channel` or `--per-channel`"),
        ("upsample -i 8x8x3", "give --scale or --size or --like"),
        ("relu -i 8x8x3 --output 4", "relu has no window"),
        ("conv -i 8x8x3 --output 0", "--output: each size"),
    ],
)
def test_errors_speak_of_options(words, message):
    result = layer(words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_layer_that_does_not_fit():
    result = layer("conv -i 3x3x8 -K 2 -F 5")
    assert result.exit_code == 1
    assert "(3 − 5 + 0)/1 + 1 = −1" in result.stdout
    assert "layer: error[kernel-too-large]" in result.stderr
    assert "set --groups to 1" in layer("conv -i 8x8x3 -K 2 -F 3 -G 2").stderr


@pytest.mark.parametrize(
    ("words", "output", "shape"),
    [
        ("conv -i 224x224x3 -K 1", "112", [1, 112, 112]),
        ("conv -i 32x32x3 -K 1 -F 4 -S 1", "32", [1, 32, 32]),
        ("maxpool -i 48x64x3", "12x32", [3, 12, 32]),
        ("conv_transpose -i 16x16x3 -K 1 -F 3", "32", [1, 32, 32]),
    ],
)
def test_the_options_offered_give_the_size(words, output, shape):
    offered = layer(f"{words} --output {output}").stdout.split("The first is: ")[1].split("\n")[0]
    assert json.loads(layer(f"{words} {offered} --json").stdout)["layers"][0]["shape"] == shape


def test_solutions_as_json():
    record = json.loads(layer("conv -i 56x56x3 -F 1 --output 28 --json").stdout)
    assert (record["solved_for"], record["output_size"]) == (["stride", "padding"], [28, 28])
    [solution] = record["solutions"]
    assert (solution["stride"], solution["padding"]) == ([2, 2], [[0, 0], [0, 0]])
    assert solution["remarks"] == ["loses input", "has gaps"]


def test_no_solution():
    result = layer("conv -i 32x32x3 -S 2 -P 0 --output 20")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "there is no solution: no kernel turns 32×32 into 20×20" in result.stderr
    assert "there is one if you leave out --stride or --padding" in result.stderr
    result = layer("maxpool -i 32x32x3 --output 64 --json")
    assert (result.exit_code, json.loads(result.stdout)["solutions"]) == (1, [])


def test_the_python_function():
    assert cnncalc.layer("conv", (3, 227, 227), K=96, kernel_size=(11, 11), stride=4).analysis.totals.params == 34_944
    assert cnncalc.layer("concat", [(3, 5, 6), (4, 5, 6)]).analysis.layers[0].shape == (7, 5, 6)
    assert cnncalc.layer("upsample", "9x9x3", scale=Fraction(2, 3)).analysis.layers[0].shape == (3, 6, 6)
    assert cnncalc.layer("dense", 84, units=10, bias=False, batch=2).analysis.totals.macs == 1_680
    with pytest.raises(cnncalc.UsageError, match="did you mean `kernel`"):
        cnncalc.layer("conv", "8x8x3", filters=2, kernl=3)
    with pytest.raises(cnncalc.ModelError, match="kernel-too-large"):
        cnncalc.layer("conv", "3x3x8", filters=2, kernel=5)
