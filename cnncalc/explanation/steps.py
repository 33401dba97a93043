"""What a layer's working is made of."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from cnncalc.core.shape import Shape
from cnncalc.explanation.expression import Expression, tidy
from cnncalc.explanation.terms import Number, Term


class Step(NamedTuple):
    """One equation. Later ones may use its `name` as a symbol."""

    name: str
    expression: Expression
    meaning: str = ""  # where the name is a symbol
    unit: str = ""  # "bytes", "share", or none for a count

    @property
    def value(self) -> Number:
        return self.expression.value


class Section(NamedTuple):
    topic: str
    steps: Sequence[Step]
    notes: Sequence[str] = ()


class Working(NamedTuple):
    """The equations of one layer, of a layer that can't be built, or of a total."""

    name: str
    type: str
    inputs: Sequence[Shape]
    shape: Shape  # only a layer that is built has one
    sections: Sequence[Section]
    kind: Literal["layer", "failed", "total"] = "layer"

    @property
    def steps(self) -> list[Step]:
        return [step for section in self.sections for step in section.steps]

    @property
    def given(self) -> list[Expression]:
        """The symbols that its equations use and do not work out."""
        steps = self.steps
        used = {each.symbol: each for step in steps for each in step.expression.symbols()}
        defined = {step.name for step in steps}
        return [each for name, each in used.items() if name not in defined]


def definitions(pairs: Iterable[tuple[int, Number]]) -> list[Step]:
    """An equation for each symbol, from the first value paired with it: axes that are alike share one symbol."""
    steps: dict[str, Step] = {}
    for name, value in pairs:
        if isinstance(name, Term) and name.symbol not in steps:
            steps[name.symbol] = Step(name.symbol, tidy(value), name.meaning)
    return list(steps.values())
