"""What generated PyTorch code is made of: constructor calls, and the statements of a `forward`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from cnncalc.formats.python_code import INDENT, LINE_LENGTH, literal
from cnncalc.formats.refusal import inexpressible
from cnncalc.graph import Node

APPLY = "{module}({0})"
SEQUENTIAL = "nn.Sequential"
DEFAULTS: dict[str, object] = {
    "stride": 1,
    "padding": 0,
    "output_padding": 0,
    "dilation": 1,
    "groups": 1,
    "bias": True,
    "ceil_mode": False,
    "count_include_pad": True,
    "eps": 1e-5,
    "inplace": False,
}


cannot = partial(inexpressible, "PyTorch")


class Constructor:
    """A constructor call. Its first `positional` arguments have names too, in case they become a block's parameters."""

    def __init__(self, function: str, positional: int = 0, /, **arguments: object) -> None:
        self.function, self.positional = function, positional
        self.arguments = {name: value for name, value in arguments.items() if value is not None}
        self.defaults = DEFAULTS if function.startswith("nn.") else {}

    def walk(self) -> Iterator[Constructor]:
        yield self
        for value in self.arguments.values():
            if isinstance(value, Constructor):
                yield from value.walk()

    def entries(self) -> list[tuple[str, object]]:
        """What stands before each argument that is written, and its value."""
        defaults = self.defaults
        if self.function.startswith(("nn.MaxPool", "nn.AvgPool")):
            defaults = defaults | {"stride": self.arguments.get("kernel_size")}
        return [
            ("" if place < self.positional else f"{name}=", value)
            for place, (name, value) in enumerate(self.arguments.items())
            if place < self.positional or defaults.get(name) != value
        ]

    def __str__(self) -> str:
        return f"{self.function}({', '.join(start + _text(value) for start, value in self.entries())})"

    def lines(self, indent: str, start: str = "", end: str = "") -> Iterator[str]:
        """The call between `start` and `end`: on one line, or with one argument on each."""
        line = f"{indent}{start}{self}{end}"
        if len(line) <= LINE_LENGTH and sum(isinstance(value, Constructor) for value in self.arguments.values()) < 3:
            yield line
            return
        yield f"{indent}{start}{self.function}("
        for (keyword, text), run in groupby(self.entries(), key=lambda entry: (entry[0], _text(entry[1]))):
            values = [value for _, value in run]
            if not isinstance(values[0], Constructor):
                yield from [f"{indent}{INDENT}{keyword}{text},"] * len(values)
            elif len(values) > 2:
                yield from values[0].lines(indent + INDENT, "*[", f" for _ in range({len(values)})],")
            else:
                yield from [*values[0].lines(indent + INDENT, keyword, ",")] * len(values)
        yield f"{indent}){end}"


class Statement(NamedTuple):
    """How one layer is computed: `expression` has `{0}`, `{1}`… for its operands, and `{module}` for its module."""

    module: Constructor | None = None
    expression: str = APPLY
    arrays: Mapping[str, str] = {}  # the way from the module to an array, where that isn't `.name`


def sequential(modules: Sequence[Constructor]) -> Constructor:
    return Constructor(SEQUENTIAL, len(modules), **{str(place): module for place, module in enumerate(modules)})


def formula(expression: str) -> Statement:
    return Statement(None, expression)


def dims(axes: Sequence[int]) -> str:
    """PyTorch's `dim` for axes that are counted without the batch."""
    return literal(axes[0] + 1 if len(axes) == 1 else tuple(axis + 1 for axis in axes))


def last_axis_first(pairs: Sequence[tuple[int, int]]) -> tuple[int, ...]:
    """Padding in the order that PyTorch takes it."""
    return tuple(amount for pair in reversed(pairs) for amount in pair)


def cropping(pairs: Sequence[tuple[int, int]]) -> str:
    """The subscript that cuts `pairs` off the axes after the batch."""
    parts = [":", *(f"{before or ''}:{-after or ''}" for before, after in pairs)]
    while parts and parts[-1] == ":":
        parts.pop()
    return f"[{', '.join(parts)}]" if parts else ""


def _text(value: object) -> str:
    return str(value) if isinstance(value, Constructor) else literal(value)


Translation = Callable[[Any, Node], Statement]
