import os
import subprocess
import sys
from itertools import product
from random import Random

import pytest

import cnncalc

SETTINGS = ("kernel", "stride", "padding", "output_padding")


def positions(type, size, kernel, stride, before, after, extra, dilation=1, ceil_mode=False):
    """The output size, found by sliding the window; None for settings that the frameworks refuse."""
    span = dilation * (kernel - 1) + 1
    if type == "conv_transpose":
        return (size - 1) * stride + span + extra - before - after if extra < max(stride, dilation) else None
    if (type == "maxpool" and max(before, after) > kernel // 2) or span > size + before + after:
        return None
    starts = range(-before, size + after - span + 1, stride)
    hangs_over = ceil_mode and starts[-1] + span < size + after and starts[-1] + stride < size
    return len([start for start in starts if not ceil_mode or start < size]) + hangs_over


def line(size):
    return (1, size)


def flat(solution):
    extra = solution.output_padding[0] if solution.output_padding else 0
    return solution.kernel[0], solution.stride[0], *solution.padding[0], extra


@pytest.mark.parametrize("type", ["conv", "maxpool", "conv_transpose"])
def test_agrees_with_trying_everything(type):
    random = Random(type)
    outcomes = set()
    for _ in range(120):
        size, target = random.randint(1, 12), random.randint(1, 12)
        fixed = {"dilation": random.choice([1, 1, 2, 3])}
        fixed |= {"ceil_mode": random.random() < 0.3} if type == "maxpool" else {}
        draws = {"kernel": (1, 5), "stride": (1, 3), "padding": (0, 2), "output_padding": (0, 1)}
        names = SETTINGS if type == "conv_transpose" else SETTINGS[:3]
        given = {name: random.randint(*draws[name]) for name in names if random.random() < 0.5}
        pairs = [(given["padding"],) * 2] if "padding" in given else [(t // 2, t - t // 2) for t in range(20)]
        every = {
            (kernel, stride, *pair, extra)
            for kernel, stride, pair, extra in product(
                [given["kernel"]] if "kernel" in given else range(1, 14),
                [given["stride"]] if "stride" in given else range(1, 14),
                pairs,
                [given.get("output_padding", 0)] if "output_padding" in given or len(names) == 3 else range(4),
            )
            if positions(type, size, kernel, stride, *pair, extra, **fixed) == target
        }
        found = [flat(each) for each in cnncalc.solve(type, line(size), target, **given, **fixed)]
        case = size, target, given, fixed
        assert found or not every, case
        assert found == sorted(set(found)), case
        for settings in found:
            overhangs = fixed.get("ceil_mode") and positions(type, size, *settings, **fixed) is None
            assert overhangs or positions(type, size, *settings, **fixed) == target, case
        sensible = sorted(each for each in every if is_sensible(type, size, target, *each, fixed["dilation"]))
        if sensible and ("padding" not in given or given["padding"] == 0):
            assert found[0] <= sensible[0], case
            assert is_sensible(type, size, target, *found[0], fixed["dilation"]), case
        outcomes.add(bool(found))
    assert outcomes == {True, False}


def is_sensible(type, size, target, kernel, stride, before, after, extra, dilation):
    span = dilation * (kernel - 1) + 1
    reaches_the_end = type == "conv_transpose" or (target - 1) * stride + span - before >= size
    return stride <= span and before == after < span and reaches_the_end


@pytest.mark.parametrize(
    ("type", "size", "target", "given", "first"),
    [
        ("conv", 227, 55, {"kernel": 11}, (11, 4, 0, 0, 0)),  # AlexNet
        ("conv", 224, 112, {"kernel": 7}, (7, 2, 3, 3, 0)),  # ResNet's stem
        ("conv", 56, 28, {"kernel": 1}, (1, 2, 0, 0, 0)),  # and its shortcut
        ("conv", 32, 28, {}, (5, 1, 0, 0, 0)),  # LeNet
        ("conv", 32, 32, {"kernel": 4, "stride": 1}, (4, 1, 1, 2, 0)),
        ("conv", 32, 1, {}, (32, 1, 0, 0, 0)),
        ("conv", 224, 14, {"padding": 0}, (16, 16, 0, 0, 0)),  # patches
        ("conv", 224, 112, {"kernel": 3, "padding": "same"}, (3, 2, 0, 1, 0)),
        ("maxpool", 224, 112, {}, (2, 2, 0, 0, 0)),
        ("avgpool", 55, 27, {"stride": 2, "padding": 0}, (3, 2, 0, 0, 0)),
        ("conv_transpose", 16, 32, {"kernel": 4}, (4, 2, 1, 1, 0)),  # DCGAN
        ("conv_transpose", 16, 32, {"kernel": 3}, (3, 2, 1, 1, 1)),
        ("conv", 2_000_000_000, 987_654_321, {}, (24_691_360, 2, 0, 0, 0)),
        ("conv", 2**31, 1, {}, (2**31, 1, 0, 0, 0)),
        ("conv_transpose", 1_000, 2_000_000_000, {"padding": 0}, (2_000_000, 2_000_000, 0, 0, 0)),
    ],
)
def test_the_simplest_comes_first(type, size, target, given, first):
    given = given | ({"output_padding": 0} if target > 10**9 else {})
    assert flat(cnncalc.solve(type, line(size), target, top=2, **given)[0]) == first


@pytest.mark.parametrize("size", [32, 2_000_000_000])
def test_a_pool_can_not_enlarge(size):
    assert cnncalc.solve("maxpool", line(size), size + 2) == []


def test_axes_that_differ():
    shared = cnncalc.solve("conv", "480x640x3", "240x320", kernel=3)[0]
    assert (shared.stride, shared.padding, shared.node.shape[1:]) == ((2, 2), ((1, 1), (1, 1)), (240, 320))
    apart = cnncalc.solve("maxpool", (2, 16, 112, 112), (16, 56, 56))[0]
    assert (apart.kernel, apart.stride) == ((1, 2, 2), (1, 2, 2))


def test_a_whole_shape_sets_the_filters():
    assert cnncalc.solve("conv", "32x32x3", "28x28x6")[0].node.shape == (6, 28, 28)
    with pytest.raises(cnncalc.UsageError, match="gives 4 channels, not 6"):
        cnncalc.solve("conv", "8x8x3", "4x4x6", filters=4)


def test_a_fault_that_no_window_mends_is_reported():
    with pytest.raises(cnncalc.ModelError, match="can't split 3 input channels"):
        cnncalc.solve("conv", "8x8x3", 4, groups=2, kernel=20)


def test_equally_simple_solutions_come_in_the_same_order_in_every_process():
    command = [sys.executable, "-m", "cnncalc", "layer", "conv_transpose", "--input=7x9x4", "--output=14x18", "-P1"]
    environments = [os.environ | {"PYTHONHASHSEED": str(seed)} for seed in range(1, 7)]
    assert len({subprocess.check_output(command, env=each) for each in environments}) == 1
