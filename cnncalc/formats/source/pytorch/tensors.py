"""A PyTorch tensor as the program sees it: one of the pass, or a constant such as a parameter."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod
from operator import mul
from typing import TYPE_CHECKING, Any

from cnncalc.core.shape import Shape
from cnncalc.formats.importer import Const, Operand, Tensor
from cnncalc.formats.source.python.builtins import first, nothing, untracked
from cnncalc.formats.source.python.values import (
    MISSING,
    Attributes,
    Bound,
    Class,
    Needed,
    Size,
    Special,
    Unknown,
    last_name,
    words,
)
from cnncalc.formats.source.pytorch.dtypes import CASTS, DTYPES, dtype_name, is_device

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter
    from cnncalc.formats.source.pytorch.forward import Pass

_OPERATORS = {"truediv": "div", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor", "invert": "bitwise_not"}
_OPERATORS |= {"floordiv": "floor_divide", "mod": "remainder"}
_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
# Functions that are often taken for methods.
NOT_IN_TORCH = words(
    "linear relu6 silu mish hardsigmoid hardswish leaky_relu elu gelu softplus hardtanh glu dropout2d avg_pool2d "
    "avg_pool3d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool2d normalize interpolate pad"
)
_NOT_METHODS = NOT_IN_TORCH | words("cat concat stack conv1d conv2d conv3d max_pool1d max_pool2d max_pool3d dropout")
TENSOR, PARAMETER = Class("Tensor"), Class("Parameter")


class Value(Special):
    """`role` is that of a parameter or a buffer, whose array has a name once a pass begins."""

    def __init__(
        self, py: Interpreter, operand: Operand, role: str = "", base: Value | None = None, order: Shape | None = None
    ) -> None:
        self.order = order  # of its axes in memory, where that is known; empty for the usual one
        self.names = py.new(Attributes(operand=operand, requires_grad=role == "param"))
        self.role = role
        self.base: Value | None = base and (base.base or base)  # what it is a view of
        self.replacement: Unknown | None = None  # once it has been changed through a view

    @property
    def operand(self) -> Operand:
        found = self.names["operand"] if self.replacement is None else self.replacement
        if isinstance(found, Unknown):
            raise Needed(found)
        return found  # type: ignore[no-any-return]

    def with_arrays(self, py: Interpreter) -> Operand:
        """In a pass, a parameter or a buffer comes with its array."""
        operand = py.known(self).operand
        if self.role and isinstance(operand, Const) and "pass" in py.frameworks and (array := active(py).array(self)):
            others = [each for each in operand.arrays if each.key != array.key]  # such as a mask put on it in place
            return operand._replace(arrays=(array, *others))
        return operand

    def dims(self, py: Interpreter) -> Shape:
        operand = self.operand
        return operand.dims if isinstance(operand, Const) else active(py).importer.full_dims(operand)

    def become(self, py: Interpreter, operand: Operand) -> Value:
        """An operation in place."""
        py.changing(self.names)["operand"] = operand
        if self.base and isinstance(operand, Tensor):
            self.base.replacement = py.unknown("changes a tensor in place through a view of it, which is not followed")
        elif self.base and isinstance(self.base.operand, Const):
            arrays = tuple(dict.fromkeys((*self.base.operand.arrays, *getattr(operand, "arrays", ()))))
            self.base.become(py, self.base.operand._replace(values=None, fill=None, arrays=arrays))
        return self

    def numbers(self, py: Interpreter) -> tuple[Any, ...]:
        operand = self.operand
        if isinstance(operand, Tensor) or operand.values is None:
            raise Needed(py.unknown("depends on the values in a tensor"))
        return operand.values

    def given_away(self, py: Interpreter, result: Unknown) -> None:
        if isinstance(self.names["operand"], Tensor):  # whatever is done with it has a cost
            active(py).refuse(result)
        if self.role and re.search("freez|requires_grad", last_name(py.node)):  # others are optimisers and the like
            py.spoil(self, result)

    def kind(self) -> Class:
        return PARAMETER if self.role == "param" else TENSOR

    def outline(self) -> object:
        return getattr(self.names["operand"], "dims", None), self.names["requires_grad"] is False

    def is_instance(self, of: Any) -> bool:
        return of is TENSOR or (of is PARAMETER and self.role == "param")

    def attribute(self, py: Interpreter, name: str) -> Any:
        if name in _PROPERTIES:
            return _PROPERTIES[name](py, self)
        if name in _METHODS:
            return Bound(_METHODS[name], (self,))
        return MISSING if name in _NOT_METHODS else Bound(_method, (name, self))

    def set_attribute(self, py: Interpreter, name: str, value: Any) -> None:
        if name == "requires_grad":
            py.changing(self.names)[name] = py.truth(value)
        elif name == "data":
            operand = value.operand if isinstance(value, Value) else value
            if isinstance(operand, Const) and self.role:
                operand = Const(operand.dims, None, operand.dtype, operand.arrays)
            self.become(py, operand)

    def operate(self, py: Interpreter, name: str, *operands: Any) -> Any:
        if name in _PROTOCOL:
            return _PROTOCOL[name](py, self, *operands)
        if name in _BINARY or name in ("neg", "abs", "invert", "eq", "ne", "lt", "le", "gt", "ge"):
            if name in ("eq", "ne") and operands[0] is None:
                return name == "ne"
            return _method(py, _OPERATORS.get(name, name), self, *operands)
        if name[1:] not in _BINARY:
            return MISSING if name in ("enter", "call") else py.unknown("is not followed")
        kind = _OPERATORS.get(name[1:], name[1:])
        if name[0] == "i":
            return _method(py, f"{kind}_", self, *operands)
        if kind in ("add", "mul", "sub"):  # as PyTorch turns them round
            return _method(py, "rsub" if kind == "sub" else kind, self, *operands)
        if kind == "div":
            return _method(py, "mul", _method(py, "reciprocal", self), *operands)
        return _method(py, kind, operands[0], self)


def active(py: Interpreter) -> Pass:
    return py.frameworks["pass"]  # type: ignore[no-any-return]


def constant(py: Interpreter, dims: Any, dtype: str = "float32", role: str = "", **known: Any) -> Value:
    sizes = tuple(dims)
    if {*map(type, sizes)} - {int, bool} or min(sizes, default=0) < 0:
        py.known(sizes)
        help = "write whole numbers; `//` gives one, and `/` does not"
        raise Needed(py.fail("TypeError", f"{sizes} are not the sizes of a tensor", help))
    return Value(py, Const(sizes, dtype=dtype, **known), role, order=())


def stored(py: Interpreter, tensor: Value, role: str) -> Value:
    """A parameter or a buffer with the shape and the dtype of a tensor."""
    return constant(py, py.known(tensor).dims(py), tensor.operand.dtype, role)


def _method(py: Interpreter, name: str, /, *args: Any, **kwargs: Any) -> Any:
    from cnncalc.formats.source.pytorch.operations import operate

    return operate(py, name, *args, **kwargs)


def converted_to(py: Interpreter, *args: Any, dtype: Any = None, **_: Any) -> str:
    """The dtype that the arguments of `to` ask for, if they do."""
    asked = [each for each in args[bool(args) and is_device(py, args[0]) :] if type(each) is not bool]
    dtype = asked[0] if asked else dtype
    return dtype.operand.dtype if isinstance(dtype, Value) else dtype_name(py, dtype, "")


def _to(py: Interpreter, x: Value, *args: Any, **kwargs: Any) -> Any:
    dtype, operand = converted_to(py, *args, **kwargs), x.with_arrays(py)
    if dtype in ("", operand.dtype):
        return x
    if isinstance(operand, Tensor):
        return _method(py, "to", x, dtype=DTYPES[dtype])
    values = operand.values and tuple(map(float if "float" in dtype else int, operand.values))
    return Value(py, operand._replace(dtype=dtype, values=values))


def _type(py: Interpreter, x: Value, dtype: Any = None, non_blocking: Any = False) -> Any:
    return DTYPES[x.operand.dtype] if dtype is None else _to(py, x, dtype=dtype)


def _clone(py: Interpreter, x: Value, *_: Any, **__: Any) -> Value:
    """An operation in place on it is no longer one on `x`."""
    operand = x.with_arrays(py)
    return Value(py, active(py).copy(operand) if isinstance(operand, Tensor) else operand)


def is_viewable(dims: Shape, order: Sequence[int], wanted: Shape) -> bool:
    """`order` has the axes as they lie in memory. Only those that follow one another there can be regrouped."""
    places = {axis: at for at, axis in enumerate(axis for axis in order if dims[axis] > 1)}
    seams = {prod(dims[:after]) for before, after in pairwise(sorted(places)) if places[after] != places[before] + 1}
    return seams <= set(accumulate(wanted, mul))


def _contiguous(py: Interpreter, x: Value, **_: Any) -> Value:
    if not x.order or is_viewable(x.dims(py), x.order, (prod(x.dims(py)),)):
        return x
    return Value(py, _clone(py, x).operand, order=())


def _detached(py: Interpreter, x: Value) -> Value:
    operand = x.with_arrays(py)
    made = active(py).detach(operand) if isinstance(operand, Tensor) else operand
    return x if made is operand and not x.role else Value(py, made, base=x)


def _size(py: Interpreter, x: Value, dim: int | None = None) -> Any:
    return Size(x.dims(py)) if dim is None else py.item(x.dims(py), dim)


def _set_gradient(py: Interpreter, x: Value, requires_grad: Any = True) -> Value:
    x.set_attribute(py, "requires_grad", requires_grad)
    return x


def _item(py: Interpreter, x: Value) -> Any:
    (number,) = x.numbers(py)
    return number


def _rows(py: Interpreter, x: Value) -> Any:
    if isinstance(x.operand, Tensor):
        return _method(py, "unbind", x)
    py.spend(10 * x.dims(py)[0])
    return [_method(py, "getitem", x, index) for index in range(x.dims(py)[0])]


def _set_item(py: Interpreter, x: Value, key: Any, value: Any) -> None:
    from cnncalc.formats.source.pytorch.operations import assign

    assign(py, x, key, value)


def _copy(py: Interpreter, x: Value) -> Value:
    other = Value(py, x.operand, x.role)
    other.names.update(x.names)
    return other


_PROPERTIES: dict[str, Any] = {
    "shape": _size,
    "ndim": lambda py, x: len(x.dims(py)),
    "dtype": lambda py, x: DTYPES[x.operand.dtype],
    "data": _detached,
    "requires_grad": lambda py, x: x.names["requires_grad"] if x.role else untracked(py),
    "T": lambda py, x: _method(py, "permute", x, [*range(len(x.dims(py)))][::-1]),
    "mT": lambda py, x: _method(py, "transpose", x, -2, -1),
    **dict.fromkeys(("device", "is_cuda", "grad", "grad_fn"), untracked),
}
_METHODS: dict[str, Any] = {
    **dict.fromkeys(("cuda", "cpu", "pin_memory", "share_memory_"), first),
    "to": _to,
    "type": _type,
    "type_as": lambda py, x, other: _to(py, x, dtype=other),
    **{word: Bound(_to, (), {"dtype": DTYPES[name]}) for word, name in CASTS.items()},
    **dict.fromkeys(("dim", "ndimension"), _PROPERTIES["ndim"]),
    **dict.fromkeys(("numel", "nelement"), lambda py, x: prod(x.dims(py))),
    **dict.fromkeys(("backward", "retain_grad"), nothing),
    **dict.fromkeys(("numpy", "register_hook", "get_device", "is_contiguous"), untracked),
    "clone": _clone,
    "contiguous": _contiguous,
    "detach": _detached,
    "size": _size,
    "item": _item,
    "tolist": lambda py, x: [*x.numbers(py)] if len(x.dims(py)) == 1 else _item(py, x),
    "requires_grad_": _set_gradient,
    "detach_": Bound(_set_gradient, (), {"requires_grad": False}),
    "is_floating_point": lambda py, x: "float" in x.operand.dtype,
}
_PROTOCOL: dict[str, Any] = {
    "len": lambda py, x: x.dims(py)[0],
    "bool": lambda py, x: bool(_item(py, x)),
    "int": lambda py, x: int(_item(py, x)),
    "float": lambda py, x: float(_item(py, x)),
    "pos": first,
    "iter": _rows,
    "getitem": lambda py, x, key: _method(py, "getitem", x, key),
    "setitem": _set_item,
    "copy": _copy,
}
