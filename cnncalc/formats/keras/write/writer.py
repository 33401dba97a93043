"""A graph as the source of a Keras 3 Functional model, channels last."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import wrap

from cnncalc import layers
from cnncalc.core.diagnostics import Diagnostic, Fault, ModelError
from cnncalc.formats.keras.write import pointwise, recurrent, tensors, windows
from cnncalc.formats.keras.write.draft import BuildFunction, KerasDraft, cannot, last
from cnncalc.formats.python_code import INDENT, LINE_LENGTH, Code, call, docstring, identifier
from cnncalc.formats.refusal import refusal
from cnncalc.graph import Graph, Node
from cnncalc.graph.passes import reaching_outputs
from cnncalc.layers.merge import Elementwise

WRITERS = windows.WRITERS | pointwise.WRITERS | tensors.WRITERS | recurrent.WRITERS
_KEEPS_SIGN = (layers.MaxPool, layers.AvgPool, layers.Concat, layers.Dropout, layers.Identity, layers.Lrn)


def write(graph: Graph) -> str:
    """Raises `ModelError` with every layer that Keras can't express."""
    writer = _ModelWriter(graph)
    body = writer.body()
    if writer.faults:
        raise ModelError(writer.faults)
    helpers = [source for name, source in pointwise.HELPERS.items() if name in writer.function.helpers]
    build = "\n".join(["def build_model():", *map(_wrapped, body), ""])
    used = [module for module in ("layers", "ops") if any(f"{module}." in text for text in (build, *helpers))]
    header = docstring(f"{graph.name}, as a Keras 3 model with channels last.\n\n{graph.spec.description}")
    imports = "import keras\n" + (f"from keras import {', '.join(used)}\n" if used else "")
    main = f'if __name__ == "__main__":\n{INDENT}build_model().summary()\n'
    return "\n\n".join([f"{header}\n\n{imports}", *helpers, build, main])


def _wrapped(line: str) -> str:
    """Break a long line inside its longest call. No text in it holds a bracket or a space."""
    opened, spans = [], []
    for index, character in enumerate(line):
        if character in "([":
            opened.append(index)
        elif character in ")]":
            spans.append((opened.pop() + 1, index))
    if len(INDENT + line) <= LINE_LENGTH or not spans:
        return INDENT + line
    start, end = max(spans, key=lambda span: span[1] - span[0])
    rows = wrap(line[start:end], LINE_LENGTH - 2 * len(INDENT), break_long_words=False, break_on_hyphens=False)
    return "\n".join(INDENT + row for row in [line[:start], *(INDENT + row for row in rows), line[end:]])


def _left_out(graph: Graph, kept: Graph) -> Iterator[Diagnostic]:
    for node in reversed(graph.nodes):
        if not kept.node(node.name) and any(array.role == "param" for array in node.arrays.values()):
            fault = cannot("a layer with weights that leads to no output", "remove it, or list it in `outputs`")
            yield refusal(graph, node.name, fault)
    for name in graph.inputs:
        if name not in kept.last_use:
            yield refusal(graph, name, cannot("an input that leads to no output", "remove it"))


class _ModelWriter:
    def __init__(self, graph: Graph) -> None:
        self.function = BuildFunction(list(pointwise.HELPERS))
        self.variables: dict[str, Code] = {}  # by value
        self.never_negative: set[str] = set()
        self.graph = graph._replace(nodes=reaching_outputs(graph))  # a Keras model holds no others
        self.faults = list(_left_out(graph, self.graph))
        self.constants = {node.name: code for node in self.graph.nodes if (code := self._inline(node))}
        self.shared = {owner.name for node in self.graph.nodes if (owner := self.graph.owner(node))}

    def _inline(self, node: Node) -> Code | None:
        """A fixed constant has no batch axis, so it can only be an operand."""
        layer, users = node.layer, self.graph.users(node.name)
        if not isinstance(layer, layers.Constant) or layer.kind != "fixed" or node.name in self.graph.outputs:
            return None
        is_operand = all(isinstance(user.layer, Elementwise | layers.Matmul) for user in users)
        return tensors.inline_constant(layer) if is_operand else None

    def _activation_of(self, node: Node) -> Node | None:
        """The next layer, if it can be this one's `activation`."""
        user = self.graph.only_user(node.name)
        on_channels = node.layer.takes_activation and not node.layer.given().get("axis")
        alone = not self.graph.owner(node) and node.name not in self.shared
        return user if user and on_channels and alone and user.layer in pointwise.ACTIVATION_NAMES else None

    def _feeds_only_dense(self, node: Node) -> bool:
        user = self.graph.only_user(node.name)
        while user and user.layer.passes_on:
            user = self.graph.only_user(user.name)
        return user is not None and user.layer.is_linear

    def body(self) -> list[str]:
        function, graph = self.function, self.graph
        if graph.dtype in ("float16", "bfloat16", "float64"):
            function.lines.append(call("keras.config.set_dtype_policy", graph.dtype))
        for name, shape in graph.inputs.items():
            self.variables[name] = function.variables.take("inputs" if name == "input" else name)
            made = call("keras.Input", last(shape), name=function.layer_name(name))
            function.lines.append(f"{self.variables[name]} = {made}")
        activations = {node.name: found for node in graph.nodes if (found := self._activation_of(node))}
        folded = {each.name for each in activations.values()} | self.constants.keys()
        written = [node for node in graph.nodes if node.name not in folded]
        for node, following in zip(written, [*written[1:], None], strict=False):
            self._write(node, activations.get(node.name), following)
        ends = [[self.variables[name] for name in names] for names in (graph.inputs, graph.outputs)]
        model = call("keras.Model", *(each if each[1:] else each[0] for each in ends), name=identifier(graph.name))
        return [*function.lines, f"return {model}"]

    def _variable(self, name: str, result: str, following: Node | None) -> Code:
        """`x` holds what only the next line reads."""
        if list(self.graph.outputs) == [result]:
            return Code("outputs")
        passing = result not in self.graph.outputs and all(user is following for user in self.graph.users(result))
        return Code("x") if passing else self.function.variables.take(name)

    def _write(self, node: Node, activation: Node | None, following: Node | None) -> None:
        result = activation or node
        inputs = [self.constants.get(source) or self.variables[source] for source in node.sources]
        draft = KerasDraft(self.function, node, inputs, next(iter(self.variables.values())))
        draft.constants = [source in self.constants for source in node.sources]
        owner = self.graph.owner(node) or node
        draft.owner = owner.name if owner.name in self.shared else None
        draft.activation = activation and pointwise.ACTIVATION_NAMES[activation.layer]
        draft.never_negative = self.never_negative.issuperset(node.sources)
        draft.order_matters = len(node.shape) > 1 or not self._feeds_only_dense(node)
        if result.layer.bounds[0] >= 0 or (draft.never_negative and isinstance(node.layer, _KEEPS_SIGN)):
            self.never_negative.add(result.name)
        variable = self.variables[result.name] = self._variable(node.name, result.name, following)
        self.variables |= {value.name: variable for value in node.outputs[1:]}  # for its users, if it is refused
        try:
            if owner is node and len(self.graph.own_arrays(node)) < len(node.arrays):
                raise cannot("a layer that has only some weights in common with another", "share all of them, or none")
            if inputs and all(draft.constants):
                raise cannot("arithmetic on fixed constants alone", "write its result as one constant")
            expression = WRITERS[type(node.layer)](draft, node.layer)
            self.function.lines.append(f"{variable} = {expression}")
            self.variables |= draft.further
        except Fault as fault:
            self.faults.append(refusal(self.graph, node.name, fault))
