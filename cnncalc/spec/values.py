"""Evaluates what is written in a spec, before any field's type is applied."""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

from cnncalc.diagnostics import Fault
from cnncalc.notation import split_sizes
from cnncalc.spec.expressions import as_list, compile_expression, exact, show
from cnncalc.spec.scope import Scope, Sources, Target, Word
from cnncalc.spec.tree import NULLS, Mapping, Scalar, Sequence, Tree, is_null, written

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[-+]?(\d{1,60}\.?\d{0,60}|\.\d{1,60})([eE][-+]?\d{1,2})?", re.ASCII)


def evaluate(tree: Tree, scope: Scope) -> Any:
    """A number, flag, word, None or a tuple of those. A bare name is a variable if there is one, or else a word."""
    try:
        if isinstance(tree, Scalar):
            return _compiled(tree.text)(scope)
        if isinstance(tree, Sequence):
            return as_list([evaluate(item, scope) for item in tree.items])
        raise Fault("invalid-value", f"`{written(tree)}` is a mapping", "write a number, a word or a list here")
    except Fault as fault:
        raise fault.at(tree.position) from None


@lru_cache(maxsize=4096)
def _compiled(text: str) -> Callable[[Scope], Any]:
    text = text.strip()
    value: Any
    if text in NULLS:
        value = None
    elif _NUMBER.fullmatch(text):
        value = exact(int(text) if text.isdigit() else Fraction(text))
    elif text.isidentifier():
        word = _FLAGS.get(text.lower(), text)
        return lambda scope: scope.variable(text) if scope.is_variable(text) else word
    elif sizes := split_sizes(text):
        value = tuple(sizes)
    elif re.fullmatch(r"\w+((?: ?× ?| x )\w+){1,3}", text):
        expressions = [compile_expression(part) for part in re.split("×| x ", text)]
        return lambda scope: tuple(expression(scope.variable) for expression in expressions)
    else:
        expression = compile_expression(text)
        return lambda scope: expression(scope.variable)
    return lambda scope: value


def evaluate_word(tree: Tree, scope: Scope) -> Any:
    """As `evaluate`, where the value may be a name with dots, dashes or spaces, which no expression could mean."""
    try:
        return evaluate(tree, scope)
    except Fault:
        name = re.fullmatch(r"([^\W\d]\w*\b|\.)[\w./-]*( \w+)?", tree.text) if isinstance(tree, Scalar) else None
        if name and name[1] != "not" and not scope.is_variable(name[1]):
            return name[0]
        raise


def evaluate_argument(tree: Tree, scope: Scope) -> Any:
    """A value to carry elsewhere: its words remember the layers that they name here."""
    if isinstance(tree, Sequence):
        return as_list([evaluate_argument(item, scope) for item in tree.items])
    if isinstance(tree, Scalar) and not tree.text.isidentifier() and not tree.text.isdigit() and scope.find(tree.text):
        return _bound(tree.text, scope)
    value = evaluate_word(tree, scope)
    return _bound(value, scope) if type(value) is str else value


def _bound(text: str, scope: Scope) -> Word:
    word = Word(text)
    word.target = scope.find(text)
    return word


def targets(tree: Tree, scope: Scope) -> list[Target]:
    """The earlier layers that `from`, `like`, `share` or `outputs` names. None names nothing."""
    if isinstance(tree, Sequence):
        return [target for item in tree.items for target in targets(item, scope)]
    if isinstance(tree, Mapping):
        raise tree.fault("invalid-value", f"`{written(tree)}` is not a layer's name", "write a name, or a list of them")
    assert isinstance(tree, Scalar)
    if is_null(tree):
        return []
    direct = scope.find(tree.text)
    if direct and not scope.is_variable(tree.text):
        return [direct]
    if re.fullmatch(r"[^,()\[\]]+(,[^,()\[\]]+)+", tree.text):
        value: Any = tuple(name.strip() for name in tree.text.split(","))
    else:
        value = evaluate_word(tree, scope)
    found = []
    for name in value if isinstance(value, tuple) else [value]:
        if name is not None:
            target = name.target if isinstance(name, Word) else scope.find(name) if isinstance(name, str) else None
            if not (target := target or (None if isinstance(name, str) else direct)):
                raise scope.unknown_layer(show(name)).at(tree.position)
            found.append(target)
    return found


def sources(tree: Tree, scope: Scope) -> Sources:
    return tuple(node for target in targets(tree, scope) for node in target.nodes)
