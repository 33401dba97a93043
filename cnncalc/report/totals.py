"""What the totals are called in tables and plots, and how their amounts are written."""

from __future__ import annotations

from cnncalc.core.quantities import format_bytes, format_count
from cnncalc.search.amounts import is_memory

FIGURE_TITLES = {
    "params": "params",
    "buffers": "buffers",
    "macs": "MACs",
    "flops": "FLOPs",
    "weight_bytes": "weight memory",
    "activation_bytes": "activation memory",
    "peak_bytes": "peak memory",
    "trainable_params": "trainable params",
    "unused_params": "unused params",
    "training_bytes": "training memory",
    "micro_ram_bytes": "micro RAM",
    "micro_flash_bytes": "micro flash",
}


def rounded(figure: str, amount: int) -> str:
    return format_bytes(amount) if is_memory(figure) else format_count(amount)


def in_full(figure: str, amount: int) -> str:
    """As a table shows it: a count whole, and memory with a unit."""
    return format_bytes(amount) if is_memory(figure) else f"{amount:,}"
