"""A graph → an ONNX file with seeded random float32 weights."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from cnncalc.core.diagnostics import Fault, ModelError
from cnncalc.core.shape import Shape
from cnncalc.formats.onnx.protobuf import MAX_BYTES, Message, encode
from cnncalc.formats.onnx.write import pointwise, recurrent, tensors, windows
from cnncalc.formats.onnx.write.draft import FLOAT, INT64, Initializer, OnnxDraft
from cnncalc.formats.refusal import refusal, unwritable
from cnncalc.graph import Graph

EMITTERS = windows.EMITTERS | pointwise.EMITTERS | tensors.EMITTERS | recurrent.EMITTERS
OPSET, IR_VERSION = 22, 10  # the first in which shape inference follows PyTorch's `ceil_mode`
_BLOCK_VALUES = 2**16 - 15  # a longer array repeats one block; a prime, so that its rows still differ
# An attribute's Python type → its field, and its `AttributeType`. A list's type is that of its entries, in a tuple.
_ATTRIBUTES = {
    float: ("f", 1),
    int: ("i", 2),
    str: ("s", 3),
    dict: ("t", 4),
    (int,): ("ints", 7),
    (str,): ("strings", 8),
}


def write(graph: Graph) -> bytes:
    """Raises `ModelError` for what ONNX can't express."""
    for node in graph.nodes:
        if max(map(prod, (node.shape, *node.input_shapes))) * graph.batch >= 2**63:
            fault = unwritable("has more values than ONNX can count", "use a smaller input")
            raise ModelError([refusal(graph, node.name, fault)])
    draft = _drafted(graph)
    arrays = list(draft.arrays.values())
    body = {
        "name": graph.name or "model",
        "doc_string": graph.spec.description,
        "input": [_value(graph, name, shape, _input_type(graph, name)) for name, shape in graph.inputs.items()],
        "output": [_value(graph, name, shape, FLOAT) for name, shape in graph.outputs.items()],
        "node": [node | {"attribute": [_attribute(*each) for each in node["attribute"]]} for node in draft.nodes],
    }
    _check_size(graph, arrays, sum(map(len, encode("Graph", body))))
    body["initializer"] = [_random_tensor(array, seed) for seed, array in enumerate(arrays)]
    opsets = [{"domain": "", "version": OPSET}]
    model = {"ir_version": IR_VERSION, "producer_name": "cnncalc", "graph": body, "opset_import": opsets}
    return b"".join(encode("Model", model))


def _drafted(graph: Graph) -> OnnxDraft:
    draft, refusals = OnnxDraft(graph), []
    for node in graph.nodes:
        try:
            draft.write(node, EMITTERS[type(node.layer)])
        except Fault as fault:
            refusals.append(refusal(graph, node.name, fault))
    if refusals:
        raise ModelError(refusals)
    return draft


def _check_size(graph: Graph, arrays: Sequence[Initializer], graph_bytes: int) -> None:
    total = sum(4 * prod(array.dims) for array in arrays)
    framing = sum(4 * len(array.name) + 12 * len(array.dims) + 32 for array in arrays) + 256
    if arrays and total + framing + graph_bytes > MAX_BYTES:
        largest = max(arrays, key=lambda array: prod(array.dims))
        message = f"has the largest of weights that take {total:,} bytes in all, over the 2 GB that an ONNX file holds"
        fault = unwritable(message, "make it smaller, or convert a part with `--until`")
        raise ModelError([refusal(graph, largest.node.name, fault)])


def _input_type(graph: Graph, name: str) -> int:
    users = graph.users(name)
    holds_codes = users and name not in graph.outputs and all(user.layer.code_count for user in users)
    return INT64 if holds_codes else FLOAT


def _value(graph: Graph, name: str, shape: Shape, element_type: int) -> Message:
    """A batch of 1 is the default, not a choice, so it is left open."""
    batch = {"dim_param": "batch"} if graph.batch == 1 else {"dim_value": graph.batch}
    dims = [batch, *({"dim_value": size} for size in shape)]
    return {"name": name, "type": {"tensor_type": {"elem_type": element_type, "shape": {"dim": dims}}}}


def _attribute(name: str, value: object) -> Message:
    field, number = _ATTRIBUTES[(type(value[0]),) if isinstance(value, tuple) else type(value)]
    return {"name": name, "type": number, field: value}


def _random_tensor(array: Initializer, seed: int) -> Message:
    size = prod(array.dims)
    draws = np.random.default_rng(seed).uniform(-1, 1, min(size, _BLOCK_VALUES))
    block = (array.mean + array.spread * draws).astype("<f4").tobytes()
    repeats, rest = divmod(4 * size, len(block))
    return {"name": array.name, "dims": array.dims, "data_type": FLOAT, "raw_data": [*[block] * repeats, block[:rest]]}
