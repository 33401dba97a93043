"""A graph → the source of a PyTorch module. Writing it needs no PyTorch."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from math import prod

from cnncalc import layers
from cnncalc.core.diagnostics import Diagnostic, ModelError
from cnncalc.core.shape import Shape
from cnncalc.formats.importer.sharing import stored_arrays
from cnncalc.formats.python_code import INDENT, Names, class_name, docstring, literal
from cnncalc.formats.pytorch.write import tensor_steps
from cnncalc.formats.pytorch.write.blocks import Blocks, Part, write_body, write_class
from cnncalc.formats.pytorch.write.calls import InexpressibleError, Step
from cnncalc.formats.pytorch.write.definitions import DEFINITIONS, IMPORTED
from cnncalc.formats.pytorch.write.steps import STEPS
from cnncalc.graph import Graph, Node

_IMPORTS = {
    "math": "import math\n",
    "torch": "import torch",
    "F": "import torch.nn.functional as F",
    "nn": "from torch import nn",
}
_WORK_IN_PLACE = (layers.Relu, layers.Relu6, layers.LeakyRelu, layers.Silu, layers.HardSwish)
# Their gradients don't need their output, so the next layer may overwrite it.
_MAY_BE_OVERWRITTEN = (
    layers.Conv,
    layers.DepthwiseConv,
    layers.SeparableConv,
    layers.Dense,
    layers.BatchNorm,
    layers.Add,
)


def write(graph: Graph) -> str:
    """A file whose last class is the network. Raises `ModelError` for what PyTorch can't express."""
    if not graph.complete:
        raise ModelError(graph.diagnostics)
    leaves = _leaves(graph)
    name = class_name(graph.name)
    name += "Net" * (name in IMPORTED)
    names = Names([*IMPORTED, "out"])
    inputs = {each: names.take("x" if len(graph.inputs) == 1 else each) for each in graph.inputs}
    blocks = Blocks(leaves, list(graph.outputs), name)
    body = write_body(blocks.nest(leaves), inputs, list(graph.outputs))
    ties = list(dict.fromkeys(_ties(graph, {leaf.result: leaf.step for leaf in leaves}, body.places)))
    used = {inner.function for leaf in leaves if leaf.step.module for inner in leaf.step.module.walk()}
    used |= {leaf.step.expression.partition("(")[0] for leaf in leaves}
    parts = [text.strip() for function, text in DEFINITIONS.items() if function in used]
    parts += blocks.classes()
    code = "\n".join([*parts, write_class(name, body)])
    imports = [line for module, line in _IMPORTS.items() if re.search(rf"(?<![\w.]){module}\.", code)]
    network = write_class(name, body, doc=docstring(_description(graph, inputs), INDENT), extra=ties)
    return "\n\n\n".join(["\n".join(imports), *parts, network]) + "\n"


def _description(graph: Graph, inputs: Mapping[str, str]) -> str:
    def sized(shape: Shape) -> str:
        return f"({', '.join(['N', *map(str, shape)])})"

    takes = ", ".join(f"{inputs[name]} {sized(shape)}" for name, shape in graph.inputs.items())
    returns = ", ".join(map(sized, graph.outputs.values()))
    return f"{graph.spec.description}\n\nTakes {takes} and returns {returns}."


def _refusal(graph: Graph, node: Node, what: str, help: str) -> Diagnostic:
    message = f"{node.name} is {what}, which PyTorch can't express"
    return node.origin.diagnostic(graph.path, "cannot-convert", message, help, node.name)


def _leaves(graph: Graph) -> list[Part]:
    nodes = {node.name: node for node in graph.nodes}
    readers = Counter([*(source for node in graph.nodes for source in node.sources), *graph.outputs])
    unbatched: set[str] = set()
    leaves, refusals = [], []
    for node in graph.nodes:
        constant = frozenset(place for place, source in enumerate(node.sources) if source in unbatched)
        if len(constant) == len(node.sources):
            unbatched.add(node.name)
        try:
            step = STEPS[type(node.layer)](node.layer, node)
        except InexpressibleError as error:
            refusals.append(_refusal(graph, node, *error.args))
            continue
        operands = (*node.sources, node.like) if node.like and "{1}" in step.expression else node.sources
        if constant and isinstance(node.layer, layers.Concat):
            step = tensor_steps.concat(node.layer, node, constant)
        elif constant and type(node.layer) in tensor_steps.OPERATORS:
            step, operands = _with_number(step, node, nodes)
        elif step.module and isinstance(node.layer, _WORK_IN_PLACE):
            source = nodes.get(operands[0])
            free = source and isinstance(source.layer, _MAY_BE_OVERWRITTEN) and readers[source.name] == 1
            step.module.arguments["inplace"] = bool(free)
        places = {node.name: ""} if step.module else {}
        has_arrays = bool(stored_arrays(node))
        signature = ((graph.owner(node) or node).name if has_arrays else step.expression, str(step.module))
        leaves.append(Part(tuple(node.name.split(".")), step, operands, node.name, places, signature, has_arrays))
    if refusals:
        raise ModelError(refusals)
    needed = {*graph.outputs, *(name for leaf in leaves for name in leaf.operands)}
    return [leaf for leaf in leaves if leaf.result in needed or _number(nodes[leaf.result]) is None]


def _number(node: Node | None) -> float | None:
    """The value of a constant that is just a number."""
    if node and isinstance(node.layer, layers.Constant) and node.layer.kind == "fixed" and prod(node.shape) == 1:
        return node.layer.value
    return None


def _with_number(step: Step, node: Node, nodes: Mapping[str, Node]) -> tuple[Step, tuple[str, ...]]:
    """Arithmetic of a tensor and a number has the number written into it."""
    for place in (1, 0) if len(node.sources) == 2 else ():
        number = _number(nodes.get(node.sources[place]))
        if number is not None and node.input_shapes[1 - place] == node.shape:
            text = f"({literal(number)})" if number < 0 and not place else literal(number)
            sign = tensor_steps.OPERATORS[type(node.layer)]  # type: ignore[index]
            return Step(None, f"{{0}} {sign} {text}" if place else f"{text} {sign} {{0}}"), (node.sources[1 - place],)
    return step, node.sources


def _ties(graph: Graph, steps: Mapping[str, Step], places: Mapping[str, str]) -> Iterator[str]:
    """The assignments that make one array of those that layers share without being one module."""
    first: dict[object, tuple[str, Shape, Node]] = {}
    for node in graph.nodes:
        for array, shape in stored_arrays(node).items():
            way = f"self{places[node.name]}{steps[node.name].arrays.get(array, f'.{array}')}"
            original, its_shape, holder = first.setdefault(node.arrays[array].key, (way, shape, node))
            if its_shape != shape:
                what = f"a layer that uses the weights of {holder.name} in another shape"
                raise ModelError([_refusal(graph, node, what, "give it weights of its own")])
            if way != original:
                yield f"{way} = {original}"
