"""One call of a Keras layer while it is translated: its settings, its inputs, and ways to add nodes for it.

Translations think in Keras's axis order. A *position* is an index into a `Tensor`'s shape; an *axis* is an index into
the graph's channels-first shape.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

from cnncalc.core.limits import MAX_ITEMS
from cnncalc.core.shape import Layout, Shape, from_layout, to_layout
from cnncalc.formats.importer.sharing import stored_arrays
from cnncalc.formats.keras.read.config import Definition
from cnncalc.formats.keras.read.fields import Fields, Malformed, is_number, over_limit
from cnncalc.formats.keras.read.values import decode, leaves
from cnncalc.graph import NO_ORIGIN, Builder, Origin
from cnncalc.layers import Constant, Layer, Permute, Reshape
from cnncalc.layers.merge import Elementwise

_DATA_FORMATS: dict[str, Layout] = {
    **dict.fromkeys(("channels_first", "nchw"), "channels_first"),
    **dict.fromkeys(("channels_last", "nhwc"), "channels_last"),
}


class Tensor(NamedTuple):
    name: str
    shape: Shape  # in Keras's order, without the batch; empty for one number a sample, which the graph holds as (1,)
    sizes: int | list[int] | None = None  # instead of values: sizes, worked out from the shape of `name`


class Failed(Exception):
    """A node did not fit its inputs, and the builder has said so."""


class Assembly(NamedTuple):
    """What all calls of one build have in common."""

    builder: Builder
    layout: Layout
    keras_2: bool
    resized: bool  # `--input` changed a size that the file states
    owners: dict[tuple[object, str], str]  # a definition and a part of it → the first node made for that


class Call(Fields):
    def __init__(
        self, assembly: Assembly, definition: Definition, name: str, arguments: list[Any], keywords: dict[str, Any]
    ) -> None:
        super().__init__(definition.config | keywords, name)
        self.assembly, self.definition, self.name, self.arguments = assembly, definition, name, arguments
        self.layout = assembly.layout

    def get(self, key: str, *default: Any) -> Any:
        return decode(super().get(key, *default))

    def refuse(self, what: str, help: str = "describe the network in a spec instead") -> Malformed:
        message = f"{self.name} is a {self.definition.kind} {what}, which cnncalc can't read"
        return Malformed(message, help, "unsupported-op")

    def argument(self, index: int, key: str) -> Any:
        """An argument of the call, given in order or by name."""
        return self.arguments[index] if index < len(self.arguments) else self.get(key)

    def tensor(self, index: int, key: str) -> Tensor:
        found = list(leaves(self.argument(index, key)))
        if len(found) != 1 or not isinstance(found[0], Tensor):
            raise self.wrong(key, "one tensor")
        return found[0]

    @property
    def x(self) -> Tensor:
        return self.tensor(0, "inputs|x|input")

    def tensors(self) -> list[Tensor]:
        found = list(leaves(self.argument(0, "inputs|xs|x")))
        if not found or not all(isinstance(each, Tensor) for each in found):
            raise self.refuse("of something other than layers' outputs")
        return found

    @property
    def data_format(self) -> Layout:
        """Keras 3's operations leave it out where it is the default, which the model's layers show."""
        follows_default = (self.definition.module or "").startswith("keras.src.ops")
        return self.choice("data_format", _DATA_FORMATS, self.layout if follows_default else "channels_last")

    def position(self, number: int, rank: int) -> int:
        """The position that Keras's axis number, which counts the batch, means among `rank` positions."""
        if not -rank - 1 <= number <= rank:
            raise Malformed(f"{self.name} acts on axis {number}, but its tensor has {rank + 1} axes with the batch")
        if number in (0, -rank - 1):
            raise self.refuse("along the batch axis")
        return number % (rank + 1) - 1

    def positions(self, key: str, rank: int, default: int | list[int]) -> list[int]:
        found = sorted(self.position(number, rank) for number in self.integers(key, default))
        if len(set(found)) != len(found):
            raise self.wrong(key, "made of different axes")
        return found

    def axis(self, position: int, x: Tensor) -> int:
        return to_layout(tuple(range(len(x.shape) or 1)), self.layout)[position]

    def axes(self, positions: Sequence[int], x: Tensor) -> tuple[int, ...]:
        return tuple(sorted(self.axis(position, x) for position in positions))

    def add(self, layer: Layer, *sources: Tensor, part: str = "", origin: Origin = NO_ORIGIN) -> Tensor:
        """Add a node named after the Keras layer, or `<layer>.<part>`."""
        builder = self.assembly.builder
        if len(builder._needs) > MAX_ITEMS:
            raise over_limit(f"{MAX_ITEMS:,} layers")
        name = builder.unique(f"{self.name}.{part}" if part else self.name)
        owner = builder._nodes.get(self.assembly.owners.setdefault((self.definition.identity, part), name))
        share = owner.name if owner and stored_arrays(owner) else None
        builder.add(name, layer, tuple([source.name for source in sources]), origin, share=share)
        if name not in builder._values:
            raise Failed
        shape = to_layout(builder._values[name].shape, self.layout)
        all_scalars = shape == (1,) and sources and not any(source.shape for source in sources)
        return Tensor(name, () if all_scalars else shape)

    def store(self, shape: Shape, part: str) -> Tensor:
        """Values that Keras keeps among its weights, and so counts, but that inference does not read."""
        unread = Origin(ignore=frozenset({"unused-layer"}))
        return self.add(Constant(shape=shape, kind="buffer"), part=part, origin=unread)

    def keep_with(self, result: Tensor, stored: Tensor) -> Tensor:
        """Make `--until` keep a stored array for as long as it keeps `result`."""
        self.assembly.builder._needs[result.name] += (stored.name,)
        return result

    def reshape(self, x: Tensor, shape: Sequence[int], part: str = "") -> Tensor:
        layer = Reshape(shape=from_layout(tuple(shape), self.layout) or (1,), layout=self.layout)
        name = self.add(layer, x, part=part).name
        return Tensor(name, to_layout(self.assembly.builder._values[name].shape, self.layout) if shape else ())

    def permute(self, x: Tensor, positions: Sequence[int], part: str = "") -> Tensor:
        if list(positions) == list(range(len(x.shape))):
            return x
        if sorted(positions) != list(range(len(x.shape))):
            raise Malformed(f"{self.name} does not list each of its input's {len(x.shape)} axes once")
        order = from_layout(tuple(self.axis(position, x) for position in positions), self.layout)
        return self.add(Permute(order=order), x, part=part)

    def spatial(self, layer: Layer, x: Tensor, data_format: Layout | None = None, part: str = "") -> Tensor:
        """Add a layer that has channels; one whose data format is not the model's gets permutes around it."""
        data_format = data_format or self.data_format
        if data_format == self.layout:
            return self.add(layer, x, part=part)

        def convert(tensor: Tensor, old: Layout, new: Layout) -> Tensor:
            return self.permute(tensor, to_layout(from_layout(tuple(range(len(tensor.shape))), old), new), new)

        result = self.add(layer, convert(x, data_format, self.layout), part=part)
        return convert(result, self.layout, data_format)

    def along(self, positions: Sequence[int], layer: Layer, x: Tensor) -> Tensor:
        """Add a layer that keeps its input's shape and takes `positions`, together, as its channels."""
        if [self.axis(position, x) for position in positions] == [0]:
            return self.add(layer, x)
        rest = [position for position in range(len(x.shape)) if position not in positions]
        order = [*positions, *rest] if self.layout == "channels_first" else [*rest, *positions]
        moved = self.permute(x, order, "gather")
        if len(positions) == 1:
            result = self.add(layer, moved)
        else:
            merged = (prod(x.shape[position] for position in positions), *(x.shape[position] for position in rest))
            result = self.add(layer, self.reshape(moved, to_layout(merged, self.layout), "merge"))
            result = self.reshape(result, moved.shape, "unmerge")
        return self.permute(result, sorted(range(len(order)), key=order.__getitem__), "scatter")

    def constant(self, value: Any, part: str = "constant", shape: Sequence[int] | None = None) -> Tensor:
        """A number or an array from the file, if need be in another `shape`. Values that differ are not kept."""
        sizes, numbers = self.array(value)
        same = float(numbers[0]) if len(set(numbers)) == 1 else None
        sizes = tuple(sizes if shape is None else shape)
        name = self.add(Constant(shape=from_layout(sizes, self.layout) or (1,), value=same), part=part).name
        return Tensor(name, sizes)

    def array(self, value: Any) -> tuple[Shape, list[float]]:
        sizes, numbers = [], list(leaves(value))
        while isinstance(value, list) and value:
            sizes.append(len(value))
            value = value[0]
        if not is_number(value) or len(numbers) != prod(sizes) or not all(map(is_number, numbers)):
            raise Malformed(f"{self.name} is given something other than a tensor, a number or an array")
        return tuple(sizes), numbers

    def combine(self, kind: type[Elementwise], operands: Sequence[Any], part: str = "") -> Tensor:
        """Arithmetic on tensors, numbers and arrays, whose last axes are lined up as NumPy does."""
        ranks = [len(operand.shape) for operand in operands if isinstance(operand, Tensor)]
        if not ranks:
            raise self.refuse("of constants alone")
        rank = max(ranks)
        aligned = [self._aligned(operand, rank, f"{part}_" if part else "") for operand in operands]
        layer = kind() if len({operand.shape for operand in aligned}) == 1 else kind(broadcast=True)
        return self.add(layer, *aligned, part=part)

    def _aligned(self, operand: Any, rank: int, prefix: str) -> Tensor:
        def full(shape: Shape) -> Shape:
            if prod(shape) == 1 or (len(shape) == 1 and self.layout == "channels_last"):
                return shape[-1:]  # the graph stretches a flat vector over the channels by itself
            return (1,) * (rank - len(shape)) + shape

        if isinstance(operand, Tensor):
            fits = len(operand.shape) == rank or full(operand.shape) == operand.shape
            return operand if fits else self.reshape(operand, full(operand.shape), f"{prefix}expand")
        shape = self.array(operand)[0]
        if shape[: max(len(shape) - rank, 0)] not in ((), (1,)):
            raise self.refuse("with a constant that spans the batch")
        return self.constant(operand, f"{prefix}constant", full(shape[max(len(shape) - rank, 0) :]))

    def frozen(self, add: Callable[[], Tensor]) -> Tensor:
        """Blame `--input` if a node fails whose sizes are written in the file."""
        try:
            return add()
        except Failed:
            diagnostics = self.assembly.builder._diagnostics
            if self.assembly.resized and diagnostics[-1].rule == "shape-mismatch":
                help = "the file fixes this size: leave out `--input`, or build the model in Keras at the new size"
                diagnostics[-1] = diagnostics[-1]._replace(rule="fixed-size", help=help)
            raise


Translation = Callable[[Call], Tensor | list[Tensor]]
