"""A node of the graph: one layer, the values that it reads and writes, and the arrays that it holds."""

from collections.abc import Hashable, Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from cnncalc.core.diagnostics import Diagnostic, Position, Severity
from cnncalc.core.dtypes import size_in_bytes
from cnncalc.core.shape import Shape
from cnncalc.core.window import Window
from cnncalc.layers.base import Layer, Role

if TYPE_CHECKING:
    from cnncalc.core.transposed_window import TransposedWindow


class Origin(NamedTuple):
    """Where in a spec or a program something was written."""

    position: Position | None = None
    calls: tuple[Position, ...] = ()  # the block calls and includes that led there, innermost first
    ignore: frozenset[str] = frozenset()  # lint rules switched off by the item and the items around it

    def ignoring(self, rule: str) -> "Origin":
        return self._replace(ignore=self.ignore | {rule})

    def diagnostic(
        self, path: str, rule: str, message: str, help: str, layer: str | None = None, severity: Severity = "error"
    ) -> Diagnostic:
        """A finding at this place; `path` is the model's, for when there is no position."""
        path = self.position.file.path if self.position else path
        return Diagnostic(rule, message, help, path, self.position, layer, severity, calls=self.calls)


NO_ORIGIN = Origin()


class Value(NamedTuple):
    """An input of the model or an output of a node, for one sample."""

    name: str  # a node's first output has the node's name, and a further one is `NODE:PART`
    shape: Shape
    dtype: str

    def bytes(self, batch: int) -> int:
        return size_in_bytes(batch * prod(self.shape), self.dtype)


class Array(NamedTuple):
    """Stored values, such as a weight. Arrays with equal keys are one array, however many nodes hold it."""

    key: Hashable  # the model's own name for it, where it has one
    shape: Shape
    dtype: str
    role: Role = "param"
    trainable: bool = True  # never true of what is not a parameter, once a node holds it

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return size_in_bytes(prod(self.shape), self.dtype)


class Node(NamedTuple):
    name: str  # unique; dots separate the levels that `--depth` folds
    layer: Layer
    sources: tuple[str, ...]  # the values that it reads
    input_shapes: tuple[Shape, ...]  # of `sources`, then of `like`
    outputs: tuple[Value, ...]
    arrays: Mapping[str, Array]  # by the layer's names for them; then any that it only carries, such as scales
    origin: Origin = NO_ORIGIN
    like: str | None = None  # a value of which it reads only the shape
    overwrites: bool = False  # the model says that it runs in place, on its first source
    detached: bool = False  # the model says that no gradient passes back through it, as under `torch.no_grad`

    def __repr__(self) -> str:
        return f"<Node {self.name!r}: {self.layer!r}>"

    @property
    def shape(self) -> Shape:
        return self.outputs[0].shape

    @property
    def dtype(self) -> str:
        return self.outputs[0].dtype

    @property
    def layer_arrays(self) -> dict[str, Shape]:
        """Without those that it only carries."""
        return self.layer.arrays(self.input_shapes, self.shape)

    @property
    def windows(self) -> "Sequence[Window | TransposedWindow]":
        return self.layer.windows(self.input_shapes[0]) if self.sources else ()

    @property
    def sliding_windows(self) -> tuple[Window, ...]:
        """Those that it reads its input through."""
        return () if self.layer.transposed else self.windows  # type: ignore[return-value]

    @property
    def frozen(self) -> bool:
        """Whether it has parameters, and none of them is trained."""
        return {array.trainable for array in self.arrays.values() if array.role == "param"} == {False}
