"""An ONNX graph as plain data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.formats.importer import Const
from cnncalc.graph import Array
from cnncalc.layers.base import Role

MAX_KNOWN_VALUES = 1024  # of a larger constant only the shape is kept
# These store every weight as an initializer, so that their other constants are not weights.
CAREFUL_PRODUCERS = ("pytorch", "cnncalc")
# These need no more of their input than its shape. Noise is as in a variational autoencoder.
NOISE = ("RandomNormalLike", "RandomUniformLike")
MEASURING = ("Shape", "Size", *NOISE)
RECURRENT = ("RNN", "GRU", "LSTM")
REGROUPING = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")


class Step(NamedTuple):
    """One ONNX node, or several that make one layer."""

    op: str
    name: str
    inputs: tuple[str, ...]  # "" for one left out
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    scope: str = ""  # the path of the PyTorch module that it came from
    tail: tuple[tuple[str, str], ...] = ()  # `Mul` or `Add` by a weight, which may be the layer's scale or bias
    dtype: str = ""  # of its output, if quantisation sets that
    scales: tuple[str, ...] = ()  # the scales and zero points that go with it

    @property
    def branches(self) -> list[Branch]:
        return [value for value in self.attributes.values() if isinstance(value, Branch)]

    def renamed(self, aliases: Mapping[str, str]) -> Step:
        """Reading other values in place of these."""
        attributes = self.attributes
        if self.branches:
            attributes = {key: _renamed(each, aliases) for key, each in attributes.items()}
        return self._replace(inputs=tuple([aliases.get(name, name) for name in self.inputs]), attributes=attributes)

    def reads(self) -> Iterator[str]:
        """The values that it needs; a branch may use any from outside it."""
        yield from filter(None, self.inputs)
        for branch in self.branches:
            own = {name for inner in branch.steps for name in inner.outputs}
            wanted = (*branch.outputs, *(name for inner in branch.steps for name in inner.reads()))
            yield from (name for name in wanted if name not in own)


class Branch(NamedTuple):
    """One side of an `If`, or a loop's body."""

    steps: list[Step]
    outputs: tuple[str, ...]


def _renamed(attribute: object, aliases: Mapping[str, str]) -> object:
    if not isinstance(attribute, Branch):
        return attribute
    outputs = tuple(aliases.get(name, name) for name in attribute.outputs)
    return Branch([step.renamed(aliases) for step in attribute.steps], outputs)


class Described(NamedTuple):
    dims: tuple[int | None, ...] | None  # with the batch; None if even the rank is open
    dtype: str


class FoldedProduct(NamedTuple):
    name: str
    macs: int
    arrays: tuple[Array, ...]


class Program(NamedTuple):
    steps: list[Step]
    constants: dict[str, Const]
    in_nodes: set[str]  # the constants that are not initializers
    inputs: dict[str, Described]
    outputs: tuple[str, ...]
    recorded: dict[str, Described]  # what the file says of other values
    opset: int
    producer: str
    roles: dict[str, Role]  # of the stored tensors, where the file says
    # The rest is found by `prepared`.
    data: Set[str] = frozenset()  # values whose entries depend on the inputs'
    only_measured: Set[str] = frozenset()  # values that the exporter made just for their shapes
    fixed_ends: Set[str] = frozenset()  # lists of sizes that end in numbers, though the batch may be measured
    products: tuple[FoldedProduct, ...] = ()
    turned: Mapping[str, tuple[int, ...]] = {}  # for an input shown channels first, the transpose back to the file's
    is_quantised: bool = False


def readers_of(steps: Iterable[Step]) -> dict[str, list[Step]]:
    """The steps that read the entries of each value."""
    readers: dict[str, list[Step]] = {}
    for step in steps:
        for name in () if step.op in MEASURING else step.reads():
            readers.setdefault(name, []).append(step)
    return readers


def made_from(sources: Iterable[str], steps: Iterable[Step]) -> set[str]:
    """These values, and those whose entries depend on theirs. The steps must be in order."""
    found = set(sources)
    for step in steps:
        if step.op not in MEASURING and not found.isdisjoint(
            step.inputs[:1] if step.op == "CastLike" else step.reads()
        ):
            found.update(step.outputs)
    return found - {""}


def invalid(message: str) -> Fault:
    """The message follows the name of a step, or else "the file"."""
    return Fault("invalid-model", message, "export the model again, and test the file with `onnx.checker`")
