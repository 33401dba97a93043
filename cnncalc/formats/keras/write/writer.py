"""A graph as the source of a Keras 3 Functional model, channels last."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from textwrap import wrap

from cnncalc import layers
from cnncalc.core.diagnostics import Diagnostic, Fault, ModelError
from cnncalc.formats.keras.write import pointwise, tensors, windows
from cnncalc.formats.keras.write.draft import Draft, Program, cannot, last
from cnncalc.formats.python_code import INDENT, LINE_LENGTH, Code, call, docstring, identifier
from cnncalc.graph import NO_ORIGIN, Graph, Node
from cnncalc.layers.merge import Elementwise

WRITERS = windows.WRITERS | pointwise.WRITERS | tensors.WRITERS
_NEVER_NEGATIVE = (layers.Relu, layers.Relu6, layers.Sigmoid, layers.HardSigmoid, layers.Softmax)
_KEEPS_SIGN = (layers.MaxPool, layers.AvgPool, layers.Concat, layers.Dropout, layers.Identity, layers.Lrn)


def write(graph: Graph) -> str:
    """Raises `ModelError` with every layer that Keras can't express."""
    writer = _Writer(graph)
    body = writer.body()
    if writer.faults:
        raise ModelError(writer.faults)
    helpers = [source for name, source in pointwise.HELPERS.items() if name in writer.program.helpers]
    function = "\n".join(["def build_model():", *map(_wrapped, body), ""])
    used = [module for module in ("layers", "ops") if any(f"{module}." in text for text in (function, *helpers))]
    description = "\n\n".join(filter(None, [graph.spec.description, _left_out(writer.unread_buffers)]))
    header = docstring(f"{graph.name}, as a Keras 3 model with channels last.\n\n{description}")
    imports = "import keras\n" + (f"from keras import {', '.join(used)}\n" if used else "")
    main = f'if __name__ == "__main__":\n{INDENT}build_model().summary()\n'
    return "\n\n".join([f"{header}\n\n{imports}", *helpers, function, main])


def _left_out(buffers: Mapping[str, int]) -> str:
    """Otherwise Keras's total would be below `params + buffers` for no visible reason."""
    if not buffers:
        return ""
    total, names = sum(buffers.values()), ", ".join(sorted(buffers))
    return f"Its total is {total:,} lower than the original's, since no output needs these buffers: {names}."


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


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.program = Program(list(pointwise.HELPERS))
        self.faults: list[Diagnostic] = []
        self.values: dict[str, Code] = {}
        self.never_negative: set[str] = set()
        self.readers: dict[str, list[Node]] = defaultdict(list)
        self.unread_buffers: dict[str, int] = {}
        self.nodes = self._needed_nodes()
        self.constants = {node.name: node.layer for node in self.nodes if self._is_inline(node)}
        self.shared = {owner.name for node in self.nodes if (owner := graph.owner(node))}
        self.tied = Counter(each.key for node in self.nodes if not graph.owner(node) for each in node.arrays.values())

    def _fail(self, name: str, fault: Fault, node: Node | None = None) -> None:
        origin = node.origin if node else NO_ORIGIN
        self.faults.append(origin.diagnostic(self.graph.path, fault.rule, f"{name} {fault.message}", fault.help, name))

    def _needed_nodes(self) -> list[Node]:
        """A Keras model holds only what leads to an output."""
        needed = []
        for node in reversed(self.graph.nodes):
            if node.name in self.readers or node.name in self.graph.outputs:
                needed.append(node)
                for source in node.sources:
                    self.readers[source].append(node)
            elif node.layer.count("param", node.input_shapes, node.shape):
                fault = cannot("a layer with weights that leads to no output", "remove it, or list it in `outputs`")
                self._fail(node.name, fault, node)
            elif not self.graph.owner(node) and (buffers := node.layer.count("buffer", node.input_shapes, node.shape)):
                self.unread_buffers[identifier(node.name)] = buffers
        for name in self.graph.inputs:
            if name not in self.readers and name not in self.graph.outputs:
                self._fail(name, cannot("an input that leads to no output", "remove it"))
        return needed[::-1]

    def _is_inline(self, node: Node) -> bool:
        """A fixed constant has no batch axis, so it can only be an operand."""
        fixed = isinstance(node.layer, layers.Constant) and node.layer.kind == "fixed"
        return (
            fixed
            and node.name not in self.graph.outputs
            and all(isinstance(reader.layer, Elementwise | layers.Matmul) for reader in self.readers[node.name])
        )

    def _only_reader(self, node: Node) -> Node | None:
        readers = self.readers[node.name]
        return readers[0] if len(readers) == 1 and node.name not in self.graph.outputs else None

    def _activation_of(self, node: Node) -> Node | None:
        """The next layer, if it can be this one's `activation`."""
        reader = self._only_reader(node)
        on_channels = node.layer.takes_activation and not getattr(node.layer, "axis", None)
        alone = not self.graph.owner(node) and node.name not in self.shared
        return reader if reader and on_channels and alone and reader.layer in pointwise.ACTIVATION_NAMES else None

    def _feeds_only_dense(self, node: Node) -> bool:
        reader = self._only_reader(node)
        while reader and isinstance(reader.layer, layers.Dropout):
            reader = self._only_reader(reader)
        return reader is not None and isinstance(reader.layer, layers.Dense)

    def body(self) -> list[str]:
        program, graph = self.program, self.graph
        if graph.dtype in ("float16", "bfloat16", "float64"):
            program.lines.append(call("keras.config.set_dtype_policy", graph.dtype))
        for name, shape in graph.inputs.items():
            self.values[name] = program.variables.take("inputs" if name == "input" else name)
            made = call("keras.Input", last(shape), name=program.layer_name(name))
            program.lines.append(f"{self.values[name]} = {made}")
        activations = {node.name: found for node in self.nodes if (found := self._activation_of(node))}
        folded = {each.name for each in activations.values()} | self.constants.keys()
        written = [node for node in self.nodes if node.name not in folded]
        for node, following in zip(written, [*written[1:], None], strict=False):
            self._write(node, activations.get(node.name), following)
        ends = [[self.values[name] for name in names] for names in (graph.inputs, graph.outputs)]
        model = call(
            "keras.Model", *(each[0] if len(each) == 1 else each for each in ends), name=identifier(graph.name)
        )
        return [*program.lines, f"return {model}"]

    def _variable(self, name: str, result: str, following: Node | None) -> Code:
        """`x` holds what only the next line reads."""
        if result in self.graph.outputs:
            return Code("outputs") if len(self.graph.outputs) == 1 else self.program.variables.take(name)
        return (
            Code("x") if all(each is following for each in self.readers[result]) else self.program.variables.take(name)
        )

    def _write(self, node: Node, activation: Node | None, following: Node | None) -> None:
        result = activation or node
        variable = self._variable(node.name, result.name, following)
        constants = [self.constants.get(source) for source in node.sources]
        inputs = [
            tensors.inline_constant(constant) if isinstance(constant, layers.Constant) else self.values[source]
            for source, constant in zip(node.sources, constants, strict=True)
        ]
        draft = Draft(self.program, node, inputs, next(iter(self.values.values())))
        draft.constants = [constant is not None for constant in constants]
        owner = self.graph.owner(node) or node
        draft.owner = owner.name if owner.name in self.shared else None
        draft.activation = activation and pointwise.ACTIVATION_NAMES[activation.layer]
        draft.never_negative = self.never_negative.issuperset(node.sources)
        draft.order_matters = not (isinstance(node.layer, layers.Flatten) and self._feeds_only_dense(node))
        if isinstance(result.layer, _NEVER_NEGATIVE) or (draft.never_negative and isinstance(node.layer, _KEEPS_SIGN)):
            self.never_negative.add(result.name)
        self.values[result.name] = variable
        try:
            if any(self.tied[each.key] > 1 for each in node.arrays.values()):
                raise cannot("a layer that has only some weights in common with another", "share all of them, or none")
            if constants and all(draft.constants):
                raise cannot("arithmetic on fixed constants alone", "write its result as one constant")
            expression = WRITERS[type(node.layer)](draft, node.layer)
            self.program.lines.append(f"{variable} = {expression}")
        except Fault as fault:
            self._fail(node.name, fault, node)
