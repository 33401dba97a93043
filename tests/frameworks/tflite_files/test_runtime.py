"""The planner and the table of kernels against TensorFlow Lite Micro, on files that are made here."""

import random
import struct

import pytest

from tests.formats.tflite.files import RELU, SAME, VALID, Net
from tests.formats.tflite.single_operators import OPERATORS, single
from tests.formats.tflite.support import micro
from tests.frameworks.tflite_files.runtime import arenas

pytest.importorskip("tflite_micro")


def disagreements(folder, nets):
    paths = [net.save(folder / f"{name}.tflite", *outputs) for name, (net, *outputs) in nets.items()]
    found, needs = {}, {}
    for name, path, real in zip(nets, paths, arenas(paths), strict=True):
        totals = micro(path).get("totals")
        if isinstance(real, str) or not totals:
            is_right = isinstance(real, str) and not totals
        else:
            needs[path] = totals["start_ram_bytes"]
            bookkeeping = real.total - real.head
            is_right = totals["activation_bytes"] == real.head
            is_right &= abs(totals["ram_bytes"] - real.total) <= max(0.05 * bookkeeping, 128)
        if not is_right:
            found[name] = totals, real
    started = zip(needs, arenas(list(needs), invoke=False, sizes=list(needs.values())), strict=True)
    return found | {path: f"does not start in {needs[path]}" for path, real in started if isinstance(real, str)}


@pytest.mark.parametrize("dtype", ["int8", "float32", "int16", "uint8"])
def test_each_operator_runs_or_is_refused_as_in_the_runtime(dtype, tmp_path):
    # An int8 RSQRT fails on these values, and the loop here has no int8 scales that would do.
    codes = [code for code in OPERATORS if (code, dtype) not in (("RSQRT", "int8"), ("WHILE", "int8"))]
    assert not disagreements(tmp_path, {code: [single(code, dtype)] for code in codes})


def random_network(seed):
    """Branches in any order, of few sizes so that many tie, and with outputs and dead ends on the way."""
    choose = random.Random(seed)
    net = Net((1, choose.choice([8, 12]), 8, choose.choice([1, 3, 4])), choose.choice(["int8", "int8", "float32"]))
    values = [net.x]
    for _ in range(choose.randint(5, 40)):
        x, kind = choose.choice(values[-6:]), choose.randrange(9)
        alike = [each for each in values if net.shape(each)[:3] == net.shape(x)[:3]]
        channels = choose.choice([2, 4, 4, 8, 9])
        if kind == 0 and net.shape(x)[1] < 16:
            y = net.transposed(x, channels, choose.choice([2, 3]))
        elif kind == 1:
            y = net.pool(x, 2, 2, SAME)
        elif kind == 2:
            y = net.op("ADD", [x, choose.choice([each for each in alike if net.shape(each) == net.shape(x)])])
        elif kind == 3 and net.shape(x)[3] < 32:
            y = net.concat([x, choose.choice(alike)])
        elif kind == 4:
            y = net.op("MUL", [x, net.reduce(x, keep=True)])
        elif kind == 5:
            y = net.depthwise(net.pad(x, (0, 0), (1, 1), (1, 1), (0, 0)), padding=VALID)
        elif kind == 6:
            y = net.reshape(x, *net.shape(x))
        else:
            y = net.conv(x, channels, choose.choice([1, 3]), activation=RELU)
        values.append(y)
    return [net, *dict.fromkeys([values[-1], *choose.sample(values[1:], choose.randrange(3))])]


def test_random_networks_get_the_runtimes_arena(tmp_path):
    assert not disagreements(tmp_path, {f"net{seed}": random_network(seed) for seed in range(120)})


def test_a_long_thin_network_needs_more_to_start_than_to_run(tmp_path):
    net = Net((1, 2, 2, 2))
    x = net.x
    for _ in range(40):
        x = net.conv(x, 2)
    totals = micro(path := net.save(tmp_path / "thin.tflite"))["totals"]
    assert totals["start_ram_bytes"] > totals["ram_bytes"] + 4096
    enough, short = arenas([path] * 2, sizes=[totals["start_ram_bytes"], totals["start_ram_bytes"] - 512])
    assert (isinstance(enough, str), isinstance(short, str)) == (False, True)


def test_unusual_files_get_the_runtimes_arena_or_its_refusal(tmp_path):
    nets = {
        f"{code}-{weights}": [single(code, dtype, weights)]
        for code in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
        for dtype, weights in [("int8", "int4"), ("float32", "int8"), ("float32", "float16")]
    }

    def new(name, shape=(1, 8, 6, 4)):
        nets[name] = [net := Net(shape)]
        return net

    net = new("placed beforehand")
    net.conv(net.conv(net.x, 8), 2)
    offsets = [1024, *[-1] * (len(net.tensors) - 2), 16]
    net.metadata["OfflineMemoryAllocation"] = struct.pack(f"<{3 + len(offsets)}i", 1, 0, len(offsets), *offsets)
    net = new("unused tensors")
    net.inputs.append(net.tensor((1, 500)))
    net.tensor((1, 300))
    net.tensor((1, 900))
    net.conv(net.x, 2)
    for count in (10, 11):
        net = new(f"joins {count}")
        net.concat([net.x] * count)
    for rank in (5, 6):
        net = new(f"transposes {rank}", (1, *[2] * (rank - 1)))
        net.op("TRANSPOSE", [net.x, net.ints(0, *range(rank - 1, 0, -1))])
    net = new("slices 5", (1, 2, 2, 2, 2))
    net.op("STRIDED_SLICE", [net.x, net.ints(*[0] * 5), net.ints(1, 1, 2, 2, 2), net.ints(*[1] * 5)], (1, 1, 2, 2, 2))
    assert not disagreements(tmp_path, nets)


def test_a_streaming_model_gets_the_runtimes_planned_part(tmp_path):
    net = Net((1, 3, 1, 40))
    net.conv(net.remembered(net.conv(net.remembered(net.x, 2), 32, (3, 1), padding=VALID), 4), 8, (5, 1), padding=VALID)
    (real,) = arenas([path := net.save(tmp_path / "stream.tflite")], invoke=False)
    totals = micro(path)["totals"]
    assert totals["activation_bytes"] == real.head
    assert totals["ram_bytes"] == pytest.approx(real.total, rel=0.15)
