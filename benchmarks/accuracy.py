"""Each tool's parameters and MACs for the hard networks, beside the truth."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import onnx_tool
import torch
import torchinfo
from fvcore.nn import FlopCountAnalysis, parameter_count
from hard_networks import NETWORKS, Network
from peers import export_onnx
from tables import bold_if, table
from timing import scratch_folder
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import cnncalc


class Count(NamedTuple):
    params: int
    macs: int
    products: int  # the share of `macs` in convolutions and matrix products


def by_cnncalc(module: nn.Module, example: torch.Tensor) -> Count:
    totals = cnncalc.analyze(module, input=example.shape[1:]).totals
    return Count(totals.params, totals.macs, totals.macs)


def by_torchinfo(module: nn.Module, example: torch.Tensor) -> Count:
    found = torchinfo.summary(module, input_data=example, verbose=0)
    norms = sum(layer.macs for layer in found.summary_list if isinstance(layer.module, nn.LayerNorm))
    return Count(found.total_params, found.total_mult_adds, found.total_mult_adds - norms)


def by_fvcore(module: nn.Module, example: torch.Tensor) -> Count:
    found = FlopCountAnalysis(module, example).unsupported_ops_warnings(False).uncalled_modules_warnings(False)
    products = sum(found.by_operator()[name] for name in ("conv", "linear", "matmul"))
    return Count(parameter_count(module)[""], int(found.total()), int(products))


def by_onnx_tool(module: nn.Module, example: torch.Tensor) -> Count:
    """The steps of `onnx_tool.model_profile`, which only prints."""
    graph = onnx_tool.Model(export_onnx(module, example, "network.onnx")).graph
    graph.graph_reorder_nodes()
    graph.shape_infer()
    graph.profile(exclude_ops=onnx_tool.NoMacsOps)
    nodes = [node for node in graph.nodemap.values() if node.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul")]
    return Count(int(graph.params), int(graph.macs[0]), int(sum(node.macs[0] for node in nodes)))


TOOLS = {"cnncalc": by_cnncalc, "torchinfo": by_torchinfo, "fvcore": by_fvcore, "onnx-tool": by_onnx_tool}


def check_truth(name: str, network: Network, module: nn.Module, example: torch.Tensor) -> None:
    with FlopCounterMode(display=False) as counter:
        module(example)
    counted = sum(each.numel() for each in module.parameters()), counter.get_total_flops() // 2
    if counted != (network.params, network.macs):
        raise SystemExit(f"{name}: the arithmetic gives {network.params, network.macs}, but PyTorch {counted}")


def prepared(network: Network, bias: bool) -> nn.Module:
    """With every array different, as after training: the ONNX exporter merges equal ones."""
    module = network.build(bias).eval()
    for array in module.parameters():
        nn.init.normal_(array, std=0.02)
    return module


def rows(name: str, network: Network) -> Iterator[tuple[str, ...]]:
    def judged(count: int, truth: int) -> str:
        return bold_if(count != truth, f"{count:,}")

    module, unbiased, example = prepared(network, True), prepared(network, False), torch.randn(1, *network.input)
    check_truth(name, network, module, example)
    yield name, "the truth", f"{network.params:,}", "", f"{network.macs:,}"
    for tool, count in TOOLS.items():
        params, macs, _ = count(module, example)
        alike = count(unbiased, example).products
        yield "", tool, judged(params, network.params), f"{macs:,}", judged(alike, network.macs)


def main() -> None:
    torch.manual_seed(0)
    with scratch_folder():
        found = [row for name, network in NETWORKS.items() for row in rows(name, network)]
    print(table(("network", "tool", "parameters", "MACs as reported", "MACs, like for like"), found, text_columns=2))


if __name__ == "__main__":
    main()
