"""One step being translated: its inputs and attributes, and the nodes that it adds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple, TypeVar

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape, format_sizes
from cnncalc.formats.importer.frames import per_frame, swap
from cnncalc.formats.onnx.read.naming import Names
from cnncalc.formats.onnx.read.values import Const, MixesSamples, Step, Tensor, Value, invalid, unsupported
from cnncalc.graph import NO_ORIGIN, Builder, Origin
from cnncalc.layers import Constant, Flatten, Layer, Reshape

T = TypeVar("T")
_REQUIRED: Any = object()
_UNREAD_BY_DESIGN = Origin(ignore=frozenset({"unused-layer"}))
REEXPORT = "export the model at this size, or with dynamic height and width"


class Setting(NamedTuple):
    """What holds for every step of a build."""

    opset: int
    batch: int  # the batch size that the file's shapes are worked out with
    resized: bool  # whether `--input` gave sizes other than the file's own
    names: Names
    producer: str


class Added(NamedTuple):
    name: str
    layer: Layer
    sources: tuple[str, ...]
    origin: Origin
    arrays: Mapping[str, str]  # the layer's names for its arrays → the file's


class Misfit(Exception):
    """A layer does not fit its inputs, which the builder has reported."""


class Call:
    def __init__(
        self,
        step: Step,
        inputs: Sequence[Value | None],
        setting: Setting,
        builder: Builder,
        as_exported: Sequence[Value | None] | None = None,
    ) -> None:
        """`as_exported` holds the inputs at the file's own size, if it has one and this build's is another."""
        self.step, self.inputs, self.builder, self.as_exported = step, inputs, builder, as_exported
        self.setting, self.opset, self.batch = setting, setting.opset, setting.batch
        self.tail = list(step.tail)
        self.added: list[Added] = []
        self.frozen: list[str] = []
        self._roles: dict[str, int] = {}

    def attribute(self, name: str, kind: type[T], default: T = _REQUIRED) -> T:
        value = self.step.attributes.get(name, default)
        if not isinstance(value, kind):
            raise invalid(f"has no valid `{name}` attribute")
        return value

    def number(self, name: str, default: float) -> float:
        """Rounded to the digits that float32 holds, so that 0.01 stays 0.01."""
        return shortened(self.attribute(name, float, default))

    def integers(self, name: str, default: Shape = _REQUIRED) -> Shape:
        return self._whole(self.attribute(name, tuple, default), name)

    def given(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def value(self, index: int) -> Value:
        if (value := self.given(index)) is None:
            raise invalid(f"lacks its input number {index + 1}")
        return value

    def const(self, index: int, what: str) -> Const:
        value = self.value(index)
        if isinstance(value, Tensor):
            raise unsupported(f"computes its {what} from the input's values")
        return value

    def known(self, index: int, what: str) -> tuple[Any, ...]:
        """The values of an input that is a setting."""
        const = self.const(index, what)
        if const.values is None:
            help = "if the file keeps its data in another, put that beside it"
            raise Fault("invalid-model", f"needs the values of its {what}, which can't be worked out", help)
        return const.values

    def listed(self, name: str, index: int, default: Shape = _REQUIRED) -> Shape:
        """Integers that older opsets give as an attribute and newer ones as an input."""
        if self.given(index) is None:
            return self.integers(name, default)
        return self._whole(self.known(index, name), name)

    def _whole(self, values: tuple[Any, ...], name: str) -> Shape:
        if not all(isinstance(value, int) for value in values):
            raise invalid(f"has `{name}` that are not whole numbers")
        return values

    def tensor(self, index: int = 0) -> Tensor:
        value = self.value(index)
        if isinstance(value, Tensor):
            return value
        is_batched = value.measured and len(value.dims) > 1 and value.dims[0] == self.batch
        return self.constant(value, Tensor("", (1, *value.dims[1:])) if is_batched else Tensor("", value.dims, None))

    def full_dims(self, value: Value) -> Shape:
        """As ONNX's `Shape` gives them."""
        if isinstance(value, Const) or value.batch is None or self.batch == 1:
            return value.dims
        return replaced(value.dims, value.batch, value.dims[value.batch] * self.batch)

    def add(
        self, layer: Layer, sources: Iterable[Tensor], role: str = "", arrays: Mapping[str, Const] | None = None
    ) -> str:
        """Add a node. The step's main layer has no `role`, and takes the step's name."""
        keys = {}
        for name, const in (arrays or {}).items():
            keys[name] = const.array or const.name
            if const.array:
                self._count_apart(const.weights, but=const.array)
        return self._add(layer, tuple([source.node for source in sources]), role, NO_ORIGIN, keys)

    def _add(self, layer: Layer, sources: tuple[str, ...], role: str, origin: Origin, keys: Mapping[str, str]) -> str:
        number = self._roles[role] = self._roles.get(role, 0) + 1
        name = self.step.name
        if role or number > 1:
            name = self.setting.names.part(name, role or layer.type_name, number)
        self.added.append(Added(name, layer, sources, origin, keys))
        if self.builder.add(name, layer, sources, origin) not in self.builder._values:
            raise Misfit
        return name

    def _count_apart(self, weights: Iterable[tuple[str, Shape]], but: str | None = None) -> None:
        """Weights that only feed arithmetic on other weights, such as a gain, still count."""
        for name, dims in weights:
            if name != but:
                layer = Constant(shape=dims or (1,), kind="param")
                self._add(layer, (), "weight", _UNREAD_BY_DESIGN, {"value": name})

    def apply(
        self, layer: Layer, x: Tensor, *others: Tensor, role: str = "", arrays: Mapping[str, Const] | None = None
    ) -> Tensor:
        """Add a layer that keeps the number of axes, and the batch where it is."""
        node = self.add(layer, (x, *others), role, arrays)
        shape, hidden = self.builder._values[node].shape, x.hidden
        dims = shape if hidden is None else (*shape[:hidden], 1, *shape[hidden:])
        return Tensor(node, dims[: len(x.dims)], x.batch, x.outer)

    def constant(self, const: Const, like: Tensor) -> Tensor:
        """A node that holds `const`, in the form of `like`."""
        if const.array and prod(like.dims) == const.size:
            node = self.add(Constant(shape=like.shape, kind="param"), (), "constant", {"value": const})
        else:
            self._count_apart(const.weights)
            value = None if const.weights or const.uniform is None else shortened(const.uniform)
            node = self.add(Constant(shape=like.shape, value=value), (), "constant")
        return like._replace(node=node)

    def recast(self, x: Tensor, like: Tensor, role: str = "reshape") -> Tensor:
        """The values of `x` in the form of `like`. That takes a node only if the shape changes."""
        shape = like.shape
        if shape == x.shape:
            return like._replace(node=x.node)
        return like._replace(node=self.add(Flatten() if len(shape) == 1 else Reshape(shape=shape), [x], role))

    def along(self, x: Tensor, axes: Iterable[int]) -> tuple[Tensor, tuple[int, ...]]:
        """`x`, made ready for a layer that works along these ONNX axes, and the layer's numbers for them."""
        wanted = [normal_axis(axis, len(x.dims)) for axis in axes]
        if x.batch in wanted:
            if self.batch > 1:
                raise MixesSamples
            x = self.recast(x, Tensor("", x.dims, None))
        return x, tuple(map(x.axis, wanted))

    def samples(self) -> Tensor:
        """The input of an operator that takes its first axis to be the batch, which may hold several frames of each."""
        x = self.tensor()
        if len(x.dims) < 2:
            raise invalid(f"needs a batch axis and channels, but gets {spoken(x.dims)}")
        if x.hidden == 0:
            return x
        if self.batch > 1 and x.batch not in (0, None):
            raise MixesSamples
        return self.recast(x, Tensor("", x.dims, 0, x.outer if x.batch == 0 else 1))

    def apply_to_each(self, layer: Layer, x: Tensor, arrays: Mapping[str, Const] | None = None) -> Tensor:
        """Add a layer for what `samples` gave. Frames in the batch become a spatial axis for it."""
        if x.hidden == 0:
            return self.apply(layer, x, arrays=arrays)
        widened = per_frame(layer, (x.dims[1], x.dims[0], *x.dims[2:]))
        if widened is None:
            raise unsupported(f"takes each sample as a batch of {x.dims[0]:,} parts, which its layer can't express")
        turn = swap(len(x.dims))
        whole = x._replace(batch=None)  # or a lone channel, once it comes first, would pass for the batch
        result = self.apply(widened, self.apply(turn, whole, role="frames"), arrays=arrays)
        return self.apply(turn, result, role="frames")._replace(batch=x.batch)

    def absorb(self, op: str, dims: Shape, axes: Iterable[int]) -> Const | None:
        """The weight that the next step applies with `op`, if it has one value for each position on `axes`."""
        if not self.tail or self.tail[0][0] != op:
            return None
        varying = set(axes)
        wanted = tuple(size if axis in varying else 1 for axis, size in enumerate(dims))
        return self.tail.pop(0)[1] if padded(self.tail[0][1].dims, len(dims)) == wanted else None

    def misfit(self, message: str, rule: str = "shape-mismatch") -> Fault:
        """A size in the file does not fit what arrives; `--input` is the likely cause, if it was given."""
        if self.setting.resized:
            return Fault("fixed-size", message, REEXPORT)
        return Fault(rule, message, "the file contradicts itself; export the model again")

    def exported_dims(self) -> Shape | None:
        """The first input's dims at the file's own size, if they differ from this build's."""
        before = self.as_exported[0] if self.as_exported else None
        return before.dims if before and before.dims != self.value(0).dims else None

    def is_frozen(self, index: int) -> bool:
        """Whether an input was not worked out from the size that arrives."""
        value = self.given(index)
        return bool(self.as_exported) and not (isinstance(value, Const) and value.measured)


def shortened(number: float) -> float:
    return float(f"{number:.7g}")


def spoken(dims: Shape) -> str:
    return format_sizes(dims) or "a scalar"


def padded(dims: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(dims)) + dims


def replaced(dims: Shape, axis: int, size: int) -> Shape:
    return (*dims[:axis], size, *dims[axis + 1 :])


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise invalid(f"works on axis {axis} of a tensor that has {rank}")
    return axis % rank
