"""Quantised operators, and those that ONNX Runtime's optimiser writes, as plain ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

from cnncalc.core.window import ceil_div
from cnncalc.formats.importer import Const
from cnncalc.formats.onnx.read.program import OnnxNode

_VENDOR = "com.microsoft."
# The plain operator, and which inputs it takes. The others are scales and zero points.
EQUIVALENTS: dict[str, tuple[str, Sequence[int]]] = {
    "QLinearConv": ("Conv", (0, 3, 8)),
    "QLinearMatMul": ("MatMul", (0, 3)),
    "ConvInteger": ("Conv", (0, 1)),
    "MatMulInteger": ("MatMul", (0, 1)),
    "SimplifiedLayerNormalization": ("RMSNormalization", (0, 1)),
    **{
        _VENDOR + name: row
        for name, row in {
            "QGemm": ("Gemm", (0, 3, 6)),
            "QLinearAdd": ("Add", (0, 3)),
            "QLinearMul": ("Mul", (0, 3)),
            "QLinearWhere": ("Where", (0, 1, 4)),
            "QLinearConcat": ("Concat", range(2, 2**31, 3)),
            **{f"QLinear{op}": (op, (0,)) for op in ("GlobalAveragePool", "AveragePool", "Sigmoid", "LeakyRelu")},
            "QLinearSoftmax": ("Softmax", (0,)),
            **{op: (op, range(3)) for op in ("QuantizeLinear", "DequantizeLinear", "Gelu")},
            "DynamicQuantizeLSTM": ("LSTM", range(8)),
            "DynamicQuantizeMatMul": ("MatMul", (0, 1)),
            "MatMulIntegerToFloat": ("MatMul", (0, 1)),
            "MatMulNBits": ("MatMul", (0, 1)),
            "MatMulBnb4": ("MatMul", (0, 1)),
            "GatherBlockQuantized": ("Gather", (0, 1)),
            "FusedConv": ("Conv", range(3)),
            "FusedGemm": ("Gemm", range(3)),
            "FusedMatMul": ("MatMul", range(2)),
            "BiasGelu": ("Add", range(2)),
            "FastGelu": ("Sum", range(2)),
            "QuickGelu": ("QuickGelu", (0,)),
            "SkipLayerNormalization": ("Add", range(2)),
        }.items()
    },
}
# The input that is added to the result.
_ADDED = {"FusedConv": 3, "DynamicQuantizeMatMul": 4, "MatMulIntegerToFloat": 6, "MatMulNBits": 5}
_ADDED["SkipLayerNormalization"] = 4
# The input that has several values in each byte, and their kind.
_PACKED = {"MatMulNBits": (1, "uint"), "MatMulBnb4": (1, "float"), "GatherBlockQuantized": (0, "uint")}


def without_sequences(steps: Sequence[OnnxNode], outputs: Sequence[str]) -> list[OnnxNode]:
    """Exporters pass the parts of a split, or of a join, through a list. Each step on it now reads the tensors."""
    lists = {step.outputs[0]: step for step in steps if step.op in ("SplitToSequence", "SequenceConstruct")}

    def direct(step: OnnxNode) -> OnnxNode:
        maker = lists.get(step.inputs[0]) if step.inputs else None
        if maker and (maker.op, step.op) == ("SplitToSequence", "SequenceAt"):
            inputs = (*(*maker.inputs, "")[:2], *step.inputs[1:])
            return step._replace(op=maker.op, inputs=inputs, attributes={**maker.attributes, "part": 1})
        if maker and (maker.op, step.op) == ("SequenceConstruct", "ConcatFromSequence"):
            return step._replace(op="Concat", inputs=maker.inputs)
        return step

    changed = list(map(direct, steps))
    done = lists.keys() - {*outputs, *(name for step in (changed if lists else ()) for name in step.reads())}
    return [step for step in changed if step.outputs[0] not in done]


def _unpack(kind: str, step: OnnxNode, constants: dict[str, Const]) -> tuple[str, ...]:
    """Give the weight its real shape and type. It returns the name of any bytes that only fill its blocks."""
    (index, family), bits = _PACKED[kind], step.attributes.get("bits", 4)
    name = "".join(step.inputs[index : index + 1])
    if not (packed := constants.get(name)) or packed.dtype != "uint8" or not packed.dims or bits not in (2, 4, 8):
        return ()
    dims: Any = (*packed.dims[:-1], packed.dims[-1] * 8 // bits)
    dims = (step.attributes.get("K"), step.attributes.get("N")) if index else dims
    if not all(isinstance(size, int) and size > 0 for size in dims) or prod(dims) * bits > 8 * packed.size:
        return ()
    constants[name], spare = Const(dims, None, f"{family}{bits}"), packed.size - ceil_div(prod(dims) * bits, 8)
    if not spare:
        return ()
    constants[f"{name}/padding"] = Const((spare,), None, "uint8")
    return (f"{name}/padding",)


def plain(step: OnnxNode, constants: dict[str, Const]) -> Iterator[OnnxNode]:
    """Any constants that the steps need are put into `constants`."""
    if step.op not in EQUIVALENTS or step.attributes.get("channels_last"):
        yield step
        return
    (op, taken), kind = EQUIVALENTS[step.op], step.op.removeprefix(_VENDOR)
    rest = dict(enumerate(step.inputs))
    inputs = tuple(rest.pop(index) for index in range(len(step.inputs)) if index in taken)
    chain = [(op, inputs, step.attributes)]
    if added := rest.pop(_ADDED.get(kind, -1), ""):
        chain.append(("Add", (added,), {}))
    if kind == "SkipLayerNormalization":
        chain.append(("LayerNormalization", (rest.pop(2, ""), rest.pop(3, "")), step.attributes))
    elif kind in ("BiasGelu", "FastGelu"):
        chain.append(("Gelu", (), {"approximate": "tanh" if kind == "FastGelu" else "none"}))
    elif isinstance(activation := step.attributes.get("activation"), str):
        listed = step.attributes.get("activation_params", ())
        names = ("min", "max") if activation == "Clip" else ("alpha", "beta")
        given = {name.removeprefix("activation_"): value for name, value in step.attributes.items() if "n_" in name}
        chain.append((activation, (), given | dict(zip(names, listed if type(listed) is tuple else (), strict=False))))
    scales, dtype, attributes = tuple(filter(None, rest.values())), "int32" * kind.endswith("Integer"), step.attributes
    if kind in _PACKED:
        scales += _unpack(kind, step, constants)
    if kind == "GatherBlockQuantized":
        dtype = constants.get(rest.get(2, ""), Const(())).dtype  # as its scales
        attributes = {"axis": attributes.get("gather_axis", 0)}
    first = step._replace(scales=scales, dtype=dtype, attributes=attributes)
    # The sum that a skip's norm takes is its fourth output.
    outputs = [(f"{step.outputs[0]}/{index}",) for index in range(len(chain) - 1)] + [step.outputs]
    if kind == "SkipLayerNormalization" and any(step.outputs[3:4]):
        outputs[-2:] = step.outputs[3:4], step.outputs[:3]
    yield first._replace(op=op, inputs=inputs, outputs=outputs[0])
    for (op, inputs, attributes), before, after in zip(chain[1:], outputs, outputs[1:], strict=False):
        yield OnnxNode(op, step.name and f"{step.name}_{op}", (before[0], *inputs), after, attributes, step.scope)
