"""Runs a model's calls through their translations, going into nested models."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from cnncalc.core.overrides import Overrides
from cnncalc.core.shape import Shape, format_sizes, to_layout
from cnncalc.formats.importer.unknown import STOP_BEFORE, Unread
from cnncalc.formats.keras.read.call import Assembly, Call, Failed, Tensor
from cnncalc.formats.keras.read.config import Definition, Model, Step, node_name
from cnncalc.formats.keras.read.fields import Malformed
from cnncalc.formats.keras.read.sizes import ON_SIZES, measure
from cnncalc.formats.keras.read.translations import SIZE_FREE, normalized, operation_name, translate, translation_of
from cnncalc.formats.keras.read.values import Reference, leaves
from cnncalc.graph import Graph, Node
from cnncalc.graph.passes import with_dtype, with_overrides
from cnncalc.layers import Constant, Reshape

Outputs = dict[tuple[str, int], list[Tensor]]  # by layer and call
Memory = dict[tuple[object, ...], list[Node]]  # the nodes that a call added in an earlier build
_NO_CODE = f"code in a model file is never run: rewrite it with Keras's own layers or `keras.ops`; or {STOP_BEFORE}"


class Inliner:
    """A call that can't be worked out gives one tensor that has no shape in the builder."""

    def __init__(self, assembly: Assembly, memory: Memory) -> None:
        self.assembly, self.builder, self.memory = assembly, assembly.builder, memory
        self.unread = Unread(self.builder)
        self.checks_shapes = not assembly.resized
        self.arrivals: list[tuple[str, Definition, Shape]] = []  # what each layer of a Sequential gets

    def run(self, model: Model, inputs: Sequence[Tensor], prefix: str) -> list[Tensor]:
        made: Outputs = {(name, 0): [x] for name, x in zip(model.inputs, inputs, strict=True)}
        for step in model.steps:
            layer = step.definition
            name = self.builder.unique(prefix + node_name(layer.name) + (f"_call{step.call + 1}" if step.call else ""))
            given = [self._fetch(source, made) for source in step.sources]
            if model.is_sequential and not step.call and given[0].name in self.builder._values:
                self.arrivals.append((name, layer, given[0].shape))
            run_step = self._recall if layer.kind in SIZE_FREE and not layer.model else self._call
            try:
                outputs = run_step(step, name, given)
            except Malformed as fault:
                self.builder.report(fault.rule, fault.message, fault.help, name)
                if name in self.builder._needs:  # a part of the layer was read
                    given, name = [Tensor(name, ())], self.builder.unique(f"{name}.rest")
                outputs = [self._unknown(name, given)]
            except Failed:
                outputs = [Tensor(next(reversed(self.builder._needs)), ())]
            made[layer.name, step.call] = outputs
        return [self._fetch(output, made) for output in model.outputs]

    def _recall(self, step: Step, name: str, given: list[Tensor]) -> list[Tensor]:
        """Translate only once what stays the same when `sizes` and checked fixes build one size after another."""
        builder = self.builder
        key = (name, len({x.shape for x in given}), *[(x.name, len(x.shape)) for x in given])
        nodes = self.memory.get(key)
        if nodes is None or not all(map(self._still_fits, nodes)):
            count = len(builder._nodes)
            outputs = self._call(step, name, given)
            nodes = list(islice(reversed(builder._nodes.values()), len(builder._nodes) - count))[::-1]
            plain = not any(isinstance(node.layer, Reshape | Constant) for node in nodes) and all(
                x.shape for x in given
            )
            # After a fault, a layer may own weights that it would otherwise share.
            if nodes and plain and outputs[0].name == nodes[-1].name and not builder.diagnostics:
                self.memory[key] = nodes
            return outputs
        for node in nodes:
            self.assembly.owners.setdefault((step.definition.identity, node.name[len(name) + 1 :]), node.name)
            if builder.add_again(node, self._owner(node)) not in builder._values:
                raise Failed
        return [Tensor(nodes[-1].name, to_layout(builder._values[nodes[-1].name].shape, self.assembly.layout))]

    def _still_fits(self, node: Node) -> bool:
        return node.name not in self.builder._needs and all(
            isinstance(each.key, tuple) and (each.key[0] == node.name or each.key[0] in self.builder._nodes)
            for each in node.arrays.values()
        )

    def _owner(self, node: Node) -> Node | None:
        keys: Any = [each.key for each in node.arrays.values()]
        return self.builder.node(keys[0][0]) if keys else None

    def _call(self, step: Step, name: str, given: list[Tensor]) -> list[Tensor]:
        definition = normalized(step.definition)
        known = all(x.name in self.builder._values for x in given)
        fold = _fold_of(definition, given, known)
        if not (definition.model or fold or translation_of(definition)):
            is_custom = definition.module == ""
            help = _NO_CODE if is_custom or definition.kind == "Lambda" else STOP_BEFORE
            self.unread.add(name, "the custom layer " * is_custom + definition.kind, help)
        elif known or definition.model:
            arguments, keywords = _filled([step.arguments, step.keywords], iter(given))
            if model := definition.model:
                return self.run(model, _model_inputs(model, arguments or keywords, name), f"{name}.")
            call = Call(self.assembly, definition, name, _with_constants(definition, arguments), keywords)
            if fold:
                return [given[0]._replace(sizes=fold(call))]
            if any(x.sizes is not None for x in given):  # such sizes follow `--input`
                call.assembly = self.assembly._replace(resized=False)
            return translate(call)
        return [self._unknown(name, given)]

    def _unknown(self, name: str, given: Sequence[Tensor]) -> Tensor:
        return Tensor(self.builder.add_unknown(name, tuple(x.name for x in given)), ())

    def _fetch(self, source: Reference, made: Outputs) -> Tensor:
        outputs = made[source.layer, source.call]
        if source.output < len(outputs):
            self._cross_check(outputs[source.output], source.recorded)
            return outputs[source.output]
        if outputs[0].name not in self.builder._values:
            return outputs[0]
        name = self.builder.unique(f"{node_name(source.layer)}.{source.output}")
        fault = Malformed(f"the model uses output {source.output + 1} of {source.layer}, which has {len(outputs)}")
        self.builder.report(fault.rule, fault.message, fault.help, name)
        return self._unknown(name, outputs)

    def _cross_check(self, x: Tensor, recorded: object) -> None:
        """Only the first difference is reported, since the rest follow from it."""
        if not (self.checks_shapes and isinstance(recorded, list) and x.name in self.builder._values):
            return
        sizes = recorded[1:]
        if len(sizes) != len(x.shape) or any(old not in (None, new) for old, new in zip(sizes, x.shape, strict=True)):
            self.checks_shapes = False
            message = f"{x.name} gives {format_sizes(x.shape)}, but the file says {format_sizes(sizes)}"
            help = "if the file was edited, save it again from Keras; otherwise don't rely on the figures from here on"
            self.builder.report("shape-mismatch", message, help, x.name, severity="warning")

    def finish(self, outputs: Sequence[Tensor], dtype: str, overrides: Overrides) -> Graph:
        graph = with_dtype(self.builder.finish([x.name for x in outputs]), dtype)
        return self.unread.listed(with_overrides(graph, overrides))


def _fold_of(definition: Definition, given: list[Tensor], known: bool) -> Callable[[Call], int | list[int]] | None:
    """How to work out a call that gives sizes, if this is one, or may be one for all that is known."""
    if not given or not definition.kind.startswith("tf."):
        return None
    if (name := operation_name(definition)) == "shape":
        return measure
    return ON_SIZES.get(name) if not known or all(x.sizes is not None for x in given) else None


def _filled(value: Any, tensors: Iterator[Tensor]) -> Any:
    """`value` with a tensor for each reference, in the order of `leaves`. Decoding has bounded its depth."""
    if isinstance(value, list):
        return [_filled(entry, tensors) for entry in value]
    if isinstance(value, dict):
        return {key: _filled(value[key], tensors) for key in sorted(value)}
    if not isinstance(value, Reference):
        return value
    x = next(tensors)
    return x if x.sizes is None else x.sizes


def _model_inputs(model: Model, arguments: list[Any] | dict[str, Any], name: str) -> list[Tensor]:
    given = arguments[0] if isinstance(arguments, list) else arguments.get("inputs")
    if isinstance(given, dict) and given.keys() == model.inputs.keys():
        given = [given[key] for key in model.inputs]
    tensors = [leaf for leaf in leaves(given) if isinstance(leaf, Tensor)]
    if len(tensors) != len(model.inputs):
        raise Malformed(f"{name} has {len(model.inputs)} inputs, but is given {len(tensors)}")
    return tensors


def _with_constants(definition: Definition, arguments: list[Any]) -> list[Any]:
    """Until 2.3, Keras kept an operation's constant arguments apart, by their index."""
    constants = definition.config.get("constants")
    if not isinstance(constants, dict):
        return arguments
    tensors = list(leaves(arguments))
    count = len(tensors) + len(constants)
    return [tensors.pop(0) if tensors and str(at) not in constants else constants.get(str(at)) for at in range(count)]
