"""A network as nodes in execution order. It knows no file format."""

import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, Protocol

from cnncalc.core.diagnostics import Diagnostic, Position, Severity
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Layout, Shape
from cnncalc.layers import Layer


class Origin(NamedTuple):
    """Where in a spec something was written."""

    position: Position | None = None
    calls: tuple[Position, ...] = ()  # the block calls and includes that led there, innermost first
    ignore: frozenset[str] = frozenset()  # lint rules switched off by the item and the items around it

    def diagnostic(
        self, path: str, rule: str, message: str, help: str, layer: str | None = None, severity: Severity = "error"
    ) -> Diagnostic:
        """A finding at this place; `path` is the model's, for when there is no position."""
        path = self.position.file.path if self.position else path
        return Diagnostic(rule, message, help, path, self.position, layer, severity, calls=self.calls)


NO_ORIGIN = Origin()


class Node(NamedTuple):
    name: str  # unique; dots separate the levels that `--depth` folds
    layer: Layer
    sources: tuple[str, ...]  # the inputs and nodes whose values it reads
    input_shapes: tuple[Shape, ...]  # of `sources`, then of `like`
    shape: Shape
    origin: Origin = NO_ORIGIN
    like: str | None = None  # an input or node of which it reads only the shape
    share: str | None = None  # the earlier node that owns all of its weights and buffers
    tied: Mapping[str, str] | None = None  # its arrays' names → keys; arrays with one key are one array


class Expectation(NamedTuple):
    """An `expect` entry: `output` is about the node `output`, other figures are summed over `nodes`."""

    figure: str
    expected: int | Shape
    origin: Origin
    subject: str  # the item's name, or the model's
    output: str
    nodes: Sequence[str] | None = None  # None for the whole model


class Budget(NamedTuple):
    """An upper limit on a field of the totals."""

    figure: str
    limit: int
    origin: Origin = NO_ORIGIN


class Graph(NamedTuple):
    """One build of a model. If it is not `complete`, `nodes` holds those that could be worked out."""

    name: str
    path: str
    inputs: Mapping[str, Shape]
    nodes: Sequence[Node]
    outputs: Mapping[str, Shape]
    diagnostics: Sequence[Diagnostic] = ()
    failed: Sequence[Node] = ()  # nodes that did not fit their inputs; their `shape` is empty
    batch: int = 1
    dtype: str = "float32"
    layout: Layout | None = None  # the order in which the file shows shapes
    description: str = ""
    variables: Mapping[str, object] = MappingProxyType({})
    unused_variables: Mapping[str, Origin] = MappingProxyType({})
    expectations: Sequence[Expectation] = ()
    budgets: Sequence[Budget] = ()
    ignore: frozenset[str] = frozenset()
    ignore_entries: Sequence[tuple[str, Position]] = ()  # every rule name written under any `ignore`
    unbuilt: Mapping[str, tuple[str, ...]] = MappingProxyType({})  # each name that got no shape, and what it reads

    @property
    def complete(self) -> bool:
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)


def default_name(path: str) -> str:
    """What a model is called unless it names itself."""
    return os.path.splitext(os.path.basename(path))[0]


class Source(Protocol):
    """A model that has been read once and can be built often.

    Faults in the model come back as the graph's diagnostics; overrides that don't apply raise `UsageError`.
    """

    @property
    def path(self) -> str: ...

    def build(self, overrides: Overrides) -> Graph: ...
