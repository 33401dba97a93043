"""Evaluates what is written in a spec, before any field's type is applied."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from operator import methodcaller
from typing import Any

from cnncalc.core.diagnostics import Fault
from cnncalc.core.notation import split_sizes
from cnncalc.formats.spec.expressions.literals import as_list, is_true, listed, show
from cnncalc.formats.spec.expressions.scope import Scope, Target, Word
from cnncalc.formats.spec.state import Sources
from cnncalc.formats.spec.syntax.tree import NULLS, Mapping, Scalar, Sequence, Tree, is_null, written

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def evaluate(tree: Tree, scope: Scope) -> Any:
    """A number, flag, word, None or a tuple of those. A bare name is a variable if there is one, or else a word."""
    try:
        if isinstance(tree, Scalar):
            scope.build.spend(1 + len(tree.text) // 64, tree)
            return _compiled(tree.text)(scope)
        if isinstance(tree, Sequence):
            scope.build.spend(1, tree)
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
    elif text.isdecimal() and len(text) <= 60:  # here, since Python's expressions refuse `010`
        value = int(text)
    elif text.isidentifier():
        return methodcaller("variable", text, _FLAGS.get(text.lower(), text))
    elif sizes := split_sizes(text):
        value = sizes[0] if len(sizes) == 1 and text[0] not in "([" else as_list(sizes)
    else:
        return _compiled_expression(text)
    return lambda scope: value


def _compiled_expression(text: str) -> Callable[[Scope], Any]:
    from cnncalc.formats.spec.expressions.parsing import compile_expression

    is_shape = ("×" in text or " x " in text) and re.fullmatch(r"\w+((?: ?× ?| x )\w+){1,3}", text)  # `n x n x 3`
    expression = compile_expression(f"({re.sub('×| x ', ',', text)})" if is_shape else text)
    steps = len(re.findall(r"\w+|[^\w\s()]", text))

    def value(scope: Scope) -> Any:
        scope.build.spend(steps)
        return expression(scope.variable)

    return value


def holds(tree: Tree, scope: Scope) -> bool:
    """A condition. A bare word would always be true, so it is taken for a misspelt variable."""
    value = evaluate(tree, scope)
    if isinstance(tree, Scalar) and value == tree.text.strip() and not scope.is_variable(value):
        raise scope.unknown_variable(value, "write `true` or `false`").at(tree.position)
    return is_true(value)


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
        scope.build.spend(1, tree)
        return as_list([evaluate_argument(item, scope) for item in tree.items])
    if isinstance(tree, Scalar) and not tree.text.isidentifier() and not tree.text.isdigit() and scope.find(tree.text):
        scope.build.spend(1, tree)
        return _bound(tree.text, scope)
    value = evaluate_word(tree, scope)
    return _bound(value, scope) if type(value) is str else value


def _bound(text: str, scope: Scope) -> Word:
    word = Word(text)
    word.target = scope.find(text)
    return word


def targets(tree: Tree, scope: Scope) -> list[Target]:
    """The earlier layers that `from`, `like`, `share` or `outputs` names. None names nothing."""
    scope.build.spend(1, tree)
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
    if re.fullmatch(r"[\w.]+:\w+", tree.text):
        raise scope.unknown_layer(tree.text).at(tree.position)
    if re.fullmatch(r"[^,()\[\]]+(,[^,()\[\]]+)+", tree.text):
        value: Any = tuple(name.strip() for name in tree.text.split(","))
    else:
        value = evaluate_word(tree, scope)
    return [_target(name, direct, tree, scope) for name in listed(value) if name is not None]


def _target(name: Any, direct: Target | None, tree: Scalar, scope: Scope) -> Target:
    """`direct` is the layer that `tree` names as written, which a variable holding no name does not hide."""
    scope.build.spend(1)
    target = direct
    if isinstance(name, str):
        target = name.target if isinstance(name, Word) else scope.find(name)
    if target is None:
        raise scope.unknown_layer(show(name)).at(tree.position)
    return target


def sources(tree: Tree, scope: Scope) -> Sources:
    found = targets(tree, scope)
    scope.build.spend(sum([len(target.nodes) for target in found]))
    return tuple([node for target in found for node in target.nodes])
