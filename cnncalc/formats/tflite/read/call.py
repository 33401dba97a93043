"""One operator of a file while it is translated."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from cnncalc import layers
from cnncalc.core.diagnostics import Fault
from cnncalc.core.dtypes import DTYPE_BITS, checked_dtype
from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Call, Const, Importer, Operand, Tensor, unsupported
from cnncalc.formats.importer.tensors import spoken
from cnncalc.graph import Array
from cnncalc.graph.program import ABSENT, Program, ProgramOperator, ProgramTensor

# By the schema's number for a fused activation.
FUSED: dict[int, layers.Layer] = {
    1: layers.Relu(),
    2: layers.Clip(min=-1.0, max=1.0),
    3: layers.Relu6(),
    4: layers.Tanh(),
}
_INDEX_DTYPES = ("int32", "int64")


class OperatorCall(Call):
    def __init__(
        self, importer: Importer, program: Program, operator: ProgramOperator, inputs: Sequence[Operand | None]
    ) -> None:
        super().__init__(importer, operator.layer, [each for each in inputs if isinstance(each, Tensor)])
        self.program, self.operator, self.inputs = program, operator, inputs
        self.code, self.options = operator.code, operator.options

    def translated(self, translate: Translation) -> Tensor | Sequence[Tensor]:
        self.dtype = checked_dtype(self.result_record().dtype)
        return translate(self)

    def optional(self, position: int) -> Operand | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def operand(self, position: int) -> Operand:
        if (found := self.optional(position)) is None:
            raise invalid(f"lacks its input {position + 1}")
        return found

    def all_operands(self) -> list[Operand]:
        return [self.operand(position) for position in range(max(len(self.inputs), 1))]

    def tensor(self, position: int = 0, rank: int | None = None) -> Tensor:
        x = self.tensor_of(self.operand(position))
        if rank is not None and len(x.dims) != rank:
            raise self.misfit(f"needs {rank} axes, but gets {spoken(self.full_dims(x))}", "wrong-rank")
        return x

    def weight(self, position: int, rank: int) -> Const:
        found = self.operand(position)
        if isinstance(found, Tensor):
            raise unsupported("has weights that are computed from the input")
        if len(found.dims) != rank or 0 in found.dims:
            raise invalid(f"has weights of {spoken(found.dims)}, but needs {rank} axes")
        return found

    def bias(self, position: int, weight: Const, count: int) -> Const | None:
        """The converter stores equal biases once, but each is its layer's own unless the weight is shared too."""
        if self.optional(position) is None:
            return None
        found = self.operand(position)
        if isinstance(found, Tensor) or found.size != count:
            raise invalid(f"has {count:,} filters or units, but not as many stored biases")
        stored = str((self.record(position).buffer, *(array.key for array in found.arrays)))
        layer = "bias", *(array.key for array in weight.arrays)
        scales = tuple(each._replace(key=(layer, stored, index)) for index, each in enumerate(found.scales))
        # It quantises a layer's one bias again for each call. The copies take room, but are no further parameters.
        first = self.importer.owners.setdefault((layer, ""), stored) if scales else stored
        copy = Array((layer, stored), (count,), found.dtype, "buffer")
        return restored(found, (layer, first), (count,), scales if stored == first else (*scales, copy))

    def integers(self, position: int, count: int | None = None) -> tuple[int, ...]:
        found = self.operand(position)
        if isinstance(found, Tensor):
            raise unsupported(f"takes a size or an axis that is computed from the input (its input {position + 1})")
        values = found.values if found.size else ()
        if values is None or found.dtype not in _INDEX_DTYPES or count not in (None, len(values)):
            raise invalid(f"has no possible sizes or axes in its input {position + 1}")
        return values

    def record(self, position: int = 0) -> ProgramTensor:
        """What the file says of an input."""
        self.operand(position)
        return self.program.tensors[self.operator.inputs[position]]

    def result_record(self) -> ProgramTensor:
        if not self.operator.outputs:
            raise invalid("has no output")
        return self.program.tensors[self.operator.outputs[0]]

    def sizes(self, name: str, axes: str) -> Shape:
        """An option that has a field for each of the axes `d`, `h` and `w`."""
        sizes = tuple([self.options.get(f"{name}_{axis}", 1) for axis in axes])
        if min(sizes) < 1:
            raise invalid(f"has a {name} of {spoken(sizes)}")
        return sizes

    def activated(self, x: Tensor) -> Tensor:
        if not (number := self.options.get("activation")):
            return x
        if number not in FUSED:
            raise unsupported(f"has the fused activation number {number}")
        return self.apply(FUSED[number], x, role=FUSED[number].type_name)


Translation = Callable[[OperatorCall], Tensor | Sequence[Tensor]]


def invalid(message: str) -> Fault:
    return Fault("invalid-model", message, "the file is damaged; copy or convert it again")


def constant_of(program: Program, index: int) -> Const | None:
    """None for what an operator has yet to write. Settings, and single numbers without axes, are not parameters."""
    tensor = program.tensors[index]
    if index == ABSENT or not (tensor.buffer or tensor.is_state or 0 in tensor.shape):
        return None
    const = Const(tensor.shape, tensor.numbers, tensor.dtype)
    are_indices = tensor.dtype in _INDEX_DTYPES and not tensor.scales
    if not tensor.buffer or not tensor.shape or (are_indices and tensor.numbers):
        return const._replace(scales=quantisation(tensor, index)) if tensor.buffer else const
    array = Array((tensor.buffer, tensor.size), tensor.shape, tensor.dtype, "buffer" if are_indices else "param")
    return const._replace(arrays=(array,), scales=quantisation(tensor, array.key))


def unread_arrays(program: Program) -> list[Array]:
    """Those that a run of the program never reads, such as the weights of its other signatures."""
    parts, called = [program], set[int]()
    for part in parts:
        new = {index for each in part.operators for index in each.calls} - called
        called |= new
        parts += [program.subprograms[index - 1] for index in new]
    read = {
        part.tensors[index].buffer for part in parts for each in part.operators for index in each.inputs if index >= 0
    }
    consts = (
        constant_of(part, index)
        for part in program.parts
        for index, each in enumerate(part.tensors)
        if each.buffer not in read and each.dtype in DTYPE_BITS
    )
    return [array for const in consts if const for array in const.arrays]


def restored(const: Const, key: Hashable, dims: Shape, scales: tuple[Array, ...]) -> Const:
    """As an array of its own, in the type that the file stores it in."""
    stored = const.arrays[0].dtype if const.arrays else const.dtype
    return Const(dims, None, const.dtype, (Array(key, dims, stored),), scales)


def quantisation(tensor: ProgramTensor, key: Hashable) -> tuple[Array, ...]:
    stored = ("scales", tensor.scales, "float32"), ("zero points", tensor.zero_points, "int64")
    return tuple([Array((key, what), (count,), dtype, "buffer", False) for what, count, dtype in stored if count])
