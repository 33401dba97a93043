"""A network as nodes in execution order, and the questions that its structure answers. It knows no file format."""

import os
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

from cnncalc.core.diagnostics import Diagnostic, Position
from cnncalc.core.dtypes import AUXILIARY_DTYPES, DEFAULT_DTYPE, MIXED
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Layout, Shape
from cnncalc.graph.node import Array, Node, Origin, Value

if TYPE_CHECKING:
    from cnncalc.graph.budget import Budget


class Expectation:
    """An `expect` entry: `output` and `causal` are about the value `output`, other figures are summed over `nodes`."""

    def __init__(
        self,
        figure: str,
        expected: int | Shape,
        origin: Origin,
        subject: str,  # the item's name, or the model's
        output: str,
        nodes: Sequence[str] | None = None,  # None for the whole model
    ) -> None:
        self.figure, self.expected, self.origin = figure, expected, origin
        self.subject, self.output, self.nodes = subject, output, nodes

    @property
    def layer(self) -> str | None:
        return self.subject if self.nodes is not None else self.output if self.figure == "output" else None


class SpecDetails(NamedTuple):
    """What a spec says beside its network."""

    description: str = ""
    variables: Mapping[str, object] = {}
    unused_variables: Mapping[str, Origin] = {}
    expectations: Sequence[Expectation] = ()
    budgets: Sequence["Budget"] = ()
    ignore: frozenset[str] = frozenset()
    ignore_entries: Sequence[tuple[str, Position]] = ()  # every rule name written under any `ignore`
    item_outputs: Mapping[str, tuple[str, ...]] = {}  # by path, also of blocks and loops


class _Fields(NamedTuple):
    name: str
    path: str
    input_values: Sequence[Value] = ()
    nodes: Sequence[Node] = ()
    output_names: Sequence[str] = ()
    needs: Mapping[str, tuple[str, ...]] = {}  # every input and layer, built or not → those it needs
    diagnostics: Sequence[Diagnostic] = ()
    failed: Sequence[Node] = ()  # nodes that did not fit their inputs; their `shape` is empty
    batch: int = 1
    layout: Layout | None = None  # the order in which the file shows shapes
    framework: str = ""  # `PyTorch` or `Keras`, for a model whose fixes are to be in its words
    unused_arrays: Sequence[Array] = ()  # in the model, but held by no node
    spec: SpecDetails = SpecDetails()
    native: object = None  # what its reader knows beyond the network, for the analyses that know that type
    simplified: frozenset[str] = frozenset()  # layers that have the right figures, but other values than the model's
    training_allowance: int = 1  # how many times the activations of these layers a real training step may keep
    # What running a module in training mode has shown:
    held_until: Mapping[str, str | None] = {}  # value → the node after which Python lets go, if ever
    copies: frozenset[str] = frozenset()  # the `identity` layers that copy their input
    # Array → how many values are computed from it in the forward pass, and at one time in the backward pass.
    computed: Mapping[Hashable, tuple[int, int]] = {}


class Graph(_Fields):
    """One build of a model. If it is not `complete`, `nodes` holds those that could be worked out.

    It never changes, so each look-up is made once, when it is first asked for.
    """

    def __repr__(self) -> str:
        return f"<Graph {self.name!r} of {len(self.nodes):,} nodes>"

    @property
    def complete(self) -> bool:
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.severity == "error"]

    @cached_property
    def inputs(self) -> dict[str, Shape]:
        return {value.name: value.shape for value in self.input_values}

    @cached_property
    def outputs(self) -> dict[str, Shape]:
        return {name: self.values[name].shape for name in self.output_names}

    @cached_property
    def values(self) -> dict[str, Value]:
        """The inputs, and what the nodes write."""
        written = {value.name: value for node in self.nodes for value in node.outputs}
        return {value.name: value for value in self.input_values} | written

    @cached_property
    def unbuilt(self) -> dict[str, tuple[str, ...]]:
        """Each layer that got no shape, and what it needs."""
        if len(self.needs) == len(self.input_values) + len(self.nodes):
            return {}
        return {name: needs for name, needs in self.needs.items() if name not in self.values}

    @cached_property
    def dtypes(self) -> frozenset[str]:
        """Those of its parameters and activations."""
        found = {node.outputs[0].dtype for node in self.nodes}
        found |= {array.dtype for node in self.nodes for array in node.arrays.values() if array.role == "param"}
        return frozenset(found - AUXILIARY_DTYPES or found or {value.dtype for value in self.input_values})

    @property
    def dtype(self) -> str:
        """The one of `dtypes`, or `mixed`. Quantisers give one model both signed and unsigned bytes."""
        if self.dtypes == {"int8", "uint8"}:
            return "int8"
        return MIXED if len(self.dtypes) > 1 else next(iter(self.dtypes), DEFAULT_DTYPE)

    def node(self, name: str) -> Node | None:
        """The node of this name, or that writes the value of this name. None for an input, and for what is unbuilt."""
        return self._writers.get(name)

    def users(self, value: str) -> Sequence[Node]:
        """The nodes that read a value, in order, and once for each time that they do."""
        return self._users.get(value, ())

    def only_user(self, value: str) -> Node | None:
        """The node that reads a value, if nothing else needs it."""
        users = self.users(value)
        return users[0] if len(users) == 1 and value not in self.outputs else None

    @cached_property
    def failed_by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.failed}

    @cached_property
    def last_use(self) -> dict[str, int]:
        """For each value that is needed, the last step that reads it. An output is needed after the last step."""
        steps = {source: step for step, node in enumerate(self.nodes) for source in node.sources}
        return steps | dict.fromkeys(self.output_names, len(self.nodes))

    @cached_property
    def shared_keys(self) -> set[Hashable]:
        """Of the arrays that are held more than once."""
        keys = [array.key for node in self.nodes for array in node.arrays.values()]
        return set() if len(set(keys)) == len(keys) else {key for key, count in Counter(keys).items() if count > 1}

    def own_arrays(self, node: Node) -> Mapping[str, Array]:
        """Those that count at this node: all that no earlier one holds."""
        return self._own_arrays.get(node.name, node.arrays)

    def owner(self, node: Node) -> Node | None:
        """The earlier layer that this one is a further call of: one of the same type, with the very same arrays."""
        return self._owners.get(node.name)

    @cached_property
    def _writers(self) -> dict[str, Node]:
        return {value.name: node for node in self.nodes for value in node.outputs}

    @cached_property
    def _users(self) -> dict[str, list[Node]]:
        users: dict[str, list[Node]] = {}
        for node in self.nodes:
            for source in node.sources:
                users.setdefault(source, []).append(node)
        return users

    @cached_property
    def _sharing(self) -> list[Node]:
        keys = self.shared_keys
        return [node for node in self.nodes if any(each.key in keys for each in node.arrays.values())] if keys else []

    @cached_property
    def _own_arrays(self) -> dict[str, dict[str, Array]]:
        holders: dict[Hashable, tuple[str, str]] = {}
        return {
            node.name: {
                name: array
                for name, array in node.arrays.items()
                if holders.setdefault(array.key, (node.name, name)) == (node.name, name)
            }
            for node in self._sharing
        }

    @cached_property
    def _owners(self) -> dict[str, Node]:
        firsts: dict[Hashable, Node] = {}
        pairs = [(node, firsts.setdefault((type(node.layer), *node.arrays.items()), node)) for node in self._sharing]
        return {node.name: first for node, first in pairs if first is not node}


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


def files_read(source: Source) -> Sequence[str]:
    """Its own first. A source that reads others has them as `files`, which is complete only after a build."""
    return getattr(source, "files", (source.path,))
