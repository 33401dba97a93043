"""One step while it is translated: its inputs and attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import DEFAULT_DTYPE, checked_dtype
from cnncalc.core.shape import Shape
from cnncalc.formats import importer as base
from cnncalc.formats.importer import Const, Operand, Tensor, unsupported
from cnncalc.formats.importer.tensors import normal_axis, shortened, with_rank
from cnncalc.formats.onnx.read.program import OnnxNode, Program, invalid
from cnncalc.graph import Array, Origin
from cnncalc.layers import Layer

T = TypeVar("T")
_REQUIRED: Any = object()


class Call(base.Call):
    is_simplified = False  # whether its layers leave out something that decides its values

    def __init__(
        self,
        importer: base.Importer,
        program: Program,
        step: OnnxNode,
        inputs: Sequence[Operand | None],
        as_exported: Sequence[Operand | None] | None = None,
    ) -> None:
        """`as_exported` holds the inputs at the file's own size, if it has one and this build's is another."""
        super().__init__(
            importer, step.name, [*filter(None, inputs), *(program.constants[name] for _, name in step.tail)]
        )
        if step.outputs and step.outputs[0] in program.only_measured:
            self.origin = Origin(ignore=frozenset({"unused-layer"}))
        self.program, self.step, self.inputs, self.as_exported = program, step, inputs, as_exported
        self.op, self.opset, self.dtype = step.op, program.opset, step.dtype or None
        self.tail: list[tuple[str, Operand]] = [(op, program.constants[name]) for op, name in step.tail]

    def node_name(self, layer: Layer, role: str, array: Array | None) -> str:
        return f"{self.name}_{role or layer.type_name}" if role or self.name in self.added else self.name

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Unpacking and NumPy raise these for the wrong number, size or type of inputs and attributes."""
        try:
            yield
        except (ArithmeticError, LookupError, TypeError, ValueError):
            raise invalid(f"has inputs or attributes that ONNX's {self.op} does not allow") from None

    def attribute(self, name: str, kind: type[T], default: T = _REQUIRED) -> T:
        value = self.step.attributes.get(name, default)
        if not isinstance(value, kind):
            raise invalid(f"has no valid `{name}` attribute")
        return value

    def flag(self, name: str, default: int = 0) -> bool:
        return bool(self.attribute(name, int, default))

    def number(self, name: str, default: float) -> float:
        return shortened(self.attribute(name, float, default))

    def axis(self, default: int = _REQUIRED) -> int:
        """Of the first input."""
        return normal_axis(self.attribute("axis", int, default), len(self.value(0).dims))

    def integers(self, name: str, default: Shape = _REQUIRED) -> Shape:
        return self._whole(self.attribute(name, tuple, default), name)

    def given(self, index: int) -> Operand | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def value(self, index: int) -> Operand:
        if (value := self.given(index)) is None:
            raise invalid(f"lacks its input number {index + 1}")
        checked_dtype(value.dtype or DEFAULT_DTYPE)
        return value

    @property
    def values(self) -> list[Operand]:
        return [self.value(index) for index in range(len(self.inputs))]

    def tensor(self, index: int = 0) -> Tensor:
        return self.tensor_of(self.value(index))

    def dims(self, index: int = 0) -> Shape:
        return self.full_dims(self.value(index))

    def const(self, index: int, what: str) -> Const:
        value = self.value(index)
        if isinstance(value, Tensor):
            raise unsupported(f"computes its {what} from the input's values")
        return value

    def is_derived(self, const: Const) -> bool:
        """Whether it is worked out from stored arrays of other sizes, so that no layer can hold it as its own."""
        return bool(const.arrays) and not self.array(const)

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

    def absorb(self, op: str, dims: Shape, axes: Iterable[int]) -> Const | None:
        """The weight that the next step applies with `op`, if it has one value for each position on `axes`."""
        varying, (following, const) = set(axes), self.tail[0] if self.tail else ("", None)
        wanted = tuple(size if axis in varying else 1 for axis, size in enumerate(dims))
        weight = self.learned(const)
        if following != op or not weight or with_rank(weight.dims, len(dims)) != wanted:
            return None
        del self.tail[0]
        return weight

    def exported_dims(self) -> Shape | None:
        """The first input's dims at the file's own size, if they differ from this build's."""
        before = self.as_exported[0] if self.as_exported else None
        return before.dims if before and before.dims != self.value(0).dims else None

    def is_measured(self, index: int) -> bool:
        """Whether an input was worked out from a tensor's size, other than its batch."""
        value = self.given(index)
        return isinstance(value, Const) and value.measured and self.step.inputs[index] not in self.program.fixed_ends

    def is_frozen(self, index: int) -> bool:
        """Whether `--input` changed the size, and this input does not follow it."""
        return bool(self.as_exported) and not (isinstance(self.given(index), Tensor) or self.is_measured(index))
