"""Each tool's estimate of a training step's memory, beside what PyTorch's tracker counts."""

from __future__ import annotations

import torch
import torchinfo
from peers import build_module, tracked_peak
from tables import memory, table

import cnncalc

BATCHES = {"resnet50": 32, "vgg16": 8, "mobilenet_v2": 64, "convnext_tiny": 32, "unet": 2, "r3d_18": 8}


def row(name: str, batch: int) -> tuple[str, ...]:
    shape = (batch, *cnncalc.analyze(name).graph.input_values[0].shape)
    with torch.device("meta"):
        module = build_module(cnncalc.convert(name, "pytorch"))
        found = torchinfo.summary(module, input_data=torch.empty(shape), verbose=0)
    truth = tracked_peak(module, shape)
    ours = cnncalc.memory(name, "training", batch=batch).record()["totals"]["peak_bytes"]
    theirs = found.total_input + found.total_output_bytes + found.total_param_bytes
    return f"`{name}`", str(batch), memory(truth), *(f"{each / truth - 1:+.1%}" for each in (ours, theirs))


if __name__ == "__main__":
    print(table(("network", "batch", "MemTracker", "cnncalc", "torchinfo"), [row(*each) for each in BATCHES.items()]))
