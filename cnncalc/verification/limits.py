"""Refuses a forward pass that is too large before it starts, with a smaller one that has been checked to fit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from cnncalc.diagnostics import CnncalcError, UsageError
from cnncalc.graph import Graph
from cnncalc.shape import format_sizes
from cnncalc.verification.estimate import Need, estimate

MAX_MEMORY = 4 * 2**30
MAX_SECONDS = 600
MAX_AXES = 30  # NumPy broadcasts over 32, and kernels add the batch and one more
_REBUILDS = 100

# The same model with other input sizes, written as after `--input`.
Rebuild = Callable[[Mapping[str | None, str]], Graph]


class Limits(NamedTuple):
    memory: int
    seconds: float

    def allow(self, needs: list[Need]) -> bool:
        return _memory(needs) <= self.memory and _seconds(needs) <= self.seconds


def admit(graph: Graph, limits: Limits, rebuild: Rebuild | None) -> list[Need]:
    """What each node will need; raises `UsageError` if that is past the limits."""
    for name, shape in (*graph.inputs.items(), *[(node.name, node.shape) for node in graph.nodes]):
        if len(shape) > MAX_AXES:
            raise UsageError(f"{name} has {len(shape)} axes, over the limit of {MAX_AXES} for a NumPy forward pass")
    needs = estimate(graph)
    if limits.allow(needs):
        return needs
    if _memory(needs) > limits.memory:
        worst, node = max(zip(needs, graph.nodes, strict=True), key=lambda pair: pair[0].memory)
        option, obstacle = "--max-memory", f"{node.name} needs too much at any size"
        problem = f"needs up to {_bytes(worst.memory)} at {node.name}, over the limit of {_bytes(limits.memory)}"
        if worst.weight_memory > limits.memory:
            obstacle = f"the weights alone take {_bytes(worst.weight_memory)}"
    else:
        worst, node = max(zip(needs, graph.nodes, strict=True), key=lambda pair: pair[0].nanoseconds)
        option, obstacle = "--max-seconds", "each takes too long"
        problem = f"would take about {_seconds(needs):,} s, most at {node.name}, over the limit of {limits.seconds:g} s"
    if smaller := _smaller_run(graph, limits, rebuild):
        advice = f"try `{smaller}`, or raise `{option}`"
    elif rebuild:
        advice = f"no smaller `--input` helps, since {obstacle}; raise `{option}`"
    else:
        advice = f"use a smaller input, or raise `{option}`"
    raise UsageError(f"a forward pass of {graph.name} {problem}; {advice}")


def _memory(needs: list[Need]) -> int:
    return max([need.memory for need in needs], default=0)


def _seconds(needs: list[Need]) -> int:
    return -(-sum([need.nanoseconds for need in needs]) // 10**9)


def _bytes(count: int) -> str:
    return f"{count / 2**20:,.1f} MiB"


def _smaller_run(graph: Graph, limits: Limits, rebuild: Rebuild | None) -> str | None:
    """Options under which the model builds and fits."""
    for halvings in range(1, graph.batch.bit_length()):
        if limits.allow(estimate(graph._replace(batch=graph.batch >> halvings))):
            return f"--batch {graph.batch >> halvings}"
    if rebuild is None:
        return None
    for sizes in islice(_smaller_inputs(graph), _REBUILDS):
        try:
            smaller = rebuild(sizes)
        except CnncalcError:
            continue
        if smaller.complete and limits.allow(estimate(smaller._replace(batch=1))):
            options = [f"--input {size if name is None else f'{name}={size}'}" for name, size in sizes.items()]
            return " ".join([*options, *["--batch 1"] * (graph.batch > 1)])
    return None


def _smaller_inputs(graph: Graph) -> Iterator[dict[str | None, str]]:
    """Ever smaller sizes, in the present proportions. They are round in binary, which most networks need."""
    volumes = {name: shape[1:] for name, shape in graph.inputs.items() if len(shape) > 1} or graph.inputs
    longest = max([max(sizes) for sizes in volumes.values()], default=1)
    target = _round_down(longest - 1)
    while target:
        yield {
            name if len(graph.inputs) > 1 else None: format_sizes(
                [max(_round_down(size * target // longest), 1) for size in sizes], "x"
            )
            for name, sizes in volumes.items()
        }
        target = _round_down(target - 1)


def _round_down(size: int) -> int:
    """To three binary digits: 256, 224, 192, 160, 128, 112 and so on."""
    shift = max(size.bit_length() - 3, 0)
    return size >> shift << shift
