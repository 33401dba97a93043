"""Checked fixes, in the framework's words."""

import json

import pytest

from tests.support import run

LENET = """class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 16, 5)
        self.fc = nn.Linear({features}, 10)

    def forward(self, x):
        return self.fc({flat})
"""
UNET = """class Net(nn.Module):
    def forward(self, x):
        up = F.interpolate(F.max_pool2d(x, 2), scale_factor=2)
        return torch.cat([up, x], 1)
"""
HELPER = "def conv(a, b): return nn.Conv2d(a, b, 1)\nnn.Sequential(conv(3, 8), conv(6, 4))"


def fault_in(text, size):
    diagnostics = json.loads(run("-", "--input", size, "--json", input=text).stdout)["diagnostics"]
    return next(each for each in diagnostics if each["severity"] == "error")


@pytest.mark.parametrize(
    ("text", "size", "help"),
    [
        (
            LENET.format(features="16 * 4 * 4", flat="self.conv(x).flatten(1)"),
            "3x9x9",
            "write `nn.Linear(400, 10)`; or use an input of 8×8",
        ),
        (
            LENET.format(features=256, flat="self.conv(x).view(-1, 256)"),
            "3x9x9",
            "write `self.conv(x).view(-1, 400)` and `nn.Linear(400, 10)` on line 5",
        ),
        (HELPER, "3x9x9", "write `conv(8, 4)` on line 2"),
        ("nn.Sequential(nn.Conv2d(3, 8, 5))", "3x3x3", "write `nn.Conv2d(3, 8, 5, padding=1)`"),
        ("Sequential([Conv2D(8, 5)])", "3x3x3", 'write `Conv2D(8, 5, padding="same")`'),
        (UNET, "3x9x9", "`torch.cat([F.interpolate(up, size=x.shape[2:]), x], 1)`"),
        (
            "x = Input((8, 8, 3))\nModel(x, Add()([x, Conv2D(4, 3, padding='same')(x)]))",
            "8",
            "`Add()([x, Conv2D(3, 1)(Conv2D(4, 3, padding='same')(x))])`",
        ),
    ],
    ids=lambda value: value[-20:],
)
def test_a_fix_is_the_call_as_it_should_be_written(text, size, help):
    assert help in fault_in(text, size)["help"]


def test_explain_works_up_to_the_fault():
    result = run("explain", "-", "--input", "3x9x9", input=LENET.format(features=1, flat="self.conv(x).flatten(1)"))
    assert result.exit_code == 1 and "(9 − 5" in result.stdout and "400" in result.stderr
