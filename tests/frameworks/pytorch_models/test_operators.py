"""Recurrent layers, and operators that no layer can run: the figures are compared with those of running the module."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import cnncalc
from cnncalc.analysis.figures import Analysis
from tests.frameworks.pytorch_models.test_reader import IMAGE, Net, assert_agrees, graph_of, parameter


def write_through_a_reshape(x):
    x = x + 1
    x.view(len(x), 2, 2, -1)[:, :, 0] += x[:, :2].flatten(2)
    return x


def set_by_a_mask(x):
    x = x.clone()
    x[x < 0.5] = 0
    return x


def spectrum(x):
    waves = torch.fft.rfft2(x)
    return torch.fft.irfft2(torch.complex(waves.imag, waves.real), s=x.shape[2:])


def warp(x):
    grid = F.affine_grid(x.flatten(1)[:, :6].view(-1, 2, 3), [len(x), 4, 5, 7], align_corners=False)
    return F.grid_sample(x, grid, align_corners=False)


GENERAL = {
    "gather": lambda x: x.gather(2, x.topk(3, 2).indices),
    "index by a tensor": lambda x: x[torch.arange(len(x)), x.mean((2, 3)).argmax(1)],
    "shuffled positions": lambda x: x.flatten(2)[:, :, torch.arange(120) ** 2 % 120],
    "a fixed mask": lambda x: x[:, :, torch.ones(10, 12).triu().bool()],
    "sort and scan": lambda x: x.sort(3).values.cumsum(2).cummax(1).values.argsort(1),
    "median": lambda x: x.median(1).values,
    "fold": lambda x: F.fold(F.unfold(x, 2, stride=2), (10, 12), 2, stride=2),
    "unpool": lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
    "scatter": lambda x: torch.zeros_like(x).scatter(1, x.argmax(1, keepdim=True), 1.0),
    "one hot": lambda x: F.one_hot(x.argmax(1), 4),
    "other functions": lambda x: F.hardshrink(torch.nan_to_num(x).tan().atan()).tril(),
    "two results": lambda x: x.kthvalue(2, 1).indices + x.aminmax(dim=1).max,
    "a distribution": lambda x: torch.distributions.Normal(x, x.exp()).rsample() + torch.normal(x, 1.0),
    "a loss": lambda x: F.cross_entropy(x, x.argmax(1), reduction="none"),
    "a fixed table": lambda x: F.embedding(x.argmax(1), torch.ones(4, 3)),
    "conjugates": lambda x: torch.fft.fft(x).conj().imag,
    "fft": spectrum,
    "stft": lambda x: torch.stft(x.flatten(1), 32, 8, window=torch.hann_window(32), return_complex=True).abs(),
    "warp": warp,
    "write through a reshape": write_through_a_reshape,
    "set by a mask": set_by_a_mask,
}


@pytest.mark.parametrize("name", GENERAL)
def test_an_operator_without_macs_keeps_the_totals(name):
    graph = graph_of(Net(lambda net, x: GENERAL[name](net.conv(x)), conv=nn.Conv2d(4, 4, 1)))
    assert graph.diagnostics == []
    assert list(graph.outputs.values()) == [GENERAL[name](torch.rand(1, *IMAGE)).shape[1:]]
    assert (Analysis(graph).totals.params, Analysis(graph).totals.macs) == (20, 16 * 120)


def test_a_sort_and_an_fft_follow_their_conventions():
    def flops(function):
        return Analysis(graph_of(Net(lambda _, x: function(x)), (3, 16))).totals.flops

    assert flops(lambda x: x.sort(2).values) == 48 * 4
    assert flops(lambda x: torch.fft.fft(torch.complex(x, x))) == 48 + 5 * 48 * 4


def last_state(net, x):
    state = net.rnn(x.permute(2, 0, 1))[1]
    return (state[0] if isinstance(state, tuple) else state)[-1]


def packed(net, x):
    steps = pack_padded_sequence(x.mT, torch.full((len(x),), 7), batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(net.rnn(steps)[0], batch_first=True)[0]


def in_a_loop(net, x):
    state = None
    for step in x.unbind(2):
        state = net.rnn(step, state)
    return state[0] if isinstance(state, tuple) else state


def from_a_learned_state(net, x):
    return net.rnn(x.mT, net.first.expand(-1, len(x), -1).contiguous())[0]


RECURRENT = {
    "lstm": (lambda net, x: net.rnn(x.mT)[0], nn.LSTM(5, 3, 2, batch_first=True, bidirectional=True), 1),
    "projected": (last_state, nn.LSTM(5, 4, proj_size=2), 1),
    "gru": (last_state, nn.GRU(5, 3, 3, bias=False), 1),
    "rnn": (lambda net, x: net.rnn(x.mT)[0][:, -1], nn.RNN(5, 3, nonlinearity="relu", batch_first=True), 1),
    "packed": (packed, nn.GRU(5, 3), 1),
    "lstm cell": (in_a_loop, nn.LSTMCell(5, 3), 1),
    "gru cell": (in_a_loop, nn.GRUCell(5, 3), 1),
    "rnn cell": (in_a_loop, nn.RNNCell(5, 3), 1),
    **{
        f"{count} sequences in a sample": (
            lambda net, x, count=count: last_state(net, x.repeat(1, count, 1).view(-1, 5, 7)).reshape(len(x), -1),
            nn.LSTM(5, 3),
            count,
        )
        for count in (2, 20)
    },
}


@pytest.mark.parametrize("name", RECURRENT)
def test_a_recurrent_layer_uses_each_weight_at_each_step(name):
    function, rnn, sequences = RECURRENT[name]
    module = Net(function, rnn=rnn)
    graph = graph_of(module, (5, 7))
    totals = Analysis(graph).totals
    assert list(graph.outputs.values()) == [module(torch.rand(1, 5, 7)).shape[1:]]
    assert totals.params == sum(each.numel() for each in rnn.parameters())
    assert totals.macs == sequences * 7 * sum(each.numel() for each in rnn.parameters() if each.dim() == 2)


def test_a_learned_first_state_counts_once():
    module = Net(from_a_learned_state, rnn=nn.GRU(5, 3, 2, batch_first=True), first=parameter(2, 1, 3))
    assert Analysis(graph_of(module, (5, 7))).totals.params == sum(each.numel() for each in module.parameters())


def test_a_long_sequence_is_one_row():
    graph = graph_of(nn.LSTM(5, 3, batch_first=True), (10**6, 5))
    assert [node.layer.type_name for node in graph.nodes if node.arrays] == ["lstm"]
    assert Analysis(graph).totals.macs == 10**6 * 4 * 3 * (5 + 3)


def modulated(net, x):
    weights = net.weight * x.mean((2, 3))[:, None, :, None, None]
    return F.conv2d(x.reshape(1, -1, 10, 12), weights.flatten(0, 1), groups=len(x)).view(len(x), 5, 8, 10)


@pytest.mark.parametrize(
    "module",
    [
        Net(modulated, weight=parameter(5, 4, 3, 3)),
        Net(lambda net, x: net.norm(x.view(-1, 2, 10, 12)).view(x.shape), norm=nn.GroupNorm(1, 2)),
        Net(lambda net, x: net.conv(x.view(-1, 2, 2, 2, 3)).view(len(x), -1), conv=nn.Conv3d(2, 3, 2)),
        Net(
            lambda net, x: net.attention(x[:, 0], *[x[:, 1]] * 2)[0],
            attention=nn.MultiheadAttention(12, 3, 0, 1, 0, 0, None, None, 1),
        ),
        Net(
            lambda net, x: x * net.gain.item() * net.large.abs().max().item(), gain=parameter(), large=parameter(2**21)
        ),
        Net(lambda _, x: x - x.mean(0)),
        Net(lambda _, x: x.flatten(1) @ x.flatten(1).T),
        Net(lambda net, x: torch.stack([net.conv(each[None])[0] for each in x]), conv=nn.Conv2d(4, 2, 3)),
    ],
)
def test_unusual_modules_have_pytorchs_figures(module):
    assert_agrees(module)


def test_distances_to_a_codebook_are_one_product():
    totals = cnncalc.analyze(Net(lambda net, x: torch.cdist(x, net.codes), codes=parameter(7, 3)), input=(5, 3)).totals
    assert (totals.params, totals.macs) == (21, 5 * 21)


def test_bilinear_has_its_macs():
    module = Net(lambda net, x: net.join(x[:, :4], x[:, 4:]), join=nn.Bilinear(4, 6, 3))
    totals = cnncalc.analyze(module, input=(10,)).totals
    assert (totals.params, totals.macs) == (3 * 4 * 6 + 3, 3 * 4 * 6 + 3 * 6)


def test_a_batch_of_a_module_that_mixes_its_samples_is_in_doubt():
    (warning,) = graph_of(Net(lambda _, x: x.flatten(1) @ x.flatten(1).T), batch=4).diagnostics
    assert (warning.rule, warning.severity) == ("fixed-size", "warning")
    assert "`matmul` in Net does not keep the samples apart" in warning.message


def test_the_table_goes_on_past_an_unknown_operator():
    module = Net(lambda net, x: net.conv(x.renorm(2, 1, 1)), conv=nn.Conv2d(4, 2, 1))
    graph = graph_of(module)
    assert not graph.complete
    assert graph.node("conv").shape == (2, 10, 12)
