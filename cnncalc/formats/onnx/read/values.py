"""An ONNX graph as plain data, and the values that flow through it."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape
from cnncalc.formats.importer.unknown import STOP_BEFORE

MAX_KNOWN_VALUES = 1024  # of a larger constant only the shape is kept
MAX_RANK = 32
# These store every weight as an initializer, so that their other constants are not weights.
CAREFUL_PRODUCERS = ("pytorch", "cnncalc")


class Const(NamedTuple):
    """A value that does not depend on the input's values: a weight, a setting, or a result of shape arithmetic."""

    dims: Shape
    values: tuple[Any, ...] | None = None  # flat; None if there are too many, or they are in a missing file
    dtype: str = "float32"
    name: str = ""
    weights: tuple[tuple[str, Shape], ...] = ()  # the file's arrays that it is made of
    measured: bool = False  # whether its last entries were read off a shape
    fill: float | None = None  # the one value that it repeats, where `values` would be too long

    @property
    def size(self) -> int:
        return prod(self.dims)

    @property
    def uniform(self) -> float | None:
        """The value of every entry, if they are known and equal."""
        return float(self.values[0]) if self.values and len(set(self.values)) == 1 else self.fill

    def is_filled_with(self, value: float) -> bool:
        """Whether it is an exporter's stand-in for a scale or a bias that the model does not have."""
        return not self.weights and self.uniform == value

    @property
    def array(self) -> str | None:
        """The stored array that this is one for one, perhaps rearranged."""
        return next((name for name, dims in self.weights if prod(dims) == self.size), None)


class Tensor(NamedTuple):
    """A node's output as ONNX sees it, for one sample.

    A transpose can move the batch to any axis, and a reshape can merge it with others. In the file, axis `batch` then
    has `outer` × the batch size × the rest. Here it has the size for one sample, and the node's shape omits it if
    that is 1.
    """

    node: str
    dims: Shape
    batch: int | None = 0
    outer: int = 1

    @property
    def hidden(self) -> int | None:
        """The axis that the node's shape omits."""
        return self.batch if self.batch is not None and self.dims[self.batch] == 1 else None

    @property
    def shape(self) -> Shape:
        hidden = self.hidden
        return (self.dims if hidden is None else self.dims[:hidden] + self.dims[hidden + 1 :]) or (1,)

    def axis(self, axis: int) -> int:
        """An axis of `dims` as one of `shape`."""
        hidden = self.hidden
        return axis if hidden is None or axis < hidden else axis - 1


Value = Const | Tensor


class Step(NamedTuple):
    """One ONNX node, or several that make one layer."""

    op: str
    name: str
    inputs: tuple[str, ...]  # "" for one left out
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    scope: str = ""  # the path of the PyTorch module that it came from
    tail: tuple[tuple[str, Const], ...] = ()  # `Mul` or `Add` by a weight, which may be the layer's scale or bias


class Branch(NamedTuple):
    """One side of an `If`."""

    steps: list[Step]
    constants: dict[str, Const]
    outputs: tuple[str, ...]


class Program(NamedTuple):
    steps: list[Step]
    constants: dict[str, Const]
    inputs: dict[str, tuple[int | None, ...] | None]  # with the batch; None if even the rank is open
    outputs: tuple[str, ...]
    stored_dims: dict[str, tuple[int | None, ...]]
    opset: int
    dtype: str
    producer: str


# The message of a fault follows the name of its step, or else "the file".
def invalid(message: str) -> Fault:
    return Fault("invalid-model", message, "export the model again, and test the file with `onnx.checker`")


def unsupported(message: str) -> Fault:
    return Fault("unsupported-op", message, STOP_BEFORE)


class MixesSamples(Fault):
    def __init__(self) -> None:
        help = "export the model with a batch of 1, or leave out `--batch`"
        super().__init__("unsupported-op", "works across the samples of a batch, so it has no cost per sample", help)
