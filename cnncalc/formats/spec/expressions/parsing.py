"""Expressions: parsed with `ast`, turned into closures, and never passed to `eval`."""

from __future__ import annotations

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable
from typing import Any

from cnncalc.core.diagnostics import Fault, suggest
from cnncalc.core.limits import MAX_EXPRESSION_LENGTH, MAX_NESTING
from cnncalc.core.numbers import divide, fraction
from cnncalc.formats.spec.expressions.literals import are_equal, as_list, exact, is_true, too_large
from cnncalc.formats.spec.expressions.operations import (
    FUNCTIONS,
    calculate,
    call,
    entry_at,
    invalid,
    is_in,
    number,
    power,
    sliced,
)

Lookup = Callable[[str], Any]  # a variable's value by its name
Expression = Callable[[Lookup], Any]

_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_QUOTED_OR_SIZES = r"""'[^']*'|"[^"]*"|(?<![\w.])(\d+(?:[xX×]\d+)+)(?![\w.])"""
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: divide,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: power,
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: are_equal,
    ast.NotEq: lambda a, b: not are_equal(a, b),
    ast.Lt: lambda a, b: number(a) < number(b),
    ast.LtE: lambda a, b: number(a) <= number(b),
    ast.Gt: lambda a, b: number(a) > number(b),
    ast.GtE: lambda a, b: number(a) >= number(b),
    ast.In: is_in,
    ast.NotIn: lambda a, b: not is_in(a, b),
}


def compile_expression(text: str) -> Expression:
    if len(text) > MAX_EXPRESSION_LENGTH:
        message = f"this value is longer than the limit of {MAX_EXPRESSION_LENGTH:,} characters"
        raise Fault("limit-exceeded", message, "split it into `vars`")
    try:
        tree = parse_python(_as_python(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise invalid(f"`{text[:80]}` is not a number, a word or an expression", _syntax_help(text)) from None
    return _compile(tree, 0)


def parse_python(text: str) -> ast.expr:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python's remarks on style, as for `2if`, are not ours to print
        return ast.parse(text, mode="eval").body


def _as_python(text: str) -> str:
    """Sizes become tuples: Python would refuse `1x7`, and read `0x3` as hexadecimal."""
    text = text.strip().replace("\n", " ").replace("−", "-")
    if not re.search(r"\d[xX×]\d", text):
        return text  # the full pattern is slow to compile
    return re.sub(_QUOTED_OR_SIZES, lambda found: f"({re.sub('[xX×]', ',', found[1])})" if found[1] else found[0], text)


def _compile(node: ast.AST, depth: int) -> Expression:
    if depth > MAX_NESTING:
        message = f"this expression is nested deeper than the limit of {MAX_NESTING} levels"
        raise Fault("limit-exceeded", message, "split it into `vars`")
    if (compiler := _COMPILERS.get(type(node))) is None:
        raise _unsupported(node)
    return compiler(node, depth + 1)


def _constant(node: ast.Constant, depth: int) -> Expression:
    value: Any = node.value
    if isinstance(value, float) and math.isinf(value):
        raise too_large()
    if type(value) in (int, float):
        value = exact(fraction(repr(value)) if isinstance(value, float) else value)
    elif not isinstance(value, str | bool | None):
        raise _unsupported(node)
    return lambda lookup: value


def _name(node: ast.Name, depth: int) -> Expression:
    name = node.id
    if name in _CONSTANTS:
        return lambda lookup: _CONSTANTS[name]
    return lambda lookup: lookup(name)


def _sequence(node: ast.List | ast.Tuple, depth: int) -> Expression:
    entries = [_compile(entry, depth) for entry in node.elts]
    return lambda lookup: as_list([entry(lookup) for entry in entries])


def _arithmetic(node: ast.BinOp, depth: int) -> Expression:
    if isinstance(node.op, ast.BitXor):
        raise invalid("`^` is not a power", "write `**`")
    if (operation := _OPERATORS.get(type(node.op))) is None:
        raise _unsupported(node)
    left, right = _compile(node.left, depth), _compile(node.right, depth)
    return lambda lookup: calculate(operation, left(lookup), right(lookup))


def _unary(node: ast.UnaryOp, depth: int) -> Expression:
    operand = _compile(node.operand, depth)
    if isinstance(node.op, ast.Not):
        return lambda lookup: not is_true(operand(lookup))
    if isinstance(node.op, ast.Invert):
        raise _unsupported(node)
    sign = -1 if isinstance(node.op, ast.USub) else 1
    return lambda lookup: sign * number(operand(lookup))


def _logic(node: ast.BoolOp, depth: int) -> Expression:
    operands = [_compile(value, depth) for value in node.values]
    deciding = isinstance(node.op, ast.Or)  # `or` stops at the first true operand, `and` at the first false

    def evaluate(lookup: Lookup) -> Any:
        for operand in operands:
            if is_true(value := operand(lookup)) == deciding:
                break
        return value

    return evaluate


def _comparison(node: ast.Compare, depth: int) -> Expression:
    if not all(type(op) in _COMPARISONS for op in node.ops):
        raise invalid("`is` is not supported", "write `==` or `!=`")
    first, *others = (_compile(value, depth) for value in (node.left, *node.comparators))
    steps = [(_COMPARISONS[type(op)], operand) for op, operand in zip(node.ops, others, strict=True)]

    def evaluate(lookup: Lookup) -> bool:
        left = first(lookup)
        for holds, operand in steps:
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
    values, part = _compile(node.value, depth), node.slice
    if isinstance(part, ast.Slice):
        bounds = [_compile(bound or ast.Constant(None), depth) for bound in (part.lower, part.upper, part.step)]
        return lambda lookup: sliced(values(lookup), *[bound(lookup) for bound in bounds])
    index = _compile(part, depth)
    return lambda lookup: entry_at(values(lookup), index(lookup))


def _call(node: ast.Call, depth: int) -> Expression:
    if not isinstance(node.func, ast.Name) or node.keywords:
        raise _unsupported(node)
    name = node.func.id
    if name not in FUNCTIONS:
        raise invalid(f"there is no function `{name}`", suggest(name, FUNCTIONS, "functions"))
    arguments = [_compile(argument, depth) for argument in node.args]
    return lambda lookup: call(name, *[argument(lookup) for argument in arguments])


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
_TEMPLATE_HELP = "use a variable by its bare name, as in `filters: width * 2`"


def _syntax_help(text: str) -> str:
    if "$" in text or "{" in text:
        return _TEMPLATE_HELP
    if "&&" in text or "||" in text or "?" in text:
        return "write `and`, `or`, `not` and `a if condition else b`"
    return "write a number such as `3`, sizes such as `3x3`, or an expression such as `width * 2`"


def _unsupported(node: ast.AST) -> Fault:
    help = f"use arithmetic, comparisons, and/or/not, `a if c else b`, lists, and {', '.join(FUNCTIONS)}"
    return invalid("this is more than an expression may do", _TEMPLATE_HELP if isinstance(node, ast.Set) else help)
