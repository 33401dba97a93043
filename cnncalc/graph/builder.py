"""Adds nodes one by one and works out each shape at once, since readers need it to go on."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from math import prod
from operator import attrgetter

from cnncalc.core.diagnostics import Diagnostic, Severity
from cnncalc.core.dtypes import DEFAULT_DTYPE
from cnncalc.core.shape import Layout, Shape, format_shape
from cnncalc.graph.graph import Graph
from cnncalc.graph.node import NO_ORIGIN, Array, Node, Origin, Value
from cnncalc.graph.passes import not_needed, with_frozen_arrays
from cnncalc.layers.base import Layer, LayerError, Role, Shapes

MAX_VALUES = 2**128
_CARRIED = "carried"
_shape_of = attrgetter("shape")
_new = tuple.__new__  # makes a NamedTuple in half the time of its own constructor
_NO_ARRAYS: Mapping[str, Array] = {}


class Builder:
    """A node that can't be worked out gets no shape, and those that depend on it get none either, in silence.

    `name in builder` tells whether a name is taken, and `len(builder)` counts the inputs and layers, built or not.
    """

    def __init__(self, name: str, path: str, layout: Layout | None = None, framework: str = "") -> None:
        self.name, self.path, self.layout, self._framework = name, path, layout, framework
        self._inputs: dict[str, Value] = {}
        self._nodes: dict[str, Node] = {}
        self._values: dict[str, Value] = {}
        self._writers: dict[str, str] = {}  # a further output → its node
        self._needs: dict[str, tuple[str, ...]] = {}
        self._failed: list[Node] = []
        self._diagnostics: list[Diagnostic] = []
        self._frozen: set[Hashable] = set()
        self._counts: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._needs or name in self._values

    def __len__(self) -> int:
        return len(self._needs)

    @property
    def diagnostics(self) -> Sequence[Diagnostic]:
        return self._diagnostics

    def value(self, name: str) -> Value | None:
        return self._values.get(name)

    def node(self, name: str) -> Node | None:
        """The node of this name, or that writes the value of this name."""
        return self._nodes.get(self._writers.get(name, name))

    def names_since(self, count: int) -> list[str]:
        """The names added since there were `count`, in order."""
        return list(islice(reversed(self._needs), len(self._needs) - count))[::-1]

    def unique(self, name: str) -> str:
        """`name`, or `name_2` and so on if it is taken. It counts on, as a `relu` may be called thousands of times."""
        count = self._counts.get(name, 1)
        while (candidate := name if count == 1 else f"{name}_{count}") in self:
            self._counts[name] = count = count + 1
        return candidate

    def add_input(self, name: str, shape: Shape, dtype: str = DEFAULT_DTYPE) -> str:
        self._inputs[name] = self._values[name] = Value(name, shape, dtype)
        self._needs[name] = ()
        return name

    def add(
        self,
        name: str,
        layer: Layer,
        sources: tuple[str, ...],
        origin: Origin = NO_ORIGIN,
        *,
        like: str | None = None,
        dtypes: Sequence[str] = (),
        stored: Mapping[str, Array] = _NO_ARRAYS,
        weight_dtype: str | None = None,
        share: str | None = None,
        trainable: bool = True,
        overwrites: bool = False,
        detached: bool = False,
    ) -> str:
        """Add a node under a name that is not yet taken, and return the name.

        `dtypes` are its outputs', the last standing for the rest; by default they are the first source's. `stored`
        gives the key, dtype and trainability of the layer's arrays, which are otherwise new, and of `weight_dtype` or
        the output's; or else it uses all those of the node `share`.
        """
        needs = sources if like is None else (*sources, like)
        self.add_unknown(name, needs)
        try:
            arriving = list(map(self._values.__getitem__, needs))
            owner = None if share is None else self._nodes[share]
        except KeyError:
            return name
        input_shapes = tuple(map(_shape_of, arriving))
        dtype = dtypes[0] if dtypes else arriving[0].dtype if sources else DEFAULT_DTYPE
        try:
            shape, further, declared = _worked_out(layer, input_shapes, len(sources))
            if owner:
                _check_sharing(layer, declared, owner, any_rank=bool(self._framework))
        except LayerError as error:
            failed = Node(name, layer, sources, input_shapes, (Value(name, (), dtype),), _NO_ARRAYS, origin, like)
            self._fail(failed, error, share)
            return name
        self._values[name] = first = _new(Value, (name, shape, dtype))
        outputs = (first, *self._further(name, further, dtypes[1:] or (dtype,))) if further else (first,)
        held = owner.arrays if owner else stored
        arrays = self._arrays(name, declared, held, weight_dtype or dtype) if declared else _NO_ARRAYS
        if not trainable:
            self._frozen.update(array.key for array in arrays.values())
        fields = name, layer, sources, input_shapes, outputs, arrays, origin, like, overwrites, detached
        self._nodes[name] = _new(Node, fields)
        return name

    def add_again(self, node: Node, owner: Node | None = None) -> str:
        """Add a node of an earlier build, whose inputs may now have other shapes. `owner` must still fit it."""
        dtypes, share = [value.dtype for value in node.outputs], owner.name if owner else None
        self.add(
            node.name,
            node.layer,
            node.sources,
            node.origin,
            like=node.like,
            dtypes=dtypes,
            stored=node.arrays,
            share=share,
            overwrites=node.overwrites,
            detached=node.detached,
        )
        if _CARRIED + "1" in node.arrays and node.name in self._nodes:
            self.carry(node.name, [array for name, array in node.arrays.items() if name.startswith(_CARRIED)])
        return node.name

    def add_all_again(self, graph: Graph) -> None:
        """As `add_again` for each node. Searches over sizes spend their time here, so the usual case is written out."""
        values, shares = self._values, bool(graph.shared_keys)
        for node in graph.nodes:
            name, layer, sources, old, outputs, arrays, origin, like, overwrites, detached = node
            if len(sources) == 1 and sources[0] in values:
                shapes: Shapes = (values[sources[0]].shape,)
            else:
                shapes = tuple([values[source].shape for source in sources if source in values])
            owner = graph.owner(node) if shares else None
            if owner or like or len(shapes) != len(old) or (shape := resized_output(layer, old, shapes)) is None:
                self.add_again(node, owner)
                continue
            values[name] = value = _new(Value, (name, shape, outputs[0].dtype))
            fields = name, layer, sources, shapes, (value,), arrays, origin, None, overwrites, detached
            self._nodes[name], self._needs[name] = _new(Node, fields), graph.needs[name]

    def restore(self, node: Node) -> None:
        """Add a node of an earlier build, whose inputs are just as they were."""
        self.add_unknown(node.name, node.sources if node.like is None else (*node.sources, node.like))
        self._nodes[node.name], self._values[node.name] = node, node.outputs[0]
        for value in node.outputs[1:]:
            self._values[value.name], self._writers[value.name] = value, node.name

    def carry(self, value: str, arrays: Sequence[Array]) -> None:
        """Give the node that writes a value buffers that its layer does not know of, such as quantisation scales."""
        if arrays and (node := self.node(value)):
            held = dict(node.arrays)
            for array in arrays:
                if all(array.key != each.key for each in held.values()):
                    number = 1 + sum(name.startswith(_CARRIED) for name in held)
                    held[f"{_CARRIED}{number}"] = _held(array, array.shape, "buffer")
            self._nodes[node.name] = node._replace(arrays=held)

    def add_unknown(self, name: str, sources: tuple[str, ...]) -> str:
        """Take a name for a layer that could not be read, whose fault the reader reports."""
        self._needs[name] = tuple([self._writers.get(each, each) for each in sources]) if self._writers else sources
        return name

    def keep_with(self, name: str, others: Sequence[str]) -> None:
        """Make `--until` keep `others` for as long as it keeps `name`, which does not read them."""
        if others:
            self._needs[self._writers.get(name, name)] += tuple([self._writers.get(each, each) for each in others])

    def report(
        self,
        rule: str,
        message: str,
        help: str,
        layer: str | None = None,
        origin: Origin = NO_ORIGIN,
        severity: Severity = "error",
    ) -> None:
        self._diagnostics.append(origin.diagnostic(self.path, rule, message, help, layer, severity))

    def cut(self, last: str, since: int) -> None:
        """Of the nodes added since there were `since` names, remove all that the value `last` does not need."""
        removed = not_needed(self._writers.get(last, last), self.names_since(since), self._needs)
        for name in removed:
            del self._needs[name]
            for value in node.outputs if (node := self._nodes.pop(name, None)) else ():
                del self._values[value.name]
        self._counts.clear()
        self._diagnostics = [found for found in self._diagnostics if found.layer not in removed]
        self._failed = [node for node in self._failed if node.name not in removed]

    def finish(self, outputs: Sequence[str], batch: int = 1) -> Graph:
        graph = Graph(
            self.name,
            self.path,
            list(self._inputs.values()),
            list(self._nodes.values()),
            [name for name in dict.fromkeys(outputs) if name in self._values],
            self._needs,
            self._diagnostics,
            self._failed,
            batch,
            self.layout,
            self._framework,
        )
        return with_frozen_arrays(graph, self._frozen)

    def _further(self, name: str, shapes: Mapping[str, Shape], dtypes: Sequence[str]) -> list[Value]:
        values = [
            Value(f"{name}:{part}", shape, dtypes[min(index, len(dtypes) - 1)])
            for index, (part, shape) in enumerate(shapes.items())
        ]
        for value in values:
            self._values[value.name], self._writers[value.name] = value, name
        return values

    def _arrays(self, node: str, declared: _Declared, stored: Mapping[str, Array], dtype: str) -> dict[str, Array]:
        return {
            name: _held(stored[name], shape, role)
            if name in stored
            else _new(Array, ((node, name), shape, dtype, role, role == "param"))
            for name, shape, role in declared
        }

    def _fail(self, node: Node, error: LayerError, share: str | None) -> None:
        shapes = [format_shape(shape, self.layout) for shape in node.input_shapes]
        named = zip(shapes, (*node.sources, node.like), strict=False)
        words = {
            "name": node.name,
            "share": share,
            "sources": node.sources,
            "inputs": [f"{shape} ({source})" for shape, source in named],
            "shape": format_shape(error.shape, self.layout),
        }
        self._failed.append(node)
        self.report(error.rule, error.message.format(**words), error.help.format(**words), node.name, node.origin)


def rebuilt(graph: Graph, inputs: Mapping[str, Shape]) -> Graph:
    """The same layers on inputs of other shapes."""
    builder = Builder(graph.name, graph.path, graph.layout, graph.framework)
    for name, _, dtype in graph.input_values:
        builder.add_input(name, inputs[name], dtype)
    builder.add_all_again(graph)
    return builder.finish(graph.output_names, graph.batch)


_Declared = Sequence[tuple[str, Shape, Role]]  # a layer's arrays


def _held(array: Array, shape: Shape, role: Role) -> Array:
    return Array(array.key, shape, array.dtype, role, array.trainable and role == "param")


@lru_cache(maxsize=4096)
def _worked_out(layer: Layer, inputs: Shapes, source_count: int) -> tuple[Shape, Mapping[str, Shape], _Declared]:
    _check_arguments(layer, source_count)
    shape = layer.output_shape(inputs)
    if prod(shape) > MAX_VALUES:
        raise LayerError("limit-exceeded", "the output of {name} is over the limit of 2^128 values", "make it smaller")
    arrays = [(name, sizes, layer.role(name)) for name, sizes in layer.arrays(inputs, shape).items()]
    return shape, layer.further_outputs(inputs, shape), arrays


@lru_cache(maxsize=4096)
def resized_output(layer: Layer, old: Shapes, new: Shapes) -> Shape | None:
    """None unless the layer fits its new inputs, has one output, and keeps its arrays."""
    try:
        shape, further, declared = _worked_out(layer, new, len(new))
    except LayerError:
        return None
    return None if further or (declared and declared != _worked_out(layer, old, len(old))[2]) else shape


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
        takes = ("no input", "one input", "two inputs", "three inputs")[most]
        raise LayerError("wrong-input-count", f"{{name}} takes {takes}, but gets {source_count}", help)


def _check_sharing(layer: Layer, declared: _Declared, owner: Node, any_rank: bool) -> None:
    """With `any_rank`, axes of size 1 don't count: a kernel that runs on frames has one more than on an image."""

    def compared(arrays: Mapping[str, Shape]) -> Mapping[str, object]:
        return {name: [size for size in shape if size > 1] for name, shape in arrays.items()} if any_rank else arrays

    def described(of: Layer, arrays: Mapping[str, Shape]) -> str:
        listed = ", ".join(f"{name} {format_shape(shape, 'channels_first')}" for name, shape in arrays.items())
        return f"a {of.type_name} with {listed or 'no weights'}"

    own = {name: shape for name, shape, role in declared if role != "fixed"}
    theirs = {name: array.shape for name, array in owner.arrays.items() if array.role != "fixed"}
    if type(layer) is not type(owner.layer) or compared(own) != compared(theirs):
        message = f"{{name}} is {described(layer, own)}, so it can't share with {{share}}, "
        help = "give both the same type, arguments and input channels"
        raise LayerError("share-mismatch", message + described(owner.layer, theirs), help)
