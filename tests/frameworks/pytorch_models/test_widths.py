"""Each array counts once at its own width, and each value is as wide as when the module runs."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import cnncalc
from tests.frameworks.pytorch_models.test_reader import IMAGE, Net, fault_of, parameter


def conv(channels=4):
    return nn.Conv2d(channels, 4, 3, padding=1)


def with_buffers(net, **buffers):
    for name, each in buffers.items():
        net.register_buffer(name, each, persistent=False)
    return net


def in_autocast(net, x):
    with torch.autocast("cpu", torch.bfloat16):
        y = net.first(x)
        with torch.autocast("cpu", enabled=False):
            return net.second(y.float()), y


@torch.autocast("cpu", torch.bfloat16)
def products_in_autocast(net, x):
    return torch.einsum("bchw,bchv->bcwv", net.conv(x), x) + torch.tensordot(x.mT, net.w, 1)


def copied(_, x):
    return torch.empty_like(x, dtype=torch.float16).copy_(x).tanh()


def frozen(*shape):
    return parameter(*shape).requires_grad_(False)


MODULES = {
    "autocast": Net(in_autocast, first=conv(), second=conv()),
    "autocast inside operators": Net(products_in_autocast, conv=conv(), w=parameter(10, 12)),
    "a narrow head that is made first": Net(
        lambda net, x: net.head(net.trunk(x).half()), head=conv().half(), trunk=conv()
    ),
    "a softmax that widens": Net(lambda net, x: net.conv(x.half()).softmax(1, torch.float32), conv=conv().half()),
    "a copy that narrows": Net(copied),
    "the same bytes as another type": Net(lambda _, x: x.view(torch.int16)),
    "a parameter that is returned": Net(lambda net, x: (x.relu(), net.scale.exp()), scale=parameter(5)),
    "a buffer that is read as a number": with_buffers(
        Net(lambda net, x: x * net.gain.item()), gain=torch.tensor(2.0, dtype=torch.float64)
    ),
    "statistics that are parameters": Net(
        lambda net, x: F.batch_norm(x, net.mean, net.variance), mean=frozen(4), variance=frozen(4)
    ),
    "a weight that is stored in bytes": with_buffers(
        Net(lambda net, x: F.linear(x, net.codes.float() * net.scales), scales=parameter(3, 1)),
        codes=torch.ones(3, 12, dtype=torch.int8),
    ),
    "a lazy layer": Net(lambda net, x: net.conv(x.half()), conv=nn.LazyConv2d(2, 3).half()),
    "halves of one weight": Net(
        lambda net, x: F.conv2d(x, net.w[:2]) + F.conv2d(x, net.w[2:]), w=parameter(4, 4, 1, 1)
    ),
}


@pytest.mark.parametrize("name", MODULES)
def test_arrays_and_results_are_as_in_pytorch(name):
    module = MODULES[name]
    result, output = cnncalc.analyze(module, input=IMAGE), module(torch.rand(1, *IMAGE))
    output, totals = output[0] if isinstance(output, tuple) else output, result.totals
    assert totals.params == sum(each.numel() for each in module.parameters())
    assert totals.trainable_params == sum(each.numel() for each in module.parameters() if each.requires_grad)
    assert totals.weight_bytes == sum(each.nbytes for each in (*module.parameters(), *module.buffers()))
    last = result.by_name[result.graph.output_names[0]]
    assert (f"torch.{last.dtype}", last.activation_bytes) == (str(output.dtype), output.nbytes)


def test_autocast_narrows_an_lstm_and_widens_a_reflection():
    @torch.autocast("cpu", torch.bfloat16)
    def forward(net, x):
        return F.pad(net.lstm(x)[0], (1, 1), "reflect")

    rows = cnncalc.analyze(Net(forward, lstm=nn.LSTM(8, 4, batch_first=True)), input=(5, 8)).by_name
    assert (rows["lstm"].dtype, rows["pad"].dtype) == ("bfloat16", "float32")


class Captioned(nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.trunk, self.table = nn.Linear(4, 2), conv().half(), nn.Embedding(9, 4).bfloat16()

    def forward(self, image, words):
        return self.head(self.trunk(image - 1).mean((2, 3)).float() + self.table(words[:, 1:]).sum(1))


def test_each_input_has_the_type_that_its_first_layer_needs():
    graph = cnncalc.analyze(Captioned(), input={"image": IMAGE, "words": 7}).graph
    assert [value.dtype for value in graph.input_values] == ["float16", "int64"]


def test_an_example_keeps_its_type():
    with pytest.raises(cnncalc.ModelError, match="needs float16 in `conv2d`, but gets float32"):
        cnncalc.analyze((conv().half(), torch.rand(1, *IMAGE)))


def test_training_holds_unused_buffers_too():
    module = with_buffers(Net(lambda net, x: net.conv(x), conv=conv()), queue=torch.zeros(1000))
    assert cnncalc.memory(module, "training", input=IMAGE).totals["weight_bytes"] == 4 * (148 + 1000)


def test_an_unused_array_of_an_unknown_type_is_named():
    module = Net(lambda _, x: x.relu(), raw=nn.Parameter(torch.empty(4, dtype=torch.bits8), requires_grad=False))
    assert "bits8" in fault_of(module).message


def test_a_diff_names_the_layer_whose_type_has_changed():
    def made(head):
        return Net(lambda net, x: net.head(net.trunk(x).to(net.head.weight.dtype)), trunk=conv(), head=head)

    cast, head = cnncalc.diff(made(conv()), made(conv().half()), input=IMAGE).layers
    assert (cast.status, head.name) == ("added", "head")
    assert head.settings == [("weights", "float32", "float16"), ("dtype", "float32", "float16")]
