"""The table of translations, which the modules beside this one fill."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cnncalc.formats.onnx.read.call import Call
from cnncalc.formats.onnx.read.values import Tensor

# A list holds several outputs. Outputs past those given, such as a pool's indices, have no translation.
Translate = Callable[[Call], Tensor | list[Tensor]]


class Operator(NamedTuple):
    translate: Translate
    layers: str  # what it becomes, for the manual


OPERATORS: dict[str, Operator] = {}


def operator(names: str | Sequence[str], layers: str) -> Callable[[Translate], Translate]:
    def register(translate: Translate) -> Translate:
        OPERATORS.update(dict.fromkeys([names] if isinstance(names, str) else names, Operator(translate, layers)))
        return translate

    return register
