"""Refuses a forward pass that is too large before it starts, with a smaller one that has been checked to fit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

from cnncalc.core.diagnostics import CnncalcError, UsageError
from cnncalc.core.overrides import Overrides
from cnncalc.core.quantities import format_bytes
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.graph import Graph, Source
from cnncalc.verification.estimate import Need, estimate

MAX_AXES = 30  # NumPy broadcasts over 32, and kernels add the batch and one more
_MOST_REBUILDS, _MOST_REBUILT_NODES = 40, 200_000

# The same model with other input sizes, written as after `--input`.
Rebuild = Callable[[Mapping[str | None, str]], Graph]


def rebuilder(source: Source, overrides: Overrides) -> Rebuild:
    return lambda sizes: source.build(overrides._replace(inputs=sizes))


class Limits(NamedTuple):
    memory: int
    seconds: int

    def excess(self, needs: list[Need]) -> float:
        """How many times too large a run is; at most 1 if it is allowed."""
        return max(_memory(needs) / self.memory, _nanoseconds(needs) / (self.seconds * 10**9))


@contextmanager
def admitted(graph: Graph, limits: Limits, rebuild: Rebuild | None) -> Iterator[list[Need]]:
    """What each node will need, for a run within this context. Raises `UsageError` if that is past the limits."""
    for name, shape in (*graph.inputs.items(), *[(node.name, node.shape) for node in graph.nodes]):
        if len(shape) > MAX_AXES:
            raise UsageError(f"{name} has {len(shape)} axes, over the limit of {MAX_AXES} for a NumPy forward pass")
    needs = estimate(graph)
    if limits.excess(needs) > 1:
        raise UsageError(f"a forward pass of {graph.name} {_refusal(graph, needs, limits, rebuild)}")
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


def _refusal(graph: Graph, needs: list[Need], limits: Limits, rebuild: Rebuild | None) -> str:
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
    if smaller := _smaller_batch(graph, limits) or (rebuild and _smaller_input(graph, limits, rebuild)):
        advice = f"try `{smaller}`, or raise `{option}`"
    elif need.weight_memory > limits.memory:
        weights = f"the weights at {node.name} alone take {format_bytes(need.weight_memory)}"
        advice = f"{weights}, so {'no smaller `--input` helps; ' * bool(rebuild)}raise `{option}`"
    elif rebuild:
        advice = f"no smaller `--input` was found that builds and fits; raise `{option}`"
    else:
        advice = f"use a smaller input, or raise `{option}`"
    return f"{problem}, over the limit of {limit}; {advice}"


def _smaller_batch(graph: Graph, limits: Limits) -> str | None:
    batches = [graph.batch >> halvings for halvings in range(1, graph.batch.bit_length())]
    fitting = (batch for batch in batches if limits.excess(estimate(graph._replace(batch=batch))) <= 1)
    return next((f"--batch {batch}" for batch in fitting), None)


def _smaller_input(graph: Graph, limits: Limits, rebuild: Rebuild) -> str | None:
    """Tries ever smaller sizes in the present proportions, and last the model's own."""

    def excess_of(built: Graph) -> float:
        return limits.excess(estimate(built._replace(batch=1)))

    def attempt(sizes: Mapping[str | None, str]) -> Graph | None:
        try:
            built = rebuild(sizes)
        except CnncalcError:
            return None
        return built if built.complete else None

    def options(built: Graph) -> str:
        given = _written(graph, _resizable(built))
        words = [f"--input {size if name is None else f'{name}={size}'}" for name, size in given.items()]
        return " ".join(words + ["--batch 1"] * (graph.batch > 1))

    present = _resizable(graph)
    longest = target = max([max(sizes) for sizes in present.values()], default=1)
    # A cost seldom falls faster than the input's volume, so anything larger than this is not worth building.
    promising = _volume(present) / excess_of(graph)
    tries = max(min(_MOST_REBUILDS, _MOST_REBUILT_NODES // len(graph.nodes)), 3)
    while tries and (target := _round_down(target - 1)):
        scaled = {
            name: tuple([max(_round_down(size * target // longest), 1) for size in sizes])
            for name, sizes in present.items()
        }
        if _volume(scaled) <= promising:
            tries -= 1
            if built := attempt(_written(graph, scaled)):
                if (excess := excess_of(built)) <= 1:
                    return options(built)
                promising = _volume(scaled) / excess
    built = attempt({})
    return options(built) if built and excess_of(built) <= 1 else None


def _resizable(graph: Graph) -> dict[str, Shape]:
    """The spatial sizes of the inputs or, if none has any, their lengths."""
    return {name: shape[1:] for name, shape in graph.inputs.items() if len(shape) > 1} or dict(graph.inputs)


def _volume(sizes: Mapping[str, Shape]) -> int:
    return sum(map(prod, sizes.values()))


def _written(graph: Graph, sizes: Mapping[str, Shape]) -> dict[str | None, str]:
    return {name if len(graph.inputs) > 1 else None: format_sizes(each, "x") for name, each in sizes.items()}


def _round_down(size: int) -> int:
    """To three binary digits, since most networks halve their input: 256, 224, 192, 160, 128, 112 and so on."""
    shift = max(size.bit_length() - 3, 0)
    return size >> shift << shift
