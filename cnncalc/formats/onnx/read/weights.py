"""ONNX does not mark what is learned, so weights are told from scales and settings by how each tensor is used."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from cnncalc.core.dtypes import checked_dtype
from cnncalc.formats.importer import Const
from cnncalc.formats.onnx.read.program import (
    CAREFUL_PRODUCERS,
    MEASURING,
    RECURRENT,
    REGROUPING,
    OnnxNode,
    Program,
    made_from,
    stem_of,
)
from cnncalc.formats.onnx.read.tensors import CODES
from cnncalc.graph import Array

Use = Literal["matrix", "vector", "data", "scale", "setting"]  # the first two are a layer's places for its weights

_NORMS = [f"{kind}Normalization" for kind in ("Batch", "Instance", "Group", "Layer", "RMS")]
_RESHAPING = (*REGROUPING, "Identity", "Transpose", "Cast")
_WITH_SETTINGS = """Expand Tile Slice Split Pad Resize Upsample Clip Dropout TopK CumSum CumProd Trilu CastLike DFT STFT
    AffineGrid Col2Im CenterCropPad OneHot GatherElements GatherND SplitToSequence"""
# The use of each of an operator's inputs, the last standing for the rest. Those of other operators are all data.
_USES: dict[str, tuple[Use, ...]] = {
    **dict.fromkeys(("Conv", "ConvTranspose", "Gemm"), ("data", "matrix", "vector")),
    **dict.fromkeys(RECURRENT, ("data", "matrix", "matrix", "vector", "setting", "data")),
    **dict.fromkeys((*_NORMS, "PRelu"), ("data", "vector")),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), ("data", "scale")),
    **dict.fromkeys((*_RESHAPING, *_WITH_SETTINGS.split()), ("data", "setting")),
    **dict.fromkeys((*MEASURING, "ConstantOfShape", "Range"), ("setting",)),
    "MatMul": ("matrix",),
    "DeformConv": ("data", "matrix", "data", "vector", "data"),
    "Gather": ("data", "setting"),
}
_QUANTISED_DTYPES = {f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16)}
_MAX_SETTING = 32  # values in a shape, or in a list of paddings
_MODULE_PATH = re.compile(r"\w+(\.\w+)*\.[A-Za-z_]\w*")
_ATTRIBUTE = re.compile(r"[A-Za-z]\w*")
_FILLER = re.compile(r"(val|ones|zeros|full)(_like)?(_\d+)?")
_TRACED_CONSTANT = re.compile(r".*Constant(_\d+)?_output_0|(\d+/.*)|(val_)?\d+")
_STATISTIC = re.compile(r"(running|moving)_(mean|var)")


def use_of(step: OnnxNode, index: int) -> Use:
    uses = _USES.get(step.op) or (("data", "setting") if step.op.startswith("Reduce") else ("data",))
    return uses[min(index, len(uses) - 1)]


def with_arrays(program: Program, uses: Mapping[str, set[Use]]) -> Program:
    """Each stored tensor that is a weight, a scale or a buffer of the module gets its `Array`."""
    # This exporter's own constants have names like `onnx::Mul_7`, so a plain name is an attribute of the module.
    from_torchscript = program.producer == "pytorch" and any(step.name[:1] == "/" for step in program.steps[:99])

    def marked(name: str, const: Const) -> Const:
        stem = stem_of(name)
        role = program.roles.get(stem)
        array = Array(name, const.dims, const.dtype, "buffer" if _STATISTIC.search(name) else role or "param")
        used = uses.get(name, set())
        is_in_layer = "matrix" in used or "vector" in used
        is_named = role == "param" or _MODULE_PATH.fullmatch(stem) or (from_torchscript and _ATTRIBUTE.fullmatch(stem))
        is_setting = const.dtype in ("int64", "bool", "string") or used == {"setting"}
        is_declared = program.producer == "pytorch" and (is_named or role) and stem not in program.origins
        is_table = is_setting and const.size > (1 if is_declared else _MAX_SETTING)  # of indices, or a mask
        if (is_table and used and const.dtype != "string" and name not in program.in_nodes) or (
            "scale" in used and not is_in_layer
        ):
            return const._replace(scales=(array._replace(role="buffer", dtype=checked_dtype(const.dtype)),))
        if is_setting or _is_code(program, name, used):
            return const
        if is_in_layer or (const.dtype != "int32" and (const.size > 1 or (is_named and used))):
            return const._replace(arrays=(array._replace(dtype=checked_dtype(const.dtype)),))
        return const

    return program._replace(constants={name: marked(name, const) for name, const in program.constants.items()})


def _is_code(program: Program, name: str, used: set[Use]) -> bool:
    """Whether it is a tensor that the model's code made, or an exporter's ones and zeros."""
    stem, const = stem_of(name), program.constants[name]
    is_unread = const.dtype not in CODES and used == {"vector"}  # the values of int4 and float8
    is_neutral = const.uniform in (0, 1) or (stem != name and (const.uniform is not None or is_unread))
    if program.producer not in CAREFUL_PRODUCERS:
        return False
    if name not in program.in_nodes:
        return (is_neutral and bool(_FILLER.fullmatch(stem))) or (stem != name and "/Constant" in name)
    if program.producer == "cnncalc" or _TRACED_CONSTANT.fullmatch(name):
        return True
    return not _MODULE_PATH.fullmatch(name) and (is_neutral or used.isdisjoint(("matrix", "vector")))


def _all_steps(steps: Iterable[OnnxNode]) -> Iterator[OnnxNode]:
    for step in steps:
        for branch in step.branches.values():
            yield from _all_steps(branch.steps)
        yield step


def uses_in(program: Program) -> dict[str, set[Use]]:
    """Of each value. The steps must be in order."""
    steps = list(_all_steps(program.steps))
    makers = {name: step for step in steps for name in step.outputs}
    data = made_from(program.inputs, steps)
    uses: dict[str, set[Use]] = defaultdict(set)
    for name in program.outputs:
        uses[name].add("data")
    for name in (name for step in steps for name in step.scales):
        uses[name].add("scale")
    scaling = _scaling(program, [step for step in steps if data.isdisjoint(step.outputs)])
    for step in reversed(steps):
        later = set[Use]().union(*(uses[name] for name in step.outputs if name))
        if not data.isdisjoint(step.outputs) and "setting" in later:  # such as an index that the model works out
            later = later - {"setting"} | {"data"}
        passes_on = later and (later <= {"scale", "setting"} or step.op in _RESHAPING or "uantizeLinear" in step.op)
        for index, name in enumerate(step.inputs):
            use, partner = use_of(step, index), partner_of(step, index, makers)
            is_integral = partner and (partner.op == "DynamicQuantizeLinear" or partner.dtype == "int32")
            if (is_integral and step.op == "Mul") or scaling.get(step.outputs[0]) == name:
                use = "scale"
            elif partner and step.op == "Add" and _lacks_bias(partner) and program.constants.get(name, _NUMBER).dims:
                use = "vector"
            uses[name] |= later if use == "data" and passes_on else {use}
    return uses


def _scaling(program: Program, steps: Iterable[OnnxNode]) -> dict[str, str]:
    """Some tools dequantise with a cast and plain arithmetic. Each such step's output → its scale or zero point."""
    sizes = {name: const.size for name, const in program.constants.items() if const.dtype in _QUANTISED_DTYPES}
    found = {}
    for step in steps if sizes else ():
        if step.op in ("Cast", "Sub", "Mul", "Add") and not sizes.keys().isdisjoint(step.inputs):
            *others, weight = sorted(step.inputs, key=lambda name: sizes.get(name, 0))
            sizes[step.outputs[0]] = sizes[weight]
            if others and sizes[weight] > 1:
                found[step.outputs[0]] = others[0]
    return found


_NUMBER = Const(())


def partner_of(step: OnnxNode, index: int, makers: Mapping[str, OnnxNode]) -> OnnxNode | None:
    """What makes the other operand of a sum or a product."""
    maker = makers.get(step.inputs[1 - index]) if step.op in ("Add", "Mul") and len(step.inputs) == 2 else None
    for _ in range(3):
        if maker and maker.op in _RESHAPING and maker.inputs:
            maker = makers.get(maker.inputs[0])
    return maker


def _lacks_bias(step: OnnxNode) -> bool:
    return step.op in ("MatMul", "Gemm", "Conv", "ConvTranspose") and not any(step.inputs[2:])


def with_parts_as_arrays(program: Program) -> Program:
    """Exporters split and join stored arrays to make layers' weights, which then count in their place.

    That is so only if those weights add up to just what is stored. Otherwise each stored array gets a row of its own.
    """
    if all(const.arrays[0].size == const.size for const in program.constants.values() if const.arrays):
        return program
    made_of: dict[tuple[Array, ...], dict[str, Const]] = defaultdict(dict)
    for name in (name for step in program.steps if step.op not in MEASURING for name in step.reads()):
        if (const := program.constants.get(name)) and const.arrays:
            made_of[const.arrays][name] = const
    uses = Counter(array for arrays in made_of for array in arrays)
    parts, replaced = {}, set[Array]()
    for arrays, consts in made_of.items():
        adds_up = sum(const.size for const in consts.values()) == sum(array.size for array in arrays)
        is_one_kind = len({(array.dtype, array.role) for array in arrays}) == 1
        if adds_up and is_one_kind and len(arrays) + len(consts) > 2 and all(uses[array] == 1 for array in arrays):
            replaced.update(arrays)
            for name, const in consts.items():
                parts[name] = const._replace(arrays=(arrays[0]._replace(key=name, shape=const.dims),))
    gone = {name: const._replace(arrays=()) for name, const in program.constants.items() if replaced & {*const.arrays}}
    return program._replace(constants=program.constants | gone | parts)
