"""An `.onnx` file → a `Program`, with its local functions inlined."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_ITEMS, MAX_NAME_LENGTH, MAX_NESTING
from cnncalc.formats.importer import Const
from cnncalc.formats.onnx.protobuf import FileBytes, Malformed, Message, decode_model
from cnncalc.formats.onnx.read.naming import scope_of
from cnncalc.formats.onnx.read.origins import dynamos_marks, equal_matrices, metadata_of
from cnncalc.formats.onnx.read.program import Branch, Described, OnnxNode, Program, invalid
from cnncalc.formats.onnx.read.tensors import checked_dims, dtype_of, read_tensor

OLDEST_OPSET = 7
_STANDARD_DOMAINS = ("", "ai.onnx")
_SCALARS = {1: ("f", 0.0), 2: ("i", 0), 3: ("s", "")}  # by `AttributeType`: the field, and its value if left out
_AGAIN = "download or export it again; from PyTorch, use `torch.onnx.export`"
Rename = Callable[[str], str]


def parse(path: str) -> Program:
    with open(path, "rb") as stream:
        file = FileBytes(stream)
        if file[0:23] == b"version https://git-lfs":
            raise Fault("invalid-model", "is a Git LFS pointer, not the model itself", "fetch it with `git lfs pull`")
        try:
            return _Parser(decode_model(file), file, os.path.dirname(os.path.realpath(path))).program()
        except Malformed:
            raise Fault("invalid-model", "is not an ONNX model, or is cut short", _AGAIN) from None


def _described(values: Sequence[Message]) -> dict[str, Described]:
    found = {}
    for value in values:
        tensor = value.get("type", {}).get("tensor_type", {})
        sizes = checked_dims([max(dim.get("dim_value", 0), 0) for dim in tensor.get("shape", {}).get("dim", ())])
        dims = tuple([size or None for size in sizes]) if "shape" in tensor else None
        found[value.get("name", "")] = Described(dims, dtype_of(tensor.get("elem_type", 0)))
    return found


def _identity(message: Message, name: str) -> tuple[str, ...]:
    return message.get("domain", ""), message.get(name, ""), message.get("overload", "")


class _Parser:
    """The values inside a function or a branch get a prefix, so that all names are unique."""

    def __init__(self, model: Message, file: FileBytes, folder: str) -> None:
        self.model, self.file, self.folder = model, file, folder
        self.functions = {_identity(each, "name"): each for each in model.get("functions", ())}
        self.constants: dict[str, Const] = {}
        self.in_nodes: set[str] = set()
        self.first_names: dict[int, str] = {}  # of each `Constant` node
        self.visited = 0

    def program(self) -> Program:
        graph, imports = self.model.get("graph", {}), self.model.get("opset_import", ())
        if not (graph.get("output") and imports):
            raise Fault("invalid-model", "holds no complete ONNX graph", _AGAIN)
        standard = (each.get("version", 0) for each in imports if each.get("domain", "") in _STANDARD_DOMAINS)
        if (opset := max(standard, default=OLDEST_OPSET)) < OLDEST_OPSET:
            message = f"uses ONNX opset {opset}; the oldest that can be read is {OLDEST_OPSET}"
            raise Fault("invalid-model", message, "upgrade it with `onnx.version_converter.convert_version`")
        steps, outputs = self._graph(graph, str, None, 0)
        inputs = {name: each for name, each in _described(graph.get("input", ())).items() if name not in self.constants}
        recorded = _described([*graph.get("value_info", ()), *graph["output"]])
        producer, (roles, origins) = self.model.get("producer_name", ""), dynamos_marks(graph)
        if producer == "onnx.quantize" and (roles or any(step.scope for step in steps)):
            producer = "pytorch"  # the quantiser keeps that exporter's names and habits
        origins = origins or (equal_matrices(graph, self.file) if producer == "pytorch" else {})
        return Program(steps, self.constants, self.in_nodes, inputs, outputs, recorded, opset, producer, roles, origins)

    def _graph(self, graph: Message, rename: Rename, caller: OnnxNode | None, depth: int) -> Branch:
        for tensor in graph.get("initializer", ()):
            self.constants[rename(tensor.get("name", ""))] = read_tensor(tensor, self.file, self.folder)
        for sparse in graph.get("sparse_initializer", ()):
            self.constants[rename(sparse.get("values", {}).get("name", ""))] = _sparse(sparse)
        outputs = tuple(rename(value.get("name", "")) for value in graph.get("output", ()))
        return Branch(list(self._steps(graph.get("node", ()), rename, caller, depth)), outputs)

    def _steps(
        self, nodes: Sequence[Message], rename: Rename, caller: OnnxNode | None, depth: int
    ) -> Iterator[OnnxNode]:
        for node in nodes:
            self.visited += 1
            if self.visited > MAX_ITEMS or depth >= MAX_NESTING:
                message = f"is over the limit of {MAX_ITEMS:,} nodes or {MAX_NESTING} levels of functions"
                raise Fault("limit-exceeded", message, "export a smaller part of the model")
            step = self._step(node, rename, caller, depth)
            if function := self.functions.get(_identity(node, "op_type")):
                yield from self._inlined(function, step._replace(name=step.name or function.get("name", "")), depth)
            elif step.op == "Constant" and len(step.outputs) == 1:
                name, is_given = step.outputs[0], any("ref_attr_name" in each for each in node.get("attribute", ()))
                if not is_given and (first := self.first_names.setdefault(id(node), name)) != name:
                    yield step._replace(op="Identity", inputs=(first,), attributes={})  # in a function's further call
                else:
                    self.constants[name] = _constant(step)
                    self.in_nodes.add(name)
            else:
                yield step

    def _inlined(self, function: Message, call: OnnxNode, depth: int) -> Iterator[OnnxNode]:
        defaults = {each.get("name", ""): self._value(each) for each in function.get("attribute_proto", ())}
        inputs, prefix = function.get("input", ()), f"{self.visited}/"
        bound = dict.fromkeys(("", *inputs), "") | dict(zip(inputs, call.inputs, strict=False))
        bound |= {own: name for own, name in zip(function.get("output", ()), call.outputs, strict=False) if name}
        call = call._replace(attributes=defaults | dict(call.attributes))
        return self._steps(function.get("node", ()), lambda name: bound.get(name, prefix + name), call, depth + 1)

    def _step(self, node: Message, rename: Rename, caller: OnnxNode | None, depth: int) -> OnnxNode:
        attributes, branches = {}, {}
        for attribute in node.get("attribute", ()):
            key, reference = attribute.get("name", ""), attribute.get("ref_attr_name")
            if "g" in attribute:
                branches[key] = self._branch(attribute["g"], rename, caller, depth + 1)
            elif not reference:
                attributes[key] = self._value(attribute)
            elif caller and reference in caller.attributes:
                attributes[key] = caller.attributes[reference]
        (domain, op, _), name = _identity(node, "op_type"), node.get("name", "")
        op = op if domain in _STANDARD_DOMAINS else f"{domain}.{op}"
        scope = scope_of(name, metadata := metadata_of(node))[:MAX_NAME_LENGTH]
        if "FuseBatchNorm" in metadata.get("pkg.onnxscript.rewriter.rule_name", ""):
            attributes["folded_norm"] = 1
        if caller:
            name, scope = f"{caller.name}/{name or op}", scope if scope.startswith(caller.scope) else caller.scope
        inputs, outputs = (tuple(map(rename, node.get(side, ()))) for side in ("input", "output"))
        return OnnxNode(op, name, inputs, outputs, attributes, scope, branches=branches)

    def _branch(self, graph: Message, outer: Rename, caller: OnnxNode | None, depth: int) -> Branch:
        self.visited += 1
        own, prefix = {name for node in graph.get("node", ()) for name in node.get("output", ())}, f"{self.visited}/"
        own |= {each.get("name") for kind in ("input", "initializer") for each in graph.get(kind, ())}
        return self._graph(graph, lambda name: prefix + name if name and name in own else outer(name), caller, depth)

    def _value(self, attribute: Message) -> Any:
        if "t" in attribute:
            return read_tensor(attribute["t"], self.file, self.folder)
        if "sparse_tensor" in attribute:
            return _sparse(attribute["sparse_tensor"])
        if attribute.get("type") in _SCALARS:
            return attribute.get(*_SCALARS[attribute["type"]])
        return tuple(attribute.get("ints") or attribute.get("floats") or attribute.get("strings", ()))


def _sparse(tensor: Message) -> Const:
    return Const(checked_dims(tensor.get("dims", ())), None, dtype_of(tensor.get("values", {}).get("data_type", 0)))


def _constant(step: OnnxNode) -> Const:
    for name, value in step.attributes.items():
        if isinstance(value, Const):
            return value
        values = value if isinstance(value, tuple) else (value,)
        if name.startswith(("value_int", "value_float")) and all(isinstance(each, int | float) for each in values):
            return Const((len(values),) if values is value else (), values, "int64" if "int" in name else "float32")
    raise invalid(f"has a constant `{step.outputs[0]}` that holds no numbers")
