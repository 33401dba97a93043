"""Refuses a forward pass that is too large before it starts, with a smaller one that has been checked to fit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from cnncalc.analysis.resizing import Resizer, largest_batch, largest_input
from cnncalc.core.diagnostics import UsageError
from cnncalc.core.quantities import format_bytes
from cnncalc.core.shape import format_sizes
from cnncalc.graph import Graph
from cnncalc.verification.estimate import Need, estimate

MAX_AXES = 30  # NumPy broadcasts over 32, and kernels add the batch and one more


class Limits(NamedTuple):
    memory: int
    seconds: int

    def excess(self, needs: list[Need]) -> float:
        """How many times too large a run is; at most 1 if it is allowed."""
        return max(_memory(needs) / self.memory, _nanoseconds(needs) / (self.seconds * 10**9))


@contextmanager
def admitted(graph: Graph, limits: Limits, resizer: Resizer | None) -> Iterator[list[Need]]:
    """What each node will need, for a run within this context. Raises `UsageError` if that is past the limits."""
    for name, shape in (*graph.inputs.items(), *[(node.name, node.shape) for node in graph.nodes]):
        if len(shape) > MAX_AXES:
            raise UsageError(f"{name} has {len(shape)} axes, over the limit of {MAX_AXES} for a NumPy forward pass")
    needs = estimate(graph)
    if limits.excess(needs) > 1:
        raise UsageError(f"a forward pass of {graph.name} {_refusal(graph, needs, limits, resizer)}")
    try:
        yield needs
    except MemoryError:
        raise UsageError(
            f"a forward pass of {graph.name} needs up to {format_bytes(_memory(needs))}, which this machine did not "
            "grant; set `--max-memory` to what it has, to be shown a size that fits"
        ) from None


def _memory(needs: list[Need]) -> int:
    return max([need.memory for need in needs], default=0)


def _nanoseconds(needs: list[Need]) -> int:
    return sum([need.nanoseconds for need in needs])


def _refusal(graph: Graph, needs: list[Need], limits: Limits, resizer: Resizer | None) -> str:
    turns = list(zip(needs, graph.nodes, strict=True))
    if _memory(needs) > limits.memory:
        need, node = max(turns, key=lambda turn: turn[0].memory)
        option, limit = "--max-memory", format_bytes(limits.memory)
        problem = f"needs up to {format_bytes(need.memory)} at {node.name}"
    else:
        need, node = max(turns, key=lambda turn: turn[0].nanoseconds)
        option, limit = "--max-seconds", f"{limits.seconds:,} s"
        problem = f"would take roughly {-(-_nanoseconds(needs) // 10**9):,} s, the longest at {node.name}"
    need, node = max(turns, key=lambda turn: turn[0].weight_memory)
    if smaller := _smaller_run(graph, limits, resizer):
        advice = f"try `{smaller}`, or raise `{option}`"
    elif need.weight_memory > limits.memory:
        weights = f"the weights at {node.name} alone take {format_bytes(need.weight_memory)}"
        advice = f"{weights}, so {'no smaller `--input` helps; ' * bool(resizer)}raise `{option}`"
    elif resizer:
        advice = f"no smaller `--input` was found that builds and fits; raise `{option}`"
    else:
        advice = f"use a smaller input, or raise `{option}`"
    return f"{problem}, over the limit of {limit}; {advice}"


def _smaller_run(graph: Graph, limits: Limits, resizer: Resizer | None) -> str | None:
    """The options for the largest batch that fits or, if not even one sample does, for the largest input."""
    if batch := largest_batch(graph, lambda built: limits.excess(estimate(built)), 1):
        return f"--batch {batch}"
    built = resizer and largest_input(resizer, lambda built: limits.excess(estimate(built._replace(batch=1))), 1)
    if not built:
        return None
    changed = {name: shape[1:] or shape for name, shape in built.inputs.items() if shape != graph.inputs[name]}
    words = [f"--input {f'{name}=' * (len(graph.inputs) > 1)}{format_sizes(changed[name], 'x')}" for name in changed]
    return " ".join(words + ["--batch 1"] * (graph.batch > 1))
