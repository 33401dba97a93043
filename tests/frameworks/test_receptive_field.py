"""Receptive fields in two dimensions, against the input positions that PyTorch's gradients reach."""

import random

import pytest
import torch
from torch.nn import functional

import cnncalc
from tests.support import figures, spec


def conv(kernel, stride=(1, 1), padding=(0, 0), dilation=(1, 1)):
    item = f"conv: {{K: 1, F: {kernel}, S: {stride}, P: {padding}, dilation: {dilation}}}"
    return item, lambda x: functional.conv2d(x, torch.ones(1, 1, *kernel).double(), None, stride, padding, dilation)


def transposed(kernel, stride, padding=(0, 0)):
    item = f"conv_transpose: {{K: 1, F: {kernel}, S: {stride}, P: {padding}}}"
    return item, lambda x: functional.conv_transpose2d(x, torch.ones(1, 1, *kernel).double(), None, stride, padding)


def pool(kernel, stride, ceil_mode=False):
    item = f"avgpool: {{kernel: {kernel}, stride: {stride}, ceil_mode: {ceil_mode}}}"
    return item, lambda x: functional.avg_pool2d(x, kernel, stride, ceil_mode=ceil_mode)


def upsample(scale, mode):
    item = f"upsample: {{scale: {scale}, mode: {mode}}}"
    return item, lambda x: functional.interpolate(x, scale_factor=scale, mode=mode)


def chain(*steps):
    def run(x):
        for _, step in steps:
            x = step(x)
        return x

    return f"group: [{', '.join(item for item, _ in steps)}]", run


def u_net(name, *steps):
    """Adds the middle of the input to what the steps make of it."""
    item, inner = chain(*steps)

    def run(x):
        y = inner(x)
        top, left = ((old - new) // 2 for old, new in zip(x.shape[2:], y.shape[2:], strict=True))
        return y + x[:, :, top : top + y.shape[2], left : left + y.shape[3]]

    skip = f"crop: {{from: {name}_in, like: {name}_up}}, add: [previous, {name}_up]"
    return f"group: [identity: {{name: {name}_in}}, {{{item}, name: {name}_up}}, {skip}]", run


def measured(run, size):
    """The widest span on each axis, among 24 neighbouring outputs in the middle."""
    image = torch.ones(1, 1, *size, dtype=torch.float64, requires_grad=True)
    output = run(image)[0, 0]
    widest = []
    for axis, length in enumerate(output.shape):
        spans = [0]
        for at in range(length // 2 - 12, length // 2 + 12):
            (gradient,) = torch.autograd.grad(output.select(axis, at).sum(), image, retain_graph=True)
            reached = (gradient[0, 0].abs() > 1e-12).any(1 - axis).nonzero()
            spans += [int(reached.max() - reached.min()) + 1] if len(reached) else []
        widest.append(max(spans))
    return tuple(widest)


def check(network, size):
    item, run = network
    last = figures(spec([1, *size], item, top="layout: channels_first")).layers[-1]
    assert last.receptive_field == measured(run, size)


@pytest.mark.parametrize("size", [(120, 120), (121, 127), (122, 133)])
@pytest.mark.parametrize(
    "up",
    [transposed((2, 2), (2, 2)), transposed((4, 3), (2, 2), (1, 1)), upsample(2, "nearest"), upsample(2, "bilinear")],
)
def test_a_u_net_with_crops(up, size):
    bottom = u_net("inner", pool(2, 2), conv((3, 3)), conv((3, 3)), up)
    check(chain(conv((3, 3)), u_net("outer", pool(2, 2), conv((3, 3)), bottom, conv((3, 3)), up), conv((3, 3))), size)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_chain_on_odd_sizes(seed):
    draw = random.Random(seed)

    def pair(low, high):
        return draw.randint(low, high), draw.randint(low, high)

    makers = [
        lambda: conv(pair(1, 4), pair(1, 2), pair(0, 2), pair(1, 2)),
        lambda: transposed(pair(2, 5), pair(1, 2), pair(0, 1)),
        lambda: pool(pair(2, 3), pair(1, 2), ceil_mode=True),
        lambda: upsample(draw.choice([2, 1.5, (2.0, 0.5)]), draw.choice(["nearest", "bilinear", "bicubic"])),
    ]
    check(chain(*(draw.choice(makers)() for _ in range(3))), (241, 243))


@pytest.mark.parametrize("seed", range(20))
def test_how_far_a_random_network_reads_on_each_side(seed):
    draw = random.Random(seed)

    def convolution():
        kernel = (draw.randint(1, 4), draw.randint(1, 4))
        return conv(kernel, padding=(draw.randint(0, 1), draw.randint(0, 2)), dilation=(draw.randint(1, 2), 1))

    up = draw.choice([transposed((2, 2), (2, 2)), transposed((4, 4), (2, 2), (1, 1)), upsample(2, "bilinear")])
    inner = u_net("inner", pool(2, 2), conv((3, 5)), up)
    item, run = chain(convolution(), u_net("outer", pool(2, 2), conv((3, 3)), inner, up), conv((3, 2), (1, 3)))
    size = (draw.randint(90, 99), draw.randint(130, 139))
    found = cnncalc.field(cnncalc.loads(spec([1, *size], item, top="layout: channels_first")), verify=True)
    image = torch.ones(1, 1, *size, dtype=torch.float64, requires_grad=True)
    output = run(image)[0, 0]
    for axis, figures_of_axis in enumerate(found.axes):
        offsets = []
        for at in range(output.shape[axis] // 2 - 2, output.shape[axis] // 2 + 2):
            (gradient,) = torch.autograd.grad(output.select(axis, at).sum(), image, retain_graph=True)
            offsets += ((gradient[0, 0] > 0).any(1 - axis).nonzero().flatten() - at * (1, 3)[axis]).tolist()
        assert figures_of_axis[1:5] == ((1, 3)[axis], -min(offsets), max(offsets), (4, 12)[axis])
    assert found.verified.tiled_equals_whole


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x) * 2


def with_a_blank_start(x):
    x = x.clone()
    x[:, :, 0] = 0
    return x


def resized_to_the_skip(x):
    return x + functional.interpolate(torch.max_pool1d(x, 2), size=x.shape[-1], mode="linear")


@pytest.mark.parametrize(
    "function",
    [
        with_a_blank_start,
        resized_to_the_skip,
        lambda x: torch.cat([x[:, :, :-3], x.new_ones(len(x), 2, 3)], 2),
        lambda x: torch.avg_pool1d(x, 5, 1, 2)[:, :, : x.shape[-1] - 2],
    ],
)
def test_a_modules_tiles_equal_the_whole(function):
    found, x = cnncalc.field(Function(function), input=(2, 64)), torch.rand(1, 2, 64)
    before, after = found.axes[0].margin_before, found.axes[0].margin_after
    tiles = function(x[..., : 32 + after])[..., :32], function(x[..., 32 - before :])[..., before:]
    assert found.record()["seam_free"]
    assert torch.allclose(torch.cat(tiles, 2), function(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:, :, :32],
        lambda x: x[:, :, -32:],
        lambda x: x[:, :, : x.shape[-1] // 2],
        lambda x: x / x.shape[-1],
        lambda x: functional.pad(x, (0, 256 - x.shape[-1])),
        lambda x: functional.interpolate(x, size=128),
        lambda x: torch.max_pool1d(x, x.shape[-1] // 16),
    ],
)
def test_what_hangs_on_the_inputs_size_is_not_seam_free(function):
    found = cnncalc.field(Function(function), input=(2, 64), verify=True)
    assert not found.record()["seam_free"] and found.passed


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_causality_goes_by_the_way_in_which_a_resize_rounds(mode):
    def function(x):
        return functional.interpolate(functional.interpolate(x, scale_factor=0.5, mode=mode), scale_factor=2, mode=mode)

    positions = torch.arange(64.0).view(1, 1, 64)
    assert cnncalc.field(Function(function), input=(2, 64)).causal == bool((function(positions) <= positions).all())
