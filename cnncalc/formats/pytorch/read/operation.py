"""One of PyTorch's operations while it is translated."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Call, Const, Operand, Tensor, unsupported
from cnncalc.formats.importer.tensors import replaced, scalar
from cnncalc.formats.pytorch.read.naming import Row
from cnncalc.graph import Array, Origin
from cnncalc.layers import Layer

if TYPE_CHECKING:
    from cnncalc.formats.pytorch.read.forward_pass import ForwardPass

# It takes the operation and then PyTorch's arguments, with a `Tensor` or a `Const` for each tensor.
Translation = Callable[..., Any]
Recorded = Sequence[tuple[Shape, str]]  # the dims and the dtype of each result, as PyTorch gives them
Ints = int | Sequence[int]


class Operation(Call):
    importer: ForwardPass

    def __init__(
        self, importer: ForwardPass, kind: str, operands: Sequence[Operand], origin: Origin, recorded: Recorded = ()
    ) -> None:
        self.kind, self.recorded, self.visit = kind, recorded, importer.visits[-1]
        self.detached = importer.without_gradients
        arrays = [array for each in operands if isinstance(each, Const) for array in each.arrays]
        self._has_weights, self._owner = bool(arrays), ""
        name = importer.names.provisional(Row(self.visit, kind, True, self._has_weights))
        super().__init__(importer, name, operands, origin)

    def stands_for_owner_of(self, weight: object) -> None:
        """`F.conv2d(x, self.conv.weight)` is named as `self.conv(x)` is."""
        if isinstance(weight, Const) and len(weight.arrays) == 1:
            owner, _, attribute = str(weight.arrays[0].key).rpartition(".")
            if attribute == "weight" and f"{owner}.".startswith(self.visit.path and f"{self.visit.path}."):
                self._owner = owner

    def node_name(self, layer: Layer, role: str, array: Array | None) -> str:
        word = self.kind if layer.opaque else role if role == "copy" else layer.type_name
        known = str(array.key) if array else "" if role else self._owner
        return self.importer.names.provisional(Row(self.visit, word, not role, self._has_weights, known))

    def misfit(self, message: str, rule: str = "shape-mismatch") -> Fault:
        self.importer.minds_the_batch = True
        return super().misfit(message, rule)

    def tensor_of(self, operand: Operand, role: str = "constant") -> Tensor:
        """A constant that was repeated for each sample has the batch, as any input does."""
        if isinstance(operand, Tensor):
            return operand
        dims = operand.dims
        batch = next((axis for axis, size in enumerate(dims[:-1] or dims) if size % self.batch == 0), None)
        own = dims if batch is None else replaced(dims, batch, dims[batch] // self.batch)
        return self.constant(operand, Tensor("", own, batch), role)

    def then(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """Another operator, as a step of this one."""
        self.overwrites = False
        return self.importer.operators[name](self, *args, **kwargs)

    @property
    def result_dims(self) -> Shape:
        if not self.recorded:
            raise unsupported(f"calls `{self.kind}`, whose result's shape only PyTorch can give")
        return self.recorded[0][0]


def operand(value: Operand | float) -> Operand:
    return value if isinstance(value, Tensor | Const) else scalar(value)


def ints(*values: Any) -> Shape:
    """From `f(2)`, `f(2, 3)` or `f((2, 3))`."""
    return tuple(values[0] if len(values) == 1 and isinstance(values[0], (list, tuple)) else values)


def within(kind: Any, arguments: Iterable[Any]) -> list[Any]:
    found = []
    for argument in arguments:
        if isinstance(argument, kind):
            found.append(argument)
        elif type(argument) in (list, tuple, dict):
            found += within(kind, argument.values() if type(argument) is dict else argument)
    return found


def operands_in(arguments: Sequence[Any]) -> list[Operand]:
    return within(Operand, arguments)


def mapped(function: Callable[[Any], Any], kind: Any, argument: Any) -> Any:
    """`argument`, with each value of this `kind` in it replaced, also in plain lists, tuples and dicts."""
    if isinstance(argument, kind):
        return function(argument)
    if type(argument) is dict:
        return {key: mapped(function, kind, entry) for key, entry in argument.items()}
    if type(argument) in (list, tuple):
        return type(argument)([mapped(function, kind, entry) for entry in argument])
    return argument


def each(names: str, translation: Translation) -> dict[str, Translation]:
    """Rows for the table. `#` in a name stands for each of 1, 2 and 3."""
    return {name.replace("#", rank): translation for name in names.split() for rank in "123"}
