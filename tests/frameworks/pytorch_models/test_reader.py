"""Modules are read, and the figures compared with those of really running them."""

import copy
import dataclasses

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import cnncalc
from cnncalc.analysis.figures import Analysis
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.formats.pytorch.read.reader import read_module
from cnncalc.formats.pytorch.write.writer import write

IMAGE = (4, 10, 12)


class Net(nn.Module):
    """A module whose `forward` is `function(self, x)`."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, x):
        return self.function(self, x)


def parameter(*shape):
    return nn.Parameter(torch.rand(shape))


def graph_of(module, shape=IMAGE, **overrides):
    return read_module(module).build(Overrides(inputs=shape if isinstance(shape, dict) else {None: shape}, **overrides))


def fault_of(module, shape=IMAGE):
    faults = graph_of(module, shape).diagnostics
    assert len(faults) == 1, faults
    return faults[0]


def assert_agrees(module, shape=IMAGE):
    graph = graph_of(module, shape)
    totals = Analysis(graph).totals
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        output = module.eval()(torch.rand(1, *shape))
    assert list(graph.outputs.values()) == [tuple(output.shape[1:]) or (1,)]
    assert totals.params == sum(each.numel() for each in module.parameters())
    assert totals.buffers == sum(each.numel() for name, each in module.named_buffers() if "num_batches" not in name)
    assert 2 * totals.macs == counter.get_total_flops()
    return graph


@pytest.mark.parametrize("apart", [lambda y, n: y.chunk(3)[:2], lambda y, n: (y[:n], y[2 * n :])])
def test_a_tower_that_takes_several_inputs_as_one_batch(apart):
    def forward(net, x):
        left, right = apart(net.tower(torch.cat([torch.cat([x, -x]), x.flip(3)])), len(x))
        return net.head(left * right)

    tower = nn.Sequential(nn.Conv2d(4, 3, 3), nn.BatchNorm2d(3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(60, 5))
    assert_agrees(Net(forward, tower=tower, head=nn.Linear(5, 1)))


def assign_parts(x):
    out = torch.zeros(x.size(0), 6, 10, 12)
    out[:, :4] = x
    out[:, 5] = x[:, 0] * 2
    out[:, 1:3].sigmoid_()
    return out


def change_halves(x):
    first, second = (x + 1).chunk(2, 1)
    first.relu_()
    second.tanh_()
    return first * second


def accumulate(x):
    total = torch.zeros_like(x)
    total += x
    total.mul_(3).unsqueeze_(1)
    return total


def change_through_a_view(x):
    x = x - 0.5
    x.flatten(1).relu_()
    return x


def read_an_old_view(x):
    x = x + 1
    first = x[:, :2].mT
    x[:, 1:] *= 3
    x[:, 3] = 0
    return first + x[:, 2:].mT


FUNCTIONS = {
    "scalars": lambda x: (2 - x) / 3 + 2**x - 1 / (x + 1) * x**3,
    "alpha": lambda x: torch.add(x, x * x, alpha=2).sub(x, alpha=3),
    "extremes": lambda x: torch.max(x, -x).minimum(x * 2).clamp(min=0.1).clamp_max(0.7),
    "activations": lambda x: F.hardswish(F.elu(F.gelu(F.leaky_relu(x - 0.5, 0.2), approximate="tanh"), 2.0)),
    "more activations": lambda x: F.logsigmoid(F.softsign(F.celu(F.relu6(F.hardtanh(F.glu(x, 1)))))),
    "gate": lambda x: x * x.mean((2, 3), keepdim=True).sigmoid().expand_as(x),
    "gate of lower rank": lambda x: x * x.amax((2, 3))[:, :, None, None],
    "spatial attention": lambda x: torch.cat([x.max(1, keepdim=True)[0], x.mean(1, keepdim=True)], 1),
    "expanded": lambda x: torch.cat([x, x.sum(1, keepdim=True).expand(-1, 3, -1, -1)], 1),
    "pooled and expanded": lambda x: torch.cat([x, F.adaptive_avg_pool2d(x, 1).expand(-1, -1, 10, 12)], 1),
    "repeat": lambda x: x.repeat(1, 2, 1, 3).repeat_interleave(2, dim=2),
    "statistics": lambda x: (x - x.mean(1, True)) / x.std(1, keepdim=True) + x.var((2, 3), False, True),
    "norms": lambda x: F.normalize(x, dim=1) + x.norm(1, dim=2, keepdim=True) + F.rms_norm(x, (12,)),
    "labels": lambda x: x.argmax(1).float(),
    "one value": lambda x: x.flatten(1).sum(1).view(-1, 1),
    "squeeze": lambda x: F.adaptive_max_pool2d(x, 1).squeeze(-1).squeeze(2),
    "shuffle": lambda x: x.view(x.size(0), 2, 2, 10, 12).transpose(1, 2).contiguous().view(x.size(0), -1, 10, 12),
    "slices": lambda x: x[:, 1:, ::2, -5:-1].flip(2, 3)[..., -1, :],
    "unbind and stack": lambda x: torch.stack(x.unbind(1)[::-1], -1),
    "stack before the batch": lambda x: torch.stack([x, x * 2]).sum(0),
    "split": lambda x: torch.cat(x.split([1, 3], 1)[::-1], 1).roll((1, -2), (2, 3)),
    "batch second": lambda x: x.flatten(2).permute(2, 0, 1).softmax(0).transpose(0, 1),
    "batch folded and back": lambda x: x.view(-1, 12).log_softmax(1).view(x.size(0), 40, 12),
    "pads": lambda x: F.pad(F.pad(F.pad(x, (1, 2, 0, -3)), (2, 0, 1, 1), "reflect"), (1, 0, 0, 0, 1, 1), value=2.0),
    "pad for a max pool": lambda x: F.max_pool2d(F.pad(x - 2, (0, 1, 0, 1), value=float("-inf")), 3, 2),
    "pools": lambda x: F.avg_pool2d(F.max_pool2d(x, (2, 3), 1, 1), 3, 2, 1, True, False),
    "indices unused": lambda x: F.max_pool2d(x, 2, return_indices=True)[0],
    "resize": lambda x: F.interpolate(F.interpolate(x, scale_factor=1.7), (9, 9), mode="bilinear", align_corners=True),
    "bicubic": lambda x: F.interpolate(x, scale_factor=(0.5, 2), mode="bicubic"),
    "pixels": lambda x: F.channel_shuffle(F.pixel_unshuffle(F.pixel_shuffle(x, 2), 4), 2),
    "lrn": lambda x: F.local_response_norm(x, 3, alpha=0.5),
    "gram": lambda x: torch.bmm(x.flatten(2), x.flatten(2).mT),
    "einsum": lambda x: torch.einsum("bchw,bdhw->bcd", x, x),
    "attention": lambda x: F.scaled_dot_product_attention(x, x * 2, x + 1),
    "unfold": lambda x: F.unfold(x, (2, 3), dilation=2, padding=1, stride=2),
    "casts": lambda x: x.double().to("cpu").float().clone().detach().type_as(x).relu(),
    "assignment": assign_parts,
    "in place on views": change_halves,
    "in place on a constant": accumulate,
    "masks": lambda x: torch.where((x > 0.3) & ~(x >= 0.8), x, 2 * x).masked_fill(x[:, :1] < 0.5, -1.0),
    "remainders": lambda x: torch.atan2(x % 0.3, x // 0.3 + 1).clamp(-x, x),
    "listed channels": lambda x: x[:, [3, 0, 1, 1]].index_select(3, torch.tensor([5, 7, 9])),
    "turns": lambda x: x.rot90(1, (2, 3)) + x.rot90(3, (2, 3)) + x.rot90(2, (3, 2)).mT,
    "stretched activations": lambda x: F.softplus(F.celu(x - 0.5, 2.0), beta=3).expm1().norm(3, 1),
    "antialiased": lambda x: F.interpolate(x, (4, 5), mode="bilinear", antialias=True),
    "positions of maxima": lambda x: x.max(1)[1].float(),
    "in place on a whole view": change_through_a_view,
    "a view of what changes later": read_an_old_view,
    "an empty slice": lambda x: torch.cat([x[:, :0], *x.split([0, 3, 1], 1)[::-1]], 1),
    "an outer product": lambda x: torch.einsum("bch,bw->bwhc", x[..., 0], x[:, 0, 0]),
    "a divisor": lambda x: F.avg_pool2d(x, (2, 3), divisor_override=5).round(decimals=1),
    "manhattan distances": lambda x: torch.cdist(x, 2 * x[:, :, :3], p=1),
    "frames": lambda x: F.adaptive_avg_pool2d(F.max_pool2d(x.view(-1, 2, 10, 12), 2).relu(), 1).view(len(x), -1),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_read_and_written_back_with_the_same_values(name):
    function = FUNCTIONS[name]
    graph = assert_agrees(Net(lambda _, x: function(x)))
    namespace = {}
    exec(write(graph), namespace)
    x = torch.rand(3, *IMAGE, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(namespace["Net"]().eval()(x), function(x), rtol=1e-4, atol=1e-4)


def tied_pair():
    first, second = nn.Linear(12, 12), nn.Linear(12, 12)
    second.weight = first.weight
    return nn.Sequential(first, second)


def standardised(net, x):
    weight = net.conv.weight
    return F.conv2d(x, net.gain * (weight - weight.mean()) / weight.std(), net.conv.bias, padding="same")


def frames(net, x):
    features = net.norm(net.conv(x.reshape(-1, 1, 10, 12)))
    return (features.relu() + features).view(x.size(0), 4, -1).mean(1)


MODULES = {
    "convolutions": lambda: nn.Sequential(
        nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), groups=2, padding_mode="circular"),
        nn.Conv2d(6, 6, 3, padding="same", dilation=2, bias=False),
        nn.ConvTranspose2d(6, 4, 3, 2, 1, 1, groups=2),
    ),
    "norms": lambda: nn.Sequential(
        nn.BatchNorm2d(4),
        nn.BatchNorm2d(4, affine=False, track_running_stats=False),
        nn.InstanceNorm2d(4, affine=True, track_running_stats=True),
        nn.GroupNorm(2, 4),
        nn.LayerNorm((10, 12), bias=False),
        nn.PReLU(4),
        nn.PReLU(),
    ),
    "one and three axes": lambda: nn.Sequential(
        nn.Unflatten(1, (2, 2)), nn.Conv3d(2, 3, 2), nn.Flatten(2), nn.Conv1d(3, 2, 5, 3), nn.MaxPool1d(2)
    ),
    "lazy": lambda: nn.Sequential(nn.LazyConv2d(5, 3), nn.LazyBatchNorm2d(), nn.Flatten(), nn.LazyLinear(3)),
    "called twice": lambda: Net(lambda net, x: net.conv(net.conv(x)), conv=nn.Conv2d(4, 4, 3)),
    "weights used at another stride": lambda: Net(
        lambda net, x: F.conv2d(net.conv(x), net.conv.weight, stride=2), conv=nn.Conv2d(4, 4, 3)
    ),
    "tied weight, own bias": tied_pair,
    "tied autoencoder": lambda: Net(lambda net, x: F.linear(net.fc(x), net.fc.weight.t()), fc=nn.Linear(12, 5)),
    "large weights, transposed": lambda: Net(lambda net, x: x.flatten(1) @ net.w.t(), w=parameter(3000, 480)),
    "standardised": lambda: Net(standardised, conv=nn.Conv2d(4, 5, 3), gain=parameter(5, 1, 1, 1)),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 5, 3)),
    "blur": lambda: Net(lambda net, x: F.conv2d(x, net.blur, groups=4), blur=nn.Buffer(torch.ones(4, 1, 3, 3))),
    "one blur for all": lambda: Net(
        lambda net, x: F.conv2d(x, net.blur.expand(4, 1, 3, 3), groups=4), blur=nn.Buffer(torch.ones(3, 3))
    ),
    "fixed filter, learned bias": lambda: Net(
        lambda net, x: F.conv2d(x, torch.ones(2, 4, 3, 3), net.bias), bias=parameter(2)
    ),
    "scale and shift": lambda: Net(
        lambda net, x: (x - net.mean) * net.gamma * net.gamma + net.beta,
        mean=nn.Buffer(torch.ones(1, 4, 1, 1)),
        gamma=parameter(4, 1, 1),
        beta=parameter(12),
    ),
    "weighted sum": lambda: Net(lambda net, x: net.w[0] * x + net.w[1] * x.relu(), w=parameter(2)),
    "class token": lambda: Net(
        lambda net, x: torch.cat([net.token.expand(len(x), -1, -1), x.flatten(2)], 1), token=parameter(1, 1, 120)
    ),
    "learned input": lambda: Net(
        lambda net, x: net.conv(net.start.repeat(len(x), 1, 1, 1)) + x,
        start=parameter(2, 10, 12),
        conv=nn.Conv2d(2, 4, 1),
    ),
    "matrices": lambda: Net(
        lambda net, x: torch.addmm(net.c, (net.a @ x).flatten(1), net.b),
        a=parameter(3, 10),
        b=parameter(144, 2),
        c=parameter(2),
    ),
    "einsum with weights": lambda: Net(lambda net, x: torch.einsum("bchw,cwo->bcho", x, net.w), w=parameter(4, 12, 3)),
    "transformer": lambda: Net(
        lambda net, x: net.encoder(x.flatten(2).permute(2, 0, 1)).mean(0), encoder=nn.TransformerEncoderLayer(4, 2, 8)
    ),
    "attention, batch first": lambda: Net(
        lambda net, x: net.attention(x[:, 0], x[:, 1], x[:, 2])[0],
        attention=nn.MultiheadAttention(12, 3, batch_first=True),
    ),
    "each frame": lambda: Net(frames, conv=nn.Conv2d(1, 3, 3, 2, 1), norm=nn.BatchNorm2d(3)),
    "written for one sample": lambda: Net(lambda net, x: net.fc(x.view(1, -1)), fc=nn.Linear(480, 3)),
    "branch on a constant": lambda: Net(lambda _, x: x.relu() if torch.arange(3).sum().item() == 3 else x.sort()[0]),
}


@pytest.mark.parametrize("name", MODULES)
def test_modules_have_pytorchs_figures(name):
    assert_agrees(MODULES[name]())
    assert cnncalc.verify(MODULES[name](), input=IMAGE).ok


def test_an_embedding_takes_codes():
    graph = graph_of(nn.Sequential(nn.Embedding(50, 8), nn.Linear(8, 2)), (7,))
    totals = Analysis(graph).totals
    assert (list(graph.outputs.values()), totals.params, totals.macs) == ([(7, 2)], 400 + 18, 7 * 16)


def test_layers_are_named_by_their_module_paths():
    block = Net(lambda net, x: net.relu(F.relu(net.conv(net.conv(x))) + x), conv=nn.Conv2d(4, 4, 1), relu=nn.ReLU())
    graph = graph_of(nn.Sequential(block, nn.Flatten()))
    assert [(node.name, (graph.owner(node) and graph.owner(node).name)) for node in graph.nodes] == [
        ("0.conv", None),
        ("0.conv_2", "0.conv"),
        ("0.relu_call", None),
        ("0.add", None),
        ("0.relu", None),
        ("1", None),
    ]


def test_parameters_that_forward_does_not_use_are_left_out_with_a_note():
    graph = graph_of(
        Net(lambda net, x: net.aux(x) if net.training else net.fc(x), fc=nn.Linear(12, 1), aux=nn.Linear(12, 2))
    )
    (warning,) = graph.diagnostics
    assert (Analysis(graph).totals.params, warning.severity, warning.layer) == (13, "note", "aux")
    assert "26 parameters" in warning.message


WRAPPERS = [getattr(torch.jit, "script", None), torch.compile, torch.fx.symbolic_trace, nn.DataParallel]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("wrap", [each for each in WRAPPERS if each])
def test_a_wrapped_module_has_the_same_figures(wrap):
    module = nn.Sequential(nn.Conv2d(4, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(160, 3))
    assert Analysis(graph_of(wrap(module))).totals == Analysis(assert_agrees(module)).totals


def test_until_keeps_the_arrays_that_a_weight_is_computed_from():
    module = nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 5, 3)), nn.Conv2d(5, 5, 1))
    assert Analysis(graph_of(module, until="0")).totals.params == 180 + 5 + 5
    assert "unused-layer" not in [each.rule for each in cnncalc.lint(module, input=IMAGE)]


ON_CONSTANTS = {
    "linear": (nn.Linear(7, 5), lambda inner, grid: inner(grid)),
    "grouped conv": (nn.Conv2d(2, 6, 3, stride=2, groups=2), lambda inner, grid: inner(grid)),
    "transposed conv": (nn.ConvTranspose2d(2, 3, 4, stride=2), lambda inner, grid: inner(grid)),
    "matmul": (nn.Linear(7, 5, False), lambda inner, grid: grid @ inner.weight.T),
    "addmm": (nn.Linear(7, 5), lambda inner, grid: torch.addmm(inner.bias, grid[0, 0], inner.weight.T)),
    "einsum": (nn.Linear(7, 5, False), lambda inner, grid: torch.einsum("bchw,uw->bchu", grid, inner.weight)),
    "attention": (nn.Linear(7, 5), lambda inner, grid: F.scaled_dot_product_attention(grid, grid, inner(grid))),
}


@pytest.mark.parametrize("name", ON_CONSTANTS)
def test_products_of_constants_are_reported_with_their_macs(name):
    inner, encode = ON_CONSTANTS[name]
    module = Net(
        lambda self, x: self.last(self.first(x) + encode(self.inner, torch.ones(1, 2, 6, 7)).mean()),
        first=nn.Conv2d(4, 5, 3),
        last=nn.Conv2d(5, 2, 1),
        inner=inner,
    )
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        module(torch.rand(3, *IMAGE))
    analysis = Analysis(graph_of(module, batch=3))
    missing = counter.get_total_flops() // 2 - analysis.totals.macs
    (warning,) = analysis.graph.diagnostics
    assert (warning.rule, warning.severity) == ("uncounted-macs", "note")
    assert f"leave out {missing:,} MACs" in warning.message
    assert analysis.totals.params == sum(each.numel() for each in module.parameters())
    assert graph_of(module, until="last").diagnostics == [warning]
    assert graph_of(module, until="first").diagnostics == []


class Pair(nn.Module):
    def forward(self, image, extra, mask=None):
        joined = torch.cat([image.flatten(1), extra], 1)
        return {"joined": joined, "rest": Result(image if mask is None else image * mask)}


@dataclasses.dataclass
class Result:
    value: torch.Tensor


def test_inputs_are_named_as_in_forward_and_all_returned_tensors_are_outputs():
    graph = graph_of(Pair(), {"image": IMAGE, "extra": "5", "mask": "1x10x12"})
    assert graph.inputs == {"image": IMAGE, "extra": (5,), "mask": (1, 10, 12)}
    assert list(graph.outputs.values()) == [(485,), IMAGE]
    with pytest.raises(UsageError, match="--input extra="):
        graph_of(Pair(), {"image": IMAGE})


@pytest.mark.parametrize("written", ["32", "32x32", "3x32x32", "1x3x32x32", "32x32x3", 32, (3, 32, 32)])
def test_the_first_convolution_gives_the_channels(written):
    assert graph_of(nn.Conv2d(3, 4, 3), written).inputs == {"input": (3, 32, 32)}


def test_no_channels_are_assumed_where_the_input_is_reshaped_first():
    module = Net(lambda net, x: net.conv(x.unsqueeze(1)), conv=nn.Conv1d(1, 2, 3))
    assert graph_of(module, "100").outputs == {"conv": (2, 98)}


def test_a_size_alone_is_enough_once_a_whole_shape_was_given():
    source = read_module(nn.MaxPool2d(2))
    source.build(Overrides(inputs={None: "3x8x8"}))
    assert source.build(Overrides(inputs={None: "20"})).inputs == {"input": (3, 20, 20)}


def meddle(net, x):
    net.calls += 1
    net.seen.append(x)
    net.last = x
    net.conv.weight.data *= 2
    net.conv.bias.data = net.conv.bias.data + 1
    net.conv.weight[0].zero_()
    return net.norm(net.conv(x + torch.randn(IMAGE)))


def test_the_module_is_left_as_it_was():
    module = Net(meddle, conv=nn.Conv2d(4, 4, 1), norm=nn.BatchNorm2d(4), calls=nn.Buffer(torch.zeros(())), seen=[])
    module.conv.eval()
    state, random_state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    assert graph_of(module).diagnostics == []
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert (module.training, module.conv.training, module.norm.training) == (True, False, True)
    assert (module.seen, hasattr(module, "last"), dict(module.conv._forward_hooks)) == ([], False, {})


def test_a_lazy_module_stays_lazy():
    module = nn.LazyLinear(3)
    assert [Analysis(graph_of(module, (size,))).totals.params for size in (5, 6)] == [18, 21]
    assert module.has_uninitialized_params()


@pytest.mark.parametrize(("change", "dtype"), [({"device": "meta"}, "float32"), ({"dtype": torch.float16}, "float16")])
def test_any_device_and_dtype_will_do(change, dtype):
    graph = graph_of(nn.Sequential(nn.Conv2d(4, 2, 1), nn.BatchNorm2d(2)).to(**change))
    assert (Analysis(graph).totals.params, graph.dtype) == (14, dtype)


def lenet(flatten):
    return Net(lambda net, x: net.fc(flatten(net.conv(x))), conv=nn.Conv2d(1, 4, 5), fc=nn.Linear(400, 10))


def insist(_, x):
    assert x.size(-1) == 224, "wrong width"


@pytest.mark.parametrize(
    ("module", "shape", "rule", "layer", "words"),
    [
        (lenet(nn.Flatten()), (1, 16, 16), "wrong-input-size", "fc", "takes 400 features, but 4·12·12 = 576 arrive"),
        (lenet(nn.Flatten()), (3, 14, 14), "wrong-input-size", "conv", "takes 1 channels, but 3 arrive in 3×14×14"),
        (lenet(nn.Flatten()), (1, 4, 4), "kernel-too-large", "conv", "5×5 kernel does not fit the 4×4 input"),
        (lenet(lambda x: x.view(-1, 400)), (1, 16, 16), "shape-mismatch", "reshape", "a sample has 4·12·12 = 576"),
        (lenet(lambda x: x.view(-1, 400)), (1, 24, 24), "shape-mismatch", "reshape_2", "4·20·20 = 1,600"),
        (nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(4, 4, 1)), (1, 1, 1), "kernel-too-large", "0", "2×2"),
        (nn.Sequential(nn.BatchNorm2d(3)), IMAGE, "wrong-input-size", "0", "takes 3 channels, but 4 arrive"),
        (nn.Sequential(nn.MaxPool2d(2)), (12,), "wrong-rank", "0", "works in 2-D, but gets 12"),
        (Net(lambda _, x: x + x[..., 1:]), IMAGE, "shape-mismatch", "add", "4×10×12 (x) with 4×10×11 (slice)"),
        (Net(lambda _, x: torch.cat([x, x[..., 1:]], 1)), IMAGE, "shape-mismatch", "concat", "4×10×11"),
        (nn.Sequential(Net(insist)), IMAGE, "invalid-model", "0", "1×4×10×12 (batch first): AssertionError: wrong"),
        (Net(lambda _, x: exit(3)), IMAGE, "invalid-model", "Net", "sys.exit(3)"),
        (Net(lambda _, x: None), IMAGE, "invalid-model", None, "returns no tensor"),
        (Net(lambda _, x: x if x[:, 0].tolist() else -x), IMAGE, "unsupported-op", "Net", "depend on the data"),
        (Net(lambda _, x: torch.tensor(x.numpy())), IMAGE, "unsupported-op", "Net", "depend on the data"),
        (Net(lambda _, x: x.nonzero()), IMAGE, "unsupported-op", "Net", "`nonzero`"),
    ],
)
def test_a_fault_names_its_layer_and_shapes(module, shape, rule, layer, words):
    fault = fault_of(module, shape)
    assert (fault.rule, fault.layer) == (rule, layer)
    assert words in fault.message


def test_a_branch_on_the_data_is_refused_even_if_the_module_catches_that():
    def branch(_, x):
        try:
            return x.relu() if x.sum() > 0 else x
        except Exception:
            return x.tanh()

    assert "depend on the data" in graph_of(Net(branch)).diagnostics[-1].message


def test_every_unknown_operator_is_listed_and_until_stops_before_them():
    module = Net(
        lambda net, x: net.conv(x).renorm(2, 1, 1).relu().renorm(2, 2, 1).cross(x[:, :3], 1), conv=nn.Conv2d(4, 3, 1)
    )
    messages = [fault.message for fault in graph_of(module).diagnostics]
    assert messages == ["cnncalc can't read `renorm` (renorm, renorm_2), `cross` (cross)"]
    assert Analysis(graph_of(module, until="conv")).totals.params == 15
