"""PyTorch's dtypes: the ways in which a program names one, and the one that an operation gives."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cnncalc.formats.importer import Operand
from cnncalc.formats.importer.call import promoted as widest
from cnncalc.formats.pytorch.read.operators import FAMILIES
from cnncalc.formats.source.python.values import Class, Needed, Special, Unknown, words

if TYPE_CHECKING:
    from cnncalc.formats.source.python.interpreter import Interpreter

# By the methods that convert to them, after which the old classes such as `HalfTensor` are named too.
CASTS = {"float": "float32", "double": "float64", "half": "float16", "bfloat16": "bfloat16", "bool": "bool"}
CASTS |= {"long": "int64", "int": "int32", "short": "int16", "char": "int8", "byte": "uint8"}
_OF_PYTHON = {"float": "float64", "int": "int64", "bool": "bool"}
_GIVE_FLOATS = words("div divide true_divide reciprocal sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan erf tanh")
_GIVE_FLOATS |= {"sigmoid"}
_ADD_UP = ("sum", "prod", "cumsum")
_PROMOTE = _GIVE_FLOATS.union(_ADD_UP, FAMILIES["arithmetic"], ("where", "floor_divide", "remainder"))


class Dtype(Special):
    def __init__(self, name: str) -> None:
        self.name = name

    def operate(self, py: Interpreter, name: str, *operands: Any) -> Any:
        if name in ("eq", "ne"):
            return (self is py.known(operands[0])) == (name == "eq")
        return {"copy": self, "bool": True}.get(name) or py.unknown("is not followed")


DTYPES = {name: Dtype(name) for name in CASTS.values()}
DTYPES |= {word: DTYPES[name] for word, name in CASTS.items() if word not in ("byte", "char")}


def dtype_name(py: Interpreter, given: Any, default: str = "float32") -> str:
    """Of a `dtype` argument."""
    if given is None or isinstance(py.known(given), Dtype):
        return given.name if given else default
    word = given.name if isinstance(given, Class) else str(given).rpartition(".")[2]
    is_class = word.endswith("Tensor")
    found = CASTS.get(word.removesuffix("Tensor").lower() or "float") if is_class else _OF_PYTHON.get(word)
    if found is None:
        raise Needed(py.unknown("has a dtype that is not followed"))
    return found


def is_device(py: Interpreter, first: Any) -> bool:
    """The first argument of `to`. An unknown one is a device, unless its name or its making speaks of a dtype."""
    if not isinstance(first, Unknown):
        return isinstance(first, str | int | None)
    texts = [first.site.text if first.site else "", *map(ast.unparse, getattr(py.node, "args", ())[:1])]
    is_named_so = re.search(r"(?i)dtype|precision|float|half", " ".join(texts)) and not texts[-1].endswith("device")
    return not (first.path or is_named_so or any(isinstance(part, Dtype) for part in first.parts))


def promoted(numbers: Sequence[Any]) -> str:
    """Of tensors and plain numbers. Floats outrank integers; within a kind, what has axes outranks the rest."""
    ranked = set()
    for each in numbers:
        is_tensor = isinstance(each, Operand)
        name = each.dtype if is_tensor else {float: "float32", bool: "bool"}.get(type(each), "int64")
        ranked.add(((2 if "float" in name else name != "bool", is_tensor and 1 + bool(each.dims)), name))
    return widest([name for rank, name in ranked if rank == max(ranked)[0]])


def result_dtype(kind: str, args: Sequence[Any], options: dict[str, Any]) -> str | None:
    """Where it may be another than that of the widest tensor, which the reader takes by itself."""
    if kind not in _PROMOTE:
        return None
    given = args[:1] if kind in _ADD_UP else args[kind == "where" :]
    name = promoted([each for each in given if isinstance(each, Operand | int | float)])
    if "float" in name or options.get("rounding_mode"):
        return name
    return "float32" if kind in _GIVE_FLOATS else "int64" if kind in _ADD_UP else name
