import json

import pytest

import cnncalc
from tests.formats.keras.configs import called, conv, functional, layer, start, tensor


@pytest.mark.parametrize(
    ("main", "advice"),
    [
        (conv("main"), 'set `padding="same"` on main'),
        (conv("main", 8, strides=2, padding="same"), "pass image through `Conv2D(8, 1, strides=2)` before sum"),
        (
            layer("Cropping2D", "main", cropping=[[1, 0], [2, 1]]),
            "pass image through `Cropping2D(((0, 1), (1, 2)))` before sum",
        ),
        (conv("main", kernel_size=17), 'set `padding="same"` on main'),
    ],
)
def test_a_keras_model_is_told_its_fix_in_keras_words(main, advice, tmp_path):
    join = called(layer("Add", "sum"), [[tensor("main"), tensor("image")]])
    config = functional([start((16, 16, 4)), called(main, [tensor("image")]), join])
    (tmp_path / "net.json").write_text(json.dumps(config))
    (found,) = cnncalc.lint(tmp_path / "net.json", select=["shape-mismatch"])
    assert advice in [fix.text for fix in found.fixes]


def help_for(code, tmp_path, **options):
    (tmp_path / "net.py").write_text(code)
    (found,) = [each for each in cnncalc.lint(tmp_path / "net.py", **options) if each.severity == "error"]
    return found.help


MODULE = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.fc = nn.Conv2d(3, 8, 1), nn.BatchNorm2d(3), nn.Linear(8, 2)

    def forward(self, x):
        return {}
"""


@pytest.mark.parametrize(
    ("result", "advice"),
    [
        ("self.norm(self.conv(self.norm(x)))", "norm is called more than once: make another for this call, with `num_"),
        ("self.fc((self.conv(x) + x).mean((2, 3)))", "pass x through `nn.Conv2d(3, 8, 1)` before add"),
        ("self.conv(x).view(-1, 8, 5, 5)", "set `shape=(-1, 8, 4, 4)` on reshape"),
    ],
)
def test_what_takes_more_than_another_argument(result, advice, tmp_path):
    assert help_for(MODULE.format(result), tmp_path, input="3x4x4").startswith(advice)


def test_a_generator_gets_the_units_that_its_reshape_needs(tmp_path):
    code = "Sequential([Input((10,)), Dense(7 * 7 * 32), Reshape((7, 7, 48))])"
    assert help_for(code, tmp_path) == "write `Dense(2352)`; or write `Reshape((7, 7, 32))`"


@pytest.mark.parametrize("depth", [2, 5])
def test_an_autoencoder_as_text_gets_its_output_padding(depth, tmp_path):
    layers = ["nn.Conv2d(1, 1, 3, 2, 1)"] * depth + ["nn.ConvTranspose2d(1, 1, 3, 2, 1)"] * depth
    code = "nn.Sequential(\n{})".format(",\n".join(layers))
    (tmp_path / "net.py").write_text(code)
    (found,) = cnncalc.lint(tmp_path / "net.py", input="1x32x32", expect={"output": "1x32x32"}, select="over-budget")
    changes = [(each.position.line, each.arguments) for each in found.fixes[0].changes]
    assert changes == [(2 + depth + number, (("output_padding", "1"),)) for number in range(depth)]


def test_no_fix_is_one_that_pytorch_refuses(tmp_path):
    (tmp_path / "net.py").write_text("nn.Sequential(nn.Conv2d(1, 1, 4, 2))")  # `same` would do, but not with a stride
    found = cnncalc.lint(tmp_path / "net.py", input="1x15x15", expect={"output": "1x8x8"}, select="over-budget")
    assert found[0].fixes[0].text == "write `nn.Conv2d(1, 1, 4, 2, padding=2)`"


def module(layers, result):
    return (
        MODULE.replace("self.conv, self.norm, self.fc", "self.m")
        .replace("nn.Conv2d(3, 8, 1), nn.BatchNorm2d(3), nn.Linear(8, 2)", f"nn.ModuleList([{layers}])")
        .format(result)
    )


@pytest.mark.parametrize(
    ("features", "advice"),
    [
        (8 * 14 * 14, "flatten the 8×14×14 before it, as with `torch.flatten(x, 1)`"),
        (8 * 16 * 16, "flatten the 8×14×14 before it, as with `torch.flatten(x, 1)`, and give it `in_features=1568`"),
        (16, "write `nn.Linear(14, 2)`"),
    ],
)
def test_a_forgotten_flatten_is_not_mended_by_shrinking_the_linear_layer(features, advice, tmp_path):
    code = module(f"nn.Conv2d(3, 8, 3), nn.Linear({features}, 2)", "self.m[1](self.m[0](x))")
    assert help_for(code, tmp_path, input="3x16x16") == advice


def test_a_depthwise_convolution_follows_its_input_in_all_three_counts(tmp_path):
    code = module("nn.Conv2d(3, 24, 3), nn.Conv2d(32, 64, 3, groups=32)", "self.m[1](self.m[0](x))")
    advice = "write `nn.Conv2d(24, 48, 3, groups=24)`; or write `nn.Conv2d(3, 32, 3)`"
    assert help_for(code, tmp_path, input="3x16x16") == advice


def test_every_branch_of_a_wide_join_is_padded_at_once(tmp_path):
    layers = "nn.Conv2d(3, 8, 1), nn.Conv2d(3, 8, 3), nn.Conv2d(3, 8, 5), nn.MaxPool2d(3, 1)"
    help = help_for(module(layers, "torch.cat([each(x) for each in self.m], 1)"), tmp_path, input="3x16x16")
    for call in ("nn.Conv2d(3, 8, 3, padding=1)", "nn.Conv2d(3, 8, 5, padding=2)", "nn.MaxPool2d(3, 1, padding=1)"):
        assert call in help.split("; or ")[0]


@pytest.mark.parametrize(
    ("imports", "prefix", "name"),
    [
        ("from torch import nn", "nn", "nn.functional"),
        ("import torch", "torch.nn", "torch.nn.functional"),
        ("from torch import nn\nfrom torch.nn import functional as fn", "nn", "fn"),
    ],
)
def test_an_inserted_function_has_a_name_that_the_program_imports(imports, prefix, name, tmp_path):
    code = module("nn.ZeroPad2d(1)", "self.m[0](x) + x").replace("nn.", f"{prefix}.")
    assert f"`{name}.interpolate(self.m[0](x), size=x.shape[2:]) + x`" in help_for(
        imports + code, tmp_path, input="3x8x8"
    )


def test_an_inserted_keras_layer_is_to_be_imported_like_the_others(tmp_path):
    code = """
from keras import Input, Model
from keras.layers import Add, Conv2D, ZeroPadding2D

x = Input((8, 8, 3))
model = Model(x, Add()([Conv2D(3, 1)(ZeroPadding2D(1)(x)), x]))
"""
    crop, pad = help_for(code, tmp_path).split("; or ")
    assert "Cropping2D(((1, 1), (1, 1)))" in crop and crop.endswith(", and import `Cropping2D`")
    assert "import" not in pad
