"""Edits to a model whose text is not at hand: made to its graph, and worded as its framework would have them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from cnncalc.core.diagnostics import Diagnostic
from cnncalc.core.fixes import Change, Fix
from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import to_layout
from cnncalc.core.wording import called, listed
from cnncalc.formats.spellings.insertions import argument_name, new_layer
from cnncalc.graph import Builder, Graph
from cnncalc.graph.edits import Edit, Editor, Given, Insertion, Rewrite, Setting
from cnncalc.layers import Layer, layer_types


def with_arguments(layer: Layer, arguments: Mapping[str, Given]) -> Layer:
    def converted(name: str, value: Given) -> object:
        argument = layer.arguments[name]
        if value is None or isinstance(value, str) or not argument.is_per_axis:
            return argument.default if value is None else value
        numbers = value if isinstance(value, tuple) else (value,)
        if argument.kind == "padding":
            return tuple((number, number) for number in numbers)
        return tuple(map(Fraction, numbers)) if argument.kind == "ratios" else numbers

    return layer.replace(**{name: converted(name, value) for name, value in arguments.items()})


class GraphEditor(Editor):
    """What lies past a fault is not in the graph, so a fix for one is checked only that far."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._framework = graph, graph.framework

    def rewrites(self, edit: Edit, fault: Diagnostic) -> Iterator[Rewrite]:
        first, source = edit[0], partial(_Edited, self._graph, edit)
        if isinstance(first, Insertion):
            call, merge = new_layer(first, self._framework), first.node
            text = f"pass {merge.sources[first.side]} through `{call}` before {merge.name}"
            yield Rewrite(Fix(text, (Change(merge.name, merge.origin.position, inserted=call),)), source)
            return
        changes = [each for step in edit if isinstance(step, Setting) and (each := self._change(step))]
        if len(changes) == len(edit):
            yield Rewrite(Fix(self._worded(changes), tuple(changes)), source)

    def _change(self, step: Setting) -> Change | None:
        node, written = step.node, []
        for name, value in step.arguments.items():
            word = argument_name(node.layer, name, self._framework)
            if name == "shape" and isinstance(value, tuple):
                value = (-1, *value) if self._framework == "PyTorch" else to_layout(value, self._graph.layout)
            if word is None or value is None or (name == "padding" and not self._can_pad(step, value)):
                return None
            plain = str(list(value) if isinstance(value, tuple) else value).lower()
            written.append((word, repr(value).replace("'", '"') if self._framework else plain))
        return Change(node.name, node.origin.position, tuple(written))

    def _can_pad(self, step: Setting, padding: Given) -> bool:
        """Keras has only words, and PyTorch has them only for a plain convolution without a stride."""
        layer = step.node.layer
        if self._framework == "PyTorch" and isinstance(padding, str):
            return layer.is_linear and not layer.transposed and max(layer.given().get("stride", [1])) == 1
        return self._framework != "Keras" or isinstance(padding, str)

    def _worded(self, changes: list[Change]) -> str:
        groups: dict[str, list[str]] = {}
        for each in changes:
            if (shape := dict(each.arguments).get("shape") or "").count(",") == 1 and self._framework == "PyTorch":
                return f"give {each.layer} the shape `{shape}`, and a linear layer after it as many `in_features`"
            values = [f"`{name}{'=' if self._framework else ': '}{text}`" for name, text in each.arguments]
            first, _, count = each.layer.rpartition("_")
            earlier = count.isdecimal() and self._graph.node(first)
            if earlier and each.position and earlier.origin.position == each.position and len(changes) == 1:
                return f"{first} is called more than once: make another for this call, with {listed(values)}"
            groups.setdefault(listed(values), []).append(called(each.layer))
        return "set " + ", and ".join(f"{values} on {listed(names)}" for values, names in groups.items())


class _Edited(NamedTuple):
    graph: Graph
    edit: Edit

    @property
    def path(self) -> str:
        return self.graph.path

    def build(self, overrides: Overrides) -> Graph:
        """The graph was built with these overrides already."""
        graph, steps = self.graph, {step.node.name: step for step in self.edit}
        builder = Builder(graph.name, graph.path, graph.layout)
        for value in graph.input_values:
            builder.add_input(*value)
        for node in (*graph.nodes, *graph.failed):
            if isinstance(step := steps.get(node.name), Insertion):
                sources = list(node.sources)
                layer = with_arguments(layer_types()[step.type_name](), step.arguments)
                like = None if step.like is None else sources[step.like]
                sources[step.side] = builder.add(builder.unique("<new>"), layer, (sources[step.side],), like=like)
                node = node._replace(sources=tuple(sources))
            elif step:
                node = node._replace(layer=with_arguments(node.layer, step.arguments))
            builder.add_again(node, graph.owner(node))
        return builder.finish(graph.output_names, graph.batch)._replace(spec=graph.spec)
