"""Edits to a model whose text is not at hand: made to its graph, and worded as its framework would have them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from cnncalc.core.diagnostics import Change, Diagnostic, Fix
from cnncalc.core.overrides import Overrides
from cnncalc.core.wording import listed
from cnncalc.graph import Builder, Graph
from cnncalc.graph.edits import Edit, Editor, Given, Rewrite, Setting
from cnncalc.layers import Layer

# The names that differ from cnncalc's, by argument or by family and argument. None is for what it can't say.
_WORDS: dict[str, dict[str, str | None]] = {
    "PyTorch": {"kernel": "kernel_size", "filters": "out_channels", "units": "out_features", "scale": "scale_factor"},
    "Keras": {"kernel": "kernel_size", "pooling kernel": "pool_size", "stride": "strides", "scale": "size"}
    | {"dilation": "dilation_rate", "ceil_mode": None, "in_channels": None, "in_features": None},
}


def with_arguments(layer: Layer, arguments: Mapping[str, Given]) -> Layer:
    def converted(name: str, value: Given) -> object:
        argument = layer.arguments[name]
        if value is None or isinstance(value, str) or argument.kind not in ("sizes", "offsets", "ratios", "padding"):
            return argument.default if value is None else value
        numbers = value if isinstance(value, tuple) else (value,)
        if argument.kind == "padding":
            return tuple((number, number) for number in numbers)
        return tuple(map(Fraction, numbers)) if argument.kind == "ratios" else numbers

    return layer.replace(**{name: converted(name, value) for name, value in arguments.items()})


class GraphEditor(Editor):
    """For a graph that is complete. `framework` is empty for a file that may have come from any."""

    def __init__(self, graph: Graph, framework: str) -> None:
        self._graph, self._framework = graph, framework

    def rewrites(self, edit: Edit, fault: Diagnostic) -> Iterator[Rewrite]:
        settings = [step for step in edit if isinstance(step, Setting)]
        changes = [change for step in settings if (change := self._change(step))]
        if len(changes) == len(edit):
            layers = {step.node.name: with_arguments(step.node.layer, step.arguments) for step in settings}
            yield Rewrite(Fix(self._worded(changes), tuple(changes)), lambda: _Edited(self._graph, layers))

    def _change(self, step: Setting) -> Change | None:
        node, words, written = step.node, _WORDS.get(self._framework, {}), []
        for name, value in step.arguments.items():
            word = words.get(f"{node.layer.family} {name}", words.get(name, name))
            if word is None or value is None or (name == "padding" and not self._can_pad(step, value)):
                return None
            plain = str(list(value) if isinstance(value, tuple) else value).lower()
            written.append((word, repr(value).replace("'", '"') if words else plain))
        return Change(node.name, node.origin.position, tuple(written))

    def _can_pad(self, step: Setting, padding: Given) -> bool:
        """Keras has only words, and PyTorch has them only for a plain convolution without a stride."""
        layer = step.node.layer
        if self._framework == "PyTorch" and isinstance(padding, str):
            return layer.type_name in ("conv", "depthwise_conv") and max(layer.given().get("stride", [1])) == 1
        return self._framework != "Keras" or isinstance(padding, str)

    def _worded(self, changes: list[Change]) -> str:
        groups: dict[str, list[str]] = {}
        for each in changes:
            values = [f"`{name}{'=' if self._framework else ': '}{text}`" for name, text in each.arguments]
            groups.setdefault(listed(values), []).append(each.layer)
        return "set " + ", and ".join(f"{values} on {listed(names)}" for values, names in groups.items())


class _Edited(NamedTuple):
    graph: Graph
    layers: Mapping[str, Layer]

    @property
    def path(self) -> str:
        return self.graph.path

    def build(self, overrides: Overrides) -> Graph:
        """The graph was built with these overrides already."""
        graph = self.graph
        builder = Builder(graph.name, graph.path, graph.layout)
        for value in graph.input_values:
            builder.add_input(*value)
        for node in graph.nodes:
            builder.add_again(node._replace(layer=self.layers.get(node.name, node.layer)), graph.owner(node))
        return builder.finish(graph.output_names, graph.batch)._replace(spec=graph.spec)
