"""The table of translations, which the modules beside this one fill."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from cnncalc.formats.importer import Tensor
from cnncalc.formats.onnx.read.call import Call

# A list holds several outputs. Outputs past those given, such as a norm's mean, have no translation.
Translate = Callable[[Call], Tensor | list[Tensor]]


class Operator(NamedTuple):
    translate: Translate
    layers: str  # what it becomes, for the manual


OPERATORS: dict[str, Operator] = {}


def operator(names: str, layers: str) -> Callable[[Translate], Translate]:
    def register(translate: Translate) -> Translate:
        OPERATORS.update(dict.fromkeys(names.split(), Operator(translate, layers)))
        return translate

    return register
