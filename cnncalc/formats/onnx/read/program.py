"""An ONNX graph as plain data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Set
from itertools import chain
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
_QUANTISED = re.compile(r"_(quantized|(DQ_)?Q\d|Bnb4)$")


class OnnxNode(NamedTuple):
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
    branches: Mapping[str, Branch] = {}  # by the name of the attribute

    def renamed(self, aliases: Mapping[str, str]) -> OnnxNode:
        """Reading other values in place of these."""
        if not self.branches and aliases.keys().isdisjoint(self.inputs):
            return self
        branches = {
            key: Branch([step.renamed(aliases) for step in steps], aliased(outputs, aliases))
            for key, (steps, outputs) in self.branches.items()
        }
        return self._replace(inputs=aliased(self.inputs, aliases), branches=branches)

    def reads(self) -> list[str]:
        """The values that it needs; a branch may use any from outside it."""
        found = [*filter(None, self.inputs)]
        for steps, outputs in self.branches.values():
            own = {name for inner in steps for name in inner.outputs}
            found += (name for name in chain(outputs, *map(OnnxNode.reads, steps)) if name not in own)
        return found


class Branch(NamedTuple):
    """One side of an `If`, or a loop's body."""

    steps: list[OnnxNode]
    outputs: tuple[str, ...]


def aliased(names: Iterable[str], aliases: Mapping[str, str]) -> tuple[str, ...]:
    return tuple([aliases.get(name, name) for name in names])


class Described(NamedTuple):
    dims: tuple[int | None, ...] | None  # with the batch; None if even the rank is open
    dtype: str


class FoldedProduct(NamedTuple):
    name: str
    macs: int
    arrays: tuple[Array, ...]


class Program(NamedTuple):
    steps: list[OnnxNode]
    constants: dict[str, Const]
    in_nodes: set[str]  # the constants that are not initializers
    inputs: dict[str, Described]
    outputs: tuple[str, ...]
    recorded: dict[str, Described]  # what the file says of other values
    opset: int
    producer: str
    roles: dict[str, Role]  # of the stored tensors, where the file says
    origins: dict[str, str]  # each that the exporter made of others → the weight that it is a copy of, or itself
    # The rest is found by `prepared`.
    data: Set[str] = frozenset()  # values whose entries depend on the inputs'
    only_measured: Set[str] = frozenset()  # values that the exporter made just for their shapes
    fixed_ends: Set[str] = frozenset()  # lists of sizes that end in numbers, though the batch may be measured
    products: tuple[FoldedProduct, ...] = ()
    computed: tuple[tuple[str, Const], ...] = ()  # each operator that does arithmetic on weights, and its result
    turned: Mapping[str, tuple[int, ...]] = {}  # for an input shown channels first, the transpose back to the file's
    is_quantised: bool = False


def stem_of(name: str) -> str:
    """A stored tensor's name before ONNX Runtime quantised it."""
    return _QUANTISED.sub("", name)


def readers_of(steps: Iterable[OnnxNode]) -> dict[str, list[OnnxNode]]:
    """The steps that read the entries of each value."""
    readers: dict[str, list[OnnxNode]] = {}
    for step in steps:
        for name in () if step.op in MEASURING else step.reads():
            readers.setdefault(name, []).append(step)
    return readers


def made_from(sources: Iterable[str], steps: Iterable[OnnxNode]) -> set[str]:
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
