import pytest
import torch
from torch import nn

import cnncalc


class Joined(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.down, self.up = nn.Conv2d(3, 2, 3), nn.MaxPool2d(4), nn.ConvTranspose2d(2, 2, 4, 4)

    def forward(self, x):
        x = self.first(x)
        return torch.cat([x, self.up(self.down(x))], 1)


def runs(module, size):
    try:
        module(torch.zeros(1, 3, size, size))
    except RuntimeError:
        return False
    return True


def test_the_valid_sizes_are_those_that_pytorch_runs():
    module = Joined()
    found = cnncalc.sizes(module, input=30)
    assert (found.tried, found.minimum, str(found.valid_rule)) == (range(1, 95), 6, "6 + 4n")
    assert found.valid == [size for size in found.tried if runs(module, size)]


def test_a_module_needs_no_size_of_its_own():
    assert cnncalc.sizes(Joined(), "1..12").current is None
    assert [each.input for each in cnncalc.sweep(Joined(), {"input": "6,10"})] == [(3, 6, 6), (3, 10, 10)]
    with pytest.raises(cnncalc.UsageError, match="left open"):
        cnncalc.sizes(nn.Linear(3, 4))


@pytest.mark.parametrize("name", ["unet", "resnet18", "tcn"])
def test_a_spec_against_its_onnx_file(name, tmp_path):
    cnncalc.convert(name, "onnx", tmp_path / "net.onnx")
    difference = cnncalc.diff(name, tmp_path / "net.onnx")
    assert not any(each.change("params") or each.change("macs") for each in difference.layers)
