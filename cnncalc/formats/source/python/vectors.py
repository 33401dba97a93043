"""Short flat arrays of known numbers, as in `np.array(widths) * 2` or `np.linspace(0, 0.1, depth)`."""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING, Any

from cnncalc.formats.source.python.builtins import BUILTINS, TYPES
from cnncalc.formats.source.python.values import Bound, Special, Unknown

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_LONGEST = 4096


class Vector(Special):
    def __init__(self, numbers: list[Any], base: Vector | None = None, is_narrow: bool = False) -> None:
        self.numbers, self.is_narrow = numbers, is_narrow  # float32, where NumPy's default is float64
        self.views: list[Vector] = base.views if base else []  # all that share its memory
        self.views.append(self)

    def given_away(self, py: Interpreter, result: Unknown) -> None:
        for view in self.views:
            py.spoil(view, result)

    def attribute(self, py: Interpreter, name: str) -> Any:
        if name in ("sum", "min", "max", "tolist", "prod"):
            function = py.library("math.prod") if name == "prod" else BUILTINS[name.replace("tolist", "list")]
            return Bound(function, (self.numbers,))
        if name == "astype":
            return Bound(_cast, (self,))
        if name == "shape":
            return (len(self.numbers),)
        return py.unknown("is not followed").but(parts=(self,), is_method=True)

    def operate(self, py: Interpreter, name: str, *operands: Any) -> Any:
        if name in ("iter", "len"):
            return self.numbers if name == "iter" else len(self.numbers)
        if name == "copy":
            return Vector([*self.numbers], None, self.is_narrow)
        if name == "getitem":
            found = self.numbers[operands[0]]
            return Vector(found, self, self.is_narrow) if isinstance(found, list) else found
        plain = name if name in _ARITHMETIC else name[1:]
        if name == "setitem" or (name[0] == "i" and plain in _ARITHMETIC and len(self.views) > 1):
            self.given_away(py, py.unknown("changes an array in place, which is not followed"))
            return py.current(self)
        if plain not in _ARITHMETIC:
            return py.unknown("is not followed")
        other = operands[0]
        others = [other] * len(self.numbers) if isinstance(other, int | float) else py.listed(other)
        pairs = zip(*(self.numbers, others)[:: -1 if name[0] == "r" else 1], strict=True)
        numbers = py.known([py.binary(plain, *pair) for pair in pairs])
        if name[0] != "i":
            return Vector(numbers, None, self.is_narrow)
        py.changing(self.numbers)[:] = numbers
        return self


def _cast(py: Interpreter, vector: Vector, kind: Any) -> Vector:
    name = kind.path.removeprefix("numpy.") if isinstance(kind, Unknown) else getattr(kind, "name", kind)
    plain = TYPES[{"float32": "float", "float64": "float", "int64": "int", "float": "float", "int": "int"}[name]]
    return Vector([py.call(plain, (each,)) for each in vector.numbers], None, name == "float32")


def _array(py: Interpreter, values: Any) -> Any:
    numbers: list[Any] = py.listed(values) if not isinstance(values, range) or len(values) <= _LONGEST else [None]
    if len(numbers) > _LONGEST or not all(isinstance(each, int | float) for each in numbers):
        return py.unknown("is an array that is not followed").but(trusted=True)
    return Vector([*map(float, numbers)] if float in map(type, numbers) else numbers)


def spaced(start: float, stop: float, count: int) -> list[float]:
    steps = [start + (stop - start) / (count - 1) * at for at in range(count - 1)]
    return [*steps, float(stop if steps else start)][:count]


def _linspace(py: Interpreter, start: float, stop: float, num: int = 50) -> Any:
    return _array(py, spaced(start, stop, min(num, _LONGEST + 1)))


FUNCTIONS: dict[str, Any] = {
    "array": _array,
    "asarray": lambda py, values: values if isinstance(values, Vector) else _array(py, values),
    "arange": lambda py, *bounds: _array(py, range(*bounds)),
    "linspace": _linspace,
    "cumsum": lambda py, values: _array(py, [*accumulate(py.known(py.listed(values)))]),
}
