"""Adds nodes one by one and works out each shape at once, since readers need it to go on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from math import prod

from cnncalc.core.diagnostics import Diagnostic, Severity, UsageError, suggest
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Layout, Shape, format_shape
from cnncalc.graph.model import NO_ORIGIN, Graph, Node, Origin
from cnncalc.layers import Layer, LayerError
from cnncalc.layers.base import Shapes

MAX_VALUES = 2**128


class Builder:
    """A node that can't be worked out gets no shape, and those that depend on it get none either, in silence."""

    def __init__(self, name: str, path: str, overrides: Overrides, layout: Layout | None = None) -> None:
        self.name, self.path, self.overrides, self.layout = name, path, overrides, layout
        self.inputs: dict[str, Shape] = {}
        self.nodes: dict[str, Node] = {}
        self.shapes: dict[str, Shape] = {}
        self.diagnostics: list[Diagnostic] = []
        self.needs: dict[str, tuple[str, ...]] = {}  # every name so far, with or without a shape, and what it reads
        self._failed: list[Node] = []

    def add_input(self, name: str, shape: Shape) -> str:
        self.inputs[name] = self.shapes[name] = shape
        self.needs[name] = ()
        return name

    def unique(self, name: str) -> str:
        """`name`, or `name_2` and so on if it is taken."""
        candidate, count = name, 1
        while candidate in self.needs:
            count += 1
            candidate = f"{name}_{count}"
        return candidate

    def add(
        self,
        name: str,
        layer: Layer,
        sources: tuple[str, ...],
        origin: Origin = NO_ORIGIN,
        like: str | None = None,
        share: str | None = None,
        tied: Mapping[str, str] | None = None,
    ) -> str:
        """Add a node under a name that is not yet taken, and return the name."""
        needs = self.needs[name] = sources if like is None else (*sources, like)
        try:
            input_shapes = tuple([self.shapes[source] for source in needs])
            if share is not None:
                share = self.nodes[share].share or share
        except KeyError:
            return name
        try:
            shape = _output_shape(layer, input_shapes, len(sources))
            node = Node(name, layer, sources, input_shapes, shape, origin, like, share, tied)
            if share is not None:
                _check_sharing(node, self.nodes[share])
        except LayerError as error:
            self._fail(Node(name, layer, sources, input_shapes, (), origin, like, share, tied), error)
        else:
            self.nodes[name], self.shapes[name] = node, shape
        return name

    def add_unknown(self, name: str, sources: tuple[str, ...]) -> str:
        """Take a name for a layer that could not be read, whose fault the reader reports."""
        self.needs[name] = sources
        return name

    def report(
        self,
        rule: str,
        message: str,
        help: str,
        layer: str | None = None,
        origin: Origin = NO_ORIGIN,
        severity: Severity = "error",
    ) -> None:
        self.diagnostics.append(origin.diagnostic(self.path, rule, message, help, layer, severity))

    def _fail(self, node: Node, error: LayerError) -> None:
        shapes = [format_shape(shape, self.layout) for shape in node.input_shapes]
        words = {
            "name": node.name,
            "share": node.share,
            "sources": node.sources,
            "inputs": [f"{shape} ({source})" for shape, source in zip(shapes, self.needs[node.name], strict=True)],
            "shape": format_shape(error.shape, self.layout),
        }
        self._failed.append(node)
        self.report(error.rule, error.message.format(**words), error.help.format(**words), node.name, node.origin)

    def find(self, name: str) -> str | None:
        """The last node with this name or under this path, as `--until` means it."""
        return next((known for known in reversed(self.needs) if known == name or known.startswith(f"{name}.")), None)

    def names_since(self, count: int) -> list[str]:
        """The names added since there were `count`, in order."""
        return list(islice(reversed(self.needs), len(self.needs) - count))[::-1]

    def cut(self, last: str, since: int = 0) -> None:
        """Of the nodes added since there were `since` names, remove all that `last` does not need."""
        candidates = self.names_since(since)
        removed = set(candidates) - self.inputs.keys()
        waiting = [last]
        while waiting:
            if (name := waiting.pop()) in removed:
                removed.remove(name)
                waiting += self.needs[name]
        for name in removed:
            del self.needs[name]
            self.nodes.pop(name, None)
            self.shapes.pop(name, None)
        heirs: dict[str, str] = {}
        for name in candidates:
            if (node := self.nodes.get(name)) and node.share in removed:
                heir = heirs.setdefault(node.share, name)
                self.nodes[name] = node._replace(share=None if heir == name else heir)
        self.diagnostics = [found for found in self.diagnostics if found.layer not in removed]
        self._failed = [node for node in self._failed if node.name not in removed]

    def finish(self, outputs: Sequence[str], batch: int = 1, dtype: str = "float32") -> Graph:
        """The graph, with the overrides of `until`, `batch` and `dtype` applied."""
        if (until := self.overrides.until) is not None:
            if last := self.find(until):
                self.cut(last)
                outputs = [last]
            elif not self.diagnostics:
                raise UsageError(f"--until: there is no layer `{until}`; {suggest(until, self.paths(), 'layers')}")
        return Graph(
            self.name,
            self.path,
            self.inputs,
            list(self.nodes.values()),
            {name: self.shapes[name] for name in outputs if name in self.shapes},
            self.diagnostics,
            self._failed,
            self.overrides.batch or batch,
            self.overrides.dtype or dtype,
            self.layout,
            unbuilt={name: self.needs[name] for name in self.needs.keys() - self.shapes.keys()},
        )

    def paths(self) -> list[str]:
        """Every name that `find` knows, the outermost first."""
        split = [name.split(".") for name in self.needs]
        paths = {".".join(parts[:depth]): depth for parts in split for depth in range(1, len(parts) + 1)}
        return sorted(paths, key=paths.__getitem__)


@lru_cache(maxsize=4096)
def _output_shape(layer: Layer, input_shapes: Shapes, source_count: int) -> Shape:
    _check_arguments(layer, source_count)
    shape = layer.output_shape(input_shapes)
    if prod(shape) > MAX_VALUES:
        raise LayerError("limit-exceeded", "the output of {name} is over the limit of 2^128 values", "make it smaller")
    return shape


@lru_cache(maxsize=4096)
def _check_arguments(layer: Layer, source_count: int) -> None:
    for name, value in layer.given().items():
        if fault := layer.arguments[name].fault(value):
            raise LayerError("invalid-value", f"`{name}` of {{name}} {fault}", f"correct `{name}`")
    fewest, most = layer.input_count
    if source_count < fewest:
        help = "name them, as in `from: [previous, NAME]`"
        raise LayerError("wrong-input-count", f"{{name}} needs {fewest} inputs, but gets {source_count}", help)
    if most is not None and source_count > most:
        help = "join them first, with `concat` or `add`" if most else "leave out `from`"
        takes = ("no input", "one input", "two inputs")[most]
        raise LayerError("wrong-input-count", f"{{name}} takes {takes}, but gets {source_count}", help)


def _check_sharing(node: Node, owner: Node) -> None:
    def stored(of: Node) -> dict[str, Shape]:
        return of.layer.weights(of.input_shapes, of.shape) | of.layer.buffers(of.input_shapes, of.shape)

    def described(of: Node) -> str:
        arrays = ", ".join(f"{name} {format_shape(shape, 'channels_first')}" for name, shape in stored(of).items())
        return f"a {of.layer.type_name} with {arrays or 'no weights'}"

    if type(node.layer) is not type(owner.layer) or stored(node) != stored(owner):
        message = f"{{name}} is {described(node)}, so it can't share with {{share}}, {described(owner)}"
        raise LayerError("share-mismatch", message, "give both the same type, arguments and input channels")
