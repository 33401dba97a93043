"""The table of translations, which the modules beside this one fill."""

from __future__ import annotations

from collections.abc import Callable

from cnncalc.formats.importer import Tensor
from cnncalc.formats.onnx.read.call import Call

# A list holds several outputs. Outputs past those given, such as a norm's mean, have no translation.
Translate = Callable[[Call], Tensor | list[Tensor]]
OPERATORS: dict[str, Translate] = {}


def operator(*names: str) -> Callable[[Translate], Translate]:
    def register(translate: Translate) -> Translate:
        OPERATORS.update(dict.fromkeys(" ".join(names).split(), translate))
        return translate

    return register
