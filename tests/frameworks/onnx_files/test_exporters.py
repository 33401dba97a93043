"""What PyTorch's two exporters write has the module's own figures."""

import warnings

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from cnncalc.core.diagnostics import UsageError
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


def two_scales(x, norm, slope, conv):
    return torch.cat([conv(slope(norm(each))).flatten(1) for each in (x, x[:, :, ::2, ::2])], 1)


def tracked(x, conv):
    return functional.conv2d(conv(x), conv(x[:, :, :5, :5]))


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Parameter(torch.rand(1))

    def forward(self, x):
        return self.gate * x.relu()


class Queries(nn.Module):
    def __init__(self):
        super().__init__()
        self.queries, self.decoder = (
            nn.Parameter(torch.rand(1, 5, 4)),
            nn.TransformerDecoderLayer(4, 2, 6, 0.0, batch_first=True),
        )

    def forward(self, x):
        return self.decoder(self.queries.expand(x.shape[0], -1, -1), x)


def exported(module, shape, folder, **options):
    """The module's MACs and output, and its file."""
    x = torch.rand(shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with (
            torch.backends.mkldnn.flags(enabled=False),
            sdpa_kernel(SDPBackend.MATH),
            FlopCounterMode(display=False) as counter,
        ):
            y = module.eval()(x)
        torch.onnx.export(module, (x,), folder / "net.onnx", opset_version=20, verbose=False, **options)
    return counter.get_total_flops() // 2, y, read(str(folder / "net.onnx"))


def params_of(module):
    return sum(each.numel() for each in module.parameters())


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
    "norm_twice": (lambda: Net(two_scales, norm=nn.GroupNorm(1, 2), slope=nn.PReLU(2), conv=nn.Conv2d(2, 3, 3)), IMAGE),
    "tracked": (lambda: Net(tracked, conv=nn.Conv2d(2, 3, 3)), IMAGE),
    "gated": (Gated, SEQUENCE),
    "peaks": (lambda: Net(peaks, conv=nn.Conv2d(2, 3, 3)), IMAGE),
    "warped": (lambda: Net(warped, locate=nn.Linear(2, 6), conv=nn.Conv2d(2, 3, 3)), IMAGE),
}


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_figures_are_the_modules(name, dynamo, tmp_path):
    make, shape = MODELS[name]
    torch.manual_seed(0)
    module = make()
    for each in module.parameters():  # or dynamo leaves out ones and zeros
        each.data += torch.rand_like(each)
    macs, y, source = exported(module, shape, tmp_path, dynamo=dynamo)
    graph = source.build(Overrides())
    totals = totals_of(graph)
    assert (graph.diagnostics, list(graph.outputs.values())) == ([], [y.shape[1:]])
    assert (totals.params, totals.unused_params) == (params_of(module), 0)
    if name != "warped":  # the counter takes `affine_grid` for a product
        assert totals.macs == macs
    if name == "stacked":
        assert types_of(graph).count("lstm") == 2


OPEN_FIRST_AXIS = {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}}


def test_learned_queries_are_worked_on_for_each_sample(tmp_path):
    module = Queries()
    macs, _, source = exported(module, SEQUENCE, tmp_path, **OPEN_FIRST_AXIS)
    one, three = (totals_of(source.build(Overrides(batch=batch))) for batch in (1, 3))
    assert (one.params, one.macs, three.macs, three.flops) == (params_of(module), macs, 3 * macs, 3 * one.flops)


def test_an_open_number_of_steps_is_not_the_batch(tmp_path):
    macs, _, source = exported(Net(lambda x, rnn: rnn(x)[0], rnn=nn.GRU(4, 5)), (7, 1, 4), tmp_path, **OPEN_FIRST_AXIS)
    with pytest.raises(UsageError, match="left open"):
        source.build(Overrides())
    assert totals_of(source.build(Overrides({None: "7x1x4"}))).macs == macs


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("rows", [9, 4])
def test_the_stored_transpose_of_a_tied_weight_is_a_buffer(rows, dynamo, tmp_path):
    def tied(x, table, other):
        return functional.linear(other(table(x.long())), table.weight)

    module = Net(tied, table=nn.Embedding(rows, 4), other=nn.Linear(4, 4, bias=False))
    macs, _, source = exported(module, (1, 6), tmp_path, dynamo=dynamo)
    graph = source.build(Overrides())
    totals, size = totals_of(graph), rows * 4
    assert (*totals[:3], totals.weight_bytes) == (size + 16, size, macs, 4 * (2 * size + 16))
    assert types_of(graph)[-2:] == ["dense", "dense"]
