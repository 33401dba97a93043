"""Walks the forward and the backward pass as eager PyTorch does, and notes the most that is alive in each step."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import prod
from typing import NamedTuple

from cnncalc.analysis.memory.training.plan import DIFFERENTIABLE_DTYPES, Operation
from cnncalc.analysis.memory.training.tensors import Heap, Tensor, weightless
from cnncalc.graph import Array, Graph, Node
from cnncalc.layers.backward import OUTPUT, Kept, Operand


class Saved(NamedTuple):
    """A tensor that a layer keeps."""

    kept: Kept
    tensor: Tensor
    counts: bool  # false if an earlier layer keeps its storage too
    original: Tensor | None  # if it stands for an input: that input as it arrived

    def words(self, node: Node) -> str:
        what, tensor, original = self.kept.what, self.tensor, self.original
        if isinstance(what, str) or original is None:
            if self.kept.size is not None:
                return str(what)
            return "its output" if what == OUTPUT else f"a {tensor.dtype} copy of its {what}"
        words = f"its input {node.sources[what]}" if node.sources[1:] else "its input"
        if tensor.storage is original.storage:
            return words
        return f"a {f'{tensor.dtype} ' * (tensor.dtype != original.dtype)}copy of {words}"


class Walk:
    """Lists follow the order of the operations. Weights and the optimizer's state are not on the heap."""

    def __init__(self, graph: Graph, operations: Sequence[Operation]) -> None:
        self._graph, self._heap = graph, Heap()
        self._values = {
            value.name: self._heap.make(graph.batch * prod(value.shape), value.dtype) for value in graph.input_values
        }
        self._cast_weights: dict[Hashable, Tensor] = {}
        self._gradients: dict[Hashable, Tensor] = {}  # by a value's name, or by an array's key in a tuple
        # What is kept on a path that does not reach the loss lives for as long as any value on such a path does.
        self._unclaimed: list[Tensor] = []
        self._dead_ends: set[str] = set()
        self.input_bytes = self._heap.bytes
        self.saved: list[list[Saved]] = []
        self.forward = [self._forward(operation) for operation in operations]
        self._heap.drop(*self._cast_weights.values())
        self._take_loss(operations)
        self._heap.peak()
        steps = reversed(list(zip(operations, self.saved, strict=True)))
        self.backward = [self._backward(operation, saved) for operation, saved in steps][::-1]

    def _forward(self, operation: Operation) -> int:
        node, facts, dtype, wanted, batched, released, unclaimed = operation
        wanted = wanted or unclaimed
        heap, values, samples = self._heap, self._values, self._graph.batch if batched else 1
        operands: dict[Operand, Tensor] = {
            place: self._prepared(values[source], operation) for place, source in enumerate(node.sources)
        }
        if facts.precision == "half":
            operands |= {name: self._cast(each, dtype) for name, each in node.arrays.items() if each.dtype != dtype}
        size = samples * prod(node.shape)
        overwrites = (
            node.overwrites and facts.output == "new" and (operands[0].size, operands[0].dtype) == (size, dtype)
        )
        if not node.sources:
            is_counted = size == 1 or any(array.role != "fixed" for array in node.arrays.values())
            output = weightless(size, dtype) if is_counted else heap.make(size, dtype)
        elif overwrites or facts.output != "new":
            output = Tensor(
                heap.hold(operands[0]).storage, size, dtype, operands[0].strided or facts.output == "strided"
            )
        else:
            output = heap.make(size, dtype)
        values[node.name] = output
        for value in node.outputs[1:]:
            values[value.name] = heap.make(
                samples * prod(value.shape), dtype if value.dtype == node.dtype else value.dtype
            )
        saved, unneeded = [], list(operands.values())
        if facts.partial_results:
            unneeded.append(heap.make(size * facts.partial_results, dtype))
        for kept in (overwrites and facts.keeps_in_place) or facts.keeps:
            is_needed = not wanted.isdisjoint(kept.needed_by) if kept.needed_by else bool(wanted)
            if kept.size is not None:
                tensor = heap.make(kept.size * (samples if kept.per_sample else 1), kept.dtype or dtype)
                unneeded.append(tensor)
            elif is_needed and overwrites and kept.what == 0:
                unneeded.append(tensor := heap.make(size, dtype))
            elif kept.what == OUTPUT or kept.what in operands:
                tensor = operands.get(kept.what, output)
            else:
                continue
            if is_needed and unclaimed:
                self._unclaimed.append(heap.hold(tensor))
            elif is_needed and tensor.storage.bytes:
                original = values[node.sources[kept.what]] if isinstance(kept.what, int) else None
                saved.append(Saved(kept, heap.hold(tensor), not tensor.storage.keeper, original))
                tensor.storage.keeper = tensor.storage.keeper or node.name
        self.saved.append(saved)
        heap.drop(*unneeded, *[values[name] for name in released])
        if unclaimed or self._dead_ends:
            self._dead_ends.update([value.name for value in node.outputs if unclaimed])
            self._dead_ends.difference_update(released)
            while self._unclaimed and not self._dead_ends:
                heap.drop(self._unclaimed.pop())
        return heap.peak()

    def _prepared(self, tensor: Tensor, operation: Operation) -> Tensor:
        """An input as the kernel gets it."""
        facts, dtype = operation.facts, operation.dtype
        if tensor.dtype != dtype and facts.precision in ("half", "full") and tensor.dtype in DIFFERENTIABLE_DTYPES:
            return self._heap.make(tensor.size, dtype)
        return self._heap.make(tensor.size, tensor.dtype) if tensor.strided and facts.packs else self._heap.hold(tensor)

    def _cast(self, array: Array, dtype: str) -> Tensor:
        """Autocast keeps its copies of trainable weights until the forward pass ends."""
        if not array.trainable:
            return self._heap.make(array.size, dtype)
        if array.key not in self._cast_weights:
            self._cast_weights[array.key] = self._heap.make(array.size, dtype)
        return self._heap.hold(self._cast_weights[array.key])

    def _take_loss(self, operations: Sequence[Operation]) -> None:
        """The gradient of a sum is a single 1, stretched to the output's shape."""
        self._heap.make(2, "float32")  # the loss, and that 1
        differentiated = {value.name for each in operations if each.wanted for value in each.node.outputs}
        for name in self._graph.output_names:
            output = self._values[name]
            if name in differentiated and output.dtype in DIFFERENTIABLE_DTYPES:
                self._gradients[name] = weightless(output.size, output.dtype, strided=True)
            if name not in self._graph.inputs:
                self._heap.drop(output)

    def _backward(self, operation: Operation, saved: list[Saved]) -> int | None:
        node, facts, dtype, wanted = operation[:4]
        if not wanted:
            return None
        heap = self._heap
        done = [self._gradients.pop(value.name) for value in node.outputs if value.name in self._gradients]
        arriving, output = done[0], self._values[node.name]
        if arriving.strided and facts.packs:
            done.append(arriving := heap.make(arriving.size, dtype))
        owed: list[tuple[Hashable, Tensor, str]] = []
        largest = output.size
        for place, source in enumerate(node.sources):
            value = self._values[source]
            largest = max(largest, value.size)
            if place not in wanted:
                continue
            if facts.gradient == "strided" or (facts.gradient == "view" and value.size == output.size):
                strided = arriving.strided or facts.gradient == "strided"
                gradient = Tensor(heap.hold(arriving).storage, value.size, dtype, strided)
            else:
                gradient = heap.make(value.size, dtype)
                if facts.broadcasts and value.size < output.size:
                    done.append(heap.make(output.size, dtype))
            owed.append((source, gradient, value.dtype))
        for name, array in node.arrays.items():
            if name in wanted:
                gradient = heap.make(array.size, dtype if facts.precision == "half" else array.dtype)
                owed.append(((array.key,), gradient, array.dtype))
                if array.key in self._graph.computed:  # its gradient goes back through that arithmetic
                    done.append(heap.make(self._graph.computed[array.key][1], array.dtype))
        if facts.temporaries and not wanted.isdisjoint(facts.temporaries_for or wanted):
            done.append(heap.make(int(largest * facts.temporaries), dtype))
        heap.drop(*done, *[each.tensor for each in saved])
        for owner, gradient, owners_dtype in owed:
            self._accumulate(owner, gradient, owners_dtype)
        return heap.peak()

    def _accumulate(self, owner: Hashable, gradient: Tensor, dtype: str) -> None:
        """Autograd may add in place, but does not promise to."""
        heap = self._heap
        if gradient.dtype != dtype:
            gradient, narrow = heap.make(gradient.size, dtype), gradient
            heap.drop(narrow)
        if (earlier := self._gradients.get(owner)) is not None:
            gradient, latest = heap.make(gradient.size, dtype), gradient
            heap.drop(earlier, latest)
        self._gradients[owner] = gradient
