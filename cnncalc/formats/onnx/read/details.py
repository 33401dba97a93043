"""Settings that change an operator's values but none of its figures. Layers don't keep them, and `convert` says so."""

from __future__ import annotations

from collections.abc import Callable

from cnncalc.formats.importer import Const
from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.program import RECURRENT


def _is_other(call: Call, name: str, kept: object, default: object = None) -> bool:
    value = call.step.attributes.get(name, kept if default is None else default)
    return (round(value, 4) if isinstance(value, float) else value) != kept


def _resize(call: Call) -> bool:
    coordinates = call.attribute(
        "coordinate_transformation_mode", str, "half_pixel" if call.opset > 10 else "asymmetric"
    )
    if call.attribute("mode", str, "nearest") == "nearest":
        rounding = call.attribute("nearest_mode", str, "round_prefer_floor" if call.opset > 10 else "floor")
        node = call.builder.node(call.name)
        repeats = node and not any(new % old for old, new in zip(node.input_shapes[0], node.shape, strict=False))
        is_centred = coordinates.endswith("half_pixel") and rounding.startswith("round")
        return not ((coordinates, rounding) == ("asymmetric", "floor") or (repeats and is_centred))
    smooths, kept = call.flag("antialias"), ("half_pixel", "pytorch_half_pixel", "align_corners")
    return coordinates not in kept[: 3 - smooths] or _is_other(call, "cubic_coeff_a", -0.5 if smooths else -0.75, -0.75)


def _recurrent(call: Call) -> bool:
    states = [each for each in call.inputs[5:7] if isinstance(each, Const) and not each.is_filled_with(0)]
    functions = set(call.attribute("activations", tuple, ())) - {"Sigmoid"}
    has_more = call.given(4) or call.given(7) or call.number("clip", 0.0) or call.flag("input_forget")
    return bool(states or has_more) or functions not in (set(), {"Tanh"}, {"Relu"})


def _pad(call: Call) -> bool:
    filler = call.given(2) or Const((), fill=call.number("value", 0.0))
    return not (isinstance(filler, Const) and (filler.is_filled_with(0) or not filler.size))


_DETAILS: dict[str, Callable[[Call], bool]] = {
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    **dict.fromkeys(RECURRENT, _recurrent),
    "Pad": _pad,
    "DepthToSpace": lambda call: _is_other(call, "mode", "CRD", "DCR"),
    "SpaceToDepth": lambda call: _is_other(call, "mode", "CRD", "DCR"),
    "HardSigmoid": lambda call: _is_other(call, "beta", 0.5),
    "Selu": lambda call: _is_other(call, "alpha", 1.6733) or _is_other(call, "gamma", 1.0507),
    "Mod": lambda call: call.flag("fmod"),
    "Div": lambda call: "int" in call.value(0).dtype,
    "Cast": lambda call: "float" in call.value(0).dtype and call.attribute("to", int, 1) not in (1, 10, 11, 16),
    "Attention": lambda call: call.flag("is_causal") or (bool(call.given(3)) and call.value(3).dtype == "bool"),
}


def loses_detail(call: Call) -> bool:
    return call.op in _DETAILS and _DETAILS[call.op](call)
