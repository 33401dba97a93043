"""PyTorch's side of a comparison: the code that `cnncalc convert --to pytorch` writes, and its ONNX export."""

from __future__ import annotations

import warnings

import torch


def build_module(source: str) -> torch.nn.Module:
    namespace: dict = {}
    exec(source, namespace)
    return list(namespace.values())[-1]().eval()


def export_onnx(module: torch.nn.Module, example: torch.Tensor, path: str) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but needs no further package
        torch.onnx.export(module, (example,), path, dynamo=False)
    return path


def tracked_peak(module: torch.nn.Module, shape: tuple[int, ...]) -> int:
    """The most bytes alive in a second step of Adam, by PyTorch's own tracker. The module is on the meta device."""
    from torch.distributed._tools.mem_tracker import MemTracker

    optimizer = torch.optim.Adam(module.train().parameters(), foreach=True)  # as on a GPU
    example, tracker = torch.empty(shape, device="meta"), MemTracker()
    tracker.track_external(module, optimizer, example)
    with tracker:
        for _ in range(2):
            module(example).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
            tracker.reset_mod_stats()
    return tracker.get_tracker_snapshot("peak")[example.device]["Total"]
