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
