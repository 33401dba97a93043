"""Training memory of exports, against `MemTracker` on the module itself."""

import onnx
import pytest
import torch
from torch import nn

import cnncalc
from tests.frameworks.test_training import peak_bytes
from tests.frameworks.trained_modules import SpectralCritic, double_conv
from tests.support import run

pytestmark = pytest.mark.filterwarnings("ignore")


class Rescaled(nn.Conv2d):
    """Folding gives it new filters and biases, as it does where there is a batch norm."""

    def forward(self, x):
        return nn.functional.conv2d(x, self.weight * 0.3, self.bias * 0.1)


def exported(module, shape, folder, **options):
    torch.onnx.export(module.eval(), (torch.rand(4, *shape),), folder / "net.onnx", verbose=False, **options)
    return folder / "net.onnx"


def tracked(module, shape):
    return peak_bytes(module.train(), [torch.rand(4, *shape)], torch.optim.Adam(module.parameters(), foreach=True))


@pytest.mark.parametrize(
    ("make", "shape", "dynamo"),
    [
        (lambda: double_conv(3, 8), (3, 32, 32), False),
        (lambda: double_conv(3, 8), (3, 32, 32), True),
        (lambda: nn.Sequential(double_conv(3, 8), Rescaled(8, 8, 1), Rescaled(8, 8, 1)), (3, 32, 32), False),
        (lambda: nn.Sequential(nn.ConvTranspose2d(3, 8, 2, 2), nn.BatchNorm2d(8), nn.SiLU()), (3, 32, 32), True),
        (lambda: nn.Sequential(nn.Linear(90, 50), nn.BatchNorm1d(50), nn.ReLU()), (90,), True),
        (SpectralCritic, (64, 16, 16), True),
    ],
)
def test_folded_norms_and_computed_weights_are_recovered(make, shape, dynamo, tmp_path):
    module = make()
    totals = cnncalc.memory(exported(module, shape, tmp_path, dynamo=dynamo), "training", batch=4).totals
    assert totals["trainable_params"] == sum(each.numel() for each in module.parameters())
    assert totals["peak_bytes"] == pytest.approx(tracked(module, shape), rel=0.02)


def test_a_norm_is_found_without_dynamos_metadata_and_only_for_training(tmp_path):
    (module := double_conv(3, 8))(torch.rand(2, 3, 8, 8))  # so that the folded biases are not zeros, which it drops
    model = onnx.load(path := exported(module, (3, 8, 8), tmp_path, dynamo=True))
    for node in model.graph.node:
        node.ClearField("metadata_props")
    onnx.save(model, path)
    loaded = cnncalc.load(path)
    types = [[row["type"] for row in cnncalc.memory(loaded, each).records()] for each in ("training", "inference")]
    assert types == [["conv", "batchnorm", "relu"] * 2, ["conv", "relu"] * 2]


def test_no_gate_passes_an_export_that_lost_its_dropout(tmp_path):
    module = nn.Sequential(*[each for _ in range(4) for each in (nn.Conv2d(8, 8, 1), nn.ReLU(), nn.Dropout())])
    path = exported(module, (8, 32, 32), tmp_path, dynamo=False)
    low, limit = cnncalc.memory(path, "training", batch=4).totals["peak_bytes"], tracked(module, (8, 32, 32)) - 1
    assert low < 0.7 * limit
    for command in (
        ["memory", path, "--for", "training", "--batch", 4, "--limit", limit, "--reserve", 0],
        ["lint", path, "--batch", 4, "--budget", f"training_memory={limit}"],
        ["sweep", path, "--over", "batch=4", "--within", f"training_memory={limit}"],
    ):
        result, accepted = run(*command), run(*command, "--ignore", "uncertain-training")
        assert (result.exit_code, "uncertain-training" in result.output, accepted.exit_code) == (1, True, 0), command
    assert run("lint", path, "--strict", "--batch", 4, "--budget", f"training_memory={6 * low}").exit_code == 0
    assert run("diff", path, path, "--fail-over", "training_memory=5%").exit_code == 0


def test_what_is_over_the_limit_even_so_does_not_fit(tmp_path):
    path = exported(double_conv(3, 8), (3, 32, 32), tmp_path, dynamo=False)
    assert "It does not fit in" in run("memory", path, "--for", "training", "--limit", "9KB").stdout
    assert "over its budget of 9,000" in run("lint", path, "--budget", "training_memory=9KB").output
    swept = run("sweep", path, "--over", "batch=1", "--within", "training_memory=9KB")
    assert "0 of 1" in swept.output and "left out as in doubt" not in swept.output
