"""cnncalc takes what PyTorch runs and refuses what it does not, and says what it had to assume."""

import random
import threading

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations, prune, rnn

import cnncalc
from tests.frameworks.pytorch_models.test_reader import IMAGE, Net, assert_agrees, fault_of, graph_of, parameter


def with_bias(module, *shape):
    module.bias = parameter(*shape)
    return module


def after_conv(module):
    return nn.Sequential(nn.Conv2d(4, 2, 3), module)


@pytest.mark.parametrize(
    ("module", "words"),
    [
        (nn.Conv2d(4, 2, 3, padding=(1, 1, 1, 1)), "has the setting (1, 1, 1, 1)"),
        (nn.MaxPool2d((2, 2, 2)), "has the setting (2, 2, 2)"),
        (nn.AdaptiveAvgPool2d((2,)), "output_size"),
        (Net(lambda _, x: F.conv2d(x, torch.ones(2, 4, 3, 3), stride=2, padding="same")), "strided"),
        (Net(lambda _, x: F.conv1d(x, torch.ones(2, 4, 3, 3))), "conv1d"),
        (with_bias(nn.Conv2d(4, 2, 3), 3), "bias"),
        (with_bias(nn.LayerNorm(12), 1), "bias"),
        (after_conv(nn.Linear(10, 2).half()), "needs float16 in `linear`, but gets float32"),
        (after_conv(nn.BatchNorm2d(2).double()), "needs float64"),
        (Net(lambda net, x: net.cell(x[:, 0, 0].double()), cell=nn.GRUCell(12, 2)), "needs float32"),
        (Net(lambda _, x: x.long().softmax(1)), "softmax"),
        (Net(lambda _, x: x.long().mean(1)), "mean"),
        (Net(lambda _, x: (x > 0).relu()), "Boolean"),
        (Net(lambda _, x: x.mean((1, 1))), "multiple times"),
        (Net(lambda _, x: x.sum((1, -3))), "list of dims"),
        (Net(lambda _, x: F.batch_norm(x, None, None)), "running_mean"),
        (Net(lambda _, x: (x[:, :1] + 1).expand_as(x).add_(x)), "single memory location"),
        (after_conv(nn.Embedding(5, 3)), "needs int64"),
        (nn.Sequential(nn.Unflatten(1, (2, 2)), nn.AvgPool3d(3, padding=1)), "smaller than kernel"),
        (nn.Sequential(nn.Flatten(), nn.LocalResponseNorm(2)), "works in 1-D"),
        (Net(lambda _, x: F.glu(x[:, :3], 1)), "halve"),
        (Net(lambda net, x: net.conv(x.permute(0, 3, 1, 2)).view(len(x), -1), conv=nn.Conv2d(12, 2, 3)), "view size"),
    ],
)
def test_what_pytorch_refuses_is_an_error(module, words):
    with pytest.raises((RuntimeError, ValueError)):
        module(torch.rand(2, *IMAGE))
    fault = fault_of(module)
    assert (fault.severity, words in fault.message) == ("error", True), fault.message


def in_channels_last(net, x):
    return net.conv(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).view(len(x), -1)


@pytest.mark.parametrize(
    "module",
    [
        nn.MaxPool3d(2),
        nn.LayerNorm((1, *IMAGE)),
        nn.Sequential(nn.Flatten(2), nn.AdaptiveMaxPool2d((None, 3))),
        nn.Sequential(nn.Flatten(), nn.AvgPool1d(2), nn.AdaptiveAvgPool1d(7), nn.Linear(7, 2)),
        Net(lambda net, x: torch.stack([F.max_pool2d(net.conv(image), 2) for image in x]), conv=nn.Conv2d(4, 2, 3)),
        Net(in_channels_last, conv=nn.Conv2d(12, 2, 3)),
        nn.Sequential(nn.Conv2d(4, 2, 3), nn.BatchNorm2d(2)).to(memory_format=torch.channels_last),
        parametrizations.weight_norm(nn.Conv2d(4, 2, 3)),
        prune.identity(nn.Conv2d(4, 2, 3), "weight"),
        nn.DataParallel(after_conv(nn.ReLU())),
        Net(lambda net, x: net.fc(input=x), fc=nn.LazyLinear(3)),
        Net(lambda net, x: net.table(x[:, 0, 0].long()), table=nn.Embedding(5, 3, max_norm=1.0)),
    ],
)
def test_what_pytorch_runs_has_its_figures(module):
    assert_agrees(module)


@pytest.mark.parametrize("channels", [1, 3])
def test_an_example_that_is_one_image(channels):
    module = nn.Sequential(nn.Conv2d(channels, 4, 3), nn.MaxPool2d(2), nn.Flatten(0), nn.Linear(36, 2))
    result = cnncalc.analyze((module, torch.rand(channels, 8, 8)))
    assert ([row.shape for row in result.layers][:2], result.totals.macs) == (
        [(4, 6, 6), (4, 3, 3)],
        channels * 1296 + 72,
    )


@pytest.mark.parametrize(("device", "layer", "macs"), [("cpu", nn.GRUCell(8, 4), 144), ("cuda", nn.Linear(8, 4), 32)])
def test_autocast_may_mix_dtypes(device, layer, macs):
    def forward(net, x):
        with torch.autocast(device):
            return net.layer(x.bfloat16())

    assert cnncalc.analyze(Net(forward, layer=layer), input=8).totals.macs == macs


def test_an_exported_module():
    module = torch.export.export(after_conv(nn.BatchNorm2d(2)).eval(), (torch.rand(1, *IMAGE),)).module()
    totals = cnncalc.analyze((module, torch.rand(1, *IMAGE))).totals
    assert (totals.params, totals.macs) == (74 + 4, 72 * 80)


def test_huge_weights_take_no_memory():
    assert cnncalc.analyze(nn.Conv2d(10**5, 10**5, 9, device="meta"), input=9).totals.macs == 81 * 10**10


def narrowed(net, x):
    with torch.autocast("cuda"), torch.autocast("cuda", enabled=False):
        return net.gru(x)[0]


def packed(net, x):
    steps = rnn.pack_padded_sequence(x, (x[..., 0] != 0).sum(1), batch_first=True, enforce_sorted=False)
    return rnn.pad_packed_sequence(net.gru(steps)[0], batch_first=True)[0]


@pytest.mark.parametrize(
    ("forward", "words"),
    [
        (lambda net, x: x if 2 * torch.rand(()) < 0.2 else net.gru(x)[0], "taken to be 0.5"),
        (lambda net, x: x if random.random() < 0.8 else net.gru(x)[0], "seed 0"),
        (lambda net, x: x if np.random.rand() < 0.5 else net.gru(x)[0], "seed 0"),
        (narrowed, "autocast on cuda"),
        (packed, "as long as the input"),
    ],
)
def test_an_assumption_gets_a_note(forward, words):
    result = cnncalc.analyze(Net(forward, gru=nn.GRU(8, 4, batch_first=True)), input=(5, 8))
    (note,) = result.diagnostics
    assert (note.rule, words in note.message, result.totals.macs) == ("assumed-value", True, 5 * 12 * 12)


def test_a_random_factor_is_no_known_number():
    graph = graph_of(Net(lambda _, x: x * torch.rand(1)))
    assert (graph.diagnostics, graph.nodes[0].layer.value) == ([], None)


def test_attentions_weights_may_go_unused():
    module = Net(lambda net, x: net.heads(x, x, x)[0], heads=nn.MultiheadAttention(8, 2, batch_first=True))
    assert not cnncalc.analyze(module, input=(5, 8)).diagnostics


class Slotted:
    __slots__ = ("kept",)


@pytest.mark.parametrize("fails", [False, True])
def test_generators_arrays_and_slots_are_as_before(fails):
    holders, counts = (Slotted(), threading.local()), np.zeros(2)
    own, numpys = random.Random(1), np.random.default_rng(1)

    def forward(_, x):
        torch.manual_seed(3)
        counts[0] += own.random() + numpys.random()
        for each in holders:
            each.kept = x
        return x[9] + x[999] if fails else -x

    before = torch.get_rng_state()
    assert graph_of(Net(forward)).complete != fails
    assert not any(hasattr(each, "kept") for each in holders)
    assert (counts[0], own.random(), numpys.random()) == (
        0,
        random.Random(1).random(),
        np.random.default_rng(1).random(),
    )
    assert torch.equal(before, torch.get_rng_state())


def test_a_cache_is_restored_however_many_functions_come_first():
    kept = []
    module = Net(lambda net, x: net.steps[2500](x), steps=[lambda x: x for _ in range(5000)])
    module.steps[2500] = lambda x: kept.append(x) or -x
    assert (graph_of(module).complete, kept) == (True, [])
