"""A graph → an ONNX file with seeded random float32 weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from cnncalc.core.diagnostics import Diagnostic, Fault, ModelError
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.protos import MAX_BYTES, protos
from cnncalc.formats.onnx.read.values import Const, Step
from cnncalc.formats.onnx.write import EMITTERS
from cnncalc.formats.onnx.write.draft import Array, Draft
from cnncalc.graph import Graph, Node
from cnncalc.layers import Embedding

OPSET, IR_VERSION = 22, 10  # the first in which shape inference follows PyTorch's `ceil_mode`
_BLOCK_VALUES = 2**16 - 15  # a longer array repeats one block; a prime, so that its rows still differ


def write(graph: Graph) -> bytes:
    """Raises `ModelError` for what ONNX can't express."""
    if not graph.complete:
        raise ModelError(graph.diagnostics)
    onnx = protos("writing an ONNX file")
    draft = _drafted(graph)
    model = onnx.ModelProto(ir_version=IR_VERSION, producer_name="cnncalc")
    model.opset_import.add(domain="", version=OPSET)
    body = onnx.GraphProto(name=graph.name or "model", doc_string=graph.spec.description)
    for name, shape in graph.inputs.items():
        readers = draft.readers[name]
        holds_codes = readers and name not in graph.outputs and all(isinstance(n.layer, Embedding) for n in readers)
        _describe(body.input.add(), name, shape, graph.batch, onnx.TensorProto.INT64 if holds_codes else None)
    for name, shape in graph.outputs.items():
        _describe(body.output.add(), name, shape, graph.batch)
    for step in draft.steps:
        _fill_node(body.node.add(), step)
    _check_size(graph, list(draft.arrays.values()), body.ByteSize())
    # The weights are laid in as bytes, since protobuf would hold three more copies of them.
    parts = [body.SerializeToString()]
    for index, array in enumerate(draft.arrays.values()):
        head = onnx.TensorProto(name=array.name, dims=array.dims, data_type=onnx.TensorProto.FLOAT)
        values = _field(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, list(_random_blocks(array, index)))
        parts += _field(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, [head.SerializeToString(), *values])
    return b"".join([model.SerializeToString(), *_field(onnx.ModelProto.GRAPH_FIELD_NUMBER, parts)])


def _drafted(graph: Graph) -> Draft:
    draft, refusals = Draft(graph), []
    for node in graph.nodes:
        try:
            draft.write(node, EMITTERS[type(node.layer)])
        except Fault as fault:
            refusals.append(_refusal(graph, node, fault.message, fault.help))
    if refusals:
        raise ModelError(refusals)
    return draft


def _refusal(graph: Graph, node: Node, message: str, help: str) -> Diagnostic:
    return node.origin.diagnostic(graph.path, "cannot-convert", f"{node.name} {message}", help, node.name)


def _check_size(graph: Graph, arrays: Sequence[Array], graph_bytes: int) -> None:
    total = sum(4 * prod(array.dims) for array in arrays)
    framing = sum(len(array.name.encode()) + 12 * len(array.dims) + 32 for array in arrays) + 256
    if arrays and total + framing + graph_bytes > MAX_BYTES:
        largest = max(arrays, key=lambda array: prod(array.dims))
        message = f"has the largest of weights that take {total:,} bytes in all, over the 2 GB that an ONNX file holds"
        raise ModelError([_refusal(graph, largest.node, message, "make it smaller, or convert a part with `--until`")])
    for node in graph.nodes:
        if prod(node.shape) >= 2**63:
            raise ModelError([_refusal(graph, node, "has more values than ONNX can count", "use a smaller input")])


def _describe(value: Any, name: str, shape: Shape, batch: int, element_type: int | None = None) -> None:
    """A batch of 1 is the default, not a choice, so it is left open."""
    value.name, tensor = name, value.type.tensor_type
    tensor.elem_type = element_type or 1
    tensor.shape.dim.add(**({"dim_param": "batch"} if batch == 1 else {"dim_value": batch}))
    for size in shape:
        tensor.shape.dim.add(dim_value=size)


def _fill_node(node: Any, step: Step) -> None:
    node.op_type, node.name = step.op, step.name
    node.input.extend(step.inputs)
    node.output.extend(step.outputs)
    for name, value in step.attributes.items():
        attribute = node.attribute.add(name=name)
        if isinstance(value, Const):
            attribute.type, tensor = attribute.TENSOR, attribute.t
            tensor.data_type = tensor.INT64 if value.dtype == "int64" else tensor.FLOAT
            tensor.dims.extend(value.dims)
            (tensor.int64_data if value.dtype == "int64" else tensor.float_data).extend(value.values)
        elif isinstance(value, tuple):
            attribute.type = attribute.INTS
            attribute.ints.extend(value)
        else:
            kind, field = {int: ("INT", "i"), float: ("FLOAT", "f"), str: ("STRING", "s")}[type(value)]
            attribute.type = getattr(attribute, kind)
            setattr(attribute, field, value.encode() if isinstance(value, str) else value)


def _random_blocks(array: Array, seed: int) -> Iterator[bytes]:
    size = prod(array.dims)
    draws = np.random.default_rng(seed).uniform(-1, 1, min(size, _BLOCK_VALUES))
    block = (array.mean + array.spread * draws).astype("<f4").tobytes()
    repeats, rest = divmod(4 * size, len(block))
    yield from [block] * repeats
    yield block[:rest]


def _field(number: int, parts: Sequence[bytes]) -> list[bytes]:
    """A protobuf field that holds these bytes: its tag, its length in groups of seven bits, and the bytes."""
    head, length = [number << 3 | 2], sum(map(len, parts))
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return [bytes([*head, length]), *parts]
