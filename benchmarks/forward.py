"""The NumPy backend beside PyTorch: whole networks, single kernels, and `verify` as a whole process.

    python benchmarks/forward.py [networks] [kernels] [process] [--only TEXT]

PyTorch runs what `cnncalc convert --to pytorch` writes, in eval and inference mode. Both sides use their default
threads (OMP_NUM_THREADS sets both) and have their weights ready. Each figure is the best of several turns.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cnncalc import layers
from cnncalc.backend import ForwardPass, RandomWeights
from cnncalc.graph import Builder, Graph
from cnncalc.interop.pytorch.writer import write
from cnncalc.loading import open_source
from cnncalc.overrides import Overrides

NETWORKS = ("resnet50", "vgg16", "mobilenet_v2", "unet", "r3d_18", "tcn")
IMAGE, SMALL, VIDEO, SIGNAL = (64, 112, 112), (512, 14, 14), (32, 16, 56, 56), (64, 16_000)
THREE = {"kernel": (3,), "padding": ((1, 1),)}
DOUBLE = (Fraction(2),)

# A name, the layer, its inputs' shapes and the batch.
KERNELS = [
    ("conv 3×3", layers.Conv(filters=64, **THREE), [IMAGE], 1),
    ("conv 3×3, deep", layers.Conv(filters=512, **THREE), [SMALL], 1),
    ("conv 3×3, batch 64", layers.Conv(filters=32, **THREE), [(32, 32, 32)], 64),
    ("conv 3×3, 1000×1000×3", layers.Conv(filters=16, **THREE), [(3, 1000, 1000)], 1),
    ("conv 5×5, grey", layers.Conv(filters=6, kernel=(5,)), [(1, 28, 28)], 64),
    ("conv 3×3, one filter", layers.Conv(filters=1, **THREE), [IMAGE], 1),
    ("conv 7×7, stride 2", layers.Conv(filters=64, kernel=(7,), stride=(2,), padding=((3, 3),)), [(3, 224, 224)], 1),
    ("conv 1×1", layers.Conv(filters=256, kernel=(1,)), [IMAGE], 1),
    ("conv, 32 groups", layers.Conv(filters=128, groups=32, **THREE), [(128, 56, 56)], 1),
    ("conv, dilation 12", layers.Conv(filters=256, kernel=(3,), dilation=(12,), padding="same"), [(512, 33, 33)], 1),
    ("conv 1-D", layers.Conv(filters=64, kernel=(3,), dilation=(64,), padding="causal"), [SIGNAL], 1),
    ("conv 3-D", layers.Conv(filters=32, **THREE), [VIDEO], 1),
    ("depthwise 3×3", layers.DepthwiseConv(**THREE), [IMAGE], 1),
    ("depthwise, 16 channels", layers.DepthwiseConv(**THREE), [(16, 224, 224)], 1),
    ("depthwise, stride 2", layers.DepthwiseConv(stride=(2,), **THREE), [IMAGE], 1),
    ("depthwise 7×7", layers.DepthwiseConv(kernel=(7,), padding=((3, 3),)), [(96, 56, 56)], 1),
    ("depthwise, multiplier 2", layers.DepthwiseConv(multiplier=2, **THREE), [IMAGE], 1),
    ("separable_conv", layers.SeparableConv(filters=128, **THREE), [IMAGE], 1),
    ("locally_connected", layers.LocallyConnected(filters=16, kernel=(3,)), [(16, 55, 55)], 1),
    ("conv_transpose 2×2", layers.ConvTranspose(filters=32, kernel=(2,), stride=(2,)), [IMAGE], 1),
    ("conv_transpose 4×4", layers.ConvTranspose(filters=32, kernel=(4,), stride=(2,), padding="same"), [IMAGE], 1),
    ("conv_transpose to RGB", layers.ConvTranspose(filters=3, kernel=(4,), stride=(2,), padding="same"), [IMAGE], 1),
    ("conv_transpose 3-D", layers.ConvTranspose(filters=16, stride=(2,), **THREE), [VIDEO], 1),
    ("dense", layers.Dense(units=4096), [(4096,)], 1),
    ("dense, batch 64", layers.Dense(units=1000), [(2048,)], 64),
    ("dense on channels", layers.Dense(units=256, axis=0), [IMAGE], 1),
    ("embedding", layers.Embedding(vocabulary=10_000, size=128), [(500,)], 16),
    ("matmul", layers.Matmul(), [(8, 196, 64), (8, 64, 196)], 1),
    ("maxpool 2×2", layers.MaxPool(kernel=(2,)), [IMAGE], 1),
    ("maxpool 3×3", layers.MaxPool(stride=(2,), **THREE), [IMAGE], 1),
    ("maxpool, 3 channels", layers.MaxPool(kernel=(2,)), [(3, 1000, 1000)], 1),
    ("maxpool 1-D", layers.MaxPool(kernel=(4,)), [SIGNAL], 1),
    ("avgpool 3×3", layers.AvgPool(stride=(1,), **THREE), [IMAGE], 1),
    ("avgpool 3-D", layers.AvgPool(kernel=(2,)), [VIDEO], 1),
    ("adaptive_avgpool", layers.AdaptiveAvgPool(size=(6,)), [IMAGE], 1),
    ("adaptive_maxpool", layers.AdaptiveMaxPool(size=(7,)), [IMAGE], 1),
    ("global_avgpool, 3 channels", layers.GlobalAvgPool(), [(3, 1000, 1000)], 1),
    ("softmax, 2 classes", layers.Softmax(), [(2, 512, 512)], 1),
    ("groupnorm", layers.GroupNorm(groups=8), [IMAGE], 1),
    ("prelu", layers.PRelu(per_channel=True), [IMAGE], 1),
    ("math", layers.Math(op="exp"), [IMAGE], 1),
    ("clip", layers.Clip(min=-1, max=1), [IMAGE], 1),
    ("reduce", layers.Reduce(op="l2", axes=(0,)), [IMAGE], 1),
    ("multiply by a gate", layers.Multiply(), [IMAGE, (64, 1, 1)], 1),
    ("concat of 1,000", layers.Concat(), [(4, 16, 16)] * 1000, 1),
    ("pad", layers.Pad(amount=((3, 3),), mode="reflect"), [IMAGE], 1),
    ("upsample nearest", layers.Upsample(scale=DOUBLE), [IMAGE], 1),
    ("upsample linear", layers.Upsample(scale=DOUBLE, mode="linear"), [IMAGE], 1),
    ("upsample cubic", layers.Upsample(scale=DOUBLE, mode="cubic"), [(3, 512, 512)], 1),
    ("pixel_shuffle", layers.PixelShuffle(factor=2), [IMAGE], 1),
    ("pixel_unshuffle", layers.PixelUnshuffle(factor=2), [IMAGE], 1),
    ("channel_shuffle", layers.ChannelShuffle(groups=2), [IMAGE], 1),
]
# The layers that need no arguments. Those that PyTorch does as a view have nothing to time.
KERNELS += [
    (name, layer(), [IMAGE] * layer.input_count[0], 1)
    for name, layer in layers.LAYER_TYPES.items()
    if not any(argument.required for argument in layer.arguments.values())
    and name not in ("constant", "dropout", "identity", "flatten", "slice", "crop")
    and name not in ("prelu", "clip", "pad", "upsample", "matmul")
]


class Comparison(NamedTuple):
    """Seconds, or bytes."""

    ours: float
    pytorch: float

    @property
    def ratio(self) -> float:
        """Below 1 where cnncalc takes less."""
        return self.ours / self.pytorch


class _ReadyWeights(RandomWeights):
    def __init__(self) -> None:
        super().__init__(0)
        self._made = {}

    def make(self, key, *arguments):
        if key not in self._made:
            self._made[key] = super().make(key, *arguments)
        return self._made[key]


def compare_forward(graph: Graph, turns: int = 5) -> Comparison:
    """One forward pass. Each side reads its inputs in its own order in memory, as it would inside a network."""
    import torch

    namespace: dict = {}
    exec(write(graph), namespace)
    module = list(namespace.values())[-1]().eval()
    weights, generator = _ReadyWeights(), np.random.default_rng(0)
    takes_codes = isinstance(graph.nodes[0].layer, layers.Embedding)
    inputs = {
        name: np.moveaxis(generator.random((graph.batch, *shape[1:], shape[0]), np.float32), -1, 1)
        for name, shape in graph.inputs.items()
    }
    if takes_codes:
        inputs = {name: np.floor(values * graph.nodes[0].layer.vocabulary) for name, values in inputs.items()}
    tensors = [torch.tensor(values.copy(), dtype=torch.long if takes_codes else None) for values in inputs.values()]
    with torch.inference_mode():
        sides = (lambda: list(ForwardPass(graph, weights, inputs)), lambda: module(*tensors))
        times = [[_best_time(side) for side in sides] for _ in range(turns)]
    return Comparison(*map(min, zip(*times, strict=True)))


def _best_time(work: Callable[[], object]) -> float:
    time.sleep(0.15)  # the other side's idle threads spin for a while
    times: list[float] = []
    while len(times) < 2 or sum(times) < 0.1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def network_ratios(names: tuple[str, ...] = NETWORKS) -> dict[str, Comparison]:
    return {name: compare_forward(_bundled(name)) for name in names}


def kernel_ratios(only: str = "") -> dict[str, Comparison]:
    results = {}
    for name, layer, shapes, batch in KERNELS:
        if only in name:
            builder = Builder("kernel", "kernel", Overrides())
            builder.add("layer", layer, tuple(builder.add_input(f"x{at}", shape) for at, shape in enumerate(shapes)))
            results[name] = compare_forward(builder.finish(["layer"], batch), turns=2)
    return results


def process_ratios(name: str = "resnet50", turns: int = 5) -> tuple[Comparison, Comparison]:
    """The time and the peak memory of `cnncalc verify`, beside importing PyTorch, building and one forward pass."""
    graph = _bundled(name)
    shapes = [(graph.batch, *shape) for shape in graph.inputs.values()]
    run = (
        "network = list(globals().values())[-1]().eval()\nimport torch\n"
        f"with torch.inference_mode():\n    network(*map(torch.randn, {shapes}))\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "network.py")
        script.write_text(write(graph) + run, encoding="utf-8")
        commands = ([Path(sys.executable).with_name("cnncalc"), "verify", name], [sys.executable, script])
        runs = [[_run_process(command) for command in commands] for _ in range(turns)]
    seconds, peaks = (Comparison(*np.min(runs, axis=0)[:, figure].tolist()) for figure in (0, 1))
    return seconds, peaks


def _run_process(command: list) -> tuple[float, int]:
    # A child's peak counts the process that forked it, so a small one stands between.
    probe = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, peak = subprocess.check_output([sys.executable, "-S", "-c", probe, *map(os.fspath, command)]).split()
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024)


def _bundled(name: str) -> Graph:
    return open_source(name).build(Overrides())


def _show(results: dict[str, Comparison], unit: str = "ms", scale: float = 1e3) -> None:
    print(f"{'':28}{'cnncalc':>13}{'PyTorch':>13}{'ratio':>8}")
    for name, each in sorted(results.items(), key=lambda item: -item[1].ratio):
        print(f"{name:28}{each.ours * scale:9.2f} {unit:3}{each.pytorch * scale:9.2f} {unit:3}{each.ratio:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["networks", "kernels", "process"])
    parser.add_argument("--only", default="", help="the networks or kernels whose name holds this text")
    options = parser.parse_args()
    if "networks" in options.parts:
        _show(network_ratios(tuple(name for name in NETWORKS if options.only in name)))
    if "kernels" in options.parts:
        _show(kernel_ratios(options.only))
    if "process" in options.parts:
        seconds, peaks = process_ratios()
        _show({"verify resnet50, time": seconds})
        _show({"verify resnet50, memory": peaks}, "MiB", 2**-20)


if __name__ == "__main__":
    main()
