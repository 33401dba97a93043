"""What expressions can do with values: exact arithmetic, comparisons, indexing and functions."""

import math
from collections.abc import Callable
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.limits import MAX_NUMBER_BITS
from cnncalc.core.numbers import Number, fraction, is_fraction
from cnncalc.formats.spec.expressions.literals import are_equal, bit_length, exact, show, too_large


def invalid(message: str, help: str) -> Fault:
    return Fault("invalid-expression", message, help)


def number(value: Any) -> Number:
    if type(value) is int or is_fraction(value):
        return value
    help = "index the list, as in `depths[0]`" if isinstance(value, tuple) else "check what the variables hold"
    raise invalid(f"`{show(value)}` is not a number", f"arithmetic needs numbers; {help}")


def calculate(operation: Callable[..., Number], *operands: Any) -> Number:
    try:
        return exact(operation(*map(number, operands)))
    except ZeroDivisionError:
        raise invalid("this divides by zero", "change the divisor") from None


def power(base: Number, exponent: Number) -> Number:
    if (bit_length(base) - 1) * max(exponent, -exponent) > MAX_NUMBER_BITS:
        raise too_large()
    if isinstance(exponent, int) or base == 0:
        return fraction(base) ** (exponent if isinstance(exponent, int) else exponent.numerator)
    if base < 0:
        raise invalid(f"{show(base)} ** {show(exponent)} is not a real number", "use a base of at least 0")
    return fraction(f"{math.pow(base, exponent):.14g}")  # fewer digits than a float, so whole roots come out whole


def is_in(value: Any, values: Any) -> bool:
    return any(are_equal(value, entry) for entry in _list(values))


def entry_at(values: Any, index: Any) -> Any:
    if not -len(_list(values)) <= _index(index) < len(values):
        raise invalid(f"{show(values)} has no entry {index}", f"it has {len(values)}, counted from 0")
    return values[index]


def sliced(values: Any, start: Any, stop: Any, step: Any) -> tuple[Any, ...]:
    if step == 0:
        raise invalid("a slice's step can't be 0", "leave the step out")
    return _list(values)[slice(*(None if bound is None else _index(bound) for bound in (start, stop, step)))]


def _index(value: Any) -> int:
    if type(value) is not int:
        raise invalid(f"`{show(value)}` is not a whole number", "index a list with a whole number, counting from 0")
    return value


def _list(value: Any) -> tuple[Any, ...]:
    if not isinstance(value, tuple):
        raise invalid(f"`{show(value)}` is not a list", "give a list, as in `[2, 2, 2]`")
    return value


def make_divisible(value: Number, divisor: Number = 8) -> Number:
    """The nearest multiple, halves up, at least `divisor`, and one step higher if that is under 90% of `value`."""
    nearest: Number = max(divisor, (2 * value + divisor) // (2 * divisor) * divisor)
    return nearest + divisor if 10 * nearest < 9 * value else nearest


def _sum(*numbers: Number) -> Number:
    total: Number = 0
    for term in numbers:
        total = exact(total + term)  # at each step, since denominators multiply
    return total


# With the fewest and the most values that each takes. One that takes any number also takes one list of them.
FUNCTIONS: dict[str, tuple[Callable[..., Number], int, float]] = {
    "min": (lambda *numbers: min(numbers), 1, math.inf),
    "max": (lambda *numbers: max(numbers), 1, math.inf),
    "sum": (_sum, 0, math.inf),
    "len": (lambda *values: len(values), 0, math.inf),
    "round": (round, 1, 1),
    "ceil": (math.ceil, 1, 1),
    "floor": (math.floor, 1, 1),
    "int": (math.trunc, 1, 1),
    "abs": (abs, 1, 1),
    "make_divisible": (make_divisible, 1, 2),
}


def call(name: str, *values: Any) -> Number:
    apply, fewest, most = FUNCTIONS[name]
    if most == math.inf and len(values) == 1:
        values = _list(values[0])
    if not fewest <= len(values) <= most:
        help = "min and max take several, make_divisible a value and a divisor, and the others one"
        raise invalid(f"`{name}` can't take {len(values)} numbers", help)
    return apply(*values) if name == "len" else calculate(apply, *values)
