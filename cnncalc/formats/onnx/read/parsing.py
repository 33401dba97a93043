"""An `.onnx` file → a `Program`, with its local functions inlined."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import MODEL_DTYPES
from cnncalc.core.limits import MAX_ITEMS, MAX_NAME_LENGTH, MAX_NESTING
from cnncalc.formats.onnx.protos import MAX_BYTES, protos
from cnncalc.formats.onnx.read.arrays import checked_dims, dtype_of, read_tensor
from cnncalc.formats.onnx.read.naming import scope_of
from cnncalc.formats.onnx.read.values import CAREFUL_PRODUCERS, MAX_RANK, Branch, Const, Program, Step, invalid

OLDEST_OPSET = 7
_STANDARD_DOMAINS = ("", "ai.onnx")
_MODULE_PATH = re.compile(r"\w+(\.\w+)*\.[A-Za-z_]\w*")
_ATTRIBUTE = re.compile(r"[A-Za-z]\w*(?<!_scale)(?<!_zero_point)")
_EXPORTER_NAME = re.compile(r"(val|ones|zeros|full)(_like)?(_\d+)?")
_CONSTANT_ATTRIBUTES = {
    "value_int": "int64",
    "value_ints": "int64",
    "value_float": "float32",
    "value_floats": "float32",
}


def parse(path: str) -> Program:
    model = _load(path)
    graph = model.graph
    opset = max((entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS), default=None)
    if opset is not None and opset < OLDEST_OPSET:
        help = "upgrade it with `onnx.version_converter.convert_version`"
        raise Fault("invalid-model", f"uses ONNX opset {opset}; the oldest that can be read is {OLDEST_OPSET}", help)
    parser = _Parser(model, os.path.dirname(os.path.realpath(path)))
    steps, constants, outputs = parser.graph(graph)
    inputs = [value for value in graph.input if _text(value.name) not in constants]
    described = {_text(value.name): _dims(value) for value in (*graph.value_info, *graph.output)}
    return Program(
        steps,
        constants,
        {_text(value.name): _dims(value) for value in inputs},
        outputs,
        {name: dims for name, dims in described.items() if dims is not None},
        opset or OLDEST_OPSET,
        _main_dtype(constants, inputs),
        _text(model.producer_name),
    )


def _load(path: str) -> Any:
    model = protos("reading an ONNX file").ModelProto()
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

    if os.path.getsize(path) > MAX_BYTES:
        help = "save it with `save_as_external_data=True`; only the graph is needed"
        raise Fault("invalid-model", "is over ONNX's limit of 2 GB", help)
    with open(path, "rb") as file:
        data = file.read()
    help = "download or export it again; from PyTorch, use `torch.onnx.export`"
    if data.startswith(b"version https://git-lfs"):
        raise Fault("invalid-model", "is a Git LFS pointer, not the model itself", "fetch it with `git lfs pull`")
    try:
        model.ParseFromString(data)
    except DecodeError:
        raise Fault("invalid-model", "is not an ONNX model, or is cut short", help) from None
    if not (model.graph.output and model.opset_import):
        raise Fault("invalid-model", "holds no complete ONNX graph", help)
    return model


def _text(value: str | bytes) -> str:
    """Protobuf hands over the bytes of a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")


def _dims(value: Any) -> tuple[int | None, ...] | None:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    if len(tensor.shape.dim) > MAX_RANK:
        raise invalid(f"has a tensor over the limit of {MAX_RANK} axes")
    return tuple([dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim])


def _main_dtype(constants: Mapping[str, Const], inputs: list[Any]) -> str:
    """That of most weights, or else of a float input."""
    counts: Counter[str] = Counter()
    for const in constants.values():
        if const.weights:
            counts[const.dtype.removeprefix("u")] += const.size
    of_inputs = [dtype_of(value.type.tensor_type.elem_type) for value in inputs]
    candidates = [dtype for dtype, _ in counts.most_common()] + [dtype for dtype in of_inputs if "float" in dtype]
    return next((dtype for dtype in candidates if dtype in MODEL_DTYPES), "float32")


class _Parser:
    def __init__(self, model: Any, folder: str) -> None:
        self.folder = folder
        self.from_pytorch = model.producer_name == "pytorch"
        # This exporter's own constants have names like `onnx::Mul_7`, so a plain name is an attribute of the module.
        self.from_torchscript = self.from_pytorch and any(_text(node.name)[:1] == "/" for node in model.graph.node[:9])
        # Some converters write no initializers, and keep the weights in `Constant` nodes.
        self.weights_in_nodes = not (model.producer_name in CAREFUL_PRODUCERS or model.graph.initializer)
        self.functions = {(each.domain, each.name, getattr(each, "overload", "")): each for each in model.functions}
        self.visited = 0

    def graph(self, graph: Any) -> Branch:
        """Protobuf limits how deeply graphs nest."""
        constants = {}
        for tensor in graph.initializer:
            constants[_text(tensor.name)] = self._stored(read_tensor(tensor, self.folder), _text(tensor.name))
        for sparse in graph.sparse_initializer:
            name = _text(sparse.values.name)
            constants[name] = self._stored(Const(checked_dims(sparse.dims)), name)
        steps = []
        for step in self._inlined(graph.node):
            if step.op == "Constant" and len(step.outputs) == 1:
                const, name = _constant(step), step.outputs[0]
                constants[name] = self._stored(const, name) if self.weights_in_nodes else const._replace(name=name)
            else:
                steps.append(step)
        return Branch(steps, constants, tuple(_text(value.name) for value in graph.output))

    def _stored(self, const: Const, name: str) -> Const:
        """ONNX does not mark weights, so tell them from indices, scalar settings and an exporter's ones and zeros."""
        is_filler = self.from_pytorch and _EXPORTER_NAME.fullmatch(name) and const.uniform in (0, 1)
        is_path = _MODULE_PATH.fullmatch(name) and not name.endswith(("weight_scale", "_zero_point"))
        is_parameter = is_path or (self.from_torchscript and _ATTRIBUTE.fullmatch(name))
        is_weight = const.dtype not in ("int64", "bool") and (const.size > 1 or is_parameter)
        return const._replace(name=name, weights=((name, const.dims),) if is_weight and not is_filler else ())

    def _inlined(self, nodes: Any) -> Iterator[Step]:
        # Each frame: the nodes left, the call that led to them, the caller's names for its values, a prefix for others.
        frames: list[tuple[Iterator[Any], Step | None, dict[str, str], str]] = [(iter(nodes), None, {}, "")]
        while frames:
            waiting, caller, names, prefix = frames[-1]
            if (node := next(waiting, None)) is None:
                frames.pop()
                continue
            self.visited += 1
            if self.visited > MAX_ITEMS or len(frames) > MAX_NESTING:
                message = f"is over the limit of {MAX_ITEMS:,} nodes or {MAX_NESTING} levels of functions"
                raise Fault("limit-exceeded", message, "export a smaller part of the model")
            step = self._step(node, caller)
            if caller:
                step = step._replace(
                    name=f"{caller.name}/{step.name or step.op}",
                    inputs=tuple(names.get(name, name and prefix + name) for name in step.inputs),
                    outputs=tuple(names.get(name) or (name and prefix + name) for name in step.outputs),
                    scope=step.scope if step.scope.startswith(caller.scope) else caller.scope,
                )
            function = self.functions.get((node.domain, node.op_type, getattr(node, "overload", "")))
            if function is None:
                yield step
                continue
            defaults = {_text(each.name): self._attribute(each) for each in function.attribute_proto}
            step = step._replace(name=step.name or _text(node.op_type), attributes=defaults | dict(step.attributes))
            bound = dict.fromkeys(function.input, "") | dict(zip(function.input, step.inputs, strict=False))
            bound |= zip(function.output, step.outputs, strict=False)
            frames.append((iter(function.node), step, bound, f"{self.visited}/"))

    def _step(self, node: Any, caller: Step | None) -> Step:
        attributes = {}
        for attribute in node.attribute:
            if not attribute.ref_attr_name:
                # Inside a function, a branch would need its names rebound; without it, the `If` is refused.
                if not (caller and attribute.HasField("g")):
                    attributes[_text(attribute.name)] = self._attribute(attribute)
            elif caller and attribute.ref_attr_name in caller.attributes:
                attributes[_text(attribute.name)] = caller.attributes[attribute.ref_attr_name]
        op, name = _text(node.op_type), _text(node.name)
        return Step(
            op if node.domain in _STANDARD_DOMAINS else f"{_text(node.domain)}.{op}",
            name,
            tuple(map(_text, node.input)),
            tuple(map(_text, node.output)),
            attributes,
            scope_of(name, {_text(entry.key): _text(entry.value) for entry in node.metadata_props})[:MAX_NAME_LENGTH],
        )

    def _attribute(self, attribute: Any) -> Any:
        if attribute.HasField("t"):
            return read_tensor(attribute.t, self.folder)
        if attribute.HasField("g"):
            return self.graph(attribute.g)
        if attribute.HasField("sparse_tensor"):
            return Const(checked_dims(attribute.sparse_tensor.dims))
        scalars = {attribute.INT: attribute.i, attribute.FLOAT: attribute.f, attribute.STRING: _text(attribute.s)}
        return scalars.get(attribute.type, tuple(attribute.ints or attribute.floats))


def _constant(step: Step) -> Const:
    for name, value in step.attributes.items():
        if isinstance(value, Const):
            return value
        if name in _CONSTANT_ATTRIBUTES and isinstance(value, tuple):
            return Const((len(value),), value, _CONSTANT_ATTRIBUTES[name])
        if name in _CONSTANT_ATTRIBUTES and isinstance(value, int | float):
            return Const((), (value,), _CONSTANT_ATTRIBUTES[name])
    raise invalid(f"has a constant `{step.outputs[0]}` that holds no numbers")
