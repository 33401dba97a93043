"""What PyTorch's two exporters write has the module's own figures."""

import warnings

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from cnncalc.core.overrides import Overrides
from cnncalc.formats.onnx.read.reader import read
from tests.frameworks.onnx_files.models import totals_of, types_of


class Net(nn.Module):
    def __init__(self, function, **modules):
        super().__init__()
        self.function, self.parts = function, nn.ModuleDict(modules)

    def forward(self, x):
        return self.function(x, **self.parts)


def side_by_side(x, rnn):
    return rnn(x.reshape(-1, 3, 4))[0].reshape(1, -1)


def peaks(x, conv):
    heat = conv(x)
    best, at = torch.where(functional.max_pool2d(heat, 3, 1, 1) == heat, heat, 0).flatten(1).topk(5)
    return best.cumsum(1) + heat.flatten(1).gather(1, at)


def warped(x, locate, conv):
    grid = functional.affine_grid(locate(x.mean((2, 3))).view(-1, 2, 3), [1, 2, 5, 7], align_corners=False)
    return conv(functional.grid_sample(x, grid, align_corners=False))


def recurrent(kind, *sizes, **options):
    return kind(*sizes, batch_first=True, **options)


SEQUENCE, IMAGE = (1, 6, 4), (1, 2, 8, 8)
MODELS = {
    "stacked": (lambda: Net(lambda x, rnn: rnn(x)[0], rnn=recurrent(nn.LSTM, 4, 5, 2, bidirectional=True)), SEQUENCE),
    "last": (lambda: Net(lambda x, rnn: rnn(x)[1][-1], rnn=recurrent(nn.GRU, 4, 5, bias=False)), SEQUENCE),
    "encoded": (
        lambda: Net(lambda x, a, b: b(x, a(x)[1])[0], a=recurrent(nn.LSTM, 4, 5), b=recurrent(nn.LSTM, 4, 5)),
        SEQUENCE,
    ),
    "side_by_side": (lambda: Net(side_by_side, rnn=recurrent(nn.GRU, 4, 5)), SEQUENCE),
    "twice": (lambda: Net(lambda x, a: a(a(x).relu()), a=nn.Linear(4, 4)), SEQUENCE),
    "peaks": (lambda: Net(peaks, conv=nn.Conv2d(2, 3, 3)), IMAGE),
    "warped": (lambda: Net(warped, locate=nn.Linear(2, 6), conv=nn.Conv2d(2, 3, 3)), IMAGE),
}


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_figures_are_the_modules(name, dynamo, tmp_path):
    make, shape = MODELS[name]
    torch.manual_seed(0)
    module, x = make().eval(), torch.rand(shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with torch.backends.mkldnn.flags(enabled=False), FlopCounterMode(display=False) as counter:
            y = module(x)
        torch.onnx.export(module, (x,), tmp_path / "net.onnx", dynamo=dynamo, opset_version=20, verbose=False)
    graph = read(str(tmp_path / "net.onnx")).build(Overrides())
    totals = totals_of(graph)
    assert (graph.diagnostics, list(graph.outputs.values())) == ([], [y.shape[1:]])
    assert (totals.params, totals.unused_params) == (sum(each.numel() for each in module.parameters()), 0)
    if name != "warped":  # the counter takes `affine_grid` for a product
        assert 2 * totals.macs == counter.get_total_flops()
    if name == "stacked":
        assert types_of(graph).count("lstm") == 2
