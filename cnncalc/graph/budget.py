"""Limits that a spec or a project sets on a model's figures."""

from typing import NamedTuple

from cnncalc.core.memory_settings import MemoryChoices
from cnncalc.graph.node import NO_ORIGIN, Origin

# What a budget may limit, and the figure that it is compared with.
BUDGET_FIGURES = {
    "params": "params",
    "macs": "macs",
    "flops": "flops",
    "weight_memory": "weight_bytes",
    "peak_memory": "peak_bytes",
    "training_memory": "training_bytes",
    "micro_ram": "micro_ram_bytes",
    "micro_flash": "micro_flash_bytes",
}


class Budget(NamedTuple):
    """An upper limit on a figure."""

    figure: str
    limit: int
    origin: Origin = NO_ORIGIN
    memory: MemoryChoices = ()  # what stands beside it
