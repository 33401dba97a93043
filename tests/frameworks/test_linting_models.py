import torch
from torch import nn

import cnncalc


class Skip(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.pool, self.up = nn.Conv2d(3, 4, 1), nn.MaxPool2d(4), nn.Upsample(scale_factor=4)

    def forward(self, x):
        x = self.conv(x)
        return torch.cat([self.up(self.pool(x)), x], 1)


def test_a_module_gets_a_root_cause_and_sizes_at_which_pytorch_runs():
    (found,) = cnncalc.lint(Skip(), input="3x30x30")
    assert (found.rule, found.line) == ("shape-mismatch", 14)
    assert found.notes[0] == "pool dropped 2 rows and 2 columns: (30 − 4)/4 + 1 = 7.5"
    assert found.help == "the nearest input sizes that work are 28 and 32"
    assert [Skip()(torch.zeros(1, 3, size, size)).shape[-1] for size in (28, 32)] == [28, 32]


def test_an_onnx_file_gets_the_rules_and_a_budget(tmp_path):
    path = tmp_path / "net.onnx"
    cnncalc.convert(cnncalc.loads("input: 9x9x1\nlayers: [conv: {filters: 2, kernel: 2, stride: 2}]"), "onnx", path)
    budget, dropped = cnncalc.lint(path, budget={"params": 9})
    assert budget.message.endswith("has 10 parameters, 1 over its budget of 9")
    assert (dropped.rule, dropped.help) == ("dropped-input", "an input of 8 or 10 drops nothing")
