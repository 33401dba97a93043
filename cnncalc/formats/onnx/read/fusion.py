"""Layers that exporters write as several operators, put together again so that they count as in a spec."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import isclose, pi, sqrt
from typing import Any, NamedTuple

from cnncalc.formats.importer import Const
from cnncalc.formats.onnx.read.program import RECURRENT, OnnxNode

# A pattern is a name for any value, a number for that constant, (OP, *inputs), or a list of alternatives.
Pattern = Any
_COMMUTATIVE = ("Add", "Mul")


class Match(NamedTuple):
    values: Mapping[str, str]
    steps: tuple[OnnxNode, ...]

    def of(self, op: str) -> list[OnnxNode]:
        return [step for step in self.steps if step.op == op]


class Form(NamedTuple):
    """A decomposed layer. `attributes` gives the operator's, or None if the steps are not that layer after all."""

    op: str
    pattern: Pattern
    attributes: Callable[[Match, Mapping[str, Const]], dict[str, Any] | None] = lambda match, constants: {}


def _gelu(inner: Pattern) -> Pattern:
    gate = ("Add", inner, 1.0)
    return [("Mul", ("Mul", "x", gate), 0.5), ("Mul", ("Mul", "x", 0.5), gate), ("Mul", "x", ("Mul", gate, 0.5))]


def _sixth(value: Pattern) -> Pattern:
    return [("Div", value, 6.0), ("Mul", value, 1 / 6)]


def _hard_swish(match: Match, constants: Mapping[str, Const]) -> dict[str, Any] | None:
    gate = match.of("HardSigmoid")[0].attributes
    return {} if _is_close(gate.get("alpha", 0.2), 1 / 6) and _is_close(gate.get("beta", 0.5), 0.5) else None


def _layer_norm(match: Match, constants: Mapping[str, Const]) -> dict[str, Any] | None:
    means, eps = match.of("ReduceMean"), constants.get(match.values["eps"])
    axes = {_axes(mean, constants) for mean in means}
    if len(axes) > 1 or not all(axes) or not all(mean.attributes.get("keepdims", 1) for mean in means):
        return None
    return {"axes": axes.pop(), "epsilon": eps.uniform} if eps and eps.size == 1 and eps.values else None


def _axes(step: OnnxNode, constants: Mapping[str, Const]) -> tuple[int, ...] | None:
    axes = constants.get(step.inputs[1], Const(())).values if step.inputs[1:] else step.attributes.get("axes")
    return axes if isinstance(axes, tuple) else None


def _group_norm(match: Match, constants: Mapping[str, Const]) -> dict[str, Any] | None:
    target, ones, zeros = (constants.get(match.values[name], Const(())) for name in ("grouped", "ones", "zeros"))
    if target.values != (0, ones.size, -1) or (ones.uniform, zeros.uniform) != (1, 0):
        return None
    return {**match.of("InstanceNormalization")[0].attributes, "num_groups": ones.size}


def _batch_of_rows(match: Match, constants: Mapping[str, Const]) -> dict[str, Any] | None:
    """TensorFlow's layer norm is a batch norm in training mode over rows, with ones and zeros for its weights."""
    mean, norm = match.of("ReduceMean")[0], match.of("BatchNormalization")[0]
    is_plain = not any(constants.get(match.values[name], Const(())).arrays for name in ("ones", "zeros"))
    return {**norm.attributes, "axes": (0, 2, 3)} if is_plain and _axes(mean, constants) == (0, 2, 3) else None


_RAMP = ("Clip", ("Add", "x", 3.0), 0.0, 6.0)
_CUBE = [("Pow", "x", 3.0), ("Mul", "x", ("Mul", "x", "x"))]
_CENTRED = ("Sub", "x", ("ReduceMean", "x"))
_VARIANCE = ("ReduceMean", [("Pow", _CENTRED, 2.0), ("Mul", _CENTRED, _CENTRED)])
_BY_GROUP = ("InstanceNormalization", ("Reshape", "x", "grouped"), "ones", "zeros")
_SPREAD = ("Div", ("ReduceSumSquare", _CENTRED), "count")
_BY_ROW = ("BatchNormalization", "x", "ones", "zeros", ("Squeeze", ("ReduceMean", "x")), _SPREAD)

FORMS = (
    Form("Swish", ("Mul", "x", ("Sigmoid", "x"))),
    Form("HardSwish", ("Mul", "x", ("HardSigmoid", "x")), _hard_swish),
    Form("HardSwish", [_sixth(("Mul", "x", _RAMP)), ("Mul", "x", _sixth(_RAMP))]),
    Form("Mish", ("Mul", "x", ("Tanh", ("Softplus", "x")))),
    Form("Gelu", _gelu(("Erf", [("Div", "x", sqrt(2)), ("Mul", "x", sqrt(0.5))]))),
    Form(
        "Gelu",
        _gelu(("Tanh", ("Mul", ("Add", "x", ("Mul", _CUBE, 0.044715)), sqrt(2 / pi)))),
        lambda match, constants: {"approximate": "tanh"},
    ),
    Form("LayerNormalization", ("Div", _CENTRED, ("Sqrt", ("Add", _VARIANCE, "eps"))), _layer_norm),
    Form("LayerNormalization", _BY_ROW, _batch_of_rows),
    Form("GroupNormalization", ("Reshape", _BY_GROUP, ("Shape", "x")), _group_norm),
)
# The operators that a scale or a bias may follow as a step of its own.
_TAILS = {
    **dict.fromkeys(("Conv", "ConvTranspose", "MatMul", "Gemm"), ("Add",)),
    **dict.fromkeys(("LayerNormalization", "GroupNormalization", "InstanceNormalization"), ("Mul", "Add")),
}


def _is_close(found: object, wanted: float) -> bool:
    return isinstance(found, float) and isclose(found, wanted, rel_tol=1e-3)  # float16 files round that much


class Fusion:
    """`needed` counts the readers of each value, the graph's outputs included."""

    def __init__(self, constants: Mapping[str, Const], needed: Counter[str]) -> None:
        self.constants, self.needed = constants, needed
        self.makers: dict[str, OnnxNode] = {}  # in execution order, by first output

    def fused(self, steps: Sequence[OnnxNode]) -> list[OnnxNode]:
        for step in steps:
            if step.op in ("Mul", "Div", "Reshape", "BatchNormalization"):
                step = self._recognised(step)
            if step.op in ("Squeeze", "Reshape") and step.inputs:
                step = self._with_directions_joined(step)
            if step.op in _COMMUTATIVE and len(step.inputs) == 2:
                step = self._as_tail(step)
            self.makers[step.outputs[0]] = step
        return list(self.makers.values())

    def _recognised(self, step: OnnxNode) -> OnnxNode:
        self.makers[step.outputs[0]] = step
        for form in FORMS:
            for match in self._matches(form.pattern, step.outputs[0], Match({}, ())):
                inner = {each.outputs[0]: each for each in match.steps if each is not step}
                reads = Counter(name for each in (step, *inner.values()) for name in each.inputs)
                is_private = all(reads[name] == self.needed[name] or each.op == "Shape" for name, each in inner.items())
                if is_private and (attributes := form.attributes(match, self.constants)) is not None:
                    scales = tuple(name for each in match.steps for name in each.scales)
                    for name in inner:
                        if reads[name] == self.needed[name]:
                            del self.makers[name]
                    return step._replace(op=form.op, inputs=(match.values["x"],), attributes=attributes, scales=scales)
        return step

    def _matches(self, pattern: Pattern, value: str, match: Match) -> Iterator[Match]:
        if isinstance(pattern, str):
            if self._uncast(match.values.get(pattern, value)) == self._uncast(value):
                yield match._replace(values={pattern: value, **match.values})
        elif isinstance(pattern, float):
            const = self.constants.get(value)
            if const and const.dims in ((), (1,)) and not const.arrays and _is_close(const.uniform, pattern):
                yield match
        elif isinstance(pattern, list):
            for alternative in pattern:
                yield from self._matches(alternative, value, match)
        elif (step := self.makers.get(value)) and step.op == "Cast" and step.inputs and not step.dtype:
            yield from self._matches(pattern, step.inputs[0], match._replace(steps=(*match.steps, step)))
        elif step and step.op == pattern[0] and not step.tail:
            for inputs in (step.inputs, step.inputs[::-1])[: 1 + (step.op in _COMMUTATIVE)]:
                matches = [match._replace(steps=(*match.steps, step))] if len(inputs) >= len(pattern) - 1 else []
                for part, name in zip(pattern[1:], inputs, strict=False):
                    matches = [new for old in matches for new in self._matches(part, name, old)]
                yield from matches

    def _with_directions_joined(self, step: OnnxNode) -> OnnxNode:
        """A recurrent operator gives its directions an axis, which exporters at once join with the channels."""
        source, turn = step.inputs[0], self._sole_maker(step.inputs[0])
        if step.op == "Reshape" and turn and turn.inputs and turn.attributes.get("perm") == (0, 2, 1, 3):
            source = turn.inputs[0]
        elif step.op == "Reshape" or _axes(step, self.constants) != (1,):
            return step
        cell = self._sole_maker(source)
        if not cell or cell.op not in RECURRENT or cell.attributes.get("layout"):
            return step
        self.makers.pop(step.inputs[0] if step.op == "Reshape" else "", None)
        self.makers[source] = cell._replace(attributes={**cell.attributes, "joined": 1})
        return step._replace(op=step.op.replace("Squeeze", "Identity"), inputs=(source, *step.inputs[1:]))

    def _sole_maker(self, value: str) -> OnnxNode | None:
        """If just one step reads the value."""
        return self.makers.get(value) if self.needed[value] == 1 else None

    def _uncast(self, value: str) -> str:
        """Files in half precision widen some steps of a layer."""
        step = self.makers.get(value)
        return step.inputs[0] if step and step.op == "Cast" and step.inputs and not step.dtype else value

    def _as_tail(self, step: OnnxNode) -> OnnxNode:
        for source, other in (step.inputs, step.inputs[::-1]):
            maker, const = self._sole_maker(source), self.constants.get(other)
            is_as_wide = maker and (maker.dtype or "float32") == (step.dtype or "float32")
            if maker and const and const.arrays and not any(maker.outputs[1:]) and is_as_wide:
                following = _TAILS.get(maker.op, ())
                if step.op in following[following.index(maker.tail[-1][0]) + 1 if maker.tail else 0 :]:
                    del self.makers[source]
                    tail, scales = (*maker.tail, (step.op, other)), maker.scales + step.scales
                    return maker._replace(outputs=step.outputs, tail=tail, scales=scales)
        return step
