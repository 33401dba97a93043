"""The memory of one eager PyTorch training step on a GPU, from the second step on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from cnncalc.analysis.figures import Analysis, Cost
from cnncalc.analysis.memory.training.plan import Operation, plan
from cnncalc.analysis.memory.training.walk import Saved, Walk
from cnncalc.analysis.memory.use import MemoryUse, Moment, Part
from cnncalc.core.memory_settings import OPTIMIZERS, MemorySettings
from cnncalc.core.quantities import format_bytes, format_count
from cnncalc.core.wording import abridged, counted
from cnncalc.graph import Graph, Node

_BATCH_COUNTER_BYTES = 8  # beside each running mean


class _Step:
    """The operations, and what stays in memory throughout. Neither depends on the batch."""

    def __init__(self, graph: Graph, settings: MemorySettings) -> None:
        self.graph, self.operations = graph, plan(graph, settings.amp)
        held = [(each, name, array) for each in self.operations for name, array in each.node.arrays.items()]
        stored = {array.key: array.bytes for _, _, array in held if array.role != "fixed"}
        self.weights = sum([*stored.values(), *[each.bytes for each in graph.unused_arrays if each.role != "fixed"]])
        self.gradients = sum([stored[key] for key in {array.key for each, name, array in held if name in each.wanted}])
        counters = _BATCH_COUNTER_BYTES * len({array.key for _, name, array in held if name == "running_mean"})
        fixed = sum(
            {
                array.key: array.bytes for each, _, array in held if array.key not in stored and each.node.sources
            }.values()
        )
        copies, passing_copies = OPTIMIZERS[settings.optimizer]
        self.resident = self.weights + copies * self.gradients + counters + fixed
        self.update = (1 + passing_copies) * self.gradients

    def peak(self, walk: Walk, allowance: int = 1) -> int:
        """As if the forward pass held `allowance` times as much."""
        passes = max([0, *walk.forward, *filter(None, walk.backward)]) + (allowance - 1) * max(walk.forward, default=0)
        return self.resident + max(walk.input_bytes + self.update, passes)

    def at_batch(self, batch: int) -> dict[str, int]:
        walk = Walk(self.graph._replace(batch=batch), self.operations)
        return {"peak_bytes": self.peak(walk, self.graph.training_allowance)}


def limited_totals(graph: Graph, settings: MemorySettings) -> dict[str, int]:
    return _Step(graph, settings).at_batch(graph.batch)


def measure(graph: Graph, settings: MemorySettings) -> MemoryUse:
    step, costs = _Step(graph, settings), Analysis(graph).costs
    operations, walk, resident, gradients = step.operations, Walk(graph, step.operations), step.resident, step.gradients
    copies, passing_copies = OPTIMIZERS[settings.optimizer]
    state = copies * gradients
    names = [node.name for node in graph.nodes]
    steps = [Moment(name, resident + size, "forward") for name, size in zip(names, walk.forward, strict=True)]
    backward = zip(names[::-1], walk.backward[::-1], strict=True)
    steps += [Moment(name, resident + size, "backward") for name, size in backward if size is not None]
    steps.append(Moment("optimizer", resident + walk.input_bytes + step.update, "step"))
    walked = zip(operations, costs, walk.saved, walk.forward, walk.backward, strict=True)
    layers = [
        _row(operation, cost, saved, resident + max(forward, back or 0), graph.batch)
        for operation, cost, saved, forward, back in walked
    ]
    totals = {
        "trainable_params": sum([cost.trainable_params for cost in costs]),
        "macs": sum([row["macs"] for row in layers]),
        "weight_bytes": step.weights,
        "gradient_bytes": gradients,
        "optimizer_bytes": state,
        "saved_bytes": sum([row["saved_bytes"] for row in layers]),
        "peak_bytes": step.peak(walk),
    }
    kept = f"{settings.optimizer} keeps {('nothing', 'one copy', 'two copies')[copies]}"
    parts = [
        Part("weights", step.weights, "parameters and buffers" + ", used or not" * bool(graph.unused_arrays)),
        Part("gradients", gradients, f"of {counted(totals['trainable_params'], 'trainable parameter')}"),
        Part("optimizer state", state, kept + ", and one more during its step" * passing_copies),
        Part("saved activations", totals["saved_bytes"], "kept for the backward pass"),
    ]
    notes = list(_notes(graph, operations, totals["macs"], settings))
    cautious = step.peak(walk, graph.training_allowance)
    if graph.training_allowance > 1:
        notes.append(
            f"Exports and Keras models can keep more than their layers show, so a limit is judged on "
            f"{format_bytes(cautious)}, which allows for {graph.training_allowance} times the activations."
        )
    use = MemoryUse(graph, totals, parts, steps, layers, notes, details=settings._asdict())
    return use._replace(fixed_bytes=resident, at_batch=step.at_batch, cautious={"peak_bytes": cautious})


def _row(operation: Operation, cost: Cost, saved: list[Saved], live: int, batch: int) -> dict[str, Any]:
    node, facts, wanted = operation.node, operation.facts, operation.wanted
    if facts.macs is None:
        again = cost.macs * len([each for each in wanted if isinstance(each, int) or each == "weight"])
    else:
        again = batch * sum([macs for operands, macs in facts.macs.items() if not wanted.isdisjoint(operands)])
    return {
        "name": node.name,
        "type": node.layer.type_name,
        "dtype": operation.dtype,
        "trainable_params": cost.trainable_params,
        "macs": cost.macs + again,
        "weight_bytes": cost.weight_bytes,
        "saved_bytes": sum([each.tensor.storage.bytes for each in saved if each.counts]),
        "live_bytes": live,
        "keeps": [
            {"what": each.words(node), "dtype": each.tensor.dtype}
            | {"bytes": each.tensor.storage.bytes, "counted_at": each.tensor.storage.keeper}
            for each in saved
        ],
        "why": facts.why if wanted else "No gradient has to pass through it.",
    }


def _is_attention(graph: Graph, node: Node) -> bool:
    near = graph.users(node.name) if node.layer.type_name == "softmax" else ()
    return any(user.layer.type_name == "matmul" for each in near for user in (each, *graph.users(each.name)))


def _notes(graph: Graph, operations: Sequence[Operation], macs: int, settings: MemorySettings) -> Iterator[str]:
    yield (
        f"One eager PyTorch step{' under autocast' * settings.amp}, of {format_count(macs)} MACs: forward, a loss that "
        "sums the outputs, backward, and the optimizer. It counts the input, and the temporaries that autograd makes."
    )
    yield (
        "It leaves out the labels, your own loss, the CUDA context, cuDNN's workspace and the allocator's slack. With "
        "a limit, --reserve is an allowance for those."
    )
    if not any(each.wanted for each in operations):
        yield "Nothing is trainable, so this is a forward pass alone."
    if estimated := [each.node.name for each in operations if each.wanted and each.facts.estimated]:
        yield f"What is kept by {abridged(estimated)} is an estimate, on the high side."
    if scores := [each.node.name for each in operations if each.wanted and _is_attention(graph, each.node)]:
        yield f"The attention scores of {abridged(scores, 3)} count in full. A fused kernel would not keep them."
