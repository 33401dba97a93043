"""How a layer declares its arguments. Readers, the JSON Schema, the reference and `layer` all work from this."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from cnncalc.core.shape import MAX_SIZE
from cnncalc.core.window import Pair

# Per-axis values hold one entry for all spatial axes, or one for each.
if TYPE_CHECKING:
    from fractions import Fraction

Sizes = tuple[int, ...]
Ratios = tuple["Fraction", ...]
Pairs = tuple[Pair, ...]
Padding = Pairs | str

Kind = Literal[
    "count",  # int, from 1
    "amount",  # int, from 0 and of any size
    "index",  # any int
    "number",  # float
    "flag",  # bool
    "choice",  # str, one of `choices`
    "sizes",  # Sizes, from 1
    "offsets",  # Sizes, from 0
    "ratios",  # Ratios, above 0
    "padding",  # Pairs from 0, or one of `choices`
    "axis",  # int: an index into the channels-first shape
    "axes",  # a tuple of those
    "order",  # every axis once
    "shape",  # a channels-first Shape
    "layout",  # a Layout; a spec fills in its own
]

REQUIRED: Any = object()
_LOWEST = {"count": 1, "sizes": 1, "offsets": 0, "padding": 0, "index": -MAX_SIZE}


class Argument:
    def __init__(
        self,
        kind: Kind,
        doc: str,
        default: Any = REQUIRED,
        symbol: str = "",  # its letter in a formula
        choices: tuple[str, ...] = (),
    ) -> None:
        self.kind, self.doc, self.default, self.symbol, self.choices = kind, doc, default, symbol, choices
        self.required = default is REQUIRED

    @property
    def is_per_axis(self) -> bool:
        return self.kind in ("sizes", "offsets", "ratios", "padding")

    def fault(self, value: Any) -> str | None:
        """What is wrong with a value whatever the input, worded to follow the argument's name."""
        if value is None:
            return None
        if isinstance(value, str):
            return None if value in self.choices else f"must be one of {', '.join(self.choices)}"
        if self.kind == "amount":
            return None if value >= 0 else f"must be at least 0, not {value}"
        if self.kind == "ratios":
            return None if all(0 < ratio <= MAX_SIZE for ratio in value) else "must be above 0 and at most 2^31"
        if self.kind in _LOWEST:
            for number in _numbers(value):
                if number < _LOWEST[self.kind]:
                    return f"must be at least {_LOWEST[self.kind]}, not {number}"
                if number > MAX_SIZE:
                    return f"is {number:,}, over the limit of 2^31"
        return None


def argument(kind: Kind, doc: str, *, default: Any = REQUIRED, symbol: str = "", choices: tuple[str, ...] = ()) -> Any:
    """Declare an argument in a layer's class body."""
    return Argument(kind, doc, default, symbol, choices)


def _numbers(value: Any) -> Sequence[int]:
    if not isinstance(value, tuple):
        return (value,)
    return [number for pair in value for number in pair] if value and isinstance(value[0], tuple) else value
