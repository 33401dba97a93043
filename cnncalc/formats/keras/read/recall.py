"""`sizes` and checked fixes build one size after another, and most layers need translating only once for them all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Importer, Tensor
from cnncalc.formats.keras.read.config import Definition, Model, definitions, node_name
from cnncalc.formats.keras.read.table import SIZE_FREE
from cnncalc.graph import Graph, Node
from cnncalc.graph.builder import rebuilt
from cnncalc.layers import Flatten, Reshape

_REGROUPING = ("Flatten", "Reshape")


class Translations:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._nodes: dict[tuple[object, ...], list[Node]] = {}  # those that a call added in an earlier build

    def resized(self, graph: Graph, shapes: Mapping[str, Shape]) -> Graph | None:
        """An earlier build on other inputs, if translating again would give those same layers."""
        same_ranks = all(len(shapes.get(name, ())) == len(shape) for name, shape in graph.inputs.items())
        if graph.diagnostics or not same_ranks or self._reshapes is None:
            return None
        if any(_holds_sizes(node) and not self._is_stated(node) for node in graph.nodes):
            return None
        new = rebuilt(graph, shapes)
        if new.diagnostics or not all(_stretches_others(node) for node in new.nodes if node.sources[1:]):
            return None
        return graph._replace(input_values=new.input_values, nodes=new.nodes)

    @cached_property
    def _reshapes(self) -> set[str] | None:
        """The layers that regroup, unless another kind may act otherwise at another size, as `x[:, :16]` does."""
        found = [each for _, each in definitions(self._model) if not each.model and each.kind not in SIZE_FREE]
        if any(each.kind not in (*_REGROUPING, "Rescaling", "Normalization") for each in found):
            return None
        return {node_name(each.name) for each in found if each.kind in _REGROUPING}

    def _is_stated(self, node: Node) -> bool:
        """Whether its sizes are the file's own, and not worked out from its input's."""
        return node.name.rpartition(".")[2] in (self._reshapes or ()) or not (node.sources or node.arrays)

    def recall(self, importer: Importer, name: str, given: Sequence[Tensor]) -> Tensor | None:
        """The call's output, once its nodes have been added again. Those that don't fit any more are reported."""
        builder, nodes = importer.builder, self._nodes.get(_key(name, given))
        if not nodes or any(node.name in builder for node in nodes):
            return None
        for node in nodes:
            if not (value := builder.value(builder.add_again(node))):
                return Tensor(node.name, (), None)
        assert value
        return given[0].of_value(*value)

    def keep(
        self,
        importer: Importer,
        name: str,
        layer: Definition,
        given: Sequence[Tensor],
        since: int,
        output: Tensor,
        trainable: bool,
    ) -> None:
        """The call has made the nodes that came after the first `since`."""
        builder = importer.builder
        is_plain = given and all(x.hidden == 0 and len(x.dims) > 1 and not (x.stretched or x.swapped) for x in given)
        if layer.kind not in SIZE_FREE or not is_plain or builder.diagnostics or self._calls[layer.identity] > 1:
            return
        nodes = [node for node in map(builder.node, builder.names_since(since)) if node]
        if nodes and nodes[-1].name == output.node and not any(map(_holds_sizes, nodes)):
            trains = trainable and layer.config.get("trainable") is not False
            self._nodes[_key(name, given)] = nodes if trains else [_frozen(node) for node in nodes]

    @cached_property
    def _calls(self) -> Counter[object]:
        """A layer that is called twice has to check that its weights fit both."""
        return Counter(layer.identity for _, layer in definitions(self._model, every_call=True))


def _key(name: str, given: Sequence[Tensor]) -> tuple[object, ...]:
    alike = len(given) == 1 or len({x.dims for x in given}) == 1
    return name, alike, *[(x.node, len(x.dims), x.dims[:1], x.batch, x.stretched) for x in given]


def _holds_sizes(node: Node) -> bool:
    return isinstance(node.layer, Reshape | Flatten) or (not node.sources and node.shape != (1,)) or node.layer.opaque


def _stretches_others(node: Node) -> bool:
    """Whether a layer that broadcasts still needs to, and leaves its first input as it is."""
    first, *others = node.input_shapes
    return not node.layer.given().get("broadcast") or (node.shape == first and any(each != first for each in others))


def _frozen(node: Node) -> Node:
    return node._replace(arrays={name: array._replace(trainable=False) for name, array in node.arrays.items()})
