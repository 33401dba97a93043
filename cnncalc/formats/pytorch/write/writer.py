"""A graph → the source of a PyTorch module. Writing it needs no PyTorch."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from math import prod

from cnncalc import layers
from cnncalc.core.diagnostics import Fault, ModelError
from cnncalc.core.shape import Shape
from cnncalc.formats.python_code import INDENT, Names, class_name, docstring, literal
from cnncalc.formats.pytorch.write import pointwise, recurrent, tensors, windows
from cnncalc.formats.pytorch.write.blocks import Blocks, Component, write_body, write_class
from cnncalc.formats.pytorch.write.definitions import DEFINITIONS, IMPORTED
from cnncalc.formats.pytorch.write.draft import Statement, cannot, formula
from cnncalc.formats.refusal import refusal
from cnncalc.graph import Graph, Node

STATEMENTS = windows.STATEMENTS | pointwise.STATEMENTS | tensors.STATEMENTS | recurrent.STATEMENTS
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
    leaves = _leaves(graph)
    name = class_name(graph.name)
    name += "Net" * (name in IMPORTED)
    names = Names([*IMPORTED, "out"])
    inputs = {each: names.take("x" if len(graph.inputs) == 1 else each) for each in graph.inputs}
    blocks = Blocks(leaves, list(graph.outputs), name)
    body = write_body(blocks.nest(leaves), inputs, list(graph.outputs))
    ties = list(dict.fromkeys(_ties(graph, {name: leaf.step for leaf in leaves for name in leaf.places}, body.places)))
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


def _leaves(graph: Graph) -> list[Component]:
    unbatched: set[str] = set()
    leaves, refusals = [], []
    for node in graph.nodes:
        constant = frozenset(place for place, source in enumerate(node.sources) if source in unbatched)
        if len(constant) == len(node.sources):
            unbatched.add(node.name)
        try:
            step = STATEMENTS[type(node.layer)](node.layer, node)
        except Fault as fault:
            refusals.append(refusal(graph, node.name, fault))
            continue
        operands = (*node.sources, node.like) if node.like and "{1}" in step.expression else node.sources
        if constant and isinstance(node.layer, layers.Concat):
            step = tensors.concat(node.layer, node, constant)
        elif constant and type(node.layer) in tensors.OPERATORS:
            step, operands = _with_number(step, node, graph)
        elif step.module and isinstance(node.layer, _WORK_IN_PLACE):
            step.module.arguments["inplace"] = _may_be_overwritten(operands[0], graph)
        places = {node.name: ""} if step.module else {}
        has_arrays = bool(_stored(node))
        signature = ((graph.owner(node) or node).name if has_arrays else step.expression, str(step.module))
        *scope, word = node.name.split(".")
        result = f"{node.name}:" if node.outputs[1:] else node.name  # several outputs come as one tuple
        leaves.append(Component((*scope, word), step, operands, result, places, signature, has_arrays))
        for place, value in enumerate(node.outputs if node.outputs[1:] else ()):
            part, pick = value.name.removeprefix(node.name)[1:] or "output", formula(f"{{0}}[{place}]")
            if graph.users(value.name) or value.name in graph.outputs:
                leaves.append(
                    Component((*scope, f"{word}_{part}"), pick, (result,), value.name, {}, (pick.expression,), False)
                )
    if refusals:
        raise ModelError(refusals)
    needed = {*graph.outputs, *(name for leaf in leaves for name in leaf.operands)}
    return [leaf for leaf in leaves if leaf.result in needed or _number(graph.node(leaf.result)) is None]


def _stored(node: Node) -> dict[str, Shape]:
    """Its layer's weights and buffers."""
    return {name: shape for name, shape in node.layer_arrays.items() if node.layer.role(name) != "fixed"}


def _may_be_overwritten(value: str, graph: Graph) -> bool:
    source = graph.node(value)
    return bool(source and graph.only_user(value) and isinstance(source.layer, _MAY_BE_OVERWRITTEN))


def _number(node: Node | None) -> float | None:
    """The value of a constant that is just a number."""
    return node.layer.uniform_value if node and prod(node.shape) == 1 and not _stored(node) else None


def _with_number(step: Statement, node: Node, graph: Graph) -> tuple[Statement, tuple[str, ...]]:
    """Arithmetic of a tensor and a number has the number written into it."""
    for place in (1, 0) if len(node.sources) == 2 else ():
        number = _number(graph.node(node.sources[place]))
        if number is not None and node.input_shapes[1 - place] == node.shape:
            text = f"({literal(number)})" if number < 0 and not place else literal(number)
            sign = tensors.OPERATORS[type(node.layer)]  # type: ignore[index]
            expression = f"{{0}} {sign} {text}" if place else f"{text} {sign} {{0}}"
            return formula(expression), (node.sources[1 - place],)
    return step, node.sources


def _ties(graph: Graph, steps: Mapping[str, Statement], places: Mapping[str, str]) -> Iterator[str]:
    """The assignments that make one array of those that layers share without being one module, and that freeze."""
    first: dict[object, tuple[str, Shape, Node]] = {}
    for node in graph.nodes:
        for array, shape in _stored(node).items():
            way = f"self{places[node.name]}{steps[node.name].arrays.get(array, f'.{array}')}"
            original, its_shape, holder = first.setdefault(node.arrays[array].key, (way, shape, node))
            if its_shape != shape:
                what = f"a layer that uses the weights of {holder.name} in another shape"
                raise ModelError([refusal(graph, node.name, cannot(what, "give it weights of its own"))])
            if way != original:
                yield f"{way} = {original}"
            elif node.arrays[array].role == "param" and not node.arrays[array].trainable:
                yield f"{way}.requires_grad_(False)"
