"""What the translation of one operation works with: its operands as nodes, and a way to add layers."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import islice
from math import prod
from typing import Any, NamedTuple

from cnncalc import layers
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import frames
from cnncalc.formats.pytorch.read.batch import Batched, BatchError
from cnncalc.formats.pytorch.read.trace import Operation, Stored, UnsupportedError, Value
from cnncalc.graph import Builder, Origin

_MAX_COPIES = 2**16
_IS_USED = Origin(ignore=frozenset({"unused-layer"}))  # though no layer reads it


class Tensor(NamedTuple):
    """A live value. After `expand`, its node still has size 1 on the axes that were stretched."""

    node: str
    batched: Batched
    swapped: bool = False  # frames are folded into the batch, and the node has the channels before them


class UnbuiltError(Exception):
    """A layer did not fit. Either the builder has said why, or the operation has no result to translate."""


class Context:
    def __init__(self, builder: Builder, batch: int, modules: Collection[str]) -> None:
        self.builder, self.batch, self.modules = builder, batch, modules
        self.tensors: dict[Value, Tensor] = {}
        self.keys: dict[str, dict[str, str]] = {}  # for each node, the paths of its parameters and buffers
        self.counted: set[str] = set()
        self._counts: dict[str, int] = {}
        self.operation: Operation

    def __getitem__(self, name: str) -> Any:
        return self.operation.arguments[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.operation.arguments.get(name, default)

    @property
    def sizes(self) -> Shape:
        """The shape of the operation's result."""
        if not self.operation.results:
            raise UnbuiltError
        return self.operation.results[0].shape

    def name(self, word: str, principal: bool = True) -> str:
        if principal and (path := self.operation.module_path()):
            return self.unique(path)
        scope = self.operation.visit.path
        name = f"{scope}.{word}" if scope else word
        return self.unique(f"{name}_call" if name in self.modules else name)  # modules keep their own names

    def unique(self, name: str) -> str:
        """As `Builder.unique`, but going on from the last count, since one `relu` may be called thousands of times."""
        candidate = name
        while candidate in self.builder._needs:
            self._counts[name] = self._counts.get(name, 1) + 1
            candidate = f"{name}_{self._counts[name]}"
        return candidate

    def source(self, value: Value | None = None) -> Tensor:
        """An operand, by default the first, as a node of its full shape."""
        value = value or self.operation.values()[0]
        if not value.live:
            if self.batch not in value.shape:
                raise UnsupportedError(f"applies weights that depend on the input in `{self.operation.called_as}`")
            batched = Batched(value.shape, self.batch, value.shape.index(self.batch))
            return Tensor(self.constant(value, batched.shape), batched)
        node, batched, _ = self.operand(value)
        self.tensors[value] = Tensor(self.repeated(node, batched.shape, principal=False), batched)
        return self.tensors[value]

    def operand(self, value: Value) -> Tensor:
        """A live operand that may still have to be stretched."""
        self.tensors[value] = self.unswapped(self.tensors[value])
        return self.tensors[value]

    def unswapped(self, tensor: Tensor) -> Tensor:
        if not tensor.swapped:
            return tensor
        return Tensor(self.add(frames.swap(len(tensor.batched.shape)), tensor.node, principal=False), tensor.batched)

    def in_any_order(self) -> Tensor:
        """The first operand, for a layer that takes its axes in either order."""
        tensor = self.tensors.get(self.operation.values()[0])
        return tensor if tensor and tensor.swapped else self.source()

    def repeated(self, node: str, shape: Shape, principal: bool) -> str:
        """`node` tiled to `shape`."""
        old = self.builder._values[node].shape
        if (
            old != shape
            and old[0] == shape[0]
            and len(old) <= 4
            and all(a in (1, b) for a, b in zip(old, shape, strict=True))
        ):
            return self.add(layers.Upsample(size=shape[1:]), node, principal=principal)
        for axis, (size, wanted) in enumerate(zip(old, shape, strict=True)):
            if wanted // size > _MAX_COPIES:
                raise UnsupportedError(f"repeats a tensor more than {_MAX_COPIES:,} times")
            if size != wanted:
                node = self.add(layers.Concat(axis=axis), *[node] * (wanted // size), principal=principal)
        return node

    def image(self, rank: int | None = None) -> Tensor:
        """The first operand, which has to be a batch of channels with `rank` spatial axes."""
        source = self.in_any_order()
        sizes = source.batched.sizes
        if source.batched.dim or len(sizes) < 2:
            raise BatchError("gets a tensor whose first axis is not the batch")
        if rank is not None and len(sizes) != rank + 2:
            help = f"give it channels and {rank} spatial {'axes' if rank > 1 else 'axis'}; `--input` has no batch axis"
            shape = "×".join(map(str, source.batched.shape))
            raise UnsupportedError(f"works in {rank}-D, but gets {shape} ({source.node})", help, "wrong-rank")
        if source.batched.folded and not source.swapped:
            return Tensor(self.add(frames.swap(len(sizes)), source.node, principal=False), source.batched, swapped=True)
        return source

    def result(self, node: str, source: Tensor) -> Tensor:
        """The operation's result, with its batch where `source` has it."""
        return Tensor(node, source.batched._replace(sizes=self.sizes), source.swapped)

    def apply(self, layer: layers.Layer, source: Tensor, arrays: Mapping[str, Stored | None] | None = None) -> Tensor:
        if source.swapped:
            if (widened := frames.per_frame(layer, self.builder._values[source.node].shape)) is None:
                raise BatchError("gets a tensor whose first axis is not the batch")
            layer = widened
        return self.result(self.add(layer, source.node, arrays=arrays), source)

    def reshaped(self, node: str, shape: Shape, principal: bool = False) -> str:
        if self.builder._values[node].shape == shape:
            return node
        layer = layers.Flatten() if len(shape) == 1 else layers.Reshape(shape=shape)
        return self.add(layer, node, principal=principal)

    def array(self, value: Value | None, kind: str | None = None) -> Stored | None:
        """The stored array that a constant is, or is a function of the same size of, such as a normalised weight."""
        if value is None or value.live:
            return None
        return self._stored(value, prod(value.shape), kind)

    def _stored(self, value: Value, size: int, kind: str | None) -> Stored | None:
        fitting = [each for each in value.stored if prod(each.shape) == size and kind in (None, each.kind)]
        return min(fitting, key=lambda each: (each.path in self.counted, each.kind != "param"), default=None)

    def constant(self, value: Value | float, shape: Shape = (1,)) -> str:
        if not isinstance(value, Value):
            return self.add(layers.Constant(shape=shape, value=float(value)), principal=False)
        if array := self._stored(value, prod(shape), None):
            return self._add_stored(array, shape)
        return self.add(layers.Constant(shape=shape, value=value.number), principal=False)

    def _add_stored(self, array: Stored, shape: Shape) -> str:
        layer = layers.Constant(shape=shape, kind=array.kind)
        return self._add(self.unique(array.path), layer, (), {"value": array.path})

    def add(
        self,
        layer: layers.Layer,
        *sources: str,
        arrays: Mapping[str, Stored | None] | None = None,
        principal: bool = True,
    ) -> str:
        keys = {name: array.path for name, array in (arrays or {}).items() if array}
        return self._add(self.name(layer.type_name, principal), layer, sources, keys)

    def _add(self, name: str, layer: layers.Layer, sources: tuple[str, ...], keys: dict[str, str]) -> str:
        self.builder.add(name, layer, sources)
        if name not in self.builder._nodes:
            raise UnbuiltError
        if keys:
            self.keys[name] = keys
            self.counted.update(keys.values())
        return name

    def count_the_rest(self, result: str) -> None:
        """Give a row to each array that the operation's constants were computed from and that no layer holds."""
        needs, nodes = self.builder._needs, self.builder._nodes
        for array in (array for value in self.operation.values() for array in value.stored):
            if array.path not in self.counted and 0 not in array.shape:
                row = self._add_stored(array, array.shape or (1,))
                nodes[row] = nodes[row]._replace(origin=_IS_USED)
                if result in islice(reversed(nodes), 2):  # the row goes first, and `--until` keeps it
                    needs[result], nodes[result] = (*needs.pop(result), row), nodes.pop(result)
