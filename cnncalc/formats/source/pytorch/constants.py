"""The functions that make a tensor out of numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cnncalc.formats.importer import Const
from cnncalc.formats.pytorch.read.operation import ints
from cnncalc.formats.source.python.values import Class, Size
from cnncalc.formats.source.pytorch.dtypes import dtype_name, promoted
from cnncalc.formats.source.pytorch.tensors import Value, constant

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

FILLS = {"zeros": 0.0, "ones": 1.0, "empty": None, "full": None, "rand": None, "randn": None}
_MOST_VALUES = 4096


def filled(py: Interpreter, name: str, /, *args: Any, size: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
    """`zeros`, `x.new_zeros`, `zeros_like`, `x.zero_()` and their kin."""
    kind, like = name.removeprefix("new_").removesuffix("_like"), None
    if kind != name or name.endswith("_"):
        like, args = py.known(args[0]), args[1:]
    fill = FILLS.get(kind, 0.0)
    if kind in ("full", "fill_"):
        fill, args = (kwargs["fill_value"], args) if "fill_value" in kwargs else (args[-1], args[:-1])
    fill = fill if isinstance(fill, int | float) else None
    dtype = dtype_name(py, dtype, like.operand.dtype if like else promoted([] if fill is None else [fill]))
    fill = None if fill is None else float(fill)
    if like and name.endswith("_"):
        return like if like.role else like.become(py, Const(like.dims(py), dtype=dtype, fill=fill))
    if like and name.endswith("_like"):
        return constant(py, like.dims(py), dtype, fill=fill)
    sizes = args if size is None else [size]
    sizes = py.listed(sizes[0]) if len(sizes) == 1 and not isinstance(sizes[0], int | float | Value) else sizes
    return constant(py, [_number(py, each) for each in sizes], dtype, fill=fill)


def _number(py: Interpreter, value: Any) -> Any:
    return value.numbers(py)[0] if isinstance(value, Value) and not value.dims(py) else value


def tensor(py: Interpreter, data: Any, dtype: Any = None, **_: Any) -> Any:
    if isinstance(data, Value):
        return py.call(py.attribute(data, "to"), (), {"dtype": dtype})
    dims, level = list[int](), [data]
    while level and not any(isinstance(each, int | float) for each in level):
        rows = [py.listed(each) for each in level]
        dims, level = [*dims, *{len(row) for row in rows}], [_number(py, each) for row in rows for each in row]
        if len(dims) > 8:
            raise ValueError
    are_numbers = all(isinstance(each, int | float) for each in level)
    own = promoted([*{type(each): each for each in level}.values()]) if are_numbers else "float32"
    if own == "float32" and not getattr(data, "is_narrow", True):  # one of NumPy's arrays
        own = "float64"
    values = tuple(level) if are_numbers and len(level) <= _MOST_VALUES else None
    return constant(py, dims, dtype_name(py, dtype, own), values=values)


def of_class(py: Interpreter, cls: Class, *args: Any) -> Any:
    """`torch.Tensor(…)`, `torch.LongTensor(…)` and their kin."""
    is_data = len(args) == 1 and not isinstance(py.known(args[0]), int | Size)
    return tensor(py, args[0], cls) if is_data else constant(py, ints(*args), dtype_name(py, cls))


def arange(py: Interpreter, *bounds: Any, dtype: Any = None, **options: Any) -> Any:
    given = py.known([*bounds, *(options[key] for key in ("start", "end", "step") if key in options)])
    start, end, step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
    count = max(int(-((start - end) // step)), 0)
    values = tuple(start + at * step for at in range(count)) if count <= _MOST_VALUES else None
    return constant(py, [count], dtype_name(py, dtype, promoted(given)), values=values)


def linspace(py: Interpreter, start: float, end: float, steps: int, dtype: Any = None, **_: Any) -> Any:
    from cnncalc.formats.source.python.vectors import spaced

    values = tuple(spaced(start, end, steps)) if steps <= _MOST_VALUES else None
    return constant(py, [steps], dtype_name(py, dtype), values=values)


def eye(py: Interpreter, n: int, m: int | None = None, dtype: Any = None, **_: Any) -> Any:
    return constant(py, (n, n if m is None else m), dtype_name(py, dtype))


def meshgrid(py: Interpreter, *vectors: Any, indexing: str = "ij") -> Any:
    listed: Any = ints(*vectors)
    dims = [py.known(each).dims(py)[0] for each in listed]
    dims = [dims[1], dims[0], *dims[2:]] if indexing == "xy" else dims
    return tuple(constant(py, dims, each.operand.dtype) for each in listed)
