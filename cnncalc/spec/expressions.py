"""Expressions: parsed with `ast`, turned into closures over exact arithmetic, and never passed to `eval`."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from cnncalc.diagnostics import Fault, suggest
from cnncalc.limits import MAX_EXPRESSION_LENGTH, MAX_NESTING

Number = int | Fraction
Lookup = Callable[[str], Any]
Expression = Callable[[Lookup], Any]

MAX_BITS = 256
CONSTANTS = {"true": True, "false": False, "null": None, "none": None}


def compile_expression(text: str) -> Expression:
    if len(text) > MAX_EXPRESSION_LENGTH:
        message = f"this value is longer than the limit of {MAX_EXPRESSION_LENGTH:,} characters"
        raise Fault("limit-exceeded", message, "split it into `vars`")
    try:
        tree = ast.parse(text.strip().replace("\n", " ").replace("−", "-"), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _invalid(f"`{text[:80]}` is not a number, a word or an expression", _syntax_help(text)) from None
    return _compile(tree, 0)


def is_number(value: object) -> bool:
    return type(value) is int or type(value) is Fraction


def is_true(value: object) -> bool:
    return bool(value) and value != "none"


def exact(number: Number) -> Number:
    """As an int if it is whole."""
    if max(number.numerator.bit_length(), number.denominator.bit_length()) > MAX_BITS:
        raise _too_large()
    return number.numerator if number.denominator == 1 else number


def show(value: object) -> str:
    """A value as a spec would write it."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(show, value[:12]))}{', …' if len(value) > 12 else ''}]"
    if isinstance(value, Fraction):
        return f"{float(value):.10g}"
    return str(value).lower() if isinstance(value, bool) else str(value)[:80]


def make_divisible(value: Number, divisor: Number = 8) -> Number:
    """The nearest multiple, halves up, at least `divisor`, and one step higher if that is under 90% of `value`."""
    nearest: Number = max(divisor, (2 * value + divisor) // (2 * divisor) * divisor)
    return nearest + divisor if 10 * nearest < 9 * value else nearest


def _power(base: Number, exponent: Number) -> Number:
    bits = max(base.numerator.bit_length(), base.denominator.bit_length()) - 1
    if bits * max(exponent, -exponent) > MAX_BITS:
        raise _too_large()
    if isinstance(exponent, int):
        return Fraction(base) ** exponent
    if base < 0:
        raise _invalid(f"{show(base)} ** {show(exponent)} is not a real number", "use a base of at least 0")
    return Fraction(f"{math.pow(base, exponent):.14g}")  # fewer digits than a float, so whole roots come out whole


_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: Fraction,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: lambda a, b: _number(a) < _number(b),
    ast.LtE: lambda a, b: _number(a) <= _number(b),
    ast.Gt: lambda a, b: _number(a) > _number(b),
    ast.GtE: lambda a, b: _number(a) >= _number(b),
    ast.In: lambda a, b: a in _list(b),
    ast.NotIn: lambda a, b: a not in _list(b),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": lambda *numbers: min(numbers),
    "max": lambda *numbers: max(numbers),
    "sum": lambda *numbers: sum(numbers),
    "len": lambda *values: len(values),
    "round": round,
    "ceil": math.ceil,
    "floor": math.floor,
    "int": math.trunc,
    "abs": abs,
    "make_divisible": make_divisible,
}
_TAKE_A_LIST = ("min", "max", "sum", "len")


def _compile(node: ast.AST, depth: int) -> Expression:
    if depth > MAX_NESTING:
        message = f"this expression is nested deeper than the limit of {MAX_NESTING} levels"
        raise Fault("limit-exceeded", message, "split it into `vars`")
    if (compiler := _COMPILERS.get(type(node))) is None:
        raise _unsupported()
    return compiler(node, depth + 1)


def _constant(node: ast.Constant, depth: int) -> Expression:
    value: Any = node.value
    if isinstance(value, float) and math.isinf(value):
        raise _too_large()
    if type(value) in (int, float):
        value = exact(Fraction(repr(value)) if isinstance(value, float) else value)
    elif not isinstance(value, str | bool | None):
        raise _unsupported()
    return lambda lookup: value


def _name(node: ast.Name, depth: int) -> Expression:
    name = node.id
    return (lambda lookup: CONSTANTS[name]) if name in CONSTANTS else lambda lookup: lookup(name)


def _sequence(node: ast.List | ast.Tuple, depth: int) -> Expression:
    entries = [_compile(entry, depth) for entry in node.elts]
    return lambda lookup: as_list([entry(lookup) for entry in entries])


def _arithmetic(node: ast.BinOp, depth: int) -> Expression:
    if (apply := _OPERATORS.get(type(node.op))) is None:
        raise _invalid("`^` is not a power", "write `**`") if isinstance(node.op, ast.BitXor) else _unsupported()
    left, right = _compile(node.left, depth), _compile(node.right, depth)
    return lambda lookup: _calculate(apply, left(lookup), right(lookup))


def _calculate(apply: Callable[..., Number], *operands: Any) -> Number:
    try:
        return exact(apply(*map(_number, operands)))
    except ZeroDivisionError:
        raise _invalid("this divides by zero", "change the divisor") from None


def _unary(node: ast.UnaryOp, depth: int) -> Expression:
    operand = _compile(node.operand, depth)
    if isinstance(node.op, ast.Not):
        return lambda lookup: not is_true(operand(lookup))
    if isinstance(node.op, ast.Invert):
        raise _unsupported()
    sign = -1 if isinstance(node.op, ast.USub) else 1
    return lambda lookup: sign * _number(operand(lookup))


def _logic(node: ast.BoolOp, depth: int) -> Expression:
    operands, stops_at = [_compile(value, depth) for value in node.values], isinstance(node.op, ast.Or)

    def evaluate(lookup: Lookup) -> Any:
        for operand in operands:
            if is_true(value := operand(lookup)) == stops_at:
                break
        return value

    return evaluate


def _comparison(node: ast.Compare, depth: int) -> Expression:
    if not all(type(op) in _COMPARISONS for op in node.ops):
        raise _invalid("`is` is not supported", "write `==` or `!=`")
    first = _compile(node.left, depth)
    rest = [
        (_COMPARISONS[type(op)], _compile(value, depth)) for op, value in zip(node.ops, node.comparators, strict=True)
    ]

    def evaluate(lookup: Lookup) -> bool:
        left = first(lookup)
        for holds, operand in rest:
            right = operand(lookup)
            if not holds(left, right):
                return False
            left = right
        return True

    return evaluate


def _conditional(node: ast.IfExp, depth: int) -> Expression:
    test, then, otherwise = _compile(node.test, depth), _compile(node.body, depth), _compile(node.orelse, depth)
    return lambda lookup: then(lookup) if is_true(test(lookup)) else otherwise(lookup)


def _subscript(node: ast.Subscript, depth: int) -> Expression:
    container = _compile(node.value, depth)
    if isinstance(node.slice, ast.Slice):
        bounds = node.slice.lower, node.slice.upper, node.slice.step
        parts = [_compile(bound, depth) if bound else None for bound in bounds]
        return lambda lookup: _sliced(_list(container(lookup)), *(part and _index(part(lookup)) for part in parts))
    index = _compile(node.slice, depth)

    def evaluate(lookup: Lookup) -> Any:
        values, at = _list(container(lookup)), _index(index(lookup))
        if not -len(values) <= at < len(values):
            raise _invalid(f"{show(values)} has no entry {at}", f"it has {len(values)}, counted from 0")
        return values[at]

    return evaluate


def _sliced(values: tuple[Any, ...], *bounds: int | None) -> tuple[Any, ...]:
    if bounds[2] == 0:
        raise _invalid("a slice's step can't be 0", "leave the step out")
    return values[slice(*bounds)]


def _call(node: ast.Call, depth: int) -> Expression:
    if not isinstance(node.func, ast.Name) or node.keywords:
        raise _unsupported()
    name = node.func.id
    if name not in FUNCTIONS:
        raise _invalid(f"there is no function `{name}`", suggest(name, FUNCTIONS, "functions"))
    arguments = [_compile(argument, depth) for argument in node.args]

    def evaluate(lookup: Lookup) -> Any:
        values = [argument(lookup) for argument in arguments]
        if name in _TAKE_A_LIST and len(values) == 1:
            values = list(_list(values[0]))
        if name == "len":
            return len(values)
        try:
            if name != "round" or len(values) == 1:  # round's second argument could ask for a huge power of ten
                return _calculate(FUNCTIONS[name], *values)
        except (TypeError, ValueError):
            pass
        help = "min and max take several, make_divisible a value and a divisor, and the others one"
        raise _invalid(f"`{name}` can't take {len(values)} numbers", help)

    return evaluate


_COMPILERS: dict[type, Callable[[Any, int], Expression]] = {
    ast.Constant: _constant,
    ast.Name: _name,
    ast.List: _sequence,
    ast.Tuple: _sequence,
    ast.BinOp: _arithmetic,
    ast.UnaryOp: _unary,
    ast.BoolOp: _logic,
    ast.Compare: _comparison,
    ast.IfExp: _conditional,
    ast.Subscript: _subscript,
    ast.Call: _call,
}


def as_list(entries: list[Any]) -> tuple[Any, ...]:
    """Lists nest three deep at most, so that variables can't build one of exponential size."""
    rows = [entry for entry in entries if isinstance(entry, tuple)]
    if any(isinstance(deep, tuple) for row in rows for cell in row if isinstance(cell, tuple) for deep in cell):
        raise Fault("limit-exceeded", "this list is nested deeper than the limit of 3 levels", "flatten it")
    return tuple(entries)


def _number(value: Any) -> Number:
    if type(value) is int or type(value) is Fraction:
        return value
    raise _invalid(f"`{show(value)}` is not a number", "arithmetic needs numbers; index a list, as in `depths[0]`")


def _index(value: Any) -> int:
    if type(value) is not int:
        raise _invalid(f"`{show(value)}` is not a whole number", "index a list with a whole number, counting from 0")
    return value


def _list(value: Any) -> tuple[Any, ...]:
    if not isinstance(value, tuple):
        raise _invalid(f"`{show(value)}` is not a list", "give a list, as in `[2, 2, 2]`")
    return value


def _syntax_help(text: str) -> str:
    if "$" in text or "{" in text:
        return "use a variable by its bare name, as in `filters: width * 2`"
    if "&&" in text or "||" in text or "?" in text:
        return "write `and`, `or`, `not` and `a if condition else b`"
    return "write a number such as `3`, sizes such as `3x3`, or an expression such as `width * 2`"


def _invalid(message: str, help: str) -> Fault:
    return Fault("invalid-expression", message, help)


def _unsupported() -> Fault:
    help = f"use arithmetic, comparisons, and/or/not, `a if c else b`, lists, and {', '.join(FUNCTIONS)}"
    return _invalid("this is more than an expression may do", help)


def _too_large() -> Fault:
    return Fault("limit-exceeded", f"a number here is over the limit of 2^{MAX_BITS}", "use smaller numbers")
