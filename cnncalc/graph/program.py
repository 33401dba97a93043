"""A model as TensorFlow Lite runs it: operators on numbered tensors, whose shapes have a batch and channels last.

A `.tflite` file is one, and `analysis.memory.micro` works out the one that any other model would become.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from cnncalc.core.dtypes import DTYPE_BITS, size_in_bytes
from cnncalc.core.shape import Shape

ABSENT = -1  # in place of an optional input
CUSTOM = "the custom operator "
# Operators that serve another, which gets the layer's plain name.
_SERVING = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "SHAPE", "STRIDED_SLICE", "PACK", "PAD", "SPACE_TO_BATCH_ND"}
_SERVING |= {"QUANTIZE", "DEQUANTIZE"}


class ProgramTensor(NamedTuple):
    name: str
    shape: Shape
    dtype: str
    buffer: int | None = None  # where a constant's values are; equal constants may have one
    numbers: tuple[Any, ...] | None = None  # of a constant that is one number or a few indices
    scales: int = 0
    zero_points: int = 0
    is_state: bool = False  # it is kept from one run to the next
    open_axes: tuple[int, ...] = ()  # their sizes in `shape` are placeholders

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return size_in_bytes(self.size, self.dtype if self.dtype in DTYPE_BITS else "int32")  # such as a handle


class ProgramOperator(NamedTuple):
    code: str  # a builtin's name, or `CUSTOM` and a custom operator's own
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Mapping[str, Any] = {}
    layer: str = ""  # the name of the layer that it stands for
    calls: tuple[int, ...] = ()  # subprograms, counted from 1


class Program(NamedTuple):
    tensors: Sequence[ProgramTensor]
    operators: Sequence[ProgramOperator]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    file_bytes: int = 0
    is_stored: bool = False  # it is a file's own: not a predicted one, nor cut short or resized
    offsets: Mapping[int, int] = {}  # in the arena, of the tensors that a tool has placed
    stale: Mapping[int, Shape] = {}  # the true shapes of tensors whose placeholders are wrong
    batch: int = 1
    subprograms: Sequence["Program"] = ()  # a loop's condition and body, or what fills its variables

    @property
    def parts(self) -> list["Program"]:
        return [self, *self.subprograms]

    def called_by(self, operator: ProgramOperator) -> list["Program"]:
        return [self.subprograms[index - 1] for index in operator.calls]

    def needed_for(self, outputs: Sequence[int]) -> list[ProgramOperator]:
        wanted, kept = set(outputs), []
        for operator in reversed(self.operators):
            if not wanted.isdisjoint(operator.outputs):
                wanted.update(operator.inputs)
                kept.append(operator)
        return kept[::-1]


def named_apart(operators: Sequence[ProgramOperator], taken: Iterable[str] = ()) -> list[ProgramOperator]:
    """A layer's name stays with its main operator, and the others become steps inside it, which `--depth` folds."""
    main: dict[str, int] = {}
    for index, each in enumerate(operators):
        first = operators[main.setdefault(each.layer, index)].code
        if first in _SERVING and (each.code not in _SERVING or first in ("SHAPE", "STRIDED_SLICE", "PACK")):
            main[each.layer] = index
    named, used, counts = [], set(taken), Counter[str]()
    for index, each in enumerate(operators):
        name = each.layer
        if not name or main[name] != index:
            name = f"{name}.{plain(each.code.removeprefix(CUSTOM)).lower()}".removeprefix(".")
        wanted = name
        while name in used:
            counts[wanted] += 1
            name = f"{wanted}_{counts[wanted] + 1}"
        used.add(name)
        named.append(each._replace(layer=name))
    return named


def plain(word: str) -> str:
    return re.sub(r"[^\w-]+", "_", word).strip("_")[:80]
