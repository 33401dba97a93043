"""A module in int8 has the figures of the one that it was made from, and the bytes that PyTorch stores."""

import pytest
import torch
from torch import nn

import cnncalc
from tests.frameworks.pytorch_models.test_reader import Net

quantization = pytest.importorskip("torch.ao.quantization")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning", "ignore::FutureWarning")


def joined(net, x):
    y = net.conv(x)
    return net.join.cat([net.plus.add_relu(x, y), net.times.mul(x, y)], 1)


def with_joins():
    joins = {name: torch.ao.nn.quantized.FloatFunctional() for name in ("join", "plus", "times")}
    return Net(joined, conv=nn.Conv2d(4, 4, 1), **joins)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Conv1d(4, 6, 3, stride=2, padding=1, dilation=2, groups=2), (4, 20)),
        (lambda: nn.Conv2d(4, 6, (3, 1), (1, 2), bias=False), (4, 8, 8)),
        (lambda: nn.Conv3d(4, 2, 2), (4, 3, 4, 5)),
        (lambda: nn.ConvTranspose1d(4, 2, 3, 2, 1, 1), (4, 9)),
        (lambda: nn.ConvTranspose2d(4, 2, 3, 2, 1, 1), (4, 5, 6)),
        (lambda: nn.Sequential(nn.Linear(6, 3), nn.LayerNorm(3), nn.Hardswish(), nn.LeakyReLU(), nn.ELU()), (5, 6)),
        (lambda: nn.Sequential(nn.BatchNorm2d(4), nn.GroupNorm(2, 4), nn.InstanceNorm2d(4), nn.ReLU6()), (4, 5, 6)),
        (lambda: nn.Sequential(nn.Conv2d(4, 2, 1), nn.AvgPool2d(2), nn.Upsample(scale_factor=3)), (4, 6, 6)),
        (lambda: nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(4, 2)), (4, 6, 6)),
        (with_joins, (4, 5, 6)),
    ],
)
def test_static_int8_has_the_figures_of_its_original(make, shape):
    module, x = (
        nn.Sequential(quantization.QuantStub(), make(), quantization.DeQuantStub()).eval(),
        torch.rand(1, *shape),
    )
    module.qconfig = quantization.default_qconfig
    prepared = quantization.prepare(module)
    prepared(x)
    converted = quantization.convert(prepared)
    result = cnncalc.analyze((converted, x))
    assert result.totals.params == sum(each.numel() for each in module.parameters())
    assert result.totals.macs == cnncalc.analyze((module, x)).totals.macs
    assert result.layers[-1].shape == converted(x).shape[1:]


@pytest.mark.parametrize(("dtype", "width", "scales"), [(torch.qint8, 1, 8), (torch.float16, 2, 0)])
@pytest.mark.parametrize(("kind", "gates"), [(nn.LSTM, 4), (nn.GRU, 3)])
def test_dynamic_quantisation_of_a_recurrent_network(kind, gates, dtype, width, scales):
    parts = {"rnn": kind(8, 4, 2, batch_first=True, bidirectional=True), "fc": nn.Linear(8, 2)}
    module = Net(lambda net, x: net.fc(net.rnn(x)[0]), **parts)
    totals = cnncalc.analyze(quantization.quantize_dynamic(module, dtype=dtype), input=(5, 8)).totals
    weights, biases = 4 * gates * 4 * (8 + 4) + 16, 8 * gates * 4 + 2
    assert totals.params == weights + biases == sum(each.numel() for each in module.parameters())
    assert (totals.macs, totals.weight_bytes) == (5 * weights, width * weights + 4 * biases + 9 * scales)


def test_an_int8_embedding():
    module = nn.Sequential(nn.Embedding(20, 8))
    module.qconfig = quantization.float_qparams_weight_only_qconfig
    result = cnncalc.analyze((quantization.convert(quantization.prepare(module)), torch.ones(1, 5).long()))
    assert (result.totals.params, result.totals.weight_bytes, result.layers[-1].shape) == (160, 160 + 20 * 8, (5, 8))


def two_layers():
    return nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 2)).eval()


def through_fx(convert):
    from torch.ao.quantization import quantize_fx

    class Functional(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Parameter(torch.rand(6, 4)), nn.Parameter(torch.rand(2, 6))
            self.shift, self.offset = nn.Parameter(torch.rand(6)), nn.Parameter(torch.rand(2))

        def forward(self, x):
            return nn.functional.linear(nn.functional.linear(x, self.first, self.shift), self.second, self.offset)

    x = torch.rand(1, 4)
    prepared = quantize_fx.prepare_fx(Functional().eval(), quantization.get_default_qconfig_mapping(), (x,))
    prepared(x)
    return getattr(quantize_fx, convert)(prepared)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.jit.trace(quantization.quantize_dynamic(two_layers()), torch.rand(1, 4)),
        lambda: through_fx("convert_fx"),
        lambda: through_fx("convert_to_reference_fx"),
    ],
)
def test_packed_weights_without_a_module_of_their_own_count_apart(make):
    totals = cnncalc.analyze(make(), input=4).totals
    assert (totals.params, totals.unused_params, totals.macs) == (30 + 14, 0, 24 + 12)


@pytest.mark.parametrize(("kind", "gates"), [(nn.LSTMCell, 4), (nn.GRUCell, 3), (nn.RNNCell, 1)])
def test_an_int8_cell_beside_an_unused_head(kind, gates):
    module = Net(lambda net, x: net.cell(x), cell=kind(8, 4), head=nn.Linear(4, 2))
    result = cnncalc.analyze(quantization.quantize_dynamic(module), input=8)
    totals = result.totals
    assert {value.dtype for value in result.graph.values.values()} == {"float32"}
    weights, biases = gates * 4 * (8 + 4), 2 * gates * 4
    assert (totals.params, totals.unused_params) == (weights + biases, 10)
    assert totals.weight_bytes == weights + 4 * biases + 2 * 8


def test_the_observer_of_an_input_counts_too():
    module = nn.Sequential(quantization.QuantStub(), nn.Linear(4, 2))
    module.qconfig = quantization.default_qat_qconfig
    prepared = quantization.prepare_qat(module)
    assert cnncalc.analyze(prepared, input=4).totals.weight_bytes == sum(
        each.nbytes for each in (*prepared.parameters(), *prepared.buffers())
    )
