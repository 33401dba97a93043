import pytest
import torch
from torch import nn

import cnncalc
from tests.cli.test_lint import write


class Skip(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.pool, self.up = nn.Conv2d(3, 4, 1), nn.MaxPool2d(4), nn.Upsample(scale_factor=4)

    def forward(self, x):
        x = self.conv(x)
        return torch.cat([self.up(self.pool(x)), x], 1)


def test_a_module_gets_a_root_cause_and_sizes_at_which_pytorch_runs():
    (found,) = cnncalc.lint(Skip(), input="3x30x30")
    assert (found.rule, found.line) == ("shape-mismatch", Skip.forward.__code__.co_firstlineno + 2)
    assert found.notes[0] == "pool dropped 2 rows and 2 columns: (30 − 4)/4 + 1 = 7.5"
    assert found.help.endswith("; or the nearest input sizes that work are 28 and 32")
    assert [Skip()(torch.zeros(1, 3, size, size)).shape[-1] for size in (28, 32)] == [28, 32]


def test_an_onnx_file_gets_the_rules_and_a_budget(tmp_path):
    path = tmp_path / "net.onnx"
    cnncalc.convert(cnncalc.loads("input: 9x9x1\nlayers: [conv: {filters: 2, kernel: 2, stride: 2}]"), "onnx", path)
    budget, dropped = cnncalc.lint(path, budget={"params": 9})
    assert budget.message.endswith("has 10 parameters, 1 over its budget of 9")
    assert (dropped.rule, dropped.help) == ("dropped-input", "an input of 8 or 10 drops nothing")


class Joined(nn.Module):
    """`fit_main` and `fit_skip` are where a fix may put a layer."""

    def __init__(self, main):
        super().__init__()
        self.main, self.fit_main, self.fit_skip = main, nn.Sequential(), nn.Sequential()

    def forward(self, x):
        return self.fit_main(self.main(x)) + self.fit_skip(x)


class Viewed(nn.Module):
    def forward(self, x):
        return x.view(-1, 256)


def follow(fix, module):
    """Makes the changes as a reader would, with PyTorch's own classes."""
    for change in fix.changes:
        if change.inserted:
            (module.fit_skip if fix.text.startswith("pass x ") else module.fit_main).append(eval(change.inserted))
        else:
            arguments = ", ".join(f"{name}={text}" for name, text in change.arguments)
            written = module.get_submodule(change.layer).written
            module.set_submodule(change.layer, eval(f"nn.{written[0]}(**{written[1]} | dict({arguments}))"))


def made(kind, **arguments):
    layer = getattr(nn, kind)(**arguments)
    layer.written = kind, arguments
    return layer


def conv(inputs, outputs, kernel, kind="Conv2d", **arguments):
    return made(kind, in_channels=inputs, out_channels=outputs, kernel_size=kernel, **arguments)


@pytest.mark.parametrize(
    ("module", "advice"),
    [
        (nn.Sequential(nn.Flatten(), made("Linear", in_features=9, out_features=2)), "`in_features=675` on layer 1"),
        (nn.Sequential(conv(8, 4, 3)), "`in_channels=3`"),
        (nn.Sequential(made("BatchNorm2d", num_features=8)), "`num_features=3`"),
        (nn.Sequential(made("GroupNorm", num_groups=1, num_channels=8)), "`num_channels=3`"),
        (nn.Sequential(nn.MaxPool2d(5), conv(3, 4, 5)), "`padding=1`"),
        (Joined(conv(3, 3, 5)), "`padding=2` on main"),
        (Joined(conv(3, 3, 4)), '`padding="same"` on main'),
        (Joined(nn.Sequential(conv(3, 8, 3, stride=2, padding=1))), "`nn.Conv2d(3, 8, 1, stride=2)`"),
        (Joined(nn.AdaptiveAvgPool2d((14, 12))), "`nn.ZeroPad2d((-1, -2, 0, -1))`"),
        (Joined(nn.AdaptiveAvgPool2d(5)), "`nn.Conv2d(3, 3, 1, stride=3)`"),
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_a_module_runs_once_its_fix_is_followed(module, advice):
    (found,) = [each for each in cnncalc.lint(module, input="3x15x15") if each.severity == "error"]
    assert advice in found.fixes[0].text
    follow(found.fixes[0], module)
    module(torch.zeros(2, 3, 15, 15))


def test_a_view_is_told_its_size_first():
    (found,) = cnncalc.lint(Viewed(), input="16x5x5")
    assert "the shape `(-1, 400)`" in found.fixes[0].text


def test_an_autoencoder_gets_its_output_padding():
    down, up = conv(1, 1, 3, stride=2, padding=1), [conv(1, 1, 3, "ConvTranspose2d", stride=2, padding=1) for _ in "ab"]
    module = nn.Sequential(down, conv(1, 1, 3, stride=2, padding=1), *up)
    (found,) = cnncalc.lint(module, input="1x28x28", expect={"output": "1x28x28"}, select=["unmet-expectation"])
    assert found.help.startswith("set `output_padding=1` on layer 2 and layer 3; or ")
    follow(found.fixes[0], module)
    assert module(torch.zeros(1, 1, 28, 28)).shape == (1, 1, 28, 28)


class Biased(nn.Module):
    """As Swin V2 does, it works a bias out from a constant table."""

    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(2, 4)
        self.register_buffer("table", torch.ones(1, 2))

    def forward(self, x):
        return x + self.mix(self.table)


def test_work_on_constants_is_a_note_that_no_budget_passes():
    found = cnncalc.lint(Biased(), input=(4,), budget={"macs": "1M"})
    assert {(each.rule, each.severity) for each in found} == {("uncounted-macs", "note"), ("over-budget", "error")}


def test_a_declared_model_is_run_from_its_project_and_only_when_asked(tmp_path, monkeypatch):
    code = """
import json, pathlib
from torch import nn
from parts.head import head

pathlib.Path("ran").touch()
def make():
    return head(json.loads(pathlib.Path("width.json").read_text()))
"""
    table = '[[tool.cnncalc.models]]\nmodel = "models/net.py:make"\ninput = 4\nbudget.params = 14'
    head = "from torch import nn\ndef head(width):\n    return nn.Linear(4, width)"
    monkeypatch.chdir(tmp_path)
    for name, width in ("a", "2"), ("b", "3"):
        files = {"models/net.py": code, "parts/head.py": head, "width.json": width, "pyproject.toml": table}
        write({f"{name}/{path}": text for path, text in files.items()})
    assert [each.rule for each in cnncalc.lint(".")] == ["unreadable-code"] * 2
    assert not list(tmp_path.rglob("ran"))
    (found,) = cnncalc.lint(".", run_code=True)
    assert (found.path, found.message) == ("b/models/net.py", "make has 15 parameters, 1 over its budget of 14")
    write({"a/parts/head.py": head.replace("4", "40")})
    assert cnncalc.lint("a", run_code=True)[0].location == "a/parts/head.py:3:12"
