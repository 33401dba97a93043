"""Convolutions and matrix products of constants alone, such as a learned position encoding.

PyTorch runs them once a pass, whatever the batch. A layer's cost is for each sample, so no layer can stand for them.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.shape import Shape
from cnncalc.formats.pytorch.read.trace import ConstantWork, Operation
from cnncalc.graph import Origin

# These are taken apart even on constants, to find the products in them.
HOLD_PRODUCTS = ("einsum", "tensordot", "linalg_matmul", "linalg_multi_dot", "scaled_dot_product_attention")
# For each matrix product, the place of its left factor among the tensors that it takes.
_LEFT_FACTOR = {"linear": 0, "matmul": 0, "mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1}


def count_macs(operation: Operation, result: Shape) -> int:
    name, operands = operation.name, operation.values()
    if name in _LEFT_FACTOR:
        return prod(result) * operands[_LEFT_FACTOR[name]].shape[-1]
    if name.startswith("conv") and "weight" in operation.arguments:
        transposed = "transpose" in name or operation.arguments.get("transposed")
        return prod(operands[0].shape if transposed else result) * prod(operands[1].shape[1:])
    return 0


def left_out_warning(path: str, work: Sequence[ConstantWork]) -> Diagnostic:
    """Otherwise the total would be below PyTorch's own count for no visible reason."""
    total, places = sum(each.macs for each in work), [each.place for each in work]
    message = f"the totals leave out {total:,} MACs that `forward` spends on constants alone, in {listed(places)}"
    help = "add them once for each pass, whatever the batch; or compute those tensors once and keep them as buffers"
    return Origin().diagnostic(path, "uncounted-macs", message, help, work[0].place, "warning")


def listed(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:3]) + (f" and {len(distinct) - 3} more" if len(distinct) > 3 else "")
