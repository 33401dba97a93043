"""What does not depend on the batch: each layer's facts and type, the gradients that it owes, and what dies when."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.core.dtypes import DTYPE_BITS
from cnncalc.core.shape import Shape
from cnncalc.graph import Graph, Node
from cnncalc.layers.backward import NO_GRADIENT, Backward, Kept, Operand, Precision
from cnncalc.layers.base import Layer, Shapes

AUTOCAST_DTYPES = frozenset({"float32", "float16", "bfloat16"})
DIFFERENTIABLE_DTYPES = AUTOCAST_DTYPES | {"float64", "complex32", "complex64", "complex128"}
_MOST_ERRORS = 5


class Operation(NamedTuple):
    node: Node
    facts: Backward
    dtype: str  # that it computes in
    wanted: frozenset[Operand]  # the operands that it must give a gradient
    batched: bool  # false for what comes from constants alone
    released: list[str]  # the values that the program lets go of afterwards
    unclaimed: frozenset[Operand] = frozenset()  # those that it prepares a gradient for, though none ever comes back


def plan(graph: Graph, amp: bool) -> list[Operation]:
    """Raises `ModelError` for a layer that can't be trained through."""
    dtypes = {value.name: value.dtype for value in graph.input_values}  # as they are under autocast
    batched, scalars, differentiated = set(dtypes), set[str](), set[str]()
    operations, errors = [], []
    for node, known, released in zip(graph.nodes, _facts(graph), _released(graph), strict=True):
        facts, dtype = known or NO_GRADIENT, node.dtype
        owed: list[Operand] = [name for name, array in node.arrays.items() if array.trainable]
        if (owed or not known) and (fault := _fault(graph, node, known, differentiated)):
            errors.append(fault)
        if facts.gradient:
            owed += [place for place, source in enumerate(node.sources) if source in differentiated]
        wanted = frozenset(() if node.detached else owed)
        if amp and dtype in AUTOCAST_DTYPES and not _is_cast(graph, node):
            dtype = _autocast(node, facts.precision, [dtypes[each] for each in node.sources if each not in scalars])
        is_batched = not batched.isdisjoint(node.sources)
        for name, shape, own_dtype in node.outputs:
            if amp:
                dtypes[name] = dtype if own_dtype == node.dtype else own_dtype
            if is_batched:
                batched.add(name)
            elif shape == (1,) and not wanted:
                scalars.add(name)
            if wanted and own_dtype in DIFFERENTIABLE_DTYPES:
                differentiated.add(name)
        operations.append(Operation(node, facts, dtype, wanted, is_batched, released))
    if errors:
        raise ModelError(errors[:_MOST_ERRORS])
    return _only_towards_the_loss(operations, differentiated.intersection(graph.output_names))


def _facts(graph: Graph) -> Iterator[Backward | None]:
    """Each layer's, with what follows from the way in which the model calls it."""
    views, computed = set(), dict(graph.computed)
    for node in graph.nodes:
        if facts := _layers_facts(node.layer, node.input_shapes, node.shape):
            if facts.output != "new" and (node.name in graph.copies or _is_cast(graph, node)):
                facts = facts._replace(output="new")
            if node.overwrites and node.sources[0] in views:  # autograd copies the gradient of the view's base, twice
                facts = facts._replace(temporaries=facts.temporaries + 2, temporaries_for=(), as_view=True)
            if facts.as_view or (facts.output != "new" and not node.layer.passes_on):
                views.add(node.name)
            if computed and facts.keeps:
                size = sum([computed.pop(each.key)[0] for each in node.arrays.values() if each.key in computed])
                made = Kept("what it computes from its weights", size=size, dtype=node.dtype, per_sample=False)
                facts = facts._replace(keeps=(*facts.keeps, made)) if size else facts
        yield facts


def _is_cast(graph: Graph, node: Node) -> bool:
    facts = _layers_facts(node.layer, node.input_shapes, node.shape)
    return bool(facts and facts.output != "new" and node.sources) and node.dtype != graph.values[node.sources[0]].dtype


@lru_cache(maxsize=4096)
def _layers_facts(layer: Layer, inputs: Shapes, output: Shape) -> Backward | None:
    return layer.backward(inputs, output)


def _fault(graph: Graph, node: Node, facts: Backward | None, differentiated: set[str]) -> Diagnostic | None:
    learned = [array.dtype for array in node.arrays.values() if array.trainable]
    if facts is None and not node.detached and (learned or not differentiated.isdisjoint(node.sources)):
        message = f"what {node.name} keeps for the backward pass is not known, so training memory would be too low"
        help = "write it out in layers that cnncalc knows, or `--freeze` it and all before it"
    elif not DIFFERENTIABLE_DTYPES.issuperset(learned):
        message = f"{node.name} has {min({*learned} - DIFFERENTIABLE_DTYPES)} weights, which can't be trained"
        help = "add `--dtype float32` for the model as it was before quantisation"
    else:
        return None
    return node.origin.diagnostic(graph.path, "cannot-train", message, help, node.name)


def _autocast(node: Node, precision: Precision, arriving: list[str]) -> str:
    if precision == "half":
        return "float16" if node.dtype == "float32" else node.dtype
    if precision == "full":
        return "float32"
    if node.overwrites:
        arriving = arriving[:1]
    elif precision == "operands":
        arriving += [array.dtype for array in node.arrays.values()]
    return max([each for each in arriving if each in AUTOCAST_DTYPES], key=DTYPE_BITS.__getitem__, default=node.dtype)


def _only_towards_the_loss(operations: list[Operation], reached: set[str]) -> list[Operation]:
    """A layer that no gradient comes back to owes none, and what it kept dies with its output."""
    for index in reversed(range(len(operations))):
        node, _, _, wanted, *_ = operations[index]
        if node.name in reached or any(value.name in reached for value in node.outputs):
            reached.update([node.sources[each] for each in wanted if isinstance(each, int)])
        elif wanted:
            operations[index] = operations[index]._replace(wanted=frozenset(), unclaimed=wanted)
    return operations


def _released(graph: Graph) -> list[list[str]]:
    """As it was seen, or else: a caller holds a block's input until the block returns, however early it is done."""
    steps = {node.name: step for step, node in enumerate(graph.nodes) if graph.held_until}
    paths = [node.name.split(".") for node in graph.nodes]
    ends: list[list[int]] = [[] for _ in paths]  # for each node, the last step of each block around it
    for step in reversed(range(len(paths))):
        shared = _shared_depth(paths[step], paths[step + 1]) if step + 1 < len(paths) else 0
        ends[step] = (ends[step + 1][:shared] if shared else []) + [step] * (len(paths[step]) + 1 - shared)
    released: list[list[str]] = [[] for _ in paths]
    for step, node in enumerate(graph.nodes):
        for value in node.outputs:
            last = graph.last_use.get(value.name, step)
            if last == len(paths):
                continue
            if value.name not in graph.held_until:
                released[ends[last][_shared_depth(paths[step], paths[last])]].append(value.name)
            elif holder := graph.held_until[value.name]:
                released[max(last, steps.get(holder, len(paths) - 1))].append(value.name)
    return released


def _shared_depth(first: list[str], second: list[str]) -> int:
    depth = 0
    for mine, theirs in zip(first, second, strict=False):
        if mine != theirs:
            break
        depth += 1
    return depth
